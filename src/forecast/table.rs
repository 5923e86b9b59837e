//! The CSV file that `graveyard forecast --out` writes.

use std::path::Path;

use itertools::{Itertools, chain};
use serde_json::{Value, json};

use super::series::AssessedForecast;
use crate::Result;
use crate::analysis::MetricId;
use crate::store::table::write_cells;
use crate::study::Study;

const SCORED_COLUMNS: [&str; 12] = [
    "series",
    "transform",
    "model",
    "origin",
    "horizon",
    "target",
    "prediction",
    "detail",
    "errors",
    "mae",
    "rmse",
    "improvement",
];

/// Writes one row for each step of each of `forecasts`.
pub(super) fn write_forecast_table(
    path: &Path,
    study: &Study,
    coverage_levels: &[u8],
    forecasts: &[AssessedForecast],
) -> Result<()> {
    let list_level_columns = |names: &'static [&str]| {
        let pairs = coverage_levels.iter().cartesian_product(names);
        pairs.map(|(level, name)| format!("{name}_{level}"))
    };
    let header = chain!(
        SCORED_COLUMNS.map(String::from),
        list_level_columns(&["low", "high", "coverage"]),
        ["level", "level_statistic"].map(String::from),
        list_level_columns(&["level_low", "level_high"]),
    );
    let rows = forecasts.iter().flat_map(|forecast| {
        (0..forecast.future.horizons.len()).map(move |index| list_cells(study, forecast, index))
    });
    write_cells(path, header, rows)
}

/// Lists the cells of the step at `step_index`, in the order of the header.
fn list_cells(study: &Study, forecast: &AssessedForecast, step_index: usize) -> Vec<Value> {
    let (future, record) = (&forecast.future, forecast.get_track_record(study, step_index));
    let (spec, horizon) = (&study.series[future.series_index], future.horizons[step_index]);
    let get_score = |metric| json!(record.map(|it| it.accuracy.metrics.get_score(metric)));
    let scored_cells: [_; SCORED_COLUMNS.len()] = [
        json!(spec.id),
        json!(spec.transform),
        json!(study.models[future.model_index].name),
        json!(study.frequency.format_start(future.origin)),
        json!(horizon),
        json!(study.frequency.format_start(future.origin + horizon)),
        json!(future.scored.points[step_index]),
        json!(*forecast.details[step_index]),
        json!(record.map_or(0, |it| it.accuracy.forecasts)),
        get_score(MetricId::Mae),
        get_score(MetricId::Rmse),
        json!(record.map(|it| it.improvement)),
    ];
    let scored_bounds = future.scored.bounds.iter().enumerate().flat_map(|(index, [low, high])| {
        [
            json!(low[step_index]),
            json!(high[step_index]),
            json!(record.map(|it| it.coverage[index])),
        ]
    });
    let level = future.get_level();
    let level_cells = [json!(level.points[step_index]), json!(future.level_statistic)];
    let level_bounds = level.bounds.iter().flatten().map(|values| json!(values[step_index]));
    chain!(scored_cells, scored_bounds, level_cells, level_bounds).collect()
}
