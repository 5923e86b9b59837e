//! The rows of one lead's regression: lagged inputs, seasonal lags and calendar covariates.

use std::ops::Range;
use std::rc::Rc;

use itertools::Itertools;
use nalgebra::DMatrix;
use rand::seq::index;

use super::inputs::{InputColumn, InputEncoder, InputSeries};
use super::observed::is_lead_observed;
use super::regressor::{RegressionSample, Regressor};
use crate::data::{CalendarCovariates, History, Lead, Period};
use crate::models::{FitError, Training};
use crate::numerics::random::{create_rng, derive_seed};
use crate::numerics::statistics::moments::Scaler;

/// The maximum number of lagged inputs. Linear models allocate a square matrix of this order.
pub(super) const MAX_COLUMNS: usize = 4_000;
/// The limit on rows times columns: 800 MB.
pub(super) const MAX_CELLS: usize = 100_000_000;
/// A seasonal lag is used if a history is this many times as long, so it costs a third of the rows
/// at most.
const MIN_LENGTH_PER_SEASONAL_LAG: usize = 3;

/// An input that is computed from the target whole seasons before a row.
#[derive(Clone, Copy, Debug)]
enum SeasonalInput {
    /// The lead of the row that is this many periods earlier: its seasonal naive forecast.
    Lead(usize),
    /// The latest value of that row.
    LastValue(usize),
}

impl SeasonalInput {
    fn get_shift(self) -> usize {
        let (Self::Lead(shift) | Self::LastValue(shift)) = self;
        shift
    }

    fn compute_value(self, target: &[f64], index: usize, lead: Lead) -> f64 {
        match self {
            Self::Lead(shift) => lead.compute_value(&target[index + 1 - shift..]),
            Self::LastValue(shift) => target[index - shift],
        }
    }
}

/// The columns of one lead's regression.
#[derive(Clone, Debug)]
pub(crate) struct RowLayout {
    pub(crate) lead: Lead,
    pub(crate) encoder: Rc<InputEncoder>,
    seasonal_inputs: Vec<SeasonalInput>,
    /// They are those of the last period of the lead.
    calendar: CalendarCovariates,
}

impl RowLayout {
    /// The layout with only the lags of `encoder`.
    pub(super) fn new(encoder: Rc<InputEncoder>, lead: Lead) -> Self {
        Self { lead, encoder, seasonal_inputs: Vec::new(), calendar: CalendarCovariates::default() }
    }

    /// Adds `calendar`, and the inputs of those `seasonal_lags` that `history_length` allows and
    /// that are not among the target's consecutive lags.
    pub(super) fn with_seasons(
        &self,
        seasonal_lags: &[usize],
        calendar: CalendarCovariates,
        history_length: usize,
    ) -> Self {
        let (Lead { first_step, last_step, .. }, lag_count) =
            (self.lead, self.encoder.count_target_lags());
        let shifts = seasonal_lags.iter().map(|&lag| last_step.next_multiple_of(lag)).unique();
        let shifts = shifts
            .filter(|shift| lag_count > 0 && MIN_LENGTH_PER_SEASONAL_LAG * shift <= history_length);
        let seasonal_inputs = shifts.flat_map(|shift| {
            let lead = (shift - first_step >= lag_count).then_some(SeasonalInput::Lead(shift));
            lead.into_iter().chain((shift >= lag_count).then_some(SeasonalInput::LastValue(shift)))
        });
        Self { seasonal_inputs: seasonal_inputs.collect(), calendar, ..self.clone() }
    }

    pub(super) fn count_columns(&self) -> usize {
        let lag_count: usize = self.encoder.series.iter().map(|input| input.lags).sum();
        lag_count + self.seasonal_inputs.len() + self.calendar.count()
    }

    /// Lists the inputs in the order of their columns.
    pub(crate) fn list_inputs(&self) -> Vec<InputSeries> {
        let seasonal = self.seasonal_inputs.iter().map(|input| match input {
            SeasonalInput::Lead(shift) => (
                format!("outcome {shift} periods earlier"),
                self.encoder.get_lead_scaler(self.lead),
            ),
            SeasonalInput::LastValue(shift) => {
                (format!("{}, lag {shift}", InputEncoder::TARGET_NAME), self.encoder.target_scaler)
            }
        });
        let identity = Scaler { mean: 0.0, deviation: 1.0 };
        let calendar = self.calendar.list_names().into_iter().map(|name| (name, identity));
        let added =
            seasonal.chain(calendar).map(|(name, scaler)| InputSeries { name, lags: 1, scaler });
        self.encoder.series.iter().cloned().chain(added).collect()
    }

    /// Appends the row whose latest values are at `index` of `columns`, which start at `start`.
    pub(super) fn extend_row(
        &self,
        columns: &[InputColumn],
        start: Period,
        index: usize,
        row: &mut Vec<f64>,
    ) {
        for (input, column) in self.encoder.series.iter().zip(columns) {
            row.extend(column.values[..=index].iter().rev().take(input.lags));
        }
        // The target is the first column whenever there are seasonal inputs.
        let seasonal = self.seasonal_inputs.iter();
        row.extend(seasonal.map(|input| input.compute_value(&columns[0].values, index, self.lead)));
        self.calendar.extend_row(start + (index + self.lead.last_step) as Period, row);
    }

    /// Checks that `history`, of which `columns` is the encoding, has a row at its last period.
    pub(super) fn check_last_row(
        &self,
        history: &History<'_>,
        columns: &[InputColumn],
    ) -> Result<(), FitError> {
        match self.find_first_row(columns) < history.values.len() {
            true => Ok(()),
            false => Err(self.encoder.build_too_short_error(history, self.count_spanned_periods())),
        }
    }

    /// Builds a row for every period of `training` whose inputs lie within the history and whose
    /// lead is observed, or a [subset](select_rows) of `max_row_count` of them.
    pub(super) fn build_sample(
        &self,
        regressor: &dyn Regressor,
        training: &Training<'_>,
        max_row_count: usize,
    ) -> Result<RegressionSample, FitError> {
        let (Self { lead, encoder, .. }, members) = (self, &training.members);
        let columns = members.iter().map(|member| encoder.encode_columns(member)).collect_vec();
        let (mut gap_row_count, seed) = (0, derive_seed(training.seed, lead.last_step as u64));
        let list_runs = |(member, columns): (&History<'_>, &Vec<InputColumn>)| {
            let span =
                self.find_first_row(columns)..member.values.len().saturating_sub(lead.last_step);
            if member.statuses.is_none() && span.len() <= max_row_count / members.len() {
                return Vec::from_iter((!span.is_empty()).then_some(span));
            }
            let rows = span.clone().filter(|&index| is_lead_observed(member, index, *lead));
            let rows = rows.collect_vec();
            gap_row_count += span.len() - rows.len();
            let rows = select_rows(rows, max_row_count.div_ceil(members.len()), seed);
            rows.chunk_by(|a, b| a + 1 == *b).map(|run| run[0]..run[0] + run.len()).collect()
        };
        let runs: Vec<Vec<Range<usize>>> = members.iter().zip(&columns).map(list_runs).collect();
        let row_count = runs.iter().flatten().map(Range::len).sum();
        let column_count = self.count_columns();
        check_size(row_count, column_count)?;
        let min_row_count = regressor.get_min_rows(column_count);
        if max_row_count < min_row_count {
            return Err(FitError::Failed(format!(
                "`max_rows` is {max_row_count}, and {column_count} inputs need {min_row_count} rows"
            )));
        }
        if row_count < min_row_count {
            let unusable_count = gap_row_count + self.count_spanned_periods() - 1 + lead.last_step;
            return Err(
                encoder.build_too_short_error(training.history(), min_row_count + unusable_count)
            );
        }

        let mut x = Vec::with_capacity(row_count * column_count);
        for (input_index, input) in encoder.series.iter().enumerate() {
            for (lag, (columns, runs)) in
                (0..input.lags).cartesian_product(columns.iter().zip(&runs))
            {
                for run in runs {
                    x.extend_from_slice(
                        &columns[input_index].values[run.start - lag..run.end - lag],
                    );
                }
            }
        }
        for input in &self.seasonal_inputs {
            for (columns, runs) in columns.iter().zip(&runs) {
                let rows = runs.iter().cloned().flatten();
                x.extend(rows.map(|index| input.compute_value(&columns[0].values, index, *lead)));
            }
        }
        let (mut y, mut last_values, mut periods) = (Vec::new(), Vec::new(), Vec::new());
        for (member, runs) in members.iter().zip(runs) {
            let target = encoder.standardise_target(member);
            for run in runs {
                y.extend(run.clone().map(|index| lead.compute_value(&target[index + 1..])));
                last_values.extend_from_slice(&target[run.clone()]);
                periods.extend(run.map(|index| member.start + index as Period));
            }
        }
        self.append_calendar_columns(&periods, &mut x);
        let sample = RegressionSample {
            x: DMatrix::from_vec(row_count, column_count, x),
            target_lag_count: encoder.count_target_lags(),
            y,
            last_values,
            periods,
            last_step: lead.last_step,
            seed,
        };
        Ok(sample.sort_by_period())
    }

    /// Appends the calendar covariates of the rows at `periods` to the column-major matrix `x`.
    fn append_calendar_columns(&self, periods: &[Period], x: &mut Vec<f64>) {
        let column_count = self.calendar.count();
        if column_count == 0 {
            return;
        }
        let mut rows = Vec::with_capacity(periods.len() * column_count);
        for period in periods {
            self.calendar.extend_row(period + self.lead.last_step as Period, &mut rows);
        }
        (0..column_count).for_each(|column| x.extend(rows[column..].iter().step_by(column_count)));
    }

    /// The index of the first period at which all inputs are available.
    fn find_first_row(&self, columns: &[InputColumn]) -> usize {
        let pairs = self.encoder.series.iter().zip(columns);
        let ends = pairs.map(|(input, column)| column.start + input.lags);
        ends.fold(self.count_spanned_periods(), usize::max) - 1
    }

    /// The number of periods that a row's inputs span; at least 1.
    fn count_spanned_periods(&self) -> usize {
        let lags = self.encoder.series.iter().map(|input| input.lags);
        lags.chain(self.seasonal_inputs.iter().map(|it| it.get_shift() + 1)).fold(1, usize::max)
    }
}

/// Reduces the ascending `rows` to `max_count`: the latest make up half, and a random sample of the
/// earlier ones the rest. A regular sample could omit a phase of a season.
fn select_rows(mut rows: Vec<usize>, max_count: usize, seed: u64) -> Vec<usize> {
    if rows.len() <= max_count {
        return rows;
    }
    let latest = rows.split_off(rows.len() - max_count.div_ceil(2));
    let sampled = index::sample(&mut create_rng(seed, u64::MAX - 1), rows.len(), max_count / 2);
    sampled.into_iter().sorted_unstable().map(|index| rows[index]).chain(latest).collect()
}

pub(super) fn check_size(rows: usize, columns: usize) -> Result<(), FitError> {
    let excess = if columns > MAX_COLUMNS {
        format!("{columns} lagged inputs exceed the limit of {MAX_COLUMNS}")
    } else if rows * columns > MAX_CELLS {
        format!("the rows of {columns} lagged inputs exceed the limit of {MAX_CELLS} values")
    } else {
        return Ok(());
    };
    Err(FitError::Failed(format!("{excess}: reduce `lags`, or set `select` or `factors`")))
}
