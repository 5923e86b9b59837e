//! The elastic net on lags and predictors, with the penalty selected on expanding folds.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::direct::RegressionSettings;
use super::regressor::{
    FittedRegression, LinearRegression, RegressionBytes, RegressionSample, Regressor,
};
use crate::Result;
use crate::data::Period;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};
use crate::numerics::optimisation::elastic_net::{
    PenaltyGrid, ValidationFold, fit_cross_validated,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct ElasticNet {
    #[serde(flatten)]
    regression: RegressionSettings,
    /// The weight of the L1 term in the penalty; 1 is the lasso.
    l1_ratio: f64,
    /// The number of penalties in the grid.
    penalties: usize,
    /// The ratio of the smallest penalty to the largest.
    smallest_penalty: f64,
    /// The number of cross-validation folds.
    folds: usize,
}

impl Regressor for ElasticNet {
    fn estimate_bytes(&self, row_count: usize, column_count: usize) -> RegressionBytes {
        let cells =
            4 * column_count * column_count + (row_count + 2 * column_count) * self.penalties;
        RegressionBytes { working: size_of::<f64>() * cells, retained: 0 }
    }

    fn get_min_rows(&self, _: usize) -> usize {
        2 * (self.folds + 1)
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        let folds = build_expanding_folds(&sample.periods, self.folds, sample.last_step - 1);
        if folds.is_empty() {
            return Err(FitError::Skipped("too few periods to choose the penalty".into()));
        }
        let grid = PenaltyGrid {
            l1_ratio: self.l1_ratio,
            penalty_count: self.penalties,
            min_penalty_ratio: self.smallest_penalty,
        };
        let (linear, penalty) = fit_cross_validated(&sample.x, &sample.y, grid, &folds);
        let detail = format!("penalty {penalty:.2e}, {} inputs", linear.count_nonzero_slopes());
        Ok(Box::new(LinearRegression(linear, detail)))
    }
}

/// Splits the sorted `periods` into `fold_count + 1` blocks. Each block but the first is the test
/// set of a fold. Its training set is the earlier periods except the last `gap`, whose targets were
/// not yet observed. Folds with fewer than two training periods are omitted.
pub(super) fn build_expanding_folds(
    periods: &[Period],
    fold_count: usize,
    gap: usize,
) -> Vec<ValidationFold> {
    let starts = (0..periods.len()).filter(|&row| row == 0 || periods[row] != periods[row - 1]);
    let starts = starts.chain([periods.len()]).collect_vec();
    let period_count = starts.len() - 1;
    let block_size = period_count / (fold_count + 1);
    let build_fold = |blocks_from_end: usize| {
        let test_start = period_count - blocks_from_end * block_size;
        let test_rows = starts[test_start]..starts[test_start + block_size];
        (block_size > 0 && test_start >= gap + 2)
            .then(|| ValidationFold { training_row_count: starts[test_start - gap], test_rows })
    };
    (1..=fold_count).rev().filter_map(build_fold).collect()
}

impl Model for ElasticNet {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.regression.fit(self, training)
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.regression.estimate_memory(self, training)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.regression.get_capabilities(5e-4)
    }
}

impl Settings for ElasticNet {
    const VERSION: u32 = 2;
    const HAS_STRATEGY: bool = true;
    const HAS_CALENDAR: bool = true;
    const OPTIONAL_KEYS: &[&str] = RegressionSettings::OPTIONAL_KEYS;

    fn defaults(context: &Context) -> Self {
        let regression = RegressionSettings::defaults(context);
        Self { regression, l1_ratio: 0.5, penalties: 20, smallest_penalty: 1e-3, folds: 3 }
    }

    fn pooled_defaults(context: &Context) -> Self {
        Self { regression: RegressionSettings::pooled_defaults(context), ..Self::defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("l1_ratio", self.l1_ratio, 0.001..=1.0)?;
        within("penalties", self.penalties, 2..=1_000)?;
        within("smallest_penalty", self.smallest_penalty, 1e-8..1.0)?;
        within("folds", self.folds, 1..=100)?;
        self.regression.prepare()
    }
}
