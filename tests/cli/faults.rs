//! After a kill, a damaged file or a write error, a resumed run has the forecasts of a clean run.

use std::fs;
use std::path::Path;
use std::process::Child;
use std::time::{Duration, Instant};

use graveyard::numerics::random::create_rng;
use rand::RngExt;
use rustix::process::{Pid, Signal, kill_process};

use crate::harness::{
    TWELVE_MODELS, TestDirectory, copy_directory, format_monthly_csv, generate_series, list_files,
    wait_for_output, wait_until,
};

const BACKTEST: &str = "backtest study.toml --data data.csv --out run";

fn create_small_study() -> TestDirectory {
    let study = "models = [\"drift\", \"autoreg\"]\norigins.last = 12";
    TestDirectory::with_study(
        study,
        &[("a", generate_series(1, 120)), ("b", generate_series(2, 120))],
    )
}

/// Creates two identical finished runs: `run` to damage, and `clean` as the reference.
fn create_finished_runs() -> TestDirectory {
    let directory = create_small_study();
    directory.run_backtest("clean", "");
    directory.run_backtest("run", "");
    directory
}

/// Starts a backtest that takes longer than any test, and waits for its first checkpoint.
fn start_long_backtest() -> (TestDirectory, Child) {
    let study = "models = [{ kind = \"random_forest\", trees = 2000 }]\norigins.last = 500";
    let columns: Vec<_> =
        (0..20).map(|seed| (format!("s{seed}"), generate_series(seed, 800))).collect();
    let directory = TestDirectory::new();
    directory.write("study.toml", study);
    directory.write("data.csv", &format_monthly_csv(&columns));
    let child = directory.spawn(BACKTEST);
    wait_until("the first checkpoint", || !directory.list_checkpoints("run").is_empty());
    (directory, child)
}

fn has_partial_file(directory: &Path) -> bool {
    list_files(directory)
        .iter()
        .any(|file| file.file_name().unwrap().to_string_lossy().starts_with(".partial"))
}

#[derive(Clone, Copy, Debug)]
enum KillPoint {
    Any,
    Checkpointing,
    Merging,
    Gathering,
}

/// Starts the backtest and kills it at `kill_point`. Returns whether it was still running.
fn kill_backtest_at(
    directory: &TestDirectory,
    kill_point: KillPoint,
    delay: Duration,
    jobs: u32,
) -> bool {
    let read_log = || fs::read_to_string(directory.path("run/backtest.log")).unwrap_or_default();
    let log_offset = read_log().len();
    let mut child = directory.spawn(&format!("{BACKTEST} --json --jobs {jobs}"));
    let start_time = Instant::now();
    wait_until("the kill point or the end of the backtest", || {
        let has_logged = |event: &str| read_log()[log_offset..].contains(event);
        let is_writing = |name| has_partial_file(&directory.path(name));
        let is_reached = match kill_point {
            KillPoint::Any => start_time.elapsed() > delay,
            KillPoint::Checkpointing => has_logged("planned") && is_writing("run/checkpoints"),
            KillPoint::Merging => has_logged("writing forecasts") && is_writing("run/checkpoints"),
            KillPoint::Gathering => has_logged("writing forecasts") && is_writing("run"),
        };
        is_reached || child.try_wait().unwrap().is_some()
    });
    child.kill().unwrap();
    let output = wait_for_output(child);
    assert!(matches!(output.code, None | Some(0)), "{}", output.stderr);
    output.code.is_none()
}

/// `make soak` sets `GRAVEYARD_KILLS` to 200.
#[test]
fn a_run_killed_at_random_and_resumed_with_other_thread_counts_has_identical_forecasts() {
    let requested_kill_count =
        std::env::var("GRAVEYARD_KILLS").map_or(8, |text| text.parse().unwrap());
    let directory = TestDirectory::new();
    let columns: Vec<_> =
        (0..8).map(|seed| (format!("s{seed}"), generate_series(seed, 200))).collect();
    directory.write("data.csv", &format_monthly_csv(&columns));
    directory.write("study.toml", TWELVE_MODELS);
    let start_time = Instant::now();
    directory.run_backtest("clean", "");
    let (clean_duration, expected_forecasts) =
        (start_time.elapsed(), directory.read_forecasts("clean"));
    let (mut rng, mut kill_counts) = (create_rng(2027, 0), [0; 4]);
    while kill_counts.iter().sum::<usize>() < requested_kill_count {
        _ = fs::remove_dir_all(directory.path("run"));
        // Stores a first checkpoint, so that the next backtest has two to merge.
        directory.run_backtest("run", "--models drift");
        for kill_point in [
            KillPoint::Any,
            KillPoint::Checkpointing,
            KillPoint::Any,
            KillPoint::Merging,
            KillPoint::Gathering,
        ] {
            let delay = clean_duration.mul_f64(rng.random_range(0.0..0.8));
            kill_counts[kill_point as usize] += usize::from(kill_backtest_at(
                &directory,
                kill_point,
                delay,
                rng.random_range(1..=4),
            ));
        }
        directory.run_backtest("run", "--jobs 3");
        assert!(
            directory.read_forecasts("run") == expected_forecasts,
            "the forecasts differ after {kill_counts:?} kills"
        );
        assert!(!has_partial_file(&directory.path("run")));
    }
    println!(
        "kills after a random delay, and while checkpointing, merging and gathering: {kill_counts:?}"
    );
    // A short run may miss a kill point by chance, but a soak run must reach them all.
    assert!(requested_kill_count < 200 || !kill_counts.contains(&0), "{kill_counts:?}");
}

#[test]
fn sigint_and_sigterm_save_finished_fits_and_print_the_resume_command() {
    for signal in [Signal::INT, Signal::TERM] {
        let (directory, child) = start_long_backtest();
        kill_process(Pid::from_child(&child), signal).unwrap();
        let output = wait_for_output(child);
        output.assert_error(130, BACKTEST);
        let reused = directory.run_backtest("run", "--dry-run").reused;
        assert!(
            reused > 0 && output.stderr.replace(',', "").contains(&format!("\n{reused} of")),
            "{}",
            output.stderr
        );
    }
}

#[test]
fn a_locked_run_reports_its_status_and_rejects_a_second_backtest() {
    let (directory, mut first) = start_long_backtest();
    let (second, shard) =
        (directory.run(BACKTEST), directory.run(&format!("{BACKTEST} --shard 1/2")));
    let status = directory.run("status run --json");
    first.kill().unwrap();
    first.wait().unwrap();
    for output in [second, shard] {
        output.assert_error(1, &format!("in use by process {}", first.id()));
    }
    let status: serde_json::Value = serde_json::from_str(&status.stdout).unwrap();
    assert_eq!(status["state"], "running");
    assert!(status["stored"].as_u64().unwrap() > 0);
    assert!(directory.run_successfully("status run").stdout.contains("unfinished"));
}

/// NFS grants an exclusive lock only on a file that is open for writing.
#[test]
fn status_opens_the_lock_file_for_writing_and_leaves_it_unchanged() {
    let directory = create_small_study();
    directory.run_backtest("run", "");
    let path = directory.path("run/graveyard.lock");
    let modified = path.metadata().unwrap().modified().unwrap();
    let name = std::ffi::CString::new(path.to_str().unwrap()).unwrap();
    // SAFETY: `name` outlives the call, and the new descriptor has no other owner.
    let mut events = unsafe {
        let descriptor = libc::inotify_init1(libc::IN_NONBLOCK | libc::IN_CLOEXEC);
        assert!(libc::inotify_add_watch(descriptor, name.as_ptr(), libc::IN_CLOSE_WRITE) >= 0);
        <fs::File as std::os::fd::FromRawFd>::from_raw_fd(descriptor)
    };
    directory.run_successfully("status run");
    assert!(std::io::Read::read(&mut events, &mut [0; 256]).unwrap() > 0);
    assert_eq!(path.metadata().unwrap().modified().unwrap(), modified);
}

#[test]
fn a_truncated_or_bit_flipped_checkpoint_is_quarantined_and_its_fits_are_recomputed() {
    let corruptions: [fn(&mut Vec<u8>); 2] =
        [|bytes| bytes.truncate(bytes.len() / 2), |bytes| bytes[900] ^= 1];
    for corrupt in corruptions {
        let directory = create_finished_runs();
        let checkpoint = &directory.list_checkpoints("run")[0];
        let mut bytes = fs::read(checkpoint).unwrap();
        corrupt(&mut bytes);
        fs::write(checkpoint, bytes).unwrap();
        let output = directory.run_successfully(&format!("{BACKTEST} --json"));
        assert!(
            output.stderr.contains("is damaged") && output.stdout.contains("\"reused\":0"),
            "{output:?}"
        );
        assert_eq!(list_files(&directory.path("run/damaged")).len(), 1);
        assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("clean"));
    }
}

#[test]
fn the_fits_of_a_missing_checkpoint_are_recomputed() {
    let directory = create_finished_runs();
    fs::remove_file(&directory.list_checkpoints("run")[0]).unwrap();
    assert_eq!(directory.run_backtest("run", "").reused, 0);
    assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("clean"));
}

#[test]
fn any_other_lost_or_corrupted_file_is_rebuilt_without_refitting() {
    let directory = create_finished_runs();
    for name in [
        "index/db",
        "index/conf",
        "index/seal",
        "data.parquet",
        "forecasts.parquet",
        "finished.json",
    ] {
        let path = directory.path("run").join(name);
        let corrupted: Vec<u8> = fs::read(&path).unwrap().iter().map(|byte| byte ^ 0x5a).collect();
        fs::write(&path, corrupted).unwrap();
        assert_eq!(directory.run_backtest("run", "").computed, 0, "{name}");
        assert_eq!(directory.run_backtest("run", "--origins 11").computed, 0, "{name}");
        fs::remove_file(&path).unwrap();
        assert_eq!(directory.run_backtest("run", "").computed, 0, "{name}");
        assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("clean"), "{name}");
    }
    fs::remove_dir_all(directory.path("run/index")).unwrap();
    assert_eq!(directory.run_backtest("run", "--origins 10").computed, 0);
}

#[test]
fn a_moved_or_copied_run_directory_resumes() {
    let directory = create_finished_runs();
    copy_directory(&directory.path("run"), &directory.path("copy"));
    fs::rename(directory.path("run"), directory.path("moved")).unwrap();
    directory.run_backtest("clean", "--origins 13");
    for run in ["copy", "moved"] {
        assert_eq!(directory.run_backtest(run, "--origins 13").computed, 2 * 3 * 4);
        assert_eq!(directory.read_forecasts(run), directory.read_forecasts("clean"));
    }
}

/// Under a file size limit of 0, libomp leaves its registration files empty. The next process with
/// the same id would map one while it loads, and end with SIGBUS.
fn remove_openmp_registration(process_id: &str) {
    let name = format!("__KMP_REGISTERED_LIB_{process_id}_{}", rustix::process::getuid().as_raw());
    for directory in ["/dev/shm", "/tmp"] {
        _ = fs::remove_file(Path::new(directory).join(&name));
    }
}

#[test]
fn a_write_error_is_reported_and_loses_no_stored_fit() {
    let directory = create_small_study();
    directory.run_backtest("clean", "--origins 90");
    let stored_count = directory.run_backtest("run", "").planned;
    // A limit on file size fails writes as a full disk does, and needs no privileges.
    for block_limit in [0, 2, 16, 64] {
        let script = format!(
            "echo $$; trap '' XFSZ; ulimit -f {block_limit}; exec \"$0\" {BACKTEST} --origins 90"
        );
        let output = directory.run_shell(&script);
        remove_openmp_registration(output.stdout.lines().next().unwrap());
        assert_eq!(output.code, Some(1), "{output:?}");
        assert!(
            output.stderr.contains("too large") && !output.stderr.contains("panicked"),
            "{output:?}"
        );
    }
    assert!(directory.run_backtest("run", "--origins 90").reused >= stored_count);
    assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("clean"));
}

#[test]
fn a_run_directory_that_cannot_be_created_is_reported() {
    let output = create_small_study().run("backtest study.toml --data data.csv --out /proc/run");
    output.assert_error(1, "cannot create /proc/run");
}

#[test]
fn an_output_directory_with_unrelated_files_is_rejected_and_unchanged() {
    for name in ["data.parquet", "study.json", "notes.txt"] {
        let directory = create_small_study();
        directory.write(&format!("run/{name}"), "{\"mine\": true}");
        directory.run(BACKTEST).assert_error(2, name);
        assert_eq!(list_files(&directory.path("run")), [directory.path("run").join(name)]);
        assert_eq!(directory.read(&format!("run/{name}")), "{\"mine\": true}");
    }
}

#[test]
fn a_newer_format_is_rejected_by_every_command() {
    let directory = create_finished_runs();
    directory.write("run/study.json", "{\"format\": 99, \"study\": \"unheard of\"}");
    for command in [BACKTEST, "status run", "analyse run", "prune run --yes"] {
        let output = directory.run(command);
        output.assert_error(2, "format 99");
    }
}
