//! Measures the peak memory of a single fit.

use std::fs;
use std::hint::black_box;
use std::path::Path;

use super::fitting::build_model;
use super::keys::KeyedInputs;
use super::plan::BacktestPlan;
use super::pool::IdVariant;
use crate::error::OnFile;
use crate::models::Catalogue;
use crate::store::Run;
use crate::{Error, Result};

/// Runs the last fit of the model `model_name` on the run's longest series, and returns this
/// process's peak memory in bytes; `None` if the fit gives no forecast. If the study has no such
/// model, it runs everything but the fit, which gives the baseline.
pub(crate) fn measure_fit_memory(
    run: &Run,
    catalogue: &Catalogue,
    model_name: &str,
) -> Result<Option<u64>> {
    let (study, dataset) = (&run.study, run.load_data()?);
    let plan = BacktestPlan::new(study, &dataset);
    let ranges = plan.list_fit_ranges(study.get_widest_scope()).into_iter().rev();
    let longest_range = ranges.max_by_key(|range| plan.count_periods(&study.series[range.start]));
    let block = KeyedInputs::load(&plan, longest_range.unwrap_or_default(), IdVariant::Current)?;
    // Reading the data may have needed more memory than the fit will.
    let reset_path = Path::new("/proc/self/clear_refs");
    fs::write(reset_path, "5").on_file("reset the peak memory through", reset_path)?;
    if let Some(task) = plan.tasks.iter().find(|task| task.spec.name == model_name) {
        // A program's memory is not this process's, and a run directory must not start one.
        if task.spec.runs_program() {
            return Ok(None);
        }
        let Some(case) = block.list_cases(task).pop() else { return Ok(None) };
        let model = build_model(catalogue, study, task.spec)?;
        let location = (case.member_index, case.origin);
        if black_box(block.inputs.fit_and_forecast(task, &case.fit, &*model, location)).is_err() {
            return Ok(None);
        }
    }
    read_peak_memory().map(Some)
}

/// Reads this process's peak resident memory, in bytes.
fn read_peak_memory() -> Result<u64> {
    let path = Path::new("/proc/self/status");
    let status = fs::read_to_string(path).on_file("read", path)?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kilobytes = line.and_then(|line| line.trim_end_matches("kB").trim().parse::<u64>().ok());
    let bytes = kilobytes.map(|kilobytes| kilobytes << 10);
    bytes.ok_or_else(|| Error::failed("/proc/self/status has no valid `VmHWM` line"))
}
