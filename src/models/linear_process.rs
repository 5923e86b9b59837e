//! Gaussian forecast errors that are linear in independent shocks.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;

use crate::data::Lead;
use crate::numerics::random::Rng;

/// The joint distribution of the errors of a forecast path.
///
/// With independent standard normal shocks `e` and `u`, the error at step `h` is
/// `deviation * Σ psi[j] * e[h - j]`, over `j < h`, plus `Σ factors[k][h - 1] * u[k]`.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct LinearProcess {
    /// The moving-average weights from lag 0, whose weight is usually 1. Omitted weights are 0.
    pub psi: Vec<f64>,
    /// The standard deviation of the innovations.
    pub deviation: f64,
    /// Further sources of error, such as an estimated mean or an uncertain state. Each has one
    /// loading for each step, in the units of the series.
    pub factors: Vec<Vec<f64>>,
}

impl LinearProcess {
    /// A process without factors.
    pub fn new(psi: Vec<f64>, deviation: f64) -> Self {
        Self { psi, deviation, factors: Vec::new() }
    }

    /// Computes the standard deviation of the error of each of `leads`.
    pub fn compute_deviations(&self, leads: &[Lead]) -> Vec<f64> {
        // Element `n` holds the sum of the first `n` weights, and the sum of their squares.
        let mut sums = vec![(0.0, 0.0); Lead::reach(leads) + 1];
        for lag in 0..sums.len() - 1 {
            let weight = self.psi.get(lag).copied().unwrap_or(0.0);
            sums[lag + 1] = (sums[lag].0 + weight, sums[lag].1 + weight * weight);
        }
        let compute_deviation = |&lead: &Lead| {
            let step_count = lead.last_step + 1 - lead.first_step;
            let square_loading = |lag_count: usize| {
                (sums[lag_count].0 - sums[lag_count.saturating_sub(step_count)].0).powi(2)
            };
            let variance_factor: f64 = match step_count {
                1 => sums[lead.last_step].1,
                _ => (1..=lead.last_step).map(square_loading).sum(),
            };
            let divisor = if lead.is_averaged { step_count as f64 } else { 1.0 };
            let loadings = self.factors.iter().map(|factor| lead.compute_value(factor));
            loadings.fold(self.deviation * variance_factor.sqrt() / divisor, f64::hypot)
        };
        leads.iter().map(compute_deviation).collect_vec()
    }

    /// Overwrites `errors` with one draw of the errors from step 1.
    pub fn draw_errors(&self, rng: &mut Rng, errors: &mut [f64]) {
        errors.fill(0.0);
        let mut add_shock = |errors: &mut [f64], loadings: &[f64], deviation: f64| {
            let shock = deviation * rng.sample::<f64, _>(StandardNormal);
            errors.iter_mut().zip(loadings).for_each(|(error, loading)| *error += loading * shock);
        };
        for step_index in 0..errors.len() {
            add_shock(&mut errors[step_index..], &self.psi, self.deviation);
        }
        for factor in &self.factors {
            add_shock(errors, factor, 1.0);
        }
    }
}
