//! The outlier screen and the EM algorithm of McCracken and Ng (2016), which replace the outliers
//! and missing values of a panel with their common components.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::principal_components::compute_principal_components;
use crate::numerics::statistics::moments::Scaler;
use crate::numerics::statistics::quantiles::compute_sample_quantile;

/// An outlier is more than this many interquartile ranges from its column's median.
const OUTLIER_DISTANCE: f64 = 10.0;
const MAX_ITERATIONS: usize = 50;
/// The iteration ends when no imputed value changes by more than this many standard deviations.
const TOLERANCE: f64 = 1e-4;

/// Completes the rows of a panel, each from its own values only.
#[derive(Clone, Debug)]
pub(crate) struct FactorImputer {
    /// The median of each column, and the largest distance from it that is not an outlier.
    screens: Vec<(f64, f64)>,
    /// The moments of the completed columns.
    scalers: Vec<Scaler>,
    /// Orthonormal columns that span the loadings.
    axes: DMatrix<f64>,
}

impl FactorImputer {
    /// Estimates up to `factor_count` factors of `x`, whose missing values are NaN. At most one for
    /// every two columns is used, because a saturated model would reproduce any imputed value.
    pub(crate) fn fit(mut x: DMatrix<f64>, factor_count: usize) -> Self {
        let fit_screen = |index: usize| {
            let mut observed = list_observed(&x, index);
            observed.sort_unstable_by(f64::total_cmp);
            let [lower, median, upper] =
                [0.25, 0.5, 0.75].map(|it| compute_sample_quantile(&observed, it));
            // A dummy variable has no interquartile range, and its rare value is not an outlier.
            (median, if upper > lower { OUTLIER_DISTANCE * (upper - lower) } else { f64::INFINITY })
        };
        let screens = (0..x.ncols()).map(fit_screen).collect_vec();
        let missing = mask_outliers(&mut x, &screens);
        let means = (0..x.ncols()).map(|it| Scaler::fit(&list_observed(&x, it)).mean).collect_vec();
        missing.iter().for_each(|&(row, column)| x[(row, column)] = means[column]);

        let (mut scalers, mut standardised) = standardise_columns(&x);
        let components =
            compute_principal_components(standardised.clone(), factor_count.min(x.ncols() / 2));
        let mut axes = DMatrix::from_fn(x.ncols(), components.len(), |column, index| {
            components[index].slopes[column]
        });
        axes.column_iter_mut().for_each(|mut axis| _ = axis.normalize_mut());
        for _ in 0..if missing.is_empty() || axes.is_empty() { 0 } else { MAX_ITERATIONS } {
            let (scores, mut max_change) = (&standardised * &axes, 0.0_f64);
            for &(row, column) in &missing {
                let value = scores.row(row).dot(&axes.row(column));
                max_change = max_change.max((value - standardised[(row, column)]).abs());
                x[(row, column)] = scalers[column].restore(value);
            }
            (scalers, standardised) = standardise_columns(&x);
            // One step of subspace iteration has the fixed point of a full eigendecomposition, at a
            // fraction of its cost.
            axes = standardised.tr_mul(&(&standardised * &axes)).qr().q();
            if max_change < TOLERANCE {
                break;
            }
        }
        Self { screens, scalers, axes }
    }

    /// Returns `x` in standard units, with its outliers and NaNs imputed.
    pub(crate) fn complete_rows(&self, mut x: DMatrix<f64>) -> DMatrix<f64> {
        let mut missing = mask_outliers(&mut x, &self.screens);
        for (mut column, scaler) in x.column_iter_mut().zip(&self.scalers) {
            column.apply(|it| *it = if it.is_nan() { 0.0 } else { scaler.standardise(*it) });
        }
        if self.axes.is_empty() {
            return x;
        }
        missing.sort_unstable();
        for cells in missing.chunk_by(|a, b| a.0 == b.0) {
            let observed_scores = self.axes.tr_mul(&x.row(cells[0].0).transpose());
            let axes = self.axes.select_rows(cells.iter().map(|(_, column)| column));
            // A bounded iteration from the mean shrinks the values that the row barely determines.
            let mut imputed = DVector::<f64>::zeros(cells.len());
            for _ in 0..MAX_ITERATIONS {
                imputed = &axes * (axes.tr_mul(&imputed) + &observed_scores);
            }
            cells.iter().zip(&imputed).for_each(|(&cell, &value)| x[cell] = value);
        }
        x
    }
}

/// Lists the values of one column that are not NaN, or a single zero if there are none.
fn list_observed(x: &DMatrix<f64>, column: usize) -> Vec<f64> {
    let observed = x.column(column).iter().copied().filter(|it| !it.is_nan()).collect_vec();
    if observed.is_empty() { vec![0.0] } else { observed }
}

/// Replaces the outliers of `x` with NaN, and lists the row and column of every NaN.
fn mask_outliers(x: &mut DMatrix<f64>, screens: &[(f64, f64)]) -> Vec<(usize, usize)> {
    let mut missing = Vec::new();
    for (column, &(median, max_distance)) in screens.iter().enumerate() {
        for (row, value) in x.column_mut(column).iter_mut().enumerate() {
            if value.is_nan() || (*value - median).abs() > max_distance {
                *value = f64::NAN;
                missing.push((row, column));
            }
        }
    }
    missing
}

fn standardise_columns(x: &DMatrix<f64>) -> (Vec<Scaler>, DMatrix<f64>) {
    let mut standardised = x.clone();
    let standardise_column = |column: &mut [f64]| {
        let scaler = Scaler::fit(column);
        column.iter_mut().for_each(|value| *value = scaler.standardise(*value));
        scaler
    };
    let scalers =
        standardised.as_mut_slice().chunks_mut(x.nrows()).map(standardise_column).collect();
    (scalers, standardised)
}
