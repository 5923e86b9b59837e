//! The definition of a target series.

use serde::{Deserialize, Serialize};

use super::column_index::ColumnRequest;
use super::gap_rule::GapRule;
use crate::data::{Lead, PeriodSpan};

/// The quantity that is forecast at horizon h.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Target {
    /// The value h periods after the origin.
    #[default]
    Value,
    /// That value minus the origin's. Models receive the first differences.
    Change,
    /// The mean of the next h values.
    Average,
}

impl Target {
    /// Lists the lead of each of `horizons`, for a history that ends `shortfall` periods before its
    /// origin. Horizon 0 of a history without a shortfall has no step; it is given step 1, and has
    /// no actual.
    pub(crate) fn list_leads(self, horizons: &[usize], shortfall: usize) -> Vec<Lead> {
        let get_lead = |last_step| match self {
            Self::Value => Lead::from_step(last_step),
            _ => Lead { first_step: shortfall + 1, last_step, is_averaged: self == Self::Average },
        };
        horizons.iter().map(|horizon| get_lead((shortfall + horizon).max(1))).collect()
    }
}

/// The definition of an [`AsOfSeries`](super::AsOfSeries).
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeriesRequest<'a> {
    /// The value of [`History::series`](crate::data::History::series).
    pub(crate) id: &'a str,
    pub(crate) column: ColumnRequest<'a>,
    /// The periods that are kept after the transform.
    pub(crate) sample: PeriodSpan,
    pub(crate) gaps: &'a GapRule,
    pub(crate) target: Target,
    /// The length of a rolling window; `None` for an expanding one.
    pub(crate) window_length: Option<usize>,
    /// Whether the latest vintage serves every origin, as for a forecast from the end of the data.
    pub(crate) uses_latest_vintage: bool,
}
