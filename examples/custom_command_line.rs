//! The whole `graveyard` command line, with one more kind of model.
//!
//! ```text
//! cargo run --release --example custom_command_line -- backtest examples/shop.csv --models mean_reversion
//! cargo run --release --example custom_command_line -- forecast --models mean_reversion
//! ```

use std::iter::successors;
use std::process::ExitCode;

use graveyard::Result;
use graveyard::data::{History, Lead};
use graveyard::models::{
    Catalogue, Context, Explain, Explanation, ExplanationRequest, Family, Fit, FitError, Fitted,
    Model, Settings, Training, within,
};
use serde::{Deserialize, Serialize};
use serde_json::json;

/// Moves from the last value towards the historical mean. Its fields are its settings.
#[derive(Serialize, Deserialize)]
struct MeanReversion {
    /// The share of the distance from the mean that remains after each period.
    persistence: f64,
}

impl Settings for MeanReversion {
    fn defaults(_: &Context) -> Self {
        Self { persistence: 0.8 }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("persistence", self.persistence, 0.0..=1.0)
    }
}

impl MeanReversion {
    fn estimate_recursion(&self, training: &Training<'_>) -> Result<Recursion, FitError> {
        let values = training.values(2)?;
        let mean = values.iter().sum::<f64>() / values.len() as f64;
        Ok(Recursion { intercept: (1.0 - self.persistence) * mean, slope: self.persistence })
    }
}

impl Model for MeanReversion {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        Ok(Box::new(self.estimate_recursion(training)?))
    }

    // Only `explain` needs this method and the `Explain` trait.
    fn explainer(&self) -> Option<&dyn Explain> {
        Some(self)
    }
}

impl Explain for MeanReversion {
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        let Recursion { intercept, slope } = self.estimate_recursion(&request.full_sample)?;
        let mut explanation = Explanation::default();
        for (input, coefficient) in [("intercept", intercept), ("last value", slope)] {
            // Every model that writes to a table uses the same columns.
            let row = json!({
                "period": "all", "input": input, "lag": null,
                "coefficient": coefficient, "t_white": null, "t_driscoll_kraay": null,
            });
            explanation.add_row("ols_coefficients", row);
        }
        Ok(explanation)
    }
}

/// The next value is `intercept + slope * value`.
struct Recursion {
    intercept: f64,
    slope: f64,
}

impl Fitted for Recursion {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let advance = |value: &f64| Some(self.intercept + self.slope * value);
        let path = successors(history.values.last().copied(), advance).skip(1);
        Ok(Lead::read_off(leads, &path.take(Lead::reach(leads)).collect::<Vec<_>>()))
    }
}

fn main() -> ExitCode {
    let catalogue = Catalogue::default().with::<MeanReversion>("mean_reversion", Family::Classical);
    graveyard::cli::run_command_line(catalogue)
}
