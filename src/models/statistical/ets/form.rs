//! The forms of exponential smoothing, in the notation of Hyndman et al. (2008).

use std::fmt;

use itertools::iproduct;
use serde::{Deserialize, Serialize};

/// Whether the error is additive or multiplicative.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum ErrorComponent {
    Additive,
    Multiplicative,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum TrendComponent {
    None,
    Additive,
    Damped,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum SeasonalComponent {
    None,
    Additive,
    Multiplicative,
}

/// ETS(error, trend, seasonality).
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct EtsForm {
    pub(super) error: ErrorComponent,
    pub(super) trend: TrendComponent,
    pub(super) seasonality: SeasonalComponent,
    /// The number of seasonal states; 1 for a form that has none.
    pub(super) season: usize,
}

impl EtsForm {
    /// Every form, simplest first. An additive error with a multiplicative season is omitted,
    /// because it is numerically unstable.
    pub(super) fn list_all(season: usize) -> impl Iterator<Item = Self> {
        iproduct!(
            [
                SeasonalComponent::None,
                SeasonalComponent::Additive,
                SeasonalComponent::Multiplicative
            ],
            [TrendComponent::None, TrendComponent::Additive, TrendComponent::Damped],
            [ErrorComponent::Additive, ErrorComponent::Multiplicative]
        )
        .filter_map(move |(seasonality, trend, error)| match (seasonality, error) {
            (SeasonalComponent::None, _) => Some(Self { error, trend, seasonality, season: 1 }),
            (SeasonalComponent::Multiplicative, ErrorComponent::Additive) => None,
            _ => (season > 1).then_some(Self { error, trend, seasonality, season }),
        })
    }

    pub(super) fn has_trend(self) -> bool {
        self.trend != TrendComponent::None
    }

    pub(super) fn has_season(self) -> bool {
        self.seasonality != SeasonalComponent::None
    }

    /// The number of smoothing parameters and free initial states, and one for the variance.
    pub(super) fn count_parameters(self) -> usize {
        let trend =
            2 * usize::from(self.has_trend()) + usize::from(self.trend == TrendComponent::Damped);
        3 + trend + if self.has_season() { self.season } else { 0 }
    }

    /// The minimum length at which AICc is defined and the history spans two cycles.
    pub(super) fn get_min_length(self) -> usize {
        (self.count_parameters() + 2).max(2 * self.season)
    }
}

impl fmt::Display for EtsForm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let error = ["A", "M"][self.error as usize];
        let trend = ["N", "A", "Ad"][self.trend as usize];
        let seasonality = ["N", "A", "M"][self.seasonality as usize];
        write!(f, "ETS({error},{trend},{seasonality})")
    }
}
