//! Baselines with at most one estimated parameter.

pub(super) mod accumulated;
mod errors;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{History, Lead, ValueStatus};
use crate::models::{
    Context, DistributionRequest, Fit, FitError, Fitted, Forecast, LinearProcess, MAX_SEASON,
    Model, ModelCapabilities, Settings, Training, within,
};
use crate::numerics::statistics::moments::compute_mean;

/// The last value.
#[derive(Serialize, Deserialize)]
pub(super) struct Naive {}

/// The last value plus the mean change for each step.
#[derive(Serialize, Deserialize)]
pub(super) struct Drift {}

/// The mean of the last `window` values.
#[derive(Serialize, Deserialize)]
pub(super) struct RollingMean {
    window: usize,
}

/// The latest value from the target's season.
#[derive(Serialize, Deserialize)]
pub(super) struct SeasonalNaive {
    season: usize,
}

/// The mean of the whole history.
#[derive(Serialize, Deserialize)]
pub(super) struct Mean {}

/// Zero, which is the no-change forecast if the target is a change.
#[derive(Serialize, Deserialize)]
pub(super) struct Zero {}

/// A fit whose forecast is a function of the history and the step.
struct RuleFit<F, P> {
    forecast_step: F,
    /// Gives the errors of a history's first steps, if their variance can be estimated.
    build_process: P,
    parameter_count: usize,
    detail: &'static str,
}

fn build_rule_fit<'a>(
    parameter_count: usize,
    detail: &'static str,
    forecast_step: impl Fn(&History<'_>, usize) -> f64 + 'a,
    build_process: impl Fn(&History<'_>, usize) -> Option<LinearProcess> + 'a,
) -> Fit<'a> {
    Ok(Box::new(RuleFit { forecast_step, build_process, parameter_count, detail }))
}

impl<F, P> Fitted for RuleFit<F, P>
where
    F: Fn(&History<'_>, usize) -> f64,
    P: Fn(&History<'_>, usize) -> Option<LinearProcess>,
{
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        let steps = 1..=Lead::reach(leads);
        let path: Vec<f64> = steps.map(|step| (self.forecast_step)(history, step)).collect();
        Ok(Lead::read_off(leads, &path))
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let points = self.forecast(history, leads)?;
        Ok(
            match request.get_seed().and_then(|_| (self.build_process)(history, Lead::reach(leads)))
            {
                Some(process) => Forecast::from_linear_process(points, leads, request, || process),
                None => Forecast::from_points(points),
            },
        )
    }

    fn get_detail(&self) -> String {
        self.detail.into()
    }

    fn count_parameters(&self) -> usize {
        self.parameter_count
    }
}

/// Only a baseline whose points depend on gaps sets `skips_gaps`, which changes its keys.
fn build_capabilities(skips_gaps: bool) -> ModelCapabilities {
    let (has_distribution, seconds) = (true, 5e-7);
    ModelCapabilities { has_distribution, skips_gaps, seconds, ..ModelCapabilities::default() }
}

fn get_last_value(history: &History<'_>) -> f64 {
    history.values[history.values.len() - 1]
}

/// The mean of the last `window` periods. It omits interpolated values, but keeps the shares of a
/// known change, whose sum is exact.
fn compute_latest_mean(history: &History<'_>, window: usize) -> f64 {
    let indices = history.values.len() - window..history.values.len();
    if history.statuses.is_none() {
        return compute_mean(&history.values[indices]);
    }
    let known = indices.filter(|&index| history.get_status(index) != ValueStatus::Interpolated);
    compute_mean(&known.map(|index| history.values[index]).collect::<Vec<_>>())
}

impl Model for Naive {
    fn fit(&self, _: &Training<'_>) -> Fit<'_> {
        build_rule_fit(
            0,
            "",
            |history, _| get_last_value(history),
            |history, step_count| errors::build_random_walk(history.values, None, step_count),
        )
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(false)
    }
}

impl Model for Drift {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        let y = training.values(2)?;
        let slope = (y[y.len() - 1] - y[0]) / (y.len() - 1) as f64;
        build_rule_fit(
            1,
            "",
            move |history, step| get_last_value(history) + slope * step as f64,
            move |history, count| errors::build_random_walk(history.values, Some(slope), count),
        )
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(false)
    }
}

impl Model for RollingMean {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        training.values(self.window)?;
        build_rule_fit(
            0,
            "",
            |history, _| compute_latest_mean(history, self.window),
            |history, step_count| errors::build_local_level(history, self.window, step_count),
        )
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(true)
    }
}

impl SeasonalNaive {
    /// The latest observed value in the phase of `step`, and the number of gaps after it in that
    /// phase. If the phase was never observed, it is the latest filled value.
    fn find_source(&self, history: &History<'_>, step: usize) -> (f64, usize) {
        let latest = history.values.len() - self.season + (step - 1) % self.season;
        let mut indices = (0..=latest).rev().step_by(self.season);
        let index = indices.find(|&index| history.is_observed(index)).unwrap_or(latest);
        (history.values[index], (latest - index) / self.season)
    }
}

impl Model for SeasonalNaive {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        training.values(self.season)?;
        build_rule_fit(
            0,
            "",
            |history, step| self.find_source(history, step).0,
            |history, step_count| {
                let count_skipped_cycles = |step| self.find_source(history, step).1;
                errors::build_seasonal_walk(history, self.season, step_count, count_skipped_cycles)
            },
        )
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(true)
    }
}

impl Model for Mean {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        let mean = compute_latest_mean(training.history(), training.history().values.len());
        build_rule_fit(
            1,
            "constant",
            move |_, _| mean,
            move |history, step_count| errors::build_mean_process(history, mean, step_count),
        )
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(true)
    }
}

impl Model for Zero {
    fn fit(&self, _: &Training<'_>) -> Fit<'_> {
        build_rule_fit(0, "", |_, _| 0.0, |history, _| errors::build_zero_process(history.values))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(false)
    }
}

impl Settings for Naive {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}

impl Settings for Drift {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}

impl Settings for RollingMean {
    fn defaults(context: &Context) -> Self {
        Self { window: context.lags() }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("window", self.window, 1..=100_000)
    }
}

impl Settings for SeasonalNaive {
    fn defaults(context: &Context) -> Self {
        Self { season: context.season }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("season", self.season, 1..=MAX_SEASON)
    }
}

impl Settings for Mean {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}

impl Settings for Zero {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}
