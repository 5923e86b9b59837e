//! A row of text cells, which is the common representation of all formats.

use std::ops::ControlFlow;

use csv::StringRecord;

use crate::Result;

const MAX_QUOTED_CHARACTERS: usize = 60;

#[derive(Clone, Copy, Debug)]
pub(crate) struct CellPosition {
    /// One-based.
    pub(crate) line: u64,
    /// Zero-based.
    pub(crate) column: usize,
}

#[derive(Clone, Default)]
pub(crate) struct SourceRow {
    pub(crate) line: u64,
    pub(crate) cells: StringRecord,
}

/// A callback for each row. Returning `Break` ends the scan.
pub(crate) type RowVisitor<'a> = &'a mut dyn FnMut(&SourceRow) -> Result<ControlFlow<()>>;

impl SourceRow {
    /// Returns the trimmed cell at index `column`, or an empty string if the row is too short.
    #[inline]
    pub(crate) fn get_cell(&self, column: usize) -> &str {
        self.cells.get(column).map_or("", trim_cell)
    }

    pub(crate) fn iter_cells(&self) -> impl Iterator<Item = &str> {
        self.cells.iter().map(trim_cell)
    }

    pub(crate) fn is_blank(&self) -> bool {
        self.iter_cells().all(str::is_empty)
    }

    /// Whether the rows have the same cells, apart from empty ones at the end.
    pub(crate) fn has_same_cells(&self, other: &Self) -> bool {
        let mut columns = 0..self.cells.len().max(other.cells.len());
        columns.all(|column| self.get_cell(column) == other.get_cell(column))
    }

    pub(crate) fn get_position(&self, column: usize) -> CellPosition {
        CellPosition { line: self.line, column }
    }
}

/// Removes surrounding whitespace, and the quotes that the CSV parser keeps after a space.
#[inline]
pub(crate) fn trim_cell(cell: &str) -> &str {
    let is_plain = |byte: Option<&u8>| byte.is_none_or(|byte| (b'#'..=b'~').contains(byte));
    if is_plain(cell.as_bytes().first()) && is_plain(cell.as_bytes().last()) {
        return cell;
    }
    let cell = cell
        .trim_matches(|c: char| c.is_whitespace() || matches!(c, '\0' | '\u{200b}' | '\u{feff}'));
    cell.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(cell)
}

/// Quotes `cell` for an error message, truncated and with control characters replaced.
pub(crate) fn quote_cell(cell: &str) -> String {
    let characters = cell.chars().take(MAX_QUOTED_CHARACTERS);
    format!("`{}`", characters.map(|c| if c.is_control() { '�' } else { c }).collect::<String>())
}
