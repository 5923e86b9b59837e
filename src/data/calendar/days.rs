//! Numberings of days: from the epoch, in strides, and among the open days of a week or a month.

use std::num::NonZero;

use jiff::SignedDuration;
use jiff::civil::{Date, date};
use serde::{Deserialize, Serialize};

const EPOCH: Date = date(1970, 1, 1);
/// The epoch day of the first Monday, from which weeks are counted.
pub(super) const FIRST_MONDAY_EPOCH_DAY: i64 = 4;

/// Returns the days since 1970-01-01, which is Parquet's representation of a date.
pub fn get_epoch_day(day: Date) -> i32 {
    (day.duration_since(EPOCH).as_hours() / 24) as i32
}

/// Inverts [`get_epoch_day`], clamped to the range of dates.
pub(super) fn get_date(epoch_day: i64) -> Date {
    const MAX_DAYS: i64 = 1 << 32;
    EPOCH.saturating_add(SignedDuration::from_hours(24 * epoch_day.clamp(-MAX_DAYS, MAX_DAYS)))
}

/// Returns the months since January of year 0.
pub(crate) fn get_month_index(day: Date) -> i64 {
    i64::from(day.year()) * 12 + i64::from(day.month()) - 1
}

/// Inverts [`get_month_index`], clamped to the range of dates.
pub(super) fn get_month_start(month: i64) -> Date {
    date(month.div_euclid(12).clamp(-9999, 9999) as i16, month.rem_euclid(12) as i8 + 1, 1)
}

/// Every `length`th unit, such as every sixth month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Stride {
    /// The units in one period.
    pub length: NonZero<u32>,
    /// The unit at which period 0 starts.
    pub phase: u32,
}

impl Stride {
    /// Creates the stride in which a period starts at `unit`. A `length` of 0 is treated as 1.
    pub fn new(length: u32, unit: i64) -> Self {
        let length = NonZero::new(length).unwrap_or(NonZero::<u32>::MIN);
        Self { length, phase: unit.rem_euclid(length.get().into()) as u32 }
    }

    /// Returns the index of the period that contains `unit`.
    pub(crate) fn get_index(self, unit: i64) -> i64 {
        unit.saturating_sub(self.phase.into()).div_euclid(self.length.get().into())
    }

    /// Returns the first unit of the period at `index`.
    pub(crate) fn get_start(self, index: i64) -> i64 {
        index.saturating_mul(self.length.get().into()).saturating_add(self.phase.into())
    }
}

/// The open days of a week. Bit 0 is Monday and bit 6 Sunday.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u8")]
pub struct Weekdays(u8);

impl TryFrom<u8> for Weekdays {
    type Error = String;

    fn try_from(mask: u8) -> Result<Self, String> {
        match mask {
            1..128 => Ok(Self(mask)),
            _ => Err(format!("the weekday mask {mask} must be from 1 to 127")),
        }
    }
}

impl Weekdays {
    /// Monday to Friday.
    pub const BUSINESS: Self = Self(0b001_1111);
    /// Every day.
    pub const ALL: Self = Self(0b111_1111);
    /// The names of the days, from Monday.
    pub(crate) const NAMES: [&str; 7] =
        ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];

    /// Returns the bit mask.
    pub fn get_mask(self) -> u8 {
        self.0
    }

    /// Returns the number of open days in a week.
    pub fn count_days(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Whether the day `weekday`, counted from 0 for Monday, is open.
    pub fn contains(self, weekday: usize) -> bool {
        self.0 >> (weekday % 7) & 1 == 1
    }

    /// Returns the index of the latest open day that is not after `day`.
    pub(super) fn get_index(self, day: Date) -> i64 {
        let days = i64::from(get_epoch_day(day)) - FIRST_MONDAY_EPOCH_DAY;
        let open_count = count_bits_through(self.0.into(), days.rem_euclid(7) as u32);
        days.div_euclid(7) * self.count_days() as i64 + open_count - 1
    }

    /// Returns the open day at `index`.
    pub(super) fn get_day(self, index: i64) -> Date {
        let count = self.count_days() as i64;
        let weekday = find_set_bit(self.0.into(), index.rem_euclid(count));
        get_date(FIRST_MONDAY_EPOCH_DAY + 7 * index.div_euclid(count) + i64::from(weekday))
    }
}

/// The same days of every month, such as the 1st and the 15th. Bits 0 to 26 are the days 1 to 27,
/// and bit 27 is the last day of the month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "u32")]
pub struct DaysOfMonth(u32);

impl TryFrom<u32> for DaysOfMonth {
    type Error = String;

    fn try_from(mask: u32) -> Result<Self, String> {
        match mask != 0 && mask >> Self::LAST_DAY_BIT <= 1 {
            true => Ok(Self(mask)),
            false => Err(format!("the day mask {mask} must be from 1 to 2^28 - 1")),
        }
    }
}

impl DaysOfMonth {
    const LAST_DAY_BIT: u32 = 27;

    /// Returns the bit of `day`, or `None` if not every month has such a day.
    pub(crate) fn get_bit(day: Date) -> Option<u32> {
        match day == day.last_of_month() {
            true => Some(Self::LAST_DAY_BIT),
            false => Some(day.day() as u32 - 1).filter(|&bit| bit < Self::LAST_DAY_BIT),
        }
    }

    /// Returns the bit mask.
    pub fn get_mask(self) -> u32 {
        self.0
    }

    /// Returns the number of periods in a month.
    pub fn count_days(self) -> usize {
        self.0.count_ones() as usize
    }

    /// Returns the index of the latest listed day that is not after `day`.
    pub(super) fn get_index(self, day: Date) -> i64 {
        let bit = Self::get_bit(day).unwrap_or(Self::LAST_DAY_BIT - 1);
        get_month_index(day) * self.count_days() as i64 + count_bits_through(self.0, bit) - 1
    }

    /// Returns the listed day at `index`.
    pub(super) fn get_day(self, index: i64) -> Date {
        let count = self.count_days() as i64;
        let first_day = get_month_start(index.div_euclid(count));
        match find_set_bit(self.0, index.rem_euclid(count)) {
            Self::LAST_DAY_BIT => first_day.last_of_month(),
            bit => date(first_day.year(), first_day.month(), bit as i8 + 1),
        }
    }
}

/// Counts the set bits of `mask` at positions up to and including `position`.
fn count_bits_through(mask: u32, position: u32) -> i64 {
    (mask & ((2 << position) - 1)).count_ones().into()
}

/// Returns the position of the set bit of `mask` that has `rank` set bits below it.
fn find_set_bit(mask: u32, rank: i64) -> u32 {
    (0..rank).fold(mask, |mask, _| mask & (mask - 1)).trailing_zeros()
}
