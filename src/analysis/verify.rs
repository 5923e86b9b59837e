//! Compares the stored tables with a fresh analysis of the stored forecasts.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use itertools::{EitherOrBoth, Itertools};

use super::options::Options;
use super::pipeline::analyse_run;
use crate::Result;
use crate::error::OnFile;
use crate::store::{ForecastReader, Run, TemporaryPath, table};

/// The result of comparing a stored table with its recomputation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct TableCheck {
    /// The table's path in the run directory.
    pub table: String,
    /// How the two differ; `None` if their bytes are equal.
    pub difference: Option<String>,
}

/// Recomputes the tables among `files` with their stored options, and compares them byte for
/// byte. `files` maps each name in the run directory to its path.
///
/// # Errors
/// If a file cannot be read, or the analysis fails.
pub(crate) fn verify_tables(
    run: &Run,
    forecasts: &ForecastReader,
    files: &BTreeMap<String, PathBuf>,
) -> Result<Vec<TableCheck>> {
    let Some(options_path) = files.get("tables/options.csv") else { return Ok(Vec::new()) };
    let options = table::read_table::<Options>(options_path)?.pop().unwrap_or_default();
    let fresh_directory = TemporaryPath::create_directory()?;
    analyse_run(run, forecasts, &options, &fresh_directory.path().join("tables"))?;
    let check_table = |(name, stored_path): (&String, &PathBuf)| {
        let fresh_path = fresh_directory.path().join(name);
        let difference = match fresh_path.exists() {
            true => find_first_difference(stored_path, &fresh_path)?
                .map(|line_number| format!("differs at line {line_number}")),
            false => Some("is not part of a fresh analysis".to_owned()),
        };
        Ok(TableCheck { table: name.clone(), difference })
    };
    files.iter().filter(|(name, _)| name.starts_with("tables/")).map(check_table).collect()
}

/// Returns the one-based number of the first line that differs.
fn find_first_difference(stored_path: &Path, fresh_path: &Path) -> Result<Option<usize>> {
    let read_lines =
        |path| File::open(path).on_file("read", path).map(|it| BufReader::new(it).split(b'\n'));
    let is_equal =
        |pair| matches!(pair, EitherOrBoth::Both(Ok(stored), Ok(fresh)) if stored == fresh);
    let mut pairs = read_lines(stored_path)?.zip_longest(read_lines(fresh_path)?);
    Ok(pairs.position(|pair| !is_equal(pair)).map(|index| index + 1))
}
