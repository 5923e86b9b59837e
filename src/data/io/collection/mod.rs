//! Collects the values of a table into series.

mod alignment;
mod batch;
mod buffer;
mod collector;
mod columns;
mod frequencies;
mod names;
mod payload;
mod revisions;
mod rows;
mod sentinels;
mod summary;
mod text_index;

pub(super) use self::alignment::CollectionError;
use self::collector::SeriesCollector;
pub(crate) use self::frequencies::find_coarser_frequency;
pub(super) use self::names::describe_series;
pub(super) use self::payload::CellPayload;
use self::rows::RowFormat;
pub(super) use self::rows::check_row_width;
use super::formats::batches::HEADER_LINE;
use super::formats::text_blocks::BlockReader;
use super::layout::TableLayout;
use super::source::{SourceContent, SourceFormat, SourceTable};
use crate::data::Dataset;

/// Reads the series of `table`: Arrow data by column, text in parallel blocks, and otherwise or
/// where those methods do not apply, row by row.
pub(super) fn collect_series(
    table: &SourceTable<'_>,
    layout: &TableLayout,
    payload: CellPayload,
) -> Result<Dataset, CollectionError> {
    let (mut collector, format) =
        (SeriesCollector::new(table, layout, payload), RowFormat::new(table, layout)?);
    let is_stateless = layout.merged_columns.is_empty() && layout.end_line.is_none();
    let is_collected = is_stateless
        && match (table.format, &table.content) {
            (SourceFormat::Arrow, _) if layout.header.line == HEADER_LINE => {
                columns::try_collect_columns(&mut collector)?
            }
            (SourceFormat::Text, SourceContent::File(_) | SourceContent::Memory(_)) => {
                BlockReader::open(table)?.is_some_and(|reader| {
                    rows::collect_blocks(&mut collector, &format, reader).is_ok()
                })
            }
            _ => false,
        };
    if !is_collected {
        collector = SeriesCollector::new(table, layout, payload);
        rows::collect_rows(&mut collector, &format)?;
    }
    collector.into_dataset()
}
