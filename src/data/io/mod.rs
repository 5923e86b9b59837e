//! Reads data sets from files, directories and Arrow record batches.
//!
//! The stages, from the lowest up:
//!
//! 1. `parsing` parses the dates and numbers in single cells.
//! 2. `source` describes an input, and formats the errors that point into it.
//! 3. `formats` presents CSV, workbooks, Parquet and record batches as rows of text.
//! 4. `layout` detects the header and the role of each column from the first rows.
//! 5. `inference` infers the decimal mark, the day order and the frequency.
//! 6. `collection` gathers the values in one pass, and aligns them with the calendar.
//! 7. `table` runs these stages on one input; `directory`, `parts` and `vintages` combine several
//!    files, as `directory_layout` decides.

mod collection;
mod common_calendar;
mod directory;
mod directory_layout;
mod forecasts;
mod formats;
mod frequency_setting;
mod inference;
mod layout;
mod limits;
mod list;
mod location;
mod monash;
mod options;
mod parsing;
mod parts;
mod quantile_columns;
mod source;
mod table;
#[cfg(test)]
mod tests;
mod time_zone_setting;
mod vintages;

use std::path::Path;

use arrow_array::RecordBatch;
use bytes::Bytes;

use self::collection::CellPayload;
pub(crate) use self::collection::find_coarser_frequency;
pub(crate) use self::directory_layout::{is_data_file_name, walk_data_directory};
pub(crate) use self::forecasts::{ForecastFile, ImportedForecasts};
pub use self::frequency_setting::FrequencySetting;
pub(crate) use self::list::{ListCell, read_list};
pub use self::options::{ColumnNames, DecimalMark, MissingMarker, ReadOptions};
pub use self::parsing::periods::parse_period;
use self::source::{SourceContent, SourceTable};
use self::table::read_table;
pub use self::time_zone_setting::TimeZoneSetting;
use super::Dataset;
use crate::{Error, Result};

/// Reads the data file at `path`, or all data files in the directory `path`.
///
/// # Errors
/// If the input cannot be read, is malformed, exceeds a size limit, or is ambiguous under
/// `options`. The error names the position, and the correction or setting that resolves it.
pub fn read_dataset(path: &Path, options: &ReadOptions) -> Result<Dataset> {
    let data = match path.is_dir() {
        true => directory::read_directory(path, options),
        false => read_table(SourceTable::open(path, options)?, CellPayload::Values),
    };
    let data = data.map_err(append_study_file_hint)?;
    Ok(Dataset { source: Some((path.into(), options.clone())), ..data })
}

/// Reads the contents of a data file. The extension of `name` selects the format, and errors
/// quote `name`.
///
/// ```
/// use graveyard::data::{Frequency, ReadOptions, read_dataset_from_bytes};
///
/// let csv = b"date,sales\n2024-01,10\n2024-02,12\n";
/// let data = read_dataset_from_bytes("sales.csv", csv, &ReadOptions::default())?;
/// assert_eq!(data.frequency, Frequency::Monthly);
/// assert_eq!(data.columns[0].series.values(), [10.0, 12.0]);
/// # Ok::<(), graveyard::Error>(())
/// ```
///
/// # Errors
/// As for [`read_dataset`].
pub fn read_dataset_from_bytes(name: &str, bytes: &[u8], options: &ReadOptions) -> Result<Dataset> {
    let content = SourceContent::Memory(Bytes::copy_from_slice(bytes));
    read_table(SourceTable::new(name, content, options), CellPayload::Values)
}

/// Reads Arrow record batches as one table, by the same rules as a Parquet file. Errors quote
/// `name`, and count rows across all batches.
///
/// ```
/// use std::sync::Arc;
///
/// use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
/// use graveyard::data::{Frequency, ReadOptions, read_record_batches};
///
/// let dates: ArrayRef = Arc::new(StringArray::from(vec!["2024Q1", "2024Q2"]));
/// let sales: ArrayRef = Arc::new(Float64Array::from(vec![10.0, 12.0]));
/// let batch = RecordBatch::try_from_iter([("date", dates), ("sales", sales)])?;
/// let data = read_record_batches("sales", &[batch], &ReadOptions::default())?;
/// assert_eq!(data.frequency, Frequency::Quarterly);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If `batches` is empty, if their column names or types differ, and as for [`read_dataset`].
pub fn read_record_batches(
    name: &str,
    batches: &[RecordBatch],
    options: &ReadOptions,
) -> Result<Dataset> {
    let content = SourceContent::Batches(batches.into());
    read_table(SourceTable::new(name, content, options), CellPayload::Values)
}

/// Explains `[data]` to a user who passed a data file instead of a study file.
fn append_study_file_hint(mut error: Error) -> Error {
    if let Error::Input(input) = &mut error
        && let Some(help) = input.help.as_mut().filter(|help| help.contains("[data]"))
    {
        help.push_str("\n[data] is part of a study file, which `graveyard init FILE` writes");
    }
    error
}
