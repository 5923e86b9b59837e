//! A model of a seasonally adjusted series.

use std::borrow::Cow;

use itertools::Itertools;

use crate::models::FitError;
use crate::models::statistical::path::{
    PathEstimate, PathForecast, PathModel, PathRequest, estimate_unless_constant,
};

/// An estimated method of separating the seasons from a series.
pub(in crate::models::statistical) trait Decomposition {
    /// The seasonal component of each of `values` and of `step_count` further periods.
    fn compute_component(&self, values: &[f64], step_count: usize) -> Result<Vec<f64>, FitError>;

    /// Whether the component is a factor rather than a term.
    fn is_multiplicative(&self) -> bool;

    /// What was done with each season, for the `detail` column.
    fn get_detail(&self) -> String;

    fn count_parameters(&self) -> usize;
}

/// Formats `period` with at most two decimals.
pub(super) fn format_period(period: f64) -> String {
    ((period * 100.0).round() / 100.0).to_string()
}

/// The note for a season that a fit leaves in the series.
pub(super) fn describe_unused(period: f64, reason: &str) -> String {
    format!("season {} not used: {reason}", format_period(period))
}

/// A model of the latest values of a series, after any seasonal adjustment.
pub(super) struct AdjustedModel {
    inner: Box<dyn PathModel>,
    /// The index of the first value that `inner` receives.
    inner_start: usize,
    adjustment: Option<Adjustment>,
    notes: Vec<String>,
}

struct Adjustment {
    decomposition: Box<dyn Decomposition>,
    /// The index of the first value that is decomposed; at most `inner_start`.
    start: usize,
    /// The length of the training history and its component, which most forecasts reuse.
    training_length: usize,
    training_component: Vec<f64>,
}

impl AdjustedModel {
    pub(super) fn from_unadjusted(
        inner: Box<dyn PathModel>,
        inner_start: usize,
        notes: Vec<String>,
    ) -> Box<dyn PathModel> {
        Box::new(Self { inner, inner_start, adjustment: None, notes })
    }

    pub(super) fn estimate(
        values: &[f64],
        [start, inner_start]: [usize; 2],
        decomposition: Box<dyn Decomposition>,
        step_count: usize,
        notes: Vec<String>,
        estimate: impl FnOnce(&[f64]) -> PathEstimate,
    ) -> PathEstimate {
        let training_component = decomposition.compute_component(&values[start..], step_count)?;
        let adjustment =
            Adjustment { decomposition, start, training_length: values.len(), training_component };
        let adjusted = adjustment.split_values(values, inner_start, step_count)?.0;
        let inner = estimate_unless_constant(&adjusted, estimate)?;
        Ok(Box::new(Self { inner, inner_start, adjustment: Some(adjustment), notes }))
    }
}

impl Adjustment {
    /// Returns the adjusted values from `inner_start`, and the component of each future step.
    fn split_values(
        &self,
        values: &[f64],
        inner_start: usize,
        step_count: usize,
    ) -> Result<(Vec<f64>, Vec<f64>), FitError> {
        let length = values.len() - self.start;
        let is_cached = values.len() == self.training_length
            && length + step_count <= self.training_component.len();
        let component = match is_cached {
            true => Cow::Borrowed(&self.training_component[..]),
            false => {
                self.decomposition.compute_component(&values[self.start..], step_count)?.into()
            }
        };
        let is_multiplicative = self.decomposition.is_multiplicative();
        let pairs = values[inner_start..].iter().zip(&component[inner_start - self.start..]);
        let adjusted = pairs.map(|(y, s)| if is_multiplicative { y / s } else { y - s }).collect();
        Ok((adjusted, component[length..length + step_count].to_vec()))
    }
}

impl PathModel for AdjustedModel {
    fn forecast_path(
        &self,
        values: &[f64],
        request: PathRequest,
    ) -> Result<PathForecast, FitError> {
        let Some(adjustment) = &self.adjustment else {
            return self.inner.forecast_path(&values[self.inner_start..], request);
        };
        let (adjusted, future) =
            adjustment.split_values(values, self.inner_start, request.step_count)?;
        let mut forecast = self.inner.forecast_path(&adjusted, request)?;
        let pairs = forecast.points.iter_mut().zip(&future);
        if adjustment.decomposition.is_multiplicative() {
            pairs.for_each(|(point, factor)| *point *= factor);
            forecast.errors = forecast.errors.map(|errors| errors.scale_steps(future));
        } else {
            pairs.for_each(|(point, term)| *point += term);
        }
        Ok(forecast)
    }

    fn get_detail(&self) -> String {
        [&self.inner.get_detail()]
            .into_iter()
            .chain(&self.notes)
            .filter(|it| !it.is_empty())
            .join("; ")
    }

    fn count_parameters(&self) -> usize {
        let seasonal = self.adjustment.as_ref().map(|it| it.decomposition.count_parameters());
        self.inner.count_parameters() + seasonal.unwrap_or(0)
    }
}
