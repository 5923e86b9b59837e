//! Makes a model of any architecture.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::architecture::Architecture;
use super::encoder::get_univariate_shape;
use super::ensemble::NetworkEnsemble;
use super::explain::explain_network;
use super::loss::Loss;
use super::network::{KNOWN_INPUT_COUNT, NetworkShape};
use super::scaling::Scaling;
use super::settings::NetworkSettings;
use crate::data::Lead;
use crate::models::{
    Context, Explain, Explanation, ExplanationRequest, Fit, FitError, Model, ModelCapabilities,
    QUANTILE_PROBABILITIES, Settings, Training, Workspace,
};
use crate::{Error, Result};

/// The approximate CPU seconds of a per-series fit, for each multiply-add of one forward pass.
const SECONDS_PER_OPERATION: f64 = 6e-7;
/// An upper bound on the calendar covariates and static attributes of a window.
const MAX_ATTRIBUTE_COUNT: usize = 128;
/// An upper bound on the bytes that one network's dataset holds for each member, besides columns.
const BYTES_PER_MEMBER: usize = 160;

/// The settings of an architecture, as a study file gives them.
pub(in crate::models) trait ArchitectureSettings:
    Serialize + DeserializeOwned + Send + Sync + 'static
{
    /// See [`Settings::OPTIONAL_KEYS`].
    const OPTIONAL_KEYS: &[&str];

    fn get_defaults(context: &Context, is_pooled: bool) -> Self;

    fn validate(&self) -> Result<()>;
}

/// A kind of model: an architecture with the settings that all networks share.
#[derive(Serialize, Deserialize)]
pub(in crate::models) struct NetworkModel<A> {
    #[serde(flatten)]
    pub(super) settings: NetworkSettings,
    #[serde(flatten)]
    pub(super) architecture: A,
}

impl<A: Architecture + ArchitectureSettings> Settings for NetworkModel<A> {
    const EXTRAPOLATES: bool = false;
    const OPTIONAL_KEYS: &[&str] = A::OPTIONAL_KEYS;
    const HAS_CALENDAR: bool = true;

    fn defaults(context: &Context) -> Self {
        let architecture = A::get_defaults(context, false);
        Self { settings: NetworkSettings::for_series(context), architecture }
    }

    fn pooled_defaults(context: &Context) -> Self {
        let architecture = A::get_defaults(context, true);
        Self { settings: NetworkSettings::for_pool(context), architecture }
    }

    fn prepare(&mut self, context: &Context) -> Result<()> {
        let (settings, spec) = (&mut self.settings, self.architecture.get_input_spec());
        if spec.uses_season || settings.scaling == Scaling::Window || settings.loss == Loss::Scaled
        {
            settings.season.get_or_insert(context.season);
        }
        self.architecture.validate()?;
        settings.validate()?;
        let architecture: &dyn Architecture = &self.architecture;
        architecture.check_size(get_univariate_shape(settings, spec, 1)).map_err(Error::input)
    }
}

impl<A: Architecture + ArchitectureSettings> Model for NetworkModel<A> {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.fit_with_workspace(training, &mut Workspace::default())
    }

    fn fit_with_workspace(&self, training: &Training<'_>, workspace: &mut Workspace) -> Fit<'_> {
        // With window scaling, a constant window is forecast as that constant, whatever its level.
        let is_local = self.settings.scaling == Scaling::Pool || training.members.len() == 1;
        if let Some(constant) = training.fit_constant().filter(|_| is_local) {
            return Ok(constant);
        }
        let Self { settings, architecture } = self;
        let count = settings.ensemble.0;
        Ok(Box::new(NetworkEnsemble::train(architecture, settings, training, count, workspace)?))
    }

    fn explainer(&self) -> Option<&dyn Explain> {
        Some(self)
    }

    /// A network in training has its state and its dataset, and a trained one its weights twice.
    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        let (settings, spec) = (&self.settings, self.architecture.get_input_spec());
        let shape = get_univariate_shape(settings, spec, Lead::reach(training.leads));
        let (lags, predictors) =
            (spec.reduction.list_largest_lags(training.history()), &training.history().predictors);
        let known_count = predictors.iter().filter(|it| it.known_values.is_some()).count();
        let (feature_count, lag_count) =
            if spec.has_predictor_windows { (lags.len(), 0) } else { (0, lags.iter().sum()) };
        let quantile_count =
            if settings.has_quantiles() { QUANTILE_PROBABILITIES.len() } else { 0 };
        let shape = NetworkShape {
            features: shape.features + feature_count,
            context: shape.context + lag_count + MAX_ATTRIBUTE_COUNT,
            known: KNOWN_INPUT_COUNT * known_count,
            outputs: shape.outputs + quantile_count * training.leads.len(),
            ..shape
        };
        let architecture: &dyn Architecture = &self.architecture;
        let [training_bytes, inference_bytes] = [shape.capacity, 1]
            .map(|capacity| architecture.estimate_bytes(NetworkShape { capacity, ..shape }));
        let window_count = if settings.epoch_size == 0 {
            training.count_values()
        } else {
            2 * settings.epoch_size
        };
        let column_count = usize::from(!shape.has_mask) + lags.len() + known_count;
        let dataset_bytes = BYTES_PER_MEMBER * training.members.len()
            + size_of::<f64>() * (2 * window_count + column_count * training.count_values());
        let is_encoded =
            !shape.has_mask || spec.reduction.select.is_some() || spec.reduction.factors > 0;
        let encoder_bytes = if is_encoded { spec.reduction.estimate_memory(training) } else { 0 };
        let weight_bytes = size_of::<f32>() * architecture.estimate_size(shape).parameter_count;
        settings.ensemble.0.min(rayon::current_num_threads()) * (training_bytes + dataset_bytes)
            + settings.ensemble.0 * (weight_bytes + inference_bytes)
            + encoder_bytes
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        let (settings, spec) = (&self.settings, self.architecture.get_input_spec());
        let size = self.architecture.estimate_size(get_univariate_shape(settings, spec, 1));
        let seconds = SECONDS_PER_OPERATION * (settings.ensemble.0 * size.operation_count) as f64;
        ModelCapabilities {
            takes_predictors: true,
            inherits_only_known: !spec.has_predictor_windows && settings.scaling == Scaling::Pool,
            pools: true,
            takes_statics: settings.scaling == Scaling::Window,
            validates: true,
            fit_per_horizon: spec.direct,
            has_distribution: settings.has_quantiles(),
            skips_gaps: true,
            reads_known_future: spec.reads_known_future,
            // Large enough to amortise the creation of views, and small enough to balance the workers.
            min_fits_per_job: ((0.5 / seconds) as usize).clamp(1, 16),
            seconds,
            ..ModelCapabilities::default()
        }
    }
}

impl<A: Architecture + ArchitectureSettings> Explain for NetworkModel<A> {
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        explain_network(&self.architecture, &self.settings, request)
    }
}
