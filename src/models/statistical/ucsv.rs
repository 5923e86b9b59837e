//! The unobserved-components model with stochastic volatility of Stock and Watson (2007): a random
//! walk plus noise, whose two log variances are random walks.
//!
//! Given the variances, the model is linear and Gaussian. A particle filter therefore samples only
//! the variances, and each particle carries a Kalman filter of the trend.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::{Deserialize, Serialize};

use super::path::build_capabilities;
use crate::Result;
use crate::data::{History, Lead};
use crate::models::{
    Context, DistributionRequest, Fit, FitError, Fitted, Forecast, Model, ModelCapabilities,
    Settings, Training, within,
};
use crate::numerics::random::{Rng, create_rng};

const MIN_LENGTH: usize = 4;
/// Only this many of the latest periods are filtered. Earlier ones have no measurable weight.
const MAX_LENGTH: usize = 2_000;
/// The number of initial non-zero changes whose mean square is the unit of the variances.
const SCALE_CHANGE_COUNT: usize = 24;
/// The standard deviation of the prior of each initial log variance.
const PRIOR_DEVIATION: f64 = 2.0;
/// The bounds of a log variance. The lower one lets the filter recover from a constant run.
const LOG_VARIANCE_BOUNDS: [f64; 2] = [-14.0, 40.0];
/// The shape of the inverse-gamma prior of a constant trend variance.
const PRIOR_SHAPE: f64 = 10.0;
/// The base-2 logarithms, times 4, of the ratios of the candidate deviations to `trend_deviation`.
const DEVIATION_GRID: std::ops::RangeInclusive<i32> = -12..=4;
/// Each candidate deviation has one state fewer to sample, and takes this fraction of `particles`.
const GRID_PARTICLE_DIVISOR: usize = 8;

/// The settings of `ucsv`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ucsv {
    /// The standard deviation of each period's change in a log variance.
    volatility: f64,
    particles: usize,
    /// If set, the trend's innovations have a constant variance, whose prior mean is its square.
    trend_deviation: Option<f64>,
}

#[derive(Clone, Copy)]
struct Particle {
    trend_mean: f64,
    /// The variance of the trend around `trend_mean`.
    trend_variance: f64,
    /// Those of the noise and of the trend's innovation.
    log_variances: [f64; 2],
}

/// Equally weighted particles.
struct FilterState {
    particles: Vec<Particle>,
    /// The log likelihood, plus the log prior of a constant trend variance, up to a constant.
    log_weight: f64,
    /// The posterior mean of the last trend, before resampling.
    trend_mean: f64,
}

fn draw_normal(rng: &mut Rng) -> f64 {
    rng.sample(StandardNormal)
}

/// Converts `log_weights` to weights whose maximum is 1, and returns the log of their divisor.
fn exponentiate_weights(log_weights: &mut [f64]) -> f64 {
    let max = log_weights.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    log_weights.iter_mut().for_each(|weight| *weight = (*weight - max).exp());
    max
}

/// Lists `count` indices of `weights` by systematic resampling.
fn resample_indices(weights: &[f64], count: usize, rng: &mut Rng) -> Vec<usize> {
    let (step, offset) = (weights.iter().sum::<f64>() / count as f64, rng.random::<f64>());
    let (mut index, mut cumulative) = (0, weights[0]);
    let find_index = |draw_index: usize| {
        while cumulative < (draw_index as f64 + offset) * step && index + 1 < weights.len() {
            index += 1;
            cumulative += weights[index];
        }
        index
    };
    (0..count).map(find_index).collect()
}

impl Ucsv {
    /// Advances the log variances of `particle` by one period, and returns the variances.
    fn draw_variances(&self, particle: &mut Particle, rng: &mut Rng) -> [f64; 2] {
        let stochastic_count = if self.trend_deviation.is_some() { 1 } else { 2 };
        let [min, max] = LOG_VARIANCE_BOUNDS;
        for log_variance in &mut particle.log_variances[..stochastic_count] {
            *log_variance = (*log_variance + self.volatility * draw_normal(rng)).clamp(min, max);
        }
        particle.log_variances.map(f64::exp)
    }

    /// Filters `values`, which follow an observation of 0 and are NaN where they are missing.
    fn run_filter(
        &self,
        values: &[f64],
        particle_count: usize,
        constant_log_variance: Option<f64>,
        rng: &mut Rng,
    ) -> FilterState {
        let draw_particle = |_| {
            // With equal variances, each is a third of the variance of a change.
            let [noise, trend] =
                [(); 2].map(|()| PRIOR_DEVIATION * draw_normal(rng) - 3.0_f64.ln());
            let log_variances = [noise, constant_log_variance.unwrap_or(trend)];
            Particle { trend_mean: 0.0, trend_variance: noise.exp(), log_variances }
        };
        let particles = (0..particle_count).map(draw_particle).collect();
        let mut state = FilterState { particles, log_weight: 0.0, trend_mean: 0.0 };
        let mut weights = vec![0.0; particle_count];
        for value in values {
            for (particle, log_weight) in state.particles.iter_mut().zip(&mut weights) {
                let [noise_variance, innovation_variance] = self.draw_variances(particle, rng);
                particle.trend_variance += innovation_variance;
                if !value.is_nan() {
                    let error = value - particle.trend_mean;
                    let variance = particle.trend_variance + noise_variance;
                    *log_weight = -0.5 * (variance.ln() + error * error / variance);
                    particle.trend_mean += error * particle.trend_variance / variance;
                    particle.trend_variance *= noise_variance / variance;
                }
            }
            if value.is_nan() {
                continue;
            }
            state.log_weight += exponentiate_weights(&mut weights);
            let total: f64 = weights.iter().sum();
            state.log_weight += total.ln();
            let means = state.particles.iter().zip(&weights).map(|(it, w)| w * it.trend_mean);
            state.trend_mean = means.sum::<f64>() / total;
            let indices = resample_indices(&weights, particle_count, rng);
            state.particles = indices.into_iter().map(|index| state.particles[index]).collect();
        }
        state
    }

    /// Returns the posterior mean of the last trend, and particles from its posterior. `values` are
    /// in units of `scale`.
    fn estimate_trend(&self, values: &[f64], scale: f64, rng: &mut Rng) -> (f64, Vec<Particle>) {
        let Some(deviation) = self.trend_deviation else {
            let state = self.run_filter(values, self.particles, None, rng);
            return (state.trend_mean, state.particles);
        };
        let particle_count = self.particles / GRID_PARTICLE_DIVISOR;
        let filter_candidate = |exponent: i32| {
            let log_ratio = f64::from(exponent) * std::f64::consts::LN_2 / 2.0;
            let log_variance = 2.0 * (deviation / scale).ln() + log_ratio;
            let mut state = self.run_filter(values, particle_count, Some(log_variance), rng);
            state.log_weight -= PRIOR_SHAPE * log_ratio + (PRIOR_SHAPE - 1.0) * (-log_ratio).exp();
            state
        };
        let states = DEVIATION_GRID.map(filter_candidate).collect_vec();
        let mut weights = states.iter().map(|state| state.log_weight).collect_vec();
        exponentiate_weights(&mut weights);
        let means = states.iter().zip(&weights).map(|(state, weight)| weight * state.trend_mean);
        let indices = resample_indices(&weights, self.particles, rng).into_iter().enumerate();
        let particles = indices.map(|(draw, index)| states[index].particles[draw % particle_count]);
        (means.sum::<f64>() / weights.iter().sum::<f64>(), particles.collect())
    }
}

/// The model has no parameter, so each forecast filters its own history.
struct UcsvFit<'a> {
    settings: &'a Ucsv,
    seed: u64,
}

impl Fitted for UcsvFit<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let masked = history.get_masked_values();
        let latest = &masked[masked.len().saturating_sub(MAX_LENGTH)..];
        let start = latest.iter().position(|value| !value.is_nan());
        let start = start.ok_or_else(|| FitError::too_short(MIN_LENGTH))?;
        let (first_value, values) = (latest[start], &latest[start + 1..]);
        let observed = latest.iter().filter(|value| !value.is_nan());
        let changes = observed.tuple_windows().map(|(a, b)| b - a).filter(|&change| change != 0.0);
        let changes = changes.take(SCALE_CHANGE_COUNT).collect_vec();
        let build_points = |value: f64| Lead::read_off(leads, &vec![value; Lead::reach(leads)]);
        if changes.is_empty() {
            return Ok(Forecast::from_points(build_points(first_value)));
        }
        let scale = changes.iter().copied().fold(0.0, f64::hypot) / (changes.len() as f64).sqrt();
        let scaled = values.iter().map(|value| (value - first_value) / scale).collect_vec();
        let (trend_mean, particles) =
            self.settings.estimate_trend(&scaled, scale, &mut create_rng(self.seed, 0));
        let points = build_points(first_value + scale * trend_mean);
        Ok(Forecast::from_simulation(points, leads, request, |rng, steps| {
            let mut particle = particles[rng.random_range(0..particles.len())];
            let mut trend = particle.trend_mean + particle.trend_variance.sqrt() * draw_normal(rng);
            for step in steps {
                let [noise, innovation] =
                    self.settings.draw_variances(&mut particle, rng).map(f64::sqrt);
                trend += innovation * draw_normal(rng);
                *step = first_value + scale * (trend + noise * draw_normal(rng));
            }
        }))
    }
}

impl Model for Ucsv {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        training.values(MIN_LENGTH)?;
        Ok(Box::new(UcsvFit { settings: self, seed: training.seed }))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(4e-5 * self.particles as f64)
    }
}

impl Settings for Ucsv {
    fn defaults(_: &Context) -> Self {
        Self { volatility: 0.2, particles: 2_000, trend_deviation: None }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("volatility", self.volatility, 0.0..=2.0)?;
        within("particles", self.particles, 100..=100_000)?;
        self.trend_deviation.map_or(Ok(()), |it| within("trend_deviation", it, 1e-12..=1e15))
    }
}
