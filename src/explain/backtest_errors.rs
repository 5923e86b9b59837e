//! Compares each explained model's backtest errors with those of the other models.

use itertools::Itertools;
use serde::Serialize;

use super::job::ExplanationJob;
use crate::Result;
use crate::backtest::stored_forecasts;
use crate::store::{Run, SeriesForecasts};
use crate::study::ModelSpec;

/// An explained model against another, over the forecasts that both made.
#[derive(Serialize)]
pub(super) struct RmseComparisonRow<'a> {
    rival: &'a str,
    forecasts: usize,
    rmse: f64,
    rival_rmse: f64,
    ratio: f64,
}

/// Returns, for each job, a comparison with the first replicate of every other model.
pub(super) fn compare_backtest_errors<'a>(
    run: &'a Run,
    jobs: &[ExplanationJob<'_>],
) -> Result<Vec<Vec<RmseComparisonRow<'a>>>> {
    let (study, forecasts) = (&run.study, read_selected_forecasts(run, jobs)?);
    let list_comparisons = |job: &ExplanationJob<'_>| {
        let model_index = job.task.model_index;
        let horizon_index = study.horizons.partition_point(|&horizon| horizon < job.label.horizon);
        let members = forecasts.iter().filter(|it| job.series_range.contains(&it.series_index));
        let cases = members.flat_map(|it| (0..it.origins.len()).map(move |index| (it, index)));
        let compare_with = |(rival_index, rival): (usize, &'a ModelSpec)| {
            let squared_errors = cases.clone().map(|(series, origin_index)| {
                [model_index, rival_index].map(|index| {
                    let cell = series.get_cell(index, origin_index, horizon_index);
                    (cell.prediction - cell.actual).powi(2)
                })
            });
            let pairs = squared_errors.filter(|[a, b]| (a + b).is_finite()).collect_vec();
            let [rmse, rival_rmse] = [0, 1].map(|side| {
                (pairs.iter().map(|pair| pair[side]).sum::<f64>() / pairs.len() as f64).sqrt()
            });
            let (forecasts, ratio) = (pairs.len(), rmse / rival_rmse);
            RmseComparisonRow { rival: &rival.name, forecasts, rmse, rival_rmse, ratio }
        };
        let rivals = study.models.iter().enumerate();
        let rivals = rivals.filter(|&(index, spec)| index != model_index && spec.replicate == 1);
        rivals.map(compare_with).filter(|row| row.forecasts > 0).collect()
    };
    Ok(jobs.iter().map(list_comparisons).collect())
}

/// Reads the stored forecasts of the jobs' series, and stops after the last of them.
fn read_selected_forecasts(run: &Run, jobs: &[ExplanationJob<'_>]) -> Result<Vec<SeriesForecasts>> {
    let reader = stored_forecasts(run)?;
    let end_index = jobs.iter().map(|job| job.series_range.end).max().unwrap_or(0);
    let mut selected = Vec::new();
    for block_index in 0..reader.count_blocks() {
        for series in reader.read_block(block_index)? {
            if series.series_index >= end_index {
                return Ok(selected);
            } else if jobs.iter().any(|job| job.series_range.contains(&series.series_index)) {
                selected.push(series);
            }
        }
    }
    Ok(selected)
}
