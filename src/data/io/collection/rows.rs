//! Collects the values of a table from its rows of text.

use std::ops::ControlFlow;
use std::sync::OnceLock;

use rayon::prelude::*;

use super::batch::RowBatch;
use super::collector::SeriesCollector;
use crate::data::io::formats::text::TextDialect;
use crate::data::io::formats::text_blocks::{BlockReader, TextBlock};
use crate::data::io::inference::infer_decimal_mark;
use crate::data::io::layout::{SkippedRow, TableLayout, join_cells};
use crate::data::io::options::DecimalMark;
use crate::data::io::source::{
    SourceFormat, SourceRow, SourceTable, is_unreadable_number, quote_cell,
};
use crate::{Error, Result};

const VALUES_PER_BATCH: usize = 1 << 16;
const BLOCKS_PER_THREAD: usize = 4;

/// The properties of a table's text that every batch shares.
pub(super) struct RowFormat {
    /// Inferred when a cell first needs it, so that a file of integers is not scanned twice.
    /// `None` if it is ambiguous.
    mark: OnceLock<Option<DecimalMark>>,
    /// Whether spaces separate the cells, so that an empty cell would shift those after it.
    needs_full_rows: bool,
}

impl RowFormat {
    pub(super) fn new(table: &SourceTable<'_>, layout: &TableLayout) -> Result<Self> {
        let needs_full_rows = table.format == SourceFormat::Text
            && layout.dates.header.is_none()
            && TextDialect::detect_dialect(table)?.separator == b' ';
        Ok(Self { mark: OnceLock::new(), needs_full_rows })
    }

    #[inline]
    fn get_mark(&self, collector: &SeriesCollector<'_>, cell: &str) -> Result<DecimalMark> {
        if let Some(&Some(mark)) = self.mark.get() {
            return Ok(mark);
        }
        let is_missing = || DecimalMark::Point.parse_number(cell).is_some_and(f64::is_nan);
        if !cell.bytes().any(|byte| byte == b'.' || byte == b',') || is_missing() {
            return Ok(DecimalMark::Point);
        }
        let SeriesCollector { table, layout, .. } = collector;
        let infer_mark = || {
            let columns: Vec<_> = layout.value_columns.iter().map(|it| it.index).collect();
            infer_decimal_mark(table, layout.data_line - 1, &columns)
        };
        self.mark.get_or_init(|| infer_mark().ok()).map_or_else(infer_mark, Ok)
    }
}

/// Adds the rows in order, on one thread.
pub(super) fn collect_rows(collector: &mut SeriesCollector<'_>, format: &RowFormat) -> Result<()> {
    let (table, layout) = (collector.table, collector.layout);
    let mut parser = RowParser::default();
    layout.scan_body(table, &mut |row| {
        parser.parse_row(collector, format, row)?;
        if parser.batch.values.len() >= VALUES_PER_BATCH {
            collector.add_batch(std::mem::take(&mut parser.batch))?;
        }
        Ok(ControlFlow::Continue(()))
    })?;
    collector.add_batch(parser.batch)
}

/// Parses blocks of rows in parallel, and adds them in order. After an error, [`collect_rows`] must
/// decide whether the table is invalid, since a block can end inside a quoted cell.
pub(super) fn collect_blocks(
    collector: &mut SeriesCollector<'_>,
    format: &RowFormat,
    mut reader: BlockReader<'_>,
) -> Result<()> {
    let block_count = BLOCKS_PER_THREAD * rayon::current_num_threads();
    let mut blocks = reader.read_blocks(block_count)?;
    while !blocks.is_empty() {
        let parse_block = |block: TextBlock| {
            let mut parser = RowParser::default();
            block.scan_rows(collector.table, &mut |row| {
                if row.line > collector.layout.header.line {
                    parser.parse_row(collector, format, row)?;
                }
                Ok(ControlFlow::Continue(()))
            })?;
            Ok(parser.batch)
        };
        let is_last = blocks.len() < block_count;
        let parse_blocks = || blocks.into_par_iter().map(parse_block).collect::<Result<Vec<_>>>();
        let (next_blocks, batches) = match is_last {
            true => (Ok(Vec::new()), parse_blocks()),
            false => rayon::join(|| reader.read_blocks(block_count), parse_blocks),
        };
        batches?.into_iter().try_for_each(|batch| collector.add_batch(batch))?;
        blocks = next_blocks?;
    }
    Ok(())
}

#[derive(Default)]
struct RowParser {
    batch: RowBatch,
    /// Reused for joining cells.
    text: String,
}

impl RowParser {
    #[inline]
    fn parse_row(
        &mut self,
        collector: &SeriesCollector<'_>,
        format: &RowFormat,
        row: &SourceRow,
    ) -> Result<()> {
        let (SeriesCollector { table, layout, .. }, Self { batch, text }) = (collector, self);
        let date_text = get_joined_cells(row, &layout.dates.columns, text);
        let known_id = batch.dates.find_id(&collector.date_texts, date_text);
        let is_dated = known_id.is_some() || layout.dates.is_valid_row(date_text);
        if !is_dated || layout.dates.is_across() {
            if let Some(kind) = layout.classify_row(row) {
                batch.summary_row_count += u64::from(kind == SkippedRow::Summary);
                return Ok(());
            } else if !is_dated {
                return Err(layout.make_date_error(table, row));
            }
        }
        let date_id = known_id
            .unwrap_or_else(|| batch.dates.push_text(&collector.date_texts, date_text, row.line));
        if row.cells.len() != layout.header.cells.len() && table.format != SourceFormat::Workbook {
            check_row_width(table, &layout.header, row)?;
            if format.needs_full_rows {
                return Err(make_short_row_error(table, &layout.header, row));
            }
        }
        let key_text = get_joined_cells(row, &collector.key_text_columns, text);
        let key_id = (batch.keys.find_id(&collector.key_texts, key_text))
            .unwrap_or_else(|| batch.keys.push_text(&collector.key_texts, key_text, row.line));
        batch.rows.push((key_id, date_id));
        for (offset, column) in layout.value_columns.iter().enumerate() {
            let (cell, position) = (row.get_cell(column.index), row.get_position(column.index));
            let value = match format.get_mark(collector, cell)?.parse_number(cell) {
                Some(value) => value,
                None if table.options.is_missing_marker(cell) => f64::NAN,
                None if column.is_confirmed || is_unreadable_number(cell) => {
                    return Err(table.make_number_error(position, cell));
                }
                None => {
                    let make_error = || table.make_number_error(position, cell);
                    batch.deferred_errors.entry(offset).or_insert_with(make_error);
                    f64::NAN
                }
            };
            batch.values.push(collector.payload.encode_cell(value, position));
        }
        Ok(())
    }
}

/// Returns the cells of `columns` as one text, which is built in `buffer` if there are several.
#[inline]
fn get_joined_cells<'a>(row: &'a SourceRow, columns: &[usize], buffer: &'a mut String) -> &'a str {
    if let &[column] = columns {
        return row.get_cell(column);
    }
    join_cells(columns, |column| row.get_cell(column), buffer);
    buffer
}

#[cold]
fn make_short_row_error(table: &SourceTable<'_>, header: &SourceRow, row: &SourceRow) -> Error {
    let (actual, expected) = (row.cells.len(), header.cells.len());
    let message = format!("spaces separate {actual} cells here, but {expected} in the header");
    table.make_cell_error(row.get_position(0), message).with_help(
        "write a missing value as `NA` and names without spaces, or separate the cells with commas",
    )
}

/// Fails if `row` has a non-empty cell beyond the last column of `header`.
pub(crate) fn check_row_width(
    table: &SourceTable<'_>,
    header: &SourceRow,
    row: &SourceRow,
) -> Result<()> {
    let mut extra_columns = header.cells.len()..row.cells.len();
    let Some(column) = extra_columns.find(|&column| !row.get_cell(column).is_empty()) else {
        return Ok(());
    };
    let message =
        format!("{} is beyond the header's last column", quote_cell(row.get_cell(column)));
    Err(table
        .make_cell_error(row.get_position(column), message)
        .with_help("name the column, or quote the numbers and names that contain a comma"))
}
