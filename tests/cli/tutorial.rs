//! The tutorial, `init` and the help text.

use crate::harness::{TestDirectory, parse_cell, read_csv};

/// Runs each `$` line of the tutorial, and checks that its output contains the lines that follow.
/// Writes each TOML block to the file named in the block's first line.
#[test]
fn the_tutorial_commands_print_the_documented_output() {
    let directory = TestDirectory::new();
    directory.write("shop.csv", include_str!("../../examples/shop.csv"));
    for block in include_str!("../../docs/tutorial.md").split("```").skip(1).step_by(2) {
        if let Some((name, study)) = block.strip_prefix("toml\n# ").and_then(|s| s.split_once('\n'))
        {
            directory.write(name, study);
        }
        for step in block.split("\n$ graveyard ").skip(1) {
            let mut lines = step.lines();
            let output = directory.run_successfully(lines.next().unwrap());
            for line in lines {
                assert!(
                    output.stdout.contains(line) || output.stderr.contains(line),
                    "{line}: {output:?}"
                );
            }
        }
    }
    assert!(directory.path("artifacts/runs/shop/report.html").is_file());
    assert_eq!(directory.read("forecasts.csv").lines().count(), 1 + 592);
    let rows = read_csv(&directory, "cpi.csv");
    assert_eq!(rows.len(), 12);
    for row in &rows {
        let rates = ["low_95", "low_80", "prediction", "high_80", "high_95"];
        let levels = ["level_low_95", "level_low_80", "level", "level_high_80", "level_high_95"];
        for (columns, range) in [(rates, -5.0..10.0), (levels, 300.0..400.0)] {
            let values = columns.map(|column| parse_cell(row, column));
            assert!(values.is_sorted() && values.iter().all(|it| range.contains(it)), "{row:?}");
        }
    }
    let chart = directory.read("artifacts/runs/cpi/figures/forecast.svg");
    assert_eq!(chart.matches("<polygon").count(), 4, "expected two bands in each of two panels");
}

#[test]
fn init_writes_a_study_equivalent_to_the_data_file_and_never_overwrites() {
    let directory = TestDirectory::new();
    let rows: String = (1990..2020).map(|year| format!("{year},{}\n", year % 7)).collect();
    directory.write("in/a\"{b}.csv", &format!("year,\"x\ny\"\n{rows}"));
    directory.run_successfully("init in/a\"{b}.csv --out in/study.toml");
    let expected_counts = directory.run_with_counts("backtest in/a\"{b}.csv --dry-run");
    assert_eq!(directory.run_with_counts("backtest in/study.toml --dry-run"), expected_counts);
    directory.run("init in/a\"{b}.csv --out in/study.toml").assert_error(2, "exists");
    directory.run("init absent.csv").assert_error(2, "cannot open absent.csv");
}

#[test]
fn ambiguous_dates_are_rejected_and_init_offers_the_day_first_setting() {
    let directory = TestDirectory::new();
    directory.write("d.csv", "date,x\n01/01/2020,1\n01/02/2020,2\n01/03/2020,4\n01/04/2020,3\n");
    let output = directory.run("backtest d.csv");
    output.assert_error(2, "graveyard init");
    assert!(directory.run_successfully("init d.csv").stderr.contains("`day_first`"));
    let study = directory.read("d.toml");
    directory.write("d.toml", &study.replace("# day_first", "day_first"));
    let stderr = directory.run_successfully("backtest d.toml --dry-run --horizons 1").stderr;
    assert!(stderr.contains("monthly, 2020-01 to 2020-04"), "{stderr}");
}

#[test]
fn every_commands_help_has_an_example() {
    let directory = TestDirectory::new();
    let overview = directory.run_successfully("--help").stdout;
    let command_list =
        overview.split("Commands:\n").nth(1).unwrap().split("\n  help").next().unwrap();
    let names = command_list.lines().filter_map(|line| line.strip_prefix("  ")?.split(' ').next());
    let names: Vec<_> = names.filter(|name| !name.is_empty()).collect();
    assert!(names.len() > 10, "{overview}");
    for name in names {
        let help = directory.run_successfully(&format!("{name} --help")).stdout;
        let (_, examples) = help.split_once("Example").expect(name);
        assert!(examples.contains(&format!("graveyard {name}")), "{help}");
    }
}
