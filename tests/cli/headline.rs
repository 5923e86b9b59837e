//! The opening of the report: the leading model, its errors and its fan charts.

use itertools::Itertools;

use crate::harness::{
    TestDirectory, assert_close, assert_report_contains, create_analysed_run, generate_series,
    parse_cell, read_report_html, read_report_text, read_table,
};

fn read_level_errors(directory: &TestDirectory, horizon: &str) -> crate::harness::TableRow {
    let filters = [("model", "naive"), ("horizon", horizon)];
    read_table(directory, "level_errors", &filters).into_iter().exactly_one().unwrap()
}

#[test]
fn errors_of_a_transformed_series_are_stated_in_the_datas_units() {
    let columns = [("y", generate_series(1, 90))];
    let create_run = |transform: &str| {
        let study =
            format!("models = ['naive']\nhorizons = [1, 3]\ndata.transform = '{transform}'");
        create_analysed_run(&(study + "\norigins.last = 20"), &columns)
    };
    // The naive forecast of a log is the log of the naive forecast.
    let (plain, logged) = (create_run("level"), create_run("log"));
    let expected = &read_table(&plain, "leaderboard", &[])[0];
    let row = read_level_errors(&logged, "");
    assert_close(parse_cell(&row, "level_mae"), parse_cell(expected, "mae"));
    assert_close(parse_cell(&row, "level_wape"), parse_cell(expected, "wape"));
    assert_report_contains(
        &logged,
        &[&format!("({:.1}%) on average", parse_cell(expected, "wape"))],
    );

    // The level three steps ahead depends on the difference at step 2, which was not backtested.
    let differenced = create_run("diff");
    let row = read_level_errors(&differenced, "1");
    assert_close(parse_cell(&row, "level_mae"), parse_cell(&row, "mae"));
    assert_eq!(
        ["3", ""].map(|it| read_level_errors(&differenced, it)["level_mae"].clone()),
        ["", ""]
    );
    assert_report_contains(&differenced, &["on average at 1 month ahead"]);
}

#[test]
fn the_answer_on_the_gain_follows_the_test() {
    let trend = generate_series(1, 200).into_iter().zip(0..).map(|(it, t)| it + 9.0 * f64::from(t));
    let columns = [("y", trend.collect_vec())];
    for (settings, expected) in [
        ("models = ['drift']\norigins.last = 60", "Yes. Its MASE is"),
        ("models = ['drift']\norigins.last = 2", "It cannot be tested."),
        ("models = ['mean']\norigins.last = 60", "There is none."),
        ("models = ['drift', 'ols']\norigins.last = 60\nbenchmark = 'mean'", "most accurate of 3"),
    ] {
        let directory = create_analysed_run(&format!("horizons = [1]\n{settings}"), &columns);
        assert_report_contains(&directory, &[expected, "Run graveyard forecast to add"]);
    }
}

#[test]
fn a_forecast_adds_its_charts_to_the_report_until_it_is_stale() {
    let columns =
        [("a", 1), ("<b>", 2), ("c", 3)].map(|(id, seed)| (id, generate_series(seed, 90)));
    let directory = TestDirectory::with_study("models = ['drift']\nhorizons = '1..30'", &columns);
    directory.run_backtest("run", "");
    directory.run_successfully("forecast run --no-report");
    assert!(!directory.path("run/report.html").exists());
    directory.run_successfully("analyse run --benchmark drift");
    directory.run_successfully("forecast run --models naive");
    assert!(directory.read("run/figures/forecast_2.svg").contains(">&lt;b&gt;</text>"));
    assert!(read_report_html(&directory).contains("<option>&lt;b&gt;</option>"));
    let text = read_report_text(&directory);
    assert!(text.contains("benchmark drift") && text.contains("for 11 of its 30 steps"), "{text}");
    assert!(text.find("What comes next?") < text.find("What the tests find"));
    directory.run_successfully("verify run");

    directory.run_backtest("run", "--horizons 1");
    directory.run_successfully("analyse run");
    assert!(!directory.path("run/figures/forecast.svg").exists());
}
