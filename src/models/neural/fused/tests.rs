//! Compares the fused passes with autograd through the architectures' modules.

use itertools::Itertools;
use serde_json::json;
use tch::{Device, Kind, Tensor};

use super::layout::MatrixView;
use super::network::FusedNetwork;
use crate::models::Workspace;
use crate::models::neural::architecture::Architecture;
use crate::models::neural::network::{Network, NetworkShape};
use crate::models::neural::tests::{build_model, generate_noise};
use crate::models::neural::{Lstm, NBeats};
use crate::numerics::random::create_rng;

fn build_shape(patch: usize, features: usize, context: usize) -> NetworkShape {
    let (window, steps, outputs, capacity) = (24, 3, 3, 32);
    let (has_mask, known, season) = (false, 0, 1);
    NetworkShape {
        window,
        patch,
        features,
        has_mask,
        context,
        known,
        steps,
        outputs,
        season,
        capacity,
    }
}

fn build_fused(architecture: &dyn Architecture, shape: NetworkShape) -> FusedNetwork {
    let fused = architecture.get_fused_architecture().unwrap();
    FusedNetwork::new(fused, shape, Some(&mut create_rng(1, 0)), &mut Workspace::default())
}

fn generate_rows(row_count: usize, row_length: usize, seed: u64) -> Vec<f32> {
    generate_noise(row_count * row_length, seed).iter().map(|&value| value as f32).collect()
}

fn copy_to_tensor(network: &mut FusedNetwork, matrix: MatrixView) -> Tensor {
    let values = network.buffer.iter_rows(matrix).flat_map(|row| row.to_vec()).collect_vec();
    Tensor::from_slice(&values).view([matrix.rows as i64, -1])
}

/// Lists the weights or their gradients as the module's variables. Each of the first `lstm_count`
/// layers has eight parts, and each dense layer one.
fn list_variables(
    network: &mut FusedNetwork,
    lstm_count: usize,
    select_matrix: fn(MatrixView) -> MatrixView,
) -> Vec<Tensor> {
    let views =
        network.layout.parameters.iter().map(|&(part, _)| select_matrix(part)).collect_vec();
    let parts = views.into_iter().map(|view| copy_to_tensor(network, view)).collect_vec();
    let (recurrent, dense) = parts.split_at(8 * lstm_count);
    let convert_lstm_layer = |parts: &[Tensor]| {
        let join_gates = |first| Tensor::cat(&parts.iter().skip(first).step_by(2).collect_vec(), 1);
        let (state, rest) = (join_gates(0), join_gates(1));
        [rest.slice(0, 0, -2, 1).tr(), state.tr(), rest.get(-2), rest.get(-1)]
    };
    let dense = dense.iter().flat_map(|layer| [layer.slice(0, 0, -1, 1).tr(), layer.get(-1)]);
    recurrent.chunks(8).flat_map(convert_lstm_layer).chain(dense).collect()
}

fn concatenate(tensors: &[Tensor]) -> Vec<f32> {
    tensors.iter().flat_map(|tensor| Vec::<f32>::try_from(tensor.reshape(-1)).unwrap()).collect()
}

#[track_caller]
fn assert_close(actual: &Tensor, expected: &Tensor) {
    let size = expected.abs().max().double_value(&[]);
    let error = (actual.reshape(-1) - expected.reshape(-1)).abs().max().double_value(&[]);
    assert!(size > 0.0 && error < 1e-4 * size, "off by {error} in {size}");
}

fn assert_matches_module(
    architecture: &dyn Architecture,
    shape: NetworkShape,
    lstm_count: usize,
    row_count: usize,
) {
    let (mut fused, mut rng) = (build_fused(architecture, shape), create_rng(2, 0));
    let mut module = architecture.build_autograd_network(shape, &mut rng);
    let weights = concatenate(&list_variables(&mut fused, lstm_count, |matrix| matrix));
    assert_eq!([fused.count_parameters(), module.count_parameters()], [weights.len(); 2]);
    assert_eq!(architecture.estimate_size(shape).parameter_count, weights.len());
    module.get_weights()[..weights.len()].copy_from_slice(&weights);
    // An earlier batch of another size must not affect the gradients.
    fused.forward(&generate_rows(29, shape.count_inputs(), 3), Some(&mut rng));
    fused.backward(&generate_rows(29, shape.outputs, 4));
    let inputs = generate_rows(row_count, shape.count_inputs(), 5);
    let [actual, expected] = [&mut fused as &mut dyn Network, &mut module].map(|network| {
        let mut input_gradients = vec![0.0; shape.count_inputs()];
        network.add_input_gradients(&inputs, &[1.0, -2.0, 0.5], &mut input_gradients);
        let outputs = network.forward(&inputs, Some(&mut rng));
        network.backward(&generate_rows(row_count, shape.outputs, 6));
        [Tensor::from_slice(&outputs), Tensor::from_slice(&input_gradients)]
    });
    actual.iter().zip(&expected).for_each(|(actual, expected)| assert_close(actual, expected));
    let mut expected_gradients = &module.get_state()[1][..];
    for actual in list_variables(&mut fused, lstm_count, MatrixView::get_gradient) {
        let expected = expected_gradients.split_off(..actual.numel()).unwrap();
        assert_close(&actual, &Tensor::from_slice(expected));
    }
}

#[test]
fn lstm_passes_match_autograd_through_the_module() {
    for (hidden, layers, head, shape, row_count) in [
        (32, 1, 0, build_shape(1, 1, 0), 32),
        (64, 2, 32, build_shape(1, 30, 0), 32),
        (5, 3, 7, build_shape(4, 3, 19), 11),
        (20, 1, 0, build_shape(2, 2, 3), 1),
    ] {
        let lstm = build_model::<Lstm>(json!({"hidden": hidden, "layers": layers, "head": head}));
        assert_matches_module(&lstm.architecture, shape, layers, row_count);
    }
}

#[test]
fn nbeats_passes_match_autograd_through_the_module() {
    for (hidden, layers, context, row_count) in [(64, 4, 0, 32), (21, 2, 9, 7)] {
        let nbeats = build_model::<NBeats>(json!({"hidden": hidden, "layers": layers}));
        assert_matches_module(&nbeats.architecture, build_shape(1, 1, context), 0, row_count);
    }
}

#[test]
fn the_dropout_rate_is_as_set_and_gradients_match_autograd() {
    let lstm = build_model::<Lstm>(json!({"hidden": 16, "layers": 2, "dropout": 0.2}));
    let mut fused = build_fused(&lstm.architecture, build_shape(1, 1, 0));
    let (inputs, deltas) = (generate_rows(32, 24, 0), generate_rows(32, 3, 1));
    fused.forward(&inputs, Some(&mut create_rng(0, 0)));
    fused.backward(&deltas);
    // The upper layer's inputs lie just before its biases' ones.
    let ones = fused.layout.ones[1];
    let upper_inputs =
        MatrixView { offset: ones.offset - 16, columns: 16, ..ones }.take_rows(24 * 32);
    let kept = copy_to_tensor(&mut fused, upper_inputs).ne(0.0).view([24, 32, 16]).transpose(0, 1);
    assert!((kept.mean(Kind::Double).double_value(&[]) - 0.8).abs() < 0.015);

    let variables = list_variables(&mut fused, 2, |matrix| matrix).into_iter();
    let variables =
        variables.map(|it| it.contiguous().detach().set_requires_grad(true)).collect_vec();
    let zeros = [(); 2].map(|()| Tensor::zeros([1, 32, 16], (Kind::Float, Device::Cpu)));
    let run_layer =
        |inputs: Tensor, weights| inputs.lstm(&zeros, weights, true, 1, 0.0, true, false, true).0;
    let lower = run_layer(Tensor::from_slice(&inputs).view([32, 24, 1]), &variables[..4]);
    let upper = run_layer(lower * kept / 0.8, &variables[4..8]);
    let outputs = upper.select(1, -1).linear(&variables[8], Some(&variables[9]));
    let weighted = outputs.view(-1) * Tensor::from_slice(&deltas);
    let expected = Tensor::run_backward(&[weighted], &variables, false, false);
    for (actual, expected) in
        list_variables(&mut fused, 2, MatrixView::get_gradient).iter().zip(&expected)
    {
        assert_close(actual, expected);
    }
}

#[test]
fn parameter_counts_match_pytorch() {
    let count_parameters = |architecture: &dyn Architecture, features, outputs| {
        build_fused(architecture, NetworkShape { outputs, ..build_shape(1, features, 0) })
            .count_parameters()
    };
    let deep = build_model::<Lstm>(json!({"hidden": 64, "layers": 2, "head": 32}));
    assert_eq!(count_parameters(&build_model::<Lstm>(json!({})).architecture, 1, 12), 4_876);
    assert_eq!(count_parameters(&build_model::<NBeats>(json!({})).architecture, 1, 12), 49_260);
    assert_eq!(count_parameters(&deep.architecture, 30, 1), 59_969);
}
