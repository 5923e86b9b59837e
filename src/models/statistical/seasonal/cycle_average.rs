//! A seasonal pattern as the exponentially weighted mean of the same phase in earlier cycles.
//!
//! A value does not enter its own component. The adjusted series thus has the errors that a forecast
//! will have, at the end of the history as elsewhere.

use itertools::Itertools;

use crate::models::statistical::gaps::{compute_moving_averages, impute_gaps, iter_observed};

/// The candidate weights of a cycle relative to the next.
const DECAYS: [f64; 7] = [1.0, 0.95, 0.88, 0.75, 0.6, 0.4, 0.1];
/// The reduction in deviance above which a pattern is significant, at about the 0.2% level.
const MIN_DEVIANCE_REDUCTION: f64 = 10.0;
/// The parameters are estimated from at most this many cycles, or values if those are more.
const MAX_CYCLE_COUNT: usize = 30;
const MAX_LENGTH: usize = 10_000;
/// A variance below this, in a series of unit magnitude, is rounding error.
const MIN_VARIANCE: f64 = 1e-24;

#[derive(Clone, Copy)]
pub(super) struct CycleAverage {
    period: f64,
    decay: f64,
    /// The factor, from 0 to 1, that shrinks a noisy pattern.
    weight: f64,
}

impl CycleAverage {
    /// Selects the decay and weight that best predict each cycle from the earlier ones. Returns
    /// `None` if that is not significantly better than no pattern.
    pub(super) fn estimate(values: &[f64], period: f64) -> Option<Self> {
        let width = period as usize;
        let values =
            &values[values.len().saturating_sub(MAX_LENGTH.max(MAX_CYCLE_COUNT * width))..];
        iter_observed(values).next()?;
        let (deviations, phases) =
            (remove_level(values, period), list_phases(values.len(), period));
        // The second cycle is predicted from one value for each phase, which is atypically noisy.
        let first_scored = if values.len() >= 4 * width { 2 * width } else { width };
        let score_decay = |decay: f64| {
            let predictions = predict_deviations(deviations.iter().zip(&phases), period, decay);
            let moments =
                LagMoments::new(&deviations[first_scored..], &predictions[first_scored..]);
            let (weight, variance) = moments.estimate_weight();
            let reduction = moments.row_count * (moments.compute_variance(0.0) / variance).ln();
            (Self { period, decay, weight }, reduction)
        };
        let scores = DECAYS.into_iter().map(score_decay).filter(|it| it.1 > MIN_DEVIANCE_REDUCTION);
        Some(scores.min_by(|a, b| b.1.total_cmp(&a.1))?.0)
    }

    /// The component of each of `values` and of `step_count` further periods.
    pub(super) fn compute_component(&self, values: &[f64], step_count: usize) -> Vec<f64> {
        let mut deviations = remove_level(values, self.period);
        deviations.resize(values.len() + step_count, f64::NAN);
        let phases = list_phases(deviations.len(), self.period);
        let pairs = || deviations.iter().zip(&phases);
        let mut component = predict_deviations(pairs(), self.period, self.decay);
        // The first observation of each phase is predicted from the later cycles instead.
        let length = component.iter().rposition(|it| it.is_nan()).map_or(0, |index| index + 1);
        let pairs = pairs().take(length + MAX_CYCLE_COUNT * self.period as usize);
        let backward = predict_deviations(pairs.rev(), self.period, self.decay);
        for (seasonal, &later) in component[..length].iter_mut().zip(backward.iter().rev()) {
            if seasonal.is_nan() {
                *seasonal = if later.is_nan() { 0.0 } else { later };
            }
        }
        component.iter_mut().for_each(|seasonal| *seasonal *= self.weight);
        component
    }
}

/// The whole number of periods by which each index follows the start of its cycle.
fn list_phases(length: usize, period: f64) -> Vec<u32> {
    let mut position = 0.0;
    let advance_position = |_| {
        let phase = position as u32;
        position += if position + 1.0 >= period { 1.0 - period } else { 1.0 };
        phase
    };
    (0..length).map(advance_position).collect()
}

/// Subtracts the mean of the cycle that ends at each value, and then the mean of the result.
fn remove_level(values: &[f64], period: f64) -> Vec<f64> {
    let width = period.round() as usize;
    let averages = compute_moving_averages(&impute_gaps(values, width), width);
    // In the first cycle the level is extrapolated, so that a trend does not become a pattern.
    let span = width.min(averages.len() - 1);
    let slope = (averages[span] - averages[0]) / span.max(1) as f64;
    let first_levels = (1..width).rev().map(|distance| averages[0] - slope * distance as f64);
    let levels = first_levels.chain(averages.iter().copied());
    let mut deviations =
        values.iter().zip(levels).map(|(value, level)| value - level).collect_vec();
    let (sum, count) = iter_observed(&deviations).fold((0.0, 0.0), |a, x| (a.0 + x, a.1 + 1.0));
    deviations.iter_mut().for_each(|deviation| *deviation -= sum / count);
    deviations
}

/// The weighted mean of the preceding deviations of each one's phase; NaN if there are none.
fn predict_deviations<'a>(
    deviations_and_phases: impl Iterator<Item = (&'a f64, &'a u32)>,
    period: f64,
    decay: f64,
) -> Vec<f64> {
    let mut totals = vec![(0.0, 0.0); period as usize + 1];
    let predict_next = |(deviation, &phase): (&f64, &u32)| {
        let (sum, weight) = totals[phase as usize];
        if !deviation.is_nan() {
            totals[phase as usize] = (decay * sum + deviation, decay * weight + 1.0);
        }
        sum / weight
    };
    deviations_and_phases.map(predict_next).collect()
}

/// The covariances of a deviation, its prediction, and the previous value of each.
struct LagMoments {
    row_count: f64,
    covariances: [[f64; 4]; 4],
}

impl LagMoments {
    fn new(deviations: &[f64], predictions: &[f64]) -> Self {
        let (mut row_count, mut sums, mut products) = (0.0, [0.0; 4], [[0.0; 4]; 4]);
        for ([d0, d1], [p0, p1]) in deviations.array_windows().zip(predictions.array_windows()) {
            let row = [*d1, *p1, *d0, *p0];
            if !(d0 + d1 + p0 + p1).is_nan() {
                row_count += 1.0;
                for i in 0..4 {
                    sums[i] += row[i];
                    products[i] = std::array::from_fn(|j| products[i][j] + row[i] * row[j]);
                }
            }
        }
        let get_covariance =
            |i: usize, j: usize| (products[i][j] - sums[i] * sums[j] / row_count) / row_count;
        let covariances = std::array::from_fn(|i| std::array::from_fn(|j| get_covariance(i, j)));
        Self { row_count, covariances }
    }

    /// The covariance of two linear combinations of the four variables.
    fn compute_covariance(&self, left: [f64; 4], right: [f64; 4]) -> f64 {
        let pairs = (0..4).cartesian_product(0..4);
        pairs.map(|(i, j)| left[i] * right[j] * self.covariances[i][j]).sum()
    }

    /// The coefficient, limited to between 0 and 1, of the regression of `target` on `input`.
    fn compute_slope(&self, target: [f64; 4], input: [f64; 4]) -> f64 {
        let variance = self.compute_covariance(input, input).max(MIN_VARIANCE);
        (self.compute_covariance(target, input) / variance).clamp(0.0, 1.0)
    }

    fn compute_autocorrelation(&self, weight: f64) -> f64 {
        self.compute_slope([1.0, -weight, 0.0, 0.0], [0.0, 0.0, 1.0, -weight])
    }

    /// The innovation variance of an AR(1) model of the errors that `weight` leaves.
    fn compute_variance(&self, weight: f64) -> f64 {
        let rho = self.compute_autocorrelation(weight);
        let innovation = [1.0, -weight, -rho, rho * weight];
        // Cancellation makes a much smaller variance meaningless.
        let min_variance = (1e-13 * self.covariances[0][0]).max(MIN_VARIANCE);
        self.compute_covariance(innovation, innovation).max(min_variance)
    }

    /// The weight by Cochrane–Orcutt iteration, and its innovation variance.
    fn estimate_weight(&self) -> (f64, f64) {
        let (mut weight, mut rho) = (0.0, 0.0);
        for _ in 0..3 {
            weight = self.compute_slope([1.0, 0.0, -rho, 0.0], [0.0, 1.0, 0.0, -rho]);
            rho = self.compute_autocorrelation(weight);
        }
        (weight, self.compute_variance(weight))
    }
}
