//! The model inputs of a block of series: the training data and histories of each fit.

use std::ops::Range;

use itertools::Itertools;

use super::fitting::{fit_and_forecast, make_forecast, make_forecasts};
use super::plan::{BacktestPlan, ModelTask, PredictorList};
use super::target::TargetSeries;
use crate::Result;
use crate::data::{
    History, HistoryWindow, KeyHasher, Lead, Period, PredictorSelection, PredictorSet,
    WindowRequest,
};
use crate::models::{DistributionRequest, FitError, Fitted, Forecast, Model, Training};
use crate::numerics::random::derive_seed;
use crate::study::{FitScope, PredictorSpec, SeriesSpec};

/// One fit of a task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct PlannedFit {
    /// The study indices of the series that it is fitted to.
    pub(crate) series_range: Range<usize>,
    /// For a global fit, a period of the pool, from which each member subtracts its offset.
    pub(crate) origin: Period,
    /// The number of periods between the end of each history that it forecasts from and that
    /// history's origin.
    pub(crate) shortfall: usize,
    /// It has 31 bits, so that any language's generator accepts it.
    pub(crate) seed: u32,
}

/// One series of a block, with its predictors.
pub(super) struct SeriesInputs<'a> {
    pub(super) target: TargetSeries<'a>,
    /// One for each of [`BacktestPlan::predictor_sets`].
    predictor_sets: Vec<PredictorSet<'a>>,
    /// The hash of its pool's column, if any, from which the seeds of global fits are derived.
    global_seed_hash: u128,
    /// The hash of its column and panel member, from which the seeds of local fits are derived.
    local_seed_hash: u128,
}

impl<'a> SeriesInputs<'a> {
    fn load(plan: &'a BacktestPlan<'a>, spec: &'a SeriesSpec) -> Result<Self> {
        let (target, member) =
            (TargetSeries::new(plan.study, spec, &plan.columns)?, spec.member.as_deref());
        let load_set = |list: &PredictorList<'a>| {
            let build_request = |predictor: &'a PredictorSpec| match predictor.applies_to(spec) {
                true => Some(predictor.to_request(member)),
                false => list.is_padded.then(|| predictor.to_empty_request()),
            };
            PredictorSet::load(
                list.specs.iter().filter_map(build_request).collect(),
                &plan.columns,
                &target.series,
                target.origins.last().copied(),
                plan.study.get_longest_horizon(),
            )
        };
        let predictor_sets = plan.predictor_sets.iter().map(load_set).try_collect()?;
        let mut hasher = KeyHasher::default();
        let column_hash = hasher.write_text(&spec.column).finish();
        let global_seed_hash = if member.is_some() { column_hash } else { 0 };
        let local_seed_hash =
            hasher.write_hash(column_hash).write_text(member.unwrap_or_default()).finish();
        Ok(Self { target, predictor_sets, global_seed_hash, local_seed_hash })
    }

    /// Returns the difference between the periods of the fits of `task` and its own.
    pub(super) fn get_offset(&self, task: &ModelTask<'_>) -> Period {
        if task.forecaster.scope == FitScope::Local { 0 } else { self.target.spec.pool_offset }
    }

    /// Returns the window from which `fit` forecasts at `origin`, a period of this series.
    pub(super) fn get_forecast_window(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        origin: Period,
    ) -> Option<HistoryWindow<'_>> {
        let fit_origin = fit.origin - self.get_offset(task);
        self.get_window(task, WindowRequest { origin, fit_origin, end: origin })
    }

    fn get_window(
        &self,
        task: &ModelTask<'_>,
        request: WindowRequest,
    ) -> Option<HistoryWindow<'_>> {
        let window_length = task.forecaster.get_window_length(self.target.study);
        self.target.series.get_window_of_length(request, window_length)
    }

    /// Builds the input of `fit` from one of this series' windows.
    fn build_history<'b>(
        &'b self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        window: &HistoryWindow<'b>,
    ) -> History<'b> {
        let history = window.build_history(Some(self.select_predictors(task, fit)));
        let levels = task.forecaster.reads_levels().then(|| window.get_levels());
        History { statics: self.get_statics(task), levels, ..history }
    }

    /// Writes a hash of the result of [`build_history`](Self::build_history).
    pub(super) fn write_history_hash(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        window: &HistoryWindow<'_>,
        hasher: &mut KeyHasher,
    ) {
        window.write_hash(self.select_predictors(task, fit), hasher);
        if task.forecaster.reads_levels() {
            window.write_level_hash(hasher);
        }
        for (name, value) in self.get_statics(task) {
            hasher.write_text(name).write_text(value);
        }
    }

    fn get_statics(&self, task: &ModelTask<'_>) -> &'a [(String, String)] {
        if task.forecaster.takes_statics() { &self.target.spec.statics } else { &[] }
    }

    pub(super) fn select_predictors(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
    ) -> PredictorSelection<'_> {
        let set = &self.predictor_sets[task.predictor_set_index];
        let capabilities = &task.forecaster.capabilities;
        PredictorSelection {
            set,
            horizon: task.horizons[task.horizons.len() - 1],
            shortfall: fit.shortfall,
            includes_future: capabilities.reads_known_future,
            includes_statuses: capabilities.skips_gaps,
        }
    }
}

/// A range of the study's series, with their predictors. A `member_index` is relative to the range.
pub(crate) struct BlockInputs<'a> {
    pub(super) plan: &'a BacktestPlan<'a>,
    /// The study index of the first series.
    pub(super) first_series_index: usize,
    pub(super) members: Vec<SeriesInputs<'a>>,
}

impl<'a> BlockInputs<'a> {
    /// Loads the series with the study indices `series_range`. Training a fit needs its whole
    /// [range](BacktestPlan::list_fit_ranges).
    pub(crate) fn load(plan: &'a BacktestPlan<'a>, series_range: Range<usize>) -> Result<Self> {
        let first_series_index = series_range.start;
        let specs = plan.study.series[series_range].iter();
        let members = specs.map(|spec| SeriesInputs::load(plan, spec)).try_collect()?;
        Ok(Self { plan, first_series_index, members })
    }

    pub(crate) fn iter_targets(&self) -> impl ExactSizeIterator<Item = &TargetSeries<'a>> {
        self.members.iter().map(|member| &member.target)
    }

    pub(crate) fn get_target(&self, member_index: usize) -> &TargetSeries<'a> {
        &self.members[member_index].target
    }

    /// Plans the fit of `task` that serves the origin at `origin_index` of the series at
    /// `member_index`, with no shortfall. `hasher` is scratch space.
    pub(crate) fn plan_fit(
        &self,
        task: &ModelTask<'_>,
        member_index: usize,
        origin_index: usize,
        hasher: &mut KeyHasher,
    ) -> PlannedFit {
        let (scope, member) = (task.forecaster.scope, &self.members[member_index]);
        let (series_index, refit) = (self.first_series_index + member_index, task.forecaster.refit);
        let origins = &member.target.origins;
        let origin = self.plan.study.find_fit_origin(refit, series_index, origins, origin_index)
            + member.get_offset(task);
        let series_hash = match scope {
            FitScope::Local => member.local_seed_hash,
            FitScope::Global => member.global_seed_hash,
        };
        hasher.write_hash(task.salts.seed).write_hash(series_hash).write_integer(origin.into());
        let series_range = self.plan.get_fit_range(scope, series_index);
        PlannedFit { series_range, origin, shortfall: 0, seed: hasher.finish() as u32 >> 1 }
    }

    /// Lists the lead of each horizon of `task`.
    pub(crate) fn list_leads(&self, task: &ModelTask<'_>, fit: &PlannedFit) -> Vec<Lead> {
        self.plan.study.target.list_leads(task.horizons, fit.shortfall)
    }

    /// Builds the training data of `fit`. Fails if none of its series has an observation.
    pub(crate) fn build_training<'b>(
        &'b self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        leads: &'b [Lead],
    ) -> Result<Training<'b>, FitError> {
        if task.horizons == [0] && fit.shortfall == 0 {
            return Err(FitError::Skipped("there is no unpublished value to nowcast".into()));
        }
        let (end, validation) = self.get_training_end(task, fit);
        let windows = self.iter_training_windows(task, fit, end);
        let members =
            windows.map(|(member, window)| member.build_history(task, fit, &window)).collect_vec();
        if members.is_empty() {
            return Err(FitError::no_history());
        }
        Ok(Training { members, leads, validation, seed: fit.seed.into() })
    }

    /// Builds the history from which `fit` forecasts one series at `origin`. Fails if it has no
    /// observation.
    pub(super) fn build_history(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        member_index: usize,
        origin: Period,
    ) -> Result<History<'_>, FitError> {
        let member = &self.members[member_index];
        let window =
            member.get_forecast_window(task, fit, origin).ok_or_else(FitError::no_history)?;
        Ok(member.build_history(task, fit, &window))
    }

    /// Lists each series' history through the end of the sample, ignoring a rolling window.
    pub(crate) fn list_full_histories(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
    ) -> Vec<History<'_>> {
        let histories = self.members.iter().filter_map(|member| {
            let series = member.target.get_modelled();
            // The rolling window of a fit at the series' start excludes nothing.
            let first_fit =
                PlannedFit { origin: series.start() + member.get_offset(task), ..fit.clone() };
            let window = member.get_forecast_window(task, &first_fit, series.end())?;
            Some(member.build_history(task, fit, &window))
        });
        histories.collect()
    }

    /// Forecasts one series from `origin` with `fitted`, which is the result of `fit`.
    pub(super) fn make_forecast(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        fitted: &dyn Fitted,
        leads: &[Lead],
        (member_index, origin): (usize, Period),
    ) -> Result<Forecast, FitError> {
        let history = self.build_history(task, fit, member_index, origin)?;
        make_forecast(fitted, &history, leads, task.horizons, self.get_request(task, fit, origin))
    }

    /// Returns the result of [`Self::make_forecast`] for each of `cases` of a pooled fit, in one
    /// call of the model. Returns `None` if a case has no history or the model panics.
    pub(super) fn make_pooled_forecasts(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        fitted: &dyn Fitted,
        leads: &[Lead],
        cases: impl Iterator<Item = (usize, Period)>,
    ) -> Option<Vec<Result<Forecast, FitError>>> {
        let histories = cases.map(|(index, origin)| self.build_history(task, fit, index, origin));
        let histories: Vec<_> = histories.try_collect().ok()?;
        let request = self.get_request(task, fit, fit.origin);
        make_forecasts(fitted, &histories, leads, task.horizons, request)
    }

    fn get_request(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        origin: Period,
    ) -> DistributionRequest {
        // The cases of a pooled fit share a request, whatever their origins.
        let stream = if task.forecaster.scope == FitScope::Local { origin as u64 } else { 0 };
        match self.plan.study.requests_distribution(task.spec) {
            true => DistributionRequest::Marginals { seed: derive_seed(fit.seed.into(), stream) },
            false => DistributionRequest::Points,
        }
    }

    /// Runs `fit` with `model`, and forecasts one series from `origin`, as a worker would.
    pub(super) fn fit_and_forecast(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        model: &dyn Model,
        (member_index, origin): (usize, Period),
    ) -> Result<Forecast, FitError> {
        let leads = self.list_leads(task, fit);
        let training = self.build_training(task, fit, &leads)?;
        let history = self.build_history(task, fit, member_index, origin)?;
        fit_and_forecast(model, &training, &history, task.horizons)
    }

    /// Returns the last period of the training data of `fit`, and how many of its last periods are
    /// for validation.
    pub(super) fn get_training_end(
        &self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
    ) -> (Period, Option<usize>) {
        let first_series = self.get_fit_members(fit)[0].target.get_modelled();
        let validation_length = self.plan.study.origins.get_validation_length(first_series);
        // Known predictors are shifted by the shortfall too, and must end at the target period.
        let has_known = task.forecaster.predictors.iter().any(|it| task.is_predictor_known(it));
        let end = fit.origin - if has_known { fit.shortfall as Period } else { 0 };
        match task.forecaster.capabilities.validates {
            true => (end, validation_length),
            false => (end - validation_length.unwrap_or(0) as Period, None),
        }
    }

    /// Iterates over the non-empty windows of the series of `fit`, through `end`.
    pub(super) fn iter_training_windows<'b>(
        &'b self,
        task: &ModelTask<'_>,
        fit: &PlannedFit,
        end: Period,
    ) -> impl Iterator<Item = (&'b SeriesInputs<'a>, HistoryWindow<'b>)> {
        self.get_fit_members(fit).iter().filter_map(move |member| {
            let offset = member.get_offset(task);
            let request = WindowRequest {
                end: end - offset,
                ..WindowRequest::from_origin(fit.origin - offset)
            };
            Some((member, member.get_window(task, request)?))
        })
    }

    /// Returns the series of `fit`, all of which must be in the block.
    fn get_fit_members(&self, fit: &PlannedFit) -> &[SeriesInputs<'a>] {
        &self.members[fit.series_range.start - self.first_series_index..][..fit.series_range.len()]
    }
}
