//! A target series in every vintage, and the vintage that serves each origin.

use itertools::Itertools;

use super::column_index::ColumnIndex;
use super::request::SeriesRequest;
use super::vintage::SeriesVintage;
use crate::Result;
use crate::data::hashing::KeyHasher;
use crate::data::{Frequency, Period, Series};

impl SeriesRequest<'_> {
    /// Loads only the series that [`AsOfSeries::get_modelled`] would return.
    pub(crate) fn load_latest_modelled(&self, columns: &ColumnIndex<'_>) -> Result<Series> {
        for vintage_index in (0..columns.count_vintages()).rev() {
            let vintage = SeriesVintage::load(self, columns, vintage_index)?;
            if !vintage.get_modelled().is_empty() {
                return Ok(vintage.into_modelled());
            }
        }
        Ok(Series::default())
    }
}

/// A transformed series with its publication history.
#[derive(Clone, Debug)]
pub(crate) struct AsOfSeries<'a> {
    pub(super) request: SeriesRequest<'a>,
    pub(super) frequency: Frequency,
    /// Oldest first; never empty.
    pub(super) vintages: Vec<SeriesVintage>,
    /// The index of the last vintage in which the modelled series is not empty, or else 0.
    latest_index: usize,
    /// The label of the hash chains.
    pub(super) hash_label: u128,
}

impl<'a> AsOfSeries<'a> {
    /// Loads and transforms every vintage of the series.
    pub(crate) fn load(request: SeriesRequest<'a>, columns: &ColumnIndex<'_>) -> Result<Self> {
        let vintages: Vec<_> = (0..columns.count_vintages())
            .map(|vintage_index| SeriesVintage::load(&request, columns, vintage_index))
            .try_collect()?;
        let latest_index =
            vintages.iter().rposition(|vintage| !vintage.get_modelled().is_empty()).unwrap_or(0);
        let hash_label = KeyHasher::default().write_text(request.id).finish();
        Ok(Self { request, frequency: columns.frequency(), vintages, latest_index, hash_label })
    }

    /// Makes the hashes of its windows those of the same series under the id `key_id`.
    pub(crate) fn set_key_id(&mut self, key_id: &str) {
        self.hash_label = KeyHasher::default().write_text(key_id).finish();
        self.vintages.iter_mut().for_each(|vintage| _ = vintage.hash_chain.take());
    }

    /// Returns the transformed series, as last published.
    pub(crate) fn get_transformed(&self) -> &Series {
        &self.vintages[self.latest_index].transformed
    }

    /// Returns the series from which histories are taken, as last published.
    pub(crate) fn get_modelled(&self) -> &Series {
        self.vintages[self.latest_index].get_modelled()
    }

    /// Returns the first origin at which the whole series is published.
    pub(crate) fn get_latest_origin(&self) -> Period {
        // Excluded values at the end are published, although no model sees them.
        let raw_end = self.vintages[self.latest_index].get_raw().end();
        let is_end_excluded = self.request.gaps.excluded.iter().any(|span| span.contains(raw_end));
        let end = if is_end_excluded { raw_end } else { self.get_modelled().end() };
        let last_publication = end + self.request.column.publication_lag as Period;
        self.vintages[self.latest_index].served_origin.unwrap_or(last_publication)
    }

    /// Returns the origin at which the vintage at `vintage_index` ends raggedly: the one that it
    /// serves or, in a forecast from the end of the data, the latest.
    pub(super) fn find_edge_origin(&self, vintage_index: usize) -> Option<Period> {
        let latest_origin = self.request.uses_latest_vintage.then(|| self.get_latest_origin());
        let origin = self.vintages[vintage_index].served_origin.or(latest_origin);
        origin.filter(|_| self.request.gaps.distinguishes_gaps())
    }

    /// Whether the data's state at `origin` is recorded. With vintages, that needs a release in the
    /// period after `origin`.
    pub(crate) fn has_snapshot_at(&self, origin: Period) -> bool {
        self.get_vintage(origin).served_origin.is_none_or(|served_origin| served_origin == origin)
    }

    /// Returns the median number of periods between the end of the series and each of `origins`,
    /// in the vintage that serves it; 0 for data without vintages.
    pub(crate) fn measure_ragged_edge(&self, origins: &[Period]) -> usize {
        let measure_shortfall = |&origin: &Period| {
            let vintage = self.get_vintage(origin);
            let series = vintage.release_month.map(|_| vintage.get_modelled())?;
            (!series.is_empty()).then(|| (origin - series.end()).max(0) as usize)
        };
        let shortfalls = origins.iter().filter_map(measure_shortfall).sorted().collect_vec();
        shortfalls.get(shortfalls.len() / 2).copied().unwrap_or(0)
    }

    /// Returns the index of the first vintage that was released in the period after `origin` or,
    /// if there is none, of the last that was released earlier.
    pub(super) fn find_vintage_index(&self, origin: Period) -> usize {
        if self.vintages.len() == 1 || self.request.uses_latest_vintage {
            return self.latest_index;
        }
        let index = self.vintages.partition_point(|vintage| vintage.served_origin < Some(origin));
        let is_exact = self.vintages.get(index).is_some_and(|it| it.served_origin == Some(origin));
        if is_exact { index } else { index.saturating_sub(1) }
    }

    fn get_vintage(&self, origin: Period) -> &SeriesVintage {
        &self.vintages[self.find_vintage_index(origin)]
    }
}
