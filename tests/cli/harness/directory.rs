//! A temporary working directory for the binary, and readers for the runs in it.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};

use arrow_array::cast::AsArray;
use arrow_array::types::{Date32Type, Float64Type, Int32Type};
use graveyard::data::Frequency;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::Deserialize;

use super::data::format_monthly_csv;
use super::process::{BINARY, CommandOutput, wait_for_output, wait_until};

pub(crate) struct TestDirectory(tempfile::TempDir);

/// The output of `backtest --json`.
#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct RunCounts {
    pub(crate) planned: usize,
    pub(crate) reused: usize,
    pub(crate) computed: usize,
    pub(crate) failed: usize,
    pub(crate) skipped: usize,
}

/// A row of `forecasts.parquet`, with dates formatted as `YYYY-MM`.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ForecastRow {
    pub(crate) series: String,
    pub(crate) model: String,
    pub(crate) origin: String,
    pub(crate) horizon: i32,
    pub(crate) target: String,
    pub(crate) prediction: Option<f64>,
    pub(crate) actual: Option<f64>,
    pub(crate) scaled_error: Option<f64>,
    pub(crate) status: String,
    pub(crate) detail: String,
}

/// Maps (series, model, origin, horizon) to the prediction's bits and its `detail`.
pub(crate) type PredictionBits = BTreeMap<(String, String, String, i32), (Option<u64>, String)>;

impl TestDirectory {
    pub(crate) fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    /// Writes `study` to `study.toml` and `columns` to `data.csv` in a new directory.
    pub(crate) fn with_study(study: &str, columns: &[(&str, Vec<f64>)]) -> Self {
        let directory = Self::new();
        directory.write("data.csv", &format_monthly_csv(columns));
        directory.write("study.toml", study);
        directory
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    #[track_caller]
    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).expect(name)
    }

    pub(crate) fn write(&self, name: &str, text: &str) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), text).unwrap();
    }

    pub(crate) fn create_command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.0.path()).stdout(Stdio::piped()).stderr(Stdio::piped());
        command.env("XDG_STATE_HOME", self.path("state"));
        command
    }

    pub(crate) fn spawn(&self, arguments: &str) -> Child {
        self.create_command(BINARY).args(arguments.split_whitespace()).spawn().unwrap()
    }

    pub(crate) fn run(&self, arguments: &str) -> CommandOutput {
        wait_for_output(self.spawn(arguments))
    }

    /// Runs `script` with `sh`, where `$0` is the binary.
    pub(crate) fn run_shell(&self, script: &str) -> CommandOutput {
        wait_for_output(self.create_command("sh").args(["-c", script, BINARY]).spawn().unwrap())
    }

    #[track_caller]
    pub(crate) fn run_successfully(&self, arguments: &str) -> CommandOutput {
        let output = self.run(arguments);
        assert_eq!(output.code, Some(0), "{}", output.stderr);
        output
    }

    /// Runs a command that must succeed, and returns its peak resident memory.
    pub(crate) fn measure_peak_kilobytes(&self, arguments: &str) -> f64 {
        let (mut child, mut peak) = (self.spawn(arguments), 0.0);
        wait_until("the command to exit", || {
            let status =
                fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap_or_default();
            let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
            peak = line.map_or(peak, |kb| kb.trim_end_matches("kB").trim().parse().unwrap());
            child.try_wait().unwrap().is_some()
        });
        assert!(child.wait().unwrap().success());
        peak
    }

    /// Backtests `study.toml` on `data.csv` into `run_directory`.
    #[track_caller]
    pub(crate) fn run_backtest(&self, run_directory: &str, flags: &str) -> RunCounts {
        self.run_with_counts(&format!(
            "backtest study.toml --data data.csv --out {run_directory} {flags}"
        ))
    }

    /// Runs a `backtest` command with `--json`, and parses its output.
    #[track_caller]
    pub(crate) fn run_with_counts(&self, arguments: &str) -> RunCounts {
        let counts: RunCounts =
            serde_json::from_str(&self.run_successfully(&format!("{arguments} --json")).stdout)
                .unwrap();
        assert_eq!(counts.planned, counts.reused + counts.computed);
        counts
    }

    pub(crate) fn read_forecasts(&self, run: &str) -> Vec<ForecastRow> {
        let file = File::open(self.path(run).join("forecasts.parquet")).unwrap();
        let mut rows = Vec::new();
        for batch in ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap() {
            let batch = batch.unwrap();
            for row in 0..batch.num_rows() {
                let get_text = |name: &str| batch[name].as_string::<i32>().value(row).to_owned();
                let get_month = |name: &str| {
                    let day = batch[name].as_primitive::<Date32Type>().value(row);
                    Frequency::Monthly
                        .format_period(Frequency::Monthly.get_period_of_epoch_day(day))
                };
                let get_number = |name: &str| {
                    let column = &batch[name];
                    column.is_valid(row).then(|| column.as_primitive::<Float64Type>().value(row))
                };
                rows.push(ForecastRow {
                    series: get_text("series"),
                    model: get_text("model"),
                    origin: get_month("origin"),
                    horizon: batch["horizon"].as_primitive::<Int32Type>().value(row),
                    target: get_month("target"),
                    prediction: get_number("prediction"),
                    actual: get_number("actual"),
                    scaled_error: get_number("scaled_error"),
                    status: get_text("status"),
                    detail: get_text("detail"),
                });
            }
        }
        rows
    }

    pub(crate) fn read_prediction_bits(&self, run: &str) -> PredictionBits {
        let to_entry = |row: ForecastRow| {
            (
                (row.series, row.model, row.origin, row.horizon),
                (row.prediction.map(f64::to_bits), row.detail),
            )
        };
        self.read_forecasts(run).into_iter().map(to_entry).collect()
    }

    pub(crate) fn list_checkpoints(&self, run: &str) -> Vec<PathBuf> {
        let mut checkpoints = list_files(&self.path(run).join("checkpoints"));
        checkpoints.retain(|path| path.extension().is_some_and(|extension| extension == "parquet"));
        checkpoints
    }
}

/// Lists the entries of `directory` in sorted order. A missing directory has none.
pub(crate) fn list_files(directory: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(directory).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    files.sort();
    files
}

pub(crate) fn copy_directory(source: &Path, destination: &Path) {
    assert!(Command::new("cp").arg("-R").args([source, destination]).status().unwrap().success());
}

pub(crate) fn get_fixture_path(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// Copies the study, data and analysed default run of the format 1 fixture into a new directory.
pub(crate) fn copy_format_1_project() -> TestDirectory {
    let (directory, fixture) = (TestDirectory::new(), get_fixture_path("format-1-derived"));
    fs::create_dir_all(directory.path("artifacts/runs")).unwrap();
    copy_directory(&fixture.join("run"), &directory.path("artifacts/runs/sales"));
    for name in ["sales.csv", "sales.toml"] {
        fs::copy(fixture.join(name), directory.path(name)).unwrap();
    }
    directory
}
