//! The counts and sums that are accumulated over all series.

use std::collections::BTreeMap;
use std::ops::AddAssign;

use super::accuracy::LossSums;
use super::cost::FitCost;
use crate::analysis::design::AnalysisDesign;
use crate::analysis::status::{ScoringStatus, StatusCounts};
use crate::data::Period;
use crate::study::Study;

/// The totals of one series, or their sum over several.
#[derive(Debug, Default)]
pub(crate) struct ScoringTotals {
    /// By seed index.
    pub(crate) status_counts: Vec<StatusCounts>,
    /// By seed index.
    pub(crate) costs: Vec<FitCost>,
    /// By seed index.
    pub(crate) seed_sums: Vec<LossSums>,
    /// By model index: the cells on which both the model and the benchmark can be scored.
    pub(crate) covered_counts: Vec<u64>,
    /// By regime (inside, then outside), then model index.
    pub(crate) regime_sums: Vec<LossSums>,
    /// The failed and skipped forecasts, by seed index, status and detail.
    pub(crate) failure_counts: BTreeMap<(usize, ScoringStatus, String), usize>,
}

impl ScoringTotals {
    pub(crate) fn new(design: &AnalysisDesign<'_>) -> Self {
        let (seed_count, model_count) = (design.study.models.len(), design.models.len());
        Self {
            status_counts: vec![StatusCounts::default(); seed_count],
            costs: vec![FitCost::default(); seed_count],
            seed_sums: vec![LossSums::default(); seed_count],
            covered_counts: vec![0; model_count],
            regime_sums: vec![LossSums::default(); 2 * model_count],
            failure_counts: BTreeMap::new(),
        }
    }

    /// Computes the share of the benchmark's cells that a model also forecast.
    pub(crate) fn compute_coverage(&self, model_index: usize, benchmark_index: usize) -> f64 {
        self.covered_counts[model_index] as f64 / self.covered_counts[benchmark_index] as f64
    }

    /// Sums the status counts of all models.
    pub(crate) fn sum_status_counts(&self) -> StatusCounts {
        self.status_counts.iter().copied().sum()
    }

    pub(crate) fn add_totals(&mut self, other: Self) {
        add_elementwise(&mut self.status_counts, &other.status_counts);
        add_elementwise(&mut self.costs, &other.costs);
        add_elementwise(&mut self.seed_sums, &other.seed_sums);
        add_elementwise(&mut self.covered_counts, &other.covered_counts);
        add_elementwise(&mut self.regime_sums, &other.regime_sums);
        for (key, count) in other.failure_counts {
            *self.failure_counts.entry(key).or_default() += count;
        }
    }
}

/// Adds `terms` to `totals` by index, extending `totals` if it is shorter.
pub(crate) fn add_elementwise<T: AddAssign + Copy + Default>(totals: &mut Vec<T>, terms: &[T]) {
    totals.resize(totals.len().max(terms.len()), T::default());
    totals.iter_mut().zip(terms).for_each(|(total, &term)| *total += term);
}

/// Whether `target` is within one of the spans of the study's regime.
pub(crate) fn is_inside_regime(study: &Study, target: Period) -> bool {
    let mut spans = study.regimes.iter().flat_map(|regimes| &regimes.spans);
    spans.any(|&(first, last)| (first..=last).contains(&target))
}
