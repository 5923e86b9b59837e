//! Additive smoothing of a seasonally adjusted series, with an AR(1) state beside the trend.
//!
//! Hourly and daily series deviate from their level for hours or days and then return to it (Taylor,
//! 2003). Fitted to one-step errors, a level follows each deviation and carries it to every horizon.
//! The AR(1) state absorbs the deviations, and the fit minimises errors at several steps.

use fearless_simd::{Level, dispatch, prelude::*};
use itertools::Itertools;

use super::form::{ErrorComponent, EtsForm, SeasonalComponent, TrendComponent};
use super::parameters::{DAMPING_RANGE, MARGIN};
use crate::models::statistical::gaps::{count_observed, fit_scaler, iter_observed};
use crate::models::statistical::path::{PathErrors, PathForecast, PathModel, PathRequest};
use crate::models::{FitError, LinearProcess};
use crate::numerics::optimisation::levenberg_marquardt::minimise_variance;
use crate::numerics::optimisation::likelihood::{
    EXACT_FIT_VARIANCE, Lanes, Residuals, compute_ln, splat_all,
};
use crate::numerics::statistics::moments::{Scaler, compute_mean};

/// The minimum number of observed values.
pub(super) const MIN_LENGTH: usize = 40;
/// The longest step in the objective is one season, or this fraction of the history if that is less.
const MIN_VALUES_PER_STEP: usize = 20;

/// An estimate. Its parameters are α, the AR(1) state's share of the rest of an error and its
/// coefficient, then β as a share of α and φ where the trend has them, then the level and slope.
pub(super) struct TransientEstimate {
    trend: TrendComponent,
    parameters: Vec<f64>,
    scaler: Scaler,
    /// The mean log variance over the steps, plus a penalty for the parameters.
    pub(super) criterion: f64,
}

/// The errors of one trend type at three numbers of steps.
struct MultiStepErrors<'a> {
    trend: TrendComponent,
    values: &'a [f64],
    steps: [usize; 3],
    error_counts: [usize; 3],
}

struct TransientState<S: Simd> {
    alpha: Lanes<S>,
    beta: Lanes<S>,
    delta: Lanes<S>,
    phi: Lanes<S>,
    rho: Lanes<S>,
    level: Lanes<S>,
    slope: Lanes<S>,
    transient: Lanes<S>,
}

impl<S: Simd> TransientState<S> {
    #[inline(always)]
    fn new(simd: S, trend: TrendComponent, parameters: &[Lanes<S>]) -> Self {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let (alpha, delta, rho) =
            (parameters[0], (one - parameters[0]) * parameters[1], parameters[2]);
        let (beta, phi, level, slope) = match (trend, &parameters[3..]) {
            (TrendComponent::None, rest) => (zero, one, rest[0], zero),
            (TrendComponent::Additive, rest) => (alpha * rest[0], one, rest[1], rest[2]),
            (TrendComponent::Damped, rest) => (alpha * rest[0], rest[1], rest[2], rest[3]),
        };
        Self { alpha, beta, delta, phi, rho, level, slope, transient: zero }
    }

    /// Advances one period, and returns its prediction.
    #[inline(always)]
    fn predict(&mut self) -> Lanes<S> {
        self.slope *= self.phi;
        self.level += self.slope;
        self.transient *= self.rho;
        self.level + self.transient
    }

    #[inline(always)]
    fn add_error(&mut self, error: Lanes<S>) {
        self.level = self.alpha.mul_add(error, self.level);
        self.slope = self.beta.mul_add(error, self.slope);
        self.transient = self.delta.mul_add(error, self.transient);
    }
}

impl Residuals for MultiStepErrors<'_> {
    fn count(&self) -> usize {
        self.error_counts.iter().sum()
    }

    /// Each step's errors are standardised, and scaled by the geometric mean of the deviations.
    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>> {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let mut state = TransientState::new(simd, self.trend, parameters);
        // The loadings of a forecast on the slope and the AR(1) state of its first step.
        let mut loadings = [(zero, one); 3];
        for (loading, step) in loadings.iter_mut().zip(self.steps) {
            for _ in 1..step {
                *loading = (state.phi * (one + loading.0), state.rho * loading.1);
            }
        }
        let starts = [0, self.error_counts[0], self.error_counts[0] + self.error_counts[1]];
        let (mut indices, mut sums) = (starts, [zero; 3]);
        for (t, &value) in self.values.iter().enumerate() {
            let prediction = state.predict();
            for k in 0..3 {
                if let Some(&target) = self.values.get(t + self.steps[k] - 1)
                    && !target.is_nan()
                {
                    let trend = loadings[k].0.mul_add(state.slope, state.level - target);
                    let error = loadings[k].1.mul_add(state.transient, trend);
                    residuals[indices[k]] = error;
                    indices[k] += 1;
                    sums[k] = error.mul_add(error, sums[k]);
                }
            }
            if !value.is_nan() {
                state.add_error(Lanes::splat(simd, value) - prediction);
            }
        }
        let mut product = one;
        for k in 0..3 {
            let variance = sums[k] * (1.0 / self.error_counts[k] as f64) + EXACT_FIT_VARIANCE;
            let precision = one / variance.sqrt();
            for residual in &mut residuals[starts[k]..indices[k]] {
                *residual *= precision;
            }
            product *= variance;
        }
        Some(compute_ln(simd, product) * (1.0 / 6.0))
    }
}

impl TransientEstimate {
    /// Estimates the model with `trend`, for a series whose shortest season was `season`.
    pub(super) fn new(values: &[f64], trend: TrendComponent, season: usize) -> Option<Self> {
        let scaler = fit_scaler(values);
        let values = values.iter().map(|&y| scaler.standardise(y)).collect_vec();
        let observed = iter_observed(&values).collect_vec();
        let longest_step = season.min(observed.len() / MIN_VALUES_PER_STEP).max(1);
        let steps = [1, (longest_step as f64).sqrt().round() as usize, longest_step];
        let error_counts = steps.map(|step| count_observed(&values[step - 1..]));
        let model = MultiStepErrors { trend, values: &values, steps, error_counts };

        let level = compute_mean(&observed[..longest_step]);
        let last_level = compute_mean(&observed[observed.len() - longest_step..]);
        let rho = 0.5_f64.powf(1.0 / steps[1] as f64);
        let (mut start, mut bounds) =
            (vec![0.3, 0.8, rho], vec![MARGIN..=1.0 - MARGIN, 0.0..=1.0, 0.0..=1.0 - MARGIN]);
        match trend {
            TrendComponent::None => start.push(level),
            TrendComponent::Additive => {
                start.extend([0.0, level, (last_level - level) / values.len() as f64]);
                bounds.push(0.0..=1.0);
            }
            TrendComponent::Damped => {
                start.extend([0.05, 0.95, level, 0.0]);
                bounds.extend([0.0..=1.0, DAMPING_RANGE]);
            }
        }
        let minimum = minimise_variance(&model, start, &bounds)?;
        // Errors at several steps overlap, which divides the number of independent ones.
        let independent_count = observed.len() as f64 / steps[1] as f64;
        let criterion =
            minimum.variance.ln() + 2.0 * minimum.point.len() as f64 / independent_count;
        Some(Self { trend, parameters: minimum.point, scaler, criterion })
    }
}

impl PathModel for TransientEstimate {
    fn forecast_path(
        &self,
        values: &[f64],
        request: PathRequest,
    ) -> Result<PathForecast, FitError> {
        let (points, psi, sum_of_squares) = dispatch!(Level::new(), simd => {
            let zero = Lanes::splat(simd, 0.0);
            let mut state = TransientState::new(simd, self.trend, &splat_all(simd, &self.parameters));
            let mut sum_of_squares = 0.0;
            for &value in values {
                let error = -state.predict() + self.scaler.standardise(value);
                if !value.is_nan() {
                    sum_of_squares += error[0] * error[0];
                    state.add_error(error);
                }
            }
            let steps = 0..request.step_count;
            let points = steps.clone().map(|_| self.scaler.restore(state.predict()[0])).collect();
            state = TransientState { level: zero, slope: zero, transient: zero, ..state };
            state.add_error(zero + 1.0);
            let psi = [1.0].into_iter().chain(steps.map(|_| state.predict()[0])).collect();
            (points, psi, sum_of_squares)
        });
        Ok(request.build_forecast(points, || {
            let variance = sum_of_squares / (count_observed(values) - self.parameters.len()) as f64;
            PathErrors::Linear(LinearProcess::new(psi, variance.sqrt() * self.scaler.deviation))
        }))
    }

    fn get_detail(&self) -> String {
        let (error, seasonality) = (ErrorComponent::Additive, SeasonalComponent::None);
        format!("{} + AR(1)", EtsForm { error, trend: self.trend, seasonality, season: 1 })
    }

    fn count_parameters(&self) -> usize {
        self.parameters.len() + 1
    }
}
