//! Detects forecasts that diverge from the history that they were made from.

use itertools::Itertools;

use super::{FitError, Training};
use crate::data::Lead;
use crate::numerics::statistics::differencing::difference;
use crate::numerics::statistics::moments::{compute_deviation, compute_mean};

/// The maximum distance of a forecast from the data's range, as a multiple of that range.
const MARGIN: f64 = 2.0;
/// The minimum number of values from which a growth rate is estimated.
const MIN_GROWTH_LENGTH: usize = 9;
/// The number of standard errors that are subtracted from the mean growth rate.
const GROWTH_STANDARD_ERRORS: f64 = 3.0;

/// The divergence test of one fit. The default is that of a fit to a single series.
#[derive(Clone, Copy, Default)]
pub(super) struct DivergenceCheck {
    /// The minimum and maximum over all members of a pooled fit.
    pool_range: Option<[f64; 2]>,
}

impl DivergenceCheck {
    pub(super) fn new(training: &Training<'_>) -> Self {
        let values = training.members.iter().flat_map(|member| member.values);
        Self { pool_range: (training.members.len() > 1).then(|| find_range(values)) }
    }

    /// Whether any of `forecasts` lies far outside the range of `history` and the pool.
    ///
    /// The margin is multiplied by `1 + last_step / history.len()`, so a linear trend passes at any
    /// horizon. A forecast also passes if it does so after discounting by
    /// [`estimate_growth_factor`].
    pub(super) fn is_divergent(self, history: &[f64], leads: &[Lead], forecasts: &[f64]) -> bool {
        let [min, max] = find_range(history.iter().chain(self.pool_range.iter().flatten()));
        let rounding_error = 1e-9 * min.abs().max(max.abs());
        let is_within_bounds = |(lead, forecast): (&Lead, &f64)| {
            let term_count =
                if lead.is_averaged { 1 } else { lead.last_step + 1 - lead.first_step };
            let horizon_factor = 1.0 + lead.last_step as f64 / history.len() as f64;
            let margin = MARGIN * horizon_factor * (max - min) + rounding_error;
            let (bounds, value) = (min - margin..=max + margin, forecast / term_count as f64);
            let compute_discount = || estimate_growth_factor(history).powf(lead.last_step as f64);
            // The discounted value may fall below the range, so only the outer bound applies to it.
            let is_explained_by_growth = || match history[history.len() - 1] > 0.0 {
                true => value > max && value / compute_discount() <= *bounds.end(),
                false => value < min && value / compute_discount() >= *bounds.start(),
            };
            bounds.contains(&value) || is_explained_by_growth()
        };
        !leads.iter().zip(forecasts).all(is_within_bounds)
    }

    /// Returns a skip if `forecasts` diverge.
    pub(super) fn reject_divergent(
        self,
        history: &[f64],
        leads: &[Lead],
        forecasts: &[f64],
    ) -> Result<(), FitError> {
        match self.is_divergent(history, leads, forecasts) {
            true => Err(FitError::Skipped("the forecast diverges from the history's range".into())),
            false => Ok(()),
        }
    }
}

/// A lower confidence bound, of at least 1, on the factor by which `history` grows per step.
///
/// It uses the log changes of the trailing values that have the sign of the last. The mean log
/// change of an outlier or a level shift is about one standard error, so neither counts as growth.
pub(super) fn estimate_growth_factor(history: &[f64]) -> f64 {
    let sign = history[history.len() - 1].signum();
    let magnitudes =
        history.iter().rev().map(|value| value * sign).take_while(|&value| value > 0.0);
    let reversed_logs = magnitudes.map(f64::ln).collect_vec();
    if reversed_logs.len() < MIN_GROWTH_LENGTH {
        return 1.0;
    }
    let reversed_changes = difference(&reversed_logs, 1);
    let standard_error =
        compute_deviation(&reversed_changes) / (reversed_changes.len() as f64).sqrt();
    (-compute_mean(&reversed_changes) - GROWTH_STANDARD_ERRORS * standard_error).max(0.0).exp()
}

fn find_range<'a>(values: impl Iterator<Item = &'a f64>) -> [f64; 2] {
    values.copied().minmax().into_option().unwrap_or_default().into()
}
