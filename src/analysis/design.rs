//! The design of an analysis: its models, benchmark, metric and scored cells.

use std::ops::RangeInclusive;

use itertools::Itertools;

use super::basis_cache::BasisCache;
use super::metric::MetricId;
use super::options::Options;
use super::status::is_scored;
use crate::data::{Period, PeriodSpan, parse_period};
use crate::models::Family;
use crate::store::SeriesForecasts;
use crate::study::{Loss, Study};
use crate::{Error, Result};

/// The error rate of every family of tests.
pub(crate) const SIGNIFICANCE_LEVEL: f64 = 0.05;
/// A model that forecast a smaller share of the benchmark's cells is not ranked.
pub(crate) const MIN_COVERAGE: f64 = 0.9;

/// An origin and a horizon index.
pub(crate) type Slot = (Period, usize);

/// A model with all of its seeds. Its loss is their mean loss, so more seeds give it neither more
/// chances to win nor the advantage of an ensemble.
#[derive(Debug)]
pub(crate) struct ModelGroup<'a> {
    pub(crate) name: &'a str,
    pub(crate) family: Family,
    /// The index in `Study::models` of each seed.
    pub(crate) seed_indices: Vec<usize>,
    /// Whether it takes part in the common sample.
    pub(crate) is_ranked: bool,
}

/// A study with the options applied.
///
/// Throughout the analysis, a *model index* refers to `models`, and a *seed index* to the study's
/// models, which list every seed separately.
#[derive(Debug)]
pub(crate) struct AnalysisDesign<'a> {
    pub(crate) study: &'a Study,
    pub(crate) models: Vec<ModelGroup<'a>>,
    pub(crate) benchmark_index: usize,
    pub(crate) loss: Loss,
    /// The metric that models are ranked by.
    pub(crate) metric: MetricId,
    /// The median over series of `SeriesSpec::get_delay`.
    pub(crate) delay: usize,
    /// The target dates that are scored.
    target_range: RangeInclusive<Period>,
    /// Target dates within `target_range` that are not scored.
    pub(crate) excluded_span: Option<PeriodSpan>,
    /// Restricts scoring to these sorted slots of each series.
    pub(crate) included_slots: Option<Vec<Vec<Slot>>>,
    pub(crate) basis_cache: BasisCache,
}

impl<'a> AnalysisDesign<'a> {
    pub(crate) fn new(study: &'a Study, options: &Options) -> Result<Self> {
        let models = group_models(study);
        let benchmark = options.benchmark.as_deref().unwrap_or(&study.benchmark);
        let iter_names = || models.iter().map(|model| model.name);
        let benchmark_index = iter_names()
            .position(|name| name == benchmark)
            .ok_or_else(|| Error::unknown_name("benchmark", benchmark, iter_names()))?;
        let loss = options.loss.unwrap_or(study.loss);
        let metric = match loss {
            Loss::Absolute => MetricId::Mase,
            Loss::Squared if has_common_units(study) => MetricId::Rmse,
            Loss::Squared => MetricId::ScaledRmse,
            Loss::Rmsse => MetricId::Rmsse,
            Loss::Crps => MetricId::Crps,
        };
        study.distribution.check_loss(loss)?;
        let parse_span = |text| PeriodSpan::parse(text, study.frequency);
        let mut delays = study.series.iter().map(|series| series.get_delay()).sorted();
        Ok(Self {
            study,
            models,
            benchmark_index,
            loss,
            metric,
            delay: delays.nth(study.series.len() / 2).unwrap_or(0),
            target_range: parse_target_range(study, options)?,
            excluded_span: options.leave_out.as_deref().map(parse_span).transpose()?,
            included_slots: None,
            basis_cache: BasisCache::default(),
        })
    }

    pub(crate) fn get_benchmark(&self) -> &ModelGroup<'a> {
        &self.models[self.benchmark_index]
    }

    /// Whether a cell passes the date and slot filters.
    pub(crate) fn includes_cell(
        &self,
        forecasts: &SeriesForecasts,
        origin_index: usize,
        horizon_index: usize,
    ) -> bool {
        let slot = (forecasts.origins[origin_index], horizon_index);
        let target = slot.0 + self.study.horizons[horizon_index] as Period;
        let has_slot =
            |slots: &Vec<Vec<Slot>>| slots[forecasts.series_index].binary_search(&slot).is_ok();
        self.target_range.contains(&target)
            && self.excluded_span.is_none_or(|span| !span.contains(target))
            && self.included_slots.as_ref().is_none_or(has_slot)
    }

    /// Whether a cell is in the common sample: included, and scored for every ranked model.
    pub(crate) fn is_common(
        &self,
        forecasts: &SeriesForecasts,
        origin_index: usize,
        horizon_index: usize,
    ) -> bool {
        let mut seed_indices = self.iter_ranked().flat_map(|(_, model)| &model.seed_indices);
        self.includes_cell(forecasts, origin_index, horizon_index)
            && seed_indices
                .all(|&index| is_scored(forecasts.get_cell(index, origin_index, horizon_index)))
    }

    /// The origin indices of one series' common sample at one horizon.
    pub(crate) fn iter_common_origins(
        &self,
        forecasts: &SeriesForecasts,
        horizon_index: usize,
    ) -> impl Iterator<Item = usize> {
        (0..forecasts.origins.len())
            .filter(move |&index| self.is_common(forecasts, index, horizon_index))
    }

    /// The ranked models, with their indices.
    pub(crate) fn iter_ranked(&self) -> impl Iterator<Item = (usize, &ModelGroup<'a>)> {
        self.models.iter().enumerate().filter(|(_, model)| model.is_ranked)
    }

    /// Every model but the benchmark, with its index.
    pub(crate) fn iter_challengers(&self) -> impl Iterator<Item = (usize, &ModelGroup<'a>)> {
        self.models.iter().enumerate().filter(|&(index, _)| index != self.benchmark_index)
    }

    /// Lists `None`, for all horizons together, and then each horizon index if there are several.
    pub(crate) fn list_horizon_scopes(&self) -> Vec<Option<usize>> {
        let horizon_count = self.study.horizons.len();
        let indices = (0..horizon_count).map(Some).filter(|_| horizon_count > 1);
        [None].into_iter().chain(indices).collect()
    }

    /// Counts the consecutive origins whose forecasts share a period, if each covers `span` periods.
    pub(crate) fn count_overlapping_origins(&self, span: usize) -> usize {
        span.div_ceil(self.study.origins.step)
    }

    pub(crate) fn count_challengers(&self) -> usize {
        self.models.len() - 1
    }

    /// The Bonferroni error rate of each model's confidence interval.
    pub(crate) fn get_alpha_per_model(&self) -> f64 {
        SIGNIFICANCE_LEVEL / self.count_challengers().max(1) as f64
    }
}

fn group_models(study: &Study) -> Vec<ModelGroup<'_>> {
    let first_seeds = study.models.iter().unique_by(|spec| spec.get_base_name());
    let groups = first_seeds.map(|spec| ModelGroup {
        name: spec.get_base_name(),
        family: spec.family,
        seed_indices: study.list_replicate_indices(spec.get_base_name()).collect(),
        is_ranked: true,
    });
    groups.collect()
}

/// Whether the study has one series, or is a panel under one transform.
fn has_common_units(study: &Study) -> bool {
    let is_panel = study.series.iter().all(|series| series.member.is_some());
    study.series.len() == 1
        || is_panel && study.series.iter().map(|series| &series.transform).all_equal()
}

fn parse_target_range(study: &Study, options: &Options) -> Result<RangeInclusive<Period>> {
    let parse_date = |date: &Option<String>| {
        date.as_deref().map(|date| parse_period(date, study.frequency)).transpose()
    };
    let from = parse_date(&options.from)?.map_or(Period::MIN, |(first, _)| first);
    let to = parse_date(&options.to)?.map_or(Period::MAX, |(_, last)| last);
    if from > to {
        let [from, to] = [from, to].map(|period| study.frequency.format_period(period));
        return Err(Error::input(format!("`--from` is {from}, which is after `--to`, {to}")));
    }
    Ok(from..=to)
}
