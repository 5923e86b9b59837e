//! The treatment of each season in one fit.

use super::adaptive::AdaptiveDecomposition;
use super::adjusted::{AdjustedModel, Decomposition, describe_unused};
use crate::models::statistical::gaps::{find_window_start, has_gaps};
use crate::models::statistical::path::{PathEstimate, PathModel, estimate_unless_constant};

/// A fit uses at most this many of the latest values, or the cycles below if they are longer.
const MAX_LENGTH: usize = 100_000;
/// The number of cycles of the longest season that a decomposition uses.
const MAX_CYCLE_COUNT: usize = 20;

/// The seasons of one history.
#[derive(Clone)]
pub(in crate::models::statistical) struct SeasonPlan {
    /// The season that the model estimates itself; 1 if there is none.
    pub(in crate::models::statistical) direct_season: usize,
    /// The periods that the history covers twice, shortest first.
    pub(in crate::models::statistical) periods: Vec<f64>,
    /// The other periods.
    pub(in crate::models::statistical) uncovered: Vec<f64>,
}

impl SeasonPlan {
    /// Whether any period is left to the decomposition.
    pub(in crate::models::statistical) fn needs_decomposition(&self) -> bool {
        self.periods.len() > usize::from(self.direct_season > 1)
    }

    /// The shortest covered period, rounded; 1 if there is none.
    pub(in crate::models::statistical) fn get_shortest(&self) -> usize {
        self.periods.first().map_or(1, |period| period.round() as usize)
    }

    /// The index of the first of `values` that a fit uses.
    pub(in crate::models::statistical) fn find_start(&self, values: &[f64]) -> usize {
        if !self.needs_decomposition() && has_gaps(values) {
            return self.find_recent_start(values);
        }
        let longest = self.periods.last().map_or(0, |&period| period as usize);
        find_window_start(values, MAX_LENGTH.max(MAX_CYCLE_COUNT * longest))
    }

    /// The start of the shorter window of a model that follows a decomposition, or that filters
    /// gaps. Earlier values would cost much time, and add little to its few parameters.
    fn find_recent_start(&self, values: &[f64]) -> usize {
        find_window_start(values, (MAX_CYCLE_COUNT * self.get_shortest()).clamp(4_000, 30_000))
    }

    /// Estimates a model with `estimate`, after removing the seasons other than `direct_season`.
    ///
    /// `is_multiplicative` fixes the type of the decomposition. `estimate` receives the adjusted
    /// values, and whether any season was removed from them.
    pub(in crate::models::statistical) fn estimate_model(
        &self,
        values: &[f64],
        is_multiplicative: Option<bool>,
        step_count: usize,
        estimate: impl FnOnce(&[f64], bool) -> PathEstimate,
    ) -> PathEstimate {
        let start = self.find_start(values);
        if !self.needs_decomposition() {
            let model = estimate_unless_constant(&values[start..], |it| estimate(it, false))?;
            return Ok(self.add_notes(model, start));
        }
        let keeps_shortest = self.direct_season > 1;
        let decomposition = AdaptiveDecomposition::estimate(
            &values[start..],
            &self.periods,
            keeps_shortest,
            is_multiplicative,
        );
        self.estimate_with(values, decomposition, step_count, estimate)
    }

    /// Like [`estimate_model`](Self::estimate_model), with a `decomposition` of the values from
    /// [`find_start`](Self::find_start).
    pub(in crate::models::statistical) fn estimate_with(
        &self,
        values: &[f64],
        decomposition: impl Decomposition + 'static,
        step_count: usize,
        estimate: impl FnOnce(&[f64], bool) -> PathEstimate,
    ) -> PathEstimate {
        let start = self.find_recent_start(values);
        let notes = [vec![decomposition.get_detail()], self.list_notes()].concat();
        if decomposition.count_parameters() == 0 {
            let model = estimate_unless_constant(&values[start..], |it| estimate(it, false))?;
            return Ok(AdjustedModel::from_unadjusted(model, start, notes));
        }
        let starts = [self.find_start(values), start];
        let estimate = |adjusted: &[f64]| estimate(adjusted, true);
        AdjustedModel::estimate(
            values,
            starts,
            Box::new(decomposition),
            step_count,
            notes,
            estimate,
        )
    }

    /// Adds the uncovered periods to the detail of `model`, whose values began at `start`.
    pub(in crate::models::statistical) fn add_notes(
        &self,
        model: Box<dyn PathModel>,
        start: usize,
    ) -> Box<dyn PathModel> {
        AdjustedModel::from_unadjusted(model, start, self.list_notes())
    }

    fn list_notes(&self) -> Vec<String> {
        self.uncovered.iter().map(|&period| describe_unused(period, "under 2 cycles")).collect()
    }
}
