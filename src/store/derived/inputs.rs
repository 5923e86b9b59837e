//! The hash of each product's inputs.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::json;
use xxhash_rust::xxh3::xxh3_128;

use crate::Result;
use crate::store::durable::format_hash;
use crate::store::location::RelocatablePath;
use crate::store::manifests::RUN_FORMAT;
use crate::store::product::Product;
use crate::store::run::Run;
use crate::study::FitScope;

/// The second run of a comparison.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) struct OtherRun {
    location: RelocatablePath,
    forecasts: String,
}

impl OtherRun {
    pub(super) fn new(other: &Run, run: &Run) -> Result<Self> {
        let location = RelocatablePath::new(other.path(), run.path());
        Ok(Self { location, forecasts: hash_value(&other.hash_predictions()?) })
    }

    /// A run that was deleted, or not copied along, does not invalidate the comparison.
    pub(super) fn has_changed(&self, run: &Run) -> bool {
        let other = self.location.find_path(run.path()).and_then(|path| Run::open(&path).ok());
        other
            .and_then(|other| other.hash_predictions().ok())
            .is_some_and(|hash| hash_value(&hash) != self.forecasts)
    }
}

/// The explanation, comparison and memory figures do not hash `study.json` as a whole, so they
/// survive a change of title, benchmark or release.
pub(super) fn hash_inputs(product: Product, run: &Run) -> Result<String> {
    let study = &run.study;
    let hash_data = || hash_value(&(&study.data.hash, study.sample, study.target, &study.series));
    let inputs = match product {
        Product::Analysis | Product::Leaderboard | Product::Forecast => {
            json!([run.hash_forecasts()?, run.study_checksum()])
        }
        Product::Explanation => json!([run.hash_predictions()?, hash_data(), study.explain]),
        Product::Comparison => {
            json!([run.hash_predictions()?, hash_data(), study.benchmark, study.loss])
        }
        // Each row has its model's fingerprint, so adding a model invalidates no measurement.
        Product::Memory => {
            let models = study.iter_forecasters().filter_map(|(spec, forecaster)| {
                let (is_pooled, predictors) =
                    (forecaster.scope == FitScope::Global, &forecaster.predictors);
                (is_pooled || !predictors.is_empty()).then_some((&spec.name, is_pooled, predictors))
            });
            let models = models.collect_vec();
            let windows = study
                .iter_forecasters()
                .filter_map(|(spec, it)| Some(json!([spec.name, it.training_window?])));
            let shared = [
                json!(hash_data()),
                json!(study.horizons),
                json!(study.origins.window),
                json!(models),
            ];
            shared.into_iter().chain(windows).collect()
        }
    };
    Ok(hash_value(&inputs))
}

/// Returns the release and format version, which the manifest stores.
pub(super) fn get_generator() -> String {
    format!("graveyard {}, format {RUN_FORMAT}", env!("CARGO_PKG_VERSION"))
}

pub(super) fn hash_value(value: &impl Serialize) -> String {
    format_hash(xxh3_128(&serde_json::to_vec(value).unwrap_or_default()))
}
