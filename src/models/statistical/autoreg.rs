//! Iterated least-squares autoregression, with the order selected by AIC among the stable fits.

use std::borrow::Cow;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::gaps::{has_gaps, interpolate_gaps, require_observed};
use super::path::build_capabilities;
use crate::Result;
use crate::data::{History, Lead};
use crate::models::divergence::{DivergenceCheck, estimate_growth_factor};
use crate::models::{
    Context, DistributionRequest, Fit, FitError, Fitted, Forecast, LinearProcess, Model,
    ModelCapabilities, Settings, Training, within,
};
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, LinearFunction, NestedRegressions,
};
use crate::numerics::linear_algebra::polynomial::{divide_polynomials, has_roots_outside};
use crate::numerics::optimisation::likelihood::compute_aicc_penalty;
use crate::numerics::statistics::moments::{Scaler, compute_magnitude};
use crate::numerics::statistics::unit_root::needs_differencing;

/// With fewer values than this for each coefficient, AIC overfits and AICc replaces it.
const SHORT_VALUES_PER_LAG: usize = 5;
/// The largest growth factor per step that a root may imply, relative to the history's own growth.
const MAX_GROWTH: f64 = 1.1;
/// The number of times that missing lags are replaced by their predictions before the final fit.
const IMPUTATION_PASS_COUNT: usize = 3;

#[derive(Serialize, Deserialize)]
pub(crate) struct Autoreg {
    /// The maximum order.
    max_lags: usize,
}

/// An estimated autoregression.
pub(super) struct Autoregression {
    scaler: Scaler,
    /// Predicts the next value from the lags, most recent first.
    recursion: LinearFunction,
    /// The variance of the innovations, in standard units.
    variance: f64,
}

/// A series in standard units.
struct LagSample<'a> {
    /// Has a value in every period, for use as a lag.
    series: Vec<f64>,
    /// The series in its own units with NaN in each missing period, if there is one.
    masked: Option<&'a [f64]>,
}

impl LagSample<'_> {
    /// The indices from `order` of the observed values.
    fn list_rows(masked: &[f64], order: usize) -> Vec<usize> {
        (order..masked.len()).filter(|&t| !masked[t].is_nan()).collect()
    }

    fn count_rows(&self, order: usize) -> usize {
        self.masked.map_or(self.series.len() - order, |it| Self::list_rows(it, order).len())
    }

    /// The cross-products of `order` lags and the series, over the rows whose target is observed.
    fn compute_products(&self, order: usize) -> CrossProducts {
        let Some(masked) = self.masked else {
            return CrossProducts::from_lags(&self.series, order);
        };
        let mut products = CrossProducts::with_width(order + 1);
        let mut start = order;
        for run in masked[order..].split(|value| value.is_nan()) {
            let get_column = |lag: usize| &self.series[start - lag..][..run.len()];
            if !run.is_empty() {
                products.add_rows(&(1..=order).chain([0]).map(get_column).collect_vec());
            }
            start += run.len() + 1;
        }
        products
    }

    /// The least-squares recursion of `order`, and the variance of its innovations.
    fn fit_order(&self, order: usize) -> (LinearFunction, f64) {
        let (products, row_count) = (self.compute_products(order), self.count_rows(order));
        let nested = NestedRegressions::new(&products, 0..order);
        let correction = row_count as f64 / row_count.saturating_sub(order + 1).max(1) as f64;
        (nested.solve_regression(order), nested.get_residual_variance(order) * correction)
    }
}

/// Replaces each element of `series` that is missing in `masked` by its prediction from its lags.
fn predict_gaps(series: &mut [f64], masked: &[f64], recursion: &LinearFunction) {
    let order = recursion.slopes.len();
    for t in (order..series.len()).filter(|&t| masked[t].is_nan()) {
        series[t] =
            recursion.evaluate_row(&series[t - order..t].iter().rev().copied().collect_vec());
    }
}

impl Model for Autoreg {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let values = training.history().get_masked_values();
        require_observed(&values, 4)?;
        Ok(Box::new(Autoregression::estimate(&values, self.max_lags, training.leads)))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(1e-5)
    }
}

/// The order up to `max_order` with the lowest AIC, or AICc if `is_short`, on common rows.
fn select_order(sample: &LagSample<'_>, max_order: usize, is_short: bool) -> usize {
    let products = sample.compute_products(max_order);
    let nested = NestedRegressions::new(&products, 0..max_order);
    if !is_short {
        return nested.select_column_count(0, 2.0).0;
    }
    let row_count = sample.count_rows(max_order);
    let criteria = (0..=max_order).filter_map(|order| {
        // The intercept and the variance are parameters too.
        let penalty = compute_aicc_penalty(order + 2, row_count)?;
        Some((order, row_count as f64 * nested.get_residual_variance(order).ln() + penalty))
    });
    criteria.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(0, |(order, _)| order)
}

/// The AR(1) with a unit root: a random walk with drift.
fn fit_drift(series: &[f64]) -> (LinearFunction, f64) {
    let change_count = series.len() - 1;
    let intercept = (series[change_count] - series[0]) / change_count as f64;
    let squares = series.array_windows().map(|[a, b]| (b - a - intercept).powi(2));
    let variance = squares.sum::<f64>() / (change_count - 1).max(1) as f64;
    (LinearFunction { intercept, slopes: vec![1.0] }, variance)
}

impl Autoregression {
    /// Estimates the model of `values`, which have NaN in their missing periods.
    ///
    /// A missing value is never a target. As a lag it is replaced by its prediction, because an
    /// interpolated one would contain the target that follows it.
    pub(super) fn estimate(values: &[f64], max_lags: usize, leads: &[Lead]) -> Self {
        let filled = interpolate_gaps(values);
        let scaler = Scaler::fit(&filled);
        let series = filled.iter().map(|&value| scaler.standardise(value)).collect();
        let mut sample = LagSample { series, masked: has_gaps(values).then_some(values) };
        let mut fitted = Self::select_stable(&sample, &filled, scaler, max_lags, leads);
        for _ in 0..if sample.masked.is_some() { IMPUTATION_PASS_COUNT } else { 0 } {
            let Some(series) = fitted.standardise_and_fill(values) else { break };
            sample.series = series;
            fitted = Self::select_stable(&sample, &filled, scaler, max_lags, leads);
        }
        fitted
    }

    /// The best order whose forecasts from `values`, which have no gaps, are not explosive.
    fn select_stable(
        sample: &LagSample<'_>,
        values: &[f64],
        scaler: Scaler,
        max_lags: usize,
        leads: &[Lead],
    ) -> Self {
        let observed_count = sample.count_rows(0);
        let mut max_order = max_lags.min((observed_count - 1) / 3);
        let is_short = observed_count < SHORT_VALUES_PER_LAG * (max_order + 1);
        let mut was_explosive = false;
        loop {
            let order = select_order(sample, max_order, is_short);
            let (recursion, variance) = match order {
                // The rejected fits were following a trend, which the mean would ignore.
                0 if was_explosive && needs_differencing(values, 1) => fit_drift(&sample.series),
                _ => sample.fit_order(order),
            };
            let fitted = Self { scaler, recursion, variance };
            if order == 0 || !fitted.is_explosive(values, leads) {
                return fitted;
            }
            (max_order, was_explosive) = (order - 1, true);
        }
    }

    /// `values` in standard units with their gaps predicted; `None` if a long gap lets an explosive
    /// root carry the predictions far from the data.
    fn standardise_and_fill(&self, values: &[f64]) -> Option<Vec<f64>> {
        let mut series = interpolate_gaps(values).into_owned();
        series.iter_mut().for_each(|value| *value = self.scaler.standardise(*value));
        let limit = 10.0 * compute_magnitude(&series);
        predict_gaps(&mut series, values, &self.recursion);
        series.iter().all(|value| value.abs() <= limit).then_some(series)
    }

    /// The values of `history`, with its gaps predicted.
    fn fill_history<'a>(&self, history: &History<'a>) -> Cow<'a, [f64]> {
        let series =
            history.has_gaps().then(|| self.standardise_and_fill(&history.get_masked_values()));
        match series.flatten() {
            Some(series) => series.into_iter().map(|z| self.scaler.restore(z)).collect(),
            None => Cow::Borrowed(history.values),
        }
    }

    /// The errors of the first `step_count` steps.
    pub(super) fn build_process(&self, step_count: usize) -> LinearProcess {
        let ar = [1.0].into_iter().chain(self.recursion.slopes.iter().map(|slope| -slope));
        let psi = divide_polynomials(&[1.0], &ar.collect_vec(), step_count);
        LinearProcess::new(psi, self.variance.sqrt() * self.scaler.deviation)
    }

    fn is_explosive(&self, values: &[f64], leads: &[Lead]) -> bool {
        let exceeds_growth = |factor: f64| {
            !has_roots_outside(self.recursion.slopes.iter().map(|slope| -slope), factor.recip())
        };
        // The first test avoids estimating the growth of most histories.
        (exceeds_growth(MAX_GROWTH) && exceeds_growth(MAX_GROWTH * estimate_growth_factor(values)))
            || DivergenceCheck::default().is_divergent(
                values,
                leads,
                &Lead::read_off(leads, &self.forecast_steps(values, Lead::reach(leads))),
            )
    }

    /// The forecast of each step after `values`, which have no gaps.
    pub(super) fn forecast_steps(&self, values: &[f64], step_count: usize) -> Vec<f64> {
        let order = self.recursion.slopes.len();
        // `path` is in reverse time order, so the lags of each step are the slice after it.
        let lags = values.iter().rev().take(order);
        let mut path = vec![0.0; step_count];
        path.extend(lags.map(|&value| self.scaler.standardise(value)));
        for step in (0..step_count).rev() {
            path[step] = self.recursion.evaluate_row(&path[step + 1..][..order]);
        }
        path[..step_count].iter().rev().map(|&z| self.scaler.restore(z)).collect()
    }
}

impl Fitted for Autoregression {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let path = self.forecast_steps(&self.fill_history(history), Lead::reach(leads));
        let forecasts = Lead::read_off(leads, &path);
        // A later history can excite a root that the training history did not.
        DivergenceCheck::default().reject_divergent(history.values, leads, &forecasts)?;
        Ok(forecasts)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let build_process = || self.build_process(Lead::reach(leads));
        Ok(Forecast::from_linear_process(
            self.forecast(history, leads)?,
            leads,
            request,
            build_process,
        ))
    }

    fn is_divergence_checked(&self) -> bool {
        true
    }

    fn get_detail(&self) -> String {
        format!("AR({})", self.recursion.slopes.len())
    }

    fn count_parameters(&self) -> usize {
        self.recursion.slopes.len() + 1
    }
}

impl Settings for Autoreg {
    const VERSION: u32 = 2;

    fn defaults(context: &Context) -> Self {
        Self { max_lags: context.lags() }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("max_lags", self.max_lags, 0..=1_000)
    }
}
