//! Statistics of the sections that explain the results and the fitted models.

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::tables::transforms::ImprovementBaseline;
use crate::analysis::tables::winners::ALL_SERIES_KIND;
use crate::analysis::{SIGNIFICANCE_LEVEL, ScoreTables};
use crate::report::supplements::{NetworkFitRow, SupplementTables};

/// If the best feature has a smaller η², the winning families overlap widely.
const MIN_SEPARATING_ETA_SQUARED: f64 = 0.25;
/// The number of latest lags whose attributions are summed.
const RECENT_LAG_COUNT: usize = 3;

/// Whether the transform or the model explains more of the variance in improvement.
#[derive(Serialize)]
pub(super) struct TransformConclusion {
    transform_leads: bool,
    /// Whether the two confidence intervals are disjoint.
    is_settled: bool,
    /// Whether the order is the same against each series' best naive rule.
    holds_against_rules: bool,
    /// The number of pairs of series and horizon that have a winner.
    winner_count: usize,
    families_overlap: bool,
}

impl TransformConclusion {
    pub(super) fn new(tables: &ScoreTables<'_>) -> Self {
        let [against_benchmark, against_rules] =
            [ImprovementBaseline::Benchmark, ImprovementBaseline::NaiveRule].map(|baseline| {
                tables.eta_squared.iter().filter(|row| row.baseline == baseline).collect_array()
            });
        let [transform_leads, transform_leads_against_rules] = [against_benchmark, against_rules]
            .map(|rows| {
                rows.is_some_and(|[transform, model]| transform.eta_squared > model.eta_squared)
            });
        let shares = tables.family_shares.iter().filter(|row| row.kind == ALL_SERIES_KIND);
        let best_feature = tables.feature_separation.first();
        Self {
            transform_leads,
            is_settled: against_benchmark.is_some_and(|[a, b]| a.high < b.low || b.high < a.low),
            holds_against_rules: transform_leads == transform_leads_against_rules,
            winner_count: shares.map(|row| row.wins).sum(),
            families_overlap: best_feature
                .is_some_and(|row| row.eta_squared < MIN_SEPARATING_ETA_SQUARED),
        }
    }
}

/// How well the winning family can be predicted.
#[derive(Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
enum Predictability {
    /// The accuracy is not significantly above that of the majority class.
    Unclear,
    /// The accuracy is less than halfway from that of the majority class to 1.
    Partial,
    High,
}

#[derive(Serialize)]
pub(super) struct MetaModelConclusion {
    predictability: Predictability,
    /// The features whose permutation importance exceeds its deviation across folds.
    stable_features: Vec<&'static str>,
}

impl MetaModelConclusion {
    pub(super) fn new(tables: &ScoreTables<'_>) -> Option<Self> {
        let row = tables.meta_model.as_ref()?;
        let predictability = if row.p_value > SIGNIFICANCE_LEVEL || row.low <= row.majority_class {
            Predictability::Unclear
        } else if row.balanced_accuracy < row.majority_class.midpoint(1.0) {
            Predictability::Partial
        } else {
            Predictability::High
        };
        let stable_rows = tables.meta_importance.iter().filter(|it| it.permutation > it.deviation);
        Some(Self { predictability, stable_features: stable_rows.map(|it| it.feature).collect() })
    }
}

/// The first explained fit of one network.
#[derive(Serialize)]
pub(super) struct NetworkStatistics<'a> {
    #[serde(flatten)]
    fit: &'a NetworkFitRow,
    /// The relative reduction of the training mean's validation loss, if it is positive.
    improvement: Option<f64>,
    /// The share of the latest `RECENT_LAG_COUNT` lags in the attributions, if there are more lags.
    recent_lag_share: Option<f64>,
}

pub(super) fn list_network_statistics(tables: &SupplementTables) -> Vec<NetworkStatistics<'_>> {
    let networks = tables.network_fit.iter().unique_by(|fit| &fit.model).map(|fit| {
        let key = (&fit.model, &fit.series, fit.horizon);
        let lags =
            tables.network_lags.iter().filter(|it| (&it.model, &it.series, it.horizon) == key);
        let has_more_lags = lags.clone().count() > RECENT_LAG_COUNT;
        let share: Option<f64> = lags.take(RECENT_LAG_COUNT).map(|row| row.share).sum();
        let losses = fit.validation_loss.zip(fit.validation_loss_of_mean);
        let improvement = losses.map(|(loss, loss_of_mean)| 1.0 - loss / loss_of_mean);
        NetworkStatistics {
            fit,
            improvement: improvement.filter(|&improvement| improvement > 0.0),
            recent_lag_share: share.filter(|_| has_more_lags),
        }
    });
    networks.collect()
}
