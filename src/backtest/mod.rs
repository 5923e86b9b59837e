//! Runs a study: plans its fits, computes those that are not stored, and writes the forecasts.
//!
//! Resuming is not a separate mode. Every backtest derives each forecast's key from its inputs, and
//! computes the keys that the checkpoints lack.

mod audit;
mod auto;
mod block;
mod combination;
mod cost;
mod dispatch;
mod estimate;
mod event;
mod fitting;
mod forecast_file;
mod inputs;
#[cfg(test)]
mod key_tests;
mod keys;
mod memory;
mod memory_budget;
mod model_version;
mod plan;
mod pool;
mod probe;
mod progress;
mod prune;
mod realised;
mod replay;
mod revisions;
mod runner;
mod salts;
mod schedule;
mod shard;
mod target;
#[cfg(test)]
mod tests;
mod trust;
mod worker;

pub(crate) use audit::count_lost_forecasts;
pub(crate) use combination::{CombinedForecast, combine_forecasts, combine_quantile_offsets};
pub(crate) use estimate::estimate_overhead_seconds;
#[doc(hidden)]
pub use estimate::{estimate_remaining_seconds, estimate_seconds_by_sampling};
pub use event::BacktestEvent;
pub(crate) use fitting::build_model;
pub use forecast_file::stored_forecasts;
pub(crate) use inputs::{BlockInputs, PlannedFit};
pub(crate) use memory::measure_fit_memory;
pub(crate) use plan::{BacktestPlan, ModelTask};
pub use progress::{BacktestPreview, get_run_status, preview_backtest};
pub(crate) use prune::prune_checkpoints;
pub(crate) use realised::{PublishedActual, list_published_actuals};
pub use replay::ReplayResult;
pub use runner::Backtest;
pub(crate) use runner::is_worker_thread;
pub use shard::Shard;
#[doc(hidden)]
pub use target::TargetSeries;
pub(crate) use trust::trust_programs;
