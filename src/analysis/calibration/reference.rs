//! The size of forecast errors that a history suggests, from the in-sample errors of naive rules.

use itertools::Itertools;

use crate::data::Lead;
use crate::numerics::statistics::moments::compute_mean;

/// The number of latest errors that are averaged, unless two seasons are longer.
const ERROR_COUNT: usize = 240;
/// A shorter history has too few changes to measure.
const MIN_LENGTH: usize = 3;
/// Beyond half of the history, errors grow as this power of the horizon. That is slightly faster
/// than in a random walk, which allows for an unknown trend.
const GROWTH_EXPONENT: f64 = 0.6;
/// The mean is a candidate rule only if its error is below this multiple of the one-step error of
/// the last value. A random walk also stays near its in-sample mean, but does not revert to it.
const MAX_MEAN_ERROR_RATIO: f64 = 1.2;
/// The ratio of a normal variable's standard deviation to its mean absolute value.
const DEVIATION_PER_MEAN_ERROR: f64 = 1.25;
/// The number of periods over which the weight of a change in the recent volatility decays by a
/// factor of e, unless the season is longer.
const VOLATILITY_MEMORY: usize = 8;
/// A stretch without changes does not reduce the relative volatility below this.
const MIN_VOLATILITY: f64 = 0.05;

/// The forecast of the most accurate naive rule for one lead.
#[derive(Clone, Copy, Debug)]
pub(super) struct ReferenceForecast {
    pub(super) prediction: f64,
    /// The standard deviation of its error.
    pub(super) deviation: f64,
}

/// A history from which reference forecasts are made.
pub(super) struct ReferenceHistory<'a> {
    values: &'a [f64],
    season: usize,
    /// The mean of the [latest values](Self::get_latest_values).
    mean: f64,
    /// Whether the mean is a candidate rule.
    is_mean_reverting: bool,
    /// The recent mean absolute change, relative to that of the latest values.
    pub(super) relative_volatility: f64,
}

impl<'a> ReferenceHistory<'a> {
    /// `values` must not be empty.
    pub(super) fn new(values: &'a [f64], season: usize) -> Self {
        let mut history =
            Self { values, season, mean: 0.0, is_mean_reverting: false, relative_volatility: 1.0 };
        let latest = history.get_latest_values();
        history.mean = compute_mean(latest);
        let mean_change = compute_mean_distance(&latest[1..], latest, 1.0);
        if latest.len() >= MIN_LENGTH && mean_change > 0.0 {
            history.is_mean_reverting =
                history.compute_mean_error(latest, 1.0) < MAX_MEAN_ERROR_RATIO * mean_change;
            let memory = VOLATILITY_MEMORY.max(season);
            let decay = 1.0 - (memory as f64).recip();
            // Earlier changes have under 1% of the weight.
            let recent = &latest[latest.len().saturating_sub(5 * memory)..];
            let changes = recent.array_windows().map(|[first, second]| (second - first).abs());
            let (sum, weight) = changes.fold((0.0, 0.0), |(sum, weight), change| {
                (sum * decay + change, weight * decay + 1.0)
            });
            history.relative_volatility = (sum / weight / mean_change).max(MIN_VOLATILITY);
        }
        history
    }

    fn get_latest_values(&self) -> &'a [f64] {
        &self.values[self.values.len().saturating_sub(ERROR_COUNT.max(2 * self.season))..]
    }

    /// Computes the mean absolute error of the mean as a forecast of `sums` of `term_count` values,
    /// with a correction for its estimation.
    fn compute_mean_error(&self, sums: &[f64], term_count: f64) -> f64 {
        let (prediction, count) = (term_count * self.mean, sums.len() as f64);
        let errors = sums.iter().map(|sum| (sum - prediction).abs());
        errors.fold(0.0, f64::algebraic_add) / (count - 1.0) * (1.0 + term_count / count).sqrt()
    }

    /// Selects among the last value, the last season and the mean.
    pub(super) fn forecast_lead(&self, lead: Lead) -> ReferenceForecast {
        let (length, last_value) = (self.values.len(), self.values[self.values.len() - 1]);
        let term_count = lead.last_step + 1 - lead.first_step;
        let (mean_error, sum) = if length < MIN_LENGTH {
            let magnitude = self.values.iter().fold(0.0, |size, value| value.abs().max(size));
            (0.5 * magnitude * term_count as f64, last_value * term_count as f64)
        } else {
            self.select_rule(term_count, lead.last_step)
        };
        let divisor = if lead.is_averaged { term_count as f64 } else { 1.0 };
        let deviation = DEVIATION_PER_MEAN_ERROR * mean_error / divisor;
        ReferenceForecast { prediction: sum / divisor, deviation }
    }

    /// Returns the mean absolute error and the forecast of the most accurate rule, for the sum of
    /// the `term_count` values up to `last_step`.
    fn select_rule(&self, term_count: usize, last_step: usize) -> (f64, f64) {
        let (values, season, length) = (self.values, self.season, self.values.len());
        // A lead is measured on at most half of the history, and its error is extrapolated.
        let measured_step = last_step.min(length / 2);
        let measured_terms = term_count.min(measured_step);
        let term_ratio = term_count as f64 / measured_terms as f64;
        let compute_growth = |lag: usize, measured_lag: usize| match lag == measured_lag {
            true => 1.0,
            false => (lag as f64 / measured_lag as f64).powf(GROWTH_EXPONENT),
        };
        let error_count = self.get_latest_values().len();
        let start = length.saturating_sub(error_count + measured_step + season + measured_terms);
        let rolling_sums;
        let sums = match measured_terms {
            1 => &values[start..],
            _ => {
                rolling_sums = compute_rolling_sums(&values[start..], measured_terms);
                &rolling_sums
            }
        };
        // Compares the latest sums with `factor` times the `predictors` that are `lag` earlier.
        let measure_error = |predictors: &[f64], lag: usize, factor: f64| {
            let count = error_count.min(sums.len()).min(predictors.len().saturating_sub(lag));
            let predictors = &predictors[predictors.len().saturating_sub(lag + count)..];
            compute_mean_distance(&sums[sums.len() - count..], predictors, factor)
        };

        let error = measure_error(values, measured_step, measured_terms as f64);
        let growth = term_ratio * compute_growth(last_step, measured_step);
        let mut best = (error * growth, term_count as f64 * values[length - 1]);
        if season > 1 && length >= 2 * season {
            let lag = last_step.next_multiple_of(season);
            let measured_lag = lag.min(length / 2 / season * season);
            let error = measure_error(sums, measured_lag, 1.0)
                * term_ratio
                * compute_growth(lag, measured_lag);
            if error < best.0 {
                let steps = last_step - term_count..last_step;
                best = (error, steps.map(|index| values[length - season + index % season]).sum());
            }
        }
        if self.is_mean_reverting {
            let latest_sums = &sums[sums.len().saturating_sub(error_count)..];
            let error = self.compute_mean_error(latest_sums, measured_terms as f64)
                * compute_growth(term_count, measured_terms);
            if error < best.0 {
                best = (error, term_count as f64 * self.mean);
            }
        }
        best
    }
}

/// Computes the mean of `|actual - factor * predictor|` over `actuals`; NaN if that is empty.
fn compute_mean_distance(actuals: &[f64], predictors: &[f64], factor: f64) -> f64 {
    let errors = actuals.iter().zip(predictors).map(|(actual, it)| (actual - factor * it).abs());
    errors.fold(0.0, f64::algebraic_add) / actuals.len() as f64
}

/// Computes the sum of each `term_count` consecutive `values`.
fn compute_rolling_sums(values: &[f64], term_count: usize) -> Vec<f64> {
    let mut sum: f64 = values[..term_count].iter().sum();
    let first_sum = sum;
    let later_sums = values[term_count..].iter().zip(values).map(|(added, removed)| {
        sum += added - removed;
        sum
    });
    [first_sum].into_iter().chain(later_sums).collect_vec()
}

#[cfg(test)]
mod tests {
    use rand::RngExt;
    use rand_distr::StandardNormal;

    use super::*;
    use crate::numerics::random::create_rng;

    fn generate_noise(length: usize) -> Vec<f64> {
        let mut rng = create_rng(3, 0);
        (0..length).map(|_| rng.sample(StandardNormal)).collect()
    }

    #[test]
    fn deviations_are_near_those_of_noise_a_random_walk_and_a_seasonal_pattern() {
        let noise = generate_noise(400);
        let walk = (1..=400).map(|length| noise[..length].iter().sum()).collect_vec();
        let seasonal = (0..400).map(|it| noise[it] + 30.0 * (it % 4) as f64).collect_vec();
        let mean_lead = Lead { first_step: 1, last_step: 4, is_averaged: true };
        for (values, lead, expected) in [
            (&noise, Lead::from_step(4), 1.0),
            (&noise, mean_lead, 0.5),
            (&walk, Lead::from_step(4), 2.0),
            (&walk, mean_lead, 30.0_f64.sqrt() / 4.0),
            (&seasonal, Lead::from_step(3), 2.0_f64.sqrt()),
        ] {
            let deviation = ReferenceHistory::new(values, 4).forecast_lead(lead).deviation;
            assert!((deviation / expected - 1.0).abs() < 0.2, "{lead:?}: {deviation}");
        }
    }

    #[test]
    fn every_history_gives_a_positive_deviation_for_every_lead() {
        let noise = generate_noise(30);
        for (length, season, last_step) in itertools::iproduct!(1..=30, [1, 2, 7, 12], 1..40) {
            let history = ReferenceHistory::new(&noise[..length], season);
            for first_step in [1, last_step.min(2), last_step] {
                let forecast =
                    history.forecast_lead(Lead { first_step, last_step, is_averaged: false });
                assert!(forecast.deviation.is_normal() && forecast.prediction.is_finite());
            }
        }
    }
}
