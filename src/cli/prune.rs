//! `graveyard prune`.

use std::collections::BTreeMap;
use std::path::Path;

use itertools::Itertools;

use super::run_directory::RunArgs;
use super::terminal::{
    format_count, format_quantity, format_table, print_stderr, print_stdout, quote_for_shell,
};
use crate::data::Dataset;
use crate::models::Catalogue;
use crate::store::{Run, RunSources, is_same_file};
use crate::study::{Overrides, Source, Study};
use crate::{Error, Result, backtest};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  graveyard prune study.toml --yes\n  \
                        graveyard prune runs/sales --study study.toml --yes\n\n\
                        The fits of the last backtest are always kept. So are those that the study \
                        uses without flags, unless the run is named by its directory alone.")]
pub(super) struct PruneArgs {
    #[command(flatten)]
    run: RunArgs,
    /// Also keep the fits that this study uses; may be repeated
    #[arg(long)]
    study: Vec<String>,
    /// Remove the unused fits, instead of only listing them
    #[arg(long)]
    yes: bool,
}

pub(super) fn run_prune(args: &PruneArgs, catalogue: &Catalogue) -> Result<()> {
    let run = args.run.open_run()?;
    let sources = RunSources::read(run.path());
    let argument = args.run.get_argument();
    let names_directory = argument.is_some_and(|path| is_same_file(path, run.path()));
    let mut studies = args.study.clone();
    match argument.and_then(Path::to_str).filter(|study| Source::find(study).is_ok()) {
        _ if names_directory => {}
        Some(study) => studies.push(study.to_owned()),
        None if studies.is_empty() => studies = list_run_studies(&run, &sources),
        None => {}
    }
    if studies.is_empty() && !names_directory {
        let directory = quote_for_shell(&run.path().to_string_lossy());
        return Err(Error::input(format!("cannot find the study that {directory} was made from"))
            .with_help(format!(
                "name it with `--study`, or keep only the last backtest's fits with \
                 `graveyard prune {directory}`"
            )));
    }
    let unused =
        backtest::prune_checkpoints(&run, &load_studies(&studies, &sources, catalogue)?, args.yes)?;
    let directory = run.path().display();
    if unused.is_empty() {
        print_stdout!("The study in {directory} uses every stored fit.");
        return Ok(());
    }
    let rows =
        unused.iter().map(|(model, &forecasts)| vec![model.clone(), format_count(forecasts)]);
    print_stdout!("{}\n", format_table(&["model", "unused forecasts"], 1, rows));
    let total = format_quantity(unused.values().sum(), "forecast");
    if args.yes {
        print_stdout!("Removed {total} from {directory}.");
    } else {
        print_stdout!("Would remove {total} from {directory}. Add `--yes` to do so.");
        if studies.is_empty() {
            warn_about_fits_used_without_flags(&run, &sources, &unused, catalogue);
        }
    }
    Ok(())
}

/// The recorded studies or, if there are none, a study with the run's name.
fn list_run_studies(run: &Run, sources: &RunSources) -> Vec<String> {
    let recorded = sources.list_studies();
    if !recorded.is_empty() {
        return recorded;
    }
    let name = &run.study.name;
    let candidates = [name.clone(), format!("{name}.toml"), run.study.data.file.clone()];
    let has_name = |study: &String| Source::find(study).is_ok_and(|source| source.name() == name);
    candidates.into_iter().filter(has_name).collect()
}

/// Loads `studies` without flags, on their own data and on the last backtest's.
fn load_studies(
    studies: &[String],
    sources: &RunSources,
    catalogue: &Catalogue,
) -> Result<Vec<(Study, Dataset)>> {
    let mut loaded = Vec::new();
    for study in studies {
        let source = Source::find(study)?;
        let load_with_data =
            |data| source.load(&Overrides { data, ..Overrides::default() }, catalogue);
        match (load_with_data(None), sources.find_data_path()) {
            (Ok((study, data)), Some(last_path)) => {
                if !data.source.as_ref().is_some_and(|(path, _)| is_same_file(path, &last_path)) {
                    // The study need not apply to the data that a one-off `--data` named.
                    loaded.extend(load_with_data(Some(last_path)));
                }
                loaded.push((study, data));
            }
            (Err(_), Some(last_path)) if source.needs_data() => {
                loaded.push(load_with_data(Some(last_path))?)
            }
            (result, _) => loaded.push(result?),
        }
    }
    Ok(loaded)
}

/// Warns if some fits are unused only because of the last backtest's flags.
fn warn_about_fits_used_without_flags(
    run: &Run,
    sources: &RunSources,
    unused: &BTreeMap<String, usize>,
    catalogue: &Catalogue,
) {
    let studies = list_run_studies(run, sources);
    let loaded = load_studies(&studies, sources, catalogue);
    let Ok(remaining) = loaded.and_then(|loaded| backtest::prune_checkpoints(run, &loaded, false))
    else {
        return;
    };
    let used_count = unused.values().sum::<usize>().saturating_sub(remaining.values().sum());
    if used_count > 0 {
        let flags =
            studies.iter().map(|study| format!("--study {}", quote_for_shell(study))).join(" ");
        print_stderr!(
            "Warning: without the last backtest's flags, the study uses {} of them. To keep \
             those, add: {flags}",
            format_count(used_count)
        );
    }
}
