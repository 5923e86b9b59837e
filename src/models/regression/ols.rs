//! Ordinary least squares on lags and predictors, one regression for each horizon.

use serde::{Deserialize, Serialize};

use super::direct::RegressionSettings;
use super::regressor::{FittedRegression, LinearRegression, RegressionSample, Regressor};
use crate::Result;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training};
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, iter_columns, solve_least_squares,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct Ols {
    #[serde(flatten)]
    regression: RegressionSettings,
}

/// Least squares on every column of a sample.
pub(super) struct LeastSquares;

impl Regressor for LeastSquares {
    fn get_min_rows(&self, column_count: usize) -> usize {
        // The variance of a forecast grows without bound as the rows approach the coefficients.
        2 * (column_count + 1)
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        let linear = solve_least_squares(&CrossProducts::from_columns(
            iter_columns(&sample.x).chain([&sample.y[..]]),
        ));
        let detail = match sample.x.ncols() - linear.count_nonzero_slopes() {
            0 => String::new(),
            dropped_count => format!("{dropped_count} collinear left out"),
        };
        Ok(Box::new(LinearRegression(linear, detail)))
    }
}

impl Model for Ols {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.regression.fit(&LeastSquares, training)
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.regression.estimate_memory(&LeastSquares, training)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.regression.get_capabilities(1e-4)
    }
}

impl Settings for Ols {
    const VERSION: u32 = 2;
    const HAS_STRATEGY: bool = true;
    const HAS_CALENDAR: bool = true;
    const OPTIONAL_KEYS: &[&str] = RegressionSettings::OPTIONAL_KEYS;

    fn defaults(context: &Context) -> Self {
        Self { regression: RegressionSettings::defaults(context) }
    }

    fn pooled_defaults(context: &Context) -> Self {
        Self { regression: RegressionSettings::pooled_defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.regression.prepare()
    }
}
