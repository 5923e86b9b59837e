//! `series.csv` and `graveyard.csv`: each series' best model, and each model's accuracy on it.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use serde::Serialize;

use crate::analysis::scoring::accuracy::MetricScores;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::naive_rule::ChosenRule;
use crate::data::Transform;
use crate::numerics::statistics::moments::compute_mean;
use crate::study::Loss;

#[derive(Clone, Serialize)]
pub(crate) struct SeriesRow<'a> {
    pub(crate) series: &'a str,
    title: Option<&'a str>,
    category: Option<&'a str>,
    transform: &'a Transform,
    best_model: Option<&'a str>,
    pub(crate) best_improvement: Option<f64>,
    naive_rule: Option<&'a str>,
    sampled: bool,
}

#[derive(Clone, Serialize)]
pub(crate) struct SeriesScoreRow<'a> {
    pub(crate) series: &'a str,
    pub(crate) model: &'a str,
    forecasts: u64,
    #[serde(flatten)]
    metrics: MetricScores,
    relative_mae: f64,
    relative_rmse: f64,
    pub(crate) improvement: f64,
}

/// Returns the indices of the scored series, grouped by category. Categories, and the series
/// within each, are in descending order of their best model's improvement.
pub(crate) fn sort_by_improvement(aggregates: &ScoreAggregates<'_>) -> Vec<usize> {
    let best_models = aggregates.series.iter().map(|it| it.find_best_model(&aggregates.design));
    let improvements = best_models.map(|best| Some(best?.1)).collect_vec();
    let mut categories = BTreeMap::<_, Vec<usize>>::new();
    for (index, series) in aggregates.series.iter().enumerate() {
        categories.entry(&aggregates.get_spec(series).category).or_default().push(index);
    }
    let categories = categories.into_values().map(|mut indices| {
        let get_key = |&index: &usize| improvements[index].unwrap_or(f64::MIN);
        indices.sort_by(|a, b| get_key(b).total_cmp(&get_key(a)));
        let finite = indices.iter().filter_map(|&index| improvements[index]).collect_vec();
        (compute_mean(&finite).max(f64::MIN), indices)
    });
    categories.sorted_by(|a, b| b.0.total_cmp(&a.0)).flat_map(|(_, indices)| indices).collect()
}

/// Yields a row for each of `scored_indices`.
pub(crate) fn iter_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    scored_indices: &[usize],
    rules: &[ChosenRule<'a>],
) -> impl Iterator<Item = SeriesRow<'a>> {
    let design = &aggregates.design;
    scored_indices.iter().map(move |&scored_index| {
        let series = &aggregates.series[scored_index];
        let (spec, best) = (aggregates.get_spec(series), series.find_best_model(design));
        let rule_index = rules.binary_search_by_key(&scored_index, |rule| rule.scored_index);
        SeriesRow {
            series: &spec.id,
            title: spec.title.as_deref(),
            category: spec.category.as_deref(),
            transform: &spec.transform,
            best_model: best.map(|(model_index, _)| design.models[model_index].name),
            best_improvement: best.map(|(_, improvement)| improvement),
            naive_rule: rule_index.ok().map(|index| rules[index].name),
            sampled: aggregates.sampled_indices.binary_search(&scored_index).is_ok(),
        }
    })
}

/// Yields a row for each of `scored_indices` and each model.
pub(crate) fn iter_score_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    scored_indices: &[usize],
) -> impl Iterator<Item = SeriesScoreRow<'a>> {
    let design = &aggregates.design;
    let cases = iproduct!(scored_indices, design.models.iter().enumerate());
    cases.map(move |(&scored_index, (model_index, model))| {
        let series = &aggregates.series[scored_index];
        let sums = series.sum_over_horizons(model_index);
        SeriesScoreRow {
            series: &aggregates.get_spec(series).id,
            model: model.name,
            forecasts: sums.count as u64,
            metrics: MetricScores::new(sums),
            relative_mae: sums.compute_relative_error(Loss::Absolute),
            relative_rmse: sums.compute_relative_error(Loss::Squared),
            improvement: sums.compute_improvement(design.loss),
        }
    })
}
