use serde::Deserialize;
use serde_json::json;

use crate::data::{History, ValueStatus};
use crate::models::statistical::tests::{
    MaskedSeries, assert_close, draw_normals, forecast_history, list_deviations, load_fixture,
    load_series, mask_values,
};

#[derive(Deserialize)]
struct BaselineCase {
    kind: String,
    forecasts: Vec<f64>,
    deviations: Vec<f64>,
}

#[test]
fn forecasts_and_intervals_match_r() {
    let values = load_series("air").values;
    for BaselineCase { kind, forecasts, deviations } in load_fixture("baseline") {
        let forecast =
            forecast_history(&kind, json!({}), &History::from_values(&values)).unwrap().1;
        assert_close(&forecast.points, &forecasts, 1e-10, &kind);
        // R's interval of the mean has Student's quantiles.
        let tolerance = if kind == "mean" { 5e-3 } else { 1e-10 };
        assert_close(list_deviations(&forecast), &deviations, tolerance, &kind);
    }
}

#[test]
fn on_white_noise_the_first_deviations_of_zero_and_rolling_mean_are_the_theoretical_ones() {
    let values = draw_normals(1, 5_000);
    for (kind, expected) in [("zero", 1.0), ("rolling_mean", (13.0_f64 / 12.0).sqrt())] {
        let forecast = forecast_history(kind, json!({}), &History::from_values(&values)).unwrap().1;
        assert_close(&list_deviations(&forecast)[..1], &[expected], 0.03, kind);
    }
}

#[test]
fn a_single_value_gives_points_without_a_distribution() {
    for kind in ["naive", "mean"] {
        let forecast = forecast_history(kind, json!({}), &History::from_values(&[3.0])).unwrap().1;
        assert_eq!((forecast.points[0], forecast.distribution), (3.0, None));
    }
}

#[test]
fn seasonal_naive_looks_one_season_further_back_for_each_gap() {
    let values = load_series("air").values;
    let series = MaskedSeries::new(&mask_values(&values, [126, 138]));
    let forecast =
        forecast_history("seasonal_naive", json!({}), &series.build_history()).unwrap().1;
    assert_eq!(forecast.points[5..8], [values[137], values[114], values[139]]);
    let deviations = list_deviations(&forecast);
    assert_close(&deviations[6..7], &[deviations[5] * 3.0_f64.sqrt()], 1e-12, "three years");
}

#[test]
fn means_omit_interpolated_values_and_keep_the_shares_of_a_known_change() {
    use ValueStatus::{Apportioned, Interpolated, Observed};
    let statuses = [Observed, Interpolated, Apportioned, Observed];
    let history =
        History { statuses: Some(&statuses), ..History::from_values(&[1.0, 9.0, 2.0, 6.0]) };
    for (kind, settings, expected) in
        [("mean", json!({}), 3.0), ("rolling_mean", json!({ "window": 3 }), 4.0)]
    {
        assert_eq!(forecast_history(kind, settings, &history).unwrap().1.points[0], expected);
    }
}
