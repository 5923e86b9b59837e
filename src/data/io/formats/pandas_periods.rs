//! Converts pandas' periods, which are stored as counts from 1970, to the times of their starts.

use std::sync::Arc;

use arrow_array::cast::AsArray;
use arrow_array::types::{Int64Type, TimestampSecondType};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_schema::{ArrowError, Field};
use jiff::ToSpan;
use jiff::civil::date;

use crate::data::get_epoch_day;
use crate::data::io::parsing::dates::parse_month_name;

const SECONDS_PER_DAY: i64 = 86_400;
const WEEKDAY_NAMES: [&str; 7] = ["SUN", "MON", "TUE", "WED", "THU", "FRI", "SAT"];

#[derive(Clone, Copy)]
enum PeriodType {
    /// Period 0 starts `offset` months after January 1970.
    Months {
        length: i64,
        offset: i64,
    },
    /// Period 0 starts `offset` seconds after the Unix epoch.
    Seconds {
        length: i64,
        offset: i64,
    },
    BusinessDays,
}

impl PeriodType {
    /// Parses the field's frequency, such as `M`, `Q-DEC` or `15min`. A multiple does not change
    /// the unit that is counted.
    fn from_field(field: &Field) -> Option<Self> {
        let metadata: serde_json::Value =
            serde_json::from_str(field.extension_type_metadata()?).ok()?;
        let name = metadata["freq"].as_str()?.trim_start_matches(|c: char| c.is_ascii_digit());
        let from_seconds = |length| Some(Self::Seconds { length, offset: 0 });
        match name.split_once('-').unwrap_or((name, "")) {
            ("A" | "Y" | "YE", _) => Some(Self::Months { length: 12, offset: 0 }),
            ("Q" | "QE", end) => {
                let last_month = parse_month_name(end).unwrap_or(12);
                Some(Self::Months { length: 3, offset: i64::from(last_month) - 12 })
            }
            ("M" | "ME", _) => Some(Self::Months { length: 1, offset: 0 }),
            ("W", end) => {
                // Week 1 of `W-SUN` starts three days before the epoch.
                let last_day = WEEKDAY_NAMES.iter().position(|name| *name == end).unwrap_or(0);
                let offset = (last_day as i64 - 10) * SECONDS_PER_DAY;
                Some(Self::Seconds { length: 7 * SECONDS_PER_DAY, offset })
            }
            ("B", _) => Some(Self::BusinessDays),
            ("D", _) => from_seconds(SECONDS_PER_DAY),
            ("H" | "h", _) => from_seconds(3_600),
            ("T" | "min", _) => from_seconds(60),
            ("S" | "s", _) => from_seconds(1),
            _ => None,
        }
    }

    /// Returns the Unix time at which the period `ordinal` starts.
    fn get_start_second(self, ordinal: i64) -> Option<i64> {
        match self {
            Self::Months { length, offset } => {
                let count = ordinal.checked_mul(length)?.checked_add(offset)?;
                let day = date(1970, 1, 1).checked_add(0.months().try_months(count).ok()?).ok()?;
                Some(i64::from(get_epoch_day(day)) * SECONDS_PER_DAY)
            }
            Self::Seconds { length, offset } => ordinal.checked_mul(length)?.checked_add(offset),
            Self::BusinessDays => {
                // The epoch is a Thursday, three days after a Monday.
                let count = i64::from(i32::try_from(ordinal).ok()?) + 3;
                Some((count.div_euclid(5) * 7 + count.rem_euclid(5) - 3) * SECONDS_PER_DAY)
            }
        }
    }
}

/// Replaces each column of periods in `batch` by one of timestamps.
pub(super) fn convert_periods(batch: RecordBatch) -> Result<RecordBatch, ArrowError> {
    let is_period = |field: &Arc<Field>| field.extension_type_name() == Some("pandas.period");
    let fields = batch.schema_ref().fields();
    if !fields.iter().any(is_period) {
        return Ok(batch);
    }
    let convert_column = |(field, column): (&Arc<Field>, &ArrayRef)| {
        if !is_period(field) {
            return Ok((field.name().clone(), column.clone()));
        }
        let period_type = PeriodType::from_field(field);
        let Some((period_type, ordinals)) = period_type.zip(column.as_primitive_opt::<Int64Type>())
        else {
            let message = format!("the periods in `{}` have an unknown frequency", field.name());
            return Err(ArrowError::SchemaError(message));
        };
        let starts =
            ordinals.unary_opt::<_, TimestampSecondType>(|it| period_type.get_start_second(it));
        Ok((field.name().clone(), Arc::new(starts) as ArrayRef))
    };
    let columns = fields.iter().zip(batch.columns()).map(convert_column);
    RecordBatch::try_from_iter(columns.collect::<Result<Vec<_>, _>>()?)
}
