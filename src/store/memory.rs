//! `memory.csv`: the peak memory of one fit of each model.

use serde::{Deserialize, Serialize};

use super::derived::{DerivedFiles, MEMORY_FILE, Product};
use super::run::Run;
use super::table;
use crate::Result;

/// A row of `memory.csv`.
#[derive(Serialize, Deserialize)]
pub(crate) struct MemoryMeasurement {
    pub(crate) model: String,
    pub(crate) peak_bytes: u64,
    pub(crate) fingerprint: String,
}

/// The stored measurements that are valid for the run's current data and models.
pub(crate) fn read_memory_measurements(run: &Run) -> Result<Vec<MemoryMeasurement>> {
    let files = DerivedFiles::read(run)?.get_current_files(Product::Memory)?;
    // A table without a stored hash can be damaged, and then fails to parse.
    let rows = files.get(MEMORY_FILE).and_then(|path| table::read_table(path).ok());
    let mut rows: Vec<MemoryMeasurement> = rows.unwrap_or_default();

    rows.retain(|row| {
        run.study.iter_forecasters().any(|(spec, forecaster)| {
            spec.name == row.model && forecaster.fingerprint == row.fingerprint
        })
    });
    Ok(rows)
}
