//! The observations of every test and confidence interval: losses summed over series at each
//! origin, so that the variance estimate includes any correlation between series.

use std::ops::AddAssign;
use std::sync::Arc;

use itertools::Itertools;

use super::clusters::MIN_CLUSTER_COUNT;
use super::timeline::{DatedRows, Timeline};
use crate::analysis::basis_cache::BasisKey;
use crate::analysis::design::AnalysisDesign;
use crate::data::Period;
use crate::numerics::statistics::inference::{
    CosineBasis, LossComparison, Projection, TestOutcome,
};

/// With fewer origins in every series, clusters of series are the observations instead.
pub(crate) const MIN_ORIGIN_COUNT: usize = 6;

/// One model's sums over some cells.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LossPoint {
    pub(crate) cell_count: f64,
    /// The loss of the analysis' metric.
    pub(crate) own: f64,
    /// The baseline's loss on the same cells.
    pub(crate) baseline: f64,
    pub(crate) wins: f64,
    /// These cells' linearised share of the log of their series' loss ratio.
    pub(crate) log_ratio: f64,
}

impl AddAssign for LossPoint {
    fn add_assign(&mut self, other: Self) {
        self.cell_count += other.cell_count;
        self.own += other.own;
        self.baseline += other.baseline;
        self.wins += other.wins;
        self.log_ratio += other.log_ratio;
    }
}

/// The sum of the timelines of several series.
#[derive(Debug, Default)]
pub(crate) struct LossPanel {
    pub(crate) by_origin: Timeline<LossPoint>,
    /// Keyed by cluster index instead of origin. It is complete only if no series has enough origins.
    by_cluster: Timeline<LossPoint>,
    pub(crate) max_origin_count: usize,
    series_count: usize,
    /// The clusters that have a series.
    pub(crate) clusters: foldhash::HashSet<usize>,
}

impl LossPanel {
    pub(crate) fn add_series(&mut self, cluster_index: usize, series: &Timeline<LossPoint>) {
        let origin_count = series.slots().iter().map(|slot| slot.0).dedup().count();
        self.max_origin_count = self.max_origin_count.max(origin_count);
        self.series_count += 1;
        self.clusters.insert(cluster_index);
        self.by_origin.add_rows(series, |slot| slot);
        if self.max_origin_count < MIN_ORIGIN_COUNT {
            self.by_cluster
                .add_rows(series, |(_, horizon_index)| (cluster_index as Period, horizon_index));
        }
    }

    /// Whether the observations are clusters of series, for lack of origins.
    pub(crate) fn is_clustered(&self) -> bool {
        self.max_origin_count < MIN_ORIGIN_COUNT && self.clusters.len() >= MIN_CLUSTER_COUNT
    }

    /// Builds the sample over all horizons.
    pub(crate) fn build_sample(&self, design: &AnalysisDesign<'_>) -> LossSample {
        let (timeline, dependence) = self.choose_observations(design);
        LossSample::sum_over_horizons(design, timeline, dependence)
    }

    /// Builds the sample at each horizon.
    pub(crate) fn build_horizon_samples(&self, design: &AnalysisDesign<'_>) -> Vec<LossSample> {
        let (timeline, dependence) = self.choose_observations(design);
        LossSample::split_by_horizon(design, timeline, dependence)
    }

    fn choose_observations(
        &self,
        design: &AnalysisDesign<'_>,
    ) -> (&Timeline<LossPoint>, Dependence) {
        match self.is_clustered() {
            true => (&self.by_cluster, Dependence::Clustered { series_count: self.series_count }),
            false => (&self.by_origin, Dependence::Overlapping { delay: design.delay }),
        }
    }
}

/// How the observations of a sample depend on each other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Dependence {
    /// They are origins whose forecasts reach `delay` periods further than their horizon.
    Overlapping { delay: usize },
    /// They are independent clusters of series.
    Clustered { series_count: usize },
}

/// The losses of every model at one horizon, or summed over all.
#[derive(Debug)]
pub(crate) struct LossSample {
    pub(crate) rows: DatedRows<LossPoint>,
    dependence: Dependence,
    /// The number of horizons that are summed, and the longest.
    horizon_count: usize,
    max_horizon: usize,
    /// The basis of the common sample; `None` if it has too few observations.
    pub(crate) basis: Option<Arc<CosineBasis>>,
}

impl LossSample {
    pub(crate) fn sum_over_horizons(
        design: &AnalysisDesign<'_>,
        timeline: &Timeline<LossPoint>,
        dependence: Dependence,
    ) -> Self {
        Self::new(design, timeline.sum_by_date(|slot| slot.0), dependence, &design.study.horizons)
    }

    pub(crate) fn split_by_horizon(
        design: &AnalysisDesign<'_>,
        timeline: &Timeline<LossPoint>,
        dependence: Dependence,
    ) -> Vec<Self> {
        let horizons = &design.study.horizons;
        let parts = timeline.split_by_horizon(horizons.len()).into_iter().zip(horizons);
        parts.map(|(rows, &horizon)| Self::new(design, rows, dependence, &[horizon])).collect()
    }

    fn new(
        design: &AnalysisDesign<'_>,
        rows: DatedRows<LossPoint>,
        dependence: Dependence,
        horizons: &[usize],
    ) -> Self {
        let (horizon_count, max_horizon) = (horizons.len(), horizons[horizons.len() - 1]);
        let sample = Self { rows, dependence, horizon_count, max_horizon, basis: None };
        Self { basis: sample.build_basis(design, design.benchmark_index), ..sample }
    }

    /// The periods that a forecast spans; 1 if the observations are clusters.
    pub(crate) fn get_span(&self) -> usize {
        match self.dependence {
            Dependence::Overlapping { delay } => (self.max_horizon + delay).max(1),
            Dependence::Clustered { .. } => 1,
        }
    }

    /// The observations at which `model_index` has a forecast.
    pub(crate) fn iter_points(
        &self,
        model_index: usize,
    ) -> impl Iterator<Item = (Period, &LossPoint)> {
        let points = self.rows.iter_rows().map(move |(date, row)| (date, &row[model_index]));
        points.filter(|(_, point)| point.cell_count > 0.0)
    }

    /// Projects `fields` of a model's points. Returns `None` if it has too few.
    pub(crate) fn project_fields<const N: usize>(
        &self,
        design: &AnalysisDesign<'_>,
        model_index: usize,
        fields: [fn(&LossPoint) -> f64; N],
    ) -> Option<[Projection; N]> {
        let own_basis;
        let basis = if design.models[model_index].is_ranked {
            self.basis.as_deref()?
        } else {
            own_basis = self.build_basis(design, model_index)?;
            &own_basis
        };
        Some(
            fields
                .map(|field| basis.project(self.iter_points(model_index).map(|(_, it)| field(it)))),
        )
    }

    /// Tests a model against the baseline.
    pub(crate) fn test_model(
        &self,
        design: &AnalysisDesign<'_>,
        model_index: usize,
    ) -> TestOutcome {
        let mut equalities =
            self.iter_points(model_index).map(|(_, point)| point.own == point.baseline);
        if equalities.all_equal_value() == Ok(true) {
            return TestOutcome::Identical;
        }
        match self.project_fields(design, model_index, [|point| point.own, |point| point.baseline])
        {
            Some([own, baseline]) => LossComparison { own: &own, baseline: &baseline }.test(),
            None => TestOutcome::NotTestable,
        }
    }

    fn build_basis(
        &self,
        design: &AnalysisDesign<'_>,
        model_index: usize,
    ) -> Option<Arc<CosineBasis>> {
        let observations =
            self.iter_points(model_index).map(|(date, it)| (date, it.cell_count as u64));
        let series_count = match self.dependence {
            Dependence::Clustered { series_count } => Some(series_count),
            Dependence::Overlapping { .. } => None,
        };
        design.basis_cache.get_or_build(BasisKey {
            observations: observations.collect(),
            span: self.get_span(),
            horizon_count: self.horizon_count,
            clustered_series_count: series_count,
        })
    }
}
