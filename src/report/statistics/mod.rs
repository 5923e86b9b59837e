//! The totals, shares and conclusions that the report states, derived from the typed tables.
//!
//! Templates hold no statistics: they read these values as `statistics`, and only select rows and
//! phrase them.

mod accuracy;
mod explanation;
mod future;
mod headline;
mod robustness;

use itertools::Itertools;
use serde::Serialize;

use self::accuracy::{
    ChangeCase, CostStatistics, GraveyardStatistics, NaiveRuleStatistics, NestedTotals,
    PooledStatistics, TestTotals,
};
use self::explanation::{MetaModelConclusion, NetworkStatistics, TransformConclusion};
use self::future::FutureView;
use self::headline::{ErrorIndex, Headline};
use self::robustness::{EpisodeStatistics, IntervalCalibration, RankChanges, SampleSize};
use super::supplements::SupplementTables;
use crate::analysis::tables::confidence_set::SET_ALPHA;
use crate::analysis::tables::regimes::RegimeRow;
use crate::analysis::{
    AnalysisTables, DominantSeries, MIN_COVERAGE, SIGNIFICANCE_LEVEL, StatusCounts,
};
use crate::study::Study;

#[derive(Serialize)]
pub(super) struct ReportStatistics<'a> {
    thresholds: Thresholds,
    headline: Option<Headline<'a>>,
    future: Vec<FutureView<'a>>,
    future_levels: &'a [u8],
    future_count: usize,
    has_several_future_models: bool,
    /// Summed over models.
    counts: StatusCounts,
    missing_share: f64,
    unranked_winners: Vec<&'a str>,
    naive_rules: Option<NaiveRuleStatistics<'a>>,
    dominant_series: &'a [DominantSeries],
    tests: TestTotals,
    nested_tests: NestedTotals,
    changes: Vec<ChangeCase<'a>>,
    graveyard: GraveyardStatistics,
    cost: CostStatistics,
    pooled: PooledStatistics<'a>,
    transforms: TransformConclusion,
    meta_model: Option<MetaModelConclusion>,
    networks: Vec<NetworkStatistics<'a>>,
    intervals: Vec<IntervalCalibration>,
    episode: Option<EpisodeStatistics<'a>>,
    comparison: Option<RankChanges<'a>>,
    regime_gains: Vec<&'a RegimeRow<'a>>,
    sample_size: SampleSize,
}

/// The constants of the analysis that the text quotes.
#[derive(Serialize)]
struct Thresholds {
    significance_level: f64,
    confidence_level: f64,
    set_alpha: f64,
    set_level: f64,
    min_coverage: f64,
}

impl<'a> ReportStatistics<'a> {
    pub(super) fn new(
        study: &'a Study,
        tables: &'a AnalysisTables<'a>,
        supplements: &'a SupplementTables,
    ) -> Self {
        let (leaderboard, scores) = (&tables.leaderboard, &tables.scores);
        let counts = tables.counts.iter().map(|row| row.counts).sum::<StatusCounts>();
        let comparison_ranks =
            supplements.comparison.iter().map(|row| (&*row.model, [row.rank, row.other_rank]));
        let (charted, errors) = (&tables.charted, ErrorIndex::new(tables));
        Self {
            headline: Headline::new(tables, &errors),
            future: future::list_future_views(study, charted, &errors),
            future_levels: &charted.coverage_levels,
            future_count: charted.total_count,
            has_several_future_models: !charted
                .forecasts
                .iter()
                .map(|it| it.model_index)
                .all_equal(),
            thresholds: Thresholds {
                significance_level: SIGNIFICANCE_LEVEL,
                confidence_level: 1.0 - SIGNIFICANCE_LEVEL,
                set_alpha: SET_ALPHA,
                set_level: 1.0 - SET_ALPHA,
                min_coverage: MIN_COVERAGE,
            },
            counts,
            missing_share: counts.missing as f64 / counts.planned as f64,
            unranked_winners: leaderboard.list_unranked_winners(),
            naive_rules: NaiveRuleStatistics::new(leaderboard),
            dominant_series: &leaderboard.dominant_series,
            tests: TestTotals::new(scores),
            nested_tests: NestedTotals::new(scores),
            changes: accuracy::list_change_cases(leaderboard, scores),
            graveyard: GraveyardStatistics::new(leaderboard, scores),
            cost: CostStatistics::new(leaderboard, scores),
            pooled: PooledStatistics::new(leaderboard, scores),
            transforms: TransformConclusion::new(scores),
            meta_model: MetaModelConclusion::new(scores),
            networks: explanation::list_network_statistics(supplements),
            intervals: robustness::list_interval_calibrations(leaderboard, scores),
            episode: EpisodeStatistics::new(leaderboard, scores),
            comparison: RankChanges::new(comparison_ranks),
            regime_gains: robustness::list_regime_gains(scores),
            sample_size: SampleSize::new(
                tables.overview.origins,
                study.origins.step,
                study.get_longest_horizon(),
            ),
        }
    }
}
