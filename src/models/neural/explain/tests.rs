use serde_json::{Value, json};

use super::super::tests::{build_history, build_model, generate_noise, generate_wave};
use super::super::{Attention, Lstm, NBeats, NetworkModel, StateSpace};
use super::*;
use crate::models::{Explain, ExplanationVariants, Training};

fn assert_gradients_add_up(model: &NetworkModel<impl Architecture>, predictors: u64, lead: Lead) {
    let (values, others) =
        (generate_wave(150, 0), (1..=predictors).map(|s| generate_noise(150, s)).collect_vec());
    let leads = [lead];
    let training = Training::from_history(build_history(&values, &others), &leads, 0);
    let NetworkModel { settings, architecture } = model;
    let ensemble =
        NetworkEnsemble::train(architecture, settings, &training, 1, &mut Workspace::default());
    let trained = ensemble.unwrap().networks.remove(0);
    let (dataset, mut rng) = (WindowDataset::new(&trained.encoder, &training), create_rng(0, 0));
    let windows = &trained.validation_windows;
    let mut explainer =
        NetworkExplainer::new(architecture, &trained, lead, &dataset, windows, &mut rng).unwrap();
    let forecasts = explainer.predict_windows();
    let sums = (0..forecasts.len())
        .map(|i| explainer.compute_integrated_gradients(i).iter().sum::<f64>())
        .collect_vec();
    explainer.inputs.fill(0.0);
    let (baseline, spread) = (explainer.predict_windows()[0], compute_deviation(&forecasts));
    assert!(spread > 1.0);
    for (forecast, sum) in forecasts.iter().zip(sums) {
        assert!(
            (forecast - baseline - sum).abs() < 0.01 * spread,
            "{forecast} - {baseline} is not {sum}"
        );
    }
}

#[test]
fn integrated_gradients_sum_to_the_change_in_output() {
    let (sum, average) = (
        Lead { first_step: 1, ..Lead::from_step(3) },
        Lead { first_step: 2, last_step: 3, is_averaged: true },
    );
    let deep = json!({"epochs": 20, "layers": 2, "dropout": 0.2, "head": 8, "direct": true});
    assert_gradients_add_up(&build_model::<Lstm>(deep), 2, sum);
    assert_gradients_add_up(&build_model::<Lstm>(json!({"epochs": 20})), 0, average);
    assert_gradients_add_up(&build_model::<NBeats>(json!({"epochs": 20})), 0, Lead::from_step(2));
    let small = json!({"epochs": 5, "window": 6, "hidden": 8, "rate": 0.01, "calendar": [12]});
    assert_gradients_add_up(&build_model::<NBeats>(small.clone()), 1, average);
    assert_gradients_add_up(&build_model::<Attention>(small.clone()), 1, average);
    assert_gradients_add_up(&build_model::<StateSpace>(small), 1, average);
}

/// Explains a fit to the first `training_length` of 300 values, which follow the second predictor.
fn explain_lstm(training_length: usize) -> impl Fn(&str) -> Vec<Value> {
    let others = [generate_noise(300, 1), generate_noise(300, 2)];
    let values = (0..300_usize).map(|t| 5.0 + 3.0 * others[1][t.saturating_sub(1)]).collect_vec();
    let (mut history, leads) = (build_history(&values, &others), [Lead::from_step(1)]);
    history.predictors[1].name = "driver";
    let request = ExplanationRequest {
        last_fit: Training::from_history(history.truncate_to(training_length), &leads, 0),
        lead_index: 0,
        full_sample: Training::from_history(history, &leads, 0),
        variants: &ExplanationVariants::default(),
    };
    let lstm =
        build_model::<Lstm>(json!({"direct": true, "window": 4, "rate": 0.01, "epochs": 40}));
    let rows = lstm.explain(&request).unwrap().rows;
    move |table| {
        rows.iter().filter(|(name, _)| *name == table).map(|(_, row)| row.clone()).collect()
    }
}

fn get_number(row: &Value, column: &str) -> f64 {
    row[column].as_f64().unwrap()
}

#[test]
fn the_causal_input_ranks_first_with_its_lag_and_slope() {
    let table = explain_lstm(240);
    let inputs = table("network_inputs");
    assert_eq!((inputs.len(), &inputs[0]["input"]), (3, &json!("driver")));
    assert!(
        get_number(&inputs[0], "rmse_increase") > 20.0 * get_number(&inputs[1], "rmse_increase")
    );
    let gradients = table("network_gradients");
    assert!(get_number(&gradients[0], "attribution") > 0.9 * get_number(&inputs[0], "attribution"));
    for effect in table("network_effects").iter().filter(|row| row["input"] == "driver") {
        assert!(
            (5.0 + 3.0 * get_number(effect, "value") - get_number(effect, "prediction")).abs()
                < 0.2
        );
    }
    let fit = &table("network_fit")[0];
    assert!(get_number(fit, "validation_loss") < 0.01);
    assert!((0.6..1.4).contains(&get_number(fit, "validation_loss_of_mean")));
}

#[test]
fn windows_after_the_origin_are_explained_unless_they_are_too_few() {
    for (training_length, sample, windows) in [(240, "test", 60), (284, "validation", 42)] {
        let fit = &explain_lstm(training_length)("network_fit")[0];
        assert_eq!(
            (&fit["explained"], &fit["explained_windows"]),
            (&json!(sample), &json!(windows))
        );
    }
}

#[test]
fn the_trend_and_season_of_interpretable_stacks_sum_to_the_forecast() {
    let pattern = [3.0, -1.0, -4.0, 2.0];
    let values = (0..120).map(|index| 50.0 + 0.5 * index as f64 + pattern[index % 4]).collect_vec();
    let leads = [1, 2, 3, 4].map(Lead::from_step);
    let training = Training::from_history(build_history(&values, &[]), &leads, 0);
    let model = build_model::<NBeats>(json!({
        "stacks": "interpretable", "season": 4, "scaling": "window", "window": 8, "hidden": 16,
        "layers": 2, "blocks": 1, "rate": 0.01, "epochs": 30, "validation": 0,
    }));
    let (last_fit, full_sample, variants) =
        (training.clone(), training.clone(), &ExplanationVariants::default());
    let rows = model
        .explain(&ExplanationRequest { last_fit, lead_index: 0, full_sample, variants })
        .unwrap()
        .rows;
    let [trend, season] = ["trend", "season"].map(|name| {
        let rows = rows.iter().filter(|(_, row)| row["component"] == name);
        rows.map(|(_, row)| get_number(row, "value")).collect_vec()
    });
    let fitted = crate::models::Model::fit(&model, &training).unwrap();
    for (step, point) in
        fitted.forecast(training.history(), &leads).unwrap().into_iter().enumerate()
    {
        assert!((trend[step] + season[step] - point).abs() < 1e-3);
        assert!((point - (110.0 + 0.5 * step as f64 + pattern[step])).abs() < 0.5, "{point}");
    }
    // The trend is quadratic, and the season has no mean.
    assert!((trend[3] - 3.0 * trend[2] + 3.0 * trend[1] - trend[0]).abs() < 1e-3, "{trend:?}");
    assert!(season.iter().sum::<f64>().abs() < 1e-3, "{season:?}");
}
