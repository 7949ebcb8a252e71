//! What the vault needs from Unix: file modes, a file's identity, and process groups.

use std::fs::{DirBuilder, File, Metadata, OpenOptions, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process_group};
use tokio::process::Command;

pub const FOLDER_MODE: u32 = 0o700;
pub const FILE_MODE: u32 = 0o600;

/// A value that changes whenever a file is replaced or touched.
pub type Stamp = (u64, u64, i64, i64);

pub fn stamp(file: &Metadata) -> Stamp {
    (file.ino(), file.len(), file.ctime(), file.ctime_nsec())
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(FOLDER_MODE).create(path)
}

pub fn make_folder_private(folder: &File) -> io::Result<()> {
    folder.set_permissions(Permissions::from_mode(FOLDER_MODE))
}

pub fn create_private_file(path: &Path) -> io::Result<File> {
    OpenOptions::new().write(true).create_new(true).mode(FILE_MODE).open(path)
}

/// Returns the mode, if it allows other users more than `wanted` does.
pub fn loose_mode(found: &Metadata, wanted: u32) -> Option<u32> {
    Some(found.mode() & 0o777).filter(|mode| mode & 0o077 & !wanted != 0)
}

pub fn lead_group(command: &mut Command) {
    command.process_group(0);
}

pub fn kill_group(leader: u32) {
    if let Some(group) = Pid::from_raw(leader as i32) {
        let _ = kill_process_group(group, Signal::KILL);
    }
}
