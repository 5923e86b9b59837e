//! The address of a value in a study, such as `models[2].trees`, independent of its syntax.

use std::fmt;
use std::ops::Range;

use toml::de::{DeTable, DeValue};

/// A sequence of table keys and array indices from the root of a study.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct KeyPath(Vec<PathSegment>);

#[derive(Clone, Debug, PartialEq)]
enum PathSegment {
    Key(String),
    Index(usize),
}

/// The part of a key-value pair that an error underlines.
#[derive(Clone, Copy)]
pub(super) enum PairPart {
    Key,
    Value,
}

impl KeyPath {
    /// The path of `key` in the table at this path.
    pub(super) fn join_key(&self, key: &str) -> Self {
        self.join_segment(PathSegment::Key(key.to_owned()))
    }

    /// The path of the item `index` in the array at this path.
    pub(super) fn join_index(&self, index: usize) -> Self {
        self.join_segment(PathSegment::Index(index))
    }

    /// Appends the path at which deserialising the value at this path failed.
    pub(super) fn join_serde_path(&self, path: &serde_path_to_error::Path) -> Self {
        use serde_path_to_error::Segment;
        path.iter().fold(self.clone(), |parent, segment| match segment {
            Segment::Seq { index } => parent.join_index(*index),
            Segment::Map { key } => parent.join_key(key),
            Segment::Enum { .. } | Segment::Unknown => parent,
        })
    }

    /// Whether it is `ancestor`, or a path below it.
    pub(super) fn starts_with(&self, ancestor: &Self) -> bool {
        self.0.starts_with(&ancestor.0)
    }

    fn join_segment(&self, segment: PathSegment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// The byte range of this path in `toml_text`. For an absent key it is that of the deepest
    /// ancestor other than the root, so `models[0].kind` finds the name in `models = ["naive"]`.
    pub(super) fn find_toml_span(&self, toml_text: &str, part: PairPart) -> Option<Range<usize>> {
        let root = DeValue::Table(DeTable::parse(toml_text).ok()?.into_inner());
        let (mut parent, mut span) = (&root, None);
        for segment in &self.0 {
            let child = match (segment, parent) {
                (PathSegment::Key(key), DeValue::Table(table)) => {
                    table.get_key_value(key.as_str()).map(|(key, value)| (key.span(), value))
                }
                (PathSegment::Index(index), DeValue::Array(items)) => {
                    items.get(*index).map(|item| (item.span(), item))
                }
                _ => None,
            };
            let Some((key_span, value)) = child else { break };
            span = Some(match part {
                PairPart::Key => key_span,
                PairPart::Value => value.span(),
            });
            parent = value.get_ref();
        }
        span
    }

    /// The longest prefix of this path that exists in `root`; none if that is the root itself.
    pub(super) fn find_json_prefix(&self, root: &serde_json::Value) -> Option<Self> {
        let existing = self.0.iter().scan(root, |parent, segment| {
            *parent = match segment {
                PathSegment::Key(key) => parent.get(key)?,
                PathSegment::Index(index) => parent.get(index)?,
            };
            Some(segment.clone())
        });
        Some(Self(existing.collect())).filter(|prefix| !prefix.0.is_empty())
    }
}

/// Parses dot-separated keys, such as `origins.last`.
impl From<&str> for KeyPath {
    fn from(keys: &str) -> Self {
        Self(keys.split('.').map(|key| PathSegment::Key(key.to_owned())).collect())
    }
}

impl fmt::Display for KeyPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.iter().enumerate().try_for_each(|(depth, segment)| match segment {
            PathSegment::Key(key) if depth == 0 => write!(formatter, "{key}"),
            PathSegment::Key(key) => write!(formatter, ".{key}"),
            PathSegment::Index(index) => write!(formatter, "[{index}]"),
        })
    }
}
