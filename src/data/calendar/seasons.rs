//! The lengths of a calendar's cycles, in periods.

use super::frequency::{Frequency, Numbering};

const DAYS_PER_YEAR: f64 = 365.25;
/// A year of whole weeks, over which equal weekdays are compared.
const WEEKS_PER_YEAR: f64 = 52.0;

impl Frequency {
    /// Returns the mean number of periods in a calendar year; 1 for integer time.
    pub fn get_year_length(self) -> f64 {
        match self.get_numbering() {
            Numbering::Months(stride) => 12.0 / f64::from(stride.length.get()),
            Numbering::DaysOfMonth(days) => 12.0 * days.count_days() as f64,
            Numbering::Days(stride) => DAYS_PER_YEAR / f64::from(stride.length.get()),
            Numbering::OpenDays(weekdays) => DAYS_PER_YEAR * weekdays.count_days() as f64 / 7.0,
            Numbering::Intraday(clock) => DAYS_PER_YEAR * clock.count_periods_per_week() / 7.0,
            Numbering::Integer => 1.0,
        }
    }

    /// Returns the lag of a year-on-year change, which is at least 1. For daily and finer data it
    /// is a whole number of weeks, so that equal weekdays are compared.
    pub fn get_periods_per_year(self) -> usize {
        let year_share = match self.is_daily_or_finer() {
            true => 7.0 * WEEKS_PER_YEAR / DAYS_PER_YEAR,
            false => 1.0,
        };
        ((self.get_year_length() * year_share).round() as usize).max(1)
    }

    /// Returns the default seasonal periods, shortest first. They need not be whole numbers, and
    /// there are none for annual data and integer time.
    ///
    /// They are the day and the week for intraday data, the week and the year for daily data, and
    /// otherwise the year. They do not depend on the data, so a model must ignore a period that its
    /// training window is too short for.
    pub fn list_default_seasons(self) -> Vec<f64> {
        let year_length = self.get_year_length();
        let mut seasons = match self.get_numbering() {
            Numbering::Intraday(clock) => {
                let day_length = clock.count_periods_per_day().map(|count| count as f64);
                day_length.into_iter().chain([clock.count_periods_per_week()]).collect()
            }
            Numbering::OpenDays(weekdays) => vec![weekdays.count_days() as f64, year_length],
            _ if self == Self::Daily => vec![7.0, year_length],
            _ => vec![year_length],
        };
        seasons.retain(|&length| length >= 2.0);
        seasons.dedup();
        seasons
    }

    /// Returns the shortest default seasonal period, rounded; 1 if there is none.
    pub fn get_season_length(self) -> usize {
        self.list_default_seasons().first().map_or(1, |length| length.round() as usize)
    }
}
