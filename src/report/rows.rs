//! Rows as template values: conversion from typed rows, and the filters that select and join them.

use std::fmt::Display;

use itertools::Itertools;
use minijinja::value::Kwargs;
use minijinja::{Environment, Error, ErrorKind, Value};
use serde::Serialize;

pub(super) fn register_filters(environment: &mut Environment<'_>) {
    environment.add_filter("where", filter_rows);
    environment.add_filter("joined", join_rows);
}

/// Converts `value` for a template. Non-finite numbers become `none`, as in the CSV files.
pub(super) fn convert_to_value(value: impl Serialize) -> Result<Value, Error> {
    serde_json::to_value(value).map(convert_json).map_err(create_template_error)
}

fn convert_json(json: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match json {
        Json::Null => Value::from(()),
        Json::Bool(flag) => flag.into(),
        Json::Number(number) => {
            number.as_i128().map_or_else(|| number.as_f64().into(), Value::from)
        }
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert_json).collect(),
        Json::Object(fields) => {
            Value::from_pairs(fields.into_iter().map(|(name, value)| (name, convert_json(value))))
        }
    }
}

/// Keeps the rows whose cells equal the keyword arguments.
fn filter_rows(rows: Vec<Value>, conditions: Kwargs) -> Result<Vec<Value>, Error> {
    let expected = conditions.args().map(|column| Ok((column, conditions.get::<Value>(column)?)));
    let expected: Vec<_> = expected.collect::<Result<_, Error>>()?;
    let is_match = |row: &Value| expected.iter().all(|(name, value)| get_cell(row, name) == *value);
    Ok(rows.into_iter().filter(is_match).collect())
}

/// Computes the inner join on the column `key`, in the order of `left_rows`. Where both have a
/// column, the cell of `right_rows` is used.
fn join_rows(left_rows: Vec<Value>, right_rows: Vec<Value>, key: &str) -> Vec<Value> {
    let rows_by_key = right_rows.iter().into_group_map_by(|row| get_cell(row, key).to_string());
    let iter_cells = |row: &Value| row.as_object().and_then(|row| row.try_iter_pairs());
    let join_row = |left| {
        let matches = rows_by_key.get(&get_cell(left, key).to_string()).into_iter().flatten();
        matches.map(move |right| {
            Value::from_pairs([left, right].into_iter().filter_map(iter_cells).flatten())
        })
    };
    left_rows.iter().flat_map(join_row).collect()
}

/// Returns an undefined value if `row` has no such `column`.
pub(super) fn get_cell(row: &Value, column: &str) -> Value {
    row.get_attr(column).unwrap_or_default()
}

/// Returns NaN if `cell` is not a number.
pub(super) fn convert_to_number(cell: &Value) -> f64 {
    f64::try_from(cell.clone()).unwrap_or(f64::NAN)
}

/// Creates an error that aborts rendering.
pub(super) fn create_template_error(message: impl Display) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.to_string())
}
