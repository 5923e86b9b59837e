//! Aligns the collected values with the inferred calendar.

use std::borrow::Cow;

use foldhash::{HashMap, HashSet};
use itertools::Itertools;
use rayon::prelude::*;

use super::buffer::SeriesBuffer;
use super::collector::{SeriesCollector, WITHDRAWN_VALUE};
use super::frequencies::{ExcludedDates, find_coarser_frequency};
use super::names::{SeriesNaming, describe_series};
use super::payload::CellPayload;
use super::revisions::{Release, build_revised_dataset};
use super::sentinels::find_sentinel;
use super::summary::{describe_layout, format_names};
use crate::data::io::inference::{DateId, DateInterner, DateMapping, DuplicateValue};
use crate::data::io::layout::parse_release_date;
use crate::data::io::limits;
use crate::data::io::parsing::dates::{is_date, is_numeric_time};
use crate::data::io::source::{CellPosition, quote_cell};
use crate::data::{Column, Dataset, Series};
use crate::{Error, Result};

/// The frequency is inferred from at most this many series.
const MAX_SAMPLED_SERIES: usize = 200;
/// Fewer dates with values can be evenly spaced by chance.
const MIN_DATES_WITH_VALUES: usize = 4;

pub(crate) enum CollectionError {
    /// The input is invalid, and the message needs a read with [`CellPayload::Positions`].
    NeedsPositions,
    /// A series has two values at the date cells `date_text`, so the layout may lack a key.
    RepeatedDate {
        date_text: String,
        otherwise: Box<CollectionError>,
    },
    Input(Error),
}

impl From<Error> for CollectionError {
    fn from(error: Error) -> Self {
        Self::Input(error)
    }
}

/// The calendar of the dates that have a value.
struct Calendar {
    mapping: DateMapping,
    /// The mapping's id for each of the collector's date ids.
    mapped_ids: Vec<DateId>,
}

impl Calendar {
    fn iter_mapped_ids(&self, buffer: &SeriesBuffer) -> impl Iterator<Item = DateId> {
        buffer.iter_date_ids().map(|id| self.mapped_ids[id as usize])
    }
}

impl SeriesCollector<'_> {
    /// Infers the calendar, and converts each buffer with values to a series.
    pub(crate) fn into_dataset(mut self) -> Result<Dataset, CollectionError> {
        self.date_texts.finish_lookups();
        let mut notes = Vec::from_iter(self.remove_sentinels());
        notes.extend(self.select_resolution());
        let SeriesCollector { table, layout, .. } = self;
        let has_values =
            |buffer: &SeriesBuffer| buffer.values.iter().any(|&it| it != WITHDRAWN_VALUE);
        let buffer_count = self.count_buffers_per_group();
        let mut is_filled = vec![false; buffer_count];
        self.buffers
            .iter()
            .positions(has_values)
            .for_each(|index| is_filled[index % buffer_count] = true);
        for (offset, error) in std::mem::take(&mut self.deferred_errors) {
            let buffers = self.buffers.iter().skip(offset).step_by(buffer_count);
            let mut values = buffers.flat_map(|buffer| &buffer.values);
            // A read of positions follows one of values, which has made this check.
            if self.payload == CellPayload::Values
                && values.any(|&it| it != 0.0 && it != WITHDRAWN_VALUE)
            {
                return Err(error.into());
            }
            is_filled[offset] = false;
        }
        if !is_filled.contains(&true) {
            return Err(table.make_read_error("it has no values below its header").into());
        }
        let (filled, empty): (Vec<_>, Vec<_>) =
            layout.value_columns.iter().zip(&is_filled).partition(|it| *it.1);
        let naming = SeriesNaming::new(&self, filled.iter().map(|it| &it.0.name).unique().count());
        let description =
            describe_layout(layout, &naming, &empty.iter().map(|it| it.0.index).collect_vec());

        let in_filled_columns =
            (0..self.buffers.len()).filter(|index| is_filled[index % buffer_count]);
        let (indices, empty): (Vec<_>, Vec<_>) =
            in_filled_columns.partition(|&it| !self.buffers[it].values.is_empty());
        let mut texts = HashSet::default();
        let mut columns =
            indices.iter().map(|&it| naming.build_column(&self, it, &mut texts)).collect_vec();
        let releases: Vec<_> =
            indices.iter().map(|&index| self.get_release(index)).try_collect()?;
        let is_revised = releases.iter().any(Option::is_some);
        notes.extend(
            (!empty.is_empty()).then(|| format!("left out {} series without values", empty.len())),
        );
        let mut buffers =
            indices.iter().map(|&it| std::mem::take(&mut self.buffers[it])).collect_vec();

        let calendar = self.infer_calendar(&buffers)?;
        if !is_revised {
            self.check_keys(&columns, &buffers)?;
        }
        let finer_names = self.align_buffers(&calendar, &mut buffers, &mut columns)?;
        notes.extend(
            (!finer_names.is_empty())
                .then(|| format!("left out the more frequent {}", format_names(finer_names))),
        );
        notes.extend(calendar.mapping.list_notes());
        notes.extend(self.list_skipped_rows());
        let frequency = calendar.mapping.frequency;
        let pieces =
            columns.into_iter().zip(releases).filter(|(column, _)| !column.series.is_empty());
        let mut data = match is_revised {
            true => build_revised_dataset(table, frequency, pieces.collect(), &mut notes)?,
            false => {
                Dataset::new(frequency, pieces.map(|(column, _)| column).collect(), String::new())
            }
        };
        // Sorting makes the order of a long panel's predictors independent of the row order.
        if !naming.name_keys.is_empty() && !naming.member_keys.is_empty() {
            data.columns.sort_by(|a, b| a.name.cmp(&b.name));
        }
        let singletons = data.columns.iter().filter(|column| column.series.values().len() == 1);
        if (1..data.columns.len()).contains(&singletons.clone().count()) {
            notes.push(format!(
                "only one value of {}",
                format_names(singletons.map(describe_series))
            ));
        }
        let coarser = data.columns.iter().filter_map(|column| {
            Some(format!(
                "{} is {}",
                quote_cell(&column.name),
                find_coarser_frequency(&column.series, frequency)?
            ))
        });
        notes.extend(Some(format_names(coarser.unique())).filter(|note| !note.is_empty()));
        data.layout = [description].into_iter().chain(notes).join("; ");
        Ok(data)
    }

    /// Removes the numbers that `na_values` lists or, without that setting, conventional sentinels.
    fn remove_sentinels(&mut self) -> Option<String> {
        (self.payload == CellPayload::Values).then_some(())?;
        let min_length = self.get_min_job_length();
        let configured = self.table.options.list_missing_numbers();
        let remove_from = |buffer: &mut SeriesBuffer| {
            let sentinel = configured.is_none().then(|| find_sentinel(&buffer.values)).flatten();
            let is_missing =
                |value| sentinel == Some(value) || configured.iter().flatten().contains(&value);
            if sentinel.is_some()
                || (configured.is_some() && buffer.values.iter().any(|&it| is_missing(it)))
            {
                buffer.retain_values(|_, value| !is_missing(value));
            }
            sentinel
        };
        let sentinels: Vec<_> =
            self.buffers.par_iter_mut().with_min_len(min_length).filter_map(remove_from).collect();
        let names = format_names(sentinels.iter().map(f64::to_string).unique());
        (!sentinels.is_empty()).then(|| format!("{names} read as missing"))
    }

    /// Lists the date ids at which one of `buffers` has a value.
    fn list_used_dates(&self, buffers: &[SeriesBuffer]) -> Vec<DateId> {
        let mut is_used =
            vec![false; (self.date_texts.count_texts() * self.count_dates_per_row()) as usize];
        for run in buffers.iter().flat_map(SeriesBuffer::iter_date_runs) {
            is_used[run.start as usize..run.end as usize].fill(true);
        }
        (0..).zip(is_used).filter_map(|(id, is_used)| is_used.then_some(id)).collect()
    }

    /// Returns the date, or its invalid cells, and the position of its first occurrence.
    fn format_date(&self, date_id: DateId) -> (Cow<'_, str>, CellPosition) {
        let (dates, count) = (&self.layout.dates, self.count_dates_per_row());
        let (row_id, label_index) = (date_id / count, (date_id % count) as usize);
        let (text, line) = (self.date_texts.get_text(row_id), self.date_texts.get_line(row_id));
        let position = match &dates.header {
            None => CellPosition { line, column: dates.columns[0] },
            Some(header) if dates.is_across() => {
                self.layout.header.get_position(header.labels[label_index].0)
            }
            Some(header) => CellPosition { line, column: header.labels[label_index].0 },
        };
        (
            dates
                .format_date(text, label_index)
                .unwrap_or_else(|| format!("{text} (incomplete)").into()),
            position,
        )
    }

    /// Removes the values at dates of the other resolutions, such as the years among months.
    fn select_resolution(&mut self) -> Option<String> {
        let used_ids = self.list_used_dates(&self.buffers);
        let texts = used_ids.iter().map(|&id| self.format_date(id).0);
        let excluded = ExcludedDates::select_dates(texts, self.table.options.frequency);
        let note = excluded.describe_dates()?;
        let is_excluded = |&id: &DateId| excluded.contains(&self.format_date(id).0);
        let excluded_ids: HashSet<_> = used_ids.into_iter().filter(is_excluded).collect();
        for buffer in &mut self.buffers {
            buffer.retain_values(|date_id, _| !excluded_ids.contains(&date_id));
        }
        Some(note)
    }

    /// Dates without a value, such as empty weekend rows, affect the calendar only if the other
    /// dates are too few or too irregular to show it.
    fn infer_calendar(&self, buffers: &[SeriesBuffer]) -> Result<Calendar> {
        let used_ids = self.list_used_dates(buffers);
        let date_count = self.date_texts.count_texts() * self.count_dates_per_row();
        // One release revises scattered dates, which do not show the frequency.
        let sampled_buffers = match self.layout.release_columns.list_columns().is_empty() {
            true => buffers.iter().step_by(buffers.len().div_ceil(MAX_SAMPLED_SERIES)).collect(),
            false => Vec::new(),
        };
        let calendar = self.map_dates(&used_ids, &sampled_buffers);
        let is_established = |calendar: &Calendar| {
            let merges_dates = |buffer: &&SeriesBuffer| {
                calendar.mapping.merges_dates(calendar.iter_mapped_ids(buffer))
            };
            calendar.mapping.frequency.is_daily_or_finer()
                || (used_ids.len() >= MIN_DATES_WITH_VALUES
                    && !sampled_buffers.iter().any(merges_dates))
        };
        if used_ids.len() == date_count as usize
            || self.table.options.frequency.is_some()
            || calendar.as_ref().is_ok_and(is_established)
        {
            return calendar;
        }
        // A grid has cells for dates that do not exist, such as February 30.
        let is_valid = |id: &DateId| {
            let text = self.format_date(*id).0;
            used_ids.binary_search(id).is_ok() || is_date(&text) || is_numeric_time(&text)
        };
        self.map_dates(&(0..date_count).filter(is_valid).collect_vec(), &[]).or(calendar)
    }

    /// Maps the increasing `date_ids` to the calendar of `sampled_buffers` or, if there are none,
    /// to that of all those dates.
    fn map_dates(
        &self,
        date_ids: &[DateId],
        sampled_buffers: &[&SeriesBuffer],
    ) -> Result<Calendar> {
        let mut interner =
            DateInterner::with_conventions(self.table, self.layout.dates.conventions);
        let mut mapped_ids = vec![0; date_ids.last().map_or(0, |&id| id as usize + 1)];
        for &id in date_ids {
            let (text, position) = self.format_date(id);
            mapped_ids[id as usize] = interner.append_date(&text, position)?;
        }
        let list_ids = |buffer: &&SeriesBuffer| {
            buffer.iter_date_ids().map(|id| mapped_ids[id as usize]).collect()
        };
        let sampled_series: Vec<Vec<DateId>> = match sampled_buffers {
            [] => vec![(0..date_ids.len() as DateId).collect()],
            _ => sampled_buffers.iter().map(list_ids).collect(),
        };
        Ok(Calendar { mapping: interner.infer_calendar(&sampled_series)?, mapped_ids })
    }

    /// Moves each buffer's values to its column. Returns the series that are left empty because
    /// they are more frequent than the `frequency` setting.
    fn align_buffers(
        &self,
        calendar: &Calendar,
        buffers: &mut [SeriesBuffer],
        columns: &mut [Column],
    ) -> Result<Vec<String>, CollectionError> {
        let min_length = self.get_min_job_length();
        let (mapping, name) = (&calendar.mapping, &self.table.name);
        let spans: Vec<_> = buffers
            .par_iter()
            .with_min_len(min_length)
            .map(|it| mapping.compute_span(calendar.iter_mapped_ids(it)))
            .collect();
        let lengths = spans.iter().map(|&(_, length)| length as u64);
        let value_count = buffers.iter().map(|buffer| buffer.values.len() as u64).sum();
        let total_length = lengths.clone().sum();
        limits::SPAN.check_count(name, lengths.max().unwrap_or(0))?;
        limits::VALUES.check_count(name, total_length)?;
        limits::get_gap_limit(value_count)
            .check_count(name, total_length.saturating_sub(value_count))?;
        let align_buffer = |((buffer, column), &span): ((&mut SeriesBuffer, &mut Column), _)| {
            let cells = calendar.iter_mapped_ids(buffer).zip(buffer.values.iter().copied());
            let aligned = match mapping.build_series(span, cells) {
                Ok(series) => series,
                Err(duplicate) => return Some(duplicate),
            };
            // Another thread's allocator would not reuse the buffer's memory, so the series takes it.
            let mut values = std::mem::take(buffer).values;
            values.clear();
            values.reserve_exact(aligned.values().len());
            values.extend(aligned.values());
            values.shrink_to_fit();
            column.series = Series::new(aligned.start(), values);
            None
        };
        let duplicates: Vec<_> = buffers
            .par_iter_mut()
            .with_min_len(min_length)
            .zip(&mut *columns)
            .zip(&spans)
            .map(align_buffer)
            .collect();
        let may_select =
            self.table.options.frequency.is_some() && duplicates.iter().any(Option::is_none);
        let mut finer_names = Vec::new();
        for (index, duplicate) in duplicates.into_iter().enumerate() {
            let (Some(duplicate), buffer) = (duplicate, &buffers[index]) else { continue };
            let repeated_id = buffer.iter_date_ids().duplicates().next();
            if may_select && repeated_id.is_none() && 2 * buffer.values.len() >= 3 * spans[index].1
            {
                finer_names.push(describe_series(&columns[index]));
                continue;
            }
            let error = self.make_duplicate_error(&columns[index], mapping, duplicate);
            let Some(id) = repeated_id else { return Err(error) };
            let date_text = self.date_texts.get_text(id / self.count_dates_per_row()).into();
            return Err(CollectionError::RepeatedDate { date_text, otherwise: error.into() });
        }
        Ok(finer_names)
    }

    fn get_release(&self, index: usize) -> Result<Option<Release>> {
        let (layout, buffer_count) = (self.layout, self.count_buffers_per_group());
        let (columns, group_id) = (layout.release_columns, index / buffer_count);
        if let Some(date) = layout.value_columns[index % buffer_count].release_date {
            return Ok(Some(Release::Snapshot(date)));
        } else if columns.start.is_none() && columns.end.is_none() {
            return Ok(None);
        }
        let get_cell = |column| {
            let mut cells = self.key_text_columns.iter().zip(self.iter_group_cells(group_id));
            cells.find(|it| *it.0 == column).map_or("", |(_, cell)| cell)
        };
        let parse_start = |column| {
            let position = CellPosition { line: self.groups.get_line(group_id as u32), column };
            parse_release_date(get_cell(column))
                .ok_or_else(|| self.table.make_date_error(position, get_cell(column)))
        };
        let end = columns.end.and_then(|column| parse_release_date(get_cell(column)));
        Ok(Some(Release::Revision { start: columns.start.map(parse_start).transpose()?, end }))
    }

    fn list_skipped_rows(&self) -> impl Iterator<Item = String> {
        let summaries = match self.summary_row_count {
            0 => None,
            1 => Some("left out 1 summary row".into()),
            count => Some(format!("left out {count} summary rows")),
        };
        let tables =
            self.layout.end_line.map(|line| format!("left out the tables from line {line}"));
        summaries.into_iter().chain(tables)
    }

    /// Rejects a single `us` or empty key among the rows of `US`, which would silently create a gap,
    /// and a key that gives every row a series of its own.
    fn check_keys(
        &self,
        columns: &[Column],
        buffers: &[SeriesBuffer],
    ) -> Result<(), CollectionError> {
        let fold_name = |column: &Column| {
            describe_series(column)
                .to_lowercase()
                .replace(|c: char| !c.is_alphanumeric() && c != '/', "")
        };
        let (singletons, others): (Vec<_>, Vec<_>) =
            columns.iter().zip(buffers).partition(|it| it.1.values.len() == 1);
        if singletons.is_empty() {
            return Ok(());
        } else if others.is_empty()
            && !self.layout.keys.is_empty()
            && self.date_texts.count_texts() > 2
        {
            let keys = self
                .layout
                .keys
                .iter()
                .map(|key| quote_cell(self.layout.header.get_cell(key.index)));
            let cause = format!("each value of {} occurs in only one row", format_names(keys));
            let help = "set `id` under [data] to the columns that identify a series";
            return Err(self.table.make_read_error(cause).with_help(help).into());
        }
        let is_key = |name: &str| {
            self.layout.keys.iter().any(|it| self.layout.header.get_cell(it.index) == name)
        };
        for (column, buffer) in singletons.iter().filter(|_| !others.is_empty()) {
            if let Some((name, _)) =
                column.attributes.iter().find(|it| it.1.is_empty() && is_key(&it.0))
            {
                let message = format!("the row's {} is missing", quote_cell(name));
                let help = "set it in every row, and remove rows such as totals";
                return Err(self.make_error(buffer.values[0], message, help));
            }
        }
        let singletons: HashMap<_, _> =
            singletons.into_iter().map(|it| (fold_name(it.0), it)).collect();
        for (column, _) in others {
            if let Some((misspelled, buffer)) = singletons.get(&fold_name(column)) {
                let [actual, expected] = [misspelled, column].map(describe_series);
                let message = format!("{actual} occurs only here, and looks like {expected}");
                let help = "use one spelling of the name throughout";
                return Err(self.make_error(buffer.values[0], message, help));
            }
        }
        Ok(())
    }

    #[cold]
    fn make_duplicate_error(
        &self,
        column: &Column,
        mapping: &DateMapping,
        DuplicateValue { period, first, second }: DuplicateValue,
    ) -> CollectionError {
        let (name, date) = (describe_series(column), mapping.frequency.format_period(period));
        let position = self.table.describe_position(CellPayload::decode_position(first));
        self.make_error(
            second,
            format!("{name} has a second value for {date}; the first is in {position}"),
            "keep one value for each period; or under [data], list the columns that identify a \
             series in `id`, or those that form the date in `date`",
        )
    }

    fn make_error(&self, encoded_cell: f64, message: String, help: &str) -> CollectionError {
        match self.payload {
            CellPayload::Values => CollectionError::NeedsPositions,
            CellPayload::Positions => {
                let position = CellPayload::decode_position(encoded_cell);
                self.table.make_cell_error(position, message).with_help(help).into()
            }
        }
    }
}
