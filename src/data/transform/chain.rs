//! A transform as a chain of steps.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::step::TransformStep;
use crate::data::series::fill_gaps;
use crate::data::{Frequency, Period, Series};
use crate::{Error, Result};

/// Steps applied in order, written `log` or `annualised_log_change + seasonal_adjust`.
/// [`TransformState`](crate::data::TransformState) inverts it.
///
/// # Examples
/// ```
/// use graveyard::data::{Frequency, Series, Transform};
///
/// let transform: Transform = "diff".parse()?;
/// let differences = transform.apply(&Series::new(0, vec![1.0, 3.0, 6.0]), Frequency::Monthly);
/// assert_eq!(differences, Ok(Series::new(1, vec![2.0, 3.0])));
/// # Ok::<(), graveyard::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Transform(Vec<TransformStep>);

impl Transform {
    /// The transform `level`.
    pub const IDENTITY: Self = Self(Vec::new());

    /// Whether it has no step, as `level`.
    pub fn is_identity(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it is an increasing function of the current value alone.
    pub fn is_pointwise(&self) -> bool {
        use TransformStep::{BoxCox, Log, Log1p};
        self.0.iter().all(|step| matches!(step, Log | Log1p | BoxCox(_)))
    }

    /// Whether the result is a level, which may trend, rather than a change or a gap.
    pub fn is_level_like(&self) -> bool {
        use TransformStep::{BoxCox, Log, Log1p, SeasonalAdjust};
        self.0.iter().all(|step| matches!(step, Log | Log1p | BoxCox(_) | SeasonalAdjust(_)))
    }

    /// Whether it is the one-period difference of a pointwise transform, as `log_diff` is.
    pub(crate) fn is_first_difference(&self, frequency: Frequency) -> bool {
        let operations = self.iter_operations(frequency);
        operations.skip_while(|it| matches!(it, Operation::Map(_))).eq([Operation::Difference])
    }

    /// Lists the distances, ascending from 0, to the periods on which a value depends; `None` if a
    /// filter makes it depend on a long history.
    pub(crate) fn list_lags(&self, frequency: Frequency) -> Option<Vec<usize>> {
        self.iter_operations(frequency).try_fold(vec![0], |lags, operation| {
            let lag = operation.get_lag()?;
            Some(lags.iter().flat_map(|&it| [it, it + lag]).sorted().dedup().collect())
        })
    }

    /// Returns the transformed value of a level of 0, or −∞ if the result is not a level.
    pub(crate) fn transform_zero(&self, frequency: Frequency) -> f64 {
        let transform_value = |value: f64, operation| match operation {
            Operation::Map(map) if map.is_outside_domain(value) => None,
            Operation::Map(map) => Some(map.transform_value(value)),
            Operation::SeasonalAdjustment { .. } => Some(value),
            _ => None,
        };
        self.iter_operations(frequency).try_fold(0.0, transform_value).unwrap_or(f64::NEG_INFINITY)
    }

    /// Appends a `diff` step.
    pub(crate) fn with_difference(mut self) -> Self {
        self.0.push(TransformStep::Diff);
        self
    }

    /// Gives `cycle_count` to every `seasonal_adjust` step that has no argument.
    pub(crate) fn set_default_cycle_count(&mut self, cycle_count: usize) {
        let defaults =
            self.0.iter_mut().filter(|step| **step == TransformStep::SeasonalAdjust(None));
        defaults.for_each(|step| *step = TransformStep::SeasonalAdjust(Some(cycle_count)));
    }

    /// Transforms `series`. A result that depends on a missing value or divides by zero is NaN.
    ///
    /// # Errors
    /// The first period at which a log or a Box–Cox transform is undefined.
    pub fn apply(&self, series: &Series, frequency: Frequency) -> Result<Series, Period> {
        self.apply_operations(series, frequency, false)
    }

    /// Transforms `series`, but interpolates the gaps in the input of each step that takes a change.
    /// The changes over a gap then add up to the known change across it.
    ///
    /// An interpolated value depends on the observation after its gap, so `series` must end at or
    /// before the origin.
    ///
    /// # Errors
    /// As for [`Self::apply`].
    pub fn apply_across_gaps(
        &self,
        series: &Series,
        frequency: Frequency,
    ) -> Result<Series, Period> {
        self.apply_operations(series, frequency, true)
    }

    /// Whether it takes a change, and [`Self::apply_across_gaps`] is one-sided at every period
    /// whose level is observed. That excludes a change of a value that can be undefined.
    pub(crate) fn can_bridge_gaps(&self, frequency: Frequency) -> bool {
        let operations = self.list_operations_after_maps(frequency);
        let Some(last_index) = operations.iter().rposition(|it| it.is_change()) else {
            return false;
        };
        operations[..last_index].iter().all(|&it| it == Operation::Difference)
    }

    /// Returns d if it is the dth difference of a pointwise function of the level.
    pub(crate) fn get_difference_order(&self, frequency: Frequency) -> Option<usize> {
        let operations = self.list_operations_after_maps(frequency);
        let is_difference = operations.iter().all(|&it| it == Operation::Difference);
        (is_difference && !operations.is_empty()).then_some(operations.len())
    }

    fn list_operations_after_maps(&self, frequency: Frequency) -> Vec<Operation> {
        self.iter_operations(frequency).skip_while(|it| matches!(it, Operation::Map(_))).collect()
    }

    fn apply_operations(
        &self,
        series: &Series,
        frequency: Frequency,
        interpolates_gaps: bool,
    ) -> Result<Series, Period> {
        let mut values = series.values().to_vec();
        for operation in self.iter_operations(frequency) {
            if let Operation::Map(map) = operation
                && let Some(index) = values.iter().position(|&it| map.is_outside_domain(it))
            {
                return Err(series.start() + index as Period);
            }
            if interpolates_gaps && operation.is_change() {
                fill_gaps(&mut values);
            }
            operation.apply_in_place(&mut values);
        }
        Ok(Series::new(series.start(), values))
    }

    pub(super) fn iter_operations(&self, frequency: Frequency) -> impl Iterator<Item = Operation> {
        self.0.iter().flat_map(move |step| step.list_operations(frequency))
    }

    fn parse_steps(text: &str) -> Result<Self> {
        let text = text.to_lowercase();
        let steps = text.split('+').map(str::trim).map(TransformStep::parse);
        steps.flatten_ok().try_collect().map(Self)
    }
}

impl FromStr for Transform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let transform = Self::parse_steps(text)?;
        if transform.0.contains(&TransformStep::BoxCox(None)) {
            let message = "the transform `box_cox` needs a parameter here, as in `box_cox(0.5)`";
            return Err(Error::input(message).with_help(
                "to select it in each training window, set `fit_transform = \"box_cox\"` on a model",
            ));
        }
        Ok(transform)
    }
}

impl fmt::Display for Transform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.0.is_empty() { f.pad("level") } else { f.pad(&self.0.iter().join(" + ")) }
    }
}

impl TryFrom<String> for Transform {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Transform> for String {
    fn from(transform: Transform) -> Self {
        transform.to_string()
    }
}

/// The transform that a model is fitted on. Unlike a [`Transform`], it may start with `box_cox`
/// without a parameter, which each fit then selects.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct FitTransform(Transform);

impl FitTransform {
    /// Whether each fit selects its Box–Cox parameter.
    pub fn selects_lambda(&self) -> bool {
        self.0.0.first() == Some(&TransformStep::BoxCox(None))
    }

    /// See [`Transform::is_level_like`].
    pub fn is_level_like(&self) -> bool {
        self.0.is_level_like()
    }

    /// Returns the transform. `select_lambda` is called if it lacks its Box–Cox parameter.
    pub fn resolve_lambda(&self, select_lambda: impl FnOnce() -> f64) -> Transform {
        let mut transform = self.0.clone();
        if self.selects_lambda() {
            transform.0[0] = TransformStep::BoxCox(Some(select_lambda()));
        }
        transform
    }
}

impl From<Transform> for FitTransform {
    fn from(transform: Transform) -> Self {
        Self(transform)
    }
}

impl FromStr for FitTransform {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let transform = Transform::parse_steps(text)?;
        match transform.0.iter().skip(1).contains(&TransformStep::BoxCox(None)) {
            true => Err(Error::input(format!(
                "`box_cox` without a parameter must be the first step; got `{transform}`"
            ))),
            false => Ok(Self(transform)),
        }
    }
}

impl fmt::Display for FitTransform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl TryFrom<String> for FitTransform {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<FitTransform> for String {
    fn from(transform: FitTransform) -> Self {
        transform.to_string()
    }
}
