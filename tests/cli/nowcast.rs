//! Horizon 0, and predictors with a ragged edge.

use graveyard::numerics::random::create_rng;
use itertools::Itertools;
use rand::RngExt;

use crate::harness::{
    ForecastRow, TWELVE_MODELS, TestDirectory, format_month, format_monthly_csv, generate_series,
    read_csv,
};

fn generate_noise(length: usize) -> Vec<f64> {
    let mut rng = create_rng(5, 0);
    (0..length).map(|_| rng.random_range(-1.0..1.0)).collect()
}

fn measure_rmse(rows: &[ForecastRow], model: &str, horizon: i32) -> f64 {
    let rows = rows.iter().filter(|row| row.model == model && row.horizon == horizon);
    let errors = rows.filter_map(|row| Some(row.prediction? - row.actual?)).collect_vec();
    assert!(errors.len() >= 10, "{model} has {} errors at horizon {horizon}", errors.len());
    (errors.iter().map(|error| error * error).sum::<f64>() / errors.len() as f64).sqrt()
}

/// Writes a vintage for each of the last 40 months. Each column lacks its given number of periods.
fn write_vintages(directory: &TestDirectory, columns: [(&str, &[f64], usize); 2]) {
    for release in columns[0].1.len() - 40..=columns[0].1.len() {
        let columns =
            columns.map(|(name, values, delay)| (name, values[..release - delay].to_vec()));
        directory.write(
            &format!("vintages/{}.csv", format_month(release)),
            &format_monthly_csv(&columns),
        );
    }
}

#[test]
fn a_ragged_predictor_is_aligned_as_a_declared_lag_is() {
    // y(t + 1) = x(t), and x(t) is unpublished at origin t, so nothing predicts y.
    let noise = generate_noise(201);
    let (y, x) = (&noise[..200], &noise[1..]);
    let study = "horizons = [1]\nmodels = ['mean', { kind = 'ols', lags = 1 }]\nseries = ['y']\n";
    let declared = TestDirectory::with_study(
        &format!("{study}predictors = [{{ id = 'x', publication_lag = 1 }}]\norigins.last = 40"),
        &[("y", y.to_vec()), ("x", x.to_vec())],
    );
    declared.run_backtest("run", "");
    let directory = TestDirectory::new();
    write_vintages(&directory, [("y", y, 0), ("x", x, 1)]);
    let backtest_vintages = |setting: &str| {
        directory.write("study.toml", &format!("{study}predictors = ['x']\n{setting}"));
        directory.run_with_counts("backtest study.toml --data vintages --out run");
        directory.read_forecasts("run")
    };
    let rows = backtest_vintages("");
    assert_eq!(directory.read_prediction_bits("run"), declared.read_prediction_bits("run"));
    assert!(measure_rmse(&rows, "ols", 1) < 1.05 * measure_rmse(&rows, "mean", 1));
    let rows = backtest_vintages("data.missing = 'interpolate'");
    assert!(measure_rmse(&rows, "ols", 1) > 1.2 * measure_rmse(&rows, "mean", 1));
}

#[test]
fn a_nowcast_uses_the_indicators_of_its_own_period() {
    let x = generate_noise(120);
    let y = x.iter().map(|value| 2.0 * value + 5.0).collect_vec();
    let study = "horizons = '0..1'\nmodels = [{ kind = 'ols', lags = 1 }]\npredictors = \
                 [{ id = 'x', publication_lag = 0 }]\n";
    let directory = TestDirectory::with_study(
        &format!("{study}series = [{{ id = 'y', publication_lag = 1 }}]"),
        &[("y", y.clone()), ("x", x.clone())],
    );
    directory.run_backtest("lagged", "");
    write_vintages(&directory, [("y", &y, 1), ("x", &x, 0)]);
    directory.write("study.toml", &format!("{study}series = ['y']"));
    directory.run_with_counts("backtest study.toml --data vintages --out real_time");
    for run in ["lagged", "real_time"] {
        let rows = directory.read_forecasts(run);
        assert!(rows.iter().all(|row| (row.horizon == 0) == (row.origin == row.target)));
        assert!(measure_rmse(&rows, "ols", 0) < 1e-9 && measure_rmse(&rows, "ols", 1) > 0.5);
        directory.run_successfully(&format!("analyse {run}"));
        let table = read_csv(&directory, &format!("{run}/tables/horizons.csv"));
        assert!(table.iter().any(|row| row["horizon"] == "0" && row["model"] == "ols"));
    }
}

#[test]
fn every_model_nowcasts_without_the_origins_value() {
    let study = format!(
        "horizons = [0, 1]\ndata.publication_lag = 1\norigins = {{ from = '2008-04', to = '2008-04' }}\n\
         {TWELVE_MODELS}"
    );
    let mut values = generate_series(1, 110);
    let directory = TestDirectory::with_study(&study, &[("y", values.clone())]);
    let counts = directory.run_backtest("run", "");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    values[99..].fill(1e6);
    directory.write("data.csv", &format_monthly_csv(&[("y", values)]));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    directory.run_backtest("perturbed", "");
    assert_eq!(directory.read_prediction_bits("run"), directory.read_prediction_bits("perturbed"));
}

#[test]
fn a_published_period_is_neither_nowcast_nor_scored() {
    let study = "horizons = [0, 1]\nmodels = ['mean', 'drift', { kind = 'combination' }]\n\
                 series = [{ id = 'late', publication_lag = 1 }, 'prompt', 'other']";
    let columns = [("late", 1), ("prompt", 2), ("other", 3)];
    let directory = TestDirectory::with_study(
        study,
        &columns.map(|(name, seed)| (name, generate_series(seed, 80))),
    );
    directory.run_backtest("run", "");
    for row in directory.read_forecasts("run") {
        let is_published = row.horizon == 0 && row.series != "late";
        assert_eq!([row.prediction.is_none(), row.actual.is_none()], [is_published; 2], "{row:?}");
    }
    directory.run_successfully("analyse run");
    directory.run_successfully("forecast run");
}

#[test]
fn a_nowcast_that_cannot_exist_is_rejected() {
    for (settings, expected) in
        [("", "publication_lag"), ("target = 'average'\ndata.publication_lag = 1", "`target`")]
    {
        let directory = TestDirectory::with_study(settings, &[("y", generate_series(1, 60))]);
        directory
            .run("backtest study.toml --data data.csv --horizons 0..2")
            .assert_error(2, expected);
    }
}

#[test]
fn nowcasts_can_be_imported() {
    let study = "horizons = [0]\nmodels = [{ kind = 'imported', path = 'survey.csv' }]\n\
                 data.publication_lag = 1\norigins.last = 1";
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 24))]);
    directory.write("survey.csv", "series,origin,target,forecast\ny,2001-12,2001-12,7\n");
    directory.run_backtest("run", "");
    assert_eq!(directory.read_forecasts("run")[1].prediction, Some(7.0));
}
