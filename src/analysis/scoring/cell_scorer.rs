//! Scores every model on one cell: a series at one origin and horizon.

use super::accuracy::LossSums;
use super::cost::FitCost;
use super::totals::{ScoringTotals, is_inside_regime};
use crate::analysis::design::AnalysisDesign;
use crate::analysis::metric::{Losses, ScoredForecast};
use crate::analysis::status::ScoringStatus;
use crate::data::Period;
use crate::store::SeriesForecasts;

/// Scores the cells of one series, accumulating its totals and reusing its buffers.
pub(super) struct CellScorer<'a> {
    design: &'a AnalysisDesign<'a>,
    forecasts: &'a SeriesForecasts,
    /// By seed index, then cell; empty if models are not ranked by it.
    scaled_crps: &'a [Vec<f64>],
    pub(super) totals: ScoringTotals,
    /// The current cell's losses by seed index; `None` where it cannot be scored.
    seed_losses: Vec<Option<Losses>>,
    seed_sums: Vec<LossSums>,
    model_sums: Vec<LossSums>,
}

impl<'a> CellScorer<'a> {
    pub(super) fn new(
        design: &'a AnalysisDesign<'a>,
        forecasts: &'a SeriesForecasts,
        scaled_crps: &'a [Vec<f64>],
    ) -> Self {
        let seed_count = design.study.models.len();
        let compute_cost = |index| FitCost::from_forecasts(design.study, forecasts, index);
        let costs = (0..seed_count).map(compute_cost).collect();
        Self {
            design,
            forecasts,
            scaled_crps,
            totals: ScoringTotals { costs, ..ScoringTotals::new(design) },
            seed_losses: vec![None; seed_count],
            seed_sums: Vec::new(),
            model_sums: vec![LossSums::default(); design.models.len()],
        }
    }

    /// Returns each model's sums for one cell, or `None` if it is outside the common sample.
    pub(super) fn score_cell(
        &mut self,
        origin_index: usize,
        horizon_index: usize,
    ) -> Option<&[LossSums]> {
        let (design, forecasts) = (self.design, self.forecasts);
        self.update_seed_losses(origin_index, horizon_index);
        let is_covered = |model_index: usize| {
            let seed_indices = &design.models[model_index].seed_indices;
            seed_indices.iter().all(|&index| self.seed_losses[index].is_some())
        };
        if is_covered(design.benchmark_index) {
            let counts = self.totals.covered_counts.iter_mut().enumerate();
            counts.for_each(|(model_index, count)| *count += u64::from(is_covered(model_index)));
        }
        let is_common = design.iter_ranked().all(|(model_index, _)| is_covered(model_index));
        for (model_index, model) in design.models.iter().enumerate() {
            let status = match is_common && is_covered(model_index) {
                true => ScoringStatus::Scored,
                false => ScoringStatus::NotCommon,
            };
            for &index in model.seed_indices.iter().filter(|&&it| self.seed_losses[it].is_some()) {
                self.totals.status_counts[index].record_status(status);
            }
        }
        is_common.then(|| {
            let actual = forecasts.get_cell(0, origin_index, horizon_index).actual;
            let horizon = design.study.horizons[horizon_index] as Period;
            self.compare_with_benchmark(actual, forecasts.origins[origin_index] + horizon)
        })
    }

    /// Computes each seed's losses for one cell, and counts the status of those that have none.
    fn update_seed_losses(&mut self, origin_index: usize, horizon_index: usize) {
        let is_included = self.design.includes_cell(self.forecasts, origin_index, horizon_index);
        for (seed_index, losses) in self.seed_losses.iter_mut().enumerate() {
            let cell = self.forecasts.get_cell(seed_index, origin_index, horizon_index);
            let status = match is_included {
                true => ScoringStatus::from_cell(cell),
                false => ScoringStatus::OutsideSpan,
            };
            if status == ScoringStatus::Scored {
                let cell_index = origin_index * self.design.study.horizons.len() + horizon_index;
                let scaled_crps =
                    self.scaled_crps.get(seed_index).map_or(f64::NAN, |it| it[cell_index]);
                *losses =
                    Some(Losses::from_forecast(ScoredForecast { scaled_crps, ..cell.into() }));
                continue;
            }
            *losses = None;
            self.totals.status_counts[seed_index].record_status(status);
            if matches!(status, ScoringStatus::Failed | ScoringStatus::Skipped) {
                let key = (seed_index, status, cell.detail.to_string());
                *self.totals.failure_counts.entry(key).or_default() += 1;
            }
        }
    }

    fn compare_with_benchmark(&mut self, actual: f64, target: Period) -> &[LossSums] {
        let design = self.design;
        let benchmark_seeds = &design.get_benchmark().seed_indices;
        let losses = benchmark_seeds.iter().filter_map(|&index| self.seed_losses[index]);
        let total = losses.reduce(|a, b| a + b).unwrap_or_default();
        let benchmark = total * (benchmark_seeds.len() as f64).recip();
        let regime_index = usize::from(!is_inside_regime(design.study, target));
        for (model_index, model) in design.models.iter().enumerate() {
            self.seed_sums.clear();
            let losses = model.seed_indices.iter().filter_map(|&index| self.seed_losses[index]);
            self.seed_sums
                .extend(losses.map(|own| LossSums::from_cell(own, benchmark, actual, design.loss)));
            if self.seed_sums.len() < model.seed_indices.len() {
                self.model_sums[model_index] = LossSums::default();
                continue;
            }
            for (&seed_index, &sums) in model.seed_indices.iter().zip(&self.seed_sums) {
                self.totals.seed_sums[seed_index] += sums;
            }
            let sums = match model_index == design.benchmark_index {
                true => LossSums::from_cell(benchmark, benchmark, actual, design.loss),
                false => LossSums::average_seeds(&self.seed_sums),
            };
            self.model_sums[model_index] = sums;
            self.totals.regime_sums[regime_index * design.models.len() + model_index] += sums;
        }
        &self.model_sums
    }
}
