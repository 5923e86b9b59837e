//! The method of Teunter, Syntetos and Babai (2011) for intermittent demand.

use serde::{Deserialize, Serialize};

use super::demand::{build_demand_fit, iter_sizes, smooth_values};
use super::path::build_capabilities;
use crate::Result;
use crate::models::{Context, Fit, Model, ModelCapabilities, Settings, Training, within};

/// The settings of `tsb`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Tsb {
    /// The smoothing weight of the sizes.
    alpha: f64,
    /// The smoothing weight of the probability of a demand.
    beta: f64,
}

impl Tsb {
    /// The smoothed size of a demand times its smoothed probability, which every period updates.
    fn compute_rate(&self, values: &[f64]) -> f64 {
        let indicators = values.iter().map(|&value| f64::from(value != 0.0));
        smooth_values(indicators, self.beta).unwrap_or(0.0)
            * smooth_values(iter_sizes(values), self.alpha).unwrap_or(0.0)
    }
}

impl Model for Tsb {
    fn fit(&self, _: &Training<'_>) -> Fit<'_> {
        build_demand_fit("TSB", |values| self.compute_rate(values))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(5e-6)
    }
}

impl Settings for Tsb {
    fn defaults(_: &Context) -> Self {
        Self { alpha: 0.1, beta: 0.1 }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("alpha", self.alpha, 0.0..=1.0)?;
        within("beta", self.beta, 0.0..=1.0)
    }
}
