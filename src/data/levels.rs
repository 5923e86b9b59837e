//! The untransformed values behind a history, and the conversion of forecasts to their units.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::calendar::{Frequency, Period};
use super::series::Series;
use super::span::PeriodSpan;
use super::transform::{Transform, TransformState};

/// The statistic of a predictive distribution that a point forecast estimates.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CentralStatistic {
    /// The median, which minimises the absolute error.
    #[default]
    Median,
    /// The mean, which minimises the squared error.
    Mean,
}

impl CentralStatistic {
    /// Returns its name in files and in terminal output.
    pub fn get_name(self) -> &'static str {
        match self {
            Self::Median => "median",
            Self::Mean => "mean",
        }
    }
}

/// The values of a series in the data's own units, as of an origin.
#[derive(Clone, Copy, Debug)]
pub struct LevelHistory<'a> {
    /// The values through the last period of the [`History`](super::History), with NaN in gaps.
    /// They start at or before its first period.
    pub values: &'a [f64],
    /// The transform under which the series is scored.
    pub transform: &'a Transform,
    /// Whether the history holds the first differences of the transformed values.
    pub is_differenced: bool,
    /// The periods that a model must treat as missing, although `values` has them.
    pub excluded: &'a [PeriodSpan],
}

impl<'a> LevelHistory<'a> {
    /// Returns up to `length` of the last values, with NaN in the excluded periods. `last_period` is
    /// the period of the last value.
    pub fn get_masked_tail(&self, length: usize, last_period: Period) -> Cow<'a, [f64]> {
        let values = &self.values[self.values.len().saturating_sub(length)..];
        if self.excluded.is_empty() {
            return Cow::Borrowed(values);
        }
        let is_excluded = |period| self.excluded.iter().any(|span| span.contains(period));
        let pairs = values.iter().zip(last_period + 1 - values.len() as Period..);
        pairs.map(|(&value, period)| if is_excluded(period) { f64::NAN } else { value }).collect()
    }

    /// Returns the transform from `values` to the values of the history.
    pub fn get_modelled_transform(&self) -> Transform {
        let transform = self.transform.clone();
        if self.is_differenced { transform.with_difference() } else { transform }
    }
}

/// How the value at each step of a path relates to the transformed series.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PathKind {
    Values,
    /// The change since the last observation.
    Changes,
    /// The mean of the steps so far.
    Averages,
}

/// Converts forecasts of a study's target, at consecutive steps after the last observation, to the
/// value of each of those periods in the data's own units.
#[derive(Clone, Debug)]
pub(crate) struct LevelConverter {
    state: TransformState,
    kind: PathKind,
    /// The last transformed value, if `kind` needs it.
    last_value: f64,
    lower_bound: f64,
}

impl LevelConverter {
    /// With `non_negative`, a series that has not been negative gets no negative level.
    pub(super) fn new(
        levels: LevelHistory<'_>,
        frequency: Frequency,
        kind: PathKind,
        non_negative: bool,
    ) -> Self {
        let LevelHistory { values, transform, .. } = levels;
        let compute_last_value = || {
            let transformed =
                transform.apply_across_gaps(&Series::new(0, values.into()), frequency);
            transformed.ok()?.values().last().copied()
        };
        let last_value = (kind == PathKind::Changes).then(compute_last_value).flatten();
        let is_bounded = non_negative && !values.iter().any(|&value| value < 0.0);
        Self {
            state: TransformState::new(transform, frequency, values),
            kind,
            last_value: last_value.unwrap_or(f64::NAN),
            lower_bound: if is_bounded { 0.0 } else { f64::NEG_INFINITY },
        }
    }

    /// Whether forecasts are in the data's own units already.
    pub(crate) fn is_identity(&self) -> bool {
        self.kind == PathKind::Values && self.state.is_identity()
    }

    /// Whether the conversion of a mean is the mean of the conversion, apart from the lower bound.
    pub(crate) fn is_affine(&self) -> bool {
        self.state.is_affine()
    }

    /// Returns the number of leading steps whose level depends on no other step.
    pub(crate) fn count_marginal_steps(&self) -> usize {
        if self.kind == PathKind::Averages { 1 } else { self.state.count_marginal_steps() }
    }

    /// Converts `path` in place. A level that depends on a NaN is NaN.
    pub(crate) fn convert_path(&self, path: &mut [f64]) {
        match self.kind {
            PathKind::Values => {}
            PathKind::Changes => path.iter_mut().for_each(|value| *value += self.last_value),
            PathKind::Averages => {
                for index in (1..path.len()).rev() {
                    path[index] += index as f64 * (path[index] - path[index - 1]);
                }
            }
        }
        self.state.invert_path(path);
        path.iter_mut().for_each(|value| *value = value.clamp(self.lower_bound, f64::INFINITY));
    }
}
