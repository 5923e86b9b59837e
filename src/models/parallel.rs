//! Parallelism inside one fit, with its CPU time attributed to that fit.

use std::cell::Cell;

use cpu_time::ThreadTime;
use rayon::prelude::*;

thread_local! {
    /// The CPU seconds that other threads spent on this thread's tasks, minus the reverse.
    static TRANSFERRED_SECONDS: Cell<f64> = const { Cell::new(0.0) };
}

/// Calls `run_task` with each index below `task_count`, on this thread and on any idle worker, and
/// returns the results in index order.
///
/// The results do not depend on the number of workers, provided that `task_count` does not.
pub(crate) fn map_in_parallel<T: Send>(
    task_count: usize,
    run_task: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let run_timed_task = |index| {
        let start_seconds = read_cpu_seconds();
        let result = run_task(index);
        let seconds = read_cpu_seconds() - start_seconds;
        TRANSFERRED_SECONDS.set(TRANSFERRED_SECONDS.get() - seconds);
        (result, seconds)
    };
    let (results, seconds): (Vec<T>, Vec<f64>) =
        (0..task_count).into_par_iter().with_max_len(1).map(run_timed_task).unzip();
    TRANSFERRED_SECONDS.set(TRANSFERRED_SECONDS.get() + seconds.iter().sum::<f64>());
    results
}

/// Reads the CPU time of this thread's own work, including the tasks that other threads ran for it.
pub(crate) fn read_cpu_seconds() -> f64 {
    ThreadTime::now().as_duration().as_secs_f64() + TRANSFERRED_SECONDS.get()
}
