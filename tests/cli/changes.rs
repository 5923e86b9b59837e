//! Studies with `target = "change"`, including the built-in `cpi-lstm`.

use crate::harness::{TableRow, TestDirectory, parse_cell, read_table, regenerate_report};

fn assert_near(row: &TableRow, column: &str, expected: f64, tolerance: f64) {
    let value = parse_cell(row, column);
    assert!((value - expected).abs() < tolerance, "expected `{column}` = {expected}, got {value}");
}

fn regenerate_single_line_report(directory: &TestDirectory) -> String {
    regenerate_report(directory).replace('\n', " ")
}

#[test]
fn level_and_change_have_equal_rmse_and_mape_excludes_zero_changes() {
    let study = r#"horizons = [1]
        target = "change"
        benchmark = "zero"
        models = ["zero", "naive"]
        origins = { last = 3 }"#;
    // The last three changes are 4, 0 and 2; `naive` forecasts 2, 4 and 0.
    let directory = TestDirectory::with_study(
        study,
        &[("y", vec![90.0, 91.0, 94.0, 96.0, 100.0, 100.0, 102.0])],
    );
    directory.run_backtest("run", "");
    assert!(
        regenerate_single_line_report(&directory)
            .contains("<code>naive</code> does not beat <code>zero</code>: its RMSE")
    );
    let naive = &read_table(&directory, "level_change", &[])[1];
    assert_near(naive, "change_rmse", 8_f64.sqrt(), 1e-9);
    assert_near(naive, "level_rmse", 8_f64.sqrt(), 1e-9);
    assert_near(naive, "change_mape", 0.75, 1e-9);
    assert_near(naive, "level_mape", (0.02 + 0.04 + 2.0 / 102.0) / 3.0, 1e-9);
    assert_eq!(naive["zero_changes"], "1");
    assert_near(
        &read_table(&directory, "level_change_forecasts", &[])[1],
        "level_forecast",
        104.0,
        1e-9,
    );
}

#[test]
fn the_cpi_study_matches_its_reference_baselines_and_explains_the_scored_network() {
    let study = include_str!("../../studies/cpi-lstm.toml");
    let study = study.replace("epochs = 200", "epochs = 2").replace("seeds = 5", "seeds = 2");
    let directory = TestDirectory::new();
    directory.write("study.toml", &study);
    directory.run_with_counts("backtest study.toml --out run");
    directory.run_successfully("explain run");
    let report = regenerate_single_line_report(&directory);
    assert!(report.contains("<code>autoreg</code> (here AR(12)): its RMSE"));
    assert!(report.contains("its 2 seeds range from") && report.contains("59,969 parameters"));

    // The expected RMSEs were computed with NumPy and statsmodels on the same months.
    let errors = read_table(&directory, "level_change", &[]);
    for (row, expected) in errors.iter().zip([0.703, 0.740, 0.797]) {
        assert_eq!(row["forecasts"], "104");
        assert_near(row, "change_rmse", expected, 5e-4);
    }
    let fit = &read_table(&directory, "network_fit", &[])[0];
    assert_eq!([&fit["training_windows"], &fit["validation_windows"]], ["458", "103"]);
    assert_eq!(read_table(&directory, "network_inputs", &[]).len(), 30);

    // `explain` must reproduce the network that the backtest scored.
    let residuals = read_table(&directory, "level_change_forecasts", &[]);
    let squares = residuals.iter().map(|row| row["residual"].parse::<f64>().unwrap().powi(2));
    assert_near(fit, "explained_rmse", (squares.sum::<f64>() / 104.0).sqrt(), 1e-5);

    // The explanation is stale after the study changes, so the report omits it.
    directory.run_with_counts("backtest study.toml --out run --models zero");
    assert!(!regenerate_single_line_report(&directory).contains("Inside the network"));
}
