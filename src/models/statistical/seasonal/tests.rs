use std::f64::consts::TAU;

use itertools::{Itertools, iproduct};
use serde_json::json;

use crate::data::History;
use crate::models::Training;
use crate::models::statistical::tests::{
    MaskedSeries, assert_close, build_model, compute_rmse, draw_normals, fit_and_forecast,
    forecast_history, list_leads, mask_values,
};

const KINDS: [&str; 4] = ["ets", "arima", "theta", "ces"];

/// A daily peak, and a drop at weekends.
fn get_hourly_mean(t: usize) -> f64 {
    50.0 + 10.0 * (TAU * t as f64 / 24.0).sin() - if t % 168 >= 120 { 15.0 } else { 0.0 }
}

fn add_noise(length: usize, get_mean: impl Fn(usize) -> f64) -> Vec<f64> {
    draw_normals(5, length).iter().enumerate().map(|(t, noise)| get_mean(t) + noise).collect()
}

#[test]
fn the_start_of_a_weekend_is_forecast_with_and_without_gaps() {
    let length = 7 * 168 + 112;
    let values = add_noise(length, get_hourly_mean);
    let expected = (length..length + 18).map(get_hourly_mean).collect_vec();
    for (kind, gap) in iproduct!(KINDS.into_iter().chain(["mstl"]), [0..0, 1100..1150]) {
        // The filter of missing values is slow when unoptimised, and has tests of its own.
        if kind == "arima" && !gap.is_empty() {
            continue;
        }
        let series = MaskedSeries::new(&mask_values(&values, gap));
        let settings = json!({ "season": [24, 168] });
        let (detail, forecast) = forecast_history(kind, settings, &series.build_history()).unwrap();
        assert!(detail.contains("season 168 by") && !detail.contains("not used"), "{detail}");
        let error = compute_rmse(&forecast.points, &expected);
        assert!(error < 1.2, "{detail}: RMSE {error}");
    }
}

#[test]
fn a_fractional_year_is_estimated_from_three_cycles_with_a_trend() {
    let get_mean = |t: usize| 0.02 * t as f64 + 20.0 * (TAU * t as f64 / 365.25).sin();
    let expected = (1100..1118).map(get_mean).collect_vec();
    for kind in KINDS {
        let settings = json!({ "season": [7, 365.25] });
        let (detail, points) =
            fit_and_forecast(kind, settings, &add_noise(1100, get_mean)).unwrap();
        assert!(detail.contains("season 365.25 by Fourier order 1"), "{detail}");
        assert!(compute_rmse(&points, &expected) < 0.7, "{detail}: {points:?}");
    }
}

#[test]
fn a_pattern_that_grows_with_the_level_is_multiplicative() {
    let get_mean = |t: usize| (100.0 + t as f64) * if t % 52 >= 47 { 2.0 } else { 1.0 };
    let settings = json!({ "season": 365.25 / 7.0 });
    let (detail, points) = fit_and_forecast("ets", settings, &add_noise(300, get_mean)).unwrap();
    assert!(detail.contains("multiplicative seasons; season 52 by"), "{detail}");
    assert_close(&points, &(300..318).map(get_mean).collect_vec(), 0.03, &detail);
}

#[test]
fn the_detail_names_each_unused_season_and_the_reason() {
    let values = add_noise(200, |_| 0.0);
    for kind in KINDS {
        let detail = fit_and_forecast(kind, json!({ "season": [30, 365.25] }), &values).unwrap().0;
        let expected = "; season 30 not used: no significant pattern; \
                        season 365.25 not used: under 2 cycles";
        assert!(detail.ends_with(expected), "{detail}");
    }
}

#[test]
fn few_random_walks_are_found_seasonal() {
    let is_seasonal = |&seed: &u64| {
        let mut values = draw_normals(seed, 900);
        (1..values.len()).for_each(|t| values[t] += values[t - 1]);
        let settings = json!({ "season": [7, 365.25] });
        fit_and_forecast("theta", settings, &values).unwrap().0.contains(" by ")
    };
    let seasonal_count = (0..60).filter(is_seasonal).count();
    assert!(seasonal_count <= 4, "{seasonal_count} of 60");
}

#[test]
fn a_pattern_without_noise_is_continued_in_any_units() {
    for (kind, unit) in iproduct!(["ets", "arima"], [1e-200, 1.0, 1e200]) {
        let all = (0..418).map(|t| unit * ((t % 70) as f64 - 20.0).abs()).collect_vec();
        let (detail, points) =
            fit_and_forecast(kind, json!({ "season": 70 }), &all[..400]).unwrap();
        assert_close(&points, &all[400..], 1e-6, &detail);
    }
}

#[test]
fn a_later_history_continues_the_seasons_of_the_fit() {
    let (values, leads) = (add_noise(6 * 168 + 112, get_hourly_mean), list_leads(18));
    let expected = (values.len()..values.len() + 18).map(get_hourly_mean).collect_vec();
    for kind in ["ets", "mstl"] {
        let model = build_model(kind, json!({ "season": [24, 168] })).unwrap();
        let training = Training::from_history(History::from_values(&values[..900]), &leads, 0);
        let points = model.fit(&training).unwrap().forecast(&History::from_values(&values), &leads);
        assert!(compute_rmse(&points.unwrap(), &expected) < 1.2, "{kind}");
    }
}

#[test]
fn a_long_history_is_fitted_to_its_latest_values() {
    let values = add_noise(130_000, get_hourly_mean);
    let forecast_from = |start: usize| {
        fit_and_forecast("theta", json!({ "season": [24, 168] }), &values[start..]).unwrap()
    };
    assert_eq!(forecast_from(0), forecast_from(30_000));
}
