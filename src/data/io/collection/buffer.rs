//! The values of one series in input order, before the calendar is known.

use std::ops::Range;

use crate::data::io::inference::DateId;

/// Marks the end of a run in [`SeriesBuffer::closed_runs`]. Date ids are below it.
pub(super) const RUN_END_FLAG: DateId = 1 << 31;

#[derive(Default)]
pub(super) struct SeriesBuffer {
    /// Contains no NaN.
    pub(super) values: Vec<f64>,
    /// The date ids of the earlier values. A run of several consecutive ids is stored as its start
    /// and its flagged end, so sorted rows need no memory here and shuffled ones four bytes each.
    closed_runs: Vec<DateId>,
    open_run: Range<DateId>,
}

impl SeriesBuffer {
    #[inline]
    pub(super) fn push_value(&mut self, date_id: DateId, value: f64) {
        push_with_slow_growth(&mut self.values, value);
        if date_id != self.open_run.end {
            let Range { start, end } = std::mem::replace(&mut self.open_run, date_id..date_id);
            if end > start {
                push_with_slow_growth(&mut self.closed_runs, start);
            }
            if end > start + 1 {
                push_with_slow_growth(&mut self.closed_runs, end | RUN_END_FLAG);
            }
        }
        self.open_run.end += 1;
    }

    pub(super) fn iter_date_runs(&self) -> impl Iterator<Item = Range<DateId>> {
        let mut entries = self.closed_runs.iter().peekable();
        let closed_runs = std::iter::from_fn(move || {
            let &start = entries.next()?;
            let end = entries.next_if(|&&entry| entry >= RUN_END_FLAG);
            Some(start..end.map_or(start + 1, |end| end - RUN_END_FLAG))
        });
        closed_runs.chain([self.open_run.clone()])
    }

    pub(super) fn iter_date_ids(&self) -> impl Iterator<Item = DateId> {
        self.iter_date_runs().flatten()
    }

    pub(super) fn retain_values(&mut self, predicate: impl Fn(DateId, f64) -> bool) {
        let old = std::mem::take(self);
        for (date_id, &value) in old.iter_date_ids().zip(&old.values) {
            if predicate(date_id, value) {
                self.push_value(date_id, value);
            }
        }
    }
}

/// Grows by a quarter rather than doubling, since these vectors are most of the memory.
#[inline]
fn push_with_slow_growth<T>(items: &mut Vec<T>, item: T) {
    if items.len() == items.capacity() {
        items.reserve_exact(8 + items.len() / 4);
    }
    items.push(item);
}
