//! The strength of trend and seasonality (Wang, Smith and Hyndman, 2006).

use super::moments::{Scaler, compute_deviation};

/// The length of STL's seasonal smoother, in cycles.
const SEASONAL_WINDOW: usize = 11;

/// A component of the standardised series with a lower standard deviation is rounding error.
const MIN_COMPONENT_DEVIATION: f64 = 1e-9;

/// For each STL component, 1 − Var(remainder) / Var(component + remainder), between 0 and 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ComponentStrengths {
    /// The strength of the trend.
    pub(crate) trend: f64,
    /// The strength of the seasonal pattern.
    pub(crate) seasonal: f64,
}

/// Returns `None` unless `season` is at least 2 and `values` span more than two cycles.
pub(crate) fn compute_strengths(values: &[f64], season: usize) -> Option<ComponentStrengths> {
    if values.len() <= 2 * season {
        return None;
    }
    let scaler = Scaler::fit(values);
    let standardised: Vec<f64> = values.iter().map(|&x| scaler.standardise(x)).collect();
    let components =
        stlrs::Stl::params().seasonal_length(SEASONAL_WINDOW).fit(&standardised, season).ok()?;
    let zero_if_constant = |component, strength| {
        if compute_deviation(component) > MIN_COMPONENT_DEVIATION { strength } else { 0.0 }
    };
    Some(ComponentStrengths {
        trend: zero_if_constant(components.trend(), components.trend_strength()),
        seasonal: zero_if_constant(components.seasonal(), components.seasonal_strength()),
    })
}
