//! No built-in model returns an exploding forecast from a short history.

use graveyard::data::{Frequency, History, Lead};
use graveyard::models::{Anchor, Catalogue, Context, FitError, Model, Training, WrapperSettings};
use graveyard::numerics::random::create_rng;
use itertools::Itertools;
use rand::RngExt;
use serde_json::{Value, json};

use crate::harness::TestDirectory;

#[test]
fn autoreg_stays_near_the_data_after_fourteen_months() {
    let directory = TestDirectory::new();
    directory.write("data.csv", include_str!("../fixtures/short-series/short-history-autoreg.csv"));
    directory.write("study.toml", "models = ['autoreg']\norigins.from = '2015-04'");
    directory.run_backtest("run", "");
    let forecasts = directory.read_forecasts("run");
    assert!(forecasts.iter().any(|row| row.origin == "2016-02" && row.horizon == 12));
    assert!(forecasts.iter().all(|row| (500.0..=1500.0).contains(&row.prediction.unwrap())));
}

/// Intermittent counts, heavy tails, rare spikes on a flat level, or a geometric random walk.
fn generate_irregular_series(seed: u64) -> Vec<f64> {
    let (mut rng, mut level) = (create_rng(seed, 0), 1.0);
    let mut draw_next = || {
        let uniform: f64 = rng.random_range(1e-3..1.0);
        level *= (2.0 * uniform - 1.0).exp();
        match seed % 4 {
            0 => (0.25 / uniform).floor(),
            1 => uniform.powi(-2),
            2 => 5.0 + 0.01 * uniform + if uniform < 0.06 { 20.0 } else { 0.0 },
            _ => level,
        }
    };
    (0..64).map(|_| draw_next()).collect()
}

#[test]
fn forecasts_of_short_random_series_stay_near_the_range_of_their_history() {
    let study = r#"
        horizons = [1, 4, 12]
        origins = { from = "2000-07", step = 3 }
        models = [
            "autoreg", "arima", "ets", "ols", "elastic_net",
            { kind = "factor_ar", predictors = ["s1", "s2"] },
            { name = "ols_3", kind = "ols", lags = 3 },
            { name = "recursive_ols", kind = "ols", lags = 3, strategy = "recursive" },
            { name = "recursive_net", kind = "elastic_net", strategy = "recursive" },
            { kind = "gbm", rounds = 20, min_leaf = 2, lags = 3, strategy = "recursive" },
            { kind = "random_forest", trees = 5, lags = 3, strategy = "recursive" },
            { kind = "lstm", epochs = 2, window = 6 }, { kind = "nbeats", epochs = 2, window = 6 },
        ]
    "#;
    let names = (0..24).map(|seed| format!("s{seed}")).collect_vec();
    let columns = names
        .iter()
        .zip(0..)
        .map(|(name, seed)| (&**name, generate_irregular_series(seed)))
        .collect_vec();
    let directory = TestDirectory::with_study(study, &columns);
    assert_eq!(directory.run_backtest("run", "").failed, 0);
    let forecasts = directory.read_forecasts("run");
    for row in &forecasts {
        let Some(prediction) = row.prediction else {
            assert!(!["autoreg", "arima", "ets"].contains(&&*row.model), "{row:?}");
            continue;
        };
        let (year, month) = row.origin.split_once('-').unwrap();
        let length = (year.parse::<usize>().unwrap() - 2000) * 12 + month.parse::<usize>().unwrap();
        let history = &columns[row.series[1..].parse::<usize>().unwrap()].1[..length];
        let (min, max) = history.iter().minmax().into_option().unwrap();
        let margin = 6.0 * (max - min) + 1e-9;
        assert!((min - margin..=max + margin).contains(&prediction), "{row:?}: {history:?}");
    }
    let predicted_rows = forecasts.iter().filter(|row| row.prediction.is_some());
    assert_eq!(predicted_rows.map(|row| &row.model).unique().count(), 14);
}

fn build_model(kind: &str, settings: Value) -> Box<dyn Model> {
    let (catalogue, context) = (Catalogue::default(), Context::new(Frequency::Annual, 25));
    catalogue.get_kind(kind).unwrap().build(settings.as_object().unwrap(), &context).unwrap()
}

#[test]
fn a_pooled_fit_forecasts_a_constant_member_within_the_range_of_the_pool() {
    let mut rng = create_rng(1, 0);
    let mut series = vec![vec![0.0; 40]];
    series.extend((0..5).map(|_| (0..40).map(|_| rng.random_range(0.0..6.0)).collect_vec()));
    let members = series.iter().map(|values| History::from_values(values)).collect();
    let leads = [Lead::from_step(1)];
    let training = Training { members, leads: &leads, validation: None, seed: 0 };
    for (kind, strategy) in itertools::iproduct!(["ols", "elastic_net"], ["direct", "recursive"]) {
        let model = build_model(kind, json!({ "lags": 2, "strategy": strategy }));
        let forecast = model.fit(&training).unwrap().forecast(training.history(), &leads).unwrap();
        assert!((0.01..6.0).contains(&forecast[0]), "{kind}, {strategy}: {forecast:?}");
    }
}

/// 125 values that grow by `growth_factor` per step from `start`, with 1% noise.
fn generate_exponential_series(start: f64, growth_factor: f64) -> Vec<f64> {
    let mut rng = create_rng(1, 0);
    (0..125).map(|step| start * growth_factor.powi(step) * rng.random_range(0.99..1.01)).collect()
}

#[test]
fn steady_exponential_growth_is_extrapolated() {
    let cases = [(10.0, 1.12, 3), (10.0, 1.06, 25), (-10.0, 1.06, 25), (1.0, 1.3, 10)];
    for (kind, (start, growth_factor, step)) in itertools::iproduct!(["autoreg", "ols"], cases) {
        let values = generate_exponential_series(start, growth_factor);
        let (history, leads) = (History::from_values(&values[..100]), [Lead::from_step(step)]);
        let model = build_model(kind, json!({}));
        let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
        let ratio = fitted.forecast(&history, &leads).unwrap()[0] / values[99 + step];
        assert!((0.9..1.1).contains(&ratio), "{kind} at growth {growth_factor}: {ratio}");
    }
}

#[test]
fn anchored_forecasts_after_a_spike_stay_near_the_levels_or_are_skipped() {
    let (mut rng, leads) = (create_rng(5, 0), [1, 12].map(Lead::from_step));
    let wrappers = WrapperSettings::from_anchor(Anchor::Last, 1);
    let skip = FitError::Skipped("the forecast diverges from the history's range".into());
    for (kind, settings) in [("ols", json!({ "lags": 2 })), ("autoreg", json!({ "max_lags": 12 }))]
    {
        let model = wrappers.wrap(build_model(kind, settings));
        for (_, length) in itertools::iproduct!(0..20, 27..48) {
            let mut values = (0..length).map(|_| rng.random_range(97.0..103.0)).collect_vec();
            values[26] += 900.0;
            let history = History::from_values(&values);
            let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
            match fitted.forecast(&history, &leads) {
                Ok(points) => assert!(points.iter().all(|y| y.abs() < 3700.0), "{points:?}"),
                // From 40 values on, the spike is no longer among the lags.
                Err(error) => assert!(error == skip && length < 40, "{kind}, {length}: {error}"),
            }
        }
    }
}
