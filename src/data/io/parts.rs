//! Presents the files of a directory as the parts of one table.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use percent_encoding::percent_decode_str;

use super::formats::batches::BatchReader;
use super::limits;
use super::options::ReadOptions;
use super::source::{SourceContent, SourceFormat, SourceRow, SourceTable, TablePart, TableParts};
use crate::{Error, Result};

/// The directory name that Hive gives to a null partition value.
const NULL_PARTITION: &str = "__HIVE_DEFAULT_PARTITION__";

/// Whether `path` is named like `country=US`.
pub(super) fn is_partition_name(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().contains('='))
}

/// Whether the names of `files` show that a program wrote them as one table: they are in Hive
/// partitions, or are named as Spark, Dask, Arrow and DuckDB name parts.
pub(super) fn has_part_names(directory: &Path, files: &[PathBuf]) -> bool {
    let is_part = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        let number =
            ["part-", "part.", "part_"].iter().find_map(|prefix| name.strip_prefix(prefix));
        let is_identifier =
            name.len() > 32 && name.bytes().take(32).all(|b| b.is_ascii_hexdigit() || b == b'-');
        is_identifier || number.is_some_and(|it| it.starts_with(|c: char| c.is_ascii_digit()))
    };
    files.iter().any(|file| file.parent() != Some(directory)) || files.iter().all(is_part)
}

/// Opens `files`, which are in `directory`, as one table.
///
/// # Errors
/// If they differ in their format, their first row or the names of their partitions.
pub(super) fn open_parts<'a>(
    directory: &Path,
    files: &[PathBuf],
    options: &'a ReadOptions,
) -> Result<SourceTable<'a>> {
    let directory_name = directory.display().to_string();
    let (mut parts, mut line_offset) = (Vec::<TablePart>::new(), 0);
    let mut expected = None::<(SourceFormat, SourceRow, Vec<String>)>;
    for file in files {
        let table = SourceTable::open(file, options)?;
        let table = SourceTable { replaces_invalid_text: true, ..table };
        // A text file has no more lines than bytes.
        let line_limit = match table.format {
            SourceFormat::Arrow => BatchReader::open(&table)?.row_count,
            SourceFormat::Text => table.map_read_error(file.metadata())?.len(),
            _ => return Err(table.make_read_error("the parts of a table must be text or Parquet")),
        };
        let Some(header) = table.read_first_row()? else { continue };
        let relative_path = file.strip_prefix(directory).unwrap_or(file);
        // Polars also stores the partition columns in the files.
        let partitions = list_partitions(relative_path)
            .filter(|(name, _)| !header.iter_cells().contains(&name.as_str()));
        let (names, partition_values): (Vec<_>, Vec<_>) = partitions.unzip();
        let (format, first_header, first_names) =
            expected.get_or_insert_with(|| (table.format, header.clone(), names.clone()));
        if *format != table.format || !header.has_same_cells(first_header) || *first_names != names
        {
            let message =
                format!("{} and {} have different columns", parts[0].path.display(), table.name);
            return Err(Error::input(message)
                .with_help("give the parts of a table the same format, columns and partitions"));
        }
        let name = relative_path.display().to_string();
        parts.push(TablePart { path: file.clone(), name, line_offset, partition_values });
        line_offset += line_limit + 2;
        limits::BYTES.check_count(&directory_name, line_offset)?;
    }
    let Some((.., partition_names)) = expected else {
        return Err(Error::input(format!("cannot read {directory_name}: its files are empty")));
    };
    let content = SourceContent::Parts(Arc::new(TableParts { partition_names, parts }));
    Ok(SourceTable::new(&directory_name, content, options))
}

/// Returns the name and value of each partition directory in `relative_path`.
fn list_partitions(relative_path: &Path) -> impl Iterator<Item = (String, String)> {
    relative_path.parent().into_iter().flatten().filter_map(|component| {
        let component = component.to_string_lossy();
        let (name, value) = component.split_once('=')?;
        let decode = |text| percent_decode_str(text).decode_utf8_lossy().into_owned();
        Some((decode(name), if value == NULL_PARTITION { String::new() } else { decode(value) }))
    })
}
