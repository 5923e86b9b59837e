//! Predictors, aligned with the vintages and periods of a target series.

use std::ops::{Range, RangeInclusive};

use itertools::Itertools;

use super::column_index::{ColumnIndex, ColumnRequest};
use super::series::AsOfSeries;
use crate::Result;
use crate::data::hashing::{HashChain, KeyHasher};
use crate::data::{Period, Predictor, Series};

/// A series that ends more periods before an origin than this, or than a year has, is discontinued
/// rather than late.
const MIN_DISCONTINUED_DELAY: usize = 4;

/// The definition of a predictor.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PredictorRequest<'a> {
    /// The value of [`Predictor::name`].
    pub(crate) name: &'a str,
    /// The value of [`Predictor::lags`].
    pub(crate) lag_count: usize,
    pub(crate) column: ColumnRequest<'a>,
    /// The horizons at which its value for the target period is treated as known.
    pub(crate) known_horizons: &'a [usize],
    /// Whether a period without a value is 0.
    pub(crate) is_zero_filled: bool,
}

impl PredictorRequest<'_> {
    /// Lists those of `periods` for which the latest vintage has no value.
    pub(crate) fn list_missing_periods(
        &self,
        columns: &ColumnIndex<'_>,
        periods: RangeInclusive<Period>,
    ) -> Result<Vec<Period>> {
        let series = columns.load_transformed(columns.count_vintages() - 1, &self.column)?;
        Ok(periods.filter(|&period| self.get_value(&series, period).is_nan()).collect())
    }

    fn get_value(&self, series: &Series, period: Period) -> f64 {
        let value = series.get_value(period);
        if value.is_nan() && self.is_zero_filled { 0.0 } else { value }
    }
}

/// One vintage of a predictor. `values[i]` is the value that is published `i` periods after the
/// start of the target's modelled series, or NaN if there is none.
#[derive(Debug)]
struct PredictorVintage {
    values: Vec<f64>,
    hash_chain: HashChain,
    /// Its publication lag: the declared one, or that of the vintage's ragged edge.
    publication_lag: usize,
    /// The same for the target.
    target_publication_lag: usize,
}

/// The predictors of one target series.
#[derive(Debug)]
pub(crate) struct PredictorSet<'a> {
    requests: Vec<PredictorRequest<'a>>,
    /// Indexed by vintage, then by predictor.
    vintages: Vec<Vec<PredictorVintage>>,
}

/// A predictor set with the alignment that one fit uses.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PredictorSelection<'a> {
    pub(crate) set: &'a PredictorSet<'a>,
    /// The fit's last horizon. A predictor that is known at it is known at the fit's others.
    pub(crate) horizon: usize,
    /// The number of periods between the end of the fit's forecast histories and their origins.
    pub(crate) shortfall: usize,
    /// Whether known predictors are unshifted and have [`Predictor::known_values`].
    pub(crate) includes_future: bool,
    /// Whether the history has [`History::statuses`](crate::data::History::statuses).
    pub(crate) includes_statuses: bool,
}

impl<'a> PredictorSet<'a> {
    /// Loads the predictors of `target`, for origins up to `last_origin` and horizons up to
    /// `longest_horizon`.
    pub(crate) fn load(
        requests: Vec<PredictorRequest<'a>>,
        columns: &ColumnIndex<'_>,
        target: &AsOfSeries<'_>,
        last_origin: Option<Period>,
        longest_horizon: usize,
    ) -> Result<Self> {
        let max_delay = MIN_DISCONTINUED_DELAY.max(columns.frequency().get_periods_per_year());
        let (mut vintages, mut hasher) = (Vec::new(), KeyHasher::default());
        for (vintage_index, vintage) in target.vintages.iter().enumerate() {
            let (modelled, edge_origin) =
                (vintage.get_modelled(), target.find_edge_origin(vintage_index));
            // A late series is lagged throughout the history, so that a model is estimated from
            // values as old as those that it forecasts from.
            let measure_lag = |series: &Series, declared_lag: usize| {
                let delay = edge_origin.and_then(|it| usize::try_from(it - series.end()).ok());
                let delay = delay.filter(|&delay| !series.is_empty() && delay <= max_delay);
                declared_lag.max(delay.unwrap_or(0))
            };
            let target_publication_lag =
                measure_lag(modelled, target.request.column.publication_lag);
            // Windows read past the target's end: by its lag and, if known, by a shortfall and a
            // horizon.
            let end = last_origin.unwrap_or(Period::MIN).max(modelled.end())
                + (target_publication_lag + modelled.count_gaps() + longest_horizon) as Period;
            let load_vintage = |request: &PredictorRequest<'_>| {
                let mut series = columns.load_transformed(vintage_index, &request.column)?;
                let publication_lag = match request.is_zero_filled {
                    true => request.column.publication_lag,
                    false => measure_lag(&series, request.column.publication_lag),
                };
                if request.known_horizons.is_empty() {
                    series = target.request.gaps.mask_excluded(series);
                }
                let periods = modelled.start() - publication_lag as Period..=end;
                let values = periods.map(|period| request.get_value(&series, period)).collect_vec();
                hasher.write_text(request.name).write_integer(request.lag_count as i64);
                let hash_chain = HashChain::new(hasher.finish(), &values);
                Ok(PredictorVintage { values, hash_chain, publication_lag, target_publication_lag })
            };
            // A vintage without the target has no window.
            let needed_requests = requests.iter().filter(|_| !modelled.is_empty());
            vintages.push(needed_requests.map(load_vintage).collect::<Result<_>>()?);
        }
        Ok(Self { requests, vintages })
    }
}

/// The part of one predictor that accompanies a window.
struct AlignedPredictor<'a> {
    request: &'a PredictorRequest<'a>,
    vintage: &'a PredictorVintage,
    /// Indices into the vintage's values. It is longer than the window if it includes the future.
    range: Range<usize>,
    period_offset: Period,
}

impl<'a> PredictorSelection<'a> {
    /// Returns the predictors that accompany the target's values at `target_range`.
    pub(super) fn list_predictors(
        self,
        vintage_index: usize,
        target_range: &Range<usize>,
    ) -> Vec<Predictor<'a>> {
        let build_predictor = |aligned: AlignedPredictor<'a>| {
            let AlignedPredictor { request, vintage, range, period_offset } = aligned;
            let (values, length) = (&vintage.values[range], target_range.len());
            Predictor {
                period_offset,
                known_values: (values.len() > length).then_some(values),
                ..Predictor::new(request.name, request.lag_count, &values[..length])
            }
        };
        self.iter_aligned(vintage_index, target_range).map(build_predictor).collect()
    }

    /// Writes the hash of each result of [`list_predictors`](Self::list_predictors).
    pub(super) fn write_hashes(
        self,
        vintage_index: usize,
        target_range: &Range<usize>,
        hasher: &mut KeyHasher,
    ) {
        for AlignedPredictor { vintage, range, .. } in
            self.iter_aligned(vintage_index, target_range)
        {
            hasher.write_hash(vintage.hash_chain.hash_range(&vintage.values, range));
        }
    }

    /// A target value is paired with the predictor value that is published in the same period. A
    /// known predictor instead ends in the last period that is forecast.
    fn iter_aligned(
        self,
        vintage_index: usize,
        target_range: &Range<usize>,
    ) -> impl Iterator<Item = AlignedPredictor<'a>> {
        let predictors = self.set.requests.iter().zip(&self.set.vintages[vintage_index]);
        predictors.map(move |(request, vintage)| {
            let (lag, step_count) = (vintage.publication_lag, self.shortfall + self.horizon);
            let (offset, future_count) = match request.known_horizons.contains(&self.horizon) {
                true if self.includes_future => (lag, step_count),
                true => (lag + step_count, 0),
                false => (vintage.target_publication_lag, 0),
            };
            let range = target_range.start + offset..target_range.end + offset + future_count;
            let period_offset = offset as Period - lag as Period;
            AlignedPredictor { request, vintage, range, period_offset }
        })
    }
}
