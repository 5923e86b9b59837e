use serde::Deserialize;
use serde_json::json;

use super::estimate::EtsEstimate;
use super::parameters::MARGIN;
use super::smoothing::EtsFilter;
use super::*;
use crate::models::statistical::tests::{
    FixtureSeries, assert_close, build_model, fit_and_forecast, forecast_normal_path,
    list_deviations, load_fixture, load_series,
};
use crate::numerics::optimisation::likelihood::{
    compute_aicc_penalty, compute_deviance, compute_variance_at,
};
use crate::numerics::statistics::moments::Scaler;

#[derive(Deserialize)]
struct EtsCase {
    series: String,
    form: String,
    weights: Vec<f64>,
    states: Vec<f64>,
    aicc: f64,
    forecasts: Vec<f64>,
    deviations: Vec<f64>,
}

impl EtsCase {
    fn load_form_and_values(&self) -> (EtsForm, Vec<f64>) {
        let FixtureSeries { season, values, .. } = load_series(&self.series);
        (EtsForm::list_all(season).find(|form| form.to_string() == self.form).unwrap(), values)
    }

    /// Converts R's parameters, with β and γ as fractions of their upper bounds.
    fn convert_parameters(&self, form: EtsForm) -> Vec<f64> {
        let (mut weights, alpha) = (self.weights.clone(), self.weights[0]);
        let upper_bounds =
            [form.has_trend().then_some(alpha), form.has_season().then_some(1.0 - alpha)];
        for (weight, upper_bound) in weights[1..].iter_mut().zip(upper_bounds.into_iter().flatten())
        {
            *weight = (*weight - MARGIN) / (upper_bound - MARGIN);
        }
        [weights, self.states.clone()].concat()
    }
}

#[test]
fn at_fixed_parameters_the_likelihood_forecasts_and_intervals_of_every_form_match_r() {
    for case in load_fixture::<EtsCase>("ets") {
        let (form, values) = case.load_form_and_values();
        let (model, parameters) = (EtsFilter::new(form, &values), case.convert_parameters(form));
        let mut aicc = compute_deviance(compute_variance_at(&model, &parameters), values.len());
        aicc += compute_aicc_penalty(form.count_parameters(), values.len()).unwrap();
        if form.error == ErrorComponent::Multiplicative {
            aicc += 2.0 * values.iter().map(|y| y.ln()).sum::<f64>();
        }
        assert_close(&[aicc], &[case.aicc], 1e-9, &case.form);
        let scaler = Scaler { mean: 0.0, deviation: 1.0 };
        let estimate = EtsEstimate { form, parameters, scaler, aicc };
        let forecast = forecast_normal_path(&estimate, &values, 30);
        assert_close(&forecast.points[..case.forecasts.len()], &case.forecasts, 1e-9, &case.form);
        let step_count = match case.form.as_str() {
            // R's intervals share the fault of its forecasts.
            "ETS(M,Ad,M)" => continue,
            // Without a trend, R lets an error reach its own phase one step early.
            "ETS(A,N,A)" | "ETS(M,N,A)" => form.season - 1,
            _ => 30,
        };
        let deviations = &list_deviations(&forecast)[..step_count];
        assert_close(deviations, &case.deviations[..step_count], 1e-7, &case.form);
    }
}

/// R's simplex search often stops short of the maximum when there is a trend or a season.
#[test]
fn the_estimated_likelihood_is_at_least_that_of_r() {
    for case in load_fixture::<EtsCase>("ets") {
        let (form, values) = case.load_form_and_values();
        let excess = EtsSample::new(&values, form.error, form.season)
            .unwrap()
            .estimate_form(form)
            .unwrap()
            .aicc
            - case.aicc;
        assert!(
            excess < 0.01 && (form.has_trend() || form.has_season() || excess > -0.01),
            "{form}: {excess}"
        );
    }
}

#[test]
fn without_a_season_the_selected_form_matches_r() {
    for FixtureSeries { values, ets, .. } in
        load_fixture::<FixtureSeries>("series").iter().filter(|s| s.season == 1)
    {
        assert_eq!(&fit_and_forecast("ets", json!({ "season": 1 }), values).unwrap().0, ets);
    }
}

#[test]
fn zeros_allow_only_additive_forms_and_give_bounded_forecasts() {
    let values = [0.0, 0.0, 5.0, 0.0, 0.0, 0.0, 12.0, 0.0, 0.0, 3.0].repeat(12);
    let (detail, forecasts) = fit_and_forecast("ets", json!({}), &values).unwrap();
    assert!(!detail.contains('M'), "{detail}");
    assert!(forecasts.iter().all(|y| (0.0..12.0).contains(y)), "{forecasts:?}");
    assert_eq!(
        fit_and_forecast("ets", json!({ "error": "multiplicative" }), &values),
        Err(build_non_positive_error())
    );
}

#[test]
fn under_two_cycles_seasonal_forms_are_omitted_or_skipped_if_required() {
    let values = &load_series("deaths").values[..23];
    assert!(
        fit_and_forecast("ets", json!({}), values)
            .unwrap()
            .0
            .ends_with(",N); season 12 not used: under 2 cycles")
    );
    let seasonal = json!({ "seasonality": "additive" });
    assert_eq!(fit_and_forecast("ets", seasonal, values), Err(FitError::too_short(24)));
}

#[test]
fn settings_fix_the_form_and_inconsistent_ones_are_rejected() {
    let damped = json!({ "error": "additive", "trend": "damped", "seasonality": "none" });
    assert_eq!(
        fit_and_forecast("ets", damped, &load_series("air").values).unwrap().0,
        "ETS(A,Ad,N)"
    );
    for (settings, message) in [
        (json!({ "error": "additive", "seasonality": "multiplicative" }), "multiplicative `error`"),
        (json!({ "season": 1, "seasonality": "additive" }), "at least 2"),
    ] {
        let error = build_model("ets", settings).err().unwrap().to_string();
        assert!(error.contains(message), "{error}");
    }
}
