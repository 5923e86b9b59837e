//! The pools of a study: their members, their common time axis, and their default fit origins.

use std::collections::BTreeMap;

use itertools::Itertools;
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use super::model_spec::FitScope;
use super::origins::RefitSchedule;
use super::resolved::Study;
use super::series_spec::SeriesSpec;
use crate::Result;
use crate::data::{ColumnIndex, Dataset, Frequency, Period, PeriodSpan, WindowRequest};

/// The maximum number of grid cells that hold an origin. Each such cell has one fit.
const MAX_CELL_COUNT: usize = 4;
/// The minimum width of a grid cell, in steps between origins.
const MIN_CELL_STEPS: usize = 4;
/// An origin has its own fit if it is the first origin of one in this many series.
const SERIES_PER_COMMON_ORIGIN: usize = 4;
/// The smallest pool for which `auto` and the default models are pooled.
pub(super) const MIN_POOL_SIZE: usize = 50;

/// The fits of one pool under [`RefitSchedule::Shared`], on the pool's time axis: a member's
/// period plus its [`SeriesSpec::pool_offset`].
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PoolSchedule {
    /// The study index of the pool's first series.
    pub first_series_index: usize,
    /// The origins of the fits, oldest first. Each serves the origins up to the next one.
    pub fit_origins: Vec<Period>,
    /// The number of fits. Histories that end different numbers of periods before their origins have
    /// other leads, and so separate fits.
    pub fit_count: usize,
    /// The number of distinct origins that the fits serve.
    pub origin_count: usize,
    /// The period by which enough series have started for the pooled members of `auto`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub populated_from: Option<Period>,
}

/// The periods of one member of a pool.
struct MemberTimeline {
    /// The period at which its first value is published; `None` if it is empty.
    start: Option<Period>,
    /// Its last observed period; `None` if it is empty.
    end: Option<Period>,
    origins: Vec<Period>,
    /// The number of periods between the end of its history and each of `origins`.
    shortfalls: Vec<usize>,
}

impl Study {
    /// Sorts each pool's members, and derives their offsets and [`Study::pools`] from `data`.
    ///
    /// # Errors
    /// An input error if a series' transform is undefined.
    pub(crate) fn schedule_pools(&mut self, data: &Dataset) -> Result<()> {
        self.pools.clear();
        if self.get_widest_scope() == FitScope::Local {
            return Ok(());
        }
        let (columns, mut series) = (ColumnIndex::new(data), std::mem::take(&mut self.series));
        let mut first_series_index = 0;
        for members in series.chunk_by_mut(SeriesSpec::shares_pool) {
            // The order of the data's rows or columns must not change a pooled fit.
            members.sort_by(|a, b| (&a.member, &a.id).cmp(&(&b.member, &b.id)));
            let load_timeline = |spec| self.load_timeline(spec, &columns);
            let timelines: Vec<Result<_>> = members.par_iter().map(load_timeline).collect();
            let mut timelines: Vec<MemberTimeline> = timelines.into_iter().try_collect()?;
            let common_end = timelines.iter().filter_map(|timeline| timeline.end).max();
            let common_end = common_end.filter(|_| self.aligns_ends(&columns, members));
            for (spec, MemberTimeline { end, origins, .. }) in
                members.iter_mut().zip(&mut timelines)
            {
                spec.pool_offset = common_end.zip(*end).map_or(0, |(common, end)| common - end);
                origins.iter_mut().for_each(|origin| *origin += spec.pool_offset);
            }
            let starts = (members.iter().zip(&timelines))
                .filter_map(|(spec, timeline)| Some(timeline.start? + spec.pool_offset));
            let populated_from = starts.sorted_unstable().nth(MIN_POOL_SIZE - 1);
            let fit_origins = self.select_fit_origins(&timelines);
            let cases = timelines.iter().flat_map(|it| it.origins.iter().zip(&it.shortfalls));
            let fits = cases.clone().map(|(origin, shortfall)| {
                (fit_origins.partition_point(|it| it <= origin), shortfall)
            });
            let schedule = PoolSchedule {
                first_series_index,
                fit_count: fits.unique().count(),
                origin_count: cases.map(|(origin, _)| origin).unique().count(),
                fit_origins,
                populated_from,
            };
            self.pools.push(schedule);
            first_series_index += members.len();
        }
        self.series = series;
        Ok(())
    }

    /// Copies each series' category and the attributes of its column to its statics, if a pooled
    /// model takes them. An attribute that only repeats the series' name is omitted.
    pub(super) fn assign_statics(&mut self, columns: &ColumnIndex<'_>) {
        if !self.iter_all_forecasters().any(|(.., forecaster)| forecaster.takes_statics()) {
            return;
        }
        for spec in &mut self.series {
            let column = columns.get_column(&spec.column, spec.member.as_deref());
            let attributes = column.iter().flat_map(|column| &column.attributes);
            let name = spec.member.as_ref().unwrap_or(&spec.column);
            let attributes = attributes.filter(|(_, value)| **value != **name);
            let attributes = attributes.map(|(key, value)| (key.to_string(), value.to_string()));
            let category = spec.category.clone().map(|category| ("category".to_owned(), category));
            let statics = category.into_iter().chain(attributes).unique_by(|it| it.0.clone());
            spec.statics = statics.sorted().collect();
        }
    }

    /// Returns the origin of the fit that serves `origins[origin_index]`, where `origins` are those
    /// of the series at `series_index`. Both are periods of that series.
    pub(crate) fn find_fit_origin(
        &self,
        refit: RefitSchedule,
        series_index: usize,
        origins: &[Period],
        origin_index: usize,
    ) -> Period {
        if refit != RefitSchedule::Shared {
            return origins[self.origins.find_fit_origin_index(refit, origins, origin_index)];
        }
        let (origin, offset) = (origins[origin_index], self.series[series_index].pool_offset);
        let fit_origins =
            self.find_pool_schedule(series_index).map_or(&[][..], |it| &it.fit_origins);
        let fit_origin = fit_origins.iter().rfind(|&&fit_origin| fit_origin <= origin + offset);
        fit_origin.map_or(origin, |fit_origin| fit_origin - offset)
    }

    /// Whether any pool has [`MIN_POOL_SIZE`] series.
    pub(super) fn has_large_pool(&self) -> bool {
        self.series.chunk_by(SeriesSpec::shares_pool).any(|members| members.len() >= MIN_POOL_SIZE)
    }

    /// Whether [`MIN_POOL_SIZE`] series of the pool of the series at `series_index` have started by
    /// `origin`, a period of that series. Later series must not affect a forecast from `origin`.
    pub(crate) fn is_pool_populated(&self, series_index: usize, origin: Period) -> bool {
        let start = self.find_pool_schedule(series_index).and_then(|it| it.populated_from);
        start.is_some_and(|start| start <= origin + self.series[series_index].pool_offset)
    }

    fn find_pool_schedule(&self, series_index: usize) -> Option<&PoolSchedule> {
        let pool_count = self.pools.partition_point(|it| it.first_series_index <= series_index);
        self.pools[..pool_count].last()
    }

    fn load_timeline(
        &self,
        spec: &SeriesSpec,
        columns: &ColumnIndex<'_>,
    ) -> Result<MemberTimeline> {
        let (series, origins) = self.load_series(spec, columns)?;
        let measure_shortfall = |&origin: &Period| {
            series.get_window(WindowRequest::from_origin(origin)).map_or(0, |it| it.get_shortfall())
        };
        let (modelled, shortfalls) =
            (series.get_modelled(), origins.iter().map(measure_shortfall).collect());
        Ok(MemberTimeline {
            start: (!modelled.is_empty())
                .then(|| modelled.start() + spec.publication_lag as Period),
            end: (!modelled.is_empty()).then(|| modelled.end()),
            origins,
            shortfalls,
        })
    }

    /// Whether the periods of `members` count each series' own observations, so that only their ends
    /// correspond. Integer times are a shared index if the series start at different ones, and any
    /// index is shared if the study names an origin on it.
    pub(crate) fn aligns_ends(&self, columns: &ColumnIndex<'_>, members: &[SeriesSpec]) -> bool {
        let raw =
            members.iter().filter_map(|it| columns.get_column(&it.column, it.member.as_deref()));
        let mut starts = raw.filter(|it| !it.series.is_empty()).map(|it| it.series.start());
        self.is_undated
            && self.origins.span == PeriodSpan::default()
            && (!matches!(self.frequency, Frequency::Integer(_)) || starts.all_equal())
    }

    /// Selects a few of the members' origins as fit origins.
    ///
    /// Each cell of a fixed grid has a fit at its first origin, so appended data reuses most fits.
    /// The cells double in width until few hold an origin. An origin at which many series start has
    /// a fit too, so that discontinued series do not leave the others with an outdated one.
    fn select_fit_origins(&self, timelines: &[MemberTimeline]) -> Vec<Period> {
        // A split is fitted once, at the start of the test periods.
        let limit = if self.origins.split.is_some() { 1 } else { usize::MAX };
        let candidates = timelines.iter().flat_map(|it| it.origins.iter().take(limit));
        let candidates = candidates.copied().unique().sorted_unstable().collect_vec();
        let mut start_counts = BTreeMap::<Period, usize>::new();
        for &first_origin in timelines.iter().filter_map(|it| it.origins.first()) {
            *start_counts.entry(first_origin).or_default() += 1;
        }
        start_counts.retain(|_, count| *count * SERIES_PER_COMMON_ORIGIN >= timelines.len());
        let mut cell_width = (MIN_CELL_STEPS * self.origins.step) as i64;
        loop {
            let get_cell = |origin: Period| i64::from(origin).div_euclid(cell_width);
            let cells = candidates.chunk_by(|&a, &b| get_cell(a) == get_cell(b));
            if cells.clone().count() <= MAX_CELL_COUNT {
                return cells.map(|cell| cell[0]).merge(start_counts.into_keys()).dedup().collect();
            }
            cell_width *= 2;
        }
    }
}
