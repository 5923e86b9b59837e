//! Forecasts several leads with a model that requires a separate fit for each.

use itertools::Itertools;

use crate::data::{History, Lead};
use crate::models::{
    Distribution, DistributionRequest, Fit, FitError, Fitted, Forecast, Model, Training, Workspace,
};

/// Fits `model` to `training`: once for each lead if it
/// [requires that](crate::models::ModelCapabilities::fit_per_horizon), and otherwise once.
pub(super) fn fit_all_leads<'m>(
    model: &'m dyn Model,
    training: &Training<'_>,
    workspace: &mut Workspace,
) -> Fit<'m> {
    if training.leads.len() == 1 || !model.get_capabilities().fit_per_horizon {
        return model.fit_with_workspace(training, workspace);
    }
    let fit_lead =
        |leads| model.fit_with_workspace(&Training { leads, ..training.clone() }, workspace);
    Ok(Box::new(PerLeadFits(training.leads.chunks(1).map(fit_lead).try_collect()?)))
}

/// One fit for each lead of the training.
struct PerLeadFits<'a>(Vec<Box<dyn Fitted + 'a>>);

impl Fitted for PerLeadFits<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    /// Separate fits have no joint distribution, so the result has marginals at most.
    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let forecast_lead = |(fitted, lead): (&dyn Fitted, &[Lead])| {
            let forecast = fitted.make_forecast(history, lead, request)?;
            forecast.validate(&[lead[0].last_step]).map(|()| forecast)
        };
        let pairs = self.0.iter().map(AsRef::as_ref).zip(leads.chunks(1));
        let forecasts: Vec<_> = pairs.map(forecast_lead).try_collect()?;
        let quantiles: Option<Vec<_>> =
            forecasts.iter().map(|forecast| forecast.list_quantiles()?.pop()).collect();
        Ok(Forecast {
            points: forecasts.iter().map(|forecast| forecast.points[0]).collect(),
            distribution: quantiles.as_deref().map(Distribution::from_quantiles),
        })
    }

    fn is_divergence_checked(&self) -> bool {
        self.0.iter().any(|fitted| fitted.is_divergence_checked())
    }

    fn get_detail(&self) -> String {
        self.0.last().map(|fitted| fitted.get_detail()).unwrap_or_default()
    }

    fn count_parameters(&self) -> usize {
        self.0.iter().map(|fitted| fitted.count_parameters()).sum()
    }
}
