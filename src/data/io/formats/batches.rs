//! Reads a Parquet file or in-memory Arrow data as a sequence of record batches.

use std::fs::File;
use std::sync::Arc;

use arrow_array::{RecordBatch, RecordBatchIterator, RecordBatchReader};
use arrow_schema::{ArrowError, DataType, Field, Schema};
use itertools::Itertools;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::file::reader::ChunkReader;

use super::arrow_cells::format_cell;
use super::pandas_periods::convert_periods;
use crate::Result;
use crate::data::io::limits;
use crate::data::io::source::{RowVisitor, SourceContent, SourceRow, SourceTable};

const CELLS_PER_BATCH: usize = 200_000;
const MIN_ROWS_PER_BATCH: usize = 64;
/// The column names count as a row, with this line number.
pub(crate) const HEADER_LINE: u64 = 1;

/// The batches of a table, in which pandas' periods have become timestamps.
pub(crate) struct BatchReader {
    inner: Box<dyn RecordBatchReader>,
    pub(crate) row_count: u64,
}

impl BatchReader {
    pub(crate) fn open(table: &SourceTable<'_>) -> Result<Self> {
        let reader = match &table.content {
            SourceContent::File(path) => {
                open_parquet(table, table.map_read_error(File::open(path))?)
            }
            SourceContent::Memory(bytes) => open_parquet(table, bytes.clone()),
            SourceContent::Batches(batches) => open_batches(table, batches),
            SourceContent::Parts(_) => Err(table.make_read_error("it has several parts")),
        }?;
        limits::VALUES.check_count(&table.name, reader.row_count)?;
        Ok(reader)
    }
}

impl Iterator for BatchReader {
    type Item = Result<RecordBatch, ArrowError>;

    fn next(&mut self) -> Option<Self::Item> {
        Some(self.inner.next()?.and_then(convert_periods))
    }
}

pub(super) fn scan_rows(table: &SourceTable<'_>, visit: RowVisitor<'_>) -> Result<()> {
    let reader = BatchReader::open(table)?;
    let names = reader.inner.schema().fields().iter().map(|field| field.name()).collect();
    let mut row = SourceRow { line: HEADER_LINE, cells: names };
    if visit(&row)?.is_break() {
        return Ok(());
    }
    for batch in reader {
        let batch = table.map_read_error(batch)?;
        for index in 0..batch.num_rows() {
            row.line += 1;
            row.cells.clear();
            row.cells.extend(batch.columns().iter().map(|column| format_cell(column, index)));
            if !row.is_blank() && visit(&row)?.is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Decodes string columns as dictionaries, so that a repeated id is neither copied nor compared.
fn open_parquet(table: &SourceTable<'_>, file: impl ChunkReader + 'static) -> Result<BatchReader> {
    let stored =
        table.map_read_error(ArrowReaderMetadata::load(&file, ArrowReaderOptions::new()))?;
    let row_count = stored.metadata().file_metadata().num_rows() as u64;
    let dictionary = DataType::Dictionary(DataType::Int32.into(), DataType::Utf8.into());
    let fields = stored.schema().fields().iter().map(|field| match field.data_type().is_string() {
        true => Field::clone(field).with_data_type(dictionary.clone()),
        false => Field::clone(field),
    });
    let schema = Arc::new(Schema::new(fields.collect_vec()));
    let batch_size = get_batch_size(&schema);
    let options = ArrowReaderOptions::new().with_schema(schema);
    let metadata =
        table.map_read_error(ArrowReaderMetadata::try_new(stored.metadata().clone(), options))?;
    let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata);
    let inner = Box::new(table.map_read_error(builder.with_batch_size(batch_size).build())?);
    Ok(BatchReader { inner, row_count })
}

/// Slices large batches, which bounds the memory that the collector allocates for each.
fn open_batches(table: &SourceTable<'_>, batches: &[RecordBatch]) -> Result<BatchReader> {
    let Some(schema) = batches.first().map(RecordBatch::schema) else {
        return Err(table.make_read_error("there are no record batches"));
    };
    let has_other_columns = |batch: &RecordBatch| {
        let [actual, expected] = [batch.schema_ref(), &schema]
            .map(|schema| schema.fields().iter().map(|field| (field.name(), field.data_type())));
        actual.ne(expected)
    };
    if let Some(index) = batches.iter().position(has_other_columns) {
        return Err(table.make_read_error(format!(
            "the record batches at indices 0 and {index} differ in their column names or types"
        )));
    }
    let row_count = batches.iter().map(|batch| batch.num_rows() as u64).sum();
    let batch_size = get_batch_size(&schema);
    let slices = batches.iter().flat_map(|batch| {
        let starts = (0..batch.num_rows()).step_by(batch_size);
        starts.map(|start| Ok(batch.slice(start, batch_size.min(batch.num_rows() - start))))
    });
    let inner = Box::new(RecordBatchIterator::new(slices.collect_vec(), schema));
    Ok(BatchReader { inner, row_count })
}

fn get_batch_size(schema: &Schema) -> usize {
    (CELLS_PER_BATCH / schema.fields().len().max(1)).max(MIN_ROWS_PER_BATCH)
}
