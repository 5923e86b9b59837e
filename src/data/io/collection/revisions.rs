//! Reconstructs the vintages of a table that records several releases of its series.

use foldhash::HashMap;
use itertools::Itertools;
use jiff::civil::Date;

use super::collector::WITHDRAWN_VALUE;
use crate::Result;
use crate::data::io::limits;
use crate::data::io::source::SourceTable;
use crate::data::{Column, Dataset, Frequency, Series, Vintage};

/// The time at which some values of a series were published.
#[derive(Clone, Copy)]
pub(super) enum Release {
    /// The whole series, as published on this day.
    Snapshot(Date),
    /// New or revised values, which were current from `start` through `end`.
    Revision { start: Option<Date>, end: Option<Date> },
}

impl Release {
    fn get_start(self) -> Option<Date> {
        match self {
            Self::Snapshot(date) => Some(date),
            Self::Revision { start, .. } => start,
        }
    }

    fn get_end(self) -> Date {
        match self {
            Self::Revision { end: Some(end), .. } => end,
            _ => Date::MAX,
        }
    }
}

/// The releases of one series.
struct RevisedSeries {
    /// The metadata, with no values.
    column: Column,
    /// Ordered by their start.
    releases: Vec<(Release, Series)>,
    /// Values that end on or after this day never expire.
    open_end: Date,
}

impl RevisedSeries {
    fn finish_releases(&mut self) {
        self.releases.sort_by_key(|(release, _)| (release.get_start(), release.get_end()));
        // A download of first releases has no replacement for the values that expire. In any other,
        // the latest end is that of the download's window.
        let mut periods = self.releases.iter().flat_map(|(_, series)| {
            (series.start()..=series.end()).filter(|&period| !series.get_value(period).is_nan())
        });
        let ends = self.releases.iter().map(|(release, _)| release.get_end());
        self.open_end = ends.max().filter(|_| !periods.all_unique()).unwrap_or(Date::MIN);
    }

    /// Returns the series as it was known at the end of `day`, if it had any value.
    fn build_as_of(&self, day: Date) -> Option<Column> {
        let published =
            &self.releases[..self.releases.partition_point(|it| it.0.get_start() <= Some(day))];
        let series = match published.last()? {
            (Release::Snapshot(_), series) => series.clone(),
            _ => {
                let is_current = |it: &&(Release, Series)| it.0.get_end() >= day.min(self.open_end);
                overlay_series(&published.iter().filter(is_current).map(|it| &it.1).collect_vec())?
            }
        };
        (!series.is_empty()).then(|| Column { series, ..self.column.clone() })
    }
}

/// Combines `layers`, of which the later ones take precedence.
fn overlay_series(layers: &[&Series]) -> Option<Series> {
    let start = layers.iter().map(|layer| layer.start()).min()?;
    let end = layers.iter().map(|layer| layer.end()).max()?;
    let mut values = vec![f64::NAN; (end - start + 1) as usize];
    for layer in layers {
        let targets = values[(layer.start() - start) as usize..].iter_mut();
        for (target, &value) in targets.zip(layer.values()).filter(|(_, value)| !value.is_nan()) {
            *target = if value == WITHDRAWN_VALUE { f64::NAN } else { value };
        }
    }
    Some(Series::new(start, values))
}

/// Builds the latest data from `pieces` or, if the options request them, a vintage for the end of
/// each month with a release. Appends a description to `notes`.
pub(super) fn build_revised_dataset(
    table: &SourceTable<'_>,
    frequency: Frequency,
    pieces: Vec<(Column, Option<Release>)>,
    notes: &mut Vec<String>,
) -> Result<Dataset> {
    let days = pieces.iter().filter_map(|(_, release)| release.as_ref()?.get_start());
    let days = days.sorted().dedup().collect_vec();
    let (mut all_series, mut indices) = (Vec::new(), HashMap::default());
    for (mut column, release) in pieces {
        let values = std::mem::take(&mut column.series);
        let index =
            *indices.entry((column.name.clone(), column.member.clone())).or_insert_with(|| {
                all_series.push(RevisedSeries {
                    column,
                    releases: Vec::new(),
                    open_end: Date::MIN,
                });
                all_series.len() - 1
            });
        all_series[index].releases.extend(release.map(|release| (release, values)));
    }
    all_series.iter_mut().for_each(RevisedSeries::finish_releases);
    let mut value_count = 0;
    let mut build_columns = |day| {
        let mut columns = Vec::new();
        for column in all_series.iter().filter_map(|series| series.build_as_of(day)) {
            let length = column.series.values().len() as u64;
            value_count += length;
            limits::SPAN.check_count(&table.name, length)?;
            limits::VALUES.check_count(&table.name, value_count)?;
            columns.push(column);
        }
        Ok(columns)
    };
    if !table.options.keeps_vintages || days.len() < 2 {
        let columns: Result<_> = build_columns(Date::MAX);
        notes.extend((days.len() > 1).then(|| format!("the latest of {} vintages", days.len())));
        return Ok(Dataset::new(frequency, columns?, String::new()));
    }
    if !Vintage::supports_frequency(frequency) {
        return Err(table.make_read_error(format!("its vintages are {frequency}")).with_help(
            "vintages must be monthly, quarterly or annual; remove `actuals` to read the latest",
        ));
    }
    let month_ends = days.iter().map(|day| day.last_of_month()).dedup();
    let vintages = month_ends.map(|day| {
        Ok(Vintage {
            release_month: Frequency::Monthly.get_period(day),
            columns: build_columns(day)?,
        })
    });
    let vintages = vintages.collect::<Result<Vec<_>>>()?;
    notes.push(Vintage::describe_releases(&vintages));
    Ok(Dataset::from_vintages(frequency, String::new(), vintages))
}
