//! Adds a model to graveyard, and runs a study with it.
//!
//! `cargo run --release --example own_model [RUN]`, then `graveyard analyse own_model`.

use graveyard::Result;
use graveyard::backtest::Backtest;
use graveyard::data::{History, Lead};
use graveyard::models::{
    Catalogue, Context, Family, Fit, FitError, Fitted, Model, Settings, Training, within,
};
use graveyard::study::{Overrides, Source};
use serde::{Deserialize, Serialize};

const STUDY: &str = r#"
models = ["naive", "median", { name = "short_median", kind = "median", window = 3 }]
series = ["UNRATE", "INDPRO"]

[data]
path = "bundled:fred-md"
"#;

/// The median of the latest values. Its fields are its settings in a study file.
#[derive(Serialize, Deserialize)]
struct Median {
    window: usize,
}

impl Settings for Median {
    // Raise this when the code changes a forecast, or the stored ones are reused.
    const VERSION: u32 = 1;

    fn defaults(context: &Context) -> Self {
        Self { window: context.lags() }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("window", self.window, 1..=1000)
    }
}

impl Model for Median {
    /// `training` holds the history up to one origin, and nothing later.
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        // A shorter history is stored as skipped.
        let values = training.values(self.window)?;
        let mut latest = values[values.len() - self.window..].to_vec();
        latest.sort_by(f64::total_cmp);
        Ok(Box::new(Level(latest[(self.window - 1) / 2].midpoint(latest[self.window / 2]))))
    }
}

/// What the fit estimated.
struct Level(f64);

impl Fitted for Level {
    fn forecast(&self, _: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let path = vec![self.0; Lead::reach(leads)];
        Ok(Lead::read_off(leads, &path))
    }
}

fn main() -> Result<()> {
    let catalogue = Catalogue::default().with::<Median>("median", Family::Classical);
    let source = Source::from_toml("own_model", STUDY);
    let (study, data) = source.load(&Overrides::default(), &catalogue)?;
    let folder = std::env::args().nth(1).unwrap_or_else(|| "artifacts/runs/own_model".into());
    let backtest = Backtest { catalogue, ..Backtest::default() };
    let (run, tally) = backtest.run(study, &data, folder, |_event| {})?;
    println!("{} forecasts are in {}", tally.total().stored(), run.forecasts_path().display());
    Ok(())
}
