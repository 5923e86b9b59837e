//! Regression with ARIMA errors.
//!
//! A known predictor enters at its value in the target's period. Any other enters at lags of at
//! least 1, and its own autoregression continues it past the origin.

use itertools::Itertools;

use super::estimate::ArimaEstimate;
use super::selection::Regressor;
use crate::data::{History, Lead, Predictor};
use crate::models::statistical::autoreg::Autoregression;
use crate::models::statistical::gaps::{find_window_start, interpolate_gaps};
use crate::models::statistical::path::{PathModel, build_path_request};
use crate::models::{DistributionRequest, FitError, Fitted, Forecast, LinearProcess};
use crate::numerics::linear_algebra::least_squares::{CrossProducts, solve_least_squares};
use crate::numerics::linear_algebra::polynomial::convolve_polynomials;
use crate::numerics::statistics::moments::Scaler;

/// The highest order of the autoregression of a predictor.
const MAX_PREDICTOR_LAGS: usize = 12;
const MAX_REFINEMENT_COUNT: usize = 20;
/// The refinement ends when an iteration reduces the deviance by less than this.
const DEVIANCE_TOLERANCE: f64 = 1e-3;

/// The regression part of the model.
pub(super) struct Regression {
    /// Sorted by predictor and lag.
    regressors: Vec<Regressor>,
    /// The mean and deviation of each regressor's predictor. Centring keeps the errors near the data.
    scalers: Vec<Scaler>,
    /// The index of the first value that the model of the errors receives.
    start: usize,
}

/// The values of `predictor` that are available, including any known future ones, without gaps.
fn list_available_values(predictor: &Predictor<'_>) -> Vec<f64> {
    interpolate_gaps(predictor.known_values.unwrap_or(predictor.values)).into_owned()
}

impl Regression {
    /// Starts where every regressor has a value, unless fewer than `min_length` would remain.
    pub(super) fn new(
        regressors: Vec<Regressor>,
        history: &History<'_>,
        min_length: usize,
    ) -> Self {
        let get_values = |it: &Regressor| history.predictors[it.predictor_index].values;
        let find_first_row =
            |it: &Regressor| it.lag + get_values(it).iter().take_while(|x| x.is_nan()).count();
        let first_row = regressors.iter().map(find_first_row).max().unwrap_or(0);
        let observed_count = (first_row..history.values.len()).filter(|&t| history.is_observed(t));
        let start =
            find_window_start(&history.get_masked_values(), observed_count.count().max(min_length));
        let scalers = regressors.iter().map(|it| Scaler::fit(&interpolate_gaps(get_values(it))));
        Self { scalers: scalers.collect(), regressors, start }
    }

    pub(super) fn count_regressors(&self) -> usize {
        self.regressors.len()
    }

    /// The centred values of each regressor from `start` to `end`. `series` holds each predictor's
    /// values, and is indexed like the regressors.
    fn build_columns(&self, series: &[Vec<f64>], end: usize) -> Vec<Vec<f64>> {
        let build_column = |(regressor, scaler, values): (&Regressor, &Scaler, &Vec<f64>)| {
            let get_index = |t: usize| t.saturating_sub(regressor.lag).min(values.len() - 1);
            (self.start..end).map(|t| values[get_index(t)] - scaler.mean).collect()
        };
        itertools::izip!(&self.regressors, &self.scalers, series).map(build_column).collect()
    }

    fn list_series(&self, history: &History<'_>) -> Vec<Vec<f64>> {
        let get_predictor = |it: &Regressor| &history.predictors[it.predictor_index];
        self.regressors.iter().map(get_predictor).map(list_available_values).collect()
    }

    fn compute_effect(&self, columns: &[Vec<f64>], row: usize) -> f64 {
        self.regressors.iter().zip(columns).map(|(it, column)| it.coefficient * column[row]).sum()
    }

    /// The values of `history` from `start`, less the effect of the regressors.
    pub(super) fn compute_errors(&self, history: &History<'_>) -> Vec<f64> {
        let columns = self.build_columns(&self.list_series(history), history.values.len());
        let values = history.get_masked_values();
        let rows = values[self.start..].iter().enumerate();
        rows.map(|(row, value)| value - self.compute_effect(&columns, row)).collect()
    }

    /// Maximises the joint likelihood, by alternating generalised least squares for the regressors
    /// with the estimation of `estimate`, which models the errors from `window_start`.
    pub(super) fn refine_coefficients(
        &mut self,
        history: &History<'_>,
        window_start: usize,
        mut estimate: ArimaEstimate,
    ) -> ArimaEstimate {
        self.start += window_start;
        let columns = self.build_columns(&self.list_series(history), history.values.len());
        for _ in 0..MAX_REFINEMENT_COUNT {
            let errors = self.compute_errors(history);
            // Residuals are affine in each coefficient, so a finite difference is exact.
            let steps = self.scalers.iter().map(|it| estimate.scaler.deviation / it.deviation);
            let steps = steps.collect_vec();
            let shift_coefficient = |(column, step): (&Vec<f64>, &f64)| {
                let shifted = errors.iter().zip(column).map(|(e, x)| e - step * x).collect_vec();
                estimate.compute_residuals(&shifted)
            };
            let mut outputs = columns.iter().zip(&steps).map(shift_coefficient).collect_vec();
            if estimate.order.constant {
                let mut shifted = estimate.clone();
                shifted.scaler.mean += shifted.scaler.deviation;
                outputs.push(shifted.compute_residuals(&errors));
            }
            let residuals = estimate.compute_residuals(&errors);
            for output in &mut outputs {
                output.iter_mut().zip(&residuals).for_each(|(it, residual)| *it = residual - *it);
            }
            outputs.push(residuals);
            let previous = self.regressors.clone();
            let changes = solve_without_intercept(outputs).into_iter().zip(steps);
            for (regressor, (change, step)) in self.regressors.iter_mut().zip(changes) {
                regressor.coefficient += change * step;
            }
            let next = estimate.estimate_again(&self.compute_errors(history));
            let Some(next) = next.filter(|next| next.aicc < estimate.aicc) else {
                self.regressors = previous;
                break;
            };
            let reduction = estimate.aicc - next.aicc;
            estimate = next;
            if reduction < DEVIANCE_TOLERANCE {
                break;
            }
        }
        estimate
    }

    /// Completes the model with that of its `errors`, and those of the unknown predictors.
    pub(super) fn into_fit(
        self,
        errors: Box<dyn PathModel>,
        history: &History<'_>,
        leads: &[Lead],
    ) -> RegressionFit {
        let indices = self.regressors.iter().map(|it| it.predictor_index).dedup();
        let unknown = indices.filter(|&index| history.predictors[index].known_values.is_none());
        let fit_predictor = |index: usize| {
            let values = history.predictors[index].values;
            let values = &values[find_window_start(values, values.len())..];
            (index, Autoregression::estimate(&interpolate_gaps(values), MAX_PREDICTOR_LAGS, leads))
        };
        let describe_regressor = |it: &Regressor| match it.lag {
            0 => history.predictors[it.predictor_index].name.to_owned(),
            lag => format!("{} (lag {lag})", history.predictors[it.predictor_index].name),
        };
        let description = match self.regressors.is_empty() {
            true => "no predictor selected".into(),
            false => {
                format!("predictors {}", self.regressors.iter().map(describe_regressor).join(", "))
            }
        };
        let predictor_models = unknown.map(fit_predictor).collect();
        RegressionFit { regression: self, errors, predictor_models, description }
    }
}

/// The slopes of the regression of the last of `columns` on the others, through the origin.
fn solve_without_intercept(mut columns: Vec<Vec<f64>>) -> Vec<f64> {
    // With its negation appended, every column has mean zero, and so has the intercept.
    for column in &mut columns {
        column.extend(column.iter().map(|value| -value).collect_vec());
    }
    solve_least_squares(&CrossProducts::from_columns(columns.iter().map(Vec::as_slice))).slopes
}

pub(super) struct RegressionFit {
    regression: Regression,
    errors: Box<dyn PathModel>,
    /// The index and the model of each selected predictor that is not known.
    predictor_models: Vec<(usize, Autoregression)>,
    description: String,
}

impl Fitted for RegressionFit {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let (regression, path_request) = (&self.regression, build_path_request(leads, request));
        let (length, step_count) = (history.values.len(), path_request.step_count);
        let mut path =
            self.errors.forecast_path(&regression.compute_errors(history), path_request)?;
        let mut series = regression.list_series(history);
        for (index, model) in &self.predictor_models {
            // The effect of the predictor at each lag.
            let mut response = Vec::new();
            for (regressor, values) in regression.regressors.iter().zip(&mut series) {
                if regressor.predictor_index == *index {
                    values.extend(model.forecast_steps(values, step_count));
                    response.resize(regressor.lag, 0.0);
                    response.push(regressor.coefficient);
                }
            }
            path.errors = path.errors.map(|errors| {
                let LinearProcess { psi, deviation, .. } = model.build_process(step_count);
                let process = LinearProcess::new(convolve_polynomials(&response, &psi), deviation);
                errors.add_process(process, step_count)
            });
        }
        let columns = regression.build_columns(&series, length + step_count);
        for (point, row) in path.points.iter_mut().zip(length - regression.start..) {
            *point += regression.compute_effect(&columns, row);
        }
        Ok(path.select_leads(leads, request))
    }

    /// Without regressors the forecast is that of the errors. With them, it can rightly leave the
    /// range of the history.
    fn is_divergence_checked(&self) -> bool {
        self.regression.regressors.is_empty()
    }

    fn get_detail(&self) -> String {
        format!("{}; {}", self.errors.get_detail(), self.description)
    }

    fn count_parameters(&self) -> usize {
        self.errors.count_parameters() + self.regression.regressors.len()
    }
}
