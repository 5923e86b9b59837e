//! `pooled_mae.csv` and `largest_series.csv`: the ranking by unscaled errors averaged over series.

use itertools::Itertools;
use serde::Serialize;

use super::leaderboard::{Leaderboard, LeaderboardRow};
use super::writer::Applicable;
use crate::analysis::metric::MetricId;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::models::Family;

const LARGEST_SERIES_COUNT: usize = 3;

#[derive(Serialize)]
pub(crate) struct PooledMaeRow {
    rank: usize,
    pub(crate) model: String,
    family: Family,
    mae: f64,
    pub(crate) vs_benchmark: f64,
    headline_rank: Option<usize>,
    pub(crate) headline_vs_benchmark: f64,
}

#[derive(Serialize)]
pub(crate) struct LargestSeriesRow<'a> {
    series: &'a str,
    title: Option<&'a str>,
    /// The series' share of the benchmark's summed absolute error.
    pub(crate) share: f64,
}

pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    leaderboard: &Leaderboard,
) -> Applicable<(Vec<PooledMaeRow>, Vec<LargestSeriesRow<'a>>)> {
    if aggregates.series.len() == 1 {
        return Err("one series leaves nothing to pool".into());
    }
    let benchmark_index = aggregates.design.benchmark_index;
    let benchmark_sums = aggregates.sum_losses(benchmark_index);
    let total_error = benchmark_sums.own.get_loss(MetricId::Mae);
    if total_error == 0.0 {
        return Err("the benchmark made no error".into());
    }
    let get_mae = |row: &LeaderboardRow| row.accuracy.metrics.get_score(MetricId::Mae);
    let rows = leaderboard.iter_ranked().map(|row| PooledMaeRow {
        rank: 1 + leaderboard.iter_ranked().filter(|other| get_mae(other) < get_mae(row)).count(),
        model: row.model.clone(),
        family: row.family,
        mae: get_mae(row),
        vs_benchmark: 1.0 - get_mae(row) / benchmark_sums.compute_score(MetricId::Mae),
        headline_rank: row.rank,
        headline_vs_benchmark: row.accuracy.vs_benchmark,
    });
    let series_rows = aggregates.series.iter().map(|series| LargestSeriesRow {
        series: &aggregates.get_spec(series).id,
        title: aggregates.get_spec(series).title.as_deref(),
        share: series.sum_over_horizons(benchmark_index).own.get_loss(MetricId::Mae) / total_error,
    });
    let largest_rows =
        series_rows.k_largest_by(LARGEST_SERIES_COUNT, |a, b| a.share.total_cmp(&b.share));
    Ok((rows.sorted_by_key(|row| row.rank).collect(), largest_rows.collect()))
}
