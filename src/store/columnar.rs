//! The Parquet writer settings and the row group reader that the store's files share.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use arrow_array::{Array, Float64Array, RecordBatch};
use arrow_schema::{DataType, SchemaRef};
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::arrow::arrow_writer::ArrowWriterOptions;
use parquet::arrow::{ArrowWriter, ProjectionMask};
use parquet::basic::Compression;
use parquet::errors::ParquetError;
use parquet::file::properties::{EnabledStatistics, WriterProperties};
use xxhash_rust::xxh3::Xxh3;

use super::durable::BoxedError;
use crate::error::OnFile;
use crate::{Error, Result};

/// Creates a writer that dictionary-encodes only `dictionary_columns`. For floating-point columns,
/// hashing would dominate the encoding time and save no space.
pub(super) fn create_writer<W: Write + Send>(
    sink: W,
    schema: SchemaRef,
    dictionary_columns: &[&str],
    rows_per_group: usize,
) -> Result<ArrowWriter<W>, ParquetError> {
    let mut properties = WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_dictionary_enabled(false)
        .set_statistics_enabled(EnabledStatistics::None)
        .set_offset_index_disabled(true)
        .set_max_row_group_row_count(Some(rows_per_group));
    for &column in dictionary_columns {
        properties = properties.set_column_dictionary_enabled(column.into(), true);
    }
    // Only the Arrow metadata records the name of a time zone.
    let has_zone =
        schema.fields().iter().any(|it| matches!(it.data_type(), DataType::Timestamp(_, Some(_))));
    let options = ArrowWriterOptions::new()
        .with_properties(properties.build())
        .with_skip_arrow_metadata(!has_zone);
    ArrowWriter::try_new_with_options(sink, schema, options)
}

/// A Parquet file whose row groups can be read concurrently.
#[derive(Debug)]
pub(super) struct ParquetFile {
    pub(super) path: PathBuf,
    metadata: ArrowReaderMetadata,
}

impl ParquetFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        let file = File::open(path).on_file("read", path)?;
        let metadata = ArrowReaderMetadata::load(&file, ArrowReaderOptions::new());
        Ok(Self { path: path.to_owned(), metadata: metadata.on_file("read", path)? })
    }

    pub(super) fn count_row_groups(&self) -> usize {
        self.metadata.metadata().num_row_groups()
    }

    pub(super) fn get_column_type(&self, name: &str) -> Option<DataType> {
        Some(self.metadata.schema().field_with_name(name).ok()?.data_type().clone())
    }

    pub(super) fn count_rows(&self) -> usize {
        self.metadata.metadata().file_metadata().num_rows() as usize
    }

    pub(super) fn iter_column_names(&self) -> impl Iterator<Item = &str> {
        self.metadata.schema().fields().iter().map(|field| field.name().as_str())
    }

    pub(super) fn has_column(&self, name: &str) -> bool {
        self.metadata.schema().column_with_name(name).is_some()
    }

    /// Reads `columns` of one row group, or all columns if `columns` is empty.
    pub(super) fn read_row_group(
        &self,
        group_index: usize,
        columns: &[&str],
    ) -> Result<RecordBatch> {
        let read_batch = || -> Result<RecordBatch, BoxedError> {
            let row_group = self
                .metadata
                .metadata()
                .row_groups()
                .get(group_index)
                .ok_or_else(|| format!("row group {group_index} does not exist"))?;
            let mask = match columns {
                [] => ProjectionMask::all(),
                _ => {
                    ProjectionMask::columns(self.metadata.parquet_schema(), columns.iter().copied())
                }
            };
            // Each read opens the file, because threads that share a handle share its offset.
            let file = File::open(&self.path)?;
            let reader =
                ParquetRecordBatchReaderBuilder::new_with_metadata(file, self.metadata.clone())
                    .with_row_groups(vec![group_index])
                    .with_projection(mask)
                    .with_batch_size(row_group.num_rows() as usize);
            Ok(reader
                .build()?
                .next()
                .ok_or_else(|| format!("row group {group_index} is empty"))??)
        };
        read_batch().on_file("read", &self.path)
    }
}

/// Returns the column `name` of a stored batch, and fails if it is absent or not of type `A`.
pub(super) fn get_column<A: Array + Clone + 'static>(batch: &RecordBatch, name: &str) -> Result<A> {
    let array = batch.column_by_name(name).and_then(|array| array.as_any().downcast_ref());
    array.cloned().ok_or_else(|| Error::failed(format!("a stored file lacks the column `{name}`")))
}

/// Hashes the values of each of the float `columns`, whatever the file's row groups and encoding.
pub(super) fn hash_columns<const N: usize>(path: &Path, columns: [&str; N]) -> Result<[u128; N]> {
    let (file, mut hashers) = (ParquetFile::open(path)?, columns.map(|_| Xxh3::new()));
    for group_index in 0..file.count_row_groups() {
        let batch = file.read_row_group(group_index, &columns)?;
        for (name, hasher) in columns.iter().zip(&mut hashers) {
            let column: Float64Array = get_column(&batch, name)?;
            let values: Vec<_> = column.iter().map(|value| value.unwrap_or(f64::NAN)).collect();
            hasher.update(bytemuck::cast_slice(&values));
        }
    }
    Ok(hashers.map(|hasher| hasher.digest128()))
}
