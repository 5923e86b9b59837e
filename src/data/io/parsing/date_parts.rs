//! Parses the parts of a date that a table stores apart from it, such as `Q1`, `Jan` or an hour.

use std::fmt::Write;

use jiff::civil::Date;

use super::dates::{ParsedDate, parse_month_name};
use super::numbers::{parse_integer, strip_status_flag};
use crate::data::Frequency;

/// The overlapping three-month seasons of climate indices, in the order of their middle month.
const SEASON_NAMES: [&str; 12] =
    ["djf", "jfm", "fma", "mam", "amj", "mjj", "jja", "jas", "aso", "son", "ond", "ndj"];

const HOUR_PREFIXES: [&str; 4] = ["hour", "hr", "he", "h"];

/// A subdivision of a year.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum PeriodUnit {
    Week,
    Month,
    /// Three months, dated by the middle one.
    Season,
    Quarter,
    Half,
    /// An annual average among shorter periods, such as the BLS's `M13`.
    Year,
}

impl PeriodUnit {
    pub(crate) fn get_count_per_year(self) -> usize {
        match self {
            Self::Week => 52,
            Self::Month | Self::Season => 12,
            Self::Quarter => 4,
            Self::Half => 2,
            Self::Year => 1,
        }
    }
}

/// The meaning of a cell that holds part of a date. Parts are joined in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum DatePart {
    /// A whole date, or the year.
    Base,
    /// A label such as `Q1`, or the number of a period of this unit.
    Period(PeriodUnit),
    DayOfYear,
    Day,
    /// A time of day, or an hour. Hours from 1 to 24 are `one_based`.
    Time {
        one_based: bool,
    },
    Minute,
    /// The number, from 1, of an interval of `minutes` in its day.
    Interval {
        minutes: i64,
    },
}

impl DatePart {
    /// Extends `date`, which holds the coarser parts. Returns `None` if `cell` is invalid.
    pub(crate) fn append_to(self, date: &mut String, cell: &str) -> Option<()> {
        let get_year = |date: &str| parse_year_label(date).map(|year| year.to_string());
        let suffix = match self {
            Self::Base => cell.to_owned(),
            Self::Period(default_unit) => {
                *date = get_year(date)?;
                let number = parse_integer(cell).and_then(|number| u8::try_from(number).ok());
                match number.map(|it| (default_unit, it)).or_else(|| parse_period_label(cell))? {
                    (PeriodUnit::Week, week @ 1..=53) => format!("-W{week:02}"),
                    (PeriodUnit::Month | PeriodUnit::Season, month @ 1..=12) => {
                        format!("-{month:02}")
                    }
                    (PeriodUnit::Quarter, quarter @ 1..=4) => format!("-Q{quarter}"),
                    (PeriodUnit::Half, half @ 1..=2) => format!("-S{half}"),
                    (PeriodUnit::Year, _) => String::new(),
                    _ => return None,
                }
            }
            Self::DayOfYear => {
                let first_day = Date::new(parse_year(date)?, 1, 1).ok()?;
                let number = i16::try_from(parse_integer(cell)?).ok()?;
                date.clear();
                first_day.with().day_of_year(number).build().ok()?.to_string()
            }
            Self::Day => format!("-{:02}", parse_number_after(cell, &["day", "d"])?),
            Self::Time { one_based } => {
                remove_midnight(date);
                match is_time_of_day(cell) {
                    true => format!(" {cell}"),
                    false => {
                        let hour = parse_number_after(cell, &HOUR_PREFIXES)?
                            .checked_sub(one_based.into())?;
                        (hour < 24 + u8::from(one_based)).then(|| format!(" {hour:02}:00"))?
                    }
                }
            }
            Self::Minute => {
                let minute = parse_integer(cell).filter(|minute| (0..60).contains(minute))?;
                *date = date.strip_suffix(":00")?.to_owned();
                format!(":{minute:02}")
            }
            Self::Interval { minutes } => {
                remove_midnight(date);
                let number =
                    parse_integer(cell).filter(|it| (1..=25 * 60 / minutes).contains(it))?;
                let start = (number - 1) * minutes;
                format!(" {:02}:{:02}", start / 60, start % 60)
            }
        };
        date.write_str(&suffix).ok()
    }
}

fn remove_midnight(date: &mut String) {
    if let Some(day) = date.strip_suffix("00:00:00") {
        date.truncate(day.trim_end_matches([' ', 'T']).len());
    }
}

/// Parses a year, or the first year of a fiscal year such as `FY2015` or `2015-16`.
pub(crate) fn parse_year_label(cell: &str) -> Option<i16> {
    parse_year(cell).or_else(|| {
        parse_integer(cell).is_none().then_some(())?;
        let date =
            ParsedDate::parse_fiscal_year(cell).or_else(|| ParsedDate::parse(cell, false))?;
        (date.resolution == Frequency::Annual).then(|| date.first_day.year())
    })
}

pub(crate) fn parse_year(cell: &str) -> Option<i16> {
    let year = parse_integer(strip_status_flag(cell).unwrap_or(cell))?;
    (1000..3000).contains(&year).then_some(year as i16)
}

/// Parses the name of a period of any year, such as `Jan`, `M01`, `Qtr1`, `1st half` or `IV`.
pub(crate) fn parse_period_label(cell: &str) -> Option<(PeriodUnit, u8)> {
    use PeriodUnit::{Half, Month, Quarter, Season, Week, Year};
    if cell.len() > 20 {
        return None;
    }
    let parse_name = |name: &str| parse_month_name(name.trim_end_matches('.'));
    if let Some(month) = parse_name(cell).or_else(|| parse_name(strip_status_flag(cell)?)) {
        return Some((Month, month as u8));
    }
    let label = cell.to_lowercase();
    let find_in = |names: &[&str]| names.iter().position(|name| *name == label);
    if let Some(index) = find_in(&SEASON_NAMES) {
        return Some((Season, index as u8 + 1));
    } else if let Some(index) = find_in(&["i", "ii", "iii", "iv"]) {
        return Some((Quarter, index as u8 + 1));
    } else if find_in(&["annual", "year", "a01"]).is_some() {
        return Some((Year, 1));
    }
    let number: u8 = label.trim_matches(|c: char| !c.is_ascii_digit()).parse().ok()?;
    let mut words = label.split(|c: char| !c.is_alphabetic());
    let unit = match words.rfind(|word| !["", "st", "nd", "rd", "th"].contains(word))? {
        "w" | "wk" | "week" | "kw" => Week,
        "m" | "month" | "monat" => Month,
        "q" | "t" | "qtr" | "quart" | "quarter" | "quartal" | "trimestre" => Quarter,
        "h" | "s" | "half" | "halbjahr" => Half,
        _ => return None,
    };
    // The number after the last period's is the annual average, as in `M13`.
    match usize::from(number).checked_sub(unit.get_count_per_year()) {
        None | Some(0) => (number > 0).then_some((unit, number)),
        Some(1) => Some(if unit == Week { (unit, number) } else { (Year, 1) }),
        Some(_) => None,
    }
}

/// Whether `cell` starts like `13:30`.
pub(crate) fn is_time_of_day(cell: &str) -> bool {
    let Some((hour, rest)) = cell.split_once(':') else { return false };
    hour.parse::<u8>().is_ok_and(|hour| hour <= 24)
        && rest.get(..2).is_some_and(|minute| minute.parse::<u8>().is_ok_and(|it| it < 60))
}

/// Parses an hour such as `7`, `h7` or `HE07`.
pub(crate) fn parse_hour(cell: &str) -> Option<u8> {
    parse_number_after(cell, &HOUR_PREFIXES).filter(|&hour| hour <= 24)
}

/// Parses a small number that follows one of `prefixes`, or none.
pub(crate) fn parse_number_after(cell: &str, prefixes: &[&str]) -> Option<u8> {
    let (prefix, digits) = cell.split_at(cell.find(|c: char| c.is_ascii_digit())?);
    let prefix = prefix.trim_end_matches([' ', '_']);
    let is_known = prefix.is_empty() || prefixes.iter().any(|it| it.eq_ignore_ascii_case(prefix));
    u8::try_from(parse_integer(digits).filter(|_| is_known)?).ok()
}
