//! The settings and the head of the architectures that read a window as a sequence.

use itertools::chain;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::models::neural::architecture::InputSpec;
use crate::models::neural::network::NetworkShape;
use crate::models::neural::settings::is_default;
use crate::models::regression::inputs::PredictorReduction;
use crate::models::{Context, within};

/// The default `patches` of a per-series network at daily and finer frequencies.
const FINE_PATCH_COUNT: usize = 28;

#[derive(Serialize, Deserialize)]
pub(super) struct SequenceSettings {
    /// One network for each horizon, with a single output.
    direct: bool,
    /// The units in each layer.
    pub(super) hidden: usize,
    pub(super) layers: usize,
    pub(super) dropout: f64,
    /// The ReLU units before the outputs; 0 makes the head linear.
    pub(super) head: usize,
    /// The maximum length of the sequence; 0 for no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    patches: usize,
    #[serde(flatten)]
    reduction: PredictorReduction,
}

impl SequenceSettings {
    pub(super) fn new(context: &Context, is_pooled: bool) -> Self {
        let (hidden, head, patches) = match is_pooled {
            true => (64, 256, 6),
            false if context.frequency.is_daily_or_finer() => (32, 0, FINE_PATCH_COUNT),
            false => (32, 0, 0),
        };
        let reduction = PredictorReduction::default();
        Self { direct: false, hidden, layers: 1, dropout: 0.0, head, patches, reduction }
    }

    pub(super) fn validate(&self) -> Result<()> {
        within("hidden", self.hidden, 1..=2_048)?;
        within("layers", self.layers, 1..=16)?;
        within("dropout", self.dropout, 0.0..=0.9)?;
        within("head", self.head, 0..=4_096)?;
        within("patches", self.patches, 0..=2_000)?;
        self.reduction.validate()
    }

    pub(super) fn get_input_spec(&self) -> InputSpec {
        InputSpec {
            direct: self.direct,
            has_predictor_windows: true,
            reads_known_future: true,
            uses_season: false,
            max_patch_count: self.patches,
            reduction: self.reduction,
        }
    }

    /// The layer sizes of a head whose inputs are `state_width` values and the context.
    pub(super) fn list_head_widths(&self, state_width: usize, shape: NetworkShape) -> Vec<usize> {
        let hidden_width = (self.head > 0).then_some(self.head);
        chain!([state_width + shape.context], hidden_width, [shape.outputs]).collect()
    }
}
