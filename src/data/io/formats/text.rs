//! Reads the rows of delimited text, such as CSV and TSV.

use std::io::Read;

use csv::{ByteRecord, ErrorKind, ReaderBuilder, Terminator};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;

use super::row_limit::RowLimiter;
use crate::data::io::parsing::dates::is_date;
use crate::data::io::parsing::numbers::is_number;
use crate::data::io::source::{RowVisitor, SourceRow, SourceTable, trim_cell};
use crate::{Error, Result};

/// The size of the prefix from which the dialect is detected.
const SAMPLE_BYTES: u64 = 1 << 18;
const SAMPLE_ROWS: usize = 200;

/// The bytes that delimit cells and rows.
#[derive(Clone, Copy)]
pub(crate) struct TextDialect {
    /// A space stands for any run of spaces.
    pub(crate) separator: u8,
    pub(super) terminator: u8,
}

impl TextDialect {
    pub(crate) fn detect_dialect(table: &SourceTable<'_>) -> Result<Self> {
        let mut sample = Vec::new();
        table.map_read_error(
            open_decoded_stream(table)?.take(SAMPLE_BYTES).read_to_end(&mut sample),
        )?;
        let null_byte_count = sample.iter().take(512).filter(|&&byte| byte == 0).count();
        if sample.starts_with(b"PK\x03\x04") || null_byte_count > 8 {
            return Err(table.make_read_error("it is not text").with_help(
                "extract it if it is an archive, or save it as .csv, .xlsx or .parquet; for UTF-16 \
                 without a byte-order mark, set `encoding = \"utf-16le\"` under [data]",
            ));
        }
        let terminator =
            if sample.contains(&b'\r') && !sample.contains(&b'\n') { b'\r' } else { b'\n' };
        let count_split_rows = |separator, requires_data: bool| {
            let reader =
                Self { separator, terminator }.make_reader_builder().from_reader(&sample[..]);
            let is_data = |cell: &[u8]| {
                str::from_utf8(cell)
                    .map(trim_cell)
                    .is_ok_and(|cell| is_number(cell) || is_date(cell))
            };
            let rows: Vec<_> = reader.into_byte_records().flatten().take(SAMPLE_ROWS).collect();
            let split_rows = rows.iter().filter(|row| row.len() > 1);
            // A leading or repeated space makes an empty cell, which is not a second column.
            let required_count = if separator == b' ' { 2 } else { usize::from(requires_data) };
            let count_data_cells = |row: &ByteRecord| {
                row.iter().filter(|cell| is_data(cell)).take(required_count).count()
            };
            split_rows.filter(|row| count_data_cells(row) == required_count).count()
        };
        // A registry of series may contain neither numbers nor dates.
        let has_data = b",\t;|".iter().any(|&separator| count_split_rows(separator, true) > 0);
        // The comma has the lowest priority, since it also occurs in numbers and free text.
        let comma_row_count = count_split_rows(b',', has_data);
        let candidates: &[u8] = if has_data { b"\t;|" } else { b"\t;" };
        let is_separator = |&byte: &u8| 2 * count_split_rows(byte, has_data) > comma_row_count;
        let separator = candidates.iter().copied().find(is_separator).unwrap_or(b',');
        let is_space_separated =
            count_split_rows(b' ', true) > 4 * count_split_rows(separator, true) + 1;
        Ok(Self { separator: if is_space_separated { b' ' } else { separator }, terminator })
    }

    /// Calls `visit` with each row of `input`, which starts after `line_offset` lines of `table`.
    pub(super) fn scan_stream(
        self,
        table: &SourceTable<'_>,
        input: impl Read,
        line_offset: u64,
        visit: RowVisitor<'_>,
    ) -> Result<()> {
        let Self { separator, terminator } = self;
        // The sentinel terminates the last row, so that each row ends one line before the reader's
        // position. It forms a blank row of its own, unless an unclosed quote includes it in a cell.
        let sentinel = [terminator, 0, terminator];
        let input = input.chain(&sentinel[..]);
        let mut reader = self.make_reader_builder().from_reader(RowLimiter::new(input, separator));
        let mut row = SourceRow::default();
        loop {
            let start_line = line_offset + reader.position().line();
            let result = reader.read_record(&mut row.cells);
            if let Some(limit) = reader.get_mut().finish_row(&row.cells) {
                let line = if terminator == b'\n' { start_line } else { row.line + 1 };
                return Err(limit.make_row_error(&table.name, line));
            }
            let end = reader.position();
            row.line =
                line_offset + if terminator == b'\n' { end.line() - 1 } else { end.record() };
            if separator == b' ' {
                row.cells = row.cells.iter().filter(|cell| !cell.is_empty()).collect();
            }
            match result {
                Ok(false) => return Ok(()),
                Ok(true) if row.cells.as_slice().as_bytes().ends_with(&sentinel) => {
                    row.line = start_line;
                    return Err(table
                        .make_cell_error(
                            row.get_position(row.cells.len() - 1),
                            "a quote is never closed",
                        )
                        .with_help("close the quote or remove it"));
                }
                Ok(true) if !row.is_blank() && visit(&row)?.is_break() => return Ok(()),
                Ok(true) => {}
                Err(error) => {
                    let ErrorKind::Utf8 { err: utf8_error, .. } = error.kind() else {
                        return Err(table.make_read_error(error));
                    };
                    return Err(table.make_encoding_error(row.get_position(utf8_error.field())));
                }
            }
        }
    }

    fn make_reader_builder(self) -> ReaderBuilder {
        let mut builder = ReaderBuilder::new();
        builder.has_headers(false).flexible(true);
        builder.delimiter(self.separator).terminator(Terminator::Any(self.terminator));
        builder
    }
}

/// Opens the table's bytes, transcoded to UTF-8.
pub(crate) fn open_decoded_stream(table: &SourceTable<'_>) -> Result<impl Read + Send + use<>> {
    let find_encoding = |label: &str| {
        Encoding::for_label(label.as_bytes()).ok_or_else(|| {
            Error::input(format!("unknown encoding `{label}`")).with_help(
                "use a WHATWG encoding label, such as `utf-8`, `windows-1252` or `shift_jis`",
            )
        })
    };
    let encoding = table.options.encoding.as_deref().map(find_encoding).transpose()?;
    let encoding = encoding.or(table.replaces_invalid_text.then_some(UTF_8));
    let stream = table.open_stream()?;
    Ok(DecodeReaderBytesBuilder::new().encoding(encoding).bom_override(true).build(stream))
}

pub(super) fn scan_rows(table: &SourceTable<'_>, visit: RowVisitor<'_>) -> Result<()> {
    TextDialect::detect_dialect(table)?.scan_stream(table, open_decoded_stream(table)?, 0, visit)
}
