//! `--events`: the output of a command as JSON lines, for programs that drive graveyard.

use std::io::Write;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use serde::Serialize;

use crate::Error;
use crate::store::ForecastCounts;

static IS_ENABLED: AtomicBool = AtomicBool::new(false);

/// One line of the stream. `docs/events.md` describes each.
#[derive(Serialize)]
#[serde(tag = "event", rename_all = "snake_case")]
pub(super) enum Event<'a> {
    /// The text of a result.
    Output {
        text: &'a str,
    },
    /// The text of a remark or warning.
    Message {
        text: &'a str,
    },
    Progress {
        #[serde(flatten)]
        counts: EventCounts,
        seconds_left: f64,
    },
    Finished {
        #[serde(flatten)]
        counts: EventCounts,
        directory: &'a str,
    },
    Error {
        kind: &'static str,
        message: &'a str,
        help: Option<&'a str>,
    },
}

/// The counts of forecasts that `--json` and `--events` report.
#[derive(Serialize)]
pub(super) struct EventCounts {
    planned: usize,
    reused: usize,
    computed: usize,
    failed: usize,
    skipped: usize,
}

impl From<&ForecastCounts> for EventCounts {
    fn from(counts: &ForecastCounts) -> Self {
        let &ForecastCounts { planned, reused, computed, failed, skipped, .. } = counts;
        Self { planned, reused, computed, failed, skipped }
    }
}

pub(super) fn enable_events() {
    IS_ENABLED.store(true, Ordering::Relaxed);
}

pub(super) fn are_events_enabled() -> bool {
    IS_ENABLED.load(Ordering::Relaxed)
}

/// Writes `event` to standard output if events are enabled, and returns whether they are.
pub(super) fn emit_event(event: &Event<'_>) -> bool {
    if are_events_enabled()
        && let Ok(line) = serde_json::to_string(event)
    {
        _ = writeln!(std::io::stdout(), "{line}");
    }
    are_events_enabled()
}

/// Like [`emit_event`], for `error` with its causes.
pub(super) fn emit_error(error: &Error) -> bool {
    let causes = std::iter::successors(Some(error as &dyn std::error::Error), |it| it.source());
    let (kind, help) = match error {
        Error::Input(input) => ("input", input.help.as_deref()),
        _ => ("failure", None),
    };
    emit_event(&Event::Error { kind, message: &causes.format(": ").to_string(), help })
}
