//! `future.parquet`: the result of `graveyard forecast`, with one row for each series and model.

use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::{Float64Builder, ListBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::{Float64Type, Int32Type};
use arrow_array::{Array, ArrayRef, ListArray, RecordBatch, StringArray};
use arrow_schema::ArrowError;
use foldhash::HashMap;
use itertools::Itertools;

use super::columnar::{self, ParquetFile, get_column};
use super::derived::{DerivedFiles, FUTURE_FILE, Product};
use super::durable::write_atomically;
use super::run::Run;
use super::times::{PeriodColumn, build_period_array};
use crate::data::{CentralStatistic, Period};
use crate::study::Study;
use crate::{Error, Result};

const ROWS_PER_GROUP: usize = 1024;
/// The names of the history and point columns, and the prefix of the bound columns.
const SCORED_COLUMNS: [&str; 3] = ["history", "prediction", ""];
const LEVEL_COLUMNS: [&str; 3] = ["level_history", "level", "level_"];

/// The recent and future values of a series, in one unit. A missing value is NaN.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ForecastPath {
    /// The values of consecutive periods, through [`FutureForecast::history_end`].
    pub history: Vec<f64>,
    /// The point forecast at each of [`FutureForecast::horizons`].
    pub points: Vec<f64>,
    /// For each coverage level, the lower and the upper bound at each horizon.
    pub bounds: Vec<[Vec<f64>; 2]>,
}

/// One model's forecast of the future values of one series.
#[derive(Clone, Debug, PartialEq)]
pub struct FutureForecast {
    /// The index in `Study::series`.
    pub series_index: usize,
    /// The index in `Study::models`.
    pub model_index: usize,
    /// The forecast origin.
    pub origin: Period,
    /// The last observed period. It precedes `origin` if the series is published late.
    pub history_end: Period,
    /// The offsets of the target periods from `origin`, ascending. An offset is 0 or negative for a
    /// period that has ended but is unpublished.
    pub horizons: Vec<Period>,
    /// The selected specification, or the reason that a prediction is missing.
    pub detail: String,
    /// The values in the units in which the series is scored.
    pub scored: ForecastPath,
    /// The values in the data's own units; `None` if those are the scored units.
    pub level: Option<ForecastPath>,
    /// What the points of `level` estimate.
    pub level_statistic: CentralStatistic,
}

impl FutureForecast {
    /// Returns the values in the data's own units.
    pub fn get_level(&self) -> &ForecastPath {
        self.level.as_ref().unwrap_or(&self.scored)
    }

    /// Iterates over the target periods.
    pub fn iter_targets(&self) -> impl Iterator<Item = Period> {
        self.horizons.iter().map(|horizon| self.origin + horizon)
    }
}

/// Writes `forecasts`, whose bounds have `coverage_levels`, as [`FUTURE_FILE`] in `directory`.
pub(crate) fn write_future_forecasts<'a>(
    directory: &Path,
    study: &Study,
    coverage_levels: &[u8],
    forecasts: impl IntoIterator<Item = &'a FutureForecast>,
) -> Result<()> {
    write_atomically(&directory.join(FUTURE_FILE), |file| {
        let schema = build_batch(study, coverage_levels, &[])?.schema();
        let dictionary_columns = ["model", "detail", "level_statistic"];
        let mut writer =
            columnar::create_writer(file, schema, &dictionary_columns, ROWS_PER_GROUP)?;
        for rows in &forecasts.into_iter().chunks(ROWS_PER_GROUP) {
            writer.write(&build_batch(study, coverage_levels, &rows.collect_vec())?)?;
        }
        Ok(writer.close().map(drop)?)
    })
}

fn build_batch(
    study: &Study,
    coverage_levels: &[u8],
    rows: &[&FutureForecast],
) -> Result<RecordBatch, ArrowError> {
    let build_strings = |texts: Vec<&str>| Arc::new(StringArray::from(texts)) as ArrayRef;
    let build_dates = |get_period: fn(&FutureForecast) -> Period| {
        build_period_array(study.frequency, rows.iter().map(|row| get_period(row)))
    };
    let horizons = rows.iter().map(|row| Some(row.horizons.iter().copied().map(Some)));
    let rows = rows.iter();
    let columns = [
        (
            "series",
            build_strings(rows.clone().map(|it| &*study.series[it.series_index].id).collect()),
        ),
        (
            "model",
            build_strings(rows.clone().map(|it| &*study.models[it.model_index].name).collect()),
        ),
        ("origin", build_dates(|row| row.origin)),
        ("history_end", build_dates(|row| row.history_end)),
        ("horizon", Arc::new(ListArray::from_iter_primitive::<Int32Type, _, _>(horizons))),
        ("detail", build_strings(rows.clone().map(|it| &*it.detail).collect())),
        (
            "level_statistic",
            build_strings(rows.clone().map(|it| it.level_statistic.get_name()).collect()),
        ),
    ];
    let mut columns = Vec::from(columns.map(|(name, array)| (name.to_owned(), array, false)));
    let scored_paths = rows.clone().map(|row| Some(&row.scored)).collect_vec();
    let level_paths = rows.map(|row| row.level.as_ref()).collect_vec();
    for (names, paths) in [(SCORED_COLUMNS, scored_paths), (LEVEL_COLUMNS, level_paths)] {
        for (index, name) in list_path_columns(names, coverage_levels).enumerate() {
            let mut builder = ListBuilder::new(Float64Builder::new());
            for path in &paths {
                builder.values().append_slice(path.map_or(&[], |path| match index {
                    0 => &path.history,
                    1 => &path.points,
                    _ => &path.bounds[index / 2 - 1][index % 2],
                }));
                builder.append(path.is_some());
            }
            columns.push((name, Arc::new(builder.finish()), true));
        }
    }
    RecordBatch::try_from_iter_with_nullable(columns)
}

/// Lists the columns of a [`ForecastPath`]: the history, the points, and then each bound.
fn list_path_columns(
    [history, points, prefix]: [&'static str; 3],
    coverage_levels: &[u8],
) -> impl Iterator<Item = String> {
    let list_bounds = move |level| ["low", "high"].map(|side| format!("{prefix}{side}_{level}"));
    [history, points]
        .map(String::from)
        .into_iter()
        .chain(coverage_levels.iter().flat_map(list_bounds))
}

/// Reads the forecasts that `graveyard forecast` stored in a run, without its data or models.
pub struct FutureForecastReader<'a> {
    study: &'a Study,
    file: ParquetFile,
    coverage_levels: Vec<u8>,
    series_indices: HashMap<&'a str, usize>,
}

impl<'a> FutureForecastReader<'a> {
    /// Opens the stored result of `run`. Returns `None` if it is absent, stale or damaged.
    ///
    /// # Errors
    /// If the manifest of derived files or `future.parquet` cannot be read.
    pub fn open(run: &'a Run) -> Result<Option<Self>> {
        let paths = DerivedFiles::read(run)?.get_current_files(Product::Forecast)?;
        let Some(path) = paths.get(FUTURE_FILE) else { return Ok(None) };
        let (study, file) = (&run.study, ParquetFile::open(path)?);
        let parse_level = |name: &str| name.strip_prefix("low_")?.parse().ok();
        let coverage_levels = file.iter_column_names().filter_map(parse_level).collect();
        let series_indices =
            study.series.iter().enumerate().map(|(index, spec)| (&*spec.id, index)).collect();
        Ok(Some(Self { study, file, coverage_levels, series_indices }))
    }

    /// The coverage, in percent, of each of [`ForecastPath::bounds`].
    pub fn coverage_levels(&self) -> &[u8] {
        &self.coverage_levels
    }

    /// Returns the number of pairs of a series and a model.
    pub fn count_forecasts(&self) -> usize {
        self.file.count_rows()
    }

    /// Iterates over the forecasts, by series and then by model. It decodes one row group at a time,
    /// so reading the first few does not depend on their total number.
    pub fn iter_forecasts(&self) -> impl Iterator<Item = Result<FutureForecast>> {
        (0..self.file.count_row_groups()).map(|index| self.read_row_group(index)).flatten_ok()
    }

    fn read_row_group(&self, group_index: usize) -> Result<Vec<FutureForecast>> {
        let batch = self.file.read_row_group(group_index, &[])?;
        let [ids, models, details, statistics] = ["series", "model", "detail", "level_statistic"]
            .map(|name| get_column::<StringArray>(&batch, name));
        let (ids, models, details, statistics) = (ids?, models?, details?, statistics?);
        let origins = PeriodColumn::new(&batch, "origin", self.study.frequency)?;
        let history_ends = PeriodColumn::new(&batch, "history_end", self.study.frequency)?;
        let horizons: ListArray = get_column(&batch, "horizon")?;
        let get_lists = |names| -> Result<Vec<ListArray>> {
            let names = list_path_columns(names, &self.coverage_levels);
            names.map(|name| get_column(&batch, &name)).collect()
        };
        let (scored_lists, level_lists) = (get_lists(SCORED_COLUMNS)?, get_lists(LEVEL_COLUMNS)?);
        let read_row = |row: usize| {
            let horizons = horizons.value(row).as_primitive_opt::<Int32Type>()?.values().to_vec();
            let is_mean = statistics.value(row) == CentralStatistic::Mean.get_name();
            Some(FutureForecast {
                series_index: *self.series_indices.get(ids.value(row))?,
                model_index: self.study.find_model_index(models.value(row)).ok()?,
                origin: origins.get_period(row),
                history_end: history_ends.get_period(row),
                detail: details.value(row).to_owned(),
                scored: read_path(&scored_lists, row, horizons.len())?,
                level: read_path(&level_lists, row, horizons.len()),
                level_statistic: if is_mean { CentralStatistic::Mean } else { <_>::default() },
                horizons,
            })
        };
        let rows = (0..batch.num_rows()).map(read_row).collect::<Option<_>>();
        rows.ok_or_else(|| Error::failed(format!("{FUTURE_FILE} does not match the study")))
    }
}

/// Returns `None` unless the points and every bound have `horizon_count` values.
fn read_path(lists: &[ListArray], row: usize, horizon_count: usize) -> Option<ForecastPath> {
    let read_list = |list: &ListArray| {
        let values = list.is_valid(row).then(|| list.value(row))?;
        Some(values.as_primitive_opt::<Float64Type>()?.values().to_vec())
    };
    let read_steps = |list: &ListArray| read_list(list).filter(|it| it.len() == horizon_count);
    let bounds = lists[2..].chunks(2).map(|it| Some([read_steps(&it[0])?, read_steps(&it[1])?]));
    Some(ForecastPath {
        history: read_list(&lists[0])?,
        points: read_steps(&lists[1])?,
        bounds: bounds.collect::<Option<_>>()?,
    })
}
