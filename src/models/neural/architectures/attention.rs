//! A transformer encoder (Vaswani et al., 2017) over the patches of a window (Nie et al., 2023).

use serde::{Deserialize, Serialize};
use tch::Tensor;
use tch::nn::{Linear, ModuleT};

use super::sequence::SequenceSettings;
use crate::models::neural::architecture::{Architecture, InputSpec, NetworkSize};
use crate::models::neural::layers::{
    Dropout, LayerBuilder, LayerNorm, NetworkModule, Perceptron, split_inputs,
};
use crate::models::neural::model::ArchitectureSettings;
use crate::models::neural::network::NetworkShape;
use crate::models::neural::settings::list_optional_keys;
use crate::models::{Context, within};
use crate::{Error, Result};

/// The width of a feed-forward layer, as a multiple of `hidden`.
const EXPANSION: usize = 2;

/// Lets every patch attend to all others, and forecasts from all of their states.
#[derive(Serialize, Deserialize)]
pub(in crate::models) struct Attention {
    #[serde(flatten)]
    sequence: SequenceSettings,
    /// The number of attention heads.
    heads: usize,
}

impl ArchitectureSettings for Attention {
    const OPTIONAL_KEYS: &[&str] = list_optional_keys!("patches");

    fn get_defaults(context: &Context, is_pooled: bool) -> Self {
        let mut sequence = SequenceSettings::new(context, is_pooled);
        sequence.hidden /= 2;
        Self { sequence, heads: 2 }
    }

    fn validate(&self) -> Result<()> {
        self.sequence.validate()?;
        within("heads", self.heads, 1..=64)?;
        let (heads, hidden) = (self.heads, self.sequence.hidden);
        if !hidden.is_multiple_of(heads) {
            let message =
                format!("`hidden` must be a multiple of `heads`; got {hidden} and {heads}");
            return Err(Error::input(message));
        }
        Ok(())
    }
}

impl Architecture for Attention {
    fn build_module(
        &self,
        builder: &mut LayerBuilder<'_>,
        shape: NetworkShape,
    ) -> Box<dyn NetworkModule> {
        let SequenceSettings { hidden, layers, dropout, .. } = self.sequence;
        let embedding = builder.add_linear(shape.count_patch_inputs(), hidden);
        let positions = builder.add_uniform([shape.count_patches(), hidden], hidden);
        let build_layer = |_| EncoderLayer {
            attention_norm: builder.add_layer_norm(hidden),
            projection: builder.add_linear(hidden, 3 * hidden),
            output: builder.add_linear(hidden, hidden),
            feed_forward_norm: builder.add_layer_norm(hidden),
            feed_forward: builder.add_perceptron(&[hidden, EXPANSION * hidden, hidden]),
        };
        let head_widths = self.sequence.list_head_widths(shape.count_patches() * hidden, shape);
        Box::new(AttentionModule {
            shape,
            head_count: self.heads as i64,
            embedding,
            positions,
            layers: (0..layers).map(build_layer).collect(),
            dropout: builder.add_dropout(dropout),
            head: builder.add_perceptron(&head_widths),
        })
    }

    fn estimate_size(&self, shape: NetworkShape) -> NetworkSize {
        let (SequenceSettings { hidden, layers, head, .. }, length) =
            (&self.sequence, shape.count_patches());
        let patch_weight_count =
            hidden * (shape.count_patch_inputs() + layers * (4 + 2 * EXPANSION) * hidden);
        let head_weight_count =
            Perceptron::count_parameters(&self.sequence.list_head_widths(length * hidden, shape));
        NetworkSize {
            parameter_count: patch_weight_count + length * hidden + head_weight_count,
            operation_count: length * (patch_weight_count + 2 * layers * length * hidden)
                + head_weight_count,
            activation_count: shape.capacity * (32 * layers * length * hidden + 2 * head),
        }
    }

    fn get_input_spec(&self) -> InputSpec {
        self.sequence.get_input_spec()
    }
}

/// PyTorch's `TransformerEncoderLayer` with `norm_first`.
#[derive(Debug)]
struct EncoderLayer {
    attention_norm: LayerNorm,
    /// Computes the queries, keys and values.
    projection: Linear,
    output: Linear,
    feed_forward_norm: LayerNorm,
    feed_forward: Perceptron,
}

#[derive(Debug)]
struct AttentionModule {
    shape: NetworkShape,
    head_count: i64,
    embedding: Linear,
    positions: Tensor,
    layers: Vec<EncoderLayer>,
    dropout: Dropout,
    head: Perceptron,
}

impl ModuleT for AttentionModule {
    fn forward_t(&self, inputs: &Tensor, is_training: bool) -> Tensor {
        let (patches, context) = split_inputs(inputs, self.shape);
        let mut states = patches.apply(&self.embedding) + &self.positions;
        for layer in &self.layers {
            let projected = states.apply(&layer.attention_norm).apply(&layer.projection);
            // Each part has the dimensions windows × heads × patches × units.
            let parts =
                projected.unflatten(2, [3, self.head_count, -1]).permute([2, 0, 3, 1, 4]).unbind(0);
            let attended = Tensor::scaled_dot_product_attention(
                &parts[0],
                &parts[1],
                &parts[2],
                None::<Tensor>,
                0.0,
                false,
                None,
                false,
            );
            let update = attended.transpose(1, 2).flatten(2, 3).apply(&layer.output);
            states = &states + update.apply_t(&self.dropout, is_training);
            let update = states.apply(&layer.feed_forward_norm).apply(&layer.feed_forward);
            states = &states + update.apply_t(&self.dropout, is_training);
        }
        Tensor::cat(&[states.flatten(1, 2), context], 1).apply(&self.head)
    }
}

impl NetworkModule for AttentionModule {}
