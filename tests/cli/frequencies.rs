//! Every command on intraday data, closed weekdays and integer time.

use std::fs::File;

use arrow_schema::{DataType, TimeUnit};
use itertools::Itertools;
use jiff::civil::{Weekday, date};
use jiff::{SignedDuration, Timestamp, ToSpan};
use parquet::arrow::arrow_reader::ParquetRecordBatchReaderBuilder;
use serde_json::{Value, json};

use crate::harness::{TableRow, TestDirectory, generate_series, parse_cell, read_csv};

const HOURLY_DATA: &str = "[data]\ntime_zone = 'Europe/Berlin'\n";

fn format_csv(times: impl Iterator<Item = impl ToString>, values: &[f64]) -> String {
    let rows = times.zip(values).map(|(time, value)| format!("a,{},{value}\n", time.to_string()));
    format!("unique_id,ds,y\n{}", rows.collect::<String>())
}

/// Hours in UTC. Berlin repeats 02:00 at the indices 482 and 483.
fn list_hours() -> impl Iterator<Item = Timestamp> {
    let start: Timestamp = "2023-10-08T22:00:00Z".parse().unwrap();
    (0..).map(move |index| start + SignedDuration::from_hours(index))
}

fn create_study(study: &str, csv: &str) -> TestDirectory {
    let directory = TestDirectory::new();
    directory.write("study.toml", study);
    directory.write("data.csv", csv);
    directory
}

fn export_forecasts(directory: &TestDirectory, run: &str) -> Vec<TableRow> {
    directory.run_successfully(&format!("export {run} --out {run}.csv"));
    read_csv(directory, &format!("{run}.csv"))
}

fn forecast_future(directory: &TestDirectory, model: &str) -> Vec<TableRow> {
    directory.run_successfully(&format!("forecast run --models {model} --out future.csv"));
    read_csv(directory, "future.csv")
}

fn read_origin_type(directory: &TestDirectory) -> DataType {
    let file = File::open(directory.path("run/forecasts.parquet")).unwrap();
    let reader = ParquetRecordBatchReaderBuilder::try_new(file).unwrap();
    reader.schema().field_with_name("origin").unwrap().data_type().clone()
}

#[test]
fn a_week_from_sunday_to_thursday_is_forecast_without_fridays() {
    let is_open =
        |day: &jiff::civil::Date| ![Weekday::Friday, Weekday::Saturday].contains(&day.weekday());
    let days = date(2023, 1, 1).series(1.day()).filter(is_open);
    let noise = generate_series(1, 150).into_iter().map(f64::fract);
    let pattern = [200.0, 10.0, 20.0, 30.0, 40.0].into_iter().cycle();
    let values = noise.zip(pattern).map(|(noise, level)| level + noise).collect_vec();
    let directory = create_study("models = ['seasonal_naive']", &format_csv(days, &values));
    directory.run_backtest("run", "");
    assert_eq!(read_origin_type(&directory), DataType::Date32);
    let future = forecast_future(&directory, "seasonal_naive");
    assert_eq!((&*future[0]["origin"], &*future[0]["target"]), ("2023-07-27", "2023-07-30"));
    assert!((197.0..=203.0).contains(&parse_cell(&future[0], "prediction")));
    assert_eq!((future.len(), &*future[5]["target"]), (20, "2023-08-06"));
}

#[test]
fn zoned_hours_are_timestamps_in_every_output() {
    let values = generate_series(1, 490);
    let study = format!(
        "horizons = [1, 2]\norigins.from = '2023-10-29'\nmodels = ['seasonal_naive']\n{HOURLY_DATA}"
    );
    let directory = create_study(&study, &format_csv(list_hours(), &values));
    directory.run_backtest("run", "");
    let zone = Some("Europe/Berlin".into());
    assert_eq!(read_origin_type(&directory), DataType::Timestamp(TimeUnit::Microsecond, zone));

    let rows = export_forecasts(&directory, "run");
    let row = rows.iter().find(|row| {
        row["model"] == "seasonal_naive" && row["origin"] == "2023-10-29T02:00:00+02:00"
    });
    let row = row.unwrap();
    assert_eq!(row["target"], "2023-10-29T02:00:00+01:00");
    assert_eq!(["prediction", "actual"].map(|it| parse_cell(row, it)), [values[459], values[483]]);

    let shown = directory.run_successfully("show run --series a --model naive").stdout;
    assert!(shown.contains("2023-10-29 02:00+01:00"), "{shown}");
    directory.run_successfully("analyse run --from 2023-10-29T04:00");
    let overview = read_csv(&directory, "run/tables/overview.csv");
    assert_eq!(overview[0]["first_target"], "2023-10-29 04:00+01:00");
    assert_eq!(forecast_future(&directory, "naive")[0]["target"], "2023-10-29T09:00:00+01:00");
    directory.run_successfully("verify run");
}

#[test]
fn programs_and_imported_forecasts_use_the_times_of_the_calendar() {
    let models = "horizons = [1, 2]\norigins = { last = 3, window = 9 }\n\
        [[models]]\nname = 'own'\nkind = 'external'\ncommand = ['python3', 'model.py']\n";
    let values = generate_series(1, 486);
    for (settings, csv, frequency, origin) in [
        (
            HOURLY_DATA,
            format_csv(list_hours(), &values),
            "hourly",
            json!("2023-10-29T01:00:00+02:00"),
        ),
        ("", format_csv((0..).step_by(10), &values[..50]), "integer-time", json!(450)),
    ] {
        let directory = create_study(&format!("{models}{settings}"), &csv);
        directory.write("model.py", include_str!("../fixtures/external_model.py"));
        assert_eq!(directory.run_backtest("run", "").failed, 0);
        let exported = export_forecasts(&directory, "run");
        let own = exported.iter().filter(|row| row["model"] == "own").collect_vec();
        let request: Value = serde_json::from_str(&own[0]["detail"]).unwrap();
        assert_eq!((&request["frequency"], &request["origin"]), (&json!(frequency), &origin));

        let imported =
            "[[models]]\nname = 'copy'\nkind = 'imported'\npath = 'run.csv'\nmodel = 'own'\n";
        directory.write("study.toml", &format!("{models}{imported}{settings}"));
        directory.run_backtest("second", "");
        let rows = export_forecasts(&directory, "second");
        let copies = rows.iter().filter(|row| row["model"] == "copy").map(|row| &row["prediction"]);
        assert_eq!(copies.collect_vec(), own.iter().map(|row| &row["prediction"]).collect_vec());
    }
}

#[test]
fn integer_time_is_stored_and_selected_as_integers() {
    let study = "season = [12]\nhorizons = [1]\nmodels = ['seasonal_naive']\norigins.from = 50";
    let values = generate_series(1, 60);
    let directory = create_study(study, &format_csv(1.., &values));
    directory.run_backtest("run", "");
    assert_eq!(read_origin_type(&directory), DataType::Int64);
    directory.run_successfully("analyse run --from 55");
    let future = forecast_future(&directory, "seasonal_naive");
    assert_eq!((&*future[0]["target"], parse_cell(&future[0], "prediction")), ("61", values[48]));
    directory.run("analyse run --from 2020-01").assert_error(2, "`2020-01` is not an integer");
}

#[test]
fn later_hours_change_no_earlier_forecast_and_reuse_its_fit() {
    let study = format!(
        "horizons = [1, 5]\nmodels = ['seasonal_naive', 'autoreg', 'ols']\n\
         origins = {{ from = '2023-10-28 23:00', step = 2 }}\n{HOURLY_DATA}"
    );
    let mut values = generate_series(1, 500);
    let directory = create_study(&study, &format_csv(list_hours(), &values[..489]));
    let first_counts = directory.run_backtest("run", "");
    let list_predictions = |run| {
        let rows = export_forecasts(&directory, run).into_iter();
        let fields = ["model", "origin", "horizon", "prediction"];
        rows.map(|row| fields.map(|field| row[field].clone())).collect_vec()
    };
    let original = list_predictions("run");
    assert!(original.iter().all(|[.., prediction]| !prediction.is_empty()));

    // The last origin so far has the index 483.
    values[484..].iter_mut().for_each(|value| *value *= 100.0);
    directory.write("data.csv", &format_csv(list_hours(), &values));
    assert_eq!(directory.run_backtest("run", "").reused, first_counts.planned);
    directory.run_backtest("fresh", "");
    let fresh = list_predictions("fresh");
    assert!(original.iter().all(|row| fresh.contains(row)));
    assert_eq!(list_predictions("run"), fresh);
}

#[test]
fn a_run_directory_accepts_data_on_another_calendar() {
    let values = generate_series(1, 60);
    let daily_csv = format_csv(date(2023, 1, 1).series(1.day()), &values);
    let directory = create_study("models = ['naive']\nhorizons = [1]", &daily_csv);
    directory.run_backtest("run", "");
    directory.write("data.csv", &format_csv(list_hours(), &values));
    assert_eq!(directory.run_backtest("run", "").reused, 0);
    directory.write("data.csv", &daily_csv);
    assert_eq!(directory.run_backtest("run", "").computed, 0);
}

#[test]
fn seasons_and_horizons_come_from_the_study_the_file_or_the_frequency() {
    let tsf = format!(
        "@attribute name string\n@frequency hourly\n@horizon 6\n@data\nH1:{}\n",
        generate_series(1, 100).iter().join(",")
    );
    for (settings, season, seasons, horizons) in [
        ("", 24, json!([24.0, 168.0]), json!([1, 2, 3, 4, 5, 6])),
        ("season = [30.5, 12]\nhorizons = 2", 12, json!([12.0, 30.5]), json!([2])),
        ("season = 1\nhorizons = 2", 1, json!([]), json!([2])),
    ] {
        let directory = create_study(&format!("models = ['naive']\n{settings}"), "");
        directory.write("data.tsf", &tsf);
        directory.run_successfully("backtest study.toml --data data.tsf --out run");
        let manifest: Value = serde_json::from_str(&directory.read("run/study.json")).unwrap();
        let actual = ["season", "seasons", "horizons"].map(|key| manifest["study"][key].clone());
        assert_eq!(actual, [json!(season), seasons, horizons]);
    }
    let directory = create_study("season = [24, 1.5]", &format_csv(list_hours(), &[1.0, 2.0]));
    directory.run("backtest study.toml --data data.csv").assert_error(2, "`season` is 1.5");
}

#[test]
fn a_quarterly_target_in_a_monthly_file_is_named_with_a_setting_that_reads_it() {
    let mut gdp = generate_series(1, 120);
    gdp.iter_mut().zip(1..).filter(|(_, month)| month % 3 != 0).for_each(|(it, _)| *it = f64::NAN);
    let study = "models = ['naive']\nseries = ['gdp']\n";
    let directory =
        TestDirectory::with_study(study, &[("gdp", gdp), ("ip", generate_series(2, 120))]);
    directory.run("backtest study.toml --data data.csv").assert_error(2, "`gdp` is quarterly");
    let output = directory.run_successfully("backtest data.csv --models naive --out both");
    let messages = output.stdout + &output.stderr;
    assert!(messages.contains("set `frequency = \"quarterly\"` under [data]"), "{messages}");
    assert!(!messages.contains("rebased") && !messages.contains("zero"), "{messages}");
    assert!(directory.read_forecasts("both").iter().all(|row| row.series == "ip"));
    directory.write("study.toml", &format!("{study}data.frequency = 'quarterly'"));
    directory.run_successfully("backtest study.toml --data data.csv --out run");
    assert!(directory.read_forecasts("run").iter().all(|row| row.scaled_error.is_some()));
}
