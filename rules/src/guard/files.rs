//! Which files the browser may read and write.

use std::path::{Path, PathBuf};

use url::Url;

use super::{CLOSED_FOLDER, FILE_URL, Guard};
use crate::model::Refusal;

/// The file system, as far as the guard must know it.
pub trait Files {
    /// Returns the absolute path with no link and no `..` in it, whether or not it exists.
    fn real(&self, path: &Path) -> PathBuf;
    fn is_file(&self, path: &Path) -> bool;
    /// Returns the targets of the links below a folder, or `None` if it is too big to search.
    fn linked_from(&self, folder: &Path) -> Option<Vec<PathBuf>>;
}

/// Returns whether `file:` URLs may be allowed for a folder. Both paths must be resolved.
pub fn may_be_listed(folder: &Path, home: Option<&Path>) -> bool {
    folder.parent().is_some() && home.is_none_or(|home| !is_within(home, folder))
}

impl Guard {
    pub(super) fn check_file_url(&self, url: &Url, files: &dyn Files) -> Result<(), Refusal> {
        let what = "this file: URL";
        let path = files.real(&url.to_file_path().map_err(|()| FILE_URL.refusal(what))?);
        if self.closed(files).iter().any(|closed| is_within(&path, closed)) {
            return Err(CLOSED_FOLDER.refusal(what));
        }
        match self.policy.file_folders.iter().any(|folder| path.starts_with(folder)) {
            true => Ok(()),
            false => Err(FILE_URL.refusal(what)),
        }
    }

    /// A folder is uploaded with all that is in it.
    pub(super) fn check_upload(&self, path: &str, files: &dyn Files) -> Result<(), Refusal> {
        let closed = self.closed(files);
        let is_open = |path: &PathBuf| {
            !closed.iter().any(|closed| is_within(path, closed) || is_within(closed, path))
        };
        let path = files.real(Path::new(path));
        match is_open(&path) && files.linked_from(&path).is_some_and(|all| all.iter().all(is_open))
        {
            true => Ok(()),
            false => Err(CLOSED_FOLDER.refusal("this upload")),
        }
    }

    pub(super) fn check_download(&self, folder: &str, files: &dyn Files) -> Result<(), Refusal> {
        let folder = files.real(Path::new(folder));
        // The page names the download, and it replaces a file of that name.
        let is_at_risk = |closed: &PathBuf| match closed.parent() {
            Some(beside) if files.is_file(closed) => {
                is_within(&folder, beside) && is_within(beside, &folder)
            }
            _ => is_within(&folder, closed),
        };
        match self.closed(files).iter().any(is_at_risk) {
            true => Err(CLOSED_FOLDER.refusal("this download folder")),
            false => Ok(()),
        }
    }

    /// Resolves the closed paths anew, since a credential is rotated by pointing its link
    /// elsewhere.
    fn closed(&self, files: &dyn Files) -> Vec<PathBuf> {
        self.closed_paths.iter().map(|path| files.real(path)).collect()
    }
}

/// Compares without regard to letter case, as some file systems do.
fn is_within(path: &Path, folder: &Path) -> bool {
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    folded(path).starts_with(folded(folder))
}
