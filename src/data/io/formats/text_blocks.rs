//! Splits delimited text into blocks of whole rows, which can be parsed in parallel.

use std::io::Read;

use super::text::{TextDialect, open_decoded_stream};
use crate::Result;
use crate::data::io::limits;
use crate::data::io::source::{RowVisitor, SourceTable};

/// Small enough that a block and its parsed rows stay in a core's cache.
const BLOCK_BYTES: u64 = 1 << 18;

pub(crate) struct TextBlock {
    bytes: Vec<u8>,
    /// The number of lines before the block.
    line_offset: u64,
    dialect: TextDialect,
}

impl TextBlock {
    /// Calls `visit` with each row. Fails with an unclosed quote if the block ends inside a cell,
    /// which a quote in an unquoted cell can cause.
    pub(crate) fn scan_rows(&self, table: &SourceTable<'_>, visit: RowVisitor<'_>) -> Result<()> {
        self.dialect.scan_stream(table, &self.bytes[..], self.line_offset, visit)
    }
}

pub(crate) struct BlockReader<'a> {
    table: &'a SourceTable<'a>,
    input: Box<dyn Read + Send>,
    dialect: TextDialect,
    /// The start of the row that the previous block did not complete.
    remainder: Vec<u8>,
    line_count: u64,
}

impl<'a> BlockReader<'a> {
    /// Returns `None` if the lines of `table` do not end with a line feed.
    pub(crate) fn open(table: &'a SourceTable<'a>) -> Result<Option<Self>> {
        let dialect = TextDialect::detect_dialect(table)?;
        let input = Box::new(open_decoded_stream(table)?);
        let reader = Self { table, input, dialect, remainder: Vec::new(), line_count: 0 };
        Ok((dialect.terminator == b'\n').then_some(reader))
    }

    /// Reads up to `block_count` blocks. The result is empty at the end of the input.
    pub(crate) fn read_blocks(&mut self, block_count: usize) -> Result<Vec<TextBlock>> {
        std::iter::from_fn(|| self.read_block().transpose()).take(block_count).collect()
    }

    fn read_block(&mut self) -> Result<Option<TextBlock>> {
        let mut bytes = std::mem::take(&mut self.remainder);
        loop {
            let length = BLOCK_BYTES.max(bytes.len() as u64);
            bytes.reserve_exact(length as usize);
            let result = self.input.by_ref().take(length).read_to_end(&mut bytes);
            if self.table.map_read_error(result)? == 0 {
                break;
            } else if let Some(end) = find_last_row_end(&bytes) {
                self.remainder = bytes.split_off(end);
                break;
            }
            limits::ROW_BYTES.check_count(&self.table.name, bytes.len() as u64)?;
        }
        let line_offset = self.line_count;
        self.line_count += memchr::memchr_iter(b'\n', &bytes).count() as u64;
        Ok((!bytes.is_empty()).then_some(TextBlock { bytes, line_offset, dialect: self.dialect }))
    }
}

/// Returns the index after the last line feed that follows an even number of quotes or, if a stray
/// quote leaves none, after the last line feed.
fn find_last_row_end(bytes: &[u8]) -> Option<usize> {
    let count_quotes = |bytes: &[u8]| memchr::memchr_iter(b'"', bytes).count();
    let (mut quote_count, mut end) = (count_quotes(bytes), bytes.len());
    let balanced = memchr::memrchr_iter(b'\n', bytes).find(|&index| {
        quote_count -= count_quotes(&bytes[index..end]);
        end = index;
        quote_count % 2 == 0
    });
    Some(balanced.or_else(|| memchr::memrchr(b'\n', bytes))? + 1)
}
