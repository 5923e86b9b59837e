//! The resolved series and predictors of a study.

use std::ops::RangeInclusive;

use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{ColumnIndex, ColumnRequest, Period, PredictorRequest, Transform};

/// One series to forecast.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SeriesSpec {
    /// Its name in the forecasts: the column, or in a panel the member (`US`), with the column
    /// when there are several (`US:core_cpi`).
    pub id: String,
    /// The column of the data.
    pub column: String,
    /// In a panel, the `id` of its `[[series]]` entry, if that is in neither `id` nor `column`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub entry_id: Option<String>,
    /// Fallback names of the column, for vintages that lack `column`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// The number of periods between a value's period and its publication.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub publication_lag: usize,
    /// With vintages, the median number of periods between a history's end and its origin.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub ragged_edge: usize,
    /// Added to its periods to give those of its pool. It aligns the ends of undated series.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub pool_offset: Period,
    /// The name and value of each of its static attributes, if a pooled model takes them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub statics: Vec<(String, String)>,
    /// The member of the panel.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<String>,
    /// The transform under which it is forecast and scored.
    pub transform: Transform,
    /// The group that it is reported under.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub category: Option<String>,
    /// Its display name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub title: Option<String>,
}

fn is_zero<T: Default + PartialEq>(number: &T) -> bool {
    *number == T::default()
}

impl SeriesSpec {
    /// Returns the typical number of periods between a history's end and its origin. Forecast
    /// errors overlap for that many further periods, which every test must allow for.
    pub fn get_delay(&self) -> usize {
        self.publication_lag + self.ragged_edge
    }

    /// Returns the name that it shares with the other members of its panel, or else its id.
    pub fn get_variable_name(&self) -> &str {
        let Some(member) = &self.member else { return &self.id };
        let suffix = self.id.strip_prefix(member).and_then(|rest| rest.strip_prefix(':'));
        suffix.unwrap_or(&self.column)
    }

    /// Whether both are in one pool: in a panel, the members of one `[[series]]` entry, and
    /// otherwise all series.
    pub(crate) fn shares_pool(&self, other: &Self) -> bool {
        if self.member.is_none() && other.member.is_none() {
            return true;
        }
        self.member != other.member
            && self.get_variable_name() == other.get_variable_name()
            && (&self.column, &self.transform, self.publication_lag)
                == (&other.column, &other.transform, other.publication_lag)
    }

    /// Returns the id that a panel's series has in a study with another number of targets: `US:cpi`
    /// for `US`, and the reverse. Fits that are stored under either id are reused.
    pub(crate) fn get_alternate_id(&self) -> Option<String> {
        let member = self.member.as_ref()?;
        if self.id != *member {
            return Some(member.clone());
        }
        Some(format!("{member}:{}", self.entry_id.as_ref().unwrap_or(&self.column)))
    }

    pub(super) fn to_column_request(&self) -> ColumnRequest<'_> {
        ColumnRequest {
            name: &self.column,
            aliases: &self.aliases,
            member: self.member.as_deref(),
            transform: &self.transform,
            publication_lag: self.publication_lag,
        }
    }
}

/// One predictor of a model.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct PredictorSpec {
    /// Its name in tables and figures.
    pub name: String,
    /// The column of the data; in a panel, that of the target's member.
    pub column: String,
    /// Fallback names of the column, for vintages that lack `column`.
    pub aliases: Vec<String>,
    /// The number of periods between a value's period and its publication.
    pub publication_lag: usize,
    /// Applied before the model receives it.
    pub transform: Transform,
    /// The number of its latest values that a regression uses.
    pub lags: usize,
    /// The horizons at which its value for the target period is treated as known.
    pub known: Vec<usize>,
    /// Whether a period without a value is 0: `missing = "zero"`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub zero_filled: bool,
    /// The target columns that it applies to; all of them if empty.
    pub targets: Vec<String>,
    /// Whether it comes from the wildcard entry, which excludes the target's own column.
    pub from_panel: bool,
}

impl PredictorSpec {
    /// Whether a model of `target` receives it.
    pub fn applies_to(&self, target: &SeriesSpec) -> bool {
        let is_selected = self.targets.is_empty() || self.targets.contains(&target.column);
        let is_target = self.column == target.column || target.aliases.contains(&self.column);
        is_selected && !(self.from_panel && is_target)
    }

    /// Whether it is known at each of `horizons`.
    pub fn is_known_at_all(&self, horizons: &[usize]) -> bool {
        horizons.iter().all(|horizon| self.known.contains(horizon))
    }

    /// Describes it as a predictor without values: no column has an empty name and member.
    pub(crate) fn to_empty_request(&self) -> PredictorRequest<'_> {
        let request = self.to_request(Some(""));
        let column = ColumnRequest { name: "", aliases: &[], ..request.column };
        PredictorRequest { column, ..request }
    }

    /// Lists those of `periods` for which the latest data has no value of it for `target`.
    ///
    /// # Errors
    /// An input error if its transform is undefined.
    pub fn list_missing_periods(
        &self,
        target: &SeriesSpec,
        columns: &ColumnIndex<'_>,
        periods: RangeInclusive<Period>,
    ) -> Result<Vec<Period>> {
        self.to_request(target.member.as_deref()).list_missing_periods(columns, periods)
    }

    /// Describes its data for a target of the panel member `member`.
    pub(crate) fn to_request<'a>(&'a self, member: Option<&'a str>) -> PredictorRequest<'a> {
        let column = ColumnRequest {
            name: &self.column,
            aliases: &self.aliases,
            member,
            transform: &self.transform,
            publication_lag: self.publication_lag,
        };
        PredictorRequest {
            name: &self.name,
            lag_count: self.lags,
            column,
            known_horizons: &self.known,
            is_zero_filled: self.zero_filled,
        }
    }
}
