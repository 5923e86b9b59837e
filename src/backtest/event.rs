//! The progress events of a backtest.

use std::path::Path;

use super::replay::ReplayResult;
use crate::store::RunSummary;
use crate::study::{ModelSpec, Study};

/// An event that [`Backtest::run`](super::Backtest::run) passes to its observer.
#[derive(Clone, Copy, Debug)]
pub enum BacktestEvent<'a> {
    /// The run directory is locked and holds the study. The strings describe how that differs from
    /// the directory's previous study.
    Opened(&'a Study, &'a [String]),
    /// A stored fit of this model's external program was replayed.
    Replayed(&'a ModelSpec, &'a ReplayResult),
    /// This checkpoint file was damaged. It is quarantined, and its fits are recomputed.
    Damaged(&'a Path),
    /// The stored forecasts are counted, and fitting starts.
    Planned(&'a Study, &'a RunSummary),
    /// More fits have completed.
    Progress(&'a Study, &'a RunSummary),
    /// The stop flag was set, and every completed fit is saved.
    Stopped(&'a RunSummary),
    /// All fits are stored, and `forecasts.parquet` is being written.
    WritingForecasts,
}
