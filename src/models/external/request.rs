//! The request to an external program: one line of JSON.

use std::ops::Range;

use itertools::Itertools;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::data::{History, Period, Predictor};

/// The fields of a request that describe one history.
#[derive(Serialize)]
struct HistoryFields<'a> {
    series: &'a str,
    frequency: String,
    start: Value,
    origin: Value,
    values: &'a [f64],
    filled: Vec<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dates: Option<&'a [Value]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    future_dates: Option<&'a [Value]>,
    predictors: Vec<PredictorFields<'a>>,
    statics: Map<String, Value>,
    steps: usize,
    seed: u64,
}

#[derive(Serialize)]
struct PredictorFields<'a> {
    name: &'a str,
    lags: usize,
    values: &'a [f64],
    #[serde(skip_serializing_if = "Option::is_none")]
    dates: Option<&'a [Value]>,
    known: bool,
    future: Vec<Option<f64>>,
}

/// The fields that all histories of a request share.
#[derive(Serialize)]
pub(super) struct SharedFields<'a> {
    pub(super) id: u32,
    pub(super) season: usize,
    pub(super) seasons: &'a [f64],
    pub(super) probabilities: &'a [f64],
    pub(super) options: &'a Map<String, Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) setup: Option<&'a str>,
}

/// A history as a JSON object. A pooled request holds many, so they are kept as text.
pub(super) struct EncodedHistory {
    pub(super) json: String,
    pub(super) step_count: usize,
}

impl EncodedHistory {
    pub(super) fn new(
        history: &History<'_>,
        step_count: usize,
        seed: u64,
        has_dates: bool,
    ) -> Self {
        let (frequency, length) = (history.frequency, history.values.len());
        // Most predictors have the periods of the target, so each date is formatted once.
        let offsets = history.predictors.iter().map(|predictor| predictor.period_offset);
        let (min_offset, max_offset) =
            offsets.fold((0, step_count as Period), |(min, max), it| (min.min(it), max.max(it)));
        let periods = history.start + min_offset..=history.get_last_period() + max_offset;
        let dates = has_dates.then(|| periods.map(|it| frequency.to_json(it)).collect_vec());
        let get_dates = |offset: Period, indices: Range<usize>| {
            dates.as_ref().map(|dates| &dates[(offset - min_offset) as usize..][indices])
        };
        let predictors = history.predictors.iter().map(|predictor| PredictorFields {
            name: predictor.name,
            lags: predictor.lags,
            values: predictor.values,
            dates: get_dates(predictor.period_offset, 0..length),
            known: predictor.known_values.is_some() || predictor.period_offset > 0,
            future: (length..length + step_count).map(|it| get_value(predictor, it)).collect(),
        });
        let statics = history.statics.iter();
        let fields = HistoryFields {
            series: history.series,
            frequency: frequency.to_string(),
            start: frequency.to_json(history.start),
            origin: frequency.to_json(history.origin),
            values: history.values,
            filled: (0..length).map(|index| !history.is_observed(index)).collect(),
            dates: get_dates(0, 0..length),
            future_dates: get_dates(0, length..length + step_count),
            predictors: predictors.collect(),
            statics: statics.map(|(name, value)| (name.clone(), value.as_str().into())).collect(),
            steps: step_count,
            seed,
        };
        Self { json: encode_json(&fields), step_count }
    }
}

/// Returns the value of `predictor` for the period at `index` from the start of the target.
fn get_value(predictor: &Predictor<'_>, index: usize) -> Option<f64> {
    let index = index.checked_add_signed(-predictor.period_offset as isize)?;
    predictor.known_values.unwrap_or(predictor.values).get(index).copied()
}

impl SharedFields<'_> {
    /// Encodes the line that has the fields of `history` at its top level.
    pub(super) fn encode_single(&self, history: &EncodedHistory) -> String {
        self.encode_open_object() + &history.json[1..] + "\n"
    }

    /// Encodes the line that lists `histories`.
    pub(super) fn encode_list(&self, histories: &[EncodedHistory]) -> String {
        let mut line = self.encode_open_object() + r#""histories":["#;
        for (index, history) in histories.iter().enumerate() {
            line.extend([if index == 0 { "" } else { "," }, &history.json]);
        }
        line + "]}\n"
    }

    /// Encodes the fields as an object to which further ones can be appended.
    fn encode_open_object(&self) -> String {
        let mut json = encode_json(self);
        json.replace_range(json.len() - 1.., ",");
        json
    }
}

fn encode_json(fields: &impl Serialize) -> String {
    serde_json::to_string(fields).expect("every key of a request is a string")
}
