//! Histograms of residuals, and the search for their best split.
//!
//! A vector holds the same bin of sixteen features, called a *block*. Residuals are quantised to
//! integers, so sums are exact: subtracting one child's histogram from the parent's gives the other
//! child's, and equivalent splits have equal gains.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, i64x8};

use super::bins::BinnedFeature;
use super::lanes::LANES;

/// The residual sum and row count up to and including one bin, for each feature of a block.
#[derive(Clone, Copy, Default)]
#[repr(align(64))]
pub(super) struct CumulativeBin {
    sums: [i32; LANES],
    counts: [i32; LANES],
}

/// The cumulative bins, by block and then bin.
pub(super) type Histogram = Vec<CumulativeBin>;

/// A row count, and the sum of those rows' residuals.
#[derive(Clone, Copy, Default)]
pub(super) struct ResidualTotal {
    pub(super) count: i32,
    pub(super) sum: i32,
}

/// Rows whose feature is in `bin` or below go left.
#[derive(Clone, Copy, Default)]
pub(super) struct HistogramSplit {
    /// The reduction in squared error; zero if the leaf cannot be split.
    pub(super) gain: f32,
    pub(super) feature: usize,
    pub(super) bin: usize,
    pub(super) left: ResidualTotal,
}

/// A leaf of the tree being grown.
#[derive(Default)]
pub(super) struct BoostingLeaf {
    pub(super) node: usize,
    pub(super) total: ResidualTotal,
    pub(super) histogram: Histogram,
    pub(super) split: HistogramSplit,
}

impl BoostingLeaf {
    /// Reinitialises the leaf for `node`, without changing its histogram.
    #[inline(always)]
    pub(super) fn reset(&mut self, node: usize, total: ResidualTotal) {
        (self.node, self.total, self.split) = (node, total, HistogramSplit::default());
    }
}

/// Packs `residual` in the upper 32 bits and a count of 1 in the lower, so that one addition
/// accumulates both.
#[inline(always)]
pub(super) fn pack_residual(residual: i32) -> i64 {
    i64::from(residual) << 32 | 1
}

/// The accumulators of one block, by bin and then feature; all zero between uses. There is one for
/// every `u16`, which removes the bounds checks.
#[repr(align(64))]
struct HistogramCells([i64; 1 << 16]);

struct FeatureBlock {
    feature_count: usize,
    bin_count: usize,
    /// The index into [`HistogramCells`], by row and then feature.
    cell_indices: Vec<[u16; LANES]>,
}

/// Builds the histograms of leaves.
pub(super) struct HistogramBuilder {
    blocks: Vec<FeatureBlock>,
    cells: Box<HistogramCells>,
    min_leaf: i32,
}

impl HistogramBuilder {
    pub(super) fn new(features: &[BinnedFeature], row_count: usize, min_leaf: i32) -> Self {
        let build_block = |features: &[BinnedFeature]| {
            let get_bin =
                |row: usize, lane: usize| features.get(lane).map_or(0, |feature| feature.bins[row]);
            let get_cell_index =
                |row, lane| (usize::from(get_bin(row, lane)) * LANES + lane) as u16;
            FeatureBlock {
                feature_count: features.len(),
                bin_count: features
                    .iter()
                    .fold(1, |bin_count, feature| bin_count.max(feature.upper_bounds.len() + 1)),
                cell_indices: (0..row_count)
                    .map(|row| std::array::from_fn(|lane| get_cell_index(row, lane)))
                    .collect(),
            }
        };
        let blocks = features.chunks(LANES).map(build_block).collect();
        Self { blocks, cells: Box::new(HistogramCells([0; _])), min_leaf }
    }

    /// Builds the histogram of `leaf` from its `rows`, and finds its best split. `sibling` must
    /// hold the parent's histogram, and gets its own histogram and split by subtraction.
    #[inline(always)]
    pub(super) fn build_histograms<S: Simd>(
        &mut self,
        simd: S,
        (rows, packed_residuals): (&[u32], &[i64]),
        leaf: &mut BoostingLeaf,
        mut sibling: Option<&mut BoostingLeaf>,
    ) {
        let len = self.blocks.iter().map(|block| block.bin_count).sum();
        leaf.histogram.resize(len, CumulativeBin::default());
        let is_splittable = leaf.total.count >= 2 * self.min_leaf;
        let mut start = 0;
        for (index, block) in self.blocks.iter().enumerate() {
            block.accumulate_rows(rows, packed_residuals, &mut self.cells);
            let bins = start..start + block.bin_count;
            start = bins.end;
            let cells = self.cells.0[..block.bin_count * LANES].as_chunks_mut::<LANES>().0;
            let mut cumulative = [i64x8::splat(simd, 0); 2];
            let mut leaf_scan = HistogramScan::new(simd, leaf.total, self.min_leaf);
            let histogram = &mut leaf.histogram[bins.clone()];
            if let Some(sibling) = &mut sibling {
                let mut sibling_scan = HistogramScan::new(simd, sibling.total, self.min_leaf);
                let parent = &mut sibling.histogram[bins.clone()];
                for ((cells, bin), parent) in cells.iter_mut().zip(histogram).zip(parent) {
                    let (counts, sums) = drain_bin(cells, &mut cumulative);
                    if is_splittable {
                        leaf_scan.scan_bin(counts, sums, bin);
                    }
                    let counts = i32x16::load_array(simd, parent.counts) - counts;
                    sibling_scan.scan_bin(
                        counts,
                        i32x16::load_array(simd, parent.sums) - sums,
                        parent,
                    );
                }
                sibling_scan.update_best_split(
                    index,
                    &sibling.histogram[bins.clone()],
                    &mut sibling.split,
                );
            } else {
                for (cells, bin) in cells.iter_mut().zip(histogram) {
                    let (counts, sums) = drain_bin(cells, &mut cumulative);
                    leaf_scan.scan_bin(counts, sums, bin);
                }
            }
            leaf_scan.update_best_split(index, &leaf.histogram[bins], &mut leaf.split);
        }
    }
}

impl FeatureBlock {
    fn accumulate_rows(&self, rows: &[u32], packed_residuals: &[i64], cells: &mut HistogramCells) {
        // A constant feature count lets the compiler unroll the inner loop.
        match self.feature_count {
            ..=4 => self.accumulate_lanes::<4>(rows, packed_residuals, cells),
            5..=8 => self.accumulate_lanes::<8>(rows, packed_residuals, cells),
            9..=12 => self.accumulate_lanes::<12>(rows, packed_residuals, cells),
            _ => self.accumulate_lanes::<LANES>(rows, packed_residuals, cells),
        }
    }

    fn accumulate_lanes<const N: usize>(
        &self,
        rows: &[u32],
        packed_residuals: &[i64],
        cells: &mut HistogramCells,
    ) {
        let packed_residuals = &packed_residuals[..self.cell_indices.len()];
        for &row in rows {
            let packed_residual = packed_residuals[row as usize];
            for &cell in &self.cell_indices[row as usize][..N] {
                cells.0[usize::from(cell)] += packed_residual;
            }
        }
    }
}

/// Adds one bin's `cells` to `cumulative` and clears them. Returns the cumulative counts and sums.
#[inline(always)]
fn drain_bin<S: Simd>(
    cells: &mut [i64; LANES],
    cumulative: &mut [i64x8<S>; 2],
) -> (i32x16<S>, i32x16<S>) {
    let simd = cumulative[0].simd;
    cumulative[0] += i64x8::from_slice(simd, &cells[..LANES / 2]);
    cumulative[1] += i64x8::from_slice(simd, &cells[LANES / 2..]);
    *cells = [0; LANES];
    cumulative[0].bitcast::<i32x16<S>>().deinterleave(cumulative[1].bitcast::<i32x16<S>>())
}

/// Tracks the best split of each feature of a block, over its bins.
struct HistogramScan<S: Simd> {
    count: f32,
    mean: f32,
    min_leaf: f32,
    bin: i32x16<S>,
    best_scores: f32x16<S>,
    best_bins: i32x16<S>,
}

impl<S: Simd> HistogramScan<S> {
    #[inline(always)]
    fn new(simd: S, total: ResidualTotal, min_leaf: i32) -> Self {
        let count = total.count as f32;
        Self {
            count,
            mean: total.sum as f32 / count,
            min_leaf: min_leaf as f32,
            bin: i32x16::splat(simd, 0),
            best_scores: f32x16::splat(simd, 0.0),
            best_bins: i32x16::splat(simd, 0),
        }
    }

    /// Stores the next bin in `record`, and evaluates a split after it. Ties go to the last bin, as
    /// in LightGBM.
    #[inline(always)]
    fn scan_bin(&mut self, counts: i32x16<S>, sums: i32x16<S>, record: &mut CumulativeBin) {
        *record = CumulativeBin { sums: sums.into(), counts: counts.into() };
        let left_counts: f32x16<S> = counts.to_float();
        let excess = sums.to_float::<f32x16<S>>() - left_counts * self.mean;
        let right_counts = f32x16::splat(left_counts.simd, self.count) - left_counts;
        let is_allowed = left_counts.min(right_counts).simd_ge(self.min_leaf);
        let scores = excess * excess / (left_counts * right_counts);
        let scores = is_allowed.select(scores, f32x16::splat(left_counts.simd, 0.0));
        self.best_bins = scores.simd_ge(self.best_scores).select(self.bin, self.best_bins);
        self.best_scores = self.best_scores.max(scores);
        self.bin += 1;
    }

    /// Replaces `best` if the block has a split with a higher gain. Ties go to the first feature.
    #[inline(always)]
    fn update_best_split(
        &self,
        block_index: usize,
        histogram: &[CumulativeBin],
        best: &mut HistogramSplit,
    ) {
        let score = self.best_scores.reduce_max();
        let gain = score * self.count;
        if gain > best.gain {
            let lane = self.best_scores.simd_eq(score).to_bitmask().trailing_zeros() as usize;
            let bin = self.best_bins.to_array()[lane] as usize;
            let left = ResidualTotal {
                count: histogram[bin].counts[lane],
                sum: histogram[bin].sums[lane],
            };
            *best = HistogramSplit { gain, feature: block_index * LANES + lane, bin, left };
        }
    }
}
