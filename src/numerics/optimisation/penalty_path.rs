//! Ridge regression, the lasso and the adaptive lasso (Zou, 2006) along a path of penalties, one of
//! which is selected by BIC or on expanding folds.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::elastic_net::{CoordinateDescent, ValidationFold, add_validation_errors};
use crate::numerics::linear_algebra::least_squares::{CrossProducts, LinearFunction, iter_columns};
use crate::numerics::statistics::moments::compute_mean;

/// The first ridge penalty, as a multiple of the largest eigenvalue of the covariance matrix.
const MAX_RIDGE_PENALTY: f64 = 100.0;
/// The lower bound of a path's first penalty, which keeps the last above rounding error.
const MIN_FIRST_PENALTY: f64 = 1e-6;
/// All exact fits have this mean squared error, so rounding error does not affect the selection.
const MIN_VARIANCE: f64 = 1e-14;

/// The penalty on the slopes `w`, which is added to half the mean squared error.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Penalty {
    /// `½·Σw²`.
    Ridge,
    /// `Σ|w|`.
    Lasso,
    /// `Σ|w| / (|b| + 1/√n)`, where `b` is the lasso that BIC selects on the `n` rows.
    AdaptiveLasso,
}

/// Log-spaced penalties for standardised data, from one that makes every slope (nearly) zero.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PenaltyPath {
    pub(crate) penalty: Penalty,
    /// At least 2.
    pub(crate) penalty_count: usize,
    /// The ratio of the last penalty to the first.
    pub(crate) min_penalty_ratio: f64,
}

/// The regression at one penalty.
#[derive(Clone, Debug)]
pub(crate) struct PenalisedFit {
    pub(crate) linear: LinearFunction,
    pub(crate) penalty: f64,
    /// The effective number of slopes.
    pub(crate) degrees_of_freedom: f64,
    /// The mean squared residual.
    pub(crate) variance: f64,
}

impl PenaltyPath {
    /// Returns the fit with the lowest BIC.
    pub(crate) fn select_by_bic(self, x: &DMatrix<f64>, y: &[f64]) -> PenalisedFit {
        let (mut fits, row_count) = (self.fit_path(x, y, self.penalty_count), y.len() as f64);
        let compute_bic = |fit: &PenalisedFit| {
            row_count * fit.variance.ln() + fit.degrees_of_freedom * row_count.ln()
        };
        fits.swap_remove(fits.iter().map(compute_bic).position_min_by(f64::total_cmp).unwrap_or(0))
    }

    /// Returns the fit to all rows at the index of the path that has the lowest mean squared error
    /// over `folds`. Each fold has its own penalties and adaptive weights.
    pub(crate) fn select_by_folds(
        self,
        x: &DMatrix<f64>,
        y: &[f64],
        folds: &[ValidationFold],
    ) -> PenalisedFit {
        let mut errors = vec![0.0; self.penalty_count];
        for fold in folds {
            let count = fold.training_row_count;
            let fits = self.fit_path(&x.rows(0, count).into_owned(), &y[..count], errors.len());
            let mut path = fits.into_iter().map(|fit| fit.linear).collect_vec();
            path.resize(errors.len(), path[path.len() - 1].clone());
            add_validation_errors(&mut errors, &path, x, y, fold.test_rows.clone());
        }
        let best_index = errors.into_iter().position_min_by(f64::total_cmp).unwrap_or(0);
        let mut fits = self.fit_path(x, y, best_index + 1);
        fits.swap_remove(fits.len() - 1)
    }

    /// Fits from 1 to `max_count` of the first penalties. The path ends before a fit with more
    /// degrees of freedom than half the rows, where BIC would favour interpolation.
    fn fit_path(self, x: &DMatrix<f64>, y: &[f64], max_count: usize) -> Vec<PenalisedFit> {
        let (means, target_mean) = (x.row_mean_tr(), compute_mean(y));
        let mut centred = x.clone();
        centred.column_iter_mut().zip(&means).for_each(|(mut it, mean)| it.add_scalar_mut(-mean));
        let target = DVector::from_column_slice(y).add_scalar(-target_mean);
        let (first_penalty, mut solve) = match self.penalty {
            Penalty::Ridge => build_ridge_solver(&centred, &target),
            Penalty::Lasso => build_lasso_solver(centred.clone(), y, vec![1.0; x.ncols()]),
            Penalty::AdaptiveLasso => {
                let initial = Self { penalty: Penalty::Lasso, ..self }.select_by_bic(x, y).linear;
                let floor = (y.len() as f64).sqrt().recip();
                let scales = initial.slopes.iter().map(|slope| slope.abs() + floor).collect();
                build_lasso_solver(centred.clone(), y, scales)
            }
        };
        let step = self.min_penalty_ratio.powf(1.0 / (self.penalty_count - 1) as f64);
        let (mut fits, mut penalty) = (Vec::new(), first_penalty.max(MIN_FIRST_PENALTY));
        while fits.len() < max_count {
            let (slopes, degrees_of_freedom) = solve(penalty);
            if 2.0 * degrees_of_freedom > y.len() as f64 && !fits.is_empty() {
                break;
            }
            let variance = (&centred * &slopes - &target).norm_squared() / y.len() as f64;
            let intercept = target_mean - slopes.dot(&means);
            fits.push(PenalisedFit {
                linear: LinearFunction { intercept, slopes: slopes.data.into() },
                penalty,
                degrees_of_freedom,
                variance: variance.max(MIN_VARIANCE),
            });
            penalty *= step;
        }
        fits
    }
}

/// Maps each of a descending sequence of penalties to its slopes and degrees of freedom.
type PathSolver = Box<dyn FnMut(f64) -> (DVector<f64>, f64)>;

/// Returns the first penalty and the solver of ridge regression on centred data.
fn build_ridge_solver(x: &DMatrix<f64>, y: &DVector<f64>) -> (f64, PathSolver) {
    // XXᵀ and XᵀX have the same non-zero eigenvalues, so the smaller one is decomposed.
    let (transposed, is_wide, row_count) = (x.transpose(), x.ncols() > x.nrows(), y.len() as f64);
    let products = if is_wide { x * &transposed } else { &transposed * x };
    let eigen = (products / row_count).symmetric_eigen();
    let (eigenvalues, vectors) = (eigen.eigenvalues.map(|it| it.max(0.0)), eigen.eigenvectors);
    let (projections, basis) = match is_wide {
        true => (vectors.tr_mul(y) / row_count, &transposed * vectors),
        false => (vectors.tr_mul(&(&transposed * y)) / row_count, vectors),
    };
    let first_penalty = MAX_RIDGE_PENALTY * eigenvalues.max();
    let solve = move |penalty: f64| {
        let weights = projections.component_div(&eigenvalues.add_scalar(penalty));
        (&basis * weights, eigenvalues.iter().map(|it| it / (it + penalty)).sum::<f64>())
    };
    (first_penalty, Box::new(solve))
}

/// Returns the first penalty and the solver of a lasso whose penalty on each slope is divided by its
/// element of `scales`.
fn build_lasso_solver(mut x: DMatrix<f64>, y: &[f64], scales: Vec<f64>) -> (f64, PathSolver) {
    x.column_iter_mut().zip(&scales).for_each(|(mut column, &scale)| column *= scale);
    let (products, width) = (CrossProducts::from_columns(iter_columns(&x).chain([y])), x.ncols());
    let covariances = (0..width).map(|column| products.get_covariance(column, width).abs());
    let first_penalty = covariances.fold(0.0, f64::max);
    let mut descent = CoordinateDescent::new(&products, 1.0);
    let solve = move |penalty: f64| {
        let slopes = descent.solve_at_penalty(penalty);
        let active_count = slopes.iter().filter(|slope| **slope != 0.0).count();
        (DVector::from_fn(width, |index, _| slopes[index] * scales[index]), active_count as f64)
    };
    (first_penalty, Box::new(solve))
}
