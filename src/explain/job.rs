//! Explains one model at one target and horizon.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;

use crate::Result;
use crate::backtest::{BacktestPlan, BlockInputs, ModelTask, PlannedFit};
use crate::data::KeyHasher;
use crate::models::{Explain, Explanation, ExplanationRequest, FitError, Training};
use crate::store::Run;

/// The leading columns of every explanation table.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ExplanationLabel {
    /// The model's name.
    pub model: String,
    /// The series' id or, for a pooled fit, the variable that its members share.
    pub series: String,
    /// The horizon.
    pub horizon: usize,
}

/// One row of `explained.csv`.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ExplanationIndexRow {
    /// The model, target and horizon.
    #[serde(flatten)]
    pub label: ExplanationLabel,
    /// The target's display name.
    pub title: Option<String>,
    /// The number of series in the fit.
    pub members: usize,
    /// The predictors whose value for the target period was treated as known.
    pub known: String,
    /// Whether the model was fitted to first differences, which its tables then describe.
    pub differenced: bool,
    /// The reason why there is no explanation, if there is none.
    pub problem: Option<String>,
    /// The checksum of the study.
    study: String,
}

/// One model, target and horizon.
pub(super) struct ExplanationJob<'a> {
    pub(super) label: ExplanationLabel,
    pub(super) explainer: &'a dyn Explain,
    pub(super) task: &'a ModelTask<'a>,
    /// The study indices of the series that are fitted together.
    pub(super) series_range: Range<usize>,
}

impl ExplanationJob<'_> {
    /// Computes its row of `explained.csv`, and its rows of the other tables.
    pub(super) fn compute_rows(
        &self,
        plan: &BacktestPlan<'_>,
        run: &Run,
    ) -> Result<(ExplanationIndexRow, Explanation)> {
        let (task, inputs) = (self.task, BlockInputs::load(plan, self.series_range.clone())?);
        let (mut differenced, mut result) =
            (false, Err(FitError::Skipped("has no history".into())));
        if let Some(fit) = self.find_last_fit(&inputs)
            && let leads = inputs.list_leads(task, &fit)
            && let Ok(last_fit) = inputs.build_training(task, &fit, &leads)
        {
            differenced = task.forecaster.get_wrappers(plan.study).is_differenced(&last_fit);
            let lead_index = task.horizons.partition_point(|&horizon| horizon < self.label.horizon);
            let full_sample = Training {
                members: inputs.list_full_histories(task, &fit),
                leads: &leads[lead_index..=lead_index],
                validation: None,
                seed: last_fit.seed,
            };
            let variants = &plan.study.explain.clone().unwrap_or_default();
            let request = ExplanationRequest { last_fit, lead_index, full_sample, variants };
            result = request.submit_to(self.explainer);
        }
        let (target, predictors) = (inputs.get_target(0).spec, task.forecaster.predictors.iter());
        let known = predictors.filter(|it| it.applies_to(target) && task.is_predictor_known(it));
        let index_row = ExplanationIndexRow {
            label: self.label.clone(),
            title: target
                .title
                .clone()
                .filter(|_| target.member.is_some() || self.series_range.len() == 1),
            members: self.series_range.len(),
            known: known.map(|predictor| &predictor.name).join(", "),
            differenced,
            problem: result.as_ref().err().map(FitError::to_string),
            study: run.study_checksum().into(),
        };
        Ok((index_row, result.unwrap_or_default()))
    }

    /// Finds the backtest's latest fit; `None` if no series has an origin.
    fn find_last_fit(&self, inputs: &BlockInputs<'_>) -> Option<PlannedFit> {
        let mut hasher = KeyHasher::default();
        let fits = inputs.iter_targets().enumerate().filter_map(|(member_index, target)| {
            let last_index = target.origins.len().checked_sub(1)?;
            Some(inputs.plan_fit(self.task, member_index, last_index, &mut hasher))
        });
        fits.max_by_key(|fit| fit.origin)
    }
}
