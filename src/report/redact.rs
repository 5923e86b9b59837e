//! Keeps private data out of the report, which is made to be shared: absolute paths, and the
//! `options` and error messages of external programs.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::PathBuf;

use itertools::Itertools;

use serde_json::Value;

use crate::analysis::tables::counts::FailureRow;
use crate::study::Study;

/// Shorter option values are ordinary words rather than credentials, and stay in other settings.
const MIN_SECRET_LENGTH: usize = 6;

/// The prefixes of the messages that the engine writes about a program.
const PROGRAM_FAILURE_CLASSES: [&str; 3] =
    ["cannot start", "the program timed out", "the program exited without a reply"];

/// Returns `study` for the templates: without its series, and with its settings redacted.
pub(super) fn make_public_study(study: &Study) -> Study {
    let redactor = Redactor::new(study);
    let mut public = Study { series: Vec::new(), directory: PathBuf::new(), ..study.clone() };
    for model in &mut public.models {
        let is_program = model.runs_program();
        let Some(model) = model.get_forecaster_mut() else { continue };
        if is_program {
            model.settings.retain(|key, _| key != "options" && key != "setup");
        }
        if let Some(tuning) = &mut model.tuning {
            // The report names the tuned keys, and shows no value of them.
            model
                .settings
                .retain(|key, _| !tuning.keys.iter().any(|it| it.split('.').next() == Some(key)));
            tuning.candidates.clear();
        }
        model.settings.values_mut().for_each(|value| redactor.redact_setting(value));
        // `"*"` lists a lone target's own column, which no model is given.
        model.predictors.retain(|it| study.series.iter().any(|target| it.applies_to(target)));
    }
    public
}

/// Returns `rows` with redacted details, merging those that become equal.
///
/// A program's message may repeat its options in any encoding, so only its class is shown.
pub(super) fn redact_failures<'a>(study: &Study, rows: &[FailureRow<'a>]) -> Vec<FailureRow<'a>> {
    let (redactor, mut counts) = (Redactor::new(study), BTreeMap::new());
    for row in rows {
        let is_program = study.models.iter().any(|it| it.name == row.model && it.runs_program());
        let detail = row.detail.as_deref().map(|detail| match is_program {
            true => classify_program_message(detail),
            false => redactor.redact_text(detail),
        });
        *counts.entry((row.model, row.status, detail)).or_default() += row.forecasts;
    }
    let rows = counts.into_iter().map(|((model, status, detail), forecasts)| FailureRow {
        model,
        status,
        detail,
        forecasts,
    });
    rows.collect()
}

/// Describes `message` in fixed words, with the name of its last exception type if it has one.
fn classify_program_message(message: &str) -> String {
    let class = PROGRAM_FAILURE_CLASSES.into_iter().find(|class| message.starts_with(class));
    let is_exception = |name: &&str| {
        name.chars().all(|character| character.is_ascii_alphabetic())
            && (name.ends_with("Error") || name.ends_with("Exception"))
    };
    let line_prefixes = message.lines().filter_map(|line| Some(line.split_once(':')?.0));
    let exception = line_prefixes.rev().find(is_exception).map(|name| format!(" ({name})"));
    let class = class.unwrap_or("the program gave no forecast");
    format!("{class}{}; see tables/failures.csv", exception.unwrap_or_default())
}

struct Redactor {
    /// Private text, each with its replacement, longest first.
    replacements: Vec<(String, &'static str)>,
}

impl Redactor {
    fn new(study: &Study) -> Self {
        let programs = study.models.iter().filter_map(|model| model.get_program());
        let mut values = programs.filter_map(|model| model.settings.get("options")).collect_vec();
        let mut replacements = Vec::new();
        while let Some(value) = values.pop() {
            match value {
                Value::Array(items) => values.extend(items),
                Value::Object(table) => values.extend(table.values()),
                Value::String(text) => replacements.push((text.clone(), "[option]")),
                scalar => replacements.push((scalar.to_string(), "[option]")),
            }
        }
        replacements.retain(|(text, _)| text.len() >= MIN_SECRET_LENGTH);
        // The study's directory is replaced whole, since it may contain spaces.
        let directory: PathBuf = study.directory.components().collect();
        if directory.is_absolute() && directory.parent().is_some() {
            replacements.push((directory.to_string_lossy().into_owned(), "/."));
        }
        replacements.sort_by_key(|(text, _)| Reverse(text.len()));
        Self { replacements }
    }

    fn redact_setting(&self, value: &mut Value) {
        match value {
            Value::Array(items) => items.iter_mut().for_each(|item| self.redact_setting(item)),
            Value::Object(table) => table.values_mut().for_each(|item| self.redact_setting(item)),
            Value::String(text) if text.starts_with('/') => *text = get_file_name(text).to_owned(),
            Value::String(text) => *text = self.redact_text(text),
            _ => {}
        }
    }

    fn redact_text(&self, text: &str) -> String {
        let replace = |text: String, (from, to): &(String, &str)| text.replace(from, to);
        shorten_paths(&self.replacements.iter().fold(text.to_owned(), replace))
    }
}

/// Replaces each absolute path in `text` with its file name.
fn shorten_paths(text: &str) -> String {
    let is_quote = |c: char| "\"'`‘’".contains(c);
    let is_delimiter = |c: char| c.is_whitespace() || is_quote(c) || "=,;:()[]{}<>|&@".contains(c);
    let (mut shortened, mut rest) = (String::new(), text);
    while let Some(slash) = rest.find('/') {
        shortened += &rest[..slash];
        rest = &rest[slash..];
        let word = shortened.rsplit(is_delimiter).next().unwrap_or_default();
        let is_short_option = word.len() == 2 && word.starts_with('-');
        let is_url = rest.starts_with("//") && !rest.starts_with("///");
        // A quoted path runs to the closing quote, spaces included.
        let quoted_end = rest.find(is_quote).filter(|_| shortened.ends_with(is_quote));
        let end = quoted_end.or_else(|| rest.find(is_delimiter)).unwrap_or(rest.len());
        let is_absolute = (word.is_empty() || is_short_option) && !is_url && end > 1;
        shortened += if is_absolute { get_file_name(&rest[..end]) } else { &rest[..end] };
        rest = &rest[end..];
    }
    shortened + rest
}

fn get_file_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::models::Catalogue;
    use crate::study::{Overrides, Source};

    #[test]
    fn a_lone_target_is_not_listed_among_its_known_predictors() {
        let text = "series = ['UNRATE']\npredictors = [{ id = '*', known = true }]\n\
                    models = ['ols']\ndata.path = 'bundled:fred-md'";
        let source = Source::from_toml("test", text);
        let (study, data) = source.load(&Overrides::default(), &Catalogue::default()).unwrap();
        let predictors = make_public_study(&study).models[1].predictors().to_vec();
        assert_eq!(predictors.len(), data.columns.len() - 1);
        assert!(predictors.iter().all(|predictor| predictor.column != "UNRATE"));
    }

    #[test]
    fn program_message_is_reduced_to_its_class_and_exception_type() {
        let traceback = "the program exited without a reply (1)\nFile /a b/m.py\nKeyError: 'ab1'";
        let expected = "the program exited without a reply (KeyError); see tables/failures.csv";
        assert_eq!(classify_program_message(traceback), expected);
        let expected = "the program gave no forecast; see tables/failures.csv";
        assert_eq!(classify_program_message("bad {'pin': 'ab123'} in /home/A B/x"), expected);
    }

    #[test]
    fn only_absolute_paths_are_shortened() {
        for (text, expected) in [
            ("File \"/home/A B/m.py\", line 3", "File \"m.py\", line 3"),
            ("/opt/x/run -I/usr/lib --config=/etc/k.txt", "run -Ilib --config=k.txt"),
            ("PATH=/a/b:/c/d/ (file:///e/f.js:1)", "PATH=b:d (file:f.js:1)"),
        ] {
            assert_eq!(shorten_paths(text), expected);
        }
        for text in ["1/2 and a / b", "src/m.py ./m.py ../m.py", "https://example.org/a/b", "/"] {
            assert_eq!(shorten_paths(text), text);
        }
    }
}
