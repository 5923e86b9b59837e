//! Import and export of forecasts.

use itertools::Itertools;

use crate::harness::{TestDirectory, generate_series};

fn create_import_study(settings: &str, csv: &str) -> TestDirectory {
    let study = format!(
        "horizons = [1, 2]\norigins.last = 2\n\
         models = [{{ name = 'staff', kind = 'imported', path = 'staff.csv', {settings} }}]"
    );
    let directory = TestDirectory::with_study(&study, &[("a", (1..=6).map(f64::from).collect())]);
    directory.write("staff.csv", csv);
    directory
}

fn read_predictions(directory: &TestDirectory, run: &str, model: &str) -> Vec<Option<f64>> {
    let rows = directory.read_forecasts(run).into_iter();
    rows.filter(|row| row.model == model).map(|row| row.prediction).collect()
}

#[test]
fn imported_forecasts_fill_matching_cells_and_other_cells_are_skipped() {
    let nixtla =
        "unique_id,ds,cutoff,y,Theta\na,2000-06-30,2000-04-30,6,6.5\na,2000-04-30,2000-03-31,4,4.5";
    let by_horizon =
        "Staff forecasts\nOrigin;Horizon;Forecast\nMar 2000;1;4,5\nApr 2000;2;6,5\nApr 2000;1;";
    for (settings, csv) in [("", nixtla), ("series = 'a'", by_horizon)] {
        let directory = create_import_study(settings, csv);
        assert_eq!(directory.run_backtest("run", "").skipped, 2);
        assert_eq!(
            read_predictions(&directory, "run", "staff"),
            [Some(4.5), None, None, Some(6.5)]
        );
        directory.write("staff.csv", &csv.replace("6.5", "7").replace("6,5", "7"));
        directory.run_backtest("run", "");
        assert_eq!(read_predictions(&directory, "run", "staff")[3], Some(7.0));
    }
}

#[test]
fn an_invalid_forecast_file_is_rejected_with_its_line_number() {
    for (csv, expected) in [
        (
            "series,origin,h,f\na,2000-03,1,1\na,2000-03,1,2",
            "line 3, column 2: this series, origin",
        ),
        (
            "series,origin,target,f\na,2000-03,2000-03,1",
            "line 2, column 2: the target is not after",
        ),
        ("series,origin,h,f\na,2000Q1,1,1", "line 2, column 2: `2000Q1` is not a month"),
        ("series,origin,h,f\na,2000-03,1,high", "line 2, column 4: `high` is not a number"),
        ("series,origin,h,f,g\na,2000-03,1,1,2", "the candidates are: `f`, `g`"),
        ("origin,h,f\n2000-03,1,1", "no column of series"),
        ("series,date,f\na,2000-03,1", "no column of origins"),
    ] {
        let output = create_import_study("", csv).run("backtest study.toml --data data.csv");
        output.assert_error(2, expected);
    }
}

#[test]
fn csv_and_nixtla_exports_round_trip_with_identical_predictions() {
    let directory = TestDirectory::with_study(
        "models = ['drift']",
        &[("a", generate_series(1, 60)), ("b", generate_series(2, 50))],
    );
    directory.run_backtest("run", "");
    directory.run_successfully("export run --out long.csv");
    directory.run_successfully("export run --format nixtla --out frame.csv");
    directory.write(
        "study.toml",
        "models = [{ name = 'long', kind = 'imported', path = 'long.csv', model = 'drift' },\n\
         { name = 'frame', kind = 'imported', path = 'frame.csv', column = 'drift' }]",
    );
    assert_eq!(directory.run_backtest("again", "").skipped, 0);
    for model in ["long", "frame"] {
        assert_eq!(
            read_predictions(&directory, "again", model),
            read_predictions(&directory, "run", "drift")
        );
    }
}

#[test]
fn each_export_format_has_its_expected_columns_and_escapes_names() {
    let study = "horizons = [1]\norigins.last = 2\nmodels = [{ name = 'a_b|50%', kind = 'drift' }]";
    let directory = TestDirectory::with_study(study, &[("=x", vec![1.0, 2.0, 3.0, 4.0, 6.0])]);
    directory.run_backtest("run", "");
    let export =
        |format: &str| directory.run_successfully(&format!("export run --format {format}")).stdout;
    assert_eq!(
        export("nixtla").lines().collect_vec(),
        [
            "unique_id,ds,cutoff,y,naive,a_b|50%",
            "'=x,2000-04-01,2000-03-01,4.0,3.0,4.0",
            "'=x,2000-05-01,2000-04-01,6.0,4.0,5.0"
        ]
    );
    assert!(export("csv").contains("\n'=x,naive,2000-04-01,1,2000-05-01,4.0,6.0,2.0,4.0,2.0,ok,"));
    assert!(export("markdown").contains("\n| 1 | a\\_b\\|50% | naive | 0.500 | 66.7% |"));
    assert!(export("latex").contains("\n1 & a\\_b$|$50\\% & naive & 0.500 & 66.7\\% &"));
}

#[test]
fn csv_export_reads_the_data_only_for_intervals() {
    let directory =
        TestDirectory::with_study("models = ['drift']", &[("y", generate_series(1, 60))]);
    directory.run_backtest("run", "");
    let expected = directory.run_successfully("export run").stdout;
    directory.write("run/data.parquet", "damaged");
    assert_eq!(directory.run_successfully("export run").stdout, expected);
    directory.run("export run --levels 80").assert_error(1, "data.parquet is missing or damaged");
}
