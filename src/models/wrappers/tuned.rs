//! Chooses among several models by rolling-origin validation inside the training window.

use std::path::PathBuf;

use itertools::{Itertools, izip};

use crate::data::{History, Lead, Period, ValueStatus};
use crate::models::{
    DistributionRequest, Explain, Explanation, ExplanationRequest, Fit, FitError, Fitted, Forecast,
    Model, ModelCapabilities, Training, Workspace,
};

/// The number of validation fits of each candidate.
pub(crate) const FOLD_COUNT: usize = 3;
/// A fold has origins until it scores this many histories.
const HISTORIES_PER_FOLD: usize = 8;
/// The maximum number of a pool's members that are scored.
const MAX_SCORED_MEMBERS: usize = 2000;
/// The validation origins span this many of the longest lead, if the window is long enough.
const LEADS_PER_SPAN: usize = 4;
/// At most one in this many values is held out.
const VALUES_PER_HELD_OUT: usize = 3;

/// One choice of a [`TunedModel`].
pub(crate) struct Candidate {
    /// Its tuned values, for `detail`.
    pub(crate) label: String,
    pub(crate) model: Box<dyn Model>,
    /// The number of latest periods that it is fitted to; all of them if `None`.
    pub(crate) window_length: Option<usize>,
}

/// Fits the candidate with the least validation loss to the whole training window.
pub(crate) struct TunedModel {
    /// Never empty.
    pub(crate) candidates: Vec<Candidate>,
    pub(crate) capabilities: ModelCapabilities,
    /// The power of the absolute error that is the loss.
    pub(crate) loss_exponent: i32,
    /// Whether a fit can forecast from later origins than its own.
    pub(crate) serves_later_origins: bool,
}

/// A candidate's result. A candidate that lacks fewer forecasts ranks higher, whatever its loss.
#[derive(Clone, Copy, Default)]
struct ValidationScore {
    forecast_count: usize,
    loss: f64,
}

/// One validation forecast, with the outcomes of its leads in units of `scale`; NaN where there is
/// none.
struct ValidationCase<'a> {
    history: History<'a>,
    outcomes: Vec<f64>,
    scale: f64,
}

impl TunedModel {
    fn select_candidate(
        &self,
        training: &Training<'_>,
        workspace: &mut Workspace,
    ) -> Result<&Candidate, FitError> {
        if let [candidate] = &self.candidates[..] {
            return Ok(candidate);
        }
        let mut scores = vec![ValidationScore::default(); self.candidates.len()];
        let mut first_error = None;
        for offsets in self.list_folds(training) {
            let members = training.members.iter().filter_map(|it| truncate_history(it, offsets[0]));
            let fold = Training { members: members.collect(), ..*training };
            let (histories, outcomes): (Vec<_>, Vec<_>) = list_cases(training, &offsets)
                .map(|case| (case.history, (case.outcomes, case.scale)))
                .unzip();
            if fold.members.is_empty() || histories.is_empty() {
                continue;
            }
            for (candidate, score) in self.candidates.iter().zip(&mut scores) {
                let forecasts = match candidate.fit(&fold, workspace) {
                    Ok(fit) => {
                        fit.make_forecasts(&histories, fold.leads, DistributionRequest::Points)
                    }
                    Err(error) => vec![Err(error)],
                };
                for (forecast, (outcomes, scale)) in izip!(forecasts, &outcomes) {
                    match forecast {
                        Ok(forecast) => self.add_errors(score, &forecast.points, outcomes, *scale),
                        Err(error @ FitError::Transient(_)) => return Err(error),
                        Err(error) => _ = first_error.get_or_insert(error),
                    }
                }
            }
        }
        let best =
            self.candidates.iter().zip(scores).filter(|(_, it)| it.forecast_count > 0).min_by(
                |(_, a), (_, b)| {
                    b.forecast_count.cmp(&a.forecast_count).then(a.loss.total_cmp(&b.loss))
                },
            );
        best.map(|(candidate, _)| candidate).ok_or_else(|| match first_error {
            Some(FitError::Failed(reason)) => FitError::Failed(format!("in validation: {reason}")),
            Some(error) => FitError::Skipped(format!("in validation: {error}")),
            None => FitError::Skipped("too few values to validate the settings in `tune`".into()),
        })
    }

    fn add_errors(
        &self,
        score: &mut ValidationScore,
        points: &[f64],
        outcomes: &[f64],
        scale: f64,
    ) {
        let errors = points.iter().zip(outcomes).map(|(point, outcome)| point / scale - outcome);
        for error in errors.filter(|error| error.is_finite()) {
            score.forecast_count += 1;
            score.loss += error.abs().powi(self.loss_exponent);
        }
    }

    /// Lists each fold's origins, oldest first, as numbers of periods before the fit's origin. A
    /// fold is fitted at its first origin.
    fn list_folds(&self, training: &Training<'_>) -> Vec<Vec<usize>> {
        let lengths = training.members.iter().map(|member| member.values.len()).sorted_unstable();
        let held_out_count = lengths.as_slice()[lengths.len() / 2] / VALUES_PER_HELD_OUT;
        let (reach, first_step) = (Lead::reach(training.leads), training.leads[0].last_step);
        let origins_per_fold = match self.serves_later_origins {
            true => HISTORIES_PER_FOLD.div_ceil(training.members.len()),
            false => 1,
        };
        let origin_count = FOLD_COUNT * origins_per_fold;
        // A short window scores only the shorter leads at its latest origins.
        let nearest = reach.min(held_out_count / 2).max(first_step);
        let span = (LEADS_PER_SPAN * reach)
            .max(origin_count - 1)
            .min(held_out_count.saturating_sub(nearest));
        let shortfalls =
            training.members.iter().map(|it| (it.origin - it.get_last_period()) as usize);
        let nearest = nearest + shortfalls.min().unwrap_or(0);
        let offsets =
            (0..origin_count).rev().map(|index| nearest + span * index / (origin_count - 1));
        let offsets = offsets.dedup().collect_vec();
        offsets.chunks(offsets.len().div_ceil(FOLD_COUNT)).map(Vec::from).collect()
    }
}

/// Returns `history` as of `offset` periods before its origin; `None` if that has no observation.
fn truncate_history<'a>(history: &History<'a>, offset: usize) -> Option<History<'a>> {
    let origin = history.origin - offset as Period;
    let length = usize::try_from(origin + 1 - history.start).ok()?.min(history.values.len());
    // A filled value depends on the next observation.
    let last_index = (0..length).rfind(|&index| history.is_observed(index))?;
    Some(History { origin, ..history.truncate_to(last_index + 1) })
}

/// Iterates over the forecasts from `offsets` that have an outcome within `training`. Errors are
/// scaled by each member's mean absolute change, so that no member dominates a pool.
fn list_cases<'a>(
    training: &Training<'a>,
    offsets: &[usize],
) -> impl Iterator<Item = ValidationCase<'a>> {
    let members =
        training.members.iter().step_by(training.members.len().div_ceil(MAX_SCORED_MEMBERS));
    members.flat_map(move |member| {
        let changes = member.values.array_windows().map(|[a, b]| (b - a).abs());
        let scale = changes.sum::<f64>() / member.values.len() as f64;
        // Any positive scale ranks the candidates of a single series alike.
        let scale = if scale == 0.0 && training.members.len() == 1 { 1.0 } else { scale };
        offsets.iter().filter_map(move |&offset| {
            let history = truncate_history(member, offset).filter(|_| scale > 0.0)?;
            let length = history.values.len();
            let get_outcome = |lead: &Lead| {
                let last_index = length + lead.last_step - 1;
                let is_known = last_index < member.values.len()
                    && member.get_status(last_index) == ValueStatus::Observed;
                if is_known {
                    lead.compute_value(&member.values[length..]) / scale
                } else {
                    f64::NAN
                }
            };
            let outcomes = training.leads.iter().map(get_outcome).collect_vec();
            (history.get_last_period() == history.origin && outcomes.iter().any(|it| !it.is_nan()))
                .then_some(ValidationCase { history, outcomes, scale })
        })
    })
}

/// Returns the part of `history` from its first observation at or after `start`.
fn drop_before<'a>(history: &History<'a>, start: Period) -> Option<History<'a>> {
    let dropped_count = (start - history.start).max(0) as usize;
    let first_index = (dropped_count..history.values.len()).find(|&it| history.is_observed(it))?;
    Some(History { levels: history.levels, ..history.with_values(&history.values[first_index..]) })
}

impl Candidate {
    fn fit(
        &self,
        training: &Training<'_>,
        workspace: &mut Workspace,
    ) -> Result<TunedFit<'_>, FitError> {
        let Some(length) = self.window_length else {
            let inner = self.model.fit_with_workspace(training, workspace)?;
            return Ok(TunedFit { inner, label: &self.label, start: None });
        };
        let members = training
            .members
            .iter()
            .filter_map(|it| drop_before(it, it.origin + 1 - length as Period));
        let rolling = Training { members: members.collect(), ..*training };
        let first_start = rolling.members.first().ok_or_else(FitError::no_history)?.start;
        let inner = self.model.fit_with_workspace(&rolling, workspace)?;
        // A fit to one series needs histories with the start of its training window.
        Ok(TunedFit {
            inner,
            label: &self.label,
            start: (training.members.len() == 1).then_some(first_start),
        })
    }
}

impl Model for TunedModel {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.fit_with_workspace(training, &mut Workspace::default())
    }

    fn fit_with_workspace(&self, training: &Training<'_>, workspace: &mut Workspace) -> Fit<'_> {
        Ok(Box::new(self.select_candidate(training, workspace)?.fit(training, workspace)?))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.capabilities
    }

    /// One candidate is fitted at a time.
    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.candidates.iter().map(|it| it.model.estimate_memory(training)).max().unwrap_or(0)
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        self.candidates.iter().all(|it| it.model.explainer().is_some()).then_some(self)
    }

    fn list_files(&self) -> Vec<PathBuf> {
        self.candidates.iter().flat_map(|it| it.model.list_files()).unique().collect()
    }
}

impl Explain for TunedModel {
    /// Explains the choice of the last fit.
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        let candidate = self.select_candidate(&request.last_fit, &mut Workspace::default())?;
        candidate
            .model
            .explainer()
            .expect("`explainer` has checked every candidate")
            .explain(request)
    }
}

/// The fit of one candidate.
struct TunedFit<'a> {
    inner: Box<dyn Fitted + 'a>,
    label: &'a str,
    /// The first period that `inner` receives.
    start: Option<Period>,
}

impl Fitted for TunedFit<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let Some(start) = self.start else {
            return self.inner.make_forecast(history, leads, request);
        };
        self.inner.make_forecast(
            &drop_before(history, start).ok_or_else(FitError::no_history)?,
            leads,
            request,
        )
    }

    fn make_forecasts(
        &self,
        histories: &[History<'_>],
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Vec<Result<Forecast, FitError>> {
        match self.start {
            Some(_) => histories.iter().map(|it| self.make_forecast(it, leads, request)).collect(),
            None => self.inner.make_forecasts(histories, leads, request),
        }
    }

    fn is_divergence_checked(&self) -> bool {
        self.inner.is_divergence_checked()
    }

    fn get_detail(&self) -> String {
        match self.inner.get_detail() {
            detail if detail.is_empty() => self.label.into(),
            detail => format!("{}; {detail}", self.label),
        }
    }

    fn count_parameters(&self) -> usize {
        self.inner.count_parameters()
    }
}
