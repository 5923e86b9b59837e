//! The recursive strategy of the lag regressions and trees.

use crate::harness::{TestDirectory, generate_series};

#[test]
fn a_recursive_regression_iterates_the_one_step_model() {
    // x(t) = 0.9·x(t − 1) − 0.5·x(t − 2) + 10 exactly, so the iterated AR(2) has no error.
    let mut values = vec![500.0, -300.0];
    (2..30).for_each(|index| values.push(0.9 * values[index - 1] - 0.5 * values[index - 2] + 10.0));
    for target in ["value", "change", "average"] {
        let model = "{ kind = 'ols', lags = 2, strategy = 'recursive' }";
        let study =
            format!("target = '{target}'\nmodels = [{model}]\norigins = {{ last = 3, refit = 3 }}");
        let directory = TestDirectory::with_study(&study, &[("y", values.clone())]);
        directory.run_backtest("run", "");
        for row in directory.read_forecasts("run").iter().filter(|row| row.model == "ols") {
            assert!((row.prediction.unwrap() - row.actual.unwrap()).abs() < 1e-7, "{row:?}");
            assert_eq!(row.detail, "recursive");
        }
    }
}

#[test]
fn the_default_is_recursive_above_twelve_horizons_without_predictors() {
    let models = "models = ['ols', 'elastic_net', { kind = 'gbm', rounds = 5 }, { kind = 'random_forest', trees = 5 }]";
    let columns = [("y", generate_series(1, 150)), ("x", generate_series(2, 150))];
    for (settings, expected) in [
        ("horizons = '1..13'", true),
        ("horizons = '1..12'", false),
        ("horizons = '1..13'\nstrategy = 'direct'", false),
        ("horizons = '1..13'\npredictors = ['x']", false),
        ("strategy = 'recursive'", true),
    ] {
        let directory = TestDirectory::with_study(&format!("{models}\n{settings}"), &columns);
        directory.run_backtest("run", "--series y --origins 1");
        for row in directory.read_forecasts("run").iter().filter(|row| row.model != "naive") {
            assert_eq!(
                (row.detail.contains("recursive"), &*row.status),
                (expected, "ok"),
                "{row:?}"
            );
        }
        directory.run_successfully("explain run");
    }
}

#[test]
fn naming_the_direct_strategy_keeps_the_keys() {
    let directory =
        TestDirectory::with_study("models = ['ols']", &[("y", generate_series(1, 150))]);
    directory.run_backtest("run", "--origins 2");
    directory.write("study.toml", "models = [{ kind = 'ols', strategy = 'direct' }]");
    assert_eq!(directory.run_backtest("run", "--origins 2").computed, 0);
}

#[test]
fn an_invalid_strategy_is_rejected() {
    for (settings, expected) in [
        ("strategy = 'recursive', predictors = ['x']", "with predictors"),
        ("strategy = 'iterated'", "valid names: direct, recursive"),
    ] {
        let study = format!("models = [{{ kind = 'ols', {settings} }}]");
        let directory = TestDirectory::with_study(
            &study,
            &[("y", generate_series(1, 60)), ("x", generate_series(2, 60))],
        );
        let output = directory.run("backtest study.toml --data data.csv");
        output.assert_error(2, expected);
    }
}
