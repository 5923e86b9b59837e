//! The exact likelihood and forecasts of a stationary ARMA model.
//!
//! The Kalman filter is run in Chandrasekhar's form (Morf, Sidhu and Kailath, 1974; Mélard,
//! 1984). From a stationary start its covariance changes by a matrix of rank one each period, so
//! a step takes time in proportion to the length of the state rather than to its square.

use fearless_simd::{Level, dispatch, prelude::*};

use super::order::ArimaOrder;
use crate::numerics::linear_algebra::polynomial::convert_to_reflections;
use crate::numerics::optimisation::likelihood::{Lanes, Residuals, compute_ln, splat_all};

/// The gain is held fixed once the prediction variance is this close to its limit of 1.
const STEADY_STATE_TOLERANCE: f64 = 1e-12;

/// An ARMA model of a differenced series.
pub(super) struct ExactArma<'a> {
    pub(super) order: ArimaOrder,
    pub(super) values: &'a [f64],
}

impl Residuals for ExactArma<'_> {
    fn count(&self) -> usize {
        self.values.len()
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
        let mut filter = KalmanFilter::new(simd, self.order, parameters);
        let determinant = filter.run(simd, self.values, residuals);
        (determinant.reduce_min() > 0.0)
            .then_some(compute_ln(simd, determinant) * (0.5 / self.values.len() as f64))
    }
}

/// The result of filtering a differenced series.
pub(super) struct ExactOutput {
    /// The expected value of each step.
    pub(super) points: Vec<f64>,
    /// The standardised one-step errors.
    pub(super) residuals: Vec<f64>,
    /// The variance of the error of step 1, relative to the innovation variance.
    pub(super) variance: f64,
}

impl ExactArma<'_> {
    pub(super) fn forecast(&self, parameters: &[f64], step_count: usize) -> ExactOutput {
        dispatch!(Level::new(), simd => {
            let zero = Lanes::splat(simd, 0.0);
            let mut filter = KalmanFilter::new(simd, self.order, &splat_all(simd, parameters));
            let mut residuals = vec![zero; self.values.len()];
            filter.run(simd, self.values, &mut residuals);
            let forecast_next = |_| {
                let expected = filter.state[0].prediction;
                filter.predict(expected, zero);
                (expected + filter.mean)[0]
            };
            ExactOutput {
                points: (0..step_count).map(forecast_next).collect(),
                residuals: residuals.iter().map(|residual| residual[0]).collect(),
                variance: filter.variance[0],
            }
        })
    }
}

/// One element of the state, with its rows of the filter's vectors.
#[derive(Clone, Copy)]
struct StateElement<S: Simd> {
    /// The contribution of past values to the value at this element's lead.
    prediction: Lanes<S>,
    /// The autoregressive coefficient of a new value.
    ar: Lanes<S>,
    /// The weight of a new error over its variance; it tends to the moving-average coefficient.
    gain: Lanes<S>,
    /// The vector whose outer product is the next decrease of the state covariance.
    change: Lanes<S>,
}

struct KalmanFilter<S: Simd> {
    /// The last element stays zero, and is shifted in.
    state: Vec<StateElement<S>>,
    mean: Lanes<S>,
    /// The variance of the next prediction error, relative to the innovation variance.
    variance: Lanes<S>,
}

impl<S: Simd> KalmanFilter<S> {
    #[inline(always)]
    fn new(simd: S, order: ArimaOrder, parameters: &[Lanes<S>]) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        let coefficients = order.split_parameters(parameters);
        let ar =
            multiply_polynomials(simd, coefficients.ar, coefficients.seasonal_ar, order.season);
        let ma =
            multiply_polynomials(simd, coefficients.ma, coefficients.seasonal_ma, order.season);
        let size = order.get_max_ar_lag().max(order.get_max_ma_lag());
        let covariances = compute_autocovariances(simd, order, &ar, &ma);

        let zero_element = StateElement { prediction: zero, ar: zero, gain: zero, change: zero };
        let mut state = vec![zero_element; size + 1];
        for &(lag, coefficient) in &ar {
            if lag > 0 {
                state[lag - 1].ar -= coefficient;
            }
            for (element, &covariance) in state[lag..size].iter_mut().zip(&covariances[1..]) {
                element.change = coefficient.mul_add(covariance, element.change);
            }
        }
        for element in &mut state {
            element.gain = element.change - element.ar * covariances[0];
        }
        Self { state, mean: coefficients.mean.unwrap_or(zero), variance: covariances[0] }
    }

    /// Writes the standardised errors of `values`, and returns the product of their variances.
    #[inline(always)]
    fn run(&mut self, simd: S, values: &[f64], residuals: &mut [Lanes<S>]) -> Lanes<S> {
        let one = Lanes::splat(simd, 1.0);
        let mut determinant = one;
        let mut periods = values.iter().zip(residuals);
        while self.variance.reduce_max() > 1.0 + STEADY_STATE_TOLERANCE {
            let Some((&value, residual)) = periods.next() else { break };
            let value = Lanes::splat(simd, value) - self.mean;
            let (error, precision) = (value - self.state[0].prediction, one / self.variance);
            *residual = error * precision.sqrt();
            determinant *= self.variance;
            self.predict(value, error * precision);
            self.update_gain(precision);
        }
        for (&value, residual) in periods {
            let value = Lanes::splat(simd, value) - self.mean;
            *residual = value - self.state[0].prediction;
            self.predict(value, *residual);
        }
        determinant
    }

    #[inline(always)]
    fn predict(&mut self, value: Lanes<S>, weighted_error: Lanes<S>) {
        let state = &mut self.state[..];
        for i in 1..state.len() {
            let shifted = state[i - 1].ar.mul_add(value, state[i].prediction);
            state[i - 1].prediction = state[i - 1].gain.mul_add(weighted_error, shifted);
        }
    }

    #[inline(always)]
    fn update_gain(&mut self, precision: Lanes<S>) {
        let state = &mut self.state[..];
        let rotation = -state[0].change * precision;
        self.variance = rotation.mul_add(state[0].change, self.variance);
        for i in 1..state.len() {
            let (gain, change) = (state[i - 1].gain, state[i].change);
            state[i - 1].gain = rotation.mul_add(change, gain);
            state[i - 1].change = rotation.mul_add(gain, change);
        }
    }
}

/// A lag and its coefficient.
pub(super) type LagTerm<S> = (usize, Lanes<S>);

/// The terms of an ordinary polynomial times a seasonal one, from lag 0. A lag may recur.
#[inline(always)]
pub(super) fn multiply_polynomials<S: Simd>(
    simd: S,
    ordinary: &[Lanes<S>],
    seasonal: &[Lanes<S>],
    season: usize,
) -> Vec<LagTerm<S>> {
    let one = [Lanes::splat(simd, 1.0)];
    let mut terms = Vec::with_capacity((ordinary.len() + 1) * (seasonal.len() + 1));
    for (cycles, &a) in one.iter().chain(seasonal).enumerate() {
        for (lag, &b) in one.iter().chain(ordinary).enumerate() {
            terms.push((cycles * season + lag, a * b));
        }
    }
    terms
}

/// The autocovariances of the model with unit innovations, from lag 0 to its highest lag.
#[inline(always)]
pub(super) fn compute_autocovariances<S: Simd>(
    simd: S,
    order: ArimaOrder,
    ar: &[LagTerm<S>],
    ma: &[LagTerm<S>],
) -> Vec<Lanes<S>> {
    let (ar_lag, ma_lag) = (order.get_max_ar_lag(), order.get_max_ma_lag());
    let ar_covariances = compute_ar_autocovariances(simd, ar, ar_lag, ar_lag.max(ma_lag) + ma_lag);
    apply_moving_average(simd, &ar_covariances, ma, ma_lag)
}

/// The autocovariances of an autoregression with unit innovations, from lag 0 to `max_lag`.
#[inline(always)]
fn compute_ar_autocovariances<S: Simd>(
    simd: S,
    ar: &[LagTerm<S>],
    degree: usize,
    max_lag: usize,
) -> Vec<Lanes<S>> {
    let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
    let mut dense = vec![zero; degree];
    for &(lag, coefficient) in &ar[1..] {
        dense[lag - 1] += coefficient;
    }
    convert_to_reflections(&mut dense, one);
    let mut residual_variance = one;
    for &reflection in &dense {
        residual_variance /= one - reflection * reflection;
    }
    let mut covariances = vec![zero; max_lag + 1];
    covariances[0] = residual_variance;
    // Levinson's recursion, solved for the next covariance rather than the next reflection.
    for order in 0..degree {
        let reflection = dense[order];
        let mut sum = reflection * residual_variance;
        for i in 0..order {
            sum = dense[i].mul_add(covariances[order - i], sum);
        }
        covariances[order + 1] = -sum;
        residual_variance *= one - reflection * reflection;
        for low in 0..order.div_ceil(2) {
            let (a, b) = (dense[low], dense[order - 1 - low]);
            dense[low] = reflection.mul_add(b, a);
            dense[order - 1 - low] = reflection.mul_add(a, b);
        }
    }
    for next in degree + 1..=max_lag {
        let mut sum = zero;
        for &(lag, coefficient) in ar[1..].iter().rev() {
            sum = coefficient.mul_add(covariances[next - lag], sum);
        }
        covariances[next] = -sum;
    }
    covariances
}

/// The autocovariances after a moving average of order `degree`. The result is `degree` lags
/// shorter.
#[inline(always)]
fn apply_moving_average<S: Simd>(
    simd: S,
    covariances: &[Lanes<S>],
    ma: &[LagTerm<S>],
    degree: usize,
) -> Vec<Lanes<S>> {
    let zero = Lanes::splat(simd, 0.0);
    // Covariances between the series before and after, from lag −`degree`.
    let mut cross = vec![zero; covariances.len()];
    for &(lag, coefficient) in ma {
        for (i, sum) in cross.iter_mut().enumerate() {
            *sum = coefficient.mul_add(covariances[(i + lag).abs_diff(degree)], *sum);
        }
    }
    let mut filtered = vec![zero; covariances.len() - degree];
    for &(lag, coefficient) in ma {
        for (sum, &cross) in filtered.iter_mut().zip(&cross[degree - lag..]) {
            *sum = coefficient.mul_add(cross, *sum);
        }
    }
    filtered
}
