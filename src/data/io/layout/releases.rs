//! Detects the release dates of revised data, in the names of columns or in columns of their own.

use itertools::Itertools;
use jiff::civil::Date;

use super::date_layout::parse_any_order;
use super::sample::{ColumnProfile, TableSample};
use crate::data::Frequency;
use crate::data::io::parsing::numbers::is_number;

/// Two-digit years from this one on are in the 20th century. The first real-time data is of 1962.
const FIRST_TWO_DIGIT_YEAR: i16 = 60;

/// The columns that give the days on which a row's value was current, as in ALFRED's long frames.
#[derive(Clone, Copy, Default)]
pub(crate) struct ReleaseColumns {
    pub(crate) start: Option<usize>,
    pub(crate) end: Option<usize>,
}

impl ReleaseColumns {
    pub(super) fn detect_columns(sample: &TableSample<'_>) -> Self {
        let find_named =
            |prefix: &str| sample.columns.iter().find(|it| it.name.starts_with(prefix));
        // A vintage can also be a cohort of loans, which precedes its observations.
        let follows_observations = |column: &&ColumnProfile| {
            let is_later = sample.rows.iter().filter(|row| {
                let release = parse_release_date(row.get_cell(column.index));
                release
                    .zip(sample.dates.get_first_day(row))
                    .is_some_and(|(release, day)| release > day)
            });
            2 * is_later.count() > sample.rows.len()
        };
        let start = find_named("realtime_start")
            .or_else(|| find_named("vintage").filter(follows_observations));
        let [start, end] =
            [start, find_named("realtime_end")].map(|it| it.map(|column| column.index));
        // In a download of one vintage, all values have the same dates.
        let is_constant = start.into_iter().chain(end).all(|it| sample.iter_cells(it).all_equal());
        if is_constant && sample.is_complete { Self::default() } else { Self { start, end } }
    }

    pub(crate) fn list_columns(self) -> Vec<usize> {
        self.start.into_iter().chain(self.end).collect()
    }
}

/// Parses a release's date. A quarter's release is in its middle month, as the Philadelphia Fed's is.
pub(crate) fn parse_release_date(text: &str) -> Option<Date> {
    let date = parse_any_order(text)?;
    match date.resolution {
        Frequency::Quarterly => date.first_day.last_of_month().tomorrow().ok(),
        _ => Some(date.first_day),
    }
}

/// Returns the variable and release date of each of `columns`, if they are vintages.
pub(super) fn parse_vintage_names(
    sample: &TableSample<'_>,
    columns: &[usize],
) -> Option<Vec<(String, Date)>> {
    let names = columns.iter().map(|&column| split_vintage_name(sample.header.get_cell(column)));
    let names: Vec<_> = names.collect::<Option<_>>()?;
    if names.iter().map(|(variable, _)| variable).all_unique() || !names.iter().all_unique() {
        return None;
    }
    // Vintages reach back to a common start. The columns of cohorts, forecast rounds and futures
    // contracts start at different dates, or after the date in their name.
    let days = sample.rows.iter().map(|row| sample.dates.get_first_day(row)).collect_vec();
    let find_first_day = |column: usize| {
        let cells = sample.iter_cells(column).zip(&days);
        cells.filter(|(cell, _)| is_number(cell)).filter_map(|(_, day)| *day).min()
    };
    let starts = columns.iter().zip(&names).filter_map(|(&column, (variable, release))| {
        Some((variable, find_first_day(column).filter(|day| day < release)?))
    });
    let shared_count: usize = starts.counts().into_values().filter(|&count| count > 1).sum();
    let is_filled = |&&column: &&usize| sample.iter_cells(column).any(is_number);
    (2 * shared_count > columns.iter().filter(is_filled).count()).then_some(names)
}

/// Splits a name such as `GDP_20200130`, `gdp_2020-01`, `2020Q1` or `ROUTPUT65Q4`.
fn split_vintage_name(name: &str) -> Option<(String, Date)> {
    let (variable, suffix) = name.rsplit_once(['_', ' ']).unwrap_or(("value", name));
    let is_plausible = |date: &Date| suffix.len() > 5 && (1900..2200).contains(&date.year());
    if let Some(release) = parse_release_date(suffix).filter(is_plausible) {
        return Some((variable.into(), release));
    }
    let unit_index = name.rfind(['Q', 'M', 'q', 'm'])?;
    let (prefix, period) = name.split_at(unit_index);
    let split_year = |digit_count: usize| {
        let (variable, digits) = prefix.split_at_checked(prefix.len().checked_sub(digit_count)?)?;
        Some((variable, digits.parse::<u16>().ok()? as i16))
    };
    let (variable, year) =
        split_year(4).filter(|(_, year)| (1900..2200).contains(year)).or_else(|| {
            split_year(2).map(|(it, year)| {
                (it, year + if year < FIRST_TWO_DIGIT_YEAR { 2000 } else { 1900 })
            })
        })?;
    let variable = Some(variable.trim_end_matches(['_', ' '])).filter(|it| !it.is_empty());
    Some((variable.unwrap_or("value").into(), parse_release_date(&format!("{year}{period}"))?))
}
