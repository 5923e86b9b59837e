//! An unresolved study: its settings, and the location of its data.

use std::io::Read;
use std::path::{Path, PathBuf};

use arrow_array::RecordBatch;
use encoding_rs_io::DecodeReaderBytes;

use super::builtin;
use super::document::{LocateError, StudyDocument};
use super::file::{DataTable, StudyFile};
use super::horizons::Horizons;
use super::resolved::DataProvenance;
use crate::data::{self, Dataset};
use crate::{Error, Result};

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Settings that replace the study's, as the flags of `graveyard backtest` do.
#[derive(Clone, Debug, Default)]
pub struct Overrides {
    /// The data file or directory to read instead of the study's.
    pub data: Option<PathBuf>,
    /// The models to run, by name or kind. The benchmark is always added.
    pub models: Option<Vec<String>>,
    /// The series to forecast.
    pub series: Option<Vec<String>>,
    /// The horizons to forecast.
    pub horizons: Option<Horizons>,
    /// The number of latest consecutive origins.
    pub origins: Option<usize>,
    /// The transform of every series.
    pub transform: Option<String>,
    /// The seed from which every fit's seed is derived.
    pub seed: Option<u64>,
}

/// A study's settings before validation. [`Source::load`] reads the data and resolves them.
#[derive(Clone, Debug)]
pub struct Source {
    name: String,
    pub(super) document: StudyDocument,
    /// The base of relative paths.
    pub(super) directory: PathBuf,
    /// The data that replaces `data.path`.
    attached_data: Option<AttachedData>,
}

#[derive(Clone, Debug)]
enum AttachedData {
    Path(PathBuf),
    RecordBatches(Vec<RecordBatch>),
}

impl Source {
    /// Finds a built-in study, a `.toml` study file, or a data file to study with the defaults.
    ///
    /// # Errors
    /// An input error if `study` is none of these, or the study file is unreadable or over 64 MiB.
    pub fn find(study: &str) -> Result<Self> {
        if let Some(text) = builtin::find_builtin_study(study) {
            return Ok(Self::from_toml(study, text));
        }
        let path = Path::new(study);
        let canonical_path = path.canonicalize().map_err(|error| match path.extension() {
            None => Error::unknown_name("study", study, builtin::list_builtin_studies()),
            Some(_) => Error::input(format!("cannot open {study}: {error}")),
        })?;
        let stem = path.file_stem().or(canonical_path.file_stem()).unwrap_or_default();
        let mut source = Self::from_toml(&stem.to_string_lossy(), "");
        if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let text = read_study_file(path)?;
            source.document = StudyDocument::Toml { file_name: study.to_owned(), text };
            source.directory = path.parent().unwrap_or(path).to_owned();
        } else {
            source.attached_data = Some(AttachedData::Path(path.to_owned()));
        }
        Ok(source)
    }

    /// The study `name` with the `text` of a study file. Relative paths start from the current
    /// directory.
    pub fn from_toml(name: &str, text: &str) -> Self {
        let file_name = format!("{name}.toml");
        Self::from_document(name, StudyDocument::Toml { file_name, text: text.to_owned() })
    }

    /// The study `name` with `settings`, a JSON object with the keys of a study file. A key whose
    /// value is `null` takes its default, and an error names its key, as in `models[1].trees`.
    /// Relative paths start from the current directory.
    pub fn from_json(name: &str, settings: serde_json::Value) -> Self {
        Self::from_document(name, StudyDocument::from_json(settings))
    }

    /// Like [`Self::from_json`], with the settings that `reader` yields.
    ///
    /// # Errors
    /// An input error if they are not JSON, or are over 64 MiB.
    pub fn read_json(name: &str, reader: impl Read) -> Result<Self> {
        let mut reader = reader.take(MAX_FILE_BYTES);
        match serde_json::from_reader(&mut reader) {
            Ok(settings) => Ok(Self::from_json(name, settings)),
            Err(_) if reader.limit() == 0 => {
                Err(Error::input(format!("the study is over {} MB", MAX_FILE_BYTES >> 20)))
            }
            Err(error) => Err(Error::input(format!("the study is not valid JSON: {error}"))),
        }
    }

    fn from_document(name: &str, document: StudyDocument) -> Self {
        Self { name: name.to_owned(), document, directory: PathBuf::new(), attached_data: None }
    }

    /// Uses `batches` as the data, instead of the file that `data.path` names. They share one
    /// schema, in any layout that a Parquet file may have: wide, long or a panel. The other keys
    /// of `[data]` apply as they do to a file.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use graveyard::arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
    /// use graveyard::backtest::Backtest;
    /// use graveyard::study::{Overrides, Source};
    ///
    /// let months = (0..60).map(|index| format!("{}-{:02}", 2020 + index / 12, index % 12 + 1));
    /// let dates: ArrayRef = Arc::new(StringArray::from_iter_values(months));
    /// let sales: ArrayRef = Arc::new(Float64Array::from_iter_values((0..60).map(f64::from)));
    /// let batch = RecordBatch::try_from_iter([("date", dates), ("sales", sales)])?;
    ///
    /// let settings = serde_json::json!({
    ///     "models": ["naive", { "kind": "rolling_mean", "window": 3 }],
    ///     "horizons": "1..3",
    ///     "origins": { "last": 12 },
    /// });
    /// let source = Source::from_json("sales", settings).with_record_batches([batch]);
    ///
    /// let (backtest, run_directory) = (Backtest::default(), tempfile::tempdir()?);
    /// let (study, data) = source.load(&Overrides::default(), &backtest.catalogue)?;
    /// let (_run, summary) = backtest.run(study, &data, run_directory.path(), |_event| {})?;
    /// assert_eq!(summary.total().computed, 2 * 3 * 12);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn with_record_batches(mut self, batches: impl IntoIterator<Item = RecordBatch>) -> Self {
        self.attached_data = Some(AttachedData::RecordBatches(batches.into_iter().collect()));
        self
    }

    /// The study's name, which is also the name of its default run directory.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// Whether the study has no `data.path`.
    pub(crate) fn needs_data(&self) -> bool {
        self.parse_settings().is_ok_and(|file| file.data.path.is_none())
    }

    pub(super) fn parse_settings(&self) -> Result<StudyFile> {
        self.document.deserialise()
    }

    /// Reads the first that is present of `override_path`, the attached data and `data.path`.
    pub(super) fn read_data(
        &self,
        table: &DataTable,
        override_path: Option<&Path>,
    ) -> Result<(Dataset, DataProvenance)> {
        let position = self.document.get_position("data");
        let options = table.parse_read_options(&position)?;
        let read_path = |path: &Path| {
            let file_name = path.file_name().unwrap_or(path.as_os_str()).to_string_lossy();
            data::read_dataset(path, &options).map(|data| (data, file_name.into_owned()))
        };
        let mut credit = table.credit.clone();
        let (data, file) = match (override_path, &self.attached_data, &table.path) {
            (Some(path), ..) => read_path(path)?,
            (None, Some(AttachedData::Path(path)), _) => read_path(path)?,
            (None, Some(AttachedData::RecordBatches(batches)), _) => {
                (data::read_record_batches(&self.name, batches, &options)?, self.name.clone())
            }
            (None, None, Some(path)) => {
                match builtin::find_bundled_file(path).locate_at_key(&position, "path")? {
                    Some(&builtin::BundledFile {
                        file_name, bytes, credit: own_credit, ..
                    }) => {
                        credit = own_credit.map(str::to_owned);
                        (
                            data::read_dataset_from_bytes(file_name, bytes, &options)?,
                            file_name.into(),
                        )
                    }
                    None => read_path(&self.directory.join(path))?,
                }
            }
            (None, None, None) => {
                let help = table.get_data_help("give `--data FILE`, or set `path` under `[data]`");
                let message = format!("the study `{}` needs a data file", self.name);
                return Err(Error::input(message).with_help(help));
            }
        };
        let (layout, hash) = (data.layout.clone(), data.compute_hash());
        Ok((data, DataProvenance { file, layout, hash, credit }))
    }
}

/// Reads a study file as UTF-8, or in the encoding of its byte order mark.
fn read_study_file(path: &Path) -> Result<String> {
    let mut text = String::new();
    let result = std::fs::File::open(path).and_then(|file| {
        DecodeReaderBytes::new(file).take(MAX_FILE_BYTES + 1).read_to_string(&mut text)
    });
    match result {
        Ok(byte_count) if byte_count as u64 <= MAX_FILE_BYTES => Ok(text),
        Ok(_) => {
            Err(Error::input(format!("{} is over {} MB", path.display(), MAX_FILE_BYTES >> 20)))
        }
        Err(error) => Err(Error::input(format!("cannot read {}: {error}", path.display()))),
    }
}
