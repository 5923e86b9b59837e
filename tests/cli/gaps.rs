//! Missing values: `data.missing`, `data.exclude`, and changes across a gap in the level.

use itertools::Itertools;
use serde_json::{Value, json};

use crate::harness::{
    ForecastRow, TestDirectory, format_monthly_csv, generate_series, parse_cell, read_csv,
};

const GAP: f64 = f64::NAN;
const REGRESSIONS: &str = "models = ['ols', 'elastic_net', { kind = 'gbm', rounds = 20 }, \
                           { kind = 'random_forest', trees = 10 }]\n";

fn backtest_model(study: &str, columns: &[(&str, Vec<f64>)], model: &str) -> Vec<ForecastRow> {
    let directory = TestDirectory::with_study(study, columns);
    directory.run_backtest("run", "");
    directory.read_forecasts("run").into_iter().filter(|row| row.model == model).collect()
}

#[test]
fn a_regression_drops_the_rows_whose_target_is_missing() {
    // y(t) = 3·x(t − 1) exactly, which an interpolated target would contradict.
    let x = generate_series(1, 80);
    let mut y = (0..80).map(|index| 3.0 * x[(index + 79) % 80]).collect_vec();
    y[0] = GAP;
    y[30..42].fill(GAP);
    let measure_error = |missing: &str| {
        let study = format!(
            "horizons = [1]\nmodels = [{{ kind = 'ols', lags = 0 }}]\nseries = ['y']\n\
             predictors = ['x']\norigins.last = 3\ndata.missing = '{missing}'"
        );
        let rows = backtest_model(&study, &[("y", y.clone()), ("x", x.clone())], "ols");
        rows.iter().map(|it| (it.prediction.unwrap() - it.actual.unwrap()).abs()).sum::<f64>()
    };
    assert!(measure_error("skip") < 1e-8);
    assert!(measure_error("interpolate") > 0.01);
}

#[test]
fn excluded_periods_behave_as_empty_cells() {
    let study = format!(
        "horizons = [1, 3]\nseries = ['y']\npredictors = ['x']\norigins.from = '2007-10'\n\
         origins.step = 2\n{REGRESSIONS}"
    );
    let build_columns = |replacement: f64| {
        [("y", 1), ("x", 2)].map(|(name, seed)| {
            let mut values = generate_series(seed, 110);
            values[40] = replacement;
            values[98..102].fill(replacement);
            (name, values)
        })
    };
    let empty = TestDirectory::with_study(&study, &build_columns(GAP));
    empty.run_backtest("run", "");
    let study = format!("{study}data.exclude = ['2003-05', '2008-03..2008-06']");
    let excluded = TestDirectory::with_study(&study, &build_columns(1e6));
    let output = excluded.run_successfully("backtest study.toml --data data.csv --out run");
    assert!(
        output.stderr.contains("Excluded from fitting and scoring: 2003-05"),
        "{}",
        output.stderr
    );
    let rows = excluded.read_forecasts("run");
    assert_eq!(rows, empty.read_forecasts("run"));
    for row in rows {
        let is_excluded = ("2008-03"..="2008-06").contains(&row.target.as_str());
        assert_eq!((row.actual.is_none(), &*row.status), (is_excluded, "ok"), "{row:?}");
    }
    excluded.run_successfully("analyse run");
    assert!(
        excluded.read("run/report.html").contains("excluded from fitting and scoring: 2003-05")
    );
}

#[test]
fn invalid_gap_settings_are_rejected() {
    for (setting, expected) in [
        ("exclude = ['2001', '2003..2002']", "2002 is before 2003"),
        ("exclude = 'soon'", "soon"),
        ("exclude = '1990..2030'", "no series has an origin"),
        ("missing = 'zeros'", "skip, zero, interpolate"),
    ] {
        let directory =
            TestDirectory::with_study(&format!("data.{setting}"), &[("y", generate_series(1, 60))]);
        directory.run("backtest study.toml --data data.csv").assert_error(2, expected);
    }
}

#[test]
fn absent_sales_are_zeros_from_the_first_sale_to_the_end_of_the_record() {
    let study = "horizons = [1]\nmodels = [{ kind = 'mean', predictors = [] }]\ndata.missing = 'zero'\n\
                 series = ['late', 'steady']\npredictors = [{ id = 'plan', known = true }]\n\
                 origins.last = 2";
    let columns = [
        ("late", vec![GAP, GAP, 6.0, GAP, 6.0]),
        ("steady", vec![1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]),
        ("plan", vec![1.0; 12]),
    ];
    let directory = TestDirectory::with_study(study, &columns);
    let output = directory.run_successfully("backtest study.toml --data data.csv --out run");
    assert!(output.stderr.contains("first value through 2000-07"), "{}", output.stderr);
    let rows = directory.read_forecasts("run").into_iter();
    let rows = rows.filter(|row| row.model == "mean" && row.series == "late");
    assert_eq!(
        rows.map(|row| (row.target, row.prediction, row.actual)).collect_vec(),
        [("2000-06".into(), Some(4.0), Some(0.0)), ("2000-07".into(), Some(3.0), Some(0.0))]
    );
}

#[test]
fn zeros_do_not_reveal_a_later_sale() {
    let study = "horizons = [1]\nmodels = ['mean']\ndata.missing = 'zero'\n\
                 origins = { from = '2000-04', to = '2000-04' }";
    let build_columns = |last| [("a", vec![2.0, 6.0, GAP, GAP, GAP, last]), ("b", vec![1.0; 6])];
    let directory = TestDirectory::with_study(study, &build_columns(GAP));
    directory.run_backtest("run", "");
    directory.write("data.csv", &format_monthly_csv(&build_columns(9.0)));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
}

#[test]
fn the_summary_suggests_zeros_only_for_gaps_like_absent_sales() {
    let build_values = |map_index: fn(usize) -> f64| (0..60).map(map_index).collect_vec();
    let sales = build_values(|it| if it % 3 == 1 { GAP } else { (1 + it % 4) as f64 });
    for (values, setting, expected) in [
        (sales.clone(), "", true),
        (sales, "data.missing = 'zero'", false),
        (build_values(|it| if it % 3 == 1 { GAP } else { (it % 4) as f64 }), "", false),
        (build_values(|it| if it % 3 == 1 { GAP } else { (100 + it) as f64 }), "", false),
        (build_values(|it| if it / 12 == 1 { GAP } else { (1 + it % 4) as f64 }), "", false),
    ] {
        let directory =
            TestDirectory::with_study(&format!("models = []\n{setting}"), &[("y", values)]);
        let output = directory.run_successfully("backtest study.toml --data data.csv --out run");
        assert_eq!(output.stderr.contains("missing = \"zero\""), expected, "{}", output.stderr);
    }
}

#[test]
fn average_inflation_keeps_the_change_across_the_missing_month() {
    let directory = TestDirectory::new();
    directory.write(
        "study.toml",
        "horizons = [12]\ntarget = 'average'\nmodels = ['rolling_mean']\n\
         data.path = 'bundled:fred-md'\norigins.from = '2024-08'\n\
         series = [{ id = 'CPIAUCSL', transform = 'annualised_log_change' }]",
    );
    directory.run_with_counts("backtest study.toml --out run");
    let rows = directory.read_forecasts("run");
    // The index has no value for October 2025.
    for row in &rows {
        assert_eq!(row.actual.is_none(), row.target == "2025-10", "{row:?}");
    }
    let expected = 100.0 * (332.813_f64 / 322.169).ln();
    assert!((rows.last().unwrap().actual.unwrap() - expected).abs() < 1e-9);
    let output = directory.run_successfully("forecast run --models rolling_mean");
    assert!(output.stdout.contains("3.25"), "{}", output.stdout);
}

#[test]
fn a_change_is_apportioned_only_once_the_level_after_the_gap_is_published() {
    let study = "horizons = [1]\nmodels = []\ndata.transform = 'diff'\norigins.from = '2000-03'";
    let rows = backtest_model(study, &[("y", vec![1.0, 2.0, 4.0, GAP, 14.0, 15.0])], "naive");
    assert_eq!(
        rows.iter().map(|row| (row.prediction.unwrap(), row.actual)).collect_vec(),
        [(2.0, None), (2.0, None), (5.0, Some(1.0))]
    );
}

#[test]
fn a_gap_changes_only_the_keys_of_the_models_that_skip_it() {
    let mut values = generate_series(1, 80);
    values[20] = GAP;
    let study = "horizons = [1]\nmodels = ['zero', 'ols']\nbenchmark = 'zero'\norigins.last = 1\n";
    let columns = [("gap", values), ("whole", generate_series(2, 80))];
    let directory =
        TestDirectory::with_study(&format!("{study}data.missing = 'interpolate'"), &columns);
    directory.run_backtest("run", "");
    directory.write("study.toml", study);
    assert_eq!(directory.run_backtest("run", "").computed, 1);
}

#[test]
fn a_program_is_sent_dates_filled_values_and_the_known_future() {
    let study = "horizons = [2]\nseries = ['y']\norigins = { from = '2000-04', to = '2000-04' }\n\
                 predictors = [{ id = 'plan', known = true }, { id = 'late', publication_lag = 1 }]\n\
                 models = [{ kind = 'external', command = ['python3', 'model.py'] }]";
    let counter = (10..17).map(f64::from).collect_vec();
    let columns =
        [("y", vec![1.0, GAP, 3.0, 5.0, 6.0, 7.0]), ("plan", counter.clone()), ("late", counter)];
    let directory = TestDirectory::with_study(study, &columns);
    directory.write("model.py", include_str!("../fixtures/external_model.py"));
    directory.run_backtest("run", "");
    let request: Value =
        serde_json::from_str(&directory.read_forecasts("run").pop().unwrap().detail).unwrap();
    for (pointer, expected) in [
        ("/values", json!([1.0, 2.0, 3.0, 5.0])),
        ("/filled", json!([false, true, false, false])),
        ("/dates/3", json!("2000-04-01")),
        ("/future_dates", json!(["2000-05-01", "2000-06-01"])),
        ("/predictors/0/values", json!([12.0, 13.0, 14.0, 15.0])),
        ("/predictors/0/dates/0", json!("2000-03-01")),
        ("/predictors/0/future", json!([14.0, 15.0])),
        ("/predictors/1/values", json!([null, 10.0, 11.0, 12.0])),
        ("/predictors/1/dates/3", json!("2000-03-01")),
        ("/predictors/1/future", json!([null, null])),
    ] {
        assert_eq!(request.pointer(pointer), Some(&expected), "{pointer}");
    }
}

#[test]
fn a_forecast_starts_after_excluded_values_at_the_end_of_the_data() {
    let study = "horizons = [1, 2]\nmodels = ['naive']\ndata.exclude = '2002-10..2002-12'";
    let values = generate_series(1, 36);
    let directory = TestDirectory::with_study(study, &[("y", values.clone())]);
    directory.run_backtest("run", "");
    directory.run_successfully("forecast run --out next.csv");
    let rows = read_csv(&directory, "next.csv");
    assert_eq!(rows.iter().map(|row| &row["target"]).collect_vec(), ["2003-01-01", "2003-02-01"]);
    assert_eq!(parse_cell(&rows[0], "prediction"), values[32]);
}

#[test]
fn an_excluded_zero_is_a_gap_under_a_log() {
    let study = "models = ['drift']\ndata.transform = 'log'\ndata.exclude = '2000-06'";
    let backtest = |replacement: f64| {
        let mut values = generate_series(1, 48);
        values[5] = replacement;
        backtest_model(study, &[("y", values)], "drift")
    };
    assert_eq!(backtest(0.0), backtest(GAP));
}
