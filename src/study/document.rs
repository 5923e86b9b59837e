//! A study as the user wrote it, in TOML or JSON, and the positions of errors in it.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use toml::{Table, Value};

use super::key_path::{KeyPath, PairPart};
use crate::{Error, Result};

/// The unresolved settings of a study.
#[derive(Clone, Debug)]
pub(super) enum StudyDocument {
    Toml { file_name: String, text: String },
    Json(serde_json::Value),
}

/// A value's position in a document, for use in errors.
#[derive(Clone)]
pub(super) struct Position<'a> {
    document: &'a StudyDocument,
    /// None for a value that is not in the document, such as one from a flag.
    path: Option<KeyPath>,
    redirects: Redirects,
}

/// Pairs of a path that is not in the document, and the path that its value was taken from.
#[derive(Clone, Default)]
pub(super) struct Redirects(Arc<[(KeyPath, KeyPath)]>);

impl StudyDocument {
    /// A JSON document, in which a key whose value is `null` counts as absent.
    pub(super) fn from_json(mut settings: serde_json::Value) -> Self {
        remove_null_entries(&mut settings);
        Self::Json(settings)
    }

    pub(super) fn deserialise<T: DeserializeOwned>(&self) -> Result<T> {
        match self {
            Self::Toml { file_name, text } => toml::from_str(text).map_err(|error| {
                let span = error.span().unwrap_or_default();
                convert_serde_error(error.message()).0.with_source_span(file_name, text, span)
            }),
            Self::Json(settings) if !settings.is_object() => {
                Err(Error::input("the study must be a JSON object"))
            }
            Self::Json(settings) => serde_path_to_error::deserialize(settings).map_err(|error| {
                let root =
                    Position { path: Some(KeyPath::default()), ..self.get_external_position() };
                root.locate_serde_error(error.path(), &error.inner().to_string())
            }),
        }
    }

    /// The position of the dot-separated `keys`, such as `origins.last`.
    pub(super) fn get_position(&self, keys: &str) -> Position<'_> {
        Position { path: Some(keys.into()), ..self.get_external_position() }
    }

    /// The position of a value that is not in the document. It leaves errors unchanged.
    pub(super) fn get_external_position(&self) -> Position<'_> {
        Position { document: self, path: None, redirects: Redirects::default() }
    }
}

impl Position<'_> {
    /// The position of `key` in the table at this position.
    pub(super) fn join_key(&self, key: &str) -> Self {
        Self { path: self.path.as_ref().map(|path| path.join_key(key)), ..self.clone() }
    }

    /// The position of the item `index` in the array at this position.
    pub(super) fn join_index(&self, index: usize) -> Self {
        Self { path: self.path.as_ref().map(|path| path.join_index(index)), ..self.clone() }
    }

    /// Returns this position, at which errors under `key` point to `target` instead.
    pub(super) fn redirect_key(self, key: &str, target: &Self) -> Self {
        let redirect = self.join_key(key).path.zip(target.path.clone());
        Self {
            redirects: Redirects(self.redirects.0.iter().cloned().chain(redirect).collect()),
            ..self
        }
    }

    pub(super) fn get_redirects(&self) -> Redirects {
        self.redirects.clone()
    }

    pub(super) fn with_redirects(self, redirects: &Redirects) -> Self {
        Self { redirects: redirects.clone(), ..self }
    }

    /// Points `error` at the value at this position.
    pub(super) fn locate_error(&self, error: Error) -> Error {
        self.locate_error_in_pair(error, PairPart::Value)
    }

    /// Points `error` at the key, rather than the value, at this position.
    pub(super) fn locate_key_error(&self, error: Error) -> Error {
        self.locate_error_in_pair(error, PairPart::Key)
    }

    /// Deserialises `value`, which is at this position.
    pub(super) fn deserialise<T: DeserializeOwned>(&self, value: Value) -> Result<T> {
        serde_path_to_error::deserialize(value)
            .map_err(|error| self.locate_serde_error(error.path(), error.inner().message()))
    }

    /// Deserialises a table at this position, or a bare value that stands for `shorthand_key`.
    pub(super) fn deserialise_entry<T: DeserializeOwned>(
        &self,
        entry: &Value,
        shorthand_key: &str,
    ) -> Result<T> {
        self.deserialise(match entry {
            Value::Table(_) => entry.clone(),
            _ => Table::from_iter([(shorthand_key.to_owned(), entry.clone())]).into(),
        })
    }

    fn locate_serde_error(&self, inner_path: &serde_path_to_error::Path, message: &str) -> Error {
        let (error, part) = convert_serde_error(message);
        let path = self.path.as_ref().map(|path| path.join_serde_path(inner_path));
        Self { path, ..self.clone() }.locate_error_in_pair(error, part)
    }

    /// TOML has source spans. JSON is built by a program, so its errors name the key path.
    fn locate_error_in_pair(&self, error: Error, part: PairPart) -> Error {
        let Some(path) = &self.path else { return error };
        let redirect = self.redirects.0.iter().find(|(source, _)| path.starts_with(source));
        let path = redirect.map_or(path, |(_, target)| target);
        match self.document {
            StudyDocument::Toml { file_name, text } => match path.find_toml_span(text, part) {
                Some(span) => error.with_source_span(file_name, text, span),
                None => error,
            },
            StudyDocument::Json(settings) => match path.find_json_prefix(settings) {
                Some(prefix) => error.with_location(prefix),
                None => error,
            },
        }
    }
}

/// Points the error of a result at a position in the study.
pub(super) trait LocateError<T> {
    /// Points the error at the value at `position`.
    fn locate_at(self, position: &Position<'_>) -> Result<T>;
    /// Points the error at the value of `key` in the table at `table_position`.
    fn locate_at_key(self, table_position: &Position<'_>, key: &str) -> Result<T>;
}

impl<T> LocateError<T> for Result<T> {
    fn locate_at(self, position: &Position<'_>) -> Self {
        self.map_err(|error| position.locate_error(error))
    }

    fn locate_at_key(self, table_position: &Position<'_>, key: &str) -> Self {
        self.map_err(|error| table_position.join_key(key).locate_error(error))
    }
}

/// Converts serde's message into an input error, and says whether a key or a value is invalid.
fn convert_serde_error(message: &str) -> (Error, PairPart) {
    let mut quoted_names = message.split('`').skip(1).step_by(2);
    match quoted_names.next() {
        Some(name) if message.starts_with("unknown field") => {
            (Error::unknown_name("key", name, quoted_names), PairPart::Key)
        }
        Some(name) if message.starts_with("unknown variant") => {
            (Error::unknown_name("value", name, quoted_names), PairPart::Value)
        }
        _ => (Error::input(message.trim()), PairPart::Value),
    }
}

fn remove_null_entries(value: &mut serde_json::Value) {
    match value {
        serde_json::Value::Object(entries) => {
            entries.retain(|_, value| !value.is_null());
            entries.values_mut().for_each(remove_null_entries);
        }
        serde_json::Value::Array(items) => items.iter_mut().for_each(remove_null_entries),
        _ => {}
    }
}
