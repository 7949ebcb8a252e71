//! The one-time codes that have gone to a site. Sites take each code once, so a second sign-in
//! within its time step must wait for the next.
//!
//! Each is an owner's name in a file that is named for the step, so all of this user's proxies share
//! the record. It holds no code.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use fillgate_vault::CodeLife;
use sha1::{Digest, Sha1};

use crate::os::unix;

const FOLDER: &str = "used-codes";

/// Returns how long to wait for a fresh code, if the item's current one has been used.
pub fn wait_if_used(handle: &str, life: CodeLife) -> Option<Duration> {
    path(handle, life).exists().then_some(life.left)
}

/// Takes the item's current code for `owner`, or returns how long to wait for one that can be taken.
pub fn take_or_wait(handle: &str, life: CodeLife, owner: &str) -> Option<Duration> {
    let is_taken = || {
        take(handle, life, owner).unwrap_or_else(|error| {
            tracing::warn!("can't note a one-time code as used, so it may be sent twice: {error}");
            true
        })
    };
    (life.is_ending || !is_taken()).then_some(life.left)
}

fn take(handle: &str, life: CodeLife, owner: &str) -> io::Result<bool> {
    let folder = unix::make_temp_root()?.join(FOLDER);
    unix::make_private_folder(&folder)?;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    for entry in fs::read_dir(folder)?.flatten() {
        let end =
            entry.file_name().to_string_lossy().split('-').next().and_then(|it| it.parse().ok());
        if end.is_some_and(|end: u64| end < now) {
            let _ = fs::remove_file(entry.path());
        }
    }
    let path = path(handle, life);
    match File::create_new(&path) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
            Ok(fs::read(path)? == owner.as_bytes())
        }
        file => file?.write_all(owner.as_bytes()).map(|()| true),
    }
}

fn path(handle: &str, life: CodeLife) -> PathBuf {
    let name = format!("{}-{}", life.end, hex::encode(Sha1::digest(handle)));
    unix::temp_root().join(FOLDER).join(name)
}
