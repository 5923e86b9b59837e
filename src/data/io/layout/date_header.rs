//! Recognises a header that contains dates, below which each row is a series.

use itertools::Itertools;

use super::column_names::{normalise_name, rank_date_name};
use super::date_layout::strip_date_flag;
use crate::data::io::parsing::date_parts::{DatePart, parse_period_label, parse_year};
use crate::data::io::parsing::dates::{is_date, is_numeric_time};
use crate::data::io::parsing::numbers::{is_number, is_text};
use crate::data::io::source::SourceRow;

/// Only this many rows can precede a header of dates.
const MAX_SEARCHED_ROWS: usize = 100;
/// Fewer numbered columns are more likely to be variables than times.
const MIN_NUMBERED_COLUMNS: usize = 8;
/// The prefixes of numbered times, as in M4's `V2` and M5's `d_1`.
const TIME_PREFIXES: [&str; 9] = ["", "v", "d", "t", "f", "day", "week", "month", "period"];
/// The prefixes that R, the FAO and the IMF put before a date to make it a valid name.
const DATE_PREFIXES: [&str; 5] = ["X", "x", "Y", "y", "F"];

pub(super) struct DateHeader {
    pub(super) row_index: usize,
    /// The index and date of each column that has one.
    pub(super) dates: Vec<(usize, String)>,
    /// Whether the cells could as well be the names of series.
    pub(super) is_ambiguous: bool,
}

/// Returns the header with the most dates among the first `row_count` of `rows`.
pub(super) fn find_date_header(rows: &[SourceRow], row_count: usize) -> Option<DateHeader> {
    let parse_row = |row_index: usize| {
        let (row, next_row) = (&rows[row_index], rows.get(row_index + 1)?);
        let make_header = |is_ambiguous| move |dates| DateHeader { row_index, dates, is_ambiguous };
        let parse_plain = |cell| Some(strip_date_flag(cell)).filter(|date| is_date(date));
        let parse_prefixed = |cell| strip_date_prefix(cell).filter(|date| is_date(date));
        (parse_years_above_periods(row, next_row).map(make_header(false)))
            .or_else(|| parse_dates(row, next_row, parse_plain).map(make_header(false)))
            .or_else(|| parse_dates(row, next_row, parse_prefixed).map(make_header(true)))
            .or_else(|| {
                parse_numbered_times(&rows[..row_index], row, next_row).map(make_header(true))
            })
    };
    let headers = (0..row_count.min(MAX_SEARCHED_ROWS)).filter_map(parse_row);
    headers.rev().max_by_key(|header| header.dates.len())
}

fn strip_date_prefix(cell: &str) -> Option<&str> {
    DATE_PREFIXES
        .iter()
        .find_map(|prefix| cell.strip_prefix(prefix))
        .map(|it| it.trim_start_matches('_'))
}

/// Joins a row of years, which may be merged cells, with a row of quarters or months below it.
fn parse_years_above_periods(
    row: &SourceRow,
    next_row: &SourceRow,
) -> Option<Vec<(usize, String)>> {
    let (mut year, mut dates) = (None, Vec::new());
    for (column, label) in next_row.iter_cells().enumerate() {
        if !row.get_cell(column).is_empty() {
            year = parse_year(row.get_cell(column));
        }
        if let Some((year, (unit, _))) = year.and_then(|it| Some((it, parse_period_label(label)?)))
        {
            let mut date = year.to_string();
            DatePart::Period(unit).append_to(&mut date, label)?;
            dates.push((column, date));
        }
    }
    (dates.len() >= 2 && dates.iter().map(|(_, date)| date).all_unique()).then_some(dates)
}

fn parse_dates<'a>(
    row: &'a SourceRow,
    next_row: &SourceRow,
    parse_date: impl Fn(&'a str) -> Option<&'a str>,
) -> Option<Vec<(usize, String)>> {
    let mut dates = Vec::new();
    for (column, cell) in row.iter_cells().enumerate() {
        match parse_date(cell) {
            Some(date) => dates.push((column, date.to_owned())),
            None if is_number(cell) => return None,
            None => {}
        }
    }
    // A row of values can look like years, but they are not in order.
    let numbers: Option<Vec<f64>> = dates.iter().map(|(_, date)| date.parse().ok()).collect();
    let has_date_steps = |numbers: Vec<f64>| {
        let steps = numbers.array_windows().map(|[a, b]| (b - a).abs()).collect_vec();
        is_monotonic(&numbers)
            && (steps.iter().any(|&step| step <= 1.0)
                || (steps.len() >= 2 && steps.array_windows().any(|[a, b]| a == b)))
    };
    let text_count = dates.iter().filter(|(column, _)| is_text(next_row.get_cell(*column))).count();
    let distinct_count = dates.iter().map(|(_, date)| date).unique().count();
    let is_header = distinct_count >= 2
        && 2 * distinct_count > dates.len()
        && 2 * text_count < dates.len()
        && numbers.is_none_or(has_date_steps);
    is_header.then_some(dates)
}

/// Parses names such as `d_1` or `20141`, which follow a column of series names.
fn parse_numbered_times(
    rows_above: &[SourceRow],
    row: &SourceRow,
    next_row: &SourceRow,
) -> Option<Vec<(usize, String)>> {
    let key_count = 1 + next_row.iter_cells().positions(is_text).last()?;
    let is_date_name = |name| rank_date_name(&normalise_name(name)).is_some();
    if row.iter_cells().take(key_count).any(is_date_name) {
        return None;
    }
    let parse_name = |(column, name): (usize, &str)| {
        let (prefix, time) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let prefix = prefix.trim_end_matches([' ', '_']).to_lowercase();
        let is_time = TIME_PREFIXES.contains(&&*prefix) && (is_numeric_time(time) || is_date(time));
        is_time.then(|| (column, time.to_owned()))
    };
    let names = row.iter_cells().enumerate().skip(key_count).filter(|(_, name)| !name.is_empty());
    let times: Vec<_> = names.map(parse_name).collect::<Option<_>>()?;
    let numbers: Vec<f64> =
        times.iter().map(|(_, time)| time.parse().ok()).collect::<Option<_>>()?;
    let is_narrower = |above: &SourceRow| {
        above.iter_cells().filter(|cell| !cell.is_empty()).count() < times.len()
    };
    let is_header = times.len() >= MIN_NUMBERED_COLUMNS
        && is_monotonic(&numbers)
        && rows_above.iter().all(is_narrower);
    is_header.then_some(times)
}

fn is_monotonic(numbers: &[f64]) -> bool {
    numbers.is_sorted_by(|a, b| a < b) || numbers.is_sorted_by(|a, b| a > b)
}
