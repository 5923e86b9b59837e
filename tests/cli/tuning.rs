//! `tune`, `grid` and `training_window`.

use itertools::Itertools;

use crate::harness::{
    PredictionBits, TestDirectory, assert_report_contains, format_monthly_csv, generate_series,
};

const TUNED_MODELS: &str = "horizons = [1, 3]\nmodels = [
    { kind = 'rolling_mean', tune = { window = [1, 4, 30] } },
    { kind = 'random_forest', trees = 3, tune = { min_leaf = [1, 20], anchor = ['none', 'last'] } },
    { kind = 'drift', tune = { fit_transform = ['level', 'log'], training_window = [12, 'expanding'] } },
    { kind = 'gbm', rounds = 5, pooled = true, tune = { min_leaf = [5, 40] } },
]\n";

fn run_study(study: &str, columns: &[(&str, Vec<f64>)]) -> PredictionBits {
    let directory = TestDirectory::with_study(study, columns);
    let counts = directory.run_backtest("run", "");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    directory.read_prediction_bits("run")
}

fn generate_columns() -> [(&'static str, Vec<f64>); 2] {
    [("a", generate_series(1, 90)), ("b", generate_series(2, 90))]
}

#[test]
fn tuning_chooses_the_setting_that_suits_each_series_and_records_it() {
    let trend = (0..90).map(f64::from).collect_vec();
    let alternating = (0..90).map(|time| f64::from(time % 2)).collect_vec();
    let study = "horizons = [1]\norigins.last = 2\n\
                 models = [{ kind = 'rolling_mean', tune = { window = [1, 10] } }]";
    let directory = TestDirectory::with_study(study, &[("trend", trend), ("noise", alternating)]);
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run").into_iter().filter(|row| row.model != "naive");
    let choices =
        rows.map(|row| format!("{}: {}", row.series, row.detail)).dedup().sorted().collect_vec();
    assert_eq!(choices, ["noise: window = 10", "trend: window = 1"]);
    directory.run_successfully("analyse run");
    assert_report_contains(&directory, &["tuned window"]);
}

#[test]
fn a_tuned_forecast_is_that_of_the_grid_model_with_the_chosen_settings() {
    let study = format!("{TUNED_MODELS}origins = {{ last = 4, refit = 2 }}");
    let tuned = run_study(&study, &generate_columns());
    let grid = run_study(&study.replace("tune", "grid"), &generate_columns());
    assert_eq!(grid.keys().map(|cell| &cell.1).unique().count(), 1 + 3 + 4 + 4 + 2);
    for ((series, model, origin, horizon), (bits, detail)) in tuned {
        if model != "naive" {
            let choice = detail.split(';').next().unwrap().replace(" = ", "=").replace(", ", ":");
            assert_eq!(grid[&(series, format!("{model}:{choice}"), origin, horizon)].0, bits);
        }
    }
}

#[test]
fn values_after_the_origin_change_no_choice_forecast_or_key() {
    let study = format!("{TUNED_MODELS}origins = {{ from = '2006-08', to = '2006-08' }}");
    let mut columns = generate_columns();
    let directory = TestDirectory::with_study(&study, &columns);
    directory.run_backtest("original", "--jobs 1");
    columns.iter_mut().for_each(|(_, values)| values[80..].fill(1e6));
    directory.write("data.csv", &format_monthly_csv(&columns));
    directory.run_backtest("perturbed", "--jobs 3");
    assert_eq!(
        directory.read_prediction_bits("original"),
        directory.read_prediction_bits("perturbed")
    );
    assert_eq!(directory.run_backtest("original", "").computed, 0);
}

#[test]
fn other_candidates_recompute_only_their_model() {
    let study = format!("{TUNED_MODELS}origins.last = 1");
    let directory = TestDirectory::with_study(&study, &generate_columns());
    directory.run_backtest("run", "");
    directory.write("study.toml", &study.replace("[1, 4, 30]", "[1, 4, 31]"));
    assert_eq!(directory.run_backtest("run", "").computed, 4);
    directory.run_successfully("forecast run --models drift,gbm");
}

#[test]
fn a_training_window_gives_the_fits_of_a_study_with_that_window() {
    let format_study = |window: &str, models: &str| {
        format!(
            "horizons = [1]\norigins = {{ last = 5, window = {window} }}\nbenchmark = 'zero'\nmodels = [{models}]"
        )
    };
    let directory = TestDirectory::with_study("", &generate_columns());
    let models = "{ kind = 'mean', grid = { training_window = [10, 40, 'expanding'] } }";
    directory.write("study.toml", &format_study("20", models));
    directory.run_backtest("run", "");
    let own = directory.read_prediction_bits("run");
    for window in ["10", "40", "'expanding'"] {
        directory.write("study.toml", &format_study(window, "'mean'"));
        // Only the benchmark's ten forecasts are new.
        assert_eq!(directory.run_backtest("run", "").computed, 10);
        let name = format!("mean:training_window={}", window.trim_matches('\''));
        for ((series, model, origin, horizon), bits) in directory.read_prediction_bits("run") {
            assert!(model == "zero" || own[&(series, name.clone(), origin, horizon)] == bits);
        }
    }
}

#[test]
fn the_name_of_a_grid_selects_and_combines_all_of_its_models() {
    let study = "horizons = [1]\norigins.last = 1\nmodels = ['drift', \
        { name = 'm', kind = 'rolling_mean', grid = { window = [2, 3] } }, \
        { name = 'both', kind = 'combination', of = ['m'] }]";
    let directory = TestDirectory::with_study(study, &generate_columns());
    for (selection, expected) in
        [("m", "m:window=2 m:window=3 naive"), ("both", "both m:window=2 m:window=3 naive")]
    {
        directory.run_backtest("run", &format!("--models {selection}"));
        let models = directory.read_forecasts("run").into_iter().map(|row| row.model);
        assert_eq!(models.sorted().dedup().join(" "), expected);
    }
}

#[test]
fn invalid_tables_are_rejected_with_their_reason() {
    let many = format!("{:?}", (1..=15).collect_vec());
    for (settings, message) in [
        ("tune = [1]".into(), "`tune` must be a table of lists"),
        ("grid = { rounds = [] }".into(), "`grid.rounds` must be a list of one value or more"),
        ("grid = { rounds = [5, 5] }".into(), "`grid.rounds` lists 5 twice"),
        ("rounds = 5, tune = { rounds = [6] }".into(), "`rounds` is set, and `tune` varies it too"),
        ("tune = { pooled = [true, false] }".into(), "`tune` cannot vary `pooled`"),
        ("tune = { rounds = [5, 0] }".into(), "`rounds` is 0"),
        ("tune = { ronds = [5] }".into(), "ronds"),
        ("training_window = 0".into(), "`training_window` is 0"),
        (format!("grid = {{ rounds = {many} }}, tune = {{ lags = {many} }}"), "225 combinations"),
    ] {
        let study = format!("models = [{{ kind = 'gbm', {settings} }}]");
        let directory = TestDirectory::with_study(&study, &generate_columns());
        directory.run("backtest study.toml --data data.csv --dry-run").assert_error(2, message);
    }
}
