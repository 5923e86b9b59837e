//! Models that are fitted on one transform and scored on another.

use graveyard::numerics::random::create_rng;
use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::harness::{
    ForecastRow, TestDirectory, assert_close, format_month, format_monthly_csv, generate_series,
};

const ORIGIN: usize = 59;
const ONE_ORIGIN: &str = "origins = { from = '2004-12', to = '2004-12' }\n";

fn generate_growth(length: usize) -> Vec<f64> {
    (0..length).map(|t| 100.0 * 1.01_f64.powi(t as i32)).collect()
}

fn list_rows(directory: &TestDirectory, model: &str) -> Vec<ForecastRow> {
    directory.read_forecasts("run").into_iter().filter(|row| row.model == model).collect()
}

#[test]
fn an_exact_model_has_no_error_under_any_scored_transform_target_and_lag() {
    let transforms = [
        "level",
        "log",
        "box_cox(0.5)",
        "diff2",
        "mom_pct",
        "yoy_pct",
        "hp_gap",
        "diff + seasonal_adjust",
    ];
    let series = transforms.iter().enumerate().flat_map(|(index, transform)| {
        [0, 2].map(|lag| {
            format!("{{ id = 's{index}_{lag}', column = 'y', transform = '{transform}', publication_lag = {lag} }}")
        })
    });
    let series = series.format(", ").to_string();
    let models = "models = [{ name = 'exact_log', kind = 'drift', fit_transform = 'log' }, \
                  { name = 'exact_change', kind = 'mean', fit_transform = 'log_diff' }, \
                  { name = 'exact_annual', kind = 'naive', fit_transform = 'yoy_pct' }, \
                  { name = 'exact_second', kind = 'zero', fit_transform = 'log_diff2' }]";
    for target in ["value", "change", "average"] {
        let study = format!(
            "horizons = [1, 3, 14]\ntarget = '{target}'\nseries = [{series}]\n{models}\n{ONE_ORIGIN}"
        );
        let directory = TestDirectory::with_study(&study, &[("y", generate_growth(80))]);
        directory.run_backtest("run", "");
        let mut rows = directory.read_forecasts("run");
        rows.retain(|row| row.model.starts_with("exact"));
        assert_eq!(rows.len(), 16 * 4 * 3);
        for row in rows {
            let error = row.prediction.expect(&row.detail) - row.actual.unwrap();
            assert!(error.abs() < 1e-7, "{target}: {row:?}");
        }
    }
}

#[test]
fn the_series_own_transform_changes_no_forecast() {
    let study = "horizons = [1, 6]\ndata.transform = 'log_diff'\norigins.last = 3\n\
                 models = ['autoreg', { name = 'same', kind = 'autoreg', fit_transform = 'log_diff' }]";
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 80))]);
    directory.run_backtest("run", "");
    let [plain, same] = ["autoreg", "same"]
        .map(|model| list_rows(&directory, model).iter().map(|row| row.prediction).collect_vec());
    assert_eq!((plain.len(), plain), (6, same));
}

#[test]
fn a_gap_keeps_the_change_across_it_and_an_excluded_outlier_has_no_effect() {
    let mut values = generate_growth(80);
    (values[ORIGIN - 1], values[ORIGIN - 10], values[30]) = (f64::NAN, f64::NAN, 0.0);
    let study = format!(
        "horizons = [1, 12]\ndata.exclude = ['2002-07..2002-07']\n{ONE_ORIGIN}\
         models = [{{ kind = 'mean', fit_transform = 'log_diff' }}]"
    );
    let directory = TestDirectory::with_study(&study, &[("y", values)]);
    directory.run_backtest("run", "");
    for row in list_rows(&directory, "mean") {
        assert_close(row.prediction.expect(&row.detail), row.actual.unwrap());
    }
}

#[test]
fn a_log_model_gives_the_median_under_absolute_loss_and_the_mean_under_squared_loss() {
    let mut rng = create_rng(1, 0);
    let logs = (0..400).map(|_| 0.8 * rng.sample::<f64, _>(StandardNormal)).collect_vec();
    let values = logs.iter().map(|value| value.exp()).collect_vec();
    let median = (logs[..399].iter().sum::<f64>() / 399.0).exp();
    let list_forecasts = |settings: &str| {
        let study = format!(
            "{settings}\nhorizons = [1]\norigins.last = 1\nmodels = [{{ kind = 'mean', fit_transform = 'log' }}, \
             {{ kind = 'gbm', rounds = 5, fit_transform = 'log' }}]"
        );
        let directory = TestDirectory::with_study(&study, &[("y", values.clone())]);
        directory.run_backtest("run", "");
        // Only the first has a distribution of its own.
        ["mean", "gbm"].map(|model| list_rows(&directory, model).remove(0))
    };
    let (absolute, squared) = (list_forecasts(""), list_forecasts("loss = 'squared'"));
    assert_close(absolute[0].prediction.unwrap(), median);
    for (absolute, squared) in absolute.iter().zip(&squared) {
        assert!(absolute.detail.starts_with("median from log"), "{absolute:?}");
        assert!(squared.detail.starts_with("mean from log"), "{squared:?}");
        let ratio = squared.prediction.unwrap() / absolute.prediction.unwrap();
        assert!((ratio / 0.32_f64.exp() - 1.0).abs() < 0.1, "{ratio}: {squared:?}");
    }
    let points_only = list_forecasts("loss = 'squared'\ndistribution = 'none'");
    assert_eq!(points_only.map(|row| row.prediction), squared.map(|row| row.prediction));
}

#[test]
fn a_window_outside_the_domain_is_skipped_and_earlier_and_later_windows_are_not() {
    let mut values = generate_series(1, 60);
    values[30] = -1.0;
    let study = "horizons = [1]\norigins = { from = '2002-01', window = 12 }\n\
                 models = [{ kind = 'mean', fit_transform = 'log' }]";
    let directory = TestDirectory::with_study(study, &[("y", values)]);
    directory.run_backtest("run", "");
    let mut rows = list_rows(&directory, "mean");
    rows.retain(|row| row.status == "skipped");
    assert_eq!(
        rows.iter().map(|it| it.origin.clone()).collect_vec(),
        (30..42).map(format_month).collect_vec()
    );
    assert_eq!(rows[0].detail, "`fit_transform` `log` is undefined in 2002-07");
}

const TRANSFORMED_MODELS: &str = r#"
    horizons = [1, 3]
    data.transform = "yoy_pct"
    models = [
        { kind = "ets", fit_transform = "box_cox" },
        { kind = "autoreg", fit_transform = "box_cox + diff + seasonal_adjust", refit = "once" },
        { kind = "ols", fit_transform = "log_diff", pooled = true },
        { kind = "elastic_net", fit_transform = "mom_pct", strategy = "recursive" },
        { kind = "random_forest", trees = 5, fit_transform = "log" },
        { kind = "gbm", rounds = 5, fit_transform = "log_diff", anchor = "last" },
        { kind = "lstm", epochs = 1, direct = true, fit_transform = "diff2" },
    ]
"#;

#[test]
fn values_after_the_origin_change_no_forecast_and_no_key() {
    let format_data = |future_value: Option<f64>| {
        let mut columns = [("whole", generate_series(1, 80)), ("ragged", generate_series(2, 80))];
        columns[1].1[ORIGIN - 1..=ORIGIN].fill(f64::NAN);
        for ((_, values), value) in columns.iter_mut().zip(future_value.into_iter().cycle()) {
            values[ORIGIN + 1..].fill(value);
        }
        format_monthly_csv(&columns)
    };
    let directory = TestDirectory::new();
    directory.write("study.toml", &format!("loss = 'squared'\n{ONE_ORIGIN}{TRANSFORMED_MODELS}"));
    directory.write("data.csv", &format_data(None));
    let counts = directory.run_backtest("original", "--jobs 1");
    assert_eq!(
        (counts.failed, counts.skipped),
        (0, 0),
        "{:#?}",
        directory.read_forecasts("original")
    );
    directory.write("data.csv", &format_data(Some(-1e6)));
    directory.run_backtest("perturbed", "--jobs 3");
    assert_eq!(
        directory.read_prediction_bits("original"),
        directory.read_prediction_bits("perturbed")
    );
    assert_eq!(directory.run_backtest("original", "").computed, 0);
}

#[test]
fn a_fit_is_recomputed_if_its_levels_or_its_statistic_change() {
    let study = "horizons = [1]\norigins.last = 4\ndata.transform = 'diff'\n\
                 models = [{ kind = 'drift', fit_transform = 'log' }]";
    let values = generate_series(1, 40).iter().map(|value| (value * 8.0).round()).collect_vec();
    let directory = TestDirectory::with_study(study, &[("y", values.clone())]);
    assert_eq!(directory.run_backtest("run", "").computed, 8);
    let shifted = values.iter().map(|value| value + 64.0).collect_vec();
    directory.write("data.csv", &format_monthly_csv(&[("y", shifted)]));
    assert_eq!(directory.run_backtest("run", "").computed, 4, "only `naive` has equal inputs");
    directory.write("study.toml", &format!("loss = 'squared'\n{study}"));
    assert_eq!(directory.run_backtest("run", "").computed, 4);
}

#[test]
fn each_vintage_is_converted_with_its_own_levels() {
    let directory = TestDirectory::new();
    let study = "horizons = [1]\nmodels = [{ kind = 'mean', fit_transform = 'log_diff' }]";
    directory.write("study.toml", study);
    for (length, scale) in [(30, 1.0), (31, 3.0), (32, 9.0)] {
        let values = generate_growth(length).iter().map(|value| value * scale).collect_vec();
        let name = format!("vintages/{}.csv", format_month(length));
        directory.write(&name, &format_monthly_csv(&[("y", values)]));
    }
    directory.run_with_counts("backtest study.toml --data vintages --out run");
    let expected = [generate_growth(31)[30], 3.0 * generate_growth(32)[31]];
    for (row, expected) in list_rows(&directory, "mean").iter().zip_eq(expected) {
        assert_close(row.prediction.unwrap(), expected);
    }
}

#[test]
fn a_program_with_a_fit_transform_is_replayed_and_its_fits_are_reused() {
    let study = "horizons = [1, 2]\norigins.last = 2\n\
                 models = [{ name = 'own', kind = 'external', command = ['python3', 'model.py'], \
                 fit_transform = 'log_diff' }]";
    let directory = TestDirectory::with_study(study, &[("y", generate_growth(40))]);
    directory.write(
        "model.py",
        "import json, sys\nfor line in sys.stdin:\n    request = json.loads(line)\n    \
         forecast = request['values'][-1:] * request['steps']\n    \
         print(json.dumps({'id': request['id'], 'forecast': forecast}), flush=True)\n",
    );
    directory.run_backtest("run", "");
    for row in list_rows(&directory, "own") {
        assert_close(row.prediction.expect(&row.detail), row.actual.unwrap());
    }
    assert_eq!(directory.run_backtest("run", "").computed, 0);
}

#[test]
fn invalid_fit_transforms_are_rejected() {
    for (study, expected_message) in [
        ("models = [{ kind = 'ets', fit_transform = 'logg' }]", "unknown transform `logg`"),
        ("models = [{ kind = 'ets', fit_transform = 'diff + box_cox' }]", "must be the first step"),
        (
            "models = ['ets', 'drift', { kind = 'combination', fit_transform = 'log' }]",
            "got `fit_transform`",
        ),
        ("data.transform = 'box_cox'", "box_cox(0.5)"),
    ] {
        let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 40))]);
        directory.run("backtest study.toml --data data.csv").assert_error(2, expected_message);
    }
}
