//! The interface between the training loop and the implementation of a network.

use std::ops::Range;

use crate::models::Workspace;
use crate::numerics::random::Rng;

/// The inputs of a known predictor for one output: its value in that period and in the one before.
pub(super) const KNOWN_INPUT_COUNT: usize = 2;

thread_local! {
    /// Workers already occupy all cores. OpenMP's thread count is per calling thread, and OpenBLAS
    /// follows it.
    static ONE_THREAD: () = tch::set_num_threads(1);
}

/// Makes libtorch compute on the calling thread alone.
pub(super) fn disable_torch_threads() {
    ONE_THREAD.with(|()| ());
}

/// The dimensions of a network that depend on the data.
///
/// The inputs of one window form a row: `window` periods of `features` values, then `context`
/// values, then `known` values for each of `steps`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct NetworkShape {
    /// A multiple of `patch`.
    pub(super) window: usize,
    /// The consecutive periods that form one element of a sequence.
    pub(super) patch: usize,
    pub(super) features: usize,
    /// Whether the last feature is 1 in observed periods, and 0 in gaps and padding.
    pub(super) has_mask: bool,
    /// The inputs that belong to the whole window.
    pub(super) context: usize,
    pub(super) known: usize,
    /// The outputs that are point forecasts. They precede those of the quantile head.
    pub(super) steps: usize,
    pub(super) outputs: usize,
    /// The seasonal period; at most 1 if there is none.
    pub(super) season: usize,
    /// The maximum number of windows in one pass.
    pub(super) capacity: usize,
}

impl NetworkShape {
    pub(super) fn count_patches(&self) -> usize {
        self.window / self.patch
    }

    pub(super) fn count_patch_inputs(&self) -> usize {
        self.patch * self.features
    }

    /// The offsets of the context in a row.
    pub(super) fn get_context_range(&self) -> Range<usize> {
        self.window * self.features..self.window * self.features + self.context
    }

    /// The length of a row.
    pub(super) fn count_inputs(&self) -> usize {
        self.get_context_range().end + self.steps * self.known
    }
}

/// A network with its weights and the state of its optimiser. All matrices are row-major.
pub(super) trait Network {
    /// Returns the outputs of the rows of `inputs`, of which there are at most `capacity`. Dropout
    /// applies, and [`backward`](Self::backward) may follow, only if `training_rng` is given.
    fn forward(&mut self, inputs: &[f32], training_rng: Option<&mut Rng>) -> Vec<f32>;

    /// Sets the weights' gradients from the `deltas` of the latest pass's outputs.
    fn backward(&mut self, deltas: &[f32]);

    /// Returns the outputs of any number of rows. A row's bits do not depend on the other rows.
    fn predict(&mut self, inputs: &[f32]) -> Vec<f32>;

    /// Adds to `sums` each row's gradient of its outputs, weighted by `output_weights`.
    fn add_input_gradients(&mut self, inputs: &[f32], output_weights: &[f32], sums: &mut [f64]);

    /// Lists the name and the outputs of each additive component of the forecast from one row.
    fn decompose_forecast(&mut self, _inputs: &[f32]) -> Vec<(&'static str, Vec<f32>)> {
        Vec::new()
    }

    /// The weights, their gradients and Adam's two moments, each padded to whole SIMD vectors.
    fn get_state(&mut self) -> [&mut [f32]; 4];

    fn get_weights(&mut self) -> &mut [f32] {
        let [weights, ..] = self.get_state();
        weights
    }

    fn count_parameters(&self) -> usize;

    /// Stores the memory that the next fit can reuse in `workspace`.
    fn release_buffer(self: Box<Self>, _workspace: &mut Workspace) {}
}
