//! Creates analysed runs in the subdirectory `run`, and reads their tables and reports.

use std::collections::BTreeMap;

use graveyard::store::table;
use itertools::Itertools;

use super::data::generate_series;
use super::directory::TestDirectory;

/// A row of a CSV table, by column name.
pub(crate) type TableRow = BTreeMap<String, String>;

/// Backtests `study` on `columns` into `run`, and analyses it.
pub(crate) fn create_analysed_run(study: &str, columns: &[(&str, Vec<f64>)]) -> TestDirectory {
    let directory = TestDirectory::with_study(study, columns);
    directory.run_backtest("run", "");
    directory.run_successfully("analyse run");
    directory
}

/// Creates an analysed run of 12 series, two transforms and six categories, which has every table.
pub(crate) fn create_run_with_all_tables() -> TestDirectory {
    let names = (0..12).map(|index| format!("s{index}")).collect_vec();
    let mut columns = names
        .iter()
        .zip(0..)
        .map(|(name, seed)| (&**name, generate_series(seed, 130)))
        .collect_vec();
    columns[11].1[..85].fill(f64::NAN);
    let series = names.iter().enumerate().map(|(index, name)| {
        let transform = ["level", "diff"][index % 2];
        format!(
            "[[series]]\nid = '{name}'\ntransform = '{transform}'\ncategory = 'c{}'\n",
            index / 2
        )
    });
    let study = "regimes = 'nber'\nepisode = 2009\nnested = [['mean', 'autoreg']]\n\
                 models = ['naive', 'mean', 'seasonal_naive', 'autoreg', \
                 { kind = 'random_forest', trees = 2, seeds = 2 }]\n";
    create_analysed_run(&format!("{study}{}", series.format("")), &columns)
}

/// Reads the CSV file at `path`, relative to `directory`.
pub(crate) fn read_csv(directory: &TestDirectory, path: &str) -> Vec<TableRow> {
    table::read_table(&directory.path(path)).unwrap()
}

/// Reads the rows of the table `name` that match every `(column, value)` in `filters`.
pub(crate) fn read_table(
    directory: &TestDirectory,
    name: &str,
    filters: &[(&str, &str)],
) -> Vec<TableRow> {
    let mut rows = read_csv(directory, &format!("run/tables/{name}.csv"));
    rows.retain(|row| filters.iter().all(|(column, value)| row[*column] == *value));
    rows
}

/// Reads the only row of `model` in the table `name`.
pub(crate) fn read_model_row(directory: &TestDirectory, name: &str, model: &str) -> TableRow {
    read_table(directory, name, &[("model", model)]).into_iter().exactly_one().unwrap()
}

pub(crate) fn parse_cell(row: &TableRow, column: &str) -> f64 {
    row[column].parse().unwrap()
}

/// Asserts equality to a relative tolerance of 1e-9, or an absolute one of 1e-12 near zero.
#[track_caller]
pub(crate) fn assert_close(actual: f64, expected: f64) {
    let tolerance = 1e-9 * expected.abs().max(1e-3);
    assert!((actual - expected).abs() <= tolerance, "expected {expected}, got {actual}");
}

pub(crate) fn read_report_html(directory: &TestDirectory) -> String {
    directory.read("run/report.html")
}

/// Runs `analyse`, and returns the HTML of the new report.
pub(crate) fn regenerate_report(directory: &TestDirectory) -> String {
    directory.run_successfully("analyse run");
    read_report_html(directory)
}

/// Reads the report's body, with tags removed and whitespace normalised.
pub(crate) fn read_report_text(directory: &TestDirectory) -> String {
    let html = read_report_html(directory);
    let body = &html[html.find("<body>").unwrap()..html.find("</main>").unwrap()];
    let text: String = body.split('<').filter_map(|part| Some(part.split_once('>')?.1)).collect();
    text.split_whitespace().join(" ")
}

#[track_caller]
pub(crate) fn assert_report_contains(directory: &TestDirectory, phrases: &[&str]) {
    let text = read_report_text(directory);
    for phrase in phrases {
        assert!(text.contains(phrase), "expected `{phrase}` in the report: {text}");
    }
}
