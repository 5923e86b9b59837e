//! The test of level stationarity of Kwiatkowski, Phillips, Schmidt and Shin (1992).

use super::moments::Scaler;

/// Stationarity is rejected at the 5% level above this.
pub(crate) const CRITICAL_VALUE: f64 = 0.463;

/// Computes the statistic, which is large for a series with a unit root and 0 for a constant one.
///
/// The long-run variance has Bartlett weights to lag ⌊3√n / 13⌋, as is usual in choosing the
/// differences of an ARIMA model.
pub(crate) fn compute_statistic(values: &[f64]) -> f64 {
    let scaler = Scaler::fit(values);
    let errors: Vec<f64> = values.iter().map(|&x| scaler.standardise(x)).collect();
    let n = errors.len() as f64;
    let max_lag = (3.0 * n.sqrt() / 13.0) as usize;
    let sum_products =
        |lag: usize| errors.iter().zip(&errors[lag..]).map(|(a, b)| a * b).sum::<f64>();
    let sum_weighted_products =
        |lag: usize| (1.0 - lag as f64 / (max_lag + 1) as f64) * sum_products(lag);
    let long_run_variance =
        (sum_products(0) + 2.0 * (1..=max_lag).map(sum_weighted_products).sum::<f64>()) / n;
    let partial_sums = errors.iter().scan(0.0, |sum, error| {
        *sum += error;
        Some(*sum)
    });
    let squares: f64 = partial_sums.map(|sum| sum * sum).sum();
    if long_run_variance > 0.0 { squares / (n * n * long_run_variance) } else { 0.0 }
}
