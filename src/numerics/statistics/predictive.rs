//! A univariate predictive distribution, and its scores.

use std::sync::LazyLock;

use super::quantiles::{NORMAL_SCORES, Quantiles, compute_normal_score, interpolate_linearly};

pub(crate) const KNOT_COUNT: usize = 25;

/// The probabilities between which the quantile function is linear.
const KNOT_PROBABILITIES: Knots = [
    0.0, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8,
    0.85, 0.9, 0.925, 0.95, 0.975, 0.99, 0.995, 1.0,
];
/// The support ends at this quantile of the approximated distribution, and at its complement.
const SUPPORT_PROBABILITY: f64 = 0.001;

/// One value for each knot.
pub(crate) type Knots = [f64; KNOT_COUNT];

/// Lists the probability at which to evaluate a quantile function for each knot.
pub(crate) fn list_knot_probabilities() -> Knots {
    KNOT_PROBABILITIES.map(|it| it.clamp(SUPPORT_PROBABILITY, 1.0 - SUPPORT_PROBABILITY))
}

/// A distribution with a piecewise linear quantile function, given by its ascending knots. Equal
/// knots form a point mass.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct PredictiveDistribution(pub(crate) Knots);

impl PredictiveDistribution {
    /// The distribution whose quantiles are `point` plus `offsets`, and linear in the normal score
    /// between and beyond them.
    pub(crate) fn from_offsets(point: f64, offsets: &Quantiles) -> Self {
        static SCORES: LazyLock<Knots> =
            LazyLock::new(|| list_knot_probabilities().map(compute_normal_score));
        Self(SCORES.map(|score| point + interpolate_linearly(&NORMAL_SCORES, offsets, score)))
    }

    /// Moves the probability below `lower_bound` to that value.
    #[must_use]
    pub(crate) fn censor_below(self, lower_bound: f64) -> Self {
        Self(self.0.map(|knot| if knot < lower_bound { lower_bound } else { knot }))
    }

    pub(crate) fn get_quantile(&self, probability: f64) -> f64 {
        interpolate_linearly(&KNOT_PROBABILITIES, &self.0, probability)
    }

    /// Returns the quantiles at the [stored probabilities](super::quantiles::QUANTILE_PROBABILITIES).
    pub(crate) fn list_quantiles(&self) -> Quantiles {
        [3, 4, 6, 9, 12, 15, 18, 20, 21].map(|index| self.0[index])
    }

    /// Returns the probabilities of a value below `actual`, and of one at or below it. They differ
    /// only at a point mass.
    pub(crate) fn compute_pit_range(&self, actual: f64) -> [f64; 2] {
        let evaluate = |knot_count: usize| match knot_count {
            0 => 0.0,
            KNOT_COUNT => 1.0,
            count => {
                let segment = count - 1..=count;
                interpolate_linearly(&self.0[segment.clone()], &KNOT_PROBABILITIES[segment], actual)
            }
        };
        [self.0.partition_point(|&it| it < actual), self.0.partition_point(|&it| it <= actual)]
            .map(evaluate)
    }

    /// Computes the continuous ranked probability score: twice the pinball loss, integrated over
    /// the probability. The integral of each segment is exact.
    pub(crate) fn compute_crps(&self, actual: f64) -> f64 {
        let segments = self.0.array_windows().zip(KNOT_PROBABILITIES.array_windows());
        let integrals = segments.map(|(&[start, end], &[from, to])| {
            let (start, end) = (start - actual, end - actual);
            let mean_excess = match (start >= 0.0, end > 0.0) {
                (true, _) => start.midpoint(end),
                (false, true) => 0.5 * end * (end / (end - start)),
                (false, false) => 0.0,
            };
            let weighted_mean = (start * (2.0 * from + to) + end * (from + 2.0 * to)) * (1.0 / 6.0);
            (to - from) * (mean_excess - weighted_mean)
        });
        2.0 * integrals.sum::<f64>()
    }
}

/// Computes the loss of `quantile` as the quantile of `actual` at `probability`.
pub(crate) fn compute_pinball_loss(quantile: f64, probability: f64, actual: f64) -> f64 {
    let excess = actual - quantile;
    (probability * excess).max((probability - 1.0) * excess)
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;
    use crate::numerics::statistics::quantiles::QUANTILE_PROBABILITIES;

    #[derive(Deserialize)]
    struct ScoreCase {
        knots: Knots,
        actual: f64,
        crps: f64,
        pinball_90: f64,
    }

    #[derive(Deserialize)]
    struct ScoreFixture {
        piecewise: Vec<ScoreCase>,
        /// Actuals, and the CRPS of a normal distribution with mean 3 and deviation 2.
        normal: Vec<(f64, f64)>,
    }

    fn read_fixture() -> ScoreFixture {
        serde_json::from_str(include_str!("../../../tests/fixtures/scores.json")).unwrap()
    }

    #[test]
    fn crps_and_pinball_loss_agree_with_scoringrules() {
        for ScoreCase { knots, actual, crps, pinball_90 } in read_fixture().piecewise {
            let distribution = PredictiveDistribution(knots);
            assert!((distribution.compute_crps(actual) - crps).abs() < 1e-7, "{actual}");
            let loss = compute_pinball_loss(distribution.get_quantile(0.9), 0.9, actual);
            assert!((loss - pinball_90).abs() < 1e-12, "{actual}");
        }
    }

    #[test]
    fn the_crps_of_a_normal_distribution_is_within_half_a_percent_of_scoringrules() {
        let distribution =
            PredictiveDistribution::from_offsets(3.0, &NORMAL_SCORES.map(|score| 2.0 * score));
        for (actual, expected) in read_fixture().normal {
            assert!((distribution.compute_crps(actual) / expected - 1.0).abs() < 0.005, "{actual}");
        }
    }

    #[test]
    fn listed_quantiles_are_at_the_stored_probabilities() {
        assert_eq!(
            PredictiveDistribution(KNOT_PROBABILITIES).list_quantiles(),
            QUANTILE_PROBABILITIES
        );
    }

    #[test]
    fn the_pit_inverts_the_quantile_function_and_spans_a_point_mass() {
        let distribution = PredictiveDistribution::from_offsets(0.0, &NORMAL_SCORES);
        for probability in [0.002, 0.1, 0.33, 0.999] {
            let range = distribution.compute_pit_range(distribution.get_quantile(probability));
            assert!(range.iter().all(|pit| (pit - probability).abs() < 1e-12), "{range:?}");
        }
        assert_eq!(distribution.censor_below(0.0).compute_pit_range(0.0), [0.0, 0.5]);
        assert_eq!(distribution.compute_pit_range(9.0), [1.0; 2]);
    }
}
