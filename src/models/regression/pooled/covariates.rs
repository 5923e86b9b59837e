//! The inputs of a pooled regression besides the target: predictors, calendar and static attributes.

use itertools::Itertools;

use super::window::MAX_INPUT;
use crate::data::{CalendarCovariates, History, Lead, Period, Predictor};
use crate::models::regression::inputs::{InputEncoder, PredictorReduction};
use crate::models::statics::StaticEncoder;
use crate::models::{FitError, Training};
use crate::numerics::statistics::moments::{Scaler, compute_mean, find_constant_value};

/// The number of latest values of a known predictor whose mean its future value is compared with.
const REFERENCE_LENGTH: usize = 12;
/// The number of predictor values from which a selector or factors are estimated.
const MAX_REDUCTION_CELLS: usize = 4_000_000;

/// Maps a history to its covariates. It holds no statistic of a series' units.
pub(super) struct CovariateEncoder {
    statics: StaticEncoder,
    calendar: CalendarCovariates,
    /// Selects among the standardised predictors, or replaces them with factors.
    reducer: Option<InputEncoder>,
    /// The index and name of each predictor whose future values are known.
    known: Vec<(usize, String)>,
    /// The name and lag count of each lagged input.
    lagged: Vec<(String, usize)>,
}

/// The covariates of one history, in standard units.
pub(super) struct SeriesCovariates {
    start: Period,
    statics: Vec<f64>,
    /// These extend past the history, to the last step that is forecast.
    known: Vec<Vec<f64>>,
    lagged: Vec<Vec<f64>>,
}

impl CovariateEncoder {
    /// A selector or factors are estimated once, for the first lead.
    pub(super) fn fit(
        training: &Training<'_>,
        calendar: CalendarCovariates,
        reduction: PredictorReduction,
    ) -> Result<Self, FitError> {
        let predictors = &training.history().predictors;
        let is_reduced =
            !predictors.is_empty() && (reduction.select.is_some() || reduction.factors > 0);
        let reducer = is_reduced.then(|| fit_reducer(training, reduction)).transpose()?;
        let lagged = match &reducer {
            Some(reducer) => reducer.series.iter().map(|it| (it.name.clone(), it.lags)).collect(),
            None => predictors.iter().map(|it| (it.name.to_owned(), it.lags)).collect(),
        };
        let known = predictors.iter().enumerate().filter(|(_, it)| it.known_values.is_some());
        let known = known.map(|(index, it)| (index, it.name.to_owned())).collect();
        Ok(Self {
            statics: StaticEncoder::new(&training.members),
            calendar,
            reducer,
            known,
            lagged,
        })
    }

    /// Counts the inputs of [`extend_row`](Self::extend_row).
    pub(super) fn count_inputs(&self) -> usize {
        self.statics.width() + self.calendar.count() + self.known.len() + self.count_lagged_inputs()
    }

    /// Counts the last inputs, which are lags of predictors or factors.
    pub(super) fn count_lagged_inputs(&self) -> usize {
        self.lagged.iter().map(|(_, lag_count)| lag_count).sum()
    }

    /// Lists the name and the number of columns of each input.
    pub(super) fn list_inputs(&self) -> Vec<(String, usize)> {
        let known = self.known.iter().map(|(_, name)| format!("{name} at the target"));
        let names = self.statics.iter_names().chain(self.calendar.list_names()).chain(known);
        names.map(|name| (name, 1)).chain(self.lagged.iter().cloned()).collect()
    }

    /// Standardises each predictor by its values in `history`.
    pub(super) fn encode(&self, history: &History<'_>) -> SeriesCovariates {
        let mut lagged = history.predictors.iter().map(standardise_predictor).collect_vec();
        let known = self.known.iter().map(|&(index, _)| lagged[index].clone()).collect();
        if let Some(reducer) = &self.reducer {
            let columns = reducer.encode_columns(&replace_predictors(history, &lagged));
            lagged = columns.into_iter().map(|column| column.values).collect();
        }
        let mut statics = Vec::new();
        self.statics.encode(history, &mut statics);
        SeriesCovariates { start: history.start, statics, known, lagged }
    }

    /// Appends the covariates for `lead` from the value at `index` to `row`. Lags before the start
    /// are 0. `index` may be past the history, where only known predictors change.
    pub(super) fn extend_row(
        &self,
        series: &SeriesCovariates,
        index: usize,
        lead: Lead,
        row: &mut Vec<f64>,
    ) {
        row.extend(&series.statics);
        self.calendar.extend_row(series.start + (index + lead.last_step) as Period, row);
        row.extend(series.known.iter().map(|values| {
            let future =
                (lead.first_step..=lead.last_step).map(|step| get_clamped(values, index + step));
            let future_mean = future.sum::<f64>() / (lead.last_step + 1 - lead.first_step) as f64;
            let past = &values[..values.len().min(index + 1)];
            future_mean - compute_mean(&past[past.len().saturating_sub(REFERENCE_LENGTH)..])
        }));
        for (values, &(_, lag_count)) in series.lagged.iter().zip(&self.lagged) {
            let get_lag = |lag| index.checked_sub(lag).map_or(0.0, |it| get_clamped(values, it));
            row.extend((0..lag_count).map(get_lag));
        }
    }
}

/// Estimates the reduction from evenly spaced members, each standardised by itself.
fn fit_reducer(
    training: &Training<'_>,
    reduction: PredictorReduction,
) -> Result<InputEncoder, FitError> {
    let cell_count = training.count_values() * training.history().predictors.len();
    let sampled = training.members.iter().step_by(cell_count.div_ceil(MAX_REDUCTION_CELLS));
    let standardise_member = |member: &History<'_>| {
        let predictors = member.predictors.iter().map(standardise_predictor).collect_vec();
        (standardise(member.values.to_vec(), member.values), predictors)
    };
    let columns = sampled.clone().map(standardise_member).collect_vec();
    let members = sampled.zip(&columns).map(|(member, (values, predictors))| History {
        values,
        ..replace_predictors(member, predictors)
    });
    let training = Training { members: members.collect(), ..*training };
    InputEncoder::fit(&training, 0, reduction, training.leads[0])
}

/// Returns `history` with `columns` as its predictors, none of which is known.
fn replace_predictors<'a>(history: &History<'a>, columns: &'a [Vec<f64>]) -> History<'a> {
    let predictors = history.predictors.iter().zip(columns).map(|(predictor, values)| Predictor {
        values: &values[..history.values.len()],
        known_values: None,
        ..*predictor
    });
    History { predictors: predictors.collect(), ..*history }
}

/// Returns the filled values of `predictor`, with its known future ones.
fn standardise_predictor(predictor: &Predictor<'_>) -> Vec<f64> {
    let values =
        predictor.get_filled_known_values().unwrap_or_else(|| predictor.get_filled_values());
    standardise(values, predictor.values)
}

/// Standardises `values` by the observations in `reference`. A missing value becomes 0, and so does
/// every value if `reference` does not vary.
fn standardise(mut values: Vec<f64>, reference: &[f64]) -> Vec<f64> {
    let observed = reference.iter().copied().filter(|value| !value.is_nan()).collect_vec();
    let varies = observed.len() > 1 && find_constant_value(&observed).is_none();
    let scaler = varies.then(|| Scaler::fit(&observed));
    for value in &mut values {
        let standardised = scaler.map(|it| it.standardise(*value)).filter(|it| !it.is_nan());
        *value = standardised.map_or(0.0, |it| it.clamp(-MAX_INPUT, MAX_INPUT));
    }
    values
}

/// Returns `values[index]`, or the last value if there is none.
fn get_clamped(values: &[f64], index: usize) -> f64 {
    values[index.min(values.len() - 1)]
}
