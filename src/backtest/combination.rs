//! Computes combinations from the stored forecasts of their members.

use itertools::Itertools;
use statrs::statistics::{Data, Median};

use super::realised::RealisedActuals;
use super::target::TargetSeries;
use crate::models::Quantiles;
use crate::numerics::statistics::moments::compute_mean;
use crate::study::{Combination, CombinationWeights};

/// With fewer realised errors, inverse-error weights are mostly noise, so weights stay equal.
const MIN_ERROR_COUNT: usize = 4;

/// A combination's forecast from one origin.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct CombinedForecast {
    /// NaN if any member has no forecast; the others are never reweighted to replace it.
    pub(crate) prediction: f64,
    /// The number of errors behind the weights, or the name of the member without a forecast.
    pub(crate) detail: String,
}

/// Computes the forecast of `combination` from each origin of `target`, at `horizon`.
/// `get_prediction` maps a model index and an origin index to a prediction, or to NaN.
pub(crate) fn combine_forecasts(
    combination: &Combination,
    target: &TargetSeries<'_>,
    horizon: usize,
    get_prediction: impl Fn(usize, usize) -> f64,
) -> Vec<CombinedForecast> {
    let members = combination.list_member_indices(target.study);
    let list_predictions = |origin_index: usize| {
        let average_replicates = |model_indices: &Vec<usize>| {
            let predictions = model_indices.iter().map(|&it| get_prediction(it, origin_index));
            predictions.sum::<f64>() / model_indices.len() as f64
        };
        members.iter().map(average_replicates).collect_vec()
    };
    let (mut losses, mut error_count) = (vec![0.0; members.len()], 0);
    let combine_at_origin = |(origin_index, published): (usize, &[(usize, f64)])| {
        for &(earlier_index, actual) in published {
            let predictions = list_predictions(earlier_index);
            if !predictions.iter().any(|prediction| prediction.is_nan()) {
                for (loss, prediction) in losses.iter_mut().zip(predictions) {
                    *loss += target.study.loss.compute_loss(actual - prediction);
                }
                error_count += 1;
            }
        }
        combine_predictions(combination, list_predictions(origin_index), &losses, error_count)
    };
    let actuals = RealisedActuals::new(target, horizon);
    actuals.iter_by_origin().enumerate().map(combine_at_origin).collect()
}

/// Averages the quantile offsets of those `members` that have them; `None` if none does.
pub(crate) fn combine_quantile_offsets(
    members: impl Iterator<Item = Option<Quantiles>>,
) -> Option<Quantiles> {
    let members = members.flatten().map(|offsets| (offsets, 1.0));
    let (sums, member_count) = members.reduce(|(sums, member_count), (offsets, _)| {
        (std::array::from_fn(|index| sums[index] + offsets[index]), member_count + 1.0)
    })?;
    Some(sums.map(|sum| sum / member_count))
}

/// `losses` holds each member's total loss over `error_count` realised errors.
fn combine_predictions(
    combination: &Combination,
    predictions: Vec<f64>,
    losses: &[f64],
    error_count: usize,
) -> CombinedForecast {
    let missing_index = predictions.iter().position(|prediction| prediction.is_nan());
    let (prediction, detail) = match (missing_index, combination.weights) {
        (Some(index), _) => (f64::NAN, format!("`{}` has no forecast", combination.of[index])),
        (None, CombinationWeights::Mean) => (compute_mean(&predictions), String::new()),
        (None, CombinationWeights::Median) => (Data::new(predictions).median(), String::new()),
        (None, CombinationWeights::InverseError) if error_count < MIN_ERROR_COUNT => (
            compute_mean(&predictions),
            format!("equal weights, with under {MIN_ERROR_COUNT} errors known"),
        ),
        (None, CombinationWeights::InverseError) => {
            let min_loss = losses.iter().copied().fold(f64::INFINITY, f64::min);
            // If `min_loss` is 0, the members with that loss share all of the weight.
            let weights =
                losses.iter().map(|&loss| if loss == min_loss { 1.0 } else { min_loss / loss });
            let terms = weights.clone().zip(predictions).map(|(weight, value)| weight * value);
            (
                terms.sum::<f64>() / weights.sum::<f64>(),
                format!("weights from {error_count} errors"),
            )
        }
    };
    CombinedForecast { prediction, detail }
}
