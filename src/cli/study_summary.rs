//! The description of a study and its data that precedes a backtest.

use itertools::Itertools;

use super::leaderboard;
use super::terminal::{format_count, format_quantity, print_stderr, sanitise_line};
use crate::Result;
use crate::data::{ColumnIndex, Dataset, find_coarser_frequency};
use crate::study::{Loss, RefitSchedule, Study, format_horizons};

const MAX_INSPECTED_SERIES: usize = 200;
const MAX_LISTED_SERIES: usize = 5;

/// Prints how the data and the study were interpreted, before any fit starts.
pub(super) fn print_study_summary(study: &Study, data: &Dataset) -> Result<()> {
    print_stderr!("Read {}: {}.", sanitise_line(&study.data.file), describe_dataset(data));
    print_stderr!(
        "Study {}: {} series, {}; horizons {}; origins: {}. {}.",
        sanitise_line(&study.name),
        format_count(study.series.len()),
        format_quantity(study.models.len(), "model"),
        format_horizons(&study.horizons),
        study.origins.describe(study.frequency),
        leaderboard::describe_transforms(study),
    );
    if !study.dropped_horizons.is_empty() {
        let dropped = format_horizons(&study.dropped_horizons);
        print_stderr!("Dropped horizons: {dropped}. The data is too short to score them.");
    }
    print_coarser_series(study);
    print_pool_schedule(study);
    print_refit_intervals(study);
    print_loss(study);
    print_gap_rule(study, data);
    print_unpooled_models(study);
    warn_about_rebased_series(study, data)
}

/// Describes the layout, frequency, date range, series count and gaps of `data` on one line.
pub(super) fn describe_dataset(data: &Dataset) -> String {
    let iter_nonempty_series =
        || data.columns.iter().map(|column| &column.series).filter(|series| !series.is_empty());
    let format_period = |period: Option<_>| {
        period.map(|period| data.frequency.format_period(period)).unwrap_or_default()
    };
    let (first, last) = (
        iter_nonempty_series().map(|series| series.start()).min(),
        iter_nonempty_series().map(|series| series.end()).max(),
    );
    let gaps = iter_nonempty_series()
        .map(|series| series.count_gaps())
        .filter(|&gaps| gaps > 0)
        .collect_vec();
    let gaps = match gaps.len() {
        0 => "no gaps".into(),
        series => format!(
            "{} in {} series",
            format_quantity(gaps.iter().sum(), "gap"),
            format_count(series)
        ),
    };
    let empty = match data.columns.len() - iter_nonempty_series().count() {
        0 => String::new(),
        empty => format!(", {} of them empty", format_count(empty)),
    };
    format!(
        "{}; {}, {} to {}; {} series{empty}; {gaps}",
        sanitise_line(&data.layout),
        data.frequency,
        format_period(first),
        format_period(last),
        format_count(data.columns.len())
    )
}

/// Names the targets that were left out for their frequency, and the setting that forecasts them.
fn print_coarser_series(study: &Study) {
    for frequency in study.coarser_series.iter().map(|(_, frequency)| frequency).unique() {
        let mut series = study.coarser_series.iter().filter(|it| it.1 == *frequency);
        let ids = series.by_ref().take(MAX_LISTED_SERIES);
        let names = ids.map(|(id, _)| format!("`{}`", sanitise_line(id))).join(", ");
        let others = match series.count() {
            0 => String::new(),
            count => format!(" and {} more", format_count(count)),
        };
        print_stderr!(
            "Not forecast: the {frequency} {names}{others}, since the study's periods are {}s. To \
             forecast {frequency} series, set `frequency = \"{frequency}\"` under [data].",
            study.frequency.get_unit_name()
        );
    }
}

/// States how many fits serve the origins of the pooled models that set no `refit`.
fn print_pool_schedule(study: &Study) {
    let shared = study.iter_all_forecasters().filter(|(.., it)| it.refit == RefitSchedule::Shared);
    let names =
        shared.map(|(_, model, _)| sanitise_line(model.get_base_name())).unique().join(", ");
    if !names.is_empty() {
        let fit_count = study.pools.iter().map(|pool| pool.fit_count).sum();
        let origin_count = study.pools.iter().map(|pool| pool.origin_count).sum();
        let is_aligned = study.series.iter().any(|spec| spec.pool_offset != 0);
        print_stderr!(
            "Pooled: {names}, with {} for {}{}.",
            format_quantity(fit_count, "fit"),
            format_quantity(origin_count, "origin"),
            if is_aligned { "; the series are aligned at their ends" } else { "" },
        );
    }
}

/// Names the models that are not refitted at every origin, with their intervals.
fn print_refit_intervals(study: &Study) {
    let intervals = study.iter_all_forecasters().filter_map(|(_, model, it)| match it.refit {
        RefitSchedule::Every(interval @ 2..) => {
            Some(format!("{} every {interval}", sanitise_line(model.get_base_name())))
        }
        _ => None,
    });
    let intervals = intervals.unique().join(", ");
    if !intervals.is_empty() {
        print_stderr!("Refitted at intervals, in origins: {intervals}.");
    }
}

fn print_loss(study: &Study) {
    if study.loss == Loss::Rmsse {
        print_stderr!("Models are ranked by RMSSE, the default loss for intermittent demand.");
    }
}

/// States how absent and excluded values are treated, unless that is the default and suits the data.
fn print_gap_rule(study: &Study, data: &Dataset) {
    if let Some(end) = study.gaps.record_end {
        let end = study.frequency.format_period(end);
        print_stderr!("Absent values count as 0 from each series' first value through {end}.");
    } else if let Some((id, frequency)) = find_coarser_target(study, data) {
        print_stderr!(
            "`{}` is {frequency}, but the study's periods are {}s. To forecast it at its own \
             frequency, set `frequency = \"{frequency}\"` under [data].",
            sanitise_line(id),
            study.frequency.get_unit_name()
        );
    } else if study.has_absent_sales(data) {
        print_stderr!(
            "The gaps look like periods without sales, but count as unknown values. If they are \
             zeros, set `missing = \"zero\"` under [data]."
        );
    }
    if !study.gaps.excluded.is_empty() {
        print_stderr!("Excluded from fitting and scoring: {}.", study.describe_excluded());
    }
}

/// Returns the id and frequency of the first target that is observed less often than the calendar.
fn find_coarser_target<'a>(study: &'a Study, data: &Dataset) -> Option<(&'a str, &'static str)> {
    // In a large set of sales, some series has such intervals by chance.
    if study.series.len() > MAX_INSPECTED_SERIES {
        return None;
    }
    let columns = ColumnIndex::new(data);
    study.series.iter().find_map(|spec| {
        let column = columns.get_column(&spec.column, spec.member.as_deref())?;
        Some((&*spec.id, find_coarser_frequency(&column.series, data.frequency)?))
    })
}

/// Names the models that study-level `pooled = true` leaves with one fit for each series.
fn print_unpooled_models(study: &Study) {
    let unpooled =
        study.iter_forecasters().filter(|(_, it)| it.scope == crate::study::FitScope::Local);
    let names = unpooled.map(|(model, _)| sanitise_line(model.get_base_name())).unique().join(", ");
    if study.pools_by_default && !names.is_empty() {
        print_stderr!("Not pooled, and so fitted to each series alone: {names}.");
    }
}

fn warn_about_rebased_series(study: &Study, data: &Dataset) -> Result<()> {
    let rebased = study.find_rebased_series(data)?;
    if !rebased.is_empty() {
        let names = rebased.iter().map(|(spec, _)| sanitise_line(&spec.id)).join(", ");
        print_stderr!(
            "Warning: the level of {names} is not comparable across vintages, since a release \
             shifted its whole past. Its forecasts are scored only up to that release; a growth \
             rate such as `mom_pct` is free of the shift."
        );
    }
    Ok(())
}
