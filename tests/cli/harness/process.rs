//! Waits for child processes, and checks their output.

use std::process::Child;
use std::time::{Duration, Instant};

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_graveyard");
const TIMEOUT: Duration = Duration::from_secs(120);

#[derive(Debug)]
pub(crate) struct CommandOutput {
    /// The exit code, or `None` if a signal terminated the process.
    pub(crate) code: Option<i32>,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl CommandOutput {
    /// Asserts that the command exited with `code`, and that standard error contains `message`.
    #[track_caller]
    pub(crate) fn assert_error(&self, code: i32, message: &str) {
        assert!(
            self.code == Some(code) && self.stderr.contains(message),
            "expected exit code {code} and {message:?} on standard error, got {self:?}"
        );
    }
}

pub(crate) fn wait_for_output(child: Child) -> CommandOutput {
    let output = child.wait_with_output().unwrap();
    let decode = |bytes| String::from_utf8(bytes).unwrap();
    if output.status.code().is_none() {
        eprintln!("the process ended with {}", output.status);
    }
    CommandOutput {
        code: output.status.code(),
        stdout: decode(output.stdout),
        stderr: decode(output.stderr),
    }
}

/// Polls `condition` until it is true. `event` describes it in the timeout message.
#[track_caller]
pub(crate) fn wait_until(event: &str, mut condition: impl FnMut() -> bool) {
    let start_time = Instant::now();
    while !condition() {
        assert!(start_time.elapsed() < TIMEOUT, "timed out after {TIMEOUT:?} waiting for {event}");
        std::thread::sleep(Duration::from_micros(200));
    }
}
