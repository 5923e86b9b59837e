//! An estimated vector autoregression, and its forecasts.

use std::borrow::Cow;

use itertools::Itertools;
use nalgebra::{Cholesky, DMatrix, DVector, Dyn};

use super::panel::{
    LagSample, MAX_PERIOD_COUNT, MAX_REGRESSOR_COUNT, MAX_VARIABLE_COUNT, Panel, Variable,
    list_variables, select_variables,
};
use crate::data::{History, Lead};
use crate::models::divergence::DivergenceCheck;
use crate::models::{
    Distribution, DistributionRequest, Fit, FitError, Fitted, Forecast, LinearProcess,
    ModelCapabilities, Training,
};
use crate::numerics::statistics::moments::Scaler;

/// Added to the diagonal of a covariance matrix in standard units, so that collinear variables have
/// a factorisation.
const JITTER: f64 = 1e-11;

pub(super) fn factorise_covariance(
    mut covariance: DMatrix<f64>,
) -> Result<Cholesky<f64, Dyn>, FitError> {
    covariance.set_diagonal(&covariance.diagonal().add_scalar(JITTER));
    let build_error = || FitError::Failed("a covariance matrix is not positive definite".into());
    covariance.cholesky().ok_or_else(build_error)
}

pub(super) fn compute_log_determinant(covariance: DMatrix<f64>) -> Result<f64, FitError> {
    Ok(2.0 * factorise_covariance(covariance)?.l_dirty().diagonal().map(f64::ln).sum())
}

/// The parameters of a vector autoregression in standard units.
pub(super) struct VarSystem {
    intercepts: DVector<f64>,
    /// One column for each equation, and one row for each column of [`LagSample::x`].
    slopes: DMatrix<f64>,
    /// That of the innovations.
    covariance: DMatrix<f64>,
    detail: String,
}

impl VarSystem {
    /// The system with `slopes` that passes through the means of `sample`.
    pub(super) fn new(
        sample: &LagSample,
        slopes: DMatrix<f64>,
        covariance: DMatrix<f64>,
        detail: String,
    ) -> Self {
        let intercepts = &sample.y_means - slopes.tr_mul(&sample.x_means);
        Self { intercepts, slopes, covariance, detail }
    }

    fn count_lags(&self) -> usize {
        self.slopes.nrows() / self.slopes.ncols()
    }

    /// Replaces each NaN of `values` with its expectation given the earlier periods and the observed
    /// variables of its own period.
    fn fill_missing(&self, values: &mut DMatrix<f64>) -> Result<(), FitError> {
        let count = values.nrows();
        for period in 0..values.ncols() {
            let (missing, observed): (Vec<usize>, Vec<usize>) =
                (0..count).partition(|&row| values[(row, period)].is_nan());
            if missing.is_empty() {
                continue;
            }
            if period < self.count_lags() {
                return Err(FitError::too_short(self.count_lags()));
            }
            let lags = DVector::from_fn(self.slopes.nrows(), |index, _| {
                values[(index % count, period - 1 - index / count)]
            });
            let mut expected = self.slopes.tr_mul(&lags) + &self.intercepts;
            if !observed.is_empty() {
                let innovations = (values.column(period) - &expected).select_rows(&observed);
                let covariances = self.covariance.select_columns(&observed);
                let factor = factorise_covariance(covariances.select_rows(&observed))?;
                expected += covariances * factor.solve(&innovations);
            }
            missing.into_iter().for_each(|row| values[(row, period)] = expected[row]);
        }
        Ok(())
    }

    /// Lists the response of the variable at `index` to each orthogonal shock, times `scale`.
    fn list_responses(
        &self,
        index: usize,
        step_count: usize,
        scale: f64,
    ) -> Result<Vec<LinearProcess>, FitError> {
        let count = self.slopes.ncols();
        // Column `j` is row `index` of the moving-average matrix at lag `j`.
        let mut weights = DMatrix::<f64>::zeros(count, step_count);
        weights[(index, 0)] = 1.0;
        for step in 1..step_count {
            let mut sum = DVector::<f64>::zeros(count);
            for lag in 1..=step.min(self.count_lags()) {
                sum += self.slopes.rows((lag - 1) * count, count) * weights.column(step - lag);
            }
            weights.set_column(step, &sum);
        }
        let responses = factorise_covariance(self.covariance.clone())?.l().tr_mul(&weights);
        let rows = responses.row_iter();
        Ok(rows.map(|row| LinearProcess::new(row.iter().copied().collect(), scale)).collect())
    }
}

pub(super) fn build_capabilities(seconds: f64) -> ModelCapabilities {
    ModelCapabilities {
        takes_predictors: true,
        pools: true,
        is_multivariate: true,
        // A pooled fit forecasts from its own training data, which must therefore reach the origin.
        validates: true,
        has_distribution: true,
        skips_gaps: true,
        seconds,
        ..ModelCapabilities::default()
    }
}

/// The peak bytes of a fit with up to `lag_count` lags.
pub(super) fn estimate_memory(training: &Training<'_>, lag_count: usize) -> usize {
    let series_count = 1 + training.history().predictors.len();
    let width = (training.members.len() * series_count * (lag_count + 1)).min(MAX_REGRESSOR_COUNT);
    let lengths = training.members.iter().map(|member| member.values.len());
    let row_count = lengths.max().unwrap_or(0).min(MAX_PERIOD_COUNT);
    size_of::<f64>()
        * (4 * width * (row_count + width) + 3 * training.count_values() * series_count)
}

/// Aligns and standardises the variables of `training`, and estimates them with `estimate_system`.
pub(super) fn fit_system(
    training: &Training<'_>,
    estimate_system: impl FnOnce(&Panel) -> Result<VarSystem, FitError>,
) -> Fit<'static> {
    if let Some(constant) = training.fit_constant() {
        return Ok(constant);
    }
    let variables = list_variables(&training.members);
    let indices = select_variables(&variables);
    if indices.len() > MAX_VARIABLE_COUNT {
        return Err(FitError::Failed(format!(
            "{} variables exceed the limit of {MAX_VARIABLE_COUNT}: select fewer series or predictors",
            indices.len()
        )));
    }
    let selected = indices.iter().map(|&index| &variables[index]).collect_vec();
    let mut panel = Panel::new(&selected, training.validation.unwrap_or(0));
    let scalers = panel.fit_scalers();
    panel.standardise_values(&scalers);
    let system = estimate_system(&panel)?;
    let omitted_count = variables.len() - indices.len();
    let pool = (training.members.len() > 1).then_some((variables, panel));
    Ok(Box::new(VarFit { system, scalers, indices, omitted_count, pool }))
}

struct VarFit {
    system: VarSystem,
    scalers: Vec<Scaler>,
    /// The indices of the system's variables among those of [`list_variables`].
    indices: Vec<usize>,
    omitted_count: usize,
    /// All members of a pooled fit and their standardised panel, which one history does not contain.
    pool: Option<(Vec<Variable>, Panel)>,
}

impl VarFit {
    /// Returns the standardised panel at the origin of `history`, and its row in that panel.
    fn find_panel(&self, history: &History<'_>) -> Result<(Cow<'_, Panel>, usize), FitError> {
        let (panel, index) = match &self.pool {
            Some((members, panel)) => {
                let is_member =
                    |it: &Variable| it.name == history.series && it.origin == history.origin;
                (Cow::Borrowed(panel), members.iter().position(is_member))
            }
            None => {
                let variables = list_variables(std::slice::from_ref(history));
                let selected = self.indices.iter().map(|&index| &variables[index]).collect_vec();
                let mut panel = Panel::new(&selected, 0);
                panel.standardise_values(&self.scalers);
                (Cow::Owned(panel), Some(0))
            }
        };
        let row = self.indices.iter().position(|&it| Some(it) == index).ok_or_else(|| {
            FitError::Skipped("the series is discontinued or too short to join the system".into())
        })?;
        Ok((panel, row))
    }
}

impl Fitted for VarFit {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let (panel, row) = self.find_panel(history)?;
        let (scaler, step_count) = (self.scalers[row], Lead::reach(leads));
        // Steps count from the history's end, which may be later than its last observation.
        let unobserved_count =
            (0..history.values.len()).rev().take_while(|&it| !history.is_observed(it)).count();
        let observed_count = panel.values.row(row).iter().filter(|it| !it.is_nan()).count();
        let start = observed_count + unobserved_count;
        let mut values = panel.values.clone().resize_horizontally(start + step_count, f64::NAN);
        self.system.fill_missing(&mut values)?;
        let path = (start..start + step_count).map(|period| scaler.restore(values[(row, period)]));
        let path = path.collect_vec();
        let points = Lead::read_off(leads, &path);
        DivergenceCheck::default().reject_divergent(history.values, leads, &points)?;
        if request == DistributionRequest::Points {
            return Ok(Forecast::from_points(points));
        }
        let responses = self.system.list_responses(row, step_count, scaler.deviation)?;
        if let DistributionRequest::Marginals { .. } = request {
            let mut deviations = vec![0.0_f64; leads.len()];
            for response in &responses {
                let terms = deviations.iter_mut().zip(response.compute_deviations(leads));
                terms.for_each(|(total, term)| *total = total.hypot(term));
            }
            return Ok(Forecast { points, distribution: Some(Distribution::Normal(deviations)) });
        }
        let mut errors = vec![0.0; step_count];
        Ok(Forecast::from_simulation(points, leads, request, |rng, steps| {
            steps.copy_from_slice(&path);
            for response in &responses {
                response.draw_errors(rng, &mut errors);
                steps.iter_mut().zip(&errors).for_each(|(step, error)| *step += error);
            }
        }))
    }

    fn is_divergence_checked(&self) -> bool {
        true
    }

    fn get_detail(&self) -> String {
        let detail = format!("{}, variables {}", self.system.detail, self.indices.len());
        match self.omitted_count {
            0 => detail,
            count => format!("{detail}, omitted {count}"),
        }
    }

    fn count_parameters(&self) -> usize {
        self.system.slopes.len() + self.system.intercepts.len()
    }
}
