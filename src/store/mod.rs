//! The run directory: the study and its data, the checkpoints, and `forecasts.parquet`.
//!
//! Every file is written under a temporary name, synced and renamed, so after a kill each one is
//! either complete or absent. `docs/formats.md` describes the files, and `migrations` reads earlier
//! formats.

mod checkpoints;
mod columnar;
mod data_file;
pub(crate) mod derived;
mod durable;
mod forecasts;
mod future;
mod index;
mod location;
mod lock;
mod manifests;
mod memory;
mod migrations;
mod ownership;
mod part;
mod product;
mod record;
mod rows;
mod run;
mod run_writer;
mod sources;
mod spread;
mod summary;
#[doc(hidden)]
pub mod table;
mod temporary;
mod times;

pub(crate) use checkpoints::{CheckpointAccess, Checkpoints, audit_checkpoints};
pub(crate) use durable::write_atomically;
pub(crate) use durable::write_file;
pub use forecasts::{ForecastCell, ForecastReader, SeriesForecasts};
pub(crate) use future::write_future_forecasts;
pub use future::{ForecastPath, FutureForecast, FutureForecastReader};
pub(crate) use location::{is_same_file, resolve_parent, resolve_path};
pub use manifests::RUN_FORMAT;
pub(crate) use memory::{MemoryMeasurement, read_memory_measurements};
pub(crate) use ownership::find_owning_run;
pub use record::ForecastStatus;
pub(crate) use record::{CheckpointRecord, FitOutcome, ForecastKey, StoredOutcomes};
pub(crate) use rows::{ForecastBatchBuilder, StoredForecastRow, write_forecasts};
pub use run::Run;
pub(crate) use sources::{RunSources, is_builtin};
pub(crate) use spread::{decode_spread, encode_spreads};
pub use summary::{FailureCause, ForecastCounts, RunSummary, WorkCounts};
pub(crate) use temporary::{TemporaryPath, remove_temporary_paths};
