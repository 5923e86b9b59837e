//! A path outside a run directory that can be found again after the run or the project moves.

use std::os::unix::fs::MetadataExt;
use std::path::{Component, Path, PathBuf};

use serde::{Deserialize, Serialize};

/// A path in absolute form and relative to the run directory. Both are stored as lossy UTF-8, so
/// a path that is not UTF-8 is not found again.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct RelocatablePath {
    absolute: String,
    relative: String,
}

impl RelocatablePath {
    pub(crate) fn new(path: &Path, run_directory: &Path) -> Self {
        let (absolute, base) = (resolve_parent(path), resolve_path(run_directory));
        let relative = pathdiff::diff_paths(&absolute, base).unwrap_or_else(|| absolute.clone());
        let [absolute, relative] = [absolute, relative].map(|path| path.to_string_lossy().into());
        Self { absolute, relative }
    }

    /// The path, if it still exists. The relative form has priority, so that a copy of a project
    /// refers to its own files.
    pub(crate) fn find_path(&self, run_directory: &Path) -> Option<PathBuf> {
        let candidates = [run_directory.join(&self.relative), self.absolute.clone().into()];
        candidates.iter().find(|path| path.exists()).map(|path| resolve_parent(path))
    }
}

/// Whether both paths exist and name one file, through any links.
pub(crate) fn is_same_file(first: &Path, second: &Path) -> bool {
    let get_identity = |path: &Path| path.metadata().map(|file| (file.dev(), file.ino())).ok();
    get_identity(first).is_some_and(|identity| get_identity(second) == Some(identity))
}

/// The absolute form of `path` without links or `..`. The path need not exist.
pub(crate) fn resolve_path(path: &Path) -> PathBuf {
    let mut resolved = PathBuf::new();
    for component in std::path::absolute(path).unwrap_or_else(|_| path.into()).components() {
        match component {
            Component::ParentDir => _ = resolved.pop(),
            component => resolved.push(component),
        }
        resolved = resolved.canonicalize().unwrap_or(resolved);
    }
    resolved
}

/// Like [`resolve_path`], but keeps a final symbolic link, which the user may retarget.
pub(crate) fn resolve_parent(path: &Path) -> PathBuf {
    match (path.parent(), path.file_name()) {
        (Some(parent), Some(name)) => resolve_path(&Path::new(".").join(parent)).join(name),
        _ => resolve_path(path),
    }
}
