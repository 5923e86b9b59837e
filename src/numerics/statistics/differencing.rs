//! Differencing and its inverse.

/// Returns `values[t] - values[t - lag]` for each `t` from `lag` on.
pub(crate) fn difference(values: &[f64], lag: usize) -> Vec<f64> {
    let later_values = values.get(lag..).unwrap_or_default();
    values.iter().zip(later_values).map(|(earlier, later)| later - earlier).collect()
}

/// Forecasts `values` by differencing them at each of `lags`, calling `forecast_differences` on the
/// result, and undoing the differences on its path.
pub(crate) fn integrate(
    values: &[f64],
    lags: &[usize],
    forecast_differences: &dyn Fn(&[f64]) -> Vec<f64>,
) -> Vec<f64> {
    let Some((&lag, other_lags)) = lags.split_first() else { return forecast_differences(values) };
    let mut path = values[values.len() - lag..].to_vec();
    let changes = integrate(&difference(values, lag), other_lags, forecast_differences);
    for (step, change) in changes.iter().enumerate() {
        path.push(path[step] + change);
    }
    path.split_off(lag)
}
