//! The statistical models: long seasons, gaps and predictors.

use itertools::Itertools;

use crate::harness::{
    ForecastRow, TestDirectory, format_monthly_csv, generate_series, get_fixture_path, read_csv,
};

/// A directory with `study`, and the fixture `name` as its data.
fn create_case(name: &str, study: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    std::fs::copy(get_fixture_path(&format!("seasons/{name}.csv")), directory.path("data.csv"))
        .unwrap();
    directory.write("study.toml", study);
    directory
}

fn compute_mae(rows: &[ForecastRow], model: &str) -> f64 {
    let rows = rows.iter().filter(|row| row.model == model);
    let errors = rows.filter_map(|row| Some((row.prediction.unwrap() - row.actual?).abs()));
    let errors = errors.collect_vec();
    errors.iter().sum::<f64>() / errors.len() as f64
}

#[test]
fn on_weekly_data_arima_and_ets_use_the_year_and_beat_seasonal_naive() {
    let directory = create_case("weekly-season", "models = ['seasonal_naive', 'arima', 'ets']");
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run");
    for model in ["arima", "ets"] {
        let (error, benchmark) = (compute_mae(&rows, model), compute_mae(&rows, "seasonal_naive"));
        assert!(error < benchmark, "{model}: MAE {error} against {benchmark}");
        let mut details = rows.iter().filter(|row| row.model == model).map(|row| &row.detail);
        assert!(details.all(|detail| detail.contains("season 52") && detail.contains(" by ")));
    }
}

#[test]
fn a_missing_year_leaves_the_seasonal_peak_in_the_forecast() {
    let study = "models = ['arima', 'ets', 'autoreg', 'theta']\nhorizons = [6]\norigins.last = 2";
    let directory = create_case("masked-year", study);
    directory.run_backtest("run", "");
    directory.run_successfully("forecast run --models arima,ets,autoreg,theta --out next.csv");
    let rows = read_csv(&directory, "next.csv");
    let june = rows.iter().filter(|row| row["target"].starts_with("2024-06")).collect_vec();
    assert_eq!(june.len(), 4);
    for row in june {
        assert!((155.0..165.0).contains(&row["prediction"].parse::<f64>().unwrap()), "{row:?}");
    }
}

#[test]
fn seasonal_naive_takes_the_latest_observed_july() {
    let study = "models = ['seasonal_naive']\nhorizons = [1]\n\
                 origins = { from = '2020-06', to = '2020-06' }";
    let directory = create_case("seasonal-gap", study);
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run");
    let row = rows.iter().find(|row| row.model == "seasonal_naive").unwrap();
    assert_eq!(row.prediction, Some(500.0));
}

#[test]
fn arima_uses_a_known_predictor_in_its_own_period_and_another_at_its_lag() {
    let (planned, leading) = (generate_series(1, 150), generate_series(2, 150));
    let noise = generate_series(3, 150);
    let get_value = |t: usize| 3.0 * planned[t] + 2.0 * leading[t.max(3) - 3] + 0.01 * noise[t];
    let study = "horizons = [1, 3]\nseries = ['y']\norigins.last = 4\n\
                 predictors = [{ id = 'planned', known = true }, { id = 'leading' }]\n\
                 models = ['arima', { name = 'plain', kind = 'arima', predictors = [] }]";
    let columns = [
        ("y", (0..150).map(get_value).collect()),
        ("planned", planned.clone()),
        ("leading", leading.clone()),
    ];
    let directory = TestDirectory::with_study(study, &columns);
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run");
    let detail = &rows.iter().find(|row| row.model == "arima").unwrap().detail;
    assert!(detail.contains("predictors planned, leading (lag 3)"), "{detail}");
    assert!(compute_mae(&rows, "arima") < 0.05 * compute_mae(&rows, "plain"));
}

const STATISTICAL_STUDY: &str = r#"
    horizons = [1, 4]
    series = ["y"]
    predictors = ["x"]
    models = [
        "arima", "theta", "ces", "mstl", "croston", "tsb",
        { name = "long_ets", kind = "ets", season = [12, 30.5] },
        { name = "long_arima", kind = "arima", season = [12, 30.5] },
    ]
    origins = { from = "2009-10", to = "2009-12", refit = 2 }
"#;

/// A target with gaps that follows its predictor. Values after 2009-12 are `future`, if it is given.
fn format_data(future: Option<f64>) -> String {
    let mut x = generate_series(1, 140);
    let noise = generate_series(2, 140);
    let mut y = (0..140).map(|t: usize| x[t.max(1) - 1] + 0.1 * noise[t]).collect_vec();
    y[50..55].fill(f64::NAN);
    y[118] = f64::NAN;
    if let Some(value) = future {
        x[120..].fill(value);
        y[120..].fill(value);
    }
    format_monthly_csv(&[("y", y), ("x", x)])
}

#[test]
fn forecasts_depend_on_neither_later_values_nor_threads_and_are_reused() {
    let directory = TestDirectory::new();
    directory.write("study.toml", STATISTICAL_STUDY);
    directory.write("data.csv", &format_data(None));
    let counts = directory.run_backtest("original", "--jobs 1");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    directory.write("data.csv", &format_data(Some(1e6)));
    directory.run_backtest("perturbed", "--jobs 3");
    assert_eq!(
        directory.read_prediction_bits("original"),
        directory.read_prediction_bits("perturbed")
    );
    assert_ne!(directory.read_forecasts("original"), directory.read_forecasts("perturbed"));
    assert_eq!(directory.run_backtest("original", "").computed, 0);
}
