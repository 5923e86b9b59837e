//! Collects the values of Arrow data by column, without converting them to text.

use std::hash::Hash;

use arrow_array::cast::AsArray;
use arrow_array::{Array, RecordBatch};
use foldhash::HashMap;
use itertools::Itertools;

use super::batch::RowBatch;
use super::collector::SeriesCollector;
use crate::Result;
use crate::data::io::formats::arrow_cells::{
    cast_to_floats, format_cell, get_raw_bits, get_string,
};
use crate::data::io::formats::batches::{BatchReader, HEADER_LINE};
use crate::data::io::layout::CELL_SEPARATOR;
use crate::data::io::source::{CellPosition, SourceContent, SourceTable, trim_cell};

/// A record batch with the context that its rows need.
struct ArrowRows<'a> {
    batch: RecordBatch,
    first_line: u64,
    /// The cells of the columns that follow those of `batch`.
    partition_values: &'a [String],
}

/// Adds the rows of Arrow data. Returns `false` if some need to be read as text instead: those with
/// text among their values, or without a valid date.
pub(super) fn try_collect_columns(collector: &mut SeriesCollector<'_>) -> Result<bool> {
    let table = collector.table;
    let SourceContent::Parts(parts) = &table.content else {
        return try_collect_part(collector, table, 0, &[]);
    };
    for part in &parts.parts {
        if !try_collect_part(
            collector,
            &table.get_part(part),
            part.line_offset,
            &part.partition_values,
        )? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn try_collect_part(
    collector: &mut SeriesCollector<'_>,
    part: &SourceTable<'_>,
    line_offset: u64,
    partition_values: &[String],
) -> Result<bool> {
    let mut first_line = line_offset + HEADER_LINE + 1;
    for batch in BatchReader::open(part)? {
        let rows = ArrowRows { batch: part.map_read_error(batch)?, first_line, partition_values };
        let Some(parsed) = rows.parse_rows(collector)? else { return Ok(false) };
        collector.add_batch(parsed)?;
        first_line += rows.batch.num_rows() as u64;
    }
    Ok(true)
}

impl ArrowRows<'_> {
    fn parse_rows(&self, collector: &SeriesCollector<'_>) -> Result<Option<RowBatch>> {
        let (layout, mut parsed) = (collector.layout, RowBatch::default());
        let column_count = layout.value_columns.len();
        parsed.values = vec![f64::NAN; self.batch.num_rows() * column_count];
        for (offset, column) in layout.value_columns.iter().enumerate() {
            let array = self.batch.columns().get(column.index);
            let Some(values) = array.and_then(|array| cast_to_floats(array)) else {
                return Ok(None);
            };
            for (index, value) in values.into_iter().enumerate() {
                let position =
                    CellPosition { line: self.first_line + index as u64, column: column.index };
                if value.is_infinite() {
                    return Err(collector.table.make_number_error(position, &value.to_string()));
                }
                parsed.values[index * column_count + offset] =
                    collector.payload.encode_cell(value, position);
            }
        }
        let date_ids = self.map_distinct_rows(&layout.dates.columns, |text, line| {
            let (shared, dates) = (&collector.date_texts, &mut parsed.dates);
            let known_id = dates.find_id(shared, text);
            known_id.or_else(|| {
                layout.dates.is_valid_row(text).then(|| dates.push_text(shared, text, line))
            })
        });
        let key_ids = self.map_distinct_rows(&collector.key_text_columns, |text, line| {
            let (shared, keys) = (&collector.key_texts, &mut parsed.keys);
            Some(keys.find_id(shared, text).unwrap_or_else(|| keys.push_text(shared, text, line)))
        });
        let Some((key_ids, date_ids)) = key_ids.zip(date_ids) else { return Ok(None) };
        parsed.rows = key_ids.into_iter().zip(date_ids).collect();
        Ok(Some(parsed))
    }

    /// Maps each row by `get_id`, which takes the joined cells of `columns` and the line, and is
    /// called only for the first occurrence of each combination of cells.
    fn map_distinct_rows(
        &self,
        columns: &[usize],
        mut get_id: impl FnMut(&str, u64) -> Option<u32>,
    ) -> Option<Vec<u32>> {
        let arrays = self.batch.columns();
        let codes =
            columns.iter().filter_map(|&column| arrays.get(column)).map(|it| encode_cells(it));
        let codes = codes.reduce(|a, b| number_keys(a.into_iter().zip(b)));
        let mut codes = codes.unwrap_or_else(|| vec![0; self.batch.num_rows()]);
        let mut ids = Vec::new();
        for (index, code) in codes.iter_mut().enumerate() {
            if *code as usize == ids.len() {
                let get_cell = |&column: &usize| match arrays.get(column) {
                    Some(array) => trim_cell(&format_cell(array, index)).to_owned(),
                    None => self.partition_values[column - arrays.len()].clone(),
                };
                let text =
                    columns.iter().map(get_cell).join(CELL_SEPARATOR.encode_utf8(&mut [0; 4]));
                ids.push(get_id(&text, self.first_line + index as u64)?);
            }
            *code = ids[*code as usize];
        }
        Some(codes)
    }
}

/// Numbers the cells of `array` so that those with the same number are equal.
fn encode_cells(array: &dyn Array) -> Vec<u32> {
    if array.data_type().is_string() {
        return number_keys((0..array.len()).map(|index| get_string(array, index)));
    }
    let stored = array.as_any_dictionary_opt().map_or(array, |dictionary| dictionary.keys());
    let Some(cell_bits) = get_raw_bits(stored) else {
        return number_keys((0..array.len()).map(|index| format_cell(array, index)));
    };
    let nulls = array.nulls();
    let get_key = |(index, bits)| nulls.is_none_or(|nulls| nulls.is_valid(index)).then_some(bits);
    number_keys(cell_bits.into_iter().enumerate().map(get_key))
}

/// Numbers the distinct `keys` from 0, in order of first occurrence.
fn number_keys(keys: impl Iterator<Item = impl Hash + Eq>) -> Vec<u32> {
    let mut codes = HashMap::default();
    let get_code = |key| {
        let next_code = codes.len() as u32;
        *codes.entry(key).or_insert(next_code)
    };
    keys.map(get_code).collect()
}
