//! The schemas of `study.json` and `finished.json`.

use serde::{Deserialize, Serialize};

use super::summary::RunSummary;
use crate::study::Study;

/// The version of the run directory's format that this release writes.
pub const RUN_FORMAT: u32 = 2;

/// The part of `study.json` that is the same in every format.
#[derive(Deserialize)]
pub(super) struct FormatHeader {
    pub(super) format: u32,
}

/// `study.json`.
#[derive(Serialize, Deserialize)]
pub(super) struct StudyManifest {
    pub(super) format: u32,
    /// The release that wrote it.
    pub(super) version: String,
    /// The hash of `data.parquet`.
    pub(super) data_checksum: String,
    pub(super) study: Study,
}

/// `finished.json`: the inputs and hash of `forecasts.parquet`. While all three checksums match, a
/// backtest skips planning.
#[derive(Serialize, Deserialize)]
pub(super) struct CompletionManifest {
    pub(super) study_checksum: String,
    pub(super) checkpoints_checksum: String,
    pub(super) forecasts_checksum: String,
    #[serde(rename = "tally")]
    pub(super) summary: RunSummary,
}
