//! Tests and confidence intervals for forecast losses that overlap in time.
//!
//! A [`CosineBasis`] reduces each sequence of losses to a [`Projection`]. Every calibrated test and
//! interval is a function of projections, so that they agree with each other.

mod basis;
#[cfg(test)]
mod calibration;
mod clark_west;
mod comparison;
mod confidence_set;
mod false_discovery;
mod hln;
mod interval;
mod simulation;
mod standard_error;

pub(crate) use basis::{CosineBasis, Projection};
pub(crate) use clark_west::{compute_adjusted_gain, test_adjusted_gain};
pub(crate) use comparison::{LossComparison, TestOutcome};
pub(crate) use confidence_set::compute_set_p_values;
pub(crate) use false_discovery::compute_q_values;
pub(crate) use hln::{estimate_bartlett_variance, test_hln};
pub(crate) use interval::{
    Interval, NO_INTERVAL, estimate_mean_loss_interval, estimate_share_interval,
};
pub(crate) use simulation::ErrorSimulator;
pub(crate) use standard_error::StandardError;
