//! Finds the future values of `known` predictors that a forecast needs and the data lacks.

use itertools::Itertools;

use crate::Result;
use crate::data::{ColumnIndex, Frequency, Period};
use crate::study::{ModelSpec, PredictorSpec, SeriesSpec, Study};

/// The number of ranges of periods that a message lists.
const MAX_LISTED_RANGES: usize = 3;

/// The periods for which one predictor has no value.
pub(super) struct MissingPredictor<'a> {
    predictor: &'a PredictorSpec,
    /// Ascending; never empty.
    periods: Vec<Period>,
    /// The period of the target's last observation.
    last_period: Period,
}

impl MissingPredictor<'_> {
    /// Whether the forecast at `step` uses a missing value.
    pub(super) fn affects_step(&self, step: usize) -> bool {
        let target = self.last_period + step as Period;
        let earlier_periods = &self.periods[..self.periods.partition_point(|&it| it <= target)];
        self.predictor.known.binary_search(&step).is_ok()
            && earlier_periods
                .last()
                .is_some_and(|it| ((target - it) as usize) < self.predictor.lags.max(1))
    }

    /// Names the predictor and the periods, as a predicate whose subject is the model.
    pub(super) fn describe(&self, frequency: Frequency) -> String {
        let format_range = |range: &[Period]| {
            let ends = [range[0], range[range.len() - 1]].into_iter().dedup();
            ends.map(|period| frequency.format_period(period)).join(" to ")
        };
        let mut ranges = self.periods.chunk_by(|a, b| a + 1 == *b).map(format_range);
        let listed = ranges.by_ref().take(MAX_LISTED_RANGES).join(", ");
        let suffix = if ranges.next().is_some() { " and later periods" } else { "" };
        format!("needs `{}` for {listed}{suffix}", self.predictor.name)
    }
}

/// Checks the predictors of `model` in `latest_study`, for `step_count` steps after
/// `last_period` of `target`.
pub(super) fn find_missing_predictors<'a>(
    latest_study: &'a Study,
    model: &'a ModelSpec,
    target: &SeriesSpec,
    columns: &ColumnIndex<'_>,
    last_period: Period,
    step_count: usize,
) -> Result<Vec<MissingPredictor<'a>>> {
    let mut missing = Vec::new();
    let predictors = latest_study.expand_auto(model).into_iter().flat_map(ModelSpec::predictors);
    for predictor in predictors.filter(|it| it.applies_to(target)).unique_by(|it| &it.name) {
        let Some(&last_step) = predictor.known.last() else { continue };
        let periods = last_period + 1..=last_period + last_step.min(step_count) as Period;
        let periods = predictor.list_missing_periods(target, columns, periods)?;
        if !periods.is_empty() {
            missing.push(MissingPredictor { predictor, periods, last_period });
        }
    }
    Ok(missing)
}
