//! Infers the step, phase and zone of intraday timestamps, and maps them to periods.

use itertools::Itertools;

use super::intervals::{Intervals, find_mode};
use super::opening_hours::{MAX_EXCLUDED_SHARE, add_opening_hours};
use super::problem::{DateProblem, FREQUENCY_HELP};
use super::zones::{get_repeat_interval, name_zone_of_offsets};
use crate::data::calendar::{
    SECONDS_PER_DAY, clamp_to_period, get_civil_time, get_offset_seconds, get_unix_second,
    parse_time_zone,
};
use crate::data::io::parsing::dates::ParsedDate;
use crate::data::{Clock, ClockSpec, Frequency, Period};

/// The steps, in seconds, minutes or hours, that a logger with imprecise timestamps may have.
const ROUND_STEPS: [i64; 12] = [1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 20, 30];
/// A timestamp within this share of a step from the start of a period belongs to that period.
const MAX_JITTER: f64 = 0.25;

/// Whether at least a quarter of some series' dates fall on the same day as another of its dates.
pub(super) fn is_intraday(dates: &[ParsedDate], sampled_series: &[Vec<u32>]) -> bool {
    let is_series_intraday = |indices: &Vec<u32>| {
        let seconds = indices.iter().map(|&index| dates[index as usize].get_civil_second());
        let days = seconds.sorted_unstable().dedup().map(|it| it.div_euclid(SECONDS_PER_DAY));
        let is_same_day = days.tuple_windows().map(|(day, next_day)| day == next_day).collect_vec();
        let same_day_count = is_same_day.iter().filter(|&&is_same| is_same).count();
        same_day_count > 0 && 4 * same_day_count >= is_same_day.len()
    };
    dates.iter().any(|date| date.time.is_some()) && sampled_series.iter().any(is_series_intraday)
}

/// Timestamps as instants.
pub(super) struct Instants {
    zone_name: Option<String>,
    /// The Unix time of each date; its civil time if there is no zone.
    seconds: Vec<i64>,
}

impl Instants {
    /// Reads the dates without an offset as civil times of the zone `zone_name`. Of a time that
    /// occurs twice it takes the occurrence that the file lists first.
    pub(super) fn new(dates: &[ParsedDate], zone_name: Option<&str>) -> Result<Self, DateProblem> {
        let is_naive = |date: &ParsedDate| date.get_offset().is_none();
        let zone_name = match zone_name {
            Some(name) => name.to_owned(),
            None if dates.iter().all(is_naive) => {
                let seconds = dates.iter().map(|date| date.get_civil_second()).collect();
                return Ok(Self { zone_name: None, seconds });
            }
            None => match dates.iter().position(is_naive) {
                None => name_zone_of_offsets(dates),
                Some(index) => {
                    let help = "add its offset, or set `time_zone` under [data]";
                    return Err(DateProblem::new(index, "has no offset, unlike other dates", help));
                }
            },
        };
        let zone = parse_time_zone(&zone_name)
            .map_err(|help| DateProblem::new(0, "has an unknown time zone", help))?;
        let is_descending = is_descending(dates);
        let convert_date = |(index, date): (usize, &ParsedDate)| {
            if let Some(second) = date.get_unix_second() {
                return Ok(second);
            }
            let time = get_civil_time(date.get_civil_second());
            let second = get_unix_second(&zone, time);
            if second + get_offset_seconds(&zone, second) != date.get_civil_second() {
                let predicate = format!("does not occur in {zone_name}, whose clocks skip it");
                let help = "correct `time_zone`, or remove it if the times ignore clock changes";
                return Err(DateProblem::new(index, predicate, help));
            }
            Ok(second
                + is_descending.then(|| get_repeat_interval(&zone, time)).flatten().unwrap_or(0))
        };
        let seconds = dates.iter().enumerate().map(convert_date).try_collect()?;
        Ok(Self { zone_name: Some(zone_name), seconds })
    }

    /// Infers the calendar. With a `configured_step` it has no opening hours.
    pub(super) fn infer_clock(
        &self,
        sampled_series: &[Vec<u32>],
        configured_step: Option<u32>,
    ) -> Result<Clock, DateProblem> {
        let make_problem = |help| DateProblem::new(0, "starts timestamps without a step", help);
        let step = configured_step.or_else(|| self.infer_step(sampled_series));
        let step = step.ok_or_else(|| make_problem(FREQUENCY_HELP.to_owned()))?;
        let make_clock = |phase, is_civil| {
            let zone = self.zone_name.clone();
            let spec = ClockSpec { step, phase, zone, is_civil, open_slots: Vec::new() };
            Clock::try_from(spec).map_err(make_problem)
        };
        let zone = make_clock(0, false)?.get_zone();
        let civil_seconds =
            self.seconds.iter().map(|&second| second + get_offset_seconds(zone, second));
        let civil_seconds = civil_seconds.collect_vec();
        let (count, phase) = infer_phase(&self.seconds, step);
        let (civil_count, civil_phase) = infer_phase(&civil_seconds, step);
        let civil_clock = make_clock(civil_phase, true)?;
        if configured_step.is_none() && civil_count >= count {
            let get_slot =
                |second: i64| civil_clock.get_index_of_civil_second(second + i64::from(step / 2));
            let slots = civil_seconds.into_iter().map(get_slot).sorted_unstable().dedup();
            if let Some(clock) = add_opening_hours(civil_clock, &slots.collect_vec()) {
                return Ok(clock);
            }
        }
        // Steps of several hours from local midnight keep to it when the clocks next change.
        let starts_at_midnight = step > 3600 && civil_phase == 0 && civil_count == count;
        match self.zone_name.is_some() && (civil_count > count || starts_at_midnight) {
            true => Ok(civil_clock),
            false => make_clock(phase, false),
        }
    }

    /// Returns the finest step among the series with the most evidence of one.
    fn infer_step(&self, sampled_series: &[Vec<u32>]) -> Option<u32> {
        let infer_series_step = |indices: &Vec<u32>| {
            let intervals = Intervals::new(indices.iter().map(|&it| self.seconds[it as usize]));
            let (mode, divisor) = (intervals.get_mode()?, intervals.get_common_divisor(0.1));
            let is_exact = 24 * divisor >= mode && intervals.get_multiple_share(divisor) >= 0.9;
            let median = intervals.get_quantile(0.5)? as f64;
            let round_steps = ROUND_STEPS.iter().flat_map(|step| [1, 60, 3600].map(|it| it * step));
            let get_distance = |&step: &i64| ((step as f64 / median).ln().abs() * 1e6) as i64;
            let step = if is_exact { divisor } else { round_steps.min_by_key(get_distance)? };
            Some((intervals.count() < 3, u32::try_from(step).ok()?))
        };
        sampled_series.iter().filter_map(infer_series_step).min().map(|(_, step)| step)
    }

    /// Returns the period of each timestamp, or `None` for one that is not near the start of a
    /// period. Fails if more than a few are not.
    pub(super) fn map_to_periods(&self, clock: Clock) -> Result<Vec<Option<Period>>, DateProblem> {
        let tolerance = (MAX_JITTER * f64::from(clock.get_spec().step)) as i64;
        let map_instant = |(index, &second): (usize, &i64)| {
            let period = clock.get_index(second + tolerance);
            if i64::from(clamp_to_period(period)) != period {
                let predicate = "is too far from the present for a calendar with so short a step";
                return Err(DateProblem::new(
                    index,
                    predicate,
                    "correct it, or aggregate the data",
                ));
            }
            let is_near = (second - clock.get_start_second(period)).abs() <= tolerance;
            Ok(is_near.then_some(period as Period))
        };
        let periods: Vec<_> = self.seconds.iter().enumerate().map(map_instant).try_collect()?;
        let excluded = periods.iter().positions(Option::is_none).collect_vec();
        if excluded.len() as f64 <= MAX_EXCLUDED_SHARE * periods.len() as f64 {
            return Ok(periods);
        }
        let predicate = format!("falls between the periods of {} data", Frequency::Intraday(clock));
        let help = format!("aggregate the values to a regular step; or {FREQUENCY_HELP}");
        Err(DateProblem::new(excluded[0], predicate, help))
    }
}

pub(super) fn is_descending(dates: &[ParsedDate]) -> bool {
    dates.first().map(|date| date.get_civil_second()) > dates.last().map(|it| it.get_civil_second())
}

/// Returns the number of `seconds` on the most frequent phase of `step`, and that phase. It is 0 if
/// the timestamps scatter around the multiples of the step.
fn infer_phase(seconds: &[i64], step: u32) -> (usize, u32) {
    let step = i64::from(step);
    let phases = seconds.iter().map(|&it| Clock::count_seconds_since_epoch(it).rem_euclid(step));
    let (count, phase) = find_mode(phases).unwrap_or_default();
    let is_jitter =
        2 * count < seconds.len() && (phase.min(step - phase) as f64) < MAX_JITTER * step as f64;
    (count, if is_jitter { 0 } else { phase as u32 })
}
