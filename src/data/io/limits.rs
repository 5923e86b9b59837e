//! Size limits, beyond which an input is rejected.

use crate::{Error, Result};

/// The largest allowed count of `unit`.
#[derive(Clone, Copy)]
pub(super) struct SizeLimit {
    pub(super) maximum: u64,
    unit: &'static str,
}

pub(super) const BYTES: SizeLimit = SizeLimit::new(32_000_000_000, "bytes");
pub(super) const FILES: SizeLimit = SizeLimit::new(200_000, "files");
pub(super) const SERIES: SizeLimit = SizeLimit::new(2_000_000, "series");
pub(super) const DATES: SizeLimit = SizeLimit::new(10_000_000, "different dates");
pub(super) const FORECASTS: SizeLimit = SizeLimit::new(50_000_000, "forecasts");
/// A row of a wide file has a cell for each series, plus date and key cells.
pub(super) const ROW_CELLS: SizeLimit = SizeLimit::new(2_100_000, "cells");
pub(super) const ROW_BYTES: SizeLimit = SizeLimit::new(64_000_000, "bytes");
pub(super) const CELL_BYTES: SizeLimit = SizeLimit::new(1_000_000, "bytes in one cell");
/// A line of a `.tsf` file holds a whole series.
pub(super) const SERIES_LINE_BYTES: SizeLimit = SizeLimit::new(256_000_000, "bytes");
/// Equal to 19 years of minutes.
pub(super) const SPAN: SizeLimit = SizeLimit::new(10_000_000, "periods in one series");
/// Gaps count because they use as much memory as values.
pub(super) const VALUES: SizeLimit = SizeLimit::new(500_000_000, "values and gaps");

/// Returns the limit on gaps, which prevents a few outlying dates from allocating gigabytes.
pub(super) fn get_gap_limit(value_count: u64) -> SizeLimit {
    SizeLimit::new(20_000_000.max(20 * value_count), "gaps between its values")
}

impl SizeLimit {
    const fn new(maximum: u64, unit: &'static str) -> Self {
        Self { maximum, unit }
    }

    /// Builds the error for a row whose full size is unknown, since reading stopped at the limit.
    pub(super) fn make_row_error(self, source_name: &str, line: u64) -> Error {
        let Self { maximum, unit } = self;
        Error::input(format!(
            "{source_name}, line {line}: the row exceeds the limit of {maximum} {unit}"
        ))
        .with_help(
            "check that the file is a table with line breaks, and that its quotes are closed",
        )
    }

    pub(super) fn check_count(self, source_name: &str, count: u64) -> Result<()> {
        let Self { maximum, unit } = self;
        if count <= maximum {
            return Ok(());
        }
        Err(Error::input(format!(
            "{source_name} reaches {count} {unit}, and the limit is {maximum}"
        ))
        .with_help("check the path and the dates in the file, or split the file"))
    }
}
