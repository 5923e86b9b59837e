//! Pooled fits on any data: alignment, schedule, scaling and static inputs.

use std::fmt::Write;

use itertools::{Itertools, iproduct};

use crate::harness::{
    PredictionBits, TestDirectory, assert_report_contains, format_month, format_monthly_csv,
    generate_series,
};

const NETWORK_KINDS: [&str; 4] = ["lstm", "nbeats", "attention", "state_space"];
const NETWORK_SETTINGS: &str =
    "hidden = 4, window = 8, ensemble = 2, epochs = 1, epoch_size = 64, batch_size = 32";
/// Every other kind that can be pooled, with settings small enough for a test.
const REGRESSION_KINDS: [&str; 6] = [
    "kind = 'ols'",
    "kind = 'elastic_net'",
    "kind = 'gbm', rounds = 10, min_leaf = 5",
    "kind = 'random_forest', trees = 3",
    "kind = 'gbm', rounds = 10, strategy = 'recursive', predictors = []",
    "kind = 'factor_ar', factors = 1, predictors = ['*']",
];
const SMALL_STUDY: &str = "pooled = true\nhorizons = [1, 3]\nmodels = ['ols', { kind = 'gbm', rounds = 10, min_leaf = 5 }]\n";

/// Generates series named `s0`, `s1`, … with the given lengths and a trend.
fn generate_columns(lengths: &[usize]) -> Vec<(String, Vec<f64>)> {
    let generate_column = |(index, &length): (usize, &usize)| {
        let values = generate_series(index as u64, length).into_iter().enumerate();
        (format!("s{index}"), values.map(|(time, value)| value + time as f64 / 2.0).collect())
    };
    lengths.iter().enumerate().map(generate_column).collect()
}

/// Formats `columns` as a `.tsf` file without start dates.
fn format_tsf(columns: &[(String, Vec<f64>)]) -> String {
    let mut lines =
        columns.iter().map(|(name, values)| format!("{name}:{}\n", values.iter().join(",")));
    format!("@attribute series_name string\n@frequency monthly\n@data\n{}", lines.join(""))
}

/// Runs `study` on `data`, stored as `file_name`, in a new run directory. Returns the predictions
/// and the summary.
fn run_study(study: &str, file_name: &str, data: &str) -> (PredictionBits, String) {
    let directory = TestDirectory::new();
    directory.write("study.toml", study);
    directory.write(file_name, data);
    let output = directory
        .run_successfully(&format!("backtest study.toml --data {file_name} --out run --json"));
    let predictions = directory.read_prediction_bits("run");
    assert!(predictions.values().all(|(bits, _)| bits.is_some()), "{predictions:?}");
    (predictions, output.stderr)
}

#[test]
fn multiplying_one_series_changes_no_other_series_forecast() {
    let networks = NETWORK_KINDS.map(|kind| format!("kind = '{kind}', {NETWORK_SETTINGS}"));
    let kinds = REGRESSION_KINDS.map(String::from).into_iter().chain(networks);
    let models =
        iproduct!(kinds, ["none", "auto"]).enumerate().map(|(index, (settings, anchor))| {
            format!("{{ name = 'm{index}', {settings}, anchor = '{anchor}' }}")
        });
    let study = format!(
        "pooled = true\nhorizons = [1, 3]\norigins.last = 2\nmodels = [{}, \
         {{ kind = 'ols', tune = {{ lags = [1, 3] }} }}]",
        models.collect_vec().join(", ")
    );
    let mut columns = generate_columns(&[60, 60, 60, 60]);
    let (original, _) = run_study(&study, "data.csv", &format_monthly_csv(&columns));
    let factor = 2_f64.powi(20);
    columns[1].1.iter_mut().for_each(|value| *value *= factor);
    let (mut scaled, _) = run_study(&study, "data.csv", &format_monthly_csv(&columns));
    for (_, (bits, _)) in scaled.iter_mut().filter(|(cell, _)| cell.0 == "s1") {
        *bits = bits.map(|bits| (f64::from_bits(bits) / factor).to_bits());
    }
    assert_eq!(scaled, original);
}

#[test]
fn undated_series_share_one_fit_that_sees_no_value_after_any_origin() {
    let study = format!("{SMALL_STUDY}origins.last = 1");
    let mut columns = generate_columns(&[70, 41, 55, 6]);
    let (original, summary) = run_study(&study, "data.tsf", &format_tsf(&columns));
    assert!(
        summary.contains("1 fit for 1 origin; the series are aligned at their ends"),
        "{summary}"
    );
    columns
        .iter_mut()
        .for_each(|(_, values)| values.iter_mut().rev().take(3).for_each(|it| *it = 1e6));
    assert_eq!(run_study(&study, "data.tsf", &format_tsf(&columns)).0, original);
    // This value is later than the origin of `s1` by index, and earlier by distance from the end.
    columns[0].1[60] += 5.0;
    let (revised, _) = run_study(&study, "data.tsf", &format_tsf(&columns));
    let is_compared = |cell: &&(String, String, String, i32)| cell.0 == "s1" && cell.1 == "ols";
    assert!(original.keys().filter(is_compared).all(|cell| revised[cell] != original[cell]));
}

#[test]
fn integer_times_are_aligned_at_their_ends_only_if_every_series_starts_at_the_same_time() {
    for (last_start, origins, is_aligned) in
        [(1, "last = 1", true), (5, "last = 1", false), (1, "from = 35", false)]
    {
        let mut table = "unique_id,ds,y\n".to_owned();
        for ((name, values), start) in
            generate_columns(&[70, 41, 55]).into_iter().zip([1, 1, last_start])
        {
            for (time, value) in (start..).zip(values) {
                writeln!(table, "{name},{time},{value}").unwrap();
            }
        }
        let directory = TestDirectory::new();
        directory.write("study.toml", &format!("{SMALL_STUDY}origins.{origins}"));
        directory.write("data.csv", &table);
        let summary =
            directory.run_successfully("backtest study.toml --data data.csv --dry-run").stderr;
        assert_eq!(summary.contains("aligned at their ends"), is_aligned, "{summary}");
    }
}

#[test]
fn dated_series_with_many_ends_share_a_few_fits_and_none_sees_past_its_origin() {
    let study = format!("{SMALL_STUDY}origins.last = 1");
    let mut columns = generate_columns(&(60..90).collect_vec());
    let (original, summary) = run_study(&study, "data.csv", &format_monthly_csv(&columns));
    assert!(summary.contains("Pooled: ols, gbm, with 4 fits for 30 origins."), "{summary}");
    columns.iter_mut().for_each(|(_, values)| values.iter_mut().skip(70).for_each(|it| *it *= 3.0));
    let (perturbed, _) = run_study(&study, "data.csv", &format_monthly_csv(&columns));
    for (cell, bits) in &original {
        assert_eq!(perturbed[cell] == *bits, cell.2 < format_month(70), "{cell:?}");
    }
}

#[test]
fn shared_fits_are_reported_and_reused_after_appending_data() {
    for file_name in ["data.csv", "data.tsf"] {
        let directory = TestDirectory::new();
        directory.write("study.toml", &format!("{SMALL_STUDY}origins.last = 12"));
        let run_backtest = |run: &str, added_count: usize| {
            let lengths = [70, 70, 55].map(|length| length + added_count);
            let data = match file_name {
                "data.csv" => format_monthly_csv(&generate_columns(&[lengths[0]; 3])),
                _ => format_tsf(&generate_columns(&lengths)),
            };
            directory.write(file_name, &data);
            directory
                .run_with_counts(&format!("backtest study.toml --data {file_name} --out {run}"))
        };
        run_backtest("run", 0);
        // The first fit moves by one period and serves up to three origins, and one origin is new.
        let counts = run_backtest("run", 1);
        assert!(3 * counts.computed <= counts.planned, "{counts:?}");
        run_backtest("fresh", 1);
        assert_eq!(directory.read_forecasts("run"), directory.read_forecasts("fresh"));
        directory.run_successfully("analyse run");
        assert_report_contains(&directory, &["pooled, 3 fits for 12 origins"]);
    }
}

#[test]
fn pooled_forecasts_do_not_depend_on_workers_shards_or_column_order() {
    let study = format!("{SMALL_STUDY}origins.last = 6");
    let mut columns = generate_columns(&[60; 40]);
    let directory = TestDirectory::new();
    directory.write("study.toml", &study);
    directory.write("data.csv", &format_monthly_csv(&columns));
    directory.run_backtest("serial", "--jobs 1");
    columns.reverse();
    directory.write("data.csv", &format_monthly_csv(&columns));
    assert_eq!(directory.run_backtest("serial", "").computed, 0);
    directory.run_backtest("parallel", "--jobs 5 --shard 1/2");
    directory.run_backtest("parallel", "--jobs 3");
    assert_eq!(
        directory.read_prediction_bits("parallel"),
        directory.read_prediction_bits("serial")
    );
}

#[test]
fn short_constant_and_late_series_are_forecast() {
    let mut columns = generate_columns(&[60; 5]);
    columns[1].1[..53].fill(f64::NAN);
    columns[2].1.fill(7.0);
    columns[3].1.fill(0.0);
    let study = format!("{SMALL_STUDY}origins = {{ last = 4, refit = 'once' }}");
    let (predictions, _) = run_study(&study, "data.csv", &format_monthly_csv(&columns));
    for (cell, (bits, _)) in &predictions {
        let expected = [("s2", 7.0), ("s3", 0.0)].into_iter().find(|it| it.0 == cell.0);
        assert!(
            expected.is_none_or(|(_, value)| f64::from_bits(bits.unwrap()) == value),
            "{cell:?}"
        );
    }
}

#[test]
fn a_category_is_an_input_and_part_of_the_key() {
    let format_study = |second_category: &str| {
        let categories = ["a", "a", second_category, second_category].into_iter().enumerate();
        let mut series =
            categories.map(|(index, it)| format!("{{ id = 's{index}', category = '{it}' }}"));
        format!(
            "pooled = true\nhorizons = [1]\norigins.last = 1\nmodels = ['ols']\nseries = [{}]",
            series.join(", ")
        )
    };
    let directory = TestDirectory::new();
    directory.write("data.csv", &format_monthly_csv(&generate_columns(&[60; 4])));
    let [same, different] = ["a", "b"].map(|category| {
        directory.write("study.toml", &format_study(category));
        directory.run_backtest("run", "");
        directory.read_prediction_bits("run")
    });
    assert!(same.iter().all(|(cell, bits)| (different[cell] == *bits) == (cell.1 == "naive")));
}

#[test]
fn a_known_predictor_with_another_scale_in_each_series_explains_its_effect() {
    let mut table = "store,date,sales,promotion\n".to_owned();
    for (store, scale) in [(0, 1.0), (1, 100.0), (2, 1e4), (3, 0.01)] {
        let promotions =
            generate_series(10 + store, 90).into_iter().map(|it| f64::from(it * 1e4 % 4.0 < 1.0));
        for (time, (base, promotion)) in
            generate_series(store, 90).into_iter().zip(promotions).enumerate()
        {
            let sales = scale * (base + 20.0 * promotion);
            writeln!(table, "S{store},{},{sales},{}", format_month(time), promotion / scale)
                .unwrap();
        }
    }
    let directory = TestDirectory::new();
    directory.write("data.csv", &table);
    directory.write(
        "study.toml",
        "pooled = true\nhorizons = [1, 2]\nseason = 1\norigins.last = 8\nseries = ['sales']\n\
         predictors = [{ id = 'promotion', known = true }]\n\
         models = ['ols', { name = 'without', kind = 'ols', predictors = [] }]",
    );
    directory.run_backtest("run", "");
    let rows = directory.read_forecasts("run");
    let sum_errors = |model: &str| -> f64 {
        rows.iter()
            .filter(|row| row.model == model)
            .map(|row| row.scaled_error.unwrap().abs())
            .sum()
    };
    assert!(sum_errors("ols") < 0.5 * sum_errors("without"));
}
