//! Selects the rows that name the columns, among the rows above the data.

use itertools::Itertools;

use super::column_names::{is_annotation_row, normalise_name};
use super::date_column::rank_name;
use crate::data::io::options::ReadOptions;
use crate::data::io::parsing::dates::is_date;
use crate::data::io::parsing::numbers::{is_number, is_text};
use crate::data::io::source::SourceRow;

/// The labels of metadata rows that identify each series, in ascending priority.
const NAME_ROW_LABELS: [&str; 9] = [
    "description",
    "name",
    "title",
    "libellé",
    "code",
    "mnemonic",
    "series_code",
    "series_id",
    "cdid",
];
/// The labels of metadata rows that do not identify a series contain one of these.
const METADATA_WORDS: [&str; 7] =
    ["unit", "einheit", "source", "frequency", "note", "update", "release"];
/// Names are joined from at most this many rows above and below the main one.
const MAX_JOINED_DISTANCE: usize = 4;
const MAX_SAMPLED_ROWS: usize = 200;

pub(super) struct HeaderRows {
    pub(super) names: SourceRow,
    pub(super) rows: Vec<SourceRow>,
}

/// Selects the row of `candidates` with the most distinct names, which excludes titles, group
/// labels and units. If its names do not tell the columns apart, adjacent rows are joined to it.
pub(super) fn select_header_rows(
    options: &ReadOptions,
    candidates: &[SourceRow],
    data_rows: &[SourceRow],
    date_column: usize,
) -> Option<HeaderRows> {
    let data_rows = &data_rows[..data_rows.len().min(MAX_SAMPLED_ROWS)];
    let width = data_rows.iter().map(|row| row.cells.len()).max().unwrap_or(usize::MAX);
    let has_date_name = |row: &SourceRow| rank_name(options, row.get_cell(date_column)).is_some();
    let candidates = candidates
        .iter()
        .filter(|row| !is_annotation_row(row, date_column) && !is_date(row.get_cell(date_column)))
        .collect_vec();
    let scores = candidates.iter().enumerate().map(|(index, row)| {
        let (name_count, label_rank, text_count) =
            score_row(row, date_column, width, has_date_name(row));
        // A row of units follows the names, whereas a labelled note precedes them.
        let order = if row.get_cell(date_column).is_empty() { usize::MAX - index } else { index };
        (name_count, label_rank, text_count, order)
    });
    let main_index = scores.position_max()?;
    let main_row = candidates[main_index];
    let has_numbers = |&column: &usize| {
        column != date_column && data_rows.iter().any(|row| is_number(row.get_cell(column)))
    };
    let value_columns =
        (0..if data_rows.is_empty() { 0 } else { width }).filter(has_numbers).collect_vec();
    let (rows, value_names) = join_rows(&candidates, main_index, &value_columns);
    let mut names = main_row.iter_cells().map(String::from).collect_vec();
    names.resize(rows.iter().map(|row| row.cells.len()).max().unwrap_or(0), String::new());
    // pandas writes the names of the index in a row of their own.
    if let Some(index_row) = candidates[main_index..].iter().find(|row| has_date_name(row)) {
        for (column, name) in names.iter_mut().enumerate() {
            if name.is_empty() || column == date_column {
                *name = index_row.get_cell(column).into();
            }
        }
    }
    for (&column, name) in value_columns.iter().zip(value_names) {
        if column < names.len() && !name.is_empty() {
            names[column] = name;
        }
    }
    let names = SourceRow { line: main_row.line, cells: names.into_iter().collect() };
    Some(HeaderRows { names, rows: rows.into_iter().cloned().collect() })
}

/// Returns the number of distinct names in `row`, the rank of its label, and the number of names
/// that are not numbers.
fn score_row(
    row: &SourceRow,
    date_column: usize,
    width: usize,
    has_date_name: bool,
) -> (Option<usize>, usize, usize) {
    let label = normalise_name(row.get_cell(date_column));
    // Dates and numbers are names only below the name of the date column or an empty cell.
    let is_unlabelled = has_date_name || label.is_empty();
    let is_name = |&(column, name): &(usize, &str)| {
        column != date_column
            && !name.is_empty()
            && (is_unlabelled || !(is_text(name) && is_date(name)))
    };
    let cells = row.iter_cells().take(width).enumerate();
    let names = cells.filter(is_name).map(|(_, name)| name).unique().collect_vec();
    let text_count = names.iter().filter(|name| !is_number(name)).count();
    let label_rank = match NAME_ROW_LABELS.iter().position(|known| *known == label) {
        _ if has_date_name => usize::MAX,
        Some(index) => 3 + index,
        None if label.is_empty() => 2,
        None => usize::from(!METADATA_WORDS.iter().any(|word| label.contains(word))),
    };
    ((text_count > 0 || is_unlabelled).then_some(names.len()), label_rank, text_count)
}

/// Adds the nearest rows to the one at `main_index` until each of `columns` has its own name.
/// Returns the rows and the names.
fn join_rows<'a>(
    candidates: &[&'a SourceRow],
    main_index: usize,
    columns: &[usize],
) -> (Vec<&'a SourceRow>, Vec<String>) {
    let count_names = |names: &[String]| names.iter().filter(|it| !it.is_empty()).unique().count();
    let mut rows = vec![candidates[main_index]];
    let mut names = join_names(&rows, columns, false);
    let indices = (0..candidates.len())
        .filter(|&index| (1..=MAX_JOINED_DISTANCE).contains(&index.abs_diff(main_index)));
    for index in indices.sorted_by_key(|index| index.abs_diff(main_index)) {
        let row = candidates[index];
        if count_names(&names) == columns.len() {
            break;
        } else if !columns.iter().any(|&column| is_text(row.get_cell(column))) {
            continue;
        }
        let extended =
            rows.iter().copied().chain([row]).sorted_by_key(|row| row.line).collect_vec();
        for has_merged_cells in [false, true] {
            let joined = join_names(&extended, columns, has_merged_cells);
            if count_names(&joined) > count_names(&names) {
                (rows, names) = (extended.clone(), joined);
            }
        }
    }
    (rows, names)
}

/// Joins the cells of each of `columns`. With `has_merged_cells`, an empty cell above a name
/// repeats the cell to its left.
fn join_names(rows: &[&SourceRow], columns: &[usize], has_merged_cells: bool) -> Vec<String> {
    let mut cells = vec![""; rows.len()];
    let join_column = |&column: &usize| {
        let has_name = rows.last().is_some_and(|row| !row.get_cell(column).is_empty());
        for (cell, row) in cells.iter_mut().zip(rows) {
            if !(has_merged_cells && has_name && row.get_cell(column).is_empty()) {
                *cell = row.get_cell(column);
            }
        }
        cells.iter().filter(|cell| !cell.is_empty()).join("/")
    };
    columns.iter().map(join_column).collect()
}
