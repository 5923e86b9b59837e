//! The operations that modify a run directory's manifests.

use std::fs;
use std::path::Path;

use super::checkpoints::Checkpoints;
use super::data_file::write_dataset;
use super::derived::synchronise_products;
use super::durable::{self, hash_file, write_file};
use super::lock::{LOCK_FILE, RunLock};
use super::manifests::{CompletionManifest, RUN_FORMAT, StudyManifest};
use super::run::{COMPLETION_FILE, DATA_FILE, FORECASTS_FILE, Run, STUDY_FILE};
use super::summary::RunSummary;
use crate::data::Dataset;
use crate::error::OnFile;
use crate::study::Study;
use crate::{Error, Result};

impl Run {
    /// Fails if `path` is a non-empty directory but not a run directory, since a backtest could
    /// overwrite its files.
    pub(crate) fn check_claimable(path: &Path) -> Result<()> {
        let names = durable::list_file_names(path)?;
        match names.first() {
            Some(name) if !names.iter().any(|name| name == LOCK_FILE || name == STUDY_FILE) => {
                let path = path.display();
                Err(Error::input(format!(
                    "{path} is not a run directory, and contains files such as {name}"
                ))
                .with_help("give `--out` a new or empty directory"))
            }
            _ => Ok(()),
        }
    }

    /// Creates and locks the run directory `path`, and returns the run that it already contains.
    /// Shards set `is_shared`.
    pub(crate) fn claim_directory(path: &Path, is_shared: bool) -> Result<(RunLock, Option<Self>)> {
        // Validation precedes the lock, because acquiring the lock creates a file.
        let previous = Self::open_if_exists(path)?;
        Self::check_claimable(path)?;
        fs::create_dir_all(path).on_file("create", path)?;
        let lock = RunLock::acquire(path, is_shared)?;
        if !is_shared {
            durable::remove_partial_files(path)?;
        }
        let checksum = hash_file(&path.join(STUDY_FILE))?;
        let is_unchanged = previous.as_ref().map(Self::study_checksum) == checksum.as_deref();
        Ok((lock, if is_unchanged { previous } else { Self::open_if_exists(path)? }))
    }

    /// Stores `study` and `data` in `path`, replacing those of the run `previous`.
    pub(crate) fn record_study(
        path: &Path,
        study: Study,
        data: &Dataset,
        previous: Option<Self>,
    ) -> Result<Self> {
        let data_checksum = match &previous {
            Some(run) if run.study.data.hash == study.data.hash && run.is_data_intact()? => {
                run.data_checksum.clone()
            }
            _ => {
                write_dataset(&path.join(DATA_FILE), data)?;
                hash_file(&path.join(DATA_FILE))?.unwrap_or_default()
            }
        };
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let manifest = StudyManifest { format: RUN_FORMAT, version, data_checksum, study };
        let bytes = serde_json::to_vec_pretty(&manifest).map_err(Error::failed)?;
        let run = Self::from_manifest(path, manifest, &bytes);
        if previous.as_ref().map(Self::study_checksum) != Some(run.study_checksum()) {
            // Derived files without a manifest can only be validated against their own study.
            previous.iter().try_for_each(synchronise_products)?;
            // The forecasts belong to the previous study. Its checkpoints are kept.
            durable::remove_file_if_exists(&path.join(FORECASTS_FILE))?;
            write_file(&path.join(STUDY_FILE), &bytes)?;
            synchronise_products(&run)?;
        }
        Ok(run)
    }

    /// Records that `forecasts.parquet` has just been written from `checkpoints`.
    pub(crate) fn mark_finished(
        &self,
        checkpoints: &Checkpoints,
        summary: &RunSummary,
    ) -> Result<()> {
        let completion = CompletionManifest {
            study_checksum: self.study_checksum().to_owned(),
            checkpoints_checksum: checkpoints.compute_checksum(),
            forecasts_checksum: hash_file(&self.forecasts_path())?.unwrap_or_default(),
            summary: summary.to_reused(),
        };
        let bytes = serde_json::to_vec_pretty(&completion).map_err(Error::failed)?;
        write_file(&self.path().join(COMPLETION_FILE), &bytes)?;
        synchronise_products(self)
    }
}
