//! Parsed rows that are yet to be added to their series.

use foldhash::HashMap;

use super::text_index::IndexExtension;
use crate::Error;

#[derive(Default)]
pub(super) struct RowBatch {
    pub(super) keys: IndexExtension,
    pub(super) dates: IndexExtension,
    /// The ids of each row's key text and date text.
    pub(super) rows: Vec<(u32, u32)>,
    /// One value for each row and value column, in row-major order. NaN is a missing value.
    pub(super) values: Vec<f64>,
    pub(super) summary_row_count: u64,
    /// The first text in each unconfirmed value column, by offset. It is an error only if the
    /// column also has a number other than 0.
    pub(super) deferred_errors: HashMap<usize, Error>,
}
