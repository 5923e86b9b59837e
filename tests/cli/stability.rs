//! The confidence set, nested-model tests, and the ranking across date ranges and runs.

use graveyard::numerics::statistics::moments::compute_mean;
use itertools::Itertools;

use crate::harness::{
    TestDirectory, assert_close, create_analysed_run, format_month, format_monthly_csv,
    generate_series, parse_cell, read_model_row, read_table,
};

const STUDY: &str = "horizons = [1]\nmodels = ['mean', 'autoreg', 'zero']\norigins.last = 200\n";

#[test]
fn the_confidence_set_keeps_the_true_model_and_clark_west_detects_its_lags() {
    let study = format!("nested = [['mean', 'autoreg'], ['autoreg', 'mean']]\n{STUDY}");
    let directory = create_analysed_run(
        &study,
        &[("a", generate_series(1, 400)), ("b", generate_series(2, 400))],
    );
    let survives = |model| read_model_row(&directory, "confidence_set", model)["survives"].clone();
    assert_eq!(["autoreg", "mean", "zero"].map(survives), ["true", "false", "false"]);
    assert_eq!(read_model_row(&directory, "confidence_set", "autoreg")["series_share"], "1.0");
    let better_counts = read_table(&directory, "nested_pairs", &[])
        .iter()
        .map(|row| parse_cell(row, "better"))
        .collect_vec();
    assert_eq!(better_counts, [2.0, 0.0]);

    let identical = "nested = [['naive', 'c']]\nmodels = [{ name = 'a', kind = 'naive' }, \
                { name = 'b', kind = 'naive' }, { name = 'c', kind = 'combination' }]";
    let identical = create_analysed_run(identical, &[("a", generate_series(1, 60))]);
    assert!(
        read_table(&identical, "clark_west", &[])
            .iter()
            .map(|row| &row["verdict"])
            .eq(["identical"; 4])
    );

    directory.run_backtest("run", "--models mean");
    directory.run_successfully("analyse run");
    assert!(read_table(&directory, "clark_west", &[]).is_empty());
    directory.write("study.toml", &study.replace("[['mean'", "[['maen'"));
    let output = directory.run("backtest study.toml --data data.csv --out run");
    output.assert_error(2, "`mean`");
}

#[test]
fn the_cumulative_gain_ends_at_the_leaderboards_improvement() {
    let directory = create_analysed_run(
        &STUDY.replace("[1]", "[1, 6]"),
        &[("a", generate_series(1, 300)), ("b", generate_series(2, 290))],
    );
    let cumulative_rows = read_table(&directory, "cumulative_loss", &[("model", "autoreg")]);
    let improvement =
        parse_cell(&read_model_row(&directory, "leaderboard", "autoreg"), "vs_benchmark");
    assert_close(parse_cell(cumulative_rows.last().unwrap(), "cumulative_gain"), improvement);
}

#[test]
fn the_episode_table_is_the_same_with_and_without_leave_out() {
    let mut values = generate_series(1, 300);
    values[243] = 5e3;
    let directory =
        create_analysed_run(&format!("episode = '2020-03..2020-12'\n{STUDY}"), &[("y", values)]);
    let (episode_rows, full_sample_row) =
        (read_table(&directory, "episode", &[]), read_model_row(&directory, "leaderboard", "mean"));
    directory.run_successfully("analyse run --leave-out 2020-03..2020-12");
    directory.run_successfully("verify run");
    assert_eq!(read_table(&directory, "episode", &[]), episode_rows);

    let forecasts = directory.read_forecasts("run").into_iter().filter(|row| row.model == "mean");
    let outside = forecasts.filter(|row| !("2020-03"..="2020-12").contains(&&*row.target));
    let mase = compute_mean(&outside.filter_map(|row| row.scaled_error).collect_vec());
    let row = read_model_row(&directory, "episode", "mean");
    assert_close(parse_cell(&row, "score_without"), mase);
    assert_close(parse_cell(&read_model_row(&directory, "leaderboard", "mean"), "mase"), mase);
    assert_eq!(row["score_with"], full_sample_row["mase"]);
    assert_eq!(read_model_row(&directory, "counts", "mean")["outside_span"], "10");
    directory.run("analyse run --leave-out 2021..2020").assert_error(2, "before");
}

#[test]
fn two_runs_are_compared_on_the_cells_that_both_scored() {
    let directory = create_analysed_run(
        STUDY,
        &[("a", generate_series(1, 300)), ("b", generate_series(2, 300))],
    );
    directory.write(
        "data.csv",
        &format_monthly_csv(&[("c", generate_series(3, 300)), ("b", generate_series(4, 290))]),
    );
    directory.run_backtest("other", "--origins 30 --horizons 1,2 --models mean");
    directory.run_successfully("compare run other");
    let compute_relative_mae = |run| {
        let mae = |model| {
            let shared = directory.read_forecasts(run).into_iter().filter(|row| {
                (&*row.series, &*row.model, row.horizon) == ("b", model, 1)
                    && ("2021-07"..="2023-12").contains(&&*row.origin)
            });
            compute_mean(&shared.filter_map(|row| row.scaled_error).collect_vec())
        };
        mae("mean") / mae("naive")
    };
    let row = read_model_row(&directory, "comparison", "mean");
    assert_eq!((read_table(&directory, "comparison", &[]).len(), &*row["forecasts"]), (2, "30"));
    assert_close(parse_cell(&row, "relative"), compute_relative_mae("run"));
    assert_close(parse_cell(&row, "other_relative"), compute_relative_mae("other"));

    directory.run_backtest("logs", "--transform log");
    directory.run("compare run logs").assert_error(2, "same transform");

    let is_reported = || {
        directory.run_successfully("analyse run");
        directory.read("run/report.html").contains("Beside another run")
    };
    assert!(is_reported());
    directory.run_backtest("run", "");
    assert!(!is_reported(), "a comparison of other data is out of date");
}

#[test]
fn a_confidence_set_from_few_overlapping_errors_keeps_its_size() {
    let models = "models = ['mean', 'autoreg', 'zero', 'drift', 'rolling_mean', 'seasonal_naive']";
    let directory = create_analysed_run(
        &format!("{models}\norigins.last = 24"),
        &[("a", generate_series(1, 300))],
    );
    let sets = read_table(&directory, "confidence_set", &[]);
    assert!(sets.len() == 35 && sets.iter().all(|row| parse_cell(row, "size") <= 0.1), "{sets:?}");
    let sizes = read_table(&directory, "test_size", &[]);
    assert!(
        sizes.len() == 4 && sizes.iter().all(|row| parse_cell(row, "size") <= 0.06),
        "{sizes:?}"
    );
}

#[test]
fn a_publication_lag_lengthens_the_overlap_that_tests_assume() {
    let read_statistic = |directory: &TestDirectory| {
        read_model_row(directory, "diebold_mariano", "drift")["statistic"].clone()
    };
    let (models, values) = ("models = ['drift']\n", generate_series(1, 90));
    let unlagged =
        create_analysed_run(&format!("{models}horizons = [3]"), &[("y", values.clone())]);
    let one_step_study = format!("{models}horizons = [1]\norigins.last = 24\n");
    let lagged = create_analysed_run(
        &format!("{one_step_study}data.publication_lag = 2"),
        &[("y", values.clone())],
    );
    assert_close(
        read_statistic(&lagged).parse().unwrap(),
        read_statistic(&unlagged).parse().unwrap(),
    );

    let ragged = TestDirectory::new();
    ragged.write("study.toml", &one_step_study);
    for release in 60..93 {
        let published = format_monthly_csv(&[("y", values[..release - 2].to_vec())]);
        ragged.write(&format!("vintages/{}.csv", format_month(release)), &published);
    }
    ragged.run_with_counts("backtest study.toml --data vintages --out run");
    ragged.run_successfully("analyse run");
    assert_eq!(read_statistic(&ragged), read_statistic(&lagged));
}
