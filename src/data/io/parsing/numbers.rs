//! Parses plain and formatted numbers, their status flags, and missing-value markers.

use crate::data::io::options::DecimalMark;

/// The markers of statistical agencies, databases, R, pandas and spreadsheets.
const MISSING_VALUE_MARKERS: [&str; 22] = [
    "na",
    "n/a",
    "n.a.",
    "n.a",
    "#n/a",
    "#n/a n/a",
    "<na>",
    "nan",
    "nat",
    "null",
    "none",
    "\\n",
    "nd",
    "n.d.",
    "n/d",
    "nc",
    "x",
    "missing",
    "no data",
    "not available",
    "k.a.",
    "s.o.",
];
/// A cell that contains only these characters is missing, as `..` or `***` is.
const PLACEHOLDER_CHARACTERS: [char; 11] = ['.', '…', ':', '-', '–', '—', '−', '?', '*', '/', ' '];
const UNIT_SYMBOLS: [char; 9] = ['$', '€', '£', '¥', '₹', '%', ' ', '\u{a0}', '\u{202f}'];
/// Thousands separators that are valid with either decimal mark.
const GROUP_SEPARATORS: [char; 6] = [' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’'];
/// The letters of Eurostat's flags, of which a value can have several.
const FLAG_LETTERS: &str = "bcdefinprsuz";
/// Suffixes that scale a number, and so must not be discarded as flags.
const SCALE_SUFFIXES: [&str; 6] = ["k", "m", "mn", "bn", "bp", "bps"];

impl DecimalMark {
    /// Returns the finite number in `cell`, NaN for a missing-value marker, and otherwise `None`.
    #[inline]
    pub(in crate::data::io) fn parse_number(self, cell: &str) -> Option<f64> {
        let value = self.parse_plain_number(cell).or_else(|| {
            self.parse_unflagged_number(cell)
                .or_else(|| self.parse_unflagged_number(strip_status_flag(cell)?))
        });
        value.filter(|value| !value.is_infinite())
    }

    #[inline]
    fn parse_plain_number(self, cell: &str) -> Option<f64> {
        if self == Self::Point {
            return cell.parse().ok();
        }
        let mut buffer = [0; 32];
        let bytes = buffer.get_mut(..cell.len()).filter(|_| !cell.contains('.'))?;
        for (byte, source) in bytes.iter_mut().zip(cell.bytes()) {
            *byte = if source == b',' { b'.' } else { source };
        }
        str::from_utf8(bytes).ok()?.parse().ok()
    }

    fn parse_unflagged_number(self, cell: &str) -> Option<f64> {
        if cell.contains(|c: char| c.is_ascii_digit()) {
            return self.parse_formatted_number(cell);
        }
        let is_missing = cell.trim_matches(PLACEHOLDER_CHARACTERS).is_empty()
            || MISSING_VALUE_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(cell));
        is_missing.then_some(f64::NAN)
    }

    /// Parses a number with a unit symbol, thousands separators, or parentheses for its sign.
    fn parse_formatted_number(self, cell: &str) -> Option<f64> {
        let (mark, separator) = if self == Self::Point { ('.', ',') } else { (',', '.') };
        let cell = cell.trim_matches(UNIT_SYMBOLS);
        let parenthesised = cell.strip_prefix('(').and_then(|rest| rest.strip_suffix(')'));
        let negated = parenthesised.or_else(|| cell.strip_prefix(['-', '−', '–']));
        let digits = negated.unwrap_or(cell.trim_start_matches('+')).trim_matches(UNIT_SYMBOLS);
        if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
            return None;
        }
        let (integer, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
        let groups: Vec<_> =
            integer.split(|c| c == separator || GROUP_SEPARATORS.contains(&c)).collect();
        if let [first, middle @ .., last] = &groups[..] {
            // Indian notation has groups of two digits before the last.
            let has_width = |width| middle.iter().all(|group| group.len() == width);
            let is_valid = (1..=3).contains(&first.len())
                && !first.starts_with('0')
                && last.len() == 3
                && (has_width(3) || (has_width(2) && first.len() < 3 && integer.contains(',')));
            is_valid.then_some(())?;
        }
        let point = if digits.contains(mark) { "." } else { "" };
        let value: f64 = format!("{}{point}{fraction}", groups.concat()).parse().ok()?;
        Some(if negated.is_some() { -value } else { value })
    }
}

/// Returns `cell` without a flag such as `p` for provisional, or `None` if it has no flag.
pub(crate) fn strip_status_flag(cell: &str) -> Option<&str> {
    let is_scale = |flag: &str| SCALE_SUFFIXES.iter().any(|it| it.eq_ignore_ascii_case(flag));
    if let Some(rest) = cell.strip_suffix([')', ']']) {
        let (body, flag) = rest.rsplit_once(['(', '['])?;
        let is_flag =
            (1..=2).contains(&flag.len()) && flag.bytes().all(|b| b.is_ascii_alphabetic());
        return (is_flag && !is_scale(flag)).then(|| body.trim_end());
    }
    if cell.ends_with(['*', '†']) {
        return Some(cell.trim_end_matches(['*', '†', ' ']));
    }
    if let Some(("p" | "r" | "e", body)) = cell.split_once(' ') {
        return Some(body.trim_start());
    }
    let body = cell.trim_end_matches(|c: char| c.is_ascii_alphabetic());
    let flag = &cell[body.len()..];
    let is_flag = matches!(flag, "p" | "r" | "e" | "P" | "R" | "E")
        || (body.ends_with(' ')
            && (1..=3).contains(&flag.len())
            && flag.chars().all(|c| FLAG_LETTERS.contains(c)));
    (is_flag && !is_scale(flag) && !body.is_empty()).then(|| body.trim_end())
}

/// Parses `cell` with a decimal point or, if that fails, with a decimal comma.
pub(crate) fn parse_with_any_mark(cell: &str) -> Option<f64> {
    DecimalMark::Point.parse_number(cell).or_else(|| DecimalMark::Comma.parse_number(cell))
}

/// Whether `cell` is a finite number with either decimal mark.
pub(crate) fn is_number(cell: &str) -> bool {
    parse_with_any_mark(cell).is_some_and(|value| !value.is_nan())
}

/// Whether `cell` is neither a number nor a missing-value marker.
pub(crate) fn is_text(cell: &str) -> bool {
    parse_with_any_mark(cell).is_none()
}

/// Parses an integer, which pandas writes as `3.0` in a column that has gaps.
pub(crate) fn parse_integer(cell: &str) -> Option<i64> {
    cell.strip_suffix(".0").unwrap_or(cell).parse().ok()
}
