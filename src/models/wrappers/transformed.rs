//! Fits a model to another transform of the data, and converts its forecasts to the scored units.

use std::path::PathBuf;

use foldhash::HashMap;
use itertools::Itertools;

use super::lead_plan::LeadPlan;
use super::per_lead::fit_all_leads;
use super::transformed_history::{TransformedHistory, UnitConverter, get_levels};
use crate::data::{CentralStatistic, FitTransform, History, Lead, Transform};
use crate::models::divergence::DivergenceCheck;
use crate::models::statistical::autoreg::Autoreg;
use crate::models::{
    Context, Distribution, DistributionRequest, Explain, Explanation, ExplanationRequest, Fit,
    FitError, Fitted, Forecast, Model, ModelCapabilities, Settings, Training, Workspace,
};
use crate::numerics::statistics::box_cox::select_lambda;

/// A model that is fitted on a transform of [`History::levels`], or of [`History::values`] if there
/// are no levels. Its forecasts are in the units of `History::values`.
///
/// # Examples
/// ```
/// use graveyard::data::{CentralStatistic, Frequency, History, Lead};
/// use graveyard::models::{Catalogue, Context, Model, Training, TransformedModel};
///
/// let context = Context::new(Frequency::Monthly, 1);
/// let model = TransformedModel {
///     inner: Catalogue::default().get_kind("drift")?.build(&Default::default(), &context)?,
///     transform: "log".parse()?,
///     statistic: CentralStatistic::Median,
///     season: 12,
///     allows_sums: true,
/// };
/// let (history, leads) = (History::from_values(&[1.0, 2.0, 4.0]), [Lead::from_step(1)]);
/// let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0))?;
/// assert!((fitted.forecast(&history, &leads)?[0] - 8.0).abs() < 1e-9);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct TransformedModel {
    /// The model that is fitted.
    pub inner: Box<dyn Model>,
    /// The transform that `inner` is fitted on.
    pub transform: FitTransform,
    /// What the points estimate after a nonlinear conversion.
    pub statistic: CentralStatistic,
    /// The seasonal period, which is the group length in the selection of a Box–Cox parameter.
    pub season: usize,
    /// Whether `inner` accepts a lead that is a sum of steps.
    pub allows_sums: bool,
}

impl TransformedModel {
    /// Returns the transform of `history`. Its last `validation_count` periods up to the origin do
    /// not affect a Box–Cox parameter.
    fn select_transform(&self, history: &History<'_>, validation_count: usize) -> Transform {
        self.transform.resolve_lambda(|| {
            let last_period = history.get_last_period();
            let window = get_levels(history).get_masked_tail(history.values.len(), last_period);
            let shortfall = (history.origin - last_period) as usize;
            let held_out_count = validation_count.saturating_sub(shortfall);
            select_lambda(&window[..window.len().saturating_sub(held_out_count)], self.season)
        })
    }

    /// Plans the inner leads of `history`. They are `None` if no conversion is needed.
    fn plan_leads(
        &self,
        transform: &Transform,
        history: &History<'_>,
        leads: &[Lead],
    ) -> Option<LeadPlan> {
        let levels = get_levels(history);
        let accepts_leads =
            self.allows_sums || leads.iter().all(|it| it.first_step == it.last_step);
        (*transform != levels.get_modelled_transform() || !accepts_leads)
            .then(|| LeadPlan::new(transform, levels, leads, history.frequency, self.allows_sums))
    }

    /// Transforms the members of `training`, and omits those on which the transform is undefined.
    fn transform_training<'a>(
        &self,
        training: &'a Training<'a>,
    ) -> Result<TransformedTraining<'a>, FitError> {
        let (mut members, mut last_error) = (Vec::new(), FitError::no_history());
        for history in &training.members {
            let transform = self.select_transform(history, training.validation.unwrap_or(0));
            match TransformedHistory::new(history, transform) {
                Ok(member) => members.push(member),
                Err(error) => last_error = error,
            }
        }
        if members.is_empty() {
            return Err(last_error);
        }
        let plans =
            members.iter().map(|it| self.plan_leads(&it.transform, it.original, training.leads));
        let plan = plans.dedup().exactly_one().ok();
        let plan = plan.unwrap_or_else(|| Some(LeadPlan::from_all_steps(training.leads)));
        Ok(TransformedTraining { original: training, members, plan })
    }
}

impl Model for TransformedModel {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.fit_with_workspace(training, &mut Workspace::default())
    }

    fn fit_with_workspace(&self, training: &Training<'_>, workspace: &mut Workspace) -> Fit<'_> {
        let transformed = self.transform_training(training)?;
        let inner = fit_all_leads(self.inner.as_ref(), &transformed.build_training(), workspace)?;
        let TransformedTraining { members, plan, .. } = transformed;
        let selections = members.into_iter().filter(|_| self.transform.selects_lambda());
        Ok(Box::new(TransformedFit {
            model: self,
            divergence: inner.is_divergence_checked().then(|| DivergenceCheck::new(training)),
            inner,
            selected_transforms: selections
                .map(|it| (it.original.series.into(), it.transform))
                .collect(),
            plan,
            seed: training.seed,
        }))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.inner.get_capabilities()
    }

    /// The inner model may forecast every step, and the histories are no longer than the originals.
    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        let leads = LeadPlan::from_all_steps(training.leads).leads;
        let inner_bytes =
            self.inner.estimate_memory(&Training { leads: &leads, ..training.clone() });
        inner_bytes.saturating_add(2 * size_of::<f64>() * training.count_values())
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        self.inner.explainer().and(Some(self))
    }

    fn list_files(&self) -> Vec<PathBuf> {
        self.inner.list_files()
    }
}

impl Explain for TransformedModel {
    /// The tables describe the transform that the model is fitted on.
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        let explainer = self.inner.explainer().expect("`explainer` has checked `inner`");
        let last_fit = self.transform_training(&request.last_fit)?;
        let full_sample = self.transform_training(&request.full_sample)?;
        // The tables label each lead with a horizon, so the leads are the scored ones.
        let last_fit = Training { leads: request.last_fit.leads, ..last_fit.build_training() };
        let full_sample =
            Training { leads: request.full_sample.leads, ..full_sample.build_training() };
        ExplanationRequest { last_fit, full_sample, ..*request }.submit_to(explainer)
    }
}

/// Owns the values and leads that the inner model's [`Training`] borrows.
struct TransformedTraining<'a> {
    original: &'a Training<'a>,
    members: Vec<TransformedHistory<'a>>,
    plan: Option<LeadPlan>,
}

impl TransformedTraining<'_> {
    fn build_training(&self) -> Training<'_> {
        let members = self.members.iter().map(TransformedHistory::build_history).collect();
        let leads = self.plan.as_ref().map_or(self.original.leads, |plan| &plan.leads);
        Training { members, leads, ..*self.original }
    }
}

struct TransformedFit<'a> {
    model: &'a TransformedModel,
    inner: Box<dyn Fitted + 'a>,
    /// The transform of each training series, by id, if its parameter was selected.
    selected_transforms: HashMap<String, Transform>,
    /// `None` if the inner model's units are the scored ones.
    plan: Option<LeadPlan>,
    divergence: Option<DivergenceCheck>,
    /// The seed of the paths behind a mean, which must not depend on the request.
    seed: u64,
}

impl TransformedFit<'_> {
    fn transform_history<'h>(
        &self,
        history: &'h History<'h>,
        leads: &[Lead],
    ) -> Result<TransformedHistory<'h>, FitError> {
        let transform = self.selected_transforms.get(history.series).cloned();
        let transform = transform.unwrap_or_else(|| self.model.select_transform(history, 0));
        // A series that joined its pool after the fit may be scored under another transform.
        if self.plan != self.model.plan_leads(&transform, history, leads)
            && self.plan != Some(LeadPlan::from_all_steps(leads))
        {
            let message = "the fit has no training series with this series' transform";
            return Err(FitError::Skipped(message.into()));
        }
        TransformedHistory::new(history, transform)
    }

    /// Draws paths of the inner leads whose means are `points`. A model without a distribution
    /// takes their spread from an autoregression on the same history.
    fn draw_centred_paths(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        points: &[f64],
    ) -> Option<Vec<Vec<f64>>> {
        let draw_paths = |fitted: &dyn Fitted| {
            let request = DistributionRequest::Paths { seed: self.seed };
            let forecast = fitted.make_forecast(history, leads, request).ok()?;
            forecast.into_paths(self.seed).filter(|paths| !paths.is_empty())
        };
        let has_distribution = self.model.inner.get_capabilities().has_distribution;
        let own_paths = has_distribution.then(|| draw_paths(self.inner.as_ref())).flatten();
        let mut paths = own_paths.or_else(|| {
            let reference = Autoreg::defaults(&Context::new(history.frequency, Lead::reach(leads)));
            let training = Training::from_history(history.clone(), leads, self.seed);
            draw_paths(reference.fit(&training).ok()?.as_ref())
        })?;
        let means = compute_path_means(&paths)?;
        for path in &mut paths {
            for ((value, mean), point) in path.iter_mut().zip(&means).zip(points) {
                *value += point - mean;
            }
        }
        Some(paths)
    }

    /// Converts the inner model's `forecast` of `transformed` to the scored `leads`.
    fn convert_forecast(
        &self,
        forecast: Forecast,
        transformed: &TransformedHistory<'_>,
        plan: &LeadPlan,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        forecast.validate(&plan.leads.iter().map(|lead| lead.last_step).collect_vec())?;
        let mut converter = UnitConverter::new(transformed, plan, leads);
        let mut points = converter.convert_values(&forecast.points);
        if self.model.statistic == CentralStatistic::Mean && !converter.is_affine() {
            let history = transformed.build_history();
            let paths = self.draw_centred_paths(&history, &plan.leads, &forecast.points);
            let means =
                paths.and_then(|paths| compute_path_means(&converter.convert_paths(&paths)));
            points = means.unwrap_or(points);
        }
        if !points.iter().all(|point| point.is_finite()) {
            let transform = get_levels(transformed.original).transform;
            let message = format!("the converted forecast is outside the domain of `{transform}`");
            return Err(FitError::Skipped(message));
        }
        if let Some(divergence) = self.divergence {
            divergence.reject_divergent(transformed.original.values, leads, &points)?;
        }
        let has_paths = matches!(forecast.distribution, Some(Distribution::SamplePaths(_)));
        let distribution = match request.get_seed() {
            None => None,
            Some(_) if plan.is_marginal && !has_paths => {
                let quantiles = forecast.list_quantiles();
                quantiles.as_deref().map(Distribution::from_quantiles).map(|mut distribution| {
                    if let Distribution::Quantiles(rows) = &mut distribution {
                        rows.iter_mut().for_each(|(_, row)| *row = converter.convert_values(row));
                    }
                    distribution
                })
            }
            Some(seed) => (forecast.into_paths(seed))
                .map(|paths| Distribution::SamplePaths(converter.convert_paths(&paths))),
        };
        Ok(Forecast { points, distribution })
    }
}

/// Returns the mean of each lead over `paths`; `None` if there are none.
fn compute_path_means(paths: &[Vec<f64>]) -> Option<Vec<f64>> {
    let compute_mean =
        |index| paths.iter().map(|path| path[index]).sum::<f64>() / paths.len() as f64;
    Some((0..paths.first()?.len()).map(compute_mean).collect())
}

impl Fitted for TransformedFit<'_> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        self.make_forecasts(std::slice::from_ref(history), leads, request).swap_remove(0)
    }

    fn make_forecasts(
        &self,
        histories: &[History<'_>],
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Vec<Result<Forecast, FitError>> {
        let transformed =
            histories.iter().map(|it| self.transform_history(it, leads)).collect_vec();
        let inner_histories = transformed.iter().flatten().map(TransformedHistory::build_history);
        let (inner_leads, inner_request) = match &self.plan {
            None => (leads, request),
            Some(plan) if plan.is_marginal => (&*plan.leads, request),
            Some(plan) => (&*plan.leads, request.require_paths()),
        };
        let mut forecasts = (self.inner)
            .make_forecasts(&inner_histories.collect_vec(), inner_leads, inner_request)
            .into_iter();
        let convert_result = |transformed: &Result<TransformedHistory<'_>, FitError>| {
            let transformed = transformed.as_ref().map_err(FitError::clone)?;
            let forecast =
                forecasts.next().expect("`make_forecasts` returns a result for each history")?;
            match &self.plan {
                Some(plan) => self.convert_forecast(forecast, transformed, plan, leads, request),
                None => Ok(forecast),
            }
        };
        transformed.iter().map(convert_result).collect()
    }

    fn is_divergence_checked(&self) -> bool {
        self.divergence.is_some()
    }

    fn get_detail(&self) -> String {
        let transform = match self.selected_transforms.values().exactly_one() {
            Ok(selected) => selected.to_string(),
            Err(_) => self.model.transform.to_string(),
        };
        let conversion = format!("{} from {transform}", self.model.statistic.get_name());
        match self.inner.get_detail() {
            detail if self.plan.is_none() => detail,
            detail if detail.is_empty() => conversion,
            detail => format!("{conversion}; {detail}"),
        }
    }

    fn count_parameters(&self) -> usize {
        self.inner.count_parameters() + self.selected_transforms.len()
    }
}
