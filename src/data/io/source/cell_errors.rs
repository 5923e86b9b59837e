//! Errors for cells that do not contain the expected number or date.

use std::char::REPLACEMENT_CHARACTER;

use super::row::{CellPosition, quote_cell};
use super::table::SourceTable;
use crate::data::io::options::DecimalMark;
use crate::data::io::parsing::numbers::is_number;
use crate::{Error, Result};

/// The text of a workbook's cell whose formula has no stored result.
pub(crate) const UNCALCULATED_FORMULA: &str = "#UNCALCULATED!";

/// Whether `cell` would be a number but for its encoding or an uncalculated formula. Such a cell
/// makes its column one of values, so that reading it reports the cause.
pub(crate) fn is_unreadable_number(cell: &str) -> bool {
    cell == UNCALCULATED_FORMULA
        || (cell.contains(REPLACEMENT_CHARACTER)
            && is_number(&cell.replace(REPLACEMENT_CHARACTER, "")))
}

impl SourceTable<'_> {
    /// Fails if `cell` is an uncalculated formula, or had bytes that are not UTF-8.
    pub(crate) fn check_readable(&self, position: CellPosition, cell: &str) -> Result<()> {
        if cell == UNCALCULATED_FORMULA {
            return Err(self
                .make_cell_error(position, "the formula has no calculated result")
                .with_help(
                    "open the workbook in a spreadsheet program and save it, which calculates its \
                 formulas; or list the other columns in `value` under [data]",
                ));
        }
        let was_replaced = self.replaces_invalid_text && self.options.encoding.is_none();
        match was_replaced && cell.contains(REPLACEMENT_CHARACTER) {
            true => Err(self.make_encoding_error(position)),
            false => Ok(()),
        }
    }

    #[cold]
    pub(crate) fn make_encoding_error(&self, position: CellPosition) -> Error {
        self.make_cell_error(position, "the text is not UTF-8").with_help(
            "save the file as CSV UTF-8, or set its encoding under [data], \
             such as `encoding = \"windows-1252\"`",
        )
    }

    /// Parses the value cell at `position`, and returns NaN for a missing value.
    #[inline]
    pub(crate) fn parse_value(
        &self,
        position: CellPosition,
        cell: &str,
        mark: DecimalMark,
    ) -> Result<f64> {
        mark.parse_number(cell).ok_or_else(|| self.make_number_error(position, cell))
    }

    #[cold]
    pub(crate) fn make_number_error(&self, position: CellPosition, cell: &str) -> Error {
        if let Err(error) = self.check_readable(position, cell) {
            return error;
        }
        let (problem, help) = match is_number(cell) {
            true => (
                "has a different decimal mark from the other values",
                "use one decimal mark throughout",
            ),
            false => (
                "is not a number",
                "correct it; or if it marks a missing value, list it in `na_values` under [data]",
            ),
        };
        self.make_cell_error(position, format!("{} {problem}", quote_cell(cell))).with_help(help)
    }

    #[cold]
    pub(crate) fn make_date_error(&self, position: CellPosition, cell: &str) -> Error {
        if let Err(error) = self.check_readable(position, cell) {
            return error;
        }
        let quoted = quote_cell(cell);
        let (message, help) = match cell.parse::<f64>() {
            _ if cell.is_empty() => ("the date is missing".into(), "add it, or remove the row"),
            Ok(10_000.0..80_000.0) => (
                format!("{quoted} looks like a spreadsheet's serial number, not a date"),
                "format the column as dates, and save the file again",
            ),
            _ => (
                format!("{quoted} is not a date"),
                "write dates like 2020, 2020Q1, 2020-03, 2020-03-31 or 2020-03-31 13:30, \
                 and remove rows such as totals",
            ),
        };
        self.make_cell_error(position, message).with_help(help)
    }
}
