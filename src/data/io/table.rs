//! Reads one table as a data set.

use std::ops::ControlFlow;

use itertools::Itertools;

use super::collection::{CellPayload, CollectionError, collect_series};
use super::formats::list_sheets;
use super::layout::{SkippedRow, TableLayout};
use super::monash::read_monash;
use super::source::{SourceFormat, SourceRow, SourceTable, quote_cell};
use crate::Result;
use crate::data::Dataset;

/// The layout is revised at most this many times.
const MAX_REVISIONS: usize = 4;
/// The rows of one date are added to the sample up to this many cells.
const MAX_ADDED_CELLS: usize = 2_000_000;

/// Reads `table`, and fills its series with the cell values or positions that `payload` selects.
pub(super) fn read_table(table: SourceTable<'_>, mut payload: CellPayload) -> Result<Dataset> {
    if table.format == SourceFormat::Monash {
        return read_monash(&table, payload);
    }
    let replaces_invalid_text = table.format == SourceFormat::Text;
    let table = SourceTable { replaces_invalid_text, ..select_sheet(table)? };
    let mut layout = TableLayout::detect_layout(&table, &[])?;
    let (mut added_rows, mut revision_count) = (Vec::new(), 0);
    loop {
        let mut error = match collect_series(&table, &layout, payload) {
            Ok(data) => return Ok(data),
            Err(error) => error,
        };
        if let CollectionError::RepeatedDate { date_text, otherwise } = error {
            revision_count += 1;
            if revision_count <= MAX_REVISIONS
                && revise_layout(&table, &mut layout, &date_text, &mut added_rows)?
            {
                continue;
            }
            (error, revision_count) = (*otherwise, MAX_REVISIONS);
        }
        match error {
            CollectionError::Input(error) => return Err(error),
            _ => payload = CellPayload::Positions,
        }
    }
}

/// Looks for the reason why a series has two rows with the date cells `date_text`: a key that is
/// constant in the first rows, or a second table below the first. Returns whether it changed `layout`.
fn revise_layout(
    table: &SourceTable<'_>,
    layout: &mut TableLayout,
    date_text: &str,
    added_rows: &mut Vec<SourceRow>,
) -> Result<bool> {
    let (mut cell_count, mut title_line, mut second_table_line) = (0, None, None);
    layout.scan_body(table, &mut |row| {
        let row_text = layout.dates.get_row_text(row);
        if row_text == date_text && cell_count < MAX_ADDED_CELLS {
            cell_count += row.cells.len();
            added_rows.push(row.clone());
        }
        // A header that follows a title starts another table; one that follows data continues it.
        match layout.classify_row(row).filter(|_| row.line > layout.data_line) {
            Some(SkippedRow::RepeatedHeader) => {
                second_table_line = second_table_line.or(title_line)
            }
            Some(SkippedRow::Text)
                if layout.dates.is_across() || !layout.dates.is_valid_row(&row_text) =>
            {
                title_line = title_line.or(Some(row.line));
            }
            _ => title_line = None,
        }
        Ok(ControlFlow::Continue(()))
    })?;
    added_rows.sort_by_key(|row| row.line);
    added_rows.dedup_by_key(|row| row.line);
    let revised = TableLayout::detect_layout(table, added_rows)?;
    if revised.keys.iter().any(|key| layout.keys.iter().all(|old| old.index != key.index)) {
        *layout = revised;
        return Ok(true);
    }
    layout.end_line = second_table_line.or(layout.end_line);
    Ok(second_table_line.is_some())
}

/// Selects the only sheet of a workbook that has time series, unless the options name a sheet.
pub(super) fn select_sheet(table: SourceTable<'_>) -> Result<SourceTable<'_>> {
    if table.format != SourceFormat::Workbook || table.sheet.is_some() {
        return Ok(table);
    }
    let names = list_sheets(&table)?.into_iter();
    let sheets = names.map(|name| SourceTable { sheet: Some(name), ..table.clone() }).collect_vec();
    if let [sheet] = &sheets[..] {
        return Ok(sheet.clone());
    }
    // A sheet with dates but an invalid layout is a candidate, so that its error is not hidden.
    let has_series = |sheet: &&SourceTable<'_>| match TableLayout::detect_layout(sheet, &[]) {
        Ok(layout) => layout.has_time_series,
        Err(_) => TableLayout::count_dates(sheet) > 3,
    };
    match sheets.iter().filter(has_series).at_most_one() {
        Ok(Some(sheet)) => Ok(sheet.clone()),
        Ok(None) => {
            let sheets = sheets.into_iter().rev();
            Ok(sheets.max_by_key(TableLayout::count_dates).unwrap_or(table))
        }
        Err(candidates) => {
            let names =
                candidates.filter_map(|sheet| sheet.sheet.as_deref()).map(quote_cell).join(", ");
            Err(table
                .make_read_error(format!("the sheets {names} all contain series"))
                .with_help("select one with `sheet` under [data]"))
        }
    }
}
