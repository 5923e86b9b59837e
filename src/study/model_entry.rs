//! The items of a study's `models`, with each `grid` and `tune` expanded.

use itertools::Itertools;
use serde::Deserialize;
use toml::{Table, Value};

use super::document::{Position, Redirects, StudyDocument};
use super::scalar::Scalar;
use super::variants::{Choice, VariantTable};
use crate::data::FitTransform;
use crate::models::Anchor;
use crate::{Error, Result};

/// One item of `models`, or one combination of its `grid` or `tune`.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct ModelEntry {
    pub(super) name: String,
    pub(super) kind: String,
    pub(super) seeds: Option<u32>,
    pub(super) predictors: Option<Vec<Value>>,
    pub(super) pooled: Option<bool>,
    pub(super) refit: Option<Scalar>,
    pub(super) anchor: Option<Anchor>,
    pub(super) fit_transform: Option<FitTransform>,
    pub(super) training_window: Option<Scalar>,
    /// All other keys, which are the settings of the kind.
    #[serde(flatten)]
    pub(super) settings: Table,
    /// The name in the study file, if it is one combination of a `grid`.
    #[serde(skip)]
    pub(super) grid_name: Option<String>,
    /// The keys of its `tune`.
    #[serde(skip)]
    pub(super) tuned_keys: Vec<String>,
    /// The label and entry of each combination of its `tune`.
    #[serde(skip)]
    pub(super) candidates: Vec<(String, ModelEntry)>,
    #[serde(skip)]
    pub(super) has_kind_key: bool,
    /// The index in the study's `models` array, if the entry is listed there.
    #[serde(skip)]
    index: Option<usize>,
    /// Maps each varied key to its value in `grid` or `tune`.
    #[serde(skip)]
    redirects: Redirects,
}

impl ModelEntry {
    pub(super) const KEYS: &[&str] = &[
        "name",
        "kind",
        "anchor",
        "fit_transform",
        "seeds",
        "predictors",
        "pooled",
        "refit",
        "training_window",
        "tune",
        "grid",
    ];

    pub(super) fn from_kind(name: &str) -> Self {
        Self { name: name.to_owned(), kind: name.to_owned(), ..Self::default() }
    }

    /// Parses `value`, the item `index` of `models`, into one entry for each combination of its
    /// `grid`.
    pub(super) fn parse_item(
        document: &StudyDocument,
        index: usize,
        value: &Value,
    ) -> Result<Vec<Self>> {
        let position = document.get_position("models").join_index(index);
        let table = match value {
            Value::Table(table) => table.clone(),
            name => Table::from_iter([("name".to_owned(), name.clone())]),
        };
        let variants = VariantTable::Grid.expand(&table, &position, 1)?;
        if variants.is_empty() {
            return Ok(vec![Self::parse_tuned(table, index, &position, 1)?]);
        }
        let variant_count = variants.len();
        let parse_variant = |(choices, table): (Vec<Choice<'_>>, Table)| {
            let entry = Self::parse_tuned(
                table,
                index,
                &redirect_keys(&position, &choices),
                variant_count,
            )?;
            let suffix = choices.iter().map(|choice| choice.format_pair("=")).join(":");
            let name = format!("{}:{suffix}", entry.name);
            Ok(Self { grid_name: Some(entry.name.clone()), name, ..entry })
        };
        variants.into_iter().map(parse_variant).collect()
    }

    pub(super) fn get_position<'a>(&self, document: &'a StudyDocument) -> Position<'a> {
        match self.index {
            Some(index) => {
                document.get_position("models").join_index(index).with_redirects(&self.redirects)
            }
            None => document.get_external_position(),
        }
    }

    /// Parses `table`, which has no `grid`, and each combination of its `tune`.
    fn parse_tuned(
        mut table: Table,
        index: usize,
        position: &Position<'_>,
        grid_count: usize,
    ) -> Result<Self> {
        let variants = VariantTable::Tune.expand(&table, position, grid_count)?;
        table.remove("tune");
        let mut entry = Self::parse_table(table, index, position)?;
        for (choices, table) in variants {
            let label = choices.iter().map(|choice| choice.format_pair(" = ")).join(", ");
            let candidate = Self::parse_table(table, index, &redirect_keys(position, &choices))?;
            entry.candidates.push((label, candidate));
            entry.tuned_keys = choices.iter().map(|choice| choice.keys.join(".")).collect();
        }
        Ok(entry)
    }

    fn parse_table(table: Table, index: usize, position: &Position<'_>) -> Result<Self> {
        let mut entry: Self = position.deserialise(table.into())?;
        (entry.index, entry.has_kind_key) = (Some(index), !entry.kind.is_empty());
        entry.redirects = position.get_redirects();
        if entry.name.is_empty() {
            entry.name.clone_from(&entry.kind);
        } else if entry.kind.is_empty() {
            entry.kind.clone_from(&entry.name);
        }
        if entry.name.is_empty() || entry.name.contains(['#', ',']) {
            let error =
                Error::input("a model needs a `name` or a `kind`, with no `#` or `,` in it");
            return Err(position.join_key("name").locate_error(error));
        }
        Ok(entry)
    }
}

/// Returns the entry's `position`, at which an error in a varied key points to its chosen value.
fn redirect_keys<'a>(position: &Position<'a>, choices: &[Choice<'a>]) -> Position<'a> {
    choices
        .iter()
        .fold(position.clone(), |it, choice| it.redirect_key(&choice.keys[0], &choice.position))
}
