//! Penalised, subset, factor, UCSV and vector regressions in a backtest.

use itertools::Itertools;

use crate::harness::{TestDirectory, format_monthly_csv, generate_series};

const LENGTH: usize = 70;
const STUDY: &str = r#"
    horizons = [1, 3]
    series = ["a", "b", "c"]
    predictors = ["*"]
    models = [
        { kind = "ridge", lags = 2, penalties = 8, factors = 1, keep_predictors = true },
        { kind = "lasso", lags = 2, penalties = 8, pooled = true },
        { kind = "adaptive_lasso", lags = 2, penalties = 8, criterion = "folds" },
        { kind = "complete_subset", lags = 2, subset_size = 2 },
        { kind = "ucsv", particles = 100 },
        { kind = "var", max_lags = 2 },
        { kind = "bvar", lags = 2, pooled = true },
        { name = "tuned", kind = "var", predictors = [], tune = { lags = [1, 2] } },
        { name = "changes", kind = "var", predictors = [], lags = 1, fit_transform = "log_diff" },
        "accumulated_naive",
    ]
    origins = { from = "2005-01", to = "2005-03", refit = 2 }
"#;
/// The index of the last origin of [`STUDY`].
const LAST_ORIGIN: usize = 62;

fn generate_columns() -> Vec<(&'static str, Vec<f64>)> {
    let names = ["a", "b", "c", "d"].into_iter();
    let mut columns =
        names.zip(1..).map(|(it, seed)| (it, generate_series(seed, LENGTH))).collect_vec();
    columns[1].1[30] = f64::NAN;
    columns[3].1[20] = 1e4;
    columns
}

#[test]
fn forecasts_are_independent_of_later_values_threads_and_resumption() {
    let mut columns = generate_columns();
    let directory = TestDirectory::with_study(STUDY, &columns);
    directory.run_backtest("run", "--models var,bvar,ucsv --jobs 1");
    let counts = directory.run_backtest("run", "--jobs 1");
    let rows = directory.read_forecasts("run");
    assert!(
        rows.iter().all(|row| row.status == "ok"),
        "{:?}",
        rows.iter().find(|row| row.status != "ok")
    );
    assert_eq!(counts.reused, 4 * 3 * 3 * 2);
    let expected = directory.read_prediction_bits("run");

    columns.iter_mut().for_each(|(_, values)| values[LAST_ORIGIN + 1..].fill(1e6));
    directory.write("data.csv", &format_monthly_csv(&columns));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    directory.run_backtest("future", "--jobs 3");
    assert_eq!(directory.read_prediction_bits("future"), expected);

    // One series' value at the last origin reaches every member of a system, but no earlier origin.
    columns[2].1[LAST_ORIGIN] += 1.0;
    directory.write("data.csv", &format_monthly_csv(&columns));
    directory.run_backtest("run", "");
    for (cell, bits) in directory.read_prediction_bits("run") {
        if !cell.2.starts_with("2005-03") {
            assert_eq!(bits, expected[&cell], "{cell:?}");
        } else if ["var", "bvar", "tuned", "changes"].contains(&cell.1.as_str()) {
            assert_ne!(bits, expected[&cell], "{cell:?}");
        }
    }
}

#[test]
fn a_var_without_predictors_is_one_system_of_the_studys_series() {
    let study = "horizons = [1]\nmodels = [{ kind = 'var', lags = 1 }]\norigins.last = 2";
    let directory = TestDirectory::with_study(study, &generate_columns()[..3]);
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run").into_iter().filter(|row| row.model == "var");
    assert_eq!(rows.map(|row| row.detail).collect_vec(), ["VAR(1), variables 3"; 6]);
    directory.run_successfully("forecast run --models var");
    for (settings, expected) in [
        ("refit = 2", "cannot reuse a pooled fit"),
        ("pooled = true, predictors = ['a']", "cannot both be pooled and take predictors"),
    ] {
        directory.write("study.toml", &format!("models = [{{ kind = 'var', {settings} }}]"));
        directory.run("backtest study.toml --data data.csv").assert_error(2, expected);
    }
}

#[test]
fn the_default_benchmark_of_an_average_is_the_accumulated_random_walk() {
    let study = "target = 'average'\nhorizons = [2]\nmodels = []\norigins.last = 1";
    let directory =
        TestDirectory::with_study(study, &[("y", vec![1.0, 2.0, 4.0, 8.0, 16.0, 32.0])]);
    directory.run_backtest("run", "");
    let row = &directory.read_forecasts("run")[0];
    assert_eq!((row.model.as_str(), row.prediction), ("accumulated_naive", Some(6.0)));
}

#[test]
fn robust_factors_change_only_the_fits_that_have_factors() {
    let build_study = |settings: &str| {
        format!(
            "horizons = [1]\nseries = ['a']\npredictors = ['*']\norigins.last = 1\nbenchmark = 'ols'\n\
             models = [{{ kind = 'ols'{settings} }}, {{ name = 'f', kind = 'ols', factors = 1{settings} }}]"
        )
    };
    let directory = TestDirectory::with_study(&build_study(""), &generate_columns());
    directory.run_backtest("run", "");
    let robust = directory.read_prediction_bits("run");
    directory.write("study.toml", &build_study(", robust_factors = false"));
    assert_eq!(directory.run_backtest("run", "").computed, 1);
    assert_ne!(directory.read_prediction_bits("run"), robust);
}

#[test]
fn the_data_rich_study_takes_a_panel_whose_cpi_is_already_transformed() {
    let (directory, mut columns) = (TestDirectory::new(), generate_columns());
    columns[0].0 = "CPI";
    directory.write("panel.csv", &format_monthly_csv(&columns));
    directory.run_with_counts(
        "backtest inflation-data-rich --data panel.csv --models ar4 --horizons 1 --origins 1 --out run",
    );
    let rows = directory.read_forecasts("run");
    assert_eq!(
        rows.iter().map(|row| row.actual).collect_vec(),
        [Some(columns[0].1[LENGTH - 1]); 2]
    );
}
