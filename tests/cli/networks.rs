//! The networks, pooled and with covariates: the guarantees, and their explanation in the report.

use crate::harness::{
    TestDirectory, assert_report_contains, format_monthly_csv, generate_series, read_table,
    regenerate_report,
};

/// Each architecture both pooled and per series, with settings small enough for a test.
const STUDY: &str = r#"
    horizons = [1, 3]
    models = [
        { kind = "lstm", pooled = true, window = 12, hidden = 8, epochs = 1, ensemble = 2 },
        { kind = "nbeats", pooled = true, window = 12, hidden = 8, epochs = 1, ensemble = 3, quantiles = true },
        { kind = "attention", pooled = true, window = 12, hidden = 8, epochs = 1, ensemble = 2, dropout = 0.1 },
        { kind = "state_space", pooled = true, window = 12, hidden = 8, epochs = 1, ensemble = 2, loss = "scaled" },
        { name = "a", kind = "attention", window = 6, epochs = 1, loss = "pinball" },
        { name = "s", kind = "state_space", window = 6, epochs = 1, layers = 2, direct = true },
        { name = "n", kind = "nbeats", window = 6, epochs = 1, hidden = 8, stacks = "interpretable" },
    ]
    series = ["y", "z"]
    predictors = ["x"]
    origins = { from = "2004-11", to = "2004-12", refit = "once" }
"#;
/// The index of the last origin of [`STUDY`].
const LAST_ORIGIN: usize = 59;

fn generate_columns() -> [(&'static str, Vec<f64>); 3] {
    let mut columns =
        [("y", 1), ("z", 2), ("x", 3)].map(|(id, seed)| (id, generate_series(seed, 70)));
    columns[1].1[30..33].fill(f64::NAN);
    columns
}

#[test]
fn forecasts_depend_neither_on_later_values_nor_on_workers_or_shards() {
    let mut columns = generate_columns();
    let directory = TestDirectory::with_study(STUDY, &columns);
    let counts = directory.run_backtest("original", "--jobs 1");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    columns.iter_mut().for_each(|(_, values)| values[LAST_ORIGIN + 1..].fill(1e6));
    directory.write("data.csv", &format_monthly_csv(&columns));
    directory.run_backtest("perturbed", "--jobs 4 --shard 1/2");
    directory.run_backtest("perturbed", "--jobs 3");
    assert_eq!(
        directory.read_prediction_bits("perturbed"),
        directory.read_prediction_bits("original")
    );
    assert_eq!(directory.run_backtest("original", "").computed, 0);
}

#[test]
fn the_season_is_part_of_a_key_only_if_the_network_uses_it() {
    let study = "horizons = [1]\norigins.last = 1\nseries = ['y']\nanchor = 'none'\npredictors = ['x']\n\
                 models = [{ kind = 'nbeats', window = 6, hidden = 4, epochs = 1, STACKS }]";
    for (stacks, expected_count) in [("stacks = 'generic'", 0), ("stacks = 'interpretable'", 1)] {
        let study = study.replace("STACKS", stacks);
        let directory = TestDirectory::with_study(&study, &generate_columns());
        directory.run_backtest("run", "");
        // A per-series N-BEATS inherits only known predictors, so removing `x` changes no key either.
        directory.write("study.toml", &study.replace("predictors = ['x']", "season = 4"));
        assert_eq!(directory.run_backtest("run", "").computed, expected_count, "{stacks}");
    }
}

#[test]
fn the_report_shows_the_trend_and_season_of_a_pooled_interpretable_network() {
    let study = "horizons = [1, 4]\norigins.last = 2\nmodels = [{ kind = 'nbeats', pooled = true, \
                 stacks = 'interpretable', hidden = 8, blocks = 1, epochs = 2, ensemble = 2 }]";
    let directory = TestDirectory::with_study(study, &generate_columns());
    directory.run_backtest("run", "");
    directory.run_successfully("explain run --horizons 4");
    let rows =
        read_table(&directory, "network_components", &[("member", "y"), ("component", "trend")]);
    let levels: Vec<f64> = rows.iter().map(|row| row["value"].parse().unwrap()).collect();
    assert!(
        levels.len() == 4 && levels.iter().all(|level| (45.0..57.0).contains(level)),
        "{levels:?}"
    );
    regenerate_report(&directory);
    assert_report_contains(&directory, &["no validation windows", "its trend and its season"]);
    assert!(directory.path("run/figures/network_components.svg").exists());
}
