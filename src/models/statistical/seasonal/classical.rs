//! The classical decomposition: a fixed index for each phase, relative to a moving average.

use itertools::Itertools;

use super::adjusted::{Decomposition, describe_unused};
use crate::models::FitError;
use crate::models::statistical::gaps::{compute_moving_averages, impute_gaps, is_positive};
use crate::numerics::linear_algebra::least_squares::compute_dot_product;
use crate::numerics::statistics::moments::{compute_magnitude, compute_mean};

/// The normal quantile of the test of seasonality, which is two-sided at the 10% level.
const CRITICAL_VALUE: f64 = 1.644_853_626_951_472;
/// Dividing by a smaller index would amplify the noise of its phase.
const MIN_MULTIPLICATIVE_INDEX: f64 = 0.01;

pub(in crate::models::statistical) struct ClassicalDecomposition {
    season: usize,
    /// One for each phase; empty if the series is not seasonal.
    indices: Vec<f64>,
    is_multiplicative: bool,
}

impl ClassicalDecomposition {
    /// Estimates the indices if the autocorrelation at lag `season` is significant. They are
    /// multiplicative if `values` are positive.
    pub(in crate::models::statistical) fn estimate(values: &[f64], season: usize) -> Self {
        let mut decomposition = Self { season, indices: Vec::new(), is_multiplicative: false };
        let imputed = impute_gaps(values, season);
        if !is_seasonal(&imputed, season) {
            return decomposition;
        }
        let factors = is_positive(values).then(|| estimate_indices(&imputed, season, true));
        let factors = factors.filter(|it| it.iter().all(|&x| x >= MIN_MULTIPLICATIVE_INDEX));
        decomposition.is_multiplicative = factors.is_some();
        decomposition.indices =
            factors.unwrap_or_else(|| estimate_indices(&imputed, season, false));
        decomposition
    }
}

/// Tests the autocorrelation at lag `season`, with Bartlett's standard error.
fn is_seasonal(values: &[f64], season: usize) -> bool {
    let (mean, magnitude) = (compute_mean(values), compute_magnitude(values));
    let centred = values.iter().map(|value| (value - mean) / magnitude).collect_vec();
    let sum_products =
        |lag: usize| compute_dot_product(&centred[lag..], &centred[..centred.len() - lag]);
    let sum_of_squares = sum_products(0);
    let shorter_lags: f64 =
        (1..season).map(|lag| (sum_products(lag) / sum_of_squares).powi(2)).sum();
    let standard_error = ((1.0 + 2.0 * shorter_lags) / values.len() as f64).sqrt();
    (sum_products(season) / sum_of_squares).abs() > CRITICAL_VALUE * standard_error
}

/// Each phase's mean ratio to, or difference from, a centred moving average of one cycle.
pub(in crate::models::statistical) fn estimate_indices(
    values: &[f64],
    season: usize,
    is_multiplicative: bool,
) -> Vec<f64> {
    let remove =
        |value: f64, level: f64| if is_multiplicative { value / level } else { value - level };
    let averages = compute_moving_averages(values, season);
    let mut totals = vec![(0.0, 0.0); season];
    // An even season needs the mean of two averages to be centred.
    for (pair, t) in averages.windows(2 - season % 2).zip(season / 2..) {
        totals[t % season].0 += remove(values[t], compute_mean(pair));
        totals[t % season].1 += 1.0;
    }
    let indices = totals.iter().map(|(sum, count)| sum / count).collect_vec();
    let centre = compute_mean(&indices);
    indices.into_iter().map(|index| remove(index, centre)).collect()
}

impl Decomposition for ClassicalDecomposition {
    fn compute_component(&self, values: &[f64], step_count: usize) -> Result<Vec<f64>, FitError> {
        Ok(self.indices.iter().copied().cycle().take(values.len() + step_count).collect())
    }

    fn is_multiplicative(&self) -> bool {
        self.is_multiplicative
    }

    fn get_detail(&self) -> String {
        match (self.indices.is_empty(), self.is_multiplicative) {
            (true, _) => describe_unused(self.season as f64, "no significant pattern"),
            (false, true) => format!("season {} by multiplicative indices", self.season),
            (false, false) => format!("season {} by additive indices", self.season),
        }
    }

    fn count_parameters(&self) -> usize {
        self.indices.len().saturating_sub(1)
    }
}
