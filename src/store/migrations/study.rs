//! Converts the `study.json` of an earlier format to the current schema.

use serde_json::Value;

use super::format_1::FORMAT_1;
use crate::store::manifests::StudyManifest;
use crate::study::Study;

/// Parses a `study.json` of any supported format. The result keeps the stored `format` number.
pub(in crate::store) fn parse_study_manifest(bytes: &[u8]) -> serde_json::Result<StudyManifest> {
    // Renaming needs an intermediate JSON tree, which a current manifest avoids.
    let mut manifest = serde_json::from_slice(bytes).or_else(|_| parse_with_renamed_keys(bytes))?;
    if manifest.format == 1 {
        let study = &mut manifest.study;
        study.seasons = Vec::from_iter((study.season > 1).then_some(study.season as f64));
        set_format_1_cycle_counts(study);
    }
    Ok(manifest)
}

fn parse_with_renamed_keys(bytes: &[u8]) -> serde_json::Result<StudyManifest> {
    let mut manifest: Value = serde_json::from_slice(bytes)?;
    if let Some(study) = manifest.get_mut("study").and_then(Value::as_object_mut) {
        for (old_key, new_key) in &FORMAT_1.renamed_study_keys {
            if let Some(value) = study.shift_remove(old_key) {
                study.insert(new_key.clone(), value);
            }
        }
    }
    serde_json::from_value(manifest)
}

/// Format 1 counted the default window of `seasonal_adjust` in cycles, and later formats count it
/// in years. The two differ only if a cycle is not a year.
fn set_format_1_cycle_counts(study: &mut Study) {
    if study.frequency.get_season_length() == study.frequency.get_periods_per_year() {
        return;
    }
    let forecasters = study.models.iter_mut().filter_map(|model| model.get_forecaster_mut());
    let predictors = forecasters.flat_map(|forecaster| &mut forecaster.predictors);
    let transforms = study.series.iter_mut().map(|series| &mut series.transform);
    for transform in transforms.chain(predictors.map(|predictor| &mut predictor.transform)) {
        transform.set_default_cycle_count(FORMAT_1.seasonal_adjustment_cycles);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT_1_STUDY: &str = include_str!("../../../tests/fixtures/format-1/run/study.json");

    #[test]
    fn a_format_1_study_is_parsed_and_then_written_with_the_current_keys() {
        let manifest = parse_study_manifest(FORMAT_1_STUDY.as_bytes()).unwrap();
        assert_eq!((manifest.format, manifest.study.directory.to_str()), (1, Some(".")));
        let study = serde_json::to_value(&manifest.study).unwrap();
        for (old_key, new_key) in &FORMAT_1.renamed_study_keys {
            assert!(study.get(old_key).is_none() && study.get(new_key).is_some(), "{old_key}");
        }
    }

    #[test]
    fn a_damaged_format_1_study_is_reported_by_its_invalid_field() {
        let damaged = FORMAT_1_STUDY.replace("\"data_checksum\"", "\"other\"");
        let error = parse_study_manifest(damaged.as_bytes()).err().unwrap();
        assert_eq!(error.to_string(), "missing field `data_checksum`");
    }
}
