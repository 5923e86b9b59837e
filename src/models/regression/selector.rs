//! Feature selection in three stages: a completeness filter, correlation, and forest importance.

use itertools::Itertools;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::observed::is_lead_observed;
use crate::Result;
use crate::data::{History, Lead, fill_gaps};
use crate::models::{FitError, within};
use crate::numerics::linear_algebra::least_squares::compute_dot_product;
use crate::numerics::random::derive_seed;
use crate::numerics::statistics::moments::Scaler;
use crate::numerics::trees::{Forest, ForestSettings};

/// The minimum share of periods in which a candidate must be observed.
const MIN_OBSERVED_SHARE: f64 = 0.9;
/// A candidate that has one value in more than this share of periods is near-constant.
const MAX_REPEATED_SHARE: f64 = 0.95;
/// The minimum number of rows for ranking the candidates.
const MIN_ROWS: usize = 10;

/// The number of series that each stage retains.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct FeatureSelector {
    /// The number of candidates, by absolute correlation with the target, that the forest ranks.
    correlated: usize,
    /// The number of candidates that are finally selected.
    pub(crate) keep: usize,
    /// The number of trees in the forest.
    trees: usize,
}

impl Default for FeatureSelector {
    fn default() -> Self {
        Self { correlated: 60, keep: 30, trees: 300 }
    }
}

impl FeatureSelector {
    pub(crate) fn validate(&self) -> Result<()> {
        within("select.correlated", self.correlated, 1..=10_000)?;
        within("select.keep", self.keep, 1..=self.correlated)?;
        within("select.trees", self.trees, 1..=10_000)
    }

    /// The peak bytes of selecting among `candidate_count` candidates of `row_count` values.
    pub(crate) fn estimate_memory(&self, row_count: usize, candidate_count: usize) -> usize {
        let forest_bytes = if candidate_count > self.keep {
            Forest::estimate_bytes(self.trees * row_count)
        } else {
            0
        };
        2 * size_of::<f64>() * row_count * candidate_count.min(self.correlated) + forest_bytes
    }

    /// Returns the indices of the selected candidates, in increasing order. `get_candidate` returns
    /// a candidate's values for one member, with NaN for gaps. Only periods whose `lead` is
    /// observed within `members` are used.
    pub(crate) fn select_candidates(
        &self,
        members: &[History<'_>],
        candidate_count: usize,
        get_candidate: impl Fn(usize, &History<'_>) -> Vec<f64>,
        lead: Lead,
        seed: u64,
    ) -> Result<Vec<usize>, FitError> {
        let paths = members.iter().flat_map(|member| member.values[1..].windows(lead.last_step));
        let observed_rows = members.iter().flat_map(|member| {
            let indices = 0..member.values.len().saturating_sub(lead.last_step);
            indices.map(|index| is_lead_observed(member, index, lead))
        });
        let observed_rows = observed_rows.collect_vec();
        let mut target = paths.map(|path| lead.compute_value(path)).collect_vec();
        retain_rows(&mut target, &observed_rows);
        if target.len() < MIN_ROWS {
            return Err(FitError::too_short(MIN_ROWS + lead.last_step));
        }
        standardise_values(&mut target);
        let screened = (0..candidate_count).filter_map(|index| {
            let parts = members.iter().map(|member| get_candidate(index, member));
            Some((index, screen_candidate(parts, lead.last_step, &observed_rows)?))
        });
        let scored = screened
            .map(|(index, values)| (compute_dot_product(&values, &target).abs(), (index, values)));
        let (mut selected, columns): (Vec<_>, Vec<_>) =
            take_highest(scored, self.correlated).unzip();
        if selected.len() > self.keep {
            let x = DMatrix::from_vec(target.len(), selected.len(), columns.concat());
            let features_per_split = selected.len() / 3;
            let settings = ForestSettings {
                tree_count: self.trees,
                features_per_split,
                min_leaf: 1,
                min_parent: 2,
            };
            // Uses the last stream, because the model numbers its own streams from the first.
            let forest =
                Forest::fit_regression(&x, &target, &settings, derive_seed(seed, u64::MAX));
            selected = take_highest(forest.importances().iter().copied().zip(selected), self.keep)
                .collect();
        }
        selected.sort_unstable();
        Ok(selected)
    }
}

/// Concatenates `parts`, each without its last `unlabelled_count` values, fills gaps, and
/// standardises the `observed_rows`. Returns `None` if the values are too sparse or near-constant.
fn screen_candidate(
    parts: impl Iterator<Item = Vec<f64>>,
    unlabelled_count: usize,
    observed_rows: &[bool],
) -> Option<Vec<f64>> {
    let (mut observed, mut filled) = (Vec::new(), Vec::new());
    for mut values in parts {
        values.truncate(values.len().saturating_sub(unlabelled_count));
        observed.extend(values.iter().copied().filter(|value| !value.is_nan()));
        fill_gaps(&mut values);
        filled.append(&mut values);
    }
    let observed_count = observed.len();
    if (observed_count as f64) < MIN_OBSERVED_SHARE * filled.len() as f64 {
        return None;
    }
    // A value that makes up most of a series is its median.
    let median = *observed.select_nth_unstable_by(observed_count / 2, f64::total_cmp).1;
    if observed.iter().filter(|&&value| value == median).count() as f64
        > MAX_REPEATED_SHARE * observed_count as f64
    {
        return None;
    }
    retain_rows(&mut filled, observed_rows);
    standardise_values(&mut filled);
    Some(filled)
}

/// Keeps the values whose entry in `is_retained` is true.
fn retain_rows(values: &mut Vec<f64>, is_retained: &[bool]) {
    let mut flags = is_retained.iter();
    values.retain(|_| flags.next() == Some(&true));
}

/// Standardises `values`, and replaces NaN with 0.
fn standardise_values(values: &mut [f64]) {
    let scaler = Scaler::fit(&values.iter().copied().filter(|v| !v.is_nan()).collect_vec());
    values.iter_mut().for_each(|v| *v = if v.is_nan() { 0.0 } else { scaler.standardise(*v) });
}

/// The `limit` items with the highest scores; the earlier one wins a tie.
fn take_highest<T>(
    scored: impl Iterator<Item = (f64, T)>,
    limit: usize,
) -> impl Iterator<Item = T> {
    scored.sorted_by(|a, b| b.0.total_cmp(&a.0)).take(limit).map(|(_, item)| item)
}
