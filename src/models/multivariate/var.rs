//! A vector autoregression by least squares, with its order selected by BIC.

use serde::{Deserialize, Serialize};

use super::panel::{MAX_REGRESSOR_COUNT, Panel};
use super::system::{
    VarSystem, build_capabilities, compute_log_determinant, estimate_memory, factorise_covariance,
    fit_system,
};
use crate::Result;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};

/// The settings of `var`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Var {
    /// A fixed order, which disables the selection.
    lags: Option<usize>,
    max_lags: usize,
}

/// Two rows for each coefficient of an equation, as for `ols`.
fn get_min_rows(panel: &Panel, lag_count: usize) -> usize {
    2 * (panel.count_variables() * lag_count + 1)
}

impl Var {
    /// Returns the order from 1 with the lowest BIC, with every order fitted to the same periods.
    fn select_order(&self, panel: &Panel) -> Result<usize, FitError> {
        let count = panel.count_variables();
        let orders = 1..=self.max_lags.min(MAX_REGRESSOR_COUNT / count);
        let is_estimable =
            |&order: &usize| panel.list_target_periods(order).len() >= get_min_rows(panel, order);
        let max_order = orders.take_while(is_estimable).last().unwrap_or(1);
        let sample = panel.build_sample(max_order, get_min_rows(panel, max_order))?;
        let row_count = sample.y.nrows() as f64;
        let transposed = sample.x.transpose() / row_count;
        // The leading rows of the orthogonalised covariances belong to the lower orders.
        let mut explained = &transposed * &sample.y;
        let factor = factorise_covariance(&transposed * &sample.x)?;
        factor.l_dirty().solve_lower_triangular_mut(&mut explained);
        let (mut covariance, mut best) =
            (sample.y.tr_mul(&sample.y) / row_count, (1, f64::INFINITY));
        for order in 1..=max_order {
            let block = explained.rows((order - 1) * count, count);
            covariance -= block.tr_mul(&block);
            // After an exact fit, only rounding error remains.
            let Ok(log_determinant) = compute_log_determinant(covariance.clone()) else { break };
            let bic = row_count * log_determinant + (order * count * count) as f64 * row_count.ln();
            if bic < best.1 {
                best = (order, bic);
            }
        }
        Ok(best.0)
    }

    fn estimate_system(&self, panel: &Panel) -> Result<VarSystem, FitError> {
        let order = self.lags.map_or_else(|| self.select_order(panel), Ok)?;
        let sample = panel.build_sample(order, get_min_rows(panel, order))?;
        let (x, y) = (&sample.x, &sample.y);
        let transposed = x.transpose() / x.nrows() as f64;
        let slopes = factorise_covariance(&transposed * x)?.solve(&(&transposed * y));
        let residuals = y - x * &slopes;
        let covariance = residuals.tr_mul(&residuals) / (x.nrows() - x.ncols() - 1) as f64;
        Ok(VarSystem::new(&sample, slopes, covariance, format!("VAR({order})")))
    }
}

impl Model for Var {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        fit_system(training, |panel| self.estimate_system(panel))
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        estimate_memory(training, self.lags.unwrap_or(self.max_lags))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(1e-3)
    }
}

impl Settings for Var {
    fn defaults(context: &Context) -> Self {
        Self { lags: None, max_lags: context.lags() }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("lags", self.lags.unwrap_or(1), 1..=100)?;
        within("max_lags", self.max_lags, 1..=100)
    }
}
