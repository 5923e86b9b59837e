//! Calendar covariates, seasonal lags and known predictors in regressions and trees.

use graveyard::data::Frequency;
use graveyard::numerics::random::create_rng;
use itertools::Itertools;
use rand::RngExt;

use crate::harness::{ForecastRow, TestDirectory, format_monthly_csv, generate_series, read_csv};

const DAY_COUNT: usize = 400;

/// Formats daily sales with a weekly pattern, a promotion effect and `noise`, and the promotion's
/// flag, which runs 28 days further. `map_sales` takes the index and the value.
fn format_daily_sales(noise: f64, map_sales: impl Fn(usize, f64) -> f64) -> String {
    let mut rng = create_rng(3, 0);
    let mut rows = (0..DAY_COUNT + 28).map(|index| {
        let promotion = f64::from(rng.random_bool(0.2));
        let sales = 100.0 + [0.0, 5.0, -5.0, 0.0, 10.0, 30.0, -40.0][index % 7] + 50.0 * promotion;
        let sales = map_sales(index, sales + noise * rng.random_range(-1.0..1.0));
        let cell = if index < DAY_COUNT { sales.to_string() } else { String::new() };
        format!("{},{cell},{promotion}\n", Frequency::Daily.format_period(19_000 + index as i32))
    });
    format!("date,sales,promotion\n{}", rows.join(""))
}

fn create_sales_study(settings: &str, noise: f64) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("study.toml", &format!("series = ['sales']\n{settings}"));
    directory.write("data.csv", &format_daily_sales(noise, |_, sales| sales));
    directory
}

fn measure_mae(rows: &[ForecastRow], model: &str) -> f64 {
    let rows = rows.iter().filter(|row| row.model == model).collect_vec();
    let errors = rows.iter().map(|row| (row.prediction.unwrap() - row.actual.unwrap()).abs());
    errors.sum::<f64>() / rows.len() as f64
}

#[test]
fn one_recursive_fit_uses_the_calendar_and_a_known_predictor_at_every_step() {
    let directory = create_sales_study(
        "predictors = [{ id = 'promotion', known = true }]\norigins.last = 2\nmodels = ['ols', \
         'elastic_net', { kind = 'gbm', rounds = 100 }, { kind = 'random_forest', trees = 20 }, \
         { name = 'no_lags', kind = 'ols', lags = 0 }, \
         { name = 'no_calendar', kind = 'ols', lags = 0, calendar = false }]",
        1.0,
    );
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run");
    assert!(rows.iter().all(|row| row.model == "naive" || row.detail.starts_with("recursive")));
    for (model, limit) in
        [("ols", 0.7), ("no_lags", 0.7), ("elastic_net", 0.7), ("gbm", 4.0), ("random_forest", 9.0)]
    {
        assert!(measure_mae(&rows, model) < limit, "{model}: {}", measure_mae(&rows, model));
    }
    assert!(measure_mae(&rows, "no_calendar") > 9.0);
    assert_eq!(directory.run_backtest("run", "").computed, 0);

    directory.run_successfully("explain run");
    let importances = read_csv(&directory, "run/tables/forest_importance.csv");
    assert!(importances.iter().any(|row| row["input"].starts_with("phase of the")));
}

#[test]
fn a_recursive_fit_sees_no_target_after_the_origin() {
    let origin = Frequency::Daily.format_period(19_300);
    let directory = create_sales_study(
        &format!(
            "predictors = [{{ id = 'promotion', known = true, lags = 2 }}]\n\
             origins = {{ from = '{origin}', to = '{origin}' }}\nmodels = [\
             {{ kind = 'ols', seasonal_lags = [28], max_rows = 200 }}, \
             {{ kind = 'gbm', rounds = 5, anchor = 'last' }}, \
             {{ kind = 'elastic_net', strategy = 'direct', seasonal_lags = [7, 21] }}]"
        ),
        5.0,
    );
    let counts = directory.run_backtest("original", "");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    let perturb_future = |index, sales| if index > 300 { 1e6 } else { sales };
    directory.write("data.csv", &format_daily_sales(5.0, perturb_future));
    directory.run_backtest("perturbed", "");
    assert_eq!(
        directory.read_prediction_bits("original"),
        directory.read_prediction_bits("perturbed")
    );
    assert_eq!(directory.run_backtest("original", "").computed, 0);
}

#[test]
fn a_changed_plan_recomputes_only_the_fits_that_reach_it() {
    let study = "horizons = [1, 3]\nseries = ['y']\npredictors = [{ id = 'x', known = true }]\n\
                 models = [{ kind = 'ols', strategy = 'recursive' }]\norigins.last = 3";
    let (y, mut x) = (generate_series(1, 80), generate_series(2, 80));
    let directory = TestDirectory::with_study(study, &[("y", y.clone()), ("x", x.clone())]);
    directory.run_backtest("run", "");
    x[79] += 1.0;
    directory.write("data.csv", &format_monthly_csv(&[("y", y), ("x", x)]));
    assert_eq!(directory.run_backtest("run", "").computed, 2);
}

#[test]
fn the_calendar_is_off_by_default_for_monthly_data_and_then_not_in_the_keys() {
    let values = (0..96).map(|index| f64::from(index % 12 * (index % 12) % 7)).collect_vec();
    let directory = TestDirectory::with_study("models = ['ols']", &[("y", values)]);
    directory.run_backtest("run", "--origins 2");
    directory.write("study.toml", "models = [{ kind = 'ols', calendar = false }]\ncalendar = true");
    assert_eq!(directory.run_backtest("run", "--origins 2").computed, 0);
    directory.write("study.toml", "models = [{ kind = 'ols', lags = 0 }]\ncalendar = true");
    directory.run_backtest("run", "--origins 2");
    assert!(measure_mae(&directory.read_forecasts("run"), "ols") < 1e-9);
}

#[test]
fn a_seasonal_lag_is_counted_from_the_target_period_under_both_strategies() {
    let values = generate_series(1, 20).repeat(8);
    for (strategy, target) in [("direct", "value"), ("direct", "average"), ("recursive", "value")] {
        let study = format!(
            "horizons = [1, 7, 25]\ntarget = '{target}'\norigins.last = 3\n\
             models = [{{ kind = 'ols', lags = 1, seasonal_lags = [20], strategy = '{strategy}' }}]"
        );
        let directory = TestDirectory::with_study(&study, &[("y", values.clone())]);
        directory.run_backtest("run", "");
        assert!(measure_mae(&directory.read_forecasts("run"), "ols") < 1e-8, "{strategy} {target}");
    }
}

#[test]
fn a_history_too_short_for_the_calendar_is_fitted_without_it() {
    let origin = Frequency::Daily.format_period(19_045);
    let settings = format!("models = ['ols']\norigins = {{ from = '{origin}', to = '{origin}' }}");
    let directory = create_sales_study(&settings, 5.0);
    directory.run_backtest("default", "");
    directory.write("study.toml", &format!("series = ['sales']\ncalendar = false\n{settings}"));
    assert_eq!(directory.run_backtest("plain", "").skipped, 0);
    assert_eq!(directory.read_prediction_bits("default"), directory.read_prediction_bits("plain"));
}

#[test]
fn invalid_covariate_settings_are_rejected() {
    for (setting, expected) in [
        ("calendar = [0.5]", "`calendar` is 0.5"),
        ("calendar = 'week'", "true, false or a list"),
        ("seasonal_lags = [0]", "`seasonal_lags` is 0"),
        ("max_rows = 5", "`max_rows` is 5"),
    ] {
        let directory =
            create_sales_study(&format!("models = [{{ kind = 'gbm', {setting} }}]"), 1.0);
        directory.run("backtest study.toml --data data.csv").assert_error(2, expected);
    }
}

#[test]
fn a_recursion_does_not_amplify_the_chance_of_a_rare_flag() {
    // Each block of 12 periods is flagged with probability 0.1, except the last five.
    let mut rng = create_rng(4, 0);
    let flags = (0..100).map(|block| f64::from(block < 95 && rng.random_bool(0.1)));
    let study = "horizons = '1..24'\ncalendar = true\norigins = { last = 12, refit = 'once' }\n\
                 models = [{ kind = 'gbm', lags = 1, rounds = 60, learning_rate = 0.2 }]";
    let directory =
        TestDirectory::with_study(study, &[("y", flags.flat_map(|flag| [flag; 12]).collect())]);
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run");
    assert!(rows.iter().all(|row| !row.detail.contains("differenced")));
    assert!(measure_mae(&rows, "gbm") < 0.02, "{}", measure_mae(&rows, "gbm"));
}

#[test]
fn boosting_beats_the_seasonal_naive_rule_on_hourly_data_by_default() {
    // Demand follows the local hour and weekday across the change of the clocks on 31 March.
    let (mut rng, start) =
        (create_rng(6, 0), jiff::civil::date(2024, 3, 4).in_tz("Europe/Paris").unwrap());
    let mut rows = (0..24 * 49).map(|hour| {
        let time = &start + jiff::SignedDuration::from_hours(hour);
        let is_open = time.weekday().to_monday_zero_offset() < 5 && (8..18).contains(&time.hour());
        let demand = 100.0 + 40.0 * f64::from(is_open) + rng.random_range(-2.0..2.0);
        format!("{},{demand}\n", time.strftime("%Y-%m-%dT%H:%M:%S%:z"))
    });
    let directory = TestDirectory::new();
    directory.write("data.csv", &format!("time,demand\n{}", rows.join("")));
    directory.write(
        "study.toml",
        "models = ['seasonal_naive', 'gbm']\norigins = { last = 8, step = 23, refit = 'once' }",
    );
    directory.run_backtest("run", "");
    directory.run_successfully("analyse run");
    let table = read_csv(&directory, "run/tables/leaderboard.csv");
    let get_mase = |model: &str| -> f64 {
        table.iter().find(|row| row["model"] == model).unwrap()["mase"].parse().unwrap()
    };
    assert!(get_mase("gbm") < 0.7 * get_mase("seasonal_naive"), "{table:?}");
}
