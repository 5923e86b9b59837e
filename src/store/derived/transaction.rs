//! Replaces a product's files atomically.
//!
//! Writing the manifest is the commit point. The renames that follow are idempotent, so the next
//! transaction completes them if the process is killed.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use itertools::Itertools;

use super::manifest::{DERIVED_DIRECTORY, ProductEntry, ProductManifest};
use super::state::DerivedFiles;
use crate::error::OnFile;
use crate::store::durable::{self, ignore_not_found, list_file_names};
use crate::store::lock::open_lock_file;
use crate::store::product::Product;
use crate::store::run::Run;
use crate::store::temporary::defer_exit;
use crate::{Error, Result};

const LOCK_FILE: &str = "lock";
pub(super) const STAGING_PREFIX: &str = ".staging-";

/// Exclusive access to the manifest and to the files that it lists.
pub(super) struct ProductTransaction<'a> {
    pub(super) files: DerivedFiles<'a>,
    stored_manifest: Option<ProductManifest>,
    pub(super) directory: PathBuf,
    _lock: File,
}

impl<'a> ProductTransaction<'a> {
    pub(super) fn begin(run: &'a Run) -> Result<Self> {
        let directory = run.path().join(DERIVED_DIRECTORY);
        if directory.is_symlink() {
            let path = directory.display();
            return Err(Error::input(format!("{path} must be a directory, not a symbolic link")));
        }
        fs::create_dir_all(&directory).on_file("create", &directory)?;
        let lock = acquire_lock(&directory)?;
        let (files, stored_manifest) =
            (DerivedFiles::read(run)?, ProductManifest::read_stored(run)?);
        let mut transaction = Self { files, stored_manifest, directory, _lock: lock };
        // Removes the entry of a withdrawn product whose holding directory was deleted.
        transaction.files.manifest.products.retain(|&product, entry| {
            !entry.withdrawn || transaction.directory.join(entry.get_holding_name(product)).exists()
        });
        transaction.move_files()?;
        Ok(transaction)
    }

    /// Stores the manifest if it has changed, and moves the files accordingly.
    pub(super) fn commit(self) -> Result<()> {
        let manifest = &self.files.manifest;
        for (&product, entry) in manifest.products.iter().filter(|(_, entry)| entry.withdrawn) {
            let holding_directory = self.directory.join(entry.get_holding_name(product));
            fs::create_dir_all(&holding_directory).on_file("create", &holding_directory)?;
        }
        if self.stored_manifest.as_ref() != Some(manifest) {
            manifest.write(self.files.run)?;
        }
        self.move_files()?;
        self.remove_unused_directories()
    }

    fn move_files(&self) -> Result<()> {
        let run_directory = self.files.run.path();
        let move_product = |(&product, entry): (&Product, &ProductEntry)| {
            let holding_directory = self.directory.join(entry.get_holding_name(product));
            match holding_directory.symlink_metadata() {
                Ok(metadata) if !metadata.is_dir() => {
                    durable::remove_file_if_exists(&holding_directory)
                }
                Ok(_) if entry.withdrawn => {
                    withdraw_files(entry, run_directory, &holding_directory)
                }
                Ok(_) => install_files(entry, &holding_directory, run_directory),
                Err(_) => Ok(()),
            }
        };
        defer_exit(|| self.files.manifest.products.iter().try_for_each(move_product))
    }

    /// Removes superseded versions, and the staging directories of killed commands.
    fn remove_unused_directories(&self) -> Result<()> {
        let products = self.files.manifest.products.iter();
        let used_names =
            products.map(|(&product, entry)| entry.get_holding_name(product)).collect_vec();
        let is_unused = |name: &&String| {
            let prefix = name.split_once('-').unwrap_or_default().0;
            !used_names.contains(name)
                && (name.starts_with(STAGING_PREFIX)
                    || Product::ALL.iter().any(|product| product.get_command() == prefix))
        };
        for name in list_file_names(&self.directory)?.iter().filter(is_unused) {
            let path = self.directory.join(name);
            let is_locked =
                || open_lock_file(&path.join(LOCK_FILE)).is_ok_and(|file| file.try_lock().is_err());
            if path.is_dir() && !is_locked() {
                ignore_not_found(fs::remove_dir_all(&path)).on_file("remove", &path)?;
            }
        }
        durable::remove_partial_files(&self.directory)
    }
}

pub(super) fn acquire_lock(directory: &Path) -> Result<File> {
    let path = directory.join(LOCK_FILE);
    open_lock_file(&path).and_then(|file| file.lock().map(|()| file)).on_file("lock", &path)
}

fn install_files(
    entry: &ProductEntry,
    holding_directory: &Path,
    run_directory: &Path,
) -> Result<()> {
    entry
        .obsolete_files
        .iter()
        .try_for_each(|name| durable::remove_file_if_exists(&run_directory.join(name)))?;
    entry.files.keys().try_for_each(|name| move_file(name, holding_directory, run_directory))?;
    fs::remove_dir_all(holding_directory).on_file("remove", holding_directory)
}

/// Skips a file that is already in `holding_directory`, since a new file with its name belongs to the user.
fn withdraw_files(
    entry: &ProductEntry,
    run_directory: &Path,
    holding_directory: &Path,
) -> Result<()> {
    let mut names = entry.files.keys().filter(|name| !holding_directory.join(name).exists());
    names.try_for_each(|name| move_file(name, run_directory, holding_directory))
}

fn move_file(name: &str, source_directory: &Path, target_directory: &Path) -> Result<()> {
    let (source, target) = (source_directory.join(name), target_directory.join(name));
    if !source.exists() {
        return Ok(());
    }
    let parent = target.parent().unwrap_or(target_directory);
    fs::create_dir_all(parent).and_then(|()| fs::rename(source, &target)).on_file("write", &target)
}
