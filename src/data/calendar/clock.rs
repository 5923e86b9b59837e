//! Calendars whose periods are a number of seconds, with a time zone and opening hours.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use jiff::civil::{DateTime, datetime};
use jiff::fmt::temporal::DateTimeParser;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::days::Stride;

pub(crate) const SECONDS_PER_DAY: i64 = 86_400;
const SECONDS_PER_WEEK: i64 = 7 * SECONDS_PER_DAY;
/// The Unix time of Monday 2020-01-06, from which slots are counted. A recent epoch keeps the
/// periods of one-second data within 32 bits.
const EPOCH_SECOND: i64 = 1_578_268_800;
const UNIX_EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

/// The definition of a [`Clock`]. Time is divided into slots, and each open slot is a period.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct ClockSpec {
    /// The seconds in a slot.
    pub step: u32,
    /// The seconds from midnight at the start of 2020-01-06 to the first slot after it.
    pub phase: u32,
    /// An IANA name or a fixed offset; none for timestamps without a zone.
    pub zone: Option<String>,
    /// Whether slots divide the zone's civil time. Otherwise they divide elapsed time, and a day on
    /// which the clocks change has more or fewer of them.
    pub is_civil: bool,
    /// The open slots of a week from Monday, as increasing half-open ranges; empty if all are open.
    pub open_slots: Vec<(u32, u32)>,
}

/// A calendar of hours, minutes or seconds.
///
/// Each distinct definition is allocated once for the life of the process, so that a
/// [`Frequency`](super::Frequency) is `Copy`.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(try_from = "ClockSpec", into = "ClockSpec")]
pub struct Clock(&'static ResolvedClock);

#[derive(Debug)]
struct ResolvedClock {
    spec: ClockSpec,
    slots: Stride,
    zone: TimeZone,
    open_slot_count: i64,
}

impl PartialEq for Clock {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Clock {}

impl From<Clock> for ClockSpec {
    fn from(clock: Clock) -> Self {
        clock.0.spec.clone()
    }
}

impl TryFrom<ClockSpec> for Clock {
    type Error = String;

    fn try_from(spec: ClockSpec) -> Result<Self, String> {
        static CLOCKS: Mutex<BTreeMap<ClockSpec, Clock>> = Mutex::new(BTreeMap::new());
        let ClockSpec { step, phase, ref open_slots, .. } = spec;
        if phase >= step {
            return Err(format!("the step of {step} seconds must exceed the phase of {phase}"));
        }
        let bounds = open_slots.iter().flat_map(|&(start, end)| [start, end].map(i64::from));
        let end_of_week = SECONDS_PER_WEEK / i64::from(step);
        if !bounds.chain([end_of_week + 1]).is_sorted_by(|a, b| a < b)
            || (!open_slots.is_empty() && SECONDS_PER_WEEK % i64::from(step) != 0)
        {
            return Err(format!("the open slots {open_slots:?} must increase within one week"));
        }
        let zone = spec.zone.as_deref().map_or(Ok(TimeZone::UTC), parse_time_zone)?;
        let open_slot_count = open_slots.iter().map(|(start, end)| i64::from(end - start)).sum();
        let slots = Stride::new(step, phase.into());
        let mut clocks = CLOCKS.lock().unwrap_or_else(PoisonError::into_inner);
        Ok(*clocks.entry(spec.clone()).or_insert_with(|| {
            Self(Box::leak(Box::new(ResolvedClock { spec, slots, zone, open_slot_count })))
        }))
    }
}

impl Clock {
    /// Returns the definition.
    pub fn get_spec(self) -> &'static ClockSpec {
        &self.0.spec
    }

    /// Returns the time zone, which is UTC for timestamps without a zone.
    pub fn get_zone(self) -> &'static TimeZone {
        &self.0.zone
    }

    /// Returns the number of periods in a week.
    pub fn count_periods_per_week(self) -> f64 {
        match self.0.open_slot_count {
            0 => SECONDS_PER_WEEK as f64 / f64::from(self.0.spec.step),
            count => count as f64,
        }
    }

    /// Returns the number of periods in an open day, if it is the same whole number on each.
    pub fn count_periods_per_day(self) -> Option<usize> {
        let step = self.0.spec.step;
        let slots_per_day = SECONDS_PER_DAY as u32 / step;
        if i64::from(slots_per_day * step) != SECONDS_PER_DAY {
            return None;
        }
        let count_open_slots = |day: u32| {
            self.count_open_slots_before(((day + 1) * slots_per_day).into())
                - self.count_open_slots_before((day * slots_per_day).into())
        };
        if self.0.open_slot_count == 0 {
            return Some(slots_per_day as usize);
        }
        let mut counts = (0..7).map(count_open_slots).filter(|&count| count > 0);
        let first = counts.next()?;
        counts.all(|count| count == first).then_some(first as usize)
    }

    /// Returns the index of the latest period that starts at or before the Unix time `second`.
    pub(crate) fn get_index(self, second: i64) -> i64 {
        match self.0.spec.is_civil {
            true => self.get_index_on_axis(second + get_offset_seconds(&self.0.zone, second)),
            false => self.get_index_on_axis(second),
        }
    }

    /// Returns the index of the latest period that starts at or before the civil `time`. A time
    /// that occurs twice is its first occurrence.
    pub(crate) fn get_index_of_local_time(self, time: DateTime) -> i64 {
        self.get_index_of_civil_second(get_civil_second(time))
    }

    /// Returns the same index for a civil time in seconds from the start of 1970.
    pub(crate) fn get_index_of_civil_second(self, second: i64) -> i64 {
        match self.0.spec.is_civil {
            true => self.get_index_on_axis(second),
            false => self.get_index_on_axis(get_unix_second(&self.0.zone, get_civil_time(second))),
        }
    }

    /// Describes the zone and the opening hours, if there are any, for users.
    pub(crate) fn describe_zone_and_hours(self) -> Vec<String> {
        let zone = self.0.spec.zone.as_ref().map(|zone| format!("time zone {zone}"));
        let hours = (self.0.open_slot_count * i64::from(self.0.spec.step)) as f64 / 3600.0;
        let hours =
            (hours > 0.0).then(|| format!("open {} hours a week", (hours * 10.0).round() / 10.0));
        zone.into_iter().chain(hours).collect()
    }

    /// Returns the Unix time at which the period at `index` starts.
    pub(crate) fn get_start_second(self, index: i64) -> i64 {
        let second = self.get_start_on_axis(index);
        match self.0.spec.is_civil {
            true => get_unix_second(&self.0.zone, get_civil_time(second)),
            false => second,
        }
    }

    /// Returns the civil time at which the period at `index` starts.
    pub(crate) fn get_local_time(self, index: i64) -> DateTime {
        let second = self.get_start_on_axis(index);
        match self.0.spec.is_civil {
            true => get_civil_time(second),
            false => get_civil_time(second + get_offset_seconds(&self.0.zone, second)),
        }
    }

    /// Returns the seconds from the epoch of the slots to `second`, which counts from 1970.
    pub(crate) fn count_seconds_since_epoch(second: i64) -> i64 {
        second - EPOCH_SECOND
    }

    /// `second` counts civil seconds if the slots do, and otherwise elapsed ones.
    fn get_index_on_axis(self, second: i64) -> i64 {
        let slot = self.0.slots.get_index(Self::count_seconds_since_epoch(second));
        if self.0.open_slot_count == 0 {
            return slot;
        }
        let slots_per_week = SECONDS_PER_WEEK / i64::from(self.0.spec.step);
        let open_count = self.count_open_slots_before(slot.rem_euclid(slots_per_week) + 1);
        slot.div_euclid(slots_per_week) * self.0.open_slot_count + open_count - 1
    }

    fn get_start_on_axis(self, index: i64) -> i64 {
        let ResolvedClock { ref spec, slots, open_slot_count, .. } = *self.0;
        let mut slot = index;
        if open_slot_count > 0 {
            let mut rank = index.rem_euclid(open_slot_count);
            slot = index.div_euclid(open_slot_count) * (SECONDS_PER_WEEK / i64::from(spec.step));
            for &(start, end) in &spec.open_slots {
                if (0..i64::from(end - start)).contains(&rank) {
                    slot += i64::from(start) + rank;
                }
                rank -= i64::from(end - start);
            }
        }
        let (min, max) = (Timestamp::MIN.as_second(), Timestamp::MAX.as_second());
        slots.get_start(slot).saturating_add(EPOCH_SECOND).clamp(min, max)
    }

    fn count_open_slots_before(self, slot_of_week: i64) -> i64 {
        let count = |&(start, end): &(u32, u32)| {
            slot_of_week.clamp(start.into(), end.into()) - i64::from(start)
        };
        self.0.spec.open_slots.iter().map(count).sum()
    }
}

/// Parses an IANA name such as `Europe/Berlin`, or a fixed offset such as `+05:30`.
pub(crate) fn parse_time_zone(name: &str) -> Result<TimeZone, String> {
    DateTimeParser::new().parse_time_zone(name).map_err(|_| {
        format!("unknown time zone `{name}`; expected a name like Europe/Berlin, UTC or +05:30")
    })
}

/// Names the zone that is always `seconds` ahead of UTC, to the minute.
pub(crate) fn format_offset(seconds: i32) -> String {
    let (sign, minutes) = (if seconds < 0 { '-' } else { '+' }, seconds.abs() / 60);
    match minutes {
        0 => "UTC".into(),
        _ => format!("{sign}{:02}:{:02}", minutes / 60, minutes % 60),
    }
}

/// Returns the seconds from the start of 1970 to `time`, counting 86,400 for every day.
fn get_civil_second(time: DateTime) -> i64 {
    time.duration_since(UNIX_EPOCH).as_secs()
}

/// Inverts [`get_civil_second`], clamped to the range of dates.
pub(crate) fn get_civil_time(second: i64) -> DateTime {
    UNIX_EPOCH.saturating_add(SignedDuration::from_secs(second))
}

/// Returns the Unix time `second`, clamped to the range of timestamps.
pub(crate) fn get_timestamp(second: i64) -> Timestamp {
    let bound = if second < 0 { Timestamp::MIN } else { Timestamp::MAX };
    Timestamp::from_second(second).unwrap_or(bound)
}

/// Returns the offset of `zone` from UTC at the Unix time `second`.
pub(crate) fn get_offset_seconds(zone: &TimeZone, second: i64) -> i64 {
    zone.to_offset(get_timestamp(second)).seconds().into()
}

/// Returns the Unix time of the civil `time`. A time that a clock change repeats or skips takes
/// the offset from before the change.
pub(crate) fn get_unix_second(zone: &TimeZone, time: DateTime) -> i64 {
    zone.to_timestamp(time).map_or(get_civil_second(time), Timestamp::as_second)
}
