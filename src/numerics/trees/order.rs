//! Sorts a node's rows by a feature, usually without comparisons.
//!
//! Each row's position in the sorted training set is precomputed. Each response is scattered to its
//! position, and one pass removes the empty slots of the other nodes' rows.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;

use super::criterion::unpack_row;
use super::lanes::{AlignedBuffer, LANES, append_selected};
use super::ranks::FeatureRanks;

/// A comparison sort is faster for a node with under 1 / `SPARSE_NODE_RATIO` of all rows.
const SPARSE_NODE_RATIO: usize = 128;

/// A node's responses and levels, sorted by one feature.
pub(super) struct SortedNode {
    pub(super) responses: AlignedBuffer,
    pub(super) levels: AlignedBuffer,
    /// The scatter target; all zero between uses.
    responses_by_position: AlignedBuffer,
    /// For the comparison sort: the position in the upper 32 bits, and the response in the lower.
    sort_keys: Vec<u64>,
}

/// Sorts a node by each of `features`, into the corresponding entry of `sorted_nodes`.
#[inline(always)]
pub(super) fn sort_node<S: Simd, const N: usize>(
    simd: S,
    samples: &[u32],
    responses: &[u32],
    features: [&FeatureRanks; N],
    sorted_nodes: &mut [SortedNode],
) {
    let is_sparse = samples.len() * SPARSE_NODE_RATIO < features[0].positions.len();
    if !is_sparse {
        scatter_responses(samples, responses, features, sorted_nodes);
    }
    for (sorted_node, ranks) in sorted_nodes.iter_mut().zip(features) {
        if is_sparse {
            sorted_node.sort_by_comparison(samples, responses, ranks);
        } else {
            sorted_node.compact_responses(simd, ranks, samples.len());
        }
    }
}

/// Writes each response to its position. If it were inlined, the loop would spill registers.
#[inline(never)]
fn scatter_responses<const N: usize>(
    samples: &[u32],
    responses: &[u32],
    features: [&FeatureRanks; N],
    sorted_nodes: &mut [SortedNode],
) {
    let row_count = features[0].positions.len();
    let positions = features.map(|ranks| &ranks.positions[..row_count]);
    let sorted_nodes =
        sorted_nodes.first_chunk_mut::<N>().expect("`sorted_nodes` has an entry for each feature");
    let mut slots = sorted_nodes
        .each_mut()
        .map(|sorted_node| &mut sorted_node.responses_by_position[..row_count]);
    for (&sample, &response) in samples.iter().zip(responses) {
        for (slots, positions) in slots.iter_mut().zip(&positions) {
            slots[positions[unpack_row(sample)] as usize] = response;
        }
    }
}

impl SortedNode {
    pub(super) fn new(row_count: usize) -> Self {
        let zeros = || AlignedBuffer::zeros(row_count);
        Self {
            responses: zeros(),
            levels: zeros(),
            responses_by_position: zeros(),
            sort_keys: Vec::new(),
        }
    }

    /// Moves the `len` scattered responses into `responses`, contiguously and in order.
    #[inline(always)]
    fn compact_responses<S: Simd>(&mut self, simd: S, ranks: &FeatureRanks, len: usize) {
        let (responses, levels) = (&mut self.responses[..], &mut self.levels[..]);
        let slots = self.responses_by_position.as_chunks_mut::<LANES>().0;
        let (mut first_vector, mut filled_count) = (0, 0);
        while u32x16::load_array_ref(simd, &slots[first_vector]).simd_eq(0).all_true() {
            first_vector += 1;
        }
        let sorted_levels = &ranks.sorted_levels.as_chunks().0[first_vector..];
        for (slots, level) in slots[first_vector..].iter_mut().zip(sorted_levels) {
            let lanes = u32x16::load_array(simd, std::mem::take(slots));
            let is_occupied = lanes.simd_ne(0);
            append_selected(levels, filled_count, u32x16::load_array_ref(simd, level), is_occupied);
            filled_count = append_selected(responses, filled_count, lanes, is_occupied);
            if filled_count == len {
                break;
            }
        }
    }

    fn sort_by_comparison(&mut self, samples: &[u32], responses: &[u32], ranks: &FeatureRanks) {
        self.sort_keys.clear();
        self.sort_keys.extend(samples.iter().zip(responses).map(|(&sample, &response)| {
            u64::from(ranks.positions[unpack_row(sample)]) << 32 | u64::from(response)
        }));
        self.sort_keys.sort_unstable();
        for (index, &key) in self.sort_keys.iter().enumerate() {
            self.responses[index] = key as u32;
            self.levels[index] = ranks.sorted_levels[(key >> 32) as usize];
        }
    }
}
