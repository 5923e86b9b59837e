//! One vintage of a target series, with its gaps filled.

use std::sync::OnceLock;

use itertools::Itertools;

use super::column_index::ColumnIndex;
use super::gaps::GapStatuses;
use super::request::{SeriesRequest, Target};
use crate::Result;
use crate::data::hashing::HashChain;
use crate::data::{Frequency, Period, PeriodSpan, Series, fill_gaps};
use crate::numerics::statistics::differencing::difference;

/// One vintage of a series.
#[derive(Clone, Debug)]
pub(super) struct SeriesVintage {
    pub(super) release_month: Option<Period>,
    /// The last period that had ended at the release, which is the origin that the vintage serves.
    pub(super) served_origin: Option<Period>,
    /// The untransformed values, unless they equal `transformed`.
    raw: Option<Series>,
    pub(super) transformed: Series,
    /// The first differences of `transformed`, if the target is [`Target::Change`].
    differences: Option<Series>,
    bridge: Option<GapBridge>,
    /// The modelled values with gaps filled, if they have gaps. Computed on first use.
    filled_values: OnceLock<Option<Vec<f64>>>,
    /// The statuses of the modelled values. Computed on first use.
    gaps: OnceLock<Option<GapStatuses>>,
    /// The hash chain of the filled values. Computed on first use.
    pub(super) hash_chain: OnceLock<HashChain>,
    /// The hash chain of the untransformed values. Computed on first use.
    pub(super) raw_hash_chain: OnceLock<HashChain>,
    /// The transformed value of a level of 0, and the first period below it. Computed on first use.
    pub(super) lower_bound: OnceLock<(f64, Period)>,
}

/// A series of changes in which the change across each gap in the level is apportioned to the
/// periods that it spans.
#[derive(Clone, Debug)]
struct GapBridge {
    /// One for each modelled value; NaN where it is neither observed nor apportioned.
    values: Vec<f64>,
    /// Whether the level of each period is observed. The values up to such a period depend on no
    /// later one.
    is_settled: Vec<bool>,
}

impl SeriesVintage {
    pub(super) fn load(
        request: &SeriesRequest<'_>,
        columns: &ColumnIndex<'_>,
        vintage_index: usize,
    ) -> Result<Self> {
        let (frequency, transform) = (columns.frequency(), request.column.transform);
        let column = columns.find_column(vintage_index, &request.column);
        let zero_filled = column.and_then(|column| {
            request.gaps.fill_zeros(&column.series, columns.get_release_end(vintage_index))
        });
        let empty = Series::default();
        let raw = zero_filled.as_ref().or(column.map(|it| &it.series)).unwrap_or(&empty);
        let restrict = |series: Series| {
            let PeriodSpan { from, to } = request.sample;
            request.gaps.mask_excluded(match (from, to) {
                (None, None) => series,
                _ => series.slice_periods(from.unwrap_or(Period::MIN), to.unwrap_or(Period::MAX)),
            })
        };
        let masked_raw;
        let (transformed, raw) = match columns.apply_transform(vintage_index, &request.column, raw)
        {
            Ok(transformed) => (transformed, raw),
            // A log is undefined at the zeros of a closure, which is a common reason to exclude it.
            Err(_) => {
                masked_raw = request.gaps.mask_excluded_non_positive(raw);
                (columns.apply_transform(vintage_index, &request.column, &masked_raw)?, &masked_raw)
            }
        };
        let transformed = restrict(transformed);
        let differences = (request.target == Target::Change)
            .then(|| Series::new(transformed.start() + 1, difference(transformed.values(), 1)));
        let is_bridged = request.gaps.distinguishes_gaps()
            && transform.can_bridge_gaps(frequency)
            && raw.count_gaps() > 0;
        let bridged = is_bridged.then(|| transform.apply_across_gaps(raw, frequency).ok());
        let bridged = bridged.flatten().map(restrict);
        let release_month = columns.get_release_month(vintage_index);
        let mut vintage = Self {
            release_month,
            served_origin: release_month
                .map(|month| frequency.get_period(Frequency::Monthly.get_start_date(month)) - 1),
            raw: (!transform.is_identity() || !request.gaps.excluded.is_empty())
                .then(|| raw.clone()),
            transformed,
            differences,
            bridge: None,
            filled_values: OnceLock::new(),
            gaps: OnceLock::new(),
            hash_chain: OnceLock::new(),
            raw_hash_chain: OnceLock::new(),
            lower_bound: OnceLock::new(),
        };
        if bridged.is_some() || (request.gaps.distinguishes_gaps() && vintage.has_change_gaps()) {
            vintage.bridge_gaps(bridged.as_ref());
        }
        Ok(vintage)
    }

    /// Whether the target is a change of values that have gaps.
    fn has_change_gaps(&self) -> bool {
        self.differences.is_some() && self.transformed.count_gaps() > 0
    }

    /// Sets `bridge`, and extends the modelled series to the last settled period. `bridged` is the
    /// transform of the interpolated level, if the transform takes a change.
    fn bridge_gaps(&mut self, bridged: Option<&Series>) {
        let get_value = |period| match self.transformed.get_value(period) {
            value if value.is_nan() => bridged.map_or(f64::NAN, |it| it.get_value(period)),
            value => value,
        };
        let is_settled =
            |period| !get_value(period).is_nan() && !self.get_raw().get_value(period).is_nan();
        let (start, end) =
            (self.get_modelled().start(), bridged.unwrap_or(&self.transformed).end());
        let Some(end) = (start..=end).rev().find(|&period| is_settled(period)) else { return };
        if self.get_modelled().is_empty() {
            return;
        }
        let values = match self.differences {
            None => (start..=end).map(get_value).collect_vec(),
            Some(_) => {
                let mut values = (start - 1..=end).map(get_value).collect_vec();
                fill_gaps(&mut values);
                difference(&values, 1)
            }
        };
        self.bridge =
            Some(GapBridge { values, is_settled: (start..=end).map(is_settled).collect() });
        self.differences.as_mut().unwrap_or(&mut self.transformed).pad_to(end);
    }

    /// Returns the untransformed values. Excluded periods keep theirs.
    pub(super) fn get_raw(&self) -> &Series {
        self.raw.as_ref().unwrap_or(&self.transformed)
    }

    /// Returns the series from which histories are taken, with NaN where it is not observed.
    pub(super) fn get_modelled(&self) -> &Series {
        self.differences.as_ref().unwrap_or(&self.transformed)
    }

    /// Consumes the vintage, and returns the result of [`get_modelled`](Self::get_modelled).
    pub(super) fn into_modelled(self) -> Series {
        self.differences.unwrap_or(self.transformed)
    }

    /// Returns the modelled values, with the apportioned ones in place of NaN.
    pub(super) fn get_bridged_values(&self) -> &[f64] {
        self.bridge.as_ref().map_or(self.get_modelled().values(), |bridge| &bridge.values)
    }

    /// Whether a window may end at the modelled value at `index`.
    pub(super) fn is_settled(&self, index: usize) -> bool {
        match &self.bridge {
            Some(bridge) => bridge.is_settled[index],
            None => !self.get_modelled().values()[index].is_nan(),
        }
    }

    /// Returns the statuses of the modelled values, if they have gaps.
    pub(super) fn get_gaps(&self) -> Option<&GapStatuses> {
        let classify = || GapStatuses::new(self.get_modelled().values(), self.get_bridged_values());
        self.gaps.get_or_init(classify).as_ref()
    }

    /// Returns the bridged values with the remaining gaps interpolated. A window ends at a settled
    /// period, so its filled values depend on no later one.
    pub(super) fn get_filled_values(&self) -> &[f64] {
        let bridged = self.get_bridged_values();
        let filled_values = self.filled_values.get_or_init(|| {
            bridged.iter().any(|value| value.is_nan()).then(|| {
                let mut values = bridged.to_vec();
                fill_gaps(&mut values);
                values
            })
        });
        filled_values.as_deref().unwrap_or(bridged)
    }
}
