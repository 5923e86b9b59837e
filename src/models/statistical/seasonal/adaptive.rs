//! The decomposition of several seasons of any length, each tested before it is removed.

use itertools::Itertools;

use super::adjusted::{Decomposition, describe_unused, format_period};
use super::cycle_average::CycleAverage;
use super::fourier::FourierSeries;
use crate::models::FitError;
use crate::models::statistical::gaps::is_positive;
use crate::numerics::statistics::moments::compute_magnitude;

/// A whole period up to this length has few enough phases to estimate each separately.
const MAX_UNSMOOTHED_PERIOD: f64 = 24.0;
/// A fractional period up to this length is also tried as a whole number, as in a 52-week year.
const MAX_ROUNDED_PERIOD: f64 = 60.0;
/// The rounded period is used if it leaves under this share of the error.
const MAX_ROUNDED_ERROR_RATIO: f64 = 0.95;
/// The multiplicative decomposition is used if it leaves under this share of the error.
const MAX_MULTIPLICATIVE_ERROR_RATIO: f64 = 0.99;

/// Removes one season after another, shortest first.
pub(super) struct AdaptiveDecomposition {
    seasons: Vec<SeasonFilter>,
    /// Whether the shortest season is left in the series, for the model to estimate.
    keeps_shortest: bool,
    scale: Scale,
}

/// The units in which the seasons are additive.
#[derive(Clone, Copy)]
struct Scale {
    magnitude: f64,
    is_logarithmic: bool,
}

/// The estimators of one season. Each is absent if it finds no pattern.
struct SeasonFilter {
    period: f64,
    /// The smooth, fixed part of the pattern.
    fourier: Option<FourierSeries>,
    /// The part that is sharp or that evolves.
    average: Option<CycleAverage>,
}

impl Scale {
    /// A later history can have a value that has no logarithm, which is treated as missing.
    fn convert_values(self, values: &[f64]) -> Vec<f64> {
        let convert_value = |&value: &f64| match self.is_logarithmic {
            true if value > 0.0 => (value / self.magnitude).ln(),
            true => f64::NAN,
            false => value / self.magnitude,
        };
        values.iter().map(convert_value).collect()
    }
}

impl AdaptiveDecomposition {
    /// Estimates a filter for each of `periods`, which `values` must cover twice.
    pub(super) fn estimate(
        values: &[f64],
        periods: &[f64],
        keeps_shortest: bool,
        is_multiplicative: Option<bool>,
    ) -> Self {
        let magnitude = compute_magnitude(values).max(f64::MIN_POSITIVE);
        let estimate_in = |is_logarithmic| {
            let scale = Scale { magnitude, is_logarithmic };
            let mut remainder = scale.convert_values(values);
            let seasons = periods.iter().map(|&period| {
                SeasonFilter::remove_best_season(&mut remainder, period, |candidate| {
                    compute_step_error(values, candidate, scale)
                })
            });
            let decomposition = Self { seasons: seasons.collect(), keeps_shortest, scale };
            (decomposition, compute_step_error(values, &remainder, scale))
        };
        match is_multiplicative {
            _ if !is_positive(values) => estimate_in(false).0,
            Some(is_multiplicative) => estimate_in(is_multiplicative).0,
            None => {
                let [additive, multiplicative] = [false, true].map(estimate_in);
                match multiplicative.1 < MAX_MULTIPLICATIVE_ERROR_RATIO * additive.1 {
                    true => multiplicative.0,
                    false => additive.0,
                }
            }
        }
    }

    fn iter_removed(&self) -> impl Iterator<Item = &SeasonFilter> {
        self.seasons.iter().skip(usize::from(self.keeps_shortest))
    }
}

/// The total absolute error, in units of the magnitude, of predicting each of `values` from its
/// seasonal component and the previous value of `remainder`.
fn compute_step_error(values: &[f64], remainder: &[f64], scale: Scale) -> f64 {
    let compute_error = |(pair, value): (&[f64; 2], &f64)| match scale.is_logarithmic {
        true => value / scale.magnitude * (pair[0] - pair[1]).exp_m1(),
        false => pair[0] - pair[1],
    };
    let errors = remainder.array_windows().zip(&values[1..]).map(compute_error);
    errors.filter(|error| !error.is_nan()).map(f64::abs).sum()
}

fn subtract_component(remainder: &mut [f64], component: &[f64]) {
    remainder.iter_mut().zip(component).for_each(|(value, seasonal)| *value -= seasonal);
}

impl SeasonFilter {
    /// Removes `period` from `remainder`, or its rounded value if `compute_error` clearly prefers it.
    fn remove_best_season(
        remainder: &mut Vec<f64>,
        period: f64,
        compute_error: impl Fn(&[f64]) -> f64,
    ) -> Self {
        if period.fract() == 0.0 || period > MAX_ROUNDED_PERIOD {
            return Self::remove_season(remainder, period);
        }
        let mut rounded_remainder = remainder.clone();
        let exact = Self::remove_season(remainder, period);
        let rounded = Self::remove_season(&mut rounded_remainder, period.round());
        if compute_error(&rounded_remainder) < MAX_ROUNDED_ERROR_RATIO * compute_error(remainder) {
            *remainder = rounded_remainder;
            return rounded;
        }
        exact
    }

    /// Estimates the filter of `period`, and subtracts its component from `remainder`.
    fn remove_season(remainder: &mut [f64], period: f64) -> Self {
        let is_smoothed = period > MAX_UNSMOOTHED_PERIOD || period.fract() != 0.0;
        let fourier = is_smoothed.then(|| FourierSeries::estimate(remainder, period)).flatten();
        if let Some(fourier) = &fourier {
            subtract_component(remainder, &fourier.compute_component(remainder.len()));
        }
        let average = CycleAverage::estimate(remainder, period);
        if let Some(average) = &average {
            let component = average.compute_component(remainder, 0);
            subtract_component(remainder, &component);
        }
        Self { period, fourier, average }
    }

    fn describe(&self) -> String {
        let method = match (self.fourier.as_ref().map(FourierSeries::count_harmonics), self.average)
        {
            (None, None) => return describe_unused(self.period, "no significant pattern"),
            (None, Some(_)) => "by cycle average".into(),
            (Some(count), None) => format!("by Fourier order {count}"),
            (Some(count), Some(_)) => format!("by Fourier order {count} and cycle average"),
        };
        format!("season {} {method}", format_period(self.period))
    }
}

impl Decomposition for AdaptiveDecomposition {
    fn compute_component(&self, values: &[f64], step_count: usize) -> Result<Vec<f64>, FitError> {
        let mut remainder = self.scale.convert_values(values);
        let mut total = vec![0.0; values.len() + step_count];
        for (index, season) in self.seasons.iter().enumerate() {
            let mut remove_component = |remainder: &mut [f64], component: Vec<f64>| {
                subtract_component(remainder, &component);
                if index > 0 || !self.keeps_shortest {
                    total.iter_mut().zip(component).for_each(|(sum, seasonal)| *sum += seasonal);
                }
            };
            if let Some(fourier) = &season.fourier {
                let component = fourier.compute_component(values.len() + step_count);
                remove_component(&mut remainder, component);
            }
            if let Some(average) = &season.average {
                let component = average.compute_component(&remainder, step_count);
                remove_component(&mut remainder, component);
            }
        }
        let Scale { magnitude, is_logarithmic } = self.scale;
        Ok(total
            .into_iter()
            .map(|s| if is_logarithmic { s.exp() } else { s * magnitude })
            .collect())
    }

    fn is_multiplicative(&self) -> bool {
        self.scale.is_logarithmic
    }

    fn get_detail(&self) -> String {
        let seasons = self.iter_removed().map(SeasonFilter::describe).join("; ");
        match self.is_multiplicative() && self.count_parameters() > 0 {
            true => format!("multiplicative seasons; {seasons}"),
            false => seasons,
        }
    }

    fn count_parameters(&self) -> usize {
        let count_in_season = |season: &SeasonFilter| {
            2 * season.fourier.as_ref().map_or(0, FourierSeries::count_harmonics)
                + 2 * usize::from(season.average.is_some())
        };
        self.iter_removed().map(count_in_season).sum()
    }
}
