//! The prior model of a fit's CPU time as a function of its size.

use crate::models::Family;
use crate::study::{ForecasterSpec, ModelSpec, Study, scales_windows};

/// The training length, horizon count and input count to which `ModelCapabilities::seconds` refers.
const REFERENCE_LENGTH: f64 = 800.0;
const REFERENCE_HORIZONS: f64 = 4.0;
const REFERENCE_INPUTS: f64 = 12.0;
/// The fixed cost of each history in a statistical model's fit, as a number of values.
const HISTORY_OVERHEAD: f64 = 100.0;
/// Trees deepen and networks train for more epochs as the history grows to about this length, so
/// their measured cost rises with its power 1.5. Beyond it the cost is linear.
const SATURATION_LENGTH: f64 = 1500.0;
/// Separates the tree models from the penalised regression, which has the same family.
const MIN_ENSEMBLE_SECONDS: f64 = 1e-3;

/// Returns the size of a fit to `value_count` values in `history_count` histories, to which its CPU
/// time is roughly proportional. It is 1 for one history of the reference length.
pub(super) fn get_work(spec: &ModelSpec, value_count: usize, history_count: usize) -> f64 {
    let settings = spec.get_forecaster().map(|it| &it.settings).filter(|it| scales_windows(it));
    let (length, history_count) = match settings.map(|it| it.get("max_rows")?.as_f64()) {
        None => (value_count as f64, history_count),
        Some(Some(max_rows)) => (max_rows.min(value_count as f64), 1),
        // A network takes a fixed number of steps.
        Some(None) if spec.family == Family::Deep => return 1.0,
        Some(None) => (value_count as f64, 1),
    };
    if matches!(spec.family, Family::Ml | Family::Deep)
        && spec.get_forecaster().is_some_and(|it| it.capabilities.seconds > MIN_ENSEMBLE_SECONDS)
    {
        length / REFERENCE_LENGTH * (length.min(SATURATION_LENGTH) / REFERENCE_LENGTH).sqrt()
    } else {
        (length + HISTORY_OVERHEAD * history_count as f64) / (REFERENCE_LENGTH + HISTORY_OVERHEAD)
    }
}

/// Returns the CPU seconds for each unit of [work](get_work) that the model's capabilities imply.
pub(super) fn get_prior_rate(study: &Study, spec: &ModelSpec) -> f64 {
    let seconds = spec.get_forecaster().map_or(0.0, |it| it.capabilities.seconds);
    if !is_lag_regression(spec) {
        return seconds;
    }
    let lag_count: usize = spec.predictors().iter().map(|predictor| predictor.lags).sum();
    let input_factor = (1.0 + lag_count as f64 / REFERENCE_INPUTS).sqrt();
    seconds * input_factor * count_regressions(study, spec) as f64 / REFERENCE_HORIZONS
}

/// Counts the regressions in one fit: one for each horizon under the direct strategy.
pub(super) fn count_regressions(study: &Study, spec: &ModelSpec) -> usize {
    let is_direct = is_lag_regression(spec)
        && !spec.is_recursive()
        && !spec.get_forecaster().is_some_and(|it| has_task_per_horizon(study, it));
    if is_direct { study.horizons.len() } else { 1 }
}

/// Whether each horizon is fitted separately. A predictor's value that is known for one horizon
/// must not reach the fit of another.
pub(super) fn has_task_per_horizon(study: &Study, forecaster: &ForecasterSpec) -> bool {
    let capabilities = &forecaster.capabilities;
    let mut known = forecaster.predictors.iter().filter(|predictor| !predictor.known.is_empty());
    capabilities.fit_per_horizon
        || known.any(|it| !capabilities.reads_known_future || !it.is_known_at_all(&study.horizons))
}

fn is_lag_regression(spec: &ModelSpec) -> bool {
    ![Family::Deep, Family::External].contains(&spec.family)
        && spec.get_forecaster().is_some_and(|it| it.capabilities.pools)
}
