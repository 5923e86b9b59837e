//! Reads `forecasts.parquet` in blocks, each of which is a row group of complete series.

use std::path::Path;
use std::sync::Arc;

use arrow_array::{Array, Float64Array, Int64Array, StringArray};
use foldhash::HashMap;
use itertools::Itertools;

use super::columnar::{ParquetFile, get_column};
use super::record::ForecastStatus;
use super::run::Run;
use super::spread::{SPREAD_COLUMN, SpreadArray, decode_spread};
use super::temporary::TemporaryPath;
use super::times::PeriodColumn;
use crate::data::Period;
use crate::models::Quantiles;
use crate::{Error, Result};

/// Reads the forecasts of a run. Blocks can be read in any order, and concurrently.
pub struct ForecastReader<'a> {
    run: &'a Run,
    file: ParquetFile,
    series_indices: HashMap<&'a str, usize>,
    /// Keeps the temporary file alive, if it was built from the checkpoints for this command.
    snapshot: Option<TemporaryPath>,
}

/// One series' forecasts: a cell for every model, origin and horizon.
pub struct SeriesForecasts {
    /// The index of the series in the study.
    pub series_index: usize,
    /// Its origins, oldest first.
    pub origins: Vec<Period>,
    horizon_count: usize,
    first_row: usize,
    columns: Arc<ForecastArrays>,
}

/// One forecast. A missing value is NaN.
#[derive(Clone, Copy, Debug)]
pub struct ForecastCell<'a> {
    /// The status of the fit.
    pub status: ForecastStatus,
    /// The point forecast.
    pub prediction: f64,
    /// The observed value.
    pub actual: f64,
    /// The absolute error over the series' MASE scale.
    pub scaled_error: f64,
    /// The series' RMSSE scale; NaN in a file of format 1.
    pub rms_scale: f64,
    /// The forecast's share of its fit's CPU time.
    pub seconds: f64,
    /// The number of parameters of its fit.
    pub parameters: usize,
    /// The selected specification, or the reason for a failure or a skip.
    pub detail: &'a str,
}

struct ForecastArrays {
    status: StringArray,
    prediction: Float64Array,
    actual: Float64Array,
    scaled_error: Float64Array,
    rms_scale: Option<Float64Array>,
    spreads: SpreadArray,
    seconds: Float64Array,
    parameters: Int64Array,
    detail: StringArray,
}

/// The spread is last, so that it can be omitted.
const PROJECTED_COLUMNS: [&str; 11] = [
    "series",
    "origin",
    "status",
    "prediction",
    "actual",
    "scaled_error",
    "fit_seconds",
    "parameters",
    "detail",
    "rms_scale",
    SPREAD_COLUMN,
];

impl<'a> ForecastReader<'a> {
    pub(crate) fn open(path: &Path, run: &'a Run, snapshot: Option<TemporaryPath>) -> Result<Self> {
        let series_indices =
            run.study.series.iter().enumerate().map(|(index, spec)| (&*spec.id, index)).collect();
        Ok(Self { run, file: ParquetFile::open(path)?, series_indices, snapshot })
    }

    /// The run that the forecasts belong to.
    pub(crate) fn run(&self) -> &'a Run {
        self.run
    }

    /// Whether the forecasts were built from the checkpoints, because `forecasts.parquet` is absent
    /// or stale.
    pub fn is_snapshot(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Whether the file has the RMSSE scales, which one of format 1 lacks.
    pub(crate) fn has_rms_scales(&self) -> bool {
        self.file.has_column("rms_scale")
    }

    /// The path of the Parquet file. A snapshot can have rows with the status `missing`.
    pub fn path(&self) -> &Path {
        &self.file.path
    }

    /// Returns the number of blocks.
    pub fn count_blocks(&self) -> usize {
        self.file.count_row_groups()
    }

    /// Reads the series of one block, in the study's order. A series without origins is in no
    /// block.
    ///
    /// # Errors
    /// If `block_index` is out of range, or the file is unreadable or belongs to another study.
    pub fn read_block(&self, block_index: usize) -> Result<Vec<SeriesForecasts>> {
        self.read_columns(block_index, &PROJECTED_COLUMNS)
    }

    /// Like [`read_block`](Self::read_block), but faster, because no forecast has quantiles.
    pub(crate) fn read_point_block(&self, block_index: usize) -> Result<Vec<SeriesForecasts>> {
        self.read_columns(block_index, &PROJECTED_COLUMNS[..PROJECTED_COLUMNS.len() - 1])
    }

    fn read_columns(&self, block_index: usize, names: &[&str]) -> Result<Vec<SeriesForecasts>> {
        let (study, batch) = (&self.run.study, self.file.read_row_group(block_index, names)?);
        let columns = Arc::new(ForecastArrays {
            status: get_column(&batch, "status")?,
            prediction: get_column(&batch, "prediction")?,
            actual: get_column(&batch, "actual")?,
            scaled_error: get_column(&batch, "scaled_error")?,
            rms_scale: get_column(&batch, "rms_scale").ok(),
            spreads: SpreadArray::from_batch(&batch),
            seconds: get_column(&batch, "fit_seconds")?,
            parameters: get_column(&batch, "parameters")?,
            detail: get_column(&batch, "detail")?,
        });
        let ids: StringArray = get_column(&batch, "series")?;
        let origin_column = PeriodColumn::new(&batch, "origin", study.frequency)?;
        let horizon_count = study.horizons.len();
        let cells_per_origin = study.models.len() * horizon_count;
        let (mut block, mut first_row) = (Vec::new(), 0);
        for (origin_count, id) in
            (0..ids.len()).step_by(cells_per_origin).map(|row| ids.value(row)).dedup_with_count()
        {
            let make_mismatch_error =
                || Error::failed(format!("the stored forecasts of `{id}` do not match the study"));
            let series_index = *self.series_indices.get(id).ok_or_else(make_mismatch_error)?;
            if first_row + origin_count * cells_per_origin > batch.num_rows() {
                return Err(make_mismatch_error());
            }
            let rows = (first_row..).step_by(horizon_count).take(origin_count);
            let origins = rows.map(|row| origin_column.get_period(row)).collect();
            block.push(SeriesForecasts {
                series_index,
                origins,
                horizon_count,
                first_row,
                columns: columns.clone(),
            });
            first_row += origin_count * cells_per_origin;
        }
        Ok(block)
    }
}

impl SeriesForecasts {
    /// Returns the cell at the given indices into the study's models, this series' origins and the
    /// study's horizons.
    ///
    /// # Panics
    /// An index that is out of range can panic.
    #[inline]
    pub fn get_cell(
        &self,
        model_index: usize,
        origin_index: usize,
        horizon_index: usize,
    ) -> ForecastCell<'_> {
        let row = self.get_row(model_index, origin_index, horizon_index);
        let get_float =
            |column: &Float64Array| if column.is_valid(row) { column.value(row) } else { f64::NAN };
        let columns = &*self.columns;
        ForecastCell {
            status: ForecastStatus::from_name(columns.status.value(row)),
            prediction: get_float(&columns.prediction),
            actual: get_float(&columns.actual),
            scaled_error: get_float(&columns.scaled_error),
            rms_scale: columns.rms_scale.as_ref().map_or(f64::NAN, get_float),
            seconds: columns.seconds.value(row),
            parameters: columns.parameters.value(row) as usize,
            detail: columns.detail.value(row),
        }
    }

    /// Returns the prediction of [`get_cell`](Self::get_cell), without reading its other columns.
    #[inline]
    pub(crate) fn get_prediction(
        &self,
        model_index: usize,
        origin_index: usize,
        horizon_index: usize,
    ) -> f64 {
        let (column, row) =
            (&self.columns.prediction, self.get_row(model_index, origin_index, horizon_index));
        if column.is_valid(row) { column.value(row) } else { f64::NAN }
    }

    /// Returns the model's own, uncalibrated quantiles minus its prediction, at
    /// [`QUANTILE_PROBABILITIES`](crate::models::QUANTILE_PROBABILITIES); `None` if it gave none.
    ///
    /// # Panics
    /// As [`get_cell`](Self::get_cell).
    pub fn get_quantile_offsets(
        &self,
        model_index: usize,
        origin_index: usize,
        horizon_index: usize,
    ) -> Option<Quantiles> {
        let row = self.get_row(model_index, origin_index, horizon_index);
        decode_spread(self.columns.spreads.get_spread(row))
    }

    #[inline]
    fn get_row(&self, model_index: usize, origin_index: usize, horizon_index: usize) -> usize {
        self.first_row
            + (model_index * self.origins.len() + origin_index) * self.horizon_count
            + horizon_index
    }
}
