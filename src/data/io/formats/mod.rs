//! Presents each file format as rows of text.

pub(super) mod arrow_cells;
pub(super) mod batches;
mod pandas_periods;
mod row_limit;
pub(super) mod text;
pub(super) mod text_blocks;
mod workbook;

use std::ops::ControlFlow;

pub(super) use self::workbook::list_sheets;
use super::source::{RowVisitor, SourceContent, SourceFormat, SourceRow, SourceTable, TableParts};
use crate::Result;

const MAX_HEAD_ROWS: usize = 20_000;
const MAX_HEAD_CELLS: usize = 500_000;
const MAX_HEAD_BYTES: usize = 128_000_000;
/// Overrides [`MAX_HEAD_CELLS`], so that the head of a very wide file extends past its metadata.
const MIN_HEAD_ROWS: usize = 50;

/// The first rows of a table, from which its layout is detected.
pub(super) struct TableHead {
    pub(super) rows: Vec<SourceRow>,
    /// Whether the table has no further rows.
    pub(super) is_complete: bool,
}

impl SourceTable<'_> {
    /// Calls `visit` with each non-blank row, in order.
    pub(super) fn scan_rows(&self, visit: RowVisitor<'_>) -> Result<()> {
        if let SourceContent::Parts(parts) = &self.content {
            return self.scan_parts(parts, visit);
        }
        match self.format {
            SourceFormat::Text | SourceFormat::Monash => text::scan_rows(self, visit),
            SourceFormat::Workbook => workbook::scan_rows(self, visit),
            SourceFormat::Arrow => batches::scan_rows(self, visit),
        }
    }

    /// Scans the parts in turn, and appends the partition columns to their rows. The header of
    /// each part is a row too.
    fn scan_parts(&self, parts: &TableParts, visit: RowVisitor<'_>) -> Result<()> {
        let (mut extended, mut flow) = (SourceRow::default(), ControlFlow::Continue(()));
        for part in &parts.parts {
            let mut header_length = None;
            self.get_part(part).scan_rows(&mut |row| {
                let partition_cells = match header_length {
                    None => &parts.partition_names,
                    Some(_) => &part.partition_values,
                };
                let length = *header_length.get_or_insert(row.cells.len());
                let padding = (row.cells.len()..length).map(|_| "");
                extended.line = part.line_offset + row.line;
                extended.cells.clear();
                extended.cells.extend(row.cells.iter().chain(padding));
                extended.cells.extend(partition_cells);
                flow = visit(&extended)?;
                Ok(flow)
            })?;
            if flow.is_break() {
                break;
            }
        }
        Ok(())
    }

    pub(super) fn read_first_row(&self) -> Result<Option<SourceRow>> {
        let mut first_row = None;
        self.scan_rows(&mut |row| {
            first_row = Some(row.clone());
            Ok(ControlFlow::Break(()))
        })?;
        Ok(first_row)
    }

    pub(super) fn read_head(&self) -> Result<TableHead> {
        let (mut rows, mut cell_count, mut byte_count) = (Vec::new(), 0, 0);
        let mut is_within_limits = true;
        self.scan_rows(&mut |row| {
            cell_count += row.cells.len();
            byte_count += row.cells.as_slice().len() + row.cells.len() * size_of::<usize>();
            rows.push(row.clone());
            is_within_limits = byte_count < MAX_HEAD_BYTES
                && (rows.len() < MIN_HEAD_ROWS
                    || (rows.len() < MAX_HEAD_ROWS && cell_count < MAX_HEAD_CELLS));
            Ok(if is_within_limits { ControlFlow::Continue(()) } else { ControlFlow::Break(()) })
        })?;
        Ok(TableHead { rows, is_complete: is_within_limits })
    }
}
