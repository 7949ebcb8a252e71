//! The one-time codes that have gone to a site. Sites take each code once, so a second sign-in
//! within its time step must wait for the next.
//!
//! Each is an owner's name in a file that is named for the step, so all of this user's proxies share
//! the record. A code that a command printed has no step, so its file is named for its hash.

use std::fs::{self, File};
use std::io::{self, Write};
use std::path::PathBuf;
use std::time::{Duration, UNIX_EPOCH};

use fillgate_rules::{Secret, TabId};
use fillgate_vault::CodeLife;
use sha1::{Digest, Sha1};

use crate::os::unix;

const FOLDER: &str = "used-codes";
const PRINTED: &str = "printed-";
const PRINTED_MEMORY: Duration = Duration::from_secs(24 * 3600);

/// Returns how long to wait for a fresh code, if the item's current one has been used.
pub fn wait_if_used(handle: &str, life: CodeLife) -> Option<Duration> {
    path(handle, life).exists().then_some(life.left)
}

/// Takes the item's current code for `owner`, or returns how long to wait for one that can be taken.
pub fn take_or_wait(handle: &str, life: CodeLife, owner: &str) -> Option<Duration> {
    (life.is_ending || !take(path(handle, life), owner)).then_some(life.left)
}

/// Takes a code that a command printed, unless it has been used. A tab can have its own again until
/// [`spend_printed`].
pub fn take_printed(handle: &str, code: &Secret, tab: &TabId) -> bool {
    let hash = Sha1::new().chain_update(handle).chain_update(":").chain_update(code.expose());
    let name = format!("{PRINTED}{}", hex::encode(hash.finalize()));
    take(unix::temp_root().join(FOLDER).join(name), &format!("{handle} {tab}"))
}

/// Notes that the codes which a tab took have gone to the site.
pub fn spend_printed(handle: &str, tab: &TabId) {
    let owner = format!("{handle} {tab}");
    let files = fs::read_dir(unix::temp_root().join(FOLDER)).into_iter().flatten().flatten();
    for path in files.map(|entry| entry.path()) {
        if fs::read(&path).is_ok_and(|found| found == owner.as_bytes()) {
            fs::write(path, "").unwrap_or_else(warn);
        }
    }
}

fn take(path: PathBuf, owner: &str) -> bool {
    try_take(path, owner).map_err(warn).unwrap_or(true)
}

fn warn(error: io::Error) {
    tracing::warn!("can't note a one-time code as used, so it may be sent twice: {error}");
}

fn try_take(path: PathBuf, owner: &str) -> io::Result<bool> {
    let folder = unix::make_temp_root()?.join(FOLDER);
    unix::make_private_folder(&folder)?;
    let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
    for entry in fs::read_dir(folder)?.flatten() {
        let name = entry.file_name().to_string_lossy().into_owned();
        let end = name.split('-').next().and_then(|it| it.parse().ok());
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        let is_forgotten = name.starts_with(PRINTED) && age().is_some_and(|it| it > PRINTED_MEMORY);
        if is_forgotten || end.is_some_and(|end: u64| end < now) {
            let _ = fs::remove_file(entry.path());
        }
    }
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
