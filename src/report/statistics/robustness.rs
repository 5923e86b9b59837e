//! Statistics of the sections on intervals, stability, regimes and limitations.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::tables::regimes::RegimeRow;
use crate::analysis::{Leaderboard, ScoreTables};

/// Coverage within this many percentage points of nominal counts as calibrated.
const COVERAGE_TOLERANCE: f64 = 2.0;
/// With fewer independent trials, the report warns that small differences cannot be detected.
const MIN_TRIAL_COUNT: usize = 30;

#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum IntervalWidth {
    TooNarrow,
    Calibrated,
    TooWide,
}

impl IntervalWidth {
    /// The width is wrong only if the coverage of every model misses `level` on the same side.
    fn from_coverage(level: u8, (min_coverage, max_coverage): (f64, f64)) -> Self {
        if 100.0 * max_coverage < f64::from(level) - COVERAGE_TOLERANCE {
            Self::TooNarrow
        } else if 100.0 * min_coverage > f64::from(level) + COVERAGE_TOLERANCE {
            Self::TooWide
        } else {
            Self::Calibrated
        }
    }
}

/// The intervals of all models at one level, over all horizons.
#[derive(Serialize)]
pub(super) struct IntervalCalibration {
    level: u8,
    /// The lowest and highest coverage of a model; `None` if no forecast has an interval.
    coverage_range: Option<(f64, f64)>,
    width: Option<IntervalWidth>,
    /// The share of the benchmark's forecasts that had too few past errors.
    too_few_errors_share: f64,
}

pub(super) fn list_interval_calibrations(
    leaderboard: &Leaderboard,
    tables: &ScoreTables<'_>,
) -> Vec<IntervalCalibration> {
    let rows = tables.intervals.iter().filter(|row| row.horizon.is_none());
    let benchmark_rows = rows.clone().filter(|row| row.model == leaderboard.benchmark);
    let calibrations = benchmark_rows.map(|benchmark| {
        let level = benchmark.level;
        let coverages = rows.clone().filter(|row| row.level == level).map(|row| row.coverage);
        let coverage_range = coverages.filter(|it| it.is_finite()).minmax().into_option();
        IntervalCalibration {
            level,
            coverage_range,
            width: coverage_range.map(|range| IntervalWidth::from_coverage(level, range)),
            too_few_errors_share: benchmark.too_few_errors as f64 / benchmark.intervals as f64,
        }
    });
    calibrations.collect()
}

/// The differences between two rankings of the same models.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct RankChanges<'a> {
    model_count: usize,
    changed_count: usize,
    max_change: usize,
    /// The first model of each ranking.
    leaders: [&'a str; 2],
}

impl<'a> RankChanges<'a> {
    /// `ranks` yields each model with its two ranks. Returns `None` if it is empty.
    pub(super) fn new(ranks: impl Iterator<Item = (&'a str, [usize; 2])> + Clone) -> Option<Self> {
        let changes = ranks.clone().map(|(_, [first, second])| first.abs_diff(second));
        let find_leader = |index: usize| Some(ranks.clone().min_by_key(|it| it.1[index])?.0);
        Some(Self {
            model_count: changes.clone().count(),
            changed_count: changes.clone().filter(|&change| change > 0).count(),
            max_change: changes.max()?,
            leaders: [find_leader(0)?, find_leader(1)?],
        })
    }
}

/// The effect of excluding the episode.
#[derive(Serialize)]
pub(super) struct EpisodeStatistics<'a> {
    rank_changes: RankChanges<'a>,
    /// The share of the scored cells that are in the episode.
    cell_share: f64,
}

impl<'a> EpisodeStatistics<'a> {
    pub(super) fn new(leaderboard: &Leaderboard, tables: &'a ScoreTables<'a>) -> Option<Self> {
        let rows = tables.episode.iter();
        let benchmark = rows.clone().find(|row| row.model == leaderboard.benchmark)?;
        let ranks = rows.filter_map(|row| Some((&*row.model, [row.rank_with?, row.rank_without?])));
        Some(Self {
            rank_changes: RankChanges::new(ranks)?,
            cell_share: 1.0 - benchmark.forecasts_without as f64 / benchmark.forecasts_with as f64,
        })
    }
}

/// Lists the rows in which a model has a lower error than the benchmark, most accurate first.
pub(super) fn list_regime_gains<'a>(tables: &'a ScoreTables<'a>) -> Vec<&'a RegimeRow<'a>> {
    let get_score = |row: &RegimeRow<'_>| row.score.unwrap_or(f64::NAN);
    let rows = tables.regimes.iter().filter(|row| row.vs_benchmark.is_some_and(|it| it > 0.0));
    rows.sorted_by(|a, b| get_score(a).total_cmp(&get_score(b))).collect()
}

/// The effective sample size of one series at the longest horizon.
#[derive(Debug, PartialEq, Serialize)]
pub(super) struct SampleSize {
    independent_trial_count: usize,
    has_overlap: bool,
    is_small: bool,
}

impl SampleSize {
    pub(super) fn new(origin_count: usize, origin_step: usize, longest_horizon: usize) -> Self {
        let trials_per_origin = (origin_step as f64 / longest_horizon as f64).min(1.0);
        let trial_count = (origin_count as f64 * trials_per_origin).round() as usize;
        Self {
            independent_trial_count: trial_count.max(1),
            has_overlap: trial_count < origin_count,
            is_small: trial_count < MIN_TRIAL_COUNT,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn overlapping_origins_count_as_fewer_independent_trials() {
        let expected = SampleSize { independent_trial_count: 2, has_overlap: true, is_small: true };
        assert_eq!(SampleSize::new(24, 1, 12), expected);
        let expected =
            SampleSize { independent_trial_count: 30, has_overlap: false, is_small: false };
        assert_eq!(SampleSize::new(30, 12, 3), expected);
    }

    #[test]
    fn interval_width_is_wrong_only_if_every_model_misses_the_level() {
        let widths = [(0.6, 0.77), (0.6, 0.79), (0.81, 0.9), (0.83, 0.9)]
            .map(|range| IntervalWidth::from_coverage(80, range));
        use IntervalWidth::*;
        assert_eq!(widths, [TooNarrow, Calibrated, Calibrated, TooWide]);
    }

    #[test]
    fn swapped_ranks_give_changed_count_and_both_leaders() {
        let ranks = [("a", [1, 3]), ("b", [2, 2]), ("c", [3, 1])];
        let expected =
            RankChanges { model_count: 3, changed_count: 2, max_change: 2, leaders: ["a", "c"] };
        assert_eq!(RankChanges::new(ranks.into_iter()), Some(expected));
    }
}
