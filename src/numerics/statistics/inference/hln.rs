//! The Diebold–Mariano test with the small-sample correction of Harvey, Leybourne and Newbold
//! (1997). It rejects too often when errors overlap, and is reported for comparison with
//! published studies.

use super::comparison::{ROUNDING_TOLERANCE, TestOutcome};
use super::standard_error::StandardError;
use crate::numerics::statistics::moments::{compute_magnitude, compute_mean};

/// Tests whether `differential`, one forecaster's losses less another's at consecutive origins,
/// has mean zero, when the errors of `overlap` origins share a period. The p-value is two-sided.
pub(crate) fn test_hln(differential: &[f64], overlap: usize) -> TestOutcome {
    let largest = compute_magnitude(differential);
    if largest == 0.0 && !differential.is_empty() {
        return TestOutcome::Identical;
    }
    if differential.len() <= overlap {
        return TestOutcome::NotTestable;
    }
    // Scaling makes the rounding tolerance, and so the verdict, independent of units.
    let scaled: Vec<f64> = differential.iter().map(|d| d / largest).collect();
    let variance = estimate_bartlett_variance(&scaled, overlap - 1);
    if variance.is_nan() || variance <= ROUNDING_TOLERANCE.powi(2) {
        return TestOutcome::NotTestable;
    }
    let (n, h) = (scaled.len() as f64, overlap as f64);
    let value = (variance / (n + 1.0 - 2.0 * h + h * (h - 1.0) / n)).sqrt();
    let (error, estimate) =
        (StandardError { value, degrees_of_freedom: n - 1.0 }, compute_mean(&scaled));
    TestOutcome::Tested { statistic: estimate / value, p_value: error.compute_p_value(estimate) }
}

/// Newey and West's long-run variance, with Bartlett weights up to `max_lag`.
///
/// It equals the mean square of the centred values' moving sums, which takes linear time.
pub(crate) fn estimate_bartlett_variance(values: &[f64], max_lag: usize) -> f64 {
    let (centre, window_length) = (compute_mean(values), max_lag + 1);
    let get_centred = |index: usize| values.get(index).map_or(0.0, |value| value - centre);
    let (mut moving_sum, mut squares) = (0.0, 0.0);
    for index in 0..values.len() + max_lag {
        moving_sum +=
            get_centred(index) - index.checked_sub(window_length).map_or(0.0, get_centred);
        squares += moving_sum * moving_sum;
    }
    squares / (values.len() * window_length) as f64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn statistic_and_p_value_agree_with_r() {
        #[derive(serde::Deserialize)]
        struct HlnCase {
            horizon: usize,
            differential: Vec<f64>,
            statistic: f64,
            p_value: f64,
        }
        let text = include_str!("../../../../tests/fixtures/diebold_mariano.json");
        for case in serde_json::from_str::<Vec<HlnCase>>(text).unwrap() {
            let outcome = test_hln(&case.differential, case.horizon);
            let (statistic, p_value) = (outcome.statistic().unwrap(), outcome.p_value().unwrap());
            assert!((statistic / case.statistic - 1.0).abs() < 1e-9, "{statistic}");
            assert!((p_value / case.p_value - 1.0).abs() < 1e-8, "{p_value}");
        }
    }

    #[test]
    fn an_alternating_differential_keeps_a_positive_variance() {
        let differential = [3.0, -1.0].repeat(5);
        assert!((estimate_bartlett_variance(&differential, 1) - 0.4).abs() < 1e-12);
        assert!((test_hln(&differential, 2).statistic().unwrap() - 4.2426).abs() < 1e-4);
    }

    #[test]
    fn the_statistic_does_not_depend_on_units() {
        let differential = [0.3, -1.2, 2.5, 0.7, 1.1, -0.4, 0.9];
        let expected = test_hln(&differential, 2).statistic().unwrap();
        for unit in [1e-6, 1e-200, 1e200] {
            let statistic = test_hln(&differential.map(|d| d * unit), 2).statistic().unwrap();
            assert!((statistic - expected).abs() < 1e-12);
        }
    }

    #[test]
    fn equal_losses_are_identical_and_short_or_constant_ones_not_testable() {
        assert_eq!(test_hln(&[0.0; 3], 12), TestOutcome::Identical);
        assert_eq!(test_hln(&[], 1), TestOutcome::NotTestable);
        assert_eq!(test_hln(&[1.0, 2.0, 4.0], 3), TestOutcome::NotTestable);
        assert_eq!(test_hln(&[0.3, 0.1 + 0.2, 0.3, 0.3], 1), TestOutcome::NotTestable);
    }
}
