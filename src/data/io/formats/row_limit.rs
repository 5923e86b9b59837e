//! Bounds the size of a row, which the CSV parser buffers whole.

use std::io::{self, Read};

use csv::StringRecord;

use crate::data::io::limits::{CELL_BYTES, ROW_BYTES, ROW_CELLS, SizeLimit};

/// Shorter rows cannot exceed any limit, so their bytes are not inspected.
const INSPECTION_THRESHOLD: u64 = 1 << 15;

/// Fails once the row being read exceeds a limit. Its counts are accurate to within the parser's
/// buffer and [`INSPECTION_THRESHOLD`].
pub(super) struct RowLimiter<R> {
    input: R,
    separator: u8,
    byte_count: u64,
    separator_count: u64,
    exceeded_limit: Option<SizeLimit>,
}

impl<R> RowLimiter<R> {
    pub(super) fn new(input: R, separator: u8) -> Self {
        Self { input, separator, byte_count: 0, separator_count: 0, exceeded_limit: None }
    }

    /// Returns the limit that the row just read exceeded, if any, and resets the counts.
    pub(super) fn finish_row(&mut self, cells: &StringRecord) -> Option<SizeLimit> {
        if std::mem::take(&mut self.byte_count) < INSPECTION_THRESHOLD {
            return None;
        }
        let longest_cell = cells.as_byte_record().iter().map(<[u8]>::len).max().unwrap_or(0);
        self.separator_count = 0;
        self.exceeded_limit.or((longest_cell as u64 > CELL_BYTES.maximum).then_some(CELL_BYTES))
    }
}

impl<R: Read> Read for RowLimiter<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.input.read(buffer)?;
        self.byte_count += length as u64;
        if self.byte_count >= INSPECTION_THRESHOLD {
            let separators = buffer[..length].iter().filter(|&&byte| byte == self.separator);
            self.separator_count += separators.count() as u64;
            let counts = [(self.byte_count, ROW_BYTES), (self.separator_count, ROW_CELLS)];
            let exceeded = counts.into_iter().find(|(count, limit)| *count > limit.maximum);
            self.exceeded_limit = exceeded.map(|(_, limit)| limit);
        }
        match self.exceeded_limit {
            Some(_) => Err(io::ErrorKind::FileTooLarge.into()),
            None => Ok(length),
        }
    }
}
