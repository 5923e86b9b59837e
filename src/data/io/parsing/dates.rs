//! Parses one date or timestamp in its common notations.

use jiff::civil::{Date, ISOWeekDate, Weekday};

pub(crate) use super::date_tokens::parse_month_name;
use super::date_tokens::{DateToken, DateTokens, DateUnit};
use super::times::{TimeOfDay, split_time};
use crate::data::calendar::SECONDS_PER_DAY;
use crate::data::{Frequency, Stride, get_epoch_day};
use crate::{Error, Result};

/// A two-digit year is at most this one, unless the other dates of its column imply otherwise.
pub(crate) const DEFAULT_LAST_YEAR: i16 = 2050;

/// A year, half-year, quarter, month, week or day, or a time on a day.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct ParsedDate {
    pub(crate) first_day: Date,
    /// The frequency whose periods have the length of this date. It is daily if there is a time.
    pub(crate) resolution: Frequency,
    pub(crate) time: Option<TimeOfDay>,
    /// Whether the year is written with two digits.
    pub(crate) has_short_year: bool,
}

/// The field that starts a date such as `01/02/03`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum FirstField {
    Month,
    Day,
    Year,
}

impl ParsedDate {
    pub(crate) fn new(first_day: Date, resolution: Frequency) -> Self {
        Self { first_day, resolution, time: None, has_short_year: false }
    }

    /// Creates the part at `index`, from 1, of a `year` that has 1, 2, 4 or 12 parts.
    pub(crate) fn from_year_part(year: i16, index: i8, part_count: i8) -> Option<Self> {
        let resolution = match part_count {
            1 => Frequency::Annual,
            2 => Frequency::Months(Stride::new(6, 0)),
            4 => Frequency::Quarterly,
            _ => Frequency::Monthly,
        };
        let month = (1..=part_count).contains(&index).then(|| (index - 1) * (12 / part_count) + 1);
        Some(Self::new(Date::new(year, month?, 1).ok()?, resolution))
    }

    pub(crate) fn from_iso_week(year: i16, week: i8) -> Option<Self> {
        let monday = ISOWeekDate::new(year, week, Weekday::Monday).ok()?.date();
        Some(Self::new(monday, Frequency::Weekly(0)))
    }

    pub(crate) fn from_day_of_year(year: i16, day: i16) -> Option<Self> {
        let day = Date::new(year, 1, 1).ok()?.with().day_of_year(day).build().ok()?;
        Some(Self::new(day, Frequency::Daily))
    }

    /// Parses `text`. `day_first` applies only to dates like `01/02/2024`.
    pub(crate) fn parse(text: &str, day_first: bool) -> Option<Self> {
        let order = if day_first { FirstField::Day } else { FirstField::Month };
        Self::parse_in_order(text, order, DEFAULT_LAST_YEAR)
    }

    /// Parses `text`. A two-digit year is the latest such year up to `last_year`.
    pub(crate) fn parse_in_order(text: &str, order: FirstField, last_year: i16) -> Option<Self> {
        let (text, time) = split_time(text)?;
        if let Some(day) = parse_iso_date(text) {
            return Some(Self { time, ..Self::new(day, Frequency::Daily) });
        }
        let mut tokens = DateTokens::parse(text)?;
        let year_index = find_short_year(&tokens, order);
        if let Some(index) = year_index {
            tokens.expand_year(index, last_year)?;
        }
        let date = match tokens.as_slice() {
            [DateToken::Unit(DateUnit::FiscalYear), tokens @ ..] => match *tokens {
                [DateToken::Year(year), next] if is_next_year(year, next) => {
                    Self::from_year_part(year, 1, 1)
                }
                _ => Self::from_tokens(tokens, order),
            },
            tokens => Self::from_tokens(tokens, order),
        };
        let date = date.filter(|date| time.is_none() || date.resolution == Frequency::Daily)?;
        Some(Self { time, has_short_year: year_index.is_some(), ..date })
    }

    fn from_tokens(tokens: &[DateToken], order: FirstField) -> Option<Self> {
        use DateToken::{DayOfYear, Month, RomanQuarter, SmallNumber as Number, Unit, Year};
        let make_day = |year, month, day| {
            Date::new(year, month, day).ok().map(|day| Self::new(day, Frequency::Daily))
        };
        match *tokens {
            [Year(year)] => Self::from_year_part(year, 1, 1),
            [Year(year), next @ (Year(_) | Number(13.. | 0))] if is_next_year(year, next) => {
                Self::from_year_part(year, 1, 1)
            }
            [Year(year), next, Unit(DateUnit::Quarter), Number(quarter)]
                if is_next_year(year, next) =>
            {
                Self::from_year_part(year, quarter, 4)
            }
            [Year(year), Unit(unit), Number(index)]
            | [Year(year), Number(index), Unit(unit)]
            | [Unit(unit), Number(index), Year(year)]
            | [Number(index), Unit(unit), Year(year)] => match unit {
                DateUnit::Half => Self::from_year_part(year, index, 2),
                DateUnit::Quarter => Self::from_year_part(year, index, 4),
                DateUnit::Month => Self::from_year_part(year, index, 12),
                DateUnit::Week => Self::from_iso_week(year, index),
                DateUnit::Day | DateUnit::FiscalYear => None,
            },
            [Year(year), RomanQuarter(quarter)] | [RomanQuarter(quarter), Year(year)] => {
                Self::from_year_part(year, quarter, 4)
            }
            [Year(year), Number(month) | Month(month)]
            | [Number(month) | Month(month), Year(year)] => Self::from_year_part(year, month, 12),
            [Year(year), DayOfYear(day)] | [Year(year), Unit(DateUnit::Day), DayOfYear(day)] => {
                Self::from_day_of_year(year, day)
            }
            [Year(year), Unit(DateUnit::Week), Number(week), Number(weekday)] => {
                let weekday = Weekday::from_monday_one_offset(weekday).ok()?;
                Some(Self::new(
                    ISOWeekDate::new(year, week, weekday).ok()?.date(),
                    Frequency::Daily,
                ))
            }
            [Number(day), Number(month), Year(year)] if order == FirstField::Day => {
                make_day(year, month, day)
            }
            [Number(_), Number(_), Year(_)] if order == FirstField::Year => None,
            [Year(year), Number(month) | Month(month), Number(day)]
            | [
                Year(year),
                Unit(DateUnit::Month),
                Number(month),
                Unit(DateUnit::Day),
                Number(day),
            ]
            | [Number(day), Month(month), Year(year)]
            | [Number(month) | Month(month), Number(day), Year(year)] => make_day(year, month, day),
            _ => None,
        }
    }

    /// Parses a date such as `2020:3` or `2020.3` as a quarter instead of a month.
    pub(crate) fn parse_bare_quarter(text: &str) -> Option<Self> {
        match *text.as_bytes() {
            [_, _, _, _, b':' | b'.' | b'-' | b'/' | b' ' | b'_', b'1'..=b'4'] => {
                Self::parse(&format!("{}Q{}", &text[..4], &text[5..]), false)
            }
            _ => None,
        }
    }

    /// Parses a date such as `2011-12` or `2011/12` as a fiscal year instead of a month. A fiscal
    /// year is dated by the year in which it starts.
    pub(crate) fn parse_fiscal_year(text: &str) -> Option<Self> {
        match *DateTokens::parse(text)?.as_slice() {
            [DateToken::Year(year), next] if is_next_year(year, next) => {
                Self::from_year_part(year, 1, 1)
            }
            _ => None,
        }
    }

    /// Parses `text`, and fails if the result depends on the order of day and month.
    pub(crate) fn parse_unambiguous(text: &str) -> Result<Self> {
        match (Self::parse(text, false), Self::parse(text, true)) {
            (Some(month_first), Some(day_first)) if month_first != day_first => {
                let (first, second) = (month_first.first_day, day_first.first_day);
                Err(Error::input(format!("`{text}` may be {first} or {second}"))
                    .with_help("write the date as YYYY-MM-DD"))
            }
            (Some(date), _) | (_, Some(date)) => Ok(date),
            (None, None) => Err(make_not_a_date_error(text)),
        }
    }

    pub(crate) fn get_last_day(self) -> Date {
        let next_period = self.resolution.get_period(self.first_day) + 1;
        let next_start = self.resolution.get_start_date(next_period);
        next_start.yesterday().unwrap_or(next_start).max(self.first_day)
    }

    /// Returns the seconds from the start of 1970 to the date and time as they are written.
    pub(crate) fn get_civil_second(self) -> i64 {
        let second = self.time.map_or(0, |time| time.second);
        i64::from(get_epoch_day(self.first_day)) * SECONDS_PER_DAY + i64::from(second)
    }

    pub(crate) fn get_offset(self) -> Option<i32> {
        self.time?.offset
    }

    /// Returns the Unix time, if the text gives an offset.
    pub(crate) fn get_unix_second(self) -> Option<i64> {
        self.get_offset().map(|offset| self.get_civil_second() - i64::from(offset))
    }
}

pub(super) fn make_not_a_date_error(text: &str) -> Error {
    Error::input(format!("`{text}` is not a date"))
        .with_help("write it like 2020, 2020Q1, 2020-03 or 2020-03-31")
}

/// Whether `text` is a date in some order of its fields. The only numbers that are dates by
/// themselves have the forms `2020`, `2020.3`, `202003` and `20200331`.
pub(crate) fn is_date(text: &str) -> bool {
    let orders = [FirstField::Month, FirstField::Day, FirstField::Year];
    let date =
        orders.iter().find_map(|&it| ParsedDate::parse_in_order(text, it, DEFAULT_LAST_YEAR));
    let is_other_number = |date: ParsedDate| {
        let is_plain = match date.resolution {
            Frequency::Annual => text.len() == 4,
            Frequency::Daily => !text.contains(['.', ',']),
            _ => true,
        };
        !is_plain && is_numeric_time(text)
    };
    date.is_some_and(|date| !is_other_number(date))
}

/// Whether `text` is a number that a column of times can hold: an integer, or a decimal year.
pub(crate) fn is_numeric_time(text: &str) -> bool {
    parse_integer_time(text).is_some() || split_decimal_year(text).is_some()
}

/// Whether `text` has the form `202113`. Only its column shows that it is a week.
pub(crate) fn is_week_number(text: &str) -> bool {
    let is_week =
        |number: u32| (1000..3000).contains(&(number / 100)) && (1..=53).contains(&(number % 100));
    text.len() == 6 && text.parse().is_ok_and(is_week)
}

/// Parses an integer, which a table of floating-point numbers writes as `17.0`.
pub(crate) fn parse_integer_time(text: &str) -> Option<i64> {
    match text.split_once('.') {
        Some((whole, zeros)) if zeros.bytes().all(|digit| digit == b'0') => whole.parse().ok(),
        _ => text.parse().ok(),
    }
}

/// Splits a number such as `2015.083` into its year and the digits of its fraction, if any.
pub(crate) fn split_decimal_year(text: &str) -> Option<(i16, &str)> {
    let (year, fraction) = text.split_once(['.', ',']).unwrap_or((text, ""));
    let year = year.parse().ok().filter(|year| (1000..3000).contains(year))?;
    fraction.bytes().all(|digit| digit.is_ascii_digit()).then_some((year, fraction))
}

/// Parses `YYYY-MM-DD` without tokens, because most long files use it.
fn parse_iso_date(text: &str) -> Option<Date> {
    let &[b'1'..=b'9', _, _, _, b'-', _, _, b'-', _, _] = text.as_bytes() else { return None };
    Date::new(text[..4].parse().ok()?, text[5..7].parse().ok()?, text[8..].parse().ok()?).ok()
}

/// Whether `next` completes the fiscal year that starts in `year`, as in `2012-13` or `2012/2013`.
fn is_next_year(year: i16, next: DateToken) -> bool {
    next == DateToken::Year(year + 1) || next == DateToken::SmallNumber(((year + 1) % 100) as i8)
}

/// Returns the index of the token that is the year, in a date without a four-digit one.
fn find_short_year(tokens: &DateTokens, order: FirstField) -> Option<usize> {
    use DateToken::{Month, SmallNumber as Number, Unit};
    use DateUnit::{FiscalYear, Half, Quarter};
    match tokens.as_slice() {
        [Number(_), Number(_), Number(_)] if order == FirstField::Year => Some(0),
        [Number(_), Unit(Quarter | Half), Number(_)] if tokens.has_two_digits(0) => Some(0),
        [Number(_), Month(_)] => Some(0),
        [Month(_), Number(_)] | [Unit(FiscalYear), Number(_), ..] => Some(1),
        [Number(_), Number(_) | Month(_) | Unit(Quarter | Half), Number(_)]
        | [Month(_) | Unit(Quarter | Half), Number(_), Number(_)] => Some(2),
        _ => None,
    }
}
