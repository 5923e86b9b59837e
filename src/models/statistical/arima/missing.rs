//! The exact likelihood and forecasts of an ARIMA model with missing values.
//!
//! A missing value would remove several differences, so the Kalman filter runs on the levels, and
//! skips its update in each missing period. That breaks the rank-one structure which `exact` relies
//! on, so this filter propagates the whole state covariance.

use fearless_simd::{Level, dispatch, prelude::*};
use itertools::Itertools;

use super::exact::{LagTerm, compute_autocovariances, multiply_polynomials};
use super::order::ArimaOrder;
use crate::models::statistical::gaps::{count_observed, impute_gaps};
use crate::numerics::linear_algebra::polynomial::divide_polynomials;
use crate::numerics::optimisation::likelihood::{Lanes, Residuals, compute_ln, splat_all};
use crate::numerics::statistics::moments::Scaler;

/// The prior variance of a missing value among those that the differences condition on.
const DIFFUSE_VARIANCE: f64 = 1e4;
/// A variance, relative to that of the innovations, that is treated as zero.
const NEGLIGIBLE_VARIANCE: f64 = 1e-9;
/// The number of variances that are multiplied before one logarithm, which is slow, is taken.
const LOG_CHUNK_LENGTH: usize = 16;

/// An ARIMA model of a series with NaN in its missing periods.
pub(super) struct LevelArima {
    order: ArimaOrder,
    scaler: Scaler,
    /// Subtracted from the values before they are scaled.
    offset: f64,
    /// The polynomial of the differences, from lag 0.
    differencing: Vec<f64>,
    /// The scaled values after those that the differences condition on.
    levels: Vec<f64>,
    /// The effect of a unit mean of the differences on each of `levels`.
    mean_path: Vec<f64>,
    /// The scaled values that the differences condition on, with any missing ones imputed.
    initial_levels: Vec<f64>,
    missing_initial_indices: Vec<usize>,
    observed_count: usize,
}

/// The result of filtering a series.
pub(super) struct FilterOutput {
    /// The forecast of each step, in the units of the series.
    pub(super) points: Vec<f64>,
    /// The standardised one-step errors, in the units of the parameters.
    pub(super) residuals: Vec<f64>,
    /// Vectors whose outer products sum to the final state's covariance, less that of a known state.
    pub(super) state_factors: Vec<Vec<f64>>,
}

impl LevelArima {
    /// `scaler` converts the differences of `values` to the units of the parameters.
    pub(super) fn new(order: ArimaOrder, scaler: Scaler, values: &[f64]) -> Self {
        let differencing = order.build_differencing_polynomial();
        let initial_count = differencing.len() - 1;
        let imputed = impute_gaps(values, order.season);
        let offset = if initial_count > 0 { imputed[0] } else { 0.0 };
        let scale_values = |values: &[f64]| {
            values.iter().map(|value| (value - offset) / scaler.deviation).collect_vec()
        };
        let levels = scale_values(&values[initial_count..]);
        Self {
            mean_path: divide_polynomials(&vec![1.0; levels.len()], &differencing, levels.len()),
            initial_levels: scale_values(&imputed[..initial_count]),
            missing_initial_indices: values[..initial_count]
                .iter()
                .positions(|y| y.is_nan())
                .collect(),
            observed_count: count_observed(&levels),
            order,
            scaler,
            offset,
            differencing,
            levels,
        }
    }

    /// The number of residuals that only determine a missing initial value.
    pub(super) fn count_diffuse(&self) -> usize {
        self.missing_initial_indices.len()
    }

    pub(super) fn forecast(&self, parameters: &[f64], step_count: usize) -> FilterOutput {
        let (state, mean, residuals, state_factors) = dispatch!(Level::new(), simd => {
            let mut filter = CovarianceFilter::new(simd, self, &splat_all(simd, parameters));
            let mut residuals = vec![Lanes::splat(simd, 0.0); self.observed_count];
            filter.run(simd, self, &mut residuals);
            let get_first_lanes = |lanes: &[Lanes<_>]| lanes.iter().map(|it| it[0]).collect_vec();
            let factors = filter.factorise_excess_covariance();
            (get_first_lanes(&filter.state), filter.mean[0], get_first_lanes(&residuals), factors)
        });
        let (length, ar) = (self.levels.len(), self.order.expand_polynomials(parameters).0);
        let ones = vec![1.0; length + step_count];
        let mean_path = divide_polynomials(&ones, &self.differencing, ones.len());
        let path =
            divide_polynomials(&state, &ar, step_count).into_iter().zip(&mean_path[length..]);
        let points = path.map(|(z, g)| self.offset + self.scaler.deviation * (z + mean * g));
        FilterOutput { points: points.collect(), residuals, state_factors }
    }
}

impl Residuals for LevelArima {
    fn count(&self) -> usize {
        self.observed_count
    }

    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>> {
        let first_lane: Vec<f64> = parameters.iter().map(|lanes| lanes[0]).collect();
        self.order.has_roots_outside(&first_lane, 1.0).then_some(())?;
        let log_determinant =
            CovarianceFilter::new(simd, self, parameters).run(simd, self, residuals);
        log_determinant[0].is_finite().then(|| log_determinant * (0.5 / self.observed_count as f64))
    }
}

/// The filter of Harvey's state-space form: `state[i]` becomes `ar[i]·y + state[i + 1] + ma[i]·e`.
/// Each vector ends with a zero, which is shifted in.
struct CovarianceFilter<S: Simd> {
    ar: Vec<Lanes<S>>,
    ma: Vec<Lanes<S>>,
    /// The mean of the differences.
    mean: Lanes<S>,
    state: Vec<Lanes<S>>,
    /// The upper triangle of a square matrix, by rows.
    covariance: Vec<Lanes<S>>,
}

impl<S: Simd> CovarianceFilter<S> {
    #[inline(always)]
    fn new(simd: S, model: &LevelArima, parameters: &[Lanes<S>]) -> Self {
        let (order, zero) = (model.order, Lanes::splat(simd, 0.0));
        let coefficients = order.split_parameters(parameters);
        let ar_terms =
            multiply_polynomials(simd, coefficients.ar, coefficients.seasonal_ar, order.season);
        let ma_terms =
            multiply_polynomials(simd, coefficients.ma, coefficients.seasonal_ma, order.season);
        let initial_count = model.initial_levels.len();
        let size = (order.get_max_ar_lag() + initial_count).max(order.get_max_ma_lag()) + 2;
        let convolve = |terms: &[LagTerm<S>], input: &[f64]| {
            convolve_terms(terms, &splat_all(simd, input), vec![zero; size])
        };
        let shift_and_negate = |polynomial: Vec<Lanes<S>>| {
            polynomial[1..].iter().map(|&a| -a).chain([zero]).collect_vec()
        };
        let ma = convolve(&ma_terms, &[1.0]);
        let ar = shift_and_negate(convolve(&ar_terms, &model.differencing));

        // Given the initial values, the state has the covariance of the stationary differences'.
        let stationary_ar = shift_and_negate(convolve(&ar_terms, &[1.0]));
        let autocovariances = compute_autocovariances(simd, order, &ar_terms, &ma_terms);
        let length = autocovariances.len();
        let mut first_row = convolve_terms(&ar_terms, &autocovariances, vec![zero; length]);
        first_row.push(zero);
        let mut covariance = vec![zero; size * size];
        for i in (0..length).rev() {
            for j in i..length {
                let (a, b) = (stationary_ar[i], stationary_ar[j]);
                covariance[i * size + j] = covariance[(i + 1) * size + j + 1]
                    + a * (b * first_row[0] + first_row[j + 1])
                    + b * first_row[i + 1]
                    + ma[i] * ma[j];
            }
        }

        let compute_state = |initial_levels: &[f64]| {
            let sum_lagged = |lead: usize| {
                let pairs = model.differencing[lead + 1..].iter().zip(initial_levels.iter().rev());
                -pairs.map(|(coefficient, level)| coefficient * level).sum::<f64>()
            };
            convolve(&ar_terms, &(0..initial_count).map(sum_lagged).collect_vec())
        };
        for &index in &model.missing_initial_indices {
            let mut impulse = vec![0.0; initial_count];
            impulse[index] = DIFFUSE_VARIANCE.sqrt();
            let response = compute_state(&impulse);
            for i in 0..size {
                for j in i..size {
                    covariance[i * size + j] += response[i] * response[j];
                }
            }
        }
        let mean = coefficients.mean.unwrap_or(zero) + model.scaler.mean / model.scaler.deviation;
        Self { state: compute_state(&model.initial_levels), ar, ma, mean, covariance }
    }

    /// Writes the standardised errors of the observed values, and returns the sum of the logs of
    /// their variances.
    #[inline(always)]
    fn run(&mut self, simd: S, model: &LevelArima, residuals: &mut [Lanes<S>]) -> Lanes<S> {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let (size, ma_size) = (self.state.len(), model.order.get_max_ma_lag() + 1);
        let (mut gain, mut residual_index) = (vec![zero; size], 0);
        let (mut log_determinant, mut product) = (zero, one);
        // The covariance is zero outside its first `active_size` rows and columns.
        let (mut active_size, mut steady_count) = (size - 1, 0);
        for (&level, &mean_effect) in model.levels.iter().zip(&model.mean_path) {
            let (variance, mut value, mut weighted_error) =
                (self.covariance[0], self.state[0], zero);
            let precision = one / variance;
            gain[..size - 1].copy_from_slice(&self.covariance[1..size]);
            if level.is_nan() {
                (active_size, steady_count) = (size - 1, 0);
            } else {
                value = Lanes::splat(simd, level) - self.mean * mean_effect;
                let error = value - self.state[0];
                residuals[residual_index] = error * precision.sqrt();
                residual_index += 1;
                weighted_error = error * precision;
                product *= variance;
                if residual_index.is_multiple_of(LOG_CHUNK_LENGTH) {
                    (log_determinant, product) = (log_determinant + compute_ln(simd, product), one);
                }
                let is_steady = variance.reduce_max() < 1.0 + NEGLIGIBLE_VARIANCE;
                steady_count = if is_steady { steady_count + 1 } else { 0 };
            }
            for i in 0..size - 1 {
                let shifted = self.ar[i].mul_add(value, self.state[i + 1]);
                self.state[i] = gain[i].mul_add(weighted_error, shifted);
            }
            if steady_count <= size {
                self.update_covariance(&gain[..active_size], precision);
            }
            if level.is_nan() {
                for (gain, &ar) in gain.iter_mut().zip(&self.ar) {
                    *gain = ar.mul_add(variance, *gain);
                }
                self.add_outer_product(&gain, precision);
            } else {
                active_size = (active_size - 1).max(ma_size);
            }
        }
        log_determinant + compute_ln(simd, product)
    }

    /// Advances the covariance by one period whose value is known.
    #[inline(always)]
    fn update_covariance(&mut self, gain: &[Lanes<S>], precision: Lanes<S>) {
        let size = self.state.len();
        for i in 0..gain.len() {
            let (row, next_row) = self.covariance[i * size + i..].split_at_mut(size + 1);
            let (weight, ma) = (-gain[i] * precision, self.ma[i]);
            let columns = gain[i..].iter().zip(&self.ma[i..]);
            for ((element, &shifted), (&gain, &other_ma)) in
                row.iter_mut().zip(&*next_row).zip(columns)
            {
                *element = weight.mul_add(gain, ma.mul_add(other_ma, shifted));
            }
        }
    }

    #[inline(always)]
    fn add_outer_product(&mut self, vector: &[Lanes<S>], scale: Lanes<S>) {
        for (i, row) in self.covariance.chunks_exact_mut(vector.len()).enumerate() {
            let weight = vector[i] * scale;
            for (element, &other) in row[i..].iter_mut().zip(&vector[i..]) {
                *element = weight.mul_add(other, *element);
            }
        }
    }

    /// The pivoted Cholesky factors of the first lane's covariance, less one innovation's.
    fn factorise_excess_covariance(&self) -> Vec<Vec<f64>> {
        let (size, mut factors) = (self.state.len(), Vec::<Vec<f64>>::new());
        let get_excess = |i: usize, j: usize| {
            self.covariance[i.min(j) * size + i.max(j)][0] - self.ma[i][0] * self.ma[j][0]
        };
        let mut variances = (0..size).map(|i| get_excess(i, i)).collect_vec();
        while let Some(pivot) = variances.iter().position_max_by(|a, b| a.total_cmp(b))
            && variances[pivot] > NEGLIGIBLE_VARIANCE
            && factors.len() < size
        {
            let deviation = variances[pivot].sqrt();
            let compute_loading = |i: usize| {
                let explained: f64 = factors.iter().map(|factor| factor[i] * factor[pivot]).sum();
                (get_excess(i, pivot) - explained) / deviation
            };
            let factor = (0..size).map(compute_loading).collect_vec();
            variances.iter_mut().zip(&factor).for_each(|(variance, it)| *variance -= it * it);
            factors.push(factor);
        }
        factors
    }
}

/// Adds the product of the polynomials `terms` and `input` to `output`, up to its length.
#[inline(always)]
fn convolve_terms<S: Simd>(
    terms: &[LagTerm<S>],
    input: &[Lanes<S>],
    mut output: Vec<Lanes<S>>,
) -> Vec<Lanes<S>> {
    for &(lag, coefficient) in terms {
        for (sum, &value) in output[lag..].iter_mut().zip(input) {
            *sum = coefficient.mul_add(value, *sum);
        }
    }
    output
}
