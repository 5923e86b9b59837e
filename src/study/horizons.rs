//! A set of horizons, written as numbers and inclusive ranges.

use std::collections::BTreeSet;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Deserializer};
use toml::Value;

use crate::data::{Dataset, Frequency};
use crate::models::within;
use crate::{Error, Result};

pub(super) const MAX_HORIZON: usize = 10_000;
/// The default horizons of intraday data cover a day if it has at most this many periods.
const MAX_DEFAULT_DAY_LENGTH: usize = 144;
/// Fewer consecutive horizons than this are formatted as a list.
const MIN_RANGE_LENGTH: usize = 5;

/// One or more distinct horizons in increasing order, parsed from text such as `1..7, 14, 28`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Horizons(Vec<usize>);

impl Horizons {
    /// The horizons, in increasing order.
    pub fn as_slice(&self) -> &[usize] {
        &self.0
    }
}

impl FromStr for Horizons {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        if text.trim().is_empty() {
            return Err(Error::input("`horizons` is empty"));
        }
        let mut horizons = BTreeSet::new();
        for item in text.split(',').map(str::trim).unique() {
            let parse_bound = |bound: &str| {
                let horizon = bound.trim().parse().map_err(|_| {
                    Error::input(format!(
                        "horizon `{item}` must be a non-negative integer or a range such as 1..28"
                    ))
                })?;
                within("horizon", horizon, 0..=MAX_HORIZON).map(|()| horizon)
            };
            let (first, last) = item.split_once("..").unwrap_or((item, item));
            let range = parse_bound(first)?..=parse_bound(last)?;
            if range.is_empty() {
                return Err(Error::input(format!("horizon range `{item}` ends before it starts")));
            }
            horizons.extend(range);
        }
        Ok(Self(horizons.into_iter().collect()))
    }
}

impl<'de> Deserialize<'de> for Horizons {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let format_item = |item: &Value| item.as_str().map_or(item.to_string(), str::to_owned);
        let text = match Value::deserialize(deserializer)? {
            Value::Array(items) => items.iter().map(format_item).join(","),
            item => format_item(&item),
        };
        text.parse().map_err(serde::de::Error::custom)
    }
}

/// The horizons of a study that names none, before any is dropped for lack of data.
pub(crate) fn get_default_horizons(data: &Dataset) -> Vec<usize> {
    match data.horizon {
        Some(horizon) => (1..=horizon.min(MAX_HORIZON)).collect(),
        None => get_horizons_of_frequency(data.frequency),
    }
}

/// The default horizons of data that declares none.
pub(crate) fn get_horizons_of_frequency(frequency: Frequency) -> Vec<usize> {
    match frequency {
        Frequency::Annual => vec![1, 2, 3],
        Frequency::Quarterly => vec![1, 2, 4, 8],
        Frequency::Monthly => vec![1, 3, 6, 12],
        Frequency::Weekly(_) => vec![1, 4, 13],
        // Four whole weeks give every phase of the season the same weight.
        Frequency::Daily | Frequency::BusinessDaily | Frequency::OpenDays(_) => {
            (1..=4 * frequency.get_season_length()).collect()
        }
        Frequency::Intraday(_) => match frequency.get_season_length() {
            // Whole days, for the same reason.
            season @ 2..=MAX_DEFAULT_DAY_LENGTH => {
                (1..=12_usize.next_multiple_of(season)).collect()
            }
            _ => (1..=60).collect(),
        },
        Frequency::Integer(_) => vec![1, 3, 6, 12],
        Frequency::Months(_) | Frequency::DaysOfMonth(_) | Frequency::Days(_) => {
            match frequency.get_periods_per_year() {
                1 => vec![1, 2, 3],
                count @ 2..=6 => vec![1, count, 2 * count],
                count => [1, 2, count / 4, count / 2].into_iter().sorted().dedup().collect(),
            }
        }
    }
}

/// Formats increasing `horizons` in the syntax that [`Horizons`] parses.
pub(crate) fn format_horizons(horizons: &[usize]) -> String {
    let format_run = |run: &[usize]| match run {
        [first, .., last] if run.len() >= MIN_RANGE_LENGTH => format!("{first}..{last}"),
        _ => run.iter().join(", "),
    };
    horizons.chunk_by(|a, b| a + 1 == *b).map(format_run).join(", ")
}
