//! Studies built from JSON settings and Arrow record batches.

use std::sync::Arc;

use arrow_array::{ArrayRef, Float64Array, RecordBatch, StringArray};
use graveyard::Error;
use graveyard::backtest::Backtest;
use graveyard::models::Catalogue;
use graveyard::study::{Overrides, Source};
use serde_json::{Value, json};

use crate::harness::{TestDirectory, format_month, generate_series};

const LENGTH: usize = 60;

fn create_text_array(cells: impl Iterator<Item = String>) -> ArrayRef {
    Arc::new(StringArray::from_iter_values(cells))
}

fn create_value_array(seed: u64) -> ArrayRef {
    Arc::new(Float64Array::from(generate_series(seed, LENGTH)))
}

/// The series `a` and `b` as columns, in two batches.
fn create_wide_batches() -> Vec<RecordBatch> {
    let dates = create_text_array((0..LENGTH).map(format_month));
    let columns = [("date", dates), ("a", create_value_array(1)), ("b", create_value_array(2))];
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    vec![batch.slice(0, 25), batch.slice(25, LENGTH - 25)]
}

/// The same series as rows, with one batch for each. `label_column` holds their names.
fn create_long_batches(label_column: &str) -> Vec<RecordBatch> {
    let create_batch = |(name, seed): (&str, u64)| {
        let labels = create_text_array(std::iter::repeat_n(name.to_owned(), LENGTH));
        let dates = create_text_array((0..LENGTH).map(format_month));
        let columns = [(label_column, labels), ("ds", dates), ("y", create_value_array(seed))];
        RecordBatch::try_from_iter(columns).unwrap()
    };
    [("a", 1), ("b", 2)].map(create_batch).into()
}

fn get_error_message(settings: Value, batches: Vec<RecordBatch>) -> String {
    let source = Source::from_json("study", settings).with_record_batches(batches);
    match source.load(&Overrides::default(), &Catalogue::default()) {
        Err(Error::Input(error)) => error.message,
        other => panic!("expected an input error; got {:?}", other.map(|(study, _)| study)),
    }
}

#[test]
fn record_batches_in_any_layout_give_the_forecasts_of_a_file() {
    let study = "models = ['drift', { kind = 'rolling_mean', window = 3 }]\ndata.transform = 'log'";
    let columns = [("a", generate_series(1, LENGTH)), ("b", generate_series(2, LENGTH))];
    let directory = TestDirectory::with_study(study, &columns);
    directory.run_backtest("file", "");
    for (layout, batches, entity) in [
        ("wide", create_wide_batches(), None),
        ("long", create_long_batches("unique_id"), None),
        ("panel", create_long_batches("region"), Some("region")),
    ] {
        let settings = json!({
            "models": ["drift", { "kind": "rolling_mean", "window": 3, "seeds": null }],
            "horizons": null,
            "data": { "transform": "log", "entity": entity },
        });
        let (source, backtest) = (Source::from_json("study", settings), Backtest::default());
        let source = source.with_record_batches(batches);
        let (study, data) = source.load(&Overrides::default(), &backtest.catalogue).unwrap();
        backtest.run(study, &data, directory.path(layout), |_| {}).unwrap();
        assert_eq!(directory.read_forecasts(layout), directory.read_forecasts("file"), "{layout}");
        directory.run_successfully(&format!("forecast {layout}"));
    }
}

#[test]
fn json_form_of_a_builtin_study_resolves_to_the_same_study() {
    let text = include_str!("../../studies/cpi-lstm.toml");
    let load_study = |source: Source| {
        let (study, _) = source.load(&Overrides::default(), &Catalogue::default()).unwrap();
        serde_json::to_value(study).unwrap()
    };
    let from_json = load_study(Source::from_json("study", toml::from_str(text).unwrap()));
    assert_eq!(from_json, load_study(Source::from_toml("study", text)));
}

#[test]
fn invalid_json_setting_is_reported_with_its_key_path() {
    for (settings, expected) in [
        (json!({ "horizon": [1] }), "horizon: unknown key `horizon`"),
        (json!({ "origins": { "last": "many" } }), "origins.last: invalid type"),
        (json!({ "models": ["naive", "garch"] }), "models[1]: unknown model kind `garch`"),
        (json!({ "models": [{ "kind": "gbm", "rounds": 0 }] }), "models[0].rounds: `rounds`"),
        (json!({ "series": ["a", { "id": "c" }] }), "series[1].id: unknown series `c`"),
        (json!({ "data": { "day_first": 3 } }), "data.day_first: invalid type"),
        (json!(["naive"]), "the study must be a JSON object"),
    ] {
        let message = get_error_message(settings, create_wide_batches());
        assert!(message.starts_with(expected), "{message}");
    }
}

#[test]
fn batches_with_different_schemas_are_an_input_error() {
    let batches = [create_wide_batches(), create_long_batches("unique_id")].concat();
    let message = get_error_message(json!({}), batches);
    assert!(message.contains("differ in their column names or types"), "{message}");
}
