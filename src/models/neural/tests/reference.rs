//! Compares the modules, losses and optimiser with PyTorch; see `scripts/fixtures/neural.py`.

use itertools::Itertools;
use serde_json::{Value, json};
use tch::nn::{ModuleT, OptimizerConfig, VarStore};
use tch::{Device, Kind, Tensor};

use super::super::adam::Adam;
use super::super::architecture::Architecture;
use super::super::layers::LayerBuilder;
use super::super::loss::{LossUnits, OutputHead};
use super::super::network::{Network, NetworkShape};
use super::super::{Attention, Lstm, NBeats, StateSpace};
use super::{build_model, generate_noise};
use crate::data::Lead;
use crate::numerics::random::create_rng;

fn load_fixture() -> Value {
    serde_json::from_str(include_str!("../../../../tests/fixtures/networks.json")).unwrap()
}

fn generate_values(count: usize, start: usize, amplitude: f64) -> Vec<f32> {
    (start..start + count)
        .map(|index| (amplitude * ((index * index) as f64).sin()) as f32)
        .collect()
}

#[track_caller]
fn assert_close(name: &str, actual: &[f32], expected: &Value) {
    let expected: Vec<f32> = serde_json::from_value(expected.clone()).unwrap();
    let magnitude = expected.iter().fold(0.0, |max, value| value.abs().max(max));
    let mut errors = actual.iter().zip_eq(&expected).map(|(a, b)| (a - b).abs());
    assert!(errors.all(|error| error < 1e-4 * magnitude), "{name}: {actual:?} is not {expected:?}");
}

#[test]
fn outputs_and_gradients_of_every_module_match_pytorch() {
    let sequence = json!({"hidden": 6, "layers": 2, "head": 5, "heads": 2, "states": 3});
    let nbeats = |stacks| json!({"hidden": 6, "layers": 2, "blocks": 2, "stacks": stacks});
    let architectures: [(_, &dyn Architecture, _); 5] = [
        ("lstm", &build_model::<Lstm>(sequence.clone()).architecture, 2),
        ("attention", &build_model::<Attention>(sequence.clone()).architecture, 2),
        ("state_space", &build_model::<StateSpace>(sequence).architecture, 2),
        ("nbeats", &build_model::<NBeats>(nbeats("generic")).architecture, 1),
        ("interpretable", &build_model::<NBeats>(nbeats("interpretable")).architecture, 1),
    ];
    for (name, architecture, patch) in architectures {
        let shape = NetworkShape {
            window: 12,
            patch,
            features: 2,
            has_mask: true,
            context: 2,
            known: 0,
            steps: 3,
            outputs: 4,
            season: 4,
            capacity: 3,
        };
        let (expected, mut rng) = (&load_fixture()["networks"][name], create_rng(0, 0));
        let mut network = architecture.build_autograd_network(shape, &mut rng);
        let count = network.count_parameters();
        assert_eq!(expected["parameter_count"], count, "{name}");
        network.get_weights()[..count].copy_from_slice(&generate_values(count, 0, 0.5));
        let inputs = generate_values(3 * shape.count_inputs(), 5000, 1.0);
        assert_close(name, &network.predict(&inputs), &expected["outputs"]);
        assert_close(name, &network.forward(&inputs, Some(&mut rng)), &expected["outputs"]);
        network.backward(&generate_values(12, 1, 0.5));
        let [_, gradients, ..] = network.get_state();
        let project = |start| {
            gradients.iter().zip(generate_values(count, start, 0.5)).map(|(a, b)| a * b).sum()
        };
        assert_close(name, &[0, 1, 2, 3].map(project), &expected["gradient_projections"]);
    }
}

#[test]
fn every_masked_loss_and_its_derivatives_match_pytorch() {
    let quantile_leads = vec![Lead::from_step(2), Lead { first_step: 1, ..Lead::from_step(3) }];
    let mut targets = generate_values(9, 100, 1.5);
    targets[5] = f32::NAN;
    let units =
        [(4.0, 1.0), (0.5, 2.0), (-3.0, 0.5)].map(|(offset, weight)| LossUnits { offset, weight });
    for name in ["squared", "absolute", "scaled", "smape", "pinball"] {
        let loss = serde_json::from_value(name.into()).unwrap();
        let head = OutputHead { loss, point_count: 3, quantile_leads: quantile_leads.clone() };
        let (outputs, mut deltas) = (generate_values(3 * head.count_outputs(), 1, 0.5), Vec::new());
        let (sum, count) = head.evaluate_batch(&outputs, &targets, &units, &mut deltas);
        let expected = &load_fixture()["losses"][name];
        assert_eq!((count, loss.get_name().as_str()), (8, name));
        assert_close(name, &[sum as f32], &json!([expected["sum"]]));
        assert_close(name, &deltas, &expected["deltas"]);
    }
}

#[test]
fn clipped_adam_steps_match_libtorch() {
    let [mut weights, mut first, mut second] =
        [0.2, 0.0, 0.0].map(|size| generate_values(512, 1, size));
    let store = VarStore::new(Device::Cpu);
    let reference = store.root().var_copy("weights", &Tensor::from_slice(&weights));
    let mut optimiser = tch::nn::Adam::default().wd(0.01).build(&store, 1e-3).unwrap();
    let mut adam = Adam { rate: 1e-3, weight_decay: 0.01, clip: 1.0, step_count: 0 };
    for (step, size) in [1.0, 1e-3, 0.1, 1e-6, 1.0].into_iter().enumerate() {
        let noise = generate_noise(weights.len(), step as u64);
        let mut gradients = noise.iter().map(|value| (size * value) as f32).collect_vec();
        optimiser.backward_step_clip_norm(&reference.dot(&Tensor::from_slice(&gradients)), 1.0);
        adam.step([&mut weights, &mut gradients, &mut first, &mut second]);
        let error = (Tensor::from_slice(&weights) - &reference).abs().max().double_value(&[]);
        assert!(error < 2e-7, "step {step} is off by {error}");
    }
}

#[test]
fn dropout_has_the_set_rate_and_preserves_the_mean_only_in_training() {
    let dropout = LayerBuilder::new(&mut create_rng(0, 0)).add_dropout(0.2);
    let ones = Tensor::ones([99, 101], (Kind::Float, Device::Cpu));
    let dropped = dropout.forward_t(&ones, true);
    assert!((dropped.eq(0.0).mean(Kind::Double).double_value(&[]) - 0.2).abs() < 0.015);
    assert_eq!(dropped.max().double_value(&[]), 1.25);
    assert!(dropout.forward_t(&ones, false).equal(&ones));
}
