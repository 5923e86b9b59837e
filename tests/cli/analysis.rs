//! Checks the analysis tables against values computed independently from `forecasts.parquet`.

use std::fs;

use graveyard::numerics::random::create_rng;
use graveyard::numerics::statistics::moments::compute_mean;
use graveyard::store::table;
use itertools::Itertools;
use rand::RngExt;

use crate::harness::{
    BINARY, ForecastRow, TableRow, assert_close, create_analysed_run, create_run_with_all_tables,
    generate_series, list_files, parse_cell, read_model_row, read_table, wait_for_output,
};

const BASELINE_STUDY: &str = "models = ['naive', 'drift', 'seasonal_naive', 'mean', 'autoreg']\n";

fn generate_three_series() -> [(&'static str, Vec<f64>); 3] {
    [("a", generate_series(1, 100)), ("b", generate_series(2, 100)), ("c", generate_series(3, 90))]
}

fn collect_absolute_errors(
    forecasts: &[ForecastRow],
    filter: impl Fn(&ForecastRow) -> bool,
) -> Vec<f64> {
    let selected = forecasts.iter().filter(|forecast| filter(forecast));
    selected.filter_map(|forecast| Some((forecast.actual? - forecast.prediction?).abs())).collect()
}

#[test]
fn the_leaderboard_matches_scores_computed_from_the_stored_forecasts() {
    let directory = create_analysed_run(BASELINE_STUDY, &generate_three_series());
    let forecasts = directory.read_forecasts("run");
    let mase = |model: &str| {
        let scaled =
            forecasts.iter().filter(|row| row.model == model).filter_map(|row| row.scaled_error);
        compute_mean(&scaled.collect_vec())
    };
    for model in ["drift", "seasonal_naive", "autoreg"] {
        let pairs = collect_absolute_errors(&forecasts, |row| row.model == model).into_iter();
        let pairs = pairs.zip(collect_absolute_errors(&forecasts, |row| row.model == "naive"));
        let wins =
            pairs.map(
                |(model_error, naive)| {
                    if model_error == naive { 0.5 } else { f64::from(model_error < naive) }
                },
            );
        let mae = |model, series| {
            compute_mean(&collect_absolute_errors(&forecasts, |row| {
                row.model == model && row.series == series
            }))
        };
        let ratios = ["a", "b", "c"].map(|series| mae(model, series) / mae("naive", series));

        let row = read_model_row(&directory, "leaderboard", model);
        assert_close(parse_cell(&row, "mase"), mase(model));
        assert_close(parse_cell(&row, "vs_benchmark"), 1.0 - mase(model) / mase("naive"));
        assert_close(parse_cell(&row, "win_rate"), compute_mean(&wins.collect_vec()));
        assert_close(parse_cell(&row, "relative_mae"), ratios.iter().product::<f64>().cbrt());
        let series_row =
            &read_table(&directory, "graveyard", &[("model", model), ("series", "b")])[0];
        assert_close(parse_cell(series_row, "improvement"), 1.0 - ratios[1]);
    }
    assert!(
        read_table(&directory, "leaderboard", &[])
            .iter()
            .map(|row| parse_cell(row, "mase"))
            .is_sorted()
    );
}

#[test]
fn identical_forecasts_have_no_p_value_and_are_excluded_from_the_correction() {
    let directory = create_analysed_run(BASELINE_STUDY, &generate_three_series());
    let identical_rows = read_table(
        &directory,
        "diebold_mariano",
        &[("model", "seasonal_naive"), ("horizon", "12")],
    );
    assert_eq!(identical_rows.len(), 3);
    for row in identical_rows {
        assert_eq!([&row["verdict"], &row["p_value"], &row["q_value"]], ["identical", "", ""]);
    }
    let mut tested = read_table(&directory, "diebold_mariano", &[]);
    tested.retain(|row| !row["p_value"].is_empty());
    tested.sort_by(|a, b| parse_cell(a, "p_value").total_cmp(&parse_cell(b, "p_value")));
    let adjusted_p_values = tested
        .iter()
        .zip(1..)
        .map(|(row, rank)| parse_cell(row, "p_value") * 45.0 / f64::from(rank));
    assert_eq!(tested.len(), 45);
    assert_close(parse_cell(&tested[0], "q_value"), adjusted_p_values.fold(1.0, f64::min));
}

#[test]
fn scaling_a_series_by_1e_minus_6_leaves_its_test_statistics_unchanged() {
    let small = generate_series(1, 100).iter().map(|value| value * 1e-6).collect();
    let directory = create_analysed_run(
        "models = ['drift', 'mean']",
        &[("a", generate_series(1, 100)), ("small", small)],
    );
    let read_series_rows =
        |series| read_table(&directory, "diebold_mariano", &[("series", series)]);
    assert_eq!(read_series_rows("a").len(), 8);
    for (a, small) in read_series_rows("a").iter().zip(&read_series_rows("small")) {
        assert_close(parse_cell(small, "statistic"), parse_cell(a, "statistic"));
    }
}

#[test]
fn a_series_without_a_mase_scale_is_excluded_for_every_model_and_counted() {
    let study = "models = ['drift']\nhorizons = [1]\n[origins]\nlast = 1";
    let flat = vec![5.0; 5];
    let directory =
        create_analysed_run(study, &[("flat", flat), ("rising", vec![1.0, 2.0, 3.0, 4.0, 6.0])]);
    for (model, mase) in [("naive", 2.0), ("drift", 1.0)] {
        let counts = read_model_row(&directory, "counts", model);
        assert_eq!([&counts["planned"], &counts["no_scale"], &counts["scored"]], ["2", "1", "1"]);
        assert_close(parse_cell(&read_model_row(&directory, "leaderboard", model), "mase"), mase);
    }
}

#[test]
fn few_skips_shrink_the_common_sample_and_low_coverage_leaves_a_model_unranked() {
    // The first of 20 origins has 20 values, so a window of 21 skips one origin and 25 skips five.
    let study = "horizons = [1]\nmodels = ['drift', { name = 'few', kind = 'rolling_mean', window = 21 }, \
                 { name = 'many', kind = 'rolling_mean', window = 25 }]\n[origins]\nlast = 20";
    let directory = create_analysed_run(study, &[("a", generate_series(1, 40))]);
    let read_leaderboard_row = |model| read_model_row(&directory, "leaderboard", model);
    assert_eq!(
        ["naive", "drift", "few", "many"]
            .map(|m| parse_cell(&read_leaderboard_row(m), "forecasts")),
        [19.0, 19.0, 19.0, 15.0]
    );
    assert_eq!(
        [&read_leaderboard_row("many")["rank"], &read_leaderboard_row("many")["coverage"]],
        ["", "0.75"]
    );
    assert_eq!(read_model_row(&directory, "counts", "drift")["not_common"], "1");

    let forecasts = directory.read_forecasts("run");
    let mae = |model| {
        compute_mean(&collect_absolute_errors(&forecasts, |row| {
            row.model == model && &*row.origin >= "2002-01"
        }))
    };
    assert_close(
        parse_cell(&read_leaderboard_row("many"), "vs_benchmark"),
        1.0 - mae("many") / mae("naive"),
    );
    for row in read_table(&directory, "counts", &[]) {
        let count_columns =
            row.keys().filter(|column| !["model", "planned"].contains(&column.as_str()));
        assert_eq!(count_columns.map(|column| parse_cell(&row, column)).sum::<f64>(), 20.0);
    }
}

#[test]
fn seeds_are_scored_by_their_mean_loss_and_eta_squared_matches_the_improvements() {
    let directory = create_run_with_all_tables();
    let seeds = read_table(&directory, "seeds", &[])
        .iter()
        .map(|row| parse_cell(row, "score"))
        .collect_vec();
    let forest = read_model_row(&directory, "leaderboard", "random_forest");
    assert!(seeds.len() == 2 && seeds[0] != seeds[1]);
    assert_close(parse_cell(&forest, "mase"), compute_mean(&seeds));
    assert_close(parse_cell(&forest, "best_seed"), seeds[0].min(seeds[1]));
    for name in ["leaderboard", "graveyard", "winners", "diebold_mariano"] {
        assert!(read_table(&directory, name, &[]).iter().all(|row| !row["model"].contains('#')));
    }

    let ranked = read_table(&directory, "leaderboard", &[])
        .into_iter()
        .filter(|row| !row["rank"].is_empty());
    let challengers = ranked.map(|row| row["model"].clone()).filter(|model| model != "naive");
    let read_improvements = |model: String| {
        read_table(&directory, "graveyard", &[("model", &model)])
            .iter()
            .map(|row| parse_cell(row, "improvement"))
            .collect_vec()
    };
    let by_model = challengers.map(read_improvements).collect_vec();
    let sum_squares =
        |values: &Vec<f64>| values.iter().map(|x| (x - compute_mean(values)).powi(2)).sum::<f64>();
    let within_share =
        by_model.iter().map(sum_squares).sum::<f64>() / sum_squares(&by_model.concat());
    let row =
        &read_table(&directory, "eta_squared", &[("baseline", "benchmark"), ("factor", "model")])
            [0];
    assert_close(parse_cell(row, "eta_squared"), 1.0 - within_share);
}

#[test]
fn the_naive_rule_is_selected_on_the_first_training_window_only() {
    let mut rng = create_rng(5, 0);
    let shocks = (0..300).map(|_| rng.random_range(-1.0..1.0));
    let walk = shocks
        .scan(0.0, |level, shock| Some(*level + shock).inspect(|next| *level = *next))
        .collect_vec();
    // After the first origin the differences trend upwards, so `mean` would be the worst rule.
    let mut trending_walk = walk.clone();
    trending_walk[276..]
        .iter_mut()
        .zip(1..)
        .for_each(|(value, step)| *value = 50.0 * f64::from(step * step));
    let study = "horizons = [1]\nmodels = ['mean']\n[[series]]\nid = 'walk'\n\
                 [[series]]\nid = 'noise'\ntransform = 'diff'";
    let directory = create_analysed_run(study, &[("walk", walk), ("noise", trending_walk)]);
    let read_rule =
        |series| read_table(&directory, "series", &[("series", series)])[0]["naive_rule"].clone();
    assert_eq!([read_rule("walk"), read_rule("noise")], ["naive", "mean"]);
}

#[test]
fn copying_series_within_their_categories_does_not_narrow_the_intervals() {
    let compute_interval = |copies: usize| {
        let names = (0..6 * copies).map(|index| format!("s{index}")).collect_vec();
        let columns =
            names.iter().zip(0..).map(|(name, index)| (&**name, generate_series(index % 6, 80)));
        let series = names
            .iter()
            .zip(0..)
            .map(|(id, i)| format!("[[series]]\nid = '{id}'\ncategory = 'c{}'\n", i % 6));
        let directory = create_analysed_run(
            &format!("models = ['mean']\n{}", series.format("")),
            &columns.collect_vec(),
        );
        let row = read_model_row(&directory, "leaderboard", "mean");
        ["vs_benchmark_low", "vs_benchmark", "vs_benchmark_high"]
            .map(|column| parse_cell(&row, column))
    };
    let (once, tenfold) = (compute_interval(1), compute_interval(10));
    assert!(once[0] < once[1] && once[1] < once[2]);
    once.into_iter().zip(tenfold).for_each(|(once, tenfold)| assert_close(tenfold, once));
}

#[test]
fn a_regime_with_few_dates_is_not_estimable_and_keeps_its_count() {
    // The last target period is 2008-03, and the recession starts in 2008-01.
    let directory = create_analysed_run(
        "regimes = 'nber'\nhorizons = [1]\nmodels = ['drift']",
        &[("a", generate_series(1, 99))],
    );
    let read_regime = |regime| {
        let row = &read_table(&directory, "regimes", &[("model", "drift"), ("regime", regime)])[0];
        (row["status"].clone(), parse_cell(row, "forecasts"), row["score"].is_empty())
    };
    assert_eq!(read_regime("recession"), ("not estimable".into(), 3.0, true));
    assert_eq!(read_regime("expansion"), ("estimated".into(), 21.0, false));
}

#[test]
fn analysis_options_change_the_scores_and_verify_reuses_them() {
    let directory = create_analysed_run(BASELINE_STUDY, &generate_three_series()[..1]);
    directory
        .run_successfully("analyse run --benchmark mean --loss squared --from 2007 --to 2007-06");
    let forecasts = directory.read_forecasts("run");
    let rmse = |model| {
        let errors = collect_absolute_errors(&forecasts, |row| {
            row.model == model && ("2007-01"..="2007-06").contains(&&*row.target)
        });
        compute_mean(&errors.iter().map(|error| error * error).collect_vec()).sqrt()
    };
    let row = read_model_row(&directory, "leaderboard", "drift");
    assert_close(parse_cell(&row, "score"), rmse("drift"));
    assert_close(parse_cell(&row, "vs_benchmark"), 1.0 - rmse("drift") / rmse("mean"));
    directory.run_successfully("verify run");

    for (flags, expected_message) in
        [("--benchmark drfit", "`drift`"), ("--from 2008 --to 2007", "after")]
    {
        let output = directory.run(&format!("analyse run {flags}"));
        output.assert_error(2, expected_message);
    }
    assert_eq!(read_model_row(&directory, "leaderboard", "drift"), row);
}

#[test]
fn verify_reports_an_edited_table_and_a_damaged_checkpoint() {
    let directory = create_analysed_run(BASELINE_STUDY, &generate_three_series());
    let leaderboard = directory.read("run/tables/leaderboard.csv");
    directory.write("run/tables/leaderboard.csv", &leaderboard.replace("drift", "adrift"));
    let edited = directory.run("verify run");
    assert!(
        edited.code == Some(1) && edited.stdout.contains("leaderboard.csv differs"),
        "{edited:?}"
    );

    directory.run_successfully("analyse run");
    fs::write(&directory.list_checkpoints("run")[0], "half").unwrap();
    let damaged = directory.run("verify run");
    assert!(
        damaged.code == Some(1) && damaged.stdout.contains("does not match its hash"),
        "{damaged:?}"
    );
}

#[test]
fn analysis_output_is_independent_of_the_thread_count_and_keeps_user_tables() {
    let directory = create_run_with_all_tables();
    directory.write("run/tables/notes.csv", "kept\nyes\n");
    let read_analysis_files = |threads| {
        let mut command = directory.create_command(BINARY);
        command.args(["analyse", "run"]).env("RAYON_NUM_THREADS", threads);
        assert_eq!(wait_for_output(command.spawn().unwrap()).code, Some(0));
        let paths =
            [list_files(&directory.path("run/tables")), list_files(&directory.path("run/figures"))]
                .concat();
        paths
            .iter()
            .chain([&directory.path("run/report.html")])
            .map(|path| fs::read(path).unwrap())
            .collect_vec()
    };
    assert!(read_analysis_files("1") == read_analysis_files("5"));
    assert_eq!(read_table(&directory, "notes", &[]).len(), 1);
}

#[test]
fn every_table_and_column_is_documented() {
    let (directory, documentation) =
        (create_run_with_all_tables(), include_str!("../../docs/tables.md"));
    let paths = list_files(&directory.path("run/tables"));
    assert!(paths.len() >= 31, "{paths:?}");
    for path in paths {
        let heading = format!("### `{}`", path.file_name().unwrap().display());
        let (_, after) = documentation.split_once(&heading).expect(&heading);
        let section = after.split("\n#").next().unwrap();
        for column in table::read_table::<TableRow>(&path).unwrap()[0].keys() {
            assert!(section.contains(&format!("`{column}`")), "{heading} lacks `{column}`");
        }
    }
}

#[test]
fn show_lists_the_forecasts_of_one_series_model_and_horizon() {
    let directory = create_analysed_run(
        "models = ['drift']\nhorizons = [1, 2]\n[origins]\nlast = 2",
        &[("a", vec![1.0, 2.0, 4.0, 8.0, 16.0])],
    );
    let stdout = directory.run_successfully("show run --series a --model drift --horizon 2").stdout;
    let lines = stdout.lines().map(|line| line.split_whitespace().join(" ")).collect_vec();
    assert_eq!(lines[3], "2000-02 2000-04 2 4.00000 8.00000 4.00000 4.000");
    assert!(lines[6].contains("MAE 6.500"), "{stdout}");
    directory.run("show run --series a --model drfit").assert_error(2, "`drift`");
}
