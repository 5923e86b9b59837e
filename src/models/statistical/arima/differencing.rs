//! Selection of the number of differences.

use super::order::DifferenceOrder;
use crate::numerics::statistics::differencing::difference;
use crate::numerics::statistics::moments::compute_deviation;
use crate::numerics::statistics::{decomposition, kpss};

/// The seasonal strength above which a series is differenced by its season.
const MIN_SEASONAL_STRENGTH: f64 = 0.64;

/// The minimum number of values that must remain after differencing.
const MIN_DIFFERENCED_LENGTH: usize = 4;

/// Whether the differences of a series of unit size vary only by rounding.
pub(super) fn is_flat(values: &[f64]) -> bool {
    compute_deviation(values) < 1e-14
}

/// The differences, up to `max_order`, that make `values` stationary.
pub(super) fn select_differences(
    values: &[f64],
    season: usize,
    max_order: DifferenceOrder,
) -> DifferenceOrder {
    let mut values = values.to_vec();
    let mut difference_while =
        |max_count: usize, lag: usize, needs_difference: &dyn Fn(&[f64]) -> bool| {
            let mut count = 0;
            while count < max_count
                && values.len() >= lag + MIN_DIFFERENCED_LENGTH
                && !is_flat(&values)
                && needs_difference(&values)
            {
                values = difference(&values, lag);
                count += 1;
            }
            count
        };
    let seasonal = difference_while(max_order.seasonal, season, &|values| {
        decomposition::compute_strengths(values, season)
            .is_some_and(|s| s.seasonal > MIN_SEASONAL_STRENGTH)
    });
    let ordinary = difference_while(max_order.ordinary, 1, &|values| {
        kpss::compute_statistic(values) > kpss::CRITICAL_VALUE
    });
    DifferenceOrder { ordinary, seasonal }
}
