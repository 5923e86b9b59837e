//! Builds the trees of a forest.

use fearless_simd::prelude::*;
use fearless_simd::u32x16;
use rand::Rng as _;

use super::criterion::{
    MAX_CLASSES, MAX_WEIGHT, SplitCriterion, gather_rows, pack_sample, unpack_row, unpack_weight,
};
use super::lanes::{AlignedBuffer, LANES, append_selected, load_vector, make_lane_indices};
use super::ranks::FeatureRanks;
use super::split::{ExactSplit, NodeSamples, SplitSearch};
use super::tree::DecisionTree;
use crate::numerics::random::Rng;

/// The hyperparameters of a forest. Row counts refer to distinct rows of the bootstrap sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ForestSettings {
    /// The number of trees, at least one.
    pub(crate) tree_count: usize,
    /// The number of candidate features for each split, clamped to between 1 and the feature count.
    pub(crate) features_per_split: usize,
    /// The minimum number of rows in a leaf.
    pub(crate) min_leaf: usize,
    /// The minimum number of rows in a node that is split.
    pub(crate) min_parent: usize,
}

/// A tree of a forest.
#[derive(Clone, Debug, Default)]
pub(super) struct ForestTree {
    pub(super) tree: DecisionTree,
    /// The outputs, by node and then output; only those of leaves are set.
    pub(super) values: Vec<f64>,
    /// The total weight of each node's training rows.
    pub(super) covers: Vec<f32>,
    /// By node, one of its training rows; only those of leaves are set.
    pub(super) sampled_rows: Vec<u32>,
}

/// An unprocessed node, with the range of its samples.
#[derive(Clone, Copy)]
struct PendingNode {
    node: usize,
    start: usize,
    len: usize,
}

/// Draws a bootstrap sample, and writes each row's count to `draw_counts`.
#[inline]
pub(super) fn draw_bootstrap_counts(rng: &mut Rng, draw_counts: &mut [u32]) {
    draw_counts.fill(0);
    let row_count = draw_counts.len();
    for _ in 0..row_count {
        draw_counts[draw_index(rng, row_count)] += 1;
    }
}

/// Draws uniformly from `0..limit`. With 64 random bits the bias is negligible, so there is no
/// rejection step.
#[inline(always)]
fn draw_index(rng: &mut Rng, limit: usize) -> usize {
    ((u128::from(rng.next_u64()) * limit as u128) >> 64) as usize
}

/// Builds successive trees, reusing its buffers.
pub(super) struct TreeBuilder<'a, C> {
    ranks: &'a [FeatureRanks],
    settings: ForestSettings,
    criterion: C,
    search: SplitSearch<'a>,
    /// A permutation of the feature indices, with the current node's candidates first.
    features: Vec<usize>,
    /// The samples of the pending nodes, in the order of `pending_nodes`. The last node is
    /// processed first, so a vector store may overrun its end.
    samples: Vec<u32>,
    pending_nodes: Vec<PendingNode>,
    /// Holds the current node's responses during the search, and its right child's samples during
    /// the partition.
    scratch: AlignedBuffer,
    pub(super) output: ForestTree,
    /// The reduction in squared error by feature, in the latest tree.
    pub(super) gains: Vec<f64>,
}

impl<'a, C: SplitCriterion> TreeBuilder<'a, C> {
    pub(super) fn new(
        ranks: &'a [FeatureRanks],
        row_count: usize,
        criterion: C,
        settings: &ForestSettings,
    ) -> Self {
        let min_leaf = settings.min_leaf.max(1);
        let settings = ForestSettings {
            features_per_split: settings.features_per_split.max(1).min(ranks.len()),
            min_parent: settings.min_parent.max(2 * min_leaf),
            ..*settings
        };
        Self {
            ranks,
            settings,
            criterion,
            search: SplitSearch::new(ranks, row_count, min_leaf),
            features: Vec::new(),
            samples: vec![0; row_count + LANES],
            pending_nodes: Vec::new(),
            scratch: AlignedBuffer::zeros(row_count),
            output: ForestTree::default(),
            gains: vec![0.0; ranks.len()],
        }
    }

    /// Builds a tree in `output`, with `draw_counts` as the row weights.
    #[inline(always)]
    pub(super) fn build_tree<S: Simd>(&mut self, simd: S, draw_counts: &[u32], rng: &mut Rng) {
        self.initialise_root(draw_counts);
        while let Some(pending) = self.pending_nodes.pop() {
            let is_splittable = pending.len >= self.settings.min_parent && !self.ranks.is_empty();
            let split = if is_splittable { self.find_split(simd, pending, rng) } else { None };
            match split {
                Some(split) => self.split_node(simd, pending, split),
                None => self.finalise_leaf(pending),
            }
        }
    }

    fn initialise_root(&mut self, draw_counts: &[u32]) {
        let mut len = 0;
        for (row, &count) in draw_counts.iter().enumerate() {
            self.samples[len] = pack_sample(row, count.min(MAX_WEIGHT));
            len += usize::from(count > 0);
        }
        self.features.clear();
        self.features.extend(0..self.ranks.len());
        self.gains.fill(0.0);
        self.output.tree.nodes.clear();
        self.output.values.clear();
        self.output.covers.clear();
        self.output.sampled_rows.clear();
        self.pending_nodes.push(PendingNode { node: self.output.tree.add_leaf(), start: 0, len });
        self.allocate_nodes(1);
    }

    #[inline(always)]
    fn allocate_nodes(&mut self, node_count: usize) {
        self.output
            .values
            .extend(std::iter::repeat_n(0.0, node_count * self.criterion.count_outputs()));
        self.output.covers.extend(std::iter::repeat_n(0.0, node_count));
        self.output.sampled_rows.extend(std::iter::repeat_n(0, node_count));
    }

    /// Finds the best split on a random subset of the features. As in scikit-learn, further
    /// features are drawn while all candidates are constant in the node.
    #[inline(always)]
    fn find_split<S: Simd>(
        &mut self,
        simd: S,
        pending: PendingNode,
        rng: &mut Rng,
    ) -> Option<ExactSplit> {
        let (samples, len) = (&self.samples[pending.start..], pending.len);
        let weight = self.criterion.prepare_node(simd, samples, len, &mut self.scratch)?;
        self.output.covers[pending.node] = weight;
        let node = NodeSamples {
            samples,
            responses: &self.scratch,
            len,
            weight,
            criterion: &self.criterion,
        };
        let feature_count = self.features.len();
        let mut candidate_range = 0..self.settings.features_per_split;
        loop {
            for index in candidate_range.clone() {
                self.features.swap(index, index + draw_index(rng, feature_count - index));
            }
            let candidates = &self.features[candidate_range.clone()];
            let split = self.search.find_best_split(simd, &node, candidates);
            let has_distinct_levels = |&feature: &usize| {
                let get_level = |&sample: &u32| self.ranks[feature].levels[unpack_row(sample)];
                samples[1..len].iter().any(|sample| get_level(sample) != get_level(&samples[0]))
            };
            if split.is_some()
                || candidate_range.end == feature_count
                || candidates.iter().any(has_distinct_levels)
            {
                return split;
            }
            candidate_range = candidate_range.end..candidate_range.end + 1;
        }
    }

    /// Partitions a node's samples between two new children.
    #[inline(always)]
    fn split_node<S: Simd>(&mut self, simd: S, pending: PendingNode, split: ExactSplit) {
        let ranks = &self.ranks[split.feature];
        let (samples, scratch) = (&mut self.samples[pending.start..], &mut self.scratch[..]);
        let (mut left_count, mut right_count) = (0, 0);
        let mut next_level = u32x16::splat(simd, u32::MAX);
        for offset in (0..pending.len).step_by(LANES) {
            let (lanes, levels) = (
                load_vector(simd, samples, offset),
                gather_rows(simd, &ranks.levels, samples, offset),
            );
            let is_in_node = make_lane_indices(simd, offset).simd_lt(pending.len as u32);
            let is_above = levels.simd_gt(split.level);
            next_level = (is_in_node & is_above).select(next_level.min(levels), next_level);
            left_count = append_selected(samples, left_count, lanes, is_in_node & !is_above);
            right_count = append_selected(scratch, right_count, lanes, is_in_node & is_above);
        }
        samples[left_count..pending.len].copy_from_slice(&scratch[..right_count]);

        let threshold =
            ranks.compute_threshold(split.level as usize, next_level.reduce_min() as usize);
        let node = self.output.tree.split_leaf(pending.node, split.feature, threshold);
        self.allocate_nodes(2);
        self.gains[split.feature] += f64::from(split.gain);
        self.pending_nodes.push(PendingNode { node, start: pending.start, len: left_count });
        self.pending_nodes.push(PendingNode {
            node: node + 1,
            start: pending.start + left_count,
            len: right_count,
        });
    }

    /// Sets the outputs of `leaf` to the weighted means of its rows.
    #[inline(always)]
    fn finalise_leaf(&mut self, leaf: PendingNode) {
        let output_count = self.criterion.count_outputs();
        let (mut sums, mut total_weight) = ([0.0; MAX_CLASSES], 0);
        for &sample in &self.samples[leaf.start..][..leaf.len] {
            self.criterion.accumulate_row(
                unpack_row(sample),
                unpack_weight(sample).into(),
                &mut sums,
            );
            total_weight += unpack_weight(sample);
        }
        let values = &mut self.output.values[leaf.node * output_count..][..output_count];
        values.iter_mut().zip(sums).for_each(|(value, sum)| *value = sum / f64::from(total_weight));
        self.output.covers[leaf.node] = total_weight as f32;
        // The offset varies with the bootstrap sample. A draw would change the generator's state.
        let offset = (leaf.start + leaf.node + total_weight as usize) % leaf.len.max(1);
        self.output.sampled_rows[leaf.node] = unpack_row(self.samples[leaf.start + offset]) as u32;
    }
}
