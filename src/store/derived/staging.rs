//! Writes a new version of a product, and commits it atomically.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::path::Path;

use super::inputs::{OtherRun, hash_inputs};
use super::manifest::{ProductEntry, SUBDIRECTORIES, is_valid_name};
use super::transaction::{ProductTransaction, STAGING_PREFIX, acquire_lock};
use crate::error::OnFile;
use crate::store::durable::{hash_file, ignore_not_found, list_file_names};
use crate::store::product::Product;
use crate::store::run::Run;
use crate::store::temporary::{TemporaryPath, defer_exit};
use crate::{Error, Result};

/// A directory in which a new version of a product is written, with the run directory's layout.
/// Dropping it leaves the previous version untouched.
pub(crate) struct StagingDirectory<'a> {
    run: &'a Run,
    product: Product,
    entry: ProductEntry,
    /// Marks the directory as in use.
    lock: File,
    directory: TemporaryPath,
}

impl<'a> StagingDirectory<'a> {
    /// Starts a version of `product`. Call it before reading the inputs: if they then change, the
    /// product counts as stale.
    ///
    /// # Errors
    /// If `derived/` cannot be locked or written, or the inputs of `product` cannot be read.
    pub(crate) fn create(run: &'a Run, product: Product) -> Result<Self> {
        let transaction = ProductTransaction::begin(run)?;
        let entry = ProductEntry {
            inputs: Some(hash_inputs(product, run)?),
            generator: transaction.files.describe_generator(product)?,
            ..ProductEntry::default()
        };
        let directory =
            TemporaryPath::create_directory_in(&transaction.directory, STAGING_PREFIX, 0o777)?;
        Ok(Self { run, product, entry, lock: acquire_lock(directory.path())?, directory })
    }

    /// Adds the forecasts of `other` to the inputs.
    ///
    /// # Errors
    /// If the completion manifest or the checkpoints of `other` cannot be read.
    pub(crate) fn add_input_run(&mut self, other: &Run) -> Result<()> {
        self.entry.other_run = Some(OtherRun::new(other, self.run)?);
        Ok(())
    }

    /// The directory to write to.
    pub(crate) fn path(&self) -> &Path {
        self.directory.path()
    }

    /// Replaces the previous version with the files that were written.
    ///
    /// # Errors
    /// If a backtest has meanwhile finished with other forecasts or recorded another study.
    pub(crate) fn commit(self) -> Result<()> {
        let Self { run, product, mut entry, lock, directory } = self;
        entry.files = hash_files(directory.path())?;
        let mut transaction = ProductTransaction::begin(run)?;
        let latest = Run::open(run.path())?;
        // Results of an unfinished run are provisional, and are withdrawn when it finishes.
        let is_provisional =
            latest.study_checksum() == run.study_checksum() && !latest.forecasts_path().exists();
        if !is_provisional && entry.inputs != Some(hash_inputs(product, &latest)?) {
            let (path, command) = (run.path().display(), product.get_command());
            return Err(Error::failed(format!(
                "a backtest changed {path} during `{command}`; run the command again"
            )));
        }
        let products = &mut transaction.files.manifest.products;
        let previous = products.remove(&product).filter(|previous| !previous.withdrawn);
        let previous_files = previous.into_iter().flat_map(|previous| previous.files.into_keys());
        entry.obsolete_files =
            previous_files.filter(|name| !entry.files.contains_key(name)).collect();
        let holding = transaction.directory.join(entry.get_holding_name(product));
        // On NFS an open file would prevent the removal of its directory.
        drop(lock);
        ignore_not_found(fs::remove_dir_all(&holding)).on_file("remove", &holding)?;
        defer_exit(|| fs::rename(directory.path(), &holding)).on_file("create", &holding)?;
        products.insert(product, entry);
        transaction.commit()
    }
}

fn hash_files(directory: &Path) -> Result<BTreeMap<String, String>> {
    let mut names = list_file_names(directory)?;
    for (subdirectory, _) in SUBDIRECTORIES {
        let files = list_file_names(&directory.join(subdirectory))?;
        names.extend(files.iter().map(|name| format!("{subdirectory}/{name}")));
    }
    let hash_entry =
        |name: String| Ok((name.clone(), hash_file(&directory.join(name))?.unwrap_or_default()));
    names.into_iter().filter(|name| is_valid_name(name)).map(hash_entry).collect()
}
