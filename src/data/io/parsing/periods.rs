//! Parses the dates that users write in studies and flags.

use jiff::civil::Time;

use super::dates::{ParsedDate, make_not_a_date_error};
use crate::data::calendar::clamp_to_period;
use crate::data::{Frequency, Period};
use crate::{Error, Result};

/// Returns the first and last period of `frequency` that the date `text` covers. In monthly data
/// `2020` covers twelve periods, `2020Q1` three and `2020-03` one. A time without an offset is in
/// the zone of the calendar.
///
/// # Errors
/// If `text` is not a date, or the order of its day and month is ambiguous. For integer time, if
/// it is not an integer.
pub fn parse_period(text: &str, frequency: Frequency) -> Result<(Period, Period)> {
    if let Frequency::Integer(_) = frequency {
        let period = frequency.decode_period(text.parse().map_err(|_| {
            Error::input(format!("`{text}` is not an integer, and the data has integer time"))
        })?);
        return Ok((period, period));
    }
    let quarter =
        ParsedDate::parse_bare_quarter(text).filter(|_| frequency == Frequency::Quarterly);
    let date = quarter.map_or_else(|| ParsedDate::parse_unambiguous(text), Ok)?;
    // In data that is not annual, `2012-13` is a mistyped month.
    if ParsedDate::parse_fiscal_year(text) == Some(date) && frequency != Frequency::Annual {
        return Err(make_not_a_date_error(text));
    }
    if let (Frequency::Intraday(clock), Some(_)) = (frequency, date.time) {
        let period = clamp_to_period(match date.get_unix_second() {
            Some(second) => clock.get_index(second),
            None => clock.get_index_of_civil_second(date.get_civil_second()),
        });
        return Ok((period, period));
    }
    let first = frequency.get_period(date.first_day);
    let last = frequency.get_period_of_time(date.get_last_day().to_datetime(Time::MAX));
    // A month that starts on a Sunday does not cover the Friday before it.
    let starts_earlier = first < last && frequency.get_start_date(first) < date.first_day;
    Ok((first + Period::from(starts_earlier), last))
}
