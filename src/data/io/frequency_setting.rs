//! The values of the `frequency` setting.

use std::str::FromStr;

use itertools::Itertools;
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

use crate::data::calendar::get_month_index;
use crate::data::{ClockSpec, Frequency, Stride, Weekdays, get_epoch_day};

/// The largest count of any unit, which keeps the seconds of a period within 32 bits.
const MAX_UNIT_COUNT: u32 = 10_000;

/// A value of the `frequency` setting. Unlike a [`Frequency`], it has no phase, such as the weekday
/// of weekly data, and no time zone: the data determines those.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum FrequencySetting {
    /// This many seconds, at all hours.
    Seconds(u32),
    /// Every day.
    Daily,
    /// Monday to Friday.
    BusinessDaily,
    /// Any other set of weekdays.
    OpenDays(Weekdays),
    /// Every week.
    Weekly,
    /// Any other number of days.
    Days(u32),
    /// This many periods in each month.
    PerMonth(u32),
    /// Every month.
    Monthly,
    /// Every quarter.
    Quarterly,
    /// Every year.
    Annual,
    /// Any other number of months.
    Months(u32),
    /// Plain integers.
    Integer,
}

impl FrequencySetting {
    pub(super) fn from_days(count: u32) -> Self {
        match count {
            1 => Self::Daily,
            7 => Self::Weekly,
            _ => Self::Days(count),
        }
    }

    pub(super) fn from_months(count: u32) -> Self {
        match count {
            1 => Self::Monthly,
            3 => Self::Quarterly,
            12 => Self::Annual,
            _ => Self::Months(count),
        }
    }

    pub(super) fn from_weekdays(weekdays: Weekdays) -> Self {
        match weekdays {
            Weekdays::ALL => Self::Daily,
            Weekdays::BUSINESS => Self::BusinessDaily,
            _ if weekdays.count_days() == 1 => Self::Weekly,
            _ => Self::OpenDays(weekdays),
        }
    }

    /// Returns the calendar in which a period starts on `observed_day`, except that years and their
    /// equal parts start in January. An intraday calendar has no zone.
    pub(super) fn to_frequency(self, observed_day: Date) -> Frequency {
        let month = get_month_index(observed_day);
        match self {
            Self::Seconds(step) => {
                let clock = ClockSpec { step: step.max(1), ..ClockSpec::default() }.try_into();
                Frequency::Intraday(clock.expect("a positive step alone is a valid clock"))
            }
            Self::Daily => Frequency::Daily,
            Self::BusinessDaily => Frequency::BusinessDaily,
            Self::OpenDays(weekdays) => Frequency::OpenDays(weekdays),
            Self::Weekly => Frequency::Weekly(observed_day.weekday().to_monday_zero_offset() as u8),
            Self::Days(count) => {
                Frequency::Days(Stride::new(count, get_epoch_day(observed_day).into()))
            }
            Self::PerMonth(count) => {
                let count = count.clamp(1, 6);
                let mask: u32 = (0..count).map(|index| 1 << (30 * index / count)).sum();
                Frequency::DaysOfMonth(mask.try_into().expect("no day is after the 26th"))
            }
            Self::Monthly => Frequency::Monthly,
            Self::Quarterly => Frequency::Quarterly,
            Self::Annual => Frequency::Annual,
            Self::Months(count) if 12_u32.is_multiple_of(count) => {
                Frequency::Months(Stride::new(count, 0))
            }
            Self::Months(count) if count.is_multiple_of(12) => {
                Frequency::Months(Stride::new(count, month - month.rem_euclid(12)))
            }
            Self::Months(count) => Frequency::Months(Stride::new(count, month)),
            Self::Integer => Frequency::Integer(Stride::new(1, 0)),
        }
    }

    /// Parses `count` units, as in `15 minutes` or `4-weekly`.
    fn from_units(count: u32, unit: &str) -> Option<Self> {
        if !(1..=MAX_UNIT_COUNT).contains(&count) {
            return None;
        }
        Some(match unit.trim_end_matches('s') {
            "second" | "secondly" | "sec" => Self::Seconds(count),
            "minute" | "minutely" | "min" => Self::Seconds(60 * count),
            "hour" | "hourly" if count.is_multiple_of(24) => Self::from_days(count / 24),
            "hour" | "hourly" => Self::Seconds(3600 * count),
            "day" | "daily" => Self::from_days(count),
            "week" | "weekly" => Self::from_days(7 * count),
            "fortnight" | "fortnightly" => Self::from_days(14 * count),
            "month" | "monthly" => Self::from_months(count),
            "quarter" | "quarterly" => Self::from_months(3 * count),
            "year" | "yearly" | "annual" => Self::from_months(12 * count),
            _ => return None,
        })
    }

    fn from_words(words: &[&str]) -> Option<Self> {
        let parse_weekday = |word: &str| {
            Weekdays::NAMES.iter().position(|name| word.len() >= 3 && name.starts_with(word))
        };
        let from_indices = |days: Vec<usize>| {
            let mask = days.into_iter().fold(0_u8, |mask, day| mask | 1 << (day % 7));
            mask.try_into().ok().map(Self::from_weekdays)
        };
        match *words {
            ["business", "daily"] => Some(Self::BusinessDaily),
            ["half", "hourly"] => Some(Self::Seconds(1800)),
            ["half", "yearly"] | ["semi", "annual"] | ["semiannual"] => Some(Self::Months(6)),
            ["semi", "monthly"] => Some(Self::PerMonth(2)),
            [count, "per", "month"] => {
                count.parse().ok().filter(|count| (2..=6).contains(count)).map(Self::PerMonth)
            }
            ["integer"] | ["integer", "time"] => Some(Self::Integer),
            [first, "to", last] => {
                let (first, last) = (parse_weekday(first)?, parse_weekday(last)?);
                from_indices((first..=first + (last + 7 - first) % 7).collect())
            }
            [unit] => {
                let name = unit.trim_start_matches(|c: char| c.is_ascii_digit());
                let digits = &unit[..unit.len() - name.len()];
                Self::from_units(if digits.is_empty() { 1 } else { digits.parse().ok()? }, name)
            }
            [count, unit] if let Ok(count) = count.parse() => Self::from_units(count, unit),
            // Two days joined by a hyphen are a list, as their formatted name is.
            _ => from_indices(words.iter().map(|word| parse_weekday(word)).collect::<Option<_>>()?),
        }
    }
}

impl FromStr for FrequencySetting {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let lower_case = text.to_lowercase();
        let words = lower_case.split(['-', '_', ' ', ',']).filter(|word| !word.is_empty());
        Self::from_words(&words.collect_vec()).ok_or_else(|| {
            format!(
                "unknown frequency `{text}`; expected annual, quarterly, monthly, weekly, daily, \
                 business-daily, hourly, integer, a count such as `15 minutes` or `4 weeks`, or \
                 weekdays such as sunday-to-thursday"
            )
        })
    }
}

impl TryFrom<String> for FrequencySetting {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<FrequencySetting> for String {
    fn from(setting: FrequencySetting) -> Self {
        setting.to_frequency(Date::ZERO).to_string()
    }
}
