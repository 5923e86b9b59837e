//! Detects dates that are split over several columns, or over a column and the header.

use itertools::Itertools;

use super::column_names::{find_column, is_key_name, is_publication_name, normalise_name};
use super::date_layout::{DateLayout, HeaderDates, YearConvention, parse_any_order};
use super::header::DateAxis;
use crate::Result;
use crate::data::Frequency;
use crate::data::io::parsing::date_parts::{
    DatePart, PeriodUnit, is_time_of_day, parse_hour, parse_number_after, parse_period_label,
    parse_year, parse_year_label,
};
use crate::data::io::parsing::dates::{ParsedDate, is_date, parse_month_name};
use crate::data::io::parsing::numbers::{is_text, parse_integer};
use crate::data::io::source::{SourceRow, SourceTable};

const WEEK_NAMES: [&str; 7] =
    ["week", "wk", "weekofyear", "week_of_year", "week_number", "iso_week", "kw"];
const MONTH_NAMES: [&str; 8] = ["month", "mon", "mo", "mm", "mnth", "monat", "mois", "mes"];
const QUARTER_NAMES: [&str; 5] = ["quarter", "qtr", "q", "quartal", "trimestre"];
const HALF_NAMES: [&str; 3] = ["half", "half_year", "semester"];
const DAY_NAMES: [&str; 6] = ["day", "dd", "dy", "day_of_month", "tag", "jour"];
const DAY_OF_YEAR_NAMES: [&str; 6] =
    ["doy", "day_of_year", "dayofyear", "yday", "julian_day", "day"];
const HOUR_NAMES: [&str; 8] =
    ["hour", "hr", "hh", "he", "hour_ending", "hr_end", "stunde", "heure"];
const TIME_NAMES: [&str; 5] = ["time", "time_of_day", "uhrzeit", "zeit", "hora"];
const INTERVAL_NAMES: [&str; 8] = [
    "settlement_period",
    "settlementperiod",
    "trading_period",
    "tradingperiod",
    "period",
    "interval",
    "half_hour",
    "halfhour",
];
/// Parts of dates are looked for among this many columns.
const MAX_SEARCHED_COLUMNS: usize = 50;

/// The header and the first data rows of a table.
struct DateSample<'a> {
    table: &'a SourceTable<'a>,
    header: &'a SourceRow,
    /// The normalised names of the searched columns.
    names: Vec<String>,
    rows: Vec<&'a SourceRow>,
}

/// Completes the dates on `axis` with the parts that other cells of the table contain.
pub(super) fn detect_date_layout(
    table: &SourceTable<'_>,
    header: &SourceRow,
    body: &[SourceRow],
    axis: &DateAxis,
) -> Result<DateLayout> {
    let names = header.iter_cells().take(MAX_SEARCHED_COLUMNS).map(normalise_name).collect();
    let mut sample = DateSample { table, header, names, rows: body.iter().collect() };
    let mut layout = DateLayout::default();
    let found = match axis {
        DateAxis::Column(found) => found,
        DateAxis::Header(dates) => {
            layout.header = Some(HeaderDates { part: DatePart::Base, labels: dates.clone() });
            let first_column = dates[0].0;
            sample.names.truncate(first_column);
            sample.rows.retain(|row| !row.get_cell(first_column).is_empty());
            if dates.iter().all(|(_, date)| parse_year(date).is_some()) {
                sample.add_parts_of_year(&mut layout);
            }
            return Ok(layout);
        }
    };
    layout.is_numeric = found.is_numeric;
    layout.push_column(found.column, DatePart::Base);
    sample.rows.retain(|row| layout.is_valid_row(row.get_cell(found.column)));
    if sample.rows.is_empty() {
        return Ok(layout);
    }
    let has_years = sample.iter_cells(found.column).all(|cell| parse_year_label(cell).is_some());
    if let Some(names) = table.options.date.as_ref().filter(|names| names.len() > 1) {
        sample.add_configured_parts(&mut layout, &names[1..], has_years)?;
        sample.mark_fiscal_years(&mut layout);
        return Ok(layout);
    }
    if has_years {
        sample.add_parts_of_year(&mut layout);
        sample.mark_fiscal_years(&mut layout);
    }
    if !has_years || layout.parts.last().is_some_and(|&part| part >= DatePart::DayOfYear) {
        sample.add_time_of_day(&mut layout);
    }
    if let Some(column) = sample.find_finer_column(&layout) {
        layout = DateLayout::default();
        layout.push_column(column, DatePart::Base);
        sample.add_time_of_day(&mut layout);
    } else if table.options.value.is_none() {
        let has_plain_years = sample.iter_cells(found.column).all(|it| parse_year(it).is_some());
        layout.header = sample.find_grid(&layout, has_plain_years)?;
    }
    Ok(layout)
}

impl DateSample<'_> {
    fn iter_cells(&self, column: usize) -> impl Iterator<Item = &str> {
        self.rows.iter().map(move |row| row.get_cell(column))
    }

    /// Whether `predicate` holds for over 80% of the cells, which allows for rows of totals.
    fn is_typical(&self, column: usize, predicate: impl Fn(&str) -> bool) -> bool {
        let mut exceptions = self.iter_cells(column).filter(|cell| !predicate(cell));
        !self.rows.is_empty() && exceptions.nth(self.rows.len() / 5).is_none()
    }

    fn get_maximum(&self, column: usize) -> i64 {
        self.iter_cells(column).filter_map(parse_integer).max().unwrap_or(0)
    }

    fn count_dates(&self, layout: &DateLayout) -> usize {
        self.rows.iter().map(|row| layout.get_row_text(row)).unique().count()
    }

    /// Finds a column with one of `names` whose cells are valid as `part` after `example`.
    fn find_part(&self, names: &[&str], example: &str, part: DatePart) -> Option<usize> {
        let mut columns = self.names.iter().positions(|name| names.contains(&name.as_str()));
        columns.find(|&column| {
            self.is_typical(column, |cell| part.append_to(&mut example.into(), cell).is_some())
        })
    }

    fn add_parts_of_year(&self, layout: &mut DateLayout) {
        use PeriodUnit::{Half, Month, Quarter, Week};
        // Without repeated years, a column such as `q` or `mm` is a variable.
        let has_repeats = self.count_dates(layout) < self.rows.len();
        let find_period = |names: &[&str], unit| {
            let names = if has_repeats { names } else { &names[..1] };
            let part = DatePart::Period(unit);
            Some((self.find_part(names, "2000", part)?, part))
        };
        let month = find_period(&MONTH_NAMES, Month);
        let labelled = || self.find_labelled_column(layout).filter(|_| has_repeats);
        let day =
            self.find_part(&DAY_NAMES, "", DatePart::Day).filter(|&it| self.get_maximum(it) <= 31);
        let is_month = |&(_, part): &(usize, DatePart)| part == DatePart::Period(Month);
        if let Some((day, (column, part))) =
            day.and_then(|day| Some((day, month.or_else(labelled).filter(is_month)?)))
        {
            layout.push_column(column, part);
            return layout.push_column(day, DatePart::Day);
        }
        let day_of_year = self.find_part(&DAY_OF_YEAR_NAMES, "2000", DatePart::DayOfYear);
        let numbered_period = || {
            let column = self.names.iter().position(|name| name == "period")?;
            let units = [(2, Half), (4, Quarter), (12, Month), (52, Week), (53, Week)];
            let unit = units.into_iter().find(|&(count, _)| count == self.get_maximum(column));
            find_period(&["period"], unit.map_or(Month, |(_, unit)| unit))
        };
        let found =
            (day_of_year.filter(|_| has_repeats).map(|column| (column, DatePart::DayOfYear)))
                // A week of the month is at most 6.
                .or_else(|| {
                    find_period(&WEEK_NAMES, Week)
                        .filter(|it| month.is_none() || self.get_maximum(it.0) > 6)
                })
                .or(month)
                .or_else(|| find_period(&QUARTER_NAMES, Quarter))
                .or_else(|| find_period(&HALF_NAMES, Half))
                .or_else(numbered_period)
                .or_else(labelled);
        if let Some((column, part)) = found {
            layout.push_column(column, part);
        }
    }

    /// Records that the years are not calendar years, if labels such as `2015-16` have named months.
    fn mark_fiscal_years(&self, layout: &mut DateLayout) {
        if let [year_column, month_column, ..] = layout.columns[..]
            && self.is_typical(year_column, |cell| ParsedDate::parse_fiscal_year(cell).is_some())
            && self.is_typical(month_column, |cell| parse_month_name(cell).is_some())
        {
            layout.conventions.year = YearConvention::Fiscal;
        }
    }

    /// Returns the part that `column` holds, if its numbers count equal intervals of a day.
    fn detect_interval_part(&self, column: usize) -> Option<DatePart> {
        let count = self.get_maximum(column);
        let fills_day = |minutes: &i64| [24 * 60 / minutes, 25 * 60 / minutes].contains(&count);
        let part = DatePart::Interval { minutes: [60, 30, 15, 10, 5].into_iter().find(fills_day)? };
        let is_valid = |cell: &str| part.append_to(&mut String::new(), cell).is_some();
        self.is_typical(column, is_valid).then_some(part)
    }

    /// Finds a column of labels such as `Jan` or `Q1` by its content.
    fn find_labelled_column(&self, layout: &DateLayout) -> Option<(usize, DatePart)> {
        let columns =
            self.names.iter().positions(|name| !is_key_name(name) || name.ends_with("_code"));
        let mut columns = columns.filter(|column| {
            !layout.columns.contains(column)
                && self.is_typical(*column, |cell| parse_period_label(cell).is_some())
        });
        columns.find_map(|column| {
            let unit = find_complete_unit(&self.iter_cells(column).unique().collect_vec())?;
            Some((column, DatePart::Period(unit)))
        })
    }

    /// Adds a column of times or hours, and one of minutes, if the days repeat.
    fn add_time_of_day(&self, layout: &mut DateLayout) {
        let has_days = layout.columns.len() > 1
            || self.is_typical(layout.columns[0], |cell| {
                !cell.trim_end_matches("00:00:00").contains(':') && is_day(cell)
            });
        if !has_days || self.count_dates(layout) == self.rows.len() {
            return;
        }
        let next_column = layout.columns.iter().max().map(|column| column + 1);
        let mut columns =
            self.names.iter().enumerate().filter(|it| !layout.columns.contains(&it.0));
        let found = columns.find(|&(column, name)| match HOUR_NAMES.contains(&name.as_str()) {
            true => {
                self.is_typical(column, |cell| is_time_of_day(cell) || parse_hour(cell).is_some())
            }
            false => {
                (TIME_NAMES.contains(&name.as_str()) || Some(column) == next_column)
                    && self.is_typical(column, is_time_of_day)
            }
        });
        if let Some((column, _)) = found {
            layout.push_column(column, make_time_part(self.iter_cells(column)));
            let minute = self.find_part(&["minute"], "00:00", DatePart::Minute);
            if let Some(minute) = minute.filter(|_| !self.is_typical(column, is_time_of_day)) {
                layout.push_column(minute, DatePart::Minute);
            }
            return;
        }
        let mut columns = self.names.iter().positions(|name| INTERVAL_NAMES.contains(&&**name));
        if let Some((column, part)) =
            columns.find_map(|it| Some((it, self.detect_interval_part(it)?)))
        {
            layout.push_column(column, part);
        }
    }

    /// Adds the columns that `date` lists after the first, each finer than the one before it.
    fn add_configured_parts(
        &self,
        layout: &mut DateLayout,
        names: &[String],
        has_years: bool,
    ) -> Result<()> {
        use PeriodUnit::{Half, Month, Quarter, Week};
        for (index, name) in names.iter().enumerate() {
            let column = find_column(self.header, name)?;
            let part = match (layout.parts[index], self.get_maximum(column)) {
                (DatePart::Base, 54..) if has_years => DatePart::DayOfYear,
                (DatePart::Base, maximum) if has_years => DatePart::Period(match maximum {
                    _ if names.len() > 1 => Month,
                    2 => Half,
                    4 => Quarter,
                    13.. => Week,
                    _ => Month,
                }),
                (DatePart::Period(_), _) => DatePart::Day,
                (DatePart::Time { .. } | DatePart::Minute, _) => DatePart::Minute,
                (_, 26..) if let Some(part) = self.detect_interval_part(column) => part,
                _ => make_time_part(self.iter_cells(column)),
            };
            layout.push_column(column, part);
        }
        Ok(())
    }

    /// Finds a column of dates that subdivide those of `layout`, such as days beside their year.
    fn find_finer_column(&self, layout: &DateLayout) -> Option<usize> {
        let date_count = self.count_dates(layout);
        if self.table.options.date.is_some() || date_count == self.rows.len() {
            return None;
        }
        let is_contained = |row: &SourceRow, column| {
            let coarse = parse_any_order(&layout.format_date(&layout.get_row_text(row), 0)?)?;
            let days = [coarse.first_day, parse_any_order(row.get_cell(column))?.first_day];
            Some(days.map(|day| coarse.resolution.get_period(day)).iter().all_equal())
        };
        let mut columns = self.names.iter().positions(|name| !is_publication_name(name));
        columns.find(|&column| {
            let mut exceptions =
                self.rows.iter().filter(|row| is_contained(row, column) != Some(true));
            !layout.columns.contains(&column)
                && self
                    .is_typical(column, |cell| is_date(cell) && (is_text(cell) || cell.len() > 4))
                && self.iter_cells(column).unique().count() > date_count
                && exceptions.nth(self.rows.len() / 5).is_none()
        })
    }

    /// Finds the columns whose names subdivide each row's date, such as months beside a year.
    fn find_grid(&self, layout: &DateLayout, has_years: bool) -> Result<Option<HeaderDates>> {
        let select_labels = |is_label: &dyn Fn(&str) -> bool| {
            let cells = self.header.iter_cells().enumerate();
            let labels =
                cells.filter(|(column, name)| !layout.columns.contains(column) && is_label(name));
            labels.map(|(column, name)| (column, name.to_owned())).collect_vec()
        };
        let find_sequence = |prefixes: &[&str], count: u8| {
            let labels = select_labels(&|name| {
                parse_integer(name).is_some() || parse_number_after(name, prefixes).is_some()
            });
            let numbers = labels.iter().map(|(_, name)| parse_number_after(name, prefixes));
            numbers.eq((1..=count).map(Some)).then_some(labels)
        };
        let make_grid = |part, labels| Some(HeaderDates { part, labels });
        let names = self.header.iter_cells().collect_vec();
        let has_month_names = names.iter().filter_map(|name| parse_month_name(name)).count() >= 12;
        let first_date = layout.get_row_text(self.rows[0]);
        let resolution = layout.format_date(&first_date, 0).and_then(|date| parse_any_order(&date));
        Ok(match (resolution.map(|date| date.resolution), find_complete_unit(&names)) {
            (Some(Frequency::Daily), _) => {
                let labels = select_labels(&|name| {
                    is_time_of_day(name)
                        || (parse_hour(name).is_some() && parse_integer(name).is_none())
                });
                let part = make_time_part(labels.iter().map(|(_, name)| name.as_str()));
                (labels.len() >= 24).then_some(HeaderDates { part, labels })
            }
            (_, Some(unit)) if layout.columns.len() == 1 && (has_years || has_month_names) => {
                let get_number = |name: &str| parse_period_label(name).filter(|it| it.0 == unit);
                let labels = select_labels(&|name| get_number(name).is_some());
                let numbers = labels.iter().filter_map(|(_, name)| Some(get_number(name)?.1));
                let breaks = numbers.tuple_windows().filter(|(a, b)| a + 1 != *b).collect_vec();
                let spans_two_years =
                    labels.len() > 2 && breaks == [(unit.get_count_per_year() as u8, 1)];
                if spans_two_years || !has_years {
                    let position = self.header.get_position(labels[0].0);
                    let message = "the columns are periods of a fiscal year, whose calendar years are unknown";
                    return Err(self.table.make_cell_error(position, message).with_help(
                        "write one calendar year in each row; or to read the columns as annual \
                         series, list them in `value` under [data]",
                    ));
                }
                make_grid(DatePart::Period(unit), labels)
            }
            (Some(Frequency::Annual), _) if layout.columns.len() == 1 => find_sequence(&[], 12)
                .and_then(|labels| make_grid(DatePart::Period(PeriodUnit::Month), labels)),
            (Some(Frequency::Monthly), _) if layout.columns.len() > 1 => {
                find_sequence(&["day", "d"], 31).and_then(|labels| make_grid(DatePart::Day, labels))
            }
            _ => None,
        })
    }
}

fn is_day(cell: &str) -> bool {
    parse_any_order(cell).is_some_and(|date| date.resolution == Frequency::Daily)
}

/// Hours count from 1 if they include 24.
fn make_time_part<'a>(mut cells: impl Iterator<Item = &'a str>) -> DatePart {
    DatePart::Time { one_based: cells.any(|cell| parse_hour(cell) == Some(24)) }
}

/// Returns the shortest unit of which `labels` name every period of a year. An incomplete set, such
/// as `M1` and `M2`, names variables; but the names of three months are enough.
fn find_complete_unit(labels: &[&str]) -> Option<PeriodUnit> {
    if labels.iter().filter_map(|label| parse_month_name(label)).unique().count() >= 3 {
        return Some(PeriodUnit::Month);
    }
    let periods = labels.iter().filter_map(|label| parse_period_label(label)).sorted().dedup();
    let counts = periods.map(|(unit, _)| unit).dedup_with_count();
    // `H1` and `S1` are common names of variables, so half-years must be spelt out.
    let has_named_halves = labels.iter().any(|label| label.to_lowercase().contains("hal"));
    // Labels such as `Q7` show that `Q1` to `Q4` are identifiers.
    let is_out_of_range = |label: &&str| {
        parse_period_label(label).is_none()
            && parse_number_after(label, &["m", "q", "t", "w"]).is_some()
            && parse_integer(label).is_none()
    };
    let mut units = counts.filter(|&(count, unit)| count >= unit.get_count_per_year());
    let (_, unit) = units.next().filter(|_| !labels.iter().any(is_out_of_range))?;
    (unit < PeriodUnit::Half || (unit == PeriodUnit::Half && has_named_halves)).then_some(unit)
}
