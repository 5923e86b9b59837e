//! Scores one series on the common sample.

use itertools::iproduct;

use super::accuracy::{LossSums, get_unscaled_metric};
use super::cell_scorer::CellScorer;
use super::totals::ScoringTotals;
use crate::analysis::design::{AnalysisDesign, Slot};
use crate::analysis::inference::loss_sample::LossPoint;
use crate::analysis::inference::series_test::{SeriesTest, test_series};
use crate::analysis::inference::timeline::Timeline;
use crate::analysis::metric::Losses;
use crate::store::SeriesForecasts;

/// The retained scores of a series with at least one scored cell.
#[derive(Debug)]
pub(crate) struct ScoredSeries {
    /// The index in `Study::series`.
    pub(crate) index: usize,
    horizon_count: usize,
    /// By model index, then horizon index.
    sums: Vec<ModelSums>,
    /// The distinct losses of the benchmark in `sums`. All ranked models share those of a horizon.
    benchmark_losses: Vec<Losses>,
    /// In the layout of `sums`; empty unless tests were requested.
    tests: Vec<SeriesTest>,
    /// The losses at each slot; empty unless the series is sampled.
    pub(crate) losses: Timeline<f64>,
}

/// [`LossSums`] without the benchmark's losses, which would double the memory of an analysis.
#[derive(Clone, Copy, Debug)]
struct ModelSums {
    own: Losses,
    wins: f64,
    count: u32,
    /// The index in `ScoredSeries::benchmark_losses`.
    benchmark_index: u32,
}

impl ScoredSeries {
    /// `sums` is by model index, then horizon index.
    fn new(
        design: &AnalysisDesign<'_>,
        index: usize,
        sums: &[LossSums],
        tests: Vec<SeriesTest>,
    ) -> Self {
        let horizon_count = design.study.horizons.len();
        let benchmark_sums = &sums[design.benchmark_index * horizon_count..][..horizon_count];
        let mut benchmark_losses: Vec<_> = benchmark_sums.iter().map(|it| it.benchmark).collect();
        let compact_sums = |(sums_index, sums): (usize, &LossSums)| {
            let mut benchmark_index = sums_index % horizon_count;
            if benchmark_losses[benchmark_index] != sums.benchmark {
                benchmark_index = benchmark_losses.len();
                benchmark_losses.push(sums.benchmark);
            }
            let (count, benchmark_index) = (sums.count as u32, benchmark_index as u32);
            ModelSums { own: sums.own, wins: sums.wins, count, benchmark_index }
        };
        let sums = sums.iter().enumerate().map(compact_sums).collect();
        Self { index, horizon_count, sums, benchmark_losses, tests, losses: Timeline::default() }
    }

    pub(crate) fn get_sums(&self, model_index: usize, horizon_index: usize) -> LossSums {
        let ModelSums { own, wins, count, benchmark_index } =
            self.sums[model_index * self.horizon_count + horizon_index];
        let benchmark = self.benchmark_losses[benchmark_index as usize];
        LossSums { count: count.into(), own, benchmark, wins }
    }

    pub(crate) fn sum_over_horizons(&self, model_index: usize) -> LossSums {
        (0..self.horizon_count).map(|horizon_index| self.get_sums(model_index, horizon_index)).sum()
    }

    pub(crate) fn get_test(&self, model_index: usize, horizon_index: usize) -> SeriesTest {
        self.tests[model_index * self.horizon_count + horizon_index]
    }

    pub(crate) fn list_slots(&self) -> &[Slot] {
        self.losses.slots()
    }

    /// Lists a ranked model's loss at each slot.
    pub(crate) fn list_losses(&self, model_index: usize) -> Vec<f64> {
        self.losses.iter_rows().map(|(_, row)| row[model_index]).collect()
    }

    /// Pairs the ranked models' losses with `baseline`, which holds a loss for each slot.
    pub(crate) fn pair_with_baseline(&self, baseline: &[f64]) -> Timeline<LossPoint> {
        self.losses.map_values(|row_index, own| LossPoint {
            cell_count: 1.0,
            own,
            baseline: baseline[row_index],
            ..LossPoint::default()
        })
    }

    /// The index of each ranked challenger, with its improvement on the benchmark if it is finite.
    pub(crate) fn iter_improvements(
        &self,
        design: &AnalysisDesign<'_>,
    ) -> impl Iterator<Item = (usize, f64)> {
        let benchmark = self.sum_over_horizons(design.benchmark_index).own;
        let challengers = design.iter_challengers().filter(|(_, model)| model.is_ranked);
        let improvements = challengers.map(move |(model_index, _)| {
            let sums = LossSums { benchmark, ..self.sum_over_horizons(model_index) };
            (model_index, sums.compute_improvement(design.loss))
        });
        improvements.filter(|(_, improvement)| improvement.is_finite())
    }

    /// Finds the index and improvement of the ranked challenger that improves most.
    pub(crate) fn find_best_model(&self, design: &AnalysisDesign<'_>) -> Option<(usize, f64)> {
        self.iter_improvements(design).min_by(|a, b| b.1.total_cmp(&a.1))
    }

    /// Finds the ranked model with the least loss at one horizon. A tie goes to the benchmark,
    /// then to the simpler family.
    pub(crate) fn find_winner(
        &self,
        design: &AnalysisDesign<'_>,
        horizon_index: usize,
    ) -> Option<usize> {
        let metric = get_unscaled_metric(design.loss);
        let get_loss = |index| self.get_sums(index, horizon_index).own.get_loss(metric);
        let get_tie_key =
            |index: usize| (index != design.benchmark_index, design.models[index].family);
        design
            .iter_ranked()
            .map(|(index, _)| index)
            .filter(|&index| !self.get_sums(index, horizon_index).is_empty())
            .min_by(|&a, &b| {
                get_loss(a).total_cmp(&get_loss(b)).then(get_tie_key(a).cmp(&get_tie_key(b)))
            })
    }
}

/// The contribution of one series to the aggregates.
#[derive(Debug)]
pub(super) struct SeriesScores {
    /// `None` if the series has no scored cell.
    pub(super) scored: Option<ScoredSeries>,
    pub(super) totals: ScoringTotals,
    pub(super) timeline: Timeline<LossPoint>,
}

/// Scores one series and, if `run_tests`, tests each model against the benchmark.
/// `scaled_crps` is by seed index and then cell, or empty if models are not ranked by it.
pub(super) fn score_series(
    design: &AnalysisDesign<'_>,
    forecasts: &SeriesForecasts,
    scaled_crps: &[Vec<f64>],
    run_tests: bool,
) -> SeriesScores {
    let (model_count, horizon_count) = (design.models.len(), design.study.horizons.len());
    let mut scorer = CellScorer::new(design, forecasts, scaled_crps);
    let mut sums = vec![LossSums::default(); model_count * horizon_count];
    let mut timeline =
        Timeline::with_capacity(forecasts.origins.len() * horizon_count, model_count);
    for (origin_index, horizon_index) in iproduct!(0..forecasts.origins.len(), 0..horizon_count) {
        let Some(cells) = scorer.score_cell(origin_index, horizon_index) else { continue };
        for (model_index, cell) in cells.iter().enumerate() {
            sums[model_index * horizon_count + horizon_index] += *cell;
        }
        let points = cells.iter().map(|cell| LossPoint {
            cell_count: cell.count,
            own: cell.own.get_loss(design.metric),
            baseline: cell.benchmark.get_loss(design.metric),
            wins: cell.wins,
            log_ratio: 0.0,
        });
        timeline.push_row((forecasts.origins[origin_index], horizon_index), points);
    }
    if timeline.slots().is_empty() {
        return SeriesScores { scored: None, totals: scorer.totals, timeline };
    }
    let index = forecasts.series_index;
    let delay = design.study.series[index].get_delay();
    let tests = if run_tests { test_series(design, &timeline, delay) } else { Vec::new() };
    let scored = ScoredSeries::new(design, index, &sums, tests);
    linearise_log_ratios(design, &scored, &mut timeline);
    SeriesScores { scored: Some(scored), totals: scorer.totals, timeline }
}

/// Divides the log of each model's loss ratio on the series among its cells, to first order.
fn linearise_log_ratios(
    design: &AnalysisDesign<'_>,
    series: &ScoredSeries,
    timeline: &mut Timeline<LossPoint>,
) {
    let compute_slopes = |model_index| {
        let total = series.sum_over_horizons(model_index);
        let [own, baseline] = [total.own, total.benchmark].map(|it| it.get_loss(design.metric));
        let slopes = [(own / baseline).ln() / total.count, own.recip(), -baseline.recip()];
        if slopes[0].is_finite() { slopes } else { [0.0; 3] }
    };
    let slopes: Vec<_> = (0..design.models.len()).map(compute_slopes).collect();
    for row in timeline.iter_rows_mut() {
        for (point, [per_cell, per_own, per_baseline]) in row.iter_mut().zip(&slopes) {
            point.log_ratio =
                per_cell * point.cell_count + per_own * point.own + per_baseline * point.baseline;
        }
    }
}
