//! Study values that may be written with or without quotes, and their parsers.

use serde::{Deserialize, Deserializer};
use toml::Value;

use super::document::{LocateError, Position};
use super::origins::{RefitSchedule, TrainingWindow};
use crate::data::PeriodSpan;
use crate::data::{Frequency, Transform, parse_period};
use crate::models::within;
use crate::{Error, Result};

pub(super) const MAX_PERIOD_COUNT: usize = 1_000_000;

/// A string, integer or date as text: `"1990"`, `1990` or `1990-01-01`.
#[derive(Clone, Debug, Default)]
pub(super) struct Scalar(pub(super) String);

impl<'de> Deserialize<'de> for Scalar {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match Value::deserialize(deserializer)? {
            Value::String(text) => Ok(Self(text)),
            Value::Datetime(date) => Ok(Self(date.to_string())),
            Value::Integer(number) => Ok(Self(number.to_string())),
            other => Err(serde::de::Error::custom(format!(
                "expected a string, an integer or a date; got {other}"
            ))),
        }
    }
}

impl Scalar {
    pub(super) fn as_str(&self) -> &str {
        &self.0
    }

    /// Parses the positive integer of `key`. `expected` describes every valid value of that key.
    pub(super) fn parse_count(&self, key: &str, expected: &str) -> Result<usize> {
        let create_error =
            |_| Error::input(format!("`{key}` must be {expected}; got `{}`", self.0));
        let count = self.0.parse().map_err(create_error)?;
        within(key, count, 1..=MAX_PERIOD_COUNT).map(|()| count)
    }

    pub(super) fn parse_training_window(&self) -> Result<TrainingWindow> {
        match self.as_str() {
            "expanding" => Ok(TrainingWindow::Expanding),
            _ => self
                .parse_count("training_window", "\"expanding\" or a number of periods")
                .map(TrainingWindow::Rolling),
        }
    }

    pub(super) fn parse_refit(&self) -> Result<RefitSchedule> {
        match self.as_str() {
            "once" => Ok(RefitSchedule::Once),
            "every" => Ok(RefitSchedule::Every(1)),
            _ => self
                .parse_count("refit", "\"every\", \"once\" or a number of origins")
                .map(RefitSchedule::Every),
        }
    }
}

/// Parses the value of `transform` in the table at `table_position`.
pub(super) fn parse_transform(
    name: Option<&Scalar>,
    table_position: &Position<'_>,
) -> Result<Option<Transform>> {
    name.map(|name| name.0.parse()).transpose().locate_at_key(table_position, "transform")
}

/// Parses the values of `from` and `to` in the table at `table_position`.
pub(super) fn parse_span_keys(
    bounds: [&Option<Scalar>; 2],
    table_position: &Position<'_>,
    frequency: Frequency,
) -> Result<PeriodSpan> {
    let positions = ["from", "to"].map(|key| table_position.join_key(key));
    parse_span(bounds.map(Option::as_ref), positions, frequency)
}

/// Parses the inclusive bounds of a span of dates. An absent bound leaves that side open.
pub(super) fn parse_span(
    [from, to]: [Option<&Scalar>; 2],
    [from_position, to_position]: [Position<'_>; 2],
    frequency: Frequency,
) -> Result<PeriodSpan> {
    let parse_date = |date: Option<&Scalar>, position| {
        date.map(|date| parse_period(&date.0, frequency)).transpose().locate_at(position)
    };
    let span = PeriodSpan {
        from: parse_date(from, &from_position)?.map(|(first, _)| first),
        to: parse_date(to, &to_position)?.map(|(_, last)| last),
    };
    match (from, to) {
        (Some(Scalar(from)), Some(Scalar(to))) if span.from > span.to => {
            let error = Error::input(format!("the end date {to} is before the start date {from}"));
            Err(to_position.locate_error(error))
        }
        _ => Ok(span),
    }
}
