//! The compact encoding of a model's own predictive distribution.
//!
//! The *spread* of a forecast is empty, the standard deviation of a normal distribution, or the
//! offset of each stored quantile from the prediction. It is relative to the prediction, so single
//! precision suffices.

use std::sync::Arc;

use arrow_array::builder::{Float32Builder, ListBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float32Type;
use arrow_array::{ArrayRef, ListArray, RecordBatch, new_null_array};
use arrow_schema::{ArrowError, DataType};

use crate::models::{Distribution, Forecast, Quantiles};
use crate::numerics::statistics::quantiles::{NORMAL_SCORES, QUANTILE_COUNT};

/// The name of the column, in checkpoints and in `forecasts.parquet`.
pub(super) const SPREAD_COLUMN: &str = "spread";

/// Concatenates the spreads of the leads of `forecast`, which all have the same length.
pub(crate) fn encode_spreads(forecast: &Forecast) -> Vec<f32> {
    if let Some(Distribution::Normal(deviations)) = &forecast.distribution {
        return deviations.iter().map(|&deviation| deviation as f32).collect();
    }
    let leads = forecast.list_quantiles().into_iter().flatten().zip(&forecast.points);
    leads.flat_map(|(quantiles, point)| quantiles.map(|it| (it - point) as f32)).collect()
}

/// Returns the offset of each quantile from the prediction; `None` if `spread` is empty or invalid.
pub(crate) fn decode_spread(spread: &[f32]) -> Option<Quantiles> {
    let offsets = match *spread {
        [deviation] => NORMAL_SCORES.map(|score| score * f64::from(deviation)),
        _ => <[f32; QUANTILE_COUNT]>::try_from(spread).ok()?.map(f64::from),
    };
    (offsets.is_sorted() && offsets.iter().all(|offset| offset.is_finite())).then_some(offsets)
}

/// Builds a column of spreads, in which an empty one is null.
#[derive(Default)]
pub(super) struct SpreadBuilder(ListBuilder<Float32Builder>);

impl SpreadBuilder {
    pub(super) fn push(&mut self, spread: &[f32]) {
        self.0.values().append_slice(spread);
        self.0.append(!spread.is_empty());
    }

    pub(super) fn finish(mut self) -> ArrayRef {
        Arc::new(self.0.finish())
    }
}

/// The spreads of a stored batch, which may lack the column.
pub(super) struct SpreadArray(Option<ListArray>);

impl SpreadArray {
    pub(super) fn from_batch(batch: &RecordBatch) -> Self {
        Self(batch.column_by_name(SPREAD_COLUMN).and_then(|it| it.as_list_opt()).cloned())
    }

    pub(super) fn get_spread(&self, row: usize) -> &[f32] {
        let Some(list) = &self.0 else { return &[] };
        let offsets = list.value_offsets();
        let values = list.values().as_primitive_opt::<Float32Type>();
        values.map_or(&[], |it| &it.values()[offsets[row] as usize..offsets[row + 1] as usize])
    }
}

/// Gives the records of `batch` a null spread if they have no such column, so that they can be
/// merged with records that do.
pub(super) fn add_missing_spreads(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    if batch.column_by_name(SPREAD_COLUMN).is_some() {
        return Ok(batch);
    }
    let spreads = new_null_array(&DataType::new_list(DataType::Float32, true), batch.num_rows());
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns =
        columns.map(|(field, array)| (&**field.name(), array.clone(), field.is_nullable()));
    RecordBatch::try_from_iter_with_nullable(columns.chain([(SPREAD_COLUMN, spreads, true)]))
}
