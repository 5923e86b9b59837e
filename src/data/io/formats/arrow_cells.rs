//! Converts the cells of Arrow arrays to floats and to text.

use arrow_array::Array;
use arrow_array::cast::AsArray;
use arrow_array::types::Float64Type;
use arrow_cast::display::array_value_to_string;
use arrow_schema::{DataType, TimeUnit};
use jiff::Timestamp;
use jiff::tz::Offset;

use crate::data::Frequency;

/// Returns the stored bits of each cell, or `None` unless the type is primitive and at most 64 bits.
pub(crate) fn get_raw_bits(array: &dyn Array) -> Option<Vec<i64>> {
    fn widen_bits<T: arrow_buffer::ArrowNativeType + Into<i64>>(array: &dyn Array) -> Vec<i64> {
        array.to_data().buffer::<T>(0)[..array.len()].iter().map(|&bits| bits.into()).collect()
    }
    match array.data_type().primitive_width()? {
        1 => Some(widen_bits::<i8>(array)),
        2 => Some(widen_bits::<i16>(array)),
        4 => Some(widen_bits::<i32>(array)),
        8 => Some(widen_bits::<i64>(array)),
        _ => None,
    }
}

/// Whether every cell of this type is a number or null.
pub(crate) fn is_numeric_type(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_numeric_type(values),
        _ => data_type.is_numeric() || data_type.is_null(),
    }
}

/// Returns the values of a numeric array with NaN for null, or `None` for any other type.
pub(crate) fn cast_to_floats(array: &dyn Array) -> Option<Vec<f64>> {
    is_numeric_type(array.data_type()).then_some(())?;
    let floats = arrow_cast::cast(array, &DataType::Float64).ok()?;
    let floats = floats.as_primitive::<Float64Type>();
    Some(match floats.null_count() {
        0 => floats.values().to_vec(),
        _ => floats.iter().map(|value| value.unwrap_or(f64::NAN)).collect(),
    })
}

/// Returns the cell at `index` without copying it, or `None` if `array` is not a string array.
pub(crate) fn get_string(array: &dyn Array, index: usize) -> Option<&str> {
    let text = match array.data_type() {
        DataType::Utf8 => array.as_string::<i32>().value(index),
        DataType::LargeUtf8 => array.as_string::<i64>().value(index),
        DataType::Utf8View => array.as_string_view().value(index),
        _ => return None,
    };
    Some(if array.is_null(index) { "" } else { text })
}

/// Formats the cell at `index` as in a CSV file. A cell of an unsupported type becomes the name of
/// that type, which the resulting parse error then quotes.
pub(crate) fn format_cell(array: &dyn Array, index: usize) -> String {
    if let Some(text) = get_string(array, index) {
        return text.into();
    }
    let cell = array.slice(index, 1);
    let get_ticks = || get_raw_bits(&cell).map_or(0, |bits| bits[0]);
    let format_day = |ticks_per_day: i64| {
        let day = get_ticks().div_euclid(ticks_per_day).clamp(i32::MIN.into(), i32::MAX.into());
        Some(Frequency::Daily.format_period(day as i32))
    };
    let display = || array_value_to_string(&cell, 0).ok();
    let text = match array.data_type() {
        data_type if data_type.is_null() || array.is_null(index) => Some(String::new()),
        DataType::Dictionary(..) => {
            let dictionary = cell.as_any_dictionary();
            Some(format_cell(dictionary.values(), dictionary.normalized_keys()[0]))
        }
        DataType::Date32 => format_day(1),
        DataType::Date64 => format_day(86_400_000),
        DataType::Timestamp(unit, zone) => format_timestamp(get_ticks(), *unit, zone.as_deref()),
        data_type if data_type.is_floating() => cast_to_floats(&cell).map(|it| it[0].to_string()),
        // Impala stores text as bytes. Other bytes are written in hexadecimal.
        DataType::Binary | DataType::LargeBinary | DataType::BinaryView => {
            let text = arrow_cast::cast(&cell, &DataType::Utf8).ok().filter(|it| it.is_valid(0));
            text.map(|text| format_cell(&text, 0)).or_else(display)
        }
        data_type if data_type.is_nested() => None,
        _ => display(),
    };
    text.unwrap_or_else(|| array.data_type().to_string())
}

/// Formats a zoned timestamp as its UTC instant followed by the zone in brackets.
fn format_timestamp(ticks: i64, unit: TimeUnit, zone: Option<&str>) -> Option<String> {
    let ticks_per_second = match unit {
        TimeUnit::Second => 1,
        TimeUnit::Millisecond => 1_000,
        TimeUnit::Microsecond => 1_000_000,
        TimeUnit::Nanosecond => 1_000_000_000,
    };
    let instant = Timestamp::from_second(ticks.div_euclid(ticks_per_second)).ok()?;
    Some(match zone {
        Some(zone) => format!("{instant}[{zone}]"),
        None => Offset::UTC.to_datetime(instant).to_string(),
    })
}
