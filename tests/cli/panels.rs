//! Pooled fits, and the reuse of a panel's fits.

use std::fmt::Write;

use itertools::{Itertools, iproduct};

use crate::harness::{TestDirectory, format_month, generate_series};

const POOLED_STUDY: &str = "pooled = true\nhorizons = [1, 2]\norigins.last = 3\n\
    models = ['drift', { kind = 'ols', lags = 2 }, { kind = 'random_forest', trees = 5 }]\n";

/// A panel of the variables `a` and `b` over `length` months.
fn make_panel(members: impl IntoIterator<Item = (String, u64)>, length: usize) -> String {
    let mut table = "country,date,a,b\n".to_owned();
    for (member, seed) in members {
        let (a, b) = (generate_series(2 * seed, length), generate_series(2 * seed + 1, length));
        (0..length).for_each(|t| {
            writeln!(table, "{member},{},{},{}", format_month(t), a[t], b[t]).unwrap()
        });
    }
    table
}

fn create_panel_study(study: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("study.toml", study);
    directory.write("data.csv", &make_panel([("US".into(), 1), ("DE".into(), 2)], 50));
    directory
}

#[test]
fn row_order_changes_no_pooled_forecast_and_no_key() {
    let directory = TestDirectory::new();
    directory.write("study.toml", &format!("{POOLED_STUDY}series = ['a']\npredictors = ['*']"));
    let cells = iproduct!(["US", "DE", "JP"], ["a", "c", "b"]).zip(0..);
    let rows = cells.flat_map(|((member, variable), seed)| {
        let values = generate_series(seed, 50).into_iter().enumerate();
        values.map(move |(t, value)| format!("{member},{variable},{},{value}\n", format_month(t)))
    });
    let mut rows = rows.collect_vec();
    for run in ["forward", "reversed"] {
        directory.write("data.csv", &format!("country,series,date,value\n{}", rows.concat()));
        assert_eq!(directory.run_backtest(run, "").skipped, 0);
        rows.reverse();
    }
    assert_eq!(
        directory.read_prediction_bits("forward"),
        directory.read_prediction_bits("reversed")
    );
    assert_eq!(directory.run_backtest("forward", "").computed, 0);
}

#[test]
fn adding_or_selecting_a_target_reuses_its_fits() {
    for series in ["", "series = [{ id = 'y', column = 'a' }, 'b']"] {
        let directory = create_panel_study(&format!("{POOLED_STUDY}{series}"));
        let selection = if series.is_empty() { "--series a" } else { "--series y" };
        let single_target_count = directory.run_backtest("added", selection).computed;
        assert_eq!(directory.run_backtest("added", "").computed, single_target_count);
        assert_eq!(directory.run_backtest("selected", "").computed, 2 * single_target_count);
        assert_eq!(
            directory.read_prediction_bits("added"),
            directory.read_prediction_bits("selected")
        );
        assert_eq!(directory.run_backtest("selected", selection).computed, 0);
        directory.run_successfully("prune selected --yes");
        assert_eq!(directory.run_backtest("selected", selection).computed, 0);
        directory.run_backtest("fresh", selection);
        assert_eq!(
            directory.read_prediction_bits("selected"),
            directory.read_prediction_bits("fresh")
        );
    }
}

#[test]
fn two_entries_on_one_column_are_separate_pools() {
    let series = "series = [{ id = 'x', column = 'a' }, { id = 'y', column = 'a' }]";
    let directory = create_panel_study(&format!("{POOLED_STUDY}{series}"));
    directory.run_backtest("both", "");
    directory.run_backtest("alone", "--series y");
    let both = directory.read_prediction_bits("both");
    for ((member, model, origin, horizon), prediction) in directory.read_prediction_bits("alone") {
        assert_eq!(both[&(format!("{member}:y"), model, origin, horizon)], prediction);
    }
}

#[test]
fn the_backtest_lists_the_models_that_cannot_be_pooled() {
    let command = "backtest study.toml --data data.csv --dry-run --json";
    let stderr = create_panel_study(POOLED_STUDY).run_successfully(command).stderr;
    assert!(stderr.contains("fitted to each series alone: naive, drift."), "{stderr}");
    let unpooled = create_panel_study(&POOLED_STUDY.replace("true", "false"));
    assert!(!unpooled.run_successfully(command).stderr.contains("Not pooled"));
}

#[test]
fn a_pool_that_spans_many_blocks_is_one_fit_in_under_twice_the_unpooled_memory() {
    let directory = TestDirectory::new();
    directory.write("data.csv", &make_panel((0..3000).map(|seed| (format!("m{seed}"), seed)), 60));
    let [unpooled, pooled] = [false, true].map(|pooled| {
        let study = format!(
            "pooled = {pooled}\nseries = ['a']\nhorizons = [1, 3, 6, 12]\norigins.last = 24\n\
             models = ['drift', 'mean', {{ kind = 'ols', lags = 1, refit = 'once', scaling = 'pool' }}]"
        );
        directory.write("study.toml", &study);
        let arguments =
            format!("backtest study.toml --data data.csv --out {pooled} --jobs 2 --json");
        directory.measure_peak_kilobytes(&arguments)
    });
    assert!(pooled < 2.0 * unpooled, "{unpooled} kB grew to {pooled} kB");
    // Under one regression, each forecast is the same linear function of the last value.
    let rows = directory.read_forecasts("true").into_iter();
    let rows = rows.filter(|row| row.horizon == 1 && row.origin == format_month(30)).collect_vec();
    let get_predictions = |model| {
        rows.iter().filter(move |row| row.model == model).map(|row| row.prediction.unwrap())
    };
    let points = get_predictions("naive").zip(get_predictions("ols")).collect_vec();
    let slope = (points[1].1 - points[0].1) / (points[1].0 - points[0].0);
    assert_eq!(points.len(), 3000);
    assert!(points.iter().all(|(x, y)| (points[0].1 + slope * (x - points[0].0) - y).abs() < 1e-6));
}
