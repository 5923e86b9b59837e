//! Checks that the checkpoints still hold the forecasts of a finished run.

use rayon::prelude::*;

use super::block::{SeriesBlock, read_checkpoints};
use super::plan::BacktestPlan;
use crate::Result;
use crate::store::Run;

/// Counts the fitted forecasts in `forecasts.parquet` that no intact checkpoint holds. An
/// unfinished run has no record of what was stored, so its count is 0.
pub(crate) fn count_lost_forecasts(run: &Run) -> Result<usize> {
    if run.read_finished_summary()?.is_none() || !run.is_data_intact()? {
        return Ok(0);
    }
    read_checkpoints(run.path(), |checkpoints| {
        if run.read_summary_if_current(checkpoints)?.is_some() {
            return Ok(0);
        }
        let dataset = run.load_data()?;
        let plan = BacktestPlan::new(&run.study, &dataset);
        let count_in_block = |series_range| {
            let block = SeriesBlock::open(&plan, checkpoints, series_range)?;
            let counts = plan.tasks.iter().map(|task| {
                let cases = block.list_cases(task, None).into_iter();
                cases.filter(|case| block.stored.get(case.key).is_none()).count()
                    * task.horizons.len()
            });
            Ok(counts.sum::<usize>())
        };
        plan.list_blocks().into_par_iter().map(count_in_block).sum()
    })
}
