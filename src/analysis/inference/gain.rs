//! A model's improvement on a baseline, with a confidence interval and a test that agree.

use super::loss_sample::LossSample;
use super::significance::{CorrectedTest, Verdict};
use crate::analysis::design::AnalysisDesign;
use crate::numerics::statistics::inference::{Interval, LossComparison, NO_INTERVAL};

/// The relative reduction of the baseline's score. The interval and the test are corrected for the
/// number of models, so both are valid for the model that ranks first.
pub(crate) struct GainEstimate {
    pub(crate) improvement: f64,
    pub(crate) interval: Interval,
    pub(crate) test: CorrectedTest,
}

impl GainEstimate {
    pub(crate) fn new(
        design: &AnalysisDesign<'_>,
        sample: &LossSample,
        model_index: usize,
    ) -> Self {
        let to_improvement = |loss_ratio: f64| 1.0 - design.metric.convert_to_score(loss_ratio);
        let outcome = sample.test_model(design, model_index);
        let test = CorrectedTest::among_models(outcome, design.count_challengers().max(1));
        let losses = sample.iter_points(model_index).map(|(_, point)| (point.own, point.baseline));
        let (own, baseline) = losses.fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
        let ratio = if test.verdict == Verdict::Identical { 1.0 } else { own / baseline };
        let projections =
            sample.project_fields(design, model_index, [|it| it.own, |it| it.baseline]);
        let [low, high] = projections.map_or(NO_INTERVAL, |[own, baseline]| {
            let comparison = LossComparison { own: &own, baseline: &baseline };
            comparison.estimate_ratio_interval(design.get_alpha_per_model())
        });
        Self { improvement: to_improvement(ratio), interval: [high, low].map(to_improvement), test }
    }
}
