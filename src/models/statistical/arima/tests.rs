use itertools::Itertools;
use serde::Deserialize;
use serde_json::json;

use super::conditional::ConditionalArma;
use super::exact::ExactArma;
use super::missing::LevelArima;
use super::*;
use crate::data::Predictor;
use crate::models::statistical::path::PathModel;
use crate::models::statistical::tests::{
    FixtureSeries, MaskedSeries, assert_close, build_model, compute_rmse, draw_normals,
    fit_and_forecast, forecast_history, forecast_normal_path, list_deviations, load_fixture,
    load_series, mask_values,
};
use crate::numerics::optimisation::likelihood::{Residuals, compute_deviance, compute_variance_at};
use crate::numerics::statistics::differencing::difference;
use crate::numerics::statistics::moments::Scaler;

#[derive(Deserialize)]
struct ArimaCase {
    series: String,
    order: [usize; 3],
    seasonal_order: [usize; 3],
    constant: bool,
    coefficients: Vec<f64>,
    log_likelihood: f64,
    aicc: f64,
    conditional_variance: f64,
    forecasts: Vec<f64>,
    deviations: Vec<f64>,
    missing: Vec<usize>,
}

impl ArimaCase {
    fn build_arima(&self) -> (Arima, Vec<f64>) {
        let FixtureSeries { season, values, .. } = load_series(&self.series);
        let model = Arima {
            season: SeasonSetting::Whole(season),
            max_order: [0; 3],
            max_seasonal_order: [0; 3],
            order: Some(self.order),
            seasonal_order: Some(self.seasonal_order),
            constant: Some(self.constant),
        };
        (model, mask_values(&values, self.missing.iter().copied()))
    }

    /// Converts R's coefficients: its autoregressive signs are reversed, and its drift is per
    /// period.
    fn convert_parameters(&self, order: ArimaOrder) -> Vec<f64> {
        let signs = order.degrees.into_iter().zip([-1.0, 1.0, -1.0, 1.0]);
        let periods = order.differences.list_lags(order.season).product::<usize>() as f64;
        let factors = signs.flat_map(|(degree, sign)| vec![sign; degree]).chain([periods]);
        self.coefficients.iter().zip(factors).map(|(a, b)| a * b).collect()
    }
}

#[test]
fn at_fixed_coefficients_the_likelihoods_forecasts_and_intervals_match_r() {
    for case in load_fixture::<ArimaCase>("arima") {
        let (model, history) = case.build_arima();
        let order =
            model.build_specification(model.season.get_shortest()).get_fixed_order().unwrap();
        let (name, parameters) = (order.to_string(), case.convert_parameters(order));
        let scaler = Scaler { mean: 0.0, deviation: 1.0 };
        let levels = LevelArima::new(order, scaler, &history);
        let deviance = compute_deviance(compute_variance_at(&levels, &parameters), levels.count());
        assert_close(&[-deviance / 2.0], &[case.log_likelihood], 1e-7, &name);

        if case.missing.is_empty() {
            let lags = order.differences.list_lags(order.season);
            let values = &lags.fold(history.clone(), |y, lag| difference(&y, lag));
            let exact = compute_variance_at(&ExactArma { order, values }, &parameters);
            let deviance = compute_deviance(exact, values.len());
            assert_close(&[-deviance / 2.0], &[case.log_likelihood], 1e-7, &name);
            let conditional = compute_variance_at(&ConditionalArma { order, values }, &parameters);
            assert_close(&[conditional], &[case.conditional_variance], 1e-10, &name);
        }

        let estimate =
            ArimaEstimate { order, parameters, scaler, aicc: case.aicc, regressor_count: 0 };
        let forecast = forecast_normal_path(&estimate, &history, 18);
        assert_close(&forecast.points, &case.forecasts, 1e-7, &name);
        assert_close(list_deviations(&forecast), &case.deviations, 1e-4, &name);
    }
}

#[test]
fn at_a_fixed_order_the_estimate_matches_r() {
    for case in load_fixture::<ArimaCase>("arima") {
        let (model, values) = case.build_arima();
        let specification = model.build_specification(model.season.get_shortest());
        let estimate = specification.estimate_best(&values, &[]).unwrap();
        let name = estimate.get_detail();
        assert!((estimate.aicc - case.aicc).abs() < 0.01, "{name}: {}", estimate.aicc);
        assert_close(
            &forecast_normal_path(&estimate, &values, 18).points,
            &case.forecasts,
            2e-3,
            &name,
        );
    }
}

#[test]
fn a_missing_value_in_the_first_cycle_is_estimated_from_the_later_ones() {
    let settings = json!({ "order": [0, 0, 0], "seasonal_order": [0, 1, 0], "constant": false });
    let values = load_series("deaths").values;
    let forecast_with_gaps = |missing: &[usize]| {
        let series = MaskedSeries::new(&mask_values(&values, missing.iter().copied()));
        forecast_history("arima", settings.clone(), &series.build_history()).unwrap().1
    };
    // The July of every year but the third is missing, so it alone determines the forecast.
    let forecast = forecast_with_gaps(&[6, 18, 42, 54, 66]);
    assert_close(&forecast.points[6..7], &values[30..31], 1e-4, "July");
    let deviations = list_deviations(&forecast);
    assert_close(&deviations[6..7], &[2.0 * deviations[0]], 1e-3, "four years of innovations");
}

#[derive(Deserialize)]
struct RegressionCase {
    values: Vec<f64>,
    missing: Vec<usize>,
    predictors: Vec<Vec<f64>>,
    order: [usize; 3],
    seasonal_order: [usize; 3],
    constant: bool,
    forecasts: Vec<f64>,
    deviations: Vec<f64>,
}

fn build_known<'a>(name: &'a str, values: &'a [f64], length: usize) -> Predictor<'a> {
    Predictor { known_values: Some(values), ..Predictor::new(name, 1, &values[..length]) }
}

#[test]
fn a_regression_on_known_predictors_matches_r() {
    for case in load_fixture::<RegressionCase>("regression") {
        let series = MaskedSeries::new(&mask_values(&case.values, case.missing));
        let predictors = ["petrol", "law"].iter().zip(&case.predictors);
        let predictors = predictors.map(|(name, it)| build_known(name, it, case.values.len()));
        let history = History { predictors: predictors.collect(), ..series.build_history() };
        let settings = json!({
            "order": case.order, "seasonal_order": case.seasonal_order, "constant": case.constant,
        });
        let (detail, forecast) = forecast_history("arima", settings, &history).unwrap();
        assert!(detail.ends_with("; predictors petrol, law"), "{detail}");
        assert_close(&forecast.points, &case.forecasts, 1e-3, &detail);
        assert_close(list_deviations(&forecast), &case.deviations, 5e-3, &detail);
    }
}

#[test]
fn among_hundreds_of_predictors_only_the_leading_one_is_selected() {
    let length = 300;
    let mut columns = (0..200).map(|seed| draw_normals(seed, length)).collect_vec();
    // An unrelated predictor shares an outlier with the target.
    let mut values = draw_normals(999, length).iter().map(|noise| 0.2 * noise).collect_vec();
    (2..length).for_each(|t| values[t] += columns[7][t - 2]);
    (values[100], columns[3][99]) = (values[100] + 8.0, 100.0);
    let names = (0..columns.len()).map(|index| format!("x{index}")).collect_vec();
    let predictors = names.iter().zip(&columns).map(|(name, it)| Predictor::new(name, 1, it));
    let mut history = History { predictors: predictors.collect(), ..History::from_values(&values) };
    let (detail, forecast) = forecast_history("arima", json!({}), &history).unwrap();
    assert!(detail.ends_with("; predictors x7 (lag 2)"), "{detail}");
    assert!(compute_rmse(&forecast.points[..2], &columns[7][length - 2..]) < 0.2);
    // From step 3 the predictor is itself a forecast.
    let deviations = list_deviations(&forecast);
    assert!(deviations[2] > 1.7 * deviations[1], "{deviations:?}");

    history.predictors.remove(7);
    let (detail, forecast) = forecast_history("arima", json!({}), &history).unwrap();
    let (plain_detail, plain_points) = fit_and_forecast("arima", json!({}), &values).unwrap();
    assert_eq!(detail, format!("{plain_detail}; no predictor selected"));
    assert_eq!(forecast.points, plain_points);
}

#[test]
fn a_known_predictor_combines_with_a_decomposition_and_with_an_exact_fit() {
    let (length, noise) = (260, draw_normals(1, 278));
    let flags = draw_normals(2, 278).iter().map(|&z| f64::from(z > 1.0)).collect_vec();
    for (amplitude, deviation) in [(10.0, 1.0), (0.0, 0.0)] {
        let get_mean = |t: usize| {
            50.0 + amplitude * (std::f64::consts::TAU * t as f64 / 52.0).sin() + 20.0 * flags[t]
        };
        let values = (0..length).map(|t| get_mean(t) + deviation * noise[t]).collect_vec();
        let predictors = vec![build_known("promotion", &flags, length)];
        let history = History { predictors, ..History::from_values(&values) };
        let (detail, forecast) =
            forecast_history("arima", json!({ "season": [52] }), &history).unwrap();
        let error = compute_rmse(&forecast.points, &(length..278).map(get_mean).collect_vec());
        assert!(error < 0.6 * deviation + 1e-9, "{detail}: {error}");
    }
}

#[test]
fn the_selected_orders_match_r() {
    for FixtureSeries { season, values, arima, .. } in load_fixture("series") {
        assert_eq!(
            fit_and_forecast("arima", json!({ "season": season }), &values).unwrap().0,
            arima
        );
    }
}

#[test]
fn the_search_respects_the_maximum_orders() {
    let settings = json!({ "max_order": [1, 0, 0], "max_seasonal_order": [0, 0, 0] });
    assert_eq!(
        fit_and_forecast("arima", settings, &load_series("air").values).unwrap().0,
        "ARIMA(1,0,0) with mean"
    );
}

#[test]
fn a_fixed_order_is_skipped_on_too_short_a_history() {
    let airline = json!({ "order": [0, 1, 1], "seasonal_order": [0, 1, 1] });
    let values = load_series("air").values;
    assert_eq!(
        fit_and_forecast("arima", airline.clone(), &values[..30]),
        Err(FitError::too_short(31))
    );
    assert_eq!(
        fit_and_forecast("arima", airline, &values[..31]).unwrap().0,
        "ARIMA(0,1,1)(0,1,1)[12]"
    );
}

#[test]
fn invalid_settings_are_rejected() {
    for (settings, message) in [
        (json!({ "order": [13, 0, 0] }), "`order` must be at most [12, 2, 12]; got [13, 0, 0]"),
        (json!({ "season": 0 }), "`season` is 0"),
        (json!({ "season": 1, "seasonal_order": [1, 0, 0] }), "at least 2"),
        (json!({ "season": [24, 1.5] }), "`season` is 1.5"),
        (json!({ "season": "daily" }), "a number or a list of numbers"),
        (json!({ "season": 168, "seasonal_order": [1, 0, 0] }), "at most 60; got 168"),
        (json!({ "order": [0, 2, 0], "constant": true }), "at most 1 difference"),
    ] {
        let error = build_model("arima", settings).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
