//! Parsing and validation of study files and flags.

use crate::harness::{TestDirectory, generate_series};

fn create_two_series_study(study: &str) -> TestDirectory {
    TestDirectory::with_study(
        study,
        &[("prices", generate_series(1, 60)), ("wages", generate_series(2, 60))],
    )
}

#[test]
fn an_invalid_setting_is_reported_with_its_line_and_the_nearest_valid_name() {
    let cases = [
        ("horizon = [1]", "`horizons`"),
        ("models = [\"naive\", \"arimaa\"]", "`arima`"),
        ("models = [{ kind = \"random_forest\", tres = 5 }]", "`trees`"),
        ("models = [{ kind = \"random_forest\", trees = 0 }]", "must be from 1"),
        ("models = [{ kind = \"random_forest\", trees = \"many\" }]", "`trees`"),
        ("models = [{ kind = \"ets\", predictors = [\"wages\"] }]", "cannot take predictors"),
        ("benchmark = \"naiv\"", "`naive`"),
        ("series = [{ id = \"price\" }]", "`prices`"),
        ("series = [{ id = \"prices\", transfrom = \"log\" }]", "`transform`"),
        ("series = [{ id = \"prices\", transform = \"mom_pc\" }]", "`mom_pct`"),
        ("predictors = [\"wage\"]", "`wages`"),
        ("data = { transfrm = \"log\" }", "`transform`"),
        ("origins = { lasst = 3 }", "`last`"),
        ("origins = { window = \"rolling\" }", "a number of periods"),
        ("origins = { from = \"2003-01\", to = \"2002-01\" }", "is before"),
        ("loss = \"square\"", "`squared`"),
        ("horizons = [0]", "is a nowcast"),
    ];
    for (line, expected_message) in cases {
        let directory = create_two_series_study(&format!("# A study\n\n{line}\n"));
        let output = directory.run("backtest study.toml --data data.csv --out run");
        assert_eq!(output.code, Some(2), "{line}: {output:?}");
        assert!(
            output.stderr.contains("study.toml:3:") && output.stderr.contains(expected_message),
            "{}",
            output.stderr
        );
        assert!(!directory.path("run").exists());
    }
}

#[test]
fn an_invalid_flag_value_is_a_usage_error() {
    let directory = create_two_series_study("");
    let cases = [
        ("--models lsmt", "`lstm`"),
        ("--series Wages", "`wages`"),
        ("--origins 0", "must be from 1"),
        ("--origins 900000", "the limit is"),
        ("--transform logg", "`log`"),
        ("--shard 3/2", "K from 1 to N"),
    ];
    for (flag, expected_message) in cases {
        let output = directory.run(&format!("backtest data.csv {flag}"));
        output.assert_error(2, expected_message);
    }
}

#[test]
fn flags_replace_the_lists_and_keep_the_settings_and_the_benchmark() {
    let study = r#"
        horizons = [1]
        benchmark = "drift"
        models = ["naive", { name = "pair", kind = "rolling_mean", window = 2 }]
        series = [{ id = "prices" }, { id = "wages", transform = "log" }]
    "#;
    let directory = create_two_series_study(study);
    directory.run_backtest("run", "--models pair --series wages --origins 1");
    let (forecasts, wages) = (directory.read_forecasts("run"), generate_series(2, 60));
    assert_eq!(forecasts.iter().map(|row| &*row.model).collect::<Vec<_>>(), ["drift", "pair"]);
    assert_eq!(forecasts[1].prediction, Some((wages[57].ln() + wages[58].ln()) / 2.0));
}

#[test]
fn the_data_path_is_relative_to_the_study_file_whose_stem_names_the_run() {
    let directory = create_two_series_study("");
    directory.write("studies/mine.toml", "models = []\n[data]\npath = \"../data.csv\"");
    directory.run_with_counts("backtest studies/mine.toml");
    assert!(directory.path("artifacts/runs/mine/forecasts.parquet").exists());
    for run in ["", "mine", "studies/mine.toml"] {
        assert!(
            directory
                .run_successfully(&format!("status {run}"))
                .stdout
                .contains("artifacts/runs/mine: finished")
        );
    }
}

#[test]
fn the_default_study_plans_84096_forecasts() {
    assert_eq!(TestDirectory::new().run_with_counts("backtest --dry-run").planned, 84_096);
}

#[test]
fn memory_measures_each_model_in_a_separate_process() {
    let directory = TestDirectory::with_study(
        "models = [{ kind = \"random_forest\", trees = 5000 }]",
        &[("y", generate_series(1, 400))],
    );
    directory.run_backtest("run", "--origins 1 --horizons 1");
    directory.run_successfully("memory run");
    let table = directory.read("run/memory.csv");
    let peaks: Vec<u64> =
        table.lines().skip(1).map(|row| row.split(',').nth(1).unwrap().parse().unwrap()).collect();
    assert!(peaks[1] > peaks[0] + 2_000_000, "{table}");
}

#[test]
fn a_registry_is_read_in_any_csv_dialect_and_its_errors_have_locations() {
    let study = "models = []\nhorizons = [1]\norigins.last = 1\ndata.registry = 'r.csv'";
    let directory = TestDirectory::with_study(
        study,
        &[("a", generate_series(1, 30)), ("b", generate_series(2, 30))],
    );
    let run_with_registry = |registry: &str| {
        directory.write("r.csv", registry);
        directory.run_backtest("run", "");
        directory.read_forecasts("run")
    };
    let expected_forecasts = run_with_registry("id,transform,aliases\nnew,diff,old|b\n");
    assert_eq!(
        expected_forecasts[0].prediction,
        Some(generate_series(2, 30)[28] - generate_series(2, 30)[27])
    );
    assert_eq!(
        run_with_registry(
            "My series\n\nID;Transform;Aliases;Notes\r\n \nnew;Diff;old | b;mine\r\n"
        ),
        expected_forecasts
    );
    assert_eq!(
        run_with_registry("id\tpublication_lag\na\t2\n")[0].prediction,
        Some(generate_series(1, 30)[26])
    );
    for (registry, expected_message) in [
        ("id,transform\na,dif\n", "r.csv, line 2, column 2: unknown transform"),
        ("id,tranform\na,diff\n", "unknown column `tranform`"),
        ("id,title\n", "no rows"),
    ] {
        directory.write("r.csv", registry);
        let output = directory.run("backtest study.toml --data data.csv --out run");
        output.assert_error(2, expected_message);
    }
}

#[test]
fn quarters_written_as_bare_numbers_are_quarters_in_the_data_and_the_study() {
    let directory = TestDirectory::new();
    directory.write("study.toml", "models = []\nhorizons = [1]\norigins.from = '2010:4'");
    for separator in [':', '.'] {
        let rows = (0..6).map(|t| format!("{}{separator}{},{}\n", 2010 + t / 4, t % 4 + 1, t * t));
        directory.write("data.csv", &format!("date,y\n{}", rows.collect::<String>()));
        directory.run_backtest("run", "");
        let origins: Vec<_> =
            directory.read_forecasts("run").into_iter().map(|row| row.origin).collect();
        assert_eq!(origins, ["2010-10", "2011-01"]);
    }
}

#[test]
fn the_default_benchmark_of_a_change_target_predicts_zero() {
    let directory = TestDirectory::with_study(
        "models = []\ntarget = 'change'",
        &[("y", generate_series(1, 60))],
    );
    directory.run_backtest("run", "");
    assert!(
        directory.read_forecasts("run").iter().all(|forecast| forecast.prediction == Some(0.0))
    );
}
