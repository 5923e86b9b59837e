//! `export --table journal`.

use itertools::Itertools;

use crate::harness::{TestDirectory, create_analysed_run, generate_series, parse_cell, read_table};

const STUDY: &str = "horizons = [1, 6, 12]\nloss = 'squared'\norigins.last = 120\n\
                     models = ['drift', { name = 'a_r', kind = 'autoreg' }, 'seasonal_naive']";

fn split_markdown_row<'a>(table: &'a str, label: &str) -> Vec<&'a str> {
    let row = table.lines().find_map(|line| line.strip_prefix(&format!("| {label} | ")));
    row.expect(table).trim_end_matches(" |").split(" | ").collect()
}

#[test]
fn cells_agree_with_the_horizon_and_confidence_set_tables() {
    for series_count in [1, 3] {
        let columns = ["a", "b", "c"].into_iter().zip(1..=series_count);
        let columns = columns.map(|(name, seed)| (name, generate_series(seed, 240))).collect_vec();
        let directory = create_analysed_run(STUDY, &columns);
        let table = directory.run_successfully("export run --table journal").stdout;
        for model in ["naive", "drift", "a_r", "seasonal_naive"] {
            let expected = ["1", "6", "12"].map(|horizon| {
                let filters = [("model", model), ("horizon", horizon)];
                let row = &read_table(&directory, "horizons", &filters)[0];
                let q_value = row["q_value"].parse().unwrap_or(1.0);
                let star_count = [0.1, 0.05, 0.01].iter().filter(|&&it| q_value <= it).count();
                let survives = &read_table(&directory, "confidence_set", &filters)[0]["survives"];
                format!(
                    "{:.3}{}{}",
                    parse_cell(row, "relative_rmse"),
                    "\\*".repeat(star_count),
                    if survives == "true" { "†" } else { "" }
                )
            });
            assert_eq!(split_markdown_row(&table, &model.replace('_', "\\_")), expected);
        }
        assert!(split_markdown_row(&table, "a\\_r")[1].ends_with("\\*\\*†"), "{table}");
        assert_eq!(table.contains("| RMSE of naive | "), series_count == 1);
        assert_eq!(table.contains("geometric mean over 3 series"), series_count == 3);
    }
}

#[test]
fn the_loss_is_squared_by_default_and_flags_select_the_loss_columns_and_markup() {
    let study = STUDY.replace("loss = 'squared'\n", "");
    let directory = TestDirectory::with_study(&study, &[("y", generate_series(1, 240))]);
    directory.run_backtest("run", "");
    let export = |flags: &str| directory.run(&format!("export run --table journal {flags}"));
    let table = export("--format markdown").stdout;
    assert!(table.contains("RMSE relative to that of naive."), "{table}");
    assert!(export("--loss absolute").stdout.contains("MAE relative to that of naive."));
    assert_eq!(
        split_markdown_row(&export("--horizons 6,12").stdout, "a\\_r"),
        split_markdown_row(&table, "a\\_r")[1..]
    );
    let latex = export("--format latex").stdout;
    assert!(latex.starts_with("\\begin{tabular}{llll}\n\\hline\nModel & h = 1 & "), "{latex}");
    assert!(latex.contains("$^{**\\dagger}$") && latex.is_ascii(), "{latex}");
    export("--horizons 2").assert_error(2, "the run has no horizon 2");
    export("--format csv").assert_error(2, "`--table` needs");
    export("--from 2090").assert_error(2, "no scored forecast");
    directory.run("export run --horizons 1").assert_error(2, "`--horizons` applies only");
}
