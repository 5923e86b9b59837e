//! Inverted dropout (Srivastava et al., 2014), drawn from the fit's own generator.

use std::cell::Cell;

use fearless_simd::{Level, dispatch, f32x16, prelude::*, u32x16};
use rand::Rng as _;

use super::buffer::NetworkBuffer;
use super::layout::{BufferLayout, MatrixView};
use crate::models::neural::lanes::{LANES, as_lanes, load_lanes};
use crate::numerics::random::Rng;

pub(super) struct Dropout {
    probability: f64,
    /// The random bits of the latest forward pass. Each word serves two rows, with 16 bits for
    /// each.
    random_bits: MatrixView,
    /// Whether the latest forward pass applied the mask.
    is_active: Cell<bool>,
}

impl Dropout {
    pub(super) fn new(
        layout: &mut BufferLayout,
        rows: usize,
        columns: usize,
        probability: f64,
    ) -> Self {
        Self {
            probability,
            random_bits: layout.add_activations(rows.div_ceil(2), columns),
            is_active: Cell::new(false),
        }
    }

    /// Copies `source` to `destination`, and applies a new mask if `dropout_rng` is given.
    pub(super) fn forward(
        &self,
        buffer: &mut NetworkBuffer,
        source: MatrixView,
        destination: MatrixView,
        dropout_rng: Option<&mut Rng>,
    ) {
        buffer.combine_matrices(destination, source, |_, value| value);
        let dropout_rng = dropout_rng.filter(|_| self.probability > 0.0);
        self.is_active.set(dropout_rng.is_some());
        if let Some(rng) = dropout_rng {
            let [random_bits] =
                buffer.get_slices([self.random_bits.take_rows(destination.rows.div_ceil(2))]);
            bytemuck::cast_slice_mut(random_bits).fill_with(|| rng.next_u64());
            self.apply_mask(buffer, destination);
        }
    }

    /// Zeroes the masked elements and rescales the others, for values and deltas alike.
    pub(super) fn apply_mask(&self, buffer: &mut NetworkBuffer, matrix: MatrixView) {
        if !self.is_active.get() {
            return;
        }
        let threshold = ((self.probability * 65_536.0).round() as u32) << 16;
        let scale = (1.0 - self.probability).recip() as f32;
        let [values, random_bits] = buffer.get_slices([matrix, self.random_bits]);
        let (random_bits, vector_count) = (as_lanes(random_bits), self.random_bits.stride / LANES);
        dispatch!(Level::new(), simd => {
            // The last vector of a row may extend into the bias columns, which must not change.
            let column = u32x16::from_fn(simd, |lane| lane as u32);
            for (row, values) in as_lanes(values).chunks_mut(matrix.stride / LANES).enumerate() {
                let random_bits = &random_bits[row / 2 * vector_count..][..vector_count];
                for (vector, (value, bits)) in values.iter_mut().zip(random_bits).enumerate() {
                    let bits = load_lanes(simd, bits).to_bits() << (16 * (row % 2) as u32);
                    let x = load_lanes(simd, value);
                    let dropped = bits.simd_lt(threshold).select(f32x16::splat(simd, 0.0), x * scale);
                    let is_value_column = column.simd_lt((matrix.columns - vector * LANES) as u32);
                    is_value_column.select(dropped, x).store_array(value);
                }
            }
        });
    }
}
