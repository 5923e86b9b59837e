//! A random forest on lags and predictors, one for each horizon.

use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::CalendarEncoding;
use crate::models::Strategy;
use crate::models::regression::direct::RegressionSettings;
use crate::models::regression::regressor::{
    FittedRegression, RegressionBytes, RegressionSample, Regressor, WindowSummary,
};
use crate::models::{
    Context, Explain, Fit, FitError, Model, ModelCapabilities, Settings, Training, within,
};
use crate::numerics::statistics::quantiles::{Quantiles, compute_sample_quantiles};
use crate::numerics::trees::{Forest, ForestSettings};

/// The limit on the estimated node count of a forest: about 1.4 GB.
const MAX_NODES: usize = 50_000_000;
/// The headers and smallest allocations of a tree's vectors.
const BYTES_PER_TREE: usize = 200;
/// The default `max_rows` of intraday data.
const INTRADAY_MAX_ROWS: usize = 3_000;
/// The default `max_rows` of a pooled forest, whose rows cost ten times as much as those of boosting.
const POOLED_MAX_ROWS: usize = 10_000;

#[derive(Serialize, Deserialize)]
pub(crate) struct RandomForest {
    #[serde(flatten)]
    pub(super) regression: RegressionSettings,
    pub(super) trees: usize,
    /// Defaults to a third of the columns.
    pub(super) features_per_split: Option<usize>,
    pub(super) min_leaf: usize,
    pub(super) min_parent: usize,
}

impl RandomForest {
    fn get_forest_settings(&self, column_count: usize) -> ForestSettings {
        let Self { trees, min_leaf, min_parent, .. } = *self;
        let features_per_split = self.features_per_split.unwrap_or(column_count / 3);
        ForestSettings { tree_count: trees, features_per_split, min_leaf, min_parent }
    }

    /// A tree has about one node for this many rows.
    fn get_rows_per_node(&self) -> usize {
        self.min_leaf.max(self.min_parent / 3)
    }

    pub(super) fn grow_forest(&self, sample: &RegressionSample) -> Result<Forest, FitError> {
        if self.trees * sample.y.len() / self.get_rows_per_node() > MAX_NODES {
            let advice = "reduce `trees` or increase `min_leaf`";
            return Err(FitError::Failed(format!(
                "the forest would exceed {MAX_NODES} nodes: {advice}"
            )));
        }
        let settings = self.get_forest_settings(sample.x.ncols());
        Ok(Forest::fit_regression(&sample.x, &sample.y, &settings, sample.seed))
    }
}

impl Regressor for RandomForest {
    fn get_calendar_encoding(&self) -> CalendarEncoding {
        CalendarEncoding::Compact
    }

    fn get_window_summary(&self) -> WindowSummary {
        WindowSummary::Full
    }

    fn estimate_bytes(&self, row_count: usize, column_count: usize) -> RegressionBytes {
        let leaf_samples = (self.trees * row_count / self.get_rows_per_node()).min(MAX_NODES);
        let retained = Forest::estimate_bytes(leaf_samples)
            + BYTES_PER_TREE * self.trees
            + size_of::<f64>() * row_count;
        RegressionBytes { working: 2 * size_of::<f64>() * row_count * (column_count + 4), retained }
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        Ok(Box::new(QuantileForest {
            forest: self.grow_forest(sample)?,
            targets: sample.y.clone(),
        }))
    }
}

/// A forest with the targets of its training rows.
struct QuantileForest {
    forest: Forest,
    targets: Vec<f64>,
}

impl FittedRegression for QuantileForest {
    fn predict(&self, row: &[f64]) -> f64 {
        self.forest.predict(&DMatrix::from_row_slice(1, row.len(), row))[0]
    }

    fn predict_quantiles(&self, row: &[f64]) -> Option<Quantiles> {
        let rows = self.forest.sample_training_rows(&DMatrix::from_row_slice(1, row.len(), row));
        let mut sample: Vec<_> = rows.into_iter().map(|index| self.targets[index]).collect();
        Some(compute_sample_quantiles(&mut sample))
    }

    fn predict_rows(&self, x: &DMatrix<f64>) -> Vec<f64> {
        self.forest.predict(x)
    }

    fn count_parameters(&self) -> usize {
        self.forest.count_nodes()
    }
}

impl Model for RandomForest {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.regression.fit(self, training)
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        Some(self)
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.regression.estimate_memory(self, training)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        ModelCapabilities {
            has_distribution: self.regression.strategy == Strategy::Direct,
            ..self.regression.get_capabilities(1.2e-4 * self.trees as f64)
        }
    }
}

impl Settings for RandomForest {
    const EXTRAPOLATES: bool = false;
    const HAS_STRATEGY: bool = true;
    const HAS_CALENDAR: bool = true;
    const OPTIONAL_KEYS: &[&str] = RegressionSettings::OPTIONAL_KEYS;

    fn defaults(context: &Context) -> Self {
        let regression = RegressionSettings::defaults_with_max_rows(context, INTRADAY_MAX_ROWS);
        Self { regression, trees: 300, features_per_split: None, min_leaf: 5, min_parent: 2 }
    }

    fn pooled_defaults(context: &Context) -> Self {
        let regression = RegressionSettings {
            max_rows: Some(POOLED_MAX_ROWS),
            ..RegressionSettings::pooled_defaults(context)
        };
        Self { regression, trees: 50, min_leaf: 20, ..Self::defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("trees", self.trees, 1..=20_000)?;
        within("features_per_split", self.features_per_split.unwrap_or(1), 1..=100_000)?;
        within("min_leaf", self.min_leaf, 1..=100_000)?;
        within("min_parent", self.min_parent, 2..=100_000)?;
        self.regression.prepare()
    }
}
