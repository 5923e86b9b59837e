//! A model confidence set (Hansen, Lunde and Nason, 2011) from pairwise tests.
//!
//! A model is excluded if another is significantly more accurate, after a weighted Bonferroni
//! correction. Half of the error rate goes to the pairs with the benchmark, so the 90% set
//! excludes the benchmark exactly when a model beats it at the corrected 5% level.

use super::basis::Projection;
use super::comparison::LossComparison;
use super::standard_error::StandardError;

/// Each model's p-value. A model is in the set of confidence 1 − α if its p-value is above α.
///
/// `correct_p_value` takes the index of a model and the p-value of its test against the
/// benchmark, and returns that p-value corrected for all tests against the benchmark.
pub(crate) fn compute_set_p_values(
    losses: &[Projection],
    benchmark_index: usize,
    correct_p_value: impl Fn(usize, f64) -> f64,
) -> Vec<f64> {
    let other_pair_count = ((losses.len() - 1) * losses.len().saturating_sub(2) / 2) as f64;
    let compute_p_value = |(index, own): (usize, &Projection)| {
        let (mut lowest, mut comparisons) = (0.5_f64, Vec::new());
        for (other_index, baseline) in losses.iter().enumerate() {
            let comparison = LossComparison { own, baseline };
            if baseline.total >= own.total {
                continue;
            } else if index != benchmark_index && other_index != benchmark_index {
                comparisons.extend(comparison.compute_statistic().map(|t| (t, comparison)));
            } else if let Some(p_value) = comparison.test().p_value() {
                let challenger_index = if index == benchmark_index { other_index } else { index };
                lowest = lowest.min(correct_p_value(challenger_index, p_value));
            }
        }
        // A p-value is at least the tail probability of its statistic, so few pairs need one.
        comparisons.sort_by(|a, b| b.0.total_cmp(&a.0));
        let unit_error = StandardError { value: 1.0, degrees_of_freedom: own.degrees_of_freedom };
        for (statistic, comparison) in comparisons {
            if unit_error.compute_p_value(statistic) * other_pair_count >= lowest {
                break;
            }
            lowest = lowest.min(comparison.test().p_value().unwrap_or(1.0) * other_pair_count);
        }
        2.0 * lowest
    };
    losses.iter().enumerate().map(compute_p_value).collect()
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;

    use super::*;
    use crate::numerics::statistics::inference::CosineBasis;

    #[test]
    fn p_values_match_an_exhaustive_search_in_scipy() {
        let text = include_str!("../../../../tests/fixtures/confidence_set.json");
        type ConfidenceSetCase = (usize, Vec<Vec<f64>>, Vec<f64>);
        for (span, losses, expected) in
            serde_json::from_str::<Vec<ConfidenceSetCase>>(text).unwrap()
        {
            let origins = (0..losses[0].len() as i32).collect_vec();
            let basis = CosineBasis::for_origins(&origins, &vec![1.0; origins.len()], span, 1.0);
            let basis = basis.unwrap();
            let losses = losses.into_iter().map(|losses| basis.project(losses)).collect_vec();
            let challenger_count = losses.len() as f64 - 1.0;
            let p_values = compute_set_p_values(&losses, 0, |_, p| p * challenger_count);
            for (actual, expected) in p_values.into_iter().zip_eq(expected) {
                assert!((actual / expected - 1.0).abs() < 1e-7, "{actual} differs from {expected}");
            }
        }
    }
}
