//! The regressions against statsmodels and scikit-learn, and on degenerate inputs.

use std::collections::HashMap;

use itertools::Itertools;
use rand::RngExt;
use serde::Deserialize;
use serde_json::{Value, json};

use super::direct::RegressionSettings;
use super::inputs::InputEncoder;
use super::regressor::RegressionSample;
use crate::Result;
use crate::data::{Frequency, History, Lead, Predictor};
use crate::models::regression::elastic_net::build_expanding_folds;
use crate::models::{Catalogue, Context, FitError, Model, Training};
use crate::numerics::optimisation::elastic_net::ValidationFold;
use crate::numerics::random::create_rng;

const KINDS: [&str; 6] = ["autoreg", "ols", "elastic_net", "factor_ar", "random_forest", "gbm"];
const GAP: f64 = f64::NAN;

#[derive(Deserialize)]
struct Fixture {
    growth: Vec<f64>,
    trend: Vec<f64>,
    predictors: Vec<Vec<f64>>,
    forecasts: HashMap<String, Vec<f64>>,
}

fn load_fixture() -> Fixture {
    serde_json::from_str(include_str!("../../../tests/fixtures/regressions.json")).unwrap()
}

fn build_model(kind: &str, settings: &Value) -> Result<Box<dyn Model>> {
    let context = Context::new(Frequency::Monthly, 12);
    Catalogue::default().get_kind(kind)?.build(settings.as_object().unwrap(), &context)
}

fn build_history<'a>(values: &'a [f64], predictors: &'a [Vec<f64>], lags: usize) -> History<'a> {
    let names = ["a", "b", "c", "d", "e"].into_iter().cycle();
    let named =
        predictors.iter().zip(names).map(|(values, name)| Predictor::new(name, lags, values));
    History { predictors: named.collect(), ..History::from_values(values) }
}

fn fit_and_forecast(
    kind: &str,
    settings: Value,
    history: &History<'_>,
    leads: &[Lead],
) -> Result<Vec<f64>, FitError> {
    let model = build_model(kind, &settings).unwrap();
    model.fit(&Training::from_history(history.clone(), leads, 1))?.forecast(history, leads)
}

fn generate_noise(series: u64, length: usize) -> Vec<Vec<f64>> {
    let draw_series = |mut rng: crate::numerics::random::Rng| {
        (0..length).map(|_| rng.random_range(-1.0..1.0)).collect()
    };
    (0..series).map(|stream| draw_series(create_rng(7, stream))).collect()
}

fn build_one_step_sample(
    training: &Training<'_>,
    lags: usize,
    reduction: Value,
) -> (InputEncoder, RegressionSample) {
    let reduction = serde_json::from_value(reduction).unwrap();
    let regression = RegressionSettings { reduction, ..RegressionSettings::from_lags(lags) };
    let training = Training { leads: &[Lead::from_step(1)], ..training.clone() };
    let (layout, sample) =
        regression.build_first_sample(&super::ols::LeastSquares, &training).unwrap();
    ((*layout.encoder).clone(), sample)
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    let is_close = actual.iter().zip_eq(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_close, "{actual:?} against {expected:?}");
}

#[test]
fn forecasts_match_statsmodels_and_scikit_learn() {
    let Fixture { growth, trend, predictors, forecasts } = load_fixture();
    let panel = build_history(&growth, &predictors, 2);
    for (kind, history, name, tolerance) in [
        ("autoreg", &History::from_values(&growth), "autoreg of growth", 1e-10),
        ("autoreg", &History::from_values(&trend), "autoreg of trend", 1e-10),
        ("elastic_net", &History::from_values(&trend), "elastic_net of trend", 1e-7),
        ("elastic_net", &panel, "elastic_net", 1e-5),
        ("ols", &panel, "ols", 1e-10),
        ("factor_ar", &panel, "factor_ar", 1e-9),
    ] {
        let actual =
            fit_and_forecast(kind, json!({}), history, &[1, 3, 12].map(Lead::from_step)).unwrap();
        assert_close(&actual, &forecasts[name], tolerance);
    }
}

#[test]
fn forecasts_are_invariant_to_units_and_other_leads() {
    let Fixture { growth, predictors, .. } = load_fixture();
    let rescale = |values: &Vec<f64>| values.iter().map(|x| 1e-9 * (x + 50.0)).collect_vec();
    let (small, others) = (rescale(&growth), predictors.iter().map(rescale).collect_vec());
    let (panel, leads) = (build_history(&growth, &predictors, 1), [1, 3].map(Lead::from_step));
    for kind in KINDS {
        let both = fit_and_forecast(kind, json!({}), &panel, &leads).unwrap();
        assert_eq!(fit_and_forecast(kind, json!({}), &panel, &leads[1..]).unwrap(), both[1..]);
        let rescaled =
            fit_and_forecast(kind, json!({}), &build_history(&small, &others, 1), &leads).unwrap();
        assert_close(&rescaled, &rescale(&both), 1e-15);
    }
}

#[test]
fn a_history_of_any_length_gives_a_finite_forecast_or_a_skip() {
    let Fixture { growth, predictors, .. } = load_fixture();
    let panel = build_history(&growth, &predictors, 1);
    for (kind, length) in KINDS.into_iter().cartesian_product(1..70) {
        // `ols` needs 38 rows for its 19 coefficients, after 11 lags and before 12 steps.
        let min_length = if kind == "ols" { 61 } else { 45 };
        match fit_and_forecast(
            kind,
            json!({}),
            &panel.truncate_to(length),
            &[1, 12].map(Lead::from_step),
        ) {
            Ok(actual) => assert!(actual.iter().all(|value| value.is_finite())),
            Err(error) => assert!(matches!(error, FitError::Skipped(_)) && length < min_length),
        }
    }
    let five = History::from_values(&growth[..5]);
    assert!(fit_and_forecast("autoreg", json!({}), &five, &[Lead::from_step(1)]).is_ok());
    assert_eq!(
        fit_and_forecast("ols", json!({}), &five, &[Lead::from_step(1)]),
        Err(FitError::too_short(38))
    );
}

#[test]
fn every_model_forecasts_a_constant_history_exactly() {
    for kind in KINDS {
        assert_eq!(
            fit_and_forecast(
                kind,
                json!({}),
                &History::from_values(&[0.1; 9]),
                &[Lead::from_step(2)]
            ),
            Ok(vec![0.1])
        );
    }
}

#[test]
fn a_linear_trend_is_extrapolated_despite_collinear_lags() {
    let line = (0..100).map(|t| 1e6 + f64::from(t)).collect_vec();
    let sum = Lead { first_step: 1, last_step: 3, is_averaged: false };
    let leads = [Lead::from_step(2), sum, Lead { is_averaged: true, ..sum }];
    for kind in ["autoreg", "ols"] {
        let actual =
            fit_and_forecast(kind, json!({}), &History::from_values(&line), &leads).unwrap();
        assert_close(&actual, &[1e6 + 101.0, 3e6 + 303.0, 1e6 + 101.0], 1e-6);
    }
}

#[test]
fn a_pooled_fit_is_one_regression_whose_rows_are_in_date_order() {
    let drivers = generate_noise(2, 40);
    let build_target = |x: &Vec<f64>| (0..40).map(|t| 5.0 + 2.0 * x[(t + 39) % 40]).collect_vec();
    let targets = drivers.iter().map(build_target).collect_vec();
    let mut members = [0, 1].map(|m| build_history(&targets[m], &drivers[m..=m], 1)).to_vec();
    members[1].start += 10;
    let leads = [Lead::from_step(1)];
    let training = Training { members, leads: &leads, validation: None, seed: 0 };
    let (_, sample) = build_one_step_sample(&training, 0, json!({ "factors": 0 }));
    assert!(sample.periods.is_sorted() && sample.y.len() == 78);
    let model = build_model("ols", &json!({ "lags": 0 })).unwrap();
    let actual = model.fit(&training).unwrap().forecast(&training.members[1], &leads).unwrap();
    assert_close(&actual, &[5.0 + 2.0 * drivers[1][39]], 1e-12);
}

#[test]
fn folds_of_a_panel_keep_a_period_together_and_leave_a_gap() {
    let periods = (0..9).flat_map(|period| [period; 2]).collect_vec();
    let build_fold =
        |training_row_count, test_rows| ValidationFold { training_row_count, test_rows };
    let expected = [build_fold(4, 6..10), build_fold(8, 10..14), build_fold(12, 14..18)];
    assert_eq!(build_expanding_folds(&periods, 3, 1), expected);
    assert_eq!(build_expanding_folds(&periods, 3, 5), [build_fold(4, 14..18)]);
}

#[test]
fn a_late_predictor_shortens_the_sample_only_among_few_predictors() {
    let mut series = generate_noise(21, 100);
    series[1][..60].fill(GAP);
    series[2][95..].fill(GAP);
    for (count, rows) in [(5, 39), (20, 99)] {
        let training =
            Training::from_history(build_history(&series[0], &series[1..=count], 1), &[], 0);
        let (_, sample) = build_one_step_sample(&training, 1, json!({ "factors": 0 }));
        assert_eq!(sample.x.shape(), (rows, count + 1));
        assert!(sample.x.iter().all(|value| value.is_finite()));
    }
}

#[test]
fn an_empty_predictor_causes_a_skip_only_among_few_predictors() {
    let mut series = generate_noise(21, 100);
    series[2].fill(GAP);
    let forecast_with = |kind, predictors| {
        fit_and_forecast(
            kind,
            json!({}),
            &build_history(&series[0], predictors, 1),
            &[Lead::from_step(1)],
        )
    };
    let others = [&series[1..2], &series[3..]].concat();
    for kind in ["ols", "elastic_net", "factor_ar"] {
        let skip = FitError::Skipped("predictor `b` has too few values".into());
        assert_eq!(forecast_with(kind, &series[1..6]), Err(skip));
        assert_close(
            &forecast_with(kind, &series[1..]).unwrap(),
            &forecast_with(kind, &others).unwrap(),
            1e-9,
        );
    }
}

#[test]
fn the_selector_keeps_informative_predictors_and_drops_sparse_ones() {
    let mut series = generate_noise(20, 200);
    let driven = (0..199).map(|t| series[1][t] + series[2][t] + series[3][t]);
    let target = [0.0].into_iter().chain(driven).collect_vec();
    series[3][..30].fill(GAP);
    let training = Training::from_history(build_history(&target, &series, 1), &[], 0);
    let select = json!({ "factors": 0, "select": { "correlated": 8, "keep": 2, "trees": 50 } });
    let (inputs, sample) = build_one_step_sample(&training, 4, select);
    assert_eq!(inputs.series.iter().map(|input| &input.name).collect_vec(), ["b", "c"]);
    assert_eq!((sample.x.shape(), sample.target_lag_count), ((199, 2), 0));
}

#[test]
fn validation_periods_change_no_bit_of_scalers_selector_or_factors() {
    let mut series = generate_noise(12, 100);
    series[4][78..82].fill(GAP);
    let corrupt_validation = |values: &Vec<f64>| [&values[..80], &[1e6; 20]].concat();
    let select = json!({ "factors": 2, "select": { "correlated": 8, "keep": 5, "trees": 20 } });
    let describe_encoder = |series: &[Vec<f64>]| {
        let full_training =
            Training::from_history(build_history(&series[0], &series[1..], 1), &[], 0);
        let training = Training { validation: Some(20), ..full_training };
        format!("{:?}", build_one_step_sample(&training, 1, select.clone()).0)
    };
    assert_eq!(
        describe_encoder(&series),
        describe_encoder(&series.iter().map(corrupt_validation).collect_vec())
    );
}

#[test]
fn a_fit_forecasts_from_the_latest_values_of_a_longer_history() {
    let wave = (0..90).map(|t| (0.7 * f64::from(t)).sin()).collect_vec();
    let leads = [Lead::from_step(3)];
    for kind in ["autoreg", "ols"] {
        let model = build_model(kind, &json!({})).unwrap();
        let fit = model
            .fit(&Training::from_history(History::from_values(&wave[..60]), &leads, 0))
            .unwrap();
        assert_close(
            &fit.forecast(&History::from_values(&wave[..87]), &leads).unwrap(),
            &wave[89..],
            1e-9,
        );
    }
}

#[test]
fn invalid_settings_and_too_many_inputs_are_rejected_with_their_values() {
    for (settings, expected_message) in [
        (json!({ "select": { "correlated": 5, "keep": 9 } }), "`select.keep` is 9"),
        (json!({ "select": { "kep": 9 } }), "unknown field `kep`"),
        (json!({ "l1_ratio": 0.0 }), "`l1_ratio` is 0.0"),
    ] {
        let error = build_model("elastic_net", &settings).err().unwrap().to_string();
        assert!(error.contains(expected_message), "{error}");
    }
    let series = generate_noise(6, 50);
    let wide = build_history(&series[0], &series[1..], 1_000);
    let error =
        fit_and_forecast("elastic_net", json!({}), &wide, &[Lead::from_step(1)]).unwrap_err();
    assert!(error.to_string().contains("5012 lagged inputs"), "{error}");
}

#[test]
fn oversized_tree_ensembles_fail_and_name_the_setting_to_reduce() {
    let long = &generate_noise(1, 3_000)[0];
    let (wide, next) = (generate_noise(3, 800), [Lead::from_step(1)]);
    let many = json!({"trees": 20_000, "min_leaf": 1});
    let forest = fit_and_forecast("random_forest", many, &History::from_values(long), &next);
    assert!(forest.unwrap_err().to_string().contains("reduce `trees`"));
    let boosting = fit_and_forecast(
        "gbm",
        json!({"leaves": 255}),
        &build_history(&long[..800], &wide, 700),
        &next,
    );
    assert!(boosting.unwrap_err().to_string().contains("reduce `leaves`"));
    let error = build_model("gbm", &json!({"leaves": 256})).err().unwrap();
    assert_eq!(error.to_string(), "`leaves` is 256, and must be from 2 to 255");
}
