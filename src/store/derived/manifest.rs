//! `derived/manifest.json`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use itertools::chain;
use serde::{Deserialize, Serialize};

use super::inputs::{OtherRun, hash_inputs, hash_value};
use crate::error::OnFile;
use crate::store::durable::{hash_file, ignore_not_found, write_file};
use crate::store::migrations;
use crate::store::product::{FUTURE_FILE, LEADERBOARD_FILE, MEMORY_FILE, Product, REPORT_FILE};
use crate::store::run::Run;
use crate::{Error, Result};

pub(in crate::store) const DERIVED_DIRECTORY: &str = "derived";
/// The subdirectories that hold derived files, each with the extension of those files.
pub(super) const SUBDIRECTORIES: [(&str, &str); 2] = [("tables", ".csv"), ("figures", ".svg")];

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ProductManifest {
    pub(super) products: BTreeMap<Product, ProductEntry>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct ProductEntry {
    /// The hash of the inputs; `None` if the product can never be valid again.
    pub(super) inputs: Option<String>,
    pub(super) generator: Option<String>,
    pub(super) other_run: Option<OtherRun>,
    /// The hash of each file, by its path in the run directory.
    pub(super) files: BTreeMap<String, String>,
    /// The files of the previous version that this version lacks.
    pub(super) obsolete_files: Vec<String>,
    /// Whether the files belong in the holding directory instead of the run directory.
    pub(super) withdrawn: bool,
}

impl ProductManifest {
    /// Reads the stored manifest or, if there is no valid one, infers it from the run's files.
    pub(super) fn read(run: &Run) -> Result<Self> {
        Self::read_stored(run)?.map_or_else(|| Self::infer_from_files(run), Ok)
    }

    /// Lists the derived files by their names. An entry without `inputs` counts as stale.
    fn infer_from_files(run: &Run) -> Result<Self> {
        let mut manifest = Self::default();
        for product in Product::ALL {
            let mut entry = ProductEntry::default();
            for name in migrations::list_product_files(product, run.path())? {
                entry.files.extend(hash_file(&run.path().join(&name))?.map(|hash| (name, hash)));
            }
            if entry.files.is_empty() {
                continue;
            }
            let (format, checksum) = (run.format(), run.study_checksum());
            if migrations::is_valid_without_manifest(product, format, run.path(), checksum) {
                entry.inputs = Some(hash_inputs(product, run)?);
            }
            manifest.products.insert(product, entry);
        }
        Ok(manifest)
    }

    pub(super) fn read_stored(run: &Run) -> Result<Option<Self>> {
        let path = get_path(run);
        let bytes = ignore_not_found(fs::read(&path)).on_file("read", &path)?.unwrap_or_default();
        Ok(serde_json::from_slice(&bytes).ok().filter(Self::has_valid_names))
    }

    pub(super) fn write(&self, run: &Run) -> Result<()> {
        write_file(&get_path(run), &serde_json::to_vec_pretty(self).map_err(Error::failed)?)
    }

    /// Prevents a manifest from an untrusted source from moving or removing arbitrary files.
    fn has_valid_names(&self) -> bool {
        let entries = self.products.values();
        let mut names = entries.flat_map(|entry| chain(entry.files.keys(), &entry.obsolete_files));
        names.all(|name| is_valid_name(name))
    }
}

impl ProductEntry {
    pub(super) fn has_current_inputs(&self, product: Product, run: &Run) -> Result<bool> {
        let has_other_run_changed =
            self.other_run.as_ref().is_some_and(|other| other.has_changed(run));
        Ok(!has_other_run_changed && self.inputs == Some(hash_inputs(product, run)?))
    }

    /// The directory in `derived/` that holds the files while they are withdrawn or in transit.
    pub(super) fn get_holding_name(&self, product: Product) -> String {
        format!("{}-{:.8}", product.get_command(), hash_value(&self.files))
    }
}

/// Whether a product may have a file at `name`, relative to the run directory.
pub(super) fn is_valid_name(name: &str) -> bool {
    match name.split_once('/') {
        None => [REPORT_FILE, MEMORY_FILE, LEADERBOARD_FILE, FUTURE_FILE].contains(&name),
        Some((parent, file)) => SUBDIRECTORIES.iter().any(|&(directory, extension)| {
            parent == directory && file.ends_with(extension) && !file.contains('/')
        }),
    }
}

fn get_path(run: &Run) -> PathBuf {
    run.path().join(DERIVED_DIRECTORY).join("manifest.json")
}
