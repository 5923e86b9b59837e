//! The cells of a table that contain its dates.

use std::borrow::Cow;

use itertools::Itertools;
use jiff::civil::Date;

use crate::data::io::parsing::date_parts::DatePart;
use crate::data::io::parsing::dates::{ParsedDate, is_date, is_numeric_time, is_week_number};
use crate::data::io::parsing::numbers::strip_status_flag;
use crate::data::io::source::SourceRow;

/// Separates the cells of a row that are stored as one text.
pub(crate) const CELL_SEPARATOR: char = '\u{1f}';

/// A date is assembled from cells of the value's row, from its column's header, or from both.
#[derive(Clone, Default)]
pub(crate) struct DateLayout {
    pub(crate) columns: Vec<usize>,
    /// The meaning of each of `columns`, in ascending order.
    pub(super) parts: Vec<DatePart>,
    pub(crate) header: Option<HeaderDates>,
    /// Whether numbers such as `1` or `2020.25` are valid times.
    pub(super) is_numeric: bool,
    pub(crate) conventions: DateConventions,
}

/// What the columns of a date imply beyond the text that they are joined into.
#[derive(Clone, Copy, Default)]
pub(crate) struct DateConventions {
    pub(crate) year: YearConvention,
    pub(crate) time: TimeConvention,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum YearConvention {
    /// The year is part of a whole date.
    #[default]
    Calendar,
    /// The year has its own cell, and may be fiscal.
    Separate,
    /// A label such as `2015-16` beside the name of a month.
    Fiscal,
}

#[derive(Clone, Copy, Default)]
pub(crate) enum TimeConvention {
    #[default]
    Clock,
    /// Hours from 1. They count elapsed time if a day has 25 of them.
    NumberedHours,
    /// Intervals from 1, which count elapsed time.
    NumberedIntervals,
}

#[derive(Clone)]
pub(crate) struct HeaderDates {
    pub(super) part: DatePart,
    /// The index and label of each column of values.
    pub(crate) labels: Vec<(usize, String)>,
}

impl DateLayout {
    pub(super) fn push_column(&mut self, column: usize, part: DatePart) {
        self.columns.push(column);
        self.parts.push(part);
        let DateConventions { year, time } = &mut self.conventions;
        match part {
            DatePart::Period(_) | DatePart::DayOfYear => *year = YearConvention::Separate,
            DatePart::Time { one_based: true } => *time = TimeConvention::NumberedHours,
            DatePart::Interval { .. } => *time = TimeConvention::NumberedIntervals,
            _ => {}
        }
    }

    /// Whether the header contains whole dates or years.
    pub(crate) fn is_across(&self) -> bool {
        self.header.as_ref().is_some_and(|header| header.part == DatePart::Base)
    }

    /// Returns the date cells of `row` as one text.
    pub(crate) fn get_row_text<'a>(&self, row: &'a SourceRow) -> Cow<'a, str> {
        match self.columns[..] {
            [column] => row.get_cell(column).into(),
            _ => {
                let mut text = String::new();
                join_cells(&self.columns, |column| row.get_cell(column), &mut text);
                text.into()
            }
        }
    }

    /// Whether the date cells `row_text` are valid, whatever the header adds to them.
    pub(crate) fn is_valid_row(&self, row_text: &str) -> bool {
        match self.is_across() {
            true => self.join_parts(row_text, Some((DatePart::Base, "2000"))).is_some(),
            false => self.join_parts(row_text, None).is_some_and(|date| {
                (self.is_numeric && is_numeric_time(&date))
                    || is_date(&date)
                    || is_week_number(&date)
            }),
        }
    }

    /// Returns the date of a value from its row's date cells and the index of its header label.
    pub(crate) fn format_date<'a>(
        &self,
        row_text: &'a str,
        label_index: usize,
    ) -> Option<Cow<'a, str>> {
        let label = self.header.as_ref().map(|it| (it.part, it.labels[label_index].1.as_str()));
        self.join_parts(row_text, label)
    }

    /// Returns the first day of the date in `row`, without its header label.
    pub(super) fn get_first_day(&self, row: &SourceRow) -> Option<Date> {
        Some(parse_any_order(&self.join_parts(&self.get_row_text(row), None)?)?.first_day)
    }

    fn join_parts<'a>(
        &self,
        row_text: &'a str,
        label: Option<(DatePart, &str)>,
    ) -> Option<Cow<'a, str>> {
        if self.parts.len() == 1 && label.is_none() {
            return Some(strip_date_flag(row_text).into());
        }
        let cells = self.parts.iter().copied().zip(row_text.split(CELL_SEPARATOR));
        let mut date = String::new();
        for (part, cell) in cells.merge(label) {
            part.append_to(&mut date, cell)?;
        }
        Some(date.into())
    }
}

/// Replaces `text` by the cells of `columns`, separated by [`CELL_SEPARATOR`].
#[inline]
pub(crate) fn join_cells<'a>(
    columns: &[usize],
    get_cell: impl Fn(usize) -> &'a str,
    text: &mut String,
) {
    text.clear();
    for (index, &column) in columns.iter().enumerate() {
        if index > 0 {
            text.push(CELL_SEPARATOR);
        }
        text.push_str(get_cell(column));
    }
}

/// Removes a flag such as `(p)` from a date.
pub(super) fn strip_date_flag(text: &str) -> &str {
    strip_status_flag(text).filter(|date| !is_date(text) && is_date(date)).unwrap_or(text)
}

/// Parses a date whose order of day and month does not matter.
pub(crate) fn parse_any_order(text: &str) -> Option<ParsedDate> {
    ParsedDate::parse(text, false).or_else(|| ParsedDate::parse(text, true))
}
