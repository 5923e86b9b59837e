//! Admission control for large fits, so that a failed allocation never aborts the process.

use std::sync::{Condvar, LazyLock, Mutex, PoisonError};

use rustix::process::{Resource, getrlimit};
use sysinfo::{MemoryRefreshKind, Pid, ProcessRefreshKind, ProcessesToUpdate, System};

use crate::models::FitError;

/// Fits below this size bypass the budget, so that they take no lock.
const UNTRACKED_BYTES: usize = 16 << 20;
/// The fraction of the available memory that fits may reserve. The rest covers blocks, checkpoints
/// and allocator overhead.
const FIT_SHARE: f64 = 0.8;

/// Measured at the first large fit, when the data is loaded and the workers have started.
static BUDGET_BYTES: LazyLock<usize> = LazyLock::new(measure_budget_bytes);
static RESERVED_BYTES: Mutex<usize> = Mutex::new(0);
static RELEASED: Condvar = Condvar::new();

/// One worker's share of the budget, released on drop.
#[derive(Default)]
pub(super) struct MemoryReservation {
    bytes: usize,
}

impl MemoryReservation {
    /// Ensures that at least `bytes` are reserved, waiting for other workers if necessary.
    ///
    /// # Errors
    /// If `bytes` exceeds the whole budget. The failure is transient, since the run may be resumed
    /// with more memory.
    pub(super) fn grow_to(&mut self, bytes: usize) -> Result<(), FitError> {
        if bytes <= self.bytes.max(UNTRACKED_BYTES) {
            return Ok(());
        }
        let budget = *BUDGET_BYTES;
        if bytes > budget {
            return Err(FitError::Transient(format!(
                "the fit needs more than the {} MB of memory available: use fewer `horizons`, \
                 fewer inputs or a smaller model",
                budget >> 20
            )));
        }
        // Waiting while holding a reservation could deadlock two workers.
        *self = Self::default();
        let reserved = RESERVED_BYTES.lock().unwrap_or_else(PoisonError::into_inner);
        let reserved = RELEASED.wait_while(reserved, |reserved| *reserved + bytes > budget);
        *reserved.unwrap_or_else(PoisonError::into_inner) += bytes;
        self.bytes = bytes;
        Ok(())
    }
}

impl Drop for MemoryReservation {
    fn drop(&mut self) {
        if self.bytes > 0 {
            *RESERVED_BYTES.lock().unwrap_or_else(PoisonError::into_inner) -= self.bytes;
            RELEASED.notify_all();
        }
    }
}

/// The memory that fits may use now.
pub(super) fn measure_budget_bytes() -> usize {
    (FIT_SHARE * measure_available_bytes() as f64) as usize
}

/// The least of the machine's available memory and the headroom under this process's cgroup,
/// `RLIMIT_AS` and `RLIMIT_DATA`.
fn measure_available_bytes() -> u64 {
    let Ok(mut system) = System::new() else { return u64::MAX };
    let pid = Pid::from_u32(std::process::id());
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let fields = ProcessRefreshKind::nothing().with_memory();
    system.refresh_processes_specifics(ProcessesToUpdate::Some(&[pid]), false, fields);
    let process = system.process(pid);
    let (resident, mapped) = process.map_or((0, 0), |it| (it.memory(), it.virtual_memory()));
    let get_headroom = |resource, used| Some(getrlimit(resource).current?.saturating_sub(used));
    let cgroup = process.and_then(|process| process.cgroup_limits());
    let limits = [
        Some(system.available_memory()).filter(|&bytes| bytes > 0),
        cgroup.map(|limits| limits.total_memory.saturating_sub(limits.rss)),
        get_headroom(Resource::As, mapped),
        get_headroom(Resource::Data, resident),
    ];
    limits.into_iter().flatten().min().unwrap_or(u64::MAX)
}
