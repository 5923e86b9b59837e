//! One series on a calendar.

use super::Period;

/// Values for consecutive periods, from the first observed to the last. NaN marks a gap.
#[derive(Clone, Debug, Default)]
pub struct Series {
    start: Period,
    values: Vec<f64>,
}

impl Series {
    /// Creates the series whose first value is for `start`. Gaps at either end are dropped.
    pub fn new(start: Period, mut values: Vec<f64>) -> Self {
        let Some(last_index) = values.iter().rposition(|value| !value.is_nan()) else {
            return Self::default();
        };
        values.truncate(last_index + 1);
        let leading_gap_count = values.iter().take_while(|value| value.is_nan()).count();
        values.drain(..leading_gap_count);
        // NaN has many bit patterns, and all gaps must have the same hash.
        values.iter_mut().for_each(|value| *value = if value.is_nan() { f64::NAN } else { *value });
        Self { start: start + leading_gap_count as Period, values }
    }

    /// The first observed period.
    pub fn start(&self) -> Period {
        self.start
    }

    /// The last observed period; before `start` if there is none.
    pub fn end(&self) -> Period {
        self.start + self.values.len() as Period - 1
    }

    /// The values from `start` to `end`.
    pub fn values(&self) -> &[f64] {
        &self.values
    }

    /// Whether it has no observation.
    pub fn is_empty(&self) -> bool {
        self.values.is_empty()
    }

    /// Returns the value for `period`; NaN in a gap or outside the series.
    pub fn get_value(&self, period: Period) -> f64 {
        let index = usize::try_from(period - self.start).ok();
        index.and_then(|index| self.values.get(index)).copied().unwrap_or(f64::NAN)
    }

    /// Copies the periods from `from` through `to`.
    #[must_use]
    pub fn slice_periods(&self, from: Period, to: Period) -> Self {
        let (from, to) = (from.max(self.start), to.min(self.end()));
        Self::new(from, (from..=to).map(|period| self.get_value(period)).collect())
    }

    /// Appends gaps through `end`, for a series whose last values are filled from other data.
    pub(super) fn pad_to(&mut self, end: Period) {
        self.values.resize((end.max(self.end()) + 1 - self.start) as usize, f64::NAN);
    }

    /// Counts the unobserved periods between `start` and `end`.
    pub fn count_gaps(&self) -> usize {
        self.values.iter().filter(|value| value.is_nan()).count()
    }
}

/// NaN values compare equal, so that equality is reflexive.
impl PartialEq for Series {
    fn eq(&self, other: &Self) -> bool {
        let is_equal = |(a, b): (&f64, &f64)| a == b || (a.is_nan() && b.is_nan());
        (self.start, self.end()) == (other.start, other.end())
            && self.values.iter().zip(&other.values).all(is_equal)
    }
}

/// Interpolates interior NaN values linearly, and replaces trailing ones with the last observation.
/// Leading NaN values remain.
pub(crate) fn fill_gaps(values: &mut [f64]) {
    let Some(mut previous_index) = values.iter().position(|value| !value.is_nan()) else { return };
    for next_index in previous_index + 1..values.len() {
        if values[next_index].is_nan() {
            continue;
        }
        for gap_index in previous_index + 1..next_index {
            let fraction =
                (gap_index - previous_index) as f64 / (next_index - previous_index) as f64;
            values[gap_index] =
                values[previous_index] + fraction * (values[next_index] - values[previous_index]);
        }
        previous_index = next_index;
    }
    let last_value = values[previous_index];
    values[previous_index..].fill(last_value);
}
