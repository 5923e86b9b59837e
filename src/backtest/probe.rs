//! `probes.json`: one stored request and reply of each external program in a run directory.
//!
//! A probe is independent of the current study and data, so a changed program is detected even by a
//! backtest that reuses none of its fits. Such a backtest would otherwise store the new program's
//! forecasts under the old program's keys.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::block::{SeriesBlock, read_checkpoints};
use super::fitting::fit_and_forecast;
use super::inputs::BlockInputs;
use super::keys::ForecastCase;
use super::plan::{BacktestPlan, ModelTask};
use crate::data::{
    Frequency, History, Lead, LevelHistory, Period, PeriodSpan, Predictor, Transform, ValueStatus,
};
use crate::models::{FitError, Model, Training, WrapperSettings};
use crate::store::{Checkpoints, ForecastStatus, Run, write_file};
use crate::study::ModelSpec;
use crate::{Error, Result};

const FILE_NAME: &str = "probes.json";

/// A reply without its `detail`, which may hold timings.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct ProbeReply {
    /// The [name](ForecastStatus::name) of its status.
    pub(super) status: String,
    pub(super) prediction_bits: Vec<u64>,
}

impl ProbeReply {
    fn new(status: ForecastStatus, predictions: &[f64]) -> Self {
        let prediction_bits = predictions.iter().map(|value| value.to_bits()).collect();
        Self { status: status.name().into(), prediction_bits }
    }

    /// Whether it has a non-zero prediction, which a change to the program is likely to alter.
    fn is_informative(&self) -> bool {
        self.prediction_bits.iter().any(|&bits| bits != 0)
    }
}

/// An owned [`History`]. Values are stored as bits, because JSON has no NaN.
#[derive(Clone, Serialize, Deserialize)]
struct StoredHistory {
    series: String,
    frequency: Frequency,
    start: Period,
    origin: Period,
    value_bits: Vec<u64>,
    #[serde(default)]
    statuses: Option<Vec<ValueStatus>>,
    /// The name, lag count and values of each predictor.
    predictors: Vec<(String, usize, Vec<u64>)>,
    /// [`Predictor::period_offset`] of each predictor.
    #[serde(default)]
    period_offsets: Vec<Period>,
    /// [`Predictor::known_values`] of each predictor.
    #[serde(default)]
    known_value_bits: Vec<Option<Vec<u64>>>,
    #[serde(default)]
    statics: Vec<(String, String)>,
    #[serde(default)]
    levels: Option<StoredLevels>,
}

/// An owned [`LevelHistory`].
#[derive(Clone, Serialize, Deserialize)]
struct StoredLevels {
    value_bits: Vec<u64>,
    transform: Transform,
    is_differenced: bool,
    excluded: Vec<PeriodSpan>,
}

impl StoredHistory {
    fn new(history: &History<'_>) -> Self {
        let copy_bits = |values: &[f64]| bytemuck::cast_slice(values).to_vec();
        let predictors = history.predictors.iter();
        Self {
            series: history.series.into(),
            frequency: history.frequency,
            start: history.start,
            origin: history.origin,
            value_bits: copy_bits(history.values),
            statuses: history.statuses.map(Vec::from),
            levels: history.levels.map(|levels| StoredLevels {
                value_bits: copy_bits(levels.values),
                transform: levels.transform.clone(),
                is_differenced: levels.is_differenced,
                excluded: levels.excluded.into(),
            }),
            statics: history.statics.into(),
            known_value_bits: predictors.clone().map(|it| it.known_values.map(copy_bits)).collect(),
            period_offsets: predictors.clone().map(|it| it.period_offset).collect(),
            predictors: predictors
                .map(|it| (it.name.into(), it.lags, copy_bits(it.values)))
                .collect(),
        }
    }

    fn to_history(&self) -> History<'_> {
        let predictors = self.predictors.iter().enumerate();
        let predictors = predictors.map(|(index, (name, lags, value_bits))| Predictor {
            period_offset: self.period_offsets.get(index).copied().unwrap_or(0),
            known_values: self
                .known_value_bits
                .get(index)
                .and_then(Option::as_deref)
                .map(bytemuck::cast_slice),
            ..Predictor::new(name, *lags, bytemuck::cast_slice(value_bits))
        });
        History {
            series: &self.series,
            frequency: self.frequency,
            start: self.start,
            origin: self.origin,
            values: bytemuck::cast_slice(&self.value_bits),
            statuses: self.statuses.as_deref(),
            predictors: predictors.collect(),
            statics: &self.statics,
            levels: self.levels.as_ref().map(|levels| LevelHistory {
                values: bytemuck::cast_slice(&levels.value_bits),
                transform: &levels.transform,
                is_differenced: levels.is_differenced,
                excluded: &levels.excluded,
            }),
        }
    }
}

/// The inputs and reply of one stored fit. It holds no command, so it cannot start a program.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Probe {
    pub(super) wrappers: WrapperSettings,
    pub(super) seed: u32,
    training_histories: Vec<StoredHistory>,
    validation_length: Option<usize>,
    forecast_history: StoredHistory,
    horizons: Vec<usize>,
    /// The fields of each [`Lead`].
    leads: Vec<(usize, usize, bool)>,
    pub(super) reply: ProbeReply,
}

impl Probe {
    /// Builds a probe from the stored fits of the models of `plan` that have `fingerprint`; `None`
    /// if there is no such fit.
    pub(super) fn find(
        plan: &BacktestPlan<'_>,
        checkpoints: &Checkpoints,
        fingerprint: &str,
    ) -> Result<Option<Self>> {
        let mut best = None;
        for series_range in plan.list_blocks() {
            let block = SeriesBlock::open(plan, checkpoints, series_range)?;
            for task in plan.tasks.iter().filter(|task| task.forecaster.fingerprint == fingerprint)
            {
                for case in block.list_cases(task, None) {
                    let Some(outcome) = block.stored.get_final_outcome(case.key) else { continue };
                    let reply = ProbeReply::new(outcome.status, &outcome.predictions);
                    // The seed breaks ties, because it is the same in every revision.
                    let rank = (
                        outcome.status != ForecastStatus::Ok,
                        !reply.is_informative(),
                        case.fit.seed,
                    );
                    // A fit without a history is skipped with no request, and gives no probe.
                    if best.as_ref().is_none_or(|(best_rank, _)| rank < *best_rank)
                        && let Ok(probe) = Self::from_case(block.inputs(), task, &case, reply)?
                    {
                        best = Some((rank, probe));
                    }
                }
            }
        }
        Ok(best.map(|(_, probe)| probe))
    }

    /// Like [`Self::new`], but loads the whole pool of a pooled fit, of which `inputs` is a block.
    fn from_case(
        inputs: &BlockInputs<'_>,
        task: &ModelTask<'_>,
        case: &ForecastCase,
        reply: ProbeReply,
    ) -> Result<Result<Self, FitError>> {
        let series_range = case.fit.series_range.clone();
        if series_range.len() == 1 {
            return Ok(Self::new(inputs, task, case, reply));
        }
        let member_index = inputs.first_series_index + case.member_index - series_range.start;
        let case = ForecastCase { member_index, ..case.clone() };
        Ok(Self::new(&BlockInputs::load(inputs.plan, series_range)?, task, &case, reply))
    }

    fn new(
        inputs: &BlockInputs<'_>,
        task: &ModelTask<'_>,
        ForecastCase { fit, member_index, origin, .. }: &ForecastCase,
        reply: ProbeReply,
    ) -> Result<Self, FitError> {
        let leads = inputs.list_leads(task, fit);
        let training = inputs.build_training(task, fit, &leads)?;
        let history = inputs.build_history(task, fit, *member_index, *origin)?;
        Ok(Self {
            wrappers: task.forecaster.get_wrappers(inputs.plan.study),
            seed: fit.seed,
            training_histories: training.members.iter().map(StoredHistory::new).collect(),
            validation_length: training.validation,
            forecast_history: StoredHistory::new(&history),
            horizons: task.horizons.into(),
            leads: leads.iter().map(|it| (it.first_step, it.last_step, it.is_averaged)).collect(),
            reply,
        })
    }

    /// Returns the reply of `model` to the stored inputs, or the reason for a transient failure.
    pub(super) fn request_reply(&self, model: &dyn Model) -> Result<ProbeReply, String> {
        let to_lead =
            |&(first_step, last_step, is_averaged)| Lead { first_step, last_step, is_averaged };
        let leads: Vec<_> = self.leads.iter().map(to_lead).collect();
        let training = Training {
            members: self.training_histories.iter().map(StoredHistory::to_history).collect(),
            leads: &leads,
            validation: self.validation_length,
            seed: self.seed.into(),
        };
        match fit_and_forecast(
            model,
            &training,
            &self.forecast_history.to_history(),
            &self.horizons,
        ) {
            Ok(forecast) => Ok(ProbeReply::new(ForecastStatus::Ok, &forecast.points)),
            Err(FitError::Failed(_)) => Ok(ProbeReply::new(ForecastStatus::Failed, &[])),
            Err(FitError::Skipped(_)) => Ok(ProbeReply::new(ForecastStatus::Skipped, &[])),
            Err(FitError::Transient(reason)) => Err(reason),
        }
    }
}

/// Reads the probes of `run_directory`, keyed by
/// [version hash](crate::study::ForecasterSpec::get_version_hash). A damaged file counts as empty.
pub(super) fn read_probes(run_directory: &Path) -> BTreeMap<String, Probe> {
    let bytes = std::fs::read(run_directory.join(FILE_NAME)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Stores a probe for each program of `run` that lacks an informative one. It must be called before
/// the run's study and data are replaced, and starts no program.
pub(super) fn save_probes(run: &Run) -> Result<()> {
    let (mut probes, mut is_modified) = (read_probes(run.path()), false);
    for program in run.study.models.iter().filter_map(ModelSpec::get_program) {
        let version_hash = program.get_version_hash();
        let stored_probe = probes.get(version_hash);
        if stored_probe.is_some_and(|probe| probe.reply.is_informative()) {
            continue;
        }
        // A backtest rewrites damaged data, so that must not stop it.
        let Ok(dataset) = run.load_data() else { return Ok(()) };
        let plan = BacktestPlan::new(&run.study, &dataset);
        let probe =
            read_checkpoints(run.path(), |it| Probe::find(&plan, it, &program.fingerprint))?;
        if let Some(probe) = probe.filter(|it| stored_probe.is_none() || it.reply.is_informative())
        {
            probes.insert(version_hash.into(), probe);
            is_modified = true;
        }
    }
    if is_modified {
        write_file(
            &run.path().join(FILE_NAME),
            &serde_json::to_vec(&probes).map_err(Error::failed)?,
        )?;
    }
    Ok(())
}
