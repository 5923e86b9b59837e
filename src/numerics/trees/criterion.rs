//! The split criteria of a forest: squared error and Gini impurity.
//!
//! Gini impurity is the squared error of the class indicators, so both are the squared error of one
//! or more *outputs*, and they share one split search.
//!
//! A bootstrapped row is packed in a `u32` whose low bits hold its weight, which is its draw count.
//! The other bits hold the row index in a *sample*, and the target in a *response*.

use fearless_simd::prelude::*;
use fearless_simd::{f32x16, i32x16, u32x16};

use super::lanes::{LANES, load_vector, make_lane_indices};

/// The maximum number of classes in a classification forest.
pub(crate) const MAX_CLASSES: usize = 8;

const WEIGHT_BITS: u32 = 4;
/// A draw count exceeds this with a probability of about 10⁻¹³.
pub(super) const MAX_WEIGHT: u32 = (1 << WEIGHT_BITS) - 1;

#[inline(always)]
pub(super) fn pack_sample(row: usize, weight: u32) -> u32 {
    (row as u32) << WEIGHT_BITS | weight
}

#[inline(always)]
pub(super) fn unpack_row(sample: u32) -> usize {
    (sample >> WEIGHT_BITS) as usize
}

#[inline(always)]
pub(super) fn unpack_weight(word: u32) -> u32 {
    word & MAX_WEIGHT
}

#[inline(always)]
pub(super) fn unpack_weights<S: Simd>(words: u32x16<S>) -> f32x16<S> {
    (words & MAX_WEIGHT).cast_signed().to_float()
}

/// Gathers the entries of `by_row` for the vector of samples that starts at `samples[offset]`.
#[inline(always)]
pub(super) fn gather_rows<S: Simd>(
    simd: S,
    by_row: &[u32],
    samples: &[u32],
    offset: usize,
) -> u32x16<S> {
    // Clamping changes no valid index, and lets the compiler remove sixteen bounds checks.
    assert!(!by_row.is_empty());
    let last = by_row.len() - 1;
    let mut lanes = [0; LANES];
    for (lane, &sample) in lanes.iter_mut().zip(&samples[offset..offset + LANES]) {
        *lane = by_row[unpack_row(sample).min(last)];
    }
    lanes.simd_into(simd)
}

/// The target of a forest, in the form that the split search needs.
pub(super) trait SplitCriterion {
    fn count_outputs(&self) -> usize;

    /// Makes the first `len` samples the current node, and writes their responses, zero-padded to
    /// whole vectors. Returns the node's total weight, or `None` if its targets are all equal.
    fn prepare_node<S: Simd>(
        &mut self,
        simd: S,
        samples: &[u32],
        len: usize,
        responses: &mut [u32],
    ) -> Option<f32>;

    /// Returns each row's weight times the deviation of `output` from its mean in the current node.
    fn compute_residuals<S: Simd>(&self, responses: u32x16<S>, output: usize) -> f32x16<S>;

    /// Adds a row's outputs, times `weight`, to `sums`.
    fn accumulate_row(&self, row: usize, weight: f64, sums: &mut [f64]);
}

/// The criterion for regression.
pub(super) struct SquaredErrorCriterion<'a> {
    target: &'a [f64],
    /// The target, quantised over its range. Splits depend only on these values, so rounding errors
    /// that vary with the target's units cannot decide a near tie.
    quantised_target: Vec<u32>,
}

impl<'a> SquaredErrorCriterion<'a> {
    pub(super) fn new(target: &'a [f64]) -> Self {
        let minimum = target.iter().copied().fold(f64::INFINITY, f64::min);
        let range = target.iter().copied().fold(minimum, f64::max) - minimum;
        // The offset keeps simple fractions of the range away from a quantisation boundary.
        let quantise = |y: &f64| ((y - minimum) / range * f64::from(i32::MAX) + 0.618) as u32;
        Self { target, quantised_target: target.iter().map(quantise).collect() }
    }
}

impl SplitCriterion for SquaredErrorCriterion<'_> {
    #[inline(always)]
    fn count_outputs(&self) -> usize {
        1
    }

    #[inline(always)]
    fn prepare_node<S: Simd>(
        &mut self,
        simd: S,
        samples: &[u32],
        len: usize,
        responses: &mut [u32],
    ) -> Option<f32> {
        // `f32` is precise enough for differences from another target in the same node.
        let first = self.quantised_target[unpack_row(samples[0])];
        let (zero_bits, zero) = (u32x16::splat(simd, 0), f32x16::splat(simd, 0.0));
        let (mut sum, mut total_weight, mut differing_bits) = (zero, zero, zero_bits);
        for offset in (0..len).step_by(LANES) {
            let is_in_node = make_lane_indices(simd, offset).simd_lt(len as u32);
            let differences = is_in_node.select(
                gather_rows(simd, &self.quantised_target, samples, offset) - first,
                zero_bits,
            );
            let weights =
                is_in_node.select(unpack_weights(load_vector(simd, samples, offset)), zero);
            sum += weights * differences.cast_signed().to_float::<f32x16<S>>();
            total_weight += weights;
            differing_bits |= differences;
            differences.store_slice(&mut responses[offset..offset + LANES]);
        }
        let total_weight = total_weight.reduce_sum();
        let mean = sum.reduce_sum() / total_weight;
        for offset in (0..len).step_by(LANES) {
            let is_in_node = make_lane_indices(simd, offset).simd_lt(len as u32);
            let (differences, samples) =
                (load_vector(simd, responses, offset), load_vector(simd, samples, offset));
            let differences: f32x16<S> = differences.bitcast::<i32x16<S>>().to_float();
            let residuals: u32x16<S> = ((differences - mean) * unpack_weights(samples)).bitcast();
            let words = residuals & !MAX_WEIGHT | samples & MAX_WEIGHT;
            is_in_node.select(words, zero_bits).store_slice(&mut responses[offset..offset + LANES]);
        }
        differing_bits.simd_ne(zero_bits).any_true().then_some(total_weight)
    }

    #[inline(always)]
    fn compute_residuals<S: Simd>(&self, responses: u32x16<S>, _: usize) -> f32x16<S> {
        (responses & !MAX_WEIGHT).bitcast()
    }

    #[inline(always)]
    fn accumulate_row(&self, row: usize, weight: f64, sums: &mut [f64]) {
        sums[0] += weight * self.target[row];
    }
}

/// The criterion for classification.
pub(super) struct GiniCriterion<'a> {
    labels: &'a [usize],
    class_count: usize,
    /// Each class's share of the current node.
    class_shares: [f32; MAX_CLASSES],
}

impl<'a> GiniCriterion<'a> {
    pub(super) fn new(labels: &'a [usize], class_count: usize) -> Self {
        assert!(class_count <= MAX_CLASSES && labels.iter().all(|&label| label < class_count));
        Self { labels, class_count, class_shares: [0.0; MAX_CLASSES] }
    }
}

impl SplitCriterion for GiniCriterion<'_> {
    #[inline(always)]
    fn count_outputs(&self) -> usize {
        self.class_count
    }

    #[inline(always)]
    fn prepare_node<S: Simd>(
        &mut self,
        _: S,
        samples: &[u32],
        len: usize,
        responses: &mut [u32],
    ) -> Option<f32> {
        let mut counts = [0; MAX_CLASSES];
        responses[len..len + LANES].fill(0);
        for (response, &sample) in responses.iter_mut().zip(&samples[..len]) {
            let label = self.labels[unpack_row(sample)];
            counts[label] += unpack_weight(sample);
            *response = pack_sample(label, unpack_weight(sample));
        }
        let total_weight = counts.iter().sum();
        self.class_shares = counts.map(|count| count as f32 / total_weight as f32);
        (!counts.contains(&total_weight)).then_some(total_weight as f32)
    }

    #[inline(always)]
    fn compute_residuals<S: Simd>(&self, responses: u32x16<S>, class: usize) -> f32x16<S> {
        let weights = unpack_weights(responses);
        let expected = weights * self.class_shares[class];
        (responses >> WEIGHT_BITS).simd_eq(class as u32).select(weights - expected, -expected)
    }

    #[inline(always)]
    fn accumulate_row(&self, row: usize, weight: f64, sums: &mut [f64]) {
        sums[self.labels[row]] += weight;
    }
}
