//! Diagonal state-space layers (S4D; Gu et al., 2022) under a dense head.

use std::f32::consts::PI;

use itertools::Itertools;
use rand::RngExt;
use serde::{Deserialize, Serialize};
use tch::nn::{Linear, ModuleT};
use tch::{Device, Kind, Tensor};

use super::sequence::SequenceSettings;
use crate::Result;
use crate::models::neural::architecture::{Architecture, InputSpec, NetworkSize};
use crate::models::neural::layers::{
    Dropout, LayerBuilder, LayerNorm, NetworkModule, Perceptron, split_inputs,
};
use crate::models::neural::model::ArchitectureSettings;
use crate::models::neural::network::NetworkShape;
use crate::models::neural::settings::list_optional_keys;
use crate::models::{Context, within};

/// Filters each channel with a linear state-space system, mixes the channels, and forecasts from the
/// last patch.
#[derive(Serialize, Deserialize)]
pub(in crate::models) struct StateSpace {
    #[serde(flatten)]
    sequence: SequenceSettings,
    /// The complex states of each channel.
    states: usize,
}

impl ArchitectureSettings for StateSpace {
    const OPTIONAL_KEYS: &[&str] = list_optional_keys!("patches");

    fn get_defaults(context: &Context, is_pooled: bool) -> Self {
        Self { sequence: SequenceSettings::new(context, is_pooled), states: 4 }
    }

    fn validate(&self) -> Result<()> {
        self.sequence.validate()?;
        within("states", self.states, 1..=256)
    }
}

impl Architecture for StateSpace {
    fn build_module(
        &self,
        builder: &mut LayerBuilder<'_>,
        shape: NetworkShape,
    ) -> Box<dyn NetworkModule> {
        let (SequenceSettings { hidden, layers, dropout, .. }, states) =
            (&self.sequence, self.states);
        let (hidden, length) = (*hidden, shape.count_patches());
        let embedding = builder.add_linear(shape.count_patch_inputs(), hidden);
        let sizes = [hidden, states];
        let build_layer = |_| StateSpaceLayer {
            norm: builder.add_layer_norm(hidden),
            // The memories range from about one patch to the whole window.
            log_step: builder
                .add_variable([hidden, 1], |_, rng| -(length as f32).ln() * rng.random::<f32>()),
            log_decay: builder.add_variable(sizes, |_, _| 0.5_f32.ln()),
            frequency: builder.add_variable(sizes, |index, _| PI * (index % states) as f32),
            readout: [(); 2].map(|()| builder.add_uniform(sizes, states)),
            skip: builder.add_variable([hidden], |_, _| 1.0),
            output: builder.add_linear(hidden, hidden),
        };
        let pairs = (0..length).cartesian_product(0..length);
        let lags = pairs.map(|(output, input)| output.checked_sub(input).unwrap_or(length) as i64);
        Box::new(StateSpaceModule {
            shape,
            embedding,
            layers: (0..*layers).map(build_layer).collect(),
            lags: Tensor::from_slice(&lags.collect_vec()).view([-1, length as i64]),
            dropout: builder.add_dropout(*dropout),
            head: builder.add_perceptron(&self.sequence.list_head_widths(hidden, shape)),
        })
    }

    fn estimate_size(&self, shape: NetworkShape) -> NetworkSize {
        let (SequenceSettings { hidden, layers, head, .. }, length) =
            (&self.sequence, shape.count_patches());
        let patch_weight_count = hidden * (shape.count_patch_inputs() + layers * hidden);
        let head_weight_count =
            Perceptron::count_parameters(&self.sequence.list_head_widths(*hidden, shape));
        let kernel_count =
            hidden * length * (16 * layers * self.states + 2 * (layers - 1) * length);
        NetworkSize {
            parameter_count: patch_weight_count
                + 4 * layers * hidden * self.states
                + head_weight_count,
            operation_count: length * (patch_weight_count + layers * length * hidden)
                + head_weight_count,
            activation_count: shape.capacity * (16 * layers * length * hidden + 2 * head)
                + kernel_count
                + 4 * length * length,
        }
    }

    fn get_input_spec(&self) -> InputSpec {
        self.sequence.get_input_spec()
    }
}

/// Each state follows x′ = a·x + u, with a = −exp(`log_decay`) + i·`frequency`. A channel's output
/// is `skip`·u plus twice the real part of its states weighted by `readout`.
#[derive(Debug)]
struct StateSpaceLayer {
    norm: LayerNorm,
    /// The logarithm of each channel's time step.
    log_step: Tensor,
    log_decay: Tensor,
    frequency: Tensor,
    /// The real and the imaginary part.
    readout: [Tensor; 2],
    skip: Tensor,
    output: Linear,
}

impl StateSpaceLayer {
    /// Each channel's impulse response at `length` lags, under a zero-order hold, followed by a 0.
    fn compute_kernel(&self, length: i64) -> Tensor {
        let poles = Tensor::complex(&-self.log_decay.exp(), &self.frequency);
        let exponents = &poles * self.log_step.exp();
        let gains =
            Tensor::complex(&self.readout[0], &self.readout[1]) * (exponents.exp() - 1.0) / poles;
        let powers =
            (exponents.unsqueeze(2) * Tensor::arange(length, (Kind::Float, Device::Cpu))).exp();
        let responses = (gains.unsqueeze(2) * powers).real().sum_dim_intlist(1, false, None);
        (responses * 2.0).constant_pad_nd([0, 1])
    }
}

#[derive(Debug)]
struct StateSpaceModule {
    shape: NetworkShape,
    embedding: Linear,
    layers: Vec<StateSpaceLayer>,
    /// The index into a kernel for each output patch and input patch.
    lags: Tensor,
    dropout: Dropout,
    head: Perceptron,
}

impl ModuleT for StateSpaceModule {
    fn forward_t(&self, inputs: &Tensor, is_training: bool) -> Tensor {
        let (patches, context) = split_inputs(inputs, self.shape);
        let (mut states, length) = (patches.apply(&self.embedding), self.lags.size()[0]);
        for (depth, layer) in self.layers.iter().enumerate() {
            // The head reads only the last patch of the top layer.
            let count = if depth + 1 == self.layers.len() { 1 } else { length };
            let take_latest =
                |tensor: &Tensor, dimension| tensor.narrow(dimension, length - count, count);
            let lags = take_latest(&self.lags, 0).flatten(0, 1);
            let toeplitz =
                layer.compute_kernel(length).index_select(1, &lags).view([-1, count, length]);
            let signals = states.apply(&layer.norm);
            let filtered = match count {
                1 => (&signals * toeplitz.permute([1, 2, 0]).contiguous())
                    .sum_dim_intlist(1, true, None),
                _ => toeplitz
                    .bmm(&signals.permute([2, 1, 0]).contiguous())
                    .permute([2, 1, 0])
                    .contiguous(),
            };
            let update = (filtered + take_latest(&signals, 1) * &layer.skip)
                .gelu("none")
                .apply(&layer.output);
            states = take_latest(&states, 1) + update.apply_t(&self.dropout, is_training);
        }
        Tensor::cat(&[states.squeeze_dim(1), context], 1).apply(&self.head)
    }
}

impl NetworkModule for StateSpaceModule {}
