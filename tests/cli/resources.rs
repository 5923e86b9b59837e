//! The memory budget of fits, and the estimate of their time.

use graveyard::backtest::{
    estimate_remaining_seconds, estimate_seconds_by_sampling, preview_backtest,
};
use graveyard::data::Dataset;
use graveyard::models::Catalogue;
use graveyard::store::RunSummary;
use graveyard::study::{Overrides, Source, Study};

use crate::harness::{CommandOutput, TestDirectory, generate_series};

/// Runs `study` on 3,000 months with 1.5 GB of address space.
fn run_with_memory_cap(study: &str) -> (TestDirectory, CommandOutput) {
    let directory = TestDirectory::with_study(study, &[("y", generate_series(1, 3000))]);
    let script = "ulimit -v 1500000; exec \"$0\" backtest study.toml --data data.csv --out run --jobs 2 --json";
    let output = directory.run_shell(script);
    (directory, output)
}

#[test]
fn a_fit_whose_horizons_together_exceed_memory_fails_and_is_retried_on_resume() {
    let (directory, output) = run_with_memory_cap(
        "horizons = '1..200'\norigins.last = 1\nstrategy = 'direct'\nmodels = [
            { kind = 'random_forest', trees = 300, min_leaf = 1, lags = 1 },
            { kind = 'gbm', rounds = 5000, leaves = 100 },
            { kind = 'nbeats', hidden = 2048, layers = 5, epochs = 1 },
            { kind = 'lstm', hidden = 2048, layers = 2, window = 2, epochs = 1 },
        ]",
    );
    output.assert_error(1, "every fit of");
    for row in directory.read_forecasts("run") {
        let is_over_budget =
            row.status == "failed" && row.detail.contains("MB of memory available");
        assert_eq!(is_over_budget, row.model != "naive", "{row:?}");
    }
    assert_eq!(directory.run_backtest("run", "--dry-run").computed, 4 * 200);
}

#[test]
fn a_series_whose_rows_exceed_memory_is_rejected_before_any_fit() {
    let study = "horizons = '1..1500'\norigins.last = 1400\nmodels = ['drift', 'mean']";
    let (directory, output) = run_with_memory_cap(study);
    output.assert_error(2, "gathering 6300000 forecasts");
    assert!(directory.list_checkpoints("run").is_empty());
}

/// Plans a forest with `settings` on a series of `length` values and a predictor.
fn plan_forest(length: usize, settings: &str) -> (Study, Dataset, RunSummary) {
    let text = format!("origins.last = 20\nseries = ['y']\nmodels = ['random_forest']\n{settings}");
    let directory = TestDirectory::with_study(
        "",
        &[("y", generate_series(1, length)), ("x", generate_series(2, length))],
    );
    let flags = Overrides { data: Some(directory.path("data.csv")), ..Overrides::default() };
    let (study, data) =
        Source::from_toml("test", &text).load(&flags, &Catalogue::default()).unwrap();
    let tally = preview_backtest(&study, &data, &directory.path("run"), None).unwrap().summary;
    (study, data, tally)
}

#[test]
fn the_time_estimate_scales_with_length_horizons_and_predictors() {
    let estimate = |length, settings| {
        let (study, _, tally) = plan_forest(length, settings);
        estimate_remaining_seconds(&study, &tally)
    };
    let reference = estimate(800, "horizons = [1]");
    assert!(estimate(70, "horizons = [1]") < reference / 13.0);
    assert!((estimate(800, "horizons = '1..8'") / reference - 8.0).abs() < 0.5);
    assert!(
        estimate(800, "horizons = [1]\npredictors = [{ id = 'x', lags = 36 }]") > 1.5 * reference
    );
}

#[test]
fn measured_fits_replace_the_prior_time_estimate() {
    let (study, data, mut tally) = plan_forest(70, "horizons = [1]");
    let forest = &mut tally.models[1];
    (forest.work.fitted, forest.seconds) = (forest.work.planned / 4.0, 1e6);
    assert!((estimate_remaining_seconds(&study, &tally) - 3e6).abs() < 1.0);
    let sampled =
        estimate_seconds_by_sampling(&study, &data, &Catalogue::default(), &tally).unwrap();
    assert!(0.0 < sampled && sampled < 1e5, "{sampled}");
}
