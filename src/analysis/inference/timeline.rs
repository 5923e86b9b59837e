//! A value for each model at each origin and horizon.

use std::ops::AddAssign;

use itertools::Itertools;

use crate::analysis::design::Slot;
use crate::data::Period;

/// A row of values, one for each model, at every slot of the common sample. It holds one series
/// or the sum of several.
#[derive(Debug, Default)]
pub(crate) struct Timeline<T> {
    slots: Vec<Slot>,
    /// By slot, then model.
    values: Vec<T>,
    /// The row of each slot. Only `add_rows` fills it.
    row_indices: foldhash::HashMap<Slot, usize>,
}

/// Rows of a timeline, summed by date.
#[derive(Debug, Default)]
pub(crate) struct DatedRows<T> {
    /// In increasing order.
    pub(crate) dates: Vec<Period>,
    /// By date, then model.
    values: Vec<T>,
}

impl<T: AddAssign + Copy + Default> Timeline<T> {
    pub(crate) fn with_capacity(slot_count: usize, row_length: usize) -> Self {
        let (slots, values) =
            (Vec::with_capacity(slot_count), Vec::with_capacity(slot_count * row_length));
        Self { slots, values, row_indices: <_>::default() }
    }

    pub(crate) fn push_row(&mut self, slot: Slot, row: impl Iterator<Item = T>) {
        self.slots.push(slot);
        self.values.extend(row);
    }

    /// Adds each row of `other` to the row at the slot that `map_slot` gives it.
    pub(crate) fn add_rows(&mut self, other: &Self, map_slot: impl Fn(Slot) -> Slot) {
        for (slot, row) in other.iter_rows() {
            let slot = map_slot(slot);
            let index = *self.row_indices.entry(slot).or_insert(self.slots.len());
            if index == self.slots.len() {
                self.push_row(slot, row.iter().copied());
            } else {
                add_row(&mut self.values[index * row.len()..], row);
            }
        }
    }

    pub(crate) fn slots(&self) -> &[Slot] {
        &self.slots
    }

    pub(crate) fn iter_rows(&self) -> impl Iterator<Item = (Slot, &[T])> + Clone {
        self.slots.iter().copied().zip(self.values.chunks(self.get_row_length()))
    }

    pub(crate) fn iter_rows_mut(&mut self) -> impl Iterator<Item = &mut [T]> {
        let row_length = self.get_row_length();
        self.values.chunks_mut(row_length)
    }

    /// Replaces each value with `map_value(row index, value)`.
    pub(crate) fn map_values<U>(&self, map_value: impl Fn(usize, T) -> U) -> Timeline<U> {
        let row_length = self.get_row_length();
        let values =
            self.values.iter().enumerate().map(|(i, &value)| map_value(i / row_length, value));
        Timeline {
            slots: self.slots.clone(),
            values: values.collect(),
            row_indices: <_>::default(),
        }
    }

    /// Sums the rows over all horizons, by the date that `get_date` gives a slot.
    pub(crate) fn sum_by_date(&self, get_date: impl Fn(Slot) -> Period) -> DatedRows<T> {
        let mut sums = DatedRows::default();
        let rows = self.iter_rows().map(|(slot, row)| (get_date(slot), row));
        rows.sorted_by_key(|(date, _)| *date).for_each(|(date, row)| sums.add_row(date, row));
        sums
    }

    /// The rows of each of `horizon_count` horizons, by origin.
    pub(crate) fn split_by_horizon(&self, horizon_count: usize) -> Vec<DatedRows<T>> {
        let mut parts = (0..horizon_count).map(|_| DatedRows::default()).collect_vec();
        for ((origin, horizon_index), row) in self.iter_rows().sorted_by_key(|(slot, _)| slot.0) {
            parts[horizon_index].add_row(origin, row);
        }
        parts
    }

    fn get_row_length(&self) -> usize {
        (self.values.len() / self.slots.len().max(1)).max(1)
    }
}

impl<T: AddAssign + Copy> DatedRows<T> {
    /// Adds a row whose `date` is not before the last one's.
    fn add_row(&mut self, date: Period, row: &[T]) {
        if self.dates.last() == Some(&date) {
            let start = self.values.len() - row.len();
            add_row(&mut self.values[start..], row);
        } else {
            self.dates.push(date);
            self.values.extend(row);
        }
    }

    pub(crate) fn iter_rows(&self) -> impl Iterator<Item = (Period, &[T])> + Clone {
        let row_length = (self.values.len() / self.dates.len().max(1)).max(1);
        self.dates.iter().copied().zip(self.values.chunks(row_length))
    }
}

fn add_row<T: AddAssign + Copy>(totals: &mut [T], row: &[T]) {
    totals.iter_mut().zip(row).for_each(|(total, &value)| *total += value);
}
