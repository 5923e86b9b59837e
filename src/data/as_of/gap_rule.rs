//! A study's treatment of absent and excluded values.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::data::{Period, PeriodSpan, Series};

/// The meaning of a period that has no value.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum MissingValues {
    /// The value is unknown, and the models that can skip it do so.
    #[default]
    Skip,
    /// The value is 0, as in a record of sales.
    Zero,
    /// The value is unknown, and every model takes its interpolation for an observation.
    Interpolate,
}

impl fmt::Display for MissingValues {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(formatter)
    }
}

/// The settings that determine a series' gaps.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GapRule {
    /// The meaning of a period that has no value.
    pub missing: MissingValues,
    /// Under [`MissingValues::Zero`], the last period of the record. A series that ends earlier is
    /// extended to it with zeros.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub record_end: Option<Period>,
    /// The periods whose transformed values are treated as missing.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excluded: Vec<PeriodSpan>,
}

impl GapRule {
    /// The rule of a stored study that has none.
    pub(crate) fn create_interpolating() -> Self {
        Self { missing: MissingValues::Interpolate, ..Self::default() }
    }

    /// Whether `period` is excluded.
    pub fn is_excluded(&self, period: Period) -> bool {
        self.excluded.iter().any(|span| span.contains(period))
    }

    /// Whether filled values are told from observations.
    pub(super) fn distinguishes_gaps(&self) -> bool {
        self.missing != MissingValues::Interpolate
    }

    /// Replaces the excluded values of `series` with NaN.
    pub(super) fn mask_excluded(&self, series: Series) -> Series {
        if self.excluded.is_empty() {
            return series;
        }
        let mut values = series.values().to_vec();
        let get_index = |period: Period| {
            period.saturating_sub(series.start()).clamp(0, series.values().len() as Period) as usize
        };
        for PeriodSpan { from, to } in &self.excluded {
            let end = get_index(to.map_or(Period::MAX, |to| to + 1));
            values[get_index(from.unwrap_or(Period::MIN)).min(end)..end].fill(f64::NAN);
        }
        Series::new(series.start(), values)
    }

    /// Replaces the excluded values of `series` that are zero or negative with NaN.
    pub(super) fn mask_excluded_non_positive(&self, series: &Series) -> Series {
        let mask_value = |(period, &value): (Period, &f64)| {
            let is_masked = value <= 0.0 && self.excluded.iter().any(|span| span.contains(period));
            if is_masked { f64::NAN } else { value }
        };
        let values = (series.start()..).zip(series.values()).map(mask_value);
        Series::new(series.start(), values.collect())
    }

    /// Under [`MissingValues::Zero`], returns `series` with 0 in every absent period after its
    /// first, up to the end of the record or `release_end`, whichever is earlier.
    ///
    /// Zeros before the first value would reveal that the series is going to start, and without
    /// those after the last, a history that ends in zeros would reveal a later sale.
    pub(super) fn fill_zeros(&self, series: &Series, release_end: Period) -> Option<Series> {
        let end = self.record_end.filter(|_| !series.is_empty())?.min(release_end);
        let values = (series.start()..=end.max(series.end())).map(|it| series.get_value(it));
        let values = values.map(|value| if value.is_nan() { 0.0 } else { value });
        Some(Series::new(series.start(), values.collect()))
    }
}
