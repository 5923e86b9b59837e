//! Tests of gaps, covariates, long series and the quantile head in per-series fits.

use itertools::Itertools;
use serde_json::json;

use super::super::ensemble::NetworkEnsemble;
use super::super::{Attention, Lstm, NBeats, StateSpace};
use super::{LEADS, build_model, fit_and_forecast, generate_noise, generate_wave};
use crate::data::{History, Lead, Predictor, ValueStatus};
use crate::models::{DistributionRequest, Model, Training, Workspace};

#[test]
fn missing_targets_are_not_learned() {
    // Every other value is missing, and is filled with 100.
    let statuses = [ValueStatus::Observed, ValueStatus::Interpolated].repeat(100);
    let noise = generate_noise(199, 0).into_iter().enumerate();
    let values =
        noise.map(|(index, noise)| if index % 2 == 0 { noise } else { 100.0 }).collect_vec();
    let (model, leads) = (
        build_model::<Lstm>(json!({"window": 1, "rate": 0.03, "epochs": 20})),
        [Lead::from_step(1)],
    );
    let [filled, masked] = [None, Some(&statuses[..199])].map(|statuses| {
        let history = History { statuses, ..History::from_values(&values) };
        fit_and_forecast(&model, &Training::from_history(history, &leads, 0)).unwrap()[0]
    });
    assert!(filled > 90.0 && masked < 50.0, "{filled} without the mask, and {masked} with it");
}

#[test]
fn every_architecture_learns_a_planned_event_at_each_step() {
    let mut events =
        generate_noise(303, 1).iter().map(|&noise| f64::from(noise > 0.6)).collect_vec();
    events[300..].copy_from_slice(&[0.0, 0.0, 1.0]);
    let values = generate_noise(300, 2).into_iter().zip(&events);
    let values = values.map(|(noise, event)| 20.0 + 10.0 * event + noise).collect_vec();
    let event =
        Predictor { known_values: Some(&events), ..Predictor::new("event", 1, &events[..300]) };
    let history = History { predictors: vec![event], ..History::from_values(&values) };
    for scaling in ["pool", "window"] {
        let settings =
            json!({"window": 12, "hidden": 8, "epochs": 12, "rate": 0.01, "scaling": scaling});
        let models: [&dyn Model; 4] = [
            &build_model::<Lstm>(settings.clone()),
            &build_model::<NBeats>(settings.clone()),
            &build_model::<Attention>(settings.clone()),
            &build_model::<StateSpace>(settings),
        ];
        for (index, model) in models.into_iter().enumerate() {
            let points =
                fit_and_forecast(model, &Training::from_history(history.clone(), &LEADS, 0))
                    .unwrap();
            let is_close = (points[0] - 20.0).abs() < 1.5 && (points[1] - 30.0).abs() < 1.5;
            assert!(is_close, "model {index} with {scaling} scaling: {points:?}");
        }
    }
}

#[test]
fn calendar_covariates_reveal_a_cycle_that_the_window_does_not() {
    let start = History::from_values(&[0.0]).start as usize;
    let compute_value = |index: usize| if (start + index).is_multiple_of(7) { 10.0 } else { 0.0 };
    let length = (400..).find(|&length| compute_value(length + 2) > 0.0).unwrap();
    let values = (0..length).map(compute_value).collect_vec();
    let training = Training::from_history(History::from_values(&values), &LEADS, 0);
    let settings = json!({"window": 1, "hidden": 16, "rate": 0.02, "epochs": 12, "calendar": [7]});
    for model in
        [&build_model::<Lstm>(settings.clone()) as &dyn Model, &build_model::<NBeats>(settings)]
    {
        let points = fit_and_forecast(model, &training).unwrap();
        assert!(points[0].abs() < 1.0 && (points[1] - 10.0).abs() < 1.0, "{points:?}");
    }
}

#[test]
fn epoch_size_bounds_the_windows_of_a_long_series() {
    let values = generate_wave(50_000, 0);
    let training = Training::from_history(History::from_values(&values), &LEADS, 0);
    let model = build_model::<Lstm>(json!({"epoch_size": 64, "epochs": 2}));
    let mut workspace = Workspace::default();
    let ensemble =
        NetworkEnsemble::train(&model.architecture, &model.settings, &training, 1, &mut workspace);
    let trained = ensemble.unwrap().networks.remove(0);
    assert_eq!([trained.training_windows.len(), trained.validation_windows.len()], [64, 32]);
    let last_training_end = trained.training_windows.iter().map(|it| it.end).max().unwrap();
    assert!(trained.validation_windows.iter().all(|it| it.end >= last_training_end + 3));
}

#[test]
fn the_quantile_head_learns_skewed_errors_and_leaves_the_points_to_the_request() {
    let exponential =
        generate_noise(1_500, 0).iter().map(|noise| -((noise + 1.0) / 2.0).ln()).collect_vec();
    let (history, leads) = (History::from_values(&exponential), [Lead::from_step(1)]);
    for mut settings in [json!({"loss": "pinball"}), json!({"quantiles": true, "ensemble": 2})] {
        let size = json!({"window": 2, "steps": 1, "hidden": 4, "rate": 0.02, "epochs": 12,
            "schedule": "cosine", "validation": 0});
        settings.as_object_mut().unwrap().extend(size.as_object().unwrap().clone());
        let model = build_model::<Lstm>(settings.clone());
        assert!(model.get_capabilities().has_distribution);
        let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
        let request = DistributionRequest::Marginals { seed: 0 };
        let forecast = fitted.make_forecast(&history, &leads, request).unwrap();
        assert_eq!(Ok(&forecast.points), fitted.forecast(&history, &leads).as_ref());
        let quantiles = forecast.list_quantiles().unwrap()[0];
        for (quantile, probability) in
            quantiles.into_iter().zip(crate::models::QUANTILE_PROBABILITIES)
        {
            let coverage = 1.0 - (-quantile).exp();
            assert!((coverage - probability).abs() < 0.06, "{settings}: {quantiles:?}");
        }
        let expected_point = if settings["loss"] == "pinball" { quantiles[4] } else { 1.0 };
        assert!((forecast.points[0] - expected_point).abs() < 0.15, "{settings}: {forecast:?}");
    }
}
