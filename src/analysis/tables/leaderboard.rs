//! `leaderboard.csv`, `seeds.csv` and `horizons.csv`: accuracy overall, by seed and by horizon.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::naive_rule::NaiveRuleComparison;
use crate::analysis::inference::gain::GainEstimate;
use crate::analysis::inference::loss_sample::LossPoint;
use crate::analysis::inference::significance::{CorrectedTest, Verdict};
use crate::analysis::metric::MetricId;
use crate::analysis::scoring::accuracy::Accuracy;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::coverage::DistributionScores;
use crate::analysis::scoring::dominance::{DominantSeries, find_dominant_series};
use crate::models::Family;
use crate::numerics::statistics::inference::{
    NO_INTERVAL, estimate_mean_loss_interval, estimate_share_interval,
};

/// The models in order of accuracy, with the counts of the forecasts behind the ranking.
#[derive(Clone, Debug)]
pub struct Leaderboard {
    /// The metric that the models are ranked by.
    pub metric: MetricId,
    /// The model that the others are compared with.
    pub benchmark: String,
    /// The ranked models, best first, then the unranked ones. Empty if nothing was scored.
    pub standings: Vec<LeaderboardRow>,
    /// The number of forecasts that the study plans.
    pub planned_count: usize,
    /// The number of forecasts that an unfinished run has yet to make.
    pub missing_count: usize,
    /// The number of forecasts without an actual.
    pub no_actual_count: usize,
    /// The number of forecasts without a MASE scale.
    pub no_scale_count: usize,
    /// The number of forecasts that were scored.
    pub scored_count: usize,
    /// The series that alone decide whether a model is ahead of the benchmark.
    pub dominant_series: Vec<DominantSeries>,
    /// The comparison with each series' best naive rule. It needs the run's data, so
    /// [`leaderboard`](crate::analysis::leaderboard()) leaves it `None`.
    pub naive_rules: Option<NaiveRuleComparison>,
}

/// One model's row of the leaderboard. Each `_low` and `_high` field is a bound of a confidence
/// interval, and the intervals of all models have 95% simultaneous coverage.
#[derive(Clone, Debug, Serialize)]
pub struct LeaderboardRow {
    /// The rank, which ties share; `None` if the model covers too few cells to be ranked.
    pub rank: Option<usize>,
    /// The model's name, without a seed suffix.
    pub model: String,
    /// The model's family.
    pub family: Family,
    /// The accuracy, from the mean loss of the model's seeds.
    #[serde(flatten)]
    pub accuracy: Accuracy,
    score_low: f64,
    score_high: f64,
    /// The lower bound of `vs_benchmark`.
    pub vs_benchmark_low: f64,
    /// The upper bound of `vs_benchmark`.
    pub vs_benchmark_high: f64,
    win_rate_low: f64,
    win_rate_high: f64,
    relative_low: f64,
    relative_high: f64,
    /// The share of the benchmark's cells that the model forecast.
    pub coverage: f64,
    /// The number of seeds.
    pub seeds: usize,
    /// The score of the best seed.
    pub best_seed: f64,
    /// The score of the worst seed.
    pub worst_seed: f64,
    /// The test against the benchmark, corrected for the number of models.
    #[serde(flatten)]
    pub test: CorrectedTest,
    /// Whether the model receives a predictor's value for the target period.
    pub uses_known_predictors: bool,
    /// The scores of its distributions. They need the run's data, so only
    /// [`analyse_run`](crate::analysis::analyse_run) computes them.
    #[serde(flatten)]
    pub distribution: DistributionScores,
}

impl Leaderboard {
    pub(crate) fn new(aggregates: &ScoreAggregates<'_>) -> Self {
        let design = &aggregates.design;
        let row_count = if aggregates.series.is_empty() { 0 } else { design.models.len() };
        let mut standings = (0..row_count).map(|index| build_row(aggregates, index)).collect_vec();
        let scores = standings.iter().map(|row| row.accuracy.score).collect_vec();
        for (row, model) in standings.iter_mut().zip(&design.models) {
            let better = design.iter_ranked().filter(|&(it, _)| scores[it] < row.accuracy.score);
            row.rank = model.is_ranked.then(|| 1 + better.count());
        }
        standings.sort_by_key(|row| row.rank.unwrap_or(usize::MAX));
        let counts = aggregates.totals.sum_status_counts();
        Self {
            metric: design.metric,
            benchmark: design.get_benchmark().name.to_owned(),
            standings,
            planned_count: counts.planned,
            missing_count: counts.missing,
            no_actual_count: counts.no_actual,
            no_scale_count: counts.no_scale,
            scored_count: counts.scored,
            dominant_series: find_dominant_series(aggregates),
            naive_rules: None,
        }
    }

    /// The rows that have a rank, best first.
    pub fn iter_ranked(&self) -> impl Iterator<Item = &LeaderboardRow> + Clone {
        self.standings.iter().filter(|row| row.rank.is_some())
    }

    /// The names of the unranked models that beat the benchmark on their own cells.
    pub fn list_unranked_winners(&self) -> Vec<&str> {
        let rows = self.standings.iter();
        let winners = rows.filter(|row| row.rank.is_none() && row.test.verdict == Verdict::Better);
        winners.map(|row| &*row.model).collect()
    }

    /// Pairs each row with that of the same model in `other`.
    pub(crate) fn pair_by_model<'a>(
        &'a self,
        other: &'a Self,
    ) -> impl Iterator<Item = (&'a LeaderboardRow, &'a LeaderboardRow)> {
        iproduct!(&self.standings, &other.standings).filter(|(own, other)| own.model == other.model)
    }
}

fn build_row(aggregates: &ScoreAggregates<'_>, model_index: usize) -> LeaderboardRow {
    let ScoreAggregates { design, overall_sample, totals, series, .. } = aggregates;
    let (model, metric) = (&design.models[model_index], design.metric);
    let series_sums = series.iter().map(|it| it.sum_over_horizons(model_index)).collect_vec();
    let accuracy = Accuracy::from_series_sums(metric, &series_sums);
    let GainEstimate { interval: [vs_benchmark_low, vs_benchmark_high], test, .. } =
        GainEstimate::new(design, overall_sample, model_index);
    let (alpha, cell_count) = (design.get_alpha_per_model(), accuracy.forecasts as f64);
    let [mut score_interval, mut win_rate_interval, mut relative_interval] = [NO_INTERVAL; 3];
    let fields: [fn(&LossPoint) -> f64; 3] = [|it| it.own, |it| it.wins, |it| it.log_ratio];
    let projections = overall_sample.project_fields(design, model_index, fields);
    if let Some([losses, wins, log_ratios]) = projections {
        let loss_interval = estimate_mean_loss_interval(&losses, cell_count, alpha);
        score_interval = loss_interval.map(|loss| metric.convert_to_score(loss));
        win_rate_interval = match model_index == design.benchmark_index {
            true => [accuracy.win_rate; 2],
            false => estimate_share_interval(&wins, cell_count, alpha),
        };
        let ratios = series_sums.iter().map(|sums| sums.compute_relative_error(design.loss));
        let ratio_count = ratios.filter(|ratio| ratio.ln().is_finite()).count();
        let margin = log_ratios.compute_standard_error().compute_margin(alpha) / ratio_count as f64;
        let relative_error = accuracy.get_relative_error(design.loss);
        relative_interval =
            [-margin, margin].map(|shift| relative_error * metric.convert_to_score(shift.exp()));
    }
    if series_sums.len() == 1 {
        relative_interval = [1.0 - vs_benchmark_high, 1.0 - vs_benchmark_low];
    }
    let seed_scores =
        model.seed_indices.iter().map(|&index| totals.seed_sums[index].compute_score(metric));
    LeaderboardRow {
        rank: None,
        model: model.name.to_owned(),
        family: model.family,
        accuracy,
        score_low: score_interval[0],
        score_high: score_interval[1],
        vs_benchmark_low,
        vs_benchmark_high,
        win_rate_low: win_rate_interval[0],
        win_rate_high: win_rate_interval[1],
        relative_low: relative_interval[0],
        relative_high: relative_interval[1],
        coverage: totals.compute_coverage(model_index, design.benchmark_index),
        seeds: model.seed_indices.len(),
        best_seed: seed_scores.clone().fold(f64::NAN, f64::min),
        worst_seed: seed_scores.fold(f64::NAN, f64::max),
        test,
        distribution: DistributionScores::default(),
        uses_known_predictors: design.study.uses_known_predictors(model.seed_indices[0]),
    }
}

#[derive(Serialize)]
pub(crate) struct SeedRow<'a> {
    model: &'a str,
    seed: u32,
    score: f64,
    vs_benchmark: f64,
    win_rate: f64,
}

/// Builds a row for each seed of the models that have several.
pub(crate) fn build_seed_rows<'a>(aggregates: &ScoreAggregates<'a>) -> Vec<SeedRow<'a>> {
    let design = &aggregates.design;
    let models = design.models.iter().filter(|model| model.seed_indices.len() > 1);
    let rows = models.flat_map(|model| &model.seed_indices).map(|&index| {
        let (spec, sums) = (&design.study.models[index], aggregates.totals.seed_sums[index]);
        SeedRow {
            model: spec.get_base_name(),
            seed: spec.replicate,
            score: sums.compute_score(design.metric),
            vs_benchmark: sums.compute_skill(design.metric),
            win_rate: sums.compute_win_rate(),
        }
    });
    rows.collect()
}

#[derive(Serialize)]
pub(crate) struct HorizonRow<'a> {
    horizon: usize,
    model: &'a str,
    family: Family,
    #[serde(flatten)]
    accuracy: Accuracy,
    #[serde(flatten)]
    test: CorrectedTest,
}

/// `horizon_tests` holds a test for each horizon and then model.
pub(crate) fn build_horizon_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    horizon_tests: &[CorrectedTest],
) -> Vec<HorizonRow<'a>> {
    let design = &aggregates.design;
    let cases = iproduct!(0..design.study.horizons.len(), design.models.iter().enumerate());
    let rows = cases.zip(horizon_tests).map(|((horizon_index, (model_index, model)), &test)| {
        let series_sums =
            aggregates.series.iter().map(|it| it.get_sums(model_index, horizon_index));
        HorizonRow {
            horizon: design.study.horizons[horizon_index],
            model: model.name,
            family: model.family,
            accuracy: Accuracy::from_series_sums(design.metric, &series_sums.collect_vec()),
            test,
        }
    });
    rows.collect()
}
