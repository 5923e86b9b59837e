//! The centre and scale of a forecast's distribution before calibration.

use super::reference::ReferenceForecast;
use crate::data::Lead;
use crate::models::Quantiles;
use crate::numerics::statistics::quantiles::{NORMAL_SCORES, QUANTILE_COUNT};

/// The factor on a model's own scale, which omits the uncertainty of its form.
const OWN_SCALE_FACTOR: f64 = 1.1;
/// The relative variance that estimation adds, per unit of horizon over history length. One
/// estimated drift adds exactly 1; the other parameters and the selection of the model add more.
const ESTIMATION_VARIANCE_RATIO: f64 = 2.0;
/// The powers of the relative volatility by which a model's own scale and the reference's follow it.
const OWN_VOLATILITY_EXPONENT: f64 = 0.15;
const REFERENCE_VOLATILITY_EXPONENT: f64 = 0.5;
/// The weight of the distance from the reference's prediction, which is an error if that is right.
const DISTANCE_WEIGHT: f64 = 0.7;
/// The minimum ratio of the scale on one side to the mean of both, which keeps scores finite.
const MIN_SIDE_RATIO: f64 = 0.25;
/// The number of quantiles in each tail from which its scale is estimated.
const TAIL_COUNT: usize = 3;

/// The factors by which the scales at one origin follow the recent volatility.
#[derive(Clone, Copy, Debug)]
pub(super) struct VolatilityFactors {
    own: f64,
    reference: f64,
}

impl VolatilityFactors {
    pub(super) fn new(relative_volatility: f64) -> Self {
        Self {
            own: relative_volatility.powf(OWN_VOLATILITY_EXPONENT),
            reference: relative_volatility.powf(REFERENCE_VOLATILITY_EXPONENT),
        }
    }
}

/// Computes the factor on a model's own scale for the error of parameters that are estimated from
/// `history_length` values. Without it, the scores of a backtest's shorter histories would overstate
/// those of later forecasts.
pub(super) fn compute_estimation_factor(lead: Lead, history_length: usize) -> f64 {
    (1.0 + ESTIMATION_VARIANCE_RATIO * lead.last_step as f64 / history_length as f64).sqrt()
}

/// A centre with a scale on each side, which maps outcomes to standardised errors and back.
#[derive(Clone, Copy, Debug)]
pub(super) struct NominalScale {
    centre: f64,
    below: f64,
    above: f64,
}

impl NominalScale {
    /// Uses the model's `quantile_offsets` if they have any spread, and otherwise `reference`.
    pub(super) fn new(
        prediction: f64,
        quantile_offsets: Option<Quantiles>,
        reference: ReferenceForecast,
        volatility: VolatilityFactors,
        estimation_factor: f64,
    ) -> Self {
        let Some(offsets) = quantile_offsets.filter(|it| it[0] < it[QUANTILE_COUNT - 1]) else {
            let distance = DISTANCE_WEIGHT * (prediction - reference.prediction);
            let scale = (volatility.reference * reference.deviation).hypot(distance);
            return Self { centre: prediction, below: scale, above: scale };
        };
        let median = offsets[QUANTILE_COUNT / 2];
        let factor = OWN_SCALE_FACTOR * volatility.own * estimation_factor;
        let [below, above] =
            [0..TAIL_COUNT, QUANTILE_COUNT - TAIL_COUNT..QUANTILE_COUNT].map(|tail| {
                let distances = offsets[tail.clone()].iter().map(|offset| offset - median);
                factor * distances.sum::<f64>() / NORMAL_SCORES[tail].iter().sum::<f64>()
            });
        let min_scale = MIN_SIDE_RATIO * below.midpoint(above);
        Self {
            centre: prediction + median,
            below: below.max(min_scale),
            above: above.max(min_scale),
        }
    }

    /// Returns the standardised error of `actual`, which is not finite if the scale is zero.
    pub(super) fn standardise(self, actual: f64) -> f64 {
        (actual - self.centre) / if actual < self.centre { self.below } else { self.above }
    }

    /// Inverts [`standardise`](Self::standardise).
    pub(super) fn restore(self, error: f64) -> f64 {
        self.centre + error * if error < 0.0 { self.below } else { self.above }
    }
}
