//! Formats numbers for display. A non-finite value is shown as a dash.

use itertools::Itertools;
use minijinja::{Environment, Error, Value};

use super::rows::{self, create_template_error};

/// Turns a finite number into text.
pub(super) type NumberFormat = fn(f64) -> String;

/// The formats, by their filter names in templates.
const FORMATS: [(&str, NumberFormat); 13] = [
    ("number", format_number),
    ("decimals", |value| format_fixed(value, 3)),
    ("count", format_count),
    ("percent", format_percent),
    ("fine_percent", format_fine_percent),
    ("signed", format_signed_percent),
    ("p", format_p_value),
    ("p_relation", format_p_relation),
    ("level", |share| format_brief(100.0 * share) + "%"),
    ("seconds", format_seconds),
    ("bytes", format_bytes),
    ("times", format_ratio),
    ("brief", format_brief),
];
const MIN_SHOWN_IMPROVEMENT: f64 = -10.0;
const MIN_SHOWN_P_VALUE: f64 = 0.001;
const MISSING_VALUE: &str = "–";

/// Formats with three decimals from 0.01 to 10, and otherwise with four significant digits.
pub(crate) fn format_number(value: f64) -> String {
    match value.abs() {
        size if size == 0.0 || (0.01..10.0).contains(&size) => format_fixed(value, 3),
        _ => format_significant(value, 4),
    }
}

/// Creates a format that gives four digits to the largest of `values`, and as many decimals to the rest.
pub(crate) fn create_aligned_format(values: impl Iterator<Item = f64>) -> impl Fn(f64) -> String {
    let max_magnitude = values.map(f64::abs).fold(0.0, f64::max);
    move |value| match (1e-4..1e9).contains(&max_magnitude) {
        true => format_fixed(value, (3.0 - max_magnitude.log10().floor()).max(0.0) as usize),
        false => format_number(value),
    }
}

/// Formats with six significant digits.
pub(crate) fn format_precise(value: f64) -> String {
    format_significant(value, 6)
}

/// Formats an integer with thousands separators.
pub(crate) fn format_count(value: f64) -> String {
    if value.abs() < 1e12 { format_fixed(value, 0) } else { format_significant(value, 3) }
}

/// Formats a share as a percentage with one decimal.
pub(crate) fn format_percent(share: f64) -> String {
    let text = if share.abs() < 10.0 {
        format_fixed(100.0 * share, 1)
    } else {
        format_significant(100.0 * share, 3)
    };
    if share.is_finite() { text + "%" } else { text }
}

/// Formats a share as a percentage with three significant digits.
fn format_fine_percent(share: f64) -> String {
    if share.is_finite() {
        format_significant(100.0 * share, 3) + "%"
    } else {
        MISSING_VALUE.into()
    }
}

/// Formats a change as a signed percentage.
pub(crate) fn format_signed_percent(share: f64) -> String {
    if share >= 0.0005 { format!("+{}", format_percent(share)) } else { format_percent(share) }
}

/// Formats the bounds of an improvement. A bound below `MIN_SHOWN_IMPROVEMENT` is not quoted, since
/// it only indicates that the baseline's error may be near zero.
pub(crate) fn format_improvement_range(
    [low, high]: [f64; 2],
    format_share: impl Fn(f64) -> String,
) -> String {
    let limit = format!("below {}%", format_fixed(100.0 * MIN_SHOWN_IMPROVEMENT, 0));
    if high < MIN_SHOWN_IMPROVEMENT {
        return limit;
    }
    let low = if low < MIN_SHOWN_IMPROVEMENT { limit } else { format_share(low) };
    format!("{low} to {}", format_share(high))
}

/// Formats an interval in the format `name`. A missing or zero-width interval is a dash.
fn format_range(low: &Value, high: &Value, name: &str) -> Result<String, Error> {
    if low.is_none() || low == high {
        return Ok(MISSING_VALUE.into());
    }
    Ok(match name {
        "percent" | "signed" => {
            format_improvement_range([low, high].map(rows::convert_to_number), get_format(name)?)
        }
        _ => format!("{} to {}", format_cell(low, name)?, format_cell(high, name)?),
    })
}

fn format_p_value(p: f64) -> String {
    if p < MIN_SHOWN_P_VALUE {
        format!("< {MIN_SHOWN_P_VALUE}")
    } else {
        format_fixed(p, if p < 0.01 { 3 } else { 2 })
    }
}

/// Formats a p-value to follow the letter p: `= 0.03` or `< 0.001`.
fn format_p_relation(p: f64) -> String {
    if p < MIN_SHOWN_P_VALUE { format_p_value(p) } else { format!("= {}", format_p_value(p)) }
}

/// Formats with three significant digits and no trailing zeros.
pub(super) fn format_brief(value: f64) -> String {
    let text = format_significant(value, 3);
    let has_decimals = text.contains('.') && !text.contains('e');
    if has_decimals { text.trim_end_matches('0').trim_end_matches('.').into() } else { text }
}

pub(super) fn format_seconds(seconds: f64) -> String {
    let units =
        [(3600.0, "h"), (60.0, "min"), (1.0, "s"), (1e-3, "ms"), (1e-6, "µs"), (1e-9, "ns")];
    format_in_units(seconds, &units)
}

fn format_bytes(bytes: f64) -> String {
    format_in_units(bytes, &[(1e9, "GB"), (1e6, "MB"), (1e3, "kB"), (1.0, "B")])
}

fn format_ratio(ratio: f64) -> String {
    if ratio.is_finite() { format_brief(ratio) + "×" } else { MISSING_VALUE.into() }
}

/// Formats in the largest of `units` that the rounded `value` reaches.
fn format_in_units(value: f64, units: &[(f64, &str)]) -> String {
    let reached = units.iter().find_or_last(|(size, _)| value >= 0.9995 * size);
    let unit = reached.filter(|_| value.is_finite());
    unit.map_or(MISSING_VALUE.into(), |(size, name)| {
        format!("{}\u{a0}{name}", format_brief(value / size))
    })
}

fn format_significant(value: f64, digit_count: i32) -> String {
    match value.abs() {
        0.0 => "0".into(),
        size if size.is_finite() && !(1e-4..1e9).contains(&size) => {
            format!("{value:.2e}").replace(".00e", "e").replace('-', "−")
        }
        size => format_fixed(
            value,
            (digit_count - 1).saturating_sub(size.log10().floor() as i32).max(0) as usize,
        ),
    }
}

pub(super) fn format_fixed(value: f64, decimals: usize) -> String {
    if !value.is_finite() {
        return MISSING_VALUE.into();
    }
    let text = format!("{:.decimals$}", value.abs());
    let (whole, fraction) = text.split_at(text.find('.').unwrap_or(text.len()));
    let whole = whole.as_bytes().rchunks(3).rev().map(String::from_utf8_lossy).join(",");
    let is_negative = value < 0.0 && text.bytes().any(|digit| digit > b'0');
    format!("{}{whole}{fraction}", if is_negative { "−" } else { "" })
}

pub(super) fn get_format(name: &str) -> Result<NumberFormat, Error> {
    let found = FORMATS.iter().find(|(known, _)| *known == name);
    found
        .map(|(_, format)| *format)
        .ok_or_else(|| create_template_error(format!("unknown number format `{name}`")))
}

/// Formats `cell` in the format `name`; `text` and `code` leave it unchanged.
pub(super) fn format_cell(cell: &Value, name: &str) -> Result<String, Error> {
    match name {
        _ if cell.is_undefined() => {
            Err(create_template_error(format!("undefined value for the format `{name}`")))
        }
        _ if cell.is_none() => Ok(MISSING_VALUE.into()),
        "text" | "code" => Ok(cell.to_string()),
        _ => Ok(get_format(name)?(rows::convert_to_number(cell))),
    }
}

pub(super) fn register_filters(environment: &mut Environment<'_>) {
    for (name, _) in FORMATS {
        environment.add_filter(name, move |cell: &Value| format_cell(cell, name));
    }
    environment.add_function("format_range", format_range);
    environment.add_filter("show", format_cell);
    environment.add_filter("counted", |count: f64, singular: &str, plural: Option<&str>| {
        match plural {
            _ if count == 1.0 => format!("1 {singular}"),
            Some(plural) => format!("{} {plural}", format_count(count)),
            None => format!("{} {singular}s", format_count(count)),
        }
    });
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_of_any_magnitude_keep_significant_digits() {
        let values = [1.1654, -0.0004321, 0.0, 12.345, 84096.4, 3e200, f64::NAN];
        let expected = ["1.165", "−0.0004321", "0.000", "12.35", "84,096", "3e200", "–"];
        assert_eq!(values.map(format_number), expected);
    }

    #[test]
    fn change_that_rounds_to_zero_has_no_sign() {
        let expected = ["+10.2%", "0.0%", "0.0%", "−4,770%", "–"];
        assert_eq!([0.1018, 0.0001, -0.0001, -47.7, f64::NAN].map(format_signed_percent), expected);
    }

    #[test]
    fn improvement_bound_below_the_limit_is_not_quoted() {
        let ranges = [[-10.0, 0.5], [-4e5, 0.5], [-4e5, -11.0]];
        let expected = ["−1,000% to +50.0%", "below −1,000% to +50.0%", "below −1,000%"];
        assert_eq!(ranges.map(|it| format_improvement_range(it, format_signed_percent)), expected);
    }

    #[test]
    fn durations_use_largest_unit_reached() {
        let expected =
            [4e-7, 0.0057, 0.99999, 90.0].map(|time| format_seconds(time).replace('\u{a0}', " "));
        assert_eq!(expected, ["400 ns", "5.7 ms", "1 s", "1.5 min"]);
    }
}
