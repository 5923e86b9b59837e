//! Inclusive ranges of periods.

use serde::{Deserialize, Serialize};

use super::calendar::{Frequency, Period};
use super::io::parse_period;
use crate::{Error, Result};

/// An inclusive range of periods. A bound that is `None` is open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PeriodSpan {
    /// The first period.
    pub from: Option<Period>,
    /// The last period.
    pub to: Option<Period>,
}

impl PeriodSpan {
    /// Parses `2020-03..2020-12`, or a single date such as `2020`.
    ///
    /// # Errors
    /// An input error if a bound is not a date, or if the last precedes the first.
    pub fn parse(text: &str, frequency: Frequency) -> Result<Self> {
        let (from, to) = text.split_once("..").unwrap_or((text, text));
        let parse_bound = |date: &str| {
            parse_period(date.trim(), frequency).map_err(|error| {
                error.with_help("write a span as FIRST..LAST, as in 2020-03..2020-12")
            })
        };
        let span = Self { from: Some(parse_bound(from)?.0), to: Some(parse_bound(to)?.1) };
        if span.from > span.to {
            return Err(Error::input(format!("{to} is before {from}")));
        }
        Ok(span)
    }

    /// Whether `period` is within the bounds.
    pub fn contains(self, period: Period) -> bool {
        self.from.is_none_or(|from| from <= period) && self.to.is_none_or(|to| period <= to)
    }

    /// Formats the span for users, as in `2020-03 to 2020-12`.
    pub fn describe(self, frequency: Frequency) -> String {
        let format_period = |period| frequency.format_period(period);
        match (self.from.map(format_period), self.to.map(format_period)) {
            (Some(from), Some(to)) => format!("{from} to {to}"),
            (Some(from), None) => format!("from {from}"),
            (None, Some(to)) => format!("up to {to}"),
            (None, None) => "all".into(),
        }
    }
}
