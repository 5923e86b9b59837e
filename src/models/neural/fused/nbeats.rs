//! The passes of generic N-BEATS.

use std::iter::repeat_n;

use itertools::{Itertools, chain};

use super::buffer::NetworkBuffer;
use super::layout::{BufferLayout, MatrixView};
use super::passes::NetworkPasses;
use super::perceptron::Perceptron;
use crate::models::neural::network::NetworkShape;
use crate::numerics::random::Rng;

/// A block's output is a backcast followed by a forecast. The backcast is stored negated, which
/// gives an equivalent model in which one addition and one matrix of deltas serve both.
pub(super) struct NBeatsPasses {
    shape: NetworkShape,
    /// The inputs of each are the residual, then the context.
    blocks: Vec<Perceptron>,
    /// The residual, then the forecast so far.
    accumulator: MatrixView,
    deltas: MatrixView,
    context_deltas: Option<MatrixView>,
}

impl NBeatsPasses {
    pub(super) fn new(
        layout: &mut BufferLayout,
        shape: NetworkShape,
        [block_count, layer_count, hidden]: [usize; 3],
    ) -> Self {
        let NetworkShape { window, context, outputs, capacity, .. } = shape;
        let widths = chain!([window + context], repeat_n(hidden, layer_count), [window + outputs]);
        let widths = widths.collect_vec();
        Self {
            shape,
            blocks: (0..block_count).map(|_| Perceptron::new(layout, capacity, &widths)).collect(),
            accumulator: layout.add_activations(capacity, window + outputs),
            deltas: layout.add_activations(capacity, window + outputs),
            context_deltas: (context > 0).then(|| layout.add_activations(capacity, context)),
        }
    }

    /// Splits a matrix into its residual columns and the others.
    fn split_columns(&self, joined: MatrixView) -> (MatrixView, MatrixView) {
        let window = self.shape.window;
        (joined.slice_columns(0..window), joined.slice_columns(window..joined.columns))
    }
}

impl NetworkPasses for NBeatsPasses {
    fn forward(
        &self,
        buffer: &mut NetworkBuffer,
        inputs: &[f32],
        _: Option<&mut Rng>,
    ) -> MatrixView {
        let (rows, window) = (inputs.chunks_exact(self.shape.count_inputs()), self.shape.window);
        let accumulator = self.accumulator.take_rows(rows.len());
        let (residual, forecast) = self.split_columns(accumulator);
        buffer.clear_matrix(accumulator);
        for (destination, row) in buffer.iter_rows(residual).zip(rows.clone()) {
            destination.copy_from_slice(&row[..window]);
        }
        for block in &self.blocks {
            let (block_residual, context) = self.split_columns(block.get_input(rows.len()));
            buffer.combine_matrices(block_residual, residual, |_, residual| residual);
            if context.columns > 0 {
                for (destination, row) in buffer.iter_rows(context).zip(rows.clone()) {
                    destination.copy_from_slice(&row[window..]);
                }
            }
            let output = block.forward(buffer, rows.len());
            buffer.combine_matrices(accumulator, output, |sum, output| sum + output);
        }
        forecast
    }

    fn backward(&self, buffer: &mut NetworkBuffer, deltas: MatrixView) {
        let joined = self.deltas.take_rows(deltas.rows);
        let (residual, forecast) = self.split_columns(joined);
        let context_deltas = self.context_deltas.map(|matrix| matrix.take_rows(deltas.rows));
        chain!([joined], context_deltas).for_each(|matrix| buffer.clear_matrix(matrix));
        buffer.combine_matrices(forecast, deltas, |_, delta| delta);
        for block in self.blocks.iter().rev() {
            let (block_residual, block_context) =
                self.split_columns(block.backward(buffer, joined));
            buffer.combine_matrices(residual, block_residual, |sum, delta| sum + delta);
            if let Some(context_deltas) = context_deltas {
                buffer.combine_matrices(context_deltas, block_context, |sum, delta| sum + delta);
            }
        }
    }

    fn add_input_deltas(&self, buffer: &mut NetworkBuffer, row_count: usize, sums: &mut [f64]) {
        let (window_sums, context_sums) = sums.split_at_mut(self.shape.window);
        buffer.add_rows(self.split_columns(self.deltas.take_rows(row_count)).0, window_sums);
        if let Some(context_deltas) = self.context_deltas {
            buffer.add_rows(context_deltas.take_rows(row_count), context_sums);
        }
    }
}
