//! The reason for which a date does not fit the other dates of its table.

/// An error without its position, which only the interner knows.
#[derive(Debug)]
pub(super) struct DateProblem {
    /// The index of the date that the message quotes.
    pub(super) index: usize,
    /// The rest of the sentence that starts with the date.
    pub(super) predicate: String,
    pub(super) help: String,
}

pub(super) const FREQUENCY_HELP: &str =
    "set `frequency` under [data], for example to monthly, daily, hourly or \"15 minutes\"";

impl DateProblem {
    pub(super) fn new(index: usize, predicate: impl Into<String>, help: impl Into<String>) -> Self {
        Self { index, predicate: predicate.into(), help: help.into() }
    }
}
