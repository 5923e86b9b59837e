//! Reads run directories of earlier formats.
//!
//! A migration converts in memory and writes nothing, so a run keeps its checksums until a backtest
//! stores its study again. `migrations/format-1.json` contains the names that format 1 uses.

mod derived_files;
mod fingerprints;
mod format_1;
mod study;

pub(super) use derived_files::{
    is_product_file_name, is_valid_without_manifest, list_product_files,
};
pub(super) use study::parse_study_manifest;
