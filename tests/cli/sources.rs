//! The paths of a run's study and data: default run directories, `prune` and `--out`.

use std::fs;
use std::os::unix::fs::symlink;

use crate::harness::{
    TestDirectory, copy_directory, copy_format_1_project, format_monthly_csv, generate_series,
    list_files,
};

const FLAGS: &str = "--models naive --horizons 1 --origins 4";
const STUDY: &str = "models = ['drift', 'mean']\nhorizons = [1]\norigins.last = 4\n";

fn get_run_directory(directory: &TestDirectory, study: &str) -> String {
    directory.run_successfully(&format!("status {study} --directory")).stdout.trim().into()
}

#[test]
fn files_with_one_stem_have_separate_default_runs() {
    let directory = TestDirectory::new();
    let paths = ["north/sales.csv", "south/sales.csv", "north/sales.tsv"];
    for (path, seed) in paths.into_iter().zip(1..) {
        directory.write(path, &format_monthly_csv(&[("units", generate_series(seed, 40))]));
        directory.run(&format!("status {path}")).assert_error(2, "has no run");
        assert_eq!(directory.run_with_counts(&format!("backtest {path} {FLAGS}")).reused, 0);
    }
    assert_eq!(get_run_directory(&directory, paths[0]), "artifacts/runs/sales");
    for (path, seed) in paths.into_iter().zip(1..) {
        let run = get_run_directory(&directory, &format!("./south/../{path}"));
        assert_eq!(directory.read_forecasts(&run)[3].actual, Some(generate_series(seed, 40)[39]));
        directory.write(path, &format_monthly_csv(&[("units", generate_series(seed, 41))]));
        assert_eq!(directory.run_with_counts(&format!("backtest {path} {FLAGS}")).computed, 1);
    }

    let copy = TestDirectory::new();
    copy_directory(&directory.path("."), &copy.path("."));
    for path in paths {
        assert_eq!(get_run_directory(&copy, path), get_run_directory(&directory, path));
    }
    assert_eq!(list_files(&directory.path("artifacts/runs")).len(), 3);
}

#[test]
fn a_study_file_or_a_moved_file_continues_the_run_of_the_same_data() {
    let directory = TestDirectory::new();
    directory.write("sales.csv", &format_monthly_csv(&[("units", generate_series(1, 40))]));
    directory.run_with_counts(&format!("backtest sales.csv {FLAGS}"));
    directory.write("moved/sales.csv", &format_monthly_csv(&[("units", generate_series(1, 41))]));
    fs::remove_file(directory.path("sales.csv")).unwrap();
    assert_eq!(directory.run_with_counts(&format!("backtest moved/sales.csv {FLAGS}")).computed, 1);
    directory.run_successfully("init moved/sales.csv");
    assert_eq!(directory.run_with_counts(&format!("backtest sales.toml {FLAGS}")).computed, 0);
    assert_eq!(list_files(&directory.path("artifacts/runs")).len(), 1);
}

#[test]
fn a_default_run_of_format_1_is_resumed_only_by_its_own_data() {
    let directory = copy_format_1_project();
    directory.write("south/sales.csv", &format_monthly_csv(&[("a", generate_series(1, 60))]));
    directory.run("status south/sales.csv").assert_error(2, "has no run");
    directory.run_with_counts(&format!("backtest south/sales.csv {FLAGS}"));
    assert_ne!(get_run_directory(&directory, "south/sales.csv"), "artifacts/runs/sales");

    let data = directory.read("sales.csv");
    directory.write("sales.csv", &format!("{data}2005-01,100\n"));
    assert_eq!(get_run_directory(&directory, "sales.csv"), "artifacts/runs/sales");
    assert_eq!(directory.run_with_counts(&format!("backtest sales.csv {FLAGS}")).reused, 3);
}

#[test]
fn forecast_warns_only_when_the_values_on_disk_have_changed() {
    let directory = TestDirectory::with_study(STUDY, &[("a", generate_series(1, 40))]);
    directory.run_backtest("run", "");
    let has_warning =
        || directory.run_successfully("forecast run").stderr.contains("data.csv has changed");
    assert!(!has_warning());
    directory.write(
        "data.csv",
        &format_monthly_csv(&[("a", generate_series(1, 40))]).replace('\n', "\r\n"),
    );
    assert!(!has_warning());
    directory.write("data.csv", &format_monthly_csv(&[("a", generate_series(1, 41))]));
    assert!(has_warning());
    directory.run_backtest("run", "");
    assert!(!has_warning());

    directory.run_successfully("analyse run");
    let html = directory.read("run/report.html");
    assert!(!html.contains(directory.path("").to_str().unwrap()));
}

#[test]
fn prune_keeps_the_fits_of_the_study_regardless_of_the_last_flags() {
    for (prune, data_key, data_flag) in [
        ("prune study.toml", "data.path = 'data.csv'", ""),
        ("prune", "", "--data data.csv"),
        ("prune artifacts/runs/study --study study.toml", "data.path = 'data.csv'", ""),
    ] {
        let directory = TestDirectory::with_study(
            &format!("{STUDY}{data_key}"),
            &[("a", generate_series(1, 40))],
        );
        let backtest =
            |flags| directory.run_with_counts(&format!("backtest study.toml {data_flag} {flags}"));
        backtest("");
        backtest("--models zero");
        backtest("--models naive --horizons 2");
        let output = directory.run_successfully(&format!("{prune} --yes")).stdout;
        assert!(output.contains("Removed 4 forecasts"), "{prune}: {output}");
        directory.run_successfully("verify study");
        assert_eq!(backtest("").computed, 0, "{prune}");
    }
}

#[test]
fn prune_removes_nothing_when_the_study_cannot_be_loaded() {
    let directory = TestDirectory::with_study(
        &format!("{STUDY}data.path = 'data.csv'"),
        &[("a", generate_series(1, 40))],
    );
    directory.run_with_counts("backtest study.toml");
    directory.run_with_counts("backtest study.toml --models naive");
    let listing = directory.run_successfully("prune artifacts/runs/study");
    assert!(listing.stderr.contains("the study uses 8 of them"), "{listing:?}");
    let checkpoints = directory.list_checkpoints("artifacts/runs/study");
    directory.write("study.toml", "models = [");
    directory.run("prune --yes").assert_error(2, "study.toml:1:");
    fs::remove_file(directory.path("study.toml")).unwrap();
    directory.run("prune --yes").assert_error(2, "cannot find the study");
    assert_eq!(directory.list_checkpoints("artifacts/runs/study"), checkpoints);
}

#[test]
fn the_out_flag_rejects_inputs_and_reserved_run_files() {
    let directory = TestDirectory::new();
    directory.write("data/a.csv", &format_monthly_csv(&[("a", generate_series(1, 40))]));
    directory.write("data/notes.txt", "mine");
    directory.write("linked.csv", &format_monthly_csv(&[("b", generate_series(2, 40))]));
    symlink("../linked.csv", directory.path("data/b.csv")).unwrap();
    directory.write("registry.csv", "id\na\n");
    directory.write("theirs.csv", "series,origin,horizon,prediction\na,2003-03,1,50\n");
    directory
        .write("model.sh", "sed -u 's/.*\"id\":\\([0-9]*\\).*/{\"id\":\\1,\"forecast\":[1]}/'");
    directory.write(
        "study.toml",
        "horizons = [1]\norigins.last = 1\ndata = { path = 'data', registry = 'registry.csv' }\n\
         models = [{ name = 'theirs', kind = 'imported', path = 'theirs.csv' }, \
         { name = 'own', kind = 'external', command = ['sh', 'model.sh'] }]",
    );
    directory.run_with_counts("backtest study.toml --out run");
    directory.run_with_counts("backtest study.toml --out other");
    directory.run_successfully("analyse run");
    symlink("study.toml", directory.path("symbolic.csv")).unwrap();
    symlink("run", directory.path("alias")).unwrap();
    fs::hard_link(directory.path("data/a.csv"), directory.path("hard.csv")).unwrap();
    let protected_paths = "data/a.csv data/new.csv data/notes.txt linked.csv hard.csv symbolic.csv \
        study.toml data/../study.toml absent/../study.toml registry.csv theirs.csv model.sh \
        run/study.json run/sources.json run/report.html run/memory.csv alias/tables/leaderboard.csv \
        run/checkpoints/new.csv run/derived/manifest.json other/finished.json run";
    let commands = ["forecast run --models naive", "export run"].into_iter().cycle();
    for (path, command) in protected_paths.split(' ').zip(commands) {
        let expected = fs::read(directory.path(path)).ok();
        let output = directory.run(&format!("{command} --out {path}"));
        assert!(output.code == Some(2) && output.stderr.contains("--out"), "{path}: {output:?}");
        assert_eq!(fs::read(directory.path(path)).ok(), expected, "{path}");
    }
    for path in ["out.csv", "out.csv", "run/out.csv", "run/tables/mine.csv"] {
        directory.run_successfully(&format!("export run --out {path}"));
    }
    for (command, expected_message) in [
        ("init data --out study.toml", "exists"),
        ("backtest study.toml --out data", "would overwrite the input"),
        ("backtest study.toml --out run/derived/nested", "belongs to the run"),
        ("backtest linked.csv --out run/checkpoints", "belongs to the run"),
        ("fetch --server http://127.0.0.1:0 UNRATE --out run/checkpoints", "belongs to the run"),
    ] {
        directory.run(command).assert_error(2, expected_message);
    }
    directory.write("run/memory.csv", &format_monthly_csv(&[("a", generate_series(1, 40))]));
    let output = directory.run("backtest run/memory.csv --out run");
    output.assert_error(2, "would overwrite the input");
}

#[test]
fn the_out_flag_rejects_the_inputs_of_a_format_1_run() {
    let directory = copy_format_1_project();
    for path in ["sales.csv", "sales.toml", "artifacts/runs/sales/tables/explained.csv"] {
        directory.run(&format!("export sales --out {path}")).assert_error(2, "--out");
    }
}

#[test]
fn the_out_flag_rejects_inputs_that_the_last_backtest_did_not_use() {
    let study = "data.path = 'own.csv'\nmodels = [{ kind = 'imported', path = 'staff.csv' }, \
        { kind = 'external', command = ['sh', 'model.sh', '--config=model.ini'] }]";
    let directory = TestDirectory::with_study(study, &[("a", generate_series(1, 60))]);
    let inputs = ["own.csv", "staff.csv", "model.sh", "model.ini", "added.csv"];
    inputs.iter().for_each(|path| directory.write(path, "not valid"));
    directory.run_backtest("run", "--models naive");
    directory.write("study.toml", "models = [{ kind = 'imported', path = 'added.csv' }]");
    directory.run_backtest("run", "--models drift");
    directory.write("later.csv", "not valid");
    directory.write("study.toml", "data.path = 'later.csv'");
    for path in inputs.into_iter().chain(["later.csv"]) {
        directory.run(&format!("export run --out {path}")).assert_error(2, "the study's input");
        assert_eq!(directory.read(path), "not valid");
    }
}
