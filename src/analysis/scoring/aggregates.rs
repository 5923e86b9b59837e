//! The pass over the stored forecasts, and the aggregates that it retains.

use std::collections::BinaryHeap;

use itertools::Itertools;
use rand::RngExt;

use super::accuracy::LossSums;
use super::crps::list_scaled_crps;
use super::series::{ScoredSeries, SeriesScores, score_series};
use super::totals::ScoringTotals;
use crate::analysis::calibration::Calibration;
use crate::analysis::design::{AnalysisDesign, MIN_COVERAGE};
use crate::analysis::inference::clusters::SeriesClusters;
use crate::analysis::inference::loss_sample::{LossPanel, LossSample};
use crate::analysis::inference::timeline::Timeline;
use crate::analysis::random::RandomStream;
use crate::analysis::series_pass::{Projection, map_each_series};
use crate::backtest::TargetSeries;
use crate::data::{ColumnIndex, Period, Transform};
use crate::numerics::statistics::inference::CosineBasis;
use crate::store::{ForecastReader, SeriesForecasts};
use crate::study::{Loss, SeriesSpec};
use crate::{Error, Result};

/// The size of the random sample of series that the report and the meta-model use.
pub(crate) const MAX_SAMPLED_SERIES: usize = 200;

/// Aggregated scores, whose size does not grow with the product of series and origins.
#[derive(Debug)]
pub(crate) struct ScoreAggregates<'a> {
    pub(crate) design: AnalysisDesign<'a>,
    /// The series with a scored cell, in the study's order.
    pub(crate) series: Vec<ScoredSeries>,
    /// The sorted indices in `series` of the sampled series.
    pub(crate) sampled_indices: Vec<usize>,
    pub(crate) totals: ScoringTotals,
    pub(crate) target_periods: foldhash::HashSet<Period>,
    pub(crate) panel: LossPanel,
    /// The losses of `panel`, summed over horizons.
    pub(crate) overall_sample: LossSample,
    pub(crate) clusters: SeriesClusters,
}

impl<'a> ScoreAggregates<'a> {
    /// Scores `forecasts` without the tests of single series.
    pub(crate) fn compute(design: AnalysisDesign<'a>, forecasts: &ForecastReader) -> Result<Self> {
        Self::from_forecasts(design, forecasts, false)
    }

    /// Scores `forecasts`, and tests each model on each series and horizon.
    pub(crate) fn compute_with_tests(
        design: AnalysisDesign<'a>,
        forecasts: &ForecastReader,
    ) -> Result<Self> {
        Self::from_forecasts(design, forecasts, true)
    }

    /// Reads the forecasts once, or twice if a model's coverage is below `MIN_COVERAGE`.
    fn from_forecasts(
        mut design: AnalysisDesign<'a>,
        forecasts: &ForecastReader,
        run_tests: bool,
    ) -> Result<Self> {
        if design.loss == Loss::Rmsse && !forecasts.has_rms_scales() {
            return Err(Error::input("the run has no RMSSE scales, which the loss `rmsse` needs")
                .with_help("run its backtest again with this release"));
        }
        let clusters = SeriesClusters::new(design.study);
        let data = (design.loss == Loss::Crps).then(|| forecasts.run().load_data()).transpose()?;
        let columns = data.as_ref().map(ColumnIndex::new);
        let calibrate = |columns| Calibration::from_all_models(forecasts, columns);
        let calibration = columns.as_ref().map(calibrate).transpose()?;
        let distributions = calibration.as_ref().zip(columns.as_ref());
        let run_pass = |design: &AnalysisDesign<'_>| {
            ScoringPass::from_forecasts(design, &clusters, forecasts, distributions, run_tests)
        };
        let mut pass = run_pass(&design)?;
        for (model_index, model) in design.models.iter_mut().enumerate() {
            let coverage = pass.totals.compute_coverage(model_index, design.benchmark_index);
            model.is_ranked = coverage.is_nan() || coverage >= MIN_COVERAGE;
        }
        if design.models.iter().any(|model| !model.is_ranked) {
            drop(pass);
            pass = run_pass(&design)?;
        }
        let ScoringPass { series, totals, panel, reservoir } = pass;
        let horizons = &design.study.horizons;
        let slots = panel.by_origin.slots().iter();
        Ok(Self {
            series,
            sampled_indices: reservoir.into_iter().map(|(_, index)| index).sorted().collect(),
            totals,
            target_periods: slots.map(|&(origin, it)| origin + horizons[it] as Period).collect(),
            overall_sample: panel.build_sample(&design),
            panel,
            clusters,
            design,
        })
    }

    /// The basis over the panel's origins; `None` if the observations are clusters or too few.
    pub(crate) fn get_date_basis(&self) -> Option<&CosineBasis> {
        self.overall_sample.basis.as_deref().filter(|_| !self.panel.is_clustered())
    }

    pub(crate) fn get_spec(&self, series: &ScoredSeries) -> &'a SeriesSpec {
        &self.design.study.series[series.index]
    }

    pub(crate) fn iter_sampled(&self) -> impl Iterator<Item = &ScoredSeries> {
        self.sampled_indices.iter().map(|&index| &self.series[index])
    }

    /// Sums a model's losses over all series and horizons.
    pub(crate) fn sum_losses(&self, model_index: usize) -> LossSums {
        self.series.iter().map(|series| series.sum_over_horizons(model_index)).sum()
    }

    /// Returns the distinct transforms of the scored series, and each series' index among them.
    pub(crate) fn index_transforms(&self) -> (Vec<&'a Transform>, Vec<usize>) {
        let mut transforms = Vec::new();
        let find_or_insert = |series| {
            let transform = &self.get_spec(series).transform;
            transforms.iter().position(|&known| known == transform).unwrap_or_else(|| {
                transforms.push(transform);
                transforms.len() - 1
            })
        };
        let transform_indices = self.series.iter().map(find_or_insert).collect();
        (transforms, transform_indices)
    }
}

#[derive(Default)]
struct ScoringPass {
    series: Vec<ScoredSeries>,
    totals: ScoringTotals,
    panel: LossPanel,
    /// The lowest random keys so far, each with an index in `series`.
    reservoir: BinaryHeap<(u64, usize)>,
}

impl ScoringPass {
    /// The CRPS is scored only with `distributions`.
    fn from_forecasts(
        design: &AnalysisDesign<'_>,
        clusters: &SeriesClusters,
        forecasts: &ForecastReader,
        distributions: Option<(&Calibration<'_>, &ColumnIndex<'_>)>,
        run_tests: bool,
    ) -> Result<Self> {
        let mut pass = Self { totals: ScoringTotals::new(design), ..Self::default() };
        let score = |series: &SeriesForecasts| {
            let Some((calibration, columns)) = distributions else {
                return Ok(score_series(design, series, &[], run_tests));
            };
            let study = design.study;
            let target = TargetSeries::new(study, &study.series[series.series_index], columns)?;
            let calibration = calibration.prepare_series(&target, Some(series));
            let list_crps = |index| list_scaled_crps(&calibration, &target, series, index);
            let scaled_crps = (0..study.models.len()).map(list_crps).collect_vec();
            Ok(score_series(design, series, &scaled_crps, run_tests))
        };
        map_each_series(
            forecasts,
            distributions.map_or(Projection::Points, |_| Projection::Distributions),
            score,
            |scores| pass.add_series(design, clusters, scores),
        )?;
        Ok(pass)
    }

    fn add_series(
        &mut self,
        design: &AnalysisDesign<'_>,
        clusters: &SeriesClusters,
        scores: SeriesScores,
    ) {
        self.totals.add_totals(scores.totals);
        let Some(mut scored) = scores.scored else { return };
        self.panel.add_series(clusters.cluster_indices[scored.index], &scores.timeline);
        let key = RandomStream::SeriesSample.create_generator(design.study, scored.index).random();
        self.reservoir.push((key, self.series.len()));
        let is_full = self.reservoir.len() > MAX_SAMPLED_SERIES;
        let evicted = is_full.then(|| self.reservoir.pop()).flatten();
        if evicted != Some((key, self.series.len())) {
            scored.losses = scores.timeline.map_values(|_, point| point.own);
            evicted.inspect(|&(_, index)| self.series[index].losses = Timeline::default());
        }
        self.series.push(scored);
    }
}
