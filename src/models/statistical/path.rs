//! The interface of an estimated univariate model, and its adapter to [`Fitted`].

use itertools::Itertools;

use super::gaps::{interpolate_gaps, iter_observed};
use crate::data::{History, Lead};
use crate::models::divergence::DivergenceCheck;
use crate::models::{
    Distribution, DistributionRequest, Fit, FitError, Fitted, Forecast, LinearProcess,
    ModelCapabilities,
};
use crate::numerics::random::Rng;
use crate::numerics::statistics::moments::find_constant_value;

/// An estimated model that forecasts every step from a series with NaN in its missing periods.
pub(super) trait PathModel {
    /// Forecasts from `values`, which start with the values that the model was estimated from.
    fn forecast_path(&self, values: &[f64], request: PathRequest)
    -> Result<PathForecast, FitError>;

    /// See [`Fitted::get_detail`].
    fn get_detail(&self) -> String;

    /// See [`Fitted::count_parameters`].
    fn count_parameters(&self) -> usize;
}

/// The result of estimating a [`PathModel`].
pub(super) type PathEstimate = Result<Box<dyn PathModel>, FitError>;

#[derive(Clone, Copy)]
pub(super) struct PathRequest {
    pub(super) step_count: usize,
    pub(super) needs_errors: bool,
}

impl PathRequest {
    pub(super) fn for_points(step_count: usize) -> Self {
        Self { step_count, needs_errors: false }
    }

    /// Returns `points`, with the result of `build_errors` if that is requested.
    pub(super) fn build_forecast(
        self,
        points: Vec<f64>,
        build_errors: impl FnOnce() -> PathErrors,
    ) -> PathForecast {
        PathForecast { points, errors: self.needs_errors.then(build_errors) }
    }
}

/// The point forecast of each step, and the distribution of their errors.
pub(super) struct PathForecast {
    pub(super) points: Vec<f64>,
    pub(super) errors: Option<PathErrors>,
}

/// Overwrites its slice with one draw of the errors from step 1.
type ErrorSampler = Box<dyn Fn(&mut Rng, &mut [f64])>;

/// The joint distribution of the errors of a path.
pub(super) enum PathErrors {
    /// Sums of steps have exact variances.
    Linear(LinearProcess),
    /// Single steps have exact standard deviations, and sums are simulated.
    Simulated { deviations: Vec<f64>, sampler: ErrorSampler },
}

impl PathErrors {
    fn into_parts(self, step_count: usize) -> (Vec<f64>, ErrorSampler) {
        match self {
            Self::Linear(process) => (
                process.compute_deviations(&(1..=step_count).map(Lead::from_step).collect_vec()),
                Box::new(move |rng, errors| process.draw_errors(rng, errors)),
            ),
            Self::Simulated { deviations, sampler } => (deviations, sampler),
        }
    }

    /// Multiplies the error of each step by its element of `scales`.
    pub(super) fn scale_steps(self, scales: Vec<f64>) -> Self {
        let (deviations, sampler) = self.into_parts(scales.len());
        Self::Simulated {
            deviations: deviations.iter().zip(&scales).map(|(a, b)| a * b).collect(),
            sampler: Box::new(move |rng, errors| {
                sampler(rng, errors);
                errors.iter_mut().zip(&scales).for_each(|(error, scale)| *error *= scale);
            }),
        }
    }

    /// Adds the errors of an independent process.
    pub(super) fn add_process(self, process: LinearProcess, step_count: usize) -> Self {
        let (deviations, sampler) = self.into_parts(step_count);
        let (other_deviations, other_sampler) = Self::Linear(process).into_parts(step_count);
        Self::Simulated {
            deviations: deviations.iter().zip(other_deviations).map(|(a, b)| a.hypot(b)).collect(),
            sampler: Box::new(move |rng, errors| {
                let mut other_errors = vec![0.0; errors.len()];
                sampler(rng, errors);
                other_sampler(rng, &mut other_errors);
                errors.iter_mut().zip(other_errors).for_each(|(error, other)| *error += other);
            }),
        }
    }
}

impl PathForecast {
    /// Computes the points and the requested distribution of `leads`.
    pub(super) fn select_leads(self, leads: &[Lead], request: DistributionRequest) -> Forecast {
        let points = Lead::read_off(leads, &self.points);
        let needs_single_steps = matches!(request, DistributionRequest::Marginals { .. })
            && leads.iter().all(|lead| lead.first_step == lead.last_step);
        match self.errors {
            None => Forecast::from_points(points),
            Some(PathErrors::Linear(process)) => {
                Forecast::from_linear_process(points, leads, request, || process)
            }
            Some(PathErrors::Simulated { deviations, .. }) if needs_single_steps => {
                let distribution = Distribution::Normal(Lead::read_off(leads, &deviations));
                Forecast { points, distribution: Some(distribution) }
            }
            Some(PathErrors::Simulated { sampler, .. }) => {
                Forecast::from_simulation(points, leads, request, |rng, steps| {
                    sampler(rng, steps);
                    steps.iter_mut().zip(&self.points).for_each(|(step, point)| *step += point);
                })
            }
        }
    }
}

/// The request for a path that covers `leads`.
pub(super) fn build_path_request(leads: &[Lead], request: DistributionRequest) -> PathRequest {
    PathRequest { step_count: Lead::reach(leads), needs_errors: request.get_seed().is_some() }
}

/// Whether the forecasts of `leads` by `model` lie far outside the range of `values`.
pub(super) fn is_divergent(model: &dyn PathModel, values: &[f64], leads: &[Lead]) -> bool {
    model.forecast_path(values, PathRequest::for_points(Lead::reach(leads))).is_ok_and(|path| {
        let points = Lead::read_off(leads, &path.points);
        DivergenceCheck::default().is_divergent(&interpolate_gaps(values), leads, &points)
    })
}

/// The first of `ranking` whose forecasts do not diverge, or else its first. A trend that was
/// estimated from one outlier can have the best likelihood.
pub(super) fn select_stable(
    ranking: Vec<impl PathModel + 'static>,
    values: &[f64],
    leads: &[Lead],
) -> Option<Box<dyn PathModel>> {
    let index = ranking.iter().position(|model| !is_divergent(model, values, leads));
    Some(Box::new(ranking.into_iter().nth(index.unwrap_or(0))?))
}

/// The capabilities of a model that is fitted through [`build_fit`] in about `seconds`.
pub(super) fn build_capabilities(seconds: f64) -> ModelCapabilities {
    ModelCapabilities {
        has_distribution: true,
        skips_gaps: true,
        seconds,
        ..ModelCapabilities::default()
    }
}

pub(super) fn build_fit(model: Box<dyn PathModel>) -> Fit<'static> {
    Ok(Box::new(PathFit(model)))
}

struct PathFit(Box<dyn PathModel>);

impl Fitted for PathFit {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let values = history.get_masked_values();
        let path = self.0.forecast_path(&values, build_path_request(leads, request))?;
        Ok(path.select_leads(leads, request))
    }

    fn is_divergence_checked(&self) -> bool {
        true
    }

    fn get_detail(&self) -> String {
        self.0.get_detail()
    }

    fn count_parameters(&self) -> usize {
        self.0.count_parameters()
    }
}

/// Calls `estimate`, unless the observed `values` are constant, as they can be once seasons or
/// predictors are removed.
pub(super) fn estimate_unless_constant(
    values: &[f64],
    estimate: impl FnOnce(&[f64]) -> PathEstimate,
) -> PathEstimate {
    match find_constant_value(&iter_observed(values).collect_vec()) {
        Some(value) if values.len() > 1 => Ok(Box::new(ConstantPath(value))),
        _ => estimate(values),
    }
}

struct ConstantPath(f64);

impl PathModel for ConstantPath {
    fn forecast_path(&self, _: &[f64], request: PathRequest) -> Result<PathForecast, FitError> {
        let points = vec![self.0; request.step_count];
        Ok(request.build_forecast(points, || PathErrors::Linear(LinearProcess::default())))
    }

    fn get_detail(&self) -> String {
        "constant".into()
    }

    fn count_parameters(&self) -> usize {
        1
    }
}
