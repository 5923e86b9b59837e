//! Histories that share one request: those of a pooled fit, or of several fits from one origin.

use foldhash::{HashMap, HashSet};
use xxhash_rust::xxh3::xxh3_128;

use super::protocol::ExternalForecast;
use super::request::EncodedHistory;
use crate::data::Period;
use crate::models::FitError;

pub(super) type Outcome = Result<ExternalForecast, FitError>;

/// Fits add their histories, and the first one to forecast sends them all.
#[derive(Default)]
pub(super) struct RequestBatch {
    /// The address of the model, since the candidates of a tuned model share a workspace.
    model_address: usize,
    /// `None` for undated series, which have no common calendar.
    origin: Option<Period>,
    series_ids: HashSet<String>,
    unsent: Vec<EncodedHistory>,
    /// By the hash of the history's JSON.
    outcomes: HashMap<u128, Outcome>,
}

impl RequestBatch {
    pub(super) fn new(model_address: usize, origin: Option<Period>) -> Self {
        Self { model_address, origin, ..Self::default() }
    }

    /// Whether a history of `series_id` may join, in a batch like `other` of at most `max_size`. It
    /// may not if that could show the program a value after another history's origin.
    pub(super) fn admits(&self, other: &Self, series_id: &str, max_size: usize) -> bool {
        (self.model_address, self.origin) == (other.model_address, other.origin)
            && (1..max_size).contains(&self.unsent.len())
            && !self.series_ids.contains(series_id)
    }

    pub(super) fn add_history(&mut self, series_id: &str, history: EncodedHistory) {
        self.series_ids.insert(series_id.into());
        self.unsent.push(history);
    }

    /// Returns the outcome of `history` if it was added, and first passes the unsent histories to
    /// `send`.
    pub(super) fn get_outcome(
        &mut self,
        history: &EncodedHistory,
        send: impl FnOnce(&[EncodedHistory]) -> Vec<Outcome>,
    ) -> Option<Outcome> {
        let hash_history = |history: &EncodedHistory| xxh3_128(history.json.as_bytes());
        let unsent = std::mem::take(&mut self.unsent);
        if !unsent.is_empty() {
            self.outcomes.extend(unsent.iter().map(hash_history).zip(send(&unsent)));
        }
        self.outcomes.get(&hash_history(history)).cloned()
    }
}
