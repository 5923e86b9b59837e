//! Compares the rankings of two runs, such as one in real time and one on revised data.

use foldhash::HashMap;
use itertools::{Itertools, iproduct};
use serde::Serialize;

use super::design::{AnalysisDesign, Slot};
use super::options::Options;
use super::scoring::aggregates::ScoreAggregates;
use super::series_pass::{Projection, map_each_series};
use super::tables::leaderboard::{Leaderboard, LeaderboardRow};
use crate::data::Period;
use crate::models::Family;
use crate::store::{ForecastReader, Run, SeriesForecasts};
use crate::study::{SeriesSpec, Study};
use crate::{Error, Result};

/// A model in two runs, on the series, origins and horizons that both scored.
///
/// The runs' MASE scales may differ, so models are ranked by their relative error: the geometric
/// mean over series of the ratio of their MAE or, under squared loss, RMSE to the benchmark's.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct ComparisonRow {
    /// The model's name in both runs.
    pub model: String,
    /// The model's family.
    pub family: Family,
    /// The number of cells.
    pub forecasts: u64,
    /// The rank in this run among the models that both runs rank.
    pub rank: usize,
    /// The relative error in this run.
    pub relative: f64,
    /// The rank in the other run.
    pub other_rank: usize,
    /// The relative error in the other run.
    pub other_relative: f64,
    other_study: String,
    other_data: String,
    /// The checksum of this run's study.
    study: String,
}

/// The origins and horizons of the common sample, by series id and transform.
type CellsBySeries<'a> = HashMap<(&'a str, String), Vec<(Period, usize)>>;

/// Compares the models that two runs share, best first, with the benchmark and loss of `run`.
///
/// # Errors
/// If the runs differ in frequency or `target`, `other` lacks the benchmark, they share no scored
/// cell, or forecasts cannot be read.
pub(crate) fn compare_runs(
    (run, forecasts): (&Run, &ForecastReader),
    (other, other_forecasts): (&Run, &ForecastReader),
) -> Result<Vec<ComparisonRow>> {
    let (study, loss) = (&run.study, run.study.loss);
    if (study.frequency, study.target) != (other.study.frequency, other.study.target) {
        return Err(Error::input("the two runs differ in their frequency or `target`"));
    }
    if other.study.list_replicate_indices(&study.benchmark).next().is_none() {
        let (run_directory, benchmark) = (other.path().display(), &study.benchmark);
        return Err(Error::input(format!(
            "{run_directory} lacks `{benchmark}`, the first run's benchmark"
        )));
    }
    let benchmark = Some(study.benchmark.clone());
    let options = Options { benchmark, loss: Some(loss), ..Options::default() };
    let own_cells = list_common_cells(study, forecasts, &options)?;
    let mut shared_cells = list_common_cells(&other.study, other_forecasts, &options)?;
    for (key, cells) in &mut shared_cells {
        let own_cells = own_cells.get(key).map_or(&[][..], Vec::as_slice);
        cells.retain(|cell| own_cells.binary_search(cell).is_ok());
    }
    let leaderboard = rank_on_cells(study, forecasts, &options, &shared_cells)?;
    let other_leaderboard = rank_on_cells(&other.study, other_forecasts, &options, &shared_cells)?;

    let get_error = |row: &LeaderboardRow| row.accuracy.get_relative_error(loss);
    let pairs = leaderboard
        .pair_by_model(&other_leaderboard)
        .filter(|(own, other)| own.rank.and(other.rank).is_some())
        .map(|(own, other)| (own, [own, other].map(get_error)))
        .collect_vec();
    if pairs.is_empty() {
        return Err(Error::input(
            "the two runs have no scored series, origin and horizon in common, under the same transform",
        ));
    }
    let compute_rank = |run_index: usize, error: f64| {
        1 + pairs.iter().filter(|(_, errors)| errors[run_index] < error).count()
    };
    let rows = pairs.iter().map(|&(row, [relative, other_relative])| ComparisonRow {
        model: row.model.clone(),
        family: row.family,
        forecasts: row.accuracy.forecasts,
        rank: compute_rank(0, relative),
        relative,
        other_rank: compute_rank(1, other_relative),
        other_relative,
        other_study: other.study.name.clone(),
        other_data: other.study.data.file.clone(),
        study: run.study_checksum().to_owned(),
    });
    Ok(rows.sorted_by_key(|row| row.rank).collect())
}

fn get_series_key(spec: &SeriesSpec) -> (&str, String) {
    (&spec.id, spec.transform.to_string())
}

fn list_common_cells<'a>(
    study: &'a Study,
    forecasts: &ForecastReader,
    options: &Options,
) -> Result<CellsBySeries<'a>> {
    // Scoring decides which models are ranked, and so which cells are common.
    let design = ScoreAggregates::compute(AnalysisDesign::new(study, options)?, forecasts)?.design;
    let list_cells = |series: &SeriesForecasts| {
        let cells = iproduct!(series.origins.iter().enumerate(), study.horizons.iter().enumerate())
            .filter(|&((origin_index, _), (horizon_index, _))| {
                design.is_common(series, origin_index, horizon_index)
            })
            .map(|((_, &origin), (_, &horizon))| (origin, horizon));
        Ok((get_series_key(&study.series[series.series_index]), cells.collect()))
    };
    let mut cells = CellsBySeries::default();
    map_each_series(forecasts, Projection::Points, list_cells, |entry| cells.extend([entry]))?;
    Ok(cells)
}

fn rank_on_cells<'a>(
    study: &'a Study,
    forecasts: &ForecastReader,
    options: &Options,
    cells: &CellsBySeries<'a>,
) -> Result<Leaderboard> {
    let find_slot = |&(origin, horizon): &(Period, usize)| -> Option<Slot> {
        Some((origin, study.horizons.binary_search(&horizon).ok()?))
    };
    let list_slots = |spec| {
        cells.get(&get_series_key(spec)).into_iter().flatten().filter_map(find_slot).collect()
    };
    let mut design = AnalysisDesign::new(study, options)?;
    design.included_slots = Some(study.series.iter().map(list_slots).collect());
    Ok(Leaderboard::new(&ScoreAggregates::compute(design, forecasts)?))
}
