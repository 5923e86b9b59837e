//! The statuses of a series' values, and their hashes.

use std::ops::Range;

use itertools::Itertools;

use crate::data::ValueStatus;
use crate::data::hashing::HashChain;

/// The status of each value of a series that has gaps.
#[derive(Clone, Debug)]
pub(super) struct GapStatuses {
    statuses: Vec<ValueStatus>,
    /// The ascending indices of the values that are not observed.
    gap_indices: Vec<usize>,
    /// The statuses as numbers, which is what `hash_chain` hashes.
    codes: Vec<f64>,
    hash_chain: HashChain,
}

impl GapStatuses {
    /// Classifies the NaN values of `observed`: those that `bridged` has are apportioned. Returns
    /// `None` if there are none.
    pub(super) fn new(observed: &[f64], bridged: &[f64]) -> Option<Self> {
        let gap_indices = observed.iter().positions(|value| value.is_nan()).collect_vec();
        gap_indices.first()?;
        let mut statuses = vec![ValueStatus::Observed; observed.len()];
        for &index in &gap_indices {
            statuses[index] = match bridged[index].is_nan() {
                true => ValueStatus::Interpolated,
                false => ValueStatus::Apportioned,
            };
        }
        let codes = statuses.iter().map(|&status| encode_status(status)).collect_vec();
        Some(Self { statuses, gap_indices, hash_chain: HashChain::new(0, &codes), codes })
    }

    /// Returns the statuses at `range`, unless all of its values are observed.
    pub(super) fn get_statuses(&self, range: &Range<usize>) -> Option<&[ValueStatus]> {
        let position = self.gap_indices.partition_point(|&index| index < range.start);
        (*self.gap_indices.get(position)? < range.end).then(|| &self.statuses[range.clone()])
    }

    /// Hashes the result of [`get_statuses`](Self::get_statuses).
    pub(super) fn hash_statuses(&self, range: &Range<usize>) -> Option<u128> {
        self.get_statuses(range).map(|_| self.hash_chain.hash_range(&self.codes, range.clone()))
    }
}

/// The encoding is frozen, because it is part of keys.
fn encode_status(status: ValueStatus) -> f64 {
    match status {
        ValueStatus::Observed => 0.0,
        ValueStatus::Apportioned => 1.0,
        ValueStatus::Interpolated => 2.0,
    }
}
