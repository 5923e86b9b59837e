//! Read access to a run directory.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use xxhash_rust::xxh3::xxh3_128;

use super::checkpoints::{Checkpoints, hash_part_names};
use super::columnar;
use super::durable::{format_hash, hash_file, ignore_not_found};
use super::lock::{LOCK_FILE, RunLock};
use super::manifests::{CompletionManifest, FormatHeader, RUN_FORMAT, StudyManifest};
use super::summary::RunSummary;
use super::{data_file, migrations};
use crate::data::Dataset;
use crate::error::OnFile;
use crate::study::Study;
use crate::{Error, Result};

pub(super) const STUDY_FILE: &str = "study.json";
pub(super) const DATA_FILE: &str = "data.parquet";
pub(super) const FORECASTS_FILE: &str = "forecasts.parquet";
pub(super) const COMPLETION_FILE: &str = "finished.json";

/// A run directory, with the study that was last stored in it.
///
/// ```no_run
/// use graveyard::store::Run;
///
/// let run = Run::open("runs/sales".as_ref())?;
/// let is_finished = run.read_finished_summary()?.is_some();
/// println!("{} models; finished: {is_finished}", run.study.models.len());
/// # Ok::<(), graveyard::Error>(())
/// ```
#[derive(Debug)]
pub struct Run {
    path: PathBuf,
    /// The stored study.
    pub study: Study,
    /// The release that stored the study.
    pub version: String,
    format: u32,
    study_checksum: String,
    pub(super) data_checksum: String,
}

impl Run {
    /// Opens the run directory `path` for reading.
    ///
    /// # Errors
    /// If `path` has no `study.json`, and as for [`Self::open_if_exists`].
    pub fn open(path: &Path) -> Result<Self> {
        Self::open_if_exists(path)?.ok_or_else(|| {
            Error::input(format!(
                "{} is not a run directory: it has no {STUDY_FILE}",
                path.display()
            ))
            .with_help("`graveyard backtest` creates one and prints its path")
        })
    }

    /// Opens the run directory `path`, or returns `None` if it has no `study.json`.
    ///
    /// # Errors
    /// If `path` is a file, or its `study.json` is unreadable, invalid or of a newer format.
    pub fn open_if_exists(path: &Path) -> Result<Option<Self>> {
        let file = path.join(STUDY_FILE);
        if path.is_file() {
            return Err(Error::input(format!("{} is a file, not a run directory", path.display())));
        }
        let Some(bytes) = ignore_not_found(fs::read(&file)).on_file("read", &file)? else {
            return Ok(None);
        };
        let make_parse_error = |error| {
            Error::input(format!("{} is not a stored study: {error}", file.display())).with_help(
                "if the file is damaged, delete it and run the backtest again; stored fits are kept",
            )
        };
        let FormatHeader { format } = serde_json::from_slice(&bytes).map_err(make_parse_error)?;
        if format > RUN_FORMAT {
            let path = path.display();
            return Err(Error::input(format!(
                "{path} has format {format}, and this release reads formats up to {RUN_FORMAT}"
            ))
            .with_help("open it with a newer graveyard"));
        }
        let manifest = migrations::parse_study_manifest(&bytes).map_err(make_parse_error)?;
        Ok(Some(Self::from_manifest(path, manifest, &bytes)))
    }

    /// `bytes` are the stored form of the manifest, which a migration does not change.
    pub(super) fn from_manifest(
        path: &Path,
        StudyManifest { format, version, data_checksum, study }: StudyManifest,
        bytes: &[u8],
    ) -> Self {
        Self {
            path: path.to_owned(),
            study,
            version,
            format,
            study_checksum: format_hash(xxh3_128(bytes)),
            data_checksum,
        }
    }

    /// The path of the run directory.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The format in which `study.json` was written.
    pub fn format(&self) -> u32 {
        self.format
    }

    /// A checksum that changes with the study, its data and the release.
    pub fn study_checksum(&self) -> &str {
        &self.study_checksum
    }

    /// The path of `forecasts.parquet`, which exists only in a finished run.
    pub fn forecasts_path(&self) -> PathBuf {
        self.path.join(FORECASTS_FILE)
    }

    /// Loads the study's data, without transforms.
    ///
    /// # Errors
    /// If `data.parquet` is missing, unreadable or does not match its checksum.
    pub fn load_data(&self) -> Result<Dataset> {
        let path = self.path.join(DATA_FILE);
        if !self.is_data_intact()? {
            let path = path.display();
            return Err(Error::failed(format!(
                "{path} is missing or damaged; running the backtest again restores it"
            )));
        }
        data_file::read_stored_dataset(&path, &self.study)
    }

    /// Whether `data.parquet` matches its hash.
    ///
    /// # Errors
    /// If the file exists but cannot be read.
    pub fn is_data_intact(&self) -> Result<bool> {
        Ok(hash_file(&self.path.join(DATA_FILE))?.as_ref() == Some(&self.data_checksum))
    }

    /// Returns the start time of the latest backtest in the run directory `path`.
    pub fn get_last_start_time(path: &Path) -> Option<SystemTime> {
        path.join(LOCK_FILE).metadata().and_then(|lock| lock.modified()).ok()
    }

    /// Describes the process that holds the directory's lock, if there is one.
    pub fn find_lock_holder(&self) -> Option<String> {
        RunLock::find_holder(&self.path)
    }

    /// Returns the summary if the run is finished, which means that `forecasts.parquet` is intact
    /// and belongs to the stored study.
    ///
    /// # Errors
    /// If `finished.json` or `forecasts.parquet` exists but cannot be read.
    pub fn read_finished_summary(&self) -> Result<Option<RunSummary>> {
        Ok(self.read_verified_completion()?.map(|completion| completion.summary))
    }

    /// Returns the summary if the run is finished and `checkpoints` have not changed since.
    pub(crate) fn read_summary_if_current(
        &self,
        checkpoints: &Checkpoints,
    ) -> Result<Option<RunSummary>> {
        let is_current = |completion: &CompletionManifest| {
            completion.checkpoints_checksum == checkpoints.compute_checksum()
        };
        Ok(self.read_verified_completion()?.filter(is_current).map(|completion| completion.summary))
    }

    /// Returns a hash that identifies the run's forecasts, finished or not, without reading them.
    pub(super) fn hash_forecasts(&self) -> Result<String> {
        Ok(match self.read_completion_manifest()?.filter(|_| self.forecasts_path().exists()) {
            Some(completion) => completion.forecasts_checksum,
            None => format!("{}{}", self.study_checksum, hash_part_names(&self.path)?),
        })
    }

    /// Like [`Self::hash_forecasts`], but a finished run's hash depends only on its models' names and
    /// on the values that are scored. It survives a release that adds a column to the file.
    pub(super) fn hash_predictions(&self) -> Result<String> {
        if self.read_completion_manifest()?.is_some()
            && let Ok(hashes) = columnar::hash_columns(
                &self.forecasts_path(),
                ["prediction", "actual", "scaled_error"],
            )
        {
            let names: Vec<_> = self.study.models.iter().map(|model| &model.name).collect();
            return Ok(format!("{hashes:x?}{}", serde_json::json!(names)));
        }
        self.hash_forecasts()
    }

    fn read_completion_manifest(&self) -> Result<Option<CompletionManifest>> {
        let path = self.path.join(COMPLETION_FILE);
        let bytes = ignore_not_found(fs::read(&path)).on_file("read", &path)?.unwrap_or_default();
        let completion = serde_json::from_slice::<CompletionManifest>(&bytes).ok();
        Ok(completion.filter(|completion| completion.study_checksum == self.study_checksum))
    }

    fn read_verified_completion(&self) -> Result<Option<CompletionManifest>> {
        let Some(completion) = self.read_completion_manifest()? else { return Ok(None) };
        let is_intact =
            hash_file(&self.forecasts_path())?.as_ref() == Some(&completion.forecasts_checksum);
        Ok(is_intact.then_some(completion))
    }
}
