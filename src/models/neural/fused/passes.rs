//! The forward and backward passes of one architecture over a network's buffer.

use super::buffer::NetworkBuffer;
use super::layout::MatrixView;
use crate::numerics::random::Rng;

pub(super) trait NetworkPasses {
    /// Returns a row of outputs for each row of `inputs`. Dropout applies only if `dropout_rng` is
    /// given.
    fn forward(
        &self,
        buffer: &mut NetworkBuffer,
        inputs: &[f32],
        dropout_rng: Option<&mut Rng>,
    ) -> MatrixView;

    /// Sets the weights' gradients from the `deltas` of the latest pass's outputs.
    fn backward(&self, buffer: &mut NetworkBuffer, deltas: MatrixView);

    /// After a backward pass over `row_count` rows, adds their input gradients to `sums`, which has
    /// the length of one row.
    fn add_input_deltas(&self, buffer: &mut NetworkBuffer, row_count: usize, sums: &mut [f64]);
}
