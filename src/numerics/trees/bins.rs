//! Discretises a feature into histogram bins, by LightGBM's rules.

use super::ranks::FeatureRanks;

pub(super) const MAX_BINS: usize = 255;
const MIN_ROWS_IN_BIN: usize = 3;

/// A discretised feature.
pub(super) struct BinnedFeature {
    /// The inclusive upper bound of each bin except the last.
    pub(super) upper_bounds: Vec<f64>,
    /// The bin index of each row.
    pub(super) bins: Vec<u8>,
}

impl BinnedFeature {
    pub(super) fn new(ranks: &FeatureRanks) -> Self {
        let upper_bounds = compute_upper_bounds(ranks);
        let find_bin = |value: &f64| upper_bounds.partition_point(|bound| bound < value) as u8;
        let bins_by_level: Vec<u8> = ranks.values.iter().map(find_bin).collect();
        Self {
            upper_bounds,
            bins: ranks.levels.iter().map(|&level| bins_by_level[level as usize]).collect(),
        }
    }
}

/// Zero gets its own bin. Negative and positive values divide the other bins by row count.
fn compute_upper_bounds(ranks: &FeatureRanks) -> Vec<f64> {
    let mut counts = vec![0; ranks.values.len()];
    ranks.levels.iter().for_each(|&level| counts[level as usize] += 1);
    let tolerance = ranks.tolerance;
    let negative = 0..ranks.values.partition_point(|&value| value < -tolerance);
    let positive = ranks.values.partition_point(|&value| value <= tolerance)..counts.len();
    let (negative_counts, positive_counts) = (&counts[negative], &counts[positive.clone()]);
    let get_bound_after = |level: usize| ranks.compute_threshold(level, level + 1);

    let mut upper_bounds = Vec::new();
    if !negative_counts.is_empty() {
        let sum_rows = |counts: &[usize]| counts.iter().sum::<usize>() as f64;
        let negative_share =
            sum_rows(negative_counts) / (sum_rows(negative_counts) + sum_rows(positive_counts));
        let bin_count = ((negative_share * (MAX_BINS - 1) as f64) as usize).max(1);
        upper_bounds
            .extend(find_cut_points(negative_counts, bin_count).into_iter().map(get_bound_after));
        upper_bounds.push(-tolerance);
    }
    let bin_count = MAX_BINS - 1 - upper_bounds.len();
    if !positive_counts.is_empty() && bin_count > 0 {
        upper_bounds.push(tolerance);
        upper_bounds.extend(
            find_cut_points(positive_counts, bin_count)
                .into_iter()
                .map(|level| get_bound_after(positive.start + level)),
        );
    }
    upper_bounds
}

/// Returns the last level of each bin except the last. `counts` is the row count of each level.
fn find_cut_points(counts: &[usize], bin_count: usize) -> Vec<usize> {
    if counts.len() > bin_count {
        let row_count: usize = counts.iter().sum();
        return find_quantile_cut_points(
            counts,
            row_count,
            bin_count.min(row_count / MIN_ROWS_IN_BIN).max(1),
        );
    }
    let mut rows_in_bin = 0;
    let is_full = |&level: &usize| {
        rows_in_bin = if rows_in_bin >= MIN_ROWS_IN_BIN { 0 } else { rows_in_bin } + counts[level];
        rows_in_bin >= MIN_ROWS_IN_BIN
    };
    (0..counts.len() - 1).filter(is_full).collect()
}

/// A level with at least the mean row count of a bin ends its bin. The other levels are divided
/// evenly among the remaining bins.
fn find_quantile_cut_points(counts: &[usize], row_count: usize, bin_count: usize) -> Vec<usize> {
    let is_common = |count: usize| count as f64 >= row_count as f64 / bin_count as f64;
    let iter_common_counts = || counts.iter().filter(|&&count| is_common(count));
    let mut remaining_rows = (row_count - iter_common_counts().sum::<usize>()) as f64;
    let mut remaining_bins = (bin_count - iter_common_counts().count()) as f64;
    let mut target_size = remaining_rows / remaining_bins;
    let (mut cut_points, mut rows_in_bin) = (Vec::new(), 0.0);
    for (level, &[count, next_count]) in counts.array_windows().enumerate() {
        if !is_common(count) {
            remaining_rows -= count as f64;
        }
        rows_in_bin += count as f64;
        if is_common(count)
            || rows_in_bin >= target_size
            || (is_common(next_count) && rows_in_bin >= target_size / 2.0)
        {
            cut_points.push(level);
            rows_in_bin = 0.0;
            if !is_common(count) {
                remaining_bins -= 1.0;
                target_size = remaining_rows / remaining_bins;
            }
        }
    }
    cut_points.truncate(bin_count - 1);
    cut_points
}
