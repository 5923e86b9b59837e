//! The HTML report and its figures.

use itertools::Itertools;

use crate::harness::{
    TestDirectory, assert_report_contains, create_analysed_run, create_run_with_all_tables,
    format_monthly_csv, generate_series, list_files, read_report_html, read_table,
};

#[test]
fn swapping_the_benchmark_reverses_the_summary_verdict() {
    let trend = generate_series(1, 80)
        .iter()
        .zip(0..)
        .map(|(value, t)| value + 5.0 * f64::from(t))
        .collect();
    let directory = create_analysed_run("models = ['drift']", &[("a", trend)]);
    assert_report_contains(&directory, &["drift beats naive."]);
    directory.run_successfully("analyse run --benchmark drift --loss squared");
    assert_report_contains(
        &directory,
        &["naive is significantly worse than drift. It has an RMSE"],
    );
}

#[test]
fn every_figure_is_written_as_a_file_and_the_report_loads_no_external_resource() {
    let directory = create_run_with_all_tables();
    let html = read_report_html(&directory);
    let figure_names =
        html.split("id=\"figure-").skip(1).map(|rest| rest.split('"').next().unwrap());
    let paths = figure_names.map(|name| directory.path(&format!("run/figures/{name}.svg")));
    assert_eq!(paths.sorted().collect_vec(), list_files(&directory.path("run/figures")));
    for name in [
        "leaderboard",
        "graveyard",
        "eta_squared",
        "winners",
        "feature_space",
        "cost",
        "meta_importance",
    ] {
        let svg = directory.read(&format!("run/figures/{name}.svg"));
        assert!(
            svg.starts_with("<svg xmlns") && html.contains(&svg) && !svg.contains("NaN"),
            "{name}"
        );
    }
    assert!(
        ["src=", "url(", "href=\"http", "@import"]
            .iter()
            .all(|reference| !html.contains(reference))
    );

    directory.run("analyse run --from 2030").assert_error(2, "no forecast");
    assert_eq!(
        read_report_html(&directory),
        html,
        "a rejected date range must not replace the report"
    );

    directory.write("flat.csv", &format_monthly_csv(&[("y", vec![1.0; 60])]));
    directory.run_with_counts("backtest flat.csv --models drift --out run");
    assert!(directory.run_successfully("analyse run").stdout.contains("never changed"));
    assert!(
        list_files(&directory.path("run/figures")).is_empty()
            && read_table(&directory, "leaderboard", &[]).is_empty()
    );
    assert_report_contains(&directory, &["No forecast could be scored", "with no MASE scale"]);
}

#[test]
fn markup_and_formulas_in_names_are_escaped() {
    let names = ["<script>alert(1)</script>", "=1+1", "007"];
    let columns = names.into_iter().zip(1..).map(|(name, seed)| (name, generate_series(seed, 80)));
    let directory =
        create_analysed_run("title = '<u>Mine'\nmodels = ['drift']", &columns.collect_vec());
    let svg = directory.read("run/figures/graveyard.svg");
    for text in [read_report_html(&directory), svg] {
        assert!(!text.contains("<script>alert") && !text.contains("<u>"));
        assert!(text.contains("&lt;script&gt;alert(1)") && text.contains("data-series=\"007\""));
    }
    let csv = directory.read("run/tables/graveyard.csv");
    assert!(csv.contains("\n'=1+1,") && !csv.contains("\n="));
    assert_eq!(read_table(&directory, "graveyard", &[("series", "=1+1")]).len(), 2);
}

#[test]
fn an_inapplicable_section_states_the_reason() {
    let columns = [("a", generate_series(1, 60)), ("b", generate_series(2, 60))];
    let one_origin = create_analysed_run("models = ['drift']\n[origins]\nlast = 1", &columns);
    assert_report_contains(
        &one_origin,
        &[
            "No comparison on a single series can be tested",
            "at least 10 series",
            "names no regimes",
        ],
    );
    let benchmark_only = create_analysed_run("models = ['naive']", &columns[..1]);
    assert_report_contains(&benchmark_only, &["no model besides the benchmark", "nothing to pool"]);
}

#[test]
fn a_benchmark_with_zero_error_gives_an_empty_ratio_and_a_report() {
    let cycle = (0..80).map(|t| f64::from(t % 12)).collect_vec();
    let study = "benchmark = 'seasonal_naive'\nmodels = ['seasonal_naive', 'naive']";
    let directory = create_analysed_run(study, &[("a", cycle.clone()), ("b", cycle)]);
    assert_eq!(read_table(&directory, "leaderboard", &[("model", "naive")])[0]["vs_benchmark"], "");
    assert_report_contains(&directory, &["naive is significantly worse than seasonal_naive"]);
}

#[test]
fn the_report_of_an_unfinished_run_states_the_missing_forecast_count() {
    let directory = TestDirectory::with_study(
        "models = ['drift']\norigins.last = 24",
        &[("a", generate_series(1, 80)), ("b", generate_series(2, 80))],
    );
    directory.run_backtest("run", "--origins 22");
    let shard_counts = directory.run_backtest("run", "--shard 1/2");
    assert!(directory.run_successfully("analyse run").stderr.contains("unfinished"));
    let missing_count = 384 - 352 - shard_counts.computed;
    assert_report_contains(
        &directory,
        &[&format!("unfinished: {missing_count} of its 384 forecasts")],
    );
    let scored_counts =
        read_table(&directory, "counts", &[]).into_iter().map(|row| row["scored"].clone());
    assert!(scored_counts.collect_vec().iter().all_equal());
}

#[test]
fn a_large_study_reports_a_sample_of_series_and_writes_complete_tables() {
    let names = (0..230).map(|index| format!("s{index}")).collect_vec();
    let columns = names.iter().zip(0..).map(|(name, seed)| (&**name, generate_series(seed, 30)));
    let directory = create_analysed_run(
        "models = ['drift']\nhorizons = [1]\n[origins]\nlast = 3",
        &columns.collect_vec(),
    );
    assert_report_contains(&directory, &["200 of the 230 series"]);
    assert_eq!(read_report_html(&directory).matches("<option value=\"s").count(), 200);
    assert_eq!(read_table(&directory, "diebold_mariano", &[]).len(), 230);
}
