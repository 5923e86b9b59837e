//! The probabilities at which predictive distributions are stored, and interpolation between them.

use statrs::distribution::{ContinuousCDF, Normal};

/// The number of quantiles that are stored for a forecast.
pub const QUANTILE_COUNT: usize = 9;

/// The probabilities of the stored quantiles: the median, and the bounds of the central 50%, 80%,
/// 90% and 95% intervals.
pub const QUANTILE_PROBABILITIES: [f64; QUANTILE_COUNT] =
    [0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975];

/// The standard normal quantile at each of [`QUANTILE_PROBABILITIES`].
pub(crate) const NORMAL_SCORES: Quantiles = [
    -1.959963984540054,
    -1.6448536269514722,
    -1.2815515655446004,
    -0.6744897501960817,
    0.0,
    0.6744897501960817,
    1.2815515655446004,
    1.6448536269514722,
    1.959963984540054,
];

/// One value for each of [`QUANTILE_PROBABILITIES`].
pub type Quantiles = [f64; QUANTILE_COUNT];

/// Returns the standard normal quantile at `probability`, which must be from 0 to 1.
pub(crate) fn compute_normal_score(probability: f64) -> f64 {
    match QUANTILE_PROBABILITIES.iter().position(|&stored| stored == probability) {
        Some(index) => NORMAL_SCORES[index],
        None => Normal::standard().inverse_cdf(probability),
    }
}

/// Evaluates at `input` the piecewise linear function that maps the ascending `inputs` to
/// `outputs`. The outer segments extend without bound. It needs at least two points.
///
/// With normal scores as `inputs` and quantiles as `outputs`, it is exact for a normal distribution.
pub(crate) fn interpolate_linearly(inputs: &[f64], outputs: &[f64], input: f64) -> f64 {
    let index = inputs.partition_point(|&knot| knot <= input).clamp(1, inputs.len() - 1);
    if input == inputs[index] {
        return outputs[index];
    }
    let fraction = (input - inputs[index - 1]) / (inputs[index] - inputs[index - 1]);
    outputs[index - 1] + fraction * (outputs[index] - outputs[index - 1])
}

/// Returns the quantile of the non-empty `sorted_sample` at `probability`, by linear interpolation
/// between order statistics (definition 7 of Hyndman and Fan).
pub(crate) fn compute_sample_quantile(sorted_sample: &[f64], probability: f64) -> f64 {
    let rank = probability * (sorted_sample.len() - 1) as f64;
    let [lower, upper] = [rank.floor(), rank.ceil()].map(|rank| sorted_sample[rank as usize]);
    if lower == upper { lower } else { lower + rank.fract() * (upper - lower) }
}

/// Sorts the non-empty `sample`, and returns its quantiles at [`QUANTILE_PROBABILITIES`].
pub(crate) fn compute_sample_quantiles(sample: &mut [f64]) -> Quantiles {
    sample.sort_unstable_by(f64::total_cmp);
    QUANTILE_PROBABILITIES.map(|probability| compute_sample_quantile(sample, probability))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn normal_scores_have_the_stored_probabilities() {
        for (score, probability) in NORMAL_SCORES.into_iter().zip(QUANTILE_PROBABILITIES) {
            assert!((Normal::standard().cdf(score) - probability).abs() < 1e-10);
        }
    }

    #[test]
    fn interpolation_extends_the_outer_segments() {
        let evaluate = |input| interpolate_linearly(&[0.0, 1.0, 3.0], &[0.0, 2.0, 3.0], input);
        assert_eq!([-1.0, 0.5, 1.0, 3.0, 5.0].map(evaluate), [-2.0, 1.0, 2.0, 3.0, 4.0]);
    }
}
