//! Atomic, durable file writes, and file hashes.

use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::path::Path;

use xxhash_rust::xxh3::Xxh3;

use super::temporary::TemporaryPath;
use crate::Result;
use crate::error::OnFile;

const TEMPORARY_PREFIX: &str = ".partial-";

/// An error from any of the encoding libraries.
pub(super) type BoxedError = Box<dyn std::error::Error + Send + Sync>;

/// Replaces the file at `path` with `contents`, atomically and durably.
///
/// # Errors
/// If the file cannot be written, synced or renamed.
pub(crate) fn write_file(path: &Path, contents: &[u8]) -> Result<()> {
    write_atomically(path, |file| Ok(file.write_all(contents)?))
}

/// Replaces the file at `path` with the output of `write_contents`, atomically and durably.
pub(crate) fn write_atomically<T>(
    path: &Path,
    write_contents: impl FnOnce(&mut File) -> Result<T, BoxedError>,
) -> Result<T> {
    let directory =
        path.parent().filter(|directory| *directory != Path::new("")).unwrap_or(Path::new("."));
    let write = || -> Result<T, BoxedError> {
        let (mut file, temporary) = TemporaryPath::create_file_in(directory, TEMPORARY_PREFIX)?;
        let result = write_contents(&mut file)?;
        file.sync_all()?;
        fs::rename(temporary.path(), path)?;
        File::open(directory)?.sync_all()?;
        Ok(result)
    };
    write().on_file("write", path)
}

/// Removes the temporary files that a killed writer left in `directory`.
pub(super) fn remove_partial_files(directory: &Path) -> Result<()> {
    for name in list_file_names(directory)?.iter().filter(|name| name.starts_with(TEMPORARY_PREFIX))
    {
        remove_file_if_exists(&directory.join(name))?;
    }
    Ok(())
}

pub(super) fn remove_file_if_exists(path: &Path) -> Result<()> {
    ignore_not_found(fs::remove_file(path)).on_file("remove", path).map(drop)
}

/// Returns the sorted names in `directory`; the list is empty if it does not exist.
pub(super) fn list_file_names(directory: &Path) -> Result<Vec<String>> {
    let entries =
        ignore_not_found(fs::read_dir(directory)).on_file("list", directory)?.into_iter().flatten();
    let names = entries.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned()));
    let mut names = names.collect::<io::Result<Vec<_>>>().on_file("list", directory)?;
    names.sort();
    Ok(names)
}

/// Returns the XXH3-128 hash of a file in hexadecimal, or `None` if it does not exist.
pub(super) fn hash_file(path: &Path) -> Result<Option<String>> {
    let Some(file) = ignore_not_found(File::open(path)).on_file("read", path)? else {
        return Ok(None);
    };
    let mut hasher = Xxh3::new();
    io::copy(&mut BufReader::with_capacity(1 << 17, file), &mut hasher).on_file("read", path)?;
    Ok(Some(format_hash(hasher.digest128())))
}

pub(super) fn format_hash(hash: u128) -> String {
    format!("{hash:032x}")
}

pub(super) fn ignore_not_found<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}
