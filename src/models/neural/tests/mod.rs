mod inputs;
mod pooled;
mod reference;

use itertools::Itertools;
use rand::RngExt;
use serde_json::{Value, json};

use super::architecture::Architecture;
use super::dataset::WindowDataset;
use super::encoder::WindowEncoder;
use super::{Attention, Lstm, NBeats, NetworkModel, StateSpace};
use crate::data::{Frequency, History, Lead, Predictor};
use crate::models::{Catalogue, Context, FitError, Model, Settings, Training, Workspace};
use crate::numerics::random::create_rng;

const LEADS: [Lead; 2] = [
    Lead { first_step: 1, last_step: 1, is_averaged: false },
    Lead { first_step: 3, last_step: 3, is_averaged: false },
];

pub(super) fn build_model<A>(settings: Value) -> NetworkModel<A>
where
    NetworkModel<A>: Settings,
{
    let defaults = NetworkModel::<A>::defaults(&Context::new(Frequency::Monthly, 3));
    let mut all = serde_json::to_value(defaults).unwrap();
    all.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    serde_json::from_value(all).unwrap()
}

pub(super) fn generate_noise(length: usize, seed: u64) -> Vec<f64> {
    let mut rng = create_rng(seed, 0);
    (0..length).map(|_| rng.random_range(-1.0..1.0)).collect()
}

pub(super) fn generate_wave(length: usize, seed: u64) -> Vec<f64> {
    let add_wave = |(t, noise): (usize, f64)| 50.0 + 10.0 * (t as f64 * 0.7).sin() + 0.3 * noise;
    generate_noise(length, seed).into_iter().enumerate().map(add_wave).collect()
}

pub(super) fn build_history<'a>(values: &'a [f64], others: &'a [Vec<f64>]) -> History<'a> {
    let build_predictor = |values: &'a Vec<f64>| Predictor::new("x", 1, values);
    History {
        predictors: others.iter().map(build_predictor).collect(),
        ..History::from_values(values)
    }
}

fn fit_and_forecast(model: &dyn Model, training: &Training<'_>) -> Result<Vec<f64>, FitError> {
    model.fit(training)?.forecast(training.history(), training.leads)
}

#[test]
fn a_reused_workspace_gives_the_bits_of_a_fresh_one() {
    let models: [&dyn Model; 4] = [
        &build_model::<Lstm>(json!({"epochs": 12, "patience": 2})),
        // These two have buffers of the same size.
        &build_model::<Lstm>(json!({"epochs": 5, "hidden": 9, "layers": 2, "dropout": 0.3})),
        &build_model::<Lstm>(json!({"epochs": 5, "hidden": 12, "layers": 2})),
        &build_model::<NBeats>(json!({"epochs": 12, "patience": 2})),
    ];
    let series = [
        generate_wave(150, 1),
        generate_noise(90, 2),
        vec![4.0; 80],
        generate_noise(9, 3),
        generate_wave(91, 4),
        generate_wave(77, 6),
    ];
    let (longer_leads, mut workspace) = ([Lead::from_step(20)], Workspace::default());
    for (model, (index, values)) in models.into_iter().cartesian_product(series.iter().enumerate())
    {
        let leads = if index == 4 { &longer_leads[..] } else { &LEADS };
        let training = Training::from_history(History::from_values(values), leads, index as u64);
        let fit = model.fit_with_workspace(&training, &mut workspace);
        let actual = fit.and_then(|fitted| fitted.forecast(training.history(), leads));
        assert_eq!(actual, fit_and_forecast(model, &training), "series {index}");
        match index {
            2 => assert_eq!(actual, Ok(vec![4.0, 4.0])),
            3 => assert_eq!(actual, Err(FitError::too_short(30))),
            _ => assert!(actual.is_ok(), "series {index}: {actual:?}"),
        }
    }
    assert_ne!(format!("{workspace:?}"), format!("{:?}", Workspace::default()));
}

#[test]
fn every_architecture_learns_a_wave_and_follows_it_from_a_later_origin() {
    let values = generate_wave(330, 0);
    let models: [&dyn Model; 5] = [
        &build_model::<Lstm>(json!({"epochs": 30})),
        &build_model::<NBeats>(json!({"epochs": 30})),
        &build_model::<NBeats>(json!({"epochs": 15, "stacks": "interpretable", "season": 9})),
        &build_model::<Attention>(json!({"epochs": 15, "patches": 6, "rate": 0.005})),
        &build_model::<StateSpace>(json!({"epochs": 15, "patches": 6, "rate": 0.005})),
    ];
    for model in models {
        let fitted = model
            .fit(&Training::from_history(History::from_values(&values[..300]), &LEADS, 0))
            .unwrap();
        for length in [300, 311, 322] {
            let forecasts =
                fitted.forecast(&History::from_values(&values[..length]), &LEADS).unwrap();
            let errors = [forecasts[0] - values[length], forecasts[1] - values[length + 2]];
            assert!(errors.iter().all(|error| error.abs() < 1.0), "{errors:?}");
        }
    }
}

#[test]
fn a_direct_network_learns_a_sum_from_a_predictor_in_every_member() {
    let drivers = [[generate_noise(200, 1)], [generate_noise(160, 2)]];
    let build_target =
        |[x]: &[Vec<f64>; 1]| (0..x.len()).map(|t| 7.0 + x[t.saturating_sub(2)]).collect_vec();
    let targets = drivers.each_ref().map(build_target);
    let members = (0..2).map(|m| build_history(&targets[m], &drivers[m])).collect();
    let leads = [Lead { first_step: 1, last_step: 2, is_averaged: false }];
    let training = Training { members, leads: &leads, validation: Some(20), seed: 0 };
    let lstm = build_model::<Lstm>(json!({"direct": true, "window": 4, "rate": 0.01}));
    let fitted = lstm.fit(&training).unwrap();
    for (member, [x]) in training.members.iter().zip(&drivers) {
        let expected = 14.0 + x[x.len() - 2] + x[x.len() - 1];
        assert!((fitted.forecast(member, &leads).unwrap()[0] - expected).abs() < 0.1);
    }
}

#[test]
fn training_and_validation_windows_share_no_target() {
    let (values, lstm) = (generate_noise(126, 0), build_model::<Lstm>(json!({})));
    let training = Training::from_history(History::from_values(&values), &LEADS, 0);
    let encoder =
        WindowEncoder::fit(&lstm.settings, lstm.architecture.get_input_spec(), &training).unwrap();
    let list_starts = |validation_periods| {
        let dataset = WindowDataset::new(&encoder, &training);
        let samplers =
            dataset.split_windows(&lstm.settings, validation_periods, &mut create_rng(0, 0));
        samplers.unwrap().map(|sampler| sampler.windows.iter().map(|it| it.end - 24).collect_vec())
    };
    assert_eq!(list_starts(None), [0..83, 85..100].map(Vec::from_iter));
    assert_eq!(list_starts(Some(30)), [0..70, 72..100].map(Vec::from_iter));
}

#[test]
fn validation_periods_do_not_affect_the_weights_of_an_epoch() {
    let values = generate_wave(120, 0);
    let changed = [&values[..100], &[1e6; 20]].concat();
    for direct in [false, true] {
        let lstm = build_model::<Lstm>(json!({"epochs": 1, "direct": direct}));
        let [one, other] = [&values, &changed].map(|all| {
            let training = Training {
                validation: Some(20),
                ..Training::from_history(History::from_values(all), &LEADS[1..], 0)
            };
            lstm.fit(&training).unwrap().forecast(&History::from_values(&values), &LEADS[1..])
        });
        assert_eq!(one, other);
    }
}

#[test]
fn a_short_history_is_skipped_with_the_minimum_length() {
    let (values, nbeats) = (generate_noise(30, 0), build_model::<NBeats>(json!({"epochs": 1})));
    let forecast_prefix = |length| {
        fit_and_forecast(
            &nbeats,
            &Training::from_history(History::from_values(&values[..length]), &LEADS, 0),
        )
    };
    assert_eq!(forecast_prefix(29), Err(FitError::too_short(30)));
    assert!(forecast_prefix(30).is_ok());
}

#[test]
fn forecasts_do_not_depend_on_units() {
    let (values, lstm) = (generate_wave(90, 0), build_model::<Lstm>(json!({"epochs": 3})));
    let scaled = values.iter().map(|value| value * 1e-9).collect_vec();
    let [plain, small] = [&values, &scaled].map(|y| {
        fit_and_forecast(&lstm, &Training::from_history(History::from_values(y), &LEADS, 0))
            .unwrap()
    });
    assert!((plain[1] - small[1] * 1e9).abs() < 1e-4);
}

#[test]
fn invalid_settings_are_rejected_and_named() {
    for (kind, settings, expected_message) in [
        ("lstm", json!({"hidden": 1_000_000}), "`hidden`"),
        ("lstm", json!({"hidden": 2_000, "window": 2_000}), "the limit is 1024 MB"),
        ("lstm", json!({"dropout": 0.2}), "`layers`"),
        ("nbeats", json!({"batch_size": 0}), "`batch_size`"),
        ("nbeats", json!({"rate": -1.0}), "`rate`"),
        ("nbeats", json!({"loss": "huber"}), "`loss`: unknown variant"),
        ("nbeats", json!({"ensemble": 0}), "`ensemble`"),
        ("lstm", json!({"hidden": "many"}), "`hidden`: invalid type"),
        ("attention", json!({"heads": 3}), "`hidden` must be a multiple of `heads`"),
        ("attention", json!({"hidden": 2_048, "layers": 16}), "the limit is 1024 MB"),
        ("state_space", json!({"window": 2_000, "layers": 4}), "the limit is 1024 MB"),
    ] {
        let (catalogue, context) = (Catalogue::default(), Context::new(Frequency::Monthly, 12));
        let built =
            catalogue.get_kind(kind).unwrap().build(settings.as_object().unwrap(), &context);
        assert!(built.err().unwrap().to_string().contains(expected_message), "{settings}");
    }
}
