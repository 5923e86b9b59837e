//! The variables of a vector autoregression, aligned at the origin.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use crate::data::{History, Period};
use crate::models::FitError;
use crate::numerics::statistics::moments::Scaler;

pub(super) const MAX_VARIABLE_COUNT: usize = 200;
/// The limit on variables times lags. Estimation takes time cubic in it.
pub(super) const MAX_REGRESSOR_COUNT: usize = 2_000;
/// Only this many of the latest periods are used.
pub(super) const MAX_PERIOD_COUNT: usize = 10_000;
/// A variable that ends more periods before the latest one is discontinued.
const MAX_DELAY: usize = 12;

/// A member or a predictor, from its first observation to its last.
#[derive(Clone)]
pub(super) struct Variable {
    pub(super) name: String,
    pub(super) origin: Period,
    /// Gaps are filled.
    values: Vec<f64>,
    is_observed: Vec<bool>,
    /// The number of periods from its last value to the origin.
    delay: usize,
}

/// Lists each of `members`, followed by its predictors.
pub(super) fn list_variables(members: &[History<'_>]) -> Vec<Variable> {
    let mut variables = Vec::new();
    for member in members {
        let delay = (member.origin - member.get_last_period()).max(0) as usize;
        let mut add_variable = |name: &str, masked: &[f64], filled: &[f64]| {
            let start = masked.iter().position(|value| !value.is_nan()).unwrap_or(0);
            let end = masked.iter().rposition(|value| !value.is_nan()).map_or(0, |it| it + 1);
            variables.push(Variable {
                name: name.into(),
                origin: member.origin,
                values: filled[start..end].to_vec(),
                is_observed: masked[start..end].iter().map(|value| !value.is_nan()).collect(),
                delay: delay + masked.len() - end,
            });
        };
        add_variable(member.series, &member.get_masked_values(), member.values);
        for predictor in &member.predictors {
            add_variable(predictor.name, predictor.values, &predictor.get_filled_values());
        }
    }
    variables
}

/// Lists the indices of the variables that would not shorten the common sample by much: those that
/// are not discontinued, and have at least half the median length of such variables.
pub(super) fn select_variables(variables: &[Variable]) -> Vec<usize> {
    let min_delay = variables.iter().map(|it| it.delay).min().unwrap_or(0);
    let is_current = |variable: &Variable| variable.delay <= min_delay + MAX_DELAY;
    let lengths = variables.iter().filter(|it| is_current(it)).map(|it| it.values.len());
    let lengths = lengths.sorted_unstable().collect_vec();
    let min_length = lengths[lengths.len() / 2].div_ceil(2);
    variables.iter().positions(|it| is_current(it) && it.values.len() >= min_length).collect()
}

/// Variables over the periods from the latest start to the latest end.
#[derive(Clone)]
pub(super) struct Panel {
    /// One row for each variable and one column for each period; NaN after a variable's end.
    pub(super) values: DMatrix<f64>,
    /// Whether every variable is observed in each period that may be used for estimation.
    is_complete: Vec<bool>,
}

/// A regression of every variable on the lags of all, with centred columns.
pub(super) struct LagSample {
    /// The first lag of every variable, then the second, and so on.
    pub(super) x: DMatrix<f64>,
    pub(super) y: DMatrix<f64>,
    pub(super) x_means: DVector<f64>,
    pub(super) y_means: DVector<f64>,
}

impl Panel {
    /// Aligns `variables`. The last `validation_count` periods are excluded from estimation.
    pub(super) fn new(variables: &[&Variable], validation_count: usize) -> Self {
        let get_span = |variable: &Variable| variable.values.len() + variable.delay;
        let min_delay = variables.iter().map(|it| it.delay).min().unwrap_or(0);
        let spans = variables.iter().map(|it| get_span(it));
        let span = spans.fold(min_delay + MAX_PERIOD_COUNT, usize::min);
        let get_index = |variable: &Variable, period: usize| get_span(variable) - span + period;
        let values = DMatrix::from_fn(variables.len(), span - min_delay, |row, period| {
            let variable = variables[row];
            variable.values.get(get_index(variable, period)).copied().unwrap_or(f64::NAN)
        });
        let is_period_complete = |period: usize| {
            variables.iter().all(|it| it.is_observed.get(get_index(it, period)) == Some(&true))
        };
        let periods = 0..values.ncols().saturating_sub(validation_count);
        Self { is_complete: periods.map(is_period_complete).collect(), values }
    }

    pub(super) fn count_variables(&self) -> usize {
        self.values.nrows()
    }

    /// Lists the periods that are the targets of a regression on `lag_count` lags.
    pub(super) fn list_target_periods(&self, lag_count: usize) -> Vec<usize> {
        (lag_count..self.is_complete.len()).filter(|&period| self.is_complete[period]).collect()
    }

    /// Fits each variable's scaler to the complete periods.
    pub(super) fn fit_scalers(&self) -> Vec<Scaler> {
        let periods = self.list_target_periods(0);
        let fit_scaler =
            |row| Scaler::fit(&periods.iter().map(|&it| self.values[(row, it)]).collect_vec());
        (0..self.count_variables()).map(fit_scaler).collect()
    }

    pub(super) fn standardise_values(&mut self, scalers: &[Scaler]) {
        for (mut row, scaler) in self.values.row_iter_mut().zip(scalers) {
            row.apply(|value| *value = scaler.standardise(*value));
        }
    }

    /// Builds the sample of `lag_count` lags, which must have at least `min_row_count` rows.
    pub(super) fn build_sample(
        &self,
        lag_count: usize,
        min_row_count: usize,
    ) -> Result<LagSample, FitError> {
        let (periods, count) = (self.list_target_periods(lag_count), self.count_variables());
        if count * lag_count > MAX_REGRESSOR_COUNT {
            return Err(FitError::Failed(format!(
                "{count} variables with `lags` = {lag_count} exceed the limit of \
                 {MAX_REGRESSOR_COUNT} regressors"
            )));
        }
        if periods.len() < min_row_count {
            return Err(FitError::Skipped(format!(
                "needs at least {} periods in which all {count} variables are observed",
                min_row_count + lag_count
            )));
        }
        let build_centred = |first_lag: usize, width: usize| {
            let mut matrix = DMatrix::from_fn(periods.len(), width, |row, column| {
                self.values[(column % count, periods[row] - first_lag - column / count)]
            });
            let means = matrix.row_mean_tr();
            matrix
                .column_iter_mut()
                .zip(&means)
                .for_each(|(mut it, mean)| it.add_scalar_mut(-mean));
            (matrix, means)
        };
        let ((x, x_means), (y, y_means)) =
            (build_centred(1, count * lag_count), build_centred(0, count));
        Ok(LagSample { x, y, x_means, y_means })
    }
}
