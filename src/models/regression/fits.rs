//! Forecasts from fitted regressions: one for each lead, or one that is iterated.

use itertools::Itertools;

use super::regressor::FittedRegression;
use super::rows::RowLayout;
use crate::data::{History, Lead, Predictor};
use crate::models::divergence::DivergenceCheck;
use crate::models::{Distribution, DistributionRequest, FitError, Fitted, Forecast};

/// A target with more distinct values than this is continuous.
const MAX_LEVEL_COUNT: usize = 32;

/// The regression of one lead.
pub(super) struct LeadFit {
    pub(super) layout: RowLayout,
    pub(super) regression: Box<dyn FittedRegression>,
}

impl LeadFit {
    fn build_latest_row(&self, history: &History<'_>) -> Result<Vec<f64>, FitError> {
        let (columns, mut row) = (self.layout.encoder.encode_columns(history), Vec::new());
        self.layout.check_last_row(history, &columns)?;
        self.layout.extend_row(&columns, history.start, history.values.len() - 1, &mut row);
        Ok(row)
    }
}

/// One regression for each lead.
pub(super) struct DirectFit {
    pub(super) fits: Vec<LeadFit>,
    pub(super) divergence: DivergenceCheck,
}

impl Fitted for DirectFit {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let (mut points, mut lead_quantiles) = (Vec::new(), Vec::new());
        for &lead in leads {
            let fit = self.fits.iter().find(|fit| fit.layout.lead == lead);
            let fit = fit.ok_or_else(|| {
                FitError::Failed(format!("no regression was fitted for step {}", lead.last_step))
            })?;
            let (row, scaler) =
                (fit.build_latest_row(history)?, fit.layout.encoder.get_lead_scaler(lead));
            points.push(scaler.restore(fit.regression.predict(&row)));
            let quantiles = request.get_seed().and_then(|_| fit.regression.predict_quantiles(&row));
            lead_quantiles.extend(quantiles.map(|it| it.map(|value| scaler.restore(value))));
        }
        self.divergence.reject_divergent(history.values, leads, &points)?;
        let distribution =
            (!lead_quantiles.is_empty()).then(|| Distribution::from_quantiles(&lead_quantiles));
        Ok(Forecast { points, distribution })
    }

    fn is_divergence_checked(&self) -> bool {
        true
    }

    fn get_detail(&self) -> String {
        let details =
            self.fits.iter().map(|fit| (fit.layout.lead.last_step, fit.regression.get_detail()));
        let non_empty = details.filter(|(_, detail)| !detail.is_empty());
        non_empty.map(|(last_step, detail)| format!("h{last_step}: {detail}")).join("; ")
    }

    fn count_parameters(&self) -> usize {
        self.fits.iter().map(|fit| fit.regression.count_parameters()).sum()
    }
}

/// The one-step regression on the target's lags and on predictors that are known at every step.
pub(super) struct RecursiveFit {
    pub(super) fit: LeadFit,
    /// The values to which a forecast is rounded when it is fed back; empty for none.
    pub(super) lag_levels: Vec<f64>,
    pub(super) divergence: DivergenceCheck,
}

impl RecursiveFit {
    fn forecast_path(
        &self,
        history: &History<'_>,
        step_count: usize,
    ) -> Result<Vec<f64>, FitError> {
        let (LeadFit { layout, regression }, length) = (&self.fit, history.values.len());
        // Each forecast replaces its placeholder before a row reads it.
        let padded = [history.values, &vec![0.0; step_count.saturating_sub(1)]].concat();
        let padded = History { values: &padded, statuses: None, ..history.clone() };
        let mut columns = layout.encoder.encode_columns(&shift_known_predictors(&padded)?);
        layout.check_last_row(history, &columns)?;
        let (has_target_lags, mut row) = (layout.encoder.count_target_lags() > 0, Vec::new());
        let forecast_next = |index: usize| {
            row.clear();
            layout.extend_row(&columns, history.start, index, &mut row);
            let value = regression.predict(&row);
            if has_target_lags && let Some(lag) = columns[0].values.get_mut(index + 1) {
                let measure_distance = |level: &f64| (level - value).abs();
                let levels = self.lag_levels.iter().copied();
                *lag = levels
                    .min_by(|a, b| measure_distance(a).total_cmp(&measure_distance(b)))
                    .unwrap_or(value);
            }
            layout.encoder.target_scaler.restore(value)
        };
        Ok((length - 1..length - 1 + step_count).map(forecast_next).collect())
    }
}

impl Fitted for RecursiveFit {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let path = self.forecast_path(history, Lead::reach(leads))?;
        let forecasts = Lead::read_off(leads, &path);
        self.divergence.reject_divergent(history.values, leads, &forecasts)?;
        Ok(forecasts)
    }

    fn is_divergence_checked(&self) -> bool {
        true
    }

    fn get_detail(&self) -> String {
        let parts = ["recursive".to_owned(), self.fit.regression.get_detail()];
        parts.iter().filter(|part| !part.is_empty()).join(": ")
    }

    fn count_parameters(&self) -> usize {
        self.fit.regression.count_parameters()
    }
}

/// Lists the distinct `values` if they are few, as those of a flag or a small count; otherwise none.
pub(super) fn list_discrete_levels(values: &[f64]) -> Vec<f64> {
    let distinct = values.iter().copied().unique_by(|value| value.to_bits());
    let levels = distinct.take(MAX_LEVEL_COUNT + 1).collect_vec();
    let is_discrete = levels.len() <= MAX_LEVEL_COUNT.min(values.len() / 2);
    if is_discrete { levels } else { Vec::new() }
}

/// Pairs each value of `history` with its predictors' known values one period later, which is the
/// period that a one-step regression forecasts.
///
/// Each predictor gains a lag, because the target's latest value includes the effect of the
/// predictor's value in that period.
pub(super) fn shift_known_predictors<'a>(history: &History<'a>) -> Result<History<'a>, FitError> {
    let shift_predictor = |predictor: &Predictor<'a>| {
        let values = predictor.known_values.and_then(|known| known.get(1..=history.values.len()));
        let values = values.ok_or_else(|| {
            FitError::Failed(format!(
                "`strategy` must be \"direct\", because the predictor `{}` is not known at every step",
                predictor.name
            ))
        })?;
        Ok(Predictor {
            period_offset: 1,
            ..Predictor::new(predictor.name, predictor.lags + 1, values)
        })
    };
    let predictors =
        history.predictors.iter().map(shift_predictor).collect::<Result<_, FitError>>()?;
    Ok(History { predictors, ..*history })
}
