//! The paths in a run directory that the run itself writes.

use std::path::{Path, PathBuf};

use super::checkpoints::{CHECKPOINTS_DIRECTORY, DAMAGED_DIRECTORY, INDEX_DIRECTORY};
use super::derived::{self, DerivedFiles};
use super::location::{resolve_parent, resolve_path};
use super::lock::LOCK_FILE;
use super::migrations::is_product_file_name;
use super::run::{COMPLETION_FILE, DATA_FILE, FORECASTS_FILE, Run, STUDY_FILE};
use super::sources::SOURCES_FILE;
use crate::Result;

const RESERVED_NAMES: &[&str] = &[
    STUDY_FILE,
    DATA_FILE,
    FORECASTS_FILE,
    COMPLETION_FILE,
    SOURCES_FILE,
    LOCK_FILE,
    derived::FUTURE_FILE,
    "backtest.log",
    "revisions.json",
    "probes.json",
    CHECKPOINTS_DIRECTORY,
    DAMAGED_DIRECTORY,
    INDEX_DIRECTORY,
    derived::DERIVED_DIRECTORY,
];

/// The run directory in which `path`, or the target of the link `path`, is reserved for the run.
/// The path need not exist.
pub(crate) fn find_owning_run(path: &Path) -> Result<Option<PathBuf>> {
    for path in [resolve_parent(path), resolve_path(path)] {
        for directory in path.ancestors().skip(1).filter(|ancestor| is_run_directory(ancestor)) {
            if is_reserved(directory, path.strip_prefix(directory).unwrap_or(&path))? {
                return Ok(Some(directory.into()));
            }
        }
    }
    Ok(None)
}

fn is_run_directory(directory: &Path) -> bool {
    directory.join(LOCK_FILE).exists()
        || [STUDY_FILE, CHECKPOINTS_DIRECTORY].iter().all(|name| directory.join(name).exists())
}

fn is_reserved(run_directory: &Path, name: &Path) -> Result<bool> {
    if RESERVED_NAMES.iter().any(|reserved| name.starts_with(reserved))
        || is_product_file_name(name)
    {
        return Ok(true);
    }
    let Ok(run) = Run::open(run_directory) else { return Ok(false) };
    Ok(DerivedFiles::read(&run)?.contains_file(name))
}
