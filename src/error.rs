//! Errors that end a command. A failed fit is not one of them: it is stored as a row.

use std::fmt::Display;
use std::ops::Range;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use miette::{Diagnostic, NamedSource, SourceSpan};

/// Up to this many valid names are listed in full.
const MAX_LISTED_NAME_COUNT: usize = 60;
/// The number of names listed from a larger set.
const SAMPLE_NAME_COUNT: usize = 10;
/// Bounds the quadratic cost of the edit distance, and the length of a listed name.
const MAX_NAME_LENGTH: usize = 200;

/// The result of an operation that can end a command.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The reason that a command failed.
#[derive(Debug, thiserror::Error, Diagnostic)]
pub enum Error {
    /// The study, the data or the arguments are invalid. The exit code is 2.
    #[error(transparent)]
    #[diagnostic(transparent)]
    Input(Box<InputError>),
    /// A file could not be read or written.
    #[error("cannot {action} {}", path.display())]
    File {
        /// The operation that failed, as a verb such as `read`.
        action: &'static str,
        /// The file or directory.
        path: PathBuf,
        /// The error from the operating system or the file format's library.
        source: Box<dyn std::error::Error + Send + Sync>,
    },
    /// A signal or the stop flag ended the command.
    #[error("interrupted")]
    Interrupted,
    /// Any other failure, with its message.
    #[error("{0}")]
    Failed(String),
}

/// Invalid input, with an optional remedy and position in the study file.
#[derive(Debug, thiserror::Error, Diagnostic)]
#[error("{message}")]
pub struct InputError {
    /// The description of the error.
    pub message: String,
    /// How to correct the input.
    #[help]
    pub help: Option<String>,
    #[source_code]
    source_code: Option<NamedSource<String>>,
    #[label]
    span: Option<SourceSpan>,
}

impl Error {
    /// Creates an [`Error::Input`].
    pub fn input(message: impl Into<String>) -> Self {
        let message = message.into();
        Self::Input(Box::new(InputError { message, help: None, source_code: None, span: None }))
    }

    /// Creates the input error for a `name` that is not in `valid_names`. `category` is a noun
    /// such as `series`. The help suggests a valid name only if it is close, and lists the others.
    pub fn unknown_name<'a>(
        category: &str,
        name: &str,
        valid_names: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let error = Self::input(format!("unknown {category} `{name}`"));
        match describe_valid_names(name, "names", valid_names) {
            help if help.is_empty() => error,
            help => error.with_help(help),
        }
    }

    /// Creates the input error for a model `kind` that the catalogue lacks.
    pub(crate) fn unknown_kind<'a>(
        kind: &str,
        valid_kinds: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        Self::input(format!("unknown model kind `{kind}`")).with_help(format!(
            "{}\na custom Rust model runs only in the program that adds it to its catalogue",
            describe_valid_names(kind, "kinds", valid_kinds)
        ))
    }

    /// Sets the help of an input error. Other errors are returned unchanged.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        if let Self::Input(input) = &mut self {
            input.help = Some(help.into());
        }
        self
    }

    /// Points an input error at the byte range `span` of `text`, the contents of `file_name`.
    #[must_use]
    pub(crate) fn with_source_span(
        mut self,
        file_name: &str,
        text: &str,
        span: Range<usize>,
    ) -> Self {
        if let Self::Input(input) = &mut self {
            input.source_code = Some(NamedSource::new(file_name, text.to_owned()));
            input.span = Some(span.into());
        }
        self
    }

    /// Prefixes the message of an input error with `location`.
    #[must_use]
    pub(crate) fn with_location(mut self, location: impl Display) -> Self {
        if let Self::Input(input) = &mut self {
            input.message = format!("{location}: {}", input.message);
        }
        self
    }

    pub(crate) fn failed(message: impl Display) -> Self {
        Self::Failed(message.to_string())
    }
}

/// The candidate of which `name` is probably a misspelling: ignoring case, they differ by at most
/// one edit for every four characters, or by one edit in three.
pub(crate) fn find_close_name<'a>(
    name: &str,
    candidates: impl IntoIterator<Item = &'a str>,
) -> Option<&'a str> {
    if name.len() > MAX_NAME_LENGTH {
        return None;
    }
    let name = name.to_lowercase();
    let measure_distance = |candidate: &'a str| {
        let max_distance = match name.chars().count().max(candidate.chars().count()) {
            3 => 1,
            length => length / 4,
        };
        let distance = strsim::osa_distance(&name, &candidate.to_lowercase());
        (distance <= max_distance).then_some((distance, candidate))
    };
    let candidates = candidates.into_iter().filter(|it| it.len() <= MAX_NAME_LENGTH);
    let closest = candidates.filter_map(measure_distance).min_by_key(|&(distance, _)| distance);
    closest.map(|(_, candidate)| candidate)
}

/// A line that suggests a name close to `name`, if there is one, and a line that lists valid ones.
fn describe_valid_names<'a>(
    name: &str,
    plural_noun: &str,
    valid_names: impl IntoIterator<Item = &'a str>,
) -> String {
    let is_listable = |name: &&str| (1..=MAX_NAME_LENGTH).contains(&name.len());
    let names = valid_names.into_iter().filter(is_listable).unique().collect_vec();
    let close_name = find_close_name(name, names.iter().copied());
    let list = match names.len() {
        0 => None,
        1..=MAX_LISTED_NAME_COUNT => Some(names.join(", ")),
        _ if close_name.is_some() => None,
        count => {
            let sample = names[..SAMPLE_NAME_COUNT].join(", ");
            Some(format!("{sample} and {} more", count - SAMPLE_NAME_COUNT))
        }
    };
    let suggestion = close_name.map(|name| format!("did you mean `{name}`?"));
    let list = list.map(|list| format!("valid {plural_noun}: {list}"));
    suggestion.into_iter().chain(list).join("\n")
}

/// Converts an error from the operating system or a library into an [`Error::File`].
pub(crate) trait OnFile<T> {
    fn on_file(self, action: &'static str, path: &Path) -> Result<T>;
}

impl<T, E: Into<Box<dyn std::error::Error + Send + Sync>>> OnFile<T> for Result<T, E> {
    fn on_file(self, action: &'static str, path: &Path) -> Result<T> {
        self.map_err(|source| Error::File { action, path: path.to_owned(), source: source.into() })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const NAMES: [&str; 7] = ["mean", "arima", "ets", "gbm", "lstm", "nbeats", "random_forest"];

    #[test]
    fn misspelt_name_matches_the_intended_name() {
        for (name, expected) in [
            ("arimaa", "arima"),
            ("lsmt", "lstm"),
            ("gbn", "gbm"),
            ("ETS", "ets"),
            ("n-beats", "nbeats"),
            ("RandomForrest", "random_forest"),
        ] {
            assert_eq!(find_close_name(name, NAMES), Some(expected), "{name}");
        }
    }

    #[test]
    fn unrelated_name_matches_nothing() {
        for name in ["bvar", "median", "theta", "mstl", "ces", "", &"x".repeat(1_000_000)] {
            assert_eq!(find_close_name(name, NAMES), None, "{name}");
        }
        assert_eq!(find_close_name("x", ["y"]), None);
    }

    #[test]
    fn large_set_is_sampled_unless_a_name_is_close() {
        let names = (0..100).map(|index| format!("store{index}")).collect_vec();
        let describe = |name| describe_valid_names(name, "names", names.iter().map(String::as_str));
        assert_eq!(describe("Store42"), "did you mean `store42`?");
        assert_eq!(
            describe("sales"),
            format!("valid names: {} and 90 more", names[..10].join(", "))
        );
    }
}
