//! The table of models by horizon that `graveyard export` formats for a paper.

use itertools::Itertools;

use super::confidence_set::{SET_ALPHA, compute_set};
use crate::analysis::inference::significance::test_horizons;
use crate::analysis::metric::MetricId;
use crate::analysis::scoring::accuracy::{Accuracy, get_unscaled_metric};
use crate::analysis::scoring::aggregates::ScoreAggregates;

/// Each list of numbers has one value for each of `horizons`.
pub(crate) struct JournalTable<'a> {
    /// The error that the ratios compare.
    pub(crate) metric: MetricId,
    pub(crate) benchmark: &'a str,
    pub(crate) series_count: usize,
    pub(crate) horizons: Vec<usize>,
    pub(crate) forecast_counts: Vec<u64>,
    /// `None` for several series, whose units may differ.
    pub(crate) benchmark_errors: Option<Vec<f64>>,
    /// The benchmark, and then the other ranked models in the study's order.
    pub(crate) rows: Vec<(&'a str, Vec<JournalCell>)>,
    /// The ranked models that use `known` predictors.
    pub(crate) conditional_models: Vec<&'a str>,
    pub(crate) unranked_models: Vec<&'a str>,
}

pub(crate) struct JournalCell {
    pub(crate) relative_error: f64,
    pub(crate) q_value: Option<f64>,
    pub(crate) is_in_confidence_set: bool,
}

impl<'a> JournalTable<'a> {
    /// Builds the columns at `horizon_indices`. The tests are corrected for all of the study's
    /// horizons, so that selecting columns cannot add a star.
    pub(crate) fn new(aggregates: &ScoreAggregates<'a>, horizon_indices: &[usize]) -> Self {
        let (design, study) = (&aggregates.design, aggregates.design.study);
        let metric = get_unscaled_metric(design.loss);
        let samples = aggregates.panel.build_horizon_samples(design);
        let tests = test_horizons(design, &samples);
        let tests = tests.chunks(design.models.len()).collect_vec();
        let compute_accuracy = |model_index, horizon_index| {
            let sums = aggregates.series.iter().map(|it| it.get_sums(model_index, horizon_index));
            Accuracy::from_series_sums(metric, &sums.collect_vec())
        };
        let mut rows = design.iter_ranked().map(|(_, it)| (it.name, Vec::new())).collect_vec();
        for &index in horizon_indices {
            let set = compute_set(design, &samples[index], Some(tests[index]));
            for (row_index, (model_index, _)) in design.iter_ranked().enumerate() {
                let accuracy = compute_accuracy(model_index, index);
                rows[row_index].1.push(JournalCell {
                    relative_error: accuracy.get_relative_error(design.loss),
                    q_value: tests[index][model_index].q_value,
                    is_in_confidence_set: set.as_ref().is_some_and(|it| it[row_index] > SET_ALPHA),
                });
            }
        }
        let benchmark = design.get_benchmark().name;
        rows.sort_by_key(|&(name, _)| name != benchmark);
        let (forecast_counts, benchmark_errors): (Vec<_>, Vec<_>) = horizon_indices
            .iter()
            .map(|&index| compute_accuracy(design.benchmark_index, index))
            .map(|accuracy| (accuracy.forecasts, accuracy.score))
            .unzip();
        let (ranked, unranked): (Vec<_>, Vec<_>) =
            design.models.iter().partition(|it| it.is_ranked);
        let conditional =
            ranked.iter().filter(|it| study.uses_known_predictors(it.seed_indices[0]));
        Self {
            metric,
            benchmark,
            series_count: aggregates.series.len(),
            horizons: horizon_indices.iter().map(|&index| study.horizons[index]).collect(),
            forecast_counts,
            benchmark_errors: (aggregates.series.len() == 1).then_some(benchmark_errors),
            rows,
            conditional_models: conditional.map(|model| model.name).collect(),
            unranked_models: unranked.iter().map(|model| model.name).collect(),
        }
    }
}
