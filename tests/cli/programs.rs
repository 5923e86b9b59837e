//! External programs: reuse of their fits, permission to start them, and redaction in reports.

use std::fs;

use crate::harness::{TestDirectory, copy_directory, generate_series, get_fixture_path};

/// Forecasts the last value times `FACTOR`, and appends a line to the file `starts` at start-up.
const SCRIPT: &str = "import json, random, sys
print(file=open('starts', 'a'), flush=True)
drawn_at_start, seeded = random.random(), random.Random(0)
for line in sys.stdin:
    request = json.loads(line)
    forecast = [request['values'][-1] * FACTOR] * request['steps']
    print(json.dumps({'id': request['id'], 'forecast': forecast}), flush=True)
";
const DIRECT_COMMAND: &str = "command = ['python3', '-B', 'model.py']";
const BACKTEST: &str = "backtest study.toml --data data.csv --out run";
/// The number of forecasts that the program makes in [`make_study`].
const FORECAST_COUNT: usize = 6;

fn make_study(settings: &str) -> String {
    format!(
        "horizons = [1]\norigins.last = 6\n[[models]]\nname = 'own'\nkind = 'external'\n{settings}"
    )
}

fn create_program_study(settings: &str, factor: &str) -> TestDirectory {
    let directory =
        TestDirectory::with_study(&make_study(settings), &[("y", generate_series(1, 40))]);
    directory.write("model.py", &SCRIPT.replace("FACTOR", factor));
    directory
}

fn count_starts(directory: &TestDirectory) -> usize {
    fs::read_to_string(directory.path("starts")).unwrap_or_default().lines().count()
}

#[test]
fn editing_a_file_that_the_arguments_name_changes_the_keys() {
    for (command, file) in [
        ("['python3', '-B', '-m', 'model']", "model.py"),
        ("['sh', '-c', 'echo x >>log; python3 -B model.py']", "model.py"),
        ("['python3', '-B', 'model.py', '--config=k.txt']", "k.txt"),
    ] {
        let directory = create_program_study(&format!("command = {command}"), "1");
        directory.write("k.txt", "1");
        directory.run_backtest("run", "");
        assert_eq!(directory.run_backtest("run", "--dry-run").computed, 0, "{command}");
        directory.write(file, &format!("# edited\n{}", SCRIPT.replace("FACTOR", "1")));
        assert_eq!(
            directory.run_backtest("run", "--dry-run").computed,
            FORECAST_COUNT,
            "{command}"
        );
    }
}

#[test]
fn a_changed_import_is_detected_by_replay_and_recomputed_once() {
    let directory = create_program_study(DIRECT_COMMAND, "__import__('helper').K");
    directory.write("helper.py", "K = 1");
    directory.run_backtest("run", "");
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    directory.write("helper.py", "K = 2");
    let output = directory.run("forecast run --models own");
    output.assert_error(2, "has changed");
    let stderr = directory.run_successfully(BACKTEST).stderr;
    assert!(stderr.contains("The program of `own` has changed"), "{stderr}");
    directory.run_backtest("fresh", "");
    assert_eq!(directory.read_prediction_bits("run"), directory.read_prediction_bits("fresh"));

    // The revision survives a run without the model, a prune, and the loss of `revisions.json`.
    directory.run_backtest("run", "--models naive");
    assert_eq!(directory.run_backtest("run", "--dry-run").computed, 0);
    directory.run_successfully("prune run --study study.toml --yes");
    for file in [None, Some("run/revisions.json")] {
        file.inspect(|file| fs::remove_file(directory.path(file)).unwrap());
        assert_eq!(directory.run_backtest("run", "").computed, 0);
        assert_eq!(directory.read_prediction_bits("run"), directory.read_prediction_bits("fresh"));
    }
    directory.run_successfully("forecast run --models own");
}

#[test]
fn a_changed_import_is_detected_by_a_backtest_that_reuses_no_fit() {
    let columns = [("a", generate_series(1, 40)), ("b", generate_series(2, 40))];
    let directory = TestDirectory::with_study(&make_study(DIRECT_COMMAND), &columns);
    directory.write("model.py", &SCRIPT.replace("FACTOR", "__import__('helper').K"));
    directory.write("helper.py", "K = 1");
    directory.run_backtest("run", "--series a");
    let start_count = count_starts(&directory);
    directory.run_backtest("run", "--models naive");
    assert_eq!(count_starts(&directory), start_count);
    directory.write("helper.py", "K = 2");
    let stderr = directory.run_successfully(&format!("{BACKTEST} --series b")).stderr;
    assert!(stderr.contains("The program of `own` has changed"), "{stderr}");
    assert_eq!(directory.run_backtest("run", "").computed, FORECAST_COUNT);
    directory.run_backtest("fresh", "");
    assert_eq!(directory.read_prediction_bits("run"), directory.read_prediction_bits("fresh"));
}

#[test]
fn a_nondeterministic_program_is_not_recomputed() {
    for factor in ["random.random()", "drawn_at_start", "seeded.random()"] {
        let directory = create_program_study(DIRECT_COMMAND, factor);
        directory.run_backtest("run", "--jobs 1");
        assert_eq!(directory.run_backtest("run", "").computed, 0, "{factor}");
    }
}

#[test]
fn a_program_that_cannot_be_replayed_keeps_its_fits_with_a_warning() {
    let directory = create_program_study(DIRECT_COMMAND, "__import__('helper').K");
    directory.write("helper.py", "K = 1");
    directory.run_backtest("run", "");
    let stored = directory.read_prediction_bits("run");
    fs::remove_file(directory.path("helper.py")).unwrap();
    let stderr = directory.run_successfully(BACKTEST).stderr;
    assert!(stderr.contains("could not be checked") && stderr.contains("helper"), "{stderr}");
    assert_eq!(directory.read_prediction_bits("run"), stored);
}

#[test]
fn changing_the_timeout_recomputes_nothing() {
    let directory = create_program_study(DIRECT_COMMAND, "1");
    directory.run_backtest("run", "");
    directory.write("study.toml", &make_study(&format!("{DIRECT_COMMAND}\ntimeout = 1200")));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
}

#[test]
fn format_1_fits_of_a_module_with_a_timeout_are_reused() {
    let directory = TestDirectory::new();
    let fixture = get_fixture_path("format-1-external");
    copy_directory(&fixture, &directory.path("old"));
    for flags in ["--dry-run", "", ""] {
        assert_eq!(
            directory
                .run_with_counts(&format!("backtest old/study.toml --out old/run {flags}"))
                .computed,
            0
        );
    }
}

#[test]
fn a_copied_run_starts_its_program_only_with_allow_programs() {
    let directory = create_program_study(DIRECT_COMMAND, "1");
    directory.run_backtest("run", "");
    copy_directory(&directory.path("run"), &directory.path("received"));
    let start_count = count_starts(&directory);
    for command in
        ["analyse", "status", "verify", "export", "prune", "memory", "memory --probe own"]
    {
        directory.run_successfully(&format!("{command} received"));
    }
    directory.run_successfully("forecast received --models naive");
    directory.run_successfully(&format!("{BACKTEST} --dry-run"));
    let output = directory.run("forecast received --models own");
    assert_eq!((output.code, count_starts(&directory)), (Some(2), start_count));
    for expected in ["python3 -B model.py", "--allow-programs"] {
        assert!(output.stderr.contains(expected), "{}", output.stderr);
    }
    directory.run_successfully("forecast received --models own --allow-programs");

    // The user's own run needs no flag, also after a rename, unless its command was replaced.
    fs::rename(directory.path("run"), directory.path("renamed")).unwrap();
    directory.run_successfully("forecast renamed --models own");
    let study = directory.read("renamed/study.json");
    directory.write("renamed/study.json", &study.replace("\"-B\"", "\"-u\""));
    directory.run("forecast renamed --models own").assert_error(2, "python3 -u model.py");
}

#[test]
fn a_report_contains_no_model_option_and_no_absolute_path() {
    let directory = create_program_study(
        "",
        "(int(request['options']['key']) if len(request['values']) == 36 else 1)",
    );
    let root = directory.path("").to_string_lossy().trim_end_matches('/').to_owned();
    directory.write("staff.csv", "series,origin,horizon,forecast\ny,2003-01,1,50\n");
    directory.write(
        "study.toml",
        &make_study(&format!(
            "command = ['python3', '{root}/model.py', '--config={root}/staff.csv']\n\
             options = {{ key = 'DUMMY-VALUE' }}\n\
             [[models]]\nkind = 'imported'\npath = '{root}/staff.csv'"
        )),
    );
    assert_eq!(directory.run_backtest("run", "").failed, 1);
    directory.run_successfully("analyse run");
    let html = directory.read("run/report.html");
    assert!(html.contains("ValueError") && html.contains("model.py"));
    for private_text in ["DUMMY-VALUE", root.rsplit('/').next().unwrap()] {
        assert!(!html.contains(private_text), "{private_text}");
    }
}

#[test]
fn a_run_works_without_the_file_of_its_imported_model() {
    let study = "horizons = [1]\norigins.last = 6\n\
        models = [{ kind = 'random_forest', trees = 3 }, { kind = 'imported', path = 'staff.csv' }]";
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 60))]);
    directory.write("staff.csv", "series,origin,horizon,forecast\ny,2004-10,1,50\n");
    directory.run_backtest("run", "");
    fs::remove_file(directory.path("staff.csv")).unwrap();
    for command in ["explain", "memory", "analyse", "verify", "forecast", "forecast --out f.csv"] {
        directory.run_successfully(&format!("{command} run"));
    }
}
