//! Detects years and days that start after their calendar's, such as fiscal years and gas days.
//!
//! Such a file labels January to March with the year of the previous April. Only the order of a
//! series' rows shows it: the position in the cycle wraps around while the label stays the same.

use itertools::Itertools;
use jiff::ToSpan;

use crate::data::calendar::SECONDS_PER_DAY;
use crate::data::io::parsing::dates::ParsedDate;
use crate::data::{Frequency, get_epoch_day};

const MAX_INSPECTED_SERIES: usize = 20;
const MAX_INSPECTED_DATES: usize = 20_000;
/// Fewer dates in cycles that wrap around can be in that order by chance.
const MIN_WRAPPED_DATES: usize = 9;
/// The cycles that wrap around must outnumber those that contradict them by this factor.
const MIN_AGREEMENT_RATIO: usize = 10;
/// Exceeds the length of every month, so that a position does not depend on leap years.
const POSITIONS_PER_MONTH: i64 = 32;

/// The label of a date's cycle, and its position in that cycle.
type CyclePosition = (i32, i64);

/// Returns `dates` in calendar years, if the rows show that their years are fiscal.
pub(super) fn convert_fiscal_years(
    dates: &[ParsedDate],
    sampled_series: &[Vec<u32>],
) -> Option<Vec<ParsedDate>> {
    let resolution = dates.iter().map(|date| date.resolution).all_equal_value().ok()?;
    let is_weekly = matches!(resolution, Frequency::Weekly(_));
    let get_position = |&ParsedDate { first_day: day, .. }: &ParsedDate| match is_weekly {
        true => (i32::from(day.iso_week_date().year()), i64::from(day.iso_week_date().week())),
        false => {
            let position = POSITIONS_PER_MONTH * i64::from(day.month()) + i64::from(day.day());
            (i32::from(day.year()), position)
        }
    };
    let cycle_length = if is_weekly { 52 } else { 12 * POSITIONS_PER_MONTH };
    let end = find_cycle_end(sampled_series, cycle_length, |id| get_position(&dates[id]))?;
    let convert_date = |date: &ParsedDate| match get_position(date) {
        (_, position) if position > end => Some(*date),
        (year, week) if is_weekly => ParsedDate::from_iso_week(year as i16 + 1, week as i8),
        _ => Some(ParsedDate { first_day: date.first_day.saturating_add(1.year()), ..*date }),
    };
    dates.iter().map(convert_date).collect()
}

/// Returns `dates` on calendar days, if the rows show that their days continue past midnight.
pub(super) fn convert_overnight_times(
    dates: &[ParsedDate],
    sampled_series: &[Vec<u32>],
) -> Option<Vec<ParsedDate>> {
    dates.iter().all(|date| date.time.is_some_and(|time| time.offset.is_none())).then_some(())?;
    let get_second = |date: &ParsedDate| date.time.map_or(0, |time| i64::from(time.second));
    let get_position = |id: usize| (get_epoch_day(dates[id].first_day), get_second(&dates[id]));
    let end = find_cycle_end(sampled_series, SECONDS_PER_DAY, get_position)?;
    let convert_date = |date: &ParsedDate| match get_second(date) > end {
        true => *date,
        false => ParsedDate { first_day: date.first_day.saturating_add(1.day()), ..*date },
    };
    Some(dates.iter().map(convert_date).collect())
}

/// Returns the last position of a cycle, if the cycles wrap around. `get_position` takes a date id.
fn find_cycle_end(
    sampled_series: &[Vec<u32>],
    cycle_length: i64,
    get_position: impl Fn(usize) -> CyclePosition,
) -> Option<i64> {
    let mut cycles: Vec<Vec<i64>> = Vec::new();
    for ids in sampled_series.iter().take(MAX_INSPECTED_SERIES) {
        let positions = ids.iter().take(MAX_INSPECTED_DATES).map(|&id| get_position(id as usize));
        // The sort is stable, and so keeps the row order within each cycle.
        let positions = positions.unique().sorted_by_key(|&(label, _)| label).collect_vec();
        let chunks = positions.chunk_by(|a, b| a.0 == b.0);
        cycles.extend(chunks.map(|chunk| chunk.iter().map(|it| it.1).collect_vec()));
    }
    let steps = cycles.iter().flat_map(|cycle| cycle.array_windows().map(|[a, b]| b - a));
    if steps.map(i64::signum).sum::<i64>() < 0 {
        cycles.iter_mut().for_each(|cycle| cycle.reverse());
    }
    let wrapped = cycles.iter().filter(|cycle| wraps_around(cycle, cycle_length)).collect_vec();
    let end = *wrapped.iter().filter_map(|cycle| cycle.last()).max()?;
    let is_ordered = |cycle: &&Vec<i64>| cycle.is_sorted_by_key(|&it| (it <= end, it));
    let contradiction_count = cycles.len() - cycles.iter().filter(is_ordered).count();
    (wrapped.iter().map(|cycle| cycle.len()).sum::<usize>() >= MIN_WRAPPED_DATES
        && MIN_AGREEMENT_RATIO * contradiction_count <= wrapped.len())
    .then_some(end)
}

/// Whether `positions` increase, except for one ordinary step across the end of the calendar's
/// cycle. Times that are sorted as text, with `8:00` after `17:00`, have a longer step there.
fn wraps_around(positions: &[i64], cycle_length: i64) -> bool {
    let steps = positions.array_windows().map(|[a, b]| b - a);
    let Ok(decrease) = steps.clone().filter(|&step| step < 0).exactly_one() else { return false };
    positions.last() < positions.first() && Some(decrease + cycle_length) <= steps.max()
}
