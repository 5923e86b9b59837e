//! The accumulated random walk: a sum or mean of the next h values is that of the last h.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::errors::estimate_deviation;
use super::{build_capabilities, compute_latest_mean};
use crate::data::{History, Lead};
use crate::models::{
    Context, Distribution, DistributionRequest, Fit, FitError, Fitted, Forecast, Model,
    ModelCapabilities, Settings, Training,
};

#[derive(Serialize, Deserialize)]
pub(crate) struct AccumulatedNaive {}

fn count_steps(lead: Lead) -> usize {
    lead.last_step + 1 - lead.first_step
}

/// The ratio of the value of `lead` to the mean of its steps.
fn get_multiplier(lead: Lead) -> f64 {
    if lead.is_averaged { 1.0 } else { count_steps(lead) as f64 }
}

impl Fitted for AccumulatedNaive {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let forecast_lead = |&lead: &Lead| {
            let window = count_steps(lead).min(history.values.len());
            get_multiplier(lead) * compute_latest_mean(history, window)
        };
        Ok(leads.iter().map(forecast_lead).collect())
    }

    /// The rule is optimal for no simple process, so its variances are those of its past errors.
    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let points = self.forecast(history, leads)?;
        if request == DistributionRequest::Points {
            return Ok(Forecast::from_points(points));
        }
        let values = history.values;
        let partial_sums = values.iter().scan(0.0, |sum, value| {
            *sum += value - values[0];
            Some(*sum)
        });
        let sums = [0.0].into_iter().chain(partial_sums).collect_vec();
        let estimate_lead_deviation = |&lead: &Lead| {
            let count = count_steps(lead);
            let compute_mean_before = |end: usize| (sums[end] - sums[end - count]) / count as f64;
            let errors = (count..sums.len().saturating_sub(lead.last_step))
                .map(|end| compute_mean_before(end + lead.last_step) - compute_mean_before(end));
            Some(get_multiplier(lead) * estimate_deviation(errors, 0)?.0)
        };
        let deviations: Option<Vec<f64>> = leads.iter().map(estimate_lead_deviation).collect();
        Ok(Forecast { points, distribution: deviations.map(Distribution::Normal) })
    }
}

impl Model for AccumulatedNaive {
    fn fit(&self, _: &Training<'_>) -> Fit<'_> {
        Ok(Box::new(Self {}))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(true)
    }
}

impl Settings for AccumulatedNaive {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}
