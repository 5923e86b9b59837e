//! Whether a planned forecast is scored and, if not, why.

use std::iter::Sum;
use std::ops::AddAssign;

use serde::Serialize;

use crate::store::{ForecastCell, ForecastStatus};

/// The scoring status of a forecast: the first variant that applies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ScoringStatus {
    OutsideSpan,
    Missing,
    Failed,
    Skipped,
    NoActual,
    NoScale,
    NotCommon,
    Scored,
}

impl ScoringStatus {
    /// The status of `cell` alone, before the date filters and the common sample apply.
    pub(crate) fn from_cell(cell: ForecastCell<'_>) -> Self {
        match cell.status {
            ForecastStatus::Missing => Self::Missing,
            ForecastStatus::Failed => Self::Failed,
            ForecastStatus::Skipped => Self::Skipped,
            ForecastStatus::Ok if cell.actual.is_nan() => Self::NoActual,
            ForecastStatus::Ok if cell.scaled_error.is_nan() => Self::NoScale,
            ForecastStatus::Ok => Self::Scored,
        }
    }
}

pub(crate) fn is_scored(cell: ForecastCell<'_>) -> bool {
    ScoringStatus::from_cell(cell) == ScoringStatus::Scored
}

/// The number of planned forecasts, and the number with each status.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub(crate) struct StatusCounts {
    pub(crate) planned: usize,
    pub(crate) outside_span: usize,
    pub(crate) missing: usize,
    failed: usize,
    skipped: usize,
    pub(crate) no_actual: usize,
    pub(crate) no_scale: usize,
    not_common: usize,
    pub(crate) scored: usize,
}

impl StatusCounts {
    pub(crate) fn record_status(&mut self, status: ScoringStatus) {
        self.planned += 1;
        *match status {
            ScoringStatus::OutsideSpan => &mut self.outside_span,
            ScoringStatus::Missing => &mut self.missing,
            ScoringStatus::Failed => &mut self.failed,
            ScoringStatus::Skipped => &mut self.skipped,
            ScoringStatus::NoActual => &mut self.no_actual,
            ScoringStatus::NoScale => &mut self.no_scale,
            ScoringStatus::NotCommon => &mut self.not_common,
            ScoringStatus::Scored => &mut self.scored,
        } += 1;
    }
}

impl AddAssign for StatusCounts {
    fn add_assign(&mut self, other: Self) {
        self.planned += other.planned;
        self.outside_span += other.outside_span;
        self.missing += other.missing;
        self.failed += other.failed;
        self.skipped += other.skipped;
        self.no_actual += other.no_actual;
        self.no_scale += other.no_scale;
        self.not_common += other.not_common;
        self.scored += other.scored;
    }
}

impl Sum for StatusCounts {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let mut total = Self::default();
        terms.for_each(|term| total += term);
        total
    }
}
