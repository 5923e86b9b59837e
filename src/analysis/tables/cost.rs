//! `cost.csv`: the CPU time, parameter count and peak memory of each model.

use serde::Serialize;

use crate::analysis::design::ModelGroup;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::cost::FitCost;
use crate::models::Family;
use crate::store::MemoryMeasurement;

#[derive(Serialize)]
pub(crate) struct CostRow<'a> {
    pub(crate) model: &'a str,
    family: Family,
    fits: u64,
    pub(crate) cpu_seconds: f64,
    pub(crate) seconds_per_fit: f64,
    times_benchmark: f64,
    parameters: f64,
    peak_bytes: Option<u64>,
    pub(crate) score: f64,
}

pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    memory_measurements: &[MemoryMeasurement],
) -> Vec<CostRow<'a>> {
    let design = &aggregates.design;
    let sum_costs = |model: &ModelGroup<'_>| {
        let mut cost = FitCost::default();
        model.seed_indices.iter().for_each(|&index| cost += aggregates.totals.costs[index]);
        cost
    };
    let benchmark_seconds = sum_costs(design.get_benchmark()).compute_seconds_per_fit();
    // A combination has no cost beyond that of its members.
    let models = design.models.iter().enumerate();
    let rows = models.filter(|(_, it)| it.family != Family::Combination).map(|(index, model)| {
        let cost = sum_costs(model);
        let memory = memory_measurements.iter().find(|row| row.model == model.name);
        CostRow {
            model: model.name,
            family: model.family,
            fits: cost.fit_count,
            cpu_seconds: cost.seconds,
            seconds_per_fit: cost.compute_seconds_per_fit(),
            times_benchmark: cost.compute_seconds_per_fit() / benchmark_seconds,
            parameters: cost.compute_mean_parameter_count(),
            peak_bytes: memory.map(|row| row.peak_bytes),
            score: aggregates.sum_losses(index).compute_score(design.metric),
        }
    });
    rows.collect()
}
