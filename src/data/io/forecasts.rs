//! Reads imported forecasts, from a table with one row for each series, origin and target.

use std::cmp::Reverse;
use std::ops::ControlFlow;
use std::path::PathBuf;

use foldhash::HashMap;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::collection::check_row_width;
use super::inference::{DateId, DateInterner, infer_decimal_mark};
use super::layout::{find_column, normalise_name};
use super::limits;
use super::options::{DecimalMark, ReadOptions};
use super::parsing::numbers::is_number;
use super::quantile_columns::parse_quantile_column;
use super::source::{CellPosition, SourceRow, SourceTable, quote_cell};
use crate::data::{Frequency, Period};
use crate::{Error, Result};

const ID_NAMES: [&str; 3] = ["unique_id", "series", "id"];
const ORIGIN_NAMES: [&str; 2] = ["cutoff", "origin"];
const TARGET_NAMES: [&str; 3] = ["ds", "target", "date"];
const HORIZON_NAMES: [&str; 2] = ["horizon", "h"];
const FORECAST_NAMES: [&str; 2] = ["prediction", "forecast"];
const OTHER_NAMES: [&str; 5] = ["y", "actual", "model", "index", ""];

/// The contents of a file of forecasts.
#[derive(Default)]
pub(crate) struct ImportedForecasts {
    /// The ascending probabilities of the file's quantiles: none, or at least two.
    pub(crate) probabilities: Vec<f64>,
    /// The forecasts by lower-case series name, then by origin and target period.
    pub(crate) by_series: HashMap<String, HashMap<(Period, Period), ImportedForecast>>,
}

/// One forecast of a file.
pub(crate) struct ImportedForecast {
    pub(crate) prediction: f64,
    /// One for each of [`ImportedForecasts::probabilities`]; NaN for an empty cell.
    pub(crate) quantiles: Box<[f64]>,
}

/// A file of forecasts, with the settings for reading it.
#[derive(Default, Serialize, Deserialize)]
pub(crate) struct ForecastFile {
    pub path: PathBuf,
    /// The name of the prediction column.
    column: Option<String>,
    /// Selects the rows with this value in the `model` column.
    model: Option<String>,
    /// The series name, if the file has no id column.
    series: Option<String>,
    sheet: Option<String>,
    encoding: Option<String>,
    day_first: Option<bool>,
    decimal: Option<DecimalMark>,
}

struct ForecastFileLayout {
    header: SourceRow,
    id_column: Option<usize>,
    model_column: Option<usize>,
    origin_column: usize,
    target_column: TargetColumn,
    forecast_column: usize,
    /// The probability and index of each column of quantiles, by ascending probability.
    quantile_columns: Vec<(f64, usize)>,
}

/// The index of the column that identifies the target period, by the type of its cells.
#[derive(Clone, Copy)]
enum TargetColumn {
    Dates(usize),
    Horizons(usize),
}

#[derive(Clone, Copy)]
enum TargetCell {
    Date(DateId),
    Horizon(u16),
}

struct ForecastFileRow {
    line: u64,
    origin_id: DateId,
    target: TargetCell,
    forecast: ImportedForecast,
}

impl ForecastFile {
    /// Reads the file, and maps its dates to periods of `frequency`.
    pub(crate) fn read_forecasts(
        &self,
        frequency: Frequency,
        allows_nowcasts: bool,
    ) -> Result<ImportedForecasts> {
        let options = ReadOptions {
            sheet: self.sheet.clone(),
            encoding: self.encoding.clone(),
            day_first: self.day_first,
            decimal: self.decimal,
            ..ReadOptions::default()
        };
        let table = SourceTable::open(&self.path, &options)?;
        let (layout, mut dates) = (self.detect_layout(&table)?, DateInterner::new(&table));
        let rows_by_series = self.read_rows(&table, &layout, &mut dates)?;
        if rows_by_series.is_empty() {
            let model =
                self.model.as_ref().map(|name| format!(" of the model {}", quote_cell(name)));
            let cause = format!("it has no forecasts{}", model.unwrap_or_default());
            return Err(table.make_read_error(cause));
        }
        // Names are matched in lower case, so one spelling would silently replace the other.
        let by_row_count =
            rows_by_series.iter().sorted_by_key(|(_, rows)| (Reverse(rows.len()), rows[0].line));
        if let Some((id, rows)) = by_row_count.duplicates_by(|(id, _)| id.to_lowercase()).next() {
            let position =
                CellPosition { line: rows[0].line, column: layout.id_column.unwrap_or(0) };
            let message = format!("{} also occurs in a different letter case", quote_cell(id));
            return Err(table
                .make_cell_error(position, message)
                .with_help("use one spelling of the name throughout"));
        }
        let periods = dates.resolve_periods(frequency)?;
        let by_series = rows_by_series
            .into_iter()
            .sorted_by_key(|(_, rows)| rows[0].line)
            .map(|(id, rows)| {
                Ok((
                    id.to_lowercase(),
                    index_forecasts(&table, &layout, rows, &periods, allows_nowcasts)?,
                ))
            })
            .collect::<Result<_>>()?;
        let probabilities = layout.quantile_columns.iter().map(|column| column.0).collect();
        Ok(ImportedForecasts { probabilities, by_series })
    }

    fn detect_layout(&self, table: &SourceTable<'_>) -> Result<ForecastFileLayout> {
        let find_named = |row: &SourceRow, names: &[&str]| {
            names
                .iter()
                .find_map(|name| row.iter_cells().position(|cell| normalise_name(cell) == *name))
        };
        let make_missing_error = |contents: &str, names: &[&str]| {
            let names = names.iter().map(|name| quote_cell(name)).join(" or ");
            table
                .make_read_error(format!("it has no column of {contents}"))
                .with_help(format!("name it {names}"))
        };
        let mut rows = table.read_head()?.rows.into_iter();
        let (origin_column, header) = rows
            .find_map(|row| Some((find_named(&row, &ORIGIN_NAMES)?, row)))
            .ok_or_else(|| make_missing_error("origins", &ORIGIN_NAMES))?;
        let target_column = find_named(&header, &TARGET_NAMES)
            .map(TargetColumn::Dates)
            .or(find_named(&header, &HORIZON_NAMES).map(TargetColumn::Horizons))
            .ok_or_else(|| {
                make_missing_error("targets", &[&TARGET_NAMES[..], &HORIZON_NAMES].concat())
            })?;
        let id_column = find_named(&header, &ID_NAMES);
        if id_column.is_none() && self.series.is_none() {
            let help =
                "add a column `series`, or set `series` to the series that the file forecasts";
            return Err(make_missing_error("series", &ID_NAMES).with_help(help));
        }
        let model_column =
            self.model.as_ref().map(|_| find_column(&header, "model")).transpose()?;
        let forecast_column = match (&self.column, find_named(&header, &FORECAST_NAMES)) {
            (Some(name), _) => find_column(&header, name)?,
            (None, Some(column)) => column,
            (None, None) => find_forecast_column(table, &header)?,
        };
        Ok(ForecastFileLayout {
            quantile_columns: find_quantile_columns(&header, forecast_column),
            header,
            id_column,
            model_column,
            origin_column,
            target_column,
            forecast_column,
        })
    }

    /// Returns the rows that have a prediction, by series name.
    fn read_rows(
        &self,
        table: &SourceTable<'_>,
        layout: &ForecastFileLayout,
        dates: &mut DateInterner<'_>,
    ) -> Result<HashMap<String, Vec<ForecastFileRow>>> {
        let &ForecastFileLayout { ref header, origin_column, forecast_column, .. } = layout;
        let quantile_columns = layout.quantile_columns.iter().map(|column| column.1);
        let value_columns = quantile_columns.clone().chain([forecast_column]).collect_vec();
        let mark = infer_decimal_mark(table, header.line, &value_columns)?;
        let (mut rows_by_series, mut row_count) = (HashMap::<_, Vec<_>>::default(), 0);
        table.scan_rows(&mut |row| {
            let cell = row.get_cell(forecast_column);
            let is_selected =
                layout.model_column.map(|column| row.get_cell(column)) == self.model.as_deref();
            let is_metadata = row.get_cell(origin_column).is_empty() && !is_number(cell);
            if row.line <= header.line || !is_selected || is_metadata {
                return Ok(ControlFlow::Continue(()));
            }
            check_row_width(table, header, row)?;
            let prediction = table.parse_value(row.get_position(forecast_column), cell, mark)?;
            let mut intern_cell =
                |column| dates.intern_required_date(row.get_cell(column), row.get_position(column));
            let target = match layout.target_column {
                TargetColumn::Dates(column) => TargetCell::Date(intern_cell(column)?),
                TargetColumn::Horizons(column) => {
                    TargetCell::Horizon(parse_horizon(table, row, column)?)
                }
            };
            let origin_id = intern_cell(origin_column)?;
            let id = layout.id_column.map(|column| row.get_cell(column)).or(self.series.as_deref());
            row_count += 1;
            limits::FORECASTS.check_count(&table.name, row_count)?;
            if !prediction.is_nan() {
                let rows = rows_by_series.entry(id.unwrap_or_default().to_owned()).or_default();
                let parse_quantile = |column| {
                    table.parse_value(row.get_position(column), row.get_cell(column), mark)
                };
                let quantiles = quantile_columns.clone().map(parse_quantile).try_collect()?;
                let forecast = ImportedForecast { prediction, quantiles };
                rows.push(ForecastFileRow { line: row.line, origin_id, target, forecast });
            }
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(rows_by_series)
    }
}

/// Returns the columns of quantiles that belong to `forecast_column`, if there are several.
fn find_quantile_columns(header: &SourceRow, forecast_column: usize) -> Vec<(f64, usize)> {
    let forecast_name = header.get_cell(forecast_column).trim().to_lowercase();
    let columns = header.iter_cells().enumerate().filter_map(|(column, name)| {
        let (prefix, probability) = parse_quantile_column(name)?;
        (prefix.is_empty() || prefix == forecast_name).then_some((probability, column))
    });
    let columns = columns.sorted_by(|a, b| a.0.total_cmp(&b.0));
    let columns = columns.dedup_by(|a, b| a.0 == b.0).collect_vec();
    if columns.len() > 1 { columns } else { Vec::new() }
}

/// Returns the only column whose name has no other meaning or, if there is none, the median.
fn find_forecast_column(table: &SourceTable<'_>, header: &SourceRow) -> Result<usize> {
    let reserved_names =
        [&ID_NAMES[..], &ORIGIN_NAMES, &TARGET_NAMES, &HORIZON_NAMES, &OTHER_NAMES].concat();
    let candidates =
        header.iter_cells().positions(|name| !reserved_names.contains(&&*normalise_name(name)));
    let get_probability = |column| parse_quantile_column(header.get_cell(column)).map(|it| it.1);
    let candidates = candidates.min_set_by_key(|&column| match get_probability(column) {
        None => 0,
        Some(0.5) => 1,
        Some(_) => 2,
    });
    candidates.into_iter().exactly_one().map_err(|candidates| {
        let names =
            candidates.take(20).map(|column| quote_cell(header.get_cell(column))).join(", ");
        Error::input(format!("{} has no single column of forecasts", table.name))
            .with_help(format!("select one with `column`; the candidates are: {names}"))
    })
}

fn parse_horizon(table: &SourceTable<'_>, row: &SourceRow, column: usize) -> Result<u16> {
    let cell = row.get_cell(column);
    cell.trim_end_matches(".0").parse().map_err(|_| {
        table
            .make_cell_error(
                row.get_position(column),
                format!("{} is not a horizon", quote_cell(cell)),
            )
            .with_help("write the number of periods after the origin")
    })
}

/// Indexes one series' predictions by origin and target period. `periods` is indexed by date id.
fn index_forecasts(
    table: &SourceTable<'_>,
    layout: &ForecastFileLayout,
    rows: Vec<ForecastFileRow>,
    periods: &[Period],
    allows_nowcasts: bool,
) -> Result<HashMap<(Period, Period), ImportedForecast>> {
    let mut forecasts = HashMap::default();
    for ForecastFileRow { line, origin_id, target, forecast } in rows {
        let position = CellPosition { line, column: layout.origin_column };
        let origin = periods[origin_id as usize];
        let target = match target {
            TargetCell::Date(id) => periods[id as usize],
            TargetCell::Horizon(horizon) => origin + Period::from(horizon),
        };
        if target < origin || (target == origin && !allows_nowcasts) {
            return Err(table
                .make_cell_error(position, "the target is not after the origin")
                .with_help(
                    "the origin must be the last period with a known value, \
                 not the date on which the forecast was made; for nowcasts, add 0 to `horizons`",
                ));
        }
        if forecasts.insert((origin, target), forecast).is_some() {
            return Err(table
                .make_cell_error(position, "this series, origin and target already have a forecast")
                .with_help(
                    "remove the duplicate; or if the file has a `model` column, set `model`",
                ));
        }
    }
    Ok(forecasts)
}
