//! Scales a window by statistics of its own values.
//!
//! No statistic is shared between series and no threshold is absolute, so multiplying a series by a
//! power of two changes no bit of its scaled windows.

use serde::{Deserialize, Serialize};

use crate::numerics::statistics::moments::{Scaler, compute_mean};

/// The number of context inputs that [`describe_window`] returns.
pub(super) const DESCRIPTOR_COUNT: usize = 3;
/// A spread below this share of the level is rounding error.
const MIN_RELATIVE_SPREAD: f64 = 1e-12;
/// A constant window takes its scale from this many window lengths of the latest values.
const FALLBACK_WINDOW_COUNT: usize = 8;

/// How a network's inputs and targets are standardised.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Scaling {
    /// By the mean and standard deviation of all training values.
    #[default]
    Pool,
    /// Each window by its own level and spread.
    Window,
}

/// The size by which a window is divided.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WindowScale {
    /// The mean absolute deviation from the centre, which gives all windows the same amplitude.
    Spread,
    /// The mean absolute value, which turns changes into growth rates.
    Level,
}

/// Fits the scaler of the last `window` of `values`, whose centre is the mean of the last `season`.
/// The deviation is 0 if the values are constant.
pub(super) fn fit_window_scaler(
    values: &[f64],
    window: usize,
    season: usize,
    scale: WindowScale,
) -> Scaler {
    let get_latest = |count: usize| &values[values.len().saturating_sub(count)..];
    let mean = compute_mean(get_latest(season.clamp(1, window)));
    let compute_distance = |values: &[f64], centre: f64| {
        values.iter().map(|value| (value - centre).abs()).sum::<f64>() / values.len() as f64
    };
    let deviation = [window, FALLBACK_WINDOW_COUNT * window].into_iter().find_map(|count| {
        let spread = compute_distance(get_latest(count), mean);
        (spread > MIN_RELATIVE_SPREAD * mean.abs()).then(|| match scale {
            WindowScale::Spread => spread,
            WindowScale::Level => compute_distance(get_latest(count), 0.0),
        })
    });
    Scaler { mean, deviation: deviation.unwrap_or(0.0) }
}

/// Fits the scaler of a predictor: the mean of its `past` values, and half of the range of `all`
/// values, which gives a rare event the size of a frequent one. NaN is ignored.
pub(super) fn fit_predictor_scaler(past: &[f64], all: &[f64]) -> Scaler {
    let observed = past.iter().filter(|value| !value.is_nan());
    let mean = observed.clone().sum::<f64>() / observed.count() as f64;
    let [min, max] = [f64::min, f64::max].map(|select| all.iter().copied().fold(f64::NAN, select));
    let is_constant = max - min <= MIN_RELATIVE_SPREAD * mean.abs();
    Scaler { mean, deviation: if is_constant { 0.0 } else { (max - min) / 2.0 } }
}

/// Standardises an input. A missing value, or one without a scale, becomes 0.
pub(super) fn scale_input(scaler: Scaler, value: f64) -> f32 {
    let scaled = scaler.standardise(value);
    if scaled.is_finite() { scaled as f32 } else { 0.0 }
}

/// Returns what scaling removes from a window, without its units: the logarithm of its scale
/// relative to its centre, the signed share of the centre, and the share of observed periods.
pub(super) fn describe_window(scaler: Scaler, observed_share: f64) -> [f64; DESCRIPTOR_COUNT] {
    let total = scaler.deviation + scaler.mean.abs();
    if scaler.deviation == 0.0 {
        return [0.0, 0.0, observed_share];
    }
    [1.0 + (scaler.deviation / total).ln().max(-8.0) / 2.0, scaler.mean / total, observed_share]
}

/// The mean absolute difference of `window` at the lag `season`, or at lag 1 if it is too short.
pub(super) fn compute_naive_error(window: &[f64], season: usize) -> f64 {
    let lag = if season < window.len() { season.max(1) } else { 1 };
    let errors = window.iter().zip(&window[lag..]).map(|(earlier, later)| (later - earlier).abs());
    errors.sum::<f64>() / (window.len() - lag) as f64
}
