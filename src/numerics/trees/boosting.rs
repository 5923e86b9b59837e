//! Gradient boosting of squared error, with leaf-wise trees on histograms (Ke et al., 2017).

use fearless_simd::prelude::*;
use fearless_simd::{Level, dispatch, mask32x16, u8x64};
use nalgebra::DMatrix;

use super::bins::BinnedFeature;
use super::histogram::{
    BoostingLeaf, HistogramBuilder, HistogramSplit, ResidualTotal, pack_residual,
};
use super::lanes::{LANES, append_selected, make_lane_indices};
use super::ranks::FeatureRanks;
use super::tree::DecisionTree;
use crate::numerics::statistics::moments::compute_mean;

/// The maximum number of leaves in a boosted tree. Leaf indices are bytes, and one value marks
/// padding.
pub(crate) const MAX_LEAVES: usize = 255;
const PADDING_LEAF: u8 = u8::MAX;
/// The number of lanes in a byte vector.
const BYTE_LANES: usize = 64;
/// The absolute residuals are scaled to this sum, so that no partial sum overflows an `i32`.
const INTEGER_TOTAL: f64 = 1_999_999_973.0;
/// Sums use this many interleaved accumulators, which breaks the dependency between additions.
const ACCUMULATOR_COUNT: usize = 8;

/// The hyperparameters of gradient boosting.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct BoostingSettings {
    /// The maximum number of trees.
    pub(crate) round_count: usize,
    /// The shrinkage factor for each tree's leaf values.
    pub(crate) learning_rate: f64,
    /// The maximum number of leaves in a tree, from 2 to [`MAX_LEAVES`].
    pub(crate) max_leaves: usize,
    /// The minimum number of rows in a leaf; at least 1.
    pub(crate) min_leaf: usize,
}

/// A fitted ensemble: the target's mean, plus trees that each fit the preceding residuals.
#[derive(Clone, Debug)]
pub(crate) struct BoostedTrees {
    mean: f64,
    /// Each tree with the values of its nodes; only those of leaves are set.
    trees: Vec<(DecisionTree, Vec<f64>)>,
}

impl BoostedTrees {
    /// Fits `settings.round_count` trees, or fewer if no split reduces the squared error.
    ///
    /// # Panics
    /// If `features` and `target` differ in row count, or `settings.max_leaves` exceeds
    /// [`MAX_LEAVES`].
    pub(crate) fn fit(
        features: &DMatrix<f64>,
        target: &[f64],
        settings: &BoostingSettings,
    ) -> Self {
        assert_eq!(features.nrows(), target.len());
        assert!(settings.max_leaves <= MAX_LEAVES);
        let mean = compute_mean(target);
        let mut state = BoostingState::new(features, target.iter().map(|y| y - mean), settings);
        let fit_next_tree = || dispatch!(Level::new(), simd => state.run_round(simd));
        Self { mean, trees: std::iter::from_fn(fit_next_tree).take(settings.round_count).collect() }
    }

    /// The prediction for each row.
    pub(crate) fn predict(&self, features: &DMatrix<f64>) -> Vec<f64> {
        let rows: Vec<usize> = (0..features.nrows()).collect();
        let mut sums = vec![self.mean; rows.len()];
        for (tree, values) in &self.trees {
            tree.visit_leaves(features, &rows, |row, leaf| sums[row] += values[leaf]);
        }
        sums
    }

    /// The number of splits and leaves in all trees.
    pub(crate) fn count_nodes(&self) -> usize {
        self.trees.iter().map(|(tree, _)| tree.nodes.len()).sum()
    }
}

/// The state between rounds. Per-row buffers are padded to a multiple of [`BYTE_LANES`].
struct BoostingState {
    settings: BoostingSettings,
    row_count: usize,
    features: Vec<BinnedFeature>,
    histogram_builder: HistogramBuilder,
    residuals: Vec<f64>,
    /// The residuals, quantised and packed by [`pack_residual`].
    packed_residuals: Vec<i64>,
    leaves: Vec<BoostingLeaf>,
    leaf_of_row: Vec<u8>,
    /// The row indices of the leaf whose histogram is built next.
    selected_rows: Vec<u32>,
}

impl BoostingState {
    fn new(
        features: &DMatrix<f64>,
        residuals: impl Iterator<Item = f64>,
        settings: &BoostingSettings,
    ) -> Self {
        let row_count = features.nrows();
        let padded_count = row_count.next_multiple_of(BYTE_LANES);
        let mut features: Vec<_> =
            FeatureRanks::from_columns(features).map(|ranks| BinnedFeature::new(&ranks)).collect();
        features.iter_mut().for_each(|feature| feature.bins.resize(padded_count, 0));
        Self {
            settings: *settings,
            row_count,
            histogram_builder: HistogramBuilder::new(
                &features,
                row_count,
                settings.min_leaf as i32,
            ),
            features,
            residuals: residuals.chain(std::iter::repeat(0.0)).take(padded_count).collect(),
            packed_residuals: vec![0; padded_count],
            leaves: std::iter::repeat_with(BoostingLeaf::default)
                .take(settings.max_leaves)
                .collect(),
            leaf_of_row: vec![PADDING_LEAF; padded_count],
            selected_rows: vec![0; padded_count + LANES],
        }
    }

    /// Grows a tree by repeatedly splitting the leaf with the highest gain, and subtracts its
    /// predictions from the residuals. Returns `None` if the root has no split.
    #[inline(always)]
    fn run_round<S: Simd>(&mut self, simd: S) -> Option<(DecisionTree, Vec<f64>)> {
        let mut tree = DecisionTree { nodes: Vec::with_capacity(2 * self.settings.max_leaves) };
        self.initialise_root(simd, tree.add_leaf());
        let mut leaf_count = 1;
        while leaf_count < self.settings.max_leaves {
            let get_gain = |leaf: usize| self.leaves[leaf].split.gain;
            let best_leaf =
                (1..leaf_count).fold(0, |a, b| if get_gain(b) > get_gain(a) { b } else { a });
            if get_gain(best_leaf) == 0.0 {
                break;
            }
            self.split_leaf(simd, &mut tree, best_leaf, leaf_count);
            leaf_count += 1;
        }
        if leaf_count == 1 {
            return None;
        }
        let values = self.update_residuals(leaf_count);
        Some((tree, values))
    }

    /// Quantises the residuals, assigns every row to leaf 0, and builds its histogram.
    #[inline(always)]
    fn initialise_root<S: Simd>(&mut self, simd: S, node: usize) {
        let mut magnitudes = [0.0; ACCUMULATOR_COUNT];
        for residuals in self.residuals.as_chunks::<ACCUMULATOR_COUNT>().0 {
            magnitudes
                .iter_mut()
                .zip(residuals)
                .for_each(|(magnitude, residual)| *magnitude += residual.abs());
        }
        let scale = INTEGER_TOTAL / magnitudes.iter().sum::<f64>().max(1e-290);
        let mut sum = 0;
        for (slot, residual) in self.packed_residuals.iter_mut().zip(&self.residuals) {
            let residual = round_to_integer(residual * scale);
            *slot = pack_residual(residual);
            sum += residual;
        }
        self.leaf_of_row[..self.row_count].fill(0);
        self.selected_rows.iter_mut().zip(0..).for_each(|(slot, row)| *slot = row);
        let root = &mut self.leaves[0];
        root.reset(node, ResidualTotal { count: self.row_count as i32, sum });
        self.histogram_builder.build_histograms(
            simd,
            (&self.selected_rows[..self.row_count], &self.packed_residuals),
            root,
            None,
        );
    }

    /// Splits the leaf `old_leaf`. Its smaller child becomes the leaf `new_leaf`.
    #[inline(always)]
    fn split_leaf<S: Simd>(
        &mut self,
        simd: S,
        tree: &mut DecisionTree,
        old_leaf: usize,
        new_leaf: usize,
    ) {
        let BoostingLeaf { node, total, split, .. } = self.leaves[old_leaf];
        let node = tree.split_leaf(
            node,
            split.feature,
            self.features[split.feature].upper_bounds[split.bin],
        );
        let right = ResidualTotal {
            count: total.count - split.left.count,
            sum: total.sum - split.left.sum,
        };
        let sides = [split.left, right];
        let smaller_side = usize::from(right.count < split.left.count);
        let selected_count =
            self.move_rows(simd, split, smaller_side == 1, old_leaf as u8, new_leaf as u8);

        let (earlier, later) = self.leaves.split_at_mut(new_leaf);
        let (larger_leaf, smaller_leaf) = (&mut earlier[old_leaf], &mut later[0]);
        smaller_leaf.reset(node + smaller_side, sides[smaller_side]);
        larger_leaf.reset(node + 1 - smaller_side, sides[1 - smaller_side]);
        let is_splittable = larger_leaf.total.count as usize >= 2 * self.settings.min_leaf;
        if is_splittable && new_leaf + 1 < self.settings.max_leaves {
            self.histogram_builder.build_histograms(
                simd,
                (&self.selected_rows[..selected_count], &self.packed_residuals),
                smaller_leaf,
                Some(larger_leaf),
            );
        }
    }

    /// Moves the rows on one side of `split` from `old_leaf` to `new_leaf`, writes their indices to
    /// `selected_rows`, and returns their count.
    #[inline(always)]
    fn move_rows<S: Simd>(
        &mut self,
        simd: S,
        split: HistogramSplit,
        moves_right: bool,
        old_leaf: u8,
        new_leaf: u8,
    ) -> usize {
        let bins = self.features[split.feature].bins.as_chunks::<BYTE_LANES>().0;
        let leaves = self.leaf_of_row.as_chunks_mut::<BYTE_LANES>().0;
        let side_mask = <u8x64<S> as SimdBase<S>>::Mask::splat(simd, !moves_right);
        let (mut selected_count, mut rows) = (0, make_lane_indices(simd, 0));
        for (leaves, bins) in leaves.iter_mut().zip(bins) {
            let previous_leaves = u8x64::load_array_ref(simd, leaves);
            let is_above = u8x64::load_array_ref(simd, bins).simd_gt(split.bin as u8);
            let is_moved = previous_leaves.simd_eq(old_leaf) & (is_above ^ side_mask);
            is_moved.select(u8x64::splat(simd, new_leaf), previous_leaves).store_array(leaves);
            for shift in (0..BYTE_LANES).step_by(LANES) {
                let is_moved = mask32x16::from_bitmask(simd, is_moved.to_bitmask() >> shift);
                selected_count =
                    append_selected(&mut self.selected_rows, selected_count, rows, is_moved);
                rows += LANES as u32;
            }
        }
        selected_count
    }

    /// Computes each leaf's value, subtracts it from the residuals of the leaf's rows, and returns
    /// the values by node index.
    #[inline(always)]
    fn update_residuals(&mut self, leaf_count: usize) -> Vec<f64> {
        let mut sums = [[0.0; ACCUMULATOR_COUNT]; MAX_LEAVES + 1];
        let residuals = self.residuals.as_chunks::<ACCUMULATOR_COUNT>().0;
        for (residuals, leaves) in
            residuals.iter().zip(self.leaf_of_row.as_chunks::<ACCUMULATOR_COUNT>().0)
        {
            for accumulator in 0..ACCUMULATOR_COUNT {
                sums[usize::from(leaves[accumulator])][accumulator] += residuals[accumulator];
            }
        }
        let (mut leaf_values, mut node_values) =
            ([0.0; MAX_LEAVES + 1], vec![0.0; 2 * leaf_count - 1]);
        for (index, leaf) in self.leaves[..leaf_count].iter().enumerate() {
            let mean = sums[index].iter().sum::<f64>() / f64::from(leaf.total.count);
            leaf_values[index] = self.settings.learning_rate * mean;
            node_values[leaf.node] = leaf_values[index];
        }
        for (residual, &leaf) in self.residuals.iter_mut().zip(&self.leaf_of_row) {
            *residual -= leaf_values[usize::from(leaf)];
        }
        node_values
    }
}

/// Adding 1.5 · 2⁵² puts the nearest integer in the low mantissa bits. Unlike a cast, this
/// vectorises.
#[inline(always)]
fn round_to_integer(value: f64) -> i32 {
    (value + (3_u64 << 51) as f64).to_bits() as i32
}
