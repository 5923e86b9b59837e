//! The interface of a kind of network.

use super::autograd::AutogradNetwork;
use super::fused::{FusedArchitecture, FusedNetwork};
use super::layers::{LayerBuilder, NetworkModule};
use super::network::{Network, NetworkShape};
use crate::models::Workspace;
use crate::models::regression::inputs::PredictorReduction;
use crate::numerics::random::{Rng, create_rng};

/// The limit on one network's weights, optimiser and activations together.
const MAX_NETWORK_BYTES: usize = 1 << 30;
/// The copies of the weights that autograd training holds: the optimiser's state, the variables,
/// their gradients and one in transit.
const WEIGHT_COPY_COUNT: usize = 7;

/// The settings of a kind of network. See `architectures` for how to add one.
pub(super) trait Architecture: Sync {
    /// Builds its module. `shape.known` is 0.
    fn build_module(
        &self,
        builder: &mut LayerBuilder<'_>,
        shape: NetworkShape,
    ) -> Box<dyn NetworkModule>;

    /// Estimates the size of its module without allocating it.
    fn estimate_size(&self, shape: NetworkShape) -> NetworkSize;

    fn get_input_spec(&self) -> InputSpec;

    /// The fast path that computes the same function as its module, if there is one.
    fn get_fused_architecture(&self) -> Option<FusedArchitecture> {
        None
    }
}

/// The settings of an architecture that define its inputs and outputs.
#[derive(Clone, Copy, Default)]
pub(super) struct InputSpec {
    /// Whether it has one output, for one lead, instead of a path.
    pub(super) direct: bool,
    /// Whether predictors are features of every period. Otherwise their lags are context.
    pub(super) has_predictor_windows: bool,
    /// See [`reads_known_future`](crate::models::ModelCapabilities::reads_known_future).
    pub(super) reads_known_future: bool,
    /// Whether its module uses [`NetworkShape::season`].
    pub(super) uses_season: bool,
    /// The maximum number of patches in a window; 0 makes each period a patch.
    pub(super) max_patch_count: usize,
    pub(super) reduction: PredictorReduction,
}

pub(super) struct NetworkSize {
    pub(super) parameter_count: usize,
    /// The multiply-adds of the forward pass of one window.
    pub(super) operation_count: usize,
    /// The values that a training pass over `capacity` windows holds, besides the weights.
    pub(super) activation_count: usize,
}

impl dyn Architecture + '_ {
    /// Builds a network with initial weights from `rng`.
    pub(super) fn build_network(
        &self,
        shape: NetworkShape,
        rng: &mut Rng,
        workspace: &mut Workspace,
    ) -> Box<dyn Network> {
        match self.select_fast_path(shape) {
            Some(fused) => Box::new(FusedNetwork::new(fused, shape, Some(rng), workspace)),
            None => Box::new(self.build_autograd_network(shape, rng)),
        }
    }

    /// Builds a network with the `weights` of one from [`build_network`](Self::build_network).
    pub(super) fn load_network(&self, shape: NetworkShape, weights: &[f32]) -> Box<dyn Network> {
        let mut network: Box<dyn Network> = match self.select_fast_path(shape) {
            Some(fused) => {
                Box::new(FusedNetwork::new(fused, shape, None, &mut Workspace::default()))
            }
            None => Box::new(self.build_autograd_network(shape, &mut create_rng(0, 0))),
        };
        network.get_weights().copy_from_slice(weights);
        network
    }

    pub(super) fn build_autograd_network(
        &self,
        shape: NetworkShape,
        rng: &mut Rng,
    ) -> AutogradNetwork {
        AutogradNetwork::new(shape, rng, |builder, shape| self.build_module(builder, shape))
    }

    /// The peak bytes of training one network.
    pub(super) fn estimate_bytes(&self, shape: NetworkShape) -> usize {
        let batch_count = shape.capacity * (shape.count_inputs() + 3 * shape.outputs);
        if let Some(fused) = self.select_fast_path(shape) {
            return fused.count_bytes(shape) + size_of::<f32>() * batch_count;
        }
        let NetworkSize { parameter_count, activation_count, .. } = self.estimate_size(shape);
        size_of::<f32>()
            * (WEIGHT_COPY_COUNT * parameter_count + activation_count + 4 * batch_count)
    }

    /// Rejects a network above [`MAX_NETWORK_BYTES`], before anything is allocated.
    pub(super) fn check_size(&self, shape: NetworkShape) -> Result<(), String> {
        match self.estimate_bytes(shape) {
            ..=MAX_NETWORK_BYTES => Ok(()),
            bytes => Err(format!(
                "the network needs {} MB, and the limit is {} MB: lower its size, `window` or \
                 `batch_size`",
                bytes >> 20,
                MAX_NETWORK_BYTES >> 20
            )),
        }
    }

    fn select_fast_path(&self, shape: NetworkShape) -> Option<FusedArchitecture> {
        self.get_fused_architecture().filter(|_| !shape.has_mask && shape.known == 0)
    }
}
