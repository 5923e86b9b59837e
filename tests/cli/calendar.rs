//! Origins, windows, gaps and targets.

use crate::harness::{
    TWELVE_MODELS, TestDirectory, format_month, format_monthly_csv, generate_series,
};

fn generate_ramp(length: usize) -> Vec<f64> {
    (1..=length).map(|t| t as f64).collect()
}

#[test]
fn origins_from_a_date_end_at_the_last_origin_with_an_actual() {
    let directory = TestDirectory::with_study(
        "horizons = [1]\nmodels = []\norigins.from = 2000-05-01",
        &[("y", generate_ramp(10))],
    );
    assert_eq!(directory.run_backtest("run", "").planned, 5);
    let last = directory.read_forecasts("run").pop().unwrap();
    assert_eq!((last.target, last.actual), (format_month(9), Some(10.0)));
}

#[test]
fn the_last_origins_are_those_whose_longest_horizon_is_observed() {
    let study = "horizons = [1, 3]\nmodels = []\norigins = { last = 2, step = 4 }";
    let directory = TestDirectory::with_study(
        study,
        &[("long", generate_ramp(20)), ("short", generate_ramp(15))],
    );
    directory.run_backtest("run", "");
    let origins: Vec<_> =
        directory.read_forecasts("run").into_iter().step_by(2).map(|row| row.origin).collect();
    assert_eq!(origins, [12, 16, 7, 11].map(format_month));
}

#[test]
fn an_empty_or_absent_month_makes_both_adjacent_changes_missing() {
    for october in ["2025-10,\n", ""] {
        let directory = TestDirectory::new();
        directory.write("study.toml", "horizons = [1]\nmodels = []\norigins.from = \"2025-08\"");
        let rows = "2025-07,322\n2025-08,323\n2025-09,324.245\n";
        directory
            .write("data.csv", &format!("date,cpi\n{rows}{october}2025-11,325.063\n2025-12,326\n"));
        directory.run_backtest("run", "--transform mom_pct");
        let observed: Vec<_> =
            directory.read_forecasts("run").iter().map(|row| row.actual.is_some()).collect();
        assert_eq!(observed, [true, false, false, true]);
    }
}

#[test]
fn a_history_that_ends_before_the_origin_is_forecast_for_additional_steps() {
    let study =
        "horizons = [1]\nmodels = [\"drift\"]\norigins = { from = \"2000-10\", to = \"2000-12\" }";
    let directory = TestDirectory::with_study(study, &[("stale", generate_ramp(10))]);
    assert_eq!(directory.run_backtest("run", "").computed, 6);
    let drift: Vec<_> = directory
        .read_forecasts("run")
        .into_iter()
        .skip(3)
        .map(|row| (row.target, row.prediction, row.actual))
        .collect();
    assert_eq!(drift, [10, 11, 12].map(|t| (format_month(t), Some(t as f64 + 1.0), None)));
}

#[test]
fn models_that_need_more_history_skip_a_short_series_and_the_rest_are_scored() {
    let directory = TestDirectory::with_study(
        TWELVE_MODELS,
        &[("long", generate_series(1, 200)), ("short", generate_series(2, 5))],
    );
    assert_eq!(directory.run_backtest("run", "--origins 3 --horizons 1").failed, 0);
    for forecast in directory.read_forecasts("run") {
        match (&*forecast.series, &*forecast.model) {
            ("long", _) | (_, "naive") => assert!(forecast.scaled_error.is_some(), "{forecast:?}"),
            (_, "seasonal_naive" | "lstm" | "gbm") => {
                assert_eq!((&*forecast.status, forecast.prediction), ("skipped", None));
                assert!(forecast.detail.contains("at least"), "{forecast:?}");
            }
            _ => {}
        }
    }
}

#[test]
fn every_model_forecasts_a_constant_series_as_that_constant() {
    let directory = TestDirectory::with_study(TWELVE_MODELS, &[("flat", vec![7.3; 150])]);
    directory.run_backtest("run", "--origins 1");
    for forecast in directory.read_forecasts("run") {
        assert!((forecast.prediction.unwrap() - 7.3).abs() < 1e-12, "{forecast:?}");
    }
}

#[test]
fn a_constant_series_has_no_scaled_error() {
    let study = "horizons = [1]\nmodels = [\"drift\"]\norigins.last = 1";
    let directory = TestDirectory::with_study(study, &[("y", vec![5.0; 5])]);
    directory.run_backtest("run", "");
    let rows: Vec<_> = directory
        .read_forecasts("run")
        .iter()
        .map(|row| (row.prediction, row.actual, row.scaled_error))
        .collect();
    assert_eq!(rows, [(Some(5.0), Some(5.0), None); 2]);
}

#[test]
fn change_and_average_targets_span_the_horizon() {
    let squares: Vec<f64> = generate_ramp(8).iter().map(|t| t * t).collect();
    for (target, prediction, actual) in
        [("change", 3.0 * 9.0, 64.0 - 25.0), ("average", 25.0, 149.0 / 3.0)]
    {
        let study = format!(
            "target = \"{target}\"\nbenchmark = 'naive'\nhorizons = [3]\nmodels = []\norigins.last = 1"
        );
        let directory = TestDirectory::with_study(&study, &[("y", squares.clone())]);
        directory.run_backtest("run", "");
        let forecast = &directory.read_forecasts("run")[0];
        assert_eq!((forecast.prediction, forecast.actual), (Some(prediction), Some(actual)));
    }
}

#[test]
fn a_split_fits_once_on_the_training_part_and_forecasts_the_test_part() {
    let study = "horizons = [1]\nmodels = [\"mean\"]\norigins.split = [70, 15, 15]";
    let directory = TestDirectory::with_study(study, &[("y", generate_ramp(100))]);
    directory.run_backtest("run", "");
    let mean: Vec<_> = directory
        .read_forecasts("run")
        .into_iter()
        .skip(15)
        .map(|row| (row.prediction, row.actual))
        .collect();
    assert_eq!(mean, (86..=100).map(|t| (Some(35.5), Some(f64::from(t)))).collect::<Vec<_>>());
}

#[test]
fn refitting_every_third_origin_keeps_parameters_fixed_between_refits() {
    let study = "horizons = [1]\nmodels = [\"mean\"]\norigins = { from = \"2000-03\", refit = 3 }";
    let directory = TestDirectory::with_study(study, &[("y", generate_ramp(9))]);
    directory.run_backtest("run", "");
    let mean: Vec<_> = directory
        .read_forecasts("run")
        .into_iter()
        .skip(6)
        .map(|row| row.prediction.unwrap())
        .collect();
    assert_eq!(mean, [2.0, 2.0, 2.0, 3.5, 3.5, 3.5]);
}

#[test]
fn an_anchored_forest_extrapolates_a_trend_and_an_unanchored_one_does_not() {
    let study = r#"
        horizons = [12]
        anchor = "none"
        models = ["random_forest", { name = "anchored", kind = "random_forest", anchor = "last" }]
        origins.last = 1
    "#;
    let mut trend: Vec<_> =
        generate_series(1, 200).iter().zip(generate_ramp(200)).map(|(y, t)| y + 5.0 * t).collect();
    // The origin is a gap, so the forecast starts from the value before it.
    trend[187] = f64::NAN;
    let directory = TestDirectory::with_study(study, &[("y", trend)]);
    directory.run_backtest("run", "");
    let errors: Vec<_> = directory
        .read_forecasts("run")
        .iter()
        .map(|row| (row.actual.unwrap() - row.prediction.unwrap()).abs())
        .collect();
    assert!(errors[1] > 60.0 && errors[2] < 4.0, "{errors:?}");
}

#[test]
fn a_publication_lag_hides_the_latest_values() {
    let study = "horizons = [1]\nmodels = [\"drift\"]\norigins.last = 1\ndata.publication_lag = 2";
    let directory = TestDirectory::with_study(study, &[("y", generate_ramp(10))]);
    directory.run_backtest("run", "");
    let predictions: Vec<_> =
        directory.read_forecasts("run").iter().map(|row| row.prediction).collect();
    assert_eq!(predictions, [Some(7.0), Some(10.0)]);
}

/// Writes six vintages, released from 2001-01. Each ends in the month before its release, and
/// revises every value by 0.01 for each month since the value's first release.
fn write_vintages(
    directory: &TestDirectory,
    columns: impl Fn(usize, Vec<f64>) -> Vec<(&'static str, Vec<f64>)>,
) {
    for release in 12..18 {
        let values = (0..release).map(|t| (10 + t * t) as f64 + (release - 1 - t) as f64 / 100.0);
        directory.write(
            &format!("vintages/{}.csv", format_month(release)),
            &format_monthly_csv(&columns(release, values.collect())),
        );
    }
}

fn run_vintage_backtest(
    directory: &TestDirectory,
    study: &str,
) -> Vec<(String, Option<f64>, Option<f64>)> {
    directory.write("study.toml", &format!("horizons = [1]\nmodels = []\n{study}"));
    directory.run_with_counts("backtest study.toml --data vintages --out run");
    directory
        .read_forecasts("run")
        .into_iter()
        .map(|row| (row.origin, row.prediction, row.actual))
        .collect()
}

#[test]
fn a_real_time_naive_forecast_is_the_value_as_first_published() {
    let directory = TestDirectory::new();
    write_vintages(&directory, |_, values| vec![("y", values)]);
    let get_first_release = |t: usize| Some((10 + t * t) as f64);
    let expected: Vec<_> = (11..16)
        .map(|t| (format_month(t), get_first_release(t), get_first_release(t + 1)))
        .collect();
    assert_eq!(run_vintage_backtest(&directory, ""), expected);
    assert_eq!(run_vintage_backtest(&directory, "data.actuals = 2")[0].2, Some(154.01));
    assert_eq!(run_vintage_backtest(&directory, "data.actuals = 2")[4].2, None);
    assert_eq!(run_vintage_backtest(&directory, "data.actuals = \"latest\"")[0].2, Some(154.04));
}

#[test]
fn later_vintages_change_no_forecast_of_an_earlier_origin() {
    let directory = TestDirectory::new();
    let study = "horizons = [1]\nmodels = [\"drift\", \"mean\", { kind = \"ols\", lags = 1 }]\nseries = [\"y\"]\n\
                 predictors = [\"x\"]\norigins = { from = \"2000-12\", to = \"2001-02\" }";
    directory.write("study.toml", study);
    let run_with_revision = |name: &str, revision_factor: f64| {
        write_vintages(&directory, |release, values| {
            let scale = if release > 14 { revision_factor } else { 1.0 };
            let apply_scale = |values: Vec<f64>| values.iter().map(|value| value * scale).collect();
            vec![("y", apply_scale(values)), ("x", apply_scale(generate_series(1, release)))]
        });
        assert_eq!(
            directory
                .run_with_counts(&format!("backtest study.toml --data vintages --out {name}"))
                .skipped,
            0
        );
        directory.read_prediction_bits(name)
    };
    assert_eq!(run_with_revision("original", 1.0), run_with_revision("perturbed", 1e6));
}

#[test]
fn columns_are_matched_by_name_or_alias_and_skipped_where_a_vintage_lacks_them() {
    let directory = TestDirectory::new();
    write_vintages(&directory, |release, values| match release {
        12 => vec![("other", vec![0.5; 12])],
        13 | 14 => vec![("old", values), ("other", vec![0.5; release])],
        _ => vec![("other", vec![0.5; release]), ("new", values)],
    });
    let rows = run_vintage_backtest(&directory, "series = [{ id = \"new\", aliases = [\"old\"] }]");
    let predictions: Vec<_> = rows.iter().map(|row| row.1).collect();
    assert_eq!(predictions, [None, Some(154.0), Some(179.0), Some(206.0), Some(235.0)]);
    assert_eq!(directory.read_forecasts("run")[0].status, "skipped");
}

#[test]
fn rebasing_leaves_growth_rates_unchanged_and_makes_later_levels_unscored() {
    let directory = TestDirectory::new();
    write_vintages(&directory, |release, _| {
        let base = if release < 15 { 1.0 } else { 64.0 };
        vec![("index", (0..release).map(|t| base * 2f64.powi(t as i32)).collect())]
    });
    for (_, prediction, actual) in run_vintage_backtest(&directory, "data.transform = \"mom_pct\"")
    {
        assert_eq!((prediction, actual), (Some(100.0), Some(100.0)));
    }
    let levels = directory
        .run_successfully("backtest study.toml --data vintages --out levels --transform level");
    assert!(levels.stderr.contains("not comparable across vintages"), "{}", levels.stderr);
    let scored: Vec<_> =
        directory.read_forecasts("levels").iter().map(|row| row.scaled_error.is_some()).collect();
    assert_eq!(scored, [true, true, false, false, false]);
}
