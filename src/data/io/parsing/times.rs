//! Parses the time of day, and the offset from UTC, that can follow a date.

/// The shortest date that a time can follow.
const MIN_DATE_BYTES: usize = "1/1/20".len();

/// A time of day as it is written.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct TimeOfDay {
    /// The seconds since midnight, rounded. `24:00` is 86,400.
    pub(crate) second: i32,
    /// The seconds by which the time is ahead of UTC, if the text gives them.
    pub(crate) offset: Option<i32>,
}

/// Splits `text` into its date and its time, if it has one. Returns `None` for an invalid time.
pub(super) fn split_time(text: &str) -> Option<(&str, Option<TimeOfDay>)> {
    let before_colon = text.find(':').and_then(|colon| text[..colon].rfind([' ', 'T', '_']));
    // ISO 8601 also permits `2020-03-31T13` and `20200331T1330`.
    let is_designator = |&index: &usize| {
        matches!(text.as_bytes().get(index - 1..index + 2), Some([b'0'..=b'9', b'T', b'0'..=b'9']))
    };
    let separator = [8, 10].into_iter().find(is_designator).or(before_colon);
    match separator.filter(|&index| index >= MIN_DATE_BYTES) {
        Some(index) => Some((&text[..index], Some(parse_time(&text[index + 1..])?))),
        None => Some((text, None)),
    }
}

/// Returns the zone that RFC 9557 appends in brackets, as in `…T00:00+01:00[Europe/Berlin]`.
pub(crate) fn get_zone_name(text: &str) -> Option<&str> {
    Some(text.strip_suffix(']')?.rsplit_once('[')?.1)
}

fn parse_time(mut text: &str) -> Option<TimeOfDay> {
    let [mut hour, minute, mut second] = take_clock_fields(&mut text)?;
    if let Some(fraction) = text.strip_prefix(['.', ',']) {
        second += i32::from(fraction.starts_with(['5', '6', '7', '8', '9']));
        text = fraction.trim_start_matches(|c: char| c.is_ascii_digit());
    }
    // An interval, as in `00:00 - 01:00`, is dated by its start.
    let mut suffix = text
        .split_once(" - ")
        .or_else(|| text.split_once('–'))
        .map_or(text, |(start, _)| start)
        .trim();
    if let Some(half_day @ ("AM" | "PM" | "am" | "pm")) = suffix.get(..2) {
        if hour > 12 {
            return None;
        }
        hour = hour % 12 + if half_day.starts_with(['P', 'p']) { 12 } else { 0 };
        suffix = suffix[2..].trim_start();
    }
    let second_of_day = 3600 * hour + 60 * minute + second;
    let offset = parse_offset(suffix.split_once('[').map_or(suffix, |(offset, _)| offset))?;
    // A day on which the clocks go back has a 25th hour.
    (minute < 60 && second <= 60 && hour <= 24)
        .then_some(TimeOfDay { second: second_of_day, offset })
}

/// Parses `Z`, `UTC`, `+01:00` or `GMT-0500`. An abbreviation such as `CST` gives no offset, because
/// several zones use it.
fn parse_offset(text: &str) -> Option<Option<i32>> {
    let digits = text.trim_start_matches(|c: char| c.is_ascii_alphabetic());
    let sign = match digits.as_bytes().first() {
        None => return Some(["Z", "z", "UTC"].contains(&text).then_some(0)),
        Some(b'+') => 1,
        Some(b'-') => -1,
        Some(_) => return None,
    };
    let mut rest = &digits[1..];
    let [hour, minute, second] = take_clock_fields(&mut rest)?;
    // The end of the range `23:00-24:00` is parsed as an offset, until its column corrects that.
    let is_valid = (hour < 24 || [sign, hour, minute] == [-1, 24, 0])
        && minute < 60
        && !rest.starts_with(|c: char| c.is_ascii_digit());
    is_valid.then_some(Some(sign * (3600 * hour + 60 * minute + second)))
}

/// Removes an hour, and optionally a minute and a second, from the start of `text`.
fn take_clock_fields(text: &mut &str) -> Option<[i32; 3]> {
    let mut fields = [0; 3];
    for (index, field) in fields.iter_mut().enumerate() {
        let rest = text.strip_prefix(':').filter(|_| index > 0).unwrap_or(text);
        let length = rest.bytes().take(2).take_while(u8::is_ascii_digit).count();
        if length == 0 && index > 0 {
            break;
        }
        *field = rest[..length].parse().ok()?;
        *text = &rest[length..];
    }
    Some(fields)
}
