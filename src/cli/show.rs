//! `graveyard show`.

use itertools::{Itertools, iproduct};
use rayon::prelude::*;

use super::run_directory::RunArgs;
use super::terminal::{format_count, format_quantity, format_table, print_stdout, sanitise_line};
use crate::analysis::{Calibration, CoverageLevels, ModelCalibration};
use crate::backtest::{TargetSeries, stored_forecasts};
use crate::data::{ColumnIndex, Period};
use crate::numerics::statistics::moments::compute_mean;
use crate::report::format::{format_number, format_precise};
use crate::store::{ForecastCell, ForecastReader, ForecastStatus, SeriesForecasts};
use crate::study::Study;
use crate::{Error, Result};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  graveyard show --series UNRATE --model arima --horizon 12")]
pub(super) struct ShowArgs {
    #[command(flatten)]
    run: RunArgs,
    /// The id of the series
    #[arg(long)]
    series: String,
    /// The name of the model; its second seed is NAME#2
    #[arg(long)]
    model: String,
    /// List only this horizon
    #[arg(long, value_name = "N")]
    horizon: Option<usize>,
    /// Add the intervals with this coverage, in percent
    #[arg(long, value_name = "80,95")]
    levels: Option<CoverageLevels>,
}

pub(super) fn run_show(args: &ShowArgs) -> Result<()> {
    let run = args.run.open_run()?;
    let study = &run.study;
    let (series, model) =
        (study.find_series_index(&args.series)?, study.find_model_index(&args.model)?);
    let horizons = select_horizon_indices(study, args.horizon)?;
    let stored = stored_forecasts(&run)?;
    let Some(forecasts) = find_series_forecasts(&stored, series)? else {
        return Err(Error::input(format!("`{}` has no origin in this study", args.series)));
    };
    let indices = iproduct!(0..forecasts.origins.len(), horizons).collect_vec();
    let get_cell = |&(origin, horizon): &(usize, usize)| forecasts.get_cell(model, origin, horizon);
    let levels = args.levels.as_ref().map_or(&[][..], CoverageLevels::percents);
    // Only intervals need the data, which can be large.
    let data = args.levels.as_ref().map(|_| run.load_data()).transpose()?;
    let (calibration, series_calibration);
    let mut model_calibration = None;
    if let Some(data) = &data {
        let columns = ColumnIndex::new(data);
        let target = TargetSeries::new(study, &study.series[series], &columns)?;
        calibration = Calibration::new(&stored, &columns, &[model])?;
        series_calibration = calibration.prepare_series(&target, Some(&forecasts));
        model_calibration = series_calibration.calibrate_model(model);
    }
    let rows = indices.iter().map(|cell_index @ &(origin, horizon)| {
        let mut row = format_row(
            study,
            forecasts.origins[origin],
            study.horizons[horizon],
            get_cell(cell_index),
        );
        row.extend(
            ModelCalibration::iter_bounds(model_calibration.as_ref(), *cell_index, levels)
                .map(format_precise),
        );
        row
    });
    let bound_headers =
        levels.iter().flat_map(|level| [format!("low {level}%"), format!("high {level}%")]);
    let bound_headers = bound_headers.collect_vec();
    let header = ["origin", "target", "detail", "horizon", "forecast", "actual", "error", "scaled"];
    let header = header.into_iter().chain(bound_headers.iter().map(String::as_str)).collect_vec();
    let transform = &study.series[series].transform;
    print_stdout!(
        "{} on {} ({transform})\n",
        sanitise_line(&args.model),
        sanitise_line(&args.series)
    );
    print_stdout!(
        "{}\n\n{}",
        format_table(&header, 3, rows),
        format_error_summary(&indices.iter().map(get_cell).collect_vec())
    );
    Ok(())
}

/// The indices in `study.horizons` of the `requested` horizon, or of all horizons.
fn select_horizon_indices(study: &Study, requested: Option<usize>) -> Result<Vec<usize>> {
    let indices = study
        .horizons
        .iter()
        .positions(|&horizon| requested.is_none_or(|requested| requested == horizon));
    match (indices.collect_vec(), requested) {
        (indices, Some(requested)) if indices.is_empty() => Err(Error::input(format!(
            "the study has no horizon {requested}; it has {}",
            study.horizons.iter().join(", ")
        ))),
        (indices, _) => Ok(indices),
    }
}

fn find_series_forecasts(
    forecasts: &ForecastReader<'_>,
    series: usize,
) -> Result<Option<SeriesForecasts>> {
    let search_block = |block| {
        let series_list = forecasts.read_block(block);
        series_list
            .map(|series_list| series_list.into_iter().find(|found| found.series_index == series))
            .transpose()
    };
    (0..forecasts.count_blocks()).into_par_iter().find_map_any(search_block).transpose()
}

fn format_row(
    study: &Study,
    origin: Period,
    horizon: usize,
    cell: ForecastCell<'_>,
) -> Vec<String> {
    vec![
        study.frequency.format_period(origin),
        study.frequency.format_period(origin + horizon as Period),
        match cell.status {
            ForecastStatus::Ok => cell.detail.to_owned(),
            ForecastStatus::Missing => cell.status.to_string(),
            status => format!("{status}: {}", cell.detail),
        },
        horizon.to_string(),
        format_precise(cell.prediction),
        format_precise(cell.actual),
        format_precise(cell.actual - cell.prediction),
        format_number(cell.scaled_error),
    ]
}

fn format_error_summary(cells: &[ForecastCell<'_>]) -> String {
    let errors = cells.iter().map(|cell| (cell.actual - cell.prediction, cell.scaled_error));
    let (errors, scaled): (Vec<_>, Vec<_>) = errors.filter(|(error, _)| !error.is_nan()).unzip();
    let compute_mean_loss =
        |loss: fn(f64) -> f64| compute_mean(&errors.iter().copied().map(loss).collect_vec());
    format!(
        "{}, {} with an error (actual minus forecast): MAE {}, RMSE {}, MASE {}.",
        format_quantity(cells.len(), "forecast"),
        format_count(errors.len()),
        format_number(compute_mean_loss(f64::abs)),
        format_number(compute_mean_loss(|error| error * error).sqrt()),
        format_number(compute_mean(&scaled)),
    )
}
