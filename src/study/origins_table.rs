//! The `[origins]` table, and its resolution into an [`OriginRule`].

use serde::Deserialize;

use super::defaults::DEFAULT_ORIGIN_COUNT;
use super::document::{LocateError, Position};
use super::origins::OriginRule;
use super::scalar::{MAX_PERIOD_COUNT, Scalar, parse_span_keys};
use crate::data::{Dataset, Frequency, Period};
use crate::models::within;
use crate::{Error, Result};

/// The periods that the origins may span, which equal those of the longest series.
const MAX_ORIGIN_SPAN: usize = 10_000_000;
/// Each origin after the data costs a fit on a history that is mostly a gap.
const MAX_PERIODS_AFTER_DATA: i64 = 1_000;
/// Each origin before the data costs only a skipped row.
const MAX_PERIODS_BEFORE_DATA: i64 = 10_000;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct OriginsTable {
    last: Option<usize>,
    from: Option<Scalar>,
    to: Option<Scalar>,
    pub(super) split: Option<[f64; 3]>,
    pub(super) step: Option<usize>,
    window: Option<Scalar>,
    pub(super) refit: Option<Scalar>,
}

impl OriginsTable {
    /// Resolves the table at `position`. `override_count` replaces `last` and `from`.
    pub(super) fn resolve_rule(
        &self,
        position: &Position<'_>,
        override_count: Option<usize>,
        data: &Dataset,
    ) -> Result<OriginRule> {
        let mut span = parse_span_keys([&self.from, &self.to], position, data.frequency)?;
        let start_keys = [self.last.is_some(), self.from.is_some(), self.split.is_some()];
        let (mut last, mut automatic) = (self.last, false);
        match (start_keys.into_iter().filter(|&is_set| is_set).count(), data.vintages.first()) {
            (0, Some(first_vintage)) => {
                let release_date = Frequency::Monthly.get_start_date(first_vintage.release_month);
                span.from = Some(data.frequency.get_period(release_date) - 1);
            }
            (0, None) => (last, automatic) = (Some(DEFAULT_ORIGIN_COUNT), override_count.is_none()),
            (1, _) => {}
            _ => {
                let message = "`[origins]` takes only one of `last`, `from` and `split`";
                return Err(position.locate_key_error(Error::input(message)));
            }
        }
        within("last", last.unwrap_or(1), 1..=MAX_PERIOD_COUNT).locate_at_key(position, "last")?;
        if let Some(count) = override_count {
            within("--origins", count, 1..=MAX_PERIOD_COUNT)?;
            (last, span.from) = (Some(count), None);
        }
        let step = self.step.unwrap_or(1);
        within("step", step, 1..=MAX_ORIGIN_SPAN / last.unwrap_or(1))
            .locate_at_key(position, "step")?;
        self.split.map_or(Ok(()), check_split).locate_at_key(position, "split")?;
        let window = self.window.as_ref().filter(|window| window.as_str() != "expanding");
        let window =
            window.map(|it| it.parse_count("window", "\"expanding\" or a number of periods"));
        let window = window.transpose().locate_at_key(position, "window")?;
        let rule =
            OriginRule { span, last, split: self.split, step, window, automatic, latest: false };
        check_origin_range(&rule, data).map_err(|error| position.locate_key_error(error))?;
        Ok(rule)
    }
}

fn check_split(split @ [training, validation, test]: [f64; 3]) -> Result<()> {
    let sums_to_100 = (training + validation + test - 100.0).abs() < 1e-6;
    if sums_to_100 && training > 0.0 && validation >= 0.0 && test > 0.0 {
        return Ok(());
    }
    Err(Error::input(format!(
        "`split` must be three percentages that add up to 100; got {split:?}"
    ))
    .with_help("write training, validation and test: split = [70, 15, 15]"))
}

/// Rejects origins far outside the data, before any of them is enumerated.
fn check_origin_range(origins: &OriginRule, data: &Dataset) -> Result<()> {
    let iter_series =
        || data.columns.iter().map(|column| &column.series).filter(|it| !it.is_empty());
    let starts = iter_series().map(|it| it.start());
    let Some((start, end)) = starts.min().zip(iter_series().map(|it| it.end()).max()) else {
        return Ok(());
    };
    let last_origin = i64::from(origins.span.to.unwrap_or(end));
    let first_origin = match (origins.span.from, origins.last) {
        (Some(from), _) => i64::from(from),
        (None, Some(count)) if !origins.automatic => {
            last_origin - (count.saturating_sub(1) * origins.step) as i64
        }
        _ => last_origin,
    };
    let check_distance = |distance: i64, limit: i64, relation: &str, boundary: Period| {
        if distance <= limit {
            return Ok(());
        }
        let (unit, date) = (data.frequency.get_unit_name(), data.frequency.format_period(boundary));
        Err(Error::input(format!(
            "the origins reach {distance} {unit}s {relation}, {date}; the limit is {limit}"
        ))
        .with_help("check `from`, `to` and `last` under [origins], and `--origins`"))
    };
    let (before, after) = (i64::from(start) - first_origin, last_origin - i64::from(end));
    check_distance(before, MAX_PERIODS_BEFORE_DATA, "before the first observation", start)?;
    check_distance(after, MAX_PERIODS_AFTER_DATA, "after the last observation", end)
}
