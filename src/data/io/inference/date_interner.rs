//! Interns the date strings of a table, and maps them to periods. The mapping is deferred until all
//! dates are known, because the other dates determine the meaning of `01/02/2024`.

use foldhash::HashMap;
use itertools::Itertools;

use super::date_correction::correct_dates;
use super::date_mapping::{CalendarRequest, DateMapping};
use super::notation::{Notation, check_years, detect_notation, parse_texts};
use super::problem::DateProblem;
use crate::data::io::frequency_setting::FrequencySetting;
use crate::data::io::layout::DateConventions;
use crate::data::io::limits;
use crate::data::io::parsing::dates::{FirstField, ParsedDate, is_date, is_numeric_time};
use crate::data::io::parsing::times::get_zone_name;
use crate::data::io::source::{CellPosition, SourceTable, quote_cell};
use crate::data::{Frequency, Period};
use crate::{Error, Result};

/// The index of a date string, in order of first occurrence.
pub(crate) type DateId = u32;

pub(crate) struct DateInterner<'a> {
    table: &'a SourceTable<'a>,
    conventions: DateConventions,
    ids_by_text: HashMap<String, DateId>,
    /// The concatenated texts, which avoids an allocation for each of millions of timestamps.
    texts: String,
    /// The end in `texts` and the first occurrence of each date, by id.
    entries: Vec<(usize, CellPosition)>,
}

/// The dates in one order of their fields.
struct DateInterpretation {
    dates: Vec<ParsedDate>,
    mapping: Result<DateMapping, DateProblem>,
}

impl<'a> DateInterner<'a> {
    pub(crate) fn new(table: &'a SourceTable<'a>) -> Self {
        Self::with_conventions(table, DateConventions::default())
    }

    pub(crate) fn with_conventions(
        table: &'a SourceTable<'a>,
        conventions: DateConventions,
    ) -> Self {
        Self {
            table,
            conventions,
            ids_by_text: HashMap::default(),
            texts: String::new(),
            entries: Vec::new(),
        }
    }

    /// Returns the id of `text`, and fails if it is neither a date nor a numeric time.
    pub(crate) fn intern_required_date(
        &mut self,
        text: &str,
        position: CellPosition,
    ) -> Result<DateId> {
        if let Some(&id) = self.ids_by_text.get(text) {
            return Ok(id);
        }
        let id = self.append_date(text, position)?;
        self.ids_by_text.insert(text.into(), id);
        Ok(id)
    }

    /// Returns a new id for `text`, and fails if it is neither a date nor a numeric time.
    pub(crate) fn append_date(&mut self, text: &str, position: CellPosition) -> Result<DateId> {
        if !is_date(text) && !is_numeric_time(text) {
            return Err(self.table.make_date_error(position, text));
        }
        limits::DATES.check_count(&self.table.name, self.entries.len() as u64 + 1)?;
        self.texts.push_str(text);
        self.entries.push((self.texts.len(), position));
        Ok(self.entries.len() as DateId - 1)
    }

    /// Infers the calendar of `sampled_series`, and maps every date to it.
    pub(crate) fn infer_calendar(&self, sampled_series: &[Vec<DateId>]) -> Result<DateMapping> {
        let setting = self.table.options.frequency;
        let mut mapping = self.map_dates(CalendarRequest::Infer { setting, sampled_series })?;
        if setting.is_none() {
            mapping.check_coverage().map_err(|problem| self.make_error(problem))?;
        }
        let excluded_ids = mapping.periods.iter().positions(Option::is_none).collect_vec();
        if excluded_ids.len() == mapping.periods.len() {
            return Err(self.make_exclusion_error(0, mapping.frequency));
        }
        if let Some(&id) = excluded_ids.first() {
            let others = match excluded_ids.len() - 1 {
                0 => String::new(),
                count => format!(" and {count} more"),
            };
            let date = quote_cell(self.get_text(id));
            mapping.add_note(format!("left out {date}{others}, outside the calendar's periods"));
        }
        Ok(mapping)
    }

    /// Returns the period of each date by id, for a known `frequency`.
    pub(crate) fn resolve_periods(&self, frequency: Frequency) -> Result<Vec<Period>> {
        let periods = self.map_dates(CalendarRequest::Known(frequency))?.periods.into_iter();
        let require_period = |(id, period): (usize, Option<Period>)| {
            period.ok_or_else(|| self.make_exclusion_error(id, frequency))
        };
        periods.enumerate().map(require_period).collect()
    }

    fn get_text(&self, id: usize) -> &str {
        let start = id.checked_sub(1).map_or(0, |previous| self.entries[previous].0);
        &self.texts[start..self.entries[id].0]
    }

    fn map_dates(&self, request: CalendarRequest<'_>) -> Result<DateMapping> {
        let texts = (0..self.entries.len()).map(|id| self.get_text(id)).collect_vec();
        let setting = match request {
            CalendarRequest::Infer { setting, .. } => setting,
            CalendarRequest::Known(Frequency::Integer(_)) => Some(FrequencySetting::Integer),
            CalendarRequest::Known(Frequency::Quarterly) => Some(FrequencySetting::Quarterly),
            // The notation depends on no other difference between frequencies.
            CalendarRequest::Known(_) => Some(FrequencySetting::Daily),
        };
        // UTC is how timestamps are stored, and says nothing about the zone of their calendar.
        let written_zone = texts.first().and_then(|text| get_zone_name(text));
        let is_local =
            |name: &&str| !name.starts_with("YR") && !["UTC", "Etc/UTC", "+00:00"].contains(name);
        let configured_zone = self.table.options.time_zone.as_ref().map(|zone| zone.as_str());
        let zone_name = configured_zone.or(written_zone.filter(is_local));
        let map_parsed = |dates: &[ParsedDate]| -> Result<DateMapping, DateProblem> {
            check_years(dates)?;
            let (dates, notes) = correct_dates(dates, self.conventions, request, zone_name)?;
            let mut mapping = DateMapping::from_dates(&dates, request, zone_name)?;
            notes.into_iter().for_each(|note| mapping.add_note(note));
            Ok(mapping)
        };
        let mapping = match detect_notation(&texts, setting) {
            Ok(Notation::Integers(integers)) => DateMapping::from_integers(&integers, request),
            Ok(Notation::Dates(dates)) => map_parsed(&dates),
            Ok(Notation::Text) => self.resolve_field_order(&texts, map_parsed)?.mapping,
            Err(problem) => Err(problem),
        };
        mapping.map_err(|problem| self.make_error(problem))
    }

    /// Selects the order of day, month and year: the configured one, the only valid one, or one
    /// with over twice the coverage of the others.
    fn resolve_field_order(
        &self,
        texts: &[&str],
        map_parsed: impl Fn(&[ParsedDate]) -> Result<DateMapping, DateProblem>,
    ) -> Result<DateInterpretation> {
        let interpret_dates = |order| -> Result<DateInterpretation, usize> {
            let dates = parse_texts(texts, order)?;
            Ok(DateInterpretation { mapping: map_parsed(&dates), dates })
        };
        let make_invalid_error =
            |id: usize| self.table.make_date_error(self.entries[id].1, texts[id]);
        let starts_with_year =
            |text: &&str| text.get(..4).is_some_and(|it| it.bytes().all(|b| b.is_ascii_digit()));
        if texts.iter().all(starts_with_year) {
            return interpret_dates(FirstField::Month).map_err(make_invalid_error);
        }
        if let Some(day_first) = self.table.options.day_first {
            let order = if day_first { FirstField::Day } else { FirstField::Month };
            return interpret_dates(order).map_err(|id| {
                let predicate = format!("is not a date if `day_first` is {day_first}");
                let help = "correct the date, or the `day_first` setting";
                self.make_error(DateProblem::new(id, predicate, help))
            });
        }
        let (month_first, day_first) =
            (interpret_dates(FirstField::Month), interpret_dates(FirstField::Day));
        let valid = [&month_first, &day_first].into_iter().flatten();
        let best_coverage = valid.map(DateInterpretation::compute_coverage).fold(-1.0, f64::max);
        if best_coverage < 0.5
            && let Ok(year_first) = interpret_dates(FirstField::Year)
            && year_first.compute_coverage() > 2.0 * best_coverage
        {
            return Ok(year_first);
        }
        match (month_first, day_first) {
            (Ok(valid), Err(_)) | (Err(_), Ok(valid)) => Ok(valid),
            (Err(first_id), Err(second_id)) if first_id == second_id => {
                Err(make_invalid_error(first_id))
            }
            (Err(first_id), Err(second_id)) => {
                let earlier = quote_cell(texts[first_id.min(second_id)]);
                Err(self.make_error(DateProblem::new(
                    first_id.max(second_id),
                    format!("has a different order of day and month from {earlier}"),
                    "write every date in one format, preferably YYYY-MM-DD",
                )))
            }
            (Ok(month_first), Ok(day_first)) => self.select_by_coverage(month_first, day_first),
        }
    }

    fn select_by_coverage(
        &self,
        month_first: DateInterpretation,
        day_first: DateInterpretation,
    ) -> Result<DateInterpretation> {
        let coverages = [&month_first, &day_first].map(DateInterpretation::compute_coverage);
        if coverages[1] > 2.0 * coverages[0] {
            return Ok(day_first);
        }
        if coverages[0] > 2.0 * coverages[1] || month_first.get_periods() == day_first.get_periods()
        {
            return Ok(month_first);
        }
        let id =
            month_first.dates.iter().zip(&day_first.dates).position(|(a, b)| a != b).unwrap_or(0);
        let (first, second) = (month_first.dates[id].first_day, day_first.dates[id].first_day);
        Err(self.make_error(DateProblem::new(
            id,
            format!("may be {first} or {second}"),
            "no other date determines the order of day and month: write dates as YYYY-MM-DD, \
             or set `day_first` under [data] to true or false",
        )))
    }

    fn make_exclusion_error(&self, id: usize, frequency: Frequency) -> Error {
        let predicate = format!("is outside the periods of {frequency} data");
        self.make_error(DateProblem::new(id, predicate, "correct it, or the `frequency` setting"))
    }

    fn make_error(&self, DateProblem { index, predicate, help }: DateProblem) -> Error {
        let message = format!("{} {predicate}", quote_cell(self.get_text(index)));
        self.table.make_cell_error(self.entries[index].1, message).with_help(help)
    }
}

impl DateInterpretation {
    fn compute_coverage(&self) -> f64 {
        self.mapping.as_ref().map_or(0.0, DateMapping::compute_coverage)
    }

    fn get_periods(&self) -> Option<&[Option<Period>]> {
        self.mapping.as_ref().ok().map(|mapping| &mapping.periods[..])
    }
}
