//! LightGBM-style boosting on lags and predictors, once for each horizon.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::CalendarEncoding;
use crate::models::regression::direct::RegressionSettings;
use crate::models::regression::regressor::{
    FittedRegression, RegressionBytes, RegressionSample, Regressor, WindowSummary,
};
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};
use crate::numerics::trees::{BoostedTrees, BoostingSettings, MAX_LEAVES};

/// The limit on columns times leaves: 1 GB of histograms.
const MAX_HISTOGRAMS: usize = 500_000;
const BYTES_PER_HISTOGRAM: usize = 2048;
/// A leaf and a split, with their values and their vectors' spare capacity.
const BYTES_PER_LEAF: usize = 72;
/// The default `max_rows` of intraday data.
const INTRADAY_MAX_ROWS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct Gbm {
    #[serde(flatten)]
    regression: RegressionSettings,
    rounds: usize,
    learning_rate: f64,
    leaves: usize,
    min_leaf: usize,
}

impl Regressor for Gbm {
    /// A bin ends at the mean, so a flag's forecast that is just above it would be taken for a 1.
    fn needs_rounded_lags(&self) -> bool {
        true
    }

    fn get_calendar_encoding(&self) -> CalendarEncoding {
        CalendarEncoding::Compact
    }

    fn get_window_summary(&self) -> WindowSummary {
        WindowSummary::Full
    }

    fn estimate_bytes(&self, row_count: usize, column_count: usize) -> RegressionBytes {
        let histogram_bytes =
            BYTES_PER_HISTOGRAM * (column_count * self.leaves).min(MAX_HISTOGRAMS);
        // The constant covers the headers and smallest allocations of a tree's vectors.
        let tree_bytes = 128 + BYTES_PER_LEAF * self.leaves.min(row_count / self.min_leaf);
        let working = histogram_bytes + 2 * size_of::<f64>() * row_count * (column_count + 4);
        RegressionBytes { working, retained: self.rounds * tree_bytes }
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        let Self { rounds, learning_rate, leaves, min_leaf, .. } = *self;
        if sample.x.ncols() * leaves > MAX_HISTOGRAMS {
            return Err(FitError::Failed(format!(
                "`leaves` ({leaves}) times the number of lagged inputs exceeds {MAX_HISTOGRAMS}: \
                 reduce `leaves` or `lags`"
            )));
        }
        let settings =
            BoostingSettings { round_count: rounds, learning_rate, max_leaves: leaves, min_leaf };
        Ok(Box::new(BoostedTrees::fit(&sample.x, &sample.y, &settings)))
    }
}

impl FittedRegression for BoostedTrees {
    fn predict(&self, row: &[f64]) -> f64 {
        self.predict(&DMatrix::from_row_slice(1, row.len(), row))[0]
    }

    fn predict_rows(&self, x: &DMatrix<f64>) -> Vec<f64> {
        self.predict(x)
    }

    fn count_parameters(&self) -> usize {
        self.count_nodes() + 1
    }

    fn get_detail(&self) -> String {
        if self.count_nodes() == 0 { "no split, so the mean".into() } else { String::new() }
    }
}

impl Model for Gbm {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.regression.fit(self, training)
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.regression.estimate_memory(self, training)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.regression.get_capabilities(3.5e-6 * (self.rounds * self.leaves) as f64)
    }
}

impl Settings for Gbm {
    const EXTRAPOLATES: bool = false;
    const HAS_STRATEGY: bool = true;
    const HAS_CALENDAR: bool = true;
    const OPTIONAL_KEYS: &[&str] = RegressionSettings::OPTIONAL_KEYS;

    fn defaults(context: &Context) -> Self {
        let regression = RegressionSettings::defaults_with_max_rows(context, INTRADAY_MAX_ROWS);
        Self { regression, rounds: 300, learning_rate: 0.05, leaves: 15, min_leaf: 20 }
    }

    fn pooled_defaults(context: &Context) -> Self {
        let regression = RegressionSettings::pooled_defaults(context);
        Self { regression, rounds: 200, min_leaf: 50, ..Self::defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("rounds", self.rounds, 1..=20_000)?;
        within("learning_rate", self.learning_rate, 1e-6..=1.0)?;
        within("leaves", self.leaves, 2..=MAX_LEAVES)?;
        within("min_leaf", self.min_leaf, 1..=100_000)?;
        self.regression.prepare()
    }
}
