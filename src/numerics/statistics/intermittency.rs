//! Recognises intermittent counts.

/// Demand is intermittent if the mean interval between demands exceeds this many periods (Syntetos,
/// Boylan and Croston, 2005).
const MIN_DEMAND_INTERVAL: f64 = 1.32;

/// Whether `values` are non-negative whole numbers, of which about a quarter or more are zero. NaN
/// is ignored.
pub(crate) fn is_intermittent_count(values: &[f64]) -> bool {
    let mut observed = values.iter().filter(|value| !value.is_nan());
    let counts = observed.try_fold((0.0, 0.0), |(period_count, demand_count), &value| {
        let is_count = value >= 0.0 && value.fract() == 0.0;
        is_count.then_some((period_count + 1.0, demand_count + f64::from(value > 0.0)))
    });
    counts.is_some_and(|(period_count, demand_count)| {
        period_count > MIN_DEMAND_INTERVAL * demand_count
    })
}
