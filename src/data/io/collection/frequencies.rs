//! Selects one frequency from a table that has several.

use std::ops::Range;

use itertools::Itertools;
use jiff::civil::Date;

use crate::data::io::frequency_setting::FrequencySetting;
use crate::data::io::layout::parse_any_order;
use crate::data::io::parsing::dates::ParsedDate;
use crate::data::{Frequency, Series, get_epoch_day};

/// Spacings that differ by less than this factor are the same frequency.
const MIN_SPACING_RATIO: f64 = 1.5;
/// Each frequency's name, its intervals in days, and the number of them that intermittent sales are
/// unlikely to have by chance.
const COARSER_FREQUENCIES: [(&str, Range<f64>, usize); 4] = [
    ("weekly", 6.5..7.5, 6),
    ("monthly", 27.0..36.0, 5),
    ("quarterly", 83.0..99.0, 3),
    ("annual", 355.0..385.0, 3),
];

/// The dates that are written at one resolution, such as all quarters.
struct DateGroup {
    resolution: Frequency,
    /// Sorted and distinct.
    days: Vec<i32>,
}

/// The resolutions of the dates that are left out, each with its number of dates.
#[derive(Default)]
pub(super) struct ExcludedDates(Vec<(Frequency, usize)>);

impl ExcludedDates {
    /// Keeps the finest dates among `texts`, or the coarsest that suit `setting`.
    pub(super) fn select_dates<T: AsRef<str>>(
        texts: impl Iterator<Item = T> + Clone,
        setting: Option<FrequencySetting>,
    ) -> Self {
        // Dates with the same pattern of digits have the same resolution, except that `2011-12` is
        // a month and `2012-13` a fiscal year. Their first one therefore speaks for all.
        let get_pattern = |text: &T| {
            let bytes = text.as_ref().bytes().take(12);
            bytes.fold(0, |pattern: u128, byte| {
                pattern << 8 | u128::from(if byte.is_ascii_digit() { b'0' } else { byte })
            })
        };
        let examples = texts
            .clone()
            .dedup_by(|a, b| get_pattern(a) == get_pattern(b))
            .unique_by(get_pattern)
            .collect_vec();
        let is_decimal =
            |text: &T| text.as_ref().parse::<f64>().is_ok() && text.as_ref().contains('.');
        let resolutions: Option<Vec<_>> =
            examples.iter().map(|text| Some(parse_any_order(text.as_ref())?.resolution)).collect();
        if resolutions.is_none_or(|it| it.iter().all_equal()) || examples.iter().any(is_decimal) {
            return Self::default();
        }
        let groups = group_by_resolution(texts.filter_map(|text| parse_any_order(text.as_ref())));
        let spacings = groups.iter().map(DateGroup::estimate_spacing).collect_vec();
        // A single date in another notation is a typing error, which the calendar reports.
        let established = || groups.iter().zip(&spacings).filter(|(group, _)| group.days.len() > 1);
        let requested = setting.map(|it| get_period_days(it.to_frequency(Date::ZERO)));
        let suitable = established()
            .filter(|it| requested.is_some_and(|days| *it.1 < MIN_SPACING_RATIO * days));
        let selected = (suitable.max_by(|a, b| a.1.total_cmp(b.1)))
            .or_else(|| established().min_by(|a, b| a.1.total_cmp(b.1)));
        let Some((selected, &selected_spacing)) = selected else { return Self::default() };
        let is_excluded = |(group, spacing): &(&DateGroup, &f64)| {
            let ratio = (**spacing / selected_spacing).max(selected_spacing / **spacing);
            let summarises_selected = || {
                let period = group.resolution.get_period_of_epoch_day(group.days[0]);
                let days = selected.days.iter();
                days.filter(|&&day| group.resolution.get_period_of_epoch_day(day) == period).count()
                    > 1
            };
            ratio >= MIN_SPACING_RATIO && (group.days.len() > 1 || summarises_selected())
        };
        let excluded = groups.iter().zip(&spacings).filter(is_excluded);
        Self(excluded.map(|(group, _)| (group.resolution, group.days.len())).collect())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn contains(&self, text: &str) -> bool {
        parse_any_order(text).is_some_and(|date| self.0.iter().any(|it| it.0 == date.resolution))
    }

    pub(super) fn describe_dates(&self) -> Option<String> {
        let mut counts = self.0.iter().map(|(resolution, count)| format!("{count} {resolution}"));
        let noun = if matches!(self.0[..], [(_, 1)]) { "date" } else { "dates" };
        (!self.is_empty()).then(|| format!("left out {} {noun}", counts.join(" and ")))
    }
}

fn group_by_resolution(dates: impl Iterator<Item = ParsedDate>) -> Vec<DateGroup> {
    let mut groups: Vec<DateGroup> = Vec::new();
    for ParsedDate { first_day, resolution, .. } in dates {
        match groups.iter_mut().find(|group| group.resolution == resolution) {
            Some(group) => group.days.push(get_epoch_day(first_day)),
            None => groups.push(DateGroup { resolution, days: vec![get_epoch_day(first_day)] }),
        }
    }
    for group in &mut groups {
        group.days.sort_unstable();
        group.days.dedup();
    }
    groups
}

impl DateGroup {
    /// Returns the lower quartile of the intervals in days, which is robust to gaps.
    fn estimate_spacing(&self) -> f64 {
        let intervals = self.days.array_windows().map(|[a, b]| b - a).sorted().collect_vec();
        let interval = intervals.get(intervals.len() / 4).copied().unwrap_or(0);
        get_period_days(self.resolution).max(interval.into())
    }
}

fn get_period_days(frequency: Frequency) -> f64 {
    365.25 / frequency.get_year_length()
}

/// Returns the frequency of `series`, if it is regular and coarser than its calendar `frequency`.
pub(crate) fn find_coarser_frequency(
    series: &Series,
    frequency: Frequency,
) -> Option<&'static str> {
    let indices = series.values().iter().positions(|value| !value.is_nan());
    let intervals = indices
        .tuple_windows()
        .map(|(a, b)| (b - a >= 3).then(|| (b - a) as f64 * get_period_days(frequency)));
    let intervals: Vec<f64> = intervals.collect::<Option<_>>()?;
    let mut candidates = COARSER_FREQUENCIES.into_iter();
    let found = candidates.find(|(_, days, min_count)| {
        let count = intervals.iter().filter(|&interval| days.contains(interval)).count();
        count >= *min_count && 5 * count >= 4 * intervals.len()
    });
    found.map(|(name, ..)| name)
}
