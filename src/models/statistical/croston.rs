//! Croston's (1972) method for intermittent demand, with the correction of Syntetos and Boylan (2005).

use serde::{Deserialize, Serialize};

use super::demand::{build_demand_fit, iter_sizes, smooth_values};
use super::path::build_capabilities;
use crate::Result;
use crate::models::{Context, Fit, Model, ModelCapabilities, Settings, Training, within};

/// The settings of `croston`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Croston {
    /// The smoothing weight of both the sizes and the intervals.
    alpha: f64,
    /// Whether to multiply by 1 − α/2, which removes most of the bias of a ratio of estimates.
    bias_correction: bool,
}

impl Croston {
    /// The smoothed size of a demand over the smoothed interval between demands.
    fn compute_rate(&self, values: &[f64]) -> f64 {
        let runs = values.split_inclusive(|&value| value != 0.0);
        let intervals = runs.filter(|run| run[run.len() - 1] != 0.0).map(|run| run.len() as f64);
        let Some(interval) = smooth_values(intervals, self.alpha) else { return 0.0 };
        let size = smooth_values(iter_sizes(values), self.alpha).unwrap_or(0.0);
        size / interval * if self.bias_correction { 1.0 - self.alpha / 2.0 } else { 1.0 }
    }
}

impl Model for Croston {
    fn fit(&self, _: &Training<'_>) -> Fit<'_> {
        let detail = if self.bias_correction { "Croston (SBA)" } else { "Croston" };
        build_demand_fit(detail, |values| self.compute_rate(values))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(5e-6)
    }
}

impl Settings for Croston {
    fn defaults(_: &Context) -> Self {
        Self { alpha: 0.1, bias_correction: true }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("alpha", self.alpha, 0.0..=1.0)
    }
}
