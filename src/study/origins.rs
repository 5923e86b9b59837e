//! The rules that select forecast origins and refit origins.

use serde::{Deserialize, Serialize};

use crate::data::{Frequency, Period, PeriodSpan, Series};

/// The rule that gives each series its origins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct OriginRule {
    /// The earliest and latest origin. The latest defaults to the last one whose longest horizon
    /// does not pass the series' last observation.
    pub span: PeriodSpan,
    /// How many of the latest origins to keep.
    pub last: Option<usize>,
    /// The percentages of each series for training, validation and test.
    pub split: Option<[f64; 3]>,
    /// The periods between origins.
    pub step: usize,
    /// The periods in a rolling window; none for an expanding one.
    pub window: Option<usize>,
    /// Whether the origins lie on a grid of the calendar, in the second half of each series. `last`
    /// is then their maximum number.
    #[serde(default)]
    pub automatic: bool,
    /// Whether to forecast only from the end of the data, with nothing to score. Horizons then
    /// count from each series' last observation.
    #[serde(skip)]
    pub latest: bool,
}

/// How often a model is fitted again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum RefitSchedule {
    /// At every nth origin.
    Every(usize),
    /// At the first origin only.
    Once,
    /// At the origins of the series' [pool](super::PoolSchedule): the default of a pooled model.
    Shared,
}

/// A model's own training window, which replaces [`OriginRule::window`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum TrainingWindow {
    /// The whole history.
    Expanding,
    /// This number of latest periods.
    Rolling(usize),
}

impl OriginRule {
    /// Formats the rule for users.
    pub fn describe(&self, frequency: Frequency) -> String {
        let unit = frequency.get_unit_name();
        let parts = [
            self.last.map(|count| match self.automatic {
                true => format!("up to {count} in the second half of each series"),
                false => format!("the last {count}"),
            }),
            self.split.map(|[training, validation, test]| {
                format!("the test part of a {training}/{validation}/{test} split")
            }),
            (self.span != PeriodSpan::default()).then(|| self.span.describe(frequency)),
            (self.step > 1).then(|| format!("every {} {unit}s", self.step)),
            Some(
                self.window
                    .map_or("expanding window".into(), |length| format!("{length}-{unit} window")),
            ),
        ];
        parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
    }

    /// The origins of `series`, oldest first.
    ///
    /// They may precede a short series' start. Such forecasts are stored as skipped, so that no
    /// series is omitted silently.
    pub(super) fn list_origins(
        &self,
        series: &Series,
        horizons: &[usize],
        publication_lag: usize,
    ) -> Vec<Period> {
        let longest_horizon = horizons.last().copied().unwrap_or(1);
        if self.automatic {
            let earliest = self.get_earliest_automatic(series, longest_horizon, publication_lag);
            return self.select_on_grid(earliest, series.end(), horizons);
        }
        let to = self.span.to.unwrap_or(series.end() - longest_horizon as Period);
        let mut origins: Vec<Period> = match self.get_explicit_start(series) {
            Some(from) => (from..=to).step_by(self.step).collect(),
            None => {
                let count = self.last.unwrap_or(1);
                (0..count).rev().map(|offset| to - (offset * self.step) as Period).collect()
            }
        };
        origins.drain(..origins.len().saturating_sub(self.last.unwrap_or(usize::MAX)));
        origins
    }

    /// Returns the index of the origin whose fit serves `origins[index]`. `origins` must come from
    /// this rule. A shared fit's origin need not be among them, so it gives `index`.
    pub(super) fn find_fit_origin_index(
        &self,
        refit: RefitSchedule,
        origins: &[Period],
        index: usize,
    ) -> usize {
        match refit {
            RefitSchedule::Once => 0,
            RefitSchedule::Every(1) | RefitSchedule::Shared => index,
            // Automatic origins slide as data is appended, so refits are counted on the calendar.
            RefitSchedule::Every(interval) if self.automatic => {
                let origin = i64::from(origins[index]);
                let cycle_length = (interval * self.step) as i64;
                let offset = (origin - i64::from(self.get_grid_phase())).rem_euclid(cycle_length);
                origins.partition_point(|&other| i64::from(other) < origin - offset)
            }
            RefitSchedule::Every(interval) => index - index % interval,
        }
    }

    /// Returns a point of the automatic grid. It passes through `to`, or else precedes the multiples
    /// of the step, so that a step of 12 months gives Decembers.
    fn get_grid_phase(&self) -> Period {
        self.span.to.unwrap_or(-1)
    }

    /// The longest horizon that `series` can score from any origin that this rule permits.
    pub(super) fn get_horizon_limit(
        &self,
        series: &Series,
        longest_horizon: usize,
        publication_lag: usize,
    ) -> usize {
        let earliest = match self.get_explicit_start(series) {
            Some(start) => start,
            None if self.automatic => {
                self.get_earliest_automatic(series, longest_horizon, publication_lag)
            }
            // The MASE scale needs two published values.
            None => series.start() + 1 + publication_lag as Period,
        };
        (self.get_last_target(series, longest_horizon) - earliest).max(0) as usize
    }

    /// The first origin, if `split` or `from` sets it.
    fn get_explicit_start(&self, series: &Series) -> Option<Period> {
        let split_start = self
            .get_split_lengths(series)
            .map(|(_, pre_test_length)| series.start() + pre_test_length as Period - 1);
        split_start.or(self.span.from)
    }

    fn get_last_target(&self, series: &Series, longest_horizon: usize) -> Period {
        self.span.to.map_or(Period::MAX, |to| to + longest_horizon as Period).min(series.end())
    }

    /// The first origin at which half of `series`, up to the last target, is published.
    fn get_earliest_automatic(
        &self,
        series: &Series,
        longest_horizon: usize,
        publication_lag: usize,
    ) -> Period {
        let last_target = self.get_last_target(series, longest_horizon);
        series.start() + (last_target - series.start()) / 2 + publication_lag as Period
    }

    /// The latest grid points from `earliest` on. A series that is too short for the longest
    /// horizon ends at the longest that it can score, and every series has at least one origin.
    fn select_on_grid(
        &self,
        earliest: Period,
        series_end: Period,
        horizons: &[usize],
    ) -> Vec<Period> {
        let (step, phase) = (self.step as Period, self.get_grid_phase());
        let first = earliest + (phase - earliest).rem_euclid(step);
        let mut bounds = horizons.iter().rev().map(|&horizon| series_end - horizon as Period);
        let bound = self.span.to.or(bounds.find(|&bound| bound >= first)).unwrap_or(first);
        let last = bound - (bound - phase).rem_euclid(step);
        let grid = (first.min(last)..=last).rev().step_by(self.step);
        let mut origins: Vec<Period> = grid.take(self.last.unwrap_or(usize::MAX)).collect();
        origins.reverse();
        origins
    }

    /// Returns the number of validation periods that precede each fit's origin.
    pub(crate) fn get_validation_length(&self, series: &Series) -> Option<usize> {
        self.get_split_lengths(series)
            .map(|(training_length, pre_test_length)| pre_test_length - training_length)
            .filter(|&periods| periods > 0)
    }

    /// The lengths of the training part, and of it and the validation part together.
    fn get_split_lengths(&self, series: &Series) -> Option<(usize, usize)> {
        let [training, validation, _] = self.split?;
        let get_length = |percent: f64| (series.values().len() as f64 * percent / 100.0) as usize;
        Some((get_length(training), get_length(training + validation)))
    }
}
