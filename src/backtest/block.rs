//! Joins a block of series to its stored outcomes.

use std::ops::Range;
use std::path::Path;

use foldhash::HashSet;
use itertools::Itertools;

use super::inputs::BlockInputs;
use super::keys::{ForecastCase, KeyedInputs};
use super::plan::{BacktestPlan, ModelTask};
use super::pool::IdVariant;
use super::shard::Shard;
use crate::Result;
use crate::models::Family;
use crate::store::{CheckpointAccess, Checkpoints, ForecastKey, StoredOutcomes};

pub(super) struct SeriesBlock<'a> {
    current: KeyedInputs<'a>,
    /// The same series under their alternate ids, if the checkpoints have records of those.
    alternate: Option<KeyedInputs<'a>>,
    pub(super) stored: StoredOutcomes,
}

impl<'a> SeriesBlock<'a> {
    /// Loads the series with the study indices `series_range`, and their stored outcomes.
    pub(super) fn open(
        plan: &'a BacktestPlan<'a>,
        checkpoints: &Checkpoints,
        series_range: Range<usize>,
    ) -> Result<Self> {
        let specs = &plan.study.series[series_range.clone()];
        let mut alternate_ids = Vec::new();
        for id in specs.iter().filter_map(|spec| spec.get_alternate_id()) {
            if checkpoints.has_series(&id)? {
                alternate_ids.push(id);
            }
        }
        let ids = specs.iter().map(|spec| &spec.id).chain(&alternate_ids);
        let stored = checkpoints.load_outcomes(ids.map(String::as_str))?;
        let load_inputs = |id_variant| KeyedInputs::load(plan, series_range.clone(), id_variant);
        let alternate =
            (!alternate_ids.is_empty()).then(|| load_inputs(IdVariant::Alternate)).transpose()?;
        Ok(Self { current: load_inputs(IdVariant::Current)?, alternate, stored })
    }

    pub(super) fn inputs(&self) -> &BlockInputs<'a> {
        &self.current.inputs
    }

    pub(super) fn into_inputs(self) -> BlockInputs<'a> {
        self.current.inputs
    }

    /// Lists the cases of `task` in `shard`. A case that is stored only under its series' alternate
    /// id has that record's key.
    pub(super) fn list_cases(
        &self,
        task: &ModelTask<'_>,
        shard: Option<Shard>,
    ) -> Vec<ForecastCase> {
        let mut cases = self.current.list_cases(task);
        if let Some(alternate) = self.alternate.as_ref().filter(|_| ignores_series_id(task)) {
            let is_stored = |key| self.stored.get_final_outcome(key).is_some();
            for (case, alternate_case) in cases.iter_mut().zip(alternate.list_cases(task)) {
                if !is_stored(case.key) && is_stored(alternate_case.key) {
                    case.key = alternate_case.key;
                }
            }
        }
        cases.retain(|case| shard.is_none_or(|shard| shard.contains_seed(case.fit.seed)));
        cases
    }

    /// Lists the cases of `task` in `shard` that have no final outcome.
    pub(super) fn list_missing_cases(
        &self,
        task: &ModelTask<'_>,
        shard: Option<Shard>,
    ) -> Vec<ForecastCase> {
        let mut cases = self.list_cases(task, shard);
        cases.retain(|case| self.stored.get_final_outcome(case.key).is_none());
        cases
    }
}

/// The id is an input of a program's request and of an imported model's lookup.
fn ignores_series_id(task: &ModelTask<'_>) -> bool {
    task.spec.family != Family::External
}

/// Collects every key under which `plan` would reuse a stored record.
pub(super) fn collect_keys(plan: &BacktestPlan<'_>) -> Result<HashSet<ForecastKey>> {
    let mut keys = HashSet::default();
    let is_panel = plan.study.series.iter().any(|spec| spec.member.is_some());
    let id_variants =
        [IdVariant::Current].into_iter().chain(is_panel.then_some(IdVariant::Alternate));
    for (id_variant, series_range) in id_variants.cartesian_product(plan.list_blocks()) {
        let inputs = KeyedInputs::load(plan, series_range, id_variant)?;
        for task in &plan.tasks {
            if id_variant == IdVariant::Current || ignores_series_id(task) {
                keys.extend(inputs.list_cases(task).iter().map(|case| case.key));
            }
        }
    }
    Ok(keys)
}

/// Calls `read` with the checkpoints of `run_directory`, which a backtest may be writing to.
pub(super) fn read_checkpoints<T>(
    run_directory: &Path,
    read: impl Fn(&Checkpoints) -> Result<T>,
) -> Result<T> {
    let attempt_read = || read(&Checkpoints::open(run_directory, CheckpointAccess::Read)?);
    // A concurrent merge may delete a part after it is listed and before it is read.
    attempt_read().or_else(|_| attempt_read())
}
