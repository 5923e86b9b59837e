//! Settings that override the detection of a file's layout.

use std::ops::Deref;

use serde::{Deserialize, Serialize};

use super::frequency_setting::FrequencySetting;
use super::time_zone_setting::TimeZoneSetting;

/// Overrides for the reader, which are also keys of a study's `[data]` table. An option that is
/// `None` is detected from the data.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadOptions {
    /// The date column, or the columns of its parts from the year down.
    pub date: Option<ColumnNames>,
    /// The columns that identify the series in a long table.
    pub id: Option<ColumnNames>,
    /// The columns that identify the members of a panel.
    pub entity: Option<ColumnNames>,
    /// The only value columns to read.
    pub value: Option<ColumnNames>,
    /// The name of the workbook's sheet.
    pub sheet: Option<String>,
    /// The encoding of a text file that is not UTF-8, such as `windows-1252`.
    pub encoding: Option<String>,
    /// The one-based line number of the header.
    pub header: Option<u64>,
    /// Whether `01/02/2024` is the first of February.
    pub day_first: Option<bool>,
    /// The decimal mark.
    pub decimal: Option<DecimalMark>,
    /// The frequency of the series.
    pub frequency: Option<FrequencySetting>,
    /// The zone whose calendar applies to the timestamps, and in which those without an offset are
    /// written.
    pub time_zone: Option<TimeZoneSetting>,
    /// Further markers of a missing value. They replace the detection of numbers such as −999.
    pub na_values: Option<Vec<MissingMarker>>,
    /// Whether a file that records several releases gives all of them, not only the latest. A study
    /// sets it through `actuals`.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub keeps_vintages: bool,
}

impl ReadOptions {
    pub(super) fn is_missing_marker(&self, cell: &str) -> bool {
        let mut markers = self.na_values.iter().flatten();
        markers.any(|marker| matches!(marker, MissingMarker::Text(text) if text == cell))
    }

    /// Returns the numbers among `na_values`, if that is set.
    pub(super) fn list_missing_numbers(&self) -> Option<Vec<f64>> {
        let get_number = |marker: &MissingMarker| match marker {
            MissingMarker::Number(number) => Some(*number),
            MissingMarker::Text(text) => text.parse().ok(),
        };
        Some(self.na_values.as_ref()?.iter().filter_map(get_number).collect())
    }
}

/// The name of one column, or a list of names.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected the name of a column, or a list of names")]
pub enum ColumnNames {
    /// One name.
    One(String),
    /// Any number of names.
    List(Vec<String>),
}

impl Deref for ColumnNames {
    type Target = [String];

    fn deref(&self) -> &[String] {
        match self {
            Self::One(name) => std::slice::from_ref(name),
            Self::List(names) => names,
        }
    }
}

/// The content of a cell that stands for a missing value.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number or a string")]
pub enum MissingMarker {
    /// Any cell with this value.
    Number(f64),
    /// A cell with exactly this text.
    Text(String),
}

/// A decimal mark. The other mark is accepted as a thousands separator.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum DecimalMark {
    /// `1,234.5`
    #[serde(rename = ".")]
    Point,
    /// `1.234,5`
    #[serde(rename = ",")]
    Comma,
}
