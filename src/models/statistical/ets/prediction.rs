//! The forecasts of a form from its final states, and the distribution of their errors.

use itertools::Itertools;
use nalgebra::{Matrix2, Vector2};
use rand::RngExt;
use rand_distr::StandardNormal;

use super::form::{ErrorComponent, EtsForm, SeasonalComponent};
use crate::models::LinearProcess;
use crate::models::statistical::path::PathErrors;
use crate::numerics::linear_algebra::least_squares::compute_dot_product;

/// The smoothing parameters, and the states after the last value.
#[derive(Clone)]
pub(super) struct FinalState {
    pub(super) form: EtsForm,
    pub(super) alpha: f64,
    pub(super) beta: f64,
    pub(super) gamma: f64,
    pub(super) phi: f64,
    pub(super) level: f64,
    pub(super) slope: f64,
    /// One state for each period of the cycle, from that of step 1.
    pub(super) seasonal: Vec<f64>,
    /// The variance of the one-step errors, which are relative if the form's error is.
    pub(super) variance: f64,
}

impl FinalState {
    /// The point forecasts of the next `step_count` periods.
    pub(super) fn forecast(&self, step_count: usize) -> Vec<f64> {
        let mut path = vec![0.0; step_count];
        self.simulate_path(&mut path, || 0.0);
        path
    }

    /// The errors of `points`, which are this state's forecasts, multiplied by `scale`.
    pub(super) fn into_errors(self, points: Vec<f64>, scale: f64) -> PathErrors {
        let deviation = self.variance.sqrt();
        let variances = match (self.form.error, self.form.seasonality) {
            (ErrorComponent::Additive, _) => {
                let psi = self.list_weights(points.len());
                return PathErrors::Linear(LinearProcess::new(psi, deviation * scale));
            }
            (_, SeasonalComponent::Multiplicative) => self.compute_product_variances(points.len()),
            _ => self.compute_relative_variances(&points),
        };
        PathErrors::Simulated {
            deviations: variances.iter().map(|variance| variance.sqrt() * scale).collect(),
            sampler: Box::new(move |rng, errors| {
                self.simulate_path(errors, || deviation * rng.sample::<f64, _>(StandardNormal));
                errors.iter_mut().zip(&points).for_each(|(y, point)| *y = (*y - point) * scale);
            }),
        }
    }

    /// Runs the state equations with the relative errors that `draw_error` returns.
    fn simulate_path(&self, path: &mut [f64], mut draw_error: impl FnMut() -> f64) {
        let (mut level, mut slope, mut seasonal) = (self.level, self.slope, self.seasonal.clone());
        for (value, phase) in path.iter_mut().zip((0..seasonal.len()).cycle()) {
            slope *= self.phi;
            level += slope;
            let (error, state) = (draw_error(), &mut seasonal[phase]);
            let innovation;
            if self.form.seasonality == SeasonalComponent::Multiplicative {
                (*value, innovation) = (level * *state, level * error);
                *state += self.gamma * *state * error;
            } else {
                *value = level + *state;
                innovation = *value * error;
                *state += self.gamma * innovation;
            }
            *value += *value * error;
            level += self.alpha * innovation;
            slope += self.beta * innovation;
        }
    }

    /// The effect of an innovation on the value at each lag from 0, without a multiplicative season.
    fn list_weights(&self, count: usize) -> Vec<f64> {
        let mut damped_steps = 0.0;
        let compute_weight = |lag: usize| {
            damped_steps = self.phi * (1.0 + damped_steps);
            let seasonal = if lag.is_multiple_of(self.form.season) { self.gamma } else { 0.0 };
            self.alpha + self.beta * damped_steps + seasonal
        };
        [1.0].into_iter().chain((1..count).map(compute_weight)).collect()
    }

    /// The exact variances of class 2 of Hyndman et al. (2008): relative errors on additive states.
    fn compute_relative_variances(&self, points: &[f64]) -> Vec<f64> {
        let weights = self.list_weights(points.len());
        let reversed_squares = weights[1..].iter().rev().map(|it| it * it).collect_vec();
        // The mean square of the one-step prediction of each step.
        let mut mean_squares = Vec::with_capacity(points.len());
        let compute_variance = |point: &f64| {
            let squares = &reversed_squares[reversed_squares.len() - mean_squares.len()..];
            let state_variance = self.variance * compute_dot_product(squares, &mean_squares);
            mean_squares.push(point * point + state_variance);
            state_variance + self.variance * (point * point + state_variance)
        };
        points.iter().map(compute_variance).collect()
    }

    /// The exact variances of class 3, from the first two moments of the level and slope times the
    /// seasonal state of one phase.
    fn compute_product_variances(&self, step_count: usize) -> Vec<f64> {
        let (variance, season) = (self.variance, self.form.season);
        let loading = Vector2::new(1.0, self.phi);
        // A step multiplies the product by a0 + a1·e + a2·e², for the relative error e.
        let a0 = Matrix2::new(1.0, self.phi, 0.0, self.phi);
        let gain = Vector2::new(self.alpha, self.beta) * loading.transpose();
        let mut variances = vec![0.0; step_count];
        for phase in 0..season.min(step_count) {
            let mut mean = Vector2::new(self.level, self.slope) * self.seasonal[phase];
            let mut covariance = Matrix2::zeros();
            for (step, step_variance) in variances.iter_mut().enumerate() {
                let mut gamma = 0.0;
                if step % season == phase {
                    gamma = self.gamma;
                    *step_variance = (1.0 + variance) * loading.dot(&(covariance * loading))
                        + variance * loading.dot(&mean).powi(2);
                }
                let (a1, a2) = (gain + a0 * gamma, gain * gamma);
                let (expected, square) = (a0 + a2 * variance, covariance + mean * mean.transpose());
                covariance = expected * covariance * expected.transpose()
                    + a1 * square * a1.transpose() * variance
                    + a2 * square * a2.transpose() * (2.0 * variance * variance);
                mean = expected * mean;
            }
        }
        variances
    }
}
