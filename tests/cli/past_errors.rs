//! Features that use past errors: combinations, intervals and `graveyard forecast`.

use graveyard::numerics::random::create_rng;
use graveyard::numerics::statistics::moments::compute_mean;

use itertools::Itertools;
use rand::RngExt;

use crate::harness::{
    COMBINATION_MODELS, ForecastRow, TableRow, TestDirectory, assert_close, create_analysed_run,
    format_month, format_monthly_csv, generate_series, parse_cell, read_csv, read_table,
};

fn filter_by_model<'a>(forecasts: &'a [ForecastRow], model: &str) -> Vec<&'a ForecastRow> {
    forecasts.iter().filter(|forecast| forecast.model == model).collect()
}

fn run_forecast(directory: &TestDirectory, flags: &str) -> Vec<TableRow> {
    directory.run_successfully(&format!("forecast run --out next.csv {flags}"));
    read_csv(directory, "next.csv")
}

#[test]
fn combinations_equal_the_mean_median_and_inverse_error_weighting_of_their_members() {
    let directory = TestDirectory::with_study(
        &format!("horizons = [3]\n{COMBINATION_MODELS}"),
        &[("y", generate_series(1, 80))],
    );
    assert_eq!(directory.run_backtest("run", "").planned, 6 * 24);
    let forecasts = directory.read_forecasts("run");
    for origin in 0..24_usize {
        let get_prediction = |model| filter_by_model(&forecasts, model)[origin].prediction.unwrap();
        let mut members = ["naive", "drift", "mean"].map(get_prediction);
        assert_close(get_prediction("equal"), compute_mean(&members));
        members.sort_by(f64::total_cmp);
        assert_eq!(get_prediction("middle"), members[1]);
        let compute_weight = |model| {
            let known = &filter_by_model(&forecasts, model)[..origin.saturating_sub(2)];
            let loss =
                known.iter().map(|row| (row.actual.unwrap() - row.prediction.unwrap()).abs());
            if known.len() < 4 { 1.0 } else { loss.sum::<f64>().recip() }
        };
        let (a, b) = (compute_weight("naive"), compute_weight("mean"));
        assert_close(
            get_prediction("weighted"),
            (a * get_prediction("naive") + b * get_prediction("mean")) / (a + b),
        );
    }
}

#[test]
fn a_combination_reuses_fits_adds_its_members_and_is_skipped_if_one_is_missing() {
    let directory = TestDirectory::with_study(
        &format!("{COMBINATION_MODELS}\norigins.last = 24"),
        &[("y", generate_series(1, 40))],
    );
    let fitted_count = directory.run_backtest("run", "--models mean").planned;
    let counts = directory.run_backtest("run", "--models weighted");
    assert_eq!((counts.reused, counts.computed), (fitted_count, 96));
    assert_eq!(directory.run_backtest("run", "--models weighted").computed, 0);

    directory.run_backtest("run", "--models seasonal_naive,equal");
    let forecasts = directory.read_forecasts("run");
    let statuses = |model| {
        filter_by_model(&forecasts, model).iter().map(|row| row.status.clone()).collect_vec()
    };
    assert_eq!(statuses("equal"), statuses("seasonal_naive"));
    assert_eq!(filter_by_model(&forecasts, "equal")[0].detail, "`seasonal_naive` has no forecast");
}

#[test]
fn an_invalid_combination_is_rejected_with_the_reason() {
    for (settings, expected_message) in [
        ("of = ['naive', 'drfit']", "`drift`"),
        ("of = ['naive']", "two models"),
        ("weights = 'medain'", "`median`"),
        ("wieghts = 'mean'", "`weights`"),
        ("seeds = 2", "only `of` and `weights`"),
        ("of = ['naive', 'combination']", "member of another"),
    ] {
        let study = format!("models = ['drift', {{ kind = 'combination', {settings} }}]");
        let output = TestDirectory::with_study(&study, &[("y", generate_series(1, 40))])
            .run("backtest study.toml --data data.csv");
        output.assert_error(2, expected_message);
    }
}

#[test]
fn intervals_reach_their_nominal_coverage_on_random_walks() {
    let generate_walk = |seed| {
        let (mut rng, mut level) = (create_rng(seed, 0), 0.0);
        let step = |_| {
            level += rng.random_range(-1.0..1.0);
            level
        };
        (format!("s{seed}"), (0..700).map(step).collect_vec())
    };
    let walks = (0..20).map(generate_walk).collect_vec();
    let columns = walks.iter().map(|(name, values)| (&**name, values.clone())).collect_vec();
    let directory =
        create_analysed_run("horizons = [1, 3]\nmodels = ['drift']\norigins.last = 600", &columns);
    let table = read_table(&directory, "intervals", &[]);
    assert_eq!(table.len(), 2 * 3 * 2);
    for row in table {
        assert!(
            (parse_cell(&row, "coverage") - parse_cell(&row, "level") / 100.0).abs() < 0.015,
            "{row:?}"
        );
    }
}

#[test]
fn intervals_from_too_few_past_errors_are_counted_and_noted() {
    let directory = create_analysed_run(
        "horizons = [1]\nmodels = ['drift']\norigins.last = 10",
        &[("y", generate_series(1, 60))],
    );
    for (level, expected_count) in [("80", "4"), ("95", "10")] {
        let row = &read_table(&directory, "intervals", &[("level", level)])[0];
        assert_eq!((&*row["intervals"], &*row["too_few_errors"]), ("10", expected_count));
    }
    assert!(directory.read("run/report.html").contains("19 independent errors"));
    directory.run("analyse run --levels 100").assert_error(2, "from 1 to 99");
}

#[test]
fn forecast_matches_a_later_backtest_from_the_same_origin() {
    let models = "models = ['arima', { kind = 'random_forest', trees = 5 }, \
                  { kind = 'combination', weights = 'inverse_error' }]";
    let study = format!("horizons = [1]\n{models}\norigins.from = '2004-01'");
    let directory = TestDirectory::with_study(
        &study,
        &[("a", generate_series(1, 80)), ("b", generate_series(2, 77))],
    );
    directory.run_backtest("run", "");
    let parts = directory.list_checkpoints("run");
    let future_rows =
        run_forecast(&directory, "--models arima,random_forest,combination --levels 80");
    assert_eq!((future_rows.len(), directory.list_checkpoints("run")), (6, parts));

    directory.write(
        "data.csv",
        &format_monthly_csv(&[("a", generate_series(1, 81)), ("b", generate_series(2, 78))]),
    );
    directory.run_backtest("run", "");
    let backtest_rows = directory.read_forecasts("run");
    directory.run_successfully("export run --levels 80 --out all.csv");
    let exported_rows = read_csv(&directory, "all.csv");
    for row in future_rows {
        let is_same_model =
            |it: &&ForecastRow| it.series == row["series"] && it.model == row["model"];
        let (last, past) = backtest_rows
            .iter()
            .filter(is_same_model)
            .collect_vec()
            .split_last()
            .map(|(a, b)| (*a, b.to_vec()))
            .unwrap();
        assert_eq!(row["origin"], format!("{}-01", last.origin));
        assert_eq!(last.prediction, Some(parse_cell(&row, "prediction")));
        let errors = past.iter().map(|row| (row.actual.unwrap() - row.prediction.unwrap()).abs());
        let errors = errors.sorted_by(f64::total_cmp).collect_vec();
        assert_close(parse_cell(&row, "mae"), compute_mean(&errors));
        // The value appended to `b` precedes the origin of `a`, which therefore borrows its error.
        if row["series"] == "b" {
            let is_same_forecast = |it: &&TableRow| {
                ["series", "model", "origin"].iter().all(|&key| it[key] == row[key])
            };
            let exported = exported_rows.iter().find(is_same_forecast).unwrap();
            // A combination's stored quantiles are rounded to single precision.
            assert!((parse_cell(&row, "high_80") - parse_cell(exported, "high_80")).abs() < 1e-6);
        }
    }
}

#[test]
fn forecast_passes_over_a_model_whose_known_predictor_has_no_future_row() {
    let study = "horizons = [1]\nmodels = ['drift', 'ols']\nseries = ['y']\n\
                 predictors = [{ id = 'x', known = true }]\ndata.publication_lag = 1";
    let trend =
        generate_series(1, 80).iter().zip(0..).map(|(y, t)| y + f64::from(9 * t)).collect_vec();
    let directory = TestDirectory::with_study(study, &[("y", trend.clone()), ("x", trend)]);
    directory.run_backtest("run", "");
    let row = &run_forecast(&directory, "")[0];
    assert_eq!((&*row["model"], &row["origin"]), ("drift", &format!("{}-01", format_month(80))));
    assert_eq!((&*row["horizon"], &row["target"]), ("0", &row["origin"]));
    let output = directory.run("forecast run --models ols");
    assert!(output.code == Some(1) && output.stdout.contains("needs `x`"), "{output:?}");
}

#[test]
fn combination_forecasts_of_an_unfinished_run_equal_those_of_the_finished_run() {
    let directory = TestDirectory::with_study(COMBINATION_MODELS, &[("y", generate_series(1, 80))]);
    let export_rows = || {
        directory.run_successfully("export run --out all.csv");
        read_csv(&directory, "all.csv")
    };
    (1..8).for_each(|shard| _ = directory.run_backtest("run", &format!("--shard {shard}/8")));
    let partial_run = export_rows();
    assert!(partial_run.iter().any(|row| row["model"] == "equal" && row["status"] == "ok"));
    assert!(directory.run_successfully("forecast run").stderr.contains("unfinished"));
    directory.run_backtest("run", "");
    for (partial_run, last) in
        partial_run.iter().zip(export_rows()).filter(|(row, _)| row["status"] == "ok")
    {
        assert_eq!(partial_run["prediction"], last["prediction"], "{partial_run:?}");
    }
}

#[test]
fn forecast_rejects_an_edited_model_and_never_overwrites_the_data() {
    let study = "horizons = [1]\nmodels = [{ kind = 'imported', path = 'made.csv' }]";
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 40))]);
    let write_imported = |value| {
        directory.write("made.csv", &format!("series,origin,h,forecast\ny,2003-01,1,{value}"))
    };
    write_imported(1);
    directory.run_backtest("run", "");
    write_imported(2);
    directory.run("forecast run --models imported").assert_error(2, "changed since");
    for (command, expected_message) in [
        ("forecast run --out data.csv", "input"),
        ("export run --out ./data.csv", "input"),
        ("export run --out a.xlsx", ".csv"),
    ] {
        directory.run(command).assert_error(2, expected_message);
    }
    assert_eq!(directory.run_backtest("run", "--models naive").computed, 0);
}

#[test]
fn quarterly_origins_use_the_next_vintage_and_forecast_uses_the_latest() {
    let directory = TestDirectory::new();
    directory.write("study.toml", "horizons = [1]\nmodels = []");
    for (release, quarters) in [("2002-02", 8), ("2002-05", 9), ("2002-07", 9), ("2002-08", 10)] {
        let rows = (0..quarters).map(|t| format!("{}Q{},{}\n", 2000 + t / 4, t % 4 + 1, t * t));
        directory
            .write(&format!("vintages/{release}.csv"), &format!("date,y\n{}", rows.format("")));
    }
    directory.run_with_counts("backtest study.toml --data vintages --out run");
    let predictions =
        directory.read_forecasts("run").iter().map(|row| row.prediction.unwrap()).collect_vec();
    assert_eq!(predictions, [49.0, 64.0]);
    let row = &run_forecast(&directory, "")[0];
    assert_eq!((&*row["origin"], parse_cell(row, "prediction")), ("2002-04-01", 81.0));
}
