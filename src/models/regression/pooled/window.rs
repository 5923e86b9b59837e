//! Summarises the latest values of a series as inputs that do not depend on its scale.
//!
//! Every operation is homogeneous in the values, so multiplying a series by a power of two leaves
//! its inputs unchanged, bit for bit.

use itertools::Itertools;

use crate::data::Lead;
use crate::models::regression::regressor::WindowSummary;
use crate::numerics::statistics::moments::compute_mean;

/// A window holds this many of its longest seasonal cycle.
const CYCLE_COUNT: usize = 5;
const MIN_WINDOW_LENGTH: usize = 48;
/// The smallest number of values that a window's recent statistics cover.
const MIN_RECENT_LENGTH: usize = 4;
/// The weights of exponential smoothing among which each window's level is selected.
const SMOOTHING_WEIGHTS: [f64; 6] = [0.05, 0.1, 0.2, 0.35, 0.6, 1.0];
/// The limit on the magnitude of an input, so that an outlier cannot dominate a linear model.
pub(super) const MAX_INPUT: f64 = 50.0;
/// A mean change below this fraction of the values' magnitude is rounding error.
const MIN_RELATIVE_SCALE: f64 = 1e-12;
/// The names of the inputs that follow the lags.
const SUMMARY_NAMES: [&str; 11] = [
    "window length",
    "short mean",
    "medium mean",
    "long mean",
    "window mean",
    "short slope",
    "long slope",
    "window slope",
    "smoothing weight",
    "seasonal strength",
    "recent volatility",
];
/// The name of the input that only [`WindowSummary::Full`] has.
const NON_LINEAR_NAME: &str = "relative volatility";
/// The names of the inputs of a seasonal window that depend on the lead.
const LEAD_NAMES: [&str; 2] = ["seasonal effect", "latest seasonal residual"];

/// The lengths that all windows of a fit share.
#[derive(Clone, Debug)]
pub(super) struct WindowShape {
    lag_count: usize,
    /// Ascending; each at least 2.
    seasons: Vec<usize>,
    /// The maximum number of values in a window.
    pub(super) length: usize,
    pub(super) summary: WindowSummary,
}

impl WindowShape {
    /// Omits the `seasons` that a history of `max_history_length` values does not hold twice.
    pub(super) fn new(lag_count: usize, seasons: &[usize], max_history_length: usize) -> Self {
        let seasons = seasons.iter().copied().filter(|season| 2 * season <= max_history_length);
        let seasons = seasons.sorted().dedup().collect_vec();
        let seasonal_length = CYCLE_COUNT * seasons.last().unwrap_or(&0);
        let length = MIN_WINDOW_LENGTH.max(seasonal_length).max(2 * lag_count);
        Self { lag_count, seasons, length, summary: WindowSummary::Full }
    }

    /// Counts the inputs of [`ScaledWindow::extend_row`].
    pub(super) fn count_inputs(&self) -> usize {
        self.lag_count + self.iter_summary_names().count()
    }

    /// Iterates over the names of the inputs after the lags.
    pub(super) fn iter_summary_names(&self) -> impl Iterator<Item = &'static str> {
        let lead_names = LEAD_NAMES.into_iter().filter(|_| !self.seasons.is_empty());
        let non_linear_name = (self.summary == WindowSummary::Full).then_some(NON_LINEAR_NAME);
        let names = SUMMARY_NAMES.into_iter().chain(non_linear_name).chain(lead_names);
        names.filter(|_| self.summary != WindowSummary::None)
    }
}

/// The latest values of a series, as deviations from a baseline forecast in units of their mean
/// absolute change. The baseline is their smoothed level plus their seasonal effects.
pub(super) struct ScaledWindow {
    /// The unit of `level`, `scale` and `seasonal_effects`, which prevents overflow.
    magnitude: f64,
    level: f64,
    /// 0 if the seasonally adjusted values are constant.
    scale: f64,
    /// For each season, the effect at each of the next steps.
    seasonal_effects: Vec<Vec<f64>>,
    /// The scaled latest value.
    pub(super) last_value: f64,
    /// The scaled lags and the summary statistics.
    inputs: Vec<f64>,
    /// The scaled residual of the latest cycle of the shortest season, at each of the next steps.
    /// It is empty if the lead's inputs are omitted.
    residuals: Vec<f64>,
}

impl ScaledWindow {
    /// Summarises the end of `history`, which must not be empty. Lags before its start are 0, and
    /// the window's length is an input, which masks them.
    pub(super) fn new(shape: &WindowShape, history: &[f64]) -> Self {
        let raw = get_tail(history, shape.length);
        let magnitude = raw.iter().fold(f64::MIN_POSITIVE, |max, value| max.max(value.abs()));
        let mut values = raw.iter().map(|value| value / magnitude).collect_vec();
        let recent_length = shape.lag_count.max(MIN_RECENT_LENGTH);
        let recent_size = compute_mean_magnitude(get_tail(&values, recent_length));
        let (seasonal_effects, strengths): (Vec<_>, Vec<_>) = shape
            .seasons
            .iter()
            .map(|&season| remove_seasonal_effects(&mut values, season))
            .unzip();
        let changes = values.array_windows().map(|[a, b]| b - a).collect_vec();
        let mean_change = compute_mean_magnitude(&changes);
        let scale =
            mean_change.midpoint(compute_mean_magnitude(get_tail(&changes, 2 * recent_length)));
        let scale = if scale > MIN_RELATIVE_SCALE { scale } else { 0.0 };
        let (level, weight) = smooth_level(&values);
        let divide = |value: f64| match scale {
            0.0 => 0.0,
            _ => (value / scale).clamp(-MAX_INPUT, MAX_INPUT),
        };
        let lags =
            values.iter().rev().map(|value| divide(value - level)).chain([0.0].into_iter().cycle());
        let (mut inputs, mut residuals) = (lags.take(shape.lag_count).collect_vec(), Vec::new());
        if shape.summary != WindowSummary::None {
            let get_mean = |length| divide(compute_mean(get_tail(&values, length)) - level);
            let get_slope = |length| divide(compute_slope(get_tail(&values, length)));
            let (short_length, total) = ((recent_length / 4).max(2), mean_change + recent_size);
            inputs.push(values.len() as f64 / shape.length as f64);
            inputs.extend(
                [short_length, recent_length, 2 * recent_length, shape.length].map(get_mean),
            );
            inputs.extend([recent_length, 3 * recent_length, shape.length].map(get_slope));
            inputs.extend([
                weight,
                strengths.first().copied().unwrap_or(0.0),
                divide(compute_mean_magnitude(get_tail(&changes, recent_length))),
            ]);
            if shape.summary == WindowSummary::Full {
                inputs.push(if total > 0.0 { mean_change / total } else { 0.0 });
            }
            if let Some(&season) = shape.seasons.first() {
                let cycle = get_tail(&values, season);
                let mean = compute_mean(cycle);
                residuals.resize(season - cycle.len(), 0.0);
                residuals.extend(cycle.iter().map(|value| divide(value - mean)));
            }
        }
        let last_value = divide(values[values.len() - 1] - level);
        Self { magnitude, level, scale, last_value, seasonal_effects, inputs, residuals }
    }

    /// Whether the window has no variation to scale by, so that its baseline is its forecast.
    pub(super) fn is_constant(&self) -> bool {
        self.scale == 0.0
    }

    /// Appends the inputs of the regression for `lead` to `row`.
    pub(super) fn extend_row(&self, lead: Lead, row: &mut Vec<f64>) {
        row.extend(&self.inputs);
        if !self.residuals.is_empty() {
            let effect = if self.is_constant() { 0.0 } else { self.get_effect(lead) / self.scale };
            row.extend([effect.clamp(-MAX_INPUT, MAX_INPUT), average_cycle(&self.residuals, lead)]);
        }
    }

    /// Converts `value`, the outcome of `lead`, to the target of a regression.
    pub(super) fn scale_target(&self, lead: Lead, value: f64) -> f64 {
        let mean = value / self.magnitude / count_terms(lead);
        (mean - self.level - self.get_effect(lead)) / self.scale
    }

    /// The inverse of [`scale_target`](Self::scale_target).
    pub(super) fn restore_target(&self, lead: Lead, target: f64) -> f64 {
        let mean = self.level + self.get_effect(lead) + target * self.scale;
        mean * count_terms(lead) * self.magnitude
    }

    /// Returns the mean seasonal effect of the steps of `lead`.
    fn get_effect(&self, lead: Lead) -> f64 {
        self.seasonal_effects.iter().map(|effects| average_cycle(effects, lead)).sum()
    }
}

fn count_terms(lead: Lead) -> f64 {
    if lead.is_averaged { 1.0 } else { (lead.last_step + 1 - lead.first_step) as f64 }
}

/// Averages the repeating `cycle`, whose first value is for step 1, over the steps of `lead`.
fn average_cycle(cycle: &[f64], lead: Lead) -> f64 {
    let steps = lead.first_step - 1..lead.last_step;
    steps.clone().map(|step| cycle[step % cycle.len()]).sum::<f64>() / steps.len() as f64
}

fn get_tail(values: &[f64], length: usize) -> &[f64] {
    &values[values.len().saturating_sub(length)..]
}

/// Returns 0 for no values.
fn compute_mean_magnitude(values: &[f64]) -> f64 {
    values.iter().map(|value| value.abs()).sum::<f64>() / values.len().max(1) as f64
}

/// The least-squares slope; 0 for a single value.
fn compute_slope(values: &[f64]) -> f64 {
    let length = values.len() as f64;
    let centre = (length - 1.0) / 2.0;
    let products = values.iter().enumerate().map(|(time, value)| (time as f64 - centre) * value);
    products.sum::<f64>() / (length * (length * length - 1.0) / 12.0).max(0.5)
}

/// Returns the final level of simple exponential smoothing, and its weight: that of
/// [`SMOOTHING_WEIGHTS`] with the least absolute one-step error. The level starts as a running mean.
fn smooth_level(values: &[f64]) -> (f64, f64) {
    let (mut levels, mut errors) =
        (SMOOTHING_WEIGHTS.map(|_| values[0]), SMOOTHING_WEIGHTS.map(|_| 0.0));
    for (time, value) in values.iter().enumerate() {
        let min_weight = 1.0 / (time + 1) as f64;
        for index in 0..SMOOTHING_WEIGHTS.len() {
            let error = value - levels[index];
            errors[index] += error.abs();
            levels[index] += error * SMOOTHING_WEIGHTS[index].max(min_weight);
        }
    }
    let best = errors.iter().position_min_by(|a, b| a.total_cmp(b)).unwrap_or(0);
    (levels[best], SMOOTHING_WEIGHTS[best])
}

/// Subtracts additive seasonal effects from `values`. Returns the effects, starting with that of the
/// next step, and the factor between 0 and 1 by which they are shrunk.
///
/// An effect is the mean deviation of its phase from a centred moving average. The factor is
/// 1 − 1/F, with the F statistic of the analysis of variance by phase, so that noise is not taken
/// for a season.
fn remove_seasonal_effects(values: &mut [f64], season: usize) -> (Vec<f64>, f64) {
    let (length, half) = (values.len(), season / 2);
    let mut effects = vec![0.0; season];
    // The deviations must cover every phase, and half of them twice.
    let Some(freedom) = length.checked_sub(2 * half + season).filter(|&it| it >= half) else {
        return (effects, 0.0);
    };
    let first_phase = season - length % season;
    let (mut counts, mut square_sum) = (vec![0.0; season], 0.0);
    let mut sum: f64 = values[..2 * half].iter().sum();
    let phases = (0..season).cycle().skip((first_phase + half) % season);
    for (time, phase) in (half..length - half).zip(phases) {
        let (first, last) = (values[time - half], values[time + half]);
        sum += last;
        let edge = if season.is_multiple_of(2) { first.midpoint(last) } else { 0.0 };
        let deviation = values[time] - (sum - edge) / season as f64;
        sum -= first;
        effects[phase] += deviation;
        counts[phase] += 1.0;
        square_sum += deviation * deviation;
    }
    effects.iter_mut().zip(&counts).for_each(|(effect, count)| *effect /= count);
    let sum_squares = |centre: f64| -> f64 {
        effects.iter().zip(&counts).map(|(effect, count)| count * (effect - centre).powi(2)).sum()
    };
    let mean = compute_mean(&effects);
    let within = (square_sum - sum_squares(0.0)).max(0.0) / freedom as f64;
    let between = sum_squares(mean) / (season - 1) as f64;
    let strength = if between > within { 1.0 - within / between } else { 0.0 };
    effects.iter_mut().for_each(|effect| *effect = strength * (*effect - mean));
    let cycle = effects.iter().cycle().skip(first_phase);
    values.iter_mut().zip(cycle).for_each(|(value, effect)| *value -= effect);
    (effects, strength)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_baseline_of_a_periodic_series_continues_it() {
        for (season, length) in [(4, 13), (7, 30), (12, 100)] {
            let get_value = |time: usize| 10.0 + ((time % season) as f64).powi(2);
            let values = (0..length).map(get_value).collect_vec();
            let window = ScaledWindow::new(&WindowShape::new(3, &[season], length), &values);
            assert!(window.is_constant());
            for step in 1..=2 * season {
                let baseline = window.restore_target(Lead::from_step(step), 0.0);
                assert!((baseline - get_value(length + step - 1)).abs() < 1e-9, "step {step}");
            }
        }
    }

    #[test]
    fn inputs_and_targets_do_not_depend_on_the_scale_and_short_windows_are_padded() {
        let (shape, lead) = (WindowShape::new(6, &[4], 60), Lead::from_step(2));
        for length in [2, 3, 9, 60] {
            let [row, scaled_row] = [1.0, 2_f64.powi(-301)].map(|factor| {
                let values = (0..length).map(|t| factor * f64::from(t * t % 11 + t)).collect_vec();
                let (window, mut row) = (ScaledWindow::new(&shape, &values), Vec::new());
                window.extend_row(lead, &mut row);
                assert_eq!(row.len(), shape.count_inputs());
                let target = window.scale_target(lead, 7.0 * factor);
                assert!((window.restore_target(lead, target) / factor - 7.0).abs() < 1e-9);
                (row, target)
            });
            assert_eq!(row, scaled_row);
            assert!(row.0[..6].iter().skip(length as usize).all(|&lag| lag == 0.0));
        }
    }
}
