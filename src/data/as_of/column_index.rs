//! Column lookup by name, across vintages.

use std::sync::OnceLock;

use foldhash::HashMap;

use crate::data::{Column, Dataset, Frequency, Period, Series, Transform};
use crate::{Error, Result};

/// Keyed by variable name and panel member.
type ColumnsByName<'a> = HashMap<(&'a str, Option<&'a str>), &'a Column>;

/// A column to load, and how it is published.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnRequest<'a> {
    pub(crate) name: &'a str,
    /// Fallback names, for vintages that lack `name`.
    pub(crate) aliases: &'a [String],
    pub(crate) member: Option<&'a str>,
    /// Applied within each vintage.
    pub(crate) transform: &'a Transform,
    /// The number of periods between a value's period and its publication.
    pub(crate) publication_lag: usize,
}

/// An index of a dataset's columns. A dataset without vintages has one vintage, with no release
/// month, which serves every origin.
pub struct ColumnIndex<'a> {
    dataset: &'a Dataset,
    /// The release month and columns of each vintage, oldest first.
    vintages: Vec<(Option<Period>, ColumnsByName<'a>)>,
    /// The last period of any column of each vintage. Computed on first use.
    release_ends: OnceLock<Vec<Period>>,
}

impl<'a> ColumnIndex<'a> {
    /// Indexes `dataset`.
    pub fn new(dataset: &'a Dataset) -> Self {
        let make_entry = |column: &'a Column| ((&*column.name, column.member.as_deref()), column);
        let vintages = dataset.iter_releases().map(|(release_month, columns)| {
            (release_month, columns.iter().map(make_entry).collect())
        });
        Self { dataset, vintages: vintages.collect(), release_ends: OnceLock::new() }
    }

    /// Returns the untransformed column `name` of `member`, as last published.
    pub fn get_column(&self, name: &str, member: Option<&str>) -> Option<&'a Column> {
        self.vintages.iter().rev().find_map(|(_, columns)| columns.get(&(name, member))).copied()
    }

    /// An upper estimate of the number of values in memory once `series` is loaded.
    pub(crate) fn estimate_loaded_values(&self, series: &Series) -> usize {
        series.values().len() * self.count_vintages()
    }

    /// Checks that the transform of `request` is defined in every vintage.
    pub(crate) fn check_transform(&self, request: &ColumnRequest<'_>) -> Result<()> {
        (0..self.count_vintages())
            .try_for_each(|index| self.load_transformed(index, request).map(drop))
    }

    pub(super) fn frequency(&self) -> Frequency {
        self.dataset.frequency
    }

    pub(super) fn count_vintages(&self) -> usize {
        self.vintages.len()
    }

    pub(super) fn get_release_month(&self, vintage_index: usize) -> Option<Period> {
        self.vintages[vintage_index].0
    }

    /// Returns the last period of any column of one vintage.
    pub(super) fn get_release_end(&self, vintage_index: usize) -> Period {
        let find_end = |(_, columns): (_, &[Column])| {
            let series = columns.iter().map(|column| &column.series).filter(|it| !it.is_empty());
            series.map(Series::end).max().unwrap_or(Period::MIN)
        };
        self.release_ends.get_or_init(|| self.dataset.iter_releases().map(find_end).collect())
            [vintage_index]
    }

    /// Finds the first non-empty column among the name and aliases of `request` in one vintage.
    pub(super) fn find_column(
        &self,
        vintage_index: usize,
        request: &ColumnRequest<'_>,
    ) -> Option<&'a Column> {
        let columns = &self.vintages[vintage_index].1;
        let names = [request.name].into_iter().chain(request.aliases.iter().map(String::as_str));
        let mut candidates = names.filter_map(|name| columns.get(&(name, request.member)).copied());
        candidates.find(|column| !column.series.is_empty())
    }

    /// Transforms the [column](Self::find_column) of `request`. The result is empty if the vintage
    /// has none.
    pub(super) fn load_transformed(
        &self,
        vintage_index: usize,
        request: &ColumnRequest<'_>,
    ) -> Result<Series> {
        match self.find_column(vintage_index, request) {
            Some(column) => self.apply_transform(vintage_index, request, &column.series),
            None => Ok(Series::default()),
        }
    }

    /// Transforms `series`, which holds the values of the column of `request`.
    pub(super) fn apply_transform(
        &self,
        vintage_index: usize,
        request: &ColumnRequest<'_>,
        series: &Series,
    ) -> Result<Series> {
        let ColumnRequest { name, member, transform, .. } = *request;
        let release_month = &self.vintages[vintage_index].0;
        transform.apply(series, self.frequency()).map_err(|period| {
            let member_suffix = member.map(|member| format!(" of {member}")).unwrap_or_default();
            let date = self.frequency().format_period(period);
            let location = match release_month {
                Some(month) => {
                    Some(format!("the vintage of {}", Frequency::Monthly.format_period(*month)))
                }
                None => self
                    .find_column(vintage_index, request)
                    .and_then(|column| self.dataset.locate_value(column, period)),
            };
            let prefix = location.map(|location| location + ": ").unwrap_or_default();
            Error::input(format!(
                "{prefix}`{transform}` takes the log of `{name}`{member_suffix}, which is not \
                 positive in {date}"
            ))
            .with_help("correct the value, or choose a transform without a log, such as `diff`")
        })
    }
}
