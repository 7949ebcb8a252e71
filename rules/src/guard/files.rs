//! Which files the browser may read and write.

use std::path::{Path, PathBuf};

use url::Url;

use super::{CLOSED_FOLDER, FILE_URL, Guard, OTHER_AGENT};
use crate::model::{Code, Refusal};

const MAX_UPLOAD_PATHS: usize = 10_000;
/// Linux opens no longer path, and resolving one takes time in the square of its length.
const MAX_PATH_BYTES: usize = 4096;

/// The file system, as far as the guard must know it.
pub trait Files {
    /// Returns the absolute path with no link and no `..` in it, whether or not it exists.
    fn real(&self, path: &Path) -> PathBuf;
    fn is_file(&self, path: &Path) -> bool;
    /// Returns the targets of the links below a folder, or `None` if it is too big to search.
    fn linked_from(&self, folder: &Path) -> Option<Vec<PathBuf>>;
    /// Returns the real paths of what other agents have downloaded.
    fn of_other_agents(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// Returns whether `file:` URLs may be allowed for a folder. Both paths must be resolved.
pub fn may_be_listed(folder: &Path, home: Option<&Path>) -> bool {
    folder.parent().is_some() && home.is_none_or(|home| !is_within(home, folder))
}

impl Guard {
    pub(super) fn check_file_url(&self, url: &Url, files: &dyn Files) -> Result<(), Refusal> {
        let what = "this file: URL";
        let path = resolve(&url.to_file_path().map_err(|()| FILE_URL.refusal(what))?, files)?;
        if self.closed(files).iter().any(|closed| is_within(&path, closed)) {
            return Err(CLOSED_FOLDER.refusal(what));
        }
        if files.of_other_agents().iter().any(|theirs| is_within(&path, theirs)) {
            return Err(OTHER_AGENT.refusal(what));
        }
        match self.policy.file_folders.iter().any(|folder| path.starts_with(folder)) {
            true => Ok(()),
            false => Err(FILE_URL.refusal(what)),
        }
    }

    /// A folder is uploaded with all that is in it.
    pub(super) fn check_uploads(&self, paths: &[String], files: &dyn Files) -> Result<(), Refusal> {
        if paths.is_empty() {
            return Ok(());
        }
        if paths.len() > MAX_UPLOAD_PATHS {
            let detail = format!("an upload names at most {MAX_UPLOAD_PATHS} paths");
            return Err(Code::LimitExceeded.because(detail));
        }
        let (what, closed, theirs) = ("this upload", self.closed(files), files.of_other_agents());
        let touches = |path: &PathBuf, closed: &[PathBuf]| {
            closed.iter().any(|closed| is_within(path, closed) || is_within(closed, path))
        };
        for path in paths {
            let path = resolve(Path::new(path), files)?;
            // A closed folder is refused before the walk, since it may be as large as `/proc`.
            let linked = (!touches(&path, &closed)).then(|| files.linked_from(&path)).flatten();
            let linked = linked.filter(|all| !all.iter().any(|it| touches(it, &closed)));
            let linked = linked.ok_or_else(|| CLOSED_FOLDER.refusal(what))?;
            if linked.iter().chain([&path]).any(|it| touches(it, &theirs)) {
                return Err(OTHER_AGENT.refusal(what));
            }
        }
        Ok(())
    }

    pub(super) fn check_download(&self, folder: &str, files: &dyn Files) -> Result<(), Refusal> {
        let folder = resolve(Path::new(folder), files)?;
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

fn resolve(path: &Path, files: &dyn Files) -> Result<PathBuf, Refusal> {
    if path.as_os_str().len() > MAX_PATH_BYTES {
        return Err(
            Code::LimitExceeded.because(format!("a path is at most {MAX_PATH_BYTES} bytes"))
        );
    }
    Ok(files.real(path))
}

/// Compares without regard to letter case, as some file systems do.
fn is_within(path: &Path, folder: &Path) -> bool {
    let folded = |path: &Path| PathBuf::from(path.to_string_lossy().to_lowercase());
    folded(path).starts_with(folded(folder))
}
