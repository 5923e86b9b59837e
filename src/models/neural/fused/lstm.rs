//! The passes of stacked LSTM layers under a dense head.

use itertools::{Itertools, chain};

use super::buffer::NetworkBuffer;
use super::dropout::Dropout;
use super::layout::{BufferLayout, BufferRegion, MatrixView};
use super::passes::NetworkPasses;
use super::perceptron::Perceptron;
use super::recurrent::LstmLayer;
use crate::models::neural::network::NetworkShape;
use crate::numerics::random::Rng;

pub(super) struct LstmPasses {
    shape: NetworkShape,
    hidden: usize,
    layers: Vec<LstmLayer>,
    /// One between each pair of adjacent layers.
    dropouts: Vec<Dropout>,
    /// Its inputs are the last state, then the context.
    head: Perceptron,
    input_deltas: MatrixView,
}

impl LstmPasses {
    pub(super) fn new(
        layout: &mut BufferLayout,
        shape: NetworkShape,
        [hidden, layer_count, head]: [usize; 3],
        dropout: f64,
    ) -> Self {
        let NetworkShape { context, outputs, capacity, .. } = shape;
        let (length, patch_inputs) = (shape.count_patches(), shape.count_patch_inputs());
        let build_layer = |depth| {
            let inputs = if depth == 0 { patch_inputs } else { hidden };
            LstmLayer::new(layout, capacity, length, (inputs, hidden), depth + 1 == layer_count)
        };
        let layers = (0..layer_count).map(build_layer).collect();
        let build_dropout = |_| Dropout::new(layout, length * capacity, hidden, dropout);
        let dropouts = (1..layer_count).map(build_dropout).collect();
        let widths = chain!([hidden + context], (head > 0).then_some(head), [outputs]);
        let head = Perceptron::new(layout, capacity, &widths.collect_vec());
        let input_deltas =
            layout.add_scratch(BufferRegion::EvenDeltas, length * capacity, patch_inputs);
        Self { shape, hidden, layers, dropouts, head, input_deltas }
    }

    fn load_inputs(&self, buffer: &mut NetworkBuffer, inputs: &[f32]) {
        let (rows, width) =
            (inputs.chunks_exact(self.shape.count_inputs()), self.shape.count_patch_inputs());
        let matrix = self.layers[0].get_inputs(rows.len());
        let [values] = buffer.get_slices([matrix]);
        for (patch, block) in values.chunks_mut(rows.len() * matrix.stride).enumerate() {
            for (destination, row) in block.chunks_mut(matrix.stride).zip(rows.clone()) {
                match &row[patch * width..][..width] {
                    // A `memcpy` call for one value would cost more than computing its gates.
                    [value] => destination[0] = *value,
                    values => destination[..width].copy_from_slice(values),
                }
            }
        }
        for (destination, row) in buffer.iter_rows(self.head.get_input(rows.len())).zip(rows) {
            destination[self.hidden..].copy_from_slice(&row[self.shape.get_context_range()]);
        }
    }
}

impl NetworkPasses for LstmPasses {
    fn forward(
        &self,
        buffer: &mut NetworkBuffer,
        inputs: &[f32],
        mut dropout_rng: Option<&mut Rng>,
    ) -> MatrixView {
        let row_count = inputs.len() / self.shape.count_inputs();
        self.load_inputs(buffer, inputs);
        let mut states = self.layers[0].forward(buffer, row_count);
        for (layer, dropout) in self.layers[1..].iter().zip(&self.dropouts) {
            dropout.forward(
                buffer,
                states,
                layer.get_inputs(row_count),
                dropout_rng.as_deref_mut(),
            );
            states = layer.forward(buffer, row_count);
        }
        let last_states = states.get_block(self.shape.count_patches() - 1, row_count);
        let head_states = self.head.get_input(row_count).slice_columns(0..self.hidden);
        buffer.combine_matrices(head_states, last_states, |_, state| state);
        self.head.forward(buffer, row_count)
    }

    fn backward(&self, buffer: &mut NetworkBuffer, deltas: MatrixView) {
        let (row_count, deltas) = (deltas.rows, self.head.backward(buffer, deltas));
        let get_state_deltas =
            |layer: &LstmLayer| layer.get_state_deltas(row_count).slice_columns(0..self.hidden);
        let top_deltas = get_state_deltas(&self.layers[self.dropouts.len()]);
        buffer.combine_matrices(top_deltas, deltas, |_, delta| delta);
        for (pair, dropout) in self.layers.windows(2).zip(&self.dropouts).rev() {
            let lower_deltas = get_state_deltas(&pair[0]);
            pair[1].backward(buffer, row_count);
            pair[1].write_input_deltas(buffer, lower_deltas);
            dropout.apply_mask(buffer, lower_deltas);
        }
        self.layers[0].backward(buffer, row_count);
    }

    fn add_input_deltas(&self, buffer: &mut NetworkBuffer, row_count: usize, sums: &mut [f64]) {
        let (window_sums, context_sums) = sums.split_at_mut(self.shape.get_context_range().start);
        // The head's deltas are read first, because `input_deltas` shares their scratch region.
        let head_deltas = self.head.get_input_deltas(row_count);
        buffer.add_rows(head_deltas.slice_columns(self.hidden..head_deltas.columns), context_sums);
        let input_deltas = self.input_deltas.take_rows(self.shape.count_patches() * row_count);
        self.layers[0].write_input_deltas(buffer, input_deltas);
        for (patch, sums) in window_sums.chunks_mut(input_deltas.columns).enumerate() {
            buffer.add_rows(input_deltas.get_block(patch, row_count), sums);
        }
    }
}
