//! Deletes the stored fits that a run's study no longer uses. No other code deletes fits.

use std::collections::BTreeMap;

use foldhash::HashSet;

use super::block::{collect_keys, read_checkpoints};
use super::plan::BacktestPlan;
use super::revisions::restore_revisions;
use crate::Result;
use crate::data::Dataset;
use crate::store::{CheckpointAccess, Checkpoints, ForecastKey, Run};
use crate::study::Study;

/// Counts by model the stored forecasts that neither the run's last backtest nor any of
/// `retained_studies` uses, and deletes them if `should_delete` is set.
///
/// # Errors
/// If the run's files cannot be read or, with `should_delete`, the run is locked or not writable.
pub(crate) fn prune_checkpoints(
    run: &Run,
    retained_studies: &[(Study, Dataset)],
    should_delete: bool,
) -> Result<BTreeMap<String, usize>> {
    if !should_delete {
        let keys = collect_retained_keys(run, retained_studies)?;
        return read_checkpoints(run.path(), |checkpoints| checkpoints.prune_records(&keys));
    }
    // The study is read again under the lock, in case a backtest has just changed it.
    let (_lock, current_run) = Run::claim_directory(run.path(), false)?;
    let keys = collect_retained_keys(current_run.as_ref().unwrap_or(run), retained_studies)?;
    let checkpoints = Checkpoints::open(run.path(), CheckpointAccess::Exclusive)?;
    let deleted_counts = checkpoints.prune_records(&keys)?;
    checkpoints.merge_small_parts()?;
    checkpoints.close()?;
    Ok(deleted_counts)
}

fn collect_retained_keys(
    run: &Run,
    retained_studies: &[(Study, Dataset)],
) -> Result<HashSet<ForecastKey>> {
    let mut keys = collect_keys(&BacktestPlan::new(&run.study, &run.load_data()?))?;
    for (study, dataset) in retained_studies {
        let mut study = study.clone();
        restore_revisions(&mut study, run.path(), Some(&run.study));
        keys.extend(collect_keys(&BacktestPlan::new(&study, dataset))?);
    }
    Ok(keys)
}
