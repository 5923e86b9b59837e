//! SIGHUP, SIGINT and SIGTERM: every command ends its child processes, removes its temporary files
//! and exits without waiting for the fits in flight.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Once};
use std::time::Duration;

use itertools::Itertools;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::terminal::{print_stderr, quote_for_shell};
use crate::backtest::Backtest;
use crate::models::Catalogue;
use crate::store::remove_temporary_paths;
use crate::{Error, Result};

const EXIT_INTERRUPTED: u8 = 130;
/// The time that a backtest has to save its finished fits. Every write is atomic, so exiting is
/// safe at any point.
const SAVE_TIMEOUT: Duration = Duration::from_millis(1200);

static STOP_REQUESTED: LazyLock<Arc<AtomicBool>> = LazyLock::new(Arc::default);
static IS_RESUMABLE: AtomicBool = AtomicBool::new(false);

/// Starts the thread that handles the signals.
pub(super) fn install_handler() -> Result<()> {
    let hangup = (!is_hangup_ignored()).then_some(SIGHUP);
    let mut signals =
        Signals::new([SIGINT, SIGTERM].into_iter().chain(hangup)).map_err(Error::failed)?;
    std::thread::spawn(move || {
        signals.forever().next();
        STOP_REQUESTED.store(true, Ordering::SeqCst);
        if IS_RESUMABLE.load(Ordering::SeqCst) {
            std::thread::sleep(SAVE_TIMEOUT);
        }
        exit_interrupted();
    });
    Ok(())
}

/// Creates a backtest that stops on the first signal, and has `--jobs` workers.
pub(super) fn create_backtest(catalogue: &Catalogue) -> Backtest {
    Backtest {
        catalogue: catalogue.clone(),
        worker_count: Some(rayon::current_num_threads()),
        stop_flag: STOP_REQUESTED.clone(),
        ..Backtest::default()
    }
}

/// Delays the exit after a signal by `SAVE_TIMEOUT`, and prints the command that resumes.
pub(super) fn mark_resumable() {
    IS_RESUMABLE.store(true, Ordering::SeqCst);
}

/// Exits if a signal has arrived, since the cleanup may be the cause of the command's error.
pub(super) fn exit_if_interrupted() {
    if STOP_REQUESTED.load(Ordering::SeqCst) {
        exit_interrupted();
    }
}

pub(super) fn exit_interrupted() -> ! {
    static MESSAGE: Once = Once::new();
    release_resources();
    MESSAGE.call_once(|| {
        tracing::info!("interrupted");
        if IS_RESUMABLE.load(Ordering::SeqCst) {
            let command = std::env::args_os()
                .map(|argument| quote_for_shell(&argument.to_string_lossy()))
                .join(" ");
            print_stderr!(
                "\nInterrupted. The finished fits are saved. To resume, run the same command again:"
            );
            print_stderr!("  {command}");
        }
    });
    exit_immediately(EXIT_INTERRUPTED)
}

/// Exits without running destructors or exit handlers: libtorch's must not run while workers
/// still use it.
pub(super) fn exit_immediately(code: u8) -> ! {
    release_resources();
    signal_hook::low_level::exit(code.into())
}

fn release_resources() {
    static RELEASE: Once = Once::new();
    RELEASE.call_once(|| {
        // Blocks checkpoint writes first, so that a fit whose program is killed is not stored.
        remove_temporary_paths();
        crate::models::kill_external_processes();
    });
}

/// Whether the process was started with SIGHUP ignored, as `nohup` does.
fn is_hangup_ignored() -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null action the call only queries.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(SIGHUP, std::ptr::null(), &raw mut current) == 0
            && current.sa_sigaction == libc::SIG_IGN
    }
}
