//! Infers a daily or slower frequency from the intervals between dates.

use itertools::Itertools;
use jiff::SignedDuration;
use jiff::civil::Date;

use super::intervals::Intervals;
use crate::data::calendar::get_month_index;
use crate::data::io::frequency_setting::FrequencySetting;
use crate::data::{DaysOfMonth, Frequency, Period, Weekdays, get_epoch_day};

/// A day of the week or a time of day is closed if the most frequent one has this many times as
/// many dates.
pub(super) const RARITY_RATIO: usize = 10;
/// With a lower share of the open periods observed, absent ones are gaps rather than closures.
pub(super) const MIN_OPEN_COVERAGE: f64 = 0.7;
/// A closure must recur in this many weeks, and so must an opening at the end of the data.
pub(super) const MIN_WEEK_COUNT: usize = 3;

/// Returns the period of `day`. A date of weekly or similar data maps to the nearest period, since
/// a holiday can shift it by a few days.
pub(crate) fn get_nearest_period(frequency: Frequency, day: Date) -> Period {
    let offset = match frequency {
        Frequency::Weekly(_) => 3,
        Frequency::Days(stride) => stride.length.get() / 2,
        _ => return frequency.get_period(day),
    };
    frequency.get_period(day.saturating_add(SignedDuration::from_hours(24 * i64::from(offset))))
}

/// Returns the `configured` frequency, or the finest among `sampled_series`, each of which lists
/// indices into `days`. Returns `None` if the intervals match no frequency.
pub(super) fn infer_frequency(
    days: &[Date],
    sampled_series: &[Vec<u32>],
    configured: Option<FrequencySetting>,
) -> Option<Frequency> {
    let distinct_days = days.iter().copied().sorted_unstable().dedup().collect_vec();
    let days_of_month = find_days_of_month(&distinct_days);
    let setting = configured.or_else(|| {
        let get_spacing = |indices: &Vec<u32>| {
            measure_intervals(indices.iter().map(|&index| days[index as usize])).get_quantile(0.25)
        };
        let spacings = sampled_series.iter().filter_map(get_spacing).sorted().collect_vec();
        infer_setting(&distinct_days, &spacings, days_of_month)
    })?;
    if let Some(days) = days_of_month
        && setting == FrequencySetting::PerMonth(days.count_days() as u32)
    {
        return Some(Frequency::DaysOfMonth(days));
    }
    let candidates = distinct_days.iter().map(|&day| setting.to_frequency(day)).collect_vec();
    let get_phase = |frequency: &Frequency| frequency.encode_period(0);
    let phase_counts = candidates.iter().counts_by(get_phase);
    candidates.into_iter().max_by_key(|frequency| phase_counts[&get_phase(frequency)])
}

fn measure_intervals(days: impl Iterator<Item = Date>) -> Intervals {
    Intervals::new(days.map(|day| get_epoch_day(day).into()))
}

/// `spacings` holds the lower quartile of each series' intervals, which is robust to gaps and
/// outlying dates, in increasing order.
fn infer_setting(
    days: &[Date],
    spacings: &[i64],
    days_of_month: Option<DaysOfMonth>,
) -> Option<FrequencySetting> {
    let intervals = measure_intervals(days.iter().copied());
    let joint_spacing = intervals.get_quantile(0.25)?;
    let common = spacings.iter().find_map(|&spacing| classify_spacing(spacing));
    // Series with different phases, such as fiscal years, are together finer than any of them.
    let is_interleaved = spacings.first().is_some_and(|&spacing| 2 * spacing >= 3 * joint_spacing);
    let uncommon = match days_of_month {
        _ if intervals.count() < 2 || (is_interleaved && common.is_some()) => None,
        Some(days) => Some(FrequencySetting::PerMonth(days.count_days() as u32)),
        None => find_stride(days, &intervals),
    };
    match uncommon.or(common).or_else(|| classify_spacing(joint_spacing))? {
        FrequencySetting::Daily => Some(FrequencySetting::from_weekdays(infer_open_days(days))),
        setting => Some(setting),
    }
}

fn classify_spacing(days: i64) -> Option<FrequencySetting> {
    match days {
        1..=3 => Some(FrequencySetting::Daily),
        6..=8 => Some(FrequencySetting::Weekly),
        27..=34 => Some(FrequencySetting::Monthly),
        86..=95 => Some(FrequencySetting::Quarterly),
        360..=370 => Some(FrequencySetting::Annual),
        _ => None,
    }
}

/// Returns the number of days or months, other than a common one, of which nearly all `intervals`
/// between `days` are multiples.
fn find_stride(days: &[Date], intervals: &Intervals) -> Option<FrequencySetting> {
    let length = intervals.get_mode()?;
    let months = Intervals::new(days.iter().map(|&day| get_month_index(day)));
    let month_count = months.get_mode().unwrap_or(1);
    let has_months = months.count() == intervals.count()
        && months.get_multiple_share(month_count) >= 0.9
        && (length as f64 - 30.44 * month_count as f64).abs() < 5.0;
    let min_share = match length {
        // Another phase would silently move a date, and daily data with gaps is exact.
        2..=5 => 1.0,
        // Holidays shift some dates.
        9..=26 => 0.75,
        // Two intervals of 31 days can be months.
        27..=34 if intervals.count() > 2 => 0.9,
        35.. if !has_months => 0.9,
        35.. if ![3, 12].contains(&month_count) => {
            return Some(FrequencySetting::from_months(month_count as u32));
        }
        _ => return None,
    };
    let is_common = length > 34 && classify_spacing(length).is_some();
    (intervals.get_multiple_share(length) >= min_share && !is_common)
        .then(|| FrequencySetting::from_days(length as u32))
}

/// Returns the two to six days of the month on which all of `days` fall, in nearly every month.
fn find_days_of_month(days: &[Date]) -> Option<DaysOfMonth> {
    let add_day = |mask: u32, &day: &Date| Some(mask | 1 << DaysOfMonth::get_bit(day)?);
    let days_of_month = DaysOfMonth::try_from(days.iter().try_fold(0, add_day)?).ok()?;
    let count = days_of_month.count_days();
    let is_regular = (2..=6).contains(&count)
        && days.len() >= 3 * count
        && compute_coverage(Frequency::DaysOfMonth(days_of_month), days) >= 0.9
        && measure_intervals(days.iter().copied()).get_quantile(0.0)? >= 3;
    is_regular.then_some(days_of_month)
}

/// Returns the weekdays on which the increasing daily `days` are more than rare.
fn infer_open_days(days: &[Date]) -> Weekdays {
    let get_weekday = |day: &Date| day.weekday().to_monday_zero_offset() as usize;
    let count_by_weekday = |days: &[Date]| {
        let mut counts = [0; 7];
        days.iter().for_each(|day| counts[get_weekday(day)] += 1);
        counts
    };
    let (first_day, last_day) = (days[0], days[days.len() - 1]);
    let recent_start = get_epoch_day(last_day) - 7 * MIN_WEEK_COUNT as i32;
    let recent_days = &days[days.partition_point(|&day| get_epoch_day(day) <= recent_start)..];
    let (counts, recent_counts) = (count_by_weekday(days), count_by_weekday(recent_days));
    let max_count = counts.into_iter().max().unwrap_or(0);
    let is_open = |&weekday: &usize| {
        let is_single = counts[weekday] == 1 && max_count > MIN_WEEK_COUNT;
        (RARITY_RATIO * counts[weekday] > max_count && !is_single)
            || recent_counts[weekday] == MIN_WEEK_COUNT
    };
    let mask: u8 = (0..7).filter(is_open).map(|weekday| 1 << weekday).sum();
    let weekdays = Weekdays::try_from(mask).unwrap_or(Weekdays::ALL);
    if max_count >= MIN_WEEK_COUNT
        && weekdays.count_days() > 1
        && compute_coverage(Frequency::OpenDays(weekdays), days) >= MIN_OPEN_COVERAGE
    {
        return weekdays;
    }
    let skips_weekends = counts[5..] == [0, 0]
        && Frequency::Weekly(0).get_period(first_day) < Frequency::Weekly(0).get_period(last_day);
    if skips_weekends { Weekdays::BUSINESS } else { Weekdays::ALL }
}

/// Returns the share of the periods from the first to the last of `days` that have one of them.
fn compute_coverage(frequency: Frequency, days: &[Date]) -> f64 {
    let periods = days.iter().map(|&day| frequency.get_period(day)).dedup().collect_vec();
    periods.len() as f64 / f64::from(periods[periods.len() - 1] - periods[0] + 1)
}
