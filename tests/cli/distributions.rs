//! Predictive distributions: their sources, calibration, storage and scores.

use graveyard::backtest::stored_forecasts;
use graveyard::models::Quantiles;
use graveyard::numerics::random::create_rng;
use graveyard::numerics::statistics::moments::compute_mean;
use graveyard::store::Run;
use itertools::Itertools;
use rand::RngExt;

use crate::harness::{
    TableRow, TestDirectory, assert_close, assert_report_contains, create_analysed_run,
    format_month, format_monthly_csv, generate_series, parse_cell, read_csv, read_model_row,
    read_table,
};

fn export_intervals(directory: &TestDirectory, run: &str) -> Vec<TableRow> {
    directory.run_successfully(&format!("export {run} --levels 80,95 --out all.csv"));
    read_csv(directory, "all.csv")
}

fn run_forecast(directory: &TestDirectory, flags: &str) -> Vec<TableRow> {
    directory.run_successfully(&format!("forecast run --out next.csv {flags}"));
    read_csv(directory, "next.csv")
}

/// Parses the lower bounds, the prediction and the upper bounds, in ascending order.
fn parse_bounds(row: &TableRow) -> [f64; 5] {
    ["low_95", "low_80", "prediction", "high_80", "high_95"].map(|it| parse_cell(row, it))
}

/// Reads the stored quantile offsets of `model` in the first cell of the first series.
fn read_offsets(directory: &TestDirectory, model: &str) -> Option<Quantiles> {
    let run = Run::open(&directory.path("run")).unwrap();
    let block = stored_forecasts(&run).unwrap().read_block(0).unwrap();
    block[0].get_quantile_offsets(run.study.find_model_index(model).unwrap(), 0, 0)
}

/// Creates a study of `series_count` series, each from its own call of `generate_values`.
fn create_panel(
    study: &str,
    series_count: u64,
    generate_values: impl Fn(u64) -> Vec<f64>,
) -> TestDirectory {
    let directory = TestDirectory::new();
    let columns = (0..series_count).map(|seed| (format!("s{seed}"), generate_values(seed)));
    directory.write("study.toml", study);
    directory.write("data.csv", &format_monthly_csv(&columns.collect_vec()));
    directory
}

fn generate_exponential_noise(seed: u64, length: usize) -> Vec<f64> {
    let mut rng = create_rng(seed, 0);
    (0..length).map(|_| 20.0 - (1.0 - rng.random::<f64>()).ln()).collect()
}

#[test]
fn every_forecast_has_nested_intervals_with_one_origin_and_one_series() {
    for length in [5, 60] {
        let study = "horizons = [1, 3]\nmodels = ['drift', 'zero', 'mean']";
        let directory = TestDirectory::with_study(study, &[("y", generate_series(1, length))]);
        directory.run_backtest("run", "--origins 1");
        let future_rows = run_forecast(&directory, "--models drift,zero,mean --horizons 1..9");
        assert_eq!(future_rows.len(), 27);
        for row in export_intervals(&directory, "run").iter().chain(&future_rows) {
            let bounds = parse_bounds(row);
            assert!(bounds.is_sorted() && bounds[1] < bounds[3], "{row:?}");
        }
    }
}

#[test]
fn skewed_errors_give_skewed_intervals_and_a_uniform_pit() {
    let study = "horizons = [1]\nbenchmark = 'mean'\nmodels = ['mean']\norigins.last = 40";
    let directory = create_panel(study, 60, |seed| generate_exponential_noise(seed, 200));
    directory.run_backtest("run", "");
    directory.run_successfully("analyse run");
    let shares =
        read_table(&directory, "pit", &[]).iter().map(|it| parse_cell(it, "share")).collect_vec();
    assert_close(shares.iter().sum(), 1.0);
    assert!(shares.iter().all(|share| (share - 0.1).abs() < 0.035), "{shares:?}");
    for row in run_forecast(&directory, "") {
        let [low, _, prediction, _, high] = parse_bounds(&row);
        assert!(high - prediction > 1.5 * (prediction - low), "{row:?}");
    }
    assert_report_contains(&directory, &["The probability integral transform"]);
}

#[test]
fn borrowed_errors_were_published_by_the_origin() {
    let study = "horizons = [1, 4]\nmodels = ['drift']\norigins.from = '2004-01'\n\
                 series = ['y', { id = 'late', publication_lag = 2 }]";
    let export_bounds = |perturbed_index: Option<usize>| {
        let mut late = generate_series(2, 90);
        perturbed_index.inspect(|&index| late[index] += 30.0);
        let columns = [("y", generate_series(1, 90)), ("late", late)];
        let directory = TestDirectory::with_study(study, &columns);
        directory.run_backtest("run", "");
        let rows = export_intervals(&directory, "run").into_iter();
        rows.filter(|row| row["series"] == "y")
            .map(|row| (row["origin"].clone(), parse_bounds(&row)))
    };
    let rows = export_bounds(None).zip(export_bounds(Some(60)));
    let changed_origins = rows.filter(|(original, perturbed)| original != perturbed);
    let first_change = changed_origins.map(|((origin, _), _)| origin).min();
    assert_eq!(first_change, Some(format!("{}-01", format_month(62))));
}

#[test]
fn undated_series_borrow_errors_by_the_distance_from_their_ends() {
    let export_bounds = |perturbed_distance: Option<usize>| {
        let (directory, mut short) = (TestDirectory::new(), generate_series(2, 40));
        perturbed_distance.inspect(|distance| short[39 - distance] += 30.0);
        let rows = [("long", generate_series(1, 70)), ("short", short)]
            .map(|(name, values)| format!("{name}:{}\n", values.iter().join(",")));
        let header = "@relation r\n@attribute series_name string\n@frequency monthly\n@data\n";
        directory.write("data.tsf", &format!("{header}{}", rows.concat()));
        directory
            .run_with_counts("backtest data.tsf --models naive --horizons 1 --origins 9 --out run");
        let rows = export_intervals(&directory, "run").into_iter();
        rows.filter(|row| row["series"] == "long").map(|row| parse_bounds(&row))
    };
    // The origins are 9 to 1 periods before the end.
    let mut rows = export_bounds(None).zip(export_bounds(Some(4)));
    assert_eq!(rows.position(|(original, perturbed)| original != perturbed), Some(5));
}

#[test]
fn scores_follow_from_the_exported_intervals_and_do_not_depend_on_threads() {
    let study = "horizons = [1, 2]\nmodels = ['mean']\norigins.last = 30";
    let directory = create_panel(study, 5, |seed| generate_series(seed, 80));
    directory.run_backtest("run", "");
    let analyse = |thread_count: usize| {
        let mut command = directory.create_command(env!("CARGO_BIN_EXE_graveyard"));
        command.args(["analyse", "run"]).env("RAYON_NUM_THREADS", thread_count.to_string());
        assert!(command.output().unwrap().status.success());
        ["distributions", "intervals", "pit"].map(|name| read_table(&directory, name, &[]))
    };
    assert_eq!(analyse(1), analyse(3));
    let rows = export_intervals(&directory, "run").into_iter().filter(|row| row["model"] == "mean");
    let (interval_scores, is_covered): (Vec<_>, Vec<_>) = rows
        .map(|row| {
            let ([low, .., high], actual) = (parse_bounds(&row), parse_cell(&row, "actual"));
            let scale = parse_cell(&row, "abs_error") / parse_cell(&row, "scaled_error");
            let distance = (low - actual).max(actual - high).max(0.0);
            ((high - low + 40.0 * distance) / scale, f64::from(distance == 0.0))
        })
        .unzip();
    let standing = read_model_row(&directory, "leaderboard", "mean");
    assert_close(parse_cell(&standing, "msis"), compute_mean(&interval_scores));
    assert_close(parse_cell(&standing, "coverage_95"), compute_mean(&is_covered));
}

#[test]
fn the_losses_crps_and_rmsse_rank_and_test_by_their_columns() {
    let study = "horizons = [1]\nmodels = ['mean', 'zero']\norigins.last = 60";
    let directory = create_panel(study, 3, |seed| generate_exponential_noise(seed, 120));
    directory.run_backtest("run", "");
    for loss in ["rmsse", "crps"] {
        directory.run_successfully(&format!("analyse run --loss {loss}"));
        let standings = read_table(&directory, "leaderboard", &[]);
        let verdicts = standings.iter().map(|row| (&*row["model"], &*row["verdict"])).collect_vec();
        assert_eq!((verdicts[0], verdicts[2].0), (("mean", "better"), "zero"));
        // Calibration removes the bias of `zero` from its later distributions, but not its points.
        assert!(loss == "crps" || verdicts[2].1 == "worse", "{verdicts:?}");
        standings
            .iter()
            .for_each(|row| assert_close(parse_cell(row, "score"), parse_cell(row, loss)));
        directory.run_successfully("verify run");
    }
    let improvement = parse_cell(
        &read_table(&directory, "graveyard", &[("series", "s0"), ("model", "mean")])[0],
        "improvement",
    );
    assert_close(
        parse_cell(&run_forecast(&directory, "--series s0")[0], "improvement"),
        improvement,
    );
}

#[test]
fn rmsse_divides_by_the_mean_squared_change_of_the_first_window() {
    let values = vec![0.0, 1.0, 8.0, 18.0];
    let directory =
        create_analysed_run("horizons = [1]\nmodels = []\norigins.last = 1", &[("y", values)]);
    assert_close(parse_cell(&read_model_row(&directory, "leaderboard", "naive"), "rmsse"), 2.0);
}

#[test]
fn a_study_of_points_has_the_same_points_and_shares_the_fits_without_a_distribution() {
    let study = "horizons = [1, 2]\norigins.last = 3\nbenchmark = 'gbm'\nmodels = [\
                 { kind = 'gbm', rounds = 3 }, { kind = 'random_forest', trees = 20 }]";
    let columns = [("y", generate_series(1, 70))];
    let directory = create_analysed_run(&format!("distribution = 'none'\n{study}"), &columns);
    let points = directory.read_prediction_bits("run");
    assert_eq!(read_offsets(&directory, "random_forest"), None);
    assert!(read_table(&directory, "intervals", &[]).is_empty());
    assert!(export_intervals(&directory, "run").iter().all(|row| row["low_80"].is_empty()));
    directory.run("analyse run --loss crps").assert_error(2, "needs distributions");

    directory.write("study.toml", study);
    let counts = directory.run_backtest("run", "");
    assert_eq!((counts.reused, counts.computed), (6, 6));
    assert_eq!(directory.read_prediction_bits("run"), points);
    assert_eq!(read_offsets(&directory, "gbm"), None);
    let offsets = read_offsets(&directory, "random_forest").unwrap();
    assert!(offsets[0] < 0.0 && offsets[8] > 0.0, "{offsets:?}");
}

const QUANTILE_PROGRAM: &str = r#"
import json, sys
for line in sys.stdin:
    request = json.loads(line)
    assert 0.975 in request["probabilities"]
    build_path = lambda value: [value] * request["steps"]
    quantiles = {key: build_path(value) for key, value in request["options"].items()}
    reply = {"id": request["id"], "forecast": build_path(50), "quantiles": quantiles}
    print(json.dumps(reply), flush=True)
"#;

#[test]
fn supplied_quantiles_are_stored_and_combined() {
    let study = "horizons = [1]\norigins.last = 1\ndistribution = 'model'\nmodels = [\
        { name = 'own', kind = 'external', command = ['python3', 'model.py'], options = { '0.1' = 49, '0.9' = 53 } }, \
        { name = 'invalid', kind = 'external', command = ['python3', 'model.py'], options = { '10' = 49, '90' = 53 } }, \
        { kind = 'imported', path = 'made.csv' }, { kind = 'combination', of = ['own', 'imported'] }]";
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 13))]);
    directory.write("model.py", QUANTILE_PROGRAM);
    directory.write("made.csv", "series,origin,h,ETS,ETS-lo-80,ETS-hi-80\ny,2000-12,1,40,35,41\n");
    directory.run("backtest study.toml --data data.csv --out run");
    let rows = export_intervals(&directory, "run");
    let find_row = |model| rows.iter().find(|row| row["model"] == model).unwrap();
    for (model, expected) in [
        ("own", [49.0, 50.0, 53.0]),
        ("imported", [35.0, 40.0, 41.0]),
        ("combination", [42.0, 45.0, 47.0]),
    ] {
        assert_eq!(parse_bounds(find_row(model))[1..4], expected, "{model}");
    }
    assert!(find_row("invalid")["detail"].contains("between 0 and 1"));
}

#[test]
fn intermittent_counts_have_whole_non_negative_bounds() {
    let generate_counts = |seed| {
        let mut rng = create_rng(seed, 0);
        (0..60).map(|_| f64::from(rng.random_range(-6..4).max(0))).collect()
    };
    let directory = create_panel("horizons = [1, 3]\nmodels = ['mean']", 4, generate_counts);
    directory.run_backtest("run", "");
    let rows = [export_intervals(&directory, "run"), run_forecast(&directory, "--models mean")];
    for row in rows.iter().flatten() {
        let [low_95, low_80, _, high_80, high_95] = parse_bounds(row);
        let bounds = [low_95, low_80, high_80, high_95];
        assert!(bounds.iter().all(|it| it.is_sign_positive() && it.fract() == 0.0), "{row:?}");
    }
    assert!(rows[1].iter().all(|row| parse_cell(row, "high_95") >= 2.0));
}

#[test]
fn level_intervals_from_forecasts_of_changes_have_nominal_coverage() {
    const SERIES_COUNT: usize = 150;
    // The changes are autocorrelated, so independent steps would give intervals half as wide.
    let generate_levels = |seed| {
        let (mut rng, mut change, mut level) = (create_rng(seed, 0), 0.0, 1000.0);
        let draw_level = |_| {
            change = 0.7 * change + rng.random_range(-1.0..1.0);
            level += change;
            level
        };
        (0..158).map(draw_level).collect_vec()
    };
    let study = "horizons = [1, 8]\nmodels = ['mean']\ndata.transform = 'diff'";
    let directory =
        create_panel(study, SERIES_COUNT as u64, |seed| generate_levels(seed)[..150].to_vec());
    directory.run_backtest("run", "");
    let rows = run_forecast(&directory, "--models mean --horizons 8");
    let covered_count = rows.iter().filter(|row| {
        let actual = generate_levels(row["series"][1..].parse().unwrap())[157];
        (parse_cell(row, "level_low_80")..=parse_cell(row, "level_high_80")).contains(&actual)
    });
    let coverage = covered_count.count() as f64 / SERIES_COUNT as f64;
    assert!((coverage - 0.8).abs() < 0.09, "{coverage}");
}

#[test]
fn intervals_of_a_model_far_more_accurate_than_naive_rules_match_its_errors() {
    let mut rng = create_rng(1, 0);
    let predictor = (0..120).map(|_| rng.random_range(50.0..100.0)).collect_vec();
    let target = predictor.iter().map(|it| it + rng.random_range(-1.0..1.0)).collect_vec();
    let study = "horizons = [1]\nmodels = ['ols']\nseries = ['y']\norigins.last = 24\n\
                 predictors = [{ id = 'x', known = true }]";
    let directory = TestDirectory::with_study(study, &[("y", target), ("x", predictor)]);
    directory.run_backtest("run", "");
    let rows = export_intervals(&directory, "run").into_iter().filter(|row| row["model"] == "ols");
    let widths = rows.skip(12).map(|row| parse_cell(&row, "high_95") - parse_cell(&row, "low_95"));
    // The noise spans 2, and the 95% interval of a naive rule about 60.
    let mean_width = compute_mean(&widths.collect_vec());
    assert!((1.5..5.0).contains(&mean_width), "{mean_width}");
}

#[test]
fn intervals_of_rare_counts_contain_their_prediction() {
    let generate_counts =
        |seed: u64| (0..80_u64).map(|index| f64::from((index + seed).is_multiple_of(25))).collect();
    let directory = create_panel("horizons = [1]\nmodels = ['mean']", 8, generate_counts);
    directory.run_backtest("run", "");
    for row in run_forecast(&directory, "--models mean") {
        assert!(parse_bounds(&row).is_sorted(), "{row:?}");
    }
}

#[test]
fn a_quarterly_series_in_a_monthly_file_does_not_change_the_other_intervals() {
    let directory = TestDirectory::new();
    let rows = generate_series(1, 90).into_iter().enumerate().map(|(index, value)| {
        let quarterly = if index % 3 == 2 { (100 + index * index).to_string() } else { "".into() };
        format!("{}-{:02},{value},{quarterly}\n", 2000 + index / 12, index % 12 + 1)
    });
    directory.write("data.csv", &format!("date,monthly,quarterly\n{}", rows.format("")));
    let list_bounds = |flags: &str| {
        let command = "backtest data.csv --out run --models naive --horizons 1,2 --origins 24";
        directory.run_successfully(format!("{command} {flags}").trim_end());
        run_forecast(&directory, "--series monthly").iter().map(parse_bounds).collect_vec()
    };
    assert_eq!(list_bounds(""), list_bounds("--series monthly"));
}
