//! The outcomes that forecasts are scored against, and when they are published.

use std::fmt;

use serde::{Deserialize, Serialize};

use super::request::Target;
use super::series::AsOfSeries;
use super::vintage::SeriesVintage;
use super::window::WindowRequest;
use crate::data::Period;

/// The release of a value that forecasts are scored against.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Actuals {
    /// Release 1 is the first vintage that has the value, release 2 the next, and so on.
    Release(usize),
    /// The last vintage that has the value.
    Latest,
}

impl fmt::Display for Actuals {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Release(1) => write!(formatter, "the first release"),
            Self::Release(number) => write!(formatter, "release {number}"),
            Self::Latest => write!(formatter, "the latest release"),
        }
    }
}

impl AsOfSeries<'_> {
    /// Returns the outcome of the forecast from `origin` at `horizon`; NaN if a value that it needs
    /// is missing. `actuals` defaults to the latest release.
    pub(crate) fn get_actual(
        &self,
        origin: Period,
        horizon: usize,
        actuals: Option<Actuals>,
    ) -> f64 {
        self.find_release(origin, horizon, actuals).map_or(f64::NAN, |(_, actual)| actual)
    }

    /// Returns the first origin at which the outcome of the forecast from `origin` at `horizon` is
    /// published, and its first published value.
    pub(crate) fn find_first_publication(
        &self,
        origin: Period,
        horizon: usize,
    ) -> Option<(Period, f64)> {
        let (vintage_index, actual) = self.iter_releases(origin, horizon).next()?;
        let delay = (horizon + self.request.column.publication_lag).max(1);
        let served_origin =
            self.vintages[vintage_index].served_origin.filter(|_| vintage_index > 0);
        // Only the first vintage of a period serves its origin, and the others are seen one later.
        let release = served_origin.map_or(Period::MIN, |served| {
            served + Period::from(self.find_vintage_index(served) < vintage_index)
        });
        Some((release.max(origin + delay as Period), actual))
    }

    /// Returns the vintage index and value of the release that `actuals` selects.
    pub(super) fn find_release(
        &self,
        origin: Period,
        horizon: usize,
        actuals: Option<Actuals>,
    ) -> Option<(usize, f64)> {
        let mut releases = self.iter_releases(origin, horizon);
        match actuals {
            Some(Actuals::Release(number)) => releases.nth(number - 1),
            Some(Actuals::Latest) | None => releases.next_back(),
        }
    }

    /// Returns the sum of the `horizon` values after `origin` if they are differences of a level
    /// that is observed at both ends, whatever its gaps in between; otherwise NaN.
    fn sum_across_gaps(&self, vintage: &SeriesVintage, origin: Period, horizon: usize) -> f64 {
        let compute_sum = || {
            let order = self.request.column.transform.get_difference_order(self.frequency)?;
            let ends = [origin, origin + horizon as Period];
            let mut periods = ends.into_iter().flat_map(|end| end + 1 - order as Period..=end);
            periods.all(|period| !vintage.get_raw().get_value(period).is_nan()).then_some(())?;
            let first_index = usize::try_from(origin + 1 - vintage.transformed.start()).ok()?;
            Some(vintage.get_bridged_values().get(first_index..first_index + horizon)?.iter().sum())
        };
        compute_sum().unwrap_or(f64::NAN)
    }

    /// Iterates over the vintages that have the outcome, as vintage index and value.
    fn iter_releases(
        &self,
        origin: Period,
        horizon: usize,
    ) -> impl DoubleEndedIterator<Item = (usize, f64)> {
        let is_published = horizon == 0
            && self
                .get_window(WindowRequest::from_origin(origin))
                .is_some_and(|it| it.end() == origin);
        let compute_actual = move |vintage: &SeriesVintage| {
            let get_value = |step: usize| vintage.transformed.get_value(origin + step as Period);
            match self.request.target {
                _ if is_published => f64::NAN,
                Target::Value => get_value(horizon),
                Target::Change => get_value(horizon) - get_value(0),
                Target::Average => match (1..=horizon).map(get_value).sum::<f64>() {
                    sum if sum.is_nan() => {
                        self.sum_across_gaps(vintage, origin, horizon) / horizon as f64
                    }
                    sum => sum / horizon as f64,
                },
            }
        };
        self.vintages.iter().map(compute_actual).enumerate().filter(|(_, actual)| !actual.is_nan())
    }
}
