//! Reads the data files in a directory as one data set.

use std::path::{Path, PathBuf};

use foldhash::HashMap;
use itertools::Itertools;

use super::collection::{CellPayload, describe_series};
use super::common_calendar::{convert_calendar, find_common_calendar, have_same_step};
use super::directory_layout::{
    DirectoryLayout, detect_directory_layout, has_generic_name, iter_shared_values, list_data_files,
};
use super::limits;
use super::options::ReadOptions;
use super::source::SourceTable;
use super::table::read_table;
use super::vintages::read_vintages;
use crate::data::{Column, Dataset};
use crate::{Error, Result};

pub(super) fn read_directory(directory: &Path, options: &ReadOptions) -> Result<Dataset> {
    let (files, name) = (list_data_files(directory)?, directory.display().to_string());
    match detect_directory_layout(directory, &files, options)? {
        DirectoryLayout::Vintages(releases) => read_vintages(&name, &releases, options),
        DirectoryLayout::Tables => join_tables(&name, &files, options),
        DirectoryLayout::Parts { table, is_certain } => {
            match read_table(table, CellPayload::Values) {
                Ok(data) => {
                    let layout = format!("one table in {} files: {}", files.len(), data.layout);
                    Ok(Dataset { layout, ..data })
                }
                Err(error) if is_certain => Err(error),
                Err(_) => join_tables(&name, &files, options),
            }
        }
    }
}

/// Reads each file as a table of its own. Files with the same series are the members of a panel.
fn join_tables(directory_name: &str, files: &[PathBuf], options: &ReadOptions) -> Result<Dataset> {
    let (mut tables, mut series_count, mut value_count) = (Vec::<Dataset>::new(), 0, 0);
    for file in files {
        let data = read_directory_entry(file, options, CellPayload::Values)?;
        let expected = tables.first().map_or(data.frequency, |first| first.frequency);
        if !have_same_step(data.frequency, expected) {
            let (first_file, file, actual) = (files[0].display(), file.display(), data.frequency);
            return Err(Error::input(format!(
                "{first_file} is {expected}, but {file} is {actual}"
            ))
            .with_help("use a separate directory for each frequency"));
        }
        series_count += data.columns.len() as u64;
        value_count += data.columns.iter().map(|it| it.series.values().len() as u64).sum::<u64>();
        limits::SERIES.check_count(directory_name, series_count)?;
        limits::VALUES.check_count(directory_name, value_count)?;
        tables.push(data);
    }
    let tables = move_to_common_calendar(directory_name, tables)?;
    let is_panel = are_panel_members(&tables);
    let layouts = tables.iter().map(|data| &data.layout).unique().take(5).join("; ");
    let kind = if is_panel { "panel by file" } else { "directory" };
    let (frequency, layout) =
        (tables[0].frequency, format!("{kind} of {}: {layouts}", files.len()));
    let is_undated = tables.iter().all(|data| data.is_undated);
    let (mut columns, mut files_by_series) = (Vec::new(), HashMap::default());
    for (data, file) in tables.into_iter().zip(files) {
        for mut column in data.columns {
            if is_panel {
                column.member = Some(make_panel_member(file, &column));
            }
            let key = (column.name.clone(), column.member.clone());
            if let Some(other_file) = files_by_series.insert(key, file) {
                return Err(make_duplicate_error(&describe_series(&column), other_file, file));
            }
            columns.push(column);
        }
    }
    Ok(Dataset { is_undated, ..Dataset::new(frequency, columns, layout) })
}

fn move_to_common_calendar(directory_name: &str, tables: Vec<Dataset>) -> Result<Vec<Dataset>> {
    let make_error = || {
        Error::input(format!(
            "the periods of the files in {directory_name} start at different times"
        ))
        .with_help("set a shorter `frequency` under [data], or use separate directories")
    };
    let (frequency, mut value_count) = (find_common_calendar(&tables).ok_or_else(make_error)?, 0);
    let convert_table = |data| {
        let data = convert_calendar(data, frequency).ok_or_else(make_error)?;
        value_count += data.columns.iter().map(|it| it.series.values().len() as u64).sum::<u64>();
        limits::VALUES.check_count(directory_name, value_count).map(|()| data)
    };
    tables.into_iter().map(convert_table).collect()
}

/// Whether `tables` have the same series, as files of share prices do. If most values agree too,
/// they are copies or revisions of each other.
fn are_panel_members(tables: &[Dataset]) -> bool {
    let [first, .., last] = tables else { return false };
    let mut series_names = tables.iter().map(|data| {
        data.columns.iter().map(|column| (&column.name, &column.member)).sorted().collect_vec()
    });
    let agreements = iter_shared_values(first, last).filter(|&pair| pair != (0.0, 0.0));
    let (equal, different): (Vec<_>, Vec<_>) = agreements.partition(|(a, b)| a == b);
    series_names.all_equal() && equal.len() <= different.len()
}

/// Names the member of a panel by file to which `column` of `file` belongs.
pub(super) fn make_panel_member(file: &Path, column: &Column) -> String {
    let stem = file.file_stem().unwrap_or_default().to_string_lossy();
    [&*stem].into_iter().chain(column.member.as_deref()).join("/")
}

fn make_duplicate_error(series: &str, first_file: &Path, second_file: &Path) -> Error {
    let (first_file, second_file) = (first_file.display(), second_file.display());
    Error::input(format!("{series} is in both {first_file} and {second_file}")).with_help(
        "a directory is read as one data set, so each series must occur once; if these files are \
         vintages of the same data, name each after its release month, as in 2015-01.csv",
    )
}

/// Reads one file of a directory. A single series named `value` or `y` takes the file's stem.
pub(super) fn read_directory_entry(
    file: &Path,
    options: &ReadOptions,
    payload: CellPayload,
) -> Result<Dataset> {
    let mut data = read_table(SourceTable::open(file, options)?, payload)?;
    if let ([column], Some(stem)) = (&mut data.columns[..], file.file_stem())
        && has_generic_name(column)
    {
        column.name = stem.to_string_lossy().into();
    }
    Ok(data)
}
