//! The answers that open the report: the leading model, and the size of its errors.

use foldhash::HashMap;
use itertools::Itertools;
use serde::Serialize;
use statrs::statistics::{Data, Median};

use crate::analysis::tables::level_errors::LevelErrorRow;
use crate::analysis::{AnalysisTables, NaiveRuleRow};

#[derive(Serialize)]
pub(super) struct Headline<'a> {
    /// The other models in the confidence set over all horizons.
    tied_models: Vec<&'a str>,
    /// The leader against each series' best naive rule, if that changes the conclusion.
    against_rule: Option<&'a NaiveRuleRow>,
    /// The leader's errors on each series that has a row in `level_errors.csv`.
    errors: Vec<SeriesErrors<'a>>,
    /// The medians of the leader's and the benchmark's `level_share`, over `share_count` series.
    median_shares: [f64; 2],
    share_count: usize,
}

/// One model's errors on one series.
#[derive(Clone, Serialize)]
pub(super) struct SeriesErrors<'a> {
    series: &'a str,
    /// Over all horizons, or else at the longest one at which the level can be computed.
    summary: ErrorSize,
    /// At the shortest and the longest horizon, if `summary` covers several.
    extremes: Option<[ErrorSize; 2]>,
    /// The mean error over all horizons in the scored units, and whether those are not the data's.
    scored_mae: f64,
    is_transformed: bool,
    /// The benchmark's counterpart of `summary`.
    benchmark: Option<ErrorSize>,
}

#[derive(Clone, Copy, Serialize)]
struct ErrorSize {
    horizon: Option<usize>,
    mae: f64,
    level_mae: f64,
    level_share: f64,
}

impl From<&LevelErrorRow<'_>> for ErrorSize {
    fn from(row: &LevelErrorRow<'_>) -> Self {
        let &LevelErrorRow { horizon, mae, level_mae, level_wape, .. } = row;
        Self { horizon, mae, level_mae, level_share: level_wape / 100.0 }
    }
}

/// The rows of `level_errors.csv` by series and model.
pub(super) struct ErrorIndex<'a> {
    rows: HashMap<(&'a str, &'a str), &'a [LevelErrorRow<'a>]>,
    benchmark: &'a str,
}

impl<'a> ErrorIndex<'a> {
    pub(super) fn new(tables: &'a AnalysisTables<'a>) -> Self {
        let rows = &tables.scores.level_errors;
        let groups = rows.chunk_by(|a, b| (a.series, a.model) == (b.series, b.model));
        let rows = groups.map(|rows| ((rows[0].series, rows[0].model), rows)).collect();
        Self { rows, benchmark: &tables.leaderboard.benchmark }
    }

    pub(super) fn summarise_errors(
        &self,
        series: &'a str,
        model: &'a str,
    ) -> Option<SeriesErrors<'a>> {
        let (total, by_horizon) = self.rows.get(&(series, model))?.split_first()?;
        let mut candidates = [total].into_iter().chain(by_horizon.iter().rev());
        let summary = candidates.find(|row| row.level_mae.is_finite()).unwrap_or(total);
        let benchmark_rows =
            self.rows.get(&(series, self.benchmark)).filter(|_| model != self.benchmark);
        let benchmark =
            benchmark_rows.and_then(|rows| rows.iter().find(|it| it.horizon == summary.horizon));
        let extremes = match by_horizon {
            [first, .., last] if summary.horizon.is_none() => Some([first.into(), last.into()]),
            _ => None,
        };
        Some(SeriesErrors {
            series,
            summary: summary.into(),
            extremes,
            scored_mae: total.mae,
            is_transformed: summary.horizon.is_some()
                || (total.level_mae / total.mae - 1.0).abs() > 1e-9,
            benchmark: benchmark.map(ErrorSize::from),
        })
    }
}

impl<'a> Headline<'a> {
    /// Returns `None` if no model is ranked.
    pub(super) fn new(tables: &'a AnalysisTables<'a>, index: &ErrorIndex<'a>) -> Option<Self> {
        let leader = &*tables.leaderboard.iter_ranked().next()?.model;
        let is_in_set = |model: &&str| {
            let mut rows = tables.scores.confidence_set.iter();
            rows.any(|row| row.horizon.is_none() && row.model == *model && row.survives)
        };
        let others = tables.leaderboard.iter_ranked().skip(1).map(|row| &*row.model);
        let rules = tables.leaderboard.naive_rules.iter().filter(|it| it.changes_conclusion);
        let series = tables.scores.level_errors.iter().map(|row| row.series).dedup();
        let errors = series.filter_map(|it| index.summarise_errors(it, leader)).collect_vec();
        // A share at one horizon is not comparable with a share over all of them.
        let complete = errors.iter().filter(|it| it.summary.horizon.is_none());
        // The charted series are the first ones, so they would bias the random sample.
        let complete =
            complete.filter(|it| tables.scores.series.iter().any(|row| row.series == it.series));
        let (own_shares, benchmark_shares): (Vec<_>, Vec<_>) = complete
            .map(|it| (it.summary.level_share, it.benchmark.unwrap_or(it.summary).level_share))
            .filter(|(own, benchmark)| (own + benchmark).is_finite())
            .unzip();
        Some(Self {
            tied_models: others.filter(is_in_set).collect(),
            against_rule: rules.flat_map(|it| &it.rows).find(|row| row.model == leader),
            errors,
            share_count: own_shares.len(),
            median_shares: [own_shares, benchmark_shares].map(|it| Data::new(it).median()),
        })
    }
}
