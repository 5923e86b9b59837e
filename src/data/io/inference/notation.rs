//! Recognises the notations of time that only a whole column reveals, such as `2020.25` or `20201`.

use itertools::Itertools;
use jiff::civil::{Date, date};
use jiff::{SignedDuration, ToSpan};

use super::intervals::Intervals;
use super::problem::DateProblem;
use crate::data::Frequency;
use crate::data::calendar::{SECONDS_PER_DAY, get_civil_time};
use crate::data::io::frequency_setting::FrequencySetting;
use crate::data::io::parsing::dates::{
    DEFAULT_LAST_YEAR, FirstField, ParsedDate, parse_integer_time, split_decimal_year,
};
use crate::data::io::parsing::times::TimeOfDay;

/// The serial numbers that a spreadsheet gives to the days from 1954 to 2064.
const SERIAL_NUMBERS: std::ops::Range<i64> = 20_000..60_000;
const SERIAL_EPOCH: Date = date(1899, 12, 30);
/// Decimal years are converted to integers in units of this fraction of a year.
const TICKS_PER_YEAR: f64 = 1e6;

/// The meaning of a column's texts.
pub(super) enum Notation {
    Dates(Vec<ParsedDate>),
    Integers(Vec<i64>),
    /// Each text must be a date by itself, given the order of its fields.
    Text,
}

pub(super) fn detect_notation(
    texts: &[&str],
    setting: Option<FrequencySetting>,
) -> Result<Notation, DateProblem> {
    let integers: Result<Vec<_>, _> =
        texts.iter().enumerate().map(|(index, it)| parse_integer_time(it).ok_or(index)).collect();
    match (integers, setting) {
        (Ok(integers), Some(FrequencySetting::Integer)) => Ok(Notation::Integers(integers)),
        (Err(index), Some(FrequencySetting::Integer)) => Err(DateProblem::new(
            index,
            "is not an integer, and the time is an integer",
            "correct it, or the `frequency` setting",
        )),
        (Ok(integers), _) => interpret_integers(integers, setting.is_some()),
        (Err(_), _) => {
            let dates = parse_bare_quarters(texts, setting)
                .or_else(|| parse_fiscal_years(texts))
                .or_else(|| parse_decimal_years(texts));
            Ok(dates.map_or(Notation::Text, Notation::Dates))
        }
    }
}

/// Parses `texts` in one order of fields. The error is the index of the first invalid date.
///
/// Two-digit years take the centuries that make their span shortest.
pub(super) fn parse_texts(texts: &[&str], order: FirstField) -> Result<Vec<ParsedDate>, usize> {
    let parse_up_to = |last_year| -> Result<Vec<_>, usize> {
        let parse_text = |(index, text): (usize, &&str)| {
            ParsedDate::parse_in_order(text, order, last_year).ok_or(index)
        };
        texts.iter().enumerate().map(parse_text).collect()
    };
    let dates = parse_up_to(DEFAULT_LAST_YEAR)?;
    let short_years = dates.iter().filter(|it| it.has_short_year).map(|it| it.first_day.year());
    let years = short_years.sorted_unstable().dedup().collect_vec();
    let Some(&first_year) = years.first() else { return Ok(dates) };
    let neighbours = years.iter().copied().chain([first_year + 100]).tuple_windows();
    match neighbours.max_by_key(|(year, next_year)| next_year - year) {
        Some((last_year, _)) if years.last() != Some(&last_year) => parse_up_to(last_year),
        _ => Ok(dates),
    }
}

/// Rejects `01-Jan`, `02-Jan`, … `01-Feb`, whose numbers are days rather than two-digit years.
pub(super) fn check_years(dates: &[ParsedDate]) -> Result<(), DateProblem> {
    let may_be_day = |date: &ParsedDate| {
        date.has_short_year
            && date.resolution == Frequency::Monthly
            && (1..=31).contains(&(date.first_day.year() % 100))
    };
    let month_count = dates.iter().map(|date| date.first_day.month()).dedup().count();
    match dates.iter().all(may_be_day) && (2..dates.len() / 2).contains(&month_count) {
        true => Err(DateProblem::new(0, "has no year", "write dates as YYYY-MM-DD")),
        false => Ok(()),
    }
}

/// Parses quarters if all texts have the form `2020:3`, with a suffix from 1 to 4.
fn parse_bare_quarters(
    texts: &[&str],
    setting: Option<FrequencySetting>,
) -> Option<Vec<ParsedDate>> {
    let quarters: Vec<_> =
        texts.iter().map(|text| ParsedDate::parse_bare_quarter(text)).collect::<Option<_>>()?;
    let is_quarterly = match setting {
        Some(setting) => setting == FrequencySetting::Quarterly,
        None => {
            !quarters.iter().map(|quarter| quarter.first_day.year()).all_equal()
                && quarters.iter().any(|quarter| quarter.first_day.month() > 1)
        }
    };
    is_quarterly.then_some(quarters)
}

fn parse_fiscal_years(texts: &[&str]) -> Option<Vec<ParsedDate>> {
    let years = texts.iter().map(|text| ParsedDate::parse_fiscal_year(text));
    years.collect::<Option<Vec<_>>>().filter(|years| years.len() > 1)
}

/// Parses `2015.083`, and the `1871.01` to `1871.12` of Shiller's data, in which October is `1871.1`.
fn parse_decimal_years(texts: &[&str]) -> Option<Vec<ParsedDate>> {
    let parts: Vec<_> = texts.iter().map(|text| split_decimal_year(text)).collect::<Option<_>>()?;
    let has_two_digit_months = parts.iter().any(|(_, digits)| digits.starts_with('0'));
    let parse_month = |&(year, digits): &(i16, &str)| match digits {
        "1" if has_two_digit_months => ParsedDate::from_year_part(year, 10, 12),
        _ if digits.len() <= 2 => ParsedDate::from_year_part(year, digits.parse().ok()?, 12),
        _ => None,
    };
    if let Some(months) = parts.iter().map(parse_month).collect() {
        return Some(months);
    }
    let convert_to_ticks = |(year, digits): &(i16, &str)| {
        let time: f64 = format!("{year}.{digits}").parse().ok()?;
        Some((time * TICKS_PER_YEAR).round() as i64)
    };
    let ticks: Vec<_> = parts.iter().map(convert_to_ticks).collect::<Option<_>>()?;
    let step = Intervals::new(ticks.iter().copied()).get_quantile(0.5)? as f64;
    let count_per_year = TICKS_PER_YEAR / step;
    let is_near = |count: f64| (count_per_year / count - 1.0).abs() < 0.1;
    if let Some(part_count) = [1, 2, 4, 12].into_iter().find(|&count| is_near(count.into())) {
        let parse_part = |&tick: &i64| {
            // The margin covers rounded digits, and leaves the middle of a period in that period.
            let index = (tick as f64 / TICKS_PER_YEAR * f64::from(part_count) + 0.2) as i32;
            let (year, part) = (index / i32::from(part_count), index % i32::from(part_count));
            ParsedDate::from_year_part(year as i16, part as i8 + 1, part_count)
        };
        return ticks.iter().map(parse_part).collect();
    }
    let days_per_step = [1, 7].into_iter().find(|&days| is_near(365.25 / f64::from(days)))?;
    count_days_from_first(&ticks, step, days_per_step)
}

/// Dates the earliest of `ticks`, and each later one by its steps from the one before. Converting
/// each separately would repeat or skip dates, because R's years have 52 weeks or 365 days.
fn count_days_from_first(ticks: &[i64], step: f64, days_per_step: i32) -> Option<Vec<ParsedDate>> {
    let mut previous_tick = *ticks.iter().min()?;
    let years = previous_tick as f64 / TICKS_PER_YEAR;
    let day_of_year = (years.fract() * 365.0 + 0.25) as i16 % 365 + 1;
    let mut day = ParsedDate::from_day_of_year(years as i16, day_of_year)?.first_day;
    let mut dates = vec![ParsedDate::new(day, Frequency::Daily); ticks.len()];
    for index in (0..ticks.len()).sorted_by_key(|&index| ticks[index]) {
        let step_count = ((ticks[index] - previous_tick) as f64 / step).round() as i64;
        let duration = SignedDuration::from_hours(24 * step_count * i64::from(days_per_step));
        (day, previous_tick) = (day.checked_add(duration).ok()?, ticks[index]);
        dates[index].first_day = day;
    }
    Some(dates)
}

/// Reads `integers` as dates if they all have one of the forms of a date.
fn interpret_integers(integers: Vec<i64>, must_be_dates: bool) -> Result<Notation, DateProblem> {
    let parse_all = |parse: fn(i64) -> Option<ParsedDate>| -> Option<Vec<_>> {
        integers.iter().map(|&integer| parse(integer)).collect()
    };
    let is_mostly = |test: fn(i64) -> bool| {
        2 * integers.iter().filter(|&&integer| test(integer)).count() > integers.len()
    };
    // One or two suffixes above 12 can be annual averages or mistyped months.
    let has_weeks = || {
        let suffixes = integers.iter().map(|integer| integer % 100);
        is_mostly(|it| it % 100 > 12) || suffixes.filter(|&it| it > 12).unique().count() > 2
    };
    let dates = parse_all(parse_date_digits)
        .or_else(|| parse_all(parse_quarter_digits))
        .or_else(|| parse_all(parse_week_digits).filter(|_| has_weeks()))
        .or_else(|| parse_all(parse_day_of_year_digits))
        .or_else(|| parse_all(parse_unix_time));
    if let Some(dates) = dates {
        return Ok(Notation::Dates(dates));
    }
    if integers.iter().all(|integer| SERIAL_NUMBERS.contains(integer)) {
        let parse_serial = |&serial: &i64| {
            ParsedDate::new(SERIAL_EPOCH.saturating_add(serial.days()), Frequency::Daily)
        };
        return match must_be_dates {
            true => Ok(Notation::Dates(integers.iter().map(parse_serial).collect())),
            false => Err(DateProblem::new(
                0,
                "looks like a spreadsheet's serial number, not a date",
                "format the column as dates, and save the file again; or set `frequency` under \
                 [data] to that of the dates, or to integer if these are not dates",
            )),
        };
    }
    // One mistyped date must not turn a column of dates into integer time.
    let has_dates = is_mostly(|it| it > 9999 && parse_date_digits(it).is_some());
    Ok(if must_be_dates || has_dates { Notation::Text } else { Notation::Integers(integers) })
}

/// Splits `integer` into a plausible year and the `digit_count` digits that follow it.
fn split_year(integer: i64, digit_count: u32) -> Option<(i16, i64)> {
    let scale = 10_i64.pow(digit_count);
    (1000..3000).contains(&(integer / scale)).then(|| ((integer / scale) as i16, integer % scale))
}

/// Parses a year, followed by two digits each for none or more of month, day, hour, minute and second.
fn parse_date_digits(integer: i64) -> Option<ParsedDate> {
    let field_count = (0..=5).find(|count| split_year(integer, 2 * count).is_some())?;
    let (year, digits) = split_year(integer, 2 * field_count)?;
    let digits = digits * 100_i64.pow(5 - field_count);
    let [month, day, hour, minute, second] =
        [4, 3, 2, 1, 0].map(|power| (digits / 100_i64.pow(power) % 100) as i8);
    match field_count {
        0 => ParsedDate::from_year_part(year, 1, 1),
        1 => ParsedDate::from_year_part(year, month, 12),
        2 => Some(ParsedDate::new(Date::new(year, month, day).ok()?, Frequency::Daily)),
        _ => {
            let second_of_day = 3600 * i32::from(hour) + 60 * i32::from(minute) + i32::from(second);
            let time = Some(TimeOfDay { second: second_of_day, offset: None });
            let date = ParsedDate::new(Date::new(year, month, day).ok()?, Frequency::Daily);
            // An earlier year is the start of a Unix time.
            (year >= 1900 && hour <= 24 && minute < 60 && second < 60)
                .then_some(ParsedDate { time, ..date })
        }
    }
}

fn parse_quarter_digits(integer: i64) -> Option<ParsedDate> {
    let (year, quarter) = split_year(integer, 1)?;
    ParsedDate::from_year_part(year, quarter as i8, 4)
}

fn parse_week_digits(integer: i64) -> Option<ParsedDate> {
    let (year, week) = split_year(integer, 2)?;
    ParsedDate::from_iso_week(year, week as i8)
}

fn parse_day_of_year_digits(integer: i64) -> Option<ParsedDate> {
    let (year, day) = split_year(integer, 3)?;
    ParsedDate::from_day_of_year(year, day as i16)
}

/// Parses the seconds, milliseconds, microseconds or nanoseconds of a time from 1973 to 2100.
fn parse_unix_time(integer: i64) -> Option<ParsedDate> {
    let mut seconds = (0..4).map(|power| integer / 1000_i64.pow(power));
    let second = seconds.find(|second| (100_000_000..4_102_444_800).contains(second))?;
    let time = Some(TimeOfDay { second: (second % SECONDS_PER_DAY) as i32, offset: Some(0) });
    Some(ParsedDate { time, ..ParsedDate::new(get_civil_time(second).date(), Frequency::Daily) })
}
