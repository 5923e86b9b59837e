//! Series with NaN in each missing period.

use std::borrow::Cow;

use itertools::Itertools;

use crate::data::fill_gaps;
use crate::models::FitError;
use crate::numerics::statistics::moments::{Scaler, compute_magnitude};

/// The number of times that the trend and the seasonal pattern are estimated from each other.
const IMPUTATION_PASS_COUNT: usize = 4;

pub(super) fn has_gaps(values: &[f64]) -> bool {
    values.iter().any(|value| value.is_nan())
}

pub(super) fn iter_observed(values: &[f64]) -> impl Iterator<Item = f64> {
    values.iter().copied().filter(|value| !value.is_nan())
}

pub(super) fn count_observed(values: &[f64]) -> usize {
    iter_observed(values).count()
}

/// Returns a skip if fewer than `min_count` values are observed.
pub(super) fn require_observed(values: &[f64], min_count: usize) -> Result<(), FitError> {
    if count_observed(values) < min_count { Err(FitError::too_short(min_count)) } else { Ok(()) }
}

/// Whether no observed value is zero or negative.
pub(super) fn is_positive(values: &[f64]) -> bool {
    iter_observed(values).all(|value| value > 0.0)
}

/// The mean and deviation of the observed `values`, without overflow.
pub(super) fn fit_scaler(values: &[f64]) -> Scaler {
    let magnitude = compute_magnitude(values);
    let unit = Scaler::fit(&iter_observed(values).map(|y| y / magnitude).collect_vec());
    Scaler { mean: unit.mean * magnitude, deviation: unit.deviation * magnitude }
}

/// The index at which the last `max_count` observed values start.
pub(super) fn find_window_start(values: &[f64], max_count: usize) -> usize {
    let indices = values.iter().positions(|value| !value.is_nan());
    indices.rev().take(max_count).last().unwrap_or(0)
}

/// Interpolates gaps linearly, and extends the first and last observations to the ends.
pub(super) fn interpolate_gaps(values: &[f64]) -> Cow<'_, [f64]> {
    if !has_gaps(values) {
        return Cow::Borrowed(values);
    }
    let mut filled = values.to_vec();
    fill_gaps(&mut filled);
    if let Some((index, &first)) = values.iter().find_position(|value| !value.is_nan()) {
        filled[..index].fill(first);
    }
    Cow::Owned(filled)
}

/// Fills gaps with the seasonal pattern of the observed values, plus an interpolated level.
///
/// The result is for initial values and specification tests, which need every period. It stays
/// within the observed range, so a positive series stays positive.
pub(super) fn impute_gaps(values: &[f64], season: usize) -> Cow<'_, [f64]> {
    let mut filled = interpolate_gaps(values);
    if matches!(filled, Cow::Borrowed(_)) || season < 2 || values.len() < 2 * season {
        return filled;
    }
    let (min, max) = iter_observed(values).minmax().into_option().unwrap_or_default();
    for _ in 0..IMPUTATION_PASS_COUNT {
        let averages = compute_moving_averages(&filled, season);
        let mut totals = vec![(0.0, 0.0); season];
        for (t, value) in values.iter().enumerate().filter(|(_, value)| !value.is_nan()) {
            let level = averages[t.saturating_sub(season / 2).min(averages.len() - 1)];
            totals[t % season].0 += value - level;
            totals[t % season].1 += 1.0;
        }
        let effects = totals.iter().map(|(sum, count)| sum / f64::max(*count, 1.0)).collect_vec();
        let adjusted = values.iter().zip(effects.iter().cycle()).map(|(y, s)| y - s).collect_vec();
        let levels = interpolate_gaps(&adjusted);
        for (t, value) in filled.to_mut().iter_mut().enumerate() {
            if values[t].is_nan() {
                *value = (levels[t] + effects[t % season]).clamp(min, max);
            }
        }
    }
    filled
}

/// The mean of each run of `width` consecutive values, none of which may be missing.
pub(super) fn compute_moving_averages(values: &[f64], width: usize) -> Vec<f64> {
    let mut sum: f64 = values[..width - 1].iter().sum();
    let advance_window = |(first, last): (&f64, &f64)| {
        sum += last;
        let average = sum / width as f64;
        sum -= first;
        average
    };
    values.iter().zip(&values[width - 1..]).map(advance_window).collect()
}
