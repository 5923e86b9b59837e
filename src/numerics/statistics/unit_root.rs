//! Whether a series should be differenced: the augmented Dickey–Fuller test, combined with KPSS.

use itertools::Itertools;

use super::differencing::difference;
use super::kpss;
use super::moments::{Scaler, compute_mean, find_constant_value};
use crate::numerics::linear_algebra::least_squares::{CrossProducts, NestedRegressions};

/// The Dickey–Fuller regression is not estimated from fewer values than this.
const MIN_LENGTH: usize = 10;
/// A series at least this persistent reverts to its mean too slowly to be modelled in levels.
const MAX_PERSISTENCE: f64 = 0.9;

/// From this persistence on, KPSS misses too many unit roots in short series to be consulted.
const HIGH_PERSISTENCE: f64 = 0.75;

/// The augmented Dickey–Fuller regression with a constant, its lag order chosen by AIC.
#[derive(Clone, Copy, Debug)]
pub(crate) struct DickeyFuller {
    /// The t statistic of the lagged level.
    pub(crate) statistic: f64,
    /// MacKinnon's (2010) 5% critical value. A unit root is rejected below it.
    pub(crate) critical_value: f64,
    /// The sum of the autoregressive coefficients, which is 1 under a unit root.
    pub(crate) persistence: f64,
}

impl DickeyFuller {
    /// Tests `values` with up to ⌊4·(n/100)^¼⌋ lagged differences; none for under 10 values.
    pub(crate) fn fit(values: &[f64]) -> Option<Self> {
        if values.len() < MIN_LENGTH {
            return None;
        }
        let scaler = Scaler::fit(values);
        let levels = values.iter().map(|&value| scaler.standardise(value)).collect_vec();
        let changes = difference(&levels, 1);
        let max_lag = (4.0 * (values.len() as f64 / 100.0).powf(0.25)) as usize;
        let max_lag = max_lag.min((values.len() - 4) / 4);
        // The regression with k lagged differences is a reparametrised AR(k + 1) in levels.
        let common = CrossProducts::from_lags(&levels, max_lag + 1);
        let (order, _) = NestedRegressions::new(&common, 0..=max_lag).select_column_count(1, 2.0);
        let fit_autoregression = |series: &[f64], order: usize| {
            let products = CrossProducts::from_lags(series, order);
            let nested = NestedRegressions::new(&products, 0..order);
            (
                nested.solve_regression(order).slopes.iter().sum::<f64>(),
                nested.get_residual_variance(order),
            )
        };
        let (persistence, variance) = fit_autoregression(&levels, order);
        let (_, restricted_variance) = fit_autoregression(&changes, order - 1);
        let row_count = (values.len() - order) as f64;
        let degrees_of_freedom = row_count - order as f64 - 1.0;
        let f_statistic = degrees_of_freedom * (restricted_variance / variance - 1.0).max(0.0);
        let coefficients = [-40.04, -4.234, -2.8903, -2.86154];
        Some(Self {
            statistic: f_statistic.sqrt().copysign(persistence - 1.0),
            critical_value: coefficients.iter().fold(0.0, |sum, term| sum / row_count + term),
            persistence,
        })
    }
}

/// Whether `values` have a trend or a unit root, apart from a fixed pattern of period `season`.
///
/// A series for which Dickey–Fuller rejects a unit root, with a persistence under 0.9, is
/// stationary. That test rarely rejects on a short series, so any other is differenced only if it
/// is highly persistent or KPSS rejects stationarity.
pub(crate) fn needs_differencing(values: &[f64], season: usize) -> bool {
    if find_constant_value(values).is_some() {
        return false;
    }
    let adjusted = remove_seasonal_means(values, season);
    if find_constant_value(&adjusted).is_some() {
        return false;
    }
    match DickeyFuller::fit(&adjusted) {
        Some(test)
            if test.statistic < test.critical_value && test.persistence < MAX_PERSISTENCE =>
        {
            false
        }
        Some(test) if test.persistence >= HIGH_PERSISTENCE => true,
        _ => kpss::compute_statistic(&adjusted) > kpss::CRITICAL_VALUE,
    }
}

/// Subtracts each phase's mean deviation from a linear trend, if `values` span three cycles.
/// A strong season would otherwise hide a trend from both tests.
fn remove_seasonal_means(values: &[f64], season: usize) -> Vec<f64> {
    if season < 2 || values.len() < 3 * season {
        return values.to_vec();
    }
    let slope = compute_mean(&difference(values, season)) / season as f64;
    let get_phase_mean = |phase: usize| {
        let indices = (phase..values.len()).step_by(season);
        compute_mean(&indices.map(|index| values[index] - slope * index as f64).collect_vec())
    };
    let means = (0..season).map(get_phase_mean).collect_vec();
    let overall_mean = compute_mean(&means);
    let phases = values.iter().zip(means.iter().cycle());
    phases.map(|(value, phase_mean)| value - (phase_mean - overall_mean)).collect()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use serde::Deserialize;

    use super::*;
    use crate::numerics::random::create_rng;

    #[test]
    fn dickey_fuller_matches_statsmodels() {
        #[derive(Deserialize)]
        struct DickeyFullerCase {
            values: Vec<f64>,
            statistic: f64,
            critical_value: f64,
            persistence: f64,
        }
        let text = include_str!("../../../tests/fixtures/unit_root.json");
        for expected in serde_json::from_str::<Vec<DickeyFullerCase>>(text).unwrap() {
            let actual = DickeyFuller::fit(&expected.values).unwrap();
            assert!((actual.statistic - expected.statistic).abs() < 1e-6, "{actual:?}");
            assert!((actual.critical_value - expected.critical_value).abs() < 1e-9, "{actual:?}");
            assert!((actual.persistence - expected.persistence).abs() < 1e-9, "{actual:?}");
        }
    }

    #[test]
    fn trends_and_random_walks_are_differenced_and_stationary_series_are_not() {
        // Length, AR(1) coefficient, slope, seasonal amplitude, and differenced draws out of 200.
        for (length, coefficient, slope, amplitude, expected) in [
            (24, 0.0, 0.0, 0.0, 0..=20),
            (200, 0.0, 0.0, 5.0, 0..=4),
            (200, 0.7, 0.0, 0.0, 0..=4),
            (200, 1.0, 0.0, 0.0, 175..=200),
            (24, 1.0, 0.5, 0.0, 190..=200),
            (24, 0.0, 0.2, 5.0, 190..=200),
        ] {
            let is_differenced = |seed: &u64| {
                let (mut rng, mut state) = (create_rng(*seed, 0), 0.0);
                let values = (0..length).map(|index| {
                    state = coefficient * state + rng.random_range(-1.0..1.0);
                    state + slope * index as f64 + amplitude * [1.0, -2.0, 0.0, 1.0][index % 4]
                });
                needs_differencing(&values.collect_vec(), 4)
            };
            let count = (0..200).filter(is_differenced).count();
            assert!(expected.contains(&count), "{length} {coefficient} {slope}: {count}");
        }
    }
}
