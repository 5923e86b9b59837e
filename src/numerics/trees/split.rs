//! The exact search for a node's best split.
//!
//! With residuals centred on the node's mean, a split reduces the squared error by W·S² / (L·R),
//! where S is the residual sum of one side, L and R are the weights of the sides and W = L + R. A
//! small node computes every S by comparing all pairs of rows; a larger one uses prefix sums of its
//! sorted rows.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, mask32x16, u32x16};

use super::criterion::{MAX_CLASSES, MAX_WEIGHT, SplitCriterion, gather_rows, unpack_weights};
use super::lanes::{LANES, compute_prefix_sums, load_vector, make_lane_indices};
use super::order::{SortedNode, sort_node};
use super::ranks::FeatureRanks;

/// Up to this many rows, comparing all pairs is faster than sorting.
const MAX_PAIRWISE_ROWS: usize = 48;
/// The maximum number of features that one pass evaluates.
const FEATURES_PER_PASS: usize = 4;

/// The rows of a node. Both slices extend at least one vector past `len`.
pub(super) struct NodeSamples<'a, C> {
    pub(super) samples: &'a [u32],
    pub(super) responses: &'a [u32],
    pub(super) len: usize,
    pub(super) weight: f32,
    pub(super) criterion: &'a C,
}

impl<C> NodeSamples<'_, C> {
    /// Computes S² / (L·R), from S² and the weight of one side.
    #[inline(always)]
    fn compute_scores<S: Simd>(
        &self,
        squared_sums: f32x16<S>,
        side_weights: f32x16<S>,
    ) -> f32x16<S> {
        squared_sums / (side_weights * (-side_weights + self.weight))
    }
}

/// Rows whose feature is at `level` or below go left.
#[derive(Clone, Copy)]
pub(super) struct ExactSplit {
    pub(super) feature: usize,
    pub(super) level: u32,
    /// The reduction in squared error.
    pub(super) gain: f32,
}

/// The best split so far in each lane.
struct BestCandidates<S: Simd> {
    scores: f32x16<S>,
    /// Indices into the list of candidate features.
    candidate_indices: u32x16<S>,
    levels: u32x16<S>,
}

impl<S: Simd> BestCandidates<S> {
    #[inline(always)]
    fn new(simd: S) -> Self {
        let zero = u32x16::splat(simd, 0);
        Self { scores: f32x16::splat(simd, -1.0), candidate_indices: zero, levels: zero }
    }

    #[inline(always)]
    fn update_lanes(
        &mut self,
        is_allowed: mask32x16<S>,
        scores: f32x16<S>,
        candidate_index: usize,
        levels: u32x16<S>,
    ) {
        let scores = is_allowed.select(scores, f32x16::splat(levels.simd, -1.0));
        let is_better = scores.simd_gt(self.scores);
        self.scores = self.scores.max(scores);
        self.candidate_indices = is_better
            .select(u32x16::splat(levels.simd, candidate_index as u32), self.candidate_indices);
        self.levels = is_better.select(levels, self.levels);
    }

    #[inline(always)]
    fn select_split(&self, features: &[usize], weight: f32) -> Option<ExactSplit> {
        let score = self.scores.reduce_max();
        let lane = self.scores.simd_eq(score).to_bitmask().trailing_zeros() as usize % LANES;
        let (feature, level) = (features[self.candidate_indices[lane] as usize], self.levels[lane]);
        (score >= 0.0).then_some(ExactSplit { feature, level, gain: score * weight })
    }
}

/// The split search, with buffers that all nodes of a forest reuse.
pub(super) struct SplitSearch<'a> {
    ranks: &'a [FeatureRanks],
    min_leaf: usize,
    sorted_nodes: [SortedNode; FEATURES_PER_PASS],
}

impl<'a> SplitSearch<'a> {
    pub(super) fn new(ranks: &'a [FeatureRanks], row_count: usize, min_leaf: usize) -> Self {
        Self { ranks, min_leaf, sorted_nodes: std::array::from_fn(|_| SortedNode::new(row_count)) }
    }

    /// Returns the best split on any of `features` that leaves `min_leaf` rows on both sides.
    #[inline(always)]
    pub(super) fn find_best_split<S: Simd, C: SplitCriterion>(
        &mut self,
        simd: S,
        node: &NodeSamples<'_, C>,
        features: &[usize],
    ) -> Option<ExactSplit> {
        let mut best = BestCandidates::new(simd);
        let mut candidate_index = 0;
        while candidate_index < features.len() {
            candidate_index += match features[candidate_index..] {
                [a, b, c, d, ..] => {
                    self.evaluate_features(simd, node, &[a, b, c, d], candidate_index, &mut best)
                }
                [a, b, ..] => {
                    self.evaluate_features(simd, node, &[a, b], candidate_index, &mut best)
                }
                _ => self.evaluate_features(
                    simd,
                    node,
                    &[features[candidate_index]],
                    candidate_index,
                    &mut best,
                ),
            };
        }
        best.select_split(features, node.weight)
    }

    /// Updates `best` with the splits on `features`, and returns the feature count.
    #[inline(always)]
    fn evaluate_features<S: Simd, C: SplitCriterion, const N: usize>(
        &mut self,
        simd: S,
        node: &NodeSamples<'_, C>,
        features: &[usize; N],
        first_candidate_index: usize,
        best: &mut BestCandidates<S>,
    ) -> usize {
        let features = features.map(|feature| &self.ranks[feature]);
        if node.len <= MAX_PAIRWISE_ROWS {
            self.compare_pairs(simd, node, features, first_candidate_index, best);
        } else {
            sort_node(
                simd,
                &node.samples[..node.len],
                node.responses,
                features,
                &mut self.sorted_nodes,
            );
            self.scan_sorted_rows::<S, C, N>(simd, node, first_candidate_index, best);
        }
        N
    }

    /// Evaluates each row's level as the highest on the left, by summing the rows above it.
    #[inline(always)]
    fn compare_pairs<S: Simd, C: SplitCriterion, const N: usize>(
        &self,
        simd: S,
        node: &NodeSamples<'_, C>,
        features: [&FeatureRanks; N],
        first_candidate_index: usize,
        best: &mut BestCandidates<S>,
    ) {
        let mut levels = [[0; MAX_PAIRWISE_ROWS]; N];
        for offset in (0..node.len).step_by(LANES) {
            for (levels, ranks) in levels.iter_mut().zip(features) {
                let lanes = gather_rows(simd, &ranks.levels, node.samples, offset);
                lanes.store_slice(&mut levels[offset..offset + LANES]);
            }
        }
        for offset in (0..node.len).step_by(LANES) {
            let mut squared_sums = [f32x16::splat(simd, 0.0); N];
            let mut packed_counts = [u32x16::splat(simd, 0); N];
            for output in 0..node.criterion.count_outputs() {
                let sums;
                (sums, packed_counts) = sum_higher_levels(simd, node, output, &levels, offset);
                for k in 0..N {
                    squared_sums[k] += sums[k] * sums[k];
                }
            }
            let is_in_node = make_lane_indices(simd, offset).simd_lt(node.len as u32);
            for k in 0..N {
                let is_allowed =
                    is_in_node & self.satisfies_min_leaf(packed_counts[k] >> 16, node.len);
                let scores = node.compute_scores(
                    squared_sums[k],
                    (packed_counts[k] & 0xffff).cast_signed().to_float(),
                );
                best.update_lanes(
                    is_allowed,
                    scores,
                    first_candidate_index + k,
                    load_vector(simd, &levels[k], offset),
                );
            }
        }
    }

    /// Evaluates a split after each of the sorted rows.
    #[inline(always)]
    fn scan_sorted_rows<S: Simd, C: SplitCriterion, const N: usize>(
        &self,
        simd: S,
        node: &NodeSamples<'_, C>,
        first_candidate_index: usize,
        best: &mut BestCandidates<S>,
    ) {
        let zero = f32x16::splat(simd, 0.0);
        let end = node.len + LANES;
        let sorted_nodes: [_; N] = std::array::from_fn(|k| {
            (&self.sorted_nodes[k].responses[..end], &self.sorted_nodes[k].levels[..end])
        });
        let (mut weight_carries, mut sum_carries) = ([zero; N], [[zero; N]; MAX_CLASSES]);
        for offset in (0..node.len - self.min_leaf).step_by(LANES) {
            let has_min_leaf =
                self.satisfies_min_leaf(make_lane_indices(simd, offset + 1), node.len);
            for (k, (responses, levels)) in sorted_nodes.into_iter().enumerate() {
                let responses = load_vector(simd, responses, offset);
                let weight = compute_prefix_sums(unpack_weights(responses), &mut weight_carries[k]);
                let mut squared_sums = zero;
                for (output, carries) in
                    sum_carries[..node.criterion.count_outputs()].iter_mut().enumerate()
                {
                    let residuals = node.criterion.compute_residuals(responses, output);
                    let sums = compute_prefix_sums(residuals, &mut carries[k]);
                    squared_sums += sums * sums;
                }
                let (levels, next_levels) =
                    (load_vector(simd, levels, offset), load_vector(simd, levels, offset + 1));
                let scores = node.compute_scores(squared_sums, weight);
                best.update_lanes(
                    has_min_leaf & levels.simd_ne(next_levels),
                    scores,
                    first_candidate_index + k,
                    levels,
                );
            }
        }
    }

    /// Whether `side_count` and `len - side_count` are both at least `min_leaf`. A lower count
    /// wraps around, so one comparison tests both bounds.
    #[inline(always)]
    fn satisfies_min_leaf<S: Simd>(&self, side_count: u32x16<S>, len: usize) -> mask32x16<S> {
        (side_count - self.min_leaf as u32).simd_le((len - 2 * self.min_leaf) as u32)
    }
}

/// For each feature and each row in the vector at `offset`, sums over the rows at a higher level.
/// Returns their residual sums, and their packed counts: the row count in the upper 16 bits and the
/// weight in the lower.
#[inline(always)]
fn sum_higher_levels<S: Simd, C: SplitCriterion, const N: usize>(
    simd: S,
    node: &NodeSamples<'_, C>,
    output: usize,
    levels: &[[u32; MAX_PAIRWISE_ROWS]; N],
    offset: usize,
) -> ([f32x16<S>; N], [u32x16<S>; N]) {
    let (mut residuals, mut packed_units) = ([0.0; MAX_PAIRWISE_ROWS], [0; MAX_PAIRWISE_ROWS]);
    for offset in (0..node.len).step_by(LANES) {
        let responses = load_vector(simd, node.responses, offset);
        node.criterion
            .compute_residuals(responses, output)
            .store_slice(&mut residuals[offset..offset + LANES]);
        (responses & MAX_WEIGHT | 1 << 16).store_slice(&mut packed_units[offset..offset + LANES]);
    }
    let (mut sums, mut packed_counts) =
        ([f32x16::splat(simd, 0.0); N], [u32x16::splat(simd, 0); N]);
    for row in 0..node.len {
        for k in 0..N {
            let is_above =
                load_vector(simd, &levels[k], offset).cast_signed().simd_lt(levels[k][row] as i32);
            sums[k] = is_above.select(sums[k] + residuals[row], sums[k]);
            packed_counts[k] =
                is_above.select(packed_counts[k] + packed_units[row], packed_counts[k]);
        }
    }
    (sums, packed_counts)
}
