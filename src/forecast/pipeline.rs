//! Fits the selected models at the latest origin, and joins the results to the backtest.

use std::path::Path;

use itertools::{Itertools, izip};
use rayon::prelude::*;

use super::latest_study::build_latest_study;
use super::selection::{ForecastRequest, ModelSelection};
use super::series::{AssessedForecast, ForecastContext};
use super::table::write_forecast_table;
use crate::analysis::{Calibration, TrackRecorder};
use crate::backtest::{Backtest, stored_forecasts};
use crate::data::ColumnIndex;
use crate::store::{self, ForecastReader, FutureForecast, Run, SeriesForecasts, TemporaryPath};
use crate::study::Study;
use crate::{Error, Result};

/// The result of [`make_forecasts`].
#[derive(Clone, Debug)]
pub struct ForecastSet {
    /// The coverage, in percent, of each forecast's bounds.
    pub coverage_levels: Vec<u8>,
    /// The forecasts, by series and then by model.
    pub forecasts: Vec<AssessedForecast>,
    /// The models whose intervals and track records are from an earlier version of their algorithm.
    pub revised_models: Vec<String>,
}

impl ForecastSet {
    /// Returns the number of steps of all forecasts.
    pub fn count_steps(&self) -> usize {
        self.forecasts.iter().map(|forecast| forecast.future.horizons.len()).sum()
    }

    /// Iterates over the steps that have neither a prediction nor a level, each with its detail.
    pub fn iter_missing_steps(&self) -> impl Iterator<Item = (&FutureForecast, &str)> {
        self.forecasts.iter().flat_map(|AssessedForecast { future, details, .. }| {
            let steps = izip!(&future.scored.points, &future.get_level().points, details);
            let missing = steps.filter(|(point, level, _)| point.is_nan() && level.is_nan());
            missing.map(move |(_, _, detail)| (future, &**detail))
        })
    }

    /// Whether any step has a prediction or a level.
    pub fn has_prediction(&self) -> bool {
        self.iter_missing_steps().count() < self.count_steps()
    }

    /// Writes a CSV file with one row for each series, model and step.
    ///
    /// # Errors
    /// If the file cannot be written.
    pub fn write_csv(&self, study: &Study, path: &Path) -> Result<()> {
        write_forecast_table(path, study, &self.coverage_levels, &self.forecasts)
    }

    /// Writes `future.parquet` in `directory`.
    pub(crate) fn write_parquet(&self, study: &Study, directory: &Path) -> Result<()> {
        let forecasts = self.forecasts.iter().map(|forecast| &forecast.future);
        store::write_future_forecasts(directory, study, &self.coverage_levels, forecasts)
    }
}

/// Forecasts from the end of the data of `run`. It does not modify the run.
///
/// # Errors
/// If `request` names a series that is unknown or has no observation, a model has changed since its
/// backtest, an external program is not allowed, or the run cannot be read.
pub fn make_forecasts(
    run: &Run,
    past_forecasts: &ForecastReader<'_>,
    request: &ForecastRequest,
    selection: &ModelSelection,
    backtest: &Backtest,
) -> Result<ForecastSet> {
    let (study, data, model_indices) = (&run.study, run.load_data()?, &selection.model_indices);
    let series_indices = request.resolve_series(study)?;
    let members = model_indices.iter().flat_map(|&index| study.list_fitted_members(index));
    let members = members.unique_by(|model| &model.name).collect_vec();
    let fitted_models = members.iter().flat_map(|model| study.expand_auto(model)).collect_vec();
    let revised_models =
        backtest.check_refit(run, &data, &fitted_models, request.allow_programs)?;

    let (columns, longest_horizon) = (ColumnIndex::new(&data), request.get_longest_horizon(study));
    let horizons = request.horizons.as_ref().map(|horizons| horizons.as_slice());
    let latest_study =
        build_latest_study(study, &columns, &members, &series_indices, longest_horizon)?;
    let run_directory = TemporaryPath::create_directory()?;
    let (latest_run, _) = backtest.run(latest_study, &data, run_directory.path(), |_| {})?;

    let recorder = TrackRecorder::new(study, &selection.options)?;
    let calibrated_models = recorder.list_calibrated_models(model_indices);
    let context = ForecastContext {
        calibration: &Calibration::new(past_forecasts, &columns, &calibrated_models)?,
        study,
        latest_study: &latest_run.study,
        columns: &columns,
        recorder,
        model_indices,
        horizons,
        longest_horizon,
        coverage_levels: request.levels.percents(),
        loss: selection.options.loss.unwrap_or(study.loss),
    };
    let forecasts =
        join_forecasts(&context, &series_indices, past_forecasts, &stored_forecasts(&latest_run)?)?;
    let is_absent = |&&index: &&usize| {
        forecasts.binary_search_by_key(&index, |it| it.future.series_index).is_err()
    };
    if let Some(&index) =
        series_indices.iter().filter(|_| !request.series.is_empty()).find(is_absent)
    {
        let id = &study.series[index].id;
        return Err(Error::input(format!("`{id}` has no observation to forecast from")));
    }
    let set =
        ForecastSet { coverage_levels: context.coverage_levels.into(), forecasts, revised_models };
    if set.count_steps() == 0 && horizons.is_some() {
        return Err(Error::input("every series is already published at horizon 0")
            .with_help("pass `--horizons` of at least 1"));
    }
    Ok(set)
}

/// Assesses the latest forecasts of `series_indices`. Both files are in the study's order, so only
/// one block of each is in memory.
fn join_forecasts(
    context: &ForecastContext<'_>,
    series_indices: &[usize],
    past_forecasts: &ForecastReader<'_>,
    latest_forecasts: &ForecastReader<'_>,
) -> Result<Vec<AssessedForecast>> {
    let has_all_series = context.latest_study.series.len() == context.study.series.len();
    let past_blocks = (0..past_forecasts.count_blocks()).map(|it| past_forecasts.read_block(it));
    let mut past_series = past_blocks.flatten_ok().peekable();
    let mut forecasts = Vec::new();
    for block_index in 0..latest_forecasts.count_blocks() {
        let mut joined = Vec::new();
        for latest in latest_forecasts.read_block(block_index)? {
            let series_index = match has_all_series {
                true => latest.series_index,
                false => series_indices[latest.series_index],
            };
            let is_reached = |past: &Result<SeriesForecasts>| {
                !past.as_ref().is_ok_and(|past| past.series_index > series_index)
            };
            let mut past = None;
            while let Some(next) = past_series.next_if(is_reached).transpose()? {
                past = Some(next).filter(|past| past.series_index == series_index);
            }
            if series_indices.binary_search(&series_index).is_ok() {
                joined.push((series_index, past, latest));
            }
        }
        let assessed = joined.par_iter().map(|(series_index, past, latest)| {
            context.assess_series(*series_index, past.as_ref(), latest)
        });
        forecasts.extend(assessed.collect::<Result<Vec<_>>>()?.into_iter().flatten());
    }
    Ok(forecasts)
}
