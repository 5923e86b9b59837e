//! Temporary files and directories that are also removed when a signal ends the process.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, MutexGuard, PoisonError};

use tempfile::Builder;

use crate::Result;
use crate::error::OnFile;

/// Other threads may still create files in a directory while it is being removed.
const REMOVAL_ATTEMPTS: usize = 10;

static REGISTERED_PATHS: Mutex<Vec<PathBuf>> = Mutex::new(Vec::new());

/// A file or directory that is removed on drop, unless it has been renamed.
#[derive(Debug)]
pub(crate) struct TemporaryPath(PathBuf);

impl TemporaryPath {
    /// Creates a private directory in the system's temporary directory.
    pub(crate) fn create_directory() -> Result<Self> {
        Self::create_directory_in(&std::env::temp_dir(), "graveyard-", 0o700)
    }

    /// Creates a directory in `parent`. The umask applies to `mode`.
    pub(super) fn create_directory_in(parent: &Path, prefix: &str, mode: u32) -> Result<Self> {
        let mut paths = lock_registry();
        let permissions = Permissions::from_mode(mode);
        let directory = Builder::new().prefix(prefix).permissions(permissions).tempdir_in(parent);
        let path = directory.on_file("write to", parent)?.keep();
        paths.push(path.clone());
        Ok(Self(path))
    }

    /// Creates a file in `parent`, with the permissions that the umask allows.
    pub(super) fn create_file_in(parent: &Path, prefix: &str) -> io::Result<(File, Self)> {
        let mut paths = lock_registry();
        let permissions = Permissions::from_mode(0o666);
        let file = Builder::new().prefix(prefix).permissions(permissions).tempfile_in(parent)?;
        let (file, path) = file.keep()?;
        paths.push(path.clone());
        Ok((file, Self(path)))
    }

    pub(crate) fn path(&self) -> &Path {
        &self.0
    }
}

impl Drop for TemporaryPath {
    fn drop(&mut self) {
        remove_path(&self.0);
        lock_registry().retain(|path| *path != self.0);
    }
}

/// Removes every temporary path before an exit that runs no destructors. The registry stays
/// locked, so that no other thread can create another.
pub(crate) fn remove_temporary_paths() {
    let paths = lock_registry();
    paths.iter().for_each(|path| remove_path(path));
    std::mem::forget(paths);
}

/// Runs `operation` to completion before [`remove_temporary_paths`] lets the process exit.
/// `operation` must neither create nor drop a [`TemporaryPath`].
pub(super) fn defer_exit<T>(operation: impl FnOnce() -> T) -> T {
    let _registry = lock_registry();
    operation()
}

fn lock_registry() -> MutexGuard<'static, Vec<PathBuf>> {
    REGISTERED_PATHS.lock().unwrap_or_else(PoisonError::into_inner)
}

fn remove_path(path: &Path) {
    for _ in 0..REMOVAL_ATTEMPTS {
        let Ok(metadata) = path.symlink_metadata() else { return };
        _ = if metadata.is_dir() { fs::remove_dir_all(path) } else { fs::remove_file(path) };
    }
}
