//! The Theta method, in the state-space forms of Fiorucci et al. (2016).
//!
//! A prediction is an exponentially smoothed level, plus a share 1 − 1/θ of the drift of the
//! least-squares line through the series.

use fearless_simd::{Level, dispatch, prelude::*};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::gaps::{count_observed, fit_scaler, require_observed};
use super::path::{
    PathErrors, PathEstimate, PathForecast, PathModel, PathRequest, build_capabilities, build_fit,
};
use super::seasonal::{ClassicalDecomposition, SeasonSetting};
use crate::Result;
use crate::data::Lead;
use crate::models::{
    Context, Fit, FitError, LinearProcess, Model, ModelCapabilities, Settings, Training,
};
use crate::numerics::linear_algebra::least_squares::{CrossProducts, solve_least_squares};
use crate::numerics::optimisation::levenberg_marquardt::minimise_variance;
use crate::numerics::optimisation::likelihood::{Lanes, Residuals, splat_all};
use crate::numerics::statistics::moments::Scaler;

const MIN_LENGTH: usize = 5;
/// The number of first values whose errors the dynamic form ignores, while its line is undefined.
const BURN_IN_COUNT: usize = 2;
/// The floor of the weight of the initial level, which keeps the arithmetic out of subnormals.
const MIN_INITIAL_WEIGHT: f64 = 1e-100;

/// The settings of `theta`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Theta {
    season: SeasonSetting,
    variant: ThetaVariant,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ThetaVariant {
    /// θ is 2, and one line is fitted to the whole training history.
    Standard,
    /// θ is estimated, and the line is updated with each value.
    DynamicOptimised,
}

/// An estimate, whose parameters are α, then 1 − 1/θ if the form is dynamic, then the initial level.
pub(super) struct ThetaEstimate {
    /// The intercept and slope of the standard form, against a time of 1 for the first value.
    pub(super) line: Option<[f64; 2]>,
    pub(super) parameters: Vec<f64>,
    pub(super) scaler: Scaler,
}

/// The model of a standardised series.
struct ThetaFilter<'a> {
    line: Option<[f64; 2]>,
    values: &'a [f64],
    error_count: usize,
}

impl<'a> ThetaFilter<'a> {
    fn new(line: Option<[f64; 2]>, values: &'a [f64]) -> Self {
        let ignored_count = if line.is_some() { 0 } else { BURN_IN_COUNT };
        Self { line, values, error_count: count_observed(values) - ignored_count }
    }

    /// Writes the errors of the last observed values, and then a prediction for each of `path`. A
    /// missing or future value is replaced by its prediction.
    #[inline(always)]
    fn run<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
        path: &mut [f64],
    ) {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let (alpha, mut level) = (parameters[0], parameters[parameters.len() - 1]);
        let share = if self.line.is_some() { one * 0.5 } else { parameters[1] };
        let [intercept, slope] = self.line.unwrap_or_default();
        let (mut intercept, mut slope, mut mean) = (zero + intercept, zero + slope, zero);
        // At time t these are (1 − α)^(t − 1) and (1 − (1 − α)^t) / α.
        let (decay, mut intercept_weight, mut slope_weight) = (one - alpha, one, one);
        let mut ignored_count = if self.line.is_some() { 0 } else { BURN_IN_COUNT };
        let mut residuals = residuals.iter_mut();
        for index in 0..self.values.len() + path.len() {
            let drift = intercept_weight.mul_add(intercept, slope_weight * slope);
            let mut value = share.mul_add(drift, level);
            match self.values.get(index) {
                None => path[index - self.values.len()] = value[0],
                Some(observed) if observed.is_nan() => {}
                Some(&observed) => {
                    if ignored_count > 0 {
                        ignored_count -= 1;
                    } else if let Some(residual) = residuals.next() {
                        *residual = value - observed;
                    }
                    value = zero + observed;
                }
            }
            level = alpha.mul_add(value, decay * level);
            intercept_weight = (intercept_weight * decay).max(MIN_INITIAL_WEIGHT);
            slope_weight = decay.mul_add(slope_weight, one);
            if self.line.is_none() {
                let time = (index + 1) as f64;
                let change = (value - mean) * (1.0 / time);
                if index > 0 {
                    slope = (slope * (time - 2.0) + change * 6.0) * (1.0 / (time + 1.0));
                }
                mean += change;
                intercept = mean - slope * ((time + 1.0) / 2.0);
            }
        }
    }
}

impl Residuals for ThetaFilter<'_> {
    fn count(&self) -> usize {
        self.error_count
    }

    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>> {
        self.run(simd, parameters, residuals, &mut []);
        Some(Lanes::splat(simd, 0.0))
    }
}

/// The intercept and slope of the least-squares line through the observed `values`.
pub(super) fn fit_line(values: &[f64]) -> [f64; 2] {
    let observed = values.iter().zip(1_u32..).filter(|(value, _)| !value.is_nan());
    let (values, times): (Vec<f64>, Vec<f64>) = observed.map(|(&y, t)| (y, f64::from(t))).unzip();
    let line = solve_least_squares(&CrossProducts::from_columns([&times[..], &values[..]]));
    [line.intercept, line.slopes[0]]
}

impl ThetaVariant {
    /// Minimises the squared one-step errors of `values`, whose first must be observed.
    fn estimate(self, values: &[f64]) -> PathEstimate {
        require_observed(values, MIN_LENGTH)?;
        let scaler = fit_scaler(values);
        let values = values.iter().map(|&value| scaler.standardise(value)).collect_vec();
        let line = (self == Self::Standard).then(|| fit_line(&values));
        let (start, bounds) = match self {
            Self::Standard => (vec![0.5, values[0] / 2.0], vec![0.1..=0.99]),
            Self::DynamicOptimised => {
                (vec![0.5, 0.5, values[0] / 2.0], vec![0.1..=0.99, 0.0..=1.0])
            }
        };
        let minimum = minimise_variance(&ThetaFilter::new(line, &values), start, &bounds)
            .ok_or_else(|| FitError::Failed("the one-step errors are not finite".into()))?;
        Ok(Box::new(ThetaEstimate { line, parameters: minimum.point, scaler }))
    }
}

impl PathModel for ThetaEstimate {
    fn forecast_path(
        &self,
        values: &[f64],
        request: PathRequest,
    ) -> Result<PathForecast, FitError> {
        let values = values.iter().map(|&value| self.scaler.standardise(value)).collect_vec();
        let (filter, mut path) =
            (ThetaFilter::new(self.line, &values), vec![0.0; request.step_count]);
        let sum_of_squares: f64 = dispatch!(Level::new(), simd => {
            let mut residuals = vec![Lanes::splat(simd, 0.0); filter.error_count];
            filter.run(simd, &splat_all(simd, &self.parameters), &mut residuals, &mut path);
            residuals.iter().map(|error| error[0] * error[0]).sum()
        });
        let points = path.into_iter().map(|z| self.scaler.restore(z)).collect();
        Ok(request.build_forecast(points, || {
            // The errors of simple smoothing (Hyndman and Billah, 2003), and of an estimated drift.
            let degrees_of_freedom =
                filter.error_count.saturating_sub(self.parameters.len()).max(1);
            let deviation =
                (sum_of_squares / degrees_of_freedom as f64).sqrt() * self.scaler.deviation;
            let (alpha, steps) = (self.parameters[0], 0..request.step_count);
            let drift_error = alpha * deviation / (values.len() as f64).sqrt();
            PathErrors::Linear(LinearProcess {
                psi: steps.clone().map(|lag| if lag == 0 { 1.0 } else { alpha }).collect(),
                deviation,
                factors: vec![steps.map(|lag| drift_error * lag as f64).collect()],
            })
        }))
    }

    fn get_detail(&self) -> String {
        if self.line.is_some() { "standard Theta" } else { "dynamic optimised Theta" }.into()
    }

    fn count_parameters(&self) -> usize {
        self.parameters.len() + 1
    }
}

impl Model for Theta {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let (values, step_count) =
            (training.history().get_masked_values(), Lead::reach(training.leads));
        let plan = self.season.build_plan(&values);
        let estimate = |values: &[f64], _| self.variant.estimate(values);
        if plan.periods.is_empty() || plan.needs_decomposition() {
            return build_fit(plan.estimate_model(&values, None, step_count, estimate)?);
        }
        let window = &values[plan.find_start(&values)..];
        let decomposition = ClassicalDecomposition::estimate(window, plan.direct_season);
        build_fit(plan.estimate_with(&values, decomposition, step_count, estimate)?)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(1e-4)
    }
}

impl Settings for Theta {
    fn defaults(context: &Context) -> Self {
        Self {
            season: SeasonSetting::from_context(context),
            variant: ThetaVariant::DynamicOptimised,
        }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.season.validate()
    }
}
