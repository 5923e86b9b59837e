//! `graveyard memory`: the peak memory of one fit of each model, each in a fresh process.

use std::process::{Command, Stdio};

use rustix::process::{Signal, set_parent_process_death_signal};

use super::run_directory::RunArgs;
use super::terminal::{format_table, print_stdout};
use crate::error::OnFile;
use crate::models::{Catalogue, Family};
use crate::store::derived::{MEMORY_FILE, Product, StagingDirectory};
use crate::store::{self, MemoryMeasurement, Run, read_memory_measurements};
use crate::{Error, Result, backtest};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  graveyard memory artifacts/runs/graveyard")]
pub(super) struct MemoryArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Measure only the models that have no stored measurement, and print nothing
    #[arg(long)]
    missing: bool,
    /// Measure this model in the current process; an empty name measures the baseline
    #[arg(long, hide = true)]
    probe: Option<String>,
}

pub(super) fn run_memory(args: &MemoryArgs, catalogue: &Catalogue) -> Result<()> {
    let run = args.run.open_run()?;
    if let Some(model) = &args.probe {
        set_parent_process_death_signal(Some(Signal::TERM)).map_err(Error::failed)?;
        backtest::measure_fit_memory(&run, catalogue, model)?
            .inspect(|bytes| print_stdout!("{bytes}"));
        return Ok(());
    }
    let staging = StagingDirectory::create(&run, Product::Memory)?;
    let stored = if args.missing { read_memory_measurements(&run)? } else { Vec::new() };
    let (mut measurements, mut baseline_bytes) = (Vec::new(), None);
    // External models run in other processes, and every seed uses as much memory as the first.
    for (spec, forecaster) in run
        .study
        .iter_forecasters()
        .filter(|(item, _)| item.family != Family::External && item.replicate == 1)
    {
        let peak_bytes = match stored.iter().find(|row| row.model == spec.name) {
            Some(measurement) => measurement.peak_bytes,
            None => {
                // Reports a kind that the catalogue lacks as invalid input, not as a failed child.
                catalogue.get_kind(&spec.kind)?;
                baseline_bytes = if baseline_bytes.is_some() {
                    baseline_bytes
                } else {
                    measure_in_child_process(&run, "")?
                };
                let Some(peak) = measure_in_child_process(&run, &spec.name)? else { continue };
                peak.saturating_sub(baseline_bytes.unwrap_or(0))
            }
        };
        measurements.push(MemoryMeasurement {
            model: spec.name.clone(),
            peak_bytes,
            fingerprint: forecaster.fingerprint.clone(),
        });
    }
    store::table::write_table(&staging.path().join(MEMORY_FILE), &measurements)?;
    staging.commit()?;
    if !args.missing {
        let format_row = |item: &MemoryMeasurement| {
            vec![item.model.clone(), format!("{:.1} MB", item.peak_bytes as f64 / 1e6)]
        };
        print_stdout!(
            "{}",
            format_table(
                &["model", "peak memory of one fit"],
                1,
                measurements.iter().map(format_row)
            )
        );
    }
    Ok(())
}

fn measure_in_child_process(run: &Run, model: &str) -> Result<Option<u64>> {
    let program = std::env::current_exe().map_err(Error::failed)?;
    let mut command = Command::new(&program);
    command
        .args(["memory", "--jobs=1", &format!("--probe={model}"), "--"])
        .arg(run.path())
        .stderr(Stdio::inherit());
    let output = command.output().on_file("start", &program)?;
    if !output.status.success() {
        return Err(Error::failed(format!("measuring `{model}` ended with {}", output.status)));
    }
    Ok(String::from_utf8_lossy(&output.stdout).trim().parse().ok())
}
