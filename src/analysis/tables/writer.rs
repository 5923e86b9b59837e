//! Writes typed tables as CSV files, and records the tables that do not apply.

use std::path::Path;

use serde::Serialize;

use crate::Result;
use crate::store::table;

/// A table, or the reason that it does not apply, as a clause that can follow "because".
pub(crate) type Applicable<T> = std::result::Result<T, String>;

#[derive(Serialize)]
pub(crate) struct NotApplicableRow {
    table: &'static str,
    reason: String,
}

/// Writes each table to `NAME.csv` in `output_directory`. A table with no rows has no file.
pub(crate) struct TableWriter<'a> {
    output_directory: &'a Path,
    not_applicable: Vec<NotApplicableRow>,
}

impl<'a> TableWriter<'a> {
    pub(crate) fn new(output_directory: &'a Path) -> Self {
        Self { output_directory, not_applicable: Vec::new() }
    }

    /// Writes `rows` without holding them in memory.
    pub(crate) fn stream_rows<R: Serialize>(
        &self,
        name: &str,
        rows: impl IntoIterator<Item = R>,
    ) -> Result<()> {
        table::write_table(&self.output_directory.join(format!("{name}.csv")), rows)
    }

    /// Writes all of `rows`, and returns only those that satisfy `is_retained`.
    pub(crate) fn stream_and_filter<R: Serialize + Clone>(
        &self,
        name: &str,
        rows: impl IntoIterator<Item = R>,
        is_retained: impl Fn(&R) -> bool,
    ) -> Result<Vec<R>> {
        let mut retained_rows = Vec::new();
        let retain_row = |row: &R| retained_rows.extend(is_retained(row).then(|| row.clone()));
        self.stream_rows(name, rows.into_iter().inspect(retain_row))?;
        Ok(retained_rows)
    }

    /// Writes `rows`, and returns them.
    pub(crate) fn write_rows<R: Serialize>(&self, name: &str, rows: Vec<R>) -> Result<Vec<R>> {
        self.stream_rows(name, &rows).map(|()| rows)
    }

    /// Writes a table of one `row`, and returns it.
    pub(crate) fn write_row<R: Serialize>(&self, name: &str, row: R) -> Result<R> {
        self.stream_rows(name, [&row]).map(|()| row)
    }

    /// Returns `table` if it applies, and otherwise records the reason.
    pub(crate) fn check_applicable<T>(
        &mut self,
        name: &'static str,
        table: Applicable<T>,
    ) -> Option<T> {
        table
            .map_err(|reason| self.not_applicable.push(NotApplicableRow { table: name, reason }))
            .ok()
    }

    /// Writes and returns `rows` if they apply, and otherwise records the reason.
    pub(crate) fn write_if_applicable<R: Serialize>(
        &mut self,
        name: &'static str,
        rows: Applicable<Vec<R>>,
    ) -> Result<Vec<R>> {
        let rows = self.check_applicable(name, rows).unwrap_or_default();
        self.write_rows(name, rows)
    }

    /// Writes and returns the recorded reasons.
    pub(crate) fn write_not_applicable(self) -> Result<Vec<NotApplicableRow>> {
        self.stream_rows("not_applicable", &self.not_applicable).map(|()| self.not_applicable)
    }
}
