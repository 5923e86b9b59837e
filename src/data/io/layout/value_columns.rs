//! Detects the columns that contain values.

use itertools::Itertools;

use super::column_names::{is_code_name, is_flag_name, is_key_name, resembles_date};
use super::sample::{ColumnProfile, RowGroups, TableSample};
use crate::Result;
use crate::data::io::parsing::numbers::parse_integer;
use crate::data::io::source::{SourceRow, quote_cell};

const DATE_PART_NAMES: [&str; 5] = ["year", "quarter", "month", "day", "week"];
const COUNTER_NAMES: [&str; 13] = [
    "",
    "index",
    "row",
    "rownames",
    "row_nr",
    "row_number",
    "rownum",
    "no",
    "no.",
    "nr",
    "#",
    "obs",
    "level_0",
];
/// Numbers that describe a series or its publication, if they are constant within the series.
const METADATA_NAMES: [&str; 9] = [
    "decimals",
    "unit_mult",
    "base_per",
    "coordinate",
    "latitude",
    "longitude",
    "elevation",
    "powercode",
    "multiplier",
];

#[derive(Default)]
pub(super) struct ColumnSelection {
    pub(super) values: Vec<usize>,
    /// The columns of `values` that have no number other than 0 in the sample, and may turn
    /// out to be text.
    pub(super) unconfirmed: Vec<usize>,
    /// The columns with content that are not read, which the layout's description lists.
    pub(super) ignored: Vec<usize>,
}

pub(super) fn is_date_part_name(name: &str) -> bool {
    DATE_PART_NAMES.contains(&name)
}

/// Selects among the columns other than `key_columns` and `release_columns`.
pub(super) fn find_value_columns(
    sample: &TableSample<'_>,
    key_columns: &[usize],
    release_columns: &[usize],
) -> Result<ColumnSelection> {
    let TableSample { table, header, .. } = sample;
    let is_free = |it: &&ColumnProfile| {
        !key_columns.contains(&it.index) && !release_columns.contains(&it.index)
    };
    let columns = sample.columns.iter().filter(is_free).collect_vec();
    if let Some(dates) = &sample.dates.header {
        return select_dated_columns(
            sample,
            dates.labels.iter().map(|it| it.0).collect(),
            &columns,
        );
    }
    let configured = sample.find_configured_columns(table.options.value.as_ref())?;
    if !configured.is_empty() {
        let values = configured.into_iter().unique().collect();
        return Ok(ColumnSelection { values, ..ColumnSelection::default() });
    }
    let series = RowGroups::new(sample.get_head_rows(), key_columns.iter().copied());
    let has_name = |name: &str| columns.iter().any(|it| it.name == name && !it.is_text());
    let (has_observation_column, has_value_column) = (has_name("obs_value"), has_name("value"));
    let is_metadata = |column: &ColumnProfile| {
        let has_long_series = !key_columns.is_empty() && 3 * series.count <= sample.head_count;
        let is_beside_value = has_value_column && has_long_series && column.name != "value";
        (is_beside_value || METADATA_NAMES.contains(&&*column.name))
            && series.determines(column.index)
    };
    let is_value = |column: &&ColumnProfile| match has_observation_column {
        true => column.name == "obs_value",
        false => may_hold_values(sample, column) && !is_metadata(column),
    };
    let (mut values, mut ignored): (Vec<_>, Vec<_>) = columns.iter().copied().partition(is_value);
    if values.iter().all(|column| column.number_count == 0) {
        // The last numeric column is read whatever it resembles. If there is none, reading the
        // text columns reports their first invalid number.
        let numeric = ignored.iter().rposition(|column| {
            column.number_count > 0
                && !column.is_text()
                && !column.name.is_empty()
                && !is_date_part_name(&column.name)
                && !is_code_name(&column.name)
        });
        match numeric.filter(|_| sample.is_complete || values.is_empty()) {
            Some(position) => values.push(ignored.remove(position)),
            None if values.is_empty() => values.extend(ignored.extract_if(.., |it| it.is_text())),
            None => {}
        }
    }
    if let Some(column) = values.iter().find(|it| it.name.is_empty()).filter(|_| values.len() > 1) {
        return Err(table
            .make_cell_error(header.get_position(column.index), "a column of values has no name")
            .with_help("name the column, or list the other columns in `value` under [data]"));
    }
    if let Some(column) = values.iter().duplicates_by(|it| header.get_cell(it.index)).next() {
        let message =
            format!("duplicate column name {}", quote_cell(header.get_cell(column.index)));
        return Err(table.make_cell_error(header.get_position(column.index), message).with_help(
            "give each column a unique name; or if this row is not the header, \
             set `header` under [data] to the header's line number",
        ));
    }
    // A column of categories can have 0 for none of them.
    let unconfirmed = values.iter().filter(|column| match column.number_count {
        0 => column.text_count == 0,
        _ => {
            values.len() > 1
                && sample.iter_cells(column.index).filter(|&it| it == "0").count()
                    == column.number_count
        }
    });
    let is_listed = |it: &&&ColumnProfile| it.has_content && (it.index > 0 || !it.name.is_empty());
    Ok(ColumnSelection {
        unconfirmed: unconfirmed.map(|column| column.index).collect(),
        values: values.iter().map(|column| column.index).collect(),
        ignored: ignored.iter().filter(is_listed).map(|column| column.index).collect(),
    })
}

fn may_hold_values(sample: &TableSample<'_>, column: &ColumnProfile) -> bool {
    let ColumnProfile { index, ref name, number_count, has_fraction, .. } = *column;
    let is_partition = index + sample.table.count_partition_columns() >= sample.header.cells.len();
    // An unnamed column with few numbers holds someone's side calculations.
    let is_stray = name.is_empty() && (index == 0 || 2 * number_count <= sample.rows.len());
    let is_flag = is_flag_name(name) && (number_count == 0 || name.contains("footnote"));
    let is_code = !has_fraction
        && (is_code_name(name) || (is_key_name(name) && sample.iter_cells(index).all_equal()));
    !(column.is_text()
        || is_partition
        || is_stray
        || is_flag
        || is_code
        || is_date_part_name(name)
        || name.starts_with("realtime_")
        || is_row_counter(sample, column)
        || is_decimal_year(sample, column))
}

/// Whether the column numbers the rows, as the index that R, pandas or Polars writes does.
pub(super) fn is_row_counter(sample: &TableSample<'_>, column: &ColumnProfile) -> bool {
    let name = column.name.as_str();
    if name.starts_with("unnamed:") || name.starts_with("__index_level_") {
        return !column.has_fraction;
    }
    let cells = sample.get_head_rows().iter().map(|row| parse_integer(row.get_cell(column.index)));
    let Some(numbers) = cells.collect::<Option<Vec<_>>>() else { return false };
    let precedes_dates = sample.dates.columns.iter().all(|&date| column.index < date);
    let is_consecutive = numbers.array_windows().all(|[a, b]| a.checked_add(1) == Some(*b));
    let counts_from_start = numbers.len() >= 3 && is_consecutive && (0..=1).contains(&numbers[0]);
    if COUNTER_NAMES.contains(&name) {
        return counts_from_start || (precedes_dates && numbers.iter().all_unique());
    }
    // Elsewhere in a table of one series, such a column can be a trend that serves as a predictor.
    let has_repeated_dates =
        || !RowGroups::new(sample.get_head_rows(), sample.dates.columns.clone()).is_discrete();
    counts_from_start && (precedes_dates || (name != "y" && has_repeated_dates()))
}

/// Whether the column repeats each row's date as a year with a fraction.
fn is_decimal_year(sample: &TableSample<'_>, column: &ColumnProfile) -> bool {
    let repeats_date = |row: &&SourceRow| {
        let Some(day) = sample.dates.get_first_day(row) else { return false };
        let time = f64::from(day.year()) + f64::from(day.day_of_year()) / 366.0;
        let value = row.get_cell(column.index).parse::<f64>();
        value.is_ok_and(|value| (-0.01..0.26).contains(&(value - time)))
    };
    // A date such as `1871.1` is October only in the context of its column, so some rows differ.
    let mut exceptions = sample.get_head_rows().iter().take(24).filter(|row| !repeats_date(row));
    column.has_fraction
        && sample.head_count >= 3
        && exceptions.nth(sample.head_count.min(24) / 3).is_none()
}

/// Takes `values`, whose names are dates or parts of dates, and fails if one of `other_columns`
/// appears to have a mistyped date as its name.
fn select_dated_columns(
    sample: &TableSample<'_>,
    values: Vec<usize>,
    other_columns: &[&ColumnProfile],
) -> Result<ColumnSelection> {
    let TableSample { table, header, .. } = sample;
    let is_mistyped_date = |column: &&&ColumnProfile| {
        let is_among_dates = (values[0]..values[values.len() - 1]).contains(&column.index);
        let is_date = match sample.dates.is_across() {
            true => resembles_date(&column.name) && (is_among_dates || !column.name.is_empty()),
            // A grid that lacks a month has that month under another name.
            false => is_among_dates && (5..12).contains(&values.len()),
        };
        is_date && column.number_count > 0 && !column.is_text()
    };
    if let Some(column) = other_columns.iter().find(is_mistyped_date) {
        let (position, name) = (header.get_position(column.index), header.get_cell(column.index));
        return Err(table.make_date_error(position, name));
    }
    let ignored = other_columns.iter().filter(|it| it.has_content && !it.name.is_empty());
    let ignored = ignored.map(|column| column.index).collect();
    Ok(ColumnSelection { values, unconfirmed: Vec::new(), ignored })
}
