//! Estimation and forecasting at a given order.

use super::conditional::ConditionalArma;
use super::differencing::is_flat;
use super::exact::ExactArma;
use super::missing::LevelArima;
use super::order::{ArimaOrder, DifferenceOrder};
use crate::models::statistical::gaps::has_gaps;
use crate::models::statistical::path::{PathErrors, PathForecast, PathModel, PathRequest};
use crate::models::{FitError, LinearProcess};
use crate::numerics::linear_algebra::polynomial::divide_polynomials;
use crate::numerics::optimisation::levenberg_marquardt::{LocalMinimum, minimise_variance};
use crate::numerics::optimisation::likelihood::{
    Residuals, compute_aicc_penalty, compute_deviance,
};
use crate::numerics::statistics::differencing::{difference, integrate};
use crate::numerics::statistics::moments::{
    Scaler, compute_deviation, compute_magnitude, compute_mean,
};

/// Below this relative variance of the error of step 1, the final state counts as known.
const MAX_KNOWN_STATE_VARIANCE: f64 = 1.0 + 1e-4;

/// A differenced series in standard units.
pub(super) struct ArimaSample {
    /// For models with a constant: centred, so that the estimated mean is near zero.
    centred: StandardisedSeries,
    uncentred: StandardisedSeries,
}

struct StandardisedSeries {
    values: Vec<f64>,
    scaler: Scaler,
}

/// An order with its parameters.
#[derive(Clone, Debug)]
pub(super) struct ArimaEstimate {
    pub(super) order: ArimaOrder,
    pub(super) parameters: Vec<f64>,
    /// Converts the differenced series to the units of the parameters.
    pub(super) scaler: Scaler,
    pub(super) aicc: f64,
    /// The number of regression coefficients that were estimated from the same values.
    pub(super) regressor_count: usize,
}

impl ArimaSample {
    pub(super) fn new(values: &[f64], differences: DifferenceOrder, season: usize) -> Self {
        let magnitude = compute_magnitude(values);
        let scaled = values.iter().map(|value| value / magnitude).collect();
        let changes: Vec<f64> =
            differences.list_lags(season).fold(scaled, |y, lag| difference(&y, lag));
        let scale = if is_flat(&changes) { 1.0 } else { compute_deviation(&changes) };
        let standardise_around = |centre: f64| StandardisedSeries {
            values: changes.iter().map(|change| (change - centre) / scale).collect(),
            scaler: Scaler { mean: centre * magnitude, deviation: scale * magnitude },
        };
        Self {
            centred: standardise_around(compute_mean(&changes)),
            uncentred: standardise_around(0.0),
        }
    }

    /// The estimate by conditional sum of squares; `None` if the series is too short.
    pub(super) fn estimate_conditional(&self, order: ArimaOrder) -> Option<ArimaEstimate> {
        let model = ConditionalArma { order, values: &self.get_series(order).values };
        compute_aicc_penalty(order.count_parameters() + 1, model.count())?;
        self.build_estimate(
            order,
            minimise_variance(&model, vec![0.0; order.count_parameters()], &[])?,
        )
    }

    /// The estimate by exact likelihood. It starts from the `conditional` one where that is
    /// stationary and invertible, and from white noise otherwise.
    pub(super) fn estimate_exact(
        &self,
        order: ArimaOrder,
        conditional: Option<ArimaEstimate>,
    ) -> Option<ArimaEstimate> {
        let model = ExactArma { order, values: &self.get_series(order).values };
        let minimum = conditional
            .and_then(|start| minimise_variance(&model, start.parameters, &[]))
            .or_else(|| minimise_variance(&model, vec![0.0; order.count_parameters()], &[]))?;
        self.build_estimate(order, minimum)
    }

    fn get_series(&self, order: ArimaOrder) -> &StandardisedSeries {
        if order.constant { &self.centred } else { &self.uncentred }
    }

    fn build_estimate(&self, order: ArimaOrder, minimum: LocalMinimum) -> Option<ArimaEstimate> {
        let StandardisedSeries { values, scaler } = self.get_series(order);
        ArimaEstimate::from_minimum(order, minimum, *scaler, values.len())
    }
}

impl ArimaEstimate {
    fn from_minimum(
        order: ArimaOrder,
        minimum: LocalMinimum,
        scaler: Scaler,
        value_count: usize,
    ) -> Option<Self> {
        let deviance_offset = 2.0 * value_count as f64 * scaler.deviation.ln();
        let penalty = compute_aicc_penalty(order.count_parameters() + 1, value_count)?;
        let aicc = compute_deviance(minimum.variance, value_count) + deviance_offset + penalty;
        Some(Self { order, parameters: minimum.point, scaler, aicc, regressor_count: 0 })
    }

    /// The estimate of the same order for `values`, which may have gaps, starting from this one.
    pub(super) fn estimate_again(&self, values: &[f64]) -> Option<Self> {
        let (order, start) = (self.order, self.parameters.clone());
        let (minimum, value_count) = if has_gaps(values) {
            let model = LevelArima::new(order, self.scaler, values);
            compute_aicc_penalty(order.count_parameters() + 1, model.count())?;
            (minimise_variance(&model, start, &[])?, model.count())
        } else {
            let model = ExactArma { order, values: &self.standardise_differences(values) };
            (minimise_variance(&model, start, &[])?, model.count())
        };
        Self::from_minimum(order, minimum, self.scaler, value_count)
    }

    /// The standardised one-step errors of the observed `values`, in the units of the parameters.
    pub(super) fn compute_residuals(&self, values: &[f64]) -> Vec<f64> {
        if has_gaps(values) {
            let model = LevelArima::new(self.order, self.scaler, values);
            return model.forecast(&self.parameters, 0).residuals;
        }
        let model = ExactArma { order: self.order, values: &self.standardise_differences(values) };
        model.forecast(&self.parameters, 0).residuals
    }

    fn standardise_differences(&self, values: &[f64]) -> Vec<f64> {
        let lags = self.order.differences.list_lags(self.order.season);
        let changes = lags.fold(values.to_vec(), |y, lag| difference(&y, lag));
        changes.into_iter().map(|x| self.scaler.standardise(x)).collect()
    }

    /// The errors of `step_count` steps. `diffuse_count` of `residuals` carry no information.
    fn build_errors(
        &self,
        residuals: &[f64],
        diffuse_count: usize,
        state_factors: &[Vec<f64>],
        step_count: usize,
    ) -> PathErrors {
        let used_count = diffuse_count + self.parameters.len() + self.regressor_count;
        let degrees_of_freedom = residuals.len().saturating_sub(used_count).max(1);
        let variance = residuals.iter().map(|e| e * e).sum::<f64>() / degrees_of_freedom as f64;
        let deviation = variance.sqrt() * self.scaler.deviation;
        let (ar, ma) = self.order.expand_polynomials(&self.parameters);
        let propagate_factor = |factor: &Vec<f64>| {
            divide_polynomials(factor, &ar, step_count).iter().map(|it| it * deviation).collect()
        };
        PathErrors::Linear(LinearProcess {
            psi: divide_polynomials(&ma, &ar, step_count),
            deviation,
            factors: state_factors.iter().map(propagate_factor).collect(),
        })
    }
}

impl PathModel for ArimaEstimate {
    fn forecast_path(
        &self,
        values: &[f64],
        request: PathRequest,
    ) -> Result<PathForecast, FitError> {
        let (order, scaler, step_count) = (self.order, self.scaler, request.step_count);
        if has_gaps(values) {
            let model = LevelArima::new(order, scaler, values);
            let output = model.forecast(&self.parameters, step_count);
            return Ok(request.build_forecast(output.points, || {
                let diffuse_count = model.count_diffuse();
                self.build_errors(
                    &output.residuals,
                    diffuse_count,
                    &output.state_factors,
                    step_count,
                )
            }));
        }
        let model = ExactArma { order, values: &self.standardise_differences(values) };
        let output = model.forecast(&self.parameters, step_count);
        let lags: Vec<usize> = order.differences.list_lags(order.season).collect();
        let points = integrate(values, &lags, &|_| {
            output.points.iter().map(|&x| scaler.restore(x)).collect()
        });
        Ok(request.build_forecast(points, || {
            let factors = (output.variance > MAX_KNOWN_STATE_VARIANCE).then(|| {
                LevelArima::new(order, scaler, values).forecast(&self.parameters, 0).state_factors
            });
            self.build_errors(&output.residuals, 0, &factors.unwrap_or_default(), step_count)
        }))
    }

    fn get_detail(&self) -> String {
        self.order.to_string()
    }

    fn count_parameters(&self) -> usize {
        self.parameters.len() + 1
    }
}
