//! The checkpoints of a run: immutable Parquet files, called parts, and an index over them.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{PoisonError, RwLock, RwLockReadGuard};

use arrow_array::RecordBatch;
use foldhash::HashSet;
use itertools::Itertools;
use rayon::prelude::*;
use xxhash_rust::xxh3::xxh3_128;

use super::durable::{self, format_hash, ignore_not_found};
use super::index::CheckpointIndex;
use super::part::{CheckpointPart, PartId, PartState};
use super::record::{CheckpointRecord, ForecastKey, StoredOutcomes};
use super::record::{build_record_batch, filter_records};
use crate::Result;
use crate::error::OnFile;

pub(super) const CHECKPOINTS_DIRECTORY: &str = "checkpoints";
pub(super) const DAMAGED_DIRECTORY: &str = "damaged";
pub(super) const INDEX_DIRECTORY: &str = "index";
/// Parts with fewer records are merged, into parts of up to about twice this size.
const SMALL_PART_ROWS: usize = 32_768;
/// The number of small parts that triggers a merge during a run.
const MERGE_THRESHOLD: usize = 256;

/// The operations that a command may perform on the checkpoints.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum CheckpointAccess {
    /// Read parts, possibly while a backtest is running.
    Read,
    /// Add parts, concurrently with other shards.
    Append,
    /// Add, merge and remove parts, and maintain the persistent index.
    Exclusive,
}

/// The result of verifying a run's checkpoint files.
#[derive(Debug, Default)]
pub(crate) struct CheckpointAudit {
    /// The number of parts whose contents match the hash in their name.
    pub(crate) intact_count: usize,
    /// The paths of the other parts.
    pub(crate) damaged_paths: Vec<PathBuf>,
}

/// Verifies every checkpoint file in `run_directory` against its hash.
///
/// # Errors
/// If the checkpoint directory or a file in it cannot be read.
pub(crate) fn audit_checkpoints(run_directory: &Path) -> Result<CheckpointAudit> {
    let (parts, damaged) = scan_parts(&run_directory.join(CHECKPOINTS_DIRECTORY))?;
    Ok(CheckpointAudit { intact_count: parts.len(), damaged_paths: damaged })
}

/// Hashes the names of the run's parts, each of which is a hash of the part's contents.
pub(super) fn hash_part_names(run_directory: &Path) -> Result<String> {
    let names = durable::list_file_names(&run_directory.join(CHECKPOINTS_DIRECTORY))?;
    let names = names.iter().filter(|name| CheckpointPart::parse_id(name).is_some()).join("");
    Ok(format_hash(xxh3_128(names.as_bytes())))
}

type PartsById = BTreeMap<PartId, CheckpointPart>;

#[derive(Debug)]
pub(crate) struct Checkpoints {
    directory: PathBuf,
    access: CheckpointAccess,
    parts: RwLock<PartsById>,
    index: CheckpointIndex,
    /// The parts that failed verification, whose fits count as missing.
    pub(crate) damaged_paths: Vec<PathBuf>,
}

impl Checkpoints {
    pub(crate) fn open(run_directory: &Path, access: CheckpointAccess) -> Result<Self> {
        let directory = run_directory.join(CHECKPOINTS_DIRECTORY);
        let (parts, damaged) = scan_parts(&directory)?;
        if access != CheckpointAccess::Read {
            fs::create_dir_all(&directory).on_file("create", &directory)?;
            damaged.iter().try_for_each(|path| {
                quarantine_part(path, &run_directory.join(DAMAGED_DIRECTORY))
            })?;
        }
        let (index, is_index_complete) = if access == CheckpointAccess::Exclusive {
            durable::remove_partial_files(&directory)?;
            CheckpointIndex::open(&run_directory.join(INDEX_DIRECTORY), &hash_part_ids(&parts))?
        } else {
            (CheckpointIndex::create_temporary()?, false)
        };
        if !is_index_complete {
            parts.par_iter().try_for_each(|(_, part)| index.add_part(part))?;
        }
        Ok(Self { directory, access, parts: RwLock::new(parts), index, damaged_paths: damaged })
    }

    fn lock_parts(&self) -> RwLockReadGuard<'_, PartsById> {
        self.parts.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Hashes the contents of all parts.
    pub(super) fn compute_checksum(&self) -> String {
        hash_part_ids(&self.lock_parts())
    }

    /// Whether any part may have records of the series `id`.
    pub(crate) fn has_series(&self, id: &str) -> Result<bool> {
        Ok(!self.index.find_row_groups(id)?.is_empty())
    }

    /// Loads the row groups that contain `series_ids`, which may include other series' outcomes.
    pub(crate) fn load_outcomes<'a>(
        &self,
        series_ids: impl Iterator<Item = &'a str>,
    ) -> Result<StoredOutcomes> {
        let parts = self.lock_parts();
        let row_groups: BTreeSet<_> =
            series_ids.map(|id| self.index.find_row_groups(id)).flatten_ok().try_collect()?;
        let mut outcomes = StoredOutcomes::default();
        for (part, group_index) in
            row_groups.iter().filter_map(|(id, group_index)| Some((parts.get(id)?, *group_index)))
        {
            outcomes
                .add_batch(&part.file.read_row_group(group_index, &StoredOutcomes::COLUMNS)?)?;
        }
        Ok(outcomes)
    }

    /// Stores `records` durably, as one part. The records of each series should be adjacent.
    pub(crate) fn append_records(&self, records: &[&CheckpointRecord<'_>]) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        self.replace_parts(
            &[],
            &[build_record_batch(records).on_file("write to", &self.directory)?],
        )?;
        if self.list_small_parts().len() >= MERGE_THRESHOLD {
            self.merge_small_parts()
        } else {
            Ok(())
        }
    }

    /// Merges the parts with fewer than [`SMALL_PART_ROWS`] records.
    pub(crate) fn merge_small_parts(&self) -> Result<()> {
        // A run whose data changed calendar has parts that cannot share a schema.
        let get_origin_type =
            |(id, _): &(PartId, usize)| self.lock_parts()[id].file.get_column_type("origin");
        let groups = self.list_small_parts().into_iter().into_group_map_by(get_origin_type);
        groups.into_values().try_for_each(|small_parts| self.merge_parts(small_parts))
    }

    /// Merges `small_parts`, which are ids and row counts, into parts that are not small.
    fn merge_parts(&self, small_parts: Vec<(PartId, usize)>) -> Result<()> {
        let mut small_parts = small_parts.into_iter().peekable();
        while small_parts.peek().is_some() {
            let mut row_count = 0;
            let merged_parts = small_parts.by_ref().take_while_inclusive(|(_, part_row_count)| {
                row_count += part_row_count;
                row_count < SMALL_PART_ROWS
            });
            let ids = merged_parts.map(|(id, _)| id).collect_vec();
            if ids.len() > 1 {
                let parts = self.lock_parts();
                let batches: Vec<_> =
                    ids.iter().flat_map(|id| parts[id].read_batches()).try_collect()?;
                drop(parts);
                self.replace_parts(&ids, &batches)?;
            }
        }
        Ok(())
    }

    /// Counts by model the forecasts whose keys are not in `retained_keys`. With exclusive access
    /// it also removes them.
    pub(crate) fn prune_records(
        &self,
        retained_keys: &HashSet<ForecastKey>,
    ) -> Result<BTreeMap<String, usize>> {
        let mut obsolete_counts = BTreeMap::new();
        let ids = self.lock_parts().keys().copied().collect_vec();
        for id in ids {
            let batches: Vec<_> = self.lock_parts()[&id].read_batches().try_collect()?;
            let filter_batch = |batch| filter_records(batch, retained_keys, &mut obsolete_counts);
            let mut retained: Vec<_> = batches.iter().map(filter_batch).try_collect()?;
            let count_rows =
                |batches: &[RecordBatch]| batches.iter().map(RecordBatch::num_rows).sum::<usize>();
            if self.access == CheckpointAccess::Exclusive
                && count_rows(&retained) < count_rows(&batches)
            {
                retained.retain(|batch| batch.num_rows() > 0);
                self.replace_parts(&[id], &retained)?;
            }
        }
        Ok(obsolete_counts)
    }

    /// Lists the ids and row counts of the parts to merge, oldest first, which keeps a series'
    /// records adjacent. The list is empty without exclusive access, since other shards may be
    /// reading the parts.
    fn list_small_parts(&self) -> Vec<(PartId, usize)> {
        let parts = self.lock_parts();
        let mergeable = parts.values().filter(|_| self.access == CheckpointAccess::Exclusive);
        let small = mergeable.filter(|part| part.file.count_rows() < SMALL_PART_ROWS);
        let get_modified_time = |part: &&CheckpointPart| {
            part.file.path.metadata().and_then(|file| file.modified()).ok()
        };
        small
            .sorted_by_cached_key(get_modified_time)
            .map(|part| (part.id, part.file.count_rows()))
            .collect()
    }

    /// Writes `batches` as a part, and then removes the parts `old_ids`. A kill in between leaves
    /// duplicate records, which are harmless.
    fn replace_parts(&self, old_ids: &[PartId], batches: &[RecordBatch]) -> Result<()> {
        let new_part = (!batches.is_empty())
            .then(|| CheckpointPart::write_batches(&self.directory, batches))
            .transpose()?;
        new_part.iter().try_for_each(|part| self.index.add_part(part))?;
        let mut parts = self.parts.write().unwrap_or_else(PoisonError::into_inner);
        let new_id = new_part.as_ref().map(|part| part.id);
        parts.extend(new_part.map(|part| (part.id, part)));
        for part in
            old_ids.iter().filter(|&&id| Some(id) != new_id).filter_map(|id| parts.remove(id))
        {
            self.index.remove_part(&part)?;
            durable::remove_file_if_exists(&part.file.path)?;
        }
        Ok(())
    }

    /// Closes and seals the index, so that the next backtest need not rebuild it.
    pub(crate) fn close(self) -> Result<()> {
        let checksum = self.compute_checksum();
        self.index.close(&checksum)
    }
}

fn hash_part_ids(parts: &PartsById) -> String {
    format_hash(xxh3_128(&parts.keys().flat_map(|id| id.to_be_bytes()).collect_vec()))
}

/// Returns the intact parts in `directory` and the paths of the damaged ones. The listing restarts
/// if a concurrent merge removes a part.
fn scan_parts(directory: &Path) -> Result<(PartsById, Vec<PathBuf>)> {
    'listing: loop {
        let parse_name =
            |name: String| Some((CheckpointPart::parse_id(&name)?, directory.join(name)));
        let files =
            durable::list_file_names(directory)?.into_iter().filter_map(parse_name).collect_vec();
        let states: Vec<_> =
            files.par_iter().map(|(id, path)| CheckpointPart::verify_file(path, *id)).collect();
        let (mut parts, mut damaged) = (PartsById::new(), Vec::new());
        for ((id, path), state) in files.into_iter().zip(states) {
            match state? {
                PartState::Intact(part) => drop(parts.insert(id, part)),
                PartState::Removed if !path.is_symlink() => continue 'listing,
                PartState::Damaged | PartState::Removed => damaged.push(path),
            }
        }
        return Ok((parts, damaged));
    }
}

fn quarantine_part(part_path: &Path, directory: &Path) -> Result<()> {
    fs::create_dir_all(directory).on_file("create", directory)?;
    let target_path = directory.join(part_path.file_name().unwrap_or_default());
    ignore_not_found(fs::rename(part_path, target_path)).on_file("quarantine", part_path).map(drop)
}
