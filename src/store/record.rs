//! The rows of a checkpoint: the outcome of one fit for one series and origin.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use arrow_array::builder::{FixedSizeBinaryBuilder, Float64Builder, Int32Builder, ListBuilder};
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_array::{
    ArrayRef, BooleanArray, FixedSizeBinaryArray, Float64Array, Int64Array, ListArray, RecordBatch,
    StringArray,
};
use arrow_schema::ArrowError;
use arrow_select::filter::filter_record_batch;
use foldhash::{HashMap, HashSet};
use serde::{Deserialize, Serialize};

use super::columnar::get_column;
use super::spread::{SPREAD_COLUMN, SpreadArray, SpreadBuilder};
use super::times::build_period_array;
use crate::data::{Frequency, Period};
use crate::{Error, Result};

/// The hash of all inputs of a forecast.
pub(crate) type ForecastKey = u128;

/// The status of a forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ForecastStatus {
    /// The fit produced a prediction.
    Ok,
    /// The fit returned an error, panicked or produced a non-finite prediction.
    Failed,
    /// The model was not applicable, for example because the history was too short.
    Skipped,
    /// An unfinished run has not computed it yet. Checkpoints never have this status.
    Missing,
}

impl ForecastStatus {
    /// Its name in the stored files.
    pub fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Missing => "missing",
        }
    }

    #[inline]
    pub(super) fn from_name(name: &str) -> Self {
        let stored = [Self::Ok, Self::Failed, Self::Skipped];
        stored.into_iter().find(|status| status.name() == name).unwrap_or(Self::Missing)
    }
}

impl fmt::Display for ForecastStatus {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The result of a fit for one series and origin.
#[derive(Clone, Debug)]
pub(crate) struct FitOutcome<'a> {
    pub(crate) status: ForecastStatus,
    /// Whether the fit failed in a way that is retried on resume.
    pub(crate) is_transient: bool,
    /// One for each horizon if `status` is `Ok`, and otherwise empty.
    pub(crate) predictions: Cow<'a, [f64]>,
    /// The [spreads](super::spread) of the predictions, concatenated; empty without a distribution.
    pub(crate) spreads: Cow<'a, [f32]>,
    /// The selected specification, or the reason for a failure or a skip.
    pub(crate) detail: Cow<'a, str>,
    pub(crate) seconds: f64,
    pub(crate) parameter_count: usize,
}

impl FitOutcome<'_> {
    pub(crate) fn without_predictions(status: ForecastStatus, reason: String) -> Self {
        Self {
            status,
            is_transient: false,
            predictions: Cow::default(),
            spreads: Cow::default(),
            detail: reason.into(),
            seconds: 0.0,
            parameter_count: 0,
        }
    }

    /// Returns the spread of the prediction at `index`; empty if there is none.
    pub(crate) fn get_spread(&self, index: usize) -> &[f32] {
        let length = self.spreads.len().checked_div(self.predictions.len()).unwrap_or(0);
        &self.spreads[index * length..][..length]
    }
}

/// An outcome, with its key and the labels that make a checkpoint self-describing.
pub(crate) struct CheckpointRecord<'a> {
    pub(crate) key: ForecastKey,
    pub(crate) series: &'a str,
    pub(crate) model: &'a str,
    pub(crate) frequency: Frequency,
    pub(crate) origin: Period,
    pub(crate) horizons: &'a [usize],
    pub(crate) seed: u32,
    pub(crate) outcome: FitOutcome<'static>,
}

pub(super) const DICTIONARY_COLUMNS: [&str; 6] =
    ["series", "model", "origin", "status", "detail", "parameters"];

/// `records` must not be empty, and must share a frequency.
pub(super) fn build_record_batch(
    records: &[&CheckpointRecord<'_>],
) -> Result<RecordBatch, ArrowError> {
    let mut keys =
        FixedSizeBinaryBuilder::with_capacity(records.len(), size_of::<ForecastKey>() as i32);
    let mut horizons = ListBuilder::new(Int32Builder::new());
    let mut predictions = ListBuilder::new(Float64Builder::new());
    let mut spreads = SpreadBuilder::default();
    for record in records {
        spreads.push(&record.outcome.spreads);
        keys.append_value(record.key.to_be_bytes())?;
        horizons.append_value(record.horizons.iter().map(|&horizon| Some(horizon as i32)));
        predictions.values().append_slice(&record.outcome.predictions);
        predictions.append(true);
    }
    let iter_records = || records.iter();
    let build_strings = |get_field: for<'r> fn(&'r CheckpointRecord<'_>) -> &'r str| {
        Arc::new(StringArray::from_iter_values(iter_records().map(|record| get_field(record))))
            as ArrayRef
    };
    let build_integers = |get_field: fn(&CheckpointRecord<'_>) -> i64| {
        Arc::new(Int64Array::from_iter_values(iter_records().map(|record| get_field(record))))
            as ArrayRef
    };
    let columns = [
        ("key", Arc::new(keys.finish()) as ArrayRef),
        ("series", build_strings(|record| record.series)),
        ("model", build_strings(|record| record.model)),
        (
            "origin",
            build_period_array(records[0].frequency, iter_records().map(|record| record.origin)),
        ),
        ("horizons", Arc::new(horizons.finish())),
        ("predictions", Arc::new(predictions.finish())),
        ("status", build_strings(|record| record.outcome.status.name())),
        (
            "transient",
            Arc::new(
                iter_records()
                    .map(|record| Some(record.outcome.is_transient))
                    .collect::<BooleanArray>(),
            ),
        ),
        ("detail", build_strings(|record| &record.outcome.detail)),
        (
            "fit_seconds",
            Arc::new(Float64Array::from_iter_values(
                iter_records().map(|record| record.outcome.seconds),
            )),
        ),
        ("parameters", build_integers(|record| record.outcome.parameter_count as i64)),
        ("seed", build_integers(|record| record.seed.into())),
    ];
    let columns = columns.into_iter().map(|(name, array)| (name, array, false));
    RecordBatch::try_from_iter_with_nullable(columns.chain([(
        SPREAD_COLUMN,
        spreads.finish(),
        true,
    )]))
}

fn read_keys(batch: &RecordBatch) -> Result<Vec<ForecastKey>> {
    let keys: FixedSizeBinaryArray = get_column(batch, "key")?;
    Ok(keys
        .value_data()
        .as_chunks()
        .0
        .iter()
        .map(|&bytes| ForecastKey::from_be_bytes(bytes))
        .collect())
}

/// Returns the records of `batch` whose keys are in `retained_keys`, and adds the forecasts of the
/// other records to `obsolete_counts`, by model.
pub(super) fn filter_records(
    batch: &RecordBatch,
    retained_keys: &HashSet<ForecastKey>,
    obsolete_counts: &mut BTreeMap<String, usize>,
) -> Result<RecordBatch> {
    let (models, horizons): (StringArray, ListArray) =
        (get_column(batch, "model")?, get_column(batch, "horizons")?);
    let is_retained: Vec<bool> =
        read_keys(batch)?.iter().map(|key| retained_keys.contains(key)).collect();
    for row in (0..is_retained.len()).filter(|&row| !is_retained[row]) {
        *obsolete_counts.entry(models.value(row).to_owned()).or_default() +=
            horizons.value_length(row) as usize;
    }
    filter_record_batch(batch, &is_retained.into()).map_err(Error::failed)
}

/// The stored outcomes of some series, by key.
#[derive(Default)]
pub(crate) struct StoredOutcomes {
    batches: Vec<OutcomeArrays>,
    /// The batch index and row index of each key.
    positions: HashMap<ForecastKey, (u32, u32)>,
}

struct OutcomeArrays {
    predictions: ListArray,
    spreads: SpreadArray,
    status: StringArray,
    transient: BooleanArray,
    detail: StringArray,
    seconds: Float64Array,
    parameters: Int64Array,
}

impl StoredOutcomes {
    pub(super) const COLUMNS: [&'static str; 8] = [
        "key",
        "predictions",
        "status",
        "transient",
        "detail",
        "fit_seconds",
        "parameters",
        SPREAD_COLUMN,
    ];

    pub(super) fn add_batch(&mut self, batch: &RecordBatch) -> Result<()> {
        let outcomes = OutcomeArrays {
            predictions: get_column(batch, "predictions")?,
            spreads: SpreadArray::from_batch(batch),
            status: get_column(batch, "status")?,
            transient: get_column(batch, "transient")?,
            detail: get_column(batch, "detail")?,
            seconds: get_column(batch, "fit_seconds")?,
            parameters: get_column(batch, "parameters")?,
        };
        self.positions.reserve(batch.num_rows());
        for (row, key) in read_keys(batch)?.into_iter().enumerate() {
            let position = (self.batches.len() as u32, row as u32);
            // The result of a retry replaces a transient failure, in either order of reading.
            if outcomes.transient.value(row) {
                self.positions.entry(key).or_insert(position);
            } else {
                self.positions.insert(key, position);
            }
        }
        self.batches.push(outcomes);
        Ok(())
    }

    pub(crate) fn get(&self, key: ForecastKey) -> Option<FitOutcome<'_>> {
        let &(batch, row) = self.positions.get(&key)?;
        let (stored, row) = (&self.batches[batch as usize], row as usize);
        let offsets = stored.predictions.value_offsets();
        let predictions = stored.predictions.values().as_primitive::<Float64Type>().values();
        Some(FitOutcome {
            status: ForecastStatus::from_name(stored.status.value(row)),
            is_transient: stored.transient.value(row),
            predictions: predictions[offsets[row] as usize..offsets[row + 1] as usize].into(),
            spreads: stored.spreads.get_spread(row).into(),
            detail: stored.detail.value(row).into(),
            seconds: stored.seconds.value(row),
            parameter_count: stored.parameters.value(row) as usize,
        })
    }

    /// Returns the outcome for `key`, unless it is a transient failure.
    pub(crate) fn get_final_outcome(&self, key: ForecastKey) -> Option<FitOutcome<'_>> {
        self.get(key).filter(|outcome| !outcome.is_transient)
    }
}
