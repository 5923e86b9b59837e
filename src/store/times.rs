//! Columns of times, such as `origin` and `target`: dates, timestamps or integers, by calendar.

use std::sync::Arc;

use arrow_array::{ArrayRef, Date32Array, Int64Array, RecordBatch, TimestampMicrosecondArray};

use super::columnar::get_column;
use crate::Result;
use crate::data::{Frequency, Period, TimeType};

/// Parquet has no timestamps in seconds.
const MICROSECONDS_PER_SECOND: i64 = 1_000_000;

/// Builds a column from results of [`Frequency::encode_period`].
pub(super) fn build_time_array(
    time_type: TimeType,
    times: impl IntoIterator<Item = i64>,
) -> ArrayRef {
    let times = times.into_iter();
    match time_type {
        TimeType::Date => Arc::new(Date32Array::from_iter_values(times.map(|day| day as i32))),
        TimeType::Timestamp { zone } => {
            let microseconds = times.map(|second| second * MICROSECONDS_PER_SECOND);
            Arc::new(
                TimestampMicrosecondArray::from_iter_values(microseconds).with_timezone_opt(zone),
            )
        }
        TimeType::Integer => Arc::new(Int64Array::from_iter_values(times)),
    }
}

/// Builds a column of the starts of `periods`.
pub(super) fn build_period_array(
    frequency: Frequency,
    periods: impl Iterator<Item = Period>,
) -> ArrayRef {
    let times = periods.map(|period| frequency.encode_period(period));
    build_time_array(frequency.get_time_type(), times)
}

/// A stored column of times, which is read as periods.
pub(super) struct PeriodColumn {
    frequency: Frequency,
    array: TimeArray,
}

enum TimeArray {
    Dates(Date32Array),
    Timestamps(TimestampMicrosecondArray),
    Integers(Int64Array),
}

impl PeriodColumn {
    /// Fails if the column `name` is absent, or its type is not that of `frequency`.
    pub(super) fn new(batch: &RecordBatch, name: &str, frequency: Frequency) -> Result<Self> {
        let array = match frequency.get_time_type() {
            TimeType::Date => TimeArray::Dates(get_column(batch, name)?),
            TimeType::Timestamp { .. } => TimeArray::Timestamps(get_column(batch, name)?),
            TimeType::Integer => TimeArray::Integers(get_column(batch, name)?),
        };
        Ok(Self { frequency, array })
    }

    pub(super) fn get_period(&self, row: usize) -> Period {
        self.frequency.decode_period(match &self.array {
            TimeArray::Dates(days) => days.value(row).into(),
            TimeArray::Timestamps(times) => times.value(row).div_euclid(MICROSECONDS_PER_SECOND),
            TimeArray::Integers(times) => times.value(row),
        })
    }
}
