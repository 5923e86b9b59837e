//! The Diebold–Mariano tests of one series.

use itertools::iproduct;

use super::loss_sample::{Dependence, LossPoint, LossSample};
use super::timeline::Timeline;
use crate::analysis::design::AnalysisDesign;
use crate::numerics::statistics::inference::{TestOutcome, test_hln};

/// The calibrated test, and that of Harvey, Leybourne and Newbold.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SeriesTest {
    pub(crate) calibrated: TestOutcome,
    pub(crate) hln: TestOutcome,
}

/// Tests each model against the benchmark, by model index and then horizon index. The forecasts
/// cover `delay` periods more than their horizon.
pub(crate) fn test_series(
    design: &AnalysisDesign<'_>,
    timeline: &Timeline<LossPoint>,
    delay: usize,
) -> Vec<SeriesTest> {
    let samples = LossSample::split_by_horizon(design, timeline, Dependence::Overlapping { delay });
    let mut differential = Vec::new();
    let run_tests = |(model_index, sample): (usize, &LossSample)| {
        differential.clear();
        differential.extend(sample.iter_points(model_index).map(|(_, it)| it.own - it.baseline));
        let hln = test_hln(&differential, design.count_overlapping_origins(sample.get_span()));
        SeriesTest { calibrated: sample.test_model(design, model_index), hln }
    };
    iproduct!(0..design.models.len(), &samples).map(run_tests).collect()
}
