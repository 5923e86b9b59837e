//! `transforms.csv` and `eta_squared.csv`: the improvement by transform, and the shares of its
//! variance that the transform and the model explain.

use itertools::{Itertools, izip};
use serde::Serialize;

use super::writer::Applicable;
use crate::analysis::design::SIGNIFICANCE_LEVEL;
use crate::analysis::inference::factor::Factor;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::naive_rule::ChosenRule;
use crate::analysis::scoring::series::ScoredSeries;
use crate::data::Transform;
use crate::numerics::statistics::inference::{Interval, NO_INTERVAL, Projection, StandardError};

/// The step of the numerical derivative, in standard errors.
const DERIVATIVE_STEP: f64 = 1e-4;

/// The baseline of the improvements whose variance is decomposed.
#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ImprovementBaseline {
    Benchmark,
    NaiveRule,
}

/// For each baseline, the row of the transform precedes that of the model.
#[derive(Serialize)]
pub(crate) struct EtaSquaredRow {
    pub(crate) baseline: ImprovementBaseline,
    factor: &'static str,
    cells: usize,
    pub(crate) eta_squared: f64,
    pub(crate) low: f64,
    pub(crate) high: f64,
}

#[derive(Serialize)]
pub(crate) struct TransformRow<'a> {
    transform: &'a Transform,
    series_count: usize,
    mean_improvement: f64,
    low: f64,
    high: f64,
    best_improvement: f64,
    best_model: Option<&'a str>,
    best_model_improvement: Option<f64>,
}

/// One model's improvement on one series.
struct ImprovementCell {
    series_index: usize,
    transform_index: usize,
    model_index: usize,
    improvement: f64,
    /// The cosine components of the sampling error over origins; empty unless the series is sampled.
    date_terms: Vec<f64>,
}

pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    rules: &[ChosenRule<'_>],
) -> (Vec<TransformRow<'a>>, Applicable<Vec<EtaSquaredRow>>) {
    let design = &aggregates.design;
    let (transforms, transform_indices) = aggregates.index_transforms();
    let mut benchmark_cells = Vec::new();
    for (series, &index) in aggregates.series.iter().zip(&transform_indices) {
        let improvements = series.iter_improvements(design);
        let baseline = series.list_losses(design.benchmark_index);
        benchmark_cells.extend(build_cells(aggregates, series, index, &baseline, improvements));
    }
    if benchmark_cells.is_empty() {
        return (Vec::new(), Err("no model can be compared with the benchmark".into()));
    }
    let rows = transforms.iter().enumerate().map(|(index, transform)| {
        build_transform_row(aggregates, transform, index, &transform_indices, &benchmark_cells)
    });
    let rows = rows.sorted_by(|a, b| b.mean_improvement.total_cmp(&a.mean_improvement)).collect();
    if aggregates.series.len() == 1 {
        return (rows, Err("there is only one series".into()));
    }

    let mut rule_cells = Vec::new();
    for rule in rules.iter().filter(|_| transforms.len() > 1) {
        let (series, rule_loss) =
            (&aggregates.series[rule.scored_index], rule.losses.iter().sum::<f64>());
        let others = design.iter_ranked().filter(|&(index, _)| Some(index) != rule.model_index);
        let improvements = others.map(|(model_index, _)| {
            let loss = series.sum_over_horizons(model_index).own.get_loss(design.metric);
            (model_index, 1.0 - design.metric.convert_to_score(loss / rule_loss))
        });
        let index = transform_indices[rule.scored_index];
        rule_cells.extend(build_cells(aggregates, series, index, &rule.losses, improvements));
    }
    let eta_squared_rows = itertools::chain(
        build_eta_squared_rows(aggregates, ImprovementBaseline::Benchmark, &benchmark_cells),
        build_eta_squared_rows(aggregates, ImprovementBaseline::NaiveRule, &rule_cells),
    );
    let eta_squared_rows = eta_squared_rows.filter(|row| row.eta_squared.is_finite()).collect_vec();
    if eta_squared_rows.is_empty() {
        return (rows, Err("neither the transform nor the model varies".into()));
    }
    (rows, Ok(eta_squared_rows))
}

/// Builds one series' cells. `baseline` holds the baseline's loss at each slot if it is sampled.
fn build_cells(
    aggregates: &ScoreAggregates<'_>,
    series: &ScoredSeries,
    transform_index: usize,
    baseline: &[f64],
    improvements: impl Iterator<Item = (usize, f64)>,
) -> Vec<ImprovementCell> {
    let basis = aggregates.get_date_basis().filter(|_| !baseline.is_empty());
    let dates = &aggregates.overall_sample.rows.dates;
    let origins = series.list_slots().iter().map(|slot| slot.0);
    let indices = origins.map(|origin| dates.partition_point(|&date| date < origin)).collect_vec();
    let project_losses = |losses: &[f64]| {
        Some(basis?.project_indexed(izip!(&indices, losses).map(|(&index, &loss)| (index, loss))))
    };
    let baseline = project_losses(baseline);
    let build_cell = |(model_index, improvement): (usize, f64)| {
        let slope = (improvement - 1.0) / f64::from(aggregates.design.loss.get_exponent());
        let linearise_ratio = |(own, baseline): (Projection, &Projection)| {
            let own_total = own.total.max(f64::MIN_POSITIVE);
            let terms = izip!(own.terms, &baseline.terms);
            terms.map(|(a, b)| slope * (a / own_total - b / baseline.total)).collect()
        };
        let projections = project_losses(&series.list_losses(model_index)).zip(baseline.as_ref());
        ImprovementCell {
            series_index: series.index,
            transform_index,
            model_index,
            improvement,
            date_terms: projections.map(linearise_ratio).unwrap_or_default(),
        }
    };
    improvements.filter(|(_, improvement)| improvement.is_finite()).map(build_cell).collect()
}

/// Estimates a statistic of `cells`. Its interval includes the sampling error over both series and
/// dates, since a shock common to all series does not appear as variance between them.
fn estimate_statistic(
    aggregates: &ScoreAggregates<'_>,
    cells: &[&ImprovementCell],
    get_level: fn(&ImprovementCell) -> usize,
    compute_statistic: fn(&Factor<'_>, &[f64]) -> f64,
) -> (f64, Interval) {
    let values = cells.iter().map(|cell| (cell.series_index, get_level(cell), cell.improvement));
    let factor = Factor::new(&aggregates.clusters, values);
    let unit_weights = factor.create_unit_weights();
    let estimate = compute_statistic(&factor, &unit_weights);
    let Some(mut error) = factor.estimate_error(|weights| compute_statistic(&factor, weights))
    else {
        return (estimate, NO_INTERVAL);
    };
    let sampled_cells = cells.iter().filter(|cell| !cell.date_terms.is_empty()).collect_vec();
    if let Some((basis, first_cell)) = aggregates.get_date_basis().zip(sampled_cells.first()) {
        let compute_shifted = |term_index: usize, step: f64| {
            let values = sampled_cells.iter().map(|cell| {
                let shifted = cell.improvement + step * cell.date_terms[term_index];
                (cell.series_index, get_level(cell), shifted)
            });
            compute_statistic(&Factor::new(&aggregates.clusters, values), &unit_weights)
        };
        let unshifted = compute_shifted(0, 0.0);
        let slopes = (0..first_cell.date_terms.len())
            .map(|index| (compute_shifted(index, DERIVATIVE_STEP) - unshifted) / DERIVATIVE_STEP);
        let value = slopes.fold(0.0, f64::hypot);
        error =
            error.combine(StandardError { value, degrees_of_freedom: basis.degrees_of_freedom() });
    }
    let margin = error.compute_margin(SIGNIFICANCE_LEVEL);
    (estimate, [estimate - margin, estimate + margin])
}

fn build_eta_squared_rows(
    aggregates: &ScoreAggregates<'_>,
    baseline: ImprovementBaseline,
    cells: &[ImprovementCell],
) -> [EtaSquaredRow; 2] {
    let cells = cells.iter().collect_vec();
    let build_row = |factor, get_level| {
        // η is closer to normal than η², whose variance vanishes at zero.
        let compute_eta =
            |factor: &Factor<'_>, weights: &[f64]| factor.compute_eta_squared(weights).sqrt();
        let (eta, interval) = estimate_statistic(aggregates, &cells, get_level, compute_eta);
        let [low, high] = interval.map(|bound| bound.clamp(0.0, 1.0).powi(2));
        EtaSquaredRow { baseline, factor, cells: cells.len(), eta_squared: eta * eta, low, high }
    };
    [build_row("transform", |it| it.transform_index), build_row("model", |it| it.model_index)]
}

fn build_transform_row<'a>(
    aggregates: &ScoreAggregates<'a>,
    transform: &'a Transform,
    transform_index: usize,
    transform_indices: &[usize],
    cells: &[ImprovementCell],
) -> TransformRow<'a> {
    let ScoreAggregates { design, clusters, .. } = aggregates;
    let cells = cells.iter().filter(|cell| cell.transform_index == transform_index).collect_vec();
    let values = cells.iter().map(|cell| (cell.series_index, cell.model_index, cell.improvement));
    let by_model = Factor::new(clusters, values);
    let unit_weights = by_model.create_unit_weights();
    let best_model = design
        .iter_challengers()
        .map(|(index, model)| (model.name, by_model.compute_mean(index, &unit_weights)))
        .filter(|(_, mean)| mean.is_finite())
        .min_by(|a, b| b.1.total_cmp(&a.1));
    let members = izip!(&aggregates.series, transform_indices);
    let members = members.filter(|&(_, &index)| index == transform_index).map(|(it, _)| it);
    let best_improvements =
        members.clone().filter_map(|it| Some((it.index, 0, it.find_best_model(design)?.1)));
    let (mean_improvement, [low, high]) =
        estimate_statistic(aggregates, &cells, |_| 0, |it, weights| it.compute_mean(0, weights));
    TransformRow {
        transform,
        series_count: members.count(),
        mean_improvement,
        low,
        // Unlike `min`, this keeps NaN.
        high: if high > 1.0 { 1.0 } else { high },
        best_improvement: Factor::new(clusters, best_improvements).compute_mean(0, &unit_weights),
        best_model: best_model.map(|(name, _)| name),
        best_model_improvement: best_model.map(|(_, mean)| mean),
    }
}
