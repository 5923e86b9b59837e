//! The interface through which a model describes what it has estimated.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::fit_error::FitError;
use super::training::Training;
use crate::data::Period;

/// The names of all tables that an explainer may write.
pub(crate) const EXPLANATION_TABLES: &[&str] = &[
    "forest_fit",
    "forest_trees",
    "forest_importance",
    "forest_effects",
    "ols_coefficients",
    "network_fit",
    "network_curve",
    "network_inputs",
    "network_gradients",
    "network_lags",
    "network_effects",
    "network_components",
];

/// A model that supports `graveyard explain`.
pub trait Explain: Sync {
    /// Computes the table rows for one target and horizon.
    ///
    /// # Errors
    /// If the model cannot be fitted to the request's histories.
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError>;
}

/// One target, or one pooled panel, at one horizon.
pub struct ExplanationRequest<'a> {
    /// The training of the backtest's last fit at this horizon. Refitting reproduces its bits.
    pub last_fit: Training<'a>,
    /// The index in `last_fit.leads` of the lead to explain.
    pub lead_index: usize,
    /// The same members through the end of the sample, with that one lead and no validation
    /// periods. A rolling window does not apply, so they may start before those of `last_fit`.
    pub full_sample: Training<'a>,
    /// The study's `[explain]` settings.
    pub variants: &'a ExplanationVariants,
}

impl ExplanationRequest<'_> {
    /// Calls `explainer`, unless the target is constant over the full sample.
    pub(crate) fn submit_to(&self, explainer: &dyn Explain) -> Result<Explanation, FitError> {
        if self.full_sample.fit_constant().is_some() {
            return Err(FitError::Skipped("the target never varies".into()));
        }
        explainer.explain(self)
    }
}

/// The settings and samples that an explanation evaluates besides the model's own.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ExplanationVariants {
    /// Additional numbers of trees in a forest.
    pub trees: Vec<usize>,
    /// Additional values of the minimum row count of a node that may be split.
    pub min_parent: Vec<usize>,
    /// Sub-periods to explain separately.
    pub periods: Vec<SubPeriod>,
}

/// An inclusive range of target periods.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SubPeriod {
    /// Its name in tables.
    pub name: String,
    /// The first period.
    pub from: Period,
    /// The last period.
    pub to: Period,
}

/// Table rows. `graveyard explain` prefixes each with the model, series and horizon.
#[derive(Clone, Debug, Default)]
pub struct Explanation {
    /// Each row, with the name of its table.
    pub rows: Vec<(&'static str, Value)>,
}

impl Explanation {
    /// Adds `row`, a struct of scalar fields, to the `forest_*`, `network_*` or `ols_coefficients`
    /// table named `table`.
    pub fn add_row(&mut self, table: &'static str, row: impl Serialize) {
        self.rows.push((table, serde_json::json!(row)));
    }
}
