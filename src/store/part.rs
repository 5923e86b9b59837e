//! One immutable checkpoint file, named after the hash of its contents.

use std::path::Path;

use arrow_array::{RecordBatch, StringArray};
use itertools::Itertools;
use xxhash_rust::xxh3::xxh3_128;

use super::columnar::{self, ParquetFile, get_column};
use super::durable::{BoxedError, format_hash, hash_file, write_file};
use super::record::DICTIONARY_COLUMNS;
use super::spread::add_missing_spreads;
use crate::Result;
use crate::error::OnFile;

/// Small, because a lookup reads entire row groups.
const ROWS_PER_GROUP: usize = 4096;

/// The hash of a part's bytes.
pub(super) type PartId = u128;

#[derive(Debug)]
pub(super) struct CheckpointPart {
    pub(super) id: PartId,
    pub(super) file: ParquetFile,
}

/// The result of verifying a part's file.
pub(super) enum PartState {
    Intact(CheckpointPart),
    Damaged,
    /// A merge removed the file after the directory was listed.
    Removed,
}

impl CheckpointPart {
    /// Parses the id in a part's file name.
    pub(super) fn parse_id(name: &str) -> Option<PartId> {
        let digits = name.strip_prefix("part-")?.strip_suffix(".parquet")?;
        PartId::from_str_radix(digits, 16).ok()
    }

    /// Opens the part at `path` if its contents hash to `id`.
    pub(super) fn verify_file(path: &Path, id: PartId) -> Result<PartState> {
        Ok(match hash_file(path)? {
            Some(hash) if hash == format_hash(id) => {
                PartState::Intact(Self { id, file: ParquetFile::open(path)? })
            }
            Some(_) => PartState::Damaged,
            None => PartState::Removed,
        })
    }

    /// Writes `batches`, which must not be empty, as a new part in `directory`.
    pub(super) fn write_batches(directory: &Path, batches: &[RecordBatch]) -> Result<Self> {
        let encode_batches = || -> Result<Vec<u8>, BoxedError> {
            let schema = batches[0].schema();
            let mut writer =
                columnar::create_writer(Vec::new(), schema, &DICTIONARY_COLUMNS, ROWS_PER_GROUP)?;
            batches.iter().try_for_each(|batch| writer.write(batch))?;
            Ok(writer.into_inner()?)
        };
        let bytes = encode_batches().on_file("write to", directory)?;
        let id = xxh3_128(&bytes);
        let path = directory.join(format!("part-{}.parquet", format_hash(id)));
        write_file(&path, &bytes)?;
        Ok(Self { id, file: ParquetFile::open(&path)? })
    }

    /// Reads all records, as one batch for each row group.
    pub(super) fn read_batches(&self) -> impl Iterator<Item = Result<RecordBatch>> {
        (0..self.file.count_row_groups()).map(|group_index| {
            add_missing_spreads(self.file.read_row_group(group_index, &[])?)
                .on_file("read", &self.file.path)
        })
    }

    /// Lists the ids of the series that have records in a row group.
    pub(super) fn list_series(&self, group_index: usize) -> Result<Vec<String>> {
        let series: StringArray =
            get_column(&self.file.read_row_group(group_index, &["series"])?, "series")?;
        Ok(series.iter().flatten().dedup().map(str::to_owned).collect())
    }
}
