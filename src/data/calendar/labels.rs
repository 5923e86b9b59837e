//! The names of calendars, and the text and stored form of their periods.

use std::fmt;

use itertools::Itertools;

use super::Period;
use super::clock::{Clock, get_timestamp};
use super::days::{Weekdays, get_date, get_epoch_day};
use super::frequency::{Frequency, clamp_to_period};

/// The type of a column of times, such as `origin` and `target`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimeType {
    /// Days since 1970-01-01.
    Date,
    /// Seconds since 1970-01-01, in UTC if there is a zone and otherwise in civil time.
    Timestamp {
        /// An IANA name or a fixed offset.
        zone: Option<&'static str>,
    },
    /// The integer time itself.
    Integer,
}

impl Frequency {
    /// Returns the type in which [`encode_period`](Self::encode_period) stores a period.
    pub fn get_time_type(self) -> TimeType {
        match self {
            Self::Intraday(clock) => TimeType::Timestamp { zone: clock.get_spec().zone.as_deref() },
            Self::Integer(_) => TimeType::Integer,
            _ => TimeType::Date,
        }
    }

    /// Returns the start of `period` as a value of the calendar's [`TimeType`].
    pub fn encode_period(self, period: Period) -> i64 {
        match self {
            Self::Intraday(clock) => clock.get_start_second(period.into()),
            Self::Integer(stride) => stride.get_start(period.into()),
            _ => get_epoch_day(self.get_start_date(period)).into(),
        }
    }

    /// Returns the period that contains `time`, a value of the calendar's [`TimeType`].
    pub fn decode_period(self, time: i64) -> Period {
        match self {
            Self::Intraday(clock) => {
                clamp_to_period(clock.get_index(get_timestamp(time).as_second()))
            }
            Self::Integer(stride) => clamp_to_period(stride.get_index(time)),
            _ => self.get_period(get_date(time)),
        }
    }

    /// Formats the start of `period` for programs: an ISO 8601 date or timestamp, or an integer.
    pub fn format_start(self, period: Period) -> String {
        match self {
            Self::Intraday(clock) => format_time(clock, period, "%FT%T"),
            Self::Integer(_) => self.encode_period(period).to_string(),
            _ => self.get_start_date(period).to_string(),
        }
    }

    /// Converts the start of `period` to JSON: a number for integer time, and otherwise a string.
    pub fn to_json(self, period: Period) -> serde_json::Value {
        match self {
            Self::Integer(_) => self.encode_period(period).into(),
            _ => self.format_start(period).into(),
        }
    }

    /// Formats `period` for users, as in `2020`, `2020H1`, `2020Q1`, `2020-03`, `2020-03-02`,
    /// `2020-03-02 13:30` or `17`.
    pub fn format_period(self, period: Period) -> String {
        let day = self.get_start_date(period);
        match self {
            Self::Annual => day.year().to_string(),
            Self::Quarterly => format!("{}Q{}", day.year(), (day.month() + 2) / 3),
            Self::Months(stride) if stride.length.get() % 12 == 0 && stride.phase % 12 == 0 => {
                day.year().to_string()
            }
            Self::Months(stride) if (stride.length.get(), stride.phase) == (6, 0) => {
                format!("{}H{}", day.year(), (day.month() + 5) / 6)
            }
            Self::Monthly | Self::Months(_) => format!("{}-{:02}", day.year(), day.month()),
            Self::Intraday(clock)
                if clock.get_spec().step % 60 + clock.get_spec().phase % 60 == 0 =>
            {
                format_time(clock, period, "%F %R")
            }
            Self::Intraday(clock) => format_time(clock, period, "%F %T"),
            _ => self.format_start(period),
        }
    }

    /// Returns the name of one period, such as `month`. Its plural adds an `s`.
    pub fn get_unit_name(self) -> &'static str {
        match self {
            Self::Annual => "year",
            Self::Quarterly => "quarter",
            Self::Monthly => "month",
            Self::Weekly(_) => "week",
            Self::Daily => "day",
            Self::BusinessDaily => "business day",
            Self::OpenDays(_) => "open day",
            Self::Months(stride) if stride.length.get() == 6 => "half-year",
            Self::Intraday(clock) => match clock.get_spec().step {
                3600 => "hour",
                1800 => "half-hour",
                60 => "minute",
                1 => "second",
                _ => "period",
            },
            Self::Months(_) | Self::DaysOfMonth(_) | Self::Days(_) | Self::Integer(_) => "period",
        }
    }
}

/// Formats the civil time of `period` with `pattern`, and appends its offset if it has a zone.
fn format_time(clock: Clock, period: Period, pattern: &str) -> String {
    let timestamp = get_timestamp(clock.get_start_second(period.into()));
    let zoned = timestamp.to_zoned_datetime(clock.get_zone().clone());
    let time = zoned.strftime(pattern);
    match clock.get_spec().zone.as_deref() {
        None => time.to_string(),
        Some("UTC") => format!("{time}Z"),
        Some(_) => format!("{time}{}", zoned.strftime("%:z")),
    }
}

/// The name of the calendar, which is also a value of the `frequency` setting.
impl fmt::Display for Frequency {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&match *self {
            Self::Annual => "annual".into(),
            Self::Quarterly => "quarterly".into(),
            Self::Monthly => "monthly".into(),
            Self::Weekly(_) => "weekly".into(),
            Self::Daily => "daily".into(),
            Self::BusinessDaily => "business-daily".into(),
            Self::Months(stride) => match stride.length.get() {
                6 => "half-yearly".into(),
                months if months % 12 == 0 => format!("{}-yearly", months / 12),
                months => format!("{months}-monthly"),
            },
            Self::DaysOfMonth(days) => match days.count_days() {
                2 => "semi-monthly".into(),
                count => format!("{count}-per-month"),
            },
            Self::Days(stride) => match stride.length.get() {
                days if days % 7 == 0 => format!("{}-weekly", days / 7),
                days => format!("{days}-daily"),
            },
            Self::OpenDays(weekdays) => format_weekdays(weekdays),
            Self::Intraday(clock) => match clock.get_spec().step {
                3600 => "hourly".into(),
                1800 => "half-hourly".into(),
                seconds if seconds % 3600 == 0 => format!("{}-hourly", seconds / 3600),
                seconds if seconds % 60 == 0 => format!("{}-minute", seconds / 60),
                seconds => format!("{seconds}-second"),
            },
            Self::Integer(_) => "integer-time".into(),
        })
    }
}

/// Formats consecutive days as `sunday-to-thursday`, and others as `monday-wednesday-friday`.
fn format_weekdays(weekdays: Weekdays) -> String {
    let open_days = (0..7).filter(|&day| weekdays.contains(day));
    let first_days = open_days.clone().filter(|&day| !weekdays.contains(day + 6));
    match first_days.exactly_one() {
        Ok(first) => {
            let last = (first + weekdays.count_days() - 1) % 7;
            format!("{}-to-{}", Weekdays::NAMES[first], Weekdays::NAMES[last])
        }
        Err(_) => open_days.map(|day| Weekdays::NAMES[day]).join("-"),
    }
}
