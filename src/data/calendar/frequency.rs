//! The kinds of calendar, and the conversion between their periods and civil time.

use jiff::civil::{Date, DateTime};
use serde::{Deserialize, Serialize};

use super::Period;
use super::clock::Clock;
use super::days::{
    DaysOfMonth, FIRST_MONDAY_EPOCH_DAY, Stride, Weekdays, get_date, get_epoch_day,
    get_month_index, get_month_start,
};

/// The calendar of a series.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Frequency {
    /// Calendar years.
    Annual,
    /// Calendar quarters.
    Quarterly,
    /// Calendar months.
    Monthly,
    /// Weeks, dated by this weekday: 0 is Monday and 6 Sunday.
    Weekly(u8),
    /// Every day.
    Daily,
    /// Monday to Friday. Holidays are gaps.
    BusinessDaily,
    /// Any other number of months, such as half-years. Months are counted from January of year 0.
    Months(Stride),
    /// The same days of every month, such as the 1st and the 15th.
    DaysOfMonth(DaysOfMonth),
    /// Any other number of days, such as four weeks. Days are counted from 1970-01-01.
    Days(Stride),
    /// Any other set of weekdays, such as Sunday to Thursday. Holidays are gaps.
    OpenDays(Weekdays),
    /// Hours, minutes or seconds.
    Intraday(Clock),
    /// Plain integers, which have no dates.
    Integer(Stride),
}

/// A [`Frequency`] in its general form, without the variants that name a common case.
#[derive(Clone, Copy)]
pub(super) enum Numbering {
    Months(Stride),
    DaysOfMonth(DaysOfMonth),
    Days(Stride),
    OpenDays(Weekdays),
    Intraday(Clock),
    Integer,
}

impl Frequency {
    pub(super) fn get_numbering(self) -> Numbering {
        match self {
            Self::Annual => Numbering::Months(Stride::new(12, 0)),
            Self::Quarterly => Numbering::Months(Stride::new(3, 0)),
            Self::Monthly => Numbering::Months(Stride::new(1, 0)),
            // The phase can exceed the length, because week 0 starts on or after the first Monday.
            Self::Weekly(weekday) => Numbering::Days(Stride {
                phase: FIRST_MONDAY_EPOCH_DAY as u32 + u32::from(weekday),
                ..Stride::new(7, 0)
            }),
            Self::Daily => Numbering::Days(Stride::new(1, 0)),
            Self::BusinessDaily => Numbering::OpenDays(Weekdays::BUSINESS),
            Self::Months(stride) => Numbering::Months(stride),
            Self::DaysOfMonth(days) => Numbering::DaysOfMonth(days),
            Self::Days(stride) => Numbering::Days(stride),
            Self::OpenDays(weekdays) => Numbering::OpenDays(weekdays),
            Self::Intraday(clock) => Numbering::Intraday(clock),
            Self::Integer(_) => Numbering::Integer,
        }
    }

    /// Returns the period that contains the start of `day`. A closed day belongs to the period
    /// before it. Integer time numbers its periods as if they were days.
    pub fn get_period(self, day: Date) -> Period {
        clamp_to_period(match self.get_numbering() {
            Numbering::Months(stride) => stride.get_index(get_month_index(day)),
            Numbering::DaysOfMonth(days) => days.get_index(day),
            Numbering::Days(stride) => stride.get_index(get_epoch_day(day).into()),
            Numbering::OpenDays(weekdays) => weekdays.get_index(day),
            Numbering::Intraday(clock) => clock.get_index_of_local_time(day.into()),
            Numbering::Integer => get_epoch_day(day).into(),
        })
    }

    /// Returns the period that contains the civil `time`.
    pub fn get_period_of_time(self, time: DateTime) -> Period {
        match self {
            Self::Intraday(clock) => clamp_to_period(clock.get_index_of_local_time(time)),
            _ => self.get_period(time.date()),
        }
    }

    /// Returns the period that contains the [epoch day](get_epoch_day) `day`.
    pub fn get_period_of_epoch_day(self, day: i32) -> Period {
        self.get_period(get_date(day.into()))
    }

    /// Returns the first day of `period`, clamped to the range of dates. Integer time dates its
    /// periods as if they were days.
    pub fn get_start_date(self, period: Period) -> Date {
        let index = i64::from(period);
        match self.get_numbering() {
            Numbering::Months(stride) => get_month_start(stride.get_start(index)),
            Numbering::DaysOfMonth(days) => days.get_day(index),
            Numbering::Days(stride) => get_date(stride.get_start(index)),
            Numbering::OpenDays(weekdays) => weekdays.get_day(index),
            Numbering::Intraday(clock) => clock.get_local_time(index).date(),
            Numbering::Integer => get_date(index),
        }
    }

    /// Returns the civil date and time, in the calendar's zone, at which `period` starts. Integer
    /// time has none.
    pub fn get_local_time(self, period: Period) -> Option<DateTime> {
        match self {
            Self::Integer(_) => None,
            Self::Intraday(clock) => Some(clock.get_local_time(period.into())),
            _ => Some(self.get_start_date(period).into()),
        }
    }

    /// Whether periods have a time of day.
    pub fn is_intraday(self) -> bool {
        matches!(self, Self::Intraday(_))
    }

    /// Whether periods are single days, or parts of a day.
    pub fn is_daily_or_finer(self) -> bool {
        matches!(self, Self::Daily | Self::BusinessDaily | Self::OpenDays(_) | Self::Intraday(_))
    }
}

/// Limits `index` to half the range of a [`Period`], so that the difference of two is a `Period`.
pub(crate) fn clamp_to_period(index: i64) -> Period {
    const MAX_INDEX: i64 = (Period::MAX / 2) as i64;
    index.clamp(-MAX_INDEX, MAX_INDEX) as Period
}
