//! The request of a forecast, and the models that it selects.

use itertools::Itertools;

use super::known::find_missing_predictors;
use super::latest_study::build_latest_study;
use crate::analysis::{self, CoverageLevels, Options};
use crate::backtest::TargetSeries;
use crate::data::ColumnIndex;
use crate::store::{ForecastReader, Run};
use crate::study::{ForecastSource, Horizons, ModelSpec, Study};
use crate::{Error, Result};

/// The models, series, horizons and interval levels of a forecast.
#[derive(Clone, Debug, Default)]
pub struct ForecastRequest {
    /// The model names; if empty, the highest-ranked model that can forecast.
    pub models: Vec<String>,
    /// The series ids; if empty, all series.
    pub series: Vec<String>,
    /// The horizons; by default, every unpublished period up to the study's longest horizon.
    pub horizons: Option<Horizons>,
    /// The coverage levels of the prediction intervals.
    pub levels: CoverageLevels,
    /// Whether to start the external programs of a run that this user did not backtest here.
    pub allow_programs: bool,
}

impl ForecastRequest {
    /// Returns the sorted indices of the requested series in `study`.
    pub(super) fn resolve_series(&self, study: &Study) -> Result<Vec<usize>> {
        match self.series.is_empty() {
            true => Ok((0..study.series.len()).collect()),
            false => resolve_indices(&self.series, |name| study.find_series_index(name)),
        }
    }

    pub(super) fn get_longest_horizon(&self, study: &Study) -> usize {
        let horizons = self.horizons.as_ref().map_or(&*study.horizons, Horizons::as_slice);
        horizons.last().copied().unwrap_or(1)
    }
}

/// The models that forecast, and how they were selected.
#[derive(Clone, Debug, Default)]
pub struct ModelSelection {
    /// The indices in `Study::models`.
    pub model_indices: Vec<usize>,
    /// The options of the ranking and of the track records.
    pub options: Options,
    /// The higher-ranked models that cannot forecast, each with the reason.
    pub skipped_models: Vec<(String, String)>,
    /// The unranked models that beat the benchmark on their own cells.
    pub unranked_winners: Vec<String>,
}

/// Selects the models in `request` or, if it names none, the highest-ranked model that can
/// forecast, under the options of the run's last analysis.
///
/// # Errors
/// If `request` names an unknown model, no ranked model can forecast, or the run cannot be read.
pub fn select_models(
    run: &Run,
    past_forecasts: &ForecastReader<'_>,
    request: &ForecastRequest,
) -> Result<ModelSelection> {
    let study = &run.study;
    let mut selection = ModelSelection { options: Options::read_last_used(run)?, ..<_>::default() };
    if !request.models.is_empty() {
        selection.model_indices =
            resolve_indices(&request.models, |name| study.find_model_index(name))?;
        return Ok(selection);
    }
    let mut leaderboard = analysis::leaderboard(study, past_forecasts, &selection.options)?;
    if leaderboard.standings.is_empty() {
        // After a data update, the dates of the last analysis may select no forecast.
        selection.options = Options { from: None, to: None, leave_out: None, ..selection.options };
        leaderboard = analysis::leaderboard(study, past_forecasts, &selection.options)?;
    }
    selection.unranked_winners =
        leaderboard.list_unranked_winners().into_iter().map_into().collect();
    for row in leaderboard.iter_ranked() {
        let model_index = study.find_model_index(&row.model)?;
        let is_imported = |model: &ModelSpec| matches!(model.source, ForecastSource::Imported(_));
        let reason = if study.list_fitted_members(model_index).any(is_imported) {
            Some("rests on imported forecasts".into())
        } else if row.uses_known_predictors {
            describe_missing_predictors(run, request, model_index)?
        } else {
            None
        };
        let Some(reason) = reason else {
            selection.model_indices.push(model_index);
            return Ok(selection);
        };
        selection.skipped_models.push((row.model.clone(), reason));
    }
    let reasons =
        selection.skipped_models.iter().map(|(model, reason)| format!("; {model} {reason}"));
    let message = format!("no ranked model can forecast{}", reasons.format(""));
    Err(Error::input(message).with_help("name one with `--models`"))
}

/// Names a `known` predictor's missing future values, if the model at `model_index` lacks some for
/// more than half of the requested series.
fn describe_missing_predictors(
    run: &Run,
    request: &ForecastRequest,
    model_index: usize,
) -> Result<Option<String>> {
    let (study, data) = (&run.study, run.load_data()?);
    let (columns, horizon) = (ColumnIndex::new(&data), request.get_longest_horizon(study));
    let members = study.list_fitted_members(model_index).collect_vec();
    let series_indices = request.resolve_series(study)?;
    let latest_study = build_latest_study(study, &columns, &members, &series_indices, horizon)?;
    let mut reasons = Vec::new();
    for spec in series_indices.iter().map(|&index| &study.series[index]) {
        let target = TargetSeries::new(&latest_study, spec, &columns)?;
        let Some(window) = target.get_latest_window() else { continue };
        let step_count = window.get_shortfall() + horizon;
        let missing = (latest_study.models.iter()).map(|model| {
            find_missing_predictors(&latest_study, model, spec, &columns, window.end(), step_count)
        });
        reasons.extend(
            missing.flatten_ok().next().transpose()?.map(|it| it.describe(study.frequency)),
        );
    }
    Ok((2 * reasons.len() > series_indices.len()).then(|| reasons.swap_remove(0)))
}

/// Returns the sorted, distinct indices of `names`.
fn resolve_indices(
    names: &[String],
    find_index: impl Fn(&str) -> Result<usize>,
) -> Result<Vec<usize>> {
    let indices: Vec<_> = names.iter().map(|name| find_index(name.trim())).try_collect()?;
    Ok(indices.into_iter().sorted().dedup().collect())
}
