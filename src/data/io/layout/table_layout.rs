//! The detected layout of a table.

use std::ops::ControlFlow;

use itertools::Itertools;
use jiff::civil::Date;

use super::column_names::{is_annotation_row, is_transform_row, normalise_name, resembles_date};
use super::date_layout::DateLayout;
use super::header::{DateAxis, TableHeader, find_header, insert_row_number_name};
use super::key_columns::{KeyColumn, detect_attributes, detect_keys};
use super::merged_cells::{MergedCellFiller, detect_merged_columns};
use super::releases::{ReleaseColumns, parse_vintage_names};
use super::sample::{RowGroups, TableSample};
use super::split_dates::detect_date_layout;
use super::value_columns::{ColumnSelection, find_value_columns};
use crate::data::Transform;
use crate::data::io::formats::TableHead;
use crate::data::io::parsing::dates::is_date;
use crate::data::io::parsing::numbers::is_number;
use crate::data::io::source::{
    RowVisitor, SourceFormat, SourceRow, SourceTable, is_unreadable_number, quote_cell,
};
use crate::{Error, Result};

/// The labels of rows that summarise the dated ones start with one of these words.
const SUMMARY_WORDS: [&str; 16] = [
    "total",
    "totals",
    "subtotal",
    "grand",
    "sum",
    "summe",
    "gesamt",
    "insgesamt",
    "average",
    "avg",
    "mean",
    "median",
    "min",
    "minimum",
    "max",
    "maximum",
];

pub(crate) struct TableLayout {
    /// The name of each column.
    pub(crate) header: SourceRow,
    /// The rows of the header as they are stored, which a table can repeat.
    header_rows: Vec<SourceRow>,
    /// The line of the first row with values.
    pub(crate) data_line: u64,
    /// The line on which a second table starts, if that is left out.
    pub(crate) end_line: Option<u64>,
    pub(crate) merged_columns: Vec<usize>,
    pub(crate) dates: DateLayout,
    pub(crate) keys: Vec<KeyColumn>,
    /// The text columns that are constant within each sampled series.
    pub(crate) attribute_columns: Vec<usize>,
    pub(crate) release_columns: ReleaseColumns,
    pub(crate) value_columns: Vec<ValueColumn>,
    /// The columns with content that are not read.
    pub(crate) ignored_columns: Vec<usize>,
    /// `FRED-MD` or `FRED-QD`, if the table has a row of transformation codes.
    pub(crate) database_name: Option<&'static str>,
    /// Whether the sample looks like time series rather than a list that mentions dates.
    pub(crate) has_time_series: bool,
}

pub(crate) struct ValueColumn {
    pub(crate) index: usize,
    /// The name of the variable, without the date of a vintage.
    pub(crate) name: String,
    pub(crate) release_date: Option<Date>,
    pub(crate) transform: Option<Transform>,
    /// Whether the sample shows that the column is numeric, so that any text in it is an error.
    pub(crate) is_confirmed: bool,
}

/// Why a row has no observations.
#[derive(PartialEq)]
pub(crate) enum SkippedRow {
    /// A title, a note or a metadata row.
    Text,
    RepeatedHeader,
    /// A total or an average.
    Summary,
}

impl TableLayout {
    /// Detects the layout from the first rows of `table`, and from `added_rows` of its remainder.
    pub(crate) fn detect_layout(table: &SourceTable<'_>, added_rows: &[SourceRow]) -> Result<Self> {
        let TableHead { mut rows, is_complete } = table.read_head()?;
        insert_row_number_name(&mut rows);
        Self::detect_from_rows(table, &mut rows, added_rows, is_complete).or_else(|error| {
            // An unreadable cell can hide the dates or the header, and so is the likelier cause.
            for row in &rows {
                for (column, cell) in row.iter_cells().enumerate() {
                    table.check_readable(row.get_position(column), cell)?;
                }
            }
            Err(error)
        })
    }

    /// Counts the distinct dates in the first rows of `table`, whether or not its layout is valid.
    pub(crate) fn count_dates(table: &SourceTable<'_>) -> usize {
        let rows = table.read_head().map(|head| head.rows).unwrap_or_default();
        match find_header(table, &rows).map(|header| header.axis) {
            Ok(DateAxis::Column(found)) => {
                let dates = rows.iter().map(|row| row.get_cell(found.column));
                dates.filter(|cell| is_date(cell)).unique().count()
            }
            Ok(DateAxis::Header(dates)) => dates.len(),
            Err(_) => 0,
        }
    }

    /// Whether the first row of `table` is its whole header.
    pub(crate) fn starts_with_header(table: &SourceTable<'_>) -> bool {
        let rows = table.read_head().map(|head| head.rows).unwrap_or_default();
        find_header(table, &rows)
            .is_ok_and(|header| matches!(&header.rows[..], [row] if row.line == rows[0].line))
    }

    fn detect_from_rows(
        table: &SourceTable<'_>,
        rows: &mut [SourceRow],
        added_rows: &[SourceRow],
        is_complete: bool,
    ) -> Result<Self> {
        let TableHeader { names: header, rows: header_rows, data_line, axis } =
            find_header(table, rows)?;
        let data_index = rows.partition_point(|row| row.line < data_line);
        let merged_columns = match table.format {
            SourceFormat::Arrow => Vec::new(),
            _ => detect_merged_columns(&rows[data_index..]),
        };
        if !merged_columns.is_empty() {
            let mut filler = MergedCellFiller::new(&merged_columns);
            rows[data_index..].iter_mut().for_each(|row| *row = filler.fill_row(row));
        }
        let body = &rows[rows.partition_point(|row| row.line <= header.line)..];
        let dates = detect_date_layout(table, &header, body, &axis)?;
        let is_data_row = |row: &&SourceRow| match &axis {
            DateAxis::Column(_) => dates.is_valid_row(&dates.get_row_text(row)),
            DateAxis::Header(labels) => {
                labels.iter().any(|(column, _)| holds_value(row.get_cell(*column)))
                    && !row.has_same_cells(&header)
                    && dates.is_valid_row(&dates.get_row_text(row))
            }
        };
        let head_rows = body.iter().filter(is_data_row).collect_vec();
        let date_column = dates.columns.first().copied().filter(|_| !dates.is_across());
        if head_rows.is_empty()
            && let (Some(column), Some(last_row)) = (date_column, body.last())
        {
            let row = body.iter().find(|row| !is_annotation_row(row, column)).unwrap_or(last_row);
            return Err(make_row_date_error(table, &dates, row));
        }
        let last_line = rows.last().map_or(0, |row| row.line);
        let added_rows = added_rows.iter().filter(|row| row.line > last_line).filter(is_data_row);
        let sample = TableSample::new(
            table,
            &header,
            &dates,
            [head_rows, added_rows.collect()],
            is_complete,
        );

        let release_columns = ReleaseColumns::detect_columns(&sample);
        let release_indices = release_columns.list_columns();
        let keys = detect_keys(&sample, &release_indices)?;
        let key_indices = keys.iter().map(|key| key.index).collect_vec();
        let selection = find_value_columns(&sample, &key_indices, &release_indices)?;
        let transform_row = date_column
            .and_then(|column| body.iter().take(3).find(|row| is_transform_row(row, column)));
        let is_quarterly = || normalise_name(body[0].get_cell(0)) == "factors";
        Ok(Self {
            value_columns: build_value_columns(&sample, &selection, transform_row)?,
            ignored_columns: selection.ignored,
            attribute_columns: detect_attributes(&sample, &keys),
            database_name: transform_row
                .map(|_| if is_quarterly() { "FRED-QD" } else { "FRED-MD" }),
            has_time_series: has_time_series(&sample, &key_indices),
            end_line: None,
            header,
            header_rows,
            data_line,
            merged_columns,
            dates,
            keys,
            release_columns,
        })
    }

    /// Calls `visit` with each row below the header, with its merged cells filled.
    pub(crate) fn scan_body(&self, table: &SourceTable<'_>, visit: RowVisitor<'_>) -> Result<()> {
        let mut filler = MergedCellFiller::new(&self.merged_columns);
        table.scan_rows(&mut |row| match row.line {
            line if line <= self.header.line => Ok(ControlFlow::Continue(())),
            line if self.end_line.is_some_and(|end_line| line >= end_line) => {
                Ok(ControlFlow::Break(()))
            }
            line if line < self.data_line || self.merged_columns.is_empty() => visit(row),
            _ => visit(&filler.fill_row(row)),
        })
    }

    /// Classifies a row below the header. Returns `None` if it has values that need a date.
    pub(crate) fn classify_row(&self, row: &SourceRow) -> Option<SkippedRow> {
        if self.header_rows.iter().any(|header_row| row.has_same_cells(header_row)) {
            return Some(SkippedRow::RepeatedHeader);
        }
        let has_values = self.value_columns.iter().any(|it| holds_value(row.get_cell(it.index)));
        let Some(&date_column) = self.dates.columns.first().filter(|_| has_values) else {
            return (!has_values).then_some(SkippedRow::Text);
        };
        let is_metadata = row.line < self.data_line && !resembles_date(row.get_cell(date_column));
        if is_metadata || is_annotation_row(row, date_column) {
            return Some(SkippedRow::Text);
        }
        let is_summary_label = |cell: &str| {
            let mut words = cell.split(|c: char| !c.is_alphabetic());
            words.any(|word| SUMMARY_WORDS.contains(&&*word.to_lowercase()))
        };
        // A key such as `Total` labels a row only if the date is empty.
        let is_undated = row.get_cell(date_column).is_empty();
        let is_summary = (is_undated && row.iter_cells().any(is_summary_label))
            || self.dates.columns.iter().any(|&column| is_summary_label(row.get_cell(column)));
        (is_summary && !self.dates.is_valid_row(&self.dates.get_row_text(row)))
            .then_some(SkippedRow::Summary)
    }

    /// Builds the error for a row that has values, but no valid date.
    pub(crate) fn make_date_error(&self, table: &SourceTable<'_>, row: &SourceRow) -> Error {
        make_row_date_error(table, &self.dates, row)
    }
}

fn make_row_date_error(table: &SourceTable<'_>, dates: &DateLayout, row: &SourceRow) -> Error {
    let text = dates.columns.iter().map(|&column| row.get_cell(column)).join(" ");
    table.make_date_error(row.get_position(dates.columns[0]), text.trim())
}

fn holds_value(cell: &str) -> bool {
    is_number(cell) || is_unreadable_number(cell)
}

fn has_time_series(sample: &TableSample<'_>, key_columns: &[usize]) -> bool {
    let series = RowGroups::new(sample.get_head_rows(), key_columns.iter().copied());
    let observations =
        sample.dates.columns.iter().fold(series.clone(), |it, &date| it.split_by(date));
    match sample.dates.header {
        Some(_) => sample.head_count > 0,
        None => {
            3 * series.count <= observations.count && 2 * observations.count > sample.head_count
        }
    }
}

fn build_value_columns(
    sample: &TableSample<'_>,
    selection: &ColumnSelection,
    transform_row: Option<&SourceRow>,
) -> Result<Vec<ValueColumn>> {
    let TableSample { table, header, dates, .. } = sample;
    let may_have_vintages = dates.header.is_none() && table.options.value.is_none();
    let vintages =
        may_have_vintages.then(|| parse_vintage_names(sample, &selection.values)).flatten();
    let build_column = |(offset, &index): (usize, &usize)| {
        let (name, release_date) = match (&vintages, header.get_cell(index)) {
            (Some(vintages), _) => (vintages[offset].0.as_str(), Some(vintages[offset].1)),
            (None, name) if name.is_empty() || dates.header.is_some() => ("value", None),
            (None, name) => (name, None),
        };
        table.check_readable(header.get_position(index), name)?;
        Ok(ValueColumn {
            index,
            name: name.into(),
            release_date,
            transform: parse_transform_code(table, transform_row, index)?,
            is_confirmed: selection.unconfirmed.binary_search(&index).is_err(),
        })
    };
    selection.values.iter().enumerate().map(build_column).collect()
}

fn parse_transform_code(
    table: &SourceTable<'_>,
    transform_row: Option<&SourceRow>,
    column: usize,
) -> Result<Option<Transform>> {
    let Some(row) = transform_row.filter(|row| !row.get_cell(column).is_empty()) else {
        return Ok(None);
    };
    let code = row.get_cell(column);
    // pandas writes the code 5 as `5.0`.
    let number = code.replace(',', ".").parse::<f64>().map(|number| number.to_string());
    number.as_deref().unwrap_or(code).parse().map(Some).map_err(|_| {
        let message = format!("{} is not a transformation code", quote_cell(code));
        table
            .make_cell_error(row.get_position(column), message)
            .with_help("FRED-MD's codes are the integers from 1 to 7")
    })
}
