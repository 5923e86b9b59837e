//! Helpers for 16-lane vectors. The width is fixed, so sums round identically on every processor.

use std::ops::{Deref, DerefMut};

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};

pub(super) const LANES: usize = 16;

/// A `u32` buffer aligned to a cache line, so that no aligned vector load crosses two lines.
pub(super) struct AlignedBuffer {
    words: Vec<u32>,
    start: usize,
}

impl AlignedBuffer {
    /// Allocates at least `len` zeros, plus one vector of padding.
    pub(super) fn zeros(len: usize) -> Self {
        let mut words = vec![0; len.next_multiple_of(LANES) + 2 * LANES];
        let start = words.as_ptr().align_offset(size_of::<[u32; LANES]>());
        words.truncate(words.len() - LANES + start);
        Self { words, start }
    }
}

impl Deref for AlignedBuffer {
    type Target = [u32];

    #[inline(always)]
    fn deref(&self) -> &[u32] {
        &self.words[self.start..]
    }
}

impl DerefMut for AlignedBuffer {
    #[inline(always)]
    fn deref_mut(&mut self) -> &mut [u32] {
        &mut self.words[self.start..]
    }
}

/// Loads the vector that starts at `values[offset]`.
#[inline(always)]
pub(super) fn load_vector<S: Simd>(simd: S, values: &[u32], offset: usize) -> u32x16<S> {
    u32x16::from_slice(simd, &values[offset..offset + LANES])
}

/// Stores the lanes that `mask` selects contiguously from `values[offset]`, and returns the index
/// after them. The store overwrites a full vector's width.
#[inline(always)]
pub(super) fn append_selected<S: Simd>(
    values: &mut [u32],
    offset: usize,
    lanes: u32x16<S>,
    mask: mask32x16<S>,
) -> usize {
    lanes.compress(mask).store_slice(&mut values[offset..offset + LANES]);
    offset + mask.to_bitmask().count_ones() as usize
}

/// Returns `start`, `start + 1` and so on.
#[inline(always)]
pub(super) fn make_lane_indices<S: Simd>(simd: S, start: usize) -> u32x16<S> {
    u32x16::from_fn(simd, |lane| lane as u32) + start as u32
}

/// Returns the prefix sums of `lanes` plus `carry`, and adds the lanes' total to `carry`.
#[inline(always)]
pub(super) fn compute_prefix_sums<S: Simd>(
    mut lanes: f32x16<S>,
    carry: &mut f32x16<S>,
) -> f32x16<S> {
    let zero = f32x16::splat(lanes.simd, 0.0);
    lanes += zero.slide::<15>(lanes);
    lanes += zero.slide::<14>(lanes);
    lanes += zero.slide::<12>(lanes);
    lanes += zero.slide::<8>(lanes);
    let sums = lanes + *carry;
    *carry += lanes[LANES - 1];
    sums
}
