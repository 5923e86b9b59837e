//! A registry: the study's `[[series]]` tables as the rows of a spreadsheet.

use std::path::Path;

use toml::{Table, Value};

use super::builtin;
use super::document::LocateError;
use super::source::Source;
use crate::data::{ListCell, Transform, read_list};
use crate::{Error, Result};

const REGISTRY_COLUMNS: [&str; 7] =
    ["id", "column", "transform", "category", "title", "aliases", "publication_lag"];

/// Reads the registry at `path`, the value of `data.registry`.
pub(super) fn read_registry(source: &Source, path: &str) -> Result<Vec<Table>> {
    let position = source.document.get_position("data.registry");
    let rows = match builtin::find_bundled_file(path).locate_at(&position)? {
        Some(bundled) => {
            read_list(Path::new(bundled.file_name), Some(bundled.bytes), &REGISTRY_COLUMNS)?
        }
        None => read_list(&source.directory.join(path), None, &REGISTRY_COLUMNS)?,
    };
    rows.iter().map(|row| parse_row(row)).collect()
}

fn parse_row(row: &[ListCell]) -> Result<Table> {
    if !row.iter().any(|cell| cell.column == "id") {
        return Err(Error::input("this row has no `id`").with_location(&row[0].source_location));
    }
    let parse_entry = |cell: &ListCell| match parse_cell(cell.column, &cell.text) {
        Ok(value) => Ok((cell.column.to_owned(), value)),
        Err(error) => Err(error.with_location(&cell.source_location)),
    };
    row.iter().map(parse_entry).collect()
}

fn parse_cell(column: &str, text: &str) -> Result<Value> {
    match column {
        "aliases" => Ok(text.split('|').map(str::trim).collect::<Vec<_>>().into()),
        "publication_lag" => text.parse::<u32>().map(Value::from).map_err(|_| {
            Error::input(format!("`publication_lag` must be a non-negative integer; got `{text}`"))
        }),
        "transform" => text.parse::<Transform>().map(|_| text.into()),
        _ => Ok(text.into()),
    }
}
