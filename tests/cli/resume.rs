//! A forecast is a pure function of its inputs, and is computed once.

use std::fs;

use crate::harness::{
    TWELVE_MODELS, TestDirectory, copy_directory, format_monthly_csv, generate_series,
    get_fixture_path, list_files, wait_for_output,
};

fn create_three_series_study(study: &str) -> TestDirectory {
    TestDirectory::with_study(
        study,
        &[
            ("a", generate_series(1, 120)),
            ("b", generate_series(2, 110)),
            ("c", generate_series(3, 120)),
        ],
    )
}

const SMALL_STUDY: &str =
    "horizons = [1, 2]\nmodels = [\"drift\", \"autoreg\"]\norigins.last = 10\n";
/// The number of forecasts for one series and origin in `SMALL_STUDY`.
const FORECASTS_PER_ORIGIN: usize = 6;

#[test]
fn prediction_bits_are_independent_of_thread_count_order_and_other_models() {
    let directory = create_three_series_study(&format!("{TWELVE_MODELS}origins.last = 5"));
    directory.run_backtest("all", "--jobs 1");
    let all = directory.read_prediction_bits("all");
    directory.run_backtest("threads", "--jobs 5");
    assert_eq!(directory.read_prediction_bits("threads"), all);
    directory
        .run_backtest("few", "--models nbeats,random_forest,lstm,gbm --series c,b --origins 2");
    let few = directory.read_prediction_bits("few");
    assert_eq!(few.len(), 5 * 2 * 2 * 4);
    assert!(few.iter().all(|(cell, bits)| all[cell] == *bits));
}

#[test]
fn auto_resumes_to_the_same_bits_on_any_thread_count() {
    let directory = create_three_series_study("models = ['auto']\norigins.last = 2");
    directory.run_backtest("whole", "--jobs 1");
    directory.run_backtest("resumed", "--series c,b --origins 1");
    assert!(directory.run_backtest("resumed", "--jobs 5").reused > 0);
    assert_eq!(directory.read_prediction_bits("resumed"), directory.read_prediction_bits("whole"));
}

#[test]
fn another_seed_changes_only_stochastic_models() {
    let directory = create_three_series_study(
        "models = [\"autoreg\", { kind = \"random_forest\", trees = 5, seeds = 2 }]\norigins.last = 1",
    );
    directory.run_backtest("zero", "");
    directory.run_backtest("one", "--seed 1");
    let (zero, one) =
        (directory.read_prediction_bits("zero"), directory.read_prediction_bits("one"));
    for (cell, bits) in &zero {
        assert_eq!(one[cell] == *bits, !cell.1.starts_with("random_forest"), "{cell:?}");
        if cell.1 == "random_forest#2" {
            assert_ne!(
                zero[&(cell.0.clone(), "random_forest".into(), cell.2.clone(), cell.3)],
                *bits
            );
        }
    }
}

#[test]
fn a_finished_study_computes_nothing_and_one_more_month_computes_one_origin() {
    let directory = TestDirectory::with_study(SMALL_STUDY, &[("a", generate_series(1, 100))]);
    assert_eq!(directory.run_backtest("run", "").computed, 10 * FORECASTS_PER_ORIGIN);
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    directory.write("data.csv", &format_monthly_csv(&[("a", generate_series(1, 101))]));
    assert_eq!(directory.run_backtest("run", "").computed, FORECASTS_PER_ORIGIN);
}

#[test]
fn a_revised_value_recomputes_exactly_the_fits_whose_window_contains_it() {
    for (window, affected_origin_count) in [("\"expanding\"", 6), ("4", 4)] {
        let mut values = generate_series(1, 100);
        let directory = TestDirectory::with_study(
            &format!("{SMALL_STUDY}origins.window = {window}"),
            &[("a", values.clone()), ("b", generate_series(2, 100))],
        );
        directory.run_backtest("run", "");
        values[92] += 0.5;
        directory.write(
            "data.csv",
            &format_monthly_csv(&[("a", values), ("b", generate_series(2, 100))]),
        );
        assert_eq!(
            directory.run_backtest("run", "").computed,
            affected_origin_count * FORECASTS_PER_ORIGIN
        );
        directory.run_backtest("fresh", "");
        assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("fresh"));
    }
}

#[test]
fn a_revised_predictor_recomputes_only_the_models_that_use_it() {
    let study = "horizons = [1]\nmodels = [\"ols\"]\nseries = [\"y\"]\npredictors = [\"x\"]\norigins.last = 10";
    let mut x = generate_series(2, 100);
    let directory =
        TestDirectory::with_study(study, &[("y", generate_series(1, 100)), ("x", x.clone())]);
    directory.run_backtest("run", "");
    x[96] += 0.5;
    directory.write("data.csv", &format_monthly_csv(&[("y", generate_series(1, 100)), ("x", x)]));
    assert_eq!(directory.run_backtest("run", "").computed, 3);
}

#[test]
fn a_changed_setting_recomputes_its_model_and_a_rename_recomputes_nothing() {
    let study =
        |model: &str| format!("horizons = [1]\nmodels = [\"drift\", {model}]\norigins.last = 10");
    let directory = create_three_series_study(&study("\"rolling_mean\""));
    directory.run_backtest("run", "");
    directory
        .write("study.toml", &study("{ name = \"year\", kind = \"rolling_mean\", window = 12 }"));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    directory
        .write("study.toml", &study("{ name = \"year\", kind = \"rolling_mean\", window = 11 }"));
    let stderr = directory
        .run_successfully("backtest study.toml --data data.csv --out run --dry-run")
        .stderr;
    assert!(stderr.contains("models changed: year"), "{stderr}");
    assert_eq!(directory.run_backtest("run", "").computed, 30);
}

#[test]
fn a_dry_run_reports_the_counts_of_a_real_run_and_writes_nothing() {
    let directory = create_three_series_study(SMALL_STUDY);
    assert_eq!(directory.run_backtest("run", "--dry-run").computed, 30 * FORECASTS_PER_ORIGIN);
    assert!(!directory.path("run").exists());
    directory.run_backtest("run", "--series a");
    let before = fs::read(directory.path("run/study.json")).unwrap();
    let dry_run_counts = directory.run_backtest("run", "--dry-run");
    assert_eq!(fs::read(directory.path("run/study.json")).unwrap(), before);
    assert_eq!(directory.run_backtest("run", ""), dry_run_counts);
}

#[test]
fn a_smaller_study_keeps_every_fit_until_it_is_pruned() {
    let directory = create_three_series_study(SMALL_STUDY);
    directory.run_backtest("run", "");
    let subset_flags = "--models drift --series a,b --origins 4";
    assert_eq!(directory.run_backtest("run", subset_flags).planned, 32);
    assert_eq!(directory.read_forecasts("run").len(), 32);
    assert!(directory.run_successfully("prune run").stdout.contains("Would remove 148 forecasts"));
    assert_eq!(directory.run_backtest("run", "--dry-run").computed, 0);
    directory.run_successfully("prune run --yes");
    assert_eq!(directory.run_backtest("run", subset_flags).computed, 0);
    assert_eq!(directory.run_backtest("run", "").computed, 148);
}

#[test]
fn concurrent_shards_partition_the_fits_and_are_idempotent() {
    let directory = create_three_series_study(&format!("{TWELVE_MODELS}origins.last = 3"));
    let planned = directory.run_backtest("unsharded", "").planned;
    let shard = |k| format!("backtest study.toml --data data.csv --out run --shard {k}/3");
    for child in [1, 2].map(|k| directory.spawn(&shard(k))) {
        assert_eq!(wait_for_output(child).code, Some(0));
    }
    assert!(!directory.path("run/forecasts.parquet").exists());
    assert_eq!(directory.run_with_counts(&shard(2)).computed, 0);
    let third_shard_count = directory.run_with_counts(&format!("{} --dry-run", shard(3))).planned;
    assert!(0 < third_shard_count && third_shard_count < planned);
    assert_eq!(directory.run_backtest("run", "").computed, third_shard_count);
    assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("unsharded"));
}

#[test]
fn a_run_directory_of_format_1_opens_and_its_fits_are_reused() {
    let directory = TestDirectory::new();
    let fixture = get_fixture_path("format-1");
    copy_directory(&fixture, &directory.path("old"));
    let stored = directory.read_forecasts("old/run");
    assert!(directory.run_successfully("status old/run").stdout.contains("finished"));
    directory.run_successfully("analyse old/run");
    fs::remove_file(directory.path("old/run/forecasts.parquet")).unwrap();
    // The data has a gap, which format 1 interpolated.
    let study =
        directory.read("old/study.toml").replace("[data]", "[data]\nmissing = 'interpolate'");
    directory.write("old/study.toml", &study);
    let counts = directory.run_with_counts("backtest old/study.toml --out old/run");
    assert_eq!((counts.reused, counts.computed), (stored.len(), 0));
    assert_eq!(directory.read_forecasts("old/run"), stored);
    assert_eq!(list_files(&directory.path("old/run/checkpoints")).len(), 1);
}

#[test]
fn a_run_of_an_earlier_algorithm_version_forecasts_with_a_warning() {
    let directory = TestDirectory::new();
    copy_directory(&get_fixture_path("format-1-autoreg"), &directory.path("old"));
    let before = directory.run_successfully("forecast old/run --models autoreg");
    assert!(before.stderr.contains("`autoreg` are from an earlier version"), "{before:?}");
    assert_eq!(directory.run_with_counts("backtest old/sales.toml --out old/run").computed, 6);
    let after = directory.run_successfully("forecast old/run --models autoreg");
    assert!(!after.stderr.contains("earlier version"), "{after:?}");
    let get_heading = |stdout: &str| stdout.lines().next().unwrap().to_owned();
    assert_eq!(get_heading(&before.stdout), get_heading(&after.stdout));
}

#[test]
fn ten_times_the_origins_take_about_the_same_memory() {
    let columns: Vec<_> =
        (0..200).map(|seed| (format!("s{seed}"), generate_series(seed, 1100))).collect();
    let directory = TestDirectory::new();
    directory.write("data.csv", &format_monthly_csv(&columns));
    let measure_peak = |origins: usize| {
        let models = "--models drift,rolling_mean,seasonal_naive --jobs 2 --json";
        directory.measure_peak_kilobytes(&format!(
            "backtest data.csv --origins {origins} --out r{origins} {models}"
        ))
    };
    let (few, many) = (measure_peak(100), measure_peak(1000));
    assert!(many < 1.3 * few, "{few} kB grew to {many} kB");
}

#[test]
fn a_finished_run_reprints_its_leaderboard_until_the_data_changes() {
    let directory =
        TestDirectory::with_study("models = ['drift']", &[("y", generate_series(1, 60))]);
    let print_leaderboard = || {
        let stdout =
            directory.run_successfully("backtest study.toml --data data.csv --out run").stdout;
        stdout.split("Scored on").next().unwrap().to_owned()
    };
    let first = print_leaderboard();
    assert!(first.contains("drift") && print_leaderboard() == first);
    directory.write("data.csv", &format_monthly_csv(&[("y", generate_series(2, 60))]));
    directory.run_backtest("run", "");
    assert_ne!(print_leaderboard(), first);
}
