//! The description of format 1.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use serde::Deserialize;

use crate::store::product::Product;

pub(super) static FORMAT_1: LazyLock<FormatDescription> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../../../migrations/format-1.json"))
        .expect("migrations/format-1.json is a valid format description")
});

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct FormatDescription {
    /// The current name of each renamed key of the `study` object in `study.json`.
    pub(super) renamed_study_keys: BTreeMap<String, String>,
    /// The cycle count of a `seasonal_adjust` step without an argument.
    pub(super) seasonal_adjustment_cycles: usize,
    /// The files of each product, except figures, relative to the run directory.
    pub(super) derived_files: BTreeMap<Product, Vec<String>>,
    /// The table of a product whose `study` column contains the study's checksum.
    pub(super) study_checksum_tables: BTreeMap<Product, String>,
}
