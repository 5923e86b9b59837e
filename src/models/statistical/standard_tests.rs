//! Tests of `theta`, `ces`, `mstl`, `croston` and `tsb` against statsforecast and R.

use itertools::Itertools;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::ces::{CesEstimate, CesForm};
use super::mstl::LoessDecomposition;
use super::seasonal::Decomposition;
use super::tests::{
    FixtureSeries, MaskedSeries, assert_close, build_model, fit_and_forecast, forecast_history,
    forecast_normal_path, list_deviations, load_fixture, load_series,
};
use super::theta::{ThetaEstimate, fit_line};
use crate::data::{History, Lead};
use crate::models::{DistributionRequest, Training};
use crate::numerics::statistics::moments::{Scaler, compute_mean};

/// A fit by statsforecast. `parameters` are in the order of our estimates.
#[derive(Deserialize)]
struct ReferenceFit {
    series: String,
    kind: String,
    settings: Value,
    parameters: Vec<f64>,
    forecasts: Vec<f64>,
}

fn load_part<T: DeserializeOwned>(part: &str) -> T {
    let text = include_str!("../../../tests/fixtures/standard_models.json");
    T::deserialize(&serde_json::from_str::<Value>(text).unwrap()[part]).unwrap()
}

fn list_fits(kind: &str) -> Vec<ReferenceFit> {
    load_part::<Vec<ReferenceFit>>("fits").into_iter().filter(|fit| fit.kind == kind).collect()
}

#[test]
fn at_fixed_parameters_theta_matches_statsforecast() {
    for fit in list_fits("theta").into_iter().filter(|fit| fit.settings["season"] == 1) {
        let values = load_series(&fit.series).values;
        let line = (fit.settings["variant"] == "standard").then(|| fit_line(&values));
        let scaler = Scaler { mean: 0.0, deviation: 1.0 };
        let estimate = ThetaEstimate { line, parameters: fit.parameters, scaler };
        let points = forecast_normal_path(&estimate, &values, 18).points;
        assert_close(&points, &fit.forecasts, 1e-8, &fit.series);
    }
}

/// The two backcast their initial states slightly differently.
#[test]
fn every_form_of_ces_matches_statsforecast_at_its_parameters_and_fits_at_least_as_well() {
    for fit in list_fits("ces") {
        let FixtureSeries { season, values, .. } = load_series(&fit.series);
        let form = CesForm::deserialize(&fit.settings["seasonality"]).unwrap();
        let estimate =
            CesEstimate { form, season, parameters: fit.parameters, magnitude: 1.0, aicc: 0.0 };
        let points = forecast_normal_path(&estimate, &values, 18).points;
        assert_close(&points, &fit.forecasts, 1e-3, &format!("{}, {form:?}", fit.series));

        // The likelihood has several maxima, so the estimates are compared by their errors.
        let reference = list_deviations(&forecast_normal_path(&estimate, &values, 1))[0];
        let fitted =
            forecast_history("ces", fit.settings, &History::from_values(&values)).unwrap().1;
        let actual = list_deviations(&fitted)[0];
        assert!(actual < 1.001 * reference, "{form:?}: deviation {actual} against {reference}");
    }
}

#[test]
fn the_estimate_of_theta_forecasts_like_that_of_statsforecast() {
    for fit in list_fits("theta") {
        let values = load_series(&fit.series).values;
        let (detail, points) = fit_and_forecast("theta", fit.settings, &values).unwrap();
        assert_close(&points, &fit.forecasts, 0.01, &format!("{}, {detail}", fit.series));
    }
}

#[test]
fn the_seasonal_component_of_mstl_matches_r_and_repeats_its_last_cycle() {
    #[derive(Deserialize)]
    struct MstlCase {
        values: Vec<f64>,
        seasonal: Vec<f64>,
    }
    let MstlCase { values, seasonal } = load_fixture("mstl").remove(0);
    let decomposition = LoessDecomposition { periods: vec![24, 168] };
    let component = decomposition.compute_component(&values, 168).unwrap();
    assert_close(&component[values.len() - 168..values.len()], &seasonal, 1e-8, "last week");
    // The daily component continues from its last day, so only that day repeats exactly.
    assert_close(&component[values.len() + 144..], &seasonal[144..], 1e-8, "a week later");
}

#[test]
fn croston_and_tsb_match_statsforecast_and_skip_missing_periods() {
    let demand: Vec<f64> = load_part("demand");
    let series = MaskedSeries::new(&[&demand[..20], &[f64::NAN; 6], &demand[20..]].concat());
    for fit in list_fits("croston").into_iter().chain(list_fits("tsb")) {
        for history in [History::from_values(&demand), series.build_history()] {
            let (detail, forecast) =
                forecast_history(&fit.kind, fit.settings.clone(), &history).unwrap();
            assert_close(&forecast.points, &fit.forecasts, 1e-6, &detail);
        }
    }
}

#[test]
fn intermittent_demand_has_whole_quantiles_and_paths_with_the_forecast_mean() {
    let demand: Vec<f64> = load_part("demand");
    let history = History::from_values(&demand);
    for kind in ["croston", "tsb"] {
        let quantiles = forecast_history(kind, json!({}), &history).unwrap().1.list_quantiles();
        let quantiles = quantiles.unwrap()[0];
        assert!(quantiles.iter().all(|it| it.fract() == 0.0), "{quantiles:?}");
        assert!(quantiles[0] == 0.0 && quantiles[quantiles.len() - 1] > 1.0, "{quantiles:?}");

        let leads = [Lead { first_step: 1, last_step: 12, is_averaged: false }];
        let model = build_model(kind, json!({})).unwrap();
        let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
        let request = DistributionRequest::Paths { seed: 1 };
        let forecast = fitted.make_forecast(&history, &leads, request).unwrap();
        let sums = forecast.clone().into_paths(0).unwrap().into_iter().flatten().collect_vec();
        assert_close(&[compute_mean(&sums)], &forecast.points, 0.05, kind);

        let no_demand =
            forecast_history(kind, json!({}), &History::from_values(&[0.0; 9])).unwrap().1;
        assert!(no_demand.list_quantiles().unwrap().concat().iter().all(|&it| it == 0.0));
        assert_eq!(no_demand.points[0], 0.0);
    }
}
