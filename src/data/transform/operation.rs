//! The elementary operations of which every transform is composed.

use itertools::Itertools;

use super::seasonal::SeasonalFilter;
use crate::numerics::statistics::box_cox;
use crate::numerics::statistics::hodrick_prescott::compute_one_sided_cycle;

/// The number of initial values of the HP cycle that are dropped, because the trend fits them almost
/// exactly.
const HP_BURN_IN: usize = 7;

/// An increasing function of one value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum PointwiseMap {
    Log { scale: f64 },
    Log1p,
    BoxCox { lambda: f64 },
}

impl PointwiseMap {
    /// NaN is a gap, not a domain error.
    pub(super) fn is_outside_domain(self, value: f64) -> bool {
        match self {
            Self::Log { .. } => value <= 0.0,
            Self::Log1p => value <= -1.0,
            Self::BoxCox { lambda } => !value.is_nan() && !box_cox::is_in_domain(value, lambda),
        }
    }

    pub(super) fn transform_value(self, value: f64) -> f64 {
        match self {
            Self::Log { scale } => scale * value.ln(),
            Self::Log1p => value.ln_1p(),
            Self::BoxCox { lambda } => box_cox::transform_value(value, lambda),
        }
    }

    pub(super) fn invert_value(self, value: f64) -> f64 {
        match self {
            Self::Log { scale } => (value / scale).exp(),
            Self::Log1p => value.exp_m1(),
            Self::BoxCox { lambda } => box_cox::invert_value(value, lambda),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Operation {
    Map(PointwiseMap),
    Difference,
    /// `scale` × the relative change over `lag` periods.
    Growth {
        lag: usize,
        scale: f64,
    },
    SeasonalAdjustment {
        season: usize,
        max_cycles: usize,
    },
    HpCycle {
        lambda: f64,
    },
}

impl Operation {
    /// The distance to the one earlier period that it uses: 0 if it uses none, and `None` if it
    /// uses many.
    pub(super) fn get_lag(self) -> Option<usize> {
        match self {
            Self::Map(_) => Some(0),
            Self::Difference => Some(1),
            Self::Growth { lag, .. } => Some(lag),
            Self::SeasonalAdjustment { .. } | Self::HpCycle { .. } => None,
        }
    }

    /// Whether it compares each value with one earlier value.
    pub(super) fn is_change(self) -> bool {
        self.get_lag().is_some_and(|lag| lag > 0)
    }

    /// Replaces `values` with their transforms. An undefined or infinite result is NaN.
    pub(super) fn apply_in_place(self, values: &mut [f64]) {
        let leading_gap_count = values.iter().take_while(|value| value.is_nan()).count();
        let values = &mut values[leading_gap_count..];
        match self {
            Self::Map(map) => values.iter_mut().for_each(|it| *it = map.transform_value(*it)),
            Self::Difference => compare_with_lag(values, 1, |current, lagged| current - lagged),
            Self::Growth { lag, scale } => {
                compare_with_lag(values, lag, |current, lagged| scale * (current / lagged - 1.0));
            }
            Self::SeasonalAdjustment { season, max_cycles } => {
                let mut filter = SeasonalFilter::new(season, max_cycles);
                for value in values.iter_mut() {
                    let deviation = filter.compute_deviation();
                    filter.push(*value);
                    *value -= deviation;
                }
            }
            Self::HpCycle { lambda } => {
                let cycle = compute_one_sided_cycle(values, lambda);
                values.iter_mut().set_from(cycle);
                values.iter_mut().take(HP_BURN_IN).for_each(|value| *value = f64::NAN);
            }
        }
        values.iter_mut().filter(|value| value.is_infinite()).for_each(|value| *value = f64::NAN);
    }
}

fn compare_with_lag(values: &mut [f64], lag: usize, compare: impl Fn(f64, f64) -> f64) {
    for index in (lag..values.len()).rev() {
        values[index] = compare(values[index], values[index - lag]);
    }
    values.iter_mut().take(lag).for_each(|value| *value = f64::NAN);
}
