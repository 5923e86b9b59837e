//! Consistency of the report's summary with the intervals, tests and confidence set.

use std::fs;

use graveyard::analysis::{self, Options};
use graveyard::backtest::{Backtest, stored_forecasts};
use graveyard::numerics::random::{Rng, create_rng};
use graveyard::numerics::statistics::moments::compute_mean;
use graveyard::store::table;
use graveyard::study::{Overrides, Source};
use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::harness::{
    TableRow, TestDirectory, assert_close, assert_report_contains, create_analysed_run,
    format_month, format_monthly_csv, generate_series, parse_cell, read_model_row,
    read_report_text, read_table,
};

fn draw_white_noise(rng: &mut Rng, length: usize) -> Vec<f64> {
    (0..length).map(|_| rng.sample(StandardNormal)).collect()
}

fn integrate_changes(changes: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let add_change = |level: &mut f64, change| Some(*level + change).inspect(|next| *level = *next);
    changes.into_iter().scan(100.0, add_change).collect()
}

/// The text of the summary at the top of the report.
fn get_summary(directory: &TestDirectory) -> String {
    read_report_text(directory).split_once("The result").unwrap().0.to_owned()
}

#[test]
fn the_summary_intervals_tests_and_confidence_set_agree() {
    let mut verdicts = Vec::new();
    for seed in 0..12 {
        let horizons = ["[1]", "[1, 2, 6]"][seed as usize % 2];
        let study = format!(
            "horizons = {horizons}\norigins.last = 60\n\
             models = ['drift', 'mean', 'rolling_mean', 'autoreg']"
        );
        let mut rng = create_rng(seed, 0);
        let walk = integrate_changes(
            draw_white_noise(&mut rng, 150).iter().map(|x| x * seed as f64 / 12.0),
        );
        let values = walk.iter().zip(draw_white_noise(&mut rng, 150)).map(|(a, b)| a + b).collect();
        let directory = create_analysed_run(&study, &[("y", values)]);

        let is_excluded = |model: &str, horizon: &str| {
            let horizon = if seed % 2 == 0 { "" } else { horizon };
            read_table(&directory, "confidence_set", &[("model", model), ("horizon", horizon)])[0]["survives"]
                == "false"
        };
        let leaderboard = read_table(&directory, "leaderboard", &[]);
        for row in &leaderboard {
            assert_eq!(
                row["verdict"] == "better",
                parse_cell(row, "vs_benchmark_low") > 0.0,
                "{row:?}"
            );
            assert_eq!(
                row["verdict"] == "worse",
                parse_cell(row, "vs_benchmark_high") < 0.0,
                "{row:?}"
            );
            assert!(row["verdict"] != "worse" || is_excluded(&row["model"], ""));
            verdicts.push(row["verdict"].clone());
        }
        let has_winner = leaderboard.iter().any(|row| row["verdict"] == "better");
        assert_eq!(is_excluded("naive", ""), has_winner);
        let headline = "None of 4 models is significantly better than naive";
        assert_eq!(get_summary(&directory).contains(headline), !has_winner);

        for test in read_table(&directory, "diebold_mariano", &[]) {
            let horizon = &*test["horizon"];
            let at_horizon = read_table(&directory, "horizons", &[("horizon", horizon)]);
            let horizon_row = at_horizon.iter().find(|row| row["model"] == test["model"]).unwrap();
            assert_eq!(
                [&horizon_row["q_value"], &horizon_row["verdict"]],
                [&test["q_value"], &test["verdict"]]
            );
            let has_winner = at_horizon.iter().any(|row| row["verdict"] == "better");
            assert_eq!(is_excluded("naive", horizon), has_winner);
        }
    }
    for verdict in ["better", "worse", "no detectable difference"] {
        assert!(verdicts.iter().any(|it| it == verdict), "no trial gave `{verdict}`");
    }
}

#[test]
fn every_interval_has_nominal_coverage_on_a_panel_with_common_shocks() {
    const TRIAL_COUNT: u64 = 150;
    let columns = [
        ("leaderboard", ["vs_benchmark", "vs_benchmark_low", "vs_benchmark_high"]),
        ("leaderboard", ["score", "score_low", "score_high"]),
        ("leaderboard", ["win_rate", "win_rate_low", "win_rate_high"]),
        ("leaderboard", ["relative_mae", "relative_low", "relative_high"]),
        ("transforms", ["mean_improvement", "low", "high"]),
        ("eta_squared", ["eta_squared", "low", "high"]),
    ];
    let run_trial = |seed| {
        let (directory, mut rng) = (TestDirectory::new(), create_rng(seed, 1));
        let common = draw_white_noise(&mut rng, 200);
        let draw_series = |index| {
            let own = draw_white_noise(&mut rng, 200);
            (format!("s{index}"), common.iter().zip(own).map(|(a, b)| a + 0.7 * b).collect())
        };
        directory.write("data.csv", &format_monthly_csv(&(0..8).map(draw_series).collect_vec()));
        let text = "models = ['rolling_mean', 'seasonal_naive']\nhorizons = [1]\norigins.last = 24";
        let overrides =
            Overrides { data: Some(directory.path("data.csv")), ..Overrides::default() };
        let backtest = Backtest { worker_count: Some(1), ..Backtest::default() };
        let (study, data) =
            Source::from_toml("s", text).load(&overrides, &backtest.catalogue).unwrap();
        let (run, _) = backtest.run(study, &data, directory.path("run"), |_| {}).unwrap();
        let forecasts = stored_forecasts(&run).unwrap();
        analysis::analyse_run(&run, &forecasts, &Options::default(), &directory.path("tables"))
            .unwrap();
        columns.map(|(name, columns)| {
            let rows: Vec<TableRow> =
                table::read_table(&directory.path(&format!("tables/{name}.csv"))).unwrap();
            let row =
                rows.iter().find(|row| row.get("model").is_none_or(|it| it == "rolling_mean"));
            columns.map(|column| parse_cell(row.unwrap(), column))
        })
    };
    let trials = (0..TRIAL_COUNT).map(run_trial).collect_vec();
    for (index, column) in columns.iter().enumerate() {
        let expected = compute_mean(&trials.iter().map(|trial| trial[index][0]).collect_vec());
        let covered = trials.iter().filter(|it| (it[index][1]..=it[index][2]).contains(&expected));
        let coverage = covered.count() as f64 / TRIAL_COUNT as f64;
        println!("{column:?}: {coverage}");
        assert!(coverage >= 0.92, "{column:?} covers {coverage}");
    }
}

#[test]
fn origins_a_horizon_apart_are_tested_without_overlap() {
    let directory = TestDirectory::new();
    let study = "series = ['CPIAUCSL']\nhorizons = [12]\nmodels = ['mean']\n\
                 data.path = 'bundled:fred-md'\norigins = { last = 12, step = 12 }";
    directory.write("study.toml", study);
    directory.run_with_counts("backtest study.toml --out run");
    directory.run_successfully("analyse run");
    let forecasts = directory.read_forecasts("run");
    let list_errors = |model| {
        let own = forecasts.iter().filter(move |forecast| forecast.model == model);
        own.map(|forecast| forecast.scaled_error.unwrap())
    };
    let differential =
        list_errors("mean").zip(list_errors("naive")).map(|(a, b)| a - b).collect_vec();
    let centre = compute_mean(&differential);
    let variance = differential.iter().map(|d| (d - centre).powi(2)).sum::<f64>() / 11.0;
    let row = read_model_row(&directory, "diebold_mariano", "mean");
    assert_close(parse_cell(&row, "hln_statistic"), centre / (variance / 12.0).sqrt());
    assert!(row["forecasts"] == "12" && !row["p_value"].is_empty(), "{row:?}");
    let overview = &read_table(&directory, "overview", &[])[0];
    assert_eq!(overview["resampled_block"], "1");
    assert_close(parse_cell(overview, "degrees_of_freedom"), 6.0);
}

#[test]
fn an_initially_constant_series_is_rescaled_reported_and_does_not_dominate_the_ranking() {
    let mut rng = create_rng(2, 0);
    let mut draw_trend = |index| {
        let values = draw_white_noise(&mut rng, 80).into_iter().zip(100..);
        (format!("s{index}"), values.map(|(x, level)| x + f64::from(level)).collect_vec())
    };
    let trends = (0..5).map(&mut draw_trend).collect_vec();
    for perturbation in [0.0, 1e-4, 1e-2] {
        let mut nearly_constant =
            (0..80).map(|t| 5.0 + 0.25 * f64::from((t - 60).max(0))).collect_vec();
        nearly_constant[20] += perturbation;
        let mut columns = trends.iter().map(|(name, it)| (&**name, it.clone())).collect_vec();
        columns.push(("near", nearly_constant));
        let directory = create_analysed_run("models = ['autoreg']", &columns);
        assert_eq!(read_model_row(&directory, "leaderboard", "autoreg")["rank"], "1");
        assert_eq!(read_model_row(&directory, "counts", "naive")["no_scale"], "0");
        let nearly_constant =
            &read_table(&directory, "graveyard", &[("series", "near"), ("model", "naive")])[0];
        assert!(parse_cell(nearly_constant, "mase") < 10.0, "{nearly_constant:?}");
        let output =
            directory.run_successfully("backtest study.toml --data data.csv --out run").stdout;
        assert!(output.contains("over the scored periods: near."), "{output}");
        assert_report_contains(
            &directory,
            &["near changes over ten times more in the scored periods"],
        );

        directory.write("study.toml", "models = ['autoreg']\nrescale = false");
        directory.run_backtest("run", "");
        let mut forecasts =
            directory.read_forecasts("run").into_iter().filter(|it| it.series == "near");
        assert_eq!(
            forecasts.any(|it| it.scaled_error.is_some_and(|e| e > 1e3)),
            perturbation > 0.0
        );
    }
}

#[test]
fn the_summary_leads_with_the_best_naive_rule_when_the_benchmark_is_weak() {
    let walk = integrate_changes(draw_white_noise(&mut create_rng(3, 0), 600));
    for (models, expected) in [
        ("['zero']", "The best naive rule, "),
        ("['autoreg']", "No model is significantly better than the best naive rule"),
    ] {
        let study = format!("models = {models}\norigins.last = 200\ndata.transform = 'diff'");
        let directory = create_analysed_run(&study, &[("y", walk.clone())]);
        let output =
            directory.run_successfully("backtest study.toml --data data.csv --out run").stdout;
        assert!(
            output.contains("Transform: diff.") && output.contains("best naive rule"),
            "{output}"
        );
        let summary = get_summary(&directory);
        let find = |text| summary.find(text).expect(&summary);
        assert!(find(expected) < find("beats naive"));
        assert!(!output.contains("zero improves on that rule"), "{output}");
        for text in [&output, &summary] {
            assert!(!text.contains("by −") && !text.contains("improvement of −"), "{text}");
        }
        let rule_gain =
            parse_cell(&read_table(&directory, "naive_rule_summary", &[])[0], "rule_gain");
        assert!((rule_gain - (1.0 - 0.5_f64.sqrt())).abs() < 0.06, "{rule_gain}");
    }
    let levels = create_analysed_run("models = ['autoreg']\norigins.last = 200", &[("y", walk)]);
    assert!(!get_summary(&levels).contains("naive rule"));
}

#[test]
fn a_naive_rule_has_the_same_losses_whether_or_not_the_study_lists_it() {
    let mut values = draw_white_noise(&mut create_rng(4, 0), 300);
    values[280] = f64::NAN;
    let compare_with_rule = |models: &str| {
        let study = format!("models = {models}\ndata.publication_lag = 2\nloss = 'squared'");
        let directory = create_analysed_run(&study, &[("y", values.clone())]);
        assert_eq!(read_table(&directory, "series", &[])[0]["naive_rule"], "mean");
        parse_cell(&read_model_row(&directory, "naive_rule", "drift"), "improvement")
    };
    assert_close(compare_with_rule("['drift']"), compare_with_rule("['drift', 'mean']"));
}

#[test]
fn the_report_states_known_predictors_and_publication_lags() {
    let study = "series = [{ id = 'y', publication_lag = 2 }]\nhorizons = [1]\nmodels = ['ols']\n\
                 predictors = [{ id = '*', known = true }]";
    let directory =
        create_analysed_run(study, &[("y", generate_series(1, 90)), ("x", generate_series(2, 90))]);
    assert!(get_summary(&directory).contains("conditional on the future: ols is given"));
    assert_report_contains(
        &directory,
        &[
            "ols is given every series other than its target",
            "y is published with a lag of 2 months",
        ],
    );
    assert!(
        directory
            .run_successfully("analyse run")
            .stdout
            .contains("The result for ols is conditional")
    );
}

#[test]
fn forecast_lists_higher_ranked_models_that_cannot_forecast() {
    let values = generate_series(1, 60);
    let lines =
        (30..59).map(|t| format!("y,{},1,{}\n", format_month(t), values[t + 1] + 0.01)).join("");
    let study =
        "horizons = [1]\nmodels = [{ name = 'staff', kind = 'imported', path = 'staff.csv' }]";
    let directory = TestDirectory::with_study(study, &[("y", values)]);
    fs::write(directory.path("staff.csv"), format!("series,origin,horizon,forecast\n{lines}"))
        .unwrap();
    directory.run_backtest("run", "");
    let output = directory.run_successfully("forecast run").stdout;
    assert!(output.contains("staff ranks higher but cannot forecast"), "{output}");
    assert!(output.contains("by naive") && !output.contains("leaderboard's best"), "{output}");
}

#[test]
fn forecast_follows_the_loss_and_dates_of_the_last_analysis() {
    // The last value misses each spike twice and the mean once, but the mean is never exact.
    let values = (0..120).map(|t| if t % 10 == 3 { 9.0 } else { 1.0 } + f64::from(t % 2) / 99.0);
    let study = "horizons = [1]\nmodels = ['rolling_mean']\norigins.last = 60";
    let directory = create_analysed_run(study, &[("y", values.collect())]);
    let run_forecast = |flags: &str| {
        directory.run_successfully(&format!("analyse run {flags}"));
        directory.run_successfully("forecast run").stdout
    };
    assert!(run_forecast("--loss squared").contains("by rolling_mean"));
    let output = run_forecast("--loss squared --from 2009-08");
    assert!(output.contains("by naive"), "{output}");
    assert!(output.contains("last analysis: --loss squared --from 2009-08."), "{output}");
}

#[test]
fn seasonal_naive_is_a_candidate_rule_when_early_origins_lack_a_full_season() {
    let noise = draw_white_noise(&mut create_rng(5, 0), 34);
    let values = (0..).zip(noise).map(|(t, noise)| f64::from(t * 5 % 12) + 0.01 * noise);
    let study = "horizons = [1]\nmodels = ['drift']\norigins.last = 14";
    let directory = create_analysed_run(study, &[("y", values.collect())]);
    assert_eq!(read_table(&directory, "series", &[])[0]["naive_rule"], "seasonal_naive");
}

#[test]
fn a_naive_model_with_lower_loss_than_the_chosen_rules_replaces_them() {
    // The first training window is a line, on which `drift` is exact; noise follows.
    let noise = draw_white_noise(&mut create_rng(6, 0), 200);
    let values = (-40..0).map(|t| f64::from(t) / 100.0).chain(noise);
    let study = "horizons = [1]\nmodels = ['zero']\norigins.last = 200";
    let directory = create_analysed_run(study, &[("y", values.collect())]);
    assert_eq!(read_table(&directory, "series", &[])[0]["naive_rule"], "drift");
    assert_eq!(read_table(&directory, "naive_rule_summary", &[])[0]["most_common_rule"], "zero");
    assert_eq!(read_model_row(&directory, "naive_rule", "zero")["verdict"], "identical");
}

#[test]
fn forecast_keeps_the_valid_flags_of_the_last_analysis_after_a_new_backtest() {
    let study = "horizons = [1]\nmodels = ['mean', 'drift']";
    let directory = create_analysed_run(study, &[("y", generate_series(1, 90))]);
    let forecast_after_backtest = |study: &str| {
        directory.write("study.toml", study);
        directory.run_backtest("run", "");
        directory.run_successfully("forecast run").stdout
    };
    // The study's own earlier benchmark is not an override.
    let output = forecast_after_backtest(&format!("{study}\nbenchmark = 'drift'"));
    assert!(output.contains("vs. drift") && !output.contains("last analysis"), "{output}");

    directory.run_successfully("analyse run --benchmark mean --loss squared --from 2006");
    directory.write("data.csv", &format_monthly_csv(&[("y", generate_series(1, 91))]));
    let output = forecast_after_backtest(study);
    assert!(output.contains("analysis: --benchmark mean --loss squared --from 2006."), "{output}");
    let output = forecast_after_backtest("horizons = [1]\nmodels = ['drift']");
    assert!(output.contains("analysis: --loss squared --from 2006."), "{output}");
    let output = forecast_after_backtest("horizons = [1]\nmodels = ['drift']\norigins.to = 2004");
    assert!(output.contains("analysis: --loss squared."), "{output}");
}

#[test]
fn the_report_lists_a_predictor_whose_lag_is_shorter_than_that_of_its_column() {
    let study = "series = [{ id = 'late', column = 'y', publication_lag = 2 }]\nhorizons = [1]\n\
                 models = ['ols']\npredictors = [{ id = 'early', column = 'y', publication_lag = 0 }]";
    let directory = create_analysed_run(study, &[("y", generate_series(1, 90))]);
    let expected = "late is published with a lag of 2 months. early is published with no lag.";
    assert_report_contains(&directory, &[expected]);
}

#[test]
fn an_unranked_winner_is_named_separately_by_analyse_the_report_and_forecast() {
    let values = integrate_changes(draw_white_noise(&mut create_rng(7, 0), 90));
    let lines =
        (72..89).map(|t| format!("y,{},1,{}\n", format_month(t), values[t + 1] + 0.01)).join("");
    let study = "horizons = [1]\norigins.last = 24\n\
                 models = ['drift', { name = 'staff', kind = 'imported', path = 'staff.csv' }]";
    let directory = TestDirectory::with_study(study, &[("y", values)]);
    directory.write("staff.csv", &format!("series,origin,horizon,forecast\n{lines}"));
    directory.run_backtest("run", "");
    let output = directory.run_successfully("analyse run").stdout;
    let expected = "staff is not ranked, but beats naive on its own cells.";
    assert!(output.contains(expected) && !output.contains("Only staff"), "{output}");
    assert!(get_summary(&directory).contains(expected));
    let output = directory.run_successfully("forecast run").stdout;
    assert!(output.contains("staff beats the benchmark on its own cells"), "{output}");
    assert!(!output.contains("leaderboard's best"), "{output}");
}

#[test]
fn a_series_that_reverses_the_ranking_is_named_with_the_improvement_without_it() {
    let mut rng = create_rng(8, 0);
    let [a, b, noise] = [(); 3].map(|()| draw_white_noise(&mut rng, 80));
    let peg = noise.iter().map(|noise| 0.3 + 1e-4 * noise).collect();
    let (study, columns) =
        ("horizons = [1]\nmodels = ['zero']", [("a", a), ("b", b), ("peg", peg)]);
    let without_peg = create_analysed_run(study, &columns[..2]);
    let improvement =
        parse_cell(&read_model_row(&without_peg, "leaderboard", "zero"), "vs_benchmark");
    assert!(!get_summary(&without_peg).contains("over half of the loss"));
    let expected = format!(
        "peg makes up over half of the loss of zero. Without it, the improvement on naive is \
         +{:.1}% for zero.",
        100.0 * improvement
    );
    let directory = create_analysed_run(study, &columns);
    let (output, summary) =
        (directory.run_successfully("analyse run").stdout, get_summary(&directory));
    assert!(output.contains(&expected) && summary.contains(&expected), "{output}\n{summary}");
}
