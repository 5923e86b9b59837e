//! The files of a table that is stored in parts, as Spark and Hive write it.

use std::path::PathBuf;

pub(crate) struct TableParts {
    /// The columns whose values the names of the parts' directories give. They follow the stored
    /// columns.
    pub(crate) partition_names: Vec<String>,
    /// Not empty, and in ascending order of `line_offset`.
    pub(crate) parts: Vec<TablePart>,
}

pub(crate) struct TablePart {
    pub(crate) path: PathBuf,
    /// The path relative to the table's directory, which errors quote.
    pub(crate) name: String,
    /// Added to the part's line numbers, which makes them unique within the table.
    pub(crate) line_offset: u64,
    pub(crate) partition_values: Vec<String>,
}

impl TableParts {
    /// Returns the part that contains the table's line `line`.
    pub(super) fn find_part(&self, line: u64) -> &TablePart {
        &self.parts[self.parts.partition_point(|part| part.line_offset < line).saturating_sub(1)]
    }
}
