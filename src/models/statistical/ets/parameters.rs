//! The parameter vector of a form: its layout, bounds and initial values.
//!
//! The layout is α, then β, γ and φ where the form has them, then the initial level, slope and all
//! seasonal states but the last. The usual region, β ≤ α and γ ≤ 1 − α, becomes a box by storing β
//! and γ as fractions of their upper bounds.

use std::ops::RangeInclusive;

use fearless_simd::prelude::*;

use super::form::{EtsForm, SeasonalComponent, TrendComponent};
use crate::numerics::linear_algebra::polynomial::has_roots_outside;
use crate::numerics::optimisation::likelihood::Lanes;
use crate::numerics::statistics::moments::compute_mean;

/// The minimum distance of α, β and γ from 0 and 1.
pub(super) const MARGIN: f64 = 1e-4;
pub(super) const DAMPING_RANGE: RangeInclusive<f64> = 0.8..=0.98;

/// The smoothing parameters and the states. Parts that the form lacks are zero.
pub(super) struct EtsState<S: Simd> {
    pub(super) alpha: Lanes<S>,
    pub(super) beta: Lanes<S>,
    pub(super) gamma: Lanes<S>,
    pub(super) phi: Lanes<S>,
    pub(super) level: Lanes<S>,
    pub(super) slope: Lanes<S>,
    /// One state for each period of the cycle, from that of the history's first value.
    pub(super) seasonal: Vec<Lanes<S>>,
}

impl<S: Simd> EtsState<S> {
    #[inline(always)]
    pub(super) fn new(simd: S, form: EtsForm, parameters: &[Lanes<S>]) -> Self {
        let (zero, one) = (Lanes::splat(simd, 0.0), Lanes::splat(simd, 1.0));
        let mut remaining = parameters.iter().copied();
        let mut take_if = |is_present: bool| if is_present { remaining.next() } else { None };
        let alpha = take_if(true).unwrap_or(zero);
        let mut shares = [(form.has_trend(), alpha), (form.has_season(), one - alpha)];
        for (is_present, upper_bound) in &mut shares {
            *upper_bound = match take_if(*is_present) {
                Some(share) => share * (*upper_bound - MARGIN) + MARGIN,
                None => zero,
            };
        }
        let [(_, beta), (_, gamma)] = shares;
        let phi = take_if(form.trend == TrendComponent::Damped).unwrap_or(one);
        let level = take_if(true).unwrap_or(zero);
        let slope = take_if(form.has_trend()).unwrap_or(zero);
        let multiplicative = form.seasonality == SeasonalComponent::Multiplicative;
        let mut last = if multiplicative { one * form.season as f64 } else { zero };
        let mut seasonal = Vec::with_capacity(form.season);
        for state in remaining {
            last -= state;
            seasonal.push(state);
        }
        seasonal.push(last);
        Self { alpha, beta, gamma, phi, level, slope, seasonal }
    }

    /// Whether the weights of past values decay: that is, whether the moving average of the
    /// equivalent ARIMA model is invertible. Within the bounds, only a form with both trend and
    /// season can fail.
    pub(super) fn is_forecastable(&self, form: EtsForm) -> bool {
        if !(form.has_trend() && form.has_season()) {
            return true;
        }
        let [alpha, beta, gamma, phi] = [self.alpha[0], self.beta[0], self.gamma[0], self.phi[0]];
        let mut coefficients = vec![alpha - phi * (alpha - beta); form.season + 1];
        coefficients[0] = alpha + phi * (beta - 1.0);
        coefficients[form.season - 1] += gamma - 1.0;
        coefficients[form.season] = phi * (1.0 - alpha - gamma);
        has_roots_outside(coefficients, 1.0 - 1e-8)
    }
}

/// The bounds and the initial value of each smoothing parameter.
pub(super) fn list_smoothing_bounds(form: EtsForm) -> Vec<(RangeInclusive<f64>, f64)> {
    let bounds = [
        Some((MARGIN..=1.0 - MARGIN, 0.3)),
        form.has_trend().then_some((0.0..=1.0, 0.1)),
        form.has_season().then_some((0.0..=1.0, 0.05)),
        (form.trend == TrendComponent::Damped).then_some((DAMPING_RANGE, 0.97)),
    ];
    bounds.into_iter().flatten().collect()
}

/// Heuristic initial states: the seasonal pattern, and a line through the first adjusted values.
/// The slope is zero unless `has_slope` is set.
pub(super) fn estimate_initial_states(form: EtsForm, values: &[f64], has_slope: bool) -> Vec<f64> {
    let pattern = estimate_seasonal_pattern(form, values);
    let adjusted =
        values.iter().zip(pattern.iter().cycle()).map(|(&y, &s)| remove_component(form, y, s));
    let first_values: Vec<f64> = adjusted.take((2 * form.season).max(10)).collect();
    let middle = (first_values.len() + 1) as f64 / 2.0;
    let list_centred_times = || (1..=first_values.len()).map(|t| t as f64 - middle);
    let covariation: f64 = list_centred_times().zip(&first_values).map(|(t, y)| t * y).sum();
    let slope = if has_slope {
        covariation / list_centred_times().map(|t| t * t).sum::<f64>()
    } else {
        0.0
    };
    let mut states = vec![compute_mean(&first_values) - slope * middle];
    states.extend(form.has_trend().then_some(slope));
    states.extend(&pattern[..form.season - 1]);
    states
}

/// Each phase's mean deviation from a centred moving average, over the first five cycles.
fn estimate_seasonal_pattern(form: EtsForm, values: &[f64]) -> Vec<f64> {
    if !form.has_season() {
        return vec![0.0];
    }
    let (season, half) = (form.season, form.season / 2);
    let mut deviations = vec![Vec::new(); season];
    for (start, window) in values.windows(2 * half + 1).take(5 * season).enumerate() {
        let average = (compute_mean(&window[..season])
            + compute_mean(&window[window.len() - season..]))
            / 2.0;
        deviations[(start + half) % season].push(remove_component(form, window[half], average));
    }
    let pattern: Vec<f64> = deviations.iter().map(|deviations| compute_mean(deviations)).collect();
    let centre = compute_mean(&pattern);
    pattern.into_iter().map(|effect| remove_component(form, effect, centre)).collect()
}

fn remove_component(form: EtsForm, value: f64, component: f64) -> f64 {
    if form.seasonality == SeasonalComponent::Multiplicative {
        value / component
    } else {
        value - component
    }
}
