//! Derived files are either current or withdrawn, and are replaced atomically.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::harness::{
    TestDirectory, copy_format_1_project, format_monthly_csv, generate_series, list_files,
};

const STUDY: &str = "horizons = [1]\norigins.last = 20\nexplain = {}\n\
                     models = ['drift', { kind = 'random_forest', lags = 1, trees = 5 }]\n";
const EXPLANATION_HEADING: &str = "What the forest learned";
const COMPARISON_HEADING: &str = "Beside another run";

/// Creates a run in `run` with every kind of derived file, compared with the run in `other`.
fn create_derived_run() -> TestDirectory {
    let directory = TestDirectory::with_study(STUDY, &[("a", generate_series(1, 80))]);
    directory.run_backtest("other", "");
    directory.run_successfully("backtest study.toml --data data.csv --out run");
    for command in ["explain run", "memory run", "compare run other", "analyse run"] {
        directory.run_successfully(command);
    }
    directory
}

fn read_derived_files(directory: &TestDirectory) -> BTreeMap<PathBuf, Vec<u8>> {
    let names = ["run/report.html", "run/memory.csv", "run/leaderboard.txt"];
    let subdirectories =
        ["run/tables", "run/figures"].map(|name| list_files(&directory.path(name)));
    let paths = subdirectories.concat().into_iter().chain(names.map(|name| directory.path(name)));
    paths.filter_map(|path| Some((path.clone(), fs::read(path).ok()?))).collect()
}

fn has_peak_memory(directory: &TestDirectory, run: &str) -> bool {
    let path = directory.path(run).join("tables/cost.csv");
    let rows: Vec<BTreeMap<String, String>> = graveyard::store::table::read_table(&path).unwrap();
    rows.iter().any(|row| row["model"] == "random_forest" && !row["peak_bytes"].is_empty())
}

#[test]
fn new_forecasts_withdraw_every_derived_file_and_keep_user_files() {
    let directory = create_derived_run();
    directory.write("run/tables/notes.csv", "note\nmine\n");
    directory.write("run/figures/logo.svg", "<svg/>");
    directory.run_successfully("analyse run");
    directory.write("data.csv", &format_monthly_csv(&[("a", generate_series(2, 80))]));
    directory.run_backtest("run", "");
    let expected = ["run/figures/logo.svg", "run/tables/notes.csv"].map(|it| directory.path(it));
    assert!(read_derived_files(&directory).into_keys().eq(expected));

    let stderr = directory.run_successfully("analyse run").stderr;
    for command in ["explain", "compare", "memory"] {
        assert!(stderr.contains(&format!("`graveyard {command}`")), "{stderr}");
    }
    let html = directory.read("run/report.html");
    assert!(!html.contains(EXPLANATION_HEADING) && !html.contains(COMPARISON_HEADING));
    assert!(!has_peak_memory(&directory, "run"));
    directory.run_successfully("verify run");
}

#[test]
fn withdrawn_files_are_restored_when_their_inputs_match_again() {
    let directory = create_derived_run();
    let expected = read_derived_files(&directory);
    directory.run_backtest("run", "--origins 3");
    assert!(!directory.path("run/report.html").exists());
    directory.run_backtest("run", "");
    assert!(read_derived_files(&directory) == expected);
    directory.run_successfully("verify run");
}

#[test]
fn an_explanation_of_an_unfinished_run_is_recomputed_after_it_finishes() {
    let directory = TestDirectory::with_study(STUDY, &[("a", generate_series(1, 80))]);
    directory.run_backtest("run", "--shard 1/2");
    directory.run_successfully("explain run");
    directory.run_successfully("analyse run");
    directory.run_backtest("run", "--shard 2/2");
    let verified = directory.run("verify run");
    assert!(verified.code == Some(1) && verified.stdout.contains("is stale"), "{verified:?}");

    directory.run_backtest("run", "");
    assert!(!directory.path("run/report.html").exists());
    assert!(directory.run_successfully("explain run --missing").stdout.contains("Explained"));
    assert!(directory.read("run/tables/explained_backtest.csv").contains(",naive,20,"));
}

#[test]
fn a_comparison_is_omitted_after_the_other_run_changes() {
    let directory = create_derived_run();
    assert!(directory.read("run/report.html").contains(COMPARISON_HEADING));
    directory.run_backtest("other", "--origins 5");
    let verified = directory.run("verify run");
    assert!(verified.code == Some(1) && verified.stdout.contains("comparison.csv"), "{verified:?}");
    directory.run_successfully("analyse run");
    assert!(!directory.read("run/report.html").contains(COMPARISON_HEADING));
}

#[test]
fn a_damaged_derived_file_fails_verify_and_is_never_shown() {
    let directory = create_derived_run();
    assert!(has_peak_memory(&directory, "run"));
    for name in [
        "memory.csv",
        "tables/forest_fit.csv",
        "tables/comparison.csv",
        "tables/leaderboard.csv",
        "figures/leaderboard.svg",
        "report.html",
        "leaderboard.txt",
    ] {
        let path = format!("run/{name}");
        directory.write(&path, &(directory.read(&path) + "DAMAGE"));
        let verified = directory.run("verify run");
        assert!(verified.code == Some(1) && verified.stdout.contains(name), "{verified:?}");
        let stdout =
            directory.run_successfully("backtest study.toml --data data.csv --out run").stdout;
        directory.run_successfully("analyse run");
        directory.run_successfully("verify run");
        let is_damaged = |bytes: &Vec<u8>| bytes.ends_with(b"DAMAGE");
        assert!(!stdout.contains("DAMAGE"));
        assert!(!read_derived_files(&directory).values().any(is_damaged), "{name}");
    }
    assert!(!has_peak_memory(&directory, "run"));
    assert!(!directory.read("run/report.html").contains(EXPLANATION_HEADING));
    directory.run_successfully("memory run --missing");
    directory.run_successfully("analyse run");
    assert!(has_peak_memory(&directory, "run"));
}

#[test]
fn the_peak_memory_of_an_edited_model_is_omitted() {
    let directory = create_derived_run();
    directory.write("study.toml", &STUDY.replace("trees = 5", "trees = 6"));
    directory.run_backtest("run", "");
    directory.run_successfully("analyse run");
    assert!(directory.path("run/memory.csv").exists() && !has_peak_memory(&directory, "run"));
}

#[test]
fn a_failed_analysis_leaves_the_previous_one_intact() {
    let directory = create_derived_run();
    let expected = read_derived_files(&directory);
    // The file size limit is above the size of every table and below that of the report.
    let script = "trap '' XFSZ; ulimit -f 40; exec \"$0\" analyse run --benchmark drift";
    let output = directory.run_shell(script);
    output.assert_error(1, "report.html");
    assert!(read_derived_files(&directory) == expected);
    assert_eq!(list_files(&directory.path("run/derived")).len(), 2);
}

#[test]
fn a_commit_that_fails_midway_is_completed_by_the_next_command() {
    let directory = create_derived_run();
    // A directory at the destination of one rename interrupts the commit, as SIGKILL would.
    fs::remove_file(directory.path("run/tables/leaderboard.csv")).unwrap();
    fs::create_dir(directory.path("run/tables/leaderboard.csv")).unwrap();
    directory
        .run("analyse run --benchmark drift")
        .assert_error(1, "cannot write run/tables/leaderboard.csv");
    fs::remove_dir(directory.path("run/tables/leaderboard.csv")).unwrap();
    directory.run_successfully("memory run --missing");
    assert!(directory.read("run/tables/options.csv").contains("drift"));
    assert!(directory.run_successfully("verify run").stdout.contains("equal to a fresh analysis"));
}

#[test]
fn a_manifest_path_outside_the_run_directory_is_not_modified() {
    let directory = create_derived_run();
    let manifest = directory.read("run/derived/manifest.json");
    directory.write("run/derived/manifest.json", &manifest.replace("report.html", "../data.csv"));
    directory.run_successfully("analyse run");
    assert!(directory.path("data.csv").exists());
    directory.run_successfully("verify run");
}

#[test]
fn verify_reports_a_lost_checkpoint_but_not_a_pruned_one() {
    let directory = TestDirectory::with_study(STUDY, &[("a", generate_series(1, 80))]);
    directory.run_backtest("run", "");
    directory.run_backtest("run", "--origins 3");
    directory.run_successfully("prune run --yes");
    directory.run_successfully("verify run");
    fs::remove_file(&directory.list_checkpoints("run")[0]).unwrap();
    let verified = directory.run("verify run");
    assert!(verified.code == Some(1) && verified.stdout.contains("9 forecasts"), "{verified:?}");
}

#[test]
fn derived_files_of_format_1_are_kept_and_its_tables_are_only_out_of_date() {
    let (directory, run) = (copy_format_1_project(), "artifacts/runs/sales");
    let figure = directory.read(&format!("{run}/figures/cost.svg"));
    directory.write(&format!("{run}/figures/my_copy.svg"), &figure);
    assert!(directory.run_successfully("verify sales").stdout.contains("out of date"));
    assert!(!directory.path(run).join("derived").exists(), "verify must write nothing");

    assert_eq!(directory.run_successfully("explain sales --missing").stdout, "");
    directory.run_successfully("analyse sales");
    let html = directory.read(&format!("{run}/report.html"));
    assert!(html.contains(EXPLANATION_HEADING) && html.contains(COMPARISON_HEADING));
    assert!(has_peak_memory(&directory, run));
    assert!(
        directory.run_successfully("verify sales").stdout.contains("equal to a fresh analysis")
    );
    assert_eq!(directory.read(&format!("{run}/figures/my_copy.svg")), figure);
}

#[test]
fn resuming_a_run_of_format_1_keeps_its_explanation_comparison_and_memory_figures() {
    let (directory, run) = (copy_format_1_project(), "artifacts/runs/sales");
    let study = directory.read("sales.toml").replace("trees = 5", "trees = 5, anchor = 'none'");
    directory.write("sales.toml", &study);
    assert_eq!(directory.run_with_counts("backtest sales.toml").computed, 0);
    directory.run_successfully("analyse sales.toml");
    let html = directory.read(&format!("{run}/report.html"));
    assert!(html.contains(EXPLANATION_HEADING) && html.contains(COMPARISON_HEADING));
    assert!(has_peak_memory(&directory, run));
}
