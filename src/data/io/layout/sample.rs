//! The first data rows of a table, from which the roles of its columns are detected.

use foldhash::HashMap;

use super::column_names::{find_column, normalise_name};
use super::date_layout::DateLayout;
use crate::Result;
use crate::data::io::options::ColumnNames;
use crate::data::io::parsing::numbers::parse_with_any_mark;
use crate::data::io::source::{SourceRow, SourceTable, is_unreadable_number};

pub(super) struct TableSample<'a> {
    pub(super) table: &'a SourceTable<'a>,
    pub(super) header: &'a SourceRow,
    pub(super) dates: &'a DateLayout,
    /// The first data rows, followed by any rows that were added from the rest of the table.
    pub(super) rows: Vec<&'a SourceRow>,
    /// The number of `rows` that come from the start of the table.
    pub(super) head_count: usize,
    /// Whether the table has no further rows.
    pub(super) is_complete: bool,
    /// The columns that hold neither dates nor, by their header, the values of a date.
    pub(super) columns: Vec<ColumnProfile>,
}

/// A summary of one column's sampled cells.
pub(super) struct ColumnProfile {
    pub(super) index: usize,
    /// The normalised name.
    pub(super) name: String,
    pub(super) number_count: usize,
    pub(super) text_count: usize,
    pub(super) has_fraction: bool,
    pub(super) has_content: bool,
}

impl ColumnProfile {
    /// Whether over 80% of the non-missing cells are text. With less, the column is numeric and
    /// its text cells are reported as errors.
    pub(super) fn is_text(&self) -> bool {
        self.text_count > 4 * self.number_count
    }
}

impl<'a> TableSample<'a> {
    pub(super) fn new(
        table: &'a SourceTable<'a>,
        header: &'a SourceRow,
        dates: &'a DateLayout,
        [head_rows, added_rows]: [Vec<&'a SourceRow>; 2],
        is_complete: bool,
    ) -> Self {
        let (head_count, rows) = (head_rows.len(), [head_rows, added_rows].concat());
        let labels = dates.header.as_ref().map_or(&[][..], |header| &header.labels);
        let is_date_column = |index: &usize| {
            dates.columns.contains(index) || labels.binary_search_by_key(index, |it| it.0).is_ok()
        };
        let indices = (0..header.cells.len()).filter(|index| !is_date_column(index));
        let columns = indices.map(|index| profile_column(table, header, &rows, index)).collect();
        Self { table, header, dates, rows, head_count, is_complete, columns }
    }

    pub(super) fn get_head_rows(&self) -> &[&'a SourceRow] {
        &self.rows[..self.head_count]
    }

    pub(super) fn iter_cells(&self, column: usize) -> impl Iterator<Item = &'a str> {
        self.rows.iter().map(move |row| row.get_cell(column))
    }

    /// Returns the indices of the columns that a setting names.
    pub(super) fn find_configured_columns(
        &self,
        names: Option<&ColumnNames>,
    ) -> Result<Vec<usize>> {
        names.iter().flat_map(|names| names.iter()).map(|it| find_column(self.header, it)).collect()
    }
}

fn profile_column(
    table: &SourceTable<'_>,
    header: &SourceRow,
    rows: &[&SourceRow],
    index: usize,
) -> ColumnProfile {
    let name = normalise_name(header.get_cell(index));
    let mut profile = ColumnProfile {
        index,
        name,
        number_count: 0,
        text_count: 0,
        has_fraction: false,
        has_content: false,
    };
    for cell in rows.iter().map(|row| row.get_cell(index)).filter(|cell| !cell.is_empty()) {
        profile.has_content = true;
        let fallback = || is_unreadable_number(cell).then_some(0.5);
        match parse_with_any_mark(cell).or_else(fallback) {
            Some(value) if value.is_nan() => {}
            Some(value) => {
                profile.number_count += 1;
                profile.has_fraction |= value.fract() != 0.0;
            }
            None => profile.text_count += usize::from(!table.options.is_missing_marker(cell)),
        }
    }
    profile
}

/// A partition of rows by the cells of some columns.
#[derive(Clone)]
pub(super) struct RowGroups<'a> {
    rows: &'a [&'a SourceRow],
    /// The index of each row's group.
    pub(super) indices: Vec<usize>,
    pub(super) count: usize,
}

impl<'a> RowGroups<'a> {
    pub(super) fn new(rows: &'a [&'a SourceRow], columns: impl IntoIterator<Item = usize>) -> Self {
        let whole = Self { rows, indices: vec![0; rows.len()], count: rows.len().min(1) };
        columns.into_iter().fold(whole, |groups, column| groups.split_by(column))
    }

    pub(super) fn split_by(&self, column: usize) -> Self {
        if self.is_discrete() {
            return self.clone();
        }
        let mut indices_by_key = HashMap::default();
        let keys = self.indices.iter().zip(self.rows.iter().map(|row| row.get_cell(column)));
        let indices = keys.map(|key| {
            let next_index = indices_by_key.len();
            *indices_by_key.entry(key).or_insert(next_index)
        });
        Self { rows: self.rows, indices: indices.collect(), count: indices_by_key.len() }
    }

    /// Whether each row is a group of its own.
    pub(super) fn is_discrete(&self) -> bool {
        self.count == self.rows.len()
    }

    /// Whether `column` is constant within each group.
    pub(super) fn determines(&self, column: usize) -> bool {
        let mut first_cells = vec![None; self.count];
        let mut cells = self.indices.iter().zip(self.rows.iter().map(|row| row.get_cell(column)));
        cells.all(|(&index, cell)| *first_cells[index].get_or_insert(cell) == cell)
    }
}
