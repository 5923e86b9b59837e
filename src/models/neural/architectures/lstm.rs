//! Stacked LSTM layers (Hochreiter and Schmidhuber, 1997) under a dense head.

use serde::{Deserialize, Serialize};
use tch::nn::ModuleT;
use tch::{Device, Kind, Tensor};

use super::sequence::SequenceSettings;
use crate::models::Context;
use crate::models::neural::architecture::{Architecture, InputSpec, NetworkSize};
use crate::models::neural::fused::FusedArchitecture;
use crate::models::neural::layers::{
    Dropout, LayerBuilder, NetworkModule, Perceptron, split_inputs,
};
use crate::models::neural::model::ArchitectureSettings;
use crate::models::neural::network::NetworkShape;
use crate::models::neural::settings::{is_default, list_optional_keys};
use crate::{Error, Result};

const GATE_COUNT: usize = 4;

/// Processes a window one patch at a time, and forecasts from the last hidden state.
#[derive(Serialize, Deserialize)]
pub(in crate::models) struct Lstm {
    #[serde(flatten)]
    sequence: SequenceSettings,
    /// Whether one fit reads known predictors at every step. Otherwise each horizon has a fit, whose
    /// known predictors are shifted by that horizon.
    #[serde(default, skip_serializing_if = "is_default")]
    known_future: bool,
}

impl ArchitectureSettings for Lstm {
    const OPTIONAL_KEYS: &[&str] = list_optional_keys!("patches", "known_future");

    fn get_defaults(context: &Context, is_pooled: bool) -> Self {
        let known_future = is_pooled || context.frequency.is_daily_or_finer();
        Self { sequence: SequenceSettings::new(context, is_pooled), known_future }
    }

    fn validate(&self) -> Result<()> {
        self.sequence.validate()?;
        if self.sequence.dropout > 0.0 && self.sequence.layers == 1 {
            return Err(Error::input(
                "`dropout` applies between layers, so it requires `layers` of at least 2; got 1",
            ));
        }
        Ok(())
    }
}

impl Architecture for Lstm {
    fn build_module(
        &self,
        builder: &mut LayerBuilder<'_>,
        shape: NetworkShape,
    ) -> Box<dyn NetworkModule> {
        let SequenceSettings { hidden, layers, dropout, .. } = self.sequence;
        let build_layer = |depth| {
            let input_count = if depth == 0 { shape.count_patch_inputs() } else { hidden };
            let [input_weights, state_weights] = [input_count, hidden]
                .map(|count| builder.add_uniform([GATE_COUNT * hidden, count], hidden));
            let [input_bias, state_bias] =
                [(); 2].map(|()| builder.add_uniform([GATE_COUNT * hidden], hidden));
            [input_weights, state_weights, input_bias, state_bias]
        };
        Box::new(LstmModule {
            shape,
            hidden: hidden as i64,
            layers: (0..layers).map(build_layer).collect(),
            dropout: builder.add_dropout(dropout),
            head: builder.add_perceptron(&self.sequence.list_head_widths(hidden, shape)),
        })
    }

    fn estimate_size(&self, shape: NetworkShape) -> NetworkSize {
        let SequenceSettings { hidden, layers, head, .. } = self.sequence;
        let input_count = shape.count_patch_inputs() + (layers - 1) * hidden;
        let parameter_count = GATE_COUNT * hidden * (input_count + layers * (hidden + 2))
            + Perceptron::count_parameters(&self.sequence.list_head_widths(hidden, shape));
        let state_count = layers * shape.count_patches() * hidden;
        NetworkSize {
            parameter_count,
            operation_count: shape.count_patches() * parameter_count,
            activation_count: shape.capacity * (24 * state_count + 2 * head),
        }
    }

    fn get_input_spec(&self) -> InputSpec {
        InputSpec { reads_known_future: self.known_future, ..self.sequence.get_input_spec() }
    }

    fn get_fused_architecture(&self) -> Option<FusedArchitecture> {
        let SequenceSettings { hidden, layers, dropout, head, .. } = self.sequence;
        Some(FusedArchitecture::Lstm { hidden, layers, dropout, head })
    }
}

#[derive(Debug)]
struct LstmModule {
    shape: NetworkShape,
    hidden: i64,
    /// The variables of each layer, in the order of PyTorch's `nn.LSTM`.
    layers: Vec<[Tensor; 4]>,
    dropout: Dropout,
    head: Perceptron,
}

impl ModuleT for LstmModule {
    fn forward_t(&self, inputs: &Tensor, is_training: bool) -> Tensor {
        let (patches, context) = split_inputs(inputs, self.shape);
        let zero = Tensor::zeros([1, inputs.size()[0], self.hidden], (Kind::Float, Device::Cpu));
        let (mut states, mut last_states) = (patches.transpose(0, 1), Tensor::new());
        // Layers are run one at a time, because `lstm` draws its dropout from the global generator.
        for (depth, layer) in self.layers.iter().enumerate() {
            let layer_inputs = states.apply_t(&self.dropout, is_training && depth > 0);
            (states, last_states, _) = layer_inputs.lstm(
                &[&zero, &zero],
                &layer.each_ref(),
                true,
                1,
                0.0,
                true,
                false,
                false,
            );
        }
        Tensor::cat(&[last_states.squeeze_dim(0), context], 1).apply(&self.head)
    }
}

impl NetworkModule for LstmModule {}
