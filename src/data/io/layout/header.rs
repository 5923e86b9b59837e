//! Finds the header among the metadata rows at the top of a table, and the orientation of its dates.

use itertools::Itertools;

use super::column_names::{is_key_name, normalise_name};
use super::date_column::{DateColumn, find_date_column, list_date_names};
use super::date_header::{DateHeader, find_date_header};
use super::header_rows::{HeaderRows, select_header_rows};
use crate::data::io::parsing::numbers::is_text;
use crate::data::io::source::{SourceFormat, SourceRow, SourceTable, quote_cell};
use crate::error::find_close_name;
use crate::{Error, Result};

pub(super) struct TableHeader {
    /// The name of each column, which may join several rows.
    pub(super) names: SourceRow,
    /// The rows that make up the header, as they are stored.
    pub(super) rows: Vec<SourceRow>,
    /// The line of the first row with values. Rows between the header and it can be metadata.
    pub(super) data_line: u64,
    pub(super) axis: DateAxis,
}

pub(super) enum DateAxis {
    Column(DateColumn),
    /// The index and date of each column of values.
    Header(Vec<(usize, String)>),
}

/// Finds the header in `rows`, which are the first rows of `table`.
pub(super) fn find_header(table: &SourceTable<'_>, rows: &[SourceRow]) -> Result<TableHeader> {
    let options = table.options;
    let rows = &rows[rows.iter().take_while(|row| Some(row.line) < options.header).count()..];
    let date_column = find_date_column(options, rows);
    let searched_count = match options.header {
        _ if options.date.is_some() => 0,
        Some(_) => rows.len().min(1),
        None => date_column.map_or(rows.len(), |found| found.row_index + 1),
    };
    let date_header = find_date_header(rows, searched_count)
        .filter(|header| date_column.is_none_or(|found| has_dates_across(rows, header, found)));
    if let Some(DateHeader { row_index, dates, .. }) = date_header {
        let (names, data_line) = (rows[row_index].clone(), rows[row_index].line + 1);
        let rows = vec![names.clone()];
        return Ok(TableHeader { names, rows, data_line, axis: DateAxis::Header(dates) });
    }
    // Accepting a row that names a date column lets the caller report the first invalid date.
    let find_named_column = || {
        let mut named_rows = rows.iter().enumerate();
        let name = named_rows
            .find_map(|(index, row)| list_date_names(options, row, index).first().copied())?;
        let (column, row_index) = (name.column, name.row_index + 1);
        Some(DateColumn { column, row_index, is_named: true, is_numeric: false })
    };
    let found =
        date_column.or_else(find_named_column).ok_or_else(|| make_no_dates_error(table, rows))?;
    let (above, data_rows) = rows.split_at(found.row_index);
    let candidates = if options.header.is_some() { &above[..above.len().min(1)] } else { above };
    let HeaderRows { mut names, rows } =
        match select_header_rows(options, candidates, data_rows, found.column) {
            Some(header) => header,
            None => make_default_header(table, data_rows, found.column)?,
        };
    let width = data_rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    if table.format == SourceFormat::Workbook {
        names.cells.extend((names.cells.len()..width).map(|_| ""));
    }
    let data_line = data_rows.first().map_or(names.line + 1, |row| row.line);
    Ok(TableHeader { names, rows, data_line, axis: DateAxis::Column(found) })
}

/// Decides between a header of dates and a column of dates, if a table appears to have both.
fn has_dates_across(rows: &[SourceRow], header: &DateHeader, found: DateColumn) -> bool {
    let first_row = &rows[found.row_index];
    let name = normalise_name(rows[header.row_index].get_cell(found.column));
    if !is_text(first_row.get_cell(found.column)) {
        // Months down the side and years across form a grid.
        let is_part_of_year = found.is_numeric && ["month", "quarter", "week"].contains(&&*name);
        return match header.is_ambiguous {
            true => is_key_name(&name),
            false => !found.is_named || is_part_of_year,
        };
    }
    // A table with dates across can have a column for the date of each row's last update.
    let is_leftmost = first_row.iter_cells().take(found.column).all(str::is_empty);
    let is_constant =
        rows[found.row_index..].iter().map(|it| it.get_cell(found.column)).all_equal();
    let is_directly_below = found.row_index <= header.row_index + 2;
    !header.is_ambiguous && (is_constant || (is_directly_below && !is_leftmost && !found.is_named))
}

/// Names the columns of a table that has no header, if it has only a date and a value.
fn make_default_header(
    table: &SourceTable<'_>,
    data_rows: &[SourceRow],
    date_column: usize,
) -> Result<HeaderRows> {
    match data_rows.first() {
        Some(row) if row.cells.len() != 2 || date_column != 0 => Err(table
            .make_cell_error(
                row.get_position(date_column),
                "the data starts with no header above it",
            )
            .with_help("add a row of column names")),
        _ => {
            let names = SourceRow { line: 0, cells: ["date", "value"].into_iter().collect() };
            Ok(HeaderRows { names, rows: Vec::new() })
        }
    }
}

/// Inserts the empty name that R's `write.table` omits above its row numbers.
pub(super) fn insert_row_number_name(rows: &mut [SourceRow]) {
    let [header, data_rows @ ..] = rows else { return };
    let is_numbered = |(row, number): (&SourceRow, u64)| {
        row.cells.len() == header.cells.len() + 1 && row.get_cell(0).parse() == Ok(number)
    };
    if data_rows.len() > 1 && data_rows.iter().zip(1..).all(is_numbered) {
        header.cells = [""].into_iter().chain(&header.cells).collect();
    }
}

fn make_no_dates_error(table: &SourceTable<'_>, rows: &[SourceRow]) -> Error {
    if rows.is_empty() {
        return table.make_read_error("it is empty");
    }
    if let Some(name) = table.options.date.as_ref().and_then(|names| names.first()) {
        let cells = rows.iter().take(20).flat_map(SourceRow::iter_cells);
        let error = Error::input(format!("unknown column `{name}`"));
        return error.with_help(match find_close_name(name, cells) {
            Some(close_name) => format!("did you mean {}?", quote_cell(close_name)),
            None => "set `date` under [data] to the name of the date column".into(),
        });
    }
    table.make_read_error("it has no dates in a column or row beside numbers").with_help(
        "separate columns with commas, semicolons or tabs, and write dates like 2020, 2020Q1, \
         2020-03 or 2020-03-31; if a column contains years or numbered periods, set `date` under \
         [data] to its name",
    )
}
