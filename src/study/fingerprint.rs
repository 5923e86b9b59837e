//! Fingerprints, which identify a model across runs. Their encoding is frozen: it includes the names
//! of the kind and its settings, which `backtest/key_tests.rs` pins.

use std::path::PathBuf;

use serde_json::{Map, Value};
use xxhash_rust::xxh3::Xxh3;

use crate::models::{EXTERNAL_KIND, Model, ModelKind};
use crate::{Error, Result};

/// Hashed instead of a program's `timeout`, which changes no forecast.
const HASHED_TIMEOUT: f64 = 600.0;

/// Hashes everything that determines a model's forecasts, which excludes its name.
pub(crate) fn compute_fingerprint(
    kind: &ModelKind,
    settings: &Map<String, Value>,
    model: &dyn Model,
) -> Result<String> {
    let normalised_settings = (kind.name == EXTERNAL_KIND).then(|| replace_timeout(settings));
    hash_model(
        kind.name,
        kind.version,
        normalised_settings.as_ref().unwrap_or(settings),
        &model.list_files(),
    )
}

/// Also removes `setup`, whose meaning the program's other settings identify.
pub(crate) fn replace_timeout(settings: &Map<String, Value>) -> Map<String, Value> {
    let mut settings = settings.clone();
    settings.insert("timeout".into(), HASHED_TIMEOUT.into());
    settings.shift_remove("setup");
    settings
}

pub(crate) fn hash_model(
    kind: &str,
    version: u32,
    settings: &Map<String, Value>,
    files: &[PathBuf],
) -> Result<String> {
    let mut description = serde_json::json!([kind, version, settings]);
    description.sort_all_objects();
    let mut hash = Xxh3::new();
    hash.update(description.to_string().as_bytes());
    for path in files {
        let copy_result =
            std::fs::File::open(path).and_then(|mut file| std::io::copy(&mut file, &mut hash));
        let length = copy_result
            .map_err(|error| Error::input(format!("cannot read {}: {error}", path.display())))?;
        hash.update(&length.to_le_bytes());
    }
    Ok(format!("{:032x}", hash.digest128()))
}
