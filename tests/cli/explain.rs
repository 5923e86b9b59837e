//! `graveyard explain`, and its sections in the report.

use crate::harness::{
    TestDirectory, format_monthly_csv, generate_series, read_table, regenerate_report,
};

const STUDY: &str = r#"horizons = [1, 2]
models = [{ kind = "random_forest", lags = 1, trees = 10 }]
[origins]
last = 4
window = 30
[explain]
periods = [{ from = 2003 }]
"#;

#[test]
fn explain_fits_the_whole_sample_and_reports_the_backtest_rmse() {
    let directory = TestDirectory::with_study(STUDY, &[("a", generate_series(1, 80))]);
    directory.run_backtest("run", "");
    directory.run_successfully("explain run");
    let fits = read_table(&directory, "forest_fit", &[]);
    let sizes: Vec<_> = fits.iter().map(|row| [&row["period"], &row["rows"]]).collect();
    let sub_period = ["from 2003-01", "44"];
    assert_eq!(sizes, [["all", "79"], sub_period, ["all", "78"], sub_period]);

    let forecasts = directory.read_forecasts("run").into_iter();
    let forest_rows = forecasts.filter(|row| row.model == "random_forest" && row.horizon == 2);
    let squared_error_sum: f64 =
        forest_rows.map(|row| (row.prediction.unwrap() - row.actual.unwrap()).powi(2)).sum();
    let rmse: f64 = read_table(&directory, "explained_backtest", &[])[1]["rmse"].parse().unwrap();
    assert!((rmse - (squared_error_sum / 4.0).sqrt()).abs() < 1e-12);
}

#[test]
fn a_forest_with_no_predictors_has_an_importance_for_each_lag() {
    let study = STUDY.replace("lags = 1", "lags = 3, anchor = 'none'");
    let directory = TestDirectory::with_study(&study, &[("a", generate_series(1, 300))]);
    directory.run_backtest("run", "");
    directory.run_successfully("explain run --horizons 1");
    let importances = read_table(&directory, "forest_importance", &[]);
    assert_eq!((importances.len(), &*importances[0]["input"]), (6, "own history, lag 0"));
}

#[test]
fn a_stale_explanation_is_omitted_from_the_report() {
    let directory = TestDirectory::with_study(STUDY, &[("<i>a", generate_series(1, 80))]);
    directory.run_backtest("run", "");
    directory.run_successfully("explain run");
    let html = regenerate_report(&directory);
    assert!(html.contains("What the forest learned") && !html.contains("<i>a"));

    directory.write("data.csv", &format_monthly_csv(&[("<i>a", generate_series(2, 80))]));
    directory.run_backtest("run", "");
    let html = regenerate_report(&directory);
    assert!(!html.contains("What the forest learned") && html.contains("none that is up to date"));
}

#[test]
fn explain_limits_a_large_study_to_its_first_targets_unless_series_are_named() {
    let names = ["a", "b", "c", "d", "e", "f", "g", "h", "i", "j", "k", "l"];
    let mut columns: Vec<_> =
        names.into_iter().zip((0..).map(|seed| generate_series(seed, 60))).collect();
    columns[0].1.truncate(8);
    columns[1].1.fill(5.0);
    let directory = TestDirectory::with_study(STUDY, &columns);
    directory.run_backtest("run", "");
    let stderr = directory.run_successfully("explain run").stderr;
    assert!(
        stderr.contains("Left out 2 targets") && stderr.contains("a at horizon 1: needs"),
        "{stderr}"
    );
    assert!(stderr.contains("b at horizon 1: the target never varies"), "{stderr}");
    assert_eq!(read_table(&directory, "explained", &[]).len(), 20);

    directory.run_successfully("explain run --series l --horizons 2");
    assert!(
        read_table(&directory, "forest_fit", &[])
            .iter()
            .all(|row| row["series"] == "l" && row["horizon"] == "2")
    );
    for (flags, expected_message) in [
        ("--series z", "unknown series `z`"),
        ("--models naive", "model `naive`"),
        ("--horizons 3", "horizon 3"),
    ] {
        directory.run(&format!("explain run {flags}")).assert_error(2, expected_message);
    }
}

#[test]
fn an_invalid_explain_table_is_rejected_with_its_line_number() {
    for (line, expected_message) in [
        ("trees = [0]", "`trees` is 0"),
        ("tres = [5]", "did you mean `trees`?"),
        (
            "periods = [{ from = 2005, to = 2003 }]",
            "the end date 2003 is before the start date 2005",
        ),
    ] {
        let directory = TestDirectory::with_study(
            &format!("[explain]\n{line}\n"),
            &[("a", generate_series(1, 80))],
        );
        let output = directory.run("backtest study.toml --data data.csv");
        output.assert_error(2, expected_message);
        assert!(output.stderr.contains("study.toml:2:"), "{output:?}");
    }
}

#[test]
fn inflation_drivers_requires_a_data_file_and_pools_86_quarters_per_country() {
    let directory = TestDirectory::new();
    let output = directory.run("backtest inflation-drivers");
    output.assert_error(2, "OECD");

    let mut panel = "country,date,cpi,core_cpi,gdp,neer,expectations,oil,global_ppi\n".to_owned();
    for (country, seed) in [("AA", 0), ("BB", 7)] {
        let columns: Vec<_> = (seed..seed + 7).map(|seed| generate_series(seed, 132)).collect();
        for t in 0..132 {
            let cells: Vec<_> = columns.iter().map(|column| column[t].to_string()).collect();
            panel += &format!("{country},{}Q{},{}\n", 1990 + t / 4, t % 4 + 1, cells.join(","));
        }
    }
    directory.write("panel.csv", &panel);
    directory.run_successfully("backtest inflation-drivers --data panel.csv --origins 2 --out run");
    directory.run_successfully("explain run --horizons 1");
    let first = &read_table(&directory, "forest_fit", &[])[0];
    let keys = ["series", "rows", "trees", "min_parent"];
    assert_eq!(keys.map(|key| &first[key]), ["headline", "172", "1000", "10"]);
    assert!(regenerate_report(&directory).contains("Taken as known for the target quarter"));
}

#[test]
fn inflation_drivers_us_runs_without_a_data_file() {
    let counts = TestDirectory::new().run_with_counts("backtest inflation-drivers-us --origins 2");
    assert_eq!((counts.computed, counts.failed, counts.skipped), (18, 0, 0));
}

#[test]
fn the_missing_flag_explains_only_a_study_with_an_explain_table_and_only_once() {
    let study = "horizons = [1]\nmodels = [{ kind = 'random_forest', trees = 5 }]\n";
    let directory = TestDirectory::with_study(study, &[("a", generate_series(1, 80))]);
    let runs_explanation = || {
        directory.run_backtest("run", "");
        directory.run_successfully("explain run --missing").stdout.contains("Explained")
    };
    assert!(!runs_explanation());
    directory.write("study.toml", &format!("{study}[explain]"));
    assert_eq!([runs_explanation(), runs_explanation()], [true, false]);
}
