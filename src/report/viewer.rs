//! The forecasts and actuals that the page's script plots, as JSON.

use std::collections::BTreeMap;

use itertools::{Itertools, iproduct};
use rayon::prelude::*;
use serde::Serialize;

use crate::data::Period;
use crate::numerics::statistics::moments::compute_deviation;
use crate::store::{ForecastReader, SeriesForecasts};
use crate::study::Study;
use crate::{Error, Result};

/// The limit on forecasts in the page, at about six bytes each. The earliest origins are dropped.
const MAX_FORECAST_COUNT: usize = 400_000;

#[derive(Serialize)]
struct ViewerData<'a> {
    horizons: &'a [usize],
    /// The name of each model, of which only the first seed is included.
    models: Vec<&'a str>,
    /// The label of each target period.
    dates: BTreeMap<Period, String>,
    series: Vec<ViewerSeries<'a>>,
}

#[derive(Serialize)]
struct ViewerSeries<'a> {
    id: &'a str,
    origins: Vec<Period>,
    /// The number of earlier origins that were dropped.
    cut: usize,
    /// By horizon, then origin.
    actuals: Vec<Vec<f64>>,
    /// By model, horizon and origin.
    forecasts: Vec<Vec<Vec<f64>>>,
}

/// Builds the JSON of the series in `series_ids`, escaped for use in a `script` element.
pub(super) fn build_viewer_json(
    study: &Study,
    forecasts: &ForecastReader,
    series_ids: &foldhash::HashSet<&str>,
) -> Result<String> {
    let first_seeds = study.models.iter().enumerate().unique_by(|(_, it)| it.get_base_name());
    let (model_indices, models): (Vec<_>, Vec<_>) =
        first_seeds.map(|(index, model)| (index, model.get_base_name())).unzip();
    let forecasts_per_origin = series_ids.len() * models.len() * study.horizons.len();
    let max_origin_count = (MAX_FORECAST_COUNT / forecasts_per_origin.max(1)).max(1);
    let convert_block = |block_index| {
        let block = forecasts.read_block(block_index)?;
        let sampled =
            block.iter().filter(|it| series_ids.contains(&*study.series[it.series_index].id));
        Ok(sampled
            .map(|it| build_viewer_series(study, it, &model_indices, max_origin_count))
            .collect_vec())
    };
    let blocks: Vec<_> =
        (0..forecasts.count_blocks()).into_par_iter().map(convert_block).collect::<Result<_>>()?;
    let series = blocks.into_iter().flatten().collect_vec();
    let origins = series.iter().flat_map(|series| &series.origins).unique();
    let targets = iproduct!(origins, &study.horizons).map(|(origin, &it)| origin + it as Period);
    let dates = targets.map(|target| (target, study.frequency.format_period(target))).collect();
    let data = ViewerData { horizons: &study.horizons, models, dates, series };
    Ok(serde_json::to_string(&data).map_err(Error::failed)?.replace('<', "\\u003c"))
}

fn build_viewer_series<'a>(
    study: &'a Study,
    series: &SeriesForecasts,
    model_indices: &[usize],
    max_origin_count: usize,
) -> ViewerSeries<'a> {
    let origin_indices =
        series.origins.len().saturating_sub(max_origin_count)..series.origins.len();
    // `get_value` takes an origin index and a horizon index.
    let build_grid = |get_value: &dyn Fn(usize, usize) -> f64| -> Vec<Vec<f64>> {
        let build_row = |index| origin_indices.clone().map(|it| get_value(it, index)).collect();
        (0..study.horizons.len()).map(build_row).collect()
    };
    let get_actual = |origin, horizon| series.get_cell(0, origin, horizon).actual;
    let round_value = create_rounder(&build_grid(&get_actual).concat());
    let build_forecasts = |&index| {
        build_grid(&|origin, horizon| {
            round_value(series.get_cell(index, origin, horizon).prediction)
        })
    };
    ViewerSeries {
        id: &study.series[series.series_index].id,
        origins: series.origins[origin_indices.clone()].to_vec(),
        cut: origin_indices.start,
        actuals: build_grid(&|origin, horizon| round_value(get_actual(origin, horizon))),
        forecasts: model_indices.iter().map(build_forecasts).collect(),
    }
}

/// Creates a function that rounds to two or three digits of the standard deviation of `actuals`,
/// which is finer than a pixel.
fn create_rounder(actuals: &[f64]) -> impl Fn(f64) -> f64 + use<> {
    let finite_actuals = actuals.iter().copied().filter(|actual| actual.is_finite());
    let deviation = compute_deviation(&finite_actuals.collect_vec());
    let factor = 10_f64.powf(deviation.log10().floor().min(2.0) - 2.0).recip().round();
    let is_usable = deviation.is_normal() && factor.is_finite();
    move |value| if is_usable { (value * factor).round() / factor } else { value }
}
