//! The file lock that prevents concurrent backtests in one directory.
//!
//! The operating system releases it when its holder exits, so it is never stale.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::Path;
use std::time::Duration;

use backon::{BlockingRetryable, ConstantBuilder};

use crate::error::OnFile;
use crate::{Error, Result};

/// The lock file, which also identifies a run directory.
pub(super) const LOCK_FILE: &str = "graveyard.lock";

/// A guard that releases the lock on drop.
#[derive(Debug)]
pub(crate) struct RunLock {
    _file: File,
}

impl RunLock {
    /// Acquires the lock of `directory`: shared for a shard, and otherwise exclusive.
    pub(super) fn acquire(directory: &Path, is_shared: bool) -> Result<Self> {
        let path = directory.join(LOCK_FILE);
        let mut file = open_lock_file(&path).on_file("write", &path)?;
        let try_acquire = || if is_shared { file.try_lock_shared() } else { file.try_lock() };
        // Retries because `status` briefly acquires the lock to test for a holder.
        let retry_policy =
            ConstantBuilder::new().with_delay(Duration::from_millis(50)).with_max_times(5);
        match try_acquire.retry(retry_policy).call() {
            Ok(()) => {}
            Err(TryLockError::Error(error)) => return Err(error).on_file("lock", &path),
            Err(TryLockError::WouldBlock) => {
                let (directory, holder) = (directory.display(), describe_holder(&path));
                return Err(Error::failed(format!("{directory} is in use by {holder}")));
            }
        }
        let (process, host) = (std::process::id(), gethostname::gethostname());
        let start_time = jiff::Timestamp::now().strftime("%Y-%m-%d %H:%M:%S UTC");
        let holder = format!("process {process} on {}, started {start_time}\n", host.display());
        file.set_len(0).and_then(|()| file.write_all(holder.as_bytes())).on_file("write", &path)?;
        Ok(Self { _file: file })
    }

    /// Describes the process that holds the lock of `directory`, if there is one.
    pub(super) fn find_holder(directory: &Path) -> Option<String> {
        let path = directory.join(LOCK_FILE);
        // On NFS an exclusive lock needs a file that is open for writing. Without write permission
        // there, a shared lock still detects every writer except shards.
        let writable = File::options().read(true).write(true).open(&path);
        let file = writable.or_else(|_| File::open(&path)).ok()?;
        let result = match file.try_lock() {
            Err(TryLockError::Error(_)) => file.try_lock_shared(),
            result => result,
        };
        matches!(result, Err(TryLockError::WouldBlock)).then(|| describe_holder(&path))
    }
}

/// Opens or creates a file for both shared and exclusive locks, which on NFS need read and write
/// access respectively.
pub(super) fn open_lock_file(path: &Path) -> io::Result<File> {
    File::options().read(true).append(true).create(true).open(path)
}

fn describe_holder(path: &Path) -> String {
    let holder = fs::read_to_string(path).unwrap_or_default();
    holder.lines().next().unwrap_or("another process").to_owned()
}
