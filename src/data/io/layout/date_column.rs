//! Finds the first row of a table that has a date and a value.

use itertools::Itertools;

use super::column_names::{DateNameRank, is_publication_name, normalise_name, rank_date_name};
use crate::data::io::options::ReadOptions;
use crate::data::io::parsing::date_parts::{parse_period_label, parse_year};
use crate::data::io::parsing::dates::{is_date, is_numeric_time};
use crate::data::io::parsing::numbers::{is_number, is_text, parse_integer};
use crate::data::io::source::{SourceRow, is_unreadable_number};

/// A column of numeric times must start this many rows below its name at most.
const MAX_ROWS_BELOW_NAME: usize = 2;

#[derive(Clone, Copy)]
pub(super) struct DateColumn {
    pub(super) column: usize,
    /// The index of the first row that has a date and a value.
    pub(super) row_index: usize,
    /// Whether a row above gives the column a conventional or the configured name.
    pub(super) is_named: bool,
    /// Whether the column contains numbers such as `1` or `2020.25`.
    pub(super) is_numeric: bool,
}

/// A cell that contains the name of a date column.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct DateName {
    rank: DateNameRank,
    pub(super) column: usize,
    pub(super) row_index: usize,
}

/// Ranks `name` as that of the date column. Only the configured name has a rank, if there is one.
pub(super) fn rank_name(options: &ReadOptions, name: &str) -> Option<DateNameRank> {
    let name = normalise_name(name);
    match options.date.as_ref().and_then(|names| names.first()) {
        Some(configured) => {
            (name == normalise_name(configured)).then_some(DateNameRank::Certain(0))
        }
        None => rank_date_name(&name),
    }
}

/// Returns the best name of a date column in the row at `row_index`, followed by the others.
pub(super) fn list_date_names(
    options: &ReadOptions,
    row: &SourceRow,
    row_index: usize,
) -> Vec<DateName> {
    let cells = row
        .iter_cells()
        .enumerate()
        .filter(|(_, cell)| cell.starts_with(|c: char| !c.is_ascii_digit()));
    let names = cells.filter_map(|(column, name)| {
        Some(DateName { rank: rank_name(options, name)?, column, row_index })
    });
    names.sorted().dedup_by(|a, b| a.rank == b.rank).collect()
}

pub(super) fn find_date_column(options: &ReadOptions, rows: &[SourceRow]) -> Option<DateColumn> {
    let mut names: Vec<DateName> = Vec::new();
    for (row_index, row) in rows.iter().enumerate() {
        if let Some(found) = find_in_row(options, rows, row_index, &names) {
            return Some(found);
        }
        for name in list_date_names(options, row, row_index) {
            names.retain(|other| other.rank != name.rank);
            names.insert(names.partition_point(|other| *other < name), name);
        }
    }
    None
}

/// A date such as `2020` is also a number, so it is accepted only in the first column or below one
/// of `names`.
fn find_in_row(
    options: &ReadOptions,
    rows: &[SourceRow],
    row_index: usize,
    names: &[DateName],
) -> Option<DateColumn> {
    let (row, next_row) = (&rows[row_index], rows.get(row_index + 1));
    let has_dates = |&column: &usize| {
        // A year can be written only beside its first month.
        let continues_year = |next: &SourceRow| {
            next.get_cell(column).is_empty()
                && parse_year(row.get_cell(column)).is_some()
                && parse_period_label(next.get_cell(column + 1)).is_some()
        };
        is_date(row.get_cell(column))
            && next_row.is_none_or(|next| is_date(next.get_cell(column)) || continues_year(next))
    };
    let has_numeric_times = |&column: &usize| {
        let is_time = |row: &SourceRow| {
            let cell = row.get_cell(column);
            is_numeric_time(cell) || (is_date(cell) && is_number(cell))
        };
        is_time(row) && next_row.is_some_and(is_time)
    };
    let get_cell_above = |column| rows[..row_index].last().map_or("", |it| it.get_cell(column));
    let is_unnamed_allowed = options.date.is_none();
    let (certain, ambiguous): (Vec<&DateName>, Vec<_>) = names.iter().partition(|name| {
        matches!(name.rank, DateNameRank::Certain(_)) || is_text(row.get_cell(name.column))
    });
    let text_columns = row.iter_cells().positions(|cell| is_unnamed_allowed && is_text(cell));
    let (observation_columns, publication_columns): (Vec<_>, Vec<_>) = text_columns
        .filter(has_dates)
        .partition(|&column| !is_publication_name(&normalise_name(get_cell_above(column))));
    // Row numbers that reach 1000 are not years.
    let first_column = row.iter_cells().position(|cell| !cell.is_empty()).filter(|&column| {
        is_unnamed_allowed && (parse_integer(get_cell_above(column)).is_none() || row_index < 2)
    });
    let dated_column = (certain.iter().map(|name| name.column))
        .chain(observation_columns)
        .chain(ambiguous.iter().map(|name| name.column))
        .chain(first_column)
        .chain(publication_columns)
        .find(has_dates);
    let numeric_column = || {
        let near_names = names.iter().filter(|it| row_index - it.row_index <= MAX_ROWS_BELOW_NAME);
        let has_decimal_years = |&column: &usize| {
            let years = [Some(row), next_row].map(|row| row?.get_cell(column).parse::<f64>().ok());
            matches!(years, [Some(a @ 1000.0..3000.0), Some(b)] if a < b && b < a + 1.0)
        };
        let mut columns =
            near_names.map(|name| name.column).chain(first_column.filter(has_decimal_years));
        columns.find(has_numeric_times)
    };
    let column = dated_column.or_else(numeric_column)?;
    let is_value = |cell| is_number(cell) || is_unreadable_number(cell);
    let has_value =
        row.iter_cells().enumerate().any(|(other, cell)| other != column && is_value(cell));
    let has_fraction =
        |row: &SourceRow| row.get_cell(column).parse::<f64>().is_ok_and(|time| time.fract() != 0.0);
    has_value.then(|| DateColumn {
        column,
        row_index,
        is_named: names.iter().any(|name| name.column == column),
        is_numeric: dated_column.is_none()
            || has_fraction(row)
            || next_row.is_some_and(has_fraction),
    })
}
