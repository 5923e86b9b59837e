//! Adaptive conformal prediction from normalised errors.
//!
//! An error is divided by its forecast's nominal scale, and then by its series' [`ScaleTracker`].
//! The resulting *scores* of all series enter a [`ScorePool`], whose recency-weighted quantiles
//! give the distribution of the next score. Both borrow across horizons through a [`HorizonGrid`].

mod horizon_grid;
mod prior;
mod scale_tracker;
mod score_pool;

pub(crate) use horizon_grid::{GridPosition, HorizonGrid};
pub(crate) use scale_tracker::{ErrorSizes, ScaleTracker, compute_error_size};
pub(crate) use score_pool::{PooledScore, ScoreCounts, ScorePool, get_min_error_count};
