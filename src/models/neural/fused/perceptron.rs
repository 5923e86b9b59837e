//! Dense layers with ReLU between them: a block of N-BEATS, and the head of the LSTM.

use itertools::Itertools;

use super::buffer::{MatrixProduct, NetworkBuffer};
use super::layout::{BufferLayout, BufferRegion, MatrixView};
use super::vector::{apply_relu, backpropagate_relu, transpose_weights};

pub(super) struct Perceptron {
    layers: Vec<DenseLayer>,
    output: MatrixView,
}

struct DenseLayer {
    /// The inputs, followed by a bias column of ones.
    inputs: MatrixView,
    /// A row for each input, then the bias.
    weights: MatrixView,
    transposed: MatrixView,
    input_deltas: MatrixView,
}

impl Perceptron {
    /// `widths` lists the size of each layer, from the input to the output.
    pub(super) fn new(layout: &mut BufferLayout, capacity: usize, widths: &[usize]) -> Self {
        let scratch = [BufferRegion::EvenDeltas, BufferRegion::OddDeltas].into_iter().cycle();
        let build_layer = |((&input_count, &output_count), region)| {
            let weights = layout.add_weights(input_count + 1, output_count);
            layout.declare_parameters(weights, input_count);
            DenseLayer {
                inputs: layout.add_inputs(capacity, input_count, 1),
                weights,
                transposed: layout.add_transpose_scratch(weights.take_rows(input_count)),
                input_deltas: layout.add_scratch(region, capacity, input_count),
            }
        };
        let layers = widths.iter().tuple_windows().zip(scratch).map(build_layer).collect();
        Self { layers, output: layout.add_activations(capacity, widths[widths.len() - 1]) }
    }

    /// The matrix to which the caller writes `row_count` inputs.
    pub(super) fn get_input(&self, row_count: usize) -> MatrixView {
        self.layers[0].get_input_values(row_count)
    }

    /// The matrix that [`backward`](Self::backward) returns for `row_count` rows.
    pub(super) fn get_input_deltas(&self, row_count: usize) -> MatrixView {
        self.layers[0].input_deltas.take_rows(row_count)
    }

    /// Returns the outputs.
    pub(super) fn forward(&self, buffer: &mut NetworkBuffer, row_count: usize) -> MatrixView {
        for (layer, next) in self.layers.iter().tuple_windows() {
            buffer.multiply(MatrixProduct::new(
                next.get_input_values(row_count),
                layer.inputs.take_rows(row_count),
                layer.weights,
            ));
            apply_relu(buffer, next.get_input_values(row_count));
        }
        let (last, output) =
            (&self.layers[self.layers.len() - 1], self.output.take_rows(row_count));
        buffer.multiply(MatrixProduct::new(output, last.inputs.take_rows(row_count), last.weights));
        output
    }

    /// Sets the gradients from the outputs' `deltas`, and returns the inputs' deltas.
    pub(super) fn backward(
        &self,
        buffer: &mut NetworkBuffer,
        mut deltas: MatrixView,
    ) -> MatrixView {
        let row_count = deltas.rows;
        for (depth, layer) in self.layers.iter().enumerate().rev() {
            buffer.multiply(MatrixProduct::for_gradient(
                layer.weights,
                layer.inputs.take_rows(row_count),
                deltas,
            ));
            let (values, input_deltas) =
                (layer.get_input_values(row_count), layer.input_deltas.take_rows(row_count));
            let weights = transpose_weights(
                buffer,
                layer.weights.take_rows(values.columns),
                layer.transposed,
            );
            buffer.multiply(MatrixProduct::new(input_deltas, deltas, weights));
            if depth > 0 {
                backpropagate_relu(buffer, input_deltas, values);
            }
            deltas = input_deltas;
        }
        deltas
    }
}

impl DenseLayer {
    fn get_input_values(&self, row_count: usize) -> MatrixView {
        self.inputs.take_rows(row_count).slice_columns(0..self.inputs.columns - 1)
    }
}
