//! Buffers the values of each series in input order.

use std::collections::BTreeMap;

use itertools::Itertools;
use unicode_normalization::UnicodeNormalization;

use super::batch::RowBatch;
use super::buffer::{RUN_END_FLAG, SeriesBuffer};
use super::payload::CellPayload;
use super::text_index::TextIndex;
use crate::data::io::layout::{CELL_SEPARATOR, KeyRole, TableLayout};
use crate::data::io::limits;
use crate::data::io::source::{CellPosition, SourceTable};
use crate::{Error, Result};

const MIN_PARALLEL_VALUES: u64 = 1 << 16;
/// Stands for an empty cell in a revision, which withdraws the value of an earlier release.
pub(crate) const WITHDRAWN_VALUE: f64 = f64::NEG_INFINITY;

/// The rows with the same keys and release dates form a *group*. A group has one buffer for each
/// value column, or a single one if the header contains dates.
pub(crate) struct SeriesCollector<'a> {
    pub(super) table: &'a SourceTable<'a>,
    pub(super) layout: &'a TableLayout,
    pub(super) payload: CellPayload,
    /// The key, release and attribute columns, whose cells form a row's key text.
    pub(super) key_text_columns: Vec<usize>,
    pub(super) key_texts: TextIndex,
    pub(super) date_texts: TextIndex,
    /// The normalised key and release cells of each group.
    pub(super) groups: TextIndex,
    /// The group of each key text.
    group_ids: Vec<u32>,
    /// The first key text of each group.
    first_key_ids: Vec<u32>,
    /// Whether each of `key_text_columns` has differed within a group.
    pub(super) is_varying: Vec<bool>,
    pub(super) buffers: Vec<SeriesBuffer>,
    pub(super) summary_row_count: u64,
    pub(super) deferred_errors: BTreeMap<usize, Error>,
    value_count: u64,
}

impl<'a> SeriesCollector<'a> {
    pub(super) fn new(
        table: &'a SourceTable<'a>,
        layout: &'a TableLayout,
        payload: CellPayload,
    ) -> Self {
        let keys = layout.keys.iter().map(|key| key.index).collect();
        let key_text_columns: Vec<_> =
            [keys, layout.release_columns.list_columns(), layout.attribute_columns.clone()]
                .concat();
        Self {
            table,
            layout,
            payload,
            is_varying: vec![false; key_text_columns.len()],
            key_text_columns,
            key_texts: TextIndex::default(),
            date_texts: TextIndex::default(),
            groups: TextIndex::default(),
            group_ids: Vec::new(),
            first_key_ids: Vec::new(),
            buffers: Vec::new(),
            summary_row_count: 0,
            deferred_errors: BTreeMap::new(),
            value_count: 0,
        }
    }

    pub(super) fn count_buffers_per_group(&self) -> usize {
        if self.layout.dates.header.is_some() { 1 } else { self.layout.value_columns.len() }
    }

    /// A date id is the id of the row's date text times this count, plus the index of the label in
    /// the header.
    pub(super) fn count_dates_per_row(&self) -> u32 {
        self.layout.dates.header.as_ref().map_or(1, |header| header.labels.len() as u32)
    }

    /// The fewest buffers that a parallel job takes. A small table stays on the calling thread,
    /// since a directory can have thousands of them.
    pub(super) fn get_min_job_length(&self) -> usize {
        if self.value_count < MIN_PARALLEL_VALUES { usize::MAX } else { 1 }
    }

    /// Iterates over the cells of `key_text_columns` in the first row of a group.
    pub(super) fn iter_group_cells(&self, group_id: usize) -> impl Iterator<Item = &str> {
        let text = self.key_texts.get_text(self.first_key_ids[group_id]);
        text.splitn(self.key_text_columns.len(), CELL_SEPARATOR)
    }

    pub(super) fn add_batch(&mut self, batch: RowBatch) -> Result<()> {
        let get_key_id = batch.keys.merge_into(&mut self.key_texts);
        let get_date_id = batch.dates.merge_into(&mut self.date_texts);
        let date_count =
            u64::from(self.date_texts.count_texts()) * u64::from(self.count_dates_per_row());
        limits::DATES.check_count(&self.table.name, date_count)?;
        debug_assert!(limits::DATES.maximum < u64::from(RUN_END_FLAG));
        for key_id in self.group_ids.len() as u32..self.key_texts.count_texts() {
            self.assign_group(key_id)?;
        }
        let (buffer_count, dates_per_row) =
            (self.count_buffers_per_group(), self.count_dates_per_row());
        let (buffer_step, date_step) =
            if self.layout.dates.header.is_some() { (0, 1) } else { (1, 0) };
        let keeps_gaps = self.layout.release_columns.start.is_some();
        let row_values = batch.values.chunks_exact(self.layout.value_columns.len().max(1));
        for (&(key_id, date_id), values) in batch.rows.iter().zip(row_values) {
            let first_index = self.group_ids[get_key_id(key_id) as usize] as usize * buffer_count;
            let first_date_id = get_date_id(date_id) * dates_per_row;
            for (offset, &value) in values.iter().enumerate() {
                if value.is_nan() && !keeps_gaps {
                    continue;
                }
                let index = first_index + offset * buffer_step;
                if self.buffers[index].values.capacity() == 0 && index >= buffer_count {
                    // Series usually have the length of the previous one, which avoids reallocation.
                    let length = self.buffers[index - buffer_count].values.len();
                    self.buffers[index].values.reserve_exact(length);
                }
                let value = if value.is_nan() { WITHDRAWN_VALUE } else { value };
                self.buffers[index].push_value(first_date_id + offset as u32 * date_step, value);
                self.value_count += 1;
            }
        }
        self.summary_row_count += batch.summary_row_count;
        for (offset, error) in batch.deferred_errors {
            self.deferred_errors.entry(offset).or_insert(error);
        }
        limits::VALUES.check_count(&self.table.name, self.value_count)
    }

    /// Finds or adds the group of a new key text.
    fn assign_group(&mut self, key_id: u32) -> Result<()> {
        let (text, line) = (self.key_texts.get_text(key_id), self.key_texts.get_line(key_id));
        let cells = text.splitn(self.key_text_columns.len(), CELL_SEPARATOR).collect_vec();
        let identity_count = self.key_text_columns.len() - self.layout.attribute_columns.len();
        // Normalisation merges keys that differ only in the encoding of an accent or a space.
        let identity = cells[..identity_count].join("\0");
        let identity = if identity.is_ascii() { identity } else { identity.nfkc().collect() };
        if let Some(group_id) = self.groups.find_id(&identity) {
            let first_cells = self.iter_group_cells(group_id as usize);
            let varying = first_cells.zip(&cells).positions(|(a, b)| a != *b).collect_vec();
            varying.into_iter().for_each(|index| self.is_varying[index] = true);
            self.group_ids.push(group_id);
            return limits::SERIES.check_count(&self.table.name, self.group_ids.len() as u64);
        }
        let has_name = cells[..self.layout.keys.len()].iter().any(|cell| !cell.is_empty());
        for (key, cell) in self.layout.keys.iter().zip(cells) {
            let position = CellPosition { line, column: key.index };
            self.table.check_readable(position, cell)?;
            if cell.is_empty() && (!has_name || matches!(key.role, KeyRole::Id | KeyRole::Entity)) {
                return Err(self
                    .table
                    .make_cell_error(position, "the name of the series is missing")
                    .with_help("set it in every row, and remove rows such as totals"));
            }
        }
        let buffer_count = self.buffers.len() + self.count_buffers_per_group();
        limits::SERIES.check_count(&self.table.name, buffer_count as u64)?;
        self.buffers.resize_with(buffer_count, SeriesBuffer::default);
        self.group_ids.push(self.groups.push_text(&identity, line));
        self.first_key_ids.push(key_id);
        Ok(())
    }
}
