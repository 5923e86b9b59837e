//! Files in the layouts of their publishers, read with no settings.

use std::fs::File;

use arrow_array::RecordBatch;
use arrow_cast::display::array_value_to_string;
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde::Deserialize;

use crate::harness::{TestDirectory, copy_directory, get_fixture_path};

/// A row of `layouts/expected.csv`. Empty cells are not checked.
#[derive(Deserialize)]
struct ExpectedReading {
    file: String,
    series_count: Option<usize>,
    /// The origin, target and actual of one series' last forecast.
    previous_date: Option<String>,
    last_date: Option<String>,
    last_value: Option<f64>,
    /// The first target of `graveyard forecast`.
    next_date: Option<String>,
    /// Words of the error, if the file must be refused.
    error_names: Option<String>,
}

/// Returns the origin, target and actual of each forecast of the run in `directory`.
fn read_forecast_cells(directory: &TestDirectory) -> Vec<[String; 3]> {
    let file = File::open(directory.path("run/forecasts.parquet")).unwrap();
    let format_rows = |batch: RecordBatch| {
        let format_cell = |name, row| array_value_to_string(&batch[name], row).unwrap();
        let format_row = |row| ["origin", "target", "actual"].map(|name| format_cell(name, row));
        (0..batch.num_rows()).map(format_row).collect::<Vec<_>>()
    };
    let batches = ParquetRecordBatchReaderBuilder::try_new(file).unwrap().build().unwrap();
    batches.map(Result::unwrap).flat_map(format_rows).collect()
}

/// Returns a description of the difference from `expected`, if there is one.
fn find_mismatch(expected: &ExpectedReading) -> Option<String> {
    let (directory, file) = (TestDirectory::new(), &expected.file);
    copy_directory(&get_fixture_path("layouts").join(file), &directory.path(file));
    let output = directory
        .run(&format!("backtest {file} --models naive --horizons 1 --origins 1 --out run"));
    let mismatch = Some(format!("{file}: {}", output.stderr));
    if let Some(words) = &expected.error_names {
        return mismatch.filter(|_| output.code != Some(2) || !output.stderr.contains(words));
    } else if output.code != Some(0) {
        return mismatch;
    }
    let forecasts = read_forecast_cells(&directory);
    let is_expected = |[origin, target, actual]: &[String; 3]| {
        let value = actual.parse::<f64>().ok().zip(expected.last_value);
        expected.previous_date.as_ref().is_none_or(|date| date == origin)
            && expected.last_date.as_ref().is_none_or(|date| date == target)
            && value.is_some_and(|(actual, expected)| (actual - expected).abs() < 1e-6)
    };
    if Some(forecasts.len()) != expected.series_count || !forecasts.iter().any(is_expected) {
        return Some(format!("{file}: {}{forecasts:?}", output.stderr));
    }
    let next_date = expected.next_date.as_ref()?;
    directory.run_successfully("forecast run --models naive --out next.csv");
    let table = directory.read("next.csv");
    (!table.contains(next_date)).then(|| format!("{file}: {table}"))
}

#[test]
fn each_file_is_read_as_expected() {
    let mut reader = csv::Reader::from_path(get_fixture_path("layouts/expected.csv")).unwrap();
    let cases: Vec<ExpectedReading> = reader.deserialize().map(Result::unwrap).collect();
    assert_eq!(cases.len(), 31);
    let mismatches: Vec<_> = cases.iter().filter_map(find_mismatch).collect();
    assert!(mismatches.is_empty(), "{}", mismatches.join("\n"));
}

/// Formats a column for each of `vintage_count` monthly releases, in which every value is the
/// month's index plus a hundredth for each month since its first release.
fn format_vintage_columns(vintage_count: usize) -> String {
    let format_month = |index: usize| format!("{}-{:02}", 2000 + index / 12, index % 12 + 1);
    let releases = 24..24 + vintage_count;
    let names = releases.clone().map(|it| format!(",JOBS_{}07", format_month(it).replace('-', "")));
    let format_row = |month: usize| {
        let cells = releases.clone().map(|release| match release.checked_sub(month + 1) {
            Some(age) => format!(",{month}.{age:02}"),
            None => ",.".into(),
        });
        format!("{}{}\n", format_month(month), cells.collect::<String>())
    };
    let rows: String = (0..releases.end - 1).map(format_row).collect();
    format!("DATE{}\n{rows}", names.collect::<String>())
}

#[test]
fn vintage_columns_serve_a_real_time_study_without_look_ahead() {
    let directory = TestDirectory::new();
    directory.write("study.toml", "models = ['naive']\nhorizons = [1]\ndata.actuals = 'first'");
    directory.write("data.csv", &format_vintage_columns(6));
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run").into_iter().filter(|row| row.actual.is_some());
    let pairs: Vec<_> = rows.map(|row| (row.prediction, row.actual)).collect();
    let first_releases = (23..28).map(|month| (Some(f64::from(month)), Some(f64::from(month + 1))));
    assert_eq!(pairs, first_releases.collect::<Vec<_>>());

    // A later release revises every value, but no earlier origin sees it.
    directory.write("data.csv", &format_vintage_columns(7));
    assert_eq!(directory.run_backtest("run", "").computed, 1);
}
