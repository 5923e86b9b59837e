//! The ticks of a time axis, whose coordinates are periods. Closed days and hours take no space.

use itertools::chain;
use jiff::civil::{DateTime, date};
use jiff::{SignedDuration, Span};

use crate::data::{Frequency, Period};

const DAY_SECONDS: i64 = 86_400;
/// The mean length of a month.
const MONTH_SECONDS: i64 = 2_629_746;
/// A Monday at the start of a year, from which ticks are counted.
const EPOCH: DateTime = date(1900, 1, 1).at(0, 0, 0, 0);

/// The distance between ticks.
#[derive(Clone, Copy)]
enum TickStep {
    Seconds(i64),
    Months(i64),
}

impl TickStep {
    fn iter_ascending() -> impl Iterator<Item = Self> {
        chain!(
            [1, 5, 15, 30, 60, 300, 900, 1800].map(Self::Seconds),
            [1, 3, 6, 12].map(|hours| Self::Seconds(3600 * hours)),
            [1, 2, 7, 14].map(|days| Self::Seconds(DAY_SECONDS * days)),
            [1, 3, 6].map(Self::Months),
            [1, 2, 5, 10, 20, 50, 100, 200, 500, 1000, 2000].map(|years| Self::Months(12 * years)),
        )
    }

    fn count_seconds(self) -> i64 {
        match self {
            Self::Seconds(seconds) => seconds,
            Self::Months(months) => months * MONTH_SECONDS,
        }
    }

    /// Iterates over the multiples of the step, from the last one that is not after `start`.
    fn iter_times(self, start: DateTime) -> impl Iterator<Item = DateTime> {
        (0..).map_while(move |index| match self {
            Self::Seconds(step) => {
                let multiple = start.duration_since(EPOCH).as_secs().div_euclid(step) + index;
                EPOCH.checked_add(SignedDuration::from_secs(multiple * step)).ok()
            }
            Self::Months(step) => {
                let month = 12 * i64::from(start.year()) + i64::from(start.month()) - 1;
                let month = (month.div_euclid(step) + index) * step;
                DateTime::ZERO.checked_add(Span::new().try_months(month).ok()?).ok()
            }
        })
    }

    fn format_label(self, frequency: Frequency, time: DateTime) -> String {
        let pattern = match self {
            Self::Months(12..) => return time.year().to_string(),
            Self::Months(_) if frequency == Frequency::Quarterly => "%YQ%q",
            Self::Months(_) => "%Y-%m",
            Self::Seconds(DAY_SECONDS..) => "%F",
            Self::Seconds(60..) => "%-d %b %R",
            Self::Seconds(_) => "%T",
        };
        time.strftime(pattern).to_string()
    }
}

/// Lists at most about `tick_count` ticks at round times from `first` through `last`. Returns
/// `None` for integer time.
pub(super) fn list_time_ticks(
    frequency: Frequency,
    [first, last]: [Period; 2],
    tick_count: f64,
) -> Option<Vec<(f64, String)>> {
    let (start, end) = (frequency.get_local_time(first)?, frequency.get_local_time(last)?);
    let seconds = end.duration_since(start).as_secs_f64();
    // The tolerance admits a step of one period although periods differ in length.
    let period_seconds = 0.9 * seconds / f64::from(last - first).max(1.0);
    let min_seconds = (seconds / tick_count).max(period_seconds);
    let step = TickStep::iter_ascending().find(|it| it.count_seconds() as f64 >= min_seconds);
    let Some(step) = step.filter(|_| first < last) else {
        return Some(vec![(first.into(), frequency.format_period(first))]);
    };
    let times = step.iter_times(start).skip_while(|&it| it < start).take_while(|&it| it <= end);
    let create_tick = |time| {
        let period = frequency.get_period_of_time(time);
        let period_start = frequency.get_local_time(period).unwrap_or(time);
        let next_start = frequency.get_local_time(period + 1).unwrap_or(time);
        let fraction = time.duration_since(period_start).as_secs_f64()
            / next_start.duration_since(period_start).as_secs_f64().max(1.0);
        (f64::from(period) + fraction, step.format_label(frequency, time))
    };
    Some(times.map(create_tick).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn list_labels(frequency: Frequency, period_count: Period) -> Vec<String> {
        let first = frequency.get_period(date(2007, 10, 3));
        let ticks = list_time_ticks(frequency, [first, first + period_count], 5.0).unwrap();
        ticks.into_iter().map(|(_, label)| label).collect()
    }

    #[test]
    fn ticks_are_round_times_and_at_least_a_period_apart() {
        assert_eq!(list_labels(Frequency::Monthly, 105), ["2008", "2010", "2012", "2014", "2016"]);
        assert_eq!(list_labels(Frequency::Annual, 2), ["2007", "2008", "2009"]);
        assert_eq!(list_labels(Frequency::Quarterly, 2), ["2007Q4", "2008Q1", "2008Q2"]);
        assert_eq!(list_labels(Frequency::Daily, 100), ["2007-11", "2007-12", "2008-01"]);
        assert_eq!(list_labels(Frequency::BusinessDaily, 10), ["2007-10-08", "2007-10-15"]);
        assert_eq!(list_labels(Frequency::Daily, 0), ["2007-10-03"]);
    }
}
