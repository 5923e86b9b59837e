//! The error distributions of the baselines, each under the process for which it is optimal.
//!
//! Each function returns `None` if the history has too few values to estimate a variance.

use itertools::Itertools;

use crate::data::History;
use crate::models::LinearProcess;

/// Only this many of the latest errors estimate a variance.
const MAX_ERROR_COUNT: usize = 10_000;

/// The root of the mean square of the latest `errors` that are not NaN, with `parameter_count` fewer
/// degrees of freedom, and the number of those errors.
pub(super) fn estimate_deviation(
    errors: impl DoubleEndedIterator<Item = f64>,
    parameter_count: usize,
) -> Option<(f64, usize)> {
    let latest = errors.rev().filter(|error| !error.is_nan()).take(MAX_ERROR_COUNT);
    let (sum, count) = latest.fold((0.0, 0_usize), |(sum, count), e| (sum + e * e, count + 1));
    (count > parameter_count).then(|| ((sum / (count - parameter_count) as f64).sqrt(), count))
}

/// White noise around zero.
pub(super) fn build_zero_process(values: &[f64]) -> Option<LinearProcess> {
    Some(LinearProcess::new(vec![1.0], estimate_deviation(values.iter().copied(), 0)?.0))
}

/// White noise around an estimated `mean`.
pub(super) fn build_mean_process(
    history: &History<'_>,
    mean: f64,
    step_count: usize,
) -> Option<LinearProcess> {
    let values = history.get_masked_values();
    let (deviation, count) = estimate_deviation(values.iter().map(|y| y - mean), 1)?;
    let factors = vec![vec![deviation / (count as f64).sqrt(); step_count]];
    Some(LinearProcess { psi: vec![1.0], deviation, factors })
}

/// A random walk, with an estimated `drift` if there is one.
pub(super) fn build_random_walk(
    values: &[f64],
    drift: Option<f64>,
    step_count: usize,
) -> Option<LinearProcess> {
    let errors = values.array_windows().map(|[a, b]| b - a - drift.unwrap_or(0.0));
    let deviation = estimate_deviation(errors, usize::from(drift.is_some()))?.0;
    let drift_error = deviation / ((values.len() - 1) as f64).sqrt();
    let factor = drift.map(|_| (1..=step_count).map(|step| drift_error * step as f64).collect());
    Some(LinearProcess { psi: vec![1.0; step_count], deviation, factors: Vec::from_iter(factor) })
}

/// A random walk for each phase of `season`. `count_skipped_cycles` gives the number of cycles that
/// a step's forecast looks back past gaps, each of which adds one innovation.
pub(super) fn build_seasonal_walk(
    history: &History<'_>,
    season: usize,
    step_count: usize,
    count_skipped_cycles: impl Fn(usize) -> usize,
) -> Option<LinearProcess> {
    let values = history.get_masked_values();
    let deviation =
        estimate_deviation(values.iter().zip(&values[season..]).map(|(a, b)| b - a), 0)?.0;
    let list_loadings = |phase: usize, loading: f64| {
        (0..step_count).map(|lag| if lag % season == phase { loading } else { 0.0 }).collect_vec()
    };
    let build_factor = |phase: usize| {
        let cycle_count = count_skipped_cycles(phase + 1);
        (cycle_count > 0).then(|| list_loadings(phase, deviation * (cycle_count as f64).sqrt()))
    };
    let factors = (0..season.min(step_count)).filter_map(build_factor).collect();
    Some(LinearProcess { psi: list_loadings(0, 1.0), deviation, factors })
}

/// The local level for which exponential smoothing gives the data the mean age that `window` does.
pub(super) fn build_local_level(
    history: &History<'_>,
    window: usize,
    step_count: usize,
) -> Option<LinearProcess> {
    let start = history.values.len().saturating_sub(MAX_ERROR_COUNT + window);
    let values = &history.values[start..];
    let mut sum: f64 = values[..window].iter().sum();
    let compute_error = |t: usize| {
        let error = values[t] - sum / window as f64;
        sum += values[t] - values[t - window];
        if history.is_observed(start + t) { error } else { f64::NAN }
    };
    let errors = (window..values.len()).map(compute_error).collect_vec();
    let mut psi = vec![2.0 / (window + 1) as f64; step_count.max(1)];
    psi[0] = 1.0;
    Some(LinearProcess::new(psi, estimate_deviation(errors.into_iter(), 0)?.0))
}
