//! Compares a model with the one that a stored run was backtested with.

use serde_json::{Map, Value};

use crate::Result;
use crate::models::{Catalogue, Context, ModelKind};
use crate::study::fingerprint::{compute_fingerprint, hash_model};
use crate::study::{ModelSpec, Study};

/// A custom model may number its versions by date, so only this many earlier ones are tried.
const MAX_EARLIER_VERSIONS: usize = 100;

/// What has changed in a model since its backtest, from least to most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ModelChange {
    None,
    /// A release has revised its algorithm. Its settings and files are the same.
    AlgorithmVersion,
    /// Its files have changed, or the run is from a later version.
    Other,
}

/// Compares `spec` in `catalogue` with its fingerprint in `study`.
pub(super) fn detect_model_change(
    spec: &ModelSpec,
    study: &Study,
    catalogue: &Catalogue,
) -> Result<ModelChange> {
    let Some(forecaster) = spec.get_forecaster() else { return Ok(ModelChange::None) };
    let (kind, context) = (catalogue.get_kind(&spec.kind)?, study.build_context());
    if spec.runs_program() && forecaster.matches_format_1_fingerprint(&study.directory) {
        return Ok(ModelChange::None);
    }
    let Some(tuning) = &forecaster.tuning else {
        return compare_fingerprint(kind, &context, &forecaster.settings, &forecaster.fingerprint);
    };
    tuning.candidates.iter().try_fold(ModelChange::None, |change, it| {
        Ok(change.max(compare_fingerprint(kind, &context, &it.settings, &it.fingerprint)?))
    })
}

/// Compares the model of `kind` and `settings` with its stored `fingerprint`.
fn compare_fingerprint(
    kind: &ModelKind,
    context: &Context,
    settings: &Map<String, Value>,
    fingerprint: &str,
) -> Result<ModelChange> {
    let model = kind.build(settings, context)?;
    if compute_fingerprint(kind, settings, model.as_ref())? == fingerprint {
        return Ok(ModelChange::None);
    }
    let files = model.list_files();
    for version in (1..kind.version).rev().take(MAX_EARLIER_VERSIONS) {
        if hash_model(kind.name, version, settings, &files)? == fingerprint {
            return Ok(ModelChange::AlgorithmVersion);
        }
    }
    Ok(ModelChange::Other)
}
