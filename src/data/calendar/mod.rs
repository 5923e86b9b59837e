//! Calendars, and the numbering of their periods.

mod clock;
mod days;
mod frequency;
mod labels;
mod seasons;
#[cfg(test)]
mod tests;

pub use clock::{Clock, ClockSpec};
pub(crate) use clock::{
    SECONDS_PER_DAY, format_offset, get_civil_time, get_offset_seconds, get_timestamp,
    get_unix_second, parse_time_zone,
};
pub(crate) use days::get_month_index;
pub use days::{DaysOfMonth, Stride, Weekdays, get_epoch_day};
pub use frequency::Frequency;
pub(crate) use frequency::clamp_to_period;
pub use labels::TimeType;

/// A period's number in its frequency's calendar. Consecutive periods differ by one, so a lag is
/// a subtraction even if rows are missing.
pub type Period = i32;
