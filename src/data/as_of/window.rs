//! The part of a series and its predictors that is visible at an origin.

use std::ops::Range;

use super::gaps::GapStatuses;
use super::predictors::PredictorSelection;
use super::series::AsOfSeries;
use crate::data::hashing::{HashChain, KeyHasher};
use crate::data::{History, Period, Series};

/// The bounds of a window.
#[derive(Clone, Copy, Debug)]
pub(crate) struct WindowRequest {
    /// Only values that are published at this origin are visible.
    pub(crate) origin: Period,
    /// The origin from which a rolling window's start is measured. It precedes `origin` when a fit
    /// serves later origins.
    pub(crate) fit_origin: Period,
    /// The last period to include, and the origin that the window reports. It precedes `origin`
    /// when validation periods are held out.
    pub(crate) end: Period,
}

impl WindowRequest {
    /// The window of a fit at `origin`, with nothing held out.
    pub(crate) fn from_origin(origin: Period) -> Self {
        Self { origin, fit_origin: origin, end: origin }
    }
}

/// A non-empty range of a series that starts at an observation, and ends at a period whose level is
/// observed.
#[derive(Clone, Debug)]
pub(crate) struct HistoryWindow<'a> {
    pub(super) series: &'a AsOfSeries<'a>,
    pub(super) vintage_index: usize,
    /// Indices into the vintage's modelled values.
    range: Range<usize>,
    start: Period,
    origin: Period,
}

impl AsOfSeries<'_> {
    /// Returns the window that `request` describes, or `None` if it has no observation.
    ///
    /// Every history that a model receives comes from here, which rules out look-ahead.
    pub(crate) fn get_window(&self, request: WindowRequest) -> Option<HistoryWindow<'_>> {
        self.get_window_of_length(request, self.request.window_length)
    }

    /// Returns the same as [`get_window`](Self::get_window) would if the series' rolling window had
    /// `window_length`.
    pub(crate) fn get_window_of_length(
        &self,
        request: WindowRequest,
        window_length: Option<usize>,
    ) -> Option<HistoryWindow<'_>> {
        let WindowRequest { origin, fit_origin, end } = request;
        let first_period =
            window_length.map_or(Period::MIN, |length| fit_origin - length as Period + 1);
        let last_period = end.min(origin - self.request.column.publication_lag as Period);
        HistoryWindow::new(self, self.find_vintage_index(origin), first_period, last_period, end)
    }
}

impl<'a> HistoryWindow<'a> {
    /// The observations from `first_period` through `last_period` in one vintage of `series`.
    fn new(
        series: &'a AsOfSeries<'a>,
        vintage_index: usize,
        first_period: Period,
        last_period: Period,
        origin: Period,
    ) -> Option<Self> {
        let vintage = &series.vintages[vintage_index];
        let modelled = vintage.get_modelled();
        let offset = (first_period.max(modelled.start()) - modelled.start()) as usize;
        let last_index =
            usize::try_from(last_period.min(modelled.end()) - modelled.start()).ok()?;
        let values = modelled.values().get(offset..=last_index)?;
        let first_index = offset + values.iter().position(|value| !value.is_nan())?;
        let range =
            first_index..(first_index..=last_index).rfind(|&it| vintage.is_settled(it))? + 1;
        let start = modelled.start() + range.start as Period;
        Some(Self { series, vintage_index, range, start, origin })
    }

    /// The period of the first value.
    pub(crate) fn start(&self) -> Period {
        self.start
    }

    /// The period of the last value.
    pub(crate) fn end(&self) -> Period {
        self.start + self.range.len() as Period - 1
    }

    /// The number of periods between the last value and the origin.
    pub(crate) fn get_shortfall(&self) -> usize {
        (self.origin - self.end()) as usize
    }

    /// The values, with gaps filled.
    pub(crate) fn values(&self) -> &'a [f64] {
        &self.series.vintages[self.vintage_index].get_filled_values()[self.range.clone()]
    }

    /// The values, with NaN in gaps.
    pub(crate) fn raw_values(&self) -> &'a [f64] {
        &self.series.vintages[self.vintage_index].get_modelled().values()[self.range.clone()]
    }

    /// Copies the [raw values](Self::raw_values).
    pub(crate) fn to_series(&self) -> Series {
        Series::new(self.start, self.raw_values().to_vec())
    }

    /// Returns the observations up to `origin`, as a window with that origin.
    pub(crate) fn truncate_to(&self, origin: Period) -> Option<Self> {
        Self::new(self.series, self.vintage_index, self.start, origin.min(self.end()), origin)
    }

    /// Builds the input of a model. Without `predictors`, it includes the statuses.
    pub(crate) fn build_history(&self, predictors: Option<PredictorSelection<'a>>) -> History<'a> {
        let gaps = predictors.is_none_or(|it| it.includes_statuses).then(|| self.get_gaps());
        let predictors = predictors.map(|it| it.list_predictors(self.vintage_index, &self.range));
        History {
            series: self.series.request.id,
            frequency: self.series.frequency,
            start: self.start,
            origin: self.origin,
            values: self.values(),
            statuses: gaps.flatten().and_then(|gaps| gaps.get_statuses(&self.range)),
            predictors: predictors.unwrap_or_default(),
            statics: &[],
            levels: None,
        }
    }

    /// Writes a hash of the result of [`build_history`](Self::build_history), except its frequency.
    /// It takes constant time for an expanding window.
    pub(crate) fn write_hash(&self, predictors: PredictorSelection<'_>, hasher: &mut KeyHasher) {
        let vintage = &self.series.vintages[self.vintage_index];
        let values = vintage.get_filled_values();
        let chain =
            vintage.hash_chain.get_or_init(|| HashChain::new(self.series.hash_label, values));
        hasher.write_integer(self.start.into()).write_integer(self.origin.into());
        hasher.write_hash(chain.hash_range(values, self.range.clone()));
        if predictors.includes_statuses
            && let Some(hash) = self.get_gaps().and_then(|gaps| gaps.hash_statuses(&self.range))
        {
            hasher.write_hash(hash);
        }
        predictors.write_hashes(self.vintage_index, &self.range, hasher);
    }

    fn get_gaps(&self) -> Option<&'a GapStatuses> {
        let vintage = &self.series.vintages[self.vintage_index];
        self.series.request.gaps.distinguishes_gaps().then(|| vintage.get_gaps()).flatten()
    }
}
