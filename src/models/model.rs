//! The interface between the engine and a forecasting method.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::explanation::Explain;
use super::fitted::Fit;
use super::training::Training;
use super::workspace::Workspace;

/// A forecasting method with its settings.
///
/// A fit must be a pure function of the settings and its [`Training`]: the engine reuses a stored
/// forecast whenever those are unchanged.
pub trait Model: Send + Sync {
    /// Estimates the parameters from `training`.
    ///
    /// # Errors
    /// A [`FitError`](super::FitError), which the engine stores as a skipped or failed row.
    fn fit(&self, training: &Training<'_>) -> Fit<'_>;

    /// Equivalent to [`fit`](Self::fit), bit for bit. The engine calls this method; override it to
    /// reuse a buffer from the worker's previous fit.
    ///
    /// # Errors
    /// The same as [`fit`](Self::fit).
    fn fit_with_workspace(&self, training: &Training<'_>, _workspace: &mut Workspace) -> Fit<'_> {
        self.fit(training)
    }

    /// The inputs that the model supports, and its cost.
    fn get_capabilities(&self) -> ModelCapabilities {
        ModelCapabilities::default()
    }

    /// An upper bound on the peak bytes of fitting to `training`, over all of its leads. The engine
    /// delays a fit until that much memory is free, and fails one that exceeds the total.
    fn estimate_memory(&self, _training: &Training<'_>) -> usize {
        0
    }

    /// The implementation of `graveyard explain` for this model, if there is one.
    fn explainer(&self) -> Option<&dyn Explain> {
        None
    }

    /// The files whose contents the forecasts depend on. Changing one invalidates the stored fits.
    fn list_files(&self) -> Vec<PathBuf> {
        Vec::new()
    }
}

/// The inputs that a model supports, and hints for scheduling its fits.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelCapabilities {
    /// Whether it accepts predictors.
    pub takes_predictors: bool,
    /// Whether it takes only the `known` ones of the study's predictors, unless it lists its own.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub inherits_only_known: bool,
    /// Whether one fit can span several series.
    pub pools: bool,
    /// Whether each series' forecast depends on the latest values of the others in its pool. Such a
    /// model is pooled unless it has predictors, and a pooled fit serves only its own origin.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_multivariate: bool,
    /// Whether a pooled fit receives [`History::statics`](crate::data::History::statics).
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub takes_statics: bool,
    /// Whether it uses the study's validation periods. Other models are fitted without them.
    pub validates: bool,
    /// Whether each horizon requires a separate fit.
    pub fit_per_horizon: bool,
    /// Whether [`Fitted::make_forecast`](super::Fitted::make_forecast) returns a distribution. The
    /// engine requests one only then.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub has_distribution: bool,
    /// Whether it receives [`History::statuses`](crate::data::History::statuses), to treat gaps as
    /// missing. Other models see only the filled values.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub skips_gaps: bool,
    /// Whether it receives [`Predictor::known_values`](crate::data::Predictor::known_values), so
    /// that one fit serves every horizon. Other models are fitted once for each horizon, to known
    /// predictors that are shifted by it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub reads_known_future: bool,
    /// The number of fits, preferably from one origin, that the engine starts with one [`Workspace`]
    /// before any of them forecasts. The model can then compute them together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub batch_size: Option<usize>,
    /// The preferred minimum number of consecutive fits on one worker, which share a [`Workspace`].
    #[serde(rename = "batch")]
    pub min_fits_per_job: usize,
    /// The approximate CPU seconds of a fit to 800 values. It orders the jobs, and gives the
    /// initial estimate of the remaining time.
    pub seconds: f64,
}

impl Default for ModelCapabilities {
    fn default() -> Self {
        Self {
            takes_predictors: false,
            inherits_only_known: false,
            pools: false,
            is_multivariate: false,
            takes_statics: false,
            validates: false,
            fit_per_horizon: false,
            has_distribution: false,
            skips_gaps: false,
            reads_known_future: false,
            batch_size: None,
            min_fits_per_job: 1,
            seconds: 0.05,
        }
    }
}
