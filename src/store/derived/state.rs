//! Checks the derived files against the manifest, without writing.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use super::inputs::{get_generator, hash_value};
use super::manifest::{DERIVED_DIRECTORY, ProductManifest};
use crate::Result;
use crate::store::durable::hash_file;
use crate::store::product::Product;
use crate::store::run::Run;

/// The state of a product's files.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum ProductState {
    /// It was never written, or all of its files were deleted.
    Absent,
    /// It was stale or damaged, and has been moved into `derived/`.
    Withdrawn,
    /// These files are in the run directory, but their inputs have changed.
    Stale(Vec<String>),
    /// These files are missing or do not match their hashes.
    Damaged(Vec<String>),
    /// It is intact and has the current inputs, but another release wrote it or a supplement has
    /// changed since. Only the analysis and the leaderboard can be in this state.
    Outdated,
    /// It is intact and has the current inputs.
    Current,
}

/// A read-only snapshot of the manifest.
pub(crate) struct DerivedFiles<'a> {
    pub(super) run: &'a Run,
    pub(super) manifest: ProductManifest,
}

impl<'a> DerivedFiles<'a> {
    /// Reads the manifest of `run`. Nothing is written.
    ///
    /// # Errors
    /// If the manifest or a derived file cannot be read.
    pub(crate) fn read(run: &'a Run) -> Result<Self> {
        Ok(Self { run, manifest: ProductManifest::read(run)? })
    }

    /// Checks `product` against its inputs and its file hashes.
    ///
    /// # Errors
    /// If an input or a file of `product` cannot be read.
    pub(crate) fn check_product(&self, product: Product) -> Result<ProductState> {
        let directory = self.run.path();
        let entry = match self.manifest.products.get(&product) {
            Some(entry) if entry.withdrawn => return Ok(ProductState::Withdrawn),
            Some(entry) if entry.files.keys().any(|name| directory.join(name).exists()) => entry,
            _ => return Ok(ProductState::Absent),
        };
        if !entry.has_current_inputs(product, self.run)? {
            return Ok(ProductState::Stale(entry.files.keys().cloned().collect()));
        }
        let mut damaged = Vec::new();
        for (name, expected) in &entry.files {
            if hash_file(&directory.join(name))?.as_ref() != Some(expected) {
                damaged.push(name.clone());
            }
        }
        Ok(if !damaged.is_empty() {
            ProductState::Damaged(damaged)
        } else if entry.generator != self.describe_generator(product)? {
            ProductState::Outdated
        } else {
            ProductState::Current
        })
    }

    /// Returns the paths of the files of `product` by their names in the run directory. The map is
    /// empty unless the product is current.
    ///
    /// # Errors
    /// As for [`Self::check_product`].
    pub(crate) fn get_current_files(&self, product: Product) -> Result<BTreeMap<String, PathBuf>> {
        if self.check_product(product)? != ProductState::Current {
            return Ok(BTreeMap::new());
        }
        let names = self.manifest.products[&product].files.keys();
        Ok(names.map(|name| (name.clone(), self.run.path().join(name))).collect())
    }

    /// The text of the file `name` of `product`, if the product is current.
    ///
    /// # Errors
    /// As for [`Self::check_product`].
    pub(crate) fn read_current_file(&self, product: Product, name: &str) -> Result<Option<String>> {
        Ok(self
            .get_current_files(product)?
            .get(name)
            .and_then(|path| fs::read_to_string(path).ok()))
    }

    /// Returns the path of the file `name` of `product` if it matches its hash, even if the product
    /// is stale or withdrawn.
    pub(crate) fn find_intact_file(&self, product: Product, name: &str) -> Result<Option<PathBuf>> {
        let Some(entry) = self.manifest.products.get(&product) else { return Ok(None) };
        let Some(expected_hash) = entry.files.get(name) else { return Ok(None) };
        let mut path = self.run.path().to_owned();
        if entry.withdrawn {
            path.extend([DERIVED_DIRECTORY, &entry.get_holding_name(product)]);
        }
        path.push(name);
        Ok((hash_file(&path)?.as_ref() == Some(expected_hash)).then_some(path))
    }

    /// Whether `name`, relative to the run directory, belongs to any product.
    pub(crate) fn contains_file(&self, name: &Path) -> bool {
        self.manifest
            .products
            .values()
            .flat_map(|entry| entry.files.keys())
            .any(|listed| name == listed)
    }

    /// Describes the release and supplements on which the analysis and leaderboard depend. Returns
    /// `None` for the products that need further fits, which survive an upgrade.
    pub(super) fn describe_generator(&self, product: Product) -> Result<Option<String>> {
        Ok(match product {
            Product::Leaderboard => Some(get_generator()),
            Product::Analysis => {
                let mut supplements = Vec::new();
                for supplement in Product::SUPPLEMENTS {
                    if self.check_product(supplement)? == ProductState::Current {
                        supplements.push(&self.manifest.products[&supplement].files);
                    }
                }
                Some(format!("{}, supplements {}", get_generator(), hash_value(&supplements)))
            }
            _ => None,
        })
    }
}
