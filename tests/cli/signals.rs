//! A signal terminates every command's child programs and removes its temporary files.

use std::fs;
use std::process::Child;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{
    BINARY, TestDirectory, generate_series, list_files, wait_for_output, wait_until,
};

const STUDY: &str = "horizons = [1]\norigins.last = 4\ndata.path = 'data.csv'\n\
                     models = [{ name = 'own', kind = 'external', command = ['sh', 'model.sh'] }]";
/// While the file `block` exists, the model waits in a grandchild of graveyard.
const MODEL_SCRIPT: &str = r#"while read -r request; do
    if [ -e block ]; then sleep 600 & echo $! > pid.new; mv pid.new pid; wait; fi
    echo "$request" | sed 's/.*"id":\([0-9]*\).*/{"id":\1,"forecast":[1]}/'
done"#;

fn create_study() -> TestDirectory {
    let directory = TestDirectory::with_study(STUDY, &[("a", generate_series(1, 40))]);
    directory.write("model.sh", MODEL_SCRIPT);
    fs::create_dir(directory.path("tmp")).unwrap();
    directory
}

/// Starts graveyard through `env PREFIX`, and returns it with the process id of the blocked model.
fn start_blocked(directory: &TestDirectory, prefix: &str, arguments: &str) -> (Child, i32) {
    directory.write("block", "");
    _ = fs::remove_file(directory.path("pid"));
    let mut command = directory.create_command("env");
    command.arg(prefix).arg(BINARY).args(arguments.split(' ')).args(["--jobs", "1"]);
    let child = command.env("TMPDIR", directory.path("tmp")).spawn().unwrap();
    wait_until("the model to block", || directory.path("pid").exists());
    (child, directory.read("pid").trim().parse().unwrap())
}

#[test]
fn every_signal_terminates_the_programs_and_removes_the_temporary_files() {
    let directory = create_study();
    directory.run_with_counts("backtest study.toml --out run");
    for (signal, arguments) in [
        (Signal::HUP, "backtest study.toml --out new"),
        (Signal::TERM, "backtest study.toml --out sharded --shard 1/1"),
        (Signal::HUP, "forecast run --models own"),
        (Signal::INT, "forecast run --models own"),
        (Signal::TERM, "forecast run --models own"),
    ] {
        let (child, model_pid) = start_blocked(&directory, "--default-signal=HUP", arguments);
        kill_process(Pid::from_child(&child), signal).unwrap();
        assert_eq!(wait_for_output(child).code, Some(130), "{arguments}");
        wait_until("the model to exit", || {
            fs::read(format!("/proc/{model_pid}/cmdline")).unwrap_or_default().is_empty()
        });
        assert!(list_files(&directory.path("tmp")).is_empty(), "{arguments}");
    }
}

#[test]
fn sighup_is_ignored_under_nohup() {
    let directory = create_study();
    let (child, model_pid) = start_blocked(&directory, "nohup", "backtest study.toml --out run");
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    fs::remove_file(directory.path("block")).unwrap();
    kill_process(Pid::from_raw(model_pid).unwrap(), Signal::TERM).unwrap();
    assert_eq!(wait_for_output(child).code, Some(0));
}

#[test]
fn export_to_a_closed_pipe_succeeds_and_removes_its_temporary_files() {
    let directory = create_study();
    directory.run_with_counts("backtest study.toml --out run --shard 1/2");
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut command = directory.create_command(BINARY);
    command.args(["export", "run"]).env("TMPDIR", directory.path("tmp")).stdout(writer);
    assert_eq!(wait_for_output(command.spawn().unwrap()).code, Some(0));
    assert!(list_files(&directory.path("tmp")).is_empty());
}
