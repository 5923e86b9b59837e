//! Reads a directory that has one file for each release of the same data.

use std::path::{Path, PathBuf};

use itertools::Itertools;
use rayon::prelude::*;

use super::collection::CellPayload;
use super::limits;
use super::options::ReadOptions;
use super::source::SourceTable;
use super::table::read_table;
use crate::data::{Dataset, Period, Vintage};
use crate::{Error, Result};

/// The size limit is checked after this many files have been read in parallel.
const FILES_PER_BATCH: usize = 16;

/// Returns each file with its release month, oldest first. Returns `None` if a file name has no
/// month, or all have the same month.
pub(super) fn parse_release_months(files: &[PathBuf]) -> Option<Vec<(Period, &Path)>> {
    let releases = files
        .iter()
        .map(|file| Some((parse_release_month(&file.file_stem()?.to_string_lossy())?, &**file)));
    let releases: Vec<_> = releases.collect::<Option<_>>()?;
    let has_several_months = !releases.iter().map(|(month, _)| month).all_equal();
    has_several_months.then(|| releases.into_iter().sorted().collect())
}

/// Parses the month in a file stem such as `2015-01`, `FRED-MD_2024m03` or `cpi_20240312`.
fn parse_release_month(stem: &str) -> Option<Period> {
    let digits: String = stem.chars().filter(char::is_ascii_digit).collect();
    // Five digits in a row are a serial number.
    let is_serial_number = digits.len() == 5 && stem.contains(&digits);
    let (year, rest) =
        digits.split_at_checked(4).filter(|_| digits.len() <= 8 && !is_serial_number)?;
    let (year, month): (Period, Period) =
        (year.parse().ok()?, rest.get(..2).unwrap_or(rest).parse().ok()?);
    ((1900..2200).contains(&year) && (1..=12).contains(&month)).then_some(year * 12 + month - 1)
}

/// Reads `releases`, which [`parse_release_months`] returned for the directory `directory_name`.
pub(super) fn read_vintages(
    directory_name: &str,
    releases: &[(Period, &Path)],
    options: &ReadOptions,
) -> Result<Dataset> {
    if let Some([(_, first), (_, second)]) = releases.array_windows().find(|[a, b]| a.0 == b.0) {
        let (first, second) = (first.display(), second.display());
        return Err(Error::input(format!("{first} and {second} are vintages of the same month"))
            .with_help("keep one vintage for each month"));
    }
    let options = &ReadOptions { keeps_vintages: false, ..options.clone() };
    let (mut datasets, mut value_count) = (Vec::new(), 0);
    for batch in releases.chunks(FILES_PER_BATCH) {
        let results: Vec<_> = batch
            .par_iter()
            .map(|(_, file)| read_table(SourceTable::open(file, options)?, CellPayload::Values))
            .collect();
        for result in results {
            let data = result?;
            value_count +=
                data.columns.iter().map(|column| column.series.values().len() as u64).sum::<u64>();
            limits::VALUES.check_count(directory_name, value_count)?;
            datasets.push(data);
        }
    }
    let frequency = datasets[0].frequency;
    let is_supported = Vintage::supports_frequency(frequency);
    if let Some(index) =
        datasets.iter().position(|data| data.frequency != frequency || !is_supported)
    {
        let (file, actual) = (releases[index].1.display(), datasets[index].frequency);
        return Err(Error::input(format!(
            "{directory_name} is read as a directory of vintages, but {file} is {actual}"
        ))
        .with_help("vintages must be all monthly, all quarterly or all annual"));
    }
    let file_layout = datasets[0].layout.clone();
    let vintages = datasets
        .into_iter()
        .zip(releases)
        .map(|(data, &(release_month, _))| Vintage { release_month, columns: data.columns });
    let vintages = vintages.collect_vec();
    let layout = format!("{file_layout}; {}", Vintage::describe_releases(&vintages));
    Ok(Dataset::from_vintages(frequency, layout, vintages))
}
