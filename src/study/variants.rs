//! Expands the `grid` or `tune` table of a model into the combinations of its values.

use itertools::Itertools;
use toml::{Table, Value};

use super::document::Position;
use crate::{Error, Result};

/// The limit on the combinations of one model's `grid` and `tune` together.
const MAX_VARIANT_COUNT: usize = 200;
/// The keys that identify a model or determine its inputs.
const FIXED_KEYS: [&str; 5] = ["name", "kind", "seeds", "grid", "tune"];
/// The keys that only `grid` may vary: they determine which fits exist and what those receive.
const UNTUNABLE_KEYS: [&str; 3] = ["pooled", "predictors", "refit"];

/// A table of a model that lists several values for each of its settings.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum VariantTable {
    Grid,
    Tune,
}

/// One value of one setting.
#[derive(Clone)]
pub(super) struct Choice<'a> {
    /// The setting's key, after those of the tables that contain it.
    pub(super) keys: Vec<String>,
    value: Value,
    /// The position of `value` in its list.
    pub(super) position: Position<'a>,
}

impl Choice<'_> {
    /// Formats it as `key = value`, with `separator` in place of ` = `.
    pub(super) fn format_pair(&self, separator: &str) -> String {
        format!("{}{separator}{}", self.keys.join("."), format_value(&self.value))
    }
}

impl VariantTable {
    fn get_key(self) -> &'static str {
        match self {
            Self::Grid => "grid",
            Self::Tune => "tune",
        }
    }

    /// Lists each combination of this table in `entry`, which is at `position`, with the entry that
    /// results from it. The first setting varies slowest. `outer_count` is the number of
    /// combinations that the entry already is one of.
    pub(super) fn expand<'a>(
        self,
        entry: &Table,
        position: &Position<'a>,
        outer_count: usize,
    ) -> Result<Vec<(Vec<Choice<'a>>, Table)>> {
        let (table_key, mut base) = (self.get_key(), entry.clone());
        let Some(table) = base.remove(table_key) else { return Ok(Vec::new()) };
        let (position, mut axes) = (position.join_key(table_key), Vec::new());
        self.collect_axes(&table, &position, &[], &mut axes)?;
        for Choice { keys, .. } in axes.iter().map(|choices| &choices[0]) {
            let key = keys[0].as_str();
            let message = if FIXED_KEYS.contains(&key)
                || self == Self::Tune && UNTUNABLE_KEYS.contains(&key)
            {
                format!("`{table_key}` cannot vary `{key}`")
            } else if is_set(&base, keys) {
                format!("`{}` is set, and `{table_key}` varies it too", keys.join("."))
            } else {
                continue;
            };
            return Err(position.join_key(key).locate_key_error(Error::input(message)));
        }
        let count = axes.iter().map(Vec::len).fold(outer_count, usize::saturating_mul);
        if count > MAX_VARIANT_COUNT {
            let error = Error::input(format!(
                "`grid` and `tune` give this model {count} combinations; the limit is \
                 {MAX_VARIANT_COUNT}"
            ));
            return Err(position.locate_error(error.with_help("list fewer settings or values")));
        }
        let apply_choices = |choices: Vec<Choice<'a>>| {
            let mut variant = base.clone();
            choices.iter().for_each(|it| insert_value(&mut variant, &it.keys, it.value.clone()));
            (choices, variant)
        };
        Ok(axes.into_iter().multi_cartesian_product().map(apply_choices).collect())
    }

    /// Appends the choices of each list in `value`, which is at the path `keys` of this table.
    fn collect_axes<'a>(
        self,
        value: &Value,
        position: &Position<'a>,
        keys: &[String],
        axes: &mut Vec<Vec<Choice<'a>>>,
    ) -> Result<()> {
        let path = [self.get_key()].into_iter().chain(keys.iter().map(String::as_str)).join(".");
        let message = match value {
            Value::Table(table) if !table.is_empty() => {
                return table.iter().try_for_each(|(key, value)| {
                    let keys = [keys, std::slice::from_ref(key)].concat();
                    self.collect_axes(value, &position.join_key(key), &keys, axes)
                });
            }
            _ if keys.is_empty() => {
                format!("`{path}` must be a table of lists, such as {{ min_leaf = [1, 5, 20] }}")
            }
            Value::Array(values) if !values.is_empty() => {
                let Some(duplicate) = values.iter().map(format_value).duplicates().next() else {
                    let build_choice = |(index, value): (usize, &Value)| Choice {
                        keys: keys.to_vec(),
                        value: value.clone(),
                        position: position.join_index(index),
                    };
                    axes.push(values.iter().enumerate().map(build_choice).collect());
                    return Ok(());
                };
                format!("`{path}` lists {duplicate} twice")
            }
            _ => format!("`{path}` must be a list of one value or more; got {value}"),
        };
        Err(position.locate_error(Error::input(message)))
    }
}

/// Whether `table` has a value at the path `keys`, or one that is not a table on the way to it.
fn is_set(table: &Table, keys: &[String]) -> bool {
    match table.get(&keys[0]) {
        Some(Value::Table(inner)) if keys.len() > 1 => is_set(inner, &keys[1..]),
        value => value.is_some(),
    }
}

/// Sets the path `keys` of `table`, which must not be [set](is_set).
fn insert_value(table: &mut Table, keys: &[String], value: Value) {
    if keys.len() == 1 {
        table.insert(keys[0].clone(), value);
    } else if let Value::Table(inner) = table.entry(&keys[0]).or_insert(Table::new().into()) {
        insert_value(inner, &keys[1..], value);
    }
}

/// Formats `value` without the quotes, commas and `#` that a model's name cannot have.
fn format_value(value: &Value) -> String {
    match value {
        Value::String(text) => text.replace([',', '#'], "_"),
        Value::Array(items) if items.is_empty() => "none".into(),
        Value::Array(items) => items.iter().map(format_value).join("+"),
        Value::Table(table) => {
            let pairs = table.iter().map(|(key, value)| format!("{key}={}", format_value(value)));
            format!("({})", { pairs }.join(" ").replace([',', '#'], "_"))
        }
        scalar => scalar.to_string(),
    }
}
