//! `diebold_mariano.csv`, `verdicts.csv` and `test_size.csv`: the test of each model against the
//! benchmark on each series and horizon.

use itertools::{Itertools, iproduct, izip};
use rayon::prelude::*;
use serde::Serialize;

use super::writer::Applicable;
use crate::analysis::basis_cache::BasisKey;
use crate::analysis::design::{AnalysisDesign, SIGNIFICANCE_LEVEL};
use crate::analysis::inference::significance::{
    CorrectedTest, Verdict, VerdictCounts, correct_tests,
};
use crate::analysis::random::RandomStream;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::data::Period;
use crate::numerics::statistics::inference::{ErrorSimulator, LossComparison};
use crate::study::Loss;

/// The size simulation draws about this many errors over all horizons.
const SIMULATED_ERROR_COUNT: usize = 1_000_000;
const MIN_TRIAL_COUNT: usize = 100;
const MAX_TRIAL_COUNT: usize = 10_000;

#[derive(Clone, Serialize)]
pub(crate) struct DieboldMarianoRow<'a> {
    pub(crate) series: &'a str,
    pub(crate) model: &'a str,
    pub(crate) horizon: usize,
    forecasts: u64,
    relative_mae: f64,
    relative_rmse: f64,
    #[serde(flatten)]
    pub(crate) test: CorrectedTest,
    hln_statistic: Option<f64>,
    hln_p_value: Option<f64>,
    hln_q_value: Option<f64>,
    hln_verdict: Verdict,
}

#[derive(Serialize)]
pub(crate) struct VerdictsRow<'a> {
    model: &'a str,
    #[serde(flatten)]
    pub(crate) counts: VerdictCounts,
    hln_tests: usize,
    hln_better: usize,
    hln_worse: usize,
}

#[derive(Serialize)]
pub(crate) struct TestSizeRow {
    horizon: usize,
    #[serde(flatten)]
    counts: VerdictCounts,
    errors: usize,
    trials: Option<usize>,
    size: Option<f64>,
}

/// Yields the rows lazily, and records each row's verdicts in `totals`.
pub(crate) fn iter_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
    totals: &mut VerdictTotals,
) -> Applicable<impl Iterator<Item = DieboldMarianoRow<'a>>> {
    let (design, horizons) = (&aggregates.design, &aggregates.design.study.horizons);
    if design.count_challengers() == 0 {
        return Err("the study has no model besides the benchmark".into());
    }
    let challenger_indices = design.iter_challengers().map(|(index, _)| index).collect_vec();
    let cases = iproduct!(&aggregates.series, challenger_indices, 0..horizons.len());
    let tests = cases
        .clone()
        .map(|(series, model_index, horizon_index)| series.get_test(model_index, horizon_index));
    // On one series these are the tests of `horizons.csv`, and must give the same verdicts.
    let model_count = if aggregates.series.len() == 1 { design.count_challengers() } else { 1 };
    let calibrated = correct_tests(tests.clone().map(|test| test.calibrated), model_count);
    let hln = correct_tests(tests.map(|test| test.hln), 1);
    Ok(izip!(cases, calibrated, hln).map(
        move |((series, model_index, horizon_index), test, hln)| {
            totals.by_model[model_index].record_verdict(test.verdict);
            totals.hln_by_model[model_index].record_verdict(hln.verdict);
            totals.by_horizon[horizon_index].record_verdict(test.verdict);
            let sums = series.get_sums(model_index, horizon_index);
            DieboldMarianoRow {
                series: &aggregates.get_spec(series).id,
                model: design.models[model_index].name,
                horizon: horizons[horizon_index],
                forecasts: sums.count as u64,
                relative_mae: sums.compute_relative_error(Loss::Absolute),
                relative_rmse: sums.compute_relative_error(Loss::Squared),
                test,
                hln_statistic: hln.statistic,
                hln_p_value: hln.p_value,
                hln_q_value: hln.q_value,
                hln_verdict: hln.verdict,
            }
        },
    ))
}

/// The verdicts of all series, counted by model and by horizon.
pub(crate) struct VerdictTotals {
    by_model: Vec<VerdictCounts>,
    hln_by_model: Vec<VerdictCounts>,
    /// Empty if the study has no model to test.
    by_horizon: Vec<VerdictCounts>,
}

impl VerdictTotals {
    pub(crate) fn new(design: &AnalysisDesign<'_>) -> Self {
        let by_model = vec![VerdictCounts::default(); design.models.len()];
        let has_tests = design.count_challengers() > 0;
        let horizon_count = if has_tests { design.study.horizons.len() } else { 0 };
        let by_horizon = vec![VerdictCounts::default(); horizon_count];
        Self { hln_by_model: by_model.clone(), by_model, by_horizon }
    }

    pub(crate) fn build_model_rows<'a>(&self, design: &AnalysisDesign<'a>) -> Vec<VerdictsRow<'a>> {
        let rows = design.iter_challengers().map(|(index, model)| VerdictsRow {
            model: model.name,
            counts: self.by_model[index],
            hln_tests: self.hln_by_model[index].tests,
            hln_better: self.hln_by_model[index].better,
            hln_worse: self.hln_by_model[index].worse,
        });
        rows.collect()
    }

    pub(crate) fn build_size_rows(&self, aggregates: &ScoreAggregates<'_>) -> Vec<TestSizeRow> {
        let horizons = self.by_horizon.par_iter().enumerate();
        horizons.map(|(index, &counts)| simulate_size(aggregates, index, counts)).collect()
    }
}

/// Measures how often the test rejects a true null with as many errors as the median series has.
fn simulate_size(
    aggregates: &ScoreAggregates<'_>,
    horizon_index: usize,
    counts: VerdictCounts,
) -> TestSizeRow {
    let (design, study) = (&aggregates.design, aggregates.design.study);
    let sums =
        aggregates.series.iter().map(|it| it.get_sums(design.benchmark_index, horizon_index));
    let error_counts = sums.map(|sums| sums.count as usize).sorted_unstable();
    let errors = error_counts.as_slice()[aggregates.series.len() / 2];
    let horizon = study.horizons[horizon_index];
    let origins = (0..errors).map(|index| (index * study.origins.step) as Period).collect_vec();
    let span = (horizon + design.delay).max(1);
    let key = BasisKey::for_series(origins.iter().copied(), span);
    let Some(basis) = design.basis_cache.get_or_build(key) else {
        return TestSizeRow { horizon, counts, errors, trials: None, size: None };
    };
    let simulator = ErrorSimulator::new(&origins, span);
    let mut rng = RandomStream::TestSize.create_generator(study, horizon);
    let is_rejected = |_: &usize| {
        let [own, baseline] = [(); 2].map(|()| {
            let errors = simulator.draw_errors(&mut rng).into_iter();
            basis.project(errors.map(|error| design.loss.compute_loss(error)))
        });
        let p_value = LossComparison { own: &own, baseline: &baseline }.test().p_value();
        p_value.is_some_and(|p_value| p_value <= SIGNIFICANCE_LEVEL)
    };
    let trial_count = SIMULATED_ERROR_COUNT / (errors * study.horizons.len());
    let trial_count = trial_count.clamp(MIN_TRIAL_COUNT, MAX_TRIAL_COUNT);
    let size = (0..trial_count).filter(is_rejected).count() as f64 / trial_count as f64;
    TestSizeRow { horizon, counts, errors, trials: Some(trial_count), size: Some(size) }
}
