//! The protocol and process lifecycle of external models.

use std::fs;

use itertools::Itertools;
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use crate::harness::{TestDirectory, generate_series, wait_for_output, wait_until};

const SCRIPT: &str = include_str!("../fixtures/external_model.py");

fn create_external_study(settings: &str, series: &[&str]) -> TestDirectory {
    let study = format!(
        "horizons = [1, 2]\norigins.last = 1\n[[models]]\nname = 'own'\nkind = 'external'\n\
         command = ['python3', 'model.py', '$HOME; x']\n{settings}"
    );
    let columns =
        series.iter().zip(1..).map(|(&name, seed)| (name, generate_series(seed, 12))).collect_vec();
    let directory = TestDirectory::with_study(&study, &columns);
    directory.write("model.py", SCRIPT);
    directory
}

/// Reads the process ids that the script recorded.
fn read_process_ids(directory: &TestDirectory) -> Vec<String> {
    fs::read_to_string(directory.path("pids")).unwrap_or_default().lines().map_into().collect()
}

/// A terminated process has no `exe` link, even before it is reaped.
fn is_running(pid: &str) -> bool {
    fs::read_link(format!("/proc/{pid}/exe")).is_ok()
}

#[test]
fn a_program_is_sent_the_history_and_its_forecasts_are_stored() {
    let directory =
        create_external_study("predictors = ['b']\noptions = { depth = 3 }", &["a", "b"]);
    assert_eq!(directory.run_backtest("run", "--series a --origins 3 --jobs 1").failed, 0);
    let (own, naive): (Vec<_>, Vec<_>) =
        directory.read_forecasts("run").into_iter().partition(|row| row.model == "own");
    assert!(own.iter().map(|row| row.prediction).eq(naive.iter().map(|row| row.prediction)));
    let request: Value = serde_json::from_str(&own[0].detail).unwrap();
    for (key, expected) in [
        ("origin", json!("2000-08-01")),
        ("values", json!(generate_series(1, 8))),
        ("steps", json!(2)),
        ("season", json!(12)),
        ("options", json!({"depth": 3})),
        ("arguments", json!(["$HOME; x"])),
    ] {
        assert_eq!(request[key], expected);
    }
    assert_eq!(request["predictors"][0]["values"], json!(generate_series(2, 8)));
    assert_eq!(
        read_process_ids(&directory).len(),
        1,
        "expected one process for all fits of a worker"
    );
    assert!(!is_running(&read_process_ids(&directory)[0]));
}

#[test]
fn the_program_starts_only_to_fit_or_replay_and_refits_when_its_files_change() {
    let directory = create_external_study("files = ['weights']", &["a"]);
    directory.write("weights", "1");
    directory.run_successfully("backtest study.toml --data data.csv --out run --dry-run");
    assert!(read_process_ids(&directory).is_empty());
    assert_eq!(directory.run_backtest("run", "").computed, 4);
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    assert_eq!(read_process_ids(&directory).len(), 2, "one start to fit, and one to replay");
    for command in ["status", "export", "analyse"] {
        directory.run_successfully(&format!("{command} run"));
    }
    assert_eq!(read_process_ids(&directory).len(), 2);
    for (file, text) in [("weights", "2"), ("model.py", &format!("{SCRIPT}# edited\n"))] {
        directory.write(file, text);
        assert_eq!(directory.run_backtest("run", "").computed, 2);
    }
}

#[test]
fn each_program_failure_is_stored_as_a_row_and_later_fits_continue() {
    let cases = [
        ("crash", "failed", "out of cheese"),
        ("chatter", "failed", "malformed reply"),
        ("few", "failed", "0 values for 2 steps"),
        ("stale", "failed", "the `id` of another request"),
        ("null", "failed", "non-finite prediction NaN at horizon"),
        ("error", "failed", "did not converge"),
        ("skip", "skipped", "too short"),
        ("fine", "ok", "fine"),
    ];
    let directory = create_external_study("", &cases.map(|case| case.0));
    directory.run_backtest("run", "--jobs 1");
    let rows = directory.read_forecasts("run");
    for (series, status, detail) in cases {
        let row = rows.iter().find(|row| row.series == series && row.model == "own").unwrap();
        assert!(row.status == status && row.detail.contains(detail), "{row:?}");
    }
    assert_eq!(
        directory.run_backtest("run", "").computed,
        4 * 2,
        "the first four failures are transient and must be retried"
    );
}

#[test]
fn a_hanging_or_missing_program_fails_the_run_and_leaves_no_process() {
    let directory = create_external_study("timeout = 1", &["hang"]);
    let run_and_get_detail = || {
        directory
            .run("backtest study.toml --data data.csv --out run")
            .assert_error(1, "every fit of");
        directory.read_forecasts("run").pop().unwrap().detail
    };
    assert_eq!(run_and_get_detail(), "the program timed out after 1 s without a reply");
    wait_until("the programs to exit", || {
        !read_process_ids(&directory).iter().any(|pid| is_running(pid))
    });
    directory.write(
        "study.toml",
        "models = [{ kind = 'external', command = ['./absent'] }]\nhorizons = [1]",
    );
    assert!(run_and_get_detail().starts_with("cannot start `./absent`"));
}

#[test]
#[cfg(target_os = "linux")]
fn programs_are_terminated_when_the_backtest_is_interrupted_or_killed() {
    for (signal, terminated_count) in [(Signal::INT, 2), (Signal::KILL, 1)] {
        let directory = create_external_study("", &["hang"]);
        let child = directory.spawn("backtest study.toml --data data.csv --out run");
        wait_until("the program and its child to start", || {
            read_process_ids(&directory).len() == 2
        });
        let (process_ids, start_time) = (read_process_ids(&directory), std::time::Instant::now());
        assert!(process_ids.iter().all(|pid| is_running(pid)));
        kill_process(Pid::from_child(&child), signal).unwrap();
        wait_for_output(child);
        // After SIGKILL, the kernel terminates the program but not the program's child.
        wait_until("the programs to exit", || {
            !process_ids[..terminated_count].iter().any(|pid| is_running(pid))
        });
        assert!(
            start_time.elapsed().as_secs() < 90,
            "the processes ran until their 100 s sleep ended"
        );
        if is_running(&process_ids[1]) {
            _ = kill_process(Pid::from_raw(process_ids[1].parse().unwrap()).unwrap(), Signal::KILL);
        }
    }
}
