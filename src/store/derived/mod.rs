//! Files that are derived from a run: the analysis, explanation, comparison, memory figures and
//! future forecasts.
//!
//! `derived/manifest.json` records each product's input hash and file hashes. A product is written
//! in a staging directory and then committed as a whole. When its inputs change it is moved into
//! `derived/`, and it is moved back if they return. Files that the manifest does not list belong
//! to the user and are never removed.

mod inputs;
mod manifest;
mod staging;
mod state;
mod transaction;
mod withdrawal;

pub(super) use self::manifest::DERIVED_DIRECTORY;
pub(crate) use self::staging::StagingDirectory;
pub(crate) use self::state::{DerivedFiles, ProductState};
pub(super) use self::withdrawal::synchronise_products;
pub(crate) use self::withdrawal::withdraw_invalid_supplements;
pub(crate) use super::product::{FUTURE_FILE, LEADERBOARD_FILE, MEMORY_FILE, Product, REPORT_FILE};
