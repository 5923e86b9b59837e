//! The interface through which a study file configures a model.

use std::fmt::Debug;
use std::ops::RangeBounds;
use std::path::PathBuf;

use serde::Serialize;
use serde::de::DeserializeOwned;

use super::model::Model;
use crate::data::Frequency;
use crate::{Error, Result};

/// The longest seasonal period, which exceeds a year of minutes and a week of seconds.
pub(crate) const MAX_SEASON: usize = 1_000_000;

/// A model that a study file can configure. Its serialised fields are its settings, and their
/// names and values are part of the keys of its stored fits.
pub trait Settings: Model + Serialize + DeserializeOwned + 'static {
    /// Increment this whenever a change to the algorithm changes a forecast, so that stored fits
    /// are not reused.
    const VERSION: u32 = 1;
    /// Whether it can follow a trend beyond the range of its training data. If it cannot, its
    /// default `anchor` is `"auto"`.
    const EXTRAPOLATES: bool = true;
    /// The settings that are not serialised at their serde default, so that adding them changed no
    /// key. [`defaults`](Self::defaults) may omit them.
    const OPTIONAL_KEYS: &[&str] = &[];
    /// Whether it has the setting `strategy`, `"direct"` or `"recursive"`, whose default depends on
    /// the study's number of horizons.
    const HAS_STRATEGY: bool = false;
    /// Whether it has the setting `calendar`: the periods of the seasonal cycles of its
    /// [covariates](crate::data::CalendarCovariates), empty in [`defaults`](Self::defaults). A study
    /// fills it at daily and finer frequencies.
    const HAS_CALENDAR: bool = false;

    /// The values of the settings that the study omits.
    fn defaults(context: &Context) -> Self;

    /// The values of the settings that the study omits, if the model is pooled.
    fn pooled_defaults(context: &Context) -> Self {
        Self::defaults(context)
    }

    /// Validates the settings, and loads the files that they refer to.
    ///
    /// # Errors
    /// If a setting is invalid. The message should name it in backticks, which locates it in the
    /// study file.
    fn prepare(&mut self, _context: &Context) -> Result<()> {
        Ok(())
    }
}

/// Checks that the `value` of `setting` lies in `range`.
///
/// # Errors
/// An input error that states the setting, its value and the range.
pub fn within<T: PartialOrd + Debug>(
    setting: &str,
    value: T,
    range: impl RangeBounds<T> + Debug,
) -> Result<()> {
    if range.contains(&value) {
        return Ok(());
    }
    let range = format!("{range:?}").replace("..=", " to ").replace("..", " to below ");
    Err(Error::input(format!("`{setting}` is {value:?}, and must be from {range}")))
}

/// The properties of a study that a model's defaults may depend on.
#[derive(Clone, Debug)]
pub struct Context {
    /// The frequency of the data.
    pub frequency: Frequency,
    /// The shortest seasonal period, rounded; 1 if there is none.
    pub season: usize,
    /// Every seasonal period, shortest first. Each is at least 2, and need not be a whole number.
    /// A fit should ignore a period that its training window does not hold twice.
    pub seasons: Vec<f64>,
    /// Whether the series have no common calendar, and are aligned at their ends.
    pub is_undated: bool,
    /// The longest horizon.
    pub longest_horizon: usize,
    /// Whether the horizons include 0.
    pub has_nowcast: bool,
    /// The directory of the study file, against which relative paths are resolved.
    pub directory: PathBuf,
}

impl Context {
    /// A context with the default season of `frequency` and the working directory.
    pub fn new(frequency: Frequency, longest_horizon: usize) -> Self {
        Self {
            frequency,
            season: frequency.get_season_length(),
            seasons: frequency.list_default_seasons(),
            longest_horizon,
            has_nowcast: false,
            is_undated: false,
            directory: ".".into(),
        }
    }

    /// The default number of lags of a regression.
    pub fn lags(&self) -> usize {
        match self.frequency {
            Frequency::Annual => 3,
            Frequency::Quarterly => 4,
            Frequency::Monthly => 12,
            Frequency::Weekly(_) => 13,
            Frequency::Daily => 14,
            Frequency::BusinessDaily => 10,
            Frequency::OpenDays(weekdays) => 2 * weekdays.count_days(),
            Frequency::Intraday(_) => self.frequency.get_season_length().clamp(14, 48),
            Frequency::Integer(_) if self.season == 1 => 12,
            Frequency::Integer(_) => self.season.clamp(4, 48),
            _ => self.frequency.get_season_length().clamp(4, 13),
        }
    }

    /// The default length of a network's input window.
    pub fn get_default_window(&self) -> usize {
        match self.frequency {
            Frequency::Annual => 6,
            Frequency::Quarterly => 12,
            Frequency::Monthly => 24,
            Frequency::Weekly(_) => 52,
            Frequency::Daily => 28,
            Frequency::BusinessDaily => 20,
            Frequency::OpenDays(weekdays) => 4 * weekdays.count_days(),
            Frequency::Intraday(_) | Frequency::Integer(_) => 2 * self.lags(),
            _ => (2 * self.frequency.get_season_length()).clamp(6, 52),
        }
    }
}
