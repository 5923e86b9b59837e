//! The state equations and the likelihood.

use fearless_simd::{Level, dispatch, prelude::*};

use super::form::{ErrorComponent, EtsForm, SeasonalComponent};
use super::parameters::EtsState;
use super::prediction::FinalState;
use crate::models::statistical::gaps::count_observed;
use crate::numerics::optimisation::likelihood::{Lanes, Residuals, compute_ln, splat_all};

/// The number of ratios that are multiplied before one logarithm, which is slow, is taken.
const LOG_CHUNK_LENGTH: usize = 128;

/// One form applied to a series. The states advance without an update where a value is NaN.
pub(super) struct EtsFilter<'a> {
    form: EtsForm,
    values: &'a [f64],
    observed_count: usize,
}

impl Residuals for EtsFilter<'_> {
    fn count(&self) -> usize {
        self.observed_count
    }

    /// Relative errors are scaled by the geometric mean of the predictions. That of the values is
    /// omitted, since it does not depend on the parameters.
    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>> {
        let mut smoother = EtsState::new(simd, self.form, parameters);
        smoother.is_forecastable(self.form).then_some(())?;
        self.run_filter(simd, &mut smoother, residuals);
        let mut log_ratios = Lanes::splat(simd, 0.0);
        if self.form.error == ErrorComponent::Multiplicative {
            for chunk in residuals.chunks(LOG_CHUNK_LENGTH) {
                let mut product = Lanes::splat(simd, 1.0);
                for &error in chunk {
                    // A prediction below zero makes the product zero.
                    product *= (error + 1.0).max(0.0);
                }
                (product.reduce_min() > 0.0 && product.reduce_max().is_finite()).then_some(())?;
                log_ratios += compute_ln(simd, product);
            }
        }
        Some(log_ratios * (-1.0 / self.observed_count as f64))
    }
}

impl<'a> EtsFilter<'a> {
    pub(super) fn new(form: EtsForm, values: &'a [f64]) -> Self {
        Self { form, values, observed_count: count_observed(values) }
    }

    pub(super) fn compute_final_state(&self, parameters: &[f64]) -> FinalState {
        dispatch!(Level::new(), simd => {
            let mut smoother = EtsState::new(simd, self.form, &splat_all(simd, parameters));
            let mut residuals = vec![Lanes::splat(simd, 0.0); self.observed_count];
            self.run_filter(simd, &mut smoother, &mut residuals);
            smoother.seasonal.rotate_left(self.values.len() % self.form.season);
            let sum_of_squares: f64 = residuals.iter().map(|error| error[0] * error[0]).sum();
            FinalState {
                form: self.form,
                alpha: smoother.alpha[0],
                beta: smoother.beta[0],
                gamma: smoother.gamma[0],
                phi: smoother.phi[0],
                level: smoother.level[0],
                slope: smoother.slope[0],
                seasonal: smoother.seasonal.iter().map(|state| state[0]).collect(),
                variance: sum_of_squares / (self.observed_count - parameters.len()) as f64,
            }
        })
    }

    /// Updates the states over the whole series, and writes the one-step errors.
    ///
    /// Not inlined, because the loop would then spill its states from registers to memory.
    #[inline(never)]
    fn run_filter<S: Simd>(&self, simd: S, smoother: &mut EtsState<S>, residuals: &mut [Lanes<S>]) {
        simd.vectorize(
            #[inline(always)]
            || self.update_states(simd, smoother, residuals),
        );
    }

    #[inline(always)]
    fn update_states<S: Simd>(
        &self,
        simd: S,
        smoother: &mut EtsState<S>,
        residuals: &mut [Lanes<S>],
    ) {
        let EtsState { alpha, beta, gamma, phi, mut level, mut slope, .. } = *smoother;
        let EtsForm { error, seasonality, season, .. } = self.form;
        let (states, mut period) = (&mut smoother.seasonal[..season], 0);
        let mut residuals = residuals.iter_mut();
        for &value in self.values {
            let seasonal = &mut states[period];
            let trend = phi.mul_add(slope, level);
            period = if period + 1 == season { 0 } else { period + 1 };
            if value.is_nan() {
                (level, slope) = (trend, phi * slope);
                continue;
            }
            let Some(residual) = residuals.next() else { break };
            let value = Lanes::splat(simd, value);
            let innovation;
            if seasonality == SeasonalComponent::Multiplicative {
                innovation = value / *seasonal - trend;
                *residual = innovation / trend;
                *seasonal = (gamma * *seasonal).mul_add(*residual, *seasonal);
            } else {
                innovation = (value - *seasonal) - trend;
                *residual = match error {
                    ErrorComponent::Additive => innovation,
                    ErrorComponent::Multiplicative => innovation / (trend + *seasonal),
                };
                if seasonality == SeasonalComponent::Additive {
                    *seasonal = gamma.mul_add(innovation, *seasonal);
                }
            }
            level = alpha.mul_add(innovation, trend);
            slope = beta.mul_add(innovation, phi * slope);
        }
        (smoother.level, smoother.slope) = (level, slope);
    }
}
