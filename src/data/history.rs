//! The inputs of a model: histories, predictors and leads.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use super::calendar::{Frequency, Period};
use super::levels::LevelHistory;
use super::series::fill_gaps;

/// The source of one value of a [`History`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ValueStatus {
    /// It is in the data.
    Observed,
    /// It is a share of the observed change across a gap in the level. A sum or mean over the gap
    /// is exact, but the value itself is not an observation.
    Apportioned,
    /// It is interpolated linearly between its neighbours.
    Interpolated,
}

/// A series as of an origin. Its slices end at the origin, which rules out look-ahead.
#[derive(Clone, Debug)]
pub struct History<'a> {
    /// The series' id in the study.
    pub series: &'a str,
    /// The calendar of `start` and `origin`.
    pub frequency: Frequency,
    /// The period of the first value.
    pub start: Period,
    /// The last visible period. `values` ends earlier if that period is unpublished or missing.
    pub origin: Period,
    /// The target, oldest first: at least one value, all finite, with gaps filled.
    pub values: &'a [f64],
    /// The status of each of `values`; `None` if all count as observed. Only a model that
    /// [skips gaps](crate::models::ModelCapabilities::skips_gaps) receives them.
    pub statuses: Option<&'a [ValueStatus]>,
    /// The predictors, each as long as `values`.
    pub predictors: Vec<Predictor<'a>>,
    /// The name and value of each attribute of the series that does not vary over time.
    pub statics: &'a [(String, String)],
    /// The series in the data's own units. Only a model with a `fit_transform` receives it.
    pub levels: Option<LevelHistory<'a>>,
}

impl<'a> History<'a> {
    /// Creates a monthly history of `values` with no predictors, for calling a model directly.
    ///
    /// # Examples
    /// ```
    /// use graveyard::data::History;
    ///
    /// let history = History::from_values(&[1.0, 2.0, 4.0]);
    /// assert_eq!(history.origin - history.start, 2);
    /// assert_eq!(history.truncate_to(2).values, [1.0, 2.0]);
    /// assert_eq!(history.with_values(&[1.0, 2.0]).start, history.start + 1);
    /// ```
    pub fn from_values(values: &'a [f64]) -> Self {
        let (frequency, start) = (Frequency::Monthly, 2000 * 12);
        let origin = start + values.len() as Period - 1;
        Self {
            series: "",
            frequency,
            start,
            origin,
            values,
            statuses: None,
            predictors: Vec::new(),
            statics: &[],
            levels: None,
        }
    }

    /// Returns the period of the last value. Step 1 of a [`Lead`] is the next period.
    pub fn get_last_period(&self) -> Period {
        self.start + self.values.len() as Period - 1
    }

    /// Returns the status of `values[index]`.
    pub fn get_status(&self, index: usize) -> ValueStatus {
        self.statuses.map_or(ValueStatus::Observed, |statuses| statuses[index])
    }

    /// Whether `values[index]` is an observation.
    pub fn is_observed(&self, index: usize) -> bool {
        self.get_status(index) == ValueStatus::Observed
    }

    /// Whether any value is not an observation.
    pub fn has_gaps(&self) -> bool {
        self.statuses.is_some_and(|it| it.iter().any(|&status| status != ValueStatus::Observed))
    }

    /// Returns `values` with NaN in place of those that are not observations.
    pub fn get_masked_values(&self) -> Cow<'a, [f64]> {
        if self.statuses.is_none() {
            return Cow::Borrowed(self.values);
        }
        let mask_value = |(index, &value)| if self.is_observed(index) { value } else { f64::NAN };
        self.values.iter().enumerate().map(mask_value).collect()
    }

    /// Lists the statuses of the differences of `values` at `lag`.
    pub fn list_difference_statuses(&self, lag: usize) -> Option<Vec<ValueStatus>> {
        let statuses = self.statuses?;
        let pairs = statuses.iter().zip(statuses.iter().skip(lag));
        let combine_statuses = |pair| match pair {
            (&ValueStatus::Observed, &ValueStatus::Observed) => ValueStatus::Observed,
            _ => ValueStatus::Apportioned,
        };
        Some(pairs.map(combine_statuses).collect())
    }

    /// Returns this history with other `values` for its last periods. If there are fewer values,
    /// the first periods are dropped from the statuses and predictors too. The result has no levels.
    ///
    /// # Panics
    /// If `values` is longer than the history.
    #[must_use]
    pub fn with_values<'b>(&self, values: &'b [f64]) -> History<'b>
    where
        'a: 'b,
    {
        let dropped_count = self.values.len() - values.len();
        let drop_first_periods = |predictor: &Predictor<'a>| Predictor {
            values: &predictor.values[dropped_count..],
            known_values: predictor.known_values.map(|known| &known[dropped_count..]),
            ..*predictor
        };
        History {
            start: self.start + dropped_count as Period,
            values,
            statuses: self.statuses.map(|statuses| &statuses[dropped_count..]),
            predictors: self.predictors.iter().map(drop_first_periods).collect(),
            levels: None,
            ..*self
        }
    }

    /// Returns the first `length` values, with the origin at the last of them.
    ///
    /// # Panics
    /// If `length` exceeds the number of values.
    #[must_use]
    pub fn truncate_to(&self, length: usize) -> Self {
        let dropped_count = self.values.len() - length;
        let truncate_predictor = |predictor: &Predictor<'a>| Predictor {
            values: &predictor.values[..length],
            known_values: predictor.known_values.map(|known| &known[..known.len() - dropped_count]),
            ..*predictor
        };
        Self {
            origin: self.start + length as Period - 1,
            values: &self.values[..length],
            statuses: self.statuses.map(|statuses| &statuses[..length]),
            predictors: self.predictors.iter().map(truncate_predictor).collect(),
            levels: self.levels.map(|levels| LevelHistory {
                values: &levels.values[..levels.values.len() - dropped_count],
                ..levels
            }),
            ..*self
        }
    }
}

/// A covariate of the target.
#[derive(Clone, Copy, Debug)]
pub struct Predictor<'a> {
    /// Its name in the study.
    pub name: &'a str,
    /// The number of its latest values that a regression uses.
    pub lags: usize,
    /// The value that is published with each of the history's values, or NaN if there is none. For a
    /// predictor that is declared `known`, it is the value one horizon later or, if `known_values`
    /// is set, in the same period.
    pub values: &'a [f64],
    /// The period of `values[0]` minus that of the history's first value.
    pub period_offset: Period,
    /// For a predictor that is declared `known`: `values`, followed by its value at each step that
    /// is forecast. Only a model that
    /// [reads them](crate::models::ModelCapabilities::reads_known_future) receives them.
    pub known_values: Option<&'a [f64]>,
}

impl<'a> Predictor<'a> {
    /// Creates a predictor with the periods of its history and no known future values.
    pub fn new(name: &'a str, lags: usize, values: &'a [f64]) -> Self {
        Self { name, lags, values, period_offset: 0, known_values: None }
    }

    /// Returns the values with gaps interpolated linearly and the last observation carried forward.
    /// Periods before the first observation stay NaN.
    pub fn get_filled_values(&self) -> Vec<f64> {
        copy_filled(self.values)
    }

    /// Returns `known_values`, filled like [`get_filled_values`](Self::get_filled_values).
    pub fn get_filled_known_values(&self) -> Option<Vec<f64>> {
        self.known_values.map(copy_filled)
    }
}

fn copy_filled(values: &[f64]) -> Vec<f64> {
    let mut values = values.to_vec();
    fill_gaps(&mut values);
    values
}

/// A quantity to forecast, in steps after a history's last value: a single step, or the sum or mean
/// of a range of steps.
///
/// # Examples
/// ```
/// use graveyard::data::Lead;
///
/// let leads = [Lead::from_step(1), Lead { first_step: 2, last_step: 3, is_averaged: true }];
/// assert_eq!(Lead::reach(&leads), 3);
/// assert_eq!(Lead::read_off(&leads, &[1.0, 2.0, 4.0]), [1.0, 3.0]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lead {
    /// The first step of the range; 1 is the period after the last value.
    pub first_step: usize,
    /// The last step of the range, inclusive.
    pub last_step: usize,
    /// Whether the steps are averaged rather than summed.
    pub is_averaged: bool,
}

impl Lead {
    /// Creates the lead of the single step `step`.
    pub fn from_step(step: usize) -> Self {
        Self { first_step: step, last_step: step, is_averaged: false }
    }

    /// Computes this lead's value on `path`, a sequence of forecasts or actuals from step 1.
    pub fn compute_value(self, path: &[f64]) -> f64 {
        let steps = &path[self.first_step - 1..self.last_step];
        let sum: f64 = steps.iter().sum();
        if self.is_averaged { sum / steps.len() as f64 } else { sum }
    }

    /// Returns the length of a path that covers all of `leads`.
    pub fn reach(leads: &[Self]) -> usize {
        leads.iter().map(|lead| lead.last_step).max().unwrap_or(0)
    }

    /// Computes the value of each of `leads` on `path`.
    pub fn read_off(leads: &[Self], path: &[f64]) -> Vec<f64> {
        leads.iter().map(|lead| lead.compute_value(path)).collect()
    }
}
