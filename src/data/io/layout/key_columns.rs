//! Detects the columns that identify a row's series.

use itertools::Itertools;

use super::column_names::{ENTITY_NAMES, ID_NAMES, is_code_name, is_flag_name, is_key_name};
use super::sample::{ColumnProfile, RowGroups, TableSample};
use super::value_columns::{is_date_part_name, is_row_counter};
use crate::Result;
use crate::data::io::parsing::dates::{is_date, parse_month_name};
use crate::data::io::parsing::numbers::is_text;

const MAX_CANDIDATE_COLUMNS: usize = 50;
const MAX_ATTRIBUTE_COLUMNS: usize = 16;
const MAX_ATTRIBUTE_BYTES: usize = 64;

/// Why a column is a key, which determines its part in the names of the series.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum KeyRole {
    /// The `id` setting or a conventional name marks it as the series' name.
    Id,
    /// The `entity` setting or a conventional name marks it as the member of a panel.
    Entity,
    /// It distinguishes sampled rows that have the same date.
    Distinguishing,
    /// It is constant in the sample, but may distinguish the rows that follow.
    Provisional,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct KeyColumn {
    pub(crate) index: usize,
    pub(crate) role: KeyRole,
    pub(crate) is_text: bool,
}

struct KeySearch<'a> {
    sample: &'a TableSample<'a>,
    /// The columns of dates and of releases, which distinguish the rows of one series.
    time_columns: Vec<usize>,
    /// The number of distinct dates at the start of the table.
    date_count: usize,
    keys: Vec<KeyColumn>,
}

/// Takes the configured columns, then those with a conventional name, and then the text and integer
/// columns that are needed to distinguish rows with the same date. Returns them from left to right.
pub(super) fn detect_keys(
    sample: &TableSample<'_>,
    release_columns: &[usize],
) -> Result<Vec<KeyColumn>> {
    let (options, date_columns) = (sample.table.options, &sample.dates.columns);
    let date_count = RowGroups::new(sample.get_head_rows(), date_columns.iter().copied()).count;
    let time_columns = [date_columns, release_columns].concat();
    let mut search = KeySearch { sample, time_columns, date_count, keys: Vec::new() };
    for (names, role) in [(&options.id, KeyRole::Id), (&options.entity, KeyRole::Entity)] {
        for index in sample.find_configured_columns(names.as_ref())? {
            let is_text = sample.iter_cells(index).any(is_text);
            search.keys.push(KeyColumn { index, role, is_text });
        }
    }
    let value_columns = sample.find_configured_columns(options.value.as_ref())?;
    let is_candidate = |column: &&ColumnProfile| {
        column.has_content
            && !value_columns.contains(&column.index)
            && !release_columns.contains(&column.index)
            && !search.is_row_identifier(column)
    };
    let is_named_key = |column: &&ColumnProfile| is_key_name(&column.name);
    let (named, unnamed): (Vec<_>, Vec<_>) = sample.columns.iter().partition(is_named_key);
    let candidates = named.into_iter().chain(unnamed).take(MAX_CANDIDATE_COLUMNS);
    let candidates = candidates.filter(is_candidate).sorted_by_key(|it| it.index).collect_vec();
    search.add_named_key(&candidates, &ID_NAMES, KeyRole::Id);
    search.add_named_key(&candidates, &ENTITY_NAMES, KeyRole::Entity);
    let (mut labels, mut numbers) = (Vec::new(), Vec::new());
    for &column in candidates.iter().filter(|column| !search.holds_times(column)) {
        let is_code = is_key_name(&column.name) && !column.has_fraction;
        if column.is_text() || column.number_count == 0 || is_code {
            labels.push(column);
        } else if !column.has_fraction && !is_date_part_name(&column.name) {
            numbers.push(column);
        }
    }
    let is_annotation = |column: &&ColumnProfile| {
        is_flag_name(&column.name) || sample.iter_cells(column.index).any(str::is_empty)
    };
    let (annotations, labels): (Vec<_>, Vec<_>) = labels.into_iter().partition(is_annotation);
    search.add_distinguishing_keys(&labels);
    search.add_integer_keys(&numbers);
    search.add_distinguishing_keys(&annotations);
    search.add_provisional_keys(&labels);
    search.keys.sort_by_key(|key| key.index);
    Ok(search.keys)
}

/// Lists the text columns that are constant within each sampled series, such as a category.
pub(super) fn detect_attributes(sample: &TableSample<'_>, keys: &[KeyColumn]) -> Vec<usize> {
    if keys.is_empty() {
        return Vec::new();
    }
    let series = RowGroups::new(sample.get_head_rows(), keys.iter().map(|key| key.index));
    let is_attribute = |column: &&ColumnProfile| {
        column.is_text()
            && !is_flag_name(&column.name)
            && !keys.iter().any(|key| key.index == column.index)
            && sample
                .iter_cells(column.index)
                .all(|cell| cell.len() <= MAX_ATTRIBUTE_BYTES && !is_date(cell))
            && series.determines(column.index)
    };
    let has_evidence = sample.dates.is_across() || 2 * series.count <= sample.head_count;
    let columns = sample.columns.iter().filter(|_| has_evidence).filter(is_attribute);
    columns.take(MAX_ATTRIBUTE_COLUMNS).map(|column| column.index).collect()
}

impl<'a> KeySearch<'a> {
    fn push_key(&mut self, column: &ColumnProfile, role: KeyRole) {
        self.keys.push(KeyColumn { index: column.index, role, is_text: column.is_text() });
    }

    fn is_key(&self, column: &ColumnProfile) -> bool {
        self.keys.iter().any(|key| key.index == column.index)
    }

    /// Groups all sampled rows by their times and by the keys other than the column `excluded`.
    fn group_rows(&self, excluded: Option<usize>) -> RowGroups<'a> {
        let keys = self.keys.iter().map(|key| key.index).filter(|&index| Some(index) != excluded);
        RowGroups::new(&self.sample.rows, self.time_columns.iter().copied().chain(keys))
    }

    fn is_constant(&self, column: &ColumnProfile) -> bool {
        self.sample.iter_cells(column.index).all_equal()
    }

    /// Whether the column has a new value in nearly every row although the dates differ, so that
    /// as a key it would make series of one value.
    fn is_row_identifier(&self, column: &ColumnProfile) -> bool {
        let row_count = self.sample.head_count;
        let value_count = RowGroups::new(self.sample.get_head_rows(), [column.index]).count;
        match self.date_count {
            0 | 1 => {
                !self.sample.dates.is_across()
                    && !is_key_name(&column.name)
                    && is_row_counter(self.sample, column)
            }
            2 => value_count == row_count,
            _ => 10 * value_count > 9 * row_count,
        }
    }

    /// Whether the column holds dates or months, which would split a series into several.
    fn holds_times(&self, column: &ColumnProfile) -> bool {
        let is_time = |cell| is_text(cell) && (is_date(cell) || parse_month_name(cell).is_some());
        column.is_text()
            && self
                .sample
                .iter_cells(column.index)
                .filter(|it| !it.is_empty())
                .take(100)
                .all(is_time)
    }

    fn add_named_key(&mut self, candidates: &[&ColumnProfile], names: &[&str], role: KeyRole) {
        if self.keys.iter().any(|key| key.role == role) {
            return;
        }
        let groups = self.group_rows(None);
        let mut named =
            names.iter().filter_map(|name| candidates.iter().find(|it| it.name == *name));
        let found = named.find(|column| {
            let is_label = column.name.ends_with("id") || column.is_text();
            let has_repeats = !self.sample.iter_cells(column.index).all_unique();
            let is_partial =
                role == KeyRole::Entity && self.sample.iter_cells(column.index).any(str::is_empty);
            let is_possible =
                !self.is_key(column) && !is_partial && (is_label || !column.has_fraction);
            is_possible && ((is_label && has_repeats) || !groups.determines(column.index))
        });
        if let Some(column) = found {
            self.push_key(column, role);
        }
    }

    /// Adds `candidates` from left to right until the rows are distinct, and then removes those
    /// that later ones made redundant.
    fn add_distinguishing_keys(&mut self, candidates: &[&ColumnProfile]) {
        let (known_count, mut groups) = (self.keys.len(), self.group_rows(None));
        for column in candidates {
            if !groups.determines(column.index) {
                groups = groups.split_by(column.index);
                self.push_key(column, KeyRole::Distinguishing);
            }
        }
        for position in (known_count..self.keys.len()).rev() {
            let index = self.keys[position].index;
            if self.group_rows(Some(index)).determines(index) {
                self.keys.remove(position);
            }
        }
        for position in (known_count..self.keys.len()).rev() {
            if self.splits_series(self.keys[position].index) {
                self.keys.remove(position);
            }
        }
    }

    /// Whether the key `column` moves far more rows to new series than it distinguishes, as a
    /// weather column would in a table with one repeated date.
    fn splits_series(&self, column: usize) -> bool {
        let rows = self.sample.get_head_rows();
        let other_keys = self.keys.iter().map(|key| key.index).filter(|&index| index != column);
        let series = RowGroups::new(rows, other_keys);
        let observations =
            self.time_columns.iter().fold(series.clone(), |it, &time| it.split_by(time));
        let distinguished_count = observations.split_by(column).count - observations.count;
        let mut largest_sizes = vec![0; series.count];
        let sizes = series.indices.iter().zip(series.split_by(column).indices).counts();
        for ((&index, _), size) in sizes {
            largest_sizes[index] = size.max(largest_sizes[index]);
        }
        rows.len() - largest_sizes.iter().sum::<usize>() > 20 * distinguished_count
    }

    /// Integers are usually values, so they are keys only if they distinguish all rows, leave a
    /// column of values, and form series that are either complete or stored contiguously.
    fn add_integer_keys(&mut self, candidates: &[&ColumnProfile]) {
        let (known_count, sample) = (self.keys.len(), self.sample);
        self.add_distinguishing_keys(candidates);
        if self.keys.len() == known_count {
            return;
        }
        let series = RowGroups::new(sample.get_head_rows(), self.keys.iter().map(|key| key.index));
        let has_values = sample.dates.header.is_some()
            || sample
                .columns
                .iter()
                .any(|it| it.number_count > 0 && !self.is_key(it) && !is_code_name(&it.name));
        let is_dense = series.count * self.date_count <= 3 * sample.head_count;
        let is_contiguous = series.indices.iter().dedup().count() == series.count;
        let has_long_series = 2 * series.count <= sample.head_count
            || sample.dates.is_across()
            || (!sample.is_complete && self.date_count <= 2);
        let is_distinct = 100 * self.group_rows(None).count >= 99 * sample.rows.len();
        if !(is_distinct && has_values && has_long_series && (is_dense || is_contiguous)) {
            self.keys.truncate(known_count);
        }
    }

    /// The sample may contain only the first series, so a constant column can still be a key.
    fn add_provisional_keys(&mut self, candidates: &[&ColumnProfile]) {
        let sample = self.sample;
        let candidates = candidates.iter();
        let is_named = |column: &&&ColumnProfile| {
            !sample.is_complete
                && is_key_name(&column.name)
                && !self.is_key(column)
                && self.is_constant(column)
        };
        let named = candidates.clone().filter(is_named).collect_vec();
        named.into_iter().for_each(|column| self.push_key(column, KeyRole::Provisional));
        let may_be_only_key = |column: &&&ColumnProfile| {
            column.is_text()
                && (sample.dates.is_across() || !sample.is_complete)
                && self.is_constant(column)
        };
        if let Some(column) =
            candidates.clone().find(may_be_only_key).filter(|_| self.keys.is_empty())
        {
            self.push_key(column, KeyRole::Provisional);
        }
    }
}
