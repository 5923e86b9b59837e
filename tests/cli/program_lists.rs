//! Requests that list several histories: batches and pools. Also `setup` and `--events`.

use itertools::Itertools;
use serde_json::Value;

use crate::harness::{ForecastRow, TestDirectory, generate_series};

/// Forecasts the last value or, if pooled, the mean of all last values. It crashes on a request that
/// holds the series `crash`, and records each history's series and origin in `detail`.
const SCRIPT: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    setup = request.get("setup") or setup
    histories = request["histories"]
    assert all(history["series"] != "crash" for history in histories)
    mean = sum(history["values"][-1] for history in histories) / len(histories)
    detail = " ".join(history["series"] + history["origin"][:7] for history in histories)
    forecasts = [
        {"forecast": [mean if setup == "pool" else it["values"][-1]] * it["steps"], "detail": detail}
        for it in histories
    ]
    print(json.dumps({"id": request["id"], "forecasts": forecasts}), flush=True)
"#;

fn create_study(settings: &str, names: &[&str]) -> TestDirectory {
    let study = format!(
        "horizons = [1, 2]\norigins.last = 3\n[[models]]\nname = 'own'\nkind = 'external'\n\
         command = ['python3', 'model.py']\n{settings}"
    );
    let columns = names.iter().zip(1..).map(|(&name, seed)| (name, generate_series(seed, 24)));
    let directory = TestDirectory::with_study(&study, &columns.collect_vec());
    directory.write("model.py", SCRIPT);
    directory
}

/// Returns the rows of the program, and those of `naive`.
fn read_rows(directory: &TestDirectory) -> (Vec<ForecastRow>, Vec<ForecastRow>) {
    directory.read_forecasts("run").into_iter().partition(|row| row.model == "own")
}

#[test]
fn a_batch_holds_distinct_series_at_one_origin_and_its_setup_is_not_in_the_key() {
    let directory = create_study("batch_size = 3\nsetup = 'first'", &["a", "b", "c"]);
    assert_eq!(directory.run_backtest("run", "--jobs 1").failed, 0);
    let (own, naive) = read_rows(&directory);
    for (row, naive_row) in own.iter().zip_eq(&naive) {
        assert_eq!(row.prediction, naive_row.prediction);
        assert_eq!(row.detail, format!("a{0} b{0} c{0}", row.origin));
    }
    directory.write("study.toml", &directory.read("study.toml").replace("first", "second"));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
}

#[test]
fn a_crash_in_a_batch_fails_only_the_fits_that_cause_it() {
    let directory = create_study("batch_size = 3\nsetup = 'local'", &["a", "crash", "c"]);
    directory.run_backtest("run", "--jobs 1");
    for row in read_rows(&directory).0 {
        assert_eq!(row.status, if row.series == "crash" { "failed" } else { "ok" });
    }
}

#[test]
fn a_pooled_program_receives_every_series_as_of_each_origin_and_resumes() {
    let directory = create_study("pooled = true\nsetup = 'pool'", &["a", "b"]);
    directory.run_backtest("run", "");
    let (own, naive) = read_rows(&directory);
    let (first, second) = naive.split_at(naive.len() / 2);
    for (row, (a, b)) in own.iter().zip(first.iter().zip(second).cycle()) {
        assert_eq!(row.prediction, Some((a.prediction.unwrap() + b.prediction.unwrap()) / 2.0));
        assert_eq!(row.detail, format!("a{0} b{0}", row.origin));
    }
    assert_eq!(directory.run_backtest("run", "").computed, 0);
}

#[test]
fn a_json_study_on_standard_input_reports_its_result_and_errors_as_events() {
    let directory = TestDirectory::with_study("", &[("y", generate_series(1, 24))]);
    let run_study = |study: &str| {
        let command = "$0 backtest - --data data.csv --out run --events";
        let output = directory.run_shell(&format!("echo '{study}' | {command}"));
        assert_eq!(output.stderr, "");
        let events = output.stdout.lines().map(|line| serde_json::from_str(line).unwrap());
        (output.code, events.collect::<Vec<Value>>())
    };
    let (code, events) =
        run_study(r#"{"models": ["drift"], "horizons": 1, "origins": {"last": 3}}"#);
    let finished = events.iter().find(|it| it["event"] == "finished").unwrap();
    assert_eq!((code, &finished["computed"]), (Some(0), &6.into()));
    for (study, expected) in [(r#"{"models": ["drif"]}"#, "models[0]"), ("{", "not valid JSON")] {
        let (code, events) = run_study(study);
        let error = events.last().unwrap();
        assert_eq!((code, &error["kind"]), (Some(2), &"input".into()));
        assert!(error["message"].as_str().unwrap().contains(expected), "{error}");
    }
}
