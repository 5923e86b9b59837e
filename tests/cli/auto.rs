//! The `auto` model, the default models, and the defaults for intermittent demand.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::harness::{
    ForecastRow, TestDirectory, format_monthly_csv, generate_series, parse_cell, read_csv,
};

const STUDY: &str = "horizons = [1, 3]\nmodels = ['auto']\norigins.last = 2\n";

fn create_directory() -> TestDirectory {
    TestDirectory::with_study(
        STUDY,
        &[("a", generate_series(1, 40)), ("b", generate_series(2, 40))],
    )
}

fn read_model_rows(directory: &TestDirectory, run: &str, model: &str) -> Vec<ForecastRow> {
    directory.read_forecasts(run).into_iter().filter(|row| row.model == model).collect()
}

/// Generates counts, of which two thirds are 0.
fn generate_demand(seed: u64, length: usize) -> Vec<f64> {
    let to_count = |value: f64| ((value * 1e4) % 9.0 - 5.0).round().max(0.0);
    generate_series(seed, length).into_iter().map(to_count).collect()
}

fn generate_panel(series_count: u64, length: usize) -> Vec<(String, Vec<f64>)> {
    (0..series_count).map(|seed| (format!("s{seed:02}"), generate_series(seed, length))).collect()
}

#[test]
fn auto_is_the_weighted_mean_in_its_detail_and_reuses_stored_members() {
    let directory = create_directory();
    directory.run_backtest("run", "--models theta,ets,ces,arima,tsb,rolling_mean");
    let member_rows = directory.read_forecasts("run");
    let counts = directory.run_backtest("run", "");
    let rows = read_model_rows(&directory, "run", "auto");
    assert_eq!((rows.len(), counts.computed), (8, 8), "expected no member to be refitted");
    let models: BTreeSet<_> =
        directory.read_forecasts("run").into_iter().map(|it| it.model).collect();
    assert_eq!(models.iter().collect_vec(), ["auto", "naive"]);
    for row in rows {
        let compute_term = |term: &str| {
            let (weight, model) = term.split_once(' ').unwrap();
            let member = member_rows.iter().find(|it| {
                (&it.series, &it.origin, it.horizon, &*it.model)
                    == (&row.series, &row.origin, row.horizon, model)
            });
            let weight: f64 = weight.parse().unwrap();
            weight * (member.unwrap().prediction.unwrap() - row.prediction.unwrap())
        };
        assert!(row.detail.split(" + ").count() >= 3, "{row:?}");
        assert!(row.detail.split(" + ").map(compute_term).sum::<f64>().abs() < 0.01, "{row:?}");
    }
}

#[test]
fn auto_is_identical_in_shards_and_beside_its_members() {
    let directory = create_directory();
    let alone_counts = directory.run_backtest("alone", "");
    assert_eq!(directory.run_backtest("alone", "").computed, 0);
    directory.run_backtest("sharded", "--shard 1/2");
    directory.run_backtest("sharded", "--shard 2/2");
    assert_eq!(directory.run_backtest("sharded", "").computed, 8);
    assert_eq!(directory.run_backtest("beside", "--models auto,ets,theta"), alone_counts);
    let expected = read_model_rows(&directory, "alone", "auto");
    assert_eq!(read_model_rows(&directory, "sharded", "auto"), expected);
    assert_eq!(read_model_rows(&directory, "beside", "auto"), expected);
    assert!(directory.run_successfully("status alone").stdout.contains("auto/theta"));
    directory.run_successfully("analyse alone");
    directory.run_successfully("verify alone");
}

#[test]
fn forecast_equals_the_backtest_from_the_same_origin() {
    let study = "horizons = [1, 2]\norigins.last = 1\n\
                 models = ['auto', 'ets', { name = 'pair', kind = 'combination', of = ['auto', 'drift'] }]";
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 42))]);
    directory.run_backtest("longer", "");
    directory.write("data.csv", &format_monthly_csv(&[("y", generate_series(1, 40))]));
    directory.run_backtest("run", "");
    for model in ["auto", "pair"] {
        directory.run_successfully(&format!("forecast run --models {model} --out {model}.csv"));
        let rows = read_csv(&directory, &format!("{model}.csv"));
        for (row, expected) in rows.iter().zip_eq(read_model_rows(&directory, "longer", model)) {
            let values = ["low_80", "prediction", "high_80"].map(|it| parse_cell(row, it));
            assert!(values.is_sorted_by(|a, b| a < b), "{row:?}");
            assert!((values[1] - expected.prediction.unwrap()).abs() < 1e-3, "{row:?}");
        }
    }
}

#[test]
fn a_history_too_short_for_the_weighted_members_uses_the_fallback() {
    let study = "horizons = [1]\nmodels = ['auto']\norigins.last = 1";
    let directory = TestDirectory::with_study(study, &[("y", vec![1.5, 2.5, 4.5, 3.5])]);
    directory.run_backtest("run", "");
    let row = &read_model_rows(&directory, "run", "auto")[0];
    assert_eq!((row.prediction, &*row.detail), (Some(4.5), "1.00 naive"));
}

#[test]
fn later_zeros_do_not_make_an_earlier_window_intermittent() {
    let mut values = generate_series(1, 20).into_iter().map(f64::round).collect_vec();
    values.extend([0.0; 20]);
    let study = "horizons = [1]\nmodels = ['auto']\norigins = { last = 2, step = 19 }";
    let directory = TestDirectory::with_study(study, &[("y", values)]);
    directory.run_backtest("run", "");
    let rows = read_model_rows(&directory, "run", "auto");
    let flags = rows.iter().map(|row| row.detail.starts_with("intermittent: ")).collect_vec();
    assert_eq!(flags, [false, true]);
}

#[test]
fn a_known_predictor_determines_most_of_the_forecast() {
    let promotions = generate_demand(2, 61);
    let sales = generate_series(1, 61).into_iter().zip(&promotions).map(|(y, x)| y + 20.0 * x);
    let study = "horizons = [1]\nmodels = ['auto', 'ets']\nseries = ['y']\norigins.last = 6\n\
                 predictors = [{ id = 'x', known = true }]";
    let directory =
        TestDirectory::with_study(study, &[("y", sales.collect()), ("x", promotions.clone())]);
    directory.run_backtest("run", "");
    let [auto_error, ets_error] = ["auto", "ets"].map(|model| {
        let rows = read_model_rows(&directory, "run", model);
        rows.iter().map(|it| (it.prediction.unwrap() - it.actual.unwrap()).abs()).sum::<f64>()
    });
    assert!(auto_error < 0.4 * ets_error, "{auto_error} against {ets_error}");
    let output = directory.run("forecast run --models auto");
    assert!(output.stderr.contains("needs `x`"), "{output:?}");
}

#[test]
fn pooled_members_are_used_only_once_fifty_series_have_started() {
    let mut columns = generate_panel(50, 12);
    columns[0].1[..10].fill(f64::NAN);
    let directory = TestDirectory::new();
    directory.write("data.csv", &format_monthly_csv(&columns));
    directory.write(
        "study.toml",
        "horizons = [1]\nmodels = ['auto']\norigins = { last = 2, refit = 1 }",
    );
    directory.run_backtest("run", "");
    let rows = read_model_rows(&directory, "run", "auto");
    let rows = rows.iter().filter(|row| row.series == "s01");
    assert_eq!(rows.map(|row| row.detail.contains("pooled nbeats")).collect_vec(), [false, true]);
}

#[test]
fn default_models_are_pooled_on_fifty_series_unless_they_are_named() {
    let directory = TestDirectory::new();
    let read_summary = |series_count, flags: &str| {
        directory.write("data.csv", &format_monthly_csv(&generate_panel(series_count, 30)));
        directory.run_successfully(&format!("backtest data.csv --dry-run --json {flags}")).stderr
    };
    let summary = read_summary(50, "");
    assert!(summary.contains("14 models"), "{summary}");
    assert!(
        summary.contains("Pooled: elastic_net, random_forest, gbm, lstm, nbeats, with"),
        "{summary}"
    );
    assert!(!read_summary(49, "").contains("Pooled"));
    assert!(!read_summary(50, "--models gbm").contains("Pooled"));
}

#[test]
fn expensive_default_models_are_refitted_less_often_on_long_series() {
    let directory = TestDirectory::new();
    directory.write("data.csv", &format_monthly_csv(&generate_panel(20, 3000)));
    let command = "backtest data.csv --dry-run --json --horizons 1 --origins 60";
    let summary = directory.run_successfully(command).stderr;
    assert!(
        summary.contains("Refitted at intervals") && summary.contains("nbeats every"),
        "{summary}"
    );
    assert!(!summary.contains("naive every"), "{summary}");
}

#[test]
fn intermittent_demand_gets_its_models_rmsse_and_whole_bounds() {
    let columns = [("a", generate_demand(1, 48)), ("b", generate_demand(2, 48))];
    let directory = TestDirectory::with_study(STUDY, &columns);
    let summary = directory.run_successfully("backtest data.csv --dry-run --json").stderr;
    assert!(summary.contains("16 models") && summary.contains("ranked by RMSSE"), "{summary}");
    directory.run_backtest("run", "");
    directory.run_successfully("forecast run --models auto --out next.csv");
    let rows = read_csv(&directory, "next.csv");
    assert_eq!(rows.len(), 6);
    for row in &rows {
        assert!(parse_cell(row, "prediction") > 0.0, "{row:?}");
        assert_eq!([parse_cell(row, "low_95"), parse_cell(row, "high_95").fract()], [0.0; 2]);
    }
    directory.write("study.toml", &format!("loss = 'absolute'\n{STUDY}"));
    let output = directory.run_successfully("backtest study.toml --data data.csv --out run");
    assert!(!output.stderr.contains("RMSSE"), "{output:?}");
}

#[test]
fn auto_rejects_the_settings_of_other_kinds() {
    let directory = create_directory();
    for key in ["seeds", "lags"] {
        directory.write("study.toml", &format!("models = [{{ kind = 'auto', {key} = 2 }}]"));
        let output = directory.run("backtest study.toml --data data.csv");
        output.assert_error(2, "`auto` takes only");
    }
}
