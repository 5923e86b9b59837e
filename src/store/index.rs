//! The sled index from a series to the row groups that hold its records.
//!
//! sled may fail to reopen after a crash, and the parts are authoritative. Closing the index
//! therefore writes a checksum, called the seal. An index whose seal does not match is rebuilt
//! without being opened.

use std::fs;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use super::durable::{format_hash, hash_file, ignore_not_found, list_file_names};
use super::part::{CheckpointPart, PartId};
use super::temporary::TemporaryPath;
use crate::error::OnFile;
use crate::{Error, Result};

const CACHE_BYTES: u64 = 16 << 20;
const SEAL_FILE: &str = "seal";

#[derive(Debug)]
pub(super) struct CheckpointIndex {
    db: sled::Db,
    /// `None` for a temporary index.
    directory: Option<PathBuf>,
    _temporary_directory: Option<TemporaryPath>,
}

impl CheckpointIndex {
    /// Opens the index in `directory`, and returns whether it covers the parts with
    /// `parts_checksum`. If it does not, it is emptied.
    pub(super) fn open(directory: &Path, parts_checksum: &str) -> Result<(Self, bool)> {
        let stored_seal = fs::read_to_string(directory.join(SEAL_FILE)).ok();
        let is_valid =
            stored_seal.is_some() && stored_seal == compute_seal(directory, parts_checksum).ok();
        let removed = match is_valid {
            true => fs::remove_file(directory.join(SEAL_FILE)),
            false => fs::remove_dir_all(directory),
        };
        ignore_not_found(removed).on_file("reset", directory)?;
        let db = make_config().path(directory).open().on_file("open", directory)?;
        Ok((
            Self { db, directory: Some(directory.to_owned()), _temporary_directory: None },
            is_valid,
        ))
    }

    /// Creates an empty index for a command without exclusive access to the run's own.
    pub(super) fn create_temporary() -> Result<Self> {
        let directory = TemporaryPath::create_directory()?;
        let db = make_config().path(directory.path().join("index")).temporary(true).open();
        Ok(Self {
            db: db.map_err(make_index_error)?,
            directory: None,
            _temporary_directory: Some(directory),
        })
    }

    pub(super) fn add_part(&self, part: &CheckpointPart) -> Result<()> {
        for_each_key(part, |key| self.db.insert(key, &[]))
    }

    pub(super) fn remove_part(&self, part: &CheckpointPart) -> Result<()> {
        for_each_key(part, |key| self.db.remove(key))
    }

    /// Returns the part id and row group index of each row group with records of `series_id`.
    pub(super) fn find_row_groups(&self, series_id: &str) -> Result<Vec<(PartId, usize)>> {
        let decode_key = |key: sled::Result<sled::IVec>| {
            let key = key.map_err(make_index_error)?;
            let part =
                key[8..24].try_into().map(PartId::from_be_bytes).map_err(make_index_error)?;
            let group_index =
                key[24..].try_into().map(u32::from_be_bytes).map_err(make_index_error)?;
            Ok((part, group_index as usize))
        };
        self.db.scan_prefix(compute_key_prefix(series_id)).keys().map(decode_key).collect()
    }

    /// Closes the index, and seals it as covering the parts with `parts_checksum`.
    pub(super) fn close(self, parts_checksum: &str) -> Result<()> {
        let Self { db, directory: Some(directory), .. } = self else { return Ok(()) };
        db.flush().on_file("write", &directory)?;
        drop(db);
        fs::write(directory.join(SEAL_FILE), compute_seal(&directory, parts_checksum)?)
            .on_file("write", &directory)
    }
}

fn make_config() -> sled::Config {
    sled::Config::new().cache_capacity(CACHE_BYTES).flush_every_ms(None)
}

fn make_index_error(error: impl std::fmt::Display) -> Error {
    Error::failed(format!("the checkpoint index failed: {error}"))
}

fn compute_key_prefix(series_id: &str) -> [u8; 8] {
    xxh3_64(series_id.as_bytes()).to_be_bytes()
}

fn for_each_key<T>(
    part: &CheckpointPart,
    apply: impl Fn(Vec<u8>) -> sled::Result<T>,
) -> Result<()> {
    for group_index in 0..part.file.count_row_groups() {
        for series_id in part.list_series(group_index)? {
            let key = [
                &compute_key_prefix(&series_id)[..],
                &part.id.to_be_bytes(),
                &(group_index as u32).to_be_bytes(),
            ];
            apply(key.concat()).map_err(make_index_error)?;
        }
    }
    Ok(())
}

fn compute_seal(directory: &Path, parts_checksum: &str) -> Result<String> {
    fn add_files(directory: &Path, hasher: &mut Xxh3) -> Result<()> {
        for name in list_file_names(directory)?.iter().filter(|name| *name != SEAL_FILE) {
            match directory.join(name) {
                path if path.is_dir() => add_files(&path, hasher)?,
                path => hasher.update(hash_file(&path)?.unwrap_or_default().as_bytes()),
            }
        }
        Ok(())
    }
    let mut hasher = Xxh3::new();
    hasher.update(parts_checksum.as_bytes());
    add_files(directory, &mut hasher)?;
    Ok(format_hash(hasher.digest128()))
}
