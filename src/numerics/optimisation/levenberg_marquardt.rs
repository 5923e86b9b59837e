//! Maximum likelihood by the Levenberg–Marquardt method, with box constraints.

use std::ops::RangeInclusive;

use fearless_simd::{Level, dispatch};
use nalgebra::{DMatrix, DVector};

use super::likelihood::{EXACT_FIT_VARIANCE, Lineariser, QuadraticApproximation, Residuals};

/// The search ends when the predicted reduction in deviance is below this value.
const TOLERANCE: f64 = 1e-4;
const MAX_STEPS: usize = 100;
/// With less initial damping, the search more often ends at a poor local minimum on a bound.
const INITIAL_DAMPING: f64 = 1.0;

/// The best parameters found.
#[derive(Clone, Debug)]
pub(crate) struct LocalMinimum {
    pub(crate) point: Vec<f64>,
    /// The mean square of the scaled residuals at `point`.
    pub(crate) variance: f64,
}

/// Minimises the variance of `model` locally from `start`, or returns `None` if `start` is
/// infeasible. `bounds` constrain the leading parameters; the rest are unconstrained.
pub(crate) fn minimise_variance(
    model: &impl Residuals,
    start: Vec<f64>,
    bounds: &[RangeInclusive<f64>],
) -> Option<LocalMinimum> {
    let tolerance = TOLERANCE / model.count() as f64;
    dispatch!(Level::new(), simd => {
        let mut lineariser = Lineariser::new(simd, model, start.len());
        run_levenberg_marquardt(&mut |point, max_variance| lineariser.linearise_at(point, max_variance), start, bounds, tolerance)
    })
}

fn run_levenberg_marquardt(
    evaluate: &mut dyn FnMut(&[f64], f64) -> Option<QuadraticApproximation>,
    mut point: Vec<f64>,
    bounds: &[RangeInclusive<f64>],
    tolerance: f64,
) -> Option<LocalMinimum> {
    let mut current = evaluate(&point, f64::INFINITY)?;
    let (mut damping, mut growth) = (INITIAL_DAMPING, 2.0);
    for _ in 0..MAX_STEPS {
        let Some(step) = compute_bounded_step(&current, damping, &point, bounds) else { break };
        let predicted_reduction =
            -step.dot(&(&current.curvature * &step + 2.0 * &current.gradient));
        if predicted_reduction < tolerance || current.variance <= EXACT_FIT_VARIANCE {
            break;
        }
        let trial: Vec<f64> = point.iter().zip(&step).map(|(x, step)| x + step).collect();
        if let Some(next) = evaluate(&trial, current.variance) {
            // Nielsen's (1999) update, from the ratio of the actual to the predicted reduction.
            let gain_ratio = (1.0 - next.variance / current.variance) / predicted_reduction;
            damping *= (1.0 - (2.0 * gain_ratio - 1.0).powi(3)).max(1.0 / 3.0);
            (point, current, growth) = (trial, next, 2.0);
        } else {
            damping *= growth;
            growth *= 2.0;
        }
    }
    Some(LocalMinimum { point, variance: current.variance })
}

/// Computes the damped Gauss–Newton step by an active-set method: a parameter that reaches a bound
/// is fixed there, and the system is solved again for the others.
fn compute_bounded_step(
    quadratic: &QuadraticApproximation,
    damping: f64,
    point: &[f64],
    bounds: &[RangeInclusive<f64>],
) -> Option<DVector<f64>> {
    let mut system = quadratic.curvature.clone();
    // The constant keeps the system solvable when a parameter has no effect.
    system.set_diagonal(&system.diagonal().map(|d| d * (1.0 + damping) + 1e-8 * damping));
    let mut negative_gradient = -&quadratic.gradient;
    for (i, bound) in bounds.iter().enumerate() {
        let limit = if negative_gradient[i] < 0.0 { bound.start() } else { bound.end() };
        if (limit - point[i]).abs() < 1e-12 {
            freeze_parameter(&mut system, &mut negative_gradient, i);
        }
    }
    let mut step = DVector::<f64>::zeros(point.len());
    loop {
        let direction = system.clone().cholesky()?.solve(&negative_gradient);
        let get_max_step_length = |(i, bound): (usize, &RangeInclusive<f64>)| {
            let limit = if direction[i] < 0.0 { bound.start() } else { bound.end() };
            (i, ((limit - point[i] - step[i]) / direction[i]).abs())
        };
        let blocking = bounds
            .iter()
            .enumerate()
            .map(get_max_step_length)
            .filter(|&(_, step_length)| step_length < 1.0);
        let Some((i, step_length)) = blocking.min_by(|a, b| a.1.total_cmp(&b.1)) else {
            return Some(step + direction);
        };
        step += direction * step_length;
        negative_gradient *= 1.0 - step_length;
        freeze_parameter(&mut system, &mut negative_gradient, i);
    }
}

/// Removes `parameter` from the system, so that its step is zero.
fn freeze_parameter(
    system: &mut DMatrix<f64>,
    negative_gradient: &mut DVector<f64>,
    parameter: usize,
) {
    system.fill_row(parameter, 0.0);
    system.fill_column(parameter, 0.0);
    system[(parameter, parameter)] = 1.0;
    negative_gradient[parameter] = 0.0;
}

#[cfg(test)]
mod tests {
    use fearless_simd::prelude::*;

    use super::*;
    use crate::numerics::optimisation::likelihood::Lanes;

    /// Rosenbrock's function, plus a constant so that its minimum at (1, 1) is not an exact fit.
    struct Rosenbrock;

    impl Residuals for Rosenbrock {
        fn count(&self) -> usize {
            3
        }

        fn write<S: Simd>(
            &self,
            simd: S,
            x: &[Lanes<S>],
            residuals: &mut [Lanes<S>],
        ) -> Option<Lanes<S>> {
            residuals.copy_from_slice(&[
                (x[1] - x[0] * x[0]) * 10.0,
                x[0] - 1.0,
                Lanes::splat(simd, 0.01),
            ]);
            Some(Lanes::splat(simd, 0.0))
        }
    }

    #[test]
    fn rosenbrock_converges_to_its_minimum_or_to_an_active_bound() {
        for (upper, x) in [(2.0, 1.0), (0.5, 0.5)] {
            let actual =
                minimise_variance(&Rosenbrock, vec![-1.2, 1.0], &[-2.0..=upper]).unwrap().point;
            assert!((actual[0] - x).abs() < 1e-3 && (actual[1] - x * x).abs() < 1e-3, "{actual:?}");
        }
    }
}
