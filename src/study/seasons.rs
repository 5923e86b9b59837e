//! The `season` setting: one seasonal period, or a list of them.

use serde::Deserialize;

use crate::data::Frequency;
use crate::models::{MAX_SEASON, within};
use crate::{Error, Result};

/// Bounds the cost of a decomposition.
const MAX_SEASON_COUNT: usize = 8;

#[derive(Deserialize)]
#[serde(untagged, expecting = "`season` must be a number or a list of numbers, such as [24, 168]")]
pub(super) enum SeasonSetting {
    One(f64),
    Several(Vec<f64>),
}

/// Returns the seasonal periods, shortest first. A period of 1 means no season, and is omitted.
pub(super) fn resolve_seasons(
    setting: Option<&SeasonSetting>,
    frequency: Frequency,
) -> Result<Vec<f64>> {
    let seasons = match setting {
        None => return Ok(frequency.list_default_seasons()),
        Some(SeasonSetting::One(season)) => vec![*season],
        Some(SeasonSetting::Several(seasons)) => seasons.clone(),
    };
    normalise_seasons("season", seasons)
}

/// Validates and sorts the periods of the setting `key`, and omits those that are 1.
pub(super) fn normalise_seasons(key: &str, mut seasons: Vec<f64>) -> Result<Vec<f64>> {
    seasons.retain(|&season| season != 1.0);
    if let Some(season) = seasons.iter().find(|it| !(2.0..=MAX_SEASON as f64).contains(it)) {
        return Err(Error::input(format!(
            "`{key}` is {season}, and must be 1, or from 2 to {MAX_SEASON}"
        )));
    }
    within("number of seasons", seasons.len(), 0..=MAX_SEASON_COUNT)?;
    seasons.sort_by(f64::total_cmp);
    seasons.dedup();
    Ok(seasons)
}
