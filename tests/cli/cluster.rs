//! Shards on a Dask cluster of two workers on 127.0.0.1.

use std::fs;
use std::path::Path;

use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{
    BINARY, TestDirectory, generate_series, list_files, wait_for_output, wait_until,
};

/// Returns the process ids of a shard that is running in `directory`, and of its worker.
fn find_running_shard(directory: &Path) -> Option<(i32, i32)> {
    list_files(Path::new("/proc")).into_iter().find_map(|process| {
        let command = fs::read_to_string(process.join("cmdline")).ok()?;
        let is_shard = command.starts_with(BINARY) && command.contains("--shard\0");
        let is_in_directory = is_shard && fs::read_link(process.join("cwd")).ok()? == directory;
        let status = fs::read_to_string(process.join("status")).ok().filter(|_| is_in_directory)?;
        let parse_field =
            |name| status.lines().find_map(|line| line.strip_prefix(name)?.trim().parse().ok());
        parse_field("Pid:").zip(parse_field("PPid:"))
    })
}

#[test]
#[ignore = "installs Dask"]
fn killing_one_of_two_workers_terminates_its_shard_and_changes_no_forecast() {
    let study =
        "models = [\"autoreg\", { kind = \"random_forest\", trees = 1000 }]\norigins.last = 40";
    let directory = TestDirectory::with_study(
        study,
        &[("a", generate_series(1, 400)), ("b", generate_series(2, 400))],
    );
    directory.run_backtest("unsharded", "");

    let scripts = Path::new(env!("CARGO_MANIFEST_DIR")).join("scripts");
    let setup_output = wait_for_output(
        directory
            .create_command("python3")
            .arg(scripts.join("setup.py"))
            .arg("dask")
            .spawn()
            .unwrap(),
    );
    assert_eq!(setup_output.code, Some(0), "{}", setup_output.stderr);
    let mut command = directory.create_command(&format!("{}/python", setup_output.stdout.trim()));
    command.arg(scripts.join("cluster.py")).args(["--shards", "6", "--", BINARY]);
    let cluster = command
        .args("backtest study.toml --data data.csv --out run --json".split(' '))
        .spawn()
        .unwrap();

    let (working_directory, mut process_ids) = (directory.path("").canonicalize().unwrap(), None);
    wait_until("a running shard and a checkpoint", || {
        process_ids = find_running_shard(&working_directory)
            .filter(|_| !directory.list_checkpoints("run").is_empty());
        process_ids.is_some()
    });
    let (shard, worker) = process_ids.unwrap();
    // A stopped shard cannot finish, so it exits only because its worker was killed.
    let send_signal = |process, signal| kill_process(Pid::from_raw(process).unwrap(), signal);
    _ = send_signal(shard, Signal::STOP);
    send_signal(worker, Signal::KILL).unwrap();
    wait_until("the shard to exit", || {
        fs::read(format!("/proc/{shard}/cmdline")).unwrap_or_default().is_empty()
    });

    let output = wait_for_output(cluster);
    assert_eq!(output.code, Some(0), "{}", output.stderr);
    assert!(
        output.stdout.contains("\"computed\":0"),
        "the shards must leave no fit to compute: {output:?}"
    );
    assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("unsharded"));
}
