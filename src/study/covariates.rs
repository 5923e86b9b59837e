//! The `calendar` setting: the seasonal cycles of a model's calendar covariates.

use serde::Deserialize;

use super::resolved::Study;
use super::seasons::normalise_seasons;
use crate::Result;

#[derive(Deserialize)]
#[serde(
    untagged,
    expecting = "`calendar` must be true, false or a list of periods, such as [7, 365.25]"
)]
pub(super) enum CalendarSetting {
    Enabled(bool),
    Seasons(Vec<f64>),
}

impl CalendarSetting {
    pub(super) const KEY: &str = "calendar";
}

/// Returns the seasonal periods of the covariates, shortest first. By default they are the study's
/// seasons at daily and finer frequencies, and none at others.
pub(super) fn resolve_calendar(
    setting: Option<&CalendarSetting>,
    study: &Study,
) -> Result<Vec<f64>> {
    let frequency = study.frequency;
    let is_enabled = match setting {
        Some(CalendarSetting::Seasons(seasons)) => {
            return normalise_seasons(CalendarSetting::KEY, seasons.clone());
        }
        Some(&CalendarSetting::Enabled(is_enabled)) => is_enabled,
        None => frequency.is_daily_or_finer(),
    };
    if !is_enabled {
        return Ok(Vec::new());
    }
    // The year is too long for the default seasons of intraday data, but not for covariates.
    let adds_year = frequency.is_intraday()
        && !study.is_undated
        && study.seasons == frequency.list_default_seasons();
    Ok(study
        .seasons
        .iter()
        .copied()
        .chain(adds_year.then(|| frequency.get_year_length()))
        .collect())
}
