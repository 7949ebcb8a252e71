//! The checks of the files that options name.

use std::fs::File;
use std::path::{Path, PathBuf};

use super::Finding;
use crate::os::unix;
use crate::server::http::Tls;

pub fn tls(chain: PathBuf, key: PathBuf) -> Finding {
    match Tls::load(chain, key) {
        Ok(_) => Finding::fine("the certificate and its key belong together"),
        Err(error) => Finding::failure(
            error,
            "give --tls-cert a PEM certificate chain, and --tls-key its unencrypted PEM key",
        ),
    }
}

/// Checks that the traffic log can be written. `serve` creates the file, but it creates no folders
/// other than those in `made`.
pub fn traffic_log(path: &Path, made: &[PathBuf]) -> Finding {
    let whole = std::path::absolute(path).unwrap_or_default();
    // The path may be a link to a file that is not there yet.
    let file = whole.read_link().map_or(whole.clone(), |target| whole.with_file_name(target));
    let can_append = if file.is_file() {
        File::options().read(true).append(true).open(&file).is_ok()
    } else if file.exists() {
        // Opening a pipe would be seen at its other end.
        !file.is_dir() && unix::may_write(&file)
    } else {
        let is_made = |folder| made.iter().flat_map(std::path::absolute).any(|it| it == folder);
        let takes_files = |folder: &Path| folder.is_dir() && unix::may_write(folder);
        !file.to_string_lossy().ends_with('/')
            && file.parent().is_some_and(|folder| takes_files(folder) || is_made(folder))
    };
    match can_append {
        true => Finding::fine(format_args!("{} can be written", path.display())),
        false => Finding::failure(
            format_args!("{} can't be written", path.display()),
            "make its folder, or give --log-traffic a file that you can write to",
        ),
    }
}
