//! The calls from the engine into model code. A panic or an invalid forecast becomes a
//! [`FitError`].

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::Error;
use crate::Result;
use crate::data::{History, Lead};
use crate::models::{
    Candidate, Catalogue, DistributionRequest, FitError, Fitted, Forecast, Model, Training,
    TunedModel,
};
use crate::study::{FitScope, ForecasterSpec, ModelSpec, Study, TuningCandidate};

/// Builds the model that `spec` describes, with its wrappers.
///
/// # Errors
/// If `spec` is a combination, its kind is not in `catalogue`, or its settings are invalid.
pub(crate) fn build_model(
    catalogue: &Catalogue,
    study: &Study,
    spec: &ModelSpec,
) -> Result<Box<dyn Model>> {
    let forecaster = spec.get_forecaster().ok_or_else(|| {
        Error::failed(format!("`{}` is a combination, which has no model to build", spec.name))
    })?;
    Ok(forecaster.get_wrappers(study).wrap(build_unwrapped_model(
        catalogue,
        study,
        (spec, forecaster),
    )?))
}

/// Builds the model of `spec` without the wrappers of `forecaster`. The candidates of a tuned model
/// have their own.
pub(super) fn build_unwrapped_model(
    catalogue: &Catalogue,
    study: &Study,
    (spec, forecaster): (&ModelSpec, &ForecasterSpec),
) -> Result<Box<dyn Model>> {
    let (kind, context) = (catalogue.get_kind(&spec.kind)?, study.build_context());
    let Some(tuning) = forecaster.tuning.as_ref().filter(|it| !it.candidates.is_empty()) else {
        return kind.build(&forecaster.settings, &context);
    };
    let build_candidate = |candidate: &TuningCandidate| {
        // A user who permits the program of a stored run sees only the model's own command.
        if spec.runs_program()
            && candidate.settings.get("command") != forecaster.settings.get("command")
        {
            return Err(Error::input(format!(
                "the candidates of `{}` must share its `command`",
                spec.name
            )));
        }
        Ok(Candidate {
            label: candidate.label.clone(),
            model: candidate.wrappers.wrap(kind.build(&candidate.settings, &context)?),
            window_length: candidate.window_length,
        })
    };
    let is_system = forecaster.capabilities.is_multivariate && forecaster.scope != FitScope::Local;
    Ok(Box::new(TunedModel {
        candidates: tuning.candidates.iter().map(build_candidate).collect::<Result<_>>()?,
        capabilities: forecaster.capabilities,
        loss_exponent: tuning.loss_exponent,
        serves_later_origins: !(spec.runs_program() || is_system),
    }))
}

/// Fits `model` to `training`, and forecasts its leads from `history`. `horizons` labels the leads.
pub(super) fn fit_and_forecast(
    model: &dyn Model,
    training: &Training<'_>,
    history: &History<'_>,
    horizons: &[usize],
) -> Result<Forecast, FitError> {
    let fitted = catch_model_panic(|| model.fit(training))?;
    make_forecast(fitted.as_ref(), history, training.leads, horizons, DistributionRequest::Points)
}

/// Forecasts `leads` from `history`, and validates the result. `horizons` labels the leads.
pub(super) fn make_forecast(
    fitted: &dyn Fitted,
    history: &History<'_>,
    leads: &[Lead],
    horizons: &[usize],
    request: DistributionRequest,
) -> Result<Forecast, FitError> {
    let forecast = catch_model_panic(|| fitted.make_forecast(history, leads, request))?;
    forecast.validate(horizons)?;
    Ok(forecast)
}

/// Calls [`Fitted::make_forecasts`], and validates each result. Returns `None` if the model panics or
/// returns another number of results.
pub(super) fn make_forecasts(
    fitted: &dyn Fitted,
    histories: &[History<'_>],
    leads: &[Lead],
    horizons: &[usize],
    request: DistributionRequest,
) -> Option<Vec<Result<Forecast, FitError>>> {
    let results =
        catch_model_panic(|| Ok(fitted.make_forecasts(histories, leads, request))).ok()?;
    let validate = |forecast: Forecast| forecast.validate(horizons).map(|()| forecast);
    let is_complete = results.len() == histories.len();
    is_complete.then(|| results.into_iter().map(|result| result.and_then(validate)).collect())
}

/// Calls `model_code`, and converts a panic into [`FitError::Failed`].
pub(super) fn catch_model_panic<T>(
    model_code: impl FnOnce() -> Result<T, FitError>,
) -> Result<T, FitError> {
    let convert_panic = |payload: Box<dyn Any + Send>| {
        let text = payload.downcast_ref::<String>().map(String::as_str);
        let message = text.or(payload.downcast_ref::<&str>().copied()).unwrap_or_default();
        Err(FitError::Failed(format!("panicked: {message}")))
    };
    catch_unwind(AssertUnwindSafe(model_code)).unwrap_or_else(convert_panic)
}
