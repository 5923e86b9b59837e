//! Custom Rust models, through the programs in `examples`.

use std::ffi::OsString;
use std::process::Command;

use crate::harness::{
    CommandOutput, TestDirectory, assert_close, generate_series, parse_cell, read_csv, read_table,
    wait_for_output,
};

const STUDY: &str = "models = ['naive', { kind = 'mean_reversion', persistence = 0.5 }]\n\
                     horizons = [1]\norigins.last = 12\ndata.path = 'data.csv'";

/// Returns the path of the example `name`. `cargo test --test cli` alone does not build examples.
fn build_example(name: &str) -> String {
    // Cargo sets these for a test. Build scripts track them, and would run again if they were set.
    let is_package_variable = |name: &OsString| {
        let name = name.to_string_lossy();
        ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"].iter().any(|prefix| name.starts_with(prefix))
    };
    let output = Command::new(std::env::var("CARGO").unwrap_or(env!("CARGO").into()))
        .env_clear()
        .envs(std::env::vars_os().filter(|(name, _)| !is_package_variable(name)))
        .current_dir(env!("CARGO_MANIFEST_DIR"))
        .args(["build", "--offline", "--message-format=json", "--example", name])
        .args((!cfg!(debug_assertions)).then_some("--release"))
        .output()
        .unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    let messages = serde_json::Deserializer::from_slice(&output.stdout).into_iter();
    let mut messages = messages.map(Result::<serde_json::Value, _>::unwrap);
    let artifact = messages.find(|message| message["target"]["name"] == name).unwrap();
    artifact["executable"].as_str().unwrap().to_owned()
}

#[track_caller]
fn run_program(directory: &TestDirectory, program: &str, arguments: &str) -> CommandOutput {
    let child = directory.create_command(program).args(arguments.split_whitespace()).spawn();
    let output = wait_for_output(child.unwrap());
    assert_eq!(output.code, Some(0), "{arguments}: {}", output.stderr);
    output
}

#[test]
fn program_with_custom_catalogue_runs_its_model_in_every_command() {
    let (program, values) = (build_example("custom_command_line"), generate_series(1, 60));
    let mean = values.iter().sum::<f64>() / 60.0;
    let directory = TestDirectory::with_study(STUDY, &[("y", values.clone())]);
    let assert_prints = |arguments: &str, expected: &str| {
        let stdout = run_program(&directory, &program, arguments).stdout;
        assert!(stdout.contains(expected), "{arguments}: {stdout}");
    };
    assert_prints("backtest study.toml --out run --dry-run", "Would compute 24 forecasts");
    assert_prints("backtest study.toml --out run", "custom_command_line analyse run");
    assert_prints("status run", "24 of 24 forecasts stored");
    assert_prints("memory run", "mean_reversion");
    assert_prints("completions bash", "custom_command_line");

    assert_prints("forecast run --models mean_reversion --out next.csv", "1 forecast");
    let prediction = parse_cell(&read_csv(&directory, "next.csv")[0], "prediction");
    assert_close(prediction, values[59].midpoint(mean));

    assert_prints("explain run", "Explained 1 fit");
    assert_prints("analyse run", "mean_reversion");
    let rows = read_table(&directory, "ols_coefficients", &[("input", "intercept")]);
    assert_close(parse_cell(&rows[0], "coefficient"), mean / 2.0);

    assert_prints("backtest study.toml --out run --models naive", "0 computed");
    assert_prints("prune run --study study.toml", "uses every stored fit");
    assert_prints("prune run", "Would remove 12 forecasts");
}

#[test]
fn stock_binary_reports_a_custom_kind_and_reads_its_stored_forecasts() {
    let directory = TestDirectory::with_study(STUDY, &[("y", generate_series(1, 60))]);
    run_program(&directory, &build_example("custom_command_line"), "backtest study.toml --out run");
    for command in [
        "backtest study.toml --out run",
        "forecast run --models mean_reversion",
        "explain run",
        "memory run",
        "prune run --study study.toml",
    ] {
        let output = directory.run(command);
        output.assert_error(2, "unknown model kind `mean_reversion`");
        output.assert_error(2, "runs only in the program that adds it to its catalogue");
    }
    for command in ["status run", "analyse run", "forecast run --models naive"] {
        directory.run_successfully(command);
    }
}

#[test]
fn own_model_example_writes_a_run_that_the_stock_binary_analyses() {
    let directory = TestDirectory::new();
    let output = run_program(&directory, &build_example("own_model"), "run");
    assert!(output.stdout.starts_with("576 forecasts"), "{}", output.stdout);
    assert!(directory.run_successfully("analyse run").stdout.contains("short_median"));
}
