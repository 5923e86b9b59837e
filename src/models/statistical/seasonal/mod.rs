//! Seasonal adjustment for any [`PathModel`](super::path::PathModel).
//!
//! A [`SeasonSetting`] gives a [`SeasonPlan`] for each history. The plan removes the seasons that
//! the model cannot estimate itself, fits the model to the rest, and restores them in its forecasts.

mod adaptive;
mod adjusted;
mod classical;
mod cycle_average;
mod fourier;
mod plan;
mod setting;
#[cfg(test)]
mod tests;

pub(super) use adjusted::Decomposition;
pub(super) use classical::{ClassicalDecomposition, estimate_indices};
pub(super) use plan::SeasonPlan;
pub(super) use setting::{MAX_DIRECT_SEASON, SeasonSetting, is_short};
