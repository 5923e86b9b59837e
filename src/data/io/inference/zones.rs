//! Finds the time zone that explains the offsets, midnights or repeated hours of timestamps.

use std::sync::LazyLock;

use itertools::Itertools;
use jiff::civil::{Date, DateTime};
use jiff::tz::{AmbiguousOffset, TimeZone};

use crate::data::calendar::{SECONDS_PER_DAY, format_offset, get_civil_time, get_offset_seconds};
use crate::data::io::parsing::dates::ParsedDate;

/// Many zones share their rules, so these represent the others.
const PREFERRED_ZONES: [&str; 12] = [
    "Europe/Berlin",
    "Europe/London",
    "Europe/Athens",
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Halifax",
    "America/Sao_Paulo",
    "Australia/Sydney",
    "Australia/Adelaide",
    "Pacific/Auckland",
];
/// In UTC, the midnight of a zone that is ahead of it falls at or after this time of day.
const EARLIEST_EASTERN_MIDNIGHT: i32 = 10 * 3600;
const NOON: i32 = 12 * 3600;

/// Returns the first zone of a city that satisfies `predicate`.
fn find_zone(predicate: impl Fn(&TimeZone) -> bool) -> Option<&'static TimeZone> {
    static ZONES: LazyLock<Vec<TimeZone>> = LazyLock::new(|| {
        let names = jiff::tz::db().available().map(|name| name.as_str().to_owned());
        let cities = names.filter(|name| name.contains('/') && !name.starts_with("Etc/")).sorted();
        let names = PREFERRED_ZONES.map(String::from).into_iter().chain(cities);
        names.filter_map(|name| TimeZone::get(&name).ok()).collect()
    });
    ZONES.iter().find(|zone| predicate(zone))
}

/// Names the zone of `dates`, which all have offsets: their only offset, or else a zone that has
/// each of them at its time, or else UTC.
pub(super) fn name_zone_of_offsets(dates: &[ParsedDate]) -> String {
    if let Ok(offset) = dates.iter().filter_map(|date| date.get_offset()).all_equal_value() {
        return format_offset(offset);
    }
    let has_offset = |zone: &TimeZone, date: &ParsedDate| {
        let offset = date.get_unix_second().map(|second| get_offset_seconds(zone, second) as i32);
        offset == date.get_offset()
    };
    // The dates around each change of offset reject most zones without a pass over all dates.
    let changes = dates.iter().tuple_windows().filter(|(a, b)| a.get_offset() != b.get_offset());
    let changes = changes.flat_map(|(before, after)| [before, after]).take(1000).collect_vec();
    let zone =
        find_zone(|zone| changes.iter().copied().chain(dates).all(|date| has_offset(zone, date)));
    zone.and_then(TimeZone::iana_name).unwrap_or("UTC").into()
}

/// Returns a zone ahead of UTC in which each of `dates`, read as UTC, is a midnight. Such dates
/// are written a day early.
pub(super) fn find_midnight_zone(dates: &[ParsedDate]) -> Option<&'static TimeZone> {
    let times: Vec<_> = dates.iter().map(|date| date.time).collect::<Option<_>>()?;
    let is_constant = times.iter().map(|time| time.second).all_equal();
    // A constant time is a time of day if nothing marks it as UTC, and so is the customary noon.
    let is_time_of_day =
        is_constant && (times.first()?.offset.is_none() || times[0].second == NOON);
    if is_time_of_day
        || times.iter().any(|time| time.offset.is_some_and(|offset| offset != 0))
        || times.iter().all(|time| time.second < EARLIEST_EASTERN_MIDNIGHT)
    {
        return None;
    }
    let zone = find_zone(|zone| {
        dates.iter().map(|date| date.get_civil_second()).all(|second| {
            let offset = get_offset_seconds(zone, second);
            offset >= 0 && (second + offset) % SECONDS_PER_DAY == 0
        })
    })?;
    // A market's closing time can be a midnight elsewhere, where its Fridays would be Saturdays.
    let is_weekend = |day: Date| day.weekday().to_monday_one_offset() > 5;
    let mut local_days =
        dates.iter().map(|date| convert_to_zone(date.get_civil_second(), zone).date());
    let is_closing_time = is_constant
        && dates.len() >= 10
        && !dates.iter().any(|date| is_weekend(date.first_day))
        && local_days.any(is_weekend);
    (!is_closing_time).then_some(zone)
}

/// Returns the civil time in `zone` of the Unix time `second`.
pub(super) fn convert_to_zone(second: i64, zone: &TimeZone) -> DateTime {
    get_civil_time(second + get_offset_seconds(zone, second))
}

/// Returns the seconds between the two occurrences of the civil `time`, if `zone` repeats it.
pub(super) fn get_repeat_interval(zone: &TimeZone, time: DateTime) -> Option<i64> {
    match zone.to_ambiguous_timestamp(time).offset() {
        AmbiguousOffset::Fold { before, after } => {
            Some((before.seconds() - after.seconds()).into())
        }
        _ => None,
    }
}

/// Whether a clock change in any zone repeats the civil `time`.
pub(super) fn is_repeated_in_any_zone(time: DateTime) -> bool {
    find_zone(|zone| get_repeat_interval(zone, time).is_some()).is_some()
}
