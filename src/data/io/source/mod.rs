//! An input table, its rows, and the errors that point into it.

mod cell_errors;
mod parts;
mod row;
mod table;

pub(super) use cell_errors::{UNCALCULATED_FORMULA, is_unreadable_number};
pub(super) use parts::{TablePart, TableParts};
pub(super) use row::{CellPosition, RowVisitor, SourceRow, quote_cell, trim_cell};
pub(super) use table::{
    COMPOUND_FILE_SIGNATURE, SeekableReader, SourceContent, SourceFormat, SourceTable,
};
