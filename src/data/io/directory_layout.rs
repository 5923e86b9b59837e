//! Decides whether the files of a directory are parts of one table, vintages, or separate tables.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use walkdir::WalkDir;

use super::collection::CellPayload;
use super::layout::TableLayout;
use super::limits;
use super::options::ReadOptions;
use super::parts::{has_part_names, is_partition_name, open_parts};
use super::source::{SourceFormat, SourceTable};
use super::table::read_table;
use super::vintages::parse_release_months;
use crate::data::{Column, Dataset, Frequency, Period};
use crate::{Error, Result};

pub(super) enum DirectoryLayout<'a> {
    Parts {
        table: SourceTable<'a>,
        /// Whether the names of the files rule out that they are separate tables.
        is_certain: bool,
    },
    /// Each file with its release month, oldest first.
    Vintages(Vec<(Period, &'a Path)>),
    Tables,
}

/// Whether `path` has a supported extension, and is neither hidden nor an Excel lock file.
pub(crate) fn is_data_file_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    !name.starts_with(['.', '~']) && SourceFormat::from_extension(path).is_some()
}

/// Iterates over the entries of `directory` and of its Hive partitions, sorted by name.
pub(crate) fn walk_data_directory(
    directory: &Path,
) -> impl Iterator<Item = Result<PathBuf, walkdir::Error>> {
    let entries = WalkDir::new(directory).min_depth(1).sort_by_file_name().into_iter();
    let entries =
        entries.filter_entry(|it| !it.file_type().is_dir() || is_partition_name(it.path()));
    entries.map_ok(walkdir::DirEntry::into_path)
}

/// Lists the data files in `directory`, and fails if there is none.
pub(super) fn list_data_files(directory: &Path) -> Result<Vec<PathBuf>> {
    let (name, mut files) = (directory.display().to_string(), Vec::new());
    for path in walk_data_directory(directory) {
        let path = path.map_err(|error| Error::input(format!("cannot read {name}: {error}")))?;
        if is_data_file_name(&path) && !path.is_dir() {
            files.push(path);
            limits::FILES.check_count(&name, files.len() as u64)?;
        }
    }
    match files.is_empty() {
        true => {
            Err(Error::input(format!("{name} has no .csv, .tsv, .xlsx, .parquet or .tsf file")))
        }
        false => Ok(files),
    }
}

/// Whether the name of `column` says nothing, so that its file must name it.
pub(super) fn has_generic_name(column: &Column) -> bool {
    ["value", "y"].contains(&&*column.name.to_lowercase())
}

/// Names alone are not enough, since `sku_2001-1.csv` looks like a vintage, so the first and the
/// last file are compared too.
pub(super) fn detect_directory_layout<'a>(
    directory: &Path,
    files: &'a [PathBuf],
    options: &'a ReadOptions,
) -> Result<DirectoryLayout<'a>> {
    if has_part_names(directory, files) {
        return Ok(DirectoryLayout::Parts {
            table: open_parts(directory, files, options)?,
            is_certain: true,
        });
    }
    let [first_file, .., last_file] = files else { return Ok(DirectoryLayout::Tables) };
    let read_file =
        |file: &Path| read_table(SourceTable::open(file, options)?, CellPayload::Values);
    let releases = parse_release_months(files);
    let parts = open_parts(directory, files, options).ok().filter(TableLayout::starts_with_header);
    let probed_files = match (&releases, &parts) {
        (Some(releases), _) => [releases[0].1, releases[releases.len() - 1].1],
        (None, Some(_)) => [first_file, last_file].map(PathBuf::as_path),
        (None, None) => return Ok(DirectoryLayout::Tables),
    };
    if let [Ok(first), Ok(last)] = probed_files.map(read_file) {
        if iter_shared_values(&first, &last).next().is_some() {
            let releases =
                releases.filter(|releases| are_released_in(&first, &last, releases[0].0));
            return Ok(releases.map_or(DirectoryLayout::Tables, DirectoryLayout::Vintages));
        }
        // `2019.csv` and `2020.csv` continue one series, whereas `oil.csv` and `gas.csv` do not.
        let strip_digits =
            |file: &PathBuf| file.to_string_lossy().replace(|c: char| c.is_ascii_digit(), "");
        if matches!(&first.columns[..], [column] if has_generic_name(column))
            && !files.iter().map(strip_digits).all_equal()
        {
            return Ok(DirectoryLayout::Tables);
        }
    }
    let parts = parts.map(|table| DirectoryLayout::Parts { table, is_certain: false });
    Ok(parts.unwrap_or(DirectoryLayout::Tables))
}

/// Iterates over the pairs of values that two data sets have for the same series and period.
pub(super) fn iter_shared_values(a: &Dataset, b: &Dataset) -> impl Iterator<Item = (f64, f64)> {
    let others = b.columns.iter().into_group_map_by(|column| (&column.name, &column.member));
    let pairs = a.columns.iter().filter_map(move |column| {
        Some((&column.series, &others.get(&(&column.name, &column.member))?[0].series))
    });
    let values = pairs.flat_map(|(series, other)| {
        (series.start()..=series.end())
            .map(|period| (series.get_value(period), other.get_value(period)))
    });
    values.filter(|(a, b)| !a.is_nan() && !b.is_nan())
}

/// Whether `first` can be a vintage of the month `release`, and `last` a later one. A vintage has a
/// history, and only projections extend past its release, which then differ in their end.
fn are_released_in(first: &Dataset, last: &Dataset, release: Period) -> bool {
    let get_months = |data: &Dataset| {
        let periods = data.columns.iter().flat_map(|it| [it.series.start(), it.series.end()]);
        let get_month =
            |period| Frequency::Monthly.get_period(data.frequency.get_start_date(period));
        periods.map(get_month).minmax().into_option().unwrap_or_default()
    };
    let ((first_start, first_end), (_, last_end)) = (get_months(first), get_months(last));
    first_start <= release && (first_end <= release || first_end != last_end)
}
