//! Resolves `missing` and `exclude` under `[data]`.

use foldhash::HashSet;
use itertools::Itertools;
use toml::Value;

use super::document::{LocateError, Position};
use super::file::StudyFile;
use super::resolved::Study;
use super::scalar::Scalar;
use crate::Result;
use crate::data::{
    Column, ColumnIndex, Dataset, Frequency, GapRule, MissingValues, Period, PeriodSpan,
};
use crate::models::within;

const MAX_EXCLUDED_SPAN_COUNT: usize = 1_000;
/// Gaps resemble absent sales only above this share of the periods, which exceeds that of a stock
/// exchange's holidays.
const MIN_ABSENT_SHARE: f64 = 0.05;
/// They must also form this many separate runs, unlike an outage.
const MIN_ABSENT_RUN_COUNT: usize = 5;

/// Resolves the rule of `file`, except for its [`GapRule::record_end`].
pub(super) fn resolve_gap_rule(
    file: &StudyFile,
    data_position: &Position<'_>,
    frequency: Frequency,
) -> Result<GapRule> {
    let position = data_position.join_key("exclude");
    let spans: Vec<Scalar> = match file.data.exclude.clone() {
        None => Vec::new(),
        Some(list @ Value::Array(_)) => position.deserialise(list)?,
        Some(span) => vec![position.deserialise(span)?],
    };
    within("number of excluded spans", spans.len(), 0..=MAX_EXCLUDED_SPAN_COUNT)
        .locate_at(&position)?;
    let parse_span = |(index, span): (usize, &Scalar)| {
        let position = if spans.len() > 1 { &position.join_index(index) } else { &position };
        PeriodSpan::parse(span.as_str(), frequency).locate_at(position)
    };
    let excluded = spans.iter().enumerate().map(parse_span).try_collect()?;
    Ok(GapRule { missing: file.data.missing, record_end: None, excluded })
}

/// Finds the last period of a record of sales; `None` unless absent values are zeros.
///
/// Planned covariates run past the record, so predictors do not count. A column that the study does
/// not list counts if it has gaps, as the sales of another product would.
pub(super) fn find_record_end(study: &Study, file: &StudyFile, data: &Dataset) -> Option<Period> {
    if study.gaps.missing != MissingValues::Zero {
        return None;
    }
    let model_lists = file.models.iter().flatten().filter_map(|model| model.get("predictors"));
    let predictors = model_lists.filter_map(Value::as_array).flatten().chain(&file.predictors);
    let predictor_names: HashSet<_> = predictors
        .filter_map(|entry| entry.get("column").or(entry.get("id")).unwrap_or(entry).as_str())
        .collect();
    let target_names: HashSet<_> = study.series.iter().map(|spec| spec.column.as_str()).collect();
    let is_listed = |column: &Column| target_names.contains(column.name.as_str());
    let is_sales = |column: &&Column| {
        !predictor_names.contains(column.name.as_str())
            && (file.series.is_none() || is_listed(column) || column.series.count_gaps() > 0)
    };
    let iter_columns = || data.columns.iter().filter(|column| !column.series.is_empty());
    let get_end = |column: &Column| column.series.end();
    let sales_end = iter_columns().filter(is_sales).map(get_end).max();
    sales_end.or_else(|| iter_columns().filter(|column| is_listed(column)).map(get_end).max())
}

impl Study {
    /// Whether the gaps of the series look like periods without sales: they are frequent and
    /// scattered, no value is 0, and the smallest values are far below the largest.
    pub(crate) fn has_absent_sales(&self, data: &Dataset) -> bool {
        let has_gaps = |column: &Column| column.series.count_gaps() > 0;
        if self.gaps.missing != MissingValues::Skip || !data.columns.iter().any(has_gaps) {
            return false;
        }
        let (columns, mut period_count) = (ColumnIndex::new(data), 0);
        let (mut gap_count, mut run_count) = (0, 0);
        for spec in &self.series {
            let Some(column) = columns.get_column(&spec.column, spec.member.as_deref()) else {
                continue;
            };
            let values = column.series.values();
            let observed = values.iter().copied().filter(|value| !value.is_nan());
            let Some((min, max)) = observed.minmax().into_option() else { continue };
            period_count += values.len();
            if min > 0.0 && (min == 1.0 || 2.0 * min <= max) && spec.transform.is_level_like() {
                gap_count += column.series.count_gaps();
                run_count +=
                    values.array_windows().filter(|[a, b]| a.is_nan() && !b.is_nan()).count();
            }
        }
        run_count >= MIN_ABSENT_RUN_COUNT
            && gap_count as f64 > MIN_ABSENT_SHARE * period_count as f64
    }

    /// Formats the excluded spans for users; `none` if there are none.
    pub(crate) fn describe_excluded(&self) -> String {
        match &self.gaps.excluded[..] {
            [] => "none".into(),
            spans => spans.iter().map(|span| span.describe(self.frequency)).join(", "),
        }
    }
}
