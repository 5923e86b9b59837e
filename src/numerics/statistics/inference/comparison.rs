//! The test of equal accuracy of Diebold and Mariano (1995) with fixed-smoothing critical values,
//! and the interval for the ratio of two losses that agrees with it.

use std::f64::consts::SQRT_2;

use statrs::distribution::{ContinuousCDF, Normal};
use statrs::function::erf::erfc;

use super::basis::Projection;
use super::interval::{Interval, NO_INTERVAL};

/// A standard error below this share of the estimate is rounding noise.
pub(super) const ROUNDING_TOLERANCE: f64 = 1e-9;
/// Likewise, as a share of the losses that the estimate is the difference of.
const CANCELLATION_TOLERANCE: f64 = 1e-14;

/// The result of a test on a loss differential.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum TestOutcome {
    /// The losses are equal at every origin.
    Identical,
    /// There are too few losses, or their difference is constant.
    NotTestable,
    /// The test was run.
    Tested {
        /// It has the sign of the mean differential.
        statistic: f64,
        /// The probability of so extreme a result if the expected losses are equal.
        p_value: f64,
    },
}

impl TestOutcome {
    /// The statistic, if the test was run.
    pub(crate) fn statistic(self) -> Option<f64> {
        if let Self::Tested { statistic, .. } = self { Some(statistic) } else { None }
    }

    /// The p-value, if the test was run.
    pub(crate) fn p_value(self) -> Option<f64> {
        if let Self::Tested { p_value, .. } = self { Some(p_value) } else { None }
    }
}

/// Two forecasters' losses on the same cells, projected on one basis.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LossComparison<'a> {
    /// The losses of the model under test.
    pub(crate) own: &'a Projection,
    /// The losses that they are compared with.
    pub(crate) baseline: &'a Projection,
}

impl LossComparison<'_> {
    /// Tests whether the expected losses are equal. The p-value is two-sided, and a negative
    /// statistic favours `own`.
    pub(crate) fn test(self) -> TestOutcome {
        let Some(statistic) = self.compute_statistic() else {
            let is_identical =
                self.own.total == self.baseline.total && self.own.terms == self.baseline.terms;
            return if is_identical { TestOutcome::Identical } else { TestOutcome::NotTestable };
        };
        let difference = self.own.total - self.baseline.total;
        let error = self.own.compute_difference_error(self.baseline, 1.0);
        let sign_p_value = erfc(difference.abs() / self.compute_sign_error() / SQRT_2);
        TestOutcome::Tested {
            statistic,
            p_value: error.compute_p_value(difference).max(sign_p_value),
        }
    }

    /// The difference in loss over its standard error; `None` if the difference does not vary.
    pub(super) fn compute_statistic(self) -> Option<f64> {
        let (own, baseline) = (self.own.total, self.baseline.total);
        let error = self.own.compute_difference_error(self.baseline, 1.0).value;
        let noise =
            ROUNDING_TOLERANCE * (own - baseline).abs() + CANCELLATION_TOLERANCE * (own + baseline);
        (error > noise).then(|| (own - baseline) / error)
    }

    /// A lower bound on the standard error of the difference.
    ///
    /// If two similar forecasts miss on the same side at every origin, their absolute losses differ
    /// by an almost constant amount, and the estimated variance is close to zero. Such a run is
    /// only as improbable as equal signs in `trial_count` trials. The bound is capped by the
    /// smaller loss, since a model that barely errs does not owe its gain to a sign.
    fn compute_sign_error(self) -> f64 {
        let (own, baseline) = (self.own.total, self.baseline.total);
        let exposure = (own - baseline).abs().min(own).min(baseline);
        (exposure / self.own.trial_count.sqrt()).max(f64::MIN_POSITIVE)
    }

    /// The interval of `own`'s expected loss over `baseline`'s, with confidence 1 − `alpha`. It
    /// excludes 1 exactly when the p-value of [`test`](Self::test) is at most `alpha`.
    ///
    /// Between the estimate and 1 this is Fieller's interval. Beyond them the variance is held
    /// fixed and the scale is logarithmic, because Fieller's interval can be unbounded there.
    pub(crate) fn estimate_ratio_interval(self, alpha: f64) -> Interval {
        let (own, baseline) = (self.own.total, self.baseline.total);
        let p_value = match self.test() {
            TestOutcome::Identical => return [1.0; 2],
            TestOutcome::Tested { p_value, .. } if baseline > 0.0 => p_value,
            _ => return NO_INTERVAL,
        };
        let critical_value = self.own.compute_standard_error().compute_critical_value(alpha);
        let min_margin = -Normal::standard().inverse_cdf(alpha / 2.0) * self.compute_sign_error();
        let compute_margin = |ratio: f64| {
            let error = self.own.compute_difference_error(self.baseline, ratio);
            min_margin.max(critical_value * error.value)
        };
        let ratio = own / baseline;
        let towards_one = if ratio < 1.0 { 1.0 } else { -1.0 };
        let shift_ratio = |log_margin: f64| if own > 0.0 { ratio * log_margin.exp() } else { 0.0 };
        let far_bound = shift_ratio(-towards_one * compute_margin(ratio) / own);
        let near_bound = if p_value <= alpha {
            find_boundary(ratio, 1.0, |ratio| {
                (own - ratio * baseline).abs() <= compute_margin(ratio)
            })
        } else if own > 0.0 {
            shift_ratio(towards_one * compute_margin(1.0) / compute_logarithmic_mean(own, baseline))
        } else {
            compute_margin(1.0) / baseline
        };
        [far_bound.min(near_bound), far_bound.max(near_bound)]
    }
}

/// Bisects for the point between `inside` and `outside` at which `is_inside` changes.
fn find_boundary(mut inside: f64, mut outside: f64, is_inside: impl Fn(f64) -> bool) -> f64 {
    for _ in 0..50 {
        let middle = inside.midpoint(outside);
        *(if is_inside(middle) { &mut inside } else { &mut outside }) = middle;
    }
    inside
}

fn compute_logarithmic_mean(a: f64, b: f64) -> f64 {
    if a == b { a } else { (a - b) / ((a - b) / b).ln_1p() }
}

#[cfg(test)]
mod tests {
    use itertools::Itertools;
    use serde::Deserialize;

    use super::*;
    use crate::numerics::statistics::inference::{CosineBasis, test_adjusted_gain};

    fn test_losses(own: &[f64], baseline: &[f64], span: usize) -> TestOutcome {
        let origins = (0..own.len() as i32).collect_vec();
        let basis = CosineBasis::for_origins(&origins, &vec![1.0; own.len()], span, 1.0).unwrap();
        let [own, baseline] = [own, baseline].map(|losses| basis.project(losses.iter().copied()));
        LossComparison { own: &own, baseline: &baseline }.test()
    }

    #[track_caller]
    fn assert_close(actual: f64, expected: f64) {
        assert!((actual / expected - 1.0).abs() < 1e-7, "{actual} differs from {expected}");
    }

    #[test]
    fn tests_and_intervals_match_the_dense_scipy_implementation() {
        #[derive(Deserialize)]
        struct ComparisonCase {
            origins: Vec<i32>,
            cell_counts: Vec<f64>,
            span: Option<usize>,
            losses: [Vec<f64>; 2],
            statistic: f64,
            p_value: f64,
            one_sided_p_value: f64,
            near_bound: Option<f64>,
        }
        let text = include_str!("../../../../tests/fixtures/loss_comparison.json");
        for case in serde_json::from_str::<Vec<ComparisonCase>>(text).unwrap() {
            let basis = match case.span {
                Some(span) => CosineBasis::for_origins(&case.origins, &case.cell_counts, span, 1e9),
                None => CosineBasis::for_clusters(&case.cell_counts, 1e9),
            };
            let basis = basis.unwrap();
            let gains =
                basis.project(case.losses[1].iter().zip(&case.losses[0]).map(|(a, b)| a - b));
            assert_close(test_adjusted_gain(&gains).p_value().unwrap(), case.one_sided_p_value);
            let [own, baseline] = case.losses.map(|losses| basis.project(losses));
            let comparison = LossComparison { own: &own, baseline: &baseline };
            assert_close(comparison.test().statistic().unwrap(), case.statistic);
            assert_close(comparison.test().p_value().unwrap(), case.p_value);
            let [_, upper_bound] = comparison.estimate_ratio_interval(0.05);
            match case.near_bound {
                Some(expected) => assert_close(upper_bound, expected),
                None => assert!(upper_bound > 1.0),
            }
        }
    }

    #[test]
    fn the_statistic_does_not_depend_on_units() {
        let (own, baseline) = ([0.3, 1.2, 2.5, 0.7, 1.1, 0.4], [0.9, 0.1, 1.5, 2.7, 1.9, 1.4]);
        let expected = test_losses(&own, &baseline, 2).statistic().unwrap();
        for unit in [1e-6, 1e-200, 1e200] {
            let outcome = test_losses(&own.map(|x| x * unit), &baseline.map(|x| x * unit), 2);
            assert_close(outcome.statistic().unwrap(), expected);
        }
    }

    #[test]
    fn equal_losses_are_identical_and_a_constant_difference_is_not_testable() {
        let losses = [0.3, 1.2, 2.5, 0.7, 1.1];
        assert_eq!(test_losses(&losses, &losses, 12), TestOutcome::Identical);
        assert_eq!(test_losses(&losses, &losses.map(|x| x + 0.1), 1), TestOutcome::NotTestable);
        assert!(CosineBasis::for_origins(&[1, 2, 3], &[1.0; 3], 1, 1.0).is_none());
    }

    #[test]
    fn a_steady_small_gain_needs_independent_trials_and_a_large_gain_does_not() {
        let baseline = (0..24).map(|t| 10.0 + f64::from(t % 5) / 10.0).collect_vec();
        let compute_p_value = |share: f64, span| {
            let own = baseline.iter().map(|loss| share * loss).collect_vec();
            test_losses(&own, &baseline, span).p_value().unwrap()
        };
        assert!(compute_p_value(0.95, 12) > 0.1);
        assert!(compute_p_value(0.95, 1) < 0.001);
        assert!(compute_p_value(0.1, 12) < 0.001);
    }
}
