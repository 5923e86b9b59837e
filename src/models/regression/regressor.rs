//! The interface of a single-output regression method, and the sample that it is fitted to.

use itertools::Itertools;
use nalgebra::DMatrix;

use crate::data::{CalendarEncoding, Period};
use crate::models::{FitError, Quantiles};
use crate::numerics::linear_algebra::least_squares::LinearFunction;
use crate::numerics::statistics::quantiles::NORMAL_SCORES;

/// A single-output regression method.
pub(crate) trait Regressor: Sync {
    /// The minimum row count of a sample with `column_count` columns.
    fn get_min_rows(&self, _column_count: usize) -> usize {
        10
    }

    /// Whether it can split between two values of a discrete input far from their midpoint, so that
    /// a recursion must round the forecasts that it feeds back.
    fn needs_rounded_lags(&self) -> bool {
        false
    }

    /// The encoding of its calendar covariates. The default suits linear models.
    fn get_calendar_encoding(&self) -> CalendarEncoding {
        CalendarEncoding::Full
    }

    /// The statistics of each window that a pooled sample may have. The default suits linear models.
    fn get_window_summary(&self) -> WindowSummary {
        WindowSummary::Linear
    }

    /// The bytes that a regression on a sample of this size needs. The default suits linear models,
    /// which hold the cross products of the columns and a factorisation of them.
    fn estimate_bytes(&self, _row_count: usize, column_count: usize) -> RegressionBytes {
        RegressionBytes { working: 3 * size_of::<f64>() * column_count * column_count, retained: 0 }
    }

    /// Estimates the regression on `sample`.
    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError>;
}

/// The statistics of a window that are inputs of a pooled regression.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WindowSummary {
    None,
    /// All but the relative volatility, whose effect is so far from linear that it misleads a linear
    /// model on noisy series.
    Linear,
    Full,
}

/// The memory of one lead's regression, besides its sample.
pub(crate) struct RegressionBytes {
    /// Freed when the regression is fitted.
    pub(crate) working: usize,
    /// Held until the regressions of all leads are dropped.
    pub(crate) retained: usize,
}

/// The result of [`Regressor::fit_regression`].
pub(crate) trait FittedRegression: Send + Sync {
    /// Predicts the standardised target of `row`.
    fn predict(&self, row: &[f64]) -> f64;

    /// Returns the result of [`predict`](Self::predict) for each row of `x`.
    fn predict_rows(&self, x: &DMatrix<f64>) -> Vec<f64> {
        x.transpose().as_slice().chunks(x.ncols()).map(|row| self.predict(row)).collect()
    }

    /// Predicts the quantiles of the standardised target of `row`, if the method has them.
    fn predict_quantiles(&self, _row: &[f64]) -> Option<Quantiles> {
        None
    }

    /// The number of estimated parameters.
    fn count_parameters(&self) -> usize;

    /// The selected specification; empty if there was no selection.
    fn get_detail(&self) -> String {
        String::new()
    }
}

/// The rows of one lead's regression, oldest first, all finite and in standard units.
pub(crate) struct RegressionSample {
    /// The lags of each input, most recent first, then any seasonal lags and calendar covariates.
    pub(crate) x: DMatrix<f64>,
    /// The number of leading columns that are lags of the target.
    pub(crate) target_lag_count: usize,
    /// The target of each row.
    pub(crate) y: Vec<f64>,
    /// The target's latest value at each row, whether or not it is an input.
    pub(crate) last_values: Vec<f64>,
    /// The period of each row's latest values. Members of a panel share periods.
    pub(crate) periods: Vec<Period>,
    /// The number of periods from a row to the last step of its target.
    pub(crate) last_step: usize,
    /// The seed for this lead.
    pub(crate) seed: u64,
}

impl RegressionSample {
    /// The sample restricted to the indices `rows`.
    pub(crate) fn select_rows(&self, rows: &[usize]) -> Self {
        let [y, last_values] = [&self.y, &self.last_values]
            .map(|values| rows.iter().map(|&row| values[row]).collect());
        let periods = rows.iter().map(|&row| self.periods[row]).collect();
        Self { x: self.x.select_rows(rows), y, last_values, periods, ..*self }
    }

    /// Interleaves the members' rows, so that a pooled sample is in time order.
    pub(super) fn sort_by_period(mut self) -> Self {
        if self.periods.is_sorted() {
            return self;
        }
        let order = (0..self.y.len()).sorted_by_key(|&row| self.periods[row]).collect_vec();
        // Permutes one column at a time, to avoid a copy of the sample.
        let columns = self.x.as_mut_slice().chunks_mut(order.len());
        for column in columns.chain([&mut self.y[..], &mut self.last_values[..]]) {
            let sorted = order.iter().map(|&row| column[row]).collect_vec();
            column.copy_from_slice(&sorted);
        }
        self.periods.sort_unstable();
        self
    }
}

/// A linear regression and its `detail` text.
pub(super) struct LinearRegression(pub(super) LinearFunction, pub(super) String);

impl FittedRegression for LinearRegression {
    fn predict(&self, row: &[f64]) -> f64 {
        self.0.evaluate_row(row)
    }

    fn count_parameters(&self) -> usize {
        self.0.count_nonzero_slopes() + 1
    }

    fn get_detail(&self) -> String {
        self.1.clone()
    }
}

/// A linear regression with normal errors.
pub(super) struct GaussianRegression {
    linear: LinearRegression,
    deviation: f64,
}

impl GaussianRegression {
    /// The variance of its errors is Akaike's final prediction error, which corrects the mean squared
    /// residual for `slope_count` effective slopes and the intercept.
    pub(super) fn new(
        linear: LinearRegression,
        residual_variance: f64,
        slope_count: f64,
        row_count: usize,
    ) -> Self {
        let share = (slope_count + 1.0) / row_count as f64;
        Self { linear, deviation: (residual_variance * (1.0 + share) / (1.0 - share)).sqrt() }
    }
}

impl FittedRegression for GaussianRegression {
    fn predict(&self, row: &[f64]) -> f64 {
        self.linear.predict(row)
    }

    fn predict_quantiles(&self, row: &[f64]) -> Option<Quantiles> {
        let point = self.predict(row);
        Some(NORMAL_SCORES.map(|score| point + score * self.deviation))
    }

    fn count_parameters(&self) -> usize {
        self.linear.count_parameters()
    }

    fn get_detail(&self) -> String {
        self.linear.get_detail()
    }
}
