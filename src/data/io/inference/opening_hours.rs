//! Infers the slots of a week in which intraday data is recorded.

use itertools::Itertools;
use jiff::tz::TimeZone;

use super::frequency::{MIN_OPEN_COVERAGE, MIN_WEEK_COUNT, RARITY_RATIO};
use crate::data::calendar::{SECONDS_PER_DAY, get_offset_seconds, get_timestamp};
use crate::data::{Clock, ClockSpec};

/// More sessions in a week indicate irregular data rather than opening hours.
const MAX_SESSION_COUNT: usize = 28;
/// A lower share of closed slots is treated as gaps.
const MIN_CLOSED_SHARE: f64 = 0.1;
/// Opening hours may exclude at most this share of the timestamps.
pub(super) const MAX_EXCLUDED_SHARE: f64 = 0.02;
/// With fewer days, a closure is not distinguishable from a gap.
const MIN_DAY_COUNT: usize = 3;

/// Returns `clock` with the opening hours of `slots`, which are its distinct, increasing slots that
/// have data. `clock` must divide civil time, and be always open.
pub(super) fn add_opening_hours(clock: Clock, slots: &[i64]) -> Option<Clock> {
    let day_length = clock.count_periods_per_day()? as i64;
    let (week_length, (&first, &last)) = (7 * day_length, (slots.first()?, slots.last()?));
    let is_open = match last - first >= MIN_WEEK_COUNT as i64 * week_length {
        true => find_frequent_slots(slots, week_length, MIN_WEEK_COUNT)?,
        false => {
            // Too few weeks to tell the weekdays apart, except for an empty weekend.
            let hours = find_frequent_slots(slots, day_length, MIN_DAY_COUNT)?;
            let spans_weekend = first.div_euclid(week_length) < last.div_euclid(week_length);
            let skips_weekends = last - first > 4 * day_length
                && (spans_weekend || hours.contains(&false))
                && slots.iter().all(|slot| slot.rem_euclid(week_length) < 5 * day_length);
            let mut is_open = hours.repeat(if skips_weekends { 5 } else { 7 });
            is_open.resize(week_length as usize, false);
            is_open
        }
    };
    let runs = is_open.chunk_by(|a, b| a == b).scan(0, |end, run| {
        *end += run.len() as u32;
        Some(run[0].then_some((*end - run.len() as u32, *end)))
    });
    let open_slots = runs.flatten().collect_vec();
    let is_slot_open = |slot: i64| is_open[slot.rem_euclid(week_length) as usize];
    let included_count = slots.iter().filter(|&&slot| is_slot_open(slot)).count() as f64;
    if open_slots.len() > MAX_SESSION_COUNT
        || included_count < (1.0 - MAX_EXCLUDED_SHARE) * slots.len() as f64
        || list_clock_changes(clock, first, last).any(is_slot_open)
    {
        return None;
    }
    let result = Clock::try_from(ClockSpec { open_slots, ..clock.get_spec().clone() }).ok()?;
    let get_index = |slot| result.get_index_of_local_time(clock.get_local_time(slot));
    let coverage = included_count / (get_index(last) - get_index(first) + 1) as f64;
    let closed_share = 1.0 - result.count_periods_per_week() / week_length as f64;
    (coverage >= MIN_OPEN_COVERAGE && closed_share >= MIN_CLOSED_SHARE).then_some(result)
}

/// Returns whether each position in a cycle of `cycle_length` slots is more than rare, unless no
/// position has `min_count` slots.
fn find_frequent_slots(slots: &[i64], cycle_length: i64, min_count: usize) -> Option<Vec<bool>> {
    let mut counts = vec![0; cycle_length as usize];
    slots.iter().for_each(|slot| counts[slot.rem_euclid(cycle_length) as usize] += 1);
    let max_count = counts.iter().copied().max().filter(|&count| count >= min_count)?;
    Some(counts.into_iter().map(|count| RARITY_RATIO * count > max_count).collect())
}

/// Lists the slots from `first` to a year after `last` that a clock change skips or repeats
/// entirely. Civil time cannot number them.
fn list_clock_changes(clock: Clock, first: i64, last: i64) -> impl Iterator<Item = i64> {
    let zone: &'static TimeZone = clock.get_zone();
    let end = clock.get_start_second(last) + 366 * SECONDS_PER_DAY;
    let changes = zone.following(get_timestamp(clock.get_start_second(first)));
    let seconds = changes.map(|change| change.timestamp().as_second());
    seconds.take_while(move |&second| second < end).filter_map(move |second| {
        let [before, after] = [second - 1, second].map(|it| get_offset_seconds(zone, it));
        ((before - after).abs() >= i64::from(clock.get_spec().step))
            .then(|| clock.get_index_of_civil_second(second + before.min(after)))
    })
}
