//! `graveyard forecast`: its steps, units, bounds and stored result.

use graveyard::numerics::random::create_rng;
use graveyard::store::{FutureForecastReader, Run};
use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::harness::{
    TableRow, TestDirectory, assert_close, format_month, format_monthly_csv, generate_series,
    parse_cell, read_csv,
};

fn create_run(study: &str, columns: &[(&str, Vec<f64>)]) -> TestDirectory {
    let directory = TestDirectory::with_study(study, columns);
    directory.run_backtest("run", "");
    directory
}

fn run_forecast(directory: &TestDirectory, flags: &str) -> Vec<TableRow> {
    directory.run_successfully(&format!("forecast run --out next.csv {flags}"));
    read_csv(directory, "next.csv")
}

fn list_column(rows: &[TableRow], column: &str) -> Vec<f64> {
    rows.iter().map(|row| parse_cell(row, column)).collect()
}

/// A random walk from 1,000 whose steps have unit variance.
fn generate_random_walk(length: usize) -> Vec<f64> {
    let (mut rng, mut level) = (create_rng(7, 0), 1000.0);
    let draw_level = |_| {
        level += rng.sample::<f64, _>(StandardNormal);
        level
    };
    (0..length).map(draw_level).collect()
}

#[test]
fn every_step_has_a_forecast_and_an_interval_unless_horizons_selects_some() {
    let directory =
        create_run("horizons = [1, 6]\nmodels = ['drift']", &[("y", generate_series(1, 90))]);
    let rows = run_forecast(&directory, "--models drift");
    assert_eq!(list_column(&rows, "horizon"), [1.0, 2.0, 3.0, 4.0, 5.0, 6.0]);
    for row in &rows {
        let columns = ["low_95", "low_80", "prediction", "high_80", "high_95"];
        assert!(columns.map(|it| parse_cell(row, it)).is_sorted_by(|a, b| a < b), "{row:?}");
        assert_eq!((&row["level"], &row["level_low_80"]), (&row["prediction"], &row["low_80"]));
        assert_eq!(row["errors"] != "0", ["1", "6"].contains(&&*row["horizon"]), "{row:?}");
    }
    let selected = run_forecast(&directory, "--models drift --horizons 2,17..18");
    assert_eq!(list_column(&selected, "horizon"), [2.0, 17.0, 18.0]);
    assert_eq!(selected[0]["prediction"], rows[1]["prediction"]);
    assert!(parse_cell(&selected[2], "high_95") > parse_cell(&rows[5], "high_95"));
    directory.run("forecast run --horizons 0").assert_error(2, "already published");
}

#[test]
fn levels_continue_an_exact_series_under_every_transform_target_and_lag() {
    let get_level = |t: usize| 100.0 * 1.01_f64.powi(t as i32);
    let transforms = ["level", "log1p", "diff2", "log_diff", "yoy_pct", "log + seasonal_adjust"];
    let series = transforms.iter().enumerate().cartesian_product([0, 2]).map(|((index, transform), lag)| {
        format!("{{ id = 's{index}_{lag}', column = 'y', transform = '{transform}', publication_lag = {lag} }}")
    });
    let series = series.format(", ").to_string();
    for target in ["value", "change", "average"] {
        let study = format!(
            "horizons = [1, 14]\ntarget = '{target}'\nseries = [{series}]\norigins.last = 2\n\
             models = [{{ kind = 'drift', fit_transform = 'log' }}]"
        );
        let directory = create_run(&study, &[("y", (0..60).map(get_level).collect())]);
        let rows = run_forecast(&directory, "--models drift");
        for rows in rows.chunk_by(|a, b| a["series"] == b["series"]) {
            assert_eq!(rows[rows.len() - 1]["horizon"], "14");
            for (row, t) in rows.iter().zip(60..) {
                assert_eq!(row["target"], format!("{}-01", format_month(t)), "{row:?}");
                assert_close(parse_cell(row, "level"), get_level(t));
            }
        }
        // With a lag of 2, the origin is period 61.
        let lagged = rows.iter().filter(|row| row["series"] == "s0_2").collect_vec();
        assert_eq!(
            (&*lagged[0]["horizon"], lagged[0]["prediction"].is_empty()),
            ("-1", target != "value")
        );
        let expected = match target {
            "value" => get_level(63),
            "change" => get_level(63) - get_level(61),
            _ => get_level(62).midpoint(get_level(63)),
        };
        assert_close(parse_cell(lagged[3], "prediction"), expected);
    }
}

#[test]
fn the_interval_of_an_accumulated_level_grows_with_the_root_of_the_horizon() {
    let study =
        "horizons = [1, 4, 9]\ndata.transform = 'diff'\norigins.last = 300\nmodels = ['mean']";
    let rows =
        run_forecast(&create_run(study, &[("y", generate_random_walk(400))]), "--models mean");
    let get_width = |index: usize, prefix: &str| {
        let [low, high] =
            ["low", "high"].map(|it| parse_cell(&rows[index], &format!("{prefix}{it}_80")));
        high - low
    };
    assert_close(get_width(0, "level_"), get_width(0, ""));
    // Adding the quantiles of nine steps would give three times this width.
    let expected = 2.0 * 1.2816 * 3.0;
    assert!((get_width(8, "level_") / expected - 1.0).abs() < 0.25, "{:?}", rows[8]);
}

#[test]
fn the_level_of_a_log_is_its_median_or_under_squared_loss_its_mean() {
    let mut rng = create_rng(1, 0);
    let values = (0..400).map(|_| (0.8 * rng.sample::<f64, _>(StandardNormal)).exp()).collect_vec();
    for (loss, statistic) in [("absolute", "median"), ("squared", "mean")] {
        let study = format!(
            "horizons = [1]\nloss = '{loss}'\ndata.transform = 'log'\norigins.last = 300\nmodels = ['mean']"
        );
        let directory = create_run(&study, &[("y", values.clone())]);
        let row = &run_forecast(&directory, "--models mean")[0];
        let ratio = parse_cell(row, "level") / parse_cell(row, "prediction").exp();
        // The mean of a lognormal distribution with the forecast's own 95% interval.
        let deviation = (parse_cell(row, "high_95") - parse_cell(row, "low_95")) / (2.0 * 1.96);
        let expected_ratio =
            if statistic == "mean" { (deviation.powi(2) / 2.0).exp() } else { 1.0 };
        assert!((ratio / expected_ratio - 1.0).abs() < 0.05, "{row:?}");
        assert_eq!(row["level_statistic"], statistic);
        assert_close(parse_cell(row, "level_high_95"), parse_cell(row, "high_95").exp());
        let output = directory.run_successfully("forecast run").stdout;
        assert!(output.contains(&format!("it is the {statistic}")), "{output}");
    }
}

#[test]
fn counts_get_no_negative_forecast_or_bound() {
    let directory = TestDirectory::new();
    directory.write("data.csv", include_str!("../fixtures/counts.csv"));
    let models = "naive,drift,autoreg,combination";
    directory.run_successfully(&format!("backtest data.csv --out run --models {models}"));
    directory.run_successfully("export run --out past.csv");
    let (past, future) =
        (read_csv(&directory, "past.csv"), run_forecast(&directory, &format!("--models {models}")));
    assert!(future.iter().all(|row| !row["low_95"].is_empty()));
    assert!(future.iter().any(|row| parse_cell(row, "low_95") == 0.0));
    for row in past.iter().chain(&future) {
        let is_forecast =
            |name: &str| ["prediction", "level"].contains(&name) || name.contains("low_");
        let mut cells = row.iter().filter(|(name, _)| is_forecast(name));
        assert!(cells.all(|(_, cell)| !cell.starts_with('-')), "{row:?}");
    }
}

#[test]
fn the_lower_bound_depends_on_the_values_up_to_each_origin_and_refits_nothing() {
    let study = "horizons = [6]\nmodels = ['drift']\norigins.from = '2001-03'\n\
                 series = ['y', { id = 'change', column = 'z', transform = 'diff' }]";
    let falling = (0..30).map(|t| 19.5 - f64::from(t)).collect_vec();
    let slowing = (0..30).map(|t| f64::from(t * (40 - t))).collect_vec();
    let directory = create_run(study, &[("y", falling), ("z", slowing)]);
    let list_predictions = |series: &str| {
        let rows = directory.read_forecasts("run").into_iter();
        let rows = rows.filter(|row| row.model == "drift" && row.series == series);
        rows.map(|row| row.prediction.unwrap()).take(8).collect_vec()
    };
    assert_eq!(list_predictions("y"), [0.0, 0.0, 0.0, 0.0, 0.0, 0.0, -6.5, -7.5]);
    assert_eq!(list_predictions("change")[..3], [1.0, -1.0, -3.0]);
    directory.write("study.toml", &format!("non_negative = false\n{study}"));
    assert_eq!(directory.run_backtest("run", "").computed, 0);
    assert_eq!(list_predictions("y")[..2], [-0.5, -1.5]);
}

#[test]
fn known_predictors_are_read_past_the_target_and_missing_periods_are_named() {
    let mut rng = create_rng(3, 0);
    let flags = (0..84).map(|_| f64::from(rng.random_range(0..2))).collect_vec();
    let sales = flags.iter().zip(generate_series(1, 80)).map(|(flag, noise)| noise + 100.0 * flag);
    let study = "horizons = [1, 6]\nmodels = ['ols']\nseries = ['y']\npredictors = [{ id = 'x', known = true }]";
    let directory = create_run(study, &[("y", sales.collect()), ("x", flags.clone())]);
    let rows = run_forecast(&directory, "--horizons 1..4");
    for (row, flag) in rows.iter().zip_eq(&flags[80..]) {
        assert!((parse_cell(row, "prediction") - 51.0 - 100.0 * flag).abs() < 10.0, "{row:?}");
    }
    let reason = "needs `x` for 2007-01 to 2007-02";
    let output = directory.run_successfully("forecast run --models ols --out next.csv");
    assert!(output.stderr.contains("2 of 6 steps") && output.stderr.contains(reason), "{output:?}");
    let rows = read_csv(&directory, "next.csv");
    assert_eq!(rows.iter().positions(|row| row["prediction"].is_empty()).collect_vec(), [4, 5]);
    let output = directory.run_successfully("forecast run").stdout;
    assert!(output.contains("by naive") && output.contains(reason), "{output}");
}

#[test]
fn the_stored_result_equals_the_last_call_until_the_run_changes() {
    let columns = [("a", generate_series(1, 90)), ("b", generate_series(2, 90))];
    let study =
        "horizons = [3]\nmodels = ['drift']\nseries = ['a', { id = 'b', transform = 'log' }]";
    let directory = create_run(study, &columns);
    let read_stored = || {
        let run = Run::open(&directory.path("run")).unwrap();
        let reader = FutureForecastReader::open(&run).unwrap()?;
        let forecasts: Vec<_> = reader.iter_forecasts().try_collect().unwrap();
        Some((reader.coverage_levels().to_vec(), forecasts))
    };
    assert_eq!(read_stored(), None);
    let rows = run_forecast(&directory, "--levels 50,90");
    let (levels, forecasts) = read_stored().unwrap();
    assert_eq!((&*levels, forecasts.len(), &forecasts[0].level), (&[50, 90][..], 2, &None));
    let (scored, level) = (&forecasts[1].scored, forecasts[1].get_level());
    assert_eq!(scored.points, list_column(&rows[3..], "prediction"));
    assert_eq!(level.bounds[1][0], list_column(&rows[3..], "level_low_90"));
    assert_eq!((&*level.history, scored.history[35]), (&columns[1].1[54..], columns[1].1[89].ln()));
    directory.run_successfully("verify run");

    run_forecast(&directory, "--series b");
    assert_eq!(read_stored().unwrap().1.iter().map(|it| it.series_index).collect_vec(), [1]);
    directory.write(
        "data.csv",
        &format_monthly_csv(&columns.map(|(name, _)| (name, generate_series(3, 91)))),
    );
    directory.run_backtest("run", "");
    assert_eq!((read_stored(), directory.path("run/future.parquet").exists()), (None, false));
}

#[test]
fn a_run_that_cannot_be_written_still_forecasts() {
    let directory = create_run("models = ['drift']", &[("y", generate_series(1, 60))]);
    // Permissions do not restrict root, so a directory blocks the lock file.
    _ = std::fs::remove_file(directory.path("run/derived/lock"));
    std::fs::create_dir_all(directory.path("run/derived/lock")).unwrap();
    let output = directory.run_successfully("forecast run");
    assert!(
        output.stdout.contains("2005-12") && output.stderr.contains("not stored"),
        "{output:?}"
    );
}

#[test]
fn terminal_output_is_bounded_in_series_and_steps() {
    let names = (0..40).map(|index| format!("s{index}")).collect_vec();
    let columns = names.iter().zip(0..).map(|(name, seed)| (&**name, generate_series(seed, 200)));
    let directory =
        create_run("horizons = [100]\norigins.last = 2\nmodels = []", &columns.collect_vec());
    let output = directory.run_successfully("forecast run").stdout;
    assert!(output.lines().count() < 100, "{output}");
    for expected in ["first 2 of 40 series", "Some steps are omitted", &format_month(299)] {
        assert!(output.contains(expected), "expected `{expected}` in {output}");
    }
}

#[test]
fn the_cpi_study_forecasts_the_index_and_its_annual_rate_from_monthly_changes() {
    let directory = TestDirectory::new();
    let counts = directory.run_with_counts("backtest cpi-forecast --out run --origins 60");
    assert_eq!((counts.failed, counts.skipped), (0, 0));
    let rows = run_forecast(&directory, "");
    assert_eq!((rows.len(), &*rows[0]["target"]), (12, "2026-08-01"));
    assert_ne!(rows[0]["model"], "naive");
    // The index was 332.813 in 2026-07.
    let last = &rows[11];
    for (rate, index) in
        [("prediction", "level"), ("low_80", "level_low_80"), ("high_95", "level_high_95")]
    {
        assert_close(parse_cell(last, index), 332.813 * (1.0 + parse_cell(last, rate) / 100.0));
    }
    assert!((1.0..6.0).contains(&parse_cell(last, "prediction")), "{last:?}");
    let bounds = ["level_low_95", "level_low_80", "level", "level_high_80", "level_high_95"];
    assert!(rows.iter().all(|row| bounds.map(|it| parse_cell(row, it)).is_sorted_by(|a, b| a < b)));
}
