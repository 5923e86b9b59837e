//! Corrects the parsed dates whose meaning depends on the other dates of their table.

use std::borrow::Cow;

use itertools::Itertools;

use super::cycles::{convert_fiscal_years, convert_overnight_times};
use super::date_mapping::CalendarRequest;
use super::intervals::find_mode;
use super::problem::DateProblem;
use crate::data::calendar::{SECONDS_PER_DAY, get_civil_time, get_unix_second, parse_time_zone};
use crate::data::io::layout::{DateConventions, TimeConvention, YearConvention};
use crate::data::io::parsing::dates::ParsedDate;
use crate::data::io::parsing::times::TimeOfDay;

/// Returns the corrected `dates`, and phrases that describe the corrections to the user.
pub(super) fn correct_dates<'a>(
    dates: &'a [ParsedDate],
    conventions: DateConventions,
    request: CalendarRequest<'_>,
    zone_name: Option<&str>,
) -> Result<(Cow<'a, [ParsedDate]>, Vec<String>), DateProblem> {
    let (mut dates, mut notes) = (Cow::Borrowed(dates), Vec::new());
    if has_time_ranges(&dates) {
        let times = dates.to_mut().iter_mut().filter_map(|date| date.time.as_mut());
        times.for_each(|time| time.offset = None);
    }
    let CalendarRequest::Infer { sampled_series, .. } = request else { return Ok((dates, notes)) };
    if conventions.year != YearConvention::Calendar
        && let Some(converted) = convert_fiscal_years(&dates, sampled_series)
    {
        dates = converted.into();
        notes.push("fiscal years read as starting in the first year that they name".into());
    } else if conventions.year == YearConvention::Fiscal {
        return Err(DateProblem::new(
            0,
            "is a month of a fiscal year whose first month the row order does not show",
            "sort the rows by time, or write the calendar year of each month",
        ));
    }
    if let Some(converted) = convert_overnight_times(&dates, sampled_series) {
        dates = converted.into();
        notes.push("times from midnight at the end of a date's rows read as the next day".into());
    }
    let is_extra_hour =
        |date: &ParsedDate| date.time.is_some_and(|it| i64::from(it.second) >= SECONDS_PER_DAY);
    match (conventions.time, zone_name, dates.iter().position(is_extra_hour)) {
        (TimeConvention::Clock, ..)
        | (TimeConvention::NumberedHours, _, None)
        | (_, None, None) => {}
        (_, None, Some(index)) => {
            let help = "if the clocks change on that day, set `time_zone` under [data]";
            return Err(DateProblem::new(index, "is in the 25th hour of its day", help));
        }
        (_, Some(name), _) => set_midnight_offsets(dates.to_mut(), name)?,
    }
    Ok((dates, notes))
}

/// Whether the times are ranges such as `08:00-09:00`, whose ends were parsed as offsets. Unlike an
/// offset, the end of a range moves with its start.
fn has_time_ranges(dates: &[ParsedDate]) -> bool {
    let get_end = |date: &ParsedDate| date.get_offset().filter(|&it| it <= 0).map(|it| -it);
    if !dates.iter().all(|date| get_end(date).is_some())
        || dates.iter().map(get_end).dedup().nth(1).is_none()
    {
        return false;
    }
    // The parsed end lacks its `PM`, so lengths are compared modulo half a day.
    let get_length = |date: &ParsedDate| {
        Some(i64::from(get_end(date)? - date.time?.second).rem_euclid(SECONDS_PER_DAY / 2))
    };
    find_mode(dates.iter().filter_map(get_length)).is_some_and(|(count, length)| {
        let typical = dates.iter().filter(|date| get_length(date) == Some(length));
        2 * count > dates.len() && !typical.map(get_end).all_equal()
    })
}

/// Gives each time the offset that the zone `zone_name` has at the start of its day, so that it
/// measures the time elapsed since midnight.
fn set_midnight_offsets(dates: &mut [ParsedDate], zone_name: &str) -> Result<(), DateProblem> {
    let zone = parse_time_zone(zone_name)
        .map_err(|help| DateProblem::new(0, "has an unknown time zone", help))?;
    for date in dates {
        let midnight = ParsedDate { time: None, ..*date }.get_civil_second();
        let offset = Some((midnight - get_unix_second(&zone, get_civil_time(midnight))) as i32);
        date.time = date.time.map(|time| TimeOfDay { offset, ..time });
    }
    Ok(())
}
