//! Statistics of the sections that compare the models' accuracy and cost.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::tables::changes::LevelChangeRow;
use crate::analysis::tables::pooled::PooledMaeRow;
use crate::analysis::{
    CorrectedTest, Leaderboard, NaiveRuleComparison, NaiveRuleRow, SIGNIFICANCE_LEVEL, ScoreTables,
    Verdict,
};

/// A smaller share of CPU time spent on models worse than the benchmark is not mentioned.
const MIN_WASTED_SHARE: f64 = 0.01;
/// Scores that span a larger ratio are plotted on a log scale.
const MAX_LINEAR_SCORE_RATIO: f64 = 20.0;

/// The comparison with the naive rules, including the fields that its CSV row omits.
#[derive(Serialize)]
pub(super) struct NaiveRuleStatistics<'a> {
    #[serde(flatten)]
    summary: &'a NaiveRuleComparison,
    is_most_common_tied: bool,
    best_model: Option<&'a NaiveRuleRow>,
    rows: &'a [NaiveRuleRow],
}

impl<'a> NaiveRuleStatistics<'a> {
    /// Returns `None` unless the rules change the conclusion.
    pub(super) fn new(leaderboard: &'a Leaderboard) -> Option<Self> {
        let summary = leaderboard.naive_rules.as_ref().filter(|rules| rules.changes_conclusion)?;
        Some(Self {
            summary,
            is_most_common_tied: summary.is_most_common_tied,
            best_model: summary.best_model.as_ref(),
            rows: &summary.rows,
        })
    }
}

/// The Diebold–Mariano verdicts, summed over models.
#[derive(Serialize)]
pub(super) struct TestTotals {
    count: usize,
    better: usize,
    worse: usize,
    no_difference_share: f64,
}

impl TestTotals {
    pub(super) fn new(tables: &ScoreTables<'_>) -> Self {
        let counts = tables.verdicts.iter().map(|row| row.counts);
        let count = counts.clone().map(|it| it.tests).sum();
        let no_difference_count: usize = counts.clone().map(|it| it.no_difference).sum();
        Self {
            count,
            better: counts.clone().map(|it| it.better).sum(),
            worse: counts.map(|it| it.worse).sum(),
            no_difference_share: no_difference_count as f64 / count as f64,
        }
    }
}

/// The Clark–West verdicts, summed over nested pairs.
#[derive(Serialize)]
pub(super) struct NestedTotals {
    count: usize,
    better: usize,
    more_accurate: usize,
}

impl NestedTotals {
    pub(super) fn new(tables: &ScoreTables<'_>) -> Self {
        Self {
            count: tables.nested_pairs.iter().map(|row| row.tests).sum(),
            better: tables.nested_pairs.iter().map(|row| row.better).sum(),
            more_accurate: tables.nested_pairs.iter().map(|row| row.more_accurate).sum(),
        }
    }
}

/// A plotted model against the benchmark, on one series at one horizon.
#[derive(Serialize)]
pub(super) struct ChangeCase<'a> {
    #[serde(flatten)]
    errors: &'a LevelChangeRow<'a>,
    benchmark: &'a LevelChangeRow<'a>,
    /// `None` if the plotted model is the benchmark.
    test: Option<CorrectedTest>,
    has_lower_rmse: bool,
    is_significant_only_uncorrected: bool,
}

pub(super) fn list_change_cases<'a>(
    leaderboard: &Leaderboard,
    tables: &'a ScoreTables<'a>,
) -> Vec<ChangeCase<'a>> {
    let keys = tables.level_change_forecasts.iter().map(|it| (it.series, it.horizon, it.model));
    let cases = keys.dedup().filter_map(|key @ (series, horizon, model)| {
        let find_errors = |model: &str| {
            let mut rows = tables.level_change.iter();
            rows.find(|it| (it.series, it.horizon, it.model) == (series, horizon, model))
        };
        let (errors, benchmark) = (find_errors(model)?, find_errors(&leaderboard.benchmark)?);
        let mut tests = tables.diebold_mariano.iter();
        let test = tests.find(|it| (it.series, it.horizon, it.model) == key).map(|it| it.test);
        Some(ChangeCase {
            errors,
            benchmark,
            test,
            has_lower_rmse: errors.change_rmse < benchmark.change_rmse,
            is_significant_only_uncorrected: test.is_some_and(|test| {
                test.verdict == Verdict::NoDifference
                    && test.p_value.is_some_and(|p_value| p_value <= SIGNIFICANCE_LEVEL)
            }),
        })
    });
    cases.collect()
}

/// How often the ranked models fail to improve on the benchmark, over the sampled series.
#[derive(Serialize)]
pub(super) struct GraveyardStatistics {
    /// The number of pairs of series and ranked challenger.
    pair_count: usize,
    unimproved_pair_count: usize,
    unimproved_pair_share: f64,
    unimproved_series_count: usize,
}

impl GraveyardStatistics {
    pub(super) fn new(leaderboard: &Leaderboard, tables: &ScoreTables<'_>) -> Self {
        let rows = tables.graveyard.iter().filter(|row| {
            row.model != leaderboard.benchmark
                && is_ranked(leaderboard, row.model)
                && row.improvement.is_finite()
        });
        let pair_count = rows.clone().count();
        let unimproved_pair_count = rows.filter(|row| row.improvement <= 0.0).count();
        let best_improvements = tables.series.iter().filter_map(|row| row.best_improvement);
        Self {
            pair_count,
            unimproved_pair_count,
            unimproved_pair_share: unimproved_pair_count as f64 / pair_count as f64,
            unimproved_series_count: best_improvements.filter(|&it| it <= 0.0).count(),
        }
    }
}

/// The CPU time of the ranked models.
#[derive(Serialize)]
pub(super) struct CostStatistics {
    cpu_seconds: f64,
    /// The share spent on models with a higher error than the benchmark, unless it is negligible.
    wasted_share: Option<f64>,
    needs_log_scale: bool,
}

impl CostStatistics {
    pub(super) fn new(leaderboard: &Leaderboard, tables: &ScoreTables<'_>) -> Self {
        let rows = tables.cost.iter();
        let rows =
            rows.filter(|row| row.seconds_per_fit > 0.0 && is_ranked(leaderboard, row.model));
        let benchmark = leaderboard.standings.iter().find(|row| row.model == leaderboard.benchmark);
        let worse_rows =
            rows.clone().filter(|row| benchmark.is_some_and(|it| row.score > it.accuracy.score));
        let cpu_seconds: f64 = rows.clone().map(|row| row.cpu_seconds).sum();
        let wasted_share = worse_rows.map(|row| row.cpu_seconds).sum::<f64>() / cpu_seconds;
        let range = rows.map(|row| row.score).filter(|&score| score > 0.0).minmax().into_option();
        Self {
            cpu_seconds,
            wasted_share: (wasted_share > MIN_WASTED_SHARE).then_some(wasted_share),
            needs_log_scale: range.is_some_and(|(min, max)| max > MAX_LINEAR_SCORE_RATIO * min),
        }
    }
}

/// The disagreement between pooled MAE and the headline metric.
#[derive(Serialize)]
pub(super) struct PooledStatistics<'a> {
    /// The numbers of models ahead of the benchmark by each metric.
    pooled_ahead_count: usize,
    headline_ahead_count: usize,
    /// The models that are ahead by one metric only.
    flipped_models: Vec<&'a str>,
    /// The share of the largest series in the benchmark's pooled error.
    largest_series_share: f64,
}

impl<'a> PooledStatistics<'a> {
    pub(super) fn new(leaderboard: &Leaderboard, tables: &'a ScoreTables<'a>) -> Self {
        let rows = tables.pooled_mae.iter().filter(|row| row.model != leaderboard.benchmark);
        let is_ahead_pooled = |row: &&PooledMaeRow| row.vs_benchmark > 0.0;
        let is_ahead = |row: &&PooledMaeRow| row.headline_vs_benchmark > 0.0;
        let flipped_rows = rows.clone().filter(|row| is_ahead_pooled(row) != is_ahead(row));
        Self {
            pooled_ahead_count: rows.clone().filter(is_ahead_pooled).count(),
            headline_ahead_count: rows.filter(is_ahead).count(),
            flipped_models: flipped_rows.sorted_by_key(is_ahead).map(|row| &*row.model).collect(),
            largest_series_share: tables.largest_series.iter().map(|row| row.share).sum(),
        }
    }
}

fn is_ranked(leaderboard: &Leaderboard, model: &str) -> bool {
    leaderboard.iter_ranked().any(|row| row.model == model)
}
