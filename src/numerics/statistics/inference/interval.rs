//! Confidence intervals for a mean loss and for a share.

use super::basis::Projection;

/// The lower and upper bound of a confidence interval.
pub(crate) type Interval = [f64; 2];
/// The interval of an estimate that has none.
pub(crate) const NO_INTERVAL: Interval = [f64::NAN; 2];

/// The interval of the mean of `cell_count` losses, with confidence 1 − `alpha`.
///
/// Losses are skewed: a sample that lacks the rare large ones has both a low mean and a low
/// standard error. The upper bound therefore lies twice as far out as the lower, in logarithms.
pub(crate) fn estimate_mean_loss_interval(
    losses: &Projection,
    cell_count: f64,
    alpha: f64,
) -> Interval {
    let log_margin = losses.compute_standard_error().compute_margin(alpha) / losses.total;
    [-log_margin, 2.0 * log_margin].map(|shift| losses.total / cell_count * shift.exp())
}

/// Wilson's interval for the share of `cell_count` dependent trials that are `successes`, with
/// confidence 1 − `alpha`.
pub(crate) fn estimate_share_interval(
    successes: &Projection,
    cell_count: f64,
    alpha: f64,
) -> Interval {
    let (share, error) = (successes.total / cell_count, successes.compute_standard_error());
    let variance = share * (1.0 - share);
    // A share of 0 or 1 has no variance from which the number of independent trials follows.
    let trial_count = match variance > 0.0 {
        true => (variance * (cell_count / error.value).powi(2)).min(cell_count),
        false => successes.trial_count,
    };
    let weight = error.compute_critical_value(alpha).powi(2) / trial_count;
    let margin = (weight * (variance + weight / 4.0)).sqrt();
    [-margin, margin].map(|shift| ((share + weight / 2.0 + shift) / (1.0 + weight)).clamp(0.0, 1.0))
}
