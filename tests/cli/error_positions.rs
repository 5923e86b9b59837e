//! The source positions of study errors, when the same word occurs earlier in the file.

use graveyard::models::Catalogue;
use graveyard::study::{Overrides, Source};
use miette::Diagnostic;

use crate::harness::{TestDirectory, generate_series};

/// Studies in which `«` and `»` enclose the text that the error must underline.
const STUDIES: &[&str] = &[
    "title = 'season'\nseason = «0»",
    "title = 'naiv'\nbenchmark = «'naiv'»",
    "title = 'é garch' # garch\nmodels = ['naive', «'garch'»]",
    "models = [{ name = 'garch', kind = «'garch'» }]",
    "models = ['drift', 'naive', «'drift'»]",
    "models = [{ kind = 'rolling_mean', window = 3 }]\n[origins]\nwindow = «'wide'»",
    "models = [{ kind = 'drift', refit = 'once' }]\norigins.refit = «'never'»",
    "models = [{ kind = 'lstm', anchor = 'last' }]\n[origins]\nlast = «0»",
    "[[models]]\nname = 'trees'\nkind = 'random_forest'\ntrees = «0»",
    "[[models]]\nname = 'tres'\nkind = 'random_forest'\n«tres» = 5",
    "models = [{ kind = 'drift', seeds = 2 }, { kind = 'mean', seeds = «'two'» }]",
    "models = [{ kind = 'gbm', pooled = true }, { kind = 'drift', «pooled» = true }]",
    "models = [{ kind = 'gbm', grid = { leaves = [2, 3] }, tune = { rounds = [5, «0»] } }]",
    "models = [{ kind = 'gbm', grid = { anchor = ['none', «'first'»] } }]",
    "models = [{ name = 'x', kind = 'combination', of = ['naive', «'x'»] }]",
    "title = 'nested ets'\nmodels = ['drift']\nnested = [['naive', 'drift'], ['naive', «'ets'»]]",
    "series = ['a', 'b', «'a'»]",
    "series = [{ id = 'a', title = 'c' }, { id = 'c', column = «'c'» }]",
    "series = [{ id = 'a', title = 'logg' }, { id = 'b', transform = «'logg'» }]",
    "series = [{ id = 'a', title = 'lable' }, { id = 'b', «lable» = 1 }]",
    "series = [{ id = 'a', publication_lag = 1 }, { id = 'b', publication_lag = «5000» }]",
    "series = [{ id = 'a', publication_lag = 1 }, 'b']\ndata.publication_lag = «5000»",
    "predictors = [{ id = 'a', lags = 2 }, { id = 'b', lags = «0» }]",
    "series = ['a']\npredictors = ['a', 'b', «'a'»]",
    "models = [{ kind = 'ols', predictors = ['a'] }]\n[[predictors]]\nid = 'a'\ntargets = [«'ols'»]",
    "title = 'c'\nmodels = [{ kind = 'ols', predictors = ['a', «'c'»] }]",
    "data.to = '2003-01'\norigins = { from = '2004-01', to = «'2003-01'» }",
    "regimes = { name = 'soon', spans = [['2001', '2002'], ['2003', «'soon'»]] }",
    "title = 'sheat'\n[data]\n«sheat» = 'x'",
    "title = 'day_first'\n[data]\nday_first = «3»",
    "models = [{ kind = 'random_forest', trees = 5 }]\nexplain.trees = [5, «0»]",
];

/// Loads `study`, and returns its text with the span of the error enclosed in `«` and `»`.
fn mark_error_span(study: &str, overrides: &Overrides) -> String {
    let result = Source::from_toml("study", study).load(overrides, &Catalogue::default());
    let Err(error) = result else { panic!("expected an error in: {study}") };
    let mut text = study.to_owned();
    if let Some(label) = error.labels().and_then(|mut labels| labels.next()) {
        text.insert(label.offset() + label.len(), '»');
        text.insert(label.offset(), '«');
    }
    text
}

fn create_data() -> (TestDirectory, Overrides) {
    let columns = [("a", generate_series(1, 60)), ("b", generate_series(2, 60))];
    let directory = TestDirectory::with_study("", &columns);
    let overrides = Overrides { data: Some(directory.path("data.csv")), ..Overrides::default() };
    (directory, overrides)
}

#[test]
fn error_underlines_the_invalid_setting_and_no_earlier_use_of_its_word() {
    let (_directory, overrides) = create_data();
    let mark = |study: &&str| mark_error_span(&study.replace(['«', '»'], ""), &overrides);
    let marked = STUDIES.iter().map(mark).zip(STUDIES);
    let mismatches: Vec<_> = marked.filter(|(actual, expected)| actual != *expected).collect();
    assert!(mismatches.is_empty(), "{mismatches:#?}");
}

#[test]
fn error_in_a_flag_underlines_nothing_in_the_file() {
    let (_directory, overrides) = create_data();
    let study = "title = 'external path command'";
    let overrides = Overrides { models: Some(vec!["external".into()]), ..overrides };
    assert_eq!(mark_error_span(study, &overrides), study);
}
