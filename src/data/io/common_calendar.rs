//! Puts tables that were read separately on one calendar.
//!
//! Files of one frequency can differ in the weekday of their weeks, their closed days and hours, and
//! their offsets from UTC.

use itertools::Itertools;

use super::inference::get_nearest_period;
use super::limits;
use crate::data::{Clock, ClockSpec, Dataset, Frequency, Period, Series};

/// Whether `first` and `second` have periods of the same length, and times of the same type.
pub(super) fn have_same_step(first: Frequency, second: Frequency) -> bool {
    match (first, second) {
        (Frequency::Intraday(first), Frequency::Intraday(second)) => {
            let get_step = |spec: &ClockSpec| (spec.step, spec.zone.is_some());
            get_step(first.get_spec()) == get_step(second.get_spec())
        }
        (Frequency::Intraday(_), _) | (_, Frequency::Intraday(_)) => false,
        (Frequency::Weekly(_), Frequency::Weekly(_)) => true,
        _ => first == second || (first.is_daily_or_finer() && second.is_daily_or_finer()),
    }
}

/// Returns the calendar with the fewest periods that has one for every value of `tables`, which
/// must have the same step.
pub(super) fn find_common_calendar(tables: &[Dataset]) -> Option<Frequency> {
    // A named zone also knows the clock changes that a file with one offset did not include.
    let has_fixed_offset = |frequency: &Frequency| match frequency {
        Frequency::Intraday(clock) => clock.get_zone().to_fixed_offset().is_ok(),
        _ => false,
    };
    let mut candidates = Vec::new();
    for frequency in tables.iter().map(|data| data.frequency) {
        candidates.extend(Some(frequency).filter(|it| !candidates.contains(it)));
    }
    candidates.sort_by_key(|it| (it.get_periods_per_year(), has_fixed_offset(it)));
    let always_open = candidates.iter().filter_map(|&it| remove_closures(it)).collect_vec();
    let holds_table = |frequency: Frequency, data: &Dataset| {
        let mut all_series = data.columns.iter().map(|column| &column.series);
        data.frequency == frequency
            || all_series.all(|series| convert_series(series, data.frequency, frequency).is_some())
    };
    candidates
        .into_iter()
        .chain(always_open)
        .find(|&it| tables.iter().all(|data| holds_table(it, data)))
}

/// Moves `data` to the calendar `frequency`. Returns `None` if that has no period for a value.
pub(super) fn convert_calendar(mut data: Dataset, frequency: Frequency) -> Option<Dataset> {
    if data.frequency != frequency {
        have_same_step(data.frequency, frequency).then_some(())?;
        for column in &mut data.columns {
            column.series = convert_series(&column.series, data.frequency, frequency)?;
        }
    }
    Some(Dataset { frequency, ..data })
}

fn remove_closures(frequency: Frequency) -> Option<Frequency> {
    match frequency {
        Frequency::Intraday(clock) => {
            let spec = ClockSpec { open_slots: Vec::new(), is_civil: false, ..clock.into() };
            Clock::try_from(spec).ok().map(Frequency::Intraday)
        }
        _ => frequency.is_daily_or_finer().then_some(Frequency::Daily),
    }
}

fn convert_series(series: &Series, source: Frequency, target: Frequency) -> Option<Series> {
    let convert_period = |period: Period| {
        if let Frequency::Weekly(_) = target {
            return Some(get_nearest_period(target, source.get_start_date(period)));
        }
        let time = source.encode_period(period);
        Some(target.decode_period(time)).filter(|&it| target.encode_period(it) == time)
    };
    if series.is_empty() {
        return Some(Series::default());
    }
    let start = convert_period(series.start())?;
    let length = (convert_period(series.end())? - start + 1) as usize;
    let mut values = (length as u64 <= limits::SPAN.maximum).then(|| vec![f64::NAN; length])?;
    for (period, &value) in (series.start()..).zip(series.values()).filter(|it| !it.1.is_nan()) {
        *values.get_mut((convert_period(period)? - start) as usize)? = value;
    }
    Some(Series::new(start, values))
}
