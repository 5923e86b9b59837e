//! Control characters on output, limits on input, and `--jobs`.

use std::fs;

use crate::harness::{
    BINARY, TestDirectory, format_monthly_csv, generate_series, list_files, wait_for_output,
};

const CONTROL_CHARACTERS: &str = "\x1b]0;x\x07\u{9b}\x08\x7f";

fn assert_no_control_characters(text: &str) {
    assert!(!text.contains(|c: char| c.is_control() && c != '\n'), "{text:?}");
}

#[test]
fn control_characters_reach_neither_the_terminal_nor_the_report() {
    let (directory, name) = (TestDirectory::new(), format!("a{CONTROL_CHARACTERS}b"));
    directory.write(
        &format!("{name}.csv"),
        &format_monthly_csv(&[
            (&name, generate_series(1, 40)),
            (&"c".into(), generate_series(2, 40)),
        ]),
    );
    directory.write("broken.toml", &format!("models = ['{name}']"));
    directory.write("unknown.toml", "models = [\"\\u001b[2J\"]\ndata.path = \"\\u001b[2J\"");
    for (arguments, expected_code, expected_message) in [
        ("backtest NAME.csv --models naive,drift --origins 12 --horizons 1", 0, ""),
        ("backtest NAME.csv --models naive --dry-run", 0, ""),
        ("analyse NAME.csv", 0, ""),
        ("status NAME.csv", 0, ""),
        ("prune NAME.csv", 0, ""),
        ("forecast NAME.csv --out NAME.txt", 0, ""),
        ("show NAME.csv --series NAME --model naive", 0, ""),
        ("show NAME.csv --series NAMEx --model naive", 2, "unknown series"),
        ("status NAME/NAME", 2, "study.json"),
        ("export NAME.csv --out NAME/absent.csv", 1, "cannot write"),
        ("status --NAME", 2, "unexpected argument"),
        ("backtest broken.toml", 2, "broken.toml:1:"),
        ("backtest unknown.toml", 2, "[2J"),
    ] {
        let output = directory.run(&arguments.replace("NAME", &name));
        output.assert_error(expected_code, expected_message);
        assert_no_control_characters(&(output.stdout + &output.stderr));
    }
    let run = directory.path("artifacts/runs").join(&name);
    for path in list_files(&run.join("figures")).iter().chain([&run.join("report.html")]) {
        assert_no_control_characters(&fs::read_to_string(path).unwrap());
    }

    assert!(directory.run_successfully("export").stdout.contains(&name), "piped CSV must be exact");
    let mut command = directory.create_command("script");
    command.args(["--quiet", "--command", "\"$GRAVEYARD\" export", "typescript"]);
    command.env("GRAVEYARD", BINARY).stdin(std::process::Stdio::null());
    let on_terminal = wait_for_output(command.spawn().unwrap()).stdout.replace("\r\n", "\n");
    assert_eq!(on_terminal.lines().count(), 1 + 2 * 2 * 12, "{on_terminal}");
    assert_no_control_characters(&on_terminal);
}

#[test]
fn every_text_reader_rejects_a_1_gb_line_in_bounded_memory() {
    let directory = TestDirectory::with_study("", &[("a", generate_series(1, 40))]);
    let make_study = |text: &str| format!("data.path = 'data.csv'\n{text}");
    directory.write("registry.toml", &make_study("data.registry = 'line.csv'"));
    directory
        .write("imported.toml", &make_study("models = [{ kind = 'imported', path = 'line.csv' }]"));
    for (prefix, expected) in [("1,".repeat(3_000_000), "cells"), ("x".repeat(1000), "bytes")] {
        for name in ["line.csv", "line.tsf"] {
            directory.write(name, &prefix);
            // The file is sparse, so it uses no disk space.
            let file = fs::File::options().write(true).open(directory.path(name)).unwrap();
            file.set_len(1_000_000_000).unwrap();
        }
        for study in ["line.csv", "line.tsf", "registry.toml", "imported.toml"] {
            let script = format!("ulimit -v 1460000; exec \"$0\" backtest {study} --jobs 1");
            let output = directory.run_shell(&script);
            let unit = if study == "line.tsf" { "bytes" } else { expected };
            assert_eq!(output.code, Some(2), "{study}: {output:?}");
            assert!(output.stderr.contains("line 1: the row exceeds"), "{study}: {output:?}");
            assert!(output.stderr.contains(unit), "{study}: {output:?}");
        }
    }
}

#[test]
fn row_limits_apply_to_each_row_and_not_to_the_whole_file() {
    let columns: Vec<_> = (0..6000).map(|index| (format!("s{index}"), vec![1.25; 400])).collect();
    let directory = TestDirectory::new();
    directory.write("wide.csv", &format_monthly_csv(&columns));
    assert!(directory.run_successfully("init wide.csv").stderr.contains("6,000 series"));

    directory.write("cell.csv", &format!("date,a\n2000-01,1\n2000-02,{}\n", "1".repeat(1_000_001)));
    let output = directory.run("backtest cell.csv");
    output.assert_error(2, "line 3: the row exceeds the limit of 1000000");
}

#[test]
fn jobs_sets_the_thread_count_of_every_command() {
    let study =
        "horizons = [1]\norigins.last = 4\nmodels = [{ kind = 'random_forest', trees = 5 }]";
    let directory = TestDirectory::with_study(study, &[("a", generate_series(1, 60))]);
    directory.run_backtest("run", "--jobs 3 --jobs 1");
    for arguments in [
        "analyse run",
        "forecast run",
        "explain run",
        "compare run run",
        "verify run",
        "prune run",
        "export run --format markdown",
        "show run --series a --model naive",
    ] {
        // A pool that ignored `--jobs` would follow the variable, and exceed the memory limit.
        let script = format!("ulimit -v 4000000; exec \"$0\" {arguments} --jobs 1");
        let mut command = directory.create_command("sh");
        command.args(["-c", &script, BINARY]).env("RAYON_NUM_THREADS", "4000");
        let output = wait_for_output(command.spawn().unwrap());
        assert_eq!(output.code, Some(0), "{arguments}: {output:?}");
    }
}

#[test]
fn origins_far_outside_the_data_are_rejected_and_near_ones_are_accepted() {
    for (origins, expected_error) in [
        ("from = '2001', to = '9999'", Some("after the last observation, 2003-04")),
        ("last = 2, to = '9999'", Some("after the last observation")),
        ("from = '1100'", Some("before the first observation, 2000-01")),
        ("last = 900, step = 12", Some("before the first observation")),
        ("last = 2, to = '1100'", Some("before the first observation")),
        ("from = '1990', to = '2010'", None),
    ] {
        let study = format!("models = []\nhorizons = [1]\norigins = {{ {origins} }}");
        let output = TestDirectory::with_study(&study, &[("a", generate_series(1, 40))])
            .run("backtest study.toml --data data.csv");
        assert_eq!(output.code, Some(if expected_error.is_some() { 2 } else { 0 }), "{output:?}");
        assert!(output.stderr.contains(expected_error.unwrap_or_default()), "{output:?}");
    }
}
