//! `clark_west.csv` and `nested_pairs.csv`: tests of the terms that a model adds to one it nests.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::writer::Applicable;
use crate::Result;
use crate::analysis::basis_cache::BasisKey;
use crate::analysis::design::AnalysisDesign;
use crate::analysis::inference::significance::{
    CorrectedTest, Verdict, VerdictCounts, correct_tests,
};
use crate::analysis::scoring::accuracy::is_rounding_error;
use crate::analysis::series_pass::{Projection, map_each_series};
use crate::analysis::status::is_scored;
use crate::numerics::statistics::inference::{
    TestOutcome, compute_adjusted_gain, test_adjusted_gain,
};
use crate::store::{ForecastReader, SeriesForecasts};
use crate::study::Study;

#[derive(Serialize)]
pub(crate) struct ClarkWestRow<'a> {
    series: &'a str,
    smaller: &'a str,
    larger: &'a str,
    horizon: usize,
    forecasts: usize,
    relative_rmse: f64,
    #[serde(flatten)]
    test: CorrectedTest,
}

#[derive(Serialize)]
pub(crate) struct NestedPairRow<'a> {
    smaller: &'a str,
    larger: &'a str,
    pub(crate) tests: usize,
    pub(crate) better: usize,
    /// The significant tests in which the larger model also has the lower RMSE.
    pub(crate) more_accurate: usize,
}

struct NestedTest {
    series_index: usize,
    pair_index: usize,
    horizon_index: usize,
    forecast_count: usize,
    /// The ratio of the larger model's RMSE to the smaller's.
    relative_rmse: f64,
    outcome: TestOutcome,
}

/// The uncorrected test of each series, nested pair and horizon.
pub(crate) struct NestedTests<'a> {
    study: &'a Study,
    tests: Vec<NestedTest>,
}

impl<'a> NestedTests<'a> {
    pub(crate) fn run(
        design: &AnalysisDesign<'a>,
        forecasts: &ForecastReader,
    ) -> Result<Applicable<Self>> {
        let study = design.study;
        if study.nested.is_empty() {
            return Ok(Err("the study declares no nested pairs".into()));
        }
        let test_series = |series: &SeriesForecasts| {
            let cases = iproduct!(0..study.nested.len(), 0..study.horizons.len());
            let tests = cases.map(|(pair_index, horizon_index)| {
                test_nested_pair(design, series, pair_index, horizon_index)
            });
            Ok(tests.filter(|test| test.forecast_count > 0).collect_vec())
        };
        let mut tests = Vec::new();
        map_each_series(forecasts, Projection::Points, test_series, |series_tests| {
            tests.extend(series_tests)
        })?;
        Ok(Ok(Self { study, tests }))
    }

    pub(crate) fn iter_rows(&self) -> impl Iterator<Item = ClarkWestRow<'a>> {
        let study = self.study;
        self.iter_corrected().map(move |(test, corrected)| ClarkWestRow {
            series: &study.series[test.series_index].id,
            smaller: &study.nested[test.pair_index].0,
            larger: &study.nested[test.pair_index].1,
            horizon: study.horizons[test.horizon_index],
            forecasts: test.forecast_count,
            relative_rmse: test.relative_rmse,
            test: corrected,
        })
    }

    pub(crate) fn build_pair_rows(&self) -> Vec<NestedPairRow<'a>> {
        let mut totals = vec![(VerdictCounts::default(), 0); self.study.nested.len()];
        for (test, CorrectedTest { verdict, .. }) in self.iter_corrected() {
            let (counts, more_accurate) = &mut totals[test.pair_index];
            counts.record_verdict(verdict);
            *more_accurate += usize::from(verdict == Verdict::Better && test.relative_rmse < 1.0);
        }
        let rows = self.study.nested.iter().zip(totals).map(|((smaller, larger), total)| {
            let (VerdictCounts { tests, better, .. }, more_accurate) = total;
            NestedPairRow { smaller, larger, tests, better, more_accurate }
        });
        rows.collect()
    }

    fn iter_corrected(&self) -> impl Iterator<Item = (&NestedTest, CorrectedTest)> {
        let corrected_tests = correct_tests(self.tests.iter().map(|test| test.outcome), 1);
        self.tests.iter().zip(corrected_tests).map(|(test, mut corrected)| {
            // The test is one-sided, and a positive statistic favours the larger model.
            if corrected.verdict == Verdict::Worse {
                corrected.verdict = Verdict::Better;
            }
            (test, corrected)
        })
    }
}

/// With several seeds, the adjusted gain is the mean over every pairing of the two models' seeds.
fn test_nested_pair(
    design: &AnalysisDesign<'_>,
    forecasts: &SeriesForecasts,
    pair_index: usize,
    horizon_index: usize,
) -> NestedTest {
    let study = design.study;
    let (smaller, larger) = &study.nested[pair_index];
    let larger_seeds = study.list_replicate_indices(larger).collect_vec();
    let seed_pairs = iproduct!(study.list_replicate_indices(smaller), larger_seeds).collect_vec();
    let (mut origins, mut gains, mut squares) = (Vec::new(), Vec::new(), [0.0; 2]);
    for origin_index in design.iter_common_origins(forecasts, horizon_index) {
        let get_cell = |seed_index| forecasts.get_cell(seed_index, origin_index, horizon_index);
        let cell_pairs = seed_pairs.iter().map(|&(a, b)| [a, b].map(get_cell));
        if cell_pairs.clone().flatten().all(is_scored) {
            let mut gain = 0.0;
            for cells in cell_pairs {
                let [a, b] = cells.map(|cell| cell.actual - cell.prediction);
                let b = if is_rounding_error(a - b, cells[0].actual, a) { a } else { b };
                gain += compute_adjusted_gain(a, b) / seed_pairs.len() as f64;
                squares = [squares[0] + a * a, squares[1] + b * b];
            }
            origins.push(forecasts.origins[origin_index]);
            gains.push(gain);
        }
    }
    let span =
        (study.horizons[horizon_index] + study.series[forecasts.series_index].get_delay()).max(1);
    let basis = design.basis_cache.get_or_build(BasisKey::for_series(origins.into_iter(), span));
    NestedTest {
        series_index: forecasts.series_index,
        pair_index,
        horizon_index,
        forecast_count: gains.len(),
        relative_rmse: (squares[1] / squares[0]).sqrt(),
        outcome: basis.map_or(TestOutcome::NotTestable, |basis| {
            test_adjusted_gain(&basis.project(gains.iter().copied()))
        }),
    }
}
