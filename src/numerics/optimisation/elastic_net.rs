//! The elastic net (Zou and Hastie, 2005), with its penalty chosen on expanding folds.
//!
//! It minimises `½·mean(error²) + penalty·(ratio·‖w‖₁ + ½·(1 − ratio)·‖w‖²)`. Coordinate descent on
//! covariances (Friedman, Hastie and Tibshirani, 2010) finds the active set. It converges slowly on
//! highly correlated columns, such as the lags of a trend, so it alternates with Newton steps.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, LinearFunction, compute_dot_product, iter_columns,
};
use crate::numerics::statistics::moments::compute_mean;

/// The largest gradient at a converged solution, as a share of the L1 penalty.
const TOLERANCE: f64 = 1e-3;
const MAX_SWEEPS: usize = 1_000;

/// The candidate penalties.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PenaltyGrid {
    /// The L1 share of the penalty; must be positive.
    pub(crate) l1_ratio: f64,
    /// The number of penalties, log-spaced downwards from the smallest that makes all slopes zero.
    pub(crate) penalty_count: usize,
    /// The ratio of the last penalty to the first.
    pub(crate) min_penalty_ratio: f64,
}

/// One fold of expanding-window cross-validation.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct ValidationFold {
    /// The number of leading rows to fit; at least 1, and at least that of the previous fold.
    pub(crate) training_row_count: usize,
    /// The rows on which the fit is scored.
    pub(crate) test_rows: Range<usize>,
}

/// Selects the penalty with the lowest mean squared error over `folds`. Returns the fit to all rows
/// at that penalty, and the penalty.
pub(crate) fn fit_cross_validated(
    x: &DMatrix<f64>,
    y: &[f64],
    grid: PenaltyGrid,
    folds: &[ValidationFold],
) -> (LinearFunction, f64) {
    let penalties = grid.compute_penalties(x, y);
    let mut errors = vec![0.0; penalties.len()];
    let mut path = Vec::new();
    let (mut products, mut added_row_count) = (CrossProducts::with_width(x.ncols() + 1), 0);
    let mut extend_products = |products: &mut CrossProducts, row_count: usize| {
        products.add_rows(
            &iter_columns(x)
                .chain([y])
                .map(|column| &column[added_row_count..row_count])
                .collect_vec(),
        );
        added_row_count = row_count;
    };
    for fold in folds {
        extend_products(&mut products, fold.training_row_count);
        let mut descent = CoordinateDescent::new(&products, grid.l1_ratio);
        path = penalties
            .iter()
            .map(|&penalty| products.fit_intercept(descent.solve_at_penalty(penalty)))
            .collect();
        add_validation_errors(&mut errors, &path, x, y, fold.test_rows.clone());
    }
    let best_index = errors.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
    extend_products(&mut products, y.len());
    let mut descent = CoordinateDescent::new(&products, grid.l1_ratio);
    for (j, &slope) in
        path.get(best_index).iter().flat_map(|warm_start| warm_start.slopes.iter().enumerate())
    {
        descent.set_slope(j, slope);
    }
    (products.fit_intercept(descent.solve_at_penalty(penalties[best_index])), penalties[best_index])
}

impl PenaltyGrid {
    fn compute_penalties(self, x: &DMatrix<f64>, y: &[f64]) -> Vec<f64> {
        let mean = compute_mean(y);
        let centred = y.iter().map(|value| value - mean).collect_vec();
        let max_covariance = iter_columns(x)
            .map(|column| compute_dot_product(column, &centred).abs())
            .fold(0.0, f64::max);
        let max_penalty = (max_covariance / y.len() as f64 / self.l1_ratio).max(f64::EPSILON);
        let step = self.min_penalty_ratio.powf(1.0 / (self.penalty_count.max(2) - 1) as f64);
        std::iter::successors(Some(max_penalty), |last| Some(last * step))
            .take(self.penalty_count)
            .collect()
    }
}

/// Adds the mean squared error on `rows` of each fit in `path` to its entry in `errors`.
pub(super) fn add_validation_errors(
    errors: &mut [f64],
    path: &[LinearFunction],
    x: &DMatrix<f64>,
    y: &[f64],
    rows: Range<usize>,
) {
    let slopes = DMatrix::from_fn(x.ncols(), path.len(), |j, fit| path[fit].slopes[j]);
    let mut predicted = x.rows_range(rows.clone()) * slopes;
    let predictions_by_fit = predicted.as_mut_slice().chunks_exact_mut(rows.len());
    for ((error, fit), residuals) in errors.iter_mut().zip(path).zip(predictions_by_fit) {
        residuals
            .iter_mut()
            .zip(&y[rows.clone()])
            .for_each(|(residual, y)| *residual += fit.intercept - y);
        *error += compute_dot_product(residuals, residuals) / rows.len() as f64;
    }
}

/// The solver's state, which warm-starts each penalty from the previous solution.
pub(super) struct CoordinateDescent {
    l1_ratio: f64,
    covariances: DMatrix<f64>,
    slopes: Vec<f64>,
    /// The covariance of each column with the residuals.
    residual_covariances: Vec<f64>,
}

impl CoordinateDescent {
    pub(super) fn new(products: &CrossProducts, l1_ratio: f64) -> Self {
        let width = products.get_target_index();
        let residual_covariances = (0..width).map(|j| products.get_covariance(j, width)).collect();
        Self {
            l1_ratio,
            covariances: products.get_covariance_matrix(width),
            slopes: vec![0.0; width],
            residual_covariances,
        }
    }

    pub(super) fn solve_at_penalty(&mut self, penalty: f64) -> Vec<f64> {
        let (l1, l2) = (penalty * self.l1_ratio, penalty * (1.0 - self.l1_ratio));
        let mut sweep_count = 0;
        for _ in 0..MAX_SWEEPS {
            // Sweeps for the estimated cost of one Newton step, so neither method takes over half
            // the time.
            let active_count = self.slopes.iter().filter(|slope| **slope != 0.0).count();
            if sweep_count >= active_count * active_count / (6 * self.slopes.len()) {
                self.take_newton_steps(l1, l2);
                sweep_count = 0;
            }
            if self.sweep_coordinates(l1, l2) <= TOLERANCE * l1 {
                break;
            }
            sweep_count += 1;
        }
        self.slopes.clone()
    }

    /// Minimises along each coordinate in turn, and returns the largest gradient magnitude.
    fn sweep_coordinates(&mut self, l1: f64, l2: f64) -> f64 {
        let mut max_gradient = 0.0_f64;
        for j in 0..self.slopes.len() {
            let (variance, old_slope) = (self.covariances[(j, j)], self.slopes[j]);
            let partial_covariance = self.residual_covariances[j] + variance * old_slope;
            let excess = partial_covariance.abs() - l1;
            let new_slope = if excess > 0.0 {
                excess.copysign(partial_covariance) / (variance + l2)
            } else {
                0.0
            };
            max_gradient = max_gradient.max((new_slope - old_slope).abs() * (variance + l2));
            self.set_slope(j, new_slope);
        }
        max_gradient
    }

    /// Minimises over the active set. A slope that would change sign stops at zero and leaves the
    /// set, and the step is repeated.
    fn take_newton_steps(&mut self, l1: f64, l2: f64) {
        loop {
            let active = self.slopes.iter().positions(|slope| *slope != 0.0).collect_vec();
            let get_hessian_entry = |i: usize, j: usize| {
                self.covariances[(active[i], active[j])] + if i == j { l2 } else { 0.0 }
            };
            let hessian = DMatrix::from_fn(active.len(), active.len(), get_hessian_entry);
            let Some(factor) = hessian.cholesky() else { return };
            let get_negative_gradient = |&j: &usize| {
                self.residual_covariances[j] - l2 * self.slopes[j] - l1.copysign(self.slopes[j])
            };
            let mut step =
                DVector::from_iterator(active.len(), active.iter().map(get_negative_gradient));
            factor.solve_mut(&mut step);
            let zero_crossings =
                active.iter().zip(&step).map(|(&j, step)| (-self.slopes[j] / step, j));
            let blocking =
                zero_crossings.filter(|(step_length, _)| (0.0..1.0).contains(step_length));
            let blocking = blocking.min_by(|a, b| a.0.total_cmp(&b.0));
            let step_length = blocking.map_or(1.0, |(step_length, _)| step_length);
            active
                .iter()
                .zip(&step)
                .for_each(|(&j, change)| self.set_slope(j, self.slopes[j] + step_length * change));
            let Some((_, j)) = blocking else { return };
            self.set_slope(j, 0.0);
        }
    }

    fn set_slope(&mut self, j: usize, slope: f64) {
        let (change, width) = (slope - self.slopes[j], self.slopes.len());
        if change != 0.0 {
            let column = &self.covariances.as_slice()[j * width..][..width];
            self.residual_covariances
                .iter_mut()
                .zip(column)
                .for_each(|(entry, covariance)| *entry -= change * covariance);
            self.slopes[j] = slope;
        }
    }
}
