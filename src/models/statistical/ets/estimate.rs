//! Estimation and forecasting for a given form.

use super::form::{ErrorComponent, EtsForm, SeasonalComponent};
use super::parameters::{estimate_initial_states, list_smoothing_bounds};
use super::smoothing::EtsFilter;
use crate::models::FitError;
use crate::models::statistical::gaps::{fit_scaler, impute_gaps, is_positive, iter_observed};
use crate::models::statistical::path::{PathForecast, PathModel, PathRequest};
use crate::numerics::optimisation::levenberg_marquardt::minimise_variance;
use crate::numerics::optimisation::likelihood::{
    Residuals, compute_aicc_penalty, compute_deviance,
};
use crate::numerics::statistics::moments::{Scaler, compute_mean};

/// A series in units where the initial states are of about unit size.
pub(super) struct EtsSample {
    values: Vec<f64>,
    /// `values` without gaps, for the initial states that the optimiser starts from.
    imputed: Vec<f64>,
    scaler: Scaler,
    /// Added to the deviance of the scaled residuals to give that of the data.
    deviance_offset: f64,
}

/// A form with its parameters.
pub(super) struct EtsEstimate {
    pub(super) form: EtsForm,
    pub(super) parameters: Vec<f64>,
    /// Converts the data to the units of the parameters.
    pub(super) scaler: Scaler,
    pub(super) aicc: f64,
}

impl EtsSample {
    /// The sample for the forms with this `error`; `None` if it is multiplicative and a value is
    /// not positive.
    pub(super) fn new(series: &[f64], error: ErrorComponent, season: usize) -> Option<Self> {
        let values: &[f64] = &iter_observed(series).collect::<Vec<_>>();
        let (scaler, log_jacobian) = match error {
            ErrorComponent::Additive => {
                let scaler = fit_scaler(values);
                (scaler, values.len() as f64 * scaler.deviation.ln())
            }
            ErrorComponent::Multiplicative => {
                is_positive(values).then_some(())?;
                let initial_mean = compute_mean(&values[..values.len().min(10)]);
                (Scaler { mean: 0.0, deviation: initial_mean }, values.iter().map(|y| y.ln()).sum())
            }
        };
        let values: Vec<f64> = series.iter().map(|&y| scaler.standardise(y)).collect();
        let imputed = impute_gaps(&values, season).into_owned();
        Some(Self { values, imputed, scaler, deviance_offset: 2.0 * log_jacobian })
    }

    /// The maximum-likelihood estimate of `form`.
    pub(super) fn estimate_form(&self, form: EtsForm) -> Option<EtsEstimate> {
        let model = EtsFilter::new(form, &self.values);
        let (bounds, weights): (Vec<_>, Vec<_>) = list_smoothing_bounds(form).into_iter().unzip();
        let minimise_from = |weights: &[f64], has_slope| {
            let start =
                [weights, &estimate_initial_states(form, &self.imputed, has_slope)].concat();
            minimise_variance(&model, start, &bounds)
        };
        let minimum = minimise_from(&weights, form.has_trend()).or_else(|| {
            // A negative initial slope can make a prediction negative, so retry without one.
            form.has_trend().then_some(())?;
            minimise_from(&[&[weights[0], 0.0], &weights[2..]].concat(), false)
        })?;
        let value_count = model.count();
        let penalty = compute_aicc_penalty(form.count_parameters(), value_count)?;
        let aicc = compute_deviance(minimum.variance, value_count) + self.deviance_offset + penalty;
        Some(EtsEstimate { form, parameters: minimum.point, scaler: self.scaler, aicc })
    }
}

/// The skip for a multiplicative form on data that is not positive.
pub(super) fn build_non_positive_error() -> FitError {
    FitError::Skipped("a multiplicative form needs positive values".into())
}

impl PathModel for EtsEstimate {
    fn forecast_path(
        &self,
        values: &[f64],
        request: PathRequest,
    ) -> Result<PathForecast, FitError> {
        if self.form.seasonality == SeasonalComponent::Multiplicative && !is_positive(values) {
            return Err(build_non_positive_error());
        }
        let values: Vec<f64> = values.iter().map(|&y| self.scaler.standardise(y)).collect();
        let state = EtsFilter::new(self.form, &values).compute_final_state(&self.parameters);
        let path = state.forecast(request.step_count);
        let points = path.iter().map(|&y| self.scaler.restore(y)).collect();
        Ok(request.build_forecast(points, || state.into_errors(path, self.scaler.deviation)))
    }

    fn get_detail(&self) -> String {
        self.form.to_string()
    }

    fn count_parameters(&self) -> usize {
        self.form.count_parameters()
    }
}
