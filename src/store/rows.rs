//! Writes `forecasts.parquet`.

use std::path::Path;
use std::sync::Arc;

use arrow_array::builder::StringBuilder;
use arrow_array::{ArrayRef, Float64Array, Int32Array, Int64Array, RecordBatch};
use arrow_buffer::{BooleanBuffer, NullBuffer};
use arrow_schema::ArrowError;
use itertools::Itertools;
use parquet::arrow::arrow_writer::{ArrowColumnChunk, ArrowRowGroupWriterFactory, compute_leaves};
use rayon::prelude::*;

use super::columnar;
use super::durable::{BoxedError, write_atomically};
use super::record::ForecastStatus;
use super::spread::{SPREAD_COLUMN, SpreadBuilder};
use super::times::build_time_array;
use crate::Result;
use crate::data::TimeType;

const DICTIONARY_COLUMNS: [&str; 8] =
    ["series", "model", "origin", "horizon", "target", "status", "detail", "parameters"];

/// One forecast. Times are encoded periods, and a missing value is NaN.
pub(crate) struct StoredForecastRow<'actual> {
    pub(crate) series: &'actual str,
    pub(crate) model: &'actual str,
    pub(crate) origin: i64,
    pub(crate) horizon: usize,
    pub(crate) target: i64,
    pub(crate) prediction: f64,
    pub(crate) actual: f64,
    /// The series' MASE scale.
    pub(crate) scale: f64,
    /// The series' RMSSE scale.
    pub(crate) rms_scale: f64,
    pub(crate) spread: &'actual [f32],
    pub(crate) status: ForecastStatus,
    pub(crate) detail: &'actual str,
    pub(crate) seconds: f64,
    pub(crate) parameters: usize,
    pub(crate) seed: u32,
}

/// Builds a row group of complete series, ordered by series, model, origin and horizon.
#[derive(Default)]
pub(crate) struct ForecastBatchBuilder {
    series: StringBuilder,
    model: StringBuilder,
    origin: Vec<i64>,
    horizon: Vec<i32>,
    target: Vec<i64>,
    prediction: Vec<f64>,
    actual: Vec<f64>,
    scale: Vec<f64>,
    rms_scale: Vec<f64>,
    /// `None` if the file has no such column.
    spreads: Option<SpreadBuilder>,
    status: StringBuilder,
    detail: StringBuilder,
    seconds: Vec<f64>,
    parameters: Vec<i64>,
    seed: Vec<i32>,
}

impl ForecastBatchBuilder {
    pub(crate) fn new(has_spreads: bool) -> Self {
        Self { spreads: has_spreads.then(SpreadBuilder::default), ..Self::default() }
    }

    pub(crate) fn push(&mut self, row: &StoredForecastRow<'_>) {
        self.series.append_value(row.series);
        self.model.append_value(row.model);
        self.origin.push(row.origin);
        self.horizon.push(row.horizon as i32);
        self.target.push(row.target);
        self.prediction.push(row.prediction);
        self.actual.push(row.actual);
        self.scale.push(row.scale);
        self.rms_scale.push(row.rms_scale);
        if let Some(spreads) = &mut self.spreads {
            spreads.push(row.spread);
        }
        self.status.append_value(row.status.name());
        self.detail.append_value(row.detail);
        self.seconds.push(row.seconds);
        self.parameters.push(row.parameters as i64);
        self.seed.push(row.seed as i32);
    }

    fn into_batch(mut self, time_type: TimeType) -> Result<RecordBatch, ArrowError> {
        let errors = self
            .prediction
            .iter()
            .zip(&self.actual)
            .map(|(prediction, actual)| (actual - prediction).abs())
            .collect_vec();
        let squared = errors.iter().map(|error| error * error).collect();
        let scaled = errors.iter().zip(&self.scale).map(|(error, scale)| error / scale).collect();
        let columns = [
            ("series", Arc::new(self.series.finish()) as ArrayRef, false),
            ("model", Arc::new(self.model.finish()), false),
            ("origin", build_time_array(time_type, self.origin), false),
            ("horizon", Arc::new(Int32Array::from(self.horizon)), false),
            ("target", build_time_array(time_type, self.target), false),
            ("prediction", make_nullable_array(self.prediction), true),
            ("actual", make_nullable_array(self.actual), true),
            ("abs_error", make_nullable_array(errors), true),
            ("squared_error", make_nullable_array(squared), true),
            ("scaled_error", make_nullable_array(scaled), true),
            ("status", Arc::new(self.status.finish()), false),
            ("detail", Arc::new(self.detail.finish()), false),
            ("fit_seconds", Arc::new(Float64Array::from(self.seconds)), false),
            ("parameters", Arc::new(Int64Array::from(self.parameters)), false),
            ("seed", Arc::new(Int32Array::from(self.seed)), false),
            ("rms_scale", make_nullable_array(self.rms_scale), true),
        ];
        let spreads = self.spreads.map(|spreads| (SPREAD_COLUMN, spreads.finish(), true));
        RecordBatch::try_from_iter_with_nullable(columns.into_iter().chain(spreads))
    }
}

fn make_nullable_array(values: Vec<f64>) -> ArrayRef {
    let validity =
        NullBuffer::new(BooleanBuffer::collect_bool(values.len(), |index| !values[index].is_nan()));
    Arc::new(Float64Array::new(
        values.into(),
        Some(validity).filter(|nulls| nulls.null_count() > 0),
    ))
}

/// Writes `build_rows` of each of `blocks` as a row group. Blocks are encoded in parallel.
/// `has_spreads` must be that of every builder.
pub(crate) fn write_forecasts<B: Sync>(
    path: &Path,
    time_type: TimeType,
    blocks: &[B],
    has_spreads: bool,
    build_rows: impl Fn(&B) -> Result<ForecastBatchBuilder> + Sync,
) -> Result<()> {
    write_atomically(path, |file| {
        let schema = ForecastBatchBuilder::new(has_spreads).into_batch(time_type)?.schema();
        let (mut writer, factory) =
            columnar::create_writer(file, schema, &DICTIONARY_COLUMNS, usize::MAX)?
                .into_serialized_writer()?;
        let mut append_groups = |groups: Vec<Vec<ArrowColumnChunk>>| -> Result<(), BoxedError> {
            for chunks in groups.into_iter().filter(|chunks| !chunks.is_empty()) {
                let mut group = writer.next_row_group()?;
                chunks.into_iter().try_for_each(|chunk| chunk.append_to_row_group(&mut group))?;
                group.close()?;
            }
            Ok(())
        };
        let mut encoded = Vec::new();
        for block_chunk in blocks.chunks(4 * rayon::current_num_threads()) {
            let encode_blocks = || {
                block_chunk
                    .par_iter()
                    .map(|block| encode_row_group(build_rows(block)?, time_type, &factory))
                    .collect()
            };
            let (write_result, next): (_, Result<_, BoxedError>) =
                rayon::join(|| append_groups(encoded), encode_blocks);
            write_result?;
            encoded = next?;
        }
        append_groups(encoded)?;
        Ok(writer.close().map(drop)?)
    })
}

fn encode_row_group(
    rows: ForecastBatchBuilder,
    time_type: TimeType,
    factory: &ArrowRowGroupWriterFactory,
) -> Result<Vec<ArrowColumnChunk>, BoxedError> {
    let batch = rows.into_batch(time_type)?;
    let mut chunks = Vec::new();
    if batch.num_rows() > 0 {
        let columns = batch.schema_ref().fields().iter().zip(batch.columns());
        for (mut writer, (field, array)) in
            factory.create_column_writers(0)?.into_iter().zip(columns)
        {
            compute_leaves(field, array)?.iter().try_for_each(|leaf| writer.write(leaf))?;
            chunks.push(writer.close()?);
        }
    }
    Ok(chunks)
}
