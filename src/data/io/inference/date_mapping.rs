//! Maps the parsed dates of a table to the periods of one calendar.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};

use itertools::Itertools;
use jiff::civil::Date;

use super::frequency::{get_nearest_period, infer_frequency};
use super::intervals::Intervals;
use super::intraday::{Instants, is_descending, is_intraday};
use super::problem::{DateProblem, FREQUENCY_HELP};
use super::zones::{
    convert_to_zone, find_midnight_zone, get_repeat_interval, is_repeated_in_any_zone,
};
use crate::data::calendar::{clamp_to_period, parse_time_zone};
use crate::data::io::frequency_setting::FrequencySetting;
use crate::data::io::parsing::dates::ParsedDate;
use crate::data::{Frequency, Period, Series, Stride};

/// A lower share of periods with a date indicates a mistyped date rather than sparse data.
const MIN_COVERAGE: f64 = 0.2;

/// What is known of the calendar before the dates are read.
#[derive(Clone, Copy)]
pub(super) enum CalendarRequest<'a> {
    /// Each sampled series lists the indices of its dates.
    Infer {
        setting: Option<FrequencySetting>,
        sampled_series: &'a [Vec<u32>],
    },
    Known(Frequency),
}

/// The calendar of a table, and the period of each of its dates.
pub(crate) struct DateMapping {
    pub(crate) frequency: Frequency,
    /// By date id. A date outside the calendar's periods, such as a rare Saturday, has none.
    pub(super) periods: Vec<Option<Period>>,
    notes: Vec<String>,
    has_averaged_values: AtomicBool,
    /// 1 if the times have no offsets and increase through the file, -1 if they decrease, else 0.
    naive_direction: i64,
}

/// The treatment of a second value for a time that a clock change repeats.
enum RepeatedTime {
    /// The value belongs to this period, which is the other occurrence of the time.
    Move(Period),
    /// The calendar has no zone, and so only one period for both values.
    Average,
}

/// Two values of one series for the same period.
pub(crate) struct DuplicateValue {
    pub(crate) period: Period,
    pub(crate) first: f64,
    pub(crate) second: f64,
}

impl DateMapping {
    fn new(frequency: Frequency, periods: Vec<Option<Period>>, notes: Vec<String>) -> Self {
        Self { frequency, periods, notes, has_averaged_values: false.into(), naive_direction: 0 }
    }

    pub(super) fn from_integers(
        integers: &[i64],
        request: CalendarRequest<'_>,
    ) -> Result<Self, DateProblem> {
        let stride = match request {
            CalendarRequest::Known(Frequency::Integer(stride)) => stride,
            _ => {
                let step = Intervals::new(integers.iter().copied()).get_common_divisor(0.0);
                Stride::new(step.try_into().unwrap_or(1), integers.first().copied().unwrap_or(0))
            }
        };
        let map_integer = |(index, &integer): (usize, &i64)| {
            let period = clamp_to_period(stride.get_index(integer));
            let help = "number the periods with consecutive integers below a billion";
            (stride.get_start(period.into()) == integer)
                .then_some(Some(period))
                .ok_or_else(|| DateProblem::new(index, "is not a valid integer time", help))
        };
        let periods = integers.iter().enumerate().map(map_integer).try_collect()?;
        Ok(Self::new(Frequency::Integer(stride), periods, Vec::new()))
    }

    /// `zone_name` is the zone whose calendar applies, if a setting or the dates name one.
    pub(super) fn from_dates(
        dates: &[ParsedDate],
        request: CalendarRequest<'_>,
        zone_name: Option<&str>,
    ) -> Result<Self, DateProblem> {
        let (instants, clock) = match request {
            CalendarRequest::Known(Frequency::Intraday(clock)) => {
                (Instants::new(dates, clock.get_spec().zone.as_deref())?, clock)
            }
            CalendarRequest::Infer { setting, sampled_series } => {
                let step = match setting {
                    Some(FrequencySetting::Seconds(step)) => Some(step),
                    None if is_intraday(dates, sampled_series) => None,
                    _ => return Self::from_days(dates, request, zone_name),
                };
                let instants = Instants::new(dates, zone_name)?;
                let clock = instants.infer_clock(sampled_series, step)?;
                (instants, clock)
            }
            CalendarRequest::Known(_) => return Self::from_days(dates, request, zone_name),
        };
        let frequency = Frequency::Intraday(clock);
        check_resolutions(dates, frequency)?;
        let naive_direction = match dates.iter().all(|date| date.get_offset().is_none()) {
            true if is_descending(dates) => -1,
            is_naive => is_naive.into(),
        };
        let notes = clock.describe_zone_and_hours();
        Ok(Self { naive_direction, ..Self::new(frequency, instants.map_to_periods(clock)?, notes) })
    }

    fn from_days(
        dates: &[ParsedDate],
        request: CalendarRequest<'_>,
        zone_name: Option<&str>,
    ) -> Result<Self, DateProblem> {
        let (days, note) = get_local_days(dates, zone_name)?;
        let frequency = match request {
            CalendarRequest::Known(frequency) => frequency,
            CalendarRequest::Infer { setting, sampled_series } => {
                let resolution = dates.first().map(|date| date.resolution);
                let predicate = "and the other dates are not a regular interval apart";
                infer_frequency(&days, sampled_series, setting)
                    .or(resolution.filter(|&resolution| resolution != Frequency::Daily))
                    .ok_or_else(|| DateProblem::new(0, predicate, FREQUENCY_HELP))?
            }
        };
        check_resolutions(dates, frequency)?;
        let has_closed_days =
            matches!(frequency, Frequency::BusinessDaily | Frequency::OpenDays(_));
        let map_day = |day: Date| {
            let period = get_nearest_period(frequency, day);
            (!has_closed_days || frequency.get_start_date(period) == day).then_some(period)
        };
        let periods = days.into_iter().map(map_day).collect();
        Ok(Self::new(frequency, periods, Vec::from_iter(note)))
    }

    pub(super) fn add_note(&mut self, note: String) {
        self.notes.push(note);
    }

    /// Lists phrases that tell the user how the dates were interpreted. It is complete once every
    /// series is built.
    pub(crate) fn list_notes(&self) -> Vec<String> {
        let has_averaged_values = self.has_averaged_values.load(Ordering::Relaxed);
        let note = has_averaged_values.then(|| "times that a clock change repeats averaged".into());
        self.notes.iter().cloned().chain(note).collect()
    }

    /// Whether two different dates among `date_ids` have the same period.
    pub(crate) fn merges_dates(&self, date_ids: impl Iterator<Item = u32>) -> bool {
        !date_ids.unique().filter_map(|id| self.periods[id as usize]).all_unique()
    }

    /// Returns the first period and the length of a series that has values at `date_ids`.
    pub(crate) fn compute_span(&self, date_ids: impl Iterator<Item = u32>) -> (Period, usize) {
        let periods = date_ids.filter_map(|id| self.periods[id as usize]);
        let (first, last) = periods
            .fold((Period::MAX, Period::MIN), |(first, last), it| (first.min(it), last.max(it)));
        if first <= last { (first, (last - first + 1) as usize) } else { (0, 0) }
    }

    /// Builds a series from pairs of a date id and a value, in the file's order. `span` must be
    /// the result of [`Self::compute_span`] for those ids.
    pub(crate) fn build_series(
        &self,
        (mut start, length): (Period, usize),
        cells: impl Iterator<Item = (u32, f64)>,
    ) -> Result<Series, DuplicateValue> {
        let (mut values, mut repeats) = (vec![f64::NAN; length], BTreeMap::new());
        for (date_id, value) in cells {
            let Some(period) = self.periods[date_id as usize] else { continue };
            let stored = &mut values[(period - start) as usize];
            if stored.is_nan() {
                *stored = value;
                continue;
            }
            let duplicate = DuplicateValue { period, first: *stored, second: value };
            match self.resolve_repeat(period).filter(|_| !repeats.contains_key(&period)) {
                Some(treatment) => repeats.insert(period, (treatment, value)),
                None => return Err(duplicate),
            };
        }
        for (period, (treatment, value)) in repeats {
            let RepeatedTime::Move(other) = treatment else {
                let stored = &mut values[(period - start) as usize];
                *stored = stored.midpoint(value);
                self.has_averaged_values.store(true, Ordering::Relaxed);
                continue;
            };
            // The series can start or end within the repeated hour.
            values.splice(..0, (other..start).map(|_| f64::NAN));
            start = start.min(other);
            let index = (other - start) as usize;
            values.resize(values.len().max(index + 1), f64::NAN);
            values[index] = value;
        }
        Ok(Series::new(start, values))
    }

    /// Returns the treatment of a second value for `period`, or `None` if it is an error.
    fn resolve_repeat(&self, period: Period) -> Option<RepeatedTime> {
        let Frequency::Intraday(clock) = self.frequency else { return None };
        let (spec, time) = (clock.get_spec(), clock.get_local_time(period.into()));
        if self.naive_direction == 0 {
            return None;
        }
        if spec.zone.is_none() {
            return is_repeated_in_any_zone(time).then_some(RepeatedTime::Average);
        }
        let shift = self.naive_direction * get_repeat_interval(clock.get_zone(), time)?;
        let other = self.frequency.decode_period(self.frequency.encode_period(period) + shift);
        Some(if other == period { RepeatedTime::Average } else { RepeatedTime::Move(other) })
    }

    /// Returns the share of the periods between the first and last date that have a date.
    pub(super) fn compute_coverage(&self) -> f64 {
        let periods =
            self.periods.iter().flatten().copied().sorted_unstable().dedup().collect_vec();
        let Some((first, last)) = periods.first().zip(periods.last()) else { return 0.0 };
        periods.len() as f64 / f64::from(last - first + 1)
    }

    /// Reports the date next to the longest interval, on the side with fewer dates, if the dates
    /// fill too little of their calendar.
    pub(super) fn check_coverage(&self) -> Result<(), DateProblem> {
        if self.compute_coverage() >= MIN_COVERAGE {
            return Ok(());
        }
        let periods = self.periods.iter().enumerate().filter_map(|(id, it)| Some(((*it)?, id)));
        let periods = periods.sorted().collect_vec();
        let get_interval = |end: usize| periods[end].0 - periods[end - 1].0;
        let Some(end) = (1..periods.len()).max_by_key(|&end| get_interval(end)) else {
            return Ok(());
        };
        let (_, index) = periods[if 2 * end < periods.len() { end - 1 } else { end }];
        let (interval, unit) = (get_interval(end), self.frequency.get_unit_name());
        let predicate = format!("is {interval} {unit}s from the bulk of the dates");
        let help = format!("correct the date; or if it is correct, {FREQUENCY_HELP}");
        Err(DateProblem::new(index, predicate, help))
    }
}

/// Returns the day of each date in its own calendar, and a note if that is not the written day.
fn get_local_days(
    dates: &[ParsedDate],
    zone_name: Option<&str>,
) -> Result<(Vec<Date>, Option<String>), DateProblem> {
    if let Some(name) = zone_name {
        let zone = parse_time_zone(name)
            .map_err(|help| DateProblem::new(0, "has an unknown time zone", help))?;
        let get_day = |date: &ParsedDate| {
            date.get_unix_second().map_or(date.first_day, |it| convert_to_zone(it, &zone).date())
        };
        return Ok((dates.iter().map(get_day).collect(), None));
    }
    let Some(zone) = find_midnight_zone(dates) else {
        return Ok((dates.iter().map(|date| date.first_day).collect(), None));
    };
    let days = dates.iter().map(|date| convert_to_zone(date.get_civil_second(), zone).date());
    Ok((days.collect(), Some("UTC times read as the local midnights that they match".into())))
}

/// Fails if a date is longer than a period of `frequency`, as a year is among months.
fn check_resolutions(dates: &[ParsedDate], frequency: Frequency) -> Result<(), DateProblem> {
    let year_length = frequency.get_year_length();
    let is_coarser = |date: &ParsedDate| {
        date.resolution != Frequency::Daily && date.resolution.get_year_length() < year_length
    };
    let Some(index) = dates.iter().position(is_coarser) else { return Ok(()) };
    let unit = frequency.get_unit_name();
    let article = if unit.starts_with('o') || unit == "hour" { "an" } else { "a" };
    Err(DateProblem::new(
        index,
        format!("is not {article} {unit}, as the other dates are"),
        "remove it, or use a separate file for each frequency",
    ))
}
