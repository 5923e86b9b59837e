//! Reads a small table of text, such as a study's registry of series.

use std::ops::ControlFlow;
use std::path::Path;

use bytes::Bytes;

use super::layout::normalise_name;
use super::options::ReadOptions;
use super::source::{SourceContent, SourceRow, SourceTable, quote_cell};
use crate::Result;

/// A non-empty cell of a known column.
pub(crate) struct ListCell {
    pub(crate) column: &'static str,
    pub(crate) text: String,
    /// The file, line and column, for error messages.
    pub(crate) source_location: String,
}

/// Reads the rows of `bytes` or, if that is `None`, of the file `path`. The header must contain the
/// first of `known_columns`; the others are optional.
pub(crate) fn read_list(
    path: &Path,
    bytes: Option<&'static [u8]>,
    known_columns: &[&'static str],
) -> Result<Vec<Vec<ListCell>>> {
    let options = ReadOptions::default();
    let table = match bytes.map(Bytes::from_static) {
        Some(bytes) => {
            SourceTable::new(&path.to_string_lossy(), SourceContent::Memory(bytes), &options)
        }
        None => SourceTable::open(path, &options)?,
    };
    let required_column = known_columns[0];
    let (mut header, mut rows) = (None::<SourceRow>, Vec::new());
    table.scan_rows(&mut |row| {
        if let Some(header) = &header {
            rows.push(parse_list_row(&table, header, row, known_columns)?);
        } else if row.iter_cells().any(|name| normalise_name(name) == required_column) {
            header = Some(row.clone());
        }
        Ok(ControlFlow::Continue(()))
    })?;
    rows.retain(|row| !row.is_empty());
    if rows.is_empty() {
        let cause = format!("it has no rows below a header with `{required_column}`");
        return Err(table.make_read_error(cause));
    }
    Ok(rows)
}

fn parse_list_row(
    table: &SourceTable<'_>,
    header: &SourceRow,
    row: &SourceRow,
    known_columns: &[&'static str],
) -> Result<Vec<ListCell>> {
    let mut cells = Vec::new();
    for (index, text) in row.iter_cells().enumerate().filter(|(_, text)| !text.is_empty()) {
        let name = normalise_name(header.get_cell(index));
        let is_similar =
            |known: &&&str| strsim::damerau_levenshtein(known, &name) <= known.len() / 3;
        // An unknown column is ignored, unless its name is a likely misspelling of a known one.
        match known_columns.iter().find(is_similar) {
            Some(&column) if column == name => {
                let source_location = table.format_location(row.get_position(index));
                cells.push(ListCell { column, text: text.to_owned(), source_location });
            }
            Some(similar) => {
                let message = format!("unknown column {}", quote_cell(&name));
                return Err(table
                    .make_cell_error(header.get_position(index), message)
                    .with_help(format!("did you mean `{similar}`?")));
            }
            None => {}
        }
    }
    Ok(cells)
}
