//! `revisions.json`: the current revision of each external program in a run directory.
//!
//! It outlives `study.json`'s list of models, which a run with `--models` shortens. If it is lost,
//! the next replay derives the revision again.

use std::collections::BTreeMap;
use std::path::Path;

use crate::store::write_file;
use crate::study::{ModelSpec, Study};
use crate::{Error, Result};

const FILE_NAME: &str = "revisions.json";

/// Reads the revisions, keyed by fingerprint.
fn read_revisions(run_directory: &Path) -> BTreeMap<String, String> {
    let bytes = std::fs::read(run_directory.join(FILE_NAME)).unwrap_or_default();
    serde_json::from_slice(&bytes).unwrap_or_default()
}

/// Gives each external model of `study` the revision under which `run_directory` stores its fits.
/// `previous` is the study that the directory last held.
pub(super) fn restore_revisions(study: &mut Study, run_directory: &Path, previous: Option<&Study>) {
    let (revisions, directory) = (read_revisions(run_directory), study.directory.clone());
    let programs = study.models.iter_mut().filter(|spec| spec.runs_program());
    for program in programs.filter_map(ModelSpec::get_forecaster_mut) {
        program.revision = revisions.get(&program.fingerprint).cloned().or_else(|| {
            let mut earlier_programs = previous?.models.iter().filter_map(ModelSpec::get_program);
            earlier_programs.find_map(|earlier| program.inherit_revision(earlier, &directory))
        });
    }
}

/// Adds the revisions of `study` to those of `run_directory`.
pub(super) fn save_revisions(study: &Study, run_directory: &Path) -> Result<()> {
    let stored = read_revisions(run_directory);
    let mut revisions = stored.clone();
    let models = study.models.iter().filter_map(ModelSpec::get_program);
    revisions.extend(models.filter_map(|it| Some((it.fingerprint.clone(), it.revision.clone()?))));
    if revisions == stored {
        return Ok(());
    }
    let bytes = serde_json::to_vec_pretty(&revisions).map_err(Error::failed)?;
    write_file(&run_directory.join(FILE_NAME), &bytes)
}
