//! Vector arithmetic for the passes between products.

use fearless_simd::{Level, dispatch, f32x16, prelude::*};

use super::buffer::NetworkBuffer;
use super::layout::MatrixView;
use crate::models::neural::lanes::{LANES, as_lanes, load_lanes};

#[inline(always)]
pub(super) fn sigmoid<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (scale, numerator, denominator) = approximate_decay(x, 1.0);
    denominator / scale.mul_add(numerator, denominator)
}

#[inline(always)]
pub(super) fn tanh<S: Simd>(x: f32x16<S>) -> f32x16<S> {
    let (scale, numerator, denominator) = approximate_decay(x, 2.0);
    (-scale).mul_add(numerator, denominator) / scale.mul_add(numerator, denominator)
}

/// Returns exp(−`rate`·x) as `scale · numerator / denominator`: a power of two, and the [3/3] Padé
/// approximant of the remainder. The approximant's division merges with that of the activation.
#[inline(always)]
fn approximate_decay<S: Simd>(x: f32x16<S>, rate: f32) -> (f32x16<S>, f32x16<S>, f32x16<S>) {
    use std::f32::consts::{LN_2, LOG2_E};
    /// Both activations saturate beyond this exponent, in single precision.
    const SATURATION_EXPONENT: f32 = 20.0;
    /// Adding this rounds to a whole number, and leaves its biased exponent in the lowest bits.
    const ROUNDING_OFFSET: f32 = 12_582_912.0 + 127.0;

    let x = x.max(-SATURATION_EXPONENT / rate).min(SATURATION_EXPONENT / rate);
    let rounded = x.mul_add(-rate * LOG2_E, ROUNDING_OFFSET);
    let remainder = (rounded - ROUNDING_OFFSET).mul_add(LN_2 / rate, x);
    let square = remainder * remainder;
    let even = square.mul_add(12.0 / rate, 120.0 / (rate * rate * rate));
    let odd = remainder * (square + 60.0 / (rate * rate));
    (f32x16::from_bits(rounded.to_bits() << 23), even - odd, even + odd)
}

/// Applies ReLU to `matrix`. Bias columns of ones are unchanged.
pub(super) fn apply_relu(buffer: &mut NetworkBuffer, matrix: MatrixView) {
    let [values] = buffer.get_slices([matrix]);
    dispatch!(Level::new(), simd => {
        for x in as_lanes(values) {
            load_lanes(simd, x).max(0.0).store_array(x);
        }
    });
}

/// Backpropagates `deltas` through the ReLU that produced `outputs`.
pub(super) fn backpropagate_relu(
    buffer: &mut NetworkBuffer,
    deltas: MatrixView,
    outputs: MatrixView,
) {
    let [delta_rows, output_rows] = buffer.get_slices([deltas, outputs]);
    let rows = delta_rows.chunks_mut(deltas.stride).zip(output_rows.chunks_mut(outputs.stride));
    dispatch!(Level::new(), simd => {
        for (deltas, outputs) in rows {
            for (delta, output) in as_lanes(deltas).iter_mut().zip(as_lanes(outputs)) {
                let active = load_lanes(simd, output).simd_gt(0.0);
                active.select(load_lanes(simd, delta), f32x16::splat(simd, 0.0)).store_array(delta);
            }
        }
    });
}

/// Writes the transpose of `weights` to `scratch`, and returns it. OpenBLAS is up to twice as slow
/// if it has to transpose the right operand itself.
pub(super) fn transpose_weights(
    buffer: &mut NetworkBuffer,
    weights: MatrixView,
    scratch: MatrixView,
) -> MatrixView {
    let [source, destination] = buffer.get_slices([weights, scratch]);
    let (source, destination) = (as_lanes(source), as_lanes(destination));
    let (source_stride, destination_stride) = (weights.stride / LANES, scratch.stride / LANES);
    dispatch!(Level::new(), simd => {
        for tile_row in 0..weights.rows.div_ceil(LANES) {
            for tile_column in 0..source_stride {
                let mut tile = [f32x16::splat(simd, 0.0); LANES];
                for (row, vector) in tile.iter_mut().enumerate() {
                    let row = (tile_row * LANES + row).min(weights.rows - 1);
                    *vector = load_lanes(simd, &source[row * source_stride + tile_column]);
                }
                let tile = shuffle_tile(shuffle_tile(shuffle_tile(shuffle_tile(tile))));
                for (row, vector) in tile.iter().enumerate() {
                    vector.store_array(&mut destination[(tile_column * LANES + row) * destination_stride + tile_row]);
                }
            }
        }
    });
    scratch.take_rows(weights.columns).slice_columns(0..weights.rows)
}

/// A perfect shuffle of a tile's values. Four of them transpose it.
#[inline(always)]
fn shuffle_tile<S: Simd>(tile: [f32x16<S>; LANES]) -> [f32x16<S>; LANES] {
    let mut out = tile;
    for row in 0..LANES / 2 {
        (out[2 * row], out[2 * row + 1]) = tile[row].interleave(tile[row + LANES / 2]);
    }
    out
}
