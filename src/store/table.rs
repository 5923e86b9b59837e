//! Tables as CSV files, with one serde struct for each row.
//!
//! A spreadsheet evaluates a cell that starts like a formula. Such text is escaped with a leading
//! apostrophe, which the reader removes.

use std::borrow::Cow;
use std::io::Write;
use std::path::Path;

use csv::StringRecord;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::durable::{self, BoxedError};
use crate::Result;
use crate::error::OnFile;

/// Writes `rows` to `path` atomically, and creates the parent directory if necessary.
///
/// `None` and non-finite numbers are written as empty cells. If `rows` is empty, the file is
/// removed.
///
/// # Errors
/// If `R` does not serialise to named fields, or the file cannot be written.
pub fn write_table<R: Serialize>(path: &Path, rows: impl IntoIterator<Item = R>) -> Result<()> {
    let mut rows = rows.into_iter().map(|row| serialise_row(&row)).peekable();
    let header: Vec<_> = match rows.peek() {
        None => return durable::remove_file_if_exists(path),
        Some(first_row) => first_row.iter().flat_map(Map::keys).cloned().collect(),
    };
    write_records(path, header, rows.map(|row| row.map(Map::into_values)))
}

/// Like [`write_table`], for `rows` whose cells are in the order of `header`. The file is written
/// even if there is no row.
pub(crate) fn write_cells(
    path: &Path,
    header: impl IntoIterator<Item = String>,
    rows: impl Iterator<Item = Vec<Value>>,
) -> Result<()> {
    write_records(path, header, rows.map(Ok))
}

/// Reads the rows of the table at `path`. A missing file has no rows.
///
/// # Errors
/// If the file cannot be read, or a row does not deserialise to `R`.
pub fn read_table<R: DeserializeOwned>(path: &Path) -> Result<Vec<R>> {
    let mut rows = Vec::new();
    scan_table(path, |header, cells| {
        rows.push(cells.deserialize(Some(header)).on_file("read", path)?);
        Ok(())
    })?;
    Ok(rows)
}

/// Calls `visit` with the header and the cells of each row, without loading the whole table.
///
/// # Errors
/// If the file cannot be read or is not valid CSV, or `visit` fails.
pub fn scan_table(
    path: &Path,
    mut visit: impl FnMut(&StringRecord, &StringRecord) -> Result<()>,
) -> Result<()> {
    if !path.exists() {
        return Ok(());
    }
    let mut reader = csv::Reader::from_path(path).on_file("read", path)?;
    let header = reader.headers().on_file("read", path)?.iter().map(unescape_formula).collect();
    let mut cells = StringRecord::new();
    while reader.read_record(&mut cells).on_file("read", path)? {
        if cells.as_slice().contains('\'') {
            cells = cells.iter().map(unescape_formula).collect();
        }
        visit(&header, &cells)?;
    }
    Ok(())
}

fn write_records(
    path: &Path,
    header: impl IntoIterator<Item = String>,
    rows: impl Iterator<Item = Result<impl IntoIterator<Item = Value>, BoxedError>>,
) -> Result<()> {
    let directory = path.parent().unwrap_or(path);
    std::fs::create_dir_all(directory).on_file("create", directory)?;
    durable::write_atomically(path, |file| {
        let mut writer = csv::WriterBuilder::new().buffer_capacity(1 << 16).from_writer(file);
        writer.write_record(header.into_iter().map(|name| escape_formula(&name).into_owned()))?;
        let mut number_buffer = Vec::new();
        for cells in rows {
            for cell in cells? {
                match cell {
                    Value::Null => writer.write_field("")?,
                    Value::String(text) => writer.write_field(&*escape_formula(&text))?,
                    other => {
                        number_buffer.clear();
                        write!(number_buffer, "{other}")?;
                        writer.write_field(&number_buffer)?;
                    }
                }
            }
            writer.write_record(None::<&[u8]>)?;
        }
        Ok(writer.flush()?)
    })
}

/// Serialises through JSON, because the csv crate's serialiser does not distinguish text from
/// numbers.
fn serialise_row(row: &impl Serialize) -> Result<Map<String, Value>, BoxedError> {
    match serde_json::to_value(row)? {
        Value::Object(cells) => Ok(cells),
        _ => Err("a row must have named fields".into()),
    }
}

pub(crate) fn escape_formula(text: &str) -> Cow<'_, str> {
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    let needs_escape = is_formula || text.starts_with(['\'', '\t', '\r']);
    if needs_escape { format!("'{text}").into() } else { text.into() }
}

fn unescape_formula(cell: &str) -> &str {
    cell.strip_prefix('\'').unwrap_or(cell)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Debug, PartialEq, Serialize, Deserialize)]
    struct NamedValue {
        name: String,
        value: Option<f64>,
    }

    fn make_row(name: &str, value: f64) -> NamedValue {
        NamedValue { name: name.into(), value: Some(value) }
    }

    #[test]
    fn formulas_are_escaped_but_negative_numbers_are_not() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("tables/t.csv");
        write_table(&path, [make_row("=1+1", -0.5), make_row("NaN", f64::NAN)]).unwrap();
        assert_eq!(std::fs::read_to_string(path).unwrap(), "name,value\n'=1+1,-0.5\nNaN,\n");
    }

    #[test]
    fn any_text_and_number_read_back_unchanged() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("t.csv");
        let names = ["=1+1", "'quoted", "''", " @x", "-3", "a,\"b\"\nc", "", "007", "\tx"];
        let rows = names.map(|name| make_row(name, 0.1 + 0.2));
        write_table(&path, &rows).unwrap();
        assert_eq!(read_table::<NamedValue>(&path).unwrap(), rows);
    }

    #[test]
    fn a_table_with_no_rows_removes_the_old_file_and_reads_as_empty() {
        let directory = tempfile::tempdir().unwrap();
        let path = directory.path().join("t.csv");
        write_table(&path, [make_row("a", 1.0)]).unwrap();
        write_table::<NamedValue>(&path, []).unwrap();
        assert!(!path.exists());
        assert_eq!(read_table::<NamedValue>(&path).unwrap(), []);
    }
}
