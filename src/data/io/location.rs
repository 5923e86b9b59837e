//! Finds the source cell of a value, for error messages.

use super::collection::CellPayload;
use super::common_calendar::convert_calendar;
use super::directory::{make_panel_member, read_directory_entry};
use super::directory_layout::{DirectoryLayout, detect_directory_layout, list_data_files};
use super::source::SourceTable;
use super::table::{read_table, select_sheet};
use crate::Result;
use crate::data::{Column, Dataset, Period};

impl Dataset {
    /// Returns the file, line and column of the value of `column` at `period`. It reads the input
    /// again, so use it only to build an error.
    pub(crate) fn locate_value(&self, column: &Column, period: Period) -> Option<String> {
        let (path, options) = self.source.as_ref()?;
        let locate_in_table = |table: SourceTable<'_>, positions: Result<Dataset>| {
            let positions = convert_calendar(positions.ok()?, self.frequency)?;
            let is_same_series = |other: &&Column| {
                let members =
                    [other.member.clone(), Some(make_panel_member(table.name.as_ref(), other))];
                other.name == column.name && members.contains(&column.member)
            };
            let encoded = positions.columns.iter().find(is_same_series)?.series.get_value(period);
            let table = select_sheet(table).ok()?;
            (!encoded.is_nan())
                .then(|| table.format_location(CellPayload::decode_position(encoded)))
        };
        let locate_in_whole = |table: SourceTable<'_>| {
            locate_in_table(table.clone(), read_table(table, CellPayload::Positions))
        };
        if !path.is_dir() {
            return locate_in_whole(SourceTable::open(path, options).ok()?);
        }
        let files = list_data_files(path).ok()?;
        if let DirectoryLayout::Parts { table, .. } =
            detect_directory_layout(path, &files, options).ok()?
            && let Some(location) = locate_in_whole(table)
        {
            return Some(location);
        }
        // The reverse order prefers the latest vintage, from which `columns` takes its values.
        files.iter().rev().find_map(|file| {
            let positions = read_directory_entry(file, options, CellPayload::Positions);
            locate_in_table(SourceTable::open(file, options).ok()?, positions)
        })
    }
}
