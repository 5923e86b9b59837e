//! Reads the columns of a chart from the rows and keyword arguments of a template call.

use itertools::Itertools;
use minijinja::value::Kwargs;
use minijinja::{Error, Value};

use crate::report::format::format_cell;
use crate::report::rows::{self, create_template_error};

/// Rows, and the keyword arguments that name their columns.
pub(super) struct ChartInput<'a> {
    pub(super) rows: &'a [Value],
    pub(super) arguments: &'a Kwargs,
}

impl ChartInput<'_> {
    /// Returns the column that the argument `key` names; all `none` if the argument is absent.
    pub(super) fn get_cells(&self, key: &str) -> Result<Vec<Value>, Error> {
        let Some(column) = self.arguments.get::<Option<&str>>(key)? else {
            return Ok(vec![Value::from(()); self.rows.len()]);
        };
        let cells = self.rows.iter().map(|row| rows::get_cell(row, column)).collect_vec();
        match cells.iter().any(Value::is_undefined) {
            true => {
                Err(create_template_error(format!("`{key}` is `{column}`, which is not a column")))
            }
            false => Ok(cells),
        }
    }

    pub(super) fn get_numbers(&self, key: &str) -> Result<Vec<f64>, Error> {
        Ok(self.get_cells(key)?.iter().map(rows::convert_to_number).collect())
    }

    /// Returns the cells as text, with an empty string for `none`.
    pub(super) fn get_texts(&self, key: &str) -> Result<Vec<String>, Error> {
        let convert_to_text =
            |cell: &Value| if cell.is_none() { String::new() } else { cell.to_string() };
        Ok(self.get_cells(key)?.iter().map(convert_to_text).collect())
    }

    /// Builds the tooltip of each row. The argument `tip` lists columns in the format of `tabulate`.
    pub(super) fn build_tooltips(&self) -> Result<Vec<String>, Error> {
        let columns = self.arguments.get::<Option<Vec<Vec<String>>>>("tip")?.unwrap_or_default();
        let format_line = |row: &Value, column: &Vec<String>| match &column[..] {
            [column, name, format] => {
                Ok(format!("{name}: {}", format_cell(&rows::get_cell(row, column), format)?))
            }
            _ => Err(create_template_error(format!(
                "expected [name, heading, format] in `tip`; got {column:?}"
            ))),
        };
        let build_tooltip = |row| {
            columns
                .iter()
                .map(|column| format_line(row, column))
                .process_results(|mut lines| lines.join("\n"))
        };
        self.rows.iter().map(build_tooltip).collect()
    }
}
