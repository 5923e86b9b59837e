//! The reply of an external program: one line of JSON for each request.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;

use crate::models::{Distribution, FitError};

/// A well-formed reply to the request that was last sent.
#[derive(Clone, Debug, Deserialize)]
pub struct Reply {
    /// Must equal the request's `id`; otherwise an extra line would shift all later replies.
    id: Option<u32>,
    /// A reply without an `id` for each of the request's `histories`.
    forecasts: Option<Vec<Reply>>,
    forecast: Option<Vec<Option<f64>>>,
    /// A value for each step, by the text of its probability.
    quantiles: Option<BTreeMap<String, Vec<Option<f64>>>>,
    /// Draws from the joint distribution of the steps.
    paths: Option<Vec<Vec<Option<f64>>>>,
    error: Option<String>,
    skip: Option<String>,
    #[serde(default)]
    detail: String,
    #[serde(default)]
    parameters: u32,
}

/// A program's forecast.
#[derive(Clone, Debug, Default)]
pub struct ExternalForecast {
    /// A value for each step; NaN where the reply has `null`.
    pub path: Vec<f64>,
    /// The distribution of the steps, if the reply has one.
    pub distribution: Option<Distribution>,
    /// The selected specification.
    pub detail: String,
    /// The number of estimated parameters.
    pub parameter_count: usize,
}

impl Reply {
    /// Parses `line` as the reply to the request `id` for `step_count` values.
    ///
    /// # Errors
    /// A description of the fault, if the JSON is malformed or `id` or the length is wrong.
    pub fn parse(line: &str, id: u32, step_count: usize) -> Result<Self, String> {
        Self::parse_line(line, id)?.check_length(step_count)
    }

    /// Parses `line` as the reply to the request `id`, whose histories have `step_counts`. An
    /// `error` or `skip` at the top level applies to them all.
    ///
    /// # Errors
    /// As for [`Self::parse`].
    pub fn parse_list(line: &str, id: u32, step_counts: &[usize]) -> Result<Vec<Self>, String> {
        let mut reply = Self::parse_line(line, id)?;
        let replies = reply.forecasts.take().unwrap_or_default();
        let (actual_count, expected_count) = (replies.len(), step_counts.len());
        if reply.is_refusal() {
            let refusal = Self { forecast: None, quantiles: None, paths: None, ..reply };
            return Ok(vec![refusal; expected_count]);
        } else if actual_count != expected_count {
            return Err(format!(
                "returned {actual_count} `forecasts` for {expected_count} `histories`"
            ));
        }
        replies.into_iter().zip(step_counts).map(|(it, &count)| it.check_length(count)).collect()
    }

    fn parse_line(line: &str, id: u32) -> Result<Self, String> {
        let excerpt = || line.trim().chars().take(200).join("");
        match serde_json::from_str::<Self>(line) {
            Ok(reply) if reply.id == Some(id) => Ok(reply),
            Ok(Self { id: Some(_), .. }) => Err("replied with the `id` of another request".into()),
            Ok(_) => Err(format!("returned a malformed reply (missing field `id`): {}", excerpt())),
            Err(error) => Err(format!("returned a malformed reply ({error}): {}", excerpt())),
        }
    }

    fn is_refusal(&self) -> bool {
        self.error.is_some() || self.skip.is_some()
    }

    fn check_length(self, step_count: usize) -> Result<Self, String> {
        match self.forecast.as_ref().map_or(0, Vec::len) {
            length if length == step_count || self.is_refusal() => Ok(self),
            length => {
                Err(format!("returned a `forecast` of {length} values for {step_count} steps"))
            }
        }
    }

    /// Returns the forecast.
    ///
    /// # Errors
    /// The reply's `error` or `skip`, if it has one, or a failure if its distribution is invalid.
    pub fn into_forecast(self) -> Result<ExternalForecast, FitError> {
        match self {
            Self { error: Some(reason), .. } => Err(FitError::Failed(reason)),
            Self { skip: Some(reason), .. } => Err(FitError::Skipped(reason)),
            Self { forecast, quantiles, paths, detail, parameters, .. } => {
                let path = replace_nulls(forecast.unwrap_or_default());
                let distribution = match paths {
                    Some(paths) => Some(Distribution::SamplePaths(
                        paths.into_iter().map(replace_nulls).collect(),
                    )),
                    None => quantiles.map(parse_quantiles).transpose()?,
                };
                distribution.iter().try_for_each(|it| it.validate(path.len()))?;
                Ok(ExternalForecast {
                    path,
                    distribution,
                    detail,
                    parameter_count: parameters as usize,
                })
            }
        }
    }
}

fn replace_nulls(values: Vec<Option<f64>>) -> Vec<f64> {
    values.into_iter().map(|value| value.unwrap_or(f64::NAN)).collect()
}

fn parse_quantiles(rows: BTreeMap<String, Vec<Option<f64>>>) -> Result<Distribution, FitError> {
    let parse_row = |(key, values): (String, Vec<Option<f64>>)| match key.parse::<f64>() {
        Ok(probability) => Ok((probability, replace_nulls(values))),
        Err(_) => Err(FitError::Failed(format!(
            "the keys of `quantiles` must be probabilities, such as \"0.1\"; got {key:.40}"
        ))),
    };
    let mut rows: Vec<_> = rows.into_iter().map(parse_row).try_collect()?;
    rows.sort_by(|a, b| a.0.total_cmp(&b.0));
    Ok(Distribution::Quantiles(rows))
}
