//! The stored result of `graveyard forecast`, as the rows of fan charts and tables.

use itertools::{Itertools, chain};
use serde::Serialize;

use super::headline::{ErrorIndex, SeriesErrors};
use crate::analysis::ChartedForecasts;
use crate::data::{CentralStatistic, Period, Target};
use crate::report::format::{format_fixed, format_precise};
use crate::store::{ForecastPath, FutureForecast};
use crate::study::Study;

/// A table of a longer forecast has evenly spaced steps.
const MAX_TABLE_ROWS: usize = 14;

/// One model's forecast of one series.
#[derive(Serialize)]
pub(super) struct FutureView<'a> {
    series: &'a str,
    title: Option<&'a str>,
    model: &'a str,
    transform: String,
    history_end: String,
    /// The reason that a prediction is missing, if one is.
    failure: Option<&'a str>,
    level_statistic: CentralStatistic,
    errors: Option<SeriesErrors<'a>>,
    step_count: usize,
    /// The targets of the table's rows.
    targets: Vec<String>,
    /// The data's own units, and then the scored units if they differ.
    fans: Vec<Fan>,
}

#[derive(Serialize)]
struct Fan {
    is_level: bool,
    history: Vec<FanPoint>,
    forecast: Vec<FanPoint>,
    /// By coverage level.
    bands: Vec<Vec<BandPoint>>,
    /// For each of the table's rows, the point forecast and then each interval.
    cells: Vec<Vec<String>>,
}

#[derive(Clone, Copy, Serialize)]
struct FanPoint {
    period: Period,
    value: f64,
}

#[derive(Serialize)]
struct BandPoint {
    period: Period,
    low: f64,
    high: f64,
}

pub(super) fn list_future_views<'a>(
    study: &'a Study,
    charted: &'a ChartedForecasts,
    errors: &ErrorIndex<'a>,
) -> Vec<FutureView<'a>> {
    let build_view = |forecast: &'a FutureForecast| {
        let spec = &study.series[forecast.series_index];
        let model = &*study.models[forecast.model_index].name;
        let targets = forecast.iter_targets().collect_vec();
        let row_indices = select_table_rows(targets.len());
        let is_level = study.target == Target::Value && spec.transform.is_identity();
        let level = forecast.level.iter().map(|path| (path, true));
        let paths = level.chain([(&forecast.scored, is_level)]);
        let has_failed = forecast.scored.points.iter().any(|point| point.is_nan());
        FutureView {
            series: &spec.id,
            title: spec.title.as_deref(),
            model,
            transform: spec.transform.to_string(),
            history_end: study.frequency.format_period(forecast.history_end),
            failure: has_failed.then_some(&forecast.detail),
            level_statistic: forecast.level_statistic,
            errors: errors.summarise_errors(&spec.id, model),
            step_count: targets.len(),
            targets: row_indices
                .iter()
                .map(|&it| study.frequency.format_period(targets[it]))
                .collect(),
            fans: paths
                .filter(|(path, _)| path.points.iter().any(|point| point.is_finite()))
                .map(|(path, is_level)| Fan::new(forecast, path, is_level, &row_indices))
                .collect(),
        }
    };
    charted.forecasts.iter().map(build_view).collect()
}

/// Selects the first step, and every nth step counted back from the last.
fn select_table_rows(step_count: usize) -> Vec<usize> {
    let stride = step_count.div_ceil(MAX_TABLE_ROWS).max(1);
    (0..step_count)
        .filter(|index| *index == 0 || (step_count - 1 - index).is_multiple_of(stride))
        .collect()
}

impl Fan {
    fn new(
        forecast: &FutureForecast,
        path: &ForecastPath,
        is_level: bool,
        row_indices: &[usize],
    ) -> Self {
        let first_period = forecast.history_end + 1 - path.history.len() as Period;
        let create_point = |(period, &value): (Period, &f64)| FanPoint { period, value };
        let history = (first_period..).zip(&path.history).map(create_point).collect_vec();
        // The fan opens from the last observation.
        let apex = history.last().copied();
        let list_points = |values: &[f64]| {
            chain(apex, forecast.iter_targets().zip(values).map(create_point)).collect_vec()
        };
        let build_band = |[lows, highs]: &[Vec<f64>; 2]| {
            let pairs = list_points(lows).into_iter().zip(list_points(highs));
            let points = pairs.map(|(low, high)| BandPoint {
                period: low.period,
                low: low.value,
                high: high.value,
            });
            points.collect()
        };
        let format_value = create_value_format(path);
        let format_row = |&index: &usize| {
            let intervals = path.bounds.iter().map(|[lows, highs]| match lows[index].is_nan() {
                true => format_value(f64::NAN),
                false => format!("{} to {}", format_value(lows[index]), format_value(highs[index])),
            });
            chain([format_value(path.points[index])], intervals).collect()
        };
        Self {
            is_level,
            forecast: list_points(&path.points),
            bands: path.bounds.iter().map(build_band).collect(),
            cells: row_indices.iter().map(format_row).collect(),
            history,
        }
    }
}

/// Creates a format with three digits for the largest point, and two for the narrowest interval.
fn create_value_format(path: &ForecastPath) -> impl Fn(f64) -> String {
    let magnitude = path.points.iter().map(|point| point.abs()).fold(0.0, f64::max);
    let widths = path.bounds.iter().flat_map(|[lows, highs]| lows.iter().zip(highs));
    let widths = widths.map(|(low, high)| high - low).filter(|&width| width > 1e-6 * magnitude);
    let size =
        widths.fold(f64::NAN, f64::min).min(if magnitude > 0.0 { magnitude / 10.0 } else { 1.0 });
    move |value| match size > 1e-7 && magnitude < 1e12 {
        true => format_fixed(value, (1.0 - size.log10().floor()).max(0.0) as usize),
        false => format_precise(value),
    }
}
