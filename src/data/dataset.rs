//! The contents of a data source, independent of its layout.

use std::path::PathBuf;
use std::sync::Arc;

use itertools::Itertools;
use xxhash_rust::xxh3::Xxh3;

use super::{Frequency, Period, ReadOptions, Series, Transform};

/// Series that share a calendar.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    /// The calendar of every column.
    pub frequency: Frequency,
    /// Whether the source has no dates, so that equal periods of two series need not be
    /// simultaneous. A `.tsf` file without start dates and integer time are undated.
    pub is_undated: bool,
    /// The forecast horizon that the source declares, as `@horizon` does in a `.tsf` file.
    pub horizon: Option<usize>,
    /// The series, in the file's order. If there are vintages, each is as last published.
    pub columns: Vec<Column>,
    /// The releases of the data, oldest first; empty for data without vintages.
    pub vintages: Vec<Vintage>,
    /// A short description of the file's layout, for users.
    pub layout: String,
    /// The file's path and read options, so that a later error can locate a cell.
    pub source: Option<(PathBuf, ReadOptions)>,
}

/// One release of a data set.
#[derive(Clone, Debug, PartialEq)]
pub struct Vintage {
    /// The month of its release.
    pub release_month: Period,
    /// The series as published in that release.
    pub columns: Vec<Column>,
}

impl Vintage {
    /// Whether a monthly release can serve the origins of `frequency`.
    pub(super) fn supports_frequency(frequency: Frequency) -> bool {
        matches!(frequency, Frequency::Monthly | Frequency::Quarterly | Frequency::Annual)
    }

    /// States the number of `vintages` and the range of their releases.
    pub(super) fn describe_releases(vintages: &[Self]) -> String {
        let ends = vintages.first().into_iter().chain(vintages.last());
        let mut months = ends.map(|it| Frequency::Monthly.format_period(it.release_month));
        format!("{} vintages, released {}", vintages.len(), months.join(" to "))
    }
}

impl Dataset {
    /// Creates a data set without vintages.
    pub fn new(frequency: Frequency, columns: Vec<Column>, layout: String) -> Self {
        let is_undated = matches!(frequency, Frequency::Integer(_));
        Self {
            frequency,
            is_undated,
            horizon: None,
            columns,
            vintages: Vec::new(),
            layout,
            source: None,
        }
    }

    /// Creates a data set from `vintages`, which must be ordered oldest first.
    pub fn from_vintages(frequency: Frequency, layout: String, vintages: Vec<Vintage>) -> Self {
        let newest_first = vintages.iter().rev().flat_map(|vintage| &vintage.columns);
        let latest_columns =
            newest_first.unique_by(|column| (&column.name, &column.member)).cloned().collect();
        Self { vintages, ..Self::new(frequency, latest_columns, layout) }
    }

    /// Iterates over the release month and columns of each vintage. Data without vintages has one
    /// item, with no month.
    pub fn iter_releases(&self) -> impl Iterator<Item = (Option<Period>, &[Column])> {
        let single_release = self.vintages.is_empty().then_some((None, &self.columns[..]));
        single_release.into_iter().chain(
            self.vintages.iter().map(|vintage| (Some(vintage.release_month), &vintage.columns[..])),
        )
    }

    /// Hashes the frequency, names and values, but not the layout, and returns hexadecimal digits.
    pub fn compute_hash(&self) -> String {
        let mut hasher = Xxh3::new();
        hasher.update(self.frequency.to_string().as_bytes());
        for (release, columns) in self.iter_releases() {
            release.inspect(|month| hasher.update(&month.to_le_bytes()));
            for Column { name, member, series, .. } in columns {
                let (start, length) =
                    (self.frequency.format_start(series.start()), series.values().len());
                let member = member.as_deref().unwrap_or_default();
                hasher.update(format!("\0{name}\0{member}\0{start}\0{length}\0").as_bytes());
                hasher.update(bytemuck::cast_slice(series.values()));
            }
        }
        format!("{:032x}", hasher.digest128())
    }
}

/// One series as it was read.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Column {
    /// The variable's name.
    pub name: String,
    /// The member of the panel, such as a country, if the file has an entity column.
    pub member: Option<String>,
    /// The default transform that the file declares, as FRED-MD does.
    pub transform: Option<Transform>,
    /// The name and text of each key column of the series, and of each text column that is constant
    /// within every series. Empty for a table without key columns.
    pub attributes: Vec<(Arc<str>, Arc<str>)>,
    /// The values.
    pub series: Series,
}
