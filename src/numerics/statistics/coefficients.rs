//! Least-squares coefficients with heteroskedasticity- and autocorrelation-robust t statistics.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::inference::estimate_bartlett_variance;
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, iter_columns, solve_least_squares,
};

/// One coefficient of a regression.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct RegressionCoefficient {
    /// The column index; `None` for the intercept.
    pub(crate) column: Option<usize>,
    /// The least-squares estimate.
    pub(crate) estimate: f64,
    /// The t statistic with White's (1980) variance, which is robust to heteroskedasticity.
    pub(crate) white_statistic: f64,
    /// The t statistic with Driscoll and Kraay's (1998) variance, which is also robust to
    /// correlation within and across periods. With one row for each period it equals Newey and
    /// West's.
    pub(crate) driscoll_kraay_statistic: f64,
}

/// Estimates the intercept, and the slope of each column of `x` that is not collinear.
///
/// The rows must be sorted by `periods`. Errors up to `max_lag` periods apart may be correlated.
pub(crate) fn estimate_coefficients(
    mut x: DMatrix<f64>,
    y: &[f64],
    periods: &[i32],
    max_lag: usize,
) -> Vec<RegressionCoefficient> {
    let (means, row_count) = (x.row_mean_tr(), y.len() as f64);
    x.column_iter_mut().zip(&means).for_each(|(mut column, mean)| column.add_scalar_mut(-mean));
    let linear = solve_least_squares(&CrossProducts::from_columns(iter_columns(&x).chain([y])));
    let slopes = DVector::from_column_slice(&linear.slopes);
    let errors = (DVector::from_column_slice(y) - &x * &slopes).add_scalar(-linear.intercept);
    let active_columns = slopes.iter().positions(|slope| *slope != 0.0).collect_vec();
    let x = x.select_columns(&active_columns);
    let Some(factor) = x.tr_mul(&x).cholesky() else { return Vec::new() };
    // Each estimate is a weighted sum of `y`, so its error is the same weighted sum of the errors.
    let weights = &x * factor.inverse();
    let intercept_weights =
        (-&weights * means.select_rows(&active_columns)).add_scalar(1.0 / row_count);
    let build_coefficient = |column, estimate: f64, weights: DVector<f64>| {
        let scores = weights.component_mul(&errors);
        let scores_by_period = periods.iter().zip(&scores).chunk_by(|(period, _)| **period);
        let sums = scores_by_period
            .into_iter()
            .map(|(_, rows)| rows.map(|(_, score)| score).sum())
            .collect_vec();
        let variance =
            estimate_bartlett_variance(&sums, max_lag.min(sums.len() - 1)) * sums.len() as f64;
        let (white, driscoll_kraay) = (estimate / scores.norm(), estimate / variance.sqrt());
        RegressionCoefficient {
            column,
            estimate,
            white_statistic: white,
            driscoll_kraay_statistic: driscoll_kraay,
        }
    };
    let intercept =
        build_coefficient(None, linear.intercept - slopes.dot(&means), intercept_weights);
    let slope_weights = active_columns.iter().zip(weights.column_iter());
    [intercept]
        .into_iter()
        .chain(
            slope_weights
                .map(|(&j, weights)| build_coefficient(Some(j), slopes[j], weights.into())),
        )
        .collect()
}

#[cfg(test)]
mod tests {
    use serde_json::Value;

    use super::*;

    #[test]
    fn t_statistics_match_statsmodels_and_a_repeated_column_has_none() {
        let text = include_str!("../../../tests/fixtures/regressions.json");
        let fixture: Value = serde_json::from_str(text).unwrap();
        let parse_numbers =
            |value: &Value| serde_json::from_value::<Vec<f64>>(value.clone()).unwrap();
        let y = parse_numbers(&fixture["growth"]);
        let x = [0, 1, 2, 3, 4, 5, 0].map(|j| parse_numbers(&fixture["predictors"][j])).concat();
        let periods = (0..y.len() as i32).map(|row| row / 3).collect_vec();
        let actual = estimate_coefficients(DMatrix::from_vec(y.len(), 7, x), &y, &periods, 2);
        for (index, (actual, white)) in
            actual.iter().zip_eq(parse_numbers(&fixture["t"]["white"])).enumerate()
        {
            let driscoll_kraay = fixture["t"]["driscoll_kraay"][index].as_f64().unwrap();
            assert!(
                (actual.white_statistic - white).abs() < 1e-9,
                "{actual:?} differs from {white}"
            );
            assert!((actual.driscoll_kraay_statistic - driscoll_kraay).abs() < 1e-9, "{actual:?}");
        }
    }
}
