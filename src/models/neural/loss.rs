//! The losses of point forecasts and of the quantile head, with their derivatives.

use itertools::izip;
use serde::{Deserialize, Serialize};

use crate::data::{History, Lead};
use crate::numerics::statistics::quantiles::{
    NORMAL_SCORES, QUANTILE_COUNT, QUANTILE_PROBABILITIES,
};

/// The number of each series' latest values from which [`Loss::Auto`] selects a loss.
const INSPECTED_VALUE_COUNT: usize = 120;
/// From this share of zeros on, the data is intermittent and its median is often 0.
const MIN_INTERMITTENT_SHARE: f64 = 0.2;
/// From this share of positive series on, percentage errors are meaningful.
const MIN_POSITIVE_SHARE: f64 = 0.9;
/// Below this sum of magnitudes, in scaled units, sMAPE is 0.
const MIN_SMAPE_DENOMINATOR: f32 = 1e-3;
/// The limit on the logarithm of the factor by which the head rescales a quantile's distance.
const MAX_LOG_WIDTH: f32 = 12.0;
const MEDIAN_INDEX: usize = QUANTILE_COUNT / 2;

/// The loss of a network's point forecasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Loss {
    #[default]
    Squared,
    Absolute,
    /// The absolute error over that of the seasonal naive forecast in the window.
    Scaled,
    Smape,
    /// The point forecast is the median of the quantile head.
    Pinball,
    /// Selected from the training values by [`Loss::resolve`].
    Auto,
}

impl Loss {
    /// Replaces `Auto`, from the signs of the values of `members` before the validation periods.
    pub(super) fn resolve(self, members: &[History<'_>], validation_count: usize) -> Self {
        if self != Self::Auto {
            return self;
        }
        let (mut value_count, mut zero_count, mut positive_series_count) = (0, 0, 0);
        for History { values, .. } in members {
            let end = values.len().saturating_sub(validation_count);
            let latest = &values[end.saturating_sub(INSPECTED_VALUE_COUNT)..end];
            value_count += latest.len();
            zero_count += latest.iter().filter(|&&value| value == 0.0).count();
            positive_series_count += usize::from(latest.iter().all(|&value| value > 0.0));
        }
        if zero_count as f64 >= MIN_INTERMITTENT_SHARE * value_count as f64 {
            Self::Squared
        } else if positive_series_count as f64 >= MIN_POSITIVE_SHARE * members.len() as f64 {
            Self::Smape
        } else {
            Self::Absolute
        }
    }

    /// Its name in a study file.
    pub(super) fn get_name(self) -> String {
        format!("{self:?}").to_lowercase()
    }

    /// Returns the loss of one prediction, and its derivative.
    #[inline]
    fn evaluate(self, prediction: f32, target: f32, units: LossUnits) -> (f32, f32) {
        let error = prediction - target;
        match self {
            Self::Squared => (error * error, 2.0 * error),
            Self::Absolute | Self::Auto => (error.abs(), error.signum()),
            Self::Scaled => (units.weight * error.abs(), units.weight * error.signum()),
            Self::Pinball => evaluate_pinball(0.5, prediction, target),
            Self::Smape => {
                let level = prediction + units.offset;
                let denominator = level.abs() + (target + units.offset).abs();
                if denominator < MIN_SMAPE_DENOMINATOR {
                    return (0.0, 0.0);
                }
                let loss = 2.0 * error.abs() / denominator;
                (loss, (2.0 * error.signum() - loss * level.signum()) / denominator)
            }
        }
    }
}

fn evaluate_pinball(probability: f32, quantile: f32, target: f32) -> (f32, f32) {
    let derivative = if quantile > target { 1.0 - probability } else { -probability };
    (derivative * (quantile - target), derivative)
}

/// Relates one window's scaled values to the units of the loss.
#[derive(Clone, Copy, Debug)]
pub(super) struct LossUnits {
    /// Adding it to a scaled value gives a multiple of the value in the data's units.
    pub(super) offset: f32,
    /// The size of a scaled unit in the units of the loss.
    pub(super) weight: f32,
}

/// Interprets a network's outputs: the points, then the quantile head's outputs for each lead.
///
/// The head has outputs for leads rather than steps, because the quantiles of a sum do not follow
/// from those of its terms. They shift the median from the point and rescale the distances of normal
/// quantiles from it, so an untrained head gives a standard normal distribution for each step.
#[derive(Clone, Debug)]
pub(super) struct OutputHead {
    pub(super) loss: Loss,
    pub(super) point_count: usize,
    /// The leads that have quantiles, in terms of the points.
    pub(super) quantile_leads: Vec<Lead>,
}

impl OutputHead {
    pub(super) fn count_outputs(&self) -> usize {
        self.point_count + QUANTILE_COUNT * self.quantile_leads.len()
    }

    /// The quantiles of one of `quantile_leads`, from one window's `outputs`. They may cross.
    pub(super) fn compute_quantiles(
        &self,
        outputs: &[f32],
        lead_index: usize,
    ) -> [f32; QUANTILE_COUNT] {
        let lead = self.quantile_leads[lead_index];
        let (head, width) = (&outputs[self.get_head_start(lead_index)..], compute_width(lead));
        let shift = if self.loss == Loss::Pinball { 0.0 } else { width * head[MEDIAN_INDEX] };
        let median = compute_lead_value(lead, outputs) + shift;
        std::array::from_fn(|index| {
            let factor = head[index].clamp(-MAX_LOG_WIDTH, MAX_LOG_WIDTH).exp();
            median + NORMAL_SCORES[index] as f32 * width * factor
        })
    }

    /// Sets `deltas` to the derivatives of a batch's mean loss, and returns the sum of the losses and
    /// the number of targets. A target that is NaN is masked.
    ///
    /// The quantiles' pinball loss treats the points as constants.
    pub(super) fn evaluate_batch(
        &self,
        outputs: &[f32],
        targets: &[f32],
        units: &[LossUnits],
        deltas: &mut Vec<f32>,
    ) -> (f64, usize) {
        deltas.clear();
        deltas.resize(outputs.len(), 0.0);
        let target_count = targets.iter().filter(|target| !target.is_nan()).count();
        let scale = (target_count.max(1) as f32).recip();
        let rows = izip!(
            outputs.chunks_exact(self.count_outputs()),
            targets.chunks_exact(self.point_count),
            units,
            deltas.chunks_exact_mut(self.count_outputs())
        );
        let mut loss_sum = 0.0;
        for (outputs, targets, &units, deltas) in rows {
            let mut row_loss = 0.0;
            for (&output, &target, delta) in izip!(outputs, targets, &mut *deltas) {
                if !target.is_nan() {
                    let (loss, derivative) = self.loss.evaluate(output, target, units);
                    row_loss += loss;
                    *delta = scale * derivative;
                }
            }
            for lead_index in 0..self.quantile_leads.len() {
                let loss =
                    self.evaluate_quantiles(outputs, targets, lead_index, |index, derivative| {
                        deltas[index] += scale * units.weight * derivative;
                    });
                row_loss += units.weight * loss;
            }
            loss_sum += f64::from(row_loss);
        }
        (loss_sum, target_count)
    }

    /// Returns the pinball loss of one lead, weighted so that all leads together count as much as
    /// the points, and passes its derivatives to `add_derivative` with their outputs' indices.
    fn evaluate_quantiles(
        &self,
        outputs: &[f32],
        targets: &[f32],
        lead_index: usize,
        mut add_derivative: impl FnMut(usize, f32),
    ) -> f32 {
        let lead = self.quantile_leads[lead_index];
        let (target, width) = (compute_lead_value(lead, targets), compute_width(lead));
        if target.is_nan() {
            return 0.0;
        }
        let (quantiles, start) =
            (self.compute_quantiles(outputs, lead_index), self.get_head_start(lead_index));
        let term_count = QUANTILE_COUNT * self.quantile_leads.len();
        let weight = self.point_count as f32 / term_count as f32 / width;
        let mut loss_sum = 0.0;
        for (index, (quantile, probability)) in izip!(quantiles, QUANTILE_PROBABILITIES).enumerate()
        {
            let (loss, derivative) = evaluate_pinball(probability as f32, quantile, target);
            loss_sum += weight * loss;
            add_derivative(
                start + index,
                weight * derivative * (quantile - quantiles[MEDIAN_INDEX]),
            );
            if self.loss != Loss::Pinball {
                add_derivative(start + MEDIAN_INDEX, weight * derivative * width);
            }
        }
        loss_sum
    }

    fn get_head_start(&self, lead_index: usize) -> usize {
        self.point_count + QUANTILE_COUNT * lead_index
    }
}

/// The weight of each of the steps of `lead` in its value.
pub(super) fn get_step_weight(lead: Lead) -> f32 {
    if lead.is_averaged { ((lead.last_step + 1 - lead.first_step) as f32).recip() } else { 1.0 }
}

fn compute_lead_value(lead: Lead, path: &[f32]) -> f32 {
    get_step_weight(lead) * path[lead.first_step - 1..lead.last_step].iter().sum::<f32>()
}

/// The standard deviation of `lead` over independent steps of unit variance.
pub(super) fn compute_width(lead: Lead) -> f32 {
    get_step_weight(lead) * ((lead.last_step + 1 - lead.first_step) as f32).sqrt()
}
