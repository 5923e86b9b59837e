//! Fits a model to first differences, and adds the last value to its forecasts.

use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::data::{History, Lead, ValueStatus};
use crate::models::divergence::DivergenceCheck;
use crate::models::{
    DistributionRequest, Explain, Explanation, ExplanationRequest, Fit, FitError, Fitted, Forecast,
    Model, ModelCapabilities, Training, Workspace,
};
use crate::numerics::statistics::differencing::difference;
use crate::numerics::statistics::unit_root::needs_differencing;

/// When a model is fitted to the first differences of a series rather than its values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Anchor {
    /// Never.
    None,
    /// Always.
    Last,
    /// If at least half of the training histories have a trend or a unit root. Validation periods
    /// are not tested.
    Auto,
}

impl Anchor {
    pub(super) fn applies_to(self, training: &Training<'_>, season: usize) -> bool {
        if self != Self::Auto {
            return self == Self::Last;
        }
        let validation_count = training.validation.unwrap_or(0);
        let (mut tested_count, mut non_stationary_count) = (0, 0);
        for History { start, origin, values, .. } in &training.members {
            // Validation periods count back from the origin, which may be after the last value.
            let length = ((origin + 1 - start) as usize).saturating_sub(validation_count);
            if length > 0 {
                let tested_values = &values[..length.min(values.len())];
                tested_count += 1;
                non_stationary_count += usize::from(
                    !is_flag(tested_values) && needs_differencing(tested_values, season),
                );
            }
        }
        non_stationary_count > 0 && 2 * non_stationary_count >= tested_count
    }
}

/// Whether `values` take at most two values. However persistent a flag is, it stays in its range.
fn is_flag(values: &[f64]) -> bool {
    let mut others = values.iter().filter(|&value| *value != values[0]);
    others.all_equal()
}

pub(super) struct AnchoredModel {
    pub(super) inner: Box<dyn Model>,
    pub(super) anchor: Anchor,
    pub(super) season: usize,
}

impl Model for AnchoredModel {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.fit_with_workspace(training, &mut Workspace::default())
    }

    fn fit_with_workspace(&self, training: &Training<'_>, workspace: &mut Workspace) -> Fit<'_> {
        if !self.anchor.applies_to(training, self.season) {
            return self.inner.fit_with_workspace(training, workspace);
        }
        let differenced = DifferencedTraining::new(training)?;
        let inner = self.inner.fit_with_workspace(&differenced.build_training()?, workspace)?;
        let divergence = inner.is_divergence_checked().then(|| DivergenceCheck::new(training));
        Ok(Box::new(AnchoredFit { inner, anchor: self.anchor, divergence }))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.inner.get_capabilities()
    }

    /// Differencing shortens the histories, so the estimate for `training` is an upper bound.
    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        let difference_bytes = size_of::<f64>() * training.count_values();
        self.inner.estimate_memory(training).saturating_add(difference_bytes)
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        self.inner.explainer().and(Some(self))
    }

    fn list_files(&self) -> Vec<PathBuf> {
        self.inner.list_files()
    }
}

impl Explain for AnchoredModel {
    /// If the last fit is differenced, the tables describe the differences.
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        let explainer = self.inner.explainer().expect("`explainer` has checked `inner`");
        if !self.anchor.applies_to(&request.last_fit, self.season) {
            return explainer.explain(request);
        }
        let last_fit = DifferencedTraining::new(&request.last_fit)?;
        let full_sample = DifferencedTraining::new(&request.full_sample)?;
        let (last_fit, full_sample) = (last_fit.build_training()?, full_sample.build_training()?);
        ExplanationRequest { last_fit, full_sample, ..*request }.submit_to(explainer)
    }
}

/// Owns the differences and leads that the inner model's [`Training`] borrows.
struct DifferencedTraining<'a> {
    original: &'a Training<'a>,
    /// One for each member of `original`.
    differences: Vec<Differences>,
    leads: Vec<Lead>,
}

impl<'a> DifferencedTraining<'a> {
    fn new(original: &'a Training<'a>) -> Result<Self, FitError> {
        let differences = original.members.iter().map(Differences::new);
        let leads = build_cumulative_leads(original.leads)?;
        Ok(Self { original, differences: differences.collect(), leads })
    }

    /// Omits the members that have a single value, and fails if none remains.
    fn build_training(&self) -> Result<Training<'_>, FitError> {
        let members = self.original.members.iter().zip(&self.differences);
        let members = members
            .filter_map(|(member, differences)| differences.build_history(member))
            .collect_vec();
        if members.is_empty() {
            return Err(FitError::no_history());
        }
        Ok(Training { members, leads: &self.leads, ..*self.original })
    }
}

/// The first differences of a history.
struct Differences {
    values: Vec<f64>,
    statuses: Option<Vec<ValueStatus>>,
}

impl Differences {
    fn new(history: &History<'_>) -> Self {
        Self {
            values: difference(history.values, 1),
            statuses: history.list_difference_statuses(1),
        }
    }

    /// `history` without its first period, and with the differences as its values; `None` if those
    /// are empty. Predictors are not differenced.
    fn build_history<'a>(&'a self, history: &History<'a>) -> Option<History<'a>> {
        let statuses = self.statuses.as_deref();
        (!self.values.is_empty()).then(|| History { statuses, ..history.with_values(&self.values) })
    }
}

/// Maps the value at each step to the sum of the differences up to that step.
fn build_cumulative_leads(leads: &[Lead]) -> Result<Vec<Lead>, FitError> {
    let accumulate = |&Lead { first_step, last_step, .. }: &Lead| match first_step == last_step {
        true => Ok(Lead { first_step: 1, last_step, is_averaged: false }),
        false => Err(FitError::Failed(format!(
            "`anchor` requires single-step leads; got steps {first_step} to {last_step}"
        ))),
    };
    leads.iter().map(accumulate).collect()
}

/// A fit to first differences.
struct AnchoredFit<'a> {
    inner: Box<dyn Fitted + 'a>,
    anchor: Anchor,
    /// The check of the levels: differences within their range can still sum to a divergent level.
    divergence: Option<DivergenceCheck>,
}

impl Fitted for AnchoredFit<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let differences = Differences::new(history);
        let differenced = differences.build_history(history).ok_or_else(FitError::no_history)?;
        let changes =
            self.inner.make_forecast(&differenced, &build_cumulative_leads(leads)?, request)?;
        let last_value = history.values[differences.values.len()];
        let forecast = changes.map_values(|change| change + last_value);
        if let Some(divergence) = self.divergence {
            divergence.reject_divergent(history.values, leads, &forecast.points)?;
        }
        Ok(forecast)
    }

    fn is_divergence_checked(&self) -> bool {
        self.divergence.is_some()
    }

    fn get_detail(&self) -> String {
        match (self.anchor, self.inner.get_detail()) {
            (Anchor::Auto, detail) if detail.is_empty() => "differenced".into(),
            (Anchor::Auto, detail) => format!("differenced; {detail}"),
            (_, detail) => detail,
        }
    }

    fn count_parameters(&self) -> usize {
        self.inner.count_parameters()
    }
}
