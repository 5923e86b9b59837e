//! Scale-invariant features of a series. Each is NaN for a constant series.

use std::f64::consts::TAU;

use super::differencing::difference;
use super::moments::{Scaler, compute_mean, find_constant_value};

/// The periodogram takes quadratic time, so it uses at most this many of the latest values.
const MAX_PERIODOGRAM_LENGTH: usize = 2048;

fn standardise_values(values: &[f64]) -> Vec<f64> {
    if find_constant_value(values).is_some() {
        return vec![f64::NAN; values.len()];
    }
    let scaler = Scaler::fit(values);
    values.iter().map(|&value| scaler.standardise(value)).collect()
}

fn compute_standardised_moment(values: &[f64], order: i32) -> f64 {
    compute_mean(&standardise_values(values).iter().map(|z| z.powi(order)).collect::<Vec<_>>())
}

/// The sample autocorrelation at `lag`.
pub(crate) fn compute_autocorrelation(values: &[f64], lag: usize) -> f64 {
    let z = standardise_values(values);
    z.iter().zip(z.iter().skip(lag)).map(|(a, b)| a * b).sum::<f64>() / z.len() as f64
}

/// The third standardised moment.
pub(crate) fn compute_skewness(values: &[f64]) -> f64 {
    compute_standardised_moment(values, 3)
}

/// The fourth standardised moment minus 3, which is its value for a normal distribution.
pub(crate) fn compute_excess_kurtosis(values: &[f64]) -> f64 {
    compute_standardised_moment(values, 4) - 3.0
}

/// The lag-1 autocorrelation of the squared standardised first differences.
pub(crate) fn compute_volatility_clustering(values: &[f64]) -> f64 {
    let changes = difference(values, 1);
    compute_autocorrelation(
        &standardise_values(&changes).iter().map(|z| z * z).collect::<Vec<_>>(),
        1,
    )
}

/// The entropy of the periodogram over the positive Fourier frequencies, as a share of its
/// maximum: 0 for one pure cycle, near 1 for white noise.
pub(crate) fn compute_spectral_entropy(values: &[f64]) -> f64 {
    let z = standardise_values(&values[values.len().saturating_sub(MAX_PERIODOGRAM_LENGTH)..]);
    let compute_power = |cycle_count: usize| {
        // Goertzel's recursion computes the power at one frequency with a single cosine.
        let twice_cos = 2.0 * (TAU * cycle_count as f64 / z.len() as f64).cos();
        let (a, b) = z.iter().fold((0.0, 0.0), |(a, b), z| (z + twice_cos * a - b, a));
        (a * a + b * b - twice_cos * a * b).abs()
    };
    let powers: Vec<f64> = (1..=z.len() / 2).map(compute_power).collect();
    let total: f64 = powers.iter().sum();
    let shares = powers.iter().map(|power| power / total).filter(|&share| share != 0.0);
    -shares.map(|share| share * share.ln()).sum::<f64>() / (powers.len() as f64).ln()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use super::*;

    fn compute_measures(values: &[f64]) -> [(&'static str, f64); 6] {
        [
            ("autocorrelation_1", compute_autocorrelation(values, 1)),
            ("autocorrelation_12", compute_autocorrelation(values, 12)),
            ("skewness", compute_skewness(values)),
            ("kurtosis", compute_excess_kurtosis(values)),
            ("volatility_clustering", compute_volatility_clustering(values)),
            ("spectral_entropy", compute_spectral_entropy(values)),
        ]
    }

    #[test]
    fn every_measure_agrees_with_statsmodels_and_scipy_in_any_units() {
        let text = include_str!("../../../tests/fixtures/shape.json");
        let cases: Vec<(Vec<f64>, BTreeMap<String, f64>)> = serde_json::from_str(text).unwrap();
        for ((values, expected), unit) in itertools::iproduct!(&cases, [1.0, 1e-9]) {
            let values: Vec<f64> = values.iter().map(|value| value * unit).collect();
            for (name, actual) in compute_measures(&values) {
                assert!((actual - expected[name]).abs() < 1e-9, "{name}: {actual}");
            }
        }
    }

    #[test]
    fn every_measure_of_a_constant_series_is_nan() {
        assert!(compute_measures(&[0.1; 30]).iter().all(|(_, value)| value.is_nan()));
    }
}
