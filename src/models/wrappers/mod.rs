//! Behaviour that any model can have.
//!
//! A wrapper is a [`Model`] that owns other models. It may change their [`Training`], and maps
//! their [`Forecast`](super::Forecast) back, so they need no code for it. To add one, write its file
//! here, and add its setting to [`WrapperSettings`] and its layer to [`WrapperSettings::wrap`].

mod anchor;
mod lead_plan;
mod per_lead;
#[cfg(test)]
mod tests;
mod transformed;
mod transformed_history;
mod tuned;

pub use anchor::Anchor;
use anchor::AnchoredModel;
use serde::{Deserialize, Serialize};
pub use transformed::TransformedModel;
pub(crate) use tuned::{Candidate, FOLD_COUNT, TunedModel};

use super::{Model, Training};
use crate::data::{CentralStatistic, FitTransform};

/// The settings that select the wrappers of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct WrapperSettings {
    /// When the model is fitted to first differences.
    pub anchor: Anchor,
    /// The study's seasonal period; 1 if there is none.
    pub season: usize,
    /// The transform of the data's own values that the model is fitted on, if it is not the series'.
    #[serde(default)]
    pub fit_transform: Option<FitTransform>,
    /// What the points estimate after `fit_transform` is inverted.
    #[serde(default)]
    pub statistic: CentralStatistic,
}

impl WrapperSettings {
    /// Creates the settings that select no wrapper but `anchor`.
    pub fn from_anchor(anchor: Anchor, season: usize) -> Self {
        Self { anchor, season, fit_transform: None, statistic: CentralStatistic::default() }
    }

    /// Applies the selected wrappers to `model`.
    pub fn wrap(&self, model: Box<dyn Model>) -> Box<dyn Model> {
        let Self { anchor, season, statistic, .. } = *self;
        let inner = match anchor {
            Anchor::None => model,
            anchor => Box::new(AnchoredModel { inner: model, anchor, season }),
        };
        let Some(transform) = self.fit_transform.clone() else { return inner };
        let allows_sums = anchor == Anchor::None;
        Box::new(TransformedModel { inner, transform, statistic, season, allows_sums })
    }

    /// Whether the wrapped model is fitted to the first differences of `training`. The result does
    /// not depend on the leads or the seed.
    pub fn is_differenced(&self, training: &Training<'_>) -> bool {
        self.fit_transform.is_none() && self.anchor.applies_to(training, self.season)
    }
}
