//! Statistics of the intervals between times.

use std::cmp::Reverse;

use itertools::Itertools;

/// The intervals between consecutive distinct times, as a histogram.
pub(super) struct Intervals {
    /// Each count and length, by increasing length.
    counts: Vec<(usize, i64)>,
    total_count: usize,
}

impl Intervals {
    pub(super) fn new(times: impl Iterator<Item = i64>) -> Self {
        let intervals = times.sorted_unstable().dedup().tuple_windows();
        let lengths = intervals.map(|(earlier, later)| later.saturating_sub(earlier));
        let counts = lengths.sorted_unstable().dedup_with_count().collect_vec();
        Self { total_count: counts.iter().map(|(count, _)| count).sum(), counts }
    }

    pub(super) fn count(&self) -> usize {
        self.total_count
    }

    /// Returns the length that the share `probability` of the intervals precede.
    pub(super) fn get_quantile(&self, probability: f64) -> Option<i64> {
        let mut rank = (self.total_count as f64 * probability) as isize;
        let is_reached = |&&(count, _): &&(usize, i64)| {
            rank -= count as isize;
            rank < 0
        };
        self.counts.iter().find(is_reached).map(|&(_, length)| length)
    }

    /// Returns the most frequent length, and the shortest among equally frequent ones.
    pub(super) fn get_mode(&self) -> Option<i64> {
        let mode = self.counts.iter().max_by_key(|&&(count, length)| (count, Reverse(length)));
        mode.map(|&(_, length)| length)
    }

    /// Returns the greatest common divisor of the lengths with at least the share `min_share`, or 0.
    pub(super) fn get_common_divisor(&self, min_share: f64) -> i64 {
        let min_count = min_share * self.total_count as f64;
        let frequent = self.counts.iter().filter(|&&(count, _)| count as f64 >= min_count);
        frequent.fold(0, |mut divisor, &(_, mut length)| {
            while length != 0 {
                (divisor, length) = (length, divisor % length);
            }
            divisor
        })
    }

    /// Returns the share of the intervals that are multiples of the positive `step`.
    pub(super) fn get_multiple_share(&self, step: i64) -> f64 {
        let multiples = self.counts.iter().filter(|(_, length)| length % step == 0);
        multiples.map(|(count, _)| count).sum::<usize>() as f64 / self.total_count as f64
    }
}

/// Returns the most frequent of `values` with its count, and the least among equally frequent ones.
pub(super) fn find_mode(values: impl Iterator<Item = i64>) -> Option<(usize, i64)> {
    values.sorted_unstable().dedup_with_count().max_by_key(|&(count, it)| (count, Reverse(it)))
}
