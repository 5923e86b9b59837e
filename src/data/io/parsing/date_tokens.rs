//! Splits the text of a date into numbers, month names and units.

use itertools::Itertools;

use crate::data::Weekdays;

const MAX_DATE_BYTES: usize = 40;
const MAX_TOKEN_COUNT: usize = 6;
const SEPARATORS: [char; 14] =
    ['-', '/', '.', ' ', ',', ':', '_', '\'', '\u{a0}', '–', '’', '年', '月', '日'];
/// English, German, French, Spanish, Italian, Portuguese and Dutch.
const MONTH_NAMES: [&[&str]; 12] = [
    &["january", "januar", "jänner", "janvier", "enero", "gennaio", "janeiro", "januari"],
    &["february", "février", "fevrier", "febrero", "febbraio", "fevereiro", "februari"],
    &["march", "märz", "mrz", "mars", "marzo", "março", "maart", "mrt"],
    &["april", "avril", "abril", "aprile"],
    &["may", "mai", "mayo", "maggio", "maio", "mei"],
    &["june", "juin", "junio", "giugno", "junho"],
    &["july", "juillet", "julio", "luglio", "julho"],
    &["august", "août", "aout", "agosto", "augustus"],
    &["september", "septembre", "septiembre", "settembre", "setembro"],
    &["october", "oktober", "octobre", "octubre", "ottobre", "outubro"],
    &["november", "novembre", "noviembre", "novembro"],
    &["december", "dezember", "décembre", "decembre", "diciembre", "dicembre", "dezembro"],
];

/// A sequence of digits or of letters.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum DateToken {
    Year(i16),
    /// One or two digits.
    SmallNumber(i8),
    /// Three digits.
    DayOfYear(i16),
    Month(i8),
    /// A quarter in Roman numerals.
    RomanQuarter(i8),
    Unit(DateUnit),
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum DateUnit {
    FiscalYear,
    Half,
    Quarter,
    Month,
    Week,
    Day,
}

/// The tokens of one date. They are not allocated, because a file can have millions of dates.
pub(super) struct DateTokens {
    tokens: [DateToken; MAX_TOKEN_COUNT],
    digit_counts: [usize; MAX_TOKEN_COUNT],
    length: usize,
}

impl DateTokens {
    /// Returns `None` if a part of `text` cannot belong to a date.
    pub(super) fn parse(text: &str) -> Option<Self> {
        // The World Bank writes `1990 [YR1990]`.
        let text = text.split_once(" [YR").map_or(text, |(year, _)| year);
        if text.len() > MAX_DATE_BYTES
            || !text.starts_with(|c: char| c.is_ascii_alphanumeric())
            || !text.contains(|c: char| c.is_ascii_digit())
        {
            return None;
        }
        let tokens = [DateToken::Year(0); MAX_TOKEN_COUNT];
        let mut tokens = Self { tokens, digit_counts: [0; MAX_TOKEN_COUNT], length: 0 };
        for part in text.split(SEPARATORS) {
            for bytes in part.as_bytes().chunk_by(|a, b| a.is_ascii_digit() == b.is_ascii_digit()) {
                let lexeme = str::from_utf8(bytes).ok()?;
                match bytes[0].is_ascii_digit() {
                    true => tokens.push_digits(lexeme)?,
                    false => tokens.push_word(&lexeme.to_lowercase())?,
                }
            }
        }
        Some(tokens)
    }

    pub(super) fn as_slice(&self) -> &[DateToken] {
        &self.tokens[..self.length]
    }

    /// Whether the token at `index` is written with exactly two digits.
    pub(super) fn has_two_digits(&self, index: usize) -> bool {
        self.digit_counts[index] == 2
    }

    /// Replaces the two digits at `index` with the latest such year up to `last_year`.
    pub(super) fn expand_year(&mut self, index: usize, last_year: i16) -> Option<()> {
        let DateToken::SmallNumber(digits) = self.tokens[index] else { return None };
        let year = last_year - (last_year - i16::from(digits)).rem_euclid(100);
        self.has_two_digits(index).then(|| self.tokens[index] = DateToken::Year(year))
    }

    fn push(&mut self, token: DateToken, digit_count: usize) -> Option<()> {
        *self.tokens.get_mut(self.length)? = token;
        self.digit_counts[self.length] = digit_count;
        self.length += 1;
        Some(())
    }

    fn push_digits(&mut self, digits: &str) -> Option<()> {
        match digits.len() {
            length @ (1 | 2) => self.push(DateToken::SmallNumber(digits.parse().ok()?), length),
            3 => self.push(DateToken::DayOfYear(digits.parse().ok()?), 3),
            length @ (4 | 6 | 8) if !digits.starts_with('0') => {
                self.push(DateToken::Year(digits[..4].parse().ok()?), 4)?;
                (4..length).step_by(2).try_for_each(|start| self.push_digits(&digits[start..][..2]))
            }
            _ => None,
        }
    }

    fn push_word(&mut self, word: &str) -> Option<()> {
        let is_weekday =
            || word.len() >= 3 && Weekdays::NAMES.iter().any(|it| it.starts_with(word));
        let token = match word {
            "st" | "nd" | "rd" | "th" | "de" => return Some(()),
            "fy" => DateToken::Unit(DateUnit::FiscalYear),
            "h" | "s" | "half" | "semester" => DateToken::Unit(DateUnit::Half),
            "q" | "t" | "k" | "qtr" | "quarter" => DateToken::Unit(DateUnit::Quarter),
            "m" | "mm" => DateToken::Unit(DateUnit::Month),
            "w" | "wk" | "week" => DateToken::Unit(DateUnit::Week),
            "d" => DateToken::Unit(DateUnit::Day),
            "i" | "ii" | "iii" => DateToken::RomanQuarter(word.len() as i8),
            "iv" => DateToken::RomanQuarter(4),
            _ if is_weekday() => return Some(()),
            _ => DateToken::Month(parse_month_name(word)?),
        };
        self.push(token, 0)
    }
}

/// Returns the month, from 1, that `text` names in full or by at least three letters.
pub(crate) fn parse_month_name(text: &str) -> Option<i8> {
    let prefix = text.trim_end_matches('.').to_lowercase();
    prefix.chars().nth(2)?;
    let has_prefix = |names: &&[&str]| names.iter().any(|name| name.starts_with(&prefix));
    Some(MONTH_NAMES.iter().positions(has_prefix).exactly_one().ok()? as i8 + 1)
}
