//! Verdicts, and the corrections for the number of tests that they depend on.

use itertools::Itertools;
use serde::Serialize;

use super::loss_sample::LossSample;
use crate::analysis::design::{AnalysisDesign, SIGNIFICANCE_LEVEL};
use crate::numerics::statistics::inference::{TestOutcome, compute_q_values};

/// What a test concludes about a model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Its loss is significantly lower than the baseline's.
    Better,
    /// Its loss is significantly higher.
    Worse,
    /// The difference is not significant.
    #[serde(rename = "no detectable difference")]
    NoDifference,
    /// The losses are equal on every cell.
    Identical,
    /// There are too few losses, or their difference is constant.
    #[serde(rename = "not testable")]
    NotTestable,
}

impl std::fmt::Display for Verdict {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

/// A test after the correction for its family.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct CorrectedTest {
    /// The test statistic; negative favours the model.
    pub statistic: Option<f64>,
    /// The p-value of this test alone.
    pub p_value: Option<f64>,
    /// The p-value after the correction.
    pub q_value: Option<f64>,
    /// The conclusion at the 5% level.
    pub verdict: Verdict,
}

impl CorrectedTest {
    pub(crate) fn new(outcome: TestOutcome, q_value: Option<f64>) -> Self {
        let verdict = match outcome {
            TestOutcome::Identical => Verdict::Identical,
            TestOutcome::NotTestable => Verdict::NotTestable,
            _ if q_value.is_none_or(|q| q > SIGNIFICANCE_LEVEL) => Verdict::NoDifference,
            TestOutcome::Tested { statistic, .. } if statistic < 0.0 => Verdict::Better,
            TestOutcome::Tested { .. } => Verdict::Worse,
        };
        Self { statistic: outcome.statistic(), p_value: outcome.p_value(), q_value, verdict }
    }

    /// A test with Bonferroni's correction for choosing among `model_count` models.
    pub(crate) fn among_models(outcome: TestOutcome, model_count: usize) -> Self {
        Self::new(outcome, outcome.p_value().map(|p| (p * model_count as f64).min(1.0)))
    }
}

/// Corrects a family of tests for the false discovery rate. No q-value is below Bonferroni's for
/// `model_count` models, so that adding poor models cannot make a gain significant.
pub(crate) fn correct_tests(
    outcomes: impl Iterator<Item = TestOutcome> + Clone,
    model_count: usize,
) -> impl Iterator<Item = CorrectedTest> {
    let p_values = outcomes.clone().filter_map(TestOutcome::p_value).collect_vec();
    let mut q_values = compute_q_values(&p_values).into_iter();
    outcomes.map(move |outcome| {
        let min_q_value = CorrectedTest::among_models(outcome, model_count).q_value;
        CorrectedTest::new(outcome, min_q_value.and_then(|min| Some(q_values.next()?.max(min))))
    })
}

/// Tests every model against the benchmark in each of `samples`, by sample and then model index.
pub(crate) fn test_horizons(
    design: &AnalysisDesign<'_>,
    samples: &[LossSample],
) -> Vec<CorrectedTest> {
    let cases = samples.iter().cartesian_product(0..design.models.len());
    let outcomes =
        cases.map(|(sample, model_index)| sample.test_model(design, model_index)).collect_vec();
    correct_tests(outcomes.iter().copied(), design.count_challengers()).collect()
}

/// The number of tests with each verdict.
#[derive(Clone, Copy, Default, Serialize)]
pub(crate) struct VerdictCounts {
    pub(crate) tests: usize,
    pub(crate) better: usize,
    pub(crate) worse: usize,
    pub(crate) no_difference: usize,
    identical: usize,
    not_testable: usize,
}

impl VerdictCounts {
    pub(crate) fn record_verdict(&mut self, verdict: Verdict) {
        self.tests += usize::from(!matches!(verdict, Verdict::Identical | Verdict::NotTestable));
        *match verdict {
            Verdict::Better => &mut self.better,
            Verdict::Worse => &mut self.worse,
            Verdict::NoDifference => &mut self.no_difference,
            Verdict::Identical => &mut self.identical,
            Verdict::NotTestable => &mut self.not_testable,
        } += 1;
    }
}
