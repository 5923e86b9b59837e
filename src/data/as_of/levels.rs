//! The untransformed values of a series as of an origin, and the lower bound that they imply.

use super::actuals::Actuals;
use super::request::Target;
use super::series::AsOfSeries;
use super::window::HistoryWindow;
use crate::data::hashing::{HashChain, KeyHasher};
use crate::data::levels::{LevelConverter, PathKind};
use crate::data::{LevelHistory, Period};

impl<'a> HistoryWindow<'a> {
    /// Returns the untransformed values of the window's vintage, through the window's last period.
    pub(crate) fn get_levels(&self) -> LevelHistory<'a> {
        let request = &self.series.request;
        let raw = self.series.vintages[self.vintage_index].get_raw();
        LevelHistory {
            values: &raw.values()[..=(self.end() - raw.start()) as usize],
            transform: request.column.transform,
            is_differenced: request.target == Target::Change,
            excluded: &request.gaps.excluded,
        }
    }

    /// Writes a hash of the result of [`get_levels`](Self::get_levels), in constant time.
    pub(crate) fn write_level_hash(&self, hasher: &mut KeyHasher) {
        let (levels, vintage) = (self.get_levels(), &self.series.vintages[self.vintage_index]);
        let raw_values = vintage.get_raw().values();
        let chain = vintage.raw_hash_chain.get_or_init(|| HashChain::new(0, raw_values));
        hasher.write_hash(chain.hash_range(raw_values, 0..levels.values.len()));
        hasher.write_text(&levels.transform.to_string());
        for span in levels.excluded {
            let [from, to] = [span.from.unwrap_or(Period::MIN), span.to.unwrap_or(Period::MAX)];
            hasher.write_integer(from.into()).write_integer(to.into());
        }
    }

    /// Builds the converter of forecasts that start after the window's last period. With
    /// `non_negative`, a series that has not been negative gets no negative level.
    pub(crate) fn build_level_converter(&self, non_negative: bool) -> LevelConverter {
        let kind = match self.series.request.target {
            Target::Value => PathKind::Values,
            Target::Change => PathKind::Changes,
            Target::Average => PathKind::Averages,
        };
        LevelConverter::new(self.get_levels(), self.series.frequency, kind, non_negative)
    }
}

impl AsOfSeries<'_> {
    /// Returns the transformed value of a level of 0 if the target is a level and no value that is
    /// published at `origin` lies below it, and otherwise −∞.
    pub(crate) fn get_lower_bound(&self, origin: Period) -> f64 {
        let vintage = &self.vintages[self.find_vintage_index(origin)];
        let &(bound, first_period_below) = vintage.lower_bound.get_or_init(|| {
            let bound = match self.request.target {
                Target::Change => f64::NEG_INFINITY,
                _ => self.request.column.transform.transform_zero(self.frequency),
            };
            let index = vintage.transformed.values().iter().position(|&value| value < bound);
            (bound, index.map_or(Period::MAX, |it| vintage.transformed.start() + it as Period))
        });
        let last_published = origin - self.request.column.publication_lag as Period;
        let is_bounded = !vintage.transformed.is_empty()
            && (vintage.transformed.start()..first_period_below).contains(&last_published);
        if is_bounded { bound } else { f64::NEG_INFINITY }
    }

    /// Returns the untransformed value of the target period, in the release that holds the actual
    /// of the forecast from `origin` at `horizon`; NaN if there is no actual.
    pub(crate) fn get_level_actual(
        &self,
        origin: Period,
        horizon: usize,
        actuals: Option<Actuals>,
    ) -> f64 {
        self.find_release(origin, horizon, actuals).map_or(f64::NAN, |(vintage_index, _)| {
            self.vintages[vintage_index].get_raw().get_value(origin + horizon as Period)
        })
    }
}
