//! SIMD vectors over slices of single-precision values.

use fearless_simd::{f32x16, prelude::*};

/// The number of values in one SIMD vector.
pub(super) const LANES: usize = 16;

pub(super) type LaneArray = [f32; LANES];

/// Reinterprets `values` as whole vectors.
#[inline(always)]
pub(super) fn as_lanes(values: &mut [f32]) -> &mut [LaneArray] {
    values.as_chunks_mut().0
}

#[inline(always)]
pub(super) fn load_lanes<S: Simd>(simd: S, lanes: &LaneArray) -> f32x16<S> {
    f32x16::load_array_ref(simd, lanes)
}

/// Zeroes the values below `floor`, which would otherwise decay into slow subnormal numbers.
#[inline(always)]
pub(super) fn flush_to_zero<S: Simd>(x: f32x16<S>, floor: f32) -> f32x16<S> {
    x.abs().simd_lt(floor).select(f32x16::splat(x.simd, 0.0), x)
}
