//! The storage, format and options of an input table.

use std::fmt::Display;
use std::fs::File;
use std::io::{BufReader, Cursor, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow_array::RecordBatch;
use bytes::Bytes;

use super::parts::{TablePart, TableParts};
use super::row::CellPosition;
use crate::data::io::limits;
use crate::data::io::options::ReadOptions;
use crate::{Error, Result};

/// The first bytes of an `.xls` file.
pub(crate) const COMPOUND_FILE_SIGNATURE: [u8; 4] = [0xd0, 0xcf, 0x11, 0xe0];

/// An input that can be scanned repeatedly.
#[derive(Clone)]
pub(crate) struct SourceTable<'a> {
    /// The name that errors quote.
    pub(crate) name: String,
    pub(crate) content: SourceContent,
    pub(crate) format: SourceFormat,
    /// The sheet of a workbook; `None` selects the first.
    pub(crate) sheet: Option<String>,
    /// Whether bytes that are not UTF-8 become U+FFFD instead of an error. The reader must then
    /// call [`Self::check_readable`] on the cells that it uses.
    pub(crate) replaces_invalid_text: bool,
    pub(crate) options: &'a ReadOptions,
}

#[derive(Clone)]
pub(crate) enum SourceContent {
    File(PathBuf),
    Memory(Bytes),
    Batches(Arc<[RecordBatch]>),
    Parts(Arc<TableParts>),
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum SourceFormat {
    Text,
    Workbook,
    /// A Parquet file, or record batches in memory.
    Arrow,
    Monash,
}

pub(crate) trait SeekableReader: Read + Seek + Send {}
impl<T: Read + Seek + Send> SeekableReader for T {}

impl SourceFormat {
    pub(crate) fn from_extension(path: &Path) -> Option<Self> {
        match &*path.extension()?.to_string_lossy().to_lowercase() {
            "csv" | "tsv" => Some(Self::Text),
            "xlsx" | "xlsm" | "xlsb" | "xls" | "ods" => Some(Self::Workbook),
            "parquet" | "pq" => Some(Self::Arrow),
            "tsf" => Some(Self::Monash),
            _ => None,
        }
    }
}

impl<'a> SourceTable<'a> {
    /// Checks that `path` is a regular file within the size limit.
    pub(crate) fn open(path: &Path, options: &'a ReadOptions) -> Result<Self> {
        let name = path.display().to_string();
        let make_error = |cause: &dyn Display| Error::input(format!("cannot read {name}: {cause}"));
        let metadata = path.metadata().map_err(|error| make_error(&error))?;
        if !metadata.is_file() {
            return Err(make_error(&"it is not a regular file"));
        }
        limits::BYTES.check_count(&name, metadata.len())?;
        Ok(Self::new(&name, SourceContent::File(path.into()), options))
    }

    /// The extension of `name` selects the format of a file, which is text by default.
    pub(crate) fn new(name: &str, content: SourceContent, options: &'a ReadOptions) -> Self {
        let format = match &content {
            SourceContent::Batches(_) => Some(SourceFormat::Arrow),
            SourceContent::Parts(parts) => SourceFormat::from_extension(&parts.parts[0].path),
            _ => SourceFormat::from_extension(Path::new(name)),
        };
        let (format, sheet) = (format.unwrap_or(SourceFormat::Text), options.sheet.clone());
        let mut table = Self {
            name: name.into(),
            content,
            format,
            sheet,
            replaces_invalid_text: false,
            options,
        };
        if format == SourceFormat::Workbook && table.has_text_signature() {
            table.format = SourceFormat::Text;
        }
        table
    }

    /// Whether the content is neither a zip archive nor a compound file. Some publishers give
    /// tab-separated text the extension `.xls`.
    fn has_text_signature(&self) -> bool {
        let mut signature = [0; 4];
        self.open_stream().is_ok_and(|mut stream| stream.read_exact(&mut signature).is_ok())
            && signature != COMPOUND_FILE_SIGNATURE
            && !signature.starts_with(b"PK")
    }

    /// Returns one of this table's parts as a table of its own.
    pub(crate) fn get_part(&self, part: &TablePart) -> Self {
        let content = SourceContent::File(part.path.clone());
        Self { name: part.path.display().to_string(), content, ..self.clone() }
    }

    /// The number of final columns that come from the names of directories.
    pub(crate) fn count_partition_columns(&self) -> usize {
        match &self.content {
            SourceContent::Parts(parts) => parts.partition_names.len(),
            _ => 0,
        }
    }

    /// Opens the table's bytes, or those of its first part.
    pub(crate) fn open_stream(&self) -> Result<Box<dyn SeekableReader>> {
        match &self.content {
            SourceContent::File(path) => {
                Ok(Box::new(BufReader::new(self.map_read_error(File::open(path))?)))
            }
            SourceContent::Memory(bytes) => Ok(Box::new(Cursor::new(bytes.clone()))),
            SourceContent::Parts(parts) => self.get_part(&parts.parts[0]).open_stream(),
            SourceContent::Batches(_) => {
                Err(self.make_read_error("record batches are not a byte stream"))
            }
        }
    }

    /// Formats a position in the notation that is usual for the table's format.
    pub(crate) fn describe_position(&self, CellPosition { line, column }: CellPosition) -> String {
        if let SourceContent::Parts(parts) = &self.content {
            let part = parts.find_part(line);
            let position = CellPosition { line: line - part.line_offset, column };
            return format!("{}, {}", part.name, self.get_part(part).describe_position(position));
        }
        match (self.format, &self.sheet) {
            (SourceFormat::Workbook, sheet) => {
                let sheet = sheet.as_ref().map(|name| format!("sheet `{name}`, "));
                format!("{}cell {}{line}", sheet.unwrap_or_default(), format_column_letters(column))
            }
            (SourceFormat::Arrow, _) => format!("row {}, column {}", line.max(1) - 1, column + 1),
            _ => format!("line {line}, column {}", column + 1),
        }
    }

    /// Formats the table's name and `position`.
    pub(crate) fn format_location(&self, position: CellPosition) -> String {
        format!("{}, {}", self.name, self.describe_position(position))
    }

    /// Builds an input error about the cell at `position`.
    pub(crate) fn make_cell_error(&self, position: CellPosition, message: impl Display) -> Error {
        Error::input(format!("{}: {message}", self.format_location(position)))
    }

    /// Builds an input error about the table as a whole.
    pub(crate) fn make_read_error(&self, cause: impl Display) -> Error {
        Error::input(format!("cannot read {}: {cause}", self.name))
    }

    /// Converts a library's error to an input error that names the table.
    pub(crate) fn map_read_error<T>(&self, result: Result<T, impl Display>) -> Result<T> {
        result.map_err(|error| self.make_read_error(error))
    }
}

/// Formats a zero-based column index in spreadsheet notation: A to Z, then AA.
fn format_column_letters(column: usize) -> String {
    let prefix = if column < 26 { String::new() } else { format_column_letters(column / 26 - 1) };
    format!("{prefix}{}", char::from(b'A' + (column % 26) as u8))
}
