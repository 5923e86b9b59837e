//! Exports a run's forecasts as CSV.

use std::fmt::Write as _;
use std::io::Write;

use itertools::{Itertools, iproduct};

use crate::analysis::{Calibration, CoverageLevels, ModelCalibration};
use crate::backtest::TargetSeries;
use crate::data::{ColumnIndex, Period};
use crate::store::table::escape_formula;
use crate::store::{ForecastReader, Run, SeriesForecasts};
use crate::study::Study;
use crate::{Error, Result};

const COLUMNS: [&str; 14] = [
    "series",
    "model",
    "origin",
    "horizon",
    "target",
    "prediction",
    "actual",
    "abs_error",
    "squared_error",
    "scaled_error",
    "status",
    "detail",
    "fit_seconds",
    "parameters",
];
const NIXTLA_COLUMNS: [&str; 4] = ["unique_id", "ds", "cutoff", "y"];

/// Writes CSV one cell at a time.
struct CsvCellWriter<'a> {
    writer: csv::Writer<&'a mut dyn Write>,
    buffer: String,
}

/// Writes a CSV row for each series, model, origin and horizon, with its intervals at `levels`.
///
/// # Errors
/// If `forecasts` cannot be read, `output` cannot be written, or `levels` is given and the run's
/// data cannot be read.
pub(crate) fn write_csv(
    run: &Run,
    forecasts: &ForecastReader<'_>,
    levels: Option<&CoverageLevels>,
    output: &mut dyn Write,
) -> Result<()> {
    // Only intervals need the data, which can be large.
    let (study, data) = (&run.study, levels.map(|_| run.load_data()).transpose()?);
    let columns = data.as_ref().map(ColumnIndex::new);
    let calibrate = |columns| Calibration::from_all_models(forecasts, columns);
    let calibration = columns.as_ref().map(calibrate).transpose()?;
    let levels = levels.map_or(&[][..], CoverageLevels::percents);
    let bound_names = levels.iter().flat_map(|it| [format!("low_{it}"), format!("high_{it}")]);
    let bound_names = bound_names.collect_vec();
    let header = COLUMNS.into_iter().chain(bound_names.iter().map(String::as_str));
    write_forecast_rows(forecasts, output, header, |writer, series| {
        let spec = &study.series[series.series_index];
        let target = columns.as_ref().map(|it| TargetSeries::new(study, spec, it)).transpose()?;
        let calibration = calibration.as_ref().zip(target.as_ref());
        let calibration = calibration.map(|(it, target)| it.prepare_series(target, Some(series)));
        for (model_index, model) in study.models.iter().enumerate() {
            let calibration = calibration.as_ref().and_then(|it| it.calibrate_model(model_index));
            for (origin_index, horizon_index) in
                iproduct!(0..series.origins.len(), 0..study.horizons.len())
            {
                let cell = series.get_cell(model_index, origin_index, horizon_index);
                let (origin, horizon) =
                    (series.origins[origin_index], study.horizons[horizon_index]);
                let error = (cell.prediction - cell.actual).abs();
                writer
                    .write_text(&spec.id)?
                    .write_text(&model.name)?
                    .write_display(study.frequency.format_start(origin))?
                    .write_display(horizon)?
                    .write_display(study.frequency.format_start(origin + horizon as Period))?
                    .write_numbers([cell.prediction, cell.actual])?
                    .write_numbers([error, error * error, cell.scaled_error])?
                    .write_text(cell.status.name())?
                    .write_text(cell.detail)?
                    .write_numbers([cell.seconds])?
                    .write_display(cell.parameters)?
                    .write_numbers(ModelCalibration::iter_bounds(
                        calibration.as_ref(),
                        (origin_index, horizon_index),
                        levels,
                    ))?
                    .end_row()?;
            }
        }
        Ok(())
    })
}

/// Writes CSV in the layout of Nixtla's `cross_validation`: a row for each series, origin and
/// horizon, and a column for each model.
///
/// # Errors
/// If a model has the name of a fixed column, `forecasts` cannot be read, or `output` cannot be
/// written.
pub(crate) fn write_nixtla(
    study: &Study,
    forecasts: &ForecastReader<'_>,
    output: &mut dyn Write,
) -> Result<()> {
    let model_names = study.models.iter().map(|model| model.name.as_str());
    if let Some(name) = model_names.clone().find(|name| NIXTLA_COLUMNS.contains(name)) {
        return Err(Error::input(format!("the frame has a column `{name}` of its own")).with_help(
            "rename that model and run the backtest again; its stored fits are reused",
        ));
    }
    let header = NIXTLA_COLUMNS.into_iter().chain(model_names);
    write_forecast_rows(forecasts, output, header, |writer, series| {
        for (origin_index, horizon_index) in
            iproduct!(0..series.origins.len(), 0..study.horizons.len())
        {
            let get_cell = |model_index| series.get_cell(model_index, origin_index, horizon_index);
            let (origin, horizon) = (series.origins[origin_index], study.horizons[horizon_index]);
            writer
                .write_text(&study.series[series.series_index].id)?
                .write_display(study.frequency.format_start(origin + horizon as Period))?
                .write_display(study.frequency.format_start(origin))?
                .write_numbers([get_cell(0).actual])?
                .write_numbers((0..study.models.len()).map(|index| get_cell(index).prediction))?
                .end_row()?;
        }
        Ok(())
    })
}

fn write_forecast_rows<'a>(
    forecasts: &ForecastReader<'_>,
    output: &mut dyn Write,
    header: impl Iterator<Item = &'a str>,
    write_series: impl Fn(&mut CsvCellWriter<'_>, &SeriesForecasts) -> Result<()>,
) -> Result<()> {
    let mut writer = csv::Writer::from_writer(output);
    writer
        .write_record(header.map(|name| escape_formula(name).into_owned()))
        .map_err(create_write_error)?;
    let mut cell_writer = CsvCellWriter { writer, buffer: String::new() };
    for block_index in 0..forecasts.count_blocks() {
        let block = forecasts.read_block(block_index)?;
        block.iter().try_for_each(|series| write_series(&mut cell_writer, series))?;
    }
    cell_writer.writer.flush().map_err(create_write_error)
}

fn create_write_error(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("cannot write the export: {error}"))
}

impl CsvCellWriter<'_> {
    fn write_text(&mut self, text: &str) -> Result<&mut Self> {
        self.writer.write_field(&*escape_formula(text)).map_err(create_write_error).map(|()| self)
    }

    fn write_display(&mut self, value: impl std::fmt::Display) -> Result<&mut Self> {
        self.buffer.clear();
        _ = write!(self.buffer, "{value}");
        self.writer.write_field(&self.buffer).map_err(create_write_error).map(|()| self)
    }

    fn write_numbers(&mut self, values: impl IntoIterator<Item = f64>) -> Result<&mut Self> {
        for value in values {
            if value.is_finite() {
                self.write_display(format_args!("{value:?}"))?
            } else {
                self.write_display("")?
            };
        }
        Ok(self)
    }

    fn end_row(&mut self) -> Result<()> {
        self.writer.write_record(None::<&[u8]>).map_err(create_write_error)
    }
}
