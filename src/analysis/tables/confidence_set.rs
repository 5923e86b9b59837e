//! `confidence_set.csv` and `confidence_set_series.csv`: the model confidence sets.

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use super::writer::Applicable;
use crate::analysis::design::{AnalysisDesign, SIGNIFICANCE_LEVEL};
use crate::analysis::inference::loss_sample::{Dependence, LossSample};
use crate::analysis::inference::significance::CorrectedTest;
use crate::analysis::random::RandomStream;
use crate::analysis::scoring::aggregates::{MAX_SAMPLED_SERIES, ScoreAggregates};
use crate::analysis::scoring::series::ScoredSeries;
use crate::models::Family;
use crate::numerics::statistics::inference::{ErrorSimulator, Projection, compute_set_p_values};

/// A model is in the 90% set if its p-value is above this.
pub(crate) const SET_ALPHA: f64 = 2.0 * SIGNIFICANCE_LEVEL;
/// The size simulation draws about this many losses over all sets.
const SIMULATED_LOSS_COUNT: usize = 500_000;

#[derive(Serialize)]
pub(crate) struct ConfidenceSetRow<'a> {
    pub(crate) horizon: Option<usize>,
    pub(crate) model: &'a str,
    family: Family,
    origins: usize,
    block: usize,
    size: f64,
    p_value: f64,
    pub(crate) survives: bool,
    series_share: f64,
}

#[derive(Serialize)]
pub(crate) struct SeriesConfidenceSetRow<'a> {
    series: &'a str,
    horizon: Option<usize>,
    model: &'a str,
    p_value: f64,
    survives: bool,
}

/// The p-values of the ranked models in one set; `None` if there are too few observations.
type SetPValues = Option<Vec<f64>>;

/// `horizon_tests` holds every model's test in each of `horizon_samples`.
pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    horizon_samples: &[LossSample],
    horizon_tests: &[CorrectedTest],
) -> Applicable<(Vec<ConfidenceSetRow<'a>>, Applicable<Vec<SeriesConfidenceSetRow<'a>>>)> {
    let design = &aggregates.design;
    if design.iter_ranked().count() < 2 {
        return Err("only one model is ranked".into());
    } else if aggregates.overall_sample.basis.is_none() {
        return Err("there are too few origins and series".into());
    }
    let has_series_sets = (2..=MAX_SAMPLED_SERIES).contains(&aggregates.series.len());
    let listed_series = if has_series_sets { &aggregates.series[..] } else { &[] };
    let sets_by_series: Vec<_> =
        listed_series.par_iter().map(|series| compute_series_sets(aggregates, series)).collect();

    let scopes = design.list_horizon_scopes();
    let build_scope_rows = |(scope_index, &scope): (usize, &Option<usize>)| {
        let sample = scope.map_or(&aggregates.overall_sample, |index| &horizon_samples[index]);
        let tests = scope.map(|index| &horizon_tests[index * design.models.len()..]);
        let p_values = compute_set(design, sample, tests)?;
        let size = simulate_size(design, sample, scopes.len())?;
        let series_sets = sets_by_series.iter().filter_map(|sets| sets[scope_index].as_ref());
        let models = design.iter_ranked().map(|(_, model)| model);
        let rows = models.zip(p_values).enumerate().map(|(index, (model, p_value))| {
            let survival_count = series_sets.clone().filter(|set| set[index] > SET_ALPHA).count();
            ConfidenceSetRow {
                horizon: scope.map(|index| design.study.horizons[index]),
                model: model.name,
                family: model.family,
                origins: match aggregates.panel.is_clustered() {
                    true => aggregates.panel.max_origin_count,
                    false => sample.rows.dates.len(),
                },
                block: design.count_overlapping_origins(sample.get_span()),
                size,
                p_value,
                survives: p_value > SET_ALPHA,
                series_share: survival_count as f64 / series_sets.clone().count() as f64,
            }
        });
        Some(rows.collect_vec())
    };
    let rows = scopes.par_iter().enumerate().filter_map(build_scope_rows).flatten().collect();
    Ok((rows, build_series_rows(aggregates, &sets_by_series)))
}

fn build_series_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    sets_by_series: &[Vec<SetPValues>],
) -> Applicable<Vec<SeriesConfidenceSetRow<'a>>> {
    if aggregates.series.len() > MAX_SAMPLED_SERIES {
        return Err(format!("the study has over {MAX_SAMPLED_SERIES} series"));
    }
    let (design, mut rows) = (&aggregates.design, Vec::new());
    for (series, sets) in aggregates.series.iter().zip(sets_by_series) {
        for (scope, set) in design.list_horizon_scopes().into_iter().zip(sets) {
            let members = design.iter_ranked().zip(set.iter().flatten());
            rows.extend(members.map(|((_, model), &p_value)| SeriesConfidenceSetRow {
                series: &aggregates.get_spec(series).id,
                horizon: scope.map(|index| design.study.horizons[index]),
                model: model.name,
                p_value,
                survives: p_value > SET_ALPHA,
            }));
        }
    }
    Ok(rows)
}

/// Computes one series' set for each of the design's horizon scopes.
fn compute_series_sets(aggregates: &ScoreAggregates<'_>, series: &ScoredSeries) -> Vec<SetPValues> {
    let design = &aggregates.design;
    let timeline = series.pair_with_baseline(&series.list_losses(design.benchmark_index));
    let dependence = Dependence::Overlapping { delay: aggregates.get_spec(series).get_delay() };
    let mut samples = vec![LossSample::sum_over_horizons(design, &timeline, dependence)];
    if design.study.horizons.len() > 1 {
        samples.extend(LossSample::split_by_horizon(design, &timeline, dependence));
    }
    samples.iter().map(|sample| compute_set(design, sample, None)).collect()
}

/// `tests`, if given, holds each model's corrected test against the benchmark in `sample`.
pub(super) fn compute_set(
    design: &AnalysisDesign<'_>,
    sample: &LossSample,
    tests: Option<&[CorrectedTest]>,
) -> SetPValues {
    let project_losses =
        |(model_index, _)| sample.project_fields(design, model_index, [|it| it.own]).map(|[it]| it);
    let losses: Vec<_> = design.iter_ranked().map(project_losses).collect::<Option<_>>()?;
    Some(compute_p_values(design, &losses, tests))
}

fn compute_p_values(
    design: &AnalysisDesign<'_>,
    losses: &[Projection],
    tests: Option<&[CorrectedTest]>,
) -> Vec<f64> {
    let model_indices = design.iter_ranked().map(|(index, _)| index).collect_vec();
    let benchmark_index = model_indices.partition_point(|&index| index < design.benchmark_index);
    compute_set_p_values(losses, benchmark_index, |index, p_value| match tests {
        Some(tests) => tests[model_indices[index]].q_value.unwrap_or(1.0),
        None => p_value * design.count_challengers() as f64,
    })
}

/// Simulates the share of equally accurate models that a set on the dates of `sample` excludes.
fn simulate_size(
    design: &AnalysisDesign<'_>,
    sample: &LossSample,
    set_count: usize,
) -> Option<f64> {
    let (basis, model_count) = (sample.basis.as_ref()?, design.iter_ranked().count());
    let simulator = ErrorSimulator::new(&sample.rows.dates, sample.get_span());
    let cell_counts =
        sample.iter_points(design.benchmark_index).map(|(_, it)| it.cell_count).collect_vec();
    let mut rng = RandomStream::ConfidenceSet.create_generator(design.study, 0);
    let count_excluded = |_| {
        let draw_losses = |_| {
            let errors = simulator.draw_errors(&mut rng).into_iter().zip(&cell_counts);
            basis.project(errors.map(|(error, count)| count * design.loss.compute_loss(error)))
        };
        let p_values =
            compute_p_values(design, &(0..model_count).map(draw_losses).collect_vec(), None);
        p_values.iter().filter(|&&p_value| p_value <= SET_ALPHA).count()
    };
    // Each model costs a loss at every date and a comparison with every other model.
    let trial_cost = model_count * (cell_counts.len() + model_count) * set_count;
    let trial_count = (SIMULATED_LOSS_COUNT / trial_cost).clamp(5, 200);
    let excluded_count: usize = (0..trial_count).map(count_excluded).sum();
    Some(excluded_count as f64 / (trial_count * model_count) as f64)
}
