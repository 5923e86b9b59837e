//! Values after an origin affect no forecast from that origin.

use crate::harness::{
    COMBINATION_MODELS, TWELVE_MODELS, TableRow, TestDirectory, format_month, format_monthly_csv,
    generate_series, read_csv,
};

const ORIGIN: usize = 119;
const ONE_ORIGIN: &str = "[origins]\nfrom = \"2009-12\"\nto = \"2009-12\"\n";

fn perturb_future(mut values: Vec<f64>) -> Vec<f64> {
    values[ORIGIN + 1..].fill(1e6);
    values
}

/// Runs `study` on the original and the perturbed data, in separate runs so that no fit is reused.
fn assert_no_look_ahead(study: &str, make_data: impl Fn(fn(Vec<f64>) -> Vec<f64>) -> String) {
    let directory = TestDirectory::new();
    directory.write("study.toml", study);
    directory.write("data.csv", &make_data(|values| values));
    let counts = directory.run_backtest("original", "");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    directory.write("data.csv", &make_data(perturb_future));
    directory.run_backtest("perturbed", "");
    assert_eq!(
        directory.read_prediction_bits("original"),
        directory.read_prediction_bits("perturbed")
    );
    assert_ne!(
        directory.read_forecasts("original"),
        directory.read_forecasts("perturbed"),
        "the actuals should differ"
    );
    // The rows of `auto` are computed from its stored members whenever the data changes.
    let rows = directory.read_forecasts("original");
    assert_eq!(
        directory.run_backtest("original", "").computed,
        rows.iter().filter(|row| row.model == "auto").count(),
        "keys must not depend on values after the origin"
    );
}

#[test]
fn values_after_the_origin_change_no_models_forecast() {
    let mut ragged = generate_series(2, 140);
    ragged[ORIGIN - 1..=ORIGIN].fill(f64::NAN);
    assert_no_look_ahead(&format!("{TWELVE_MODELS}{ONE_ORIGIN}"), |map_future| {
        format_monthly_csv(&[
            ("whole", map_future(generate_series(1, 140))),
            ("ragged", map_future(ragged.clone())),
        ])
    });
}

#[test]
fn values_after_the_origin_do_not_change_the_forecast_of_auto() {
    assert_no_look_ahead(&format!("models = ['auto']\n{ONE_ORIGIN}"), |map_future| {
        let demand = (0..140).map(|index| f64::from(index % 3 / 2)).collect();
        format_monthly_csv(&[
            ("y", map_future(generate_series(1, 140))),
            ("demand", map_future(demand)),
        ])
    });
}

#[test]
fn predictors_selector_factors_and_filters_see_nothing_after_the_origin() {
    let study = r#"
        horizons = [1, 3]
        target = "change"
        models = [
            "ols", "factor_ar", { kind = "gbm", rounds = 10 },
            { kind = "elastic_net", factors = 2 },
            { kind = "random_forest", trees = 10, select = { correlated = 4, keep = 2 } },
            { kind = "lstm", epochs = 2, select = { correlated = 4, keep = 3 } },
        ]
        series = [{ id = "y", transform = "log + seasonal_adjust" }]
        predictors = [
            { id = "a", transform = "hp_gap", lags = 2 },
            { id = "b", transform = "annualised_log_change + seasonal_adjust" },
            { id = "*", transform = "diff" },
        ]
    "#;
    let mut ragged = generate_series(5, 140);
    ragged[..8].fill(f64::NAN);
    ragged[ORIGIN - 1..=ORIGIN].fill(f64::NAN);
    assert_no_look_ahead(&format!("{study}{ONE_ORIGIN}"), |map_future| {
        let column = |seed| map_future(generate_series(seed, 140));
        format_monthly_csv(&[
            ("y", column(1)),
            ("a", column(2)),
            ("b", column(3)),
            ("c", column(4)),
            ("d", map_future(ragged.clone())),
        ])
    });
}

#[test]
fn a_pooled_fit_sees_no_members_values_after_the_origin() {
    let study = r#"
        horizons = [1, 2]
        pooled = true
        models = ["ols", "elastic_net", { kind = "random_forest", trees = 10 }, { kind = "lstm", epochs = 2 }]
        series = ["y"]
        predictors = ["x"]
        data = { entity = "country" }
    "#;
    assert_no_look_ahead(&format!("{study}{ONE_ORIGIN}"), |map_future| {
        let rows = (0..3).flat_map(|member| {
            let (y, x) = (
                map_future(generate_series(member, 140)),
                map_future(generate_series(10 + member, 140)),
            );
            (0..140).map(move |t| format!("C{member},{},{},{}\n", format_month(t), y[t], x[t]))
        });
        format!("country,date,y,x\n{}", rows.collect::<String>())
    });
}

#[test]
fn a_fit_reused_at_later_origins_receives_only_each_origins_history() {
    let study =
        format!("{TWELVE_MODELS}[origins]\nfrom = \"2009-09\"\nto = \"2010-04\"\nrefit = \"once\"");
    let directory = TestDirectory::with_study(&study, &[("y", generate_series(1, 140))]);
    directory.run_backtest("original", "");
    directory
        .write("data.csv", &format_monthly_csv(&[("y", perturb_future(generate_series(1, 140)))]));
    directory.run_backtest("perturbed", "");
    let (original, perturbed) =
        (directory.read_prediction_bits("original"), directory.read_prediction_bits("perturbed"));
    for (cell, bits) in &original {
        let (_, model, origin, _) = cell;
        if *origin <= format_month(ORIGIN) {
            assert_eq!(&perturbed[cell], bits, "{cell:?}");
        } else if model == "naive" || model == "arima" || model == "lstm" {
            assert_ne!(&perturbed[cell], bits, "{cell:?} should use its newer values");
        }
    }
}

fn measure_max_error_with_target_copy(predictor: &str) -> f64 {
    let study = format!(
        "horizons = [1]\nmodels = [{{ kind = \"ols\", lags = 0 }}]\nseries = [\"y\"]\npredictors = [{predictor}]"
    );
    let directory = TestDirectory::with_study(
        &study,
        &[("y", generate_series(1, 80)), ("copy", generate_series(1, 80))],
    );
    directory.run_backtest("run", "");
    let forecasts =
        directory.read_forecasts("run").into_iter().filter(|forecast| forecast.model == "ols");
    forecasts.map(|row| (row.prediction.unwrap() - row.actual.unwrap()).abs()).fold(0.0, f64::max)
}

#[test]
fn a_copy_of_the_target_gives_exact_forecasts_only_if_declared_known() {
    assert!(measure_max_error_with_target_copy("\"copy\"") > 0.1);
    assert!(measure_max_error_with_target_copy("{ id = \"copy\", known = true }") < 1e-8);
    assert!(measure_max_error_with_target_copy("{ id = \"copy\", known = [2] }") > 0.1);
}

#[test]
fn a_gap_is_filled_from_the_history_alone() {
    let study = r#"
        horizons = [1]
        models = [{ kind = "seasonal_naive", season = 2 }]
        origins = { from = "2000-02", to = "2000-03" }
    "#;
    let directory = TestDirectory::with_study(study, &[("y", vec![1.0, f64::NAN, 3.0, 1000.0])]);
    directory.run_backtest("run", "");
    let predictions: Vec<_> =
        directory.read_forecasts("run").iter().map(|row| row.prediction).collect();
    // `naive` from inside and after the gap, then `seasonal_naive`, which returns the filled value.
    assert_eq!(predictions, [Some(1.0), Some(3.0), None, Some(2.0)]);
}

#[test]
fn the_mase_scale_comes_from_the_first_training_window() {
    let study = "horizons = [1]\nmodels = []\norigins = { from = \"2000-04\" }";
    let directory = TestDirectory::with_study(study, &[("y", vec![1.0, 2.0, 3.0, 4.0, 104.0])]);
    directory.run_backtest("run", "");
    assert_eq!(directory.read_forecasts("run")[0].scaled_error, Some(100.0));
}

/// Backtests `data`, and returns the weighted combination's forecast and interval from each origin.
fn export_combination_forecasts(
    directory: &TestDirectory,
    data: &str,
    run: &str,
) -> Vec<[String; 4]> {
    directory.run_with_counts(&format!("backtest study.toml --data {data} --out {run}"));
    directory.run_successfully(&format!("export {run} --levels 80 --out all.csv"));
    let rows = read_csv(directory, "all.csv");
    let cells =
        |row: &TableRow| ["origin", "prediction", "low_80", "high_80"].map(|it| row[it].clone());
    rows.iter().filter(|row| row["model"] == "weighted").map(cells).collect()
}

/// Asserts equality through `last_origin`, which must have an interval, and inequality at the next.
fn assert_same_through(last_origin: usize, original: &[[String; 4]], perturbed: &[[String; 4]]) {
    let count = original.partition_point(|[origin, ..]| origin[..7] <= *format_month(last_origin));
    assert_eq!(original[..count], perturbed[..count]);
    assert!(original[count - 1][3].parse::<f64>().is_ok(), "{:?}", original[count - 1]);
    assert_ne!(original[count], perturbed[count]);
}

#[test]
fn combinations_and_intervals_use_only_errors_published_by_the_origin() {
    for lag in [0, 2] {
        let study =
            format!("horizons = [1, 6]\ndata.publication_lag = {lag}\n{COMBINATION_MODELS}");
        let directory = TestDirectory::with_study(
            &format!("{study}origins.last = 40"),
            &[("y", generate_series(1, 140))],
        );
        let original = export_combination_forecasts(&directory, "data.csv", "original");
        directory.write(
            "data.csv",
            &format_monthly_csv(&[("y", perturb_future(generate_series(1, 140)))]),
        );
        assert_same_through(
            ORIGIN + lag,
            &original,
            &export_combination_forecasts(&directory, "data.csv", "perturbed"),
        );
    }
}

#[test]
fn combinations_and_intervals_use_first_releases_when_scored_against_the_latest() {
    let directory = TestDirectory::new();
    directory.write(
        "study.toml",
        &format!("horizons = [1, 6]\ndata.actuals = 'latest'\n{COMBINATION_MODELS}"),
    );
    let run = |name: &str, revision_factor: f64| {
        for release in 100..135 {
            // Values are published one month late, and later vintages revise all of them.
            let scale = if release > ORIGIN + 1 { revision_factor } else { 1.0 };
            let values =
                generate_series(1, release - 1).iter().map(|value| value * scale).collect();
            directory.write(
                &format!("vintages/{}.csv", format_month(release)),
                &format_monthly_csv(&[("y", values)]),
            );
        }
        export_combination_forecasts(&directory, "vintages", name)
    };
    assert_same_through(ORIGIN, &run("original", 1.0), &run("perturbed", 7.0));
}
