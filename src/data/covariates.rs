//! Calendar and Fourier covariates, which are known for every past and future period.

use std::f64::consts::TAU;

use itertools::Itertools;
use jiff::civil::{DateTime, Time};

use super::{Frequency, Period};

/// A cycle that a history covers fewer times than this cannot be told from a trend.
const MIN_CYCLE_COUNT: f64 = 2.0;
/// The highest Fourier order under [`CalendarEncoding::Full`]. It gives each weekday and each month
/// an effect of its own.
const MAX_ORDER: usize = 6;
/// A period within this fraction of a civil cycle's length is that cycle.
const CYCLE_TOLERANCE: f64 = 0.005;

/// How the position in each seasonal cycle is encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CalendarEncoding {
    /// Enough Fourier terms for a linear model to represent the cycle.
    Full,
    /// The phase and its first harmonic, for a non-linear model.
    Compact,
}

/// The source of a cycle's phase. The civil ones follow changes of the clocks and the lengths of
/// months and years.
#[derive(Clone, Copy, Debug, PartialEq)]
enum Cycle {
    Day,
    Week,
    /// The week in whole days, beside a cycle of the day.
    Weekday,
    Month,
    Year,
    /// A fixed number of periods.
    Fixed(f64),
}

impl Cycle {
    fn identify(frequency: Frequency, season: f64) -> Self {
        let mut candidates = Vec::new();
        if let Frequency::Intraday(clock) = frequency
            && clock.get_spec().open_slots.is_empty()
        {
            let week_length = clock.count_periods_per_week();
            candidates.extend([(Self::Day, week_length / 7.0), (Self::Week, week_length)]);
        }
        if frequency.is_daily_or_finer() {
            let year_length = frequency.get_year_length();
            candidates.extend([(Self::Month, year_length / 12.0), (Self::Year, year_length)]);
        }
        let is_match = |&(_, length): &(Self, f64)| (season / length - 1.0).abs() < CYCLE_TOLERANCE;
        candidates.into_iter().find(is_match).map_or(Self::Fixed(season), |(cycle, _)| cycle)
    }

    /// Returns the fraction of the cycle that has passed at `period`, which starts at `time`.
    fn compute_phase(self, period: Period, time: DateTime) -> f64 {
        let day_phase = || time.time().duration_since(Time::midnight()).as_secs_f64() / 86_400.0;
        let weekday = || f64::from(time.weekday().to_monday_zero_offset());
        match self {
            Self::Day => day_phase(),
            Self::Week => (weekday() + day_phase()) / 7.0,
            Self::Weekday => weekday() / 7.0,
            Self::Month => f64::from(time.day() - 1) / f64::from(time.days_in_month()),
            Self::Year => f64::from(time.day_of_year() - 1) / f64::from(time.days_in_year()),
            Self::Fixed(length) => f64::from(period).rem_euclid(length) / length,
        }
    }

    fn get_name(self) -> String {
        match self {
            Self::Day => "day".into(),
            Self::Week | Self::Weekday => "week".into(),
            Self::Month => "month".into(),
            Self::Year => "year".into(),
            Self::Fixed(length) => format!("{length:.0}-period cycle"),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Term {
    Phase,
    Sine(usize),
    Cosine(usize),
}

/// Lists the terms of a cycle that has `phase_count` distinct phases.
fn list_terms(phase_count: f64, encoding: CalendarEncoding) -> Vec<Term> {
    let (mut terms, max_order) = match encoding {
        CalendarEncoding::Full => (Vec::new(), MAX_ORDER.min(phase_count as usize / 2)),
        CalendarEncoding::Compact => (vec![Term::Phase], 1),
    };
    for order in 1..=max_order {
        // The sine of half a turn for each period is always 0.
        terms.extend((2.0 * order as f64 != phase_count).then_some(Term::Sine(order)));
        terms.push(Term::Cosine(order));
    }
    terms
}

/// The covariates of a set of seasonal cycles. Every value lies between −1 and 1.
#[derive(Clone, Debug, Default)]
pub struct CalendarCovariates {
    /// `None` if no cycle needs the civil time.
    civil_frequency: Option<Frequency>,
    cycles: Vec<(Cycle, Vec<Term>)>,
}

impl CalendarCovariates {
    /// Selects the terms of those `seasons`, in periods, that `history_length` periods cover twice.
    pub fn new(
        frequency: Frequency,
        seasons: &[f64],
        history_length: usize,
        encoding: CalendarEncoding,
    ) -> Self {
        let is_covered =
            |&&season: &&f64| season >= 2.0 && history_length as f64 >= MIN_CYCLE_COUNT * season;
        let covered = seasons.iter().filter(is_covered);
        let cycles = covered.map(|&it| (Cycle::identify(frequency, it), it)).collect_vec();
        let has_day = cycles.iter().any(|(cycle, _)| *cycle == Cycle::Day);
        let is_civil = cycles.iter().any(|(cycle, _)| !matches!(cycle, Cycle::Fixed(_)));
        let cycles = cycles.into_iter().map(|(cycle, season)| match cycle {
            Cycle::Week if has_day => (Cycle::Weekday, list_terms(7.0, encoding)),
            _ => (cycle, list_terms(season, encoding)),
        });
        Self { civil_frequency: is_civil.then_some(frequency), cycles: cycles.collect() }
    }

    /// Returns the number of covariates.
    pub fn count(&self) -> usize {
        self.cycles.iter().map(|(_, terms)| terms.len()).sum()
    }

    /// Lists the name of each covariate.
    pub fn list_names(&self) -> Vec<String> {
        let names = self.cycles.iter().flat_map(|(cycle, terms)| {
            let name = cycle.get_name();
            terms.iter().map(move |term| match term {
                Term::Phase => format!("phase of the {name}"),
                Term::Sine(order) => format!("sine {order} of the {name}"),
                Term::Cosine(order) => format!("cosine {order} of the {name}"),
            })
        });
        names.collect()
    }

    /// Appends the covariates of `period` to `row`.
    pub fn extend_row(&self, period: Period, row: &mut Vec<f64>) {
        let time = self.civil_frequency.and_then(|it| it.get_local_time(period));
        for (cycle, terms) in &self.cycles {
            let phase = cycle.compute_phase(period, time.unwrap_or_default());
            row.extend(terms.iter().map(|term| match *term {
                Term::Phase => 2.0 * phase - 1.0,
                Term::Sine(order) => (TAU * order as f64 * phase).sin(),
                Term::Cosine(order) => (TAU * order as f64 * phase).cos(),
            }));
        }
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    fn compute_row(covariates: &CalendarCovariates, period: Period) -> Vec<f64> {
        let mut row = Vec::new();
        covariates.extend_row(period, &mut row);
        assert_eq!((row.len(), covariates.list_names().len()), (covariates.count(), row.len()));
        row
    }

    #[test]
    fn full_encoding_has_one_term_less_than_a_short_cycle_has_periods() {
        for season in 2..=13 {
            let seasons = [season as f64];
            let covariates =
                CalendarCovariates::new(Frequency::Monthly, &seasons, 26, CalendarEncoding::Full);
            assert_eq!(covariates.count(), season - 1);
            assert_eq!(compute_row(&covariates, -1), compute_row(&covariates, season as i32 - 1));
        }
    }

    #[test]
    fn year_needs_two_cycles_and_follows_leap_years() {
        let create_covariates = |length| {
            let (seasons, encoding) = ([7.0, 365.25], CalendarEncoding::Compact);
            CalendarCovariates::new(Frequency::Daily, &seasons, length, encoding)
        };
        assert_eq!([13, 14, 730, 731].map(|it| create_covariates(it).count()), [0, 3, 3, 6]);
        for year in 2019..2026 {
            let period = Frequency::Daily.get_period(date(year, 1, 1));
            assert_eq!(compute_row(&create_covariates(731), period)[3..], [-1.0, 0.0, 1.0]);
        }
    }
}
