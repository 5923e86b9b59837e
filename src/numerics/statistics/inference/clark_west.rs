//! Clark and West's (2007) test of whether a model improves on a smaller one that it nests.
//!
//! If the smaller model is true, the larger one estimates parameters that are zero, which inflates
//! its squared errors. The test subtracts that estimation noise.

use super::basis::Projection;
use super::comparison::{ROUNDING_TOLERANCE, TestOutcome};

/// The smaller model's squared error less the larger's, plus their forecasts' squared difference.
pub(crate) fn compute_adjusted_gain(smaller_error: f64, larger_error: f64) -> f64 {
    2.0 * smaller_error * (smaller_error - larger_error)
}

/// Tests whether the adjusted `gains` have a positive mean. The p-value is one-sided.
pub(crate) fn test_adjusted_gain(gains: &Projection) -> TestOutcome {
    let error = gains.compute_standard_error();
    if error.value > ROUNDING_TOLERANCE * gains.total.abs() {
        let tail = error.compute_p_value(gains.total) / 2.0;
        let p_value = if gains.total > 0.0 { tail } else { 1.0 - tail };
        TestOutcome::Tested { statistic: gains.total / error.value, p_value }
    } else if gains.total == 0.0 {
        TestOutcome::Identical
    } else {
        TestOutcome::NotTestable
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_adjusted_gain_follows_its_definition() {
        let (actual, smaller, larger) = (1.0_f64, 0.25, 1.5);
        let expected =
            (actual - smaller).powi(2) - (actual - larger).powi(2) + (smaller - larger).powi(2);
        assert_eq!(compute_adjusted_gain(actual - smaller, actual - larger), expected);
    }
}
