//! Forecasts that were made elsewhere, looked up by series, origin and target.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::data::{ForecastFile, History, ImportedForecasts, Lead, Period};
use crate::models::{
    Context, Distribution, DistributionRequest, Fit, FitError, Fitted, Forecast, Model,
    ModelCapabilities, Settings, Training,
};
use crate::{Error, Result};

#[derive(Default, Serialize, Deserialize)]
pub(crate) struct Imported {
    #[serde(flatten)]
    file: ForecastFile,
    #[serde(skip)]
    forecasts: ImportedForecasts,
}

impl Settings for Imported {
    fn defaults(_: &Context) -> Self {
        Self::default()
    }

    fn prepare(&mut self, context: &Context) -> Result<()> {
        if self.file.path.as_os_str().is_empty() {
            return Err(Error::input("an imported model needs the `path` of its forecasts"));
        }
        self.file.path = context.directory.join(&self.file.path).components().collect();
        self.forecasts = self.file.read_forecasts(context.frequency, context.has_nowcast)?;
        Ok(())
    }
}

impl Model for Imported {
    fn fit(&self, _: &Training<'_>) -> Fit<'_> {
        Ok(Box::new(&self.forecasts))
    }

    /// One fit per horizon, so that a horizon that the file lacks does not skip the others.
    fn get_capabilities(&self) -> ModelCapabilities {
        let has_distribution = !self.forecasts.probabilities.is_empty();
        ModelCapabilities {
            has_distribution,
            fit_per_horizon: true,
            seconds: 1e-6,
            ..ModelCapabilities::default()
        }
    }

    fn list_files(&self) -> Vec<PathBuf> {
        vec![self.file.path.clone()]
    }
}

impl Fitted for &ImportedForecasts {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let build_skip = |scope| FitError::Skipped(format!("the file has no forecast {scope}"));
        let forecasts = self
            .by_series
            .get(&history.series.to_lowercase())
            .ok_or_else(|| build_skip("of this series"))?;
        let look_up_lead = |lead: &Lead| {
            let target = history.start + (history.values.len() - 1 + lead.last_step) as Period;
            let forecast = forecasts.get(&(history.origin, target));
            forecast.ok_or_else(|| build_skip("for this origin and horizon"))
        };
        let forecasts = leads.iter().map(look_up_lead).collect::<Result<Vec<_>, FitError>>()?;
        let build_row = |(index, &probability): (usize, &f64)| {
            (probability, forecasts.iter().map(|forecast| forecast.quantiles[index]).collect())
        };
        // A column is omitted where its cells are empty, so the others can still be used.
        let rows = self.probabilities.iter().enumerate().map(build_row);
        let rows: Vec<(f64, Vec<f64>)> =
            rows.filter(|(_, row): &(f64, Vec<f64>)| row.iter().all(|it| it.is_finite())).collect();
        let has_distribution = request != DistributionRequest::Points && rows.len() > 1;
        Ok(Forecast {
            points: forecasts.iter().map(|forecast| forecast.prediction).collect(),
            distribution: has_distribution.then_some(Distribution::Quantiles(rows)),
        })
    }
}
