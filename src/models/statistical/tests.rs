//! Properties that the statistical models share, and the helpers of their tests.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::gaps::interpolate_gaps;
use super::path::{PathModel, build_path_request};
use crate::Result;
use crate::data::{Frequency, History, Lead, ValueStatus};
use crate::models::{
    Catalogue, Context, Distribution, DistributionRequest, FitError, Forecast, Model, Training,
};
use crate::numerics::random;
use crate::numerics::statistics::moments::{compute_deviation, compute_magnitude};
use crate::numerics::statistics::{decomposition, kpss};

const KINDS: [&str; 2] = ["arima", "ets"];
/// The kinds that estimate a season.
const SEASONAL_KINDS: [&str; 5] = ["arima", "ets", "theta", "ces", "mstl"];
const MARGINALS: DistributionRequest = DistributionRequest::Marginals { seed: 1 };
const STEP_COUNT: usize = 18;
const PATTERN: [f64; 12] = [3.0, 1.0, 4.0, 1.0, 5.0, 9.0, 2.0, 6.0, 5.0, 3.0, 5.0, 8.0];

/// One of R's example series, with R's statistics and selected models.
#[derive(Deserialize)]
pub(in crate::models) struct FixtureSeries {
    pub(super) name: String,
    pub(super) season: usize,
    pub(in crate::models) values: Vec<f64>,
    strength: Vec<f64>,
    kpss: f64,
    pub(super) arima: String,
    pub(super) ets: String,
}

pub(in crate::models) fn load_fixture<T: DeserializeOwned>(part: &str) -> Vec<T> {
    let text = include_str!("../../../tests/fixtures/classical.json");
    Vec::deserialize(&serde_json::from_str::<Value>(text).unwrap()[part]).unwrap()
}

pub(in crate::models) fn load_series(name: &str) -> FixtureSeries {
    load_fixture::<FixtureSeries>("series").into_iter().find(|series| series.name == name).unwrap()
}

pub(in crate::models) fn list_leads(steps: usize) -> Vec<Lead> {
    (1..=steps).map(Lead::from_step).collect()
}

pub(in crate::models) fn build_model(kind: &str, settings: Value) -> Result<Box<dyn Model>> {
    let context = Context::new(Frequency::Monthly, STEP_COUNT);
    Catalogue::default().get_kind(kind)?.build(settings.as_object().unwrap(), &context)
}

/// The specification chosen for `values`, and its forecasts.
pub(in crate::models) fn fit_and_forecast(
    kind: &str,
    settings: Value,
    values: &[f64],
) -> Result<(String, Vec<f64>), FitError> {
    let (model, history, leads) = (
        build_model(kind, settings).unwrap(),
        History::from_values(values),
        list_leads(STEP_COUNT),
    );
    let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0))?;
    Ok((fitted.get_detail(), fitted.forecast(&history, &leads)?))
}

/// The specification chosen for `history`, and its forecasts with their marginal distributions.
pub(in crate::models) fn forecast_history(
    kind: &str,
    settings: Value,
    history: &History<'_>,
) -> Result<(String, Forecast), FitError> {
    let (model, leads) = (build_model(kind, settings).unwrap(), list_leads(STEP_COUNT));
    let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0))?;
    Ok((fitted.get_detail(), fitted.make_forecast(history, &leads, MARGINALS)?))
}

pub(super) fn forecast_normal_path(
    model: &dyn PathModel,
    values: &[f64],
    step_count: usize,
) -> Forecast {
    let leads = list_leads(step_count);
    let path = model.forecast_path(values, build_path_request(&leads, MARGINALS)).unwrap();
    path.select_leads(&leads, MARGINALS)
}

#[track_caller]
pub(in crate::models) fn list_deviations(forecast: &Forecast) -> &[f64] {
    match &forecast.distribution {
        Some(Distribution::Normal(deviations)) => deviations,
        other => panic!("expected normal marginals; got {other:?}"),
    }
}

pub(in crate::models) fn draw_normals(seed: u64, count: usize) -> Vec<f64> {
    random::create_rng(seed, 0).sample_iter(StandardNormal).take(count).collect()
}

pub(in crate::models) fn compute_rmse(actual: &[f64], expected: &[f64]) -> f64 {
    let squares = actual.iter().zip_eq(expected).map(|(a, b)| (a - b).powi(2));
    (squares.sum::<f64>() / actual.len() as f64).sqrt()
}

/// `values` with NaN at the `missing` indices.
pub(in crate::models) fn mask_values(
    values: &[f64],
    missing: impl IntoIterator<Item = usize>,
) -> Vec<f64> {
    let mut masked = values.to_vec();
    missing.into_iter().for_each(|index| masked[index] = f64::NAN);
    masked
}

/// The parts of a history with gaps.
pub(in crate::models) struct MaskedSeries {
    filled: Vec<f64>,
    statuses: Vec<ValueStatus>,
}

impl MaskedSeries {
    pub(in crate::models) fn new(masked: &[f64]) -> Self {
        let get_status =
            |y: &f64| if y.is_nan() { ValueStatus::Interpolated } else { ValueStatus::Observed };
        let filled = interpolate_gaps(masked).into_owned();
        Self { filled, statuses: masked.iter().map(get_status).collect() }
    }

    pub(in crate::models) fn build_history(&self) -> History<'_> {
        History { statuses: Some(&self.statuses), ..History::from_values(&self.filled) }
    }
}

/// Checks agreement within `tolerance` times the largest expected magnitude.
#[track_caller]
pub(in crate::models) fn assert_close(
    actual: &[f64],
    expected: &[f64],
    tolerance: f64,
    case: &str,
) {
    let limit = tolerance * compute_magnitude(expected);
    let is_close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() <= limit);
    assert!(is_close && actual.len() == expected.len(), "{case}: {actual:?} is not {expected:?}");
}

#[test]
fn the_kpss_statistic_and_the_strengths_match_r() {
    for FixtureSeries { name, season, values, strength, kpss, .. } in load_fixture("series") {
        assert_close(&[kpss::compute_statistic(&values)], &[kpss], 1e-10, &name);
        let actual = decomposition::compute_strengths(&values, season);
        let actual: Vec<f64> = actual.iter().flat_map(|s| [s.trend, s.seasonal]).collect();
        assert_close(&actual, &strength, 1e-8, &name);
    }
}

#[test]
fn a_constant_history_is_forecast_exactly_and_a_short_one_is_skipped() {
    for kind in SEASONAL_KINDS {
        assert_eq!(fit_and_forecast(kind, json!({}), &[7.0; 3]).unwrap().1, [7.0; STEP_COUNT]);
        assert_eq!(fit_and_forecast(kind, json!({}), &PATTERN[..4]), Err(FitError::too_short(5)));
    }
}

#[test]
fn exact_trends_and_seasonal_patterns_are_extrapolated() {
    for (kind, (slope, amplitude)) in
        itertools::iproduct!(KINDS, [(0.7, 0.0), (-0.7, 0.0), (0.0, 1.0), (0.7, 1.0)])
    {
        let get_value = |t: usize| 20.0 + slope * t as f64 + amplitude * PATTERN[t % 12];
        for length in [41, 200] {
            let all: Vec<f64> = (0..length + STEP_COUNT).map(get_value).collect();
            let (detail, forecasts) = fit_and_forecast(kind, json!({}), &all[..length]).unwrap();
            assert_close(&forecasts, &all[length..], 1e-7, &detail);
        }
    }
}

#[test]
fn forecasts_do_not_depend_on_the_units() {
    for (kind, name) in itertools::iproduct!(SEASONAL_KINDS, ["air", "sunspots", "users"]) {
        let values = load_series(name).values;
        let (detail, forecasts) = fit_and_forecast(kind, json!({}), &values).unwrap();
        for unit in [1e-250, 0.37, 1e250] {
            let convert = |values: &[f64]| values.iter().map(|y| y * unit).collect::<Vec<_>>();
            let other = fit_and_forecast(kind, json!({}), &convert(&values)).unwrap();
            assert_eq!(other.0, detail);
            assert_close(&other.1, &convert(&forecasts), 1e-6, &detail);
        }
    }
}

#[test]
fn irregular_histories_of_any_length_give_bounded_forecasts() {
    let shapes: [fn(usize, f64) -> f64; 6] = [
        |_, u| u - 0.5,
        |_, u| 1e12 + u,
        |t, u| if t == 0 || u < 0.1 { 1.0 } else { 0.0 },
        |t, u| if t == 3 { 1e9 } else { 5.0 + u },
        |t, _| if t < 3 { 1.0 } else { 2.0 },
        |t, u| PATTERN[t % 12] * (1.0 + u),
    ];
    let lengths = [5, 6, 9, 13, 23, 24, 25, 37, 151, 10_000];
    for (kind, (i, shape), length) in
        itertools::iproduct!(SEASONAL_KINDS, shapes.iter().enumerate(), lengths)
    {
        let mut rng = random::create_rng(i as u64, length as u64);
        let values: Vec<f64> = (0..length).map(|t| shape(t, rng.random())).collect();
        let (detail, forecasts) = fit_and_forecast(kind, json!({}), &values).unwrap();
        let is_bounded = forecasts.iter().all(|y| y.abs() < 5.0 * compute_magnitude(&values));
        assert!(is_bounded, "shape {i}, {length} values, {detail}: {forecasts:?}");
    }
}

/// A value that equals its forecast has zero innovation, so the rest of the path must not change.
#[test]
fn a_later_history_updates_the_states_and_keeps_the_parameters() {
    for (kind, name) in itertools::iproduct!(KINDS, ["air", "deaths", "nile"]) {
        let (model, leads, mut values) = (
            build_model(kind, json!({})).unwrap(),
            list_leads(STEP_COUNT),
            load_series(name).values,
        );
        let fitted =
            model.fit(&Training::from_history(History::from_values(&values), &leads, 0)).unwrap();
        let path = fitted.forecast(&History::from_values(&values), &leads).unwrap();
        values.extend(&path[..5]);
        let later = fitted.forecast(&History::from_values(&values), &leads).unwrap();
        assert_close(&later[..STEP_COUNT - 5], &path[5..], 1e-10, name);
        values.push(2.0 * path[5]);
        assert!(
            fitted.forecast(&History::from_values(&values), &leads).unwrap()[0] > 1.1 * path[6]
        );
    }
}

#[test]
fn a_missing_year_keeps_the_seasonal_pattern_whatever_fills_it() {
    let noise = draw_normals(3, 108);
    let get_mean = |t: usize| 100.0 + 10.0 * PATTERN[t % 12];
    let values = (0..108).map(|t| get_mean(t) + noise[t]).collect_vec();
    let expected = (108..108 + STEP_COUNT).map(get_mean).collect_vec();
    let kinds = SEASONAL_KINDS.into_iter().chain(["autoreg"]);
    for (kind, gap) in itertools::iproduct!(kinds, [74..86, 94..106]) {
        let mut series = MaskedSeries::new(&mask_values(&values, gap.clone()));
        let (detail, forecast) =
            forecast_history(kind, json!({}), &series.build_history()).unwrap();
        let error = compute_rmse(&forecast.points, &expected);
        assert!(error < 2.0, "{detail}, gap {gap:?}: RMSE {error}");
        series.filled[gap].fill(150.0);
        assert_eq!(forecast_history(kind, json!({}), &series.build_history()).unwrap().1, forecast);
    }
}

#[test]
fn random_gaps_give_bounded_forecasts_or_a_skip() {
    let kinds = SEASONAL_KINDS.into_iter().chain(["autoreg", "croston", "tsb"]);
    let seasons = [json!(12), json!([4, 26.5])];
    let cases = itertools::iproduct!(kinds, seasons, [6, 26, 70], [0.1, 0.5, 0.9]);
    for (seed, (kind, season, length, missing_share)) in (0..).zip(cases) {
        let mut rng = random::create_rng(seed, 1);
        let values = (0..length).map(|t| PATTERN[t % 12] + 2.0 * rng.random::<f64>()).collect_vec();
        let missing = (1..length - 1).filter(|_| rng.random_bool(missing_share));
        let series = MaskedSeries::new(&mask_values(&values, missing));
        let settings =
            if SEASONAL_KINDS.contains(&kind) { json!({ "season": season }) } else { json!({}) };
        match forecast_history(kind, settings, &series.build_history()) {
            Ok((detail, forecast)) => {
                let quantiles = forecast.list_quantiles().unwrap().concat();
                assert!(quantiles.iter().all(|it| it.is_finite()), "seed {seed}, {detail}");
                assert!(compute_magnitude(&forecast.points) < 100.0, "seed {seed}, {detail}");
            }
            Err(error) => {
                let is_sparse = length == 6 || missing_share == 0.9;
                assert!(is_sparse && matches!(error, FitError::Skipped(_)), "seed {seed}: {error}");
            }
        }
    }
}

#[test]
fn a_missing_value_and_its_prediction_give_ets_and_autoreg_the_same_forecasts() {
    for kind in ["ets", "autoreg", "theta"] {
        let (model, leads) = (build_model(kind, json!({})).unwrap(), list_leads(STEP_COUNT));
        let values = load_series("air").values;
        let history = History::from_values(&values);
        let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
        let later = [&values, &fitted.forecast(&history, &leads).unwrap()[..3], &[500.0]].concat();
        let series = MaskedSeries::new(&mask_values(&later, 144..147));
        let expected = fitted.forecast(&History::from_values(&later), &leads).unwrap();
        assert_close(
            &fitted.forecast(&series.build_history(), &leads).unwrap(),
            &expected,
            1e-10,
            kind,
        );
    }
}

#[test]
fn sample_paths_agree_with_the_marginals_of_steps_and_sums() {
    let leads = [(1, 1, false), (14, 14, false), (1, 14, false), (3, 6, true)]
        .map(|(first_step, last_step, is_averaged)| Lead { first_step, last_step, is_averaged });
    let kinds = SEASONAL_KINDS.into_iter().chain(["autoreg"]);
    for (kind, name) in itertools::iproduct!(kinds, ["air", "nile"]) {
        let (model, values) = (build_model(kind, json!({})).unwrap(), load_series(name).values);
        let history = History::from_values(&values);
        let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
        let make_forecast =
            |leads, request| fitted.make_forecast(&history, leads, request).unwrap();
        let joint = make_forecast(&leads[..], DistributionRequest::Paths { seed: 2 });
        assert_eq!(joint.points, fitted.forecast(&history, &leads).unwrap());
        let paths = joint.into_paths(0).unwrap();
        for (index, lead) in leads.iter().enumerate() {
            let quantiles = make_forecast(std::slice::from_ref(lead), MARGINALS).list_quantiles();
            let scores = crate::numerics::statistics::quantiles::NORMAL_SCORES;
            let expected = compute_deviation(&quantiles.unwrap()[0]) / compute_deviation(&scores);
            let actual = compute_deviation(&paths.iter().map(|path| path[index]).collect_vec());
            assert_close(&[actual], &[expected], 0.12, &format!("{kind}, {name}, {lead:?}"));
        }
    }
}

#[test]
fn the_deviations_of_an_autoregression_approach_those_of_its_process() {
    let mut values = draw_normals(4, 5_000);
    (1..values.len()).for_each(|t| values[t] += 0.8 * values[t - 1]);
    let expected = (1..=STEP_COUNT as i32).map(|h| ((1.0 - 0.64_f64.powi(h)) / 0.36).sqrt());
    let history = History::from_values(&values);
    let (detail, forecast) = forecast_history("autoreg", json!({}), &history).unwrap();
    assert_close(list_deviations(&forecast), &expected.collect_vec(), 0.05, &detail);
}
