//! Repeats a year or a name that a table writes only in the first of its rows.

use itertools::Itertools;

use crate::data::io::parsing::date_parts::parse_year;
use crate::data::io::parsing::numbers::{is_number, is_text};
use crate::data::io::source::SourceRow;

/// Only the leading columns of a table group its rows.
const MAX_MERGED_COLUMNS: usize = 4;

/// Lists the leading columns whose cells appear to be merged downwards in `data_rows`.
pub(super) fn detect_merged_columns(data_rows: &[SourceRow]) -> Vec<usize> {
    let rows = data_rows.iter().filter(|row| row.iter_cells().any(is_number)).collect_vec();
    let iter_cells = |column| rows.iter().map(move |row| row.get_cell(column));
    let is_merged = |&column: &usize| {
        let labels = iter_cells(column).filter(|cell| !cell.is_empty()).collect_vec();
        let is_label = |cell: &&str| is_text(cell) || parse_year(cell).is_some();
        iter_cells(column).next().is_some_and(|cell| !cell.is_empty())
            && 2 * labels.len() <= rows.len()
            && (labels.iter().all(is_label)
                || (labels.len() > 1 && labels.iter().all(|it| it.parse::<u64>().is_ok())))
    };
    let columns =
        (0..MAX_MERGED_COLUMNS).skip_while(|&column| iter_cells(column).all(str::is_empty));
    columns.take_while(is_merged).collect()
}

/// Fills the empty cells of some columns from the rows above.
pub(super) struct MergedCellFiller<'a> {
    columns: &'a [usize],
    labels: Vec<String>,
}

impl<'a> MergedCellFiller<'a> {
    pub(super) fn new(columns: &'a [usize]) -> Self {
        Self { columns, labels: vec![String::new(); columns.len()] }
    }

    pub(super) fn fill_row(&mut self, row: &SourceRow) -> SourceRow {
        let mut cells = row.iter_cells().collect_vec();
        for (&column, label) in self.columns.iter().zip(&mut self.labels) {
            match cells.get_mut(column) {
                Some(cell) if cell.is_empty() => *cell = label,
                Some(cell) => *label = (*cell).to_owned(),
                None => {}
            }
        }
        SourceRow { line: row.line, cells: cells.into_iter().collect() }
    }
}
