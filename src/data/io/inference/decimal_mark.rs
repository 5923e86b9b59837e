//! Infers the decimal mark of a table.

use std::ops::ControlFlow;

use crate::Result;
use crate::data::io::formats::text::TextDialect;
use crate::data::io::options::DecimalMark::{self, Comma, Point};
use crate::data::io::source::{SourceFormat, SourceTable, quote_cell};

/// After this many rows whose numbers are all valid with a decimal point, the default is accepted.
const MAX_DEFAULT_ROWS: u64 = 20_000;

/// Returns the configured mark, or that of the first unambiguous number in `value_columns` below
/// `header_line`.
pub(crate) fn infer_decimal_mark(
    table: &SourceTable<'_>,
    header_line: u64,
    value_columns: &[usize],
) -> Result<DecimalMark> {
    if let Some(mark) = table.options.decimal {
        return Ok(mark);
    }
    // `1.234` is not ambiguous in a binary format, or if commas or spaces separate the cells.
    let defaults_to_point = table.format != SourceFormat::Text
        || b", ".contains(&TextDialect::detect_dialect(table)?.separator);
    let (mut mark, mut ambiguity) = (None, None);
    let mut default_row_count = 0;
    table.scan_rows(&mut |row| {
        let has_point = value_columns.iter().any(|&column| row.get_cell(column).contains('.'));
        default_row_count += u64::from(defaults_to_point && has_point && ambiguity.is_none());
        if default_row_count > MAX_DEFAULT_ROWS {
            return Ok(ControlFlow::Break(()));
        }
        for &column in value_columns.iter().filter(|_| row.line > header_line) {
            let cell = row.get_cell(column);
            if !cell.contains(['.', ',']) {
                continue;
            }
            match (Point.parse_number(cell), Comma.parse_number(cell)) {
                (Some(_), None) => mark = Some(Point),
                (None, Some(_)) => mark = Some(Comma),
                (Some(with_point), Some(with_comma))
                    if ambiguity.is_none() && !with_point.is_nan() =>
                {
                    ambiguity = (!defaults_to_point || cell.contains(',')).then(|| {
                        let message =
                            format!("{} may be {with_point} or {with_comma}", quote_cell(cell));
                        table.make_cell_error(row.get_position(column), message)
                    });
                }
                _ => {}
            }
            if mark.is_some() {
                return Ok(ControlFlow::Break(()));
            }
        }
        Ok(ControlFlow::Continue(()))
    })?;
    match (mark, ambiguity) {
        (None, Some(error)) => Err(error.with_help(
            "no other number determines the decimal mark: \
             set `decimal = \".\"` or `decimal = \",\"` under [data]",
        )),
        _ => Ok(mark.unwrap_or(Point)),
    }
}
