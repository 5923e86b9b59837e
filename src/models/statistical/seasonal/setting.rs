//! The `season` setting of a statistical model.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::plan::SeasonPlan;
use crate::Result;
use crate::models::statistical::gaps::count_observed;
use crate::models::{Context, MAX_SEASON, within};

/// The longest season that a model estimates itself, when the setting is that whole number.
pub(in crate::models::statistical) const MAX_DIRECT_SEASON: usize = 60;
/// The same limit for a period of a list. A longer cycle has too many states to estimate well.
const MAX_SHORT_SEASON: f64 = 24.0;
const MAX_SEASON_COUNT: usize = 8;

/// One seasonal period or several. A whole number is serialised as such, which keeps its keys.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a number or a list of numbers")]
pub(in crate::models::statistical) enum SeasonSetting {
    Whole(usize),
    Fractional(f64),
    List(Vec<f64>),
}

impl SeasonSetting {
    /// The study's seasons.
    pub(in crate::models::statistical) fn from_context(context: &Context) -> Self {
        match context.seasons[..] {
            [] => Self::Whole(1),
            [period] if is_short(period) => Self::Whole(period as usize),
            _ => Self::List(context.seasons.clone()),
        }
    }

    pub(in crate::models::statistical) fn validate(&self) -> Result<()> {
        match self {
            Self::Whole(season) => within("season", *season, 1..=MAX_SEASON),
            _ => {
                let periods = self.list_periods();
                within("number of seasons", periods.len(), 0..=MAX_SEASON_COUNT)?;
                periods.iter().try_for_each(|&it| within("season", it, 2.0..=MAX_SEASON as f64))
            }
        }
    }

    /// The periods other than 1, shortest first.
    pub(in crate::models::statistical) fn list_periods(&self) -> Vec<f64> {
        let periods = match self {
            Self::Whole(season) => vec![*season as f64],
            Self::Fractional(period) => vec![*period],
            Self::List(periods) => periods.clone(),
        };
        periods.into_iter().filter(|&it| it != 1.0).sorted_by(f64::total_cmp).dedup().collect()
    }

    /// The shortest period, rounded; 1 if there is none.
    pub(in crate::models::statistical) fn get_shortest(&self) -> usize {
        self.list_periods().first().map_or(1, |period| period.round() as usize)
    }

    /// Plans the fit to `values`, which leaves out the periods that they do not cover twice.
    pub(in crate::models::statistical) fn build_plan(&self, values: &[f64]) -> SeasonPlan {
        let observed_count = count_observed(values);
        let (periods, uncovered): (Vec<f64>, Vec<f64>) =
            self.list_periods().iter().partition(|&&it| 2 * it as usize <= observed_count);
        let direct_season = match (self, &periods[..]) {
            (&Self::Whole(season @ ..=MAX_DIRECT_SEASON), _) => season,
            (_, &[period]) if is_short(period) => period as usize,
            _ => 1,
        };
        SeasonPlan { direct_season, periods, uncovered }
    }
}

/// Whether a model can estimate a listed `period` itself.
pub(in crate::models::statistical) fn is_short(period: f64) -> bool {
    period.fract() == 0.0 && period <= MAX_SHORT_SEASON
}
