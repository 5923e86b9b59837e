//! The `[explain]` table: the settings and sub-periods that `graveyard explain` varies.

use serde::Deserialize;

use super::document::{LocateError, Position};
use super::scalar::{Scalar, parse_span_keys};
use crate::Result;
use crate::data::{Frequency, Period};
use crate::models::{ExplanationVariants, SubPeriod, within};

/// The limit on the length of each list, since every item costs one more forest.
const MAX_VARIANT_COUNT: usize = 20;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ExplainTable {
    trees: Vec<usize>,
    min_parent: Vec<usize>,
    periods: Vec<DateRangeTable>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DateRangeTable {
    from: Option<Scalar>,
    to: Option<Scalar>,
}

impl ExplainTable {
    pub(super) fn resolve_variants(
        &self,
        position: &Position<'_>,
        frequency: Frequency,
    ) -> Result<ExplanationVariants> {
        let Self { trees, min_parent, periods } = self;
        let check_length = |key, length| {
            within(&format!("number of {key}"), length, 0..=MAX_VARIANT_COUNT)
                .locate_at_key(position, key)
        };
        for (key, sizes, range) in
            [("trees", trees, 1..=20_000), ("min_parent", min_parent, 2..=100_000)]
        {
            check_length(key, sizes.len())?;
            for (index, &size) in sizes.iter().enumerate() {
                within(key, size, range.clone())
                    .locate_at(&position.join_key(key).join_index(index))?;
            }
        }
        check_length("periods", periods.len())?;
        let mut sub_periods: Vec<SubPeriod> = Vec::new();
        for (index, DateRangeTable { from, to }) in periods.iter().enumerate() {
            let range_position = position.join_key("periods").join_index(index);
            let span = parse_span_keys([from, to], &range_position, frequency)?;
            let (from, to) = (span.from.unwrap_or(Period::MIN), span.to.unwrap_or(Period::MAX));
            let sub_period = SubPeriod { name: span.describe(frequency), from, to };
            // The whole sample is always explained.
            if span != Default::default() && !sub_periods.contains(&sub_period) {
                sub_periods.push(sub_period);
            }
        }
        Ok(ExplanationVariants {
            trees: trees.clone(),
            min_parent: min_parent.clone(),
            periods: sub_periods,
        })
    }
}
