//! Selects the models, targets and horizons to explain.

use std::ops::Range;

use itertools::Itertools;

use super::job::{ExplanationJob, ExplanationLabel};
use crate::backtest::BacktestPlan;
use crate::models::Explain;
use crate::study::{FitScope, Horizons, SeriesSpec, Study, format_horizons};
use crate::{Error, Result};

const DEFAULT_TARGET_COUNT: usize = 10;
const DEFAULT_HORIZON_COUNT: usize = 6;

/// The part of a study to explain.
#[derive(Clone, Debug, Default)]
pub(crate) struct ExplanationSelection {
    /// Model names; by default, the first replicate of every model that has an explainer.
    pub models: Option<Vec<String>>,
    /// Series ids, or variables of a panel; by default, the first 10.
    pub series: Option<Vec<String>>,
    /// By default, the first 6.
    pub horizons: Option<Horizons>,
}

/// How much of the study the defaults of an [`ExplanationSelection`] omit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct OmittedCounts {
    /// The number of series or pooled variables.
    pub target_count: usize,
    /// The number of horizons.
    pub horizon_count: usize,
}

impl ExplanationSelection {
    /// Lists the jobs by model, then target, then horizon. `explainer` takes a model's index.
    pub(super) fn list_jobs<'a>(
        &self,
        plan: &'a BacktestPlan<'a>,
        explainer: impl Fn(usize) -> Option<&'a dyn Explain>,
    ) -> Result<(Vec<ExplanationJob<'a>>, OmittedCounts)> {
        let study = plan.study;
        let (mut jobs, mut omitted) = (Vec::new(), OmittedCounts::default());
        self.check_names(study, |model_index| explainer(model_index).is_some())?;
        let horizons = match &self.horizons {
            Some(horizons) => horizons.as_slice(),
            None => take_first(&study.horizons, DEFAULT_HORIZON_COUNT, &mut omitted.horizon_count),
        };
        for (model_index, (spec, forecaster)) in study.iter_forecasters().enumerate() {
            let is_selected =
                self.models.as_ref().map_or(spec.replicate == 1, |it| it.contains(&spec.name));
            let Some(explainer) = explainer(model_index).filter(|_| is_selected) else {
                continue;
            };
            let targets = self.select_targets(plan, forecaster.scope, &mut omitted.target_count);
            let tasks = plan.tasks.iter().filter(|task| task.model_index == model_index);
            let task_horizons = tasks
                .flat_map(|task| task.horizons.iter().map(move |&horizon| (task, horizon)))
                .filter(|(_, horizon)| horizons.contains(horizon))
                // A recursive model has one regression for all horizons.
                .take(if spec.is_recursive() { 1 } else { usize::MAX });
            for (series_range, (task, horizon)) in
                targets.into_iter().cartesian_product(task_horizons)
            {
                let first_series = &study.series[series_range.start];
                let series = match forecaster.scope {
                    FitScope::Local => first_series.id.clone(),
                    FitScope::Global if first_series.member.is_none() => "all series".into(),
                    FitScope::Global => first_series.get_variable_name().into(),
                };
                let label = ExplanationLabel { model: spec.name.clone(), series, horizon };
                jobs.push(ExplanationJob { label, explainer, task, series_range });
            }
        }
        Ok((jobs, omitted))
    }

    fn select_targets(
        &self,
        plan: &BacktestPlan<'_>,
        scope: FitScope,
        omitted_count: &mut usize,
    ) -> Vec<Range<usize>> {
        let mut targets = plan.list_fit_ranges(scope);
        let Some(names) = &self.series else {
            return take_first(&targets, DEFAULT_TARGET_COUNT, omitted_count).to_vec();
        };
        let is_selected =
            |spec| names.iter().any(|name| list_series_names(spec).contains(&&**name));
        targets
            .retain(|series_range| plan.study.series[series_range.clone()].iter().any(is_selected));
        targets
    }

    fn check_names(&self, study: &Study, has_explainer: impl Fn(usize) -> bool) -> Result<()> {
        let models = study.models.iter().enumerate().filter(|(index, _)| has_explainer(*index));
        let model_names = models.map(|(_, spec)| &spec.name).collect_vec();
        if model_names.is_empty() {
            return Err(Error::input("no model of this study can explain itself")
                .with_help("add a random forest or a network, and run the backtest again"));
        }
        if let Some(name) = self.models.iter().flatten().find(|name| !model_names.contains(name)) {
            return Err(Error::input(format!("the study has no model `{name}` to explain"))
                .with_help(format!("it has {}", model_names.iter().join(", "))));
        }
        let iter_series_names = || study.series.iter().flat_map(list_series_names);
        let mut series_names = self.series.iter().flatten();
        if let Some(name) = series_names.find(|&name| !iter_series_names().contains(&**name)) {
            return Err(Error::unknown_name("series", name, iter_series_names()));
        }
        let mut horizons = self.horizons.iter().flat_map(Horizons::as_slice);
        match horizons.find(|horizon| !study.horizons.contains(horizon)) {
            Some(horizon) => Err(Error::input(format!("the study has no horizon {horizon}"))
                .with_help(format!("it has {}", format_horizons(&study.horizons)))),
            None => Ok(()),
        }
    }
}

/// Lists the names that select `spec`.
fn list_series_names(spec: &SeriesSpec) -> [&str; 2] {
    [&spec.id, spec.get_variable_name()]
}

/// Returns the first `count` items, and raises `omitted_count` to the number of the others.
fn take_first<'a, T>(items: &'a [T], count: usize, omitted_count: &mut usize) -> &'a [T] {
    let (kept, omitted) = items.split_at(count.min(items.len()));
    *omitted_count = omitted.len().max(*omitted_count);
    kept
}
