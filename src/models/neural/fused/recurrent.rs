//! One LSTM layer (Hochreiter and Schmidhuber, 1997; Gers et al., 2000), unrolled over a window.
//!
//! A batch of `row_count` windows fills each matrix with one block of that many rows for each
//! period.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};
use itertools::izip;

use super::buffer::{MatrixProduct, NetworkBuffer};
use super::layout::{BufferLayout, MatrixView};
use super::vector::{sigmoid, tanh, transpose_weights};
use crate::models::neural::lanes::{LANES, LaneArray, as_lanes, flush_to_zero, load_lanes};

/// Input, forget, candidate and output, in PyTorch's order.
const GATE_COUNT: usize = 4;
/// PyTorch gives the inputs and the state a bias each.
const BIAS_COUNT: usize = 2;
/// Backpropagated deltas below this are flushed to zero, to avoid subnormal arithmetic.
const MIN_DELTA: f32 = 1e-20;

pub(super) struct LstmLayer {
    window: usize,
    /// The units, padded to whole vectors. A padding unit has no weights, so its state stays zero.
    width: usize,
    /// Whether only the last state is used, as in the top layer.
    uses_last_state_only: bool,
    /// The previous state, the period's inputs and the bias columns, so that one product computes
    /// all gates.
    gate_inputs: MatrixView,
    weights: MatrixView,
    transposed: MatrixView,
    /// The backward pass overwrites the gates with their deltas.
    gates: MatrixView,
    cells: MatrixView,
    state_deltas: MatrixView,
    cell_deltas: MatrixView,
}

impl LstmLayer {
    pub(super) fn new(
        layout: &mut BufferLayout,
        capacity: usize,
        window: usize,
        (inputs, units): (usize, usize),
        uses_last_state_only: bool,
    ) -> Self {
        let width = units.next_multiple_of(LANES);
        let weights = layout.add_weights(width + inputs + BIAS_COUNT, GATE_COUNT * width);
        for gate in 0..GATE_COUNT {
            let gate = weights.slice_columns(gate * width..gate * width + units);
            layout.declare_parameters(gate.take_rows(units), units);
            layout.declare_parameters(gate.slice_rows(width..gate.rows), units);
        }
        Self {
            window,
            width,
            uses_last_state_only,
            gate_inputs: layout.add_inputs((window + 1) * capacity, width + inputs, BIAS_COUNT),
            weights,
            transposed: layout.add_transpose_scratch(weights.take_rows(width.max(inputs))),
            gates: layout.add_activations(window * capacity, GATE_COUNT * width),
            cells: layout.add_activations((window + 1) * capacity, width),
            state_deltas: layout
                .add_activations(if uses_last_state_only { 1 } else { window } * capacity, width),
            cell_deltas: layout.add_activations(capacity, width),
        }
    }

    /// The matrix to which the caller writes the inputs of every period.
    pub(super) fn get_inputs(&self, row_count: usize) -> MatrixView {
        self.gate_inputs
            .take_rows(self.window * row_count)
            .slice_columns(self.width..self.gate_inputs.columns - BIAS_COUNT)
    }

    /// Returns the states after every period.
    pub(super) fn forward(&self, buffer: &mut NetworkBuffer, row_count: usize) -> MatrixView {
        let states = self.gate_inputs.slice_columns(0..self.width);
        buffer.iter_rows(states.take_rows(row_count)).for_each(|state| state.fill(0.0));
        buffer.clear_matrix(self.cells.take_rows(row_count));
        for period in 0..self.window {
            let gates = self.gates.get_block(period, row_count);
            // The first period has no state to multiply.
            let used_rows = if period == 0 { self.width } else { 0 }..self.weights.rows;
            let gate_inputs =
                self.gate_inputs.get_block(period, row_count).slice_columns(used_rows.clone());
            buffer.multiply(MatrixProduct::new(
                gates,
                gate_inputs,
                self.weights.slice_rows(used_rows),
            ));
            let (previous_cells, next_cells) = (
                self.cells.get_block(period, row_count),
                self.cells.get_block(period + 1, row_count),
            );
            let slices = buffer.get_slices([
                gates,
                previous_cells,
                next_cells,
                states.get_block(period + 1, row_count),
            ]);
            let (vector_count, stride) = (self.width / LANES, states.stride / LANES);
            dispatch!(Level::new(), simd => activate_gates(simd, slices.map(as_lanes), vector_count, stride));
        }
        states.slice_rows(row_count..(self.window + 1) * row_count)
    }

    /// The matrix to which the caller writes the deltas of the states. Its padding stays zero.
    pub(super) fn get_state_deltas(&self, row_count: usize) -> MatrixView {
        self.state_deltas.take_rows(if self.uses_last_state_only {
            row_count
        } else {
            self.window * row_count
        })
    }

    /// Sets the gradients from the states' deltas.
    pub(super) fn backward(&self, buffer: &mut NetworkBuffer, row_count: usize) {
        let weights =
            transpose_weights(buffer, self.weights.take_rows(self.width), self.transposed);
        let get_deltas = |period| {
            self.state_deltas
                .get_block(if self.uses_last_state_only { 0 } else { period }, row_count)
        };
        let cell_deltas = self.cell_deltas.take_rows(row_count);
        buffer.clear_matrix(cell_deltas);
        for period in (0..self.window).rev() {
            let gates = self.gates.get_block(period, row_count);
            let (previous_cells, next_cells) = (
                self.cells.get_block(period, row_count),
                self.cells.get_block(period + 1, row_count),
            );
            let slices = buffer.get_slices([
                gates,
                previous_cells,
                next_cells,
                get_deltas(period),
                cell_deltas,
            ]);
            dispatch!(Level::new(), simd => backpropagate_gates(simd, slices.map(as_lanes), self.width / LANES));
            if period > 0 {
                let product = MatrixProduct::new(get_deltas(period - 1), gates, weights);
                buffer.multiply(product.with_accumulation(!self.uses_last_state_only));
            }
        }
        let total_row_count = self.window * row_count;
        buffer.multiply(MatrixProduct::for_gradient(
            self.weights,
            self.gate_inputs.take_rows(total_row_count),
            self.gates.take_rows(total_row_count),
        ));
    }

    /// After [`backward`](Self::backward), writes the deltas of every period's inputs.
    pub(super) fn write_input_deltas(&self, buffer: &mut NetworkBuffer, destination: MatrixView) {
        let weights = self.weights.slice_rows(self.width..self.width + destination.columns);
        let weights = transpose_weights(buffer, weights, self.transposed);
        buffer.multiply(MatrixProduct::new(
            destination,
            self.gates.take_rows(destination.rows),
            weights,
        ));
    }
}

/// Splits one row into its gates, each of `vector_count` vectors.
#[inline(always)]
fn split_gates(row: &mut [LaneArray], vector_count: usize) -> [&mut [LaneArray]; GATE_COUNT] {
    let (input, rest) = row.split_at_mut(vector_count);
    let (forget, rest) = rest.split_at_mut(vector_count);
    let (candidate, output) = rest.split_at_mut(vector_count);
    [input, forget, candidate, &mut output[..vector_count]]
}

/// Overwrites one period's gates with their activations, and writes its cells and states.
#[inline(always)]
fn activate_gates<S: Simd>(
    simd: S,
    slices: [&mut [LaneArray]; 4],
    vector_count: usize,
    state_stride: usize,
) {
    let [gates, previous_cells, next_cells, states] = slices;
    let cells =
        previous_cells.chunks_exact(vector_count).zip(next_cells.chunks_exact_mut(vector_count));
    for (row, (previous_cells, next_cells)) in
        gates.chunks_exact_mut(GATE_COUNT * vector_count).zip(cells)
    {
        let [input, forget, candidate, output] = split_gates(row, vector_count);
        for unit in 0..vector_count {
            let i = sigmoid(load_lanes(simd, &input[unit]));
            let f = sigmoid(load_lanes(simd, &forget[unit]));
            let g = tanh(load_lanes(simd, &candidate[unit]));
            let o = sigmoid(load_lanes(simd, &output[unit]));
            f.mul_add(load_lanes(simd, &previous_cells[unit]), i * g)
                .store_array(&mut next_cells[unit]);
            i.store_array(&mut input[unit]);
            f.store_array(&mut forget[unit]);
            g.store_array(&mut candidate[unit]);
            o.store_array(&mut output[unit]);
        }
    }
    // A separate pass, because each cell depends on its gates and would stall the pipeline.
    let outputs = gates[(GATE_COUNT - 1) * vector_count..].chunks(GATE_COUNT * vector_count);
    let rows =
        izip!(outputs, next_cells.chunks_exact(vector_count), states.chunks_mut(state_stride));
    for (outputs, cells, states) in rows {
        for (output, cell, state) in izip!(outputs, cells, states) {
            (load_lanes(simd, output) * tanh(load_lanes(simd, cell))).store_array(state);
        }
    }
}

/// Replaces one period's gates with their deltas, and carries the cells' deltas one period back.
#[inline(always)]
fn backpropagate_gates<S: Simd>(simd: S, slices: [&mut [LaneArray]; 5], vector_count: usize) {
    let [gates, previous_cells, next_cells, state_deltas, cell_deltas] = slices;
    let one = f32x16::splat(simd, 1.0);
    let cells =
        previous_cells.chunks_exact(vector_count).zip(next_cells.chunks_exact(vector_count));
    let deltas =
        state_deltas.chunks_exact(vector_count).zip(cell_deltas.chunks_exact_mut(vector_count));
    for (row, (previous_cells, next_cells), (state_deltas, cell_deltas)) in
        izip!(gates.chunks_exact_mut(GATE_COUNT * vector_count), cells, deltas)
    {
        let [input, forget, candidate, output] = split_gates(row, vector_count);
        for unit in 0..vector_count {
            let (i, f) = (load_lanes(simd, &input[unit]), load_lanes(simd, &forget[unit]));
            let (g, o) = (load_lanes(simd, &candidate[unit]), load_lanes(simd, &output[unit]));
            let cell_tanh = tanh(load_lanes(simd, &next_cells[unit]));
            let scaled_state_delta =
                flush_to_zero(load_lanes(simd, &state_deltas[unit]), MIN_DELTA) * o;
            let tanh_derivative = (-cell_tanh).mul_add(cell_tanh, one);
            let cell_delta = flush_to_zero(
                scaled_state_delta.mul_add(tanh_derivative, load_lanes(simd, &cell_deltas[unit])),
                MIN_DELTA,
            );
            let (input_term, forget_term) = (cell_delta * i, cell_delta * f);
            (input_term * g * (one - i)).store_array(&mut input[unit]);
            (forget_term * load_lanes(simd, &previous_cells[unit]) * (one - f))
                .store_array(&mut forget[unit]);
            (input_term * (-g).mul_add(g, one)).store_array(&mut candidate[unit]);
            (scaled_state_delta * cell_tanh * (one - o)).store_array(&mut output[unit]);
            forget_term.store_array(&mut cell_deltas[unit]);
        }
    }
}
