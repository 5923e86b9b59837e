//! Removes the targets that are observed less often than the calendar has periods.

use super::resolved::Study;
use super::series_spec::SeriesSpec;
use crate::data::{ColumnIndex, MissingValues, find_coarser_frequency};
use crate::{Error, Result};

/// Moves such targets from `series` to `coarser_series`, unless `missing` fills their gaps. They
/// have no consecutive values to fit or to scale errors by, and would distort pooled results.
///
/// # Errors
/// An input error if no target remains.
pub(super) fn remove_coarser_series(study: &mut Study, columns: &ColumnIndex<'_>) -> Result<()> {
    if study.gaps.missing != MissingValues::Skip {
        return Ok(());
    }
    let calendar = study.frequency;
    let find_frequency = |spec: &SeriesSpec| {
        let column = columns.get_column(&spec.column, spec.member.as_deref())?;
        find_coarser_frequency(&column.series, calendar)
    };
    study.series.retain(|spec| {
        let frequency = find_frequency(spec);
        study.coarser_series.extend(frequency.map(|it| (spec.id.clone(), it.to_owned())));
        frequency.is_none()
    });
    match study.coarser_series.first() {
        Some((id, frequency)) if study.series.is_empty() => {
            let message = format!("`{id}` is {frequency}, but the data's calendar is {calendar}");
            Err(Error::input(message).with_help(format!(
                "set `frequency = \"{frequency}\"` under [data] in a study file"
            )))
        }
        _ => Ok(()),
    }
}
