//! The candidates of a tuned model.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use xxhash_rust::xxh3::xxh3_128;

use crate::models::WrapperSettings;

/// Increment this whenever a change to the validation changes a choice.
const VERSION: u32 = 1;

/// The settings among which each fit of a model chooses.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tuning {
    /// The keys that vary, such as `min_leaf` or `select.keep`.
    pub keys: Vec<String>,
    /// The power of the absolute validation error that is the loss.
    pub loss_exponent: i32,
    /// In the study's order, which breaks ties.
    pub candidates: Vec<TuningCandidate>,
}

/// One combination of a tuned model's settings.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TuningCandidate {
    /// Its tuned values, as `detail` states them.
    pub label: String,
    /// Every setting of its kind.
    pub settings: Map<String, Value>,
    /// Its wrappers.
    pub wrappers: WrapperSettings,
    /// The length of its rolling window, if that is shorter than the tuned model's.
    pub window_length: Option<usize>,
    /// The fingerprint of its kind, settings and files.
    pub fingerprint: String,
}

impl Tuning {
    /// The encoding is frozen, like that of every fingerprint.
    pub(super) fn compute_fingerprint(&self) -> String {
        let describe_candidate =
            |it: &TuningCandidate| json!([it.label, it.fingerprint, it.wrappers, it.window_length]);
        let candidates = self.candidates.iter().map(describe_candidate).collect_vec();
        let mut description = json!(["tune", VERSION, self.loss_exponent, candidates]);
        description.sort_all_objects();
        format!("{:032x}", xxh3_128(description.to_string().as_bytes()))
    }
}
