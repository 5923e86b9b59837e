//! The inputs of regressions, trees and networks: the standardised target and predictors,
//! optionally reduced by feature selection or principal components.

use itertools::Itertools;
use nalgebra::DMatrix;
use serde::{Deserialize, Serialize};

use super::selector::FeatureSelector;
use crate::Result;
use crate::data::{History, Lead};
use crate::models::{FitError, Training, within};
use crate::numerics::linear_algebra::imputation::FactorImputer;
use crate::numerics::linear_algebra::least_squares::{LinearFunction, iter_columns};
use crate::numerics::linear_algebra::principal_components::compute_principal_components;
use crate::numerics::statistics::moments::{Scaler, find_constant_value};

/// A period is usable if at most one predictor in this many has not started. One late series then
/// does not shorten a large panel, and nothing is imputed for a small set of predictors.
const PREDICTORS_PER_MISSING: usize = 10;
/// The limit on min(periods, predictors). Factor extraction takes time cubic in it.
const MAX_FACTOR_DIMENSION: usize = 2_000;

/// The settings that reduce the number of predictors. Include them with `#[serde(flatten)]`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PredictorReduction {
    /// Keeps only the series that best predict the target.
    pub(crate) select: Option<FeatureSelector>,
    /// The number of principal components that replace the predictors; 0 keeps the predictors.
    pub(crate) factors: usize,
    /// Whether the predictors remain inputs beside their factors.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) keep_predictors: bool,
    /// Whether the factors are those of a panel whose outliers and missing values are imputed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) robust_factors: bool,
}

impl PredictorReduction {
    /// Checks the range of each setting.
    pub(crate) fn validate(&self) -> Result<()> {
        within("factors", self.factors, 0..=100)?;
        self.select.as_ref().map_or(Ok(()), FeatureSelector::validate)
    }

    /// An upper bound on the lag counts of the predictors of `history` after reduction.
    pub(crate) fn list_largest_lags(&self, history: &History<'_>) -> Vec<usize> {
        let lags = history.predictors.iter().map(|predictor| predictor.lags);
        let mut lags = lags.sorted_unstable().rev().collect_vec();
        lags.truncate(self.select.map_or(usize::MAX, |selector| selector.keep));
        if self.factors > 0 && !lags.is_empty() {
            let factor_lags = vec![lags[0]; self.factors.min(lags.len())];
            return if self.keep_predictors { [factor_lags, lags].concat() } else { factor_lags };
        }
        lags
    }

    /// The peak bytes of standardising and reducing the inputs of `training`.
    pub(crate) fn estimate_memory(&self, training: &Training<'_>) -> usize {
        let (row_count, column_count) =
            (training.count_values(), 1 + training.history().predictors.len());
        let order = row_count.min(column_count).min(MAX_FACTOR_DIMENSION);
        let copy_count = if self.robust_factors { 6 } else { 2 };
        let factor_cells = if self.factors > 0 {
            copy_count * row_count * column_count + 3 * order * order
        } else {
            0
        };
        let selector_bytes =
            self.select.map_or(0, |it| it.estimate_memory(row_count, column_count));
        size_of::<f64>() * (row_count * column_count + factor_cells) + selector_bytes
    }
}

/// Maps a history to a model's inputs. It is estimated without the validation periods.
#[derive(Clone, Debug)]
pub(crate) struct InputEncoder {
    /// The target's scaler, common to all members.
    pub(crate) target_scaler: Scaler,
    /// The inputs in order: the target's own history if it is one, then predictors, then factors.
    pub(crate) series: Vec<InputSeries>,
    includes_target: bool,
    /// The index in [`History::predictors`] and the scaler of each predictor in use.
    predictors: Vec<(usize, Scaler)>,
    /// The maximum number of predictors that are imputed with their mean before their start.
    max_missing_count: usize,
    factors: Vec<LinearFunction>,
    keeps_predictors: bool,
    /// Completes the predictors from which the factors are computed.
    imputer: Option<FactorImputer>,
}

/// One input series of a model.
#[derive(Clone, Debug)]
pub(crate) struct InputSeries {
    /// A predictor's name, `factor 1`, or [`InputEncoder::TARGET_NAME`].
    pub(crate) name: String,
    /// The number of lags that a regression takes.
    pub(crate) lags: usize,
    /// Converts from the data's units to standard units.
    pub(crate) scaler: Scaler,
}

/// One input over the periods of a history, in standard units.
#[derive(Clone, Debug)]
pub(crate) struct InputColumn {
    /// The first usable period; the history's length if there is none.
    pub(crate) start: usize,
    /// A finite value for every period of the history.
    pub(crate) values: Vec<f64>,
}

impl InputEncoder {
    /// The name of the target's own history.
    pub(crate) const TARGET_NAME: &str = "own history";

    /// Estimates the encoding. The target is an input unless `target_lag_count` is 0 or the
    /// selector drops it. Only the selector depends on `lead` and the seed.
    pub(crate) fn fit(
        training: &Training<'_>,
        target_lag_count: usize,
        reduction: PredictorReduction,
        lead: Lead,
    ) -> Result<Self, FitError> {
        let encoder = Self::fit_optional(training, target_lag_count, reduction, lead)?;
        if encoder.series.is_empty() {
            return Err(FitError::Skipped("needs own lags or a predictor that varies".into()));
        }
        Ok(encoder)
    }

    /// Like [`fit`](Self::fit), but the result may have no input.
    pub(super) fn fit_optional(
        training: &Training<'_>,
        target_lag_count: usize,
        reduction: PredictorReduction,
        lead: Lead,
    ) -> Result<Self, FitError> {
        let members = drop_validation_periods(training)?;
        let (mut encoder, empty_names) = Self::fit_scalers(&members, target_lag_count);
        if let Some(selector) = reduction.select {
            encoder.select_series(&members, selector, lead, training.seed)?;
        } else {
            let max_missing_count =
                (encoder.predictors.len() + empty_names.len()) / PREDICTORS_PER_MISSING;
            encoder.max_missing_count = max_missing_count
                .checked_sub(empty_names.len())
                .ok_or_else(|| build_sparse_predictor_error(empty_names[0]))?;
        }
        if reduction.factors > 0 && !encoder.predictors.is_empty() {
            encoder.extract_factors(&members, reduction)?;
        }
        Ok(encoder)
    }

    /// Encodes each of [`series`](Self::series) over `history`, which may extend past the training.
    pub(crate) fn encode_columns(&self, history: &History<'_>) -> Vec<InputColumn> {
        let target_input = self
            .includes_target
            .then(|| InputColumn { start: 0, values: self.standardise_target(history) });
        let mut inputs = Vec::from_iter(target_input);
        if self.keeps_predictors {
            inputs.extend(self.encode_predictors(history));
        }
        if !self.factors.is_empty() {
            let panel = self.encode_factor_panel(history);
            inputs.extend(self.factors.iter().map(|factor| compute_factor_column(factor, &panel)));
        }
        inputs
    }

    /// The number of lags of the target that are inputs.
    pub(crate) fn count_target_lags(&self) -> usize {
        if self.includes_target { self.series[0].lags } else { 0 }
    }

    /// The target of `history` in standard units.
    pub(crate) fn standardise_target(&self, history: &History<'_>) -> Vec<f64> {
        history.values.iter().map(|&value| self.target_scaler.standardise(value)).collect()
    }

    /// The scaler of `lead` computed over a standardised path. The mean of a sum is multiplied by
    /// its number of steps.
    pub(crate) fn get_lead_scaler(&self, lead: Lead) -> Scaler {
        let term_count = if lead.is_averaged { 1 } else { lead.last_step + 1 - lead.first_step };
        Scaler { mean: term_count as f64 * self.target_scaler.mean, ..self.target_scaler }
    }

    /// The skip for a history with fewer than `min_length` usable periods. It names the predictor
    /// that causes the shortage, if there is one.
    pub(crate) fn build_too_short_error(
        &self,
        history: &History<'_>,
        min_length: usize,
    ) -> FitError {
        match self.find_limiting_predictor(history) {
            Some((start, name)) if start > 0 && history.values.len() >= min_length => {
                build_sparse_predictor_error(name)
            }
            _ => FitError::too_short(min_length),
        }
    }

    /// Fits a scaler to each series. Omits constant and empty predictors, and returns the names of
    /// the empty ones.
    fn fit_scalers<'a>(members: &[History<'a>], target_lag_count: usize) -> (Self, Vec<&'a str>) {
        let target_scaler =
            Scaler::fit(&members.iter().map(|member| member.values).collect_vec().concat());
        let target_input = InputSeries {
            name: Self::TARGET_NAME.into(),
            lags: target_lag_count,
            scaler: target_scaler,
        };
        let mut series = Vec::from_iter((target_lag_count > 0).then_some(target_input));
        let (mut predictors, mut empty_names) = (Vec::new(), Vec::new());
        for (index, predictor) in members[0].predictors.iter().enumerate() {
            let values = members.iter().flat_map(|member| member.predictors[index].values);
            let observed = values.copied().filter(|value| !value.is_nan()).collect_vec();
            if observed.len() < 2 {
                empty_names.push(predictor.name);
            } else if find_constant_value(&observed).is_none() {
                let scaler = Scaler::fit(&observed);
                predictors.push((index, scaler));
                series.push(InputSeries {
                    name: predictor.name.into(),
                    lags: predictor.lags,
                    scaler,
                });
            }
        }
        let (includes_target, factors) = (target_lag_count > 0, Vec::new());
        (
            Self {
                target_scaler,
                series,
                includes_target,
                predictors,
                max_missing_count: 0,
                factors,
                keeps_predictors: true,
                imputer: None,
            },
            empty_names,
        )
    }

    fn select_series(
        &mut self,
        members: &[History<'_>],
        selector: FeatureSelector,
        lead: Lead,
        seed: u64,
    ) -> Result<(), FitError> {
        let offset = usize::from(self.includes_target);
        let get_candidate = |index: usize, member: &History<'_>| match index.checked_sub(offset) {
            Some(index) => member.predictors[self.predictors[index].0].values.to_vec(),
            None => member.values.to_vec(),
        };
        let selected =
            selector.select_candidates(members, self.series.len(), get_candidate, lead, seed)?;
        let predictor_indices = selected.iter().filter_map(|index| index.checked_sub(offset));
        self.predictors = predictor_indices.map(|index| self.predictors[index]).collect();
        self.series = selected.iter().map(|&index| self.series[index].clone()).collect();
        self.includes_target &= selected.contains(&0);
        // Selected predictors are at least 90% observed, so they are imputed and drop no period.
        self.max_missing_count = self.predictors.len();
        Ok(())
    }

    fn extract_factors(
        &mut self,
        members: &[History<'_>],
        reduction: PredictorReduction,
    ) -> Result<(), FitError> {
        let mut stacked = vec![Vec::new(); self.predictors.len()];
        for member in members {
            let columns = match reduction.robust_factors {
                true => self.encode_masked_predictors(member),
                false => self.encode_predictors(member),
            };
            let start = InputColumn::find_common_start(&columns);
            stacked
                .iter_mut()
                .zip(columns)
                .for_each(|(values, column)| values.extend(&column.values[start..]));
        }
        let (row_count, column_count) = (stacked[0].len(), stacked.len());
        if row_count.min(column_count) > MAX_FACTOR_DIMENSION {
            return Err(FitError::Failed(format!(
                "`factors` requires at most {MAX_FACTOR_DIMENSION} predictors or at most that many \
                 periods; got {column_count} predictors"
            )));
        }
        let mut panel = DMatrix::from_vec(row_count, column_count, stacked.concat());
        if reduction.robust_factors && row_count > 0 {
            let imputer = self.imputer.insert(FactorImputer::fit(panel.clone(), reduction.factors));
            panel = imputer.complete_rows(panel);
        }
        self.factors = compute_principal_components(panel, reduction.factors);
        if self.factors.is_empty() {
            return Err(self.build_too_short_error(&members[0], 2));
        }
        let first_index = usize::from(self.includes_target);
        let lags = self.series[first_index..].iter().map(|input| input.lags).max().unwrap_or(1);
        self.keeps_predictors = reduction.keep_predictors;
        if !self.keeps_predictors {
            self.series.truncate(first_index);
        }
        let scaler = Scaler { mean: 0.0, deviation: 1.0 };
        let describe_factor =
            |number| InputSeries { name: format!("factor {number}"), lags, scaler };
        self.series.extend((1..=self.factors.len()).map(describe_factor));
        Ok(())
    }

    fn encode_predictors(&self, history: &History<'_>) -> Vec<InputColumn> {
        let usable_start = self.find_limiting_predictor(history).map_or(0, |(start, _)| start);
        let encode_predictor = |&(index, scaler): &(usize, Scaler)| {
            let mut values = history.predictors[index].get_filled_values();
            let start = find_first_observed(&values);
            values[..start].fill(0.0);
            values[start..].iter_mut().for_each(|value| *value = scaler.standardise(*value));
            InputColumn { start: start.min(usable_start), values }
        };
        self.predictors.iter().map(encode_predictor).collect()
    }

    /// Like [`encode_predictors`](Self::encode_predictors), but missing values are NaN.
    fn encode_masked_predictors(&self, history: &History<'_>) -> Vec<InputColumn> {
        let usable_start = self.find_limiting_predictor(history).map_or(0, |(start, _)| start);
        let encode_predictor = |&(index, scaler): &(usize, Scaler)| {
            let values = history.predictors[index].values;
            InputColumn {
                start: find_first_observed(values).min(usable_start),
                values: values.iter().map(|&value| scaler.standardise(value)).collect(),
            }
        };
        self.predictors.iter().map(encode_predictor).collect()
    }

    /// Encodes the columns that the factors are linear functions of.
    fn encode_factor_panel(&self, history: &History<'_>) -> Vec<InputColumn> {
        let Some(imputer) = &self.imputer else { return self.encode_predictors(history) };
        let mut columns = self.encode_masked_predictors(history);
        let values = columns.iter().flat_map(|column| column.values.iter().copied());
        let panel = DMatrix::from_iterator(history.values.len(), columns.len(), values);
        for (column, values) in columns.iter_mut().zip(iter_columns(&imputer.complete_rows(panel)))
        {
            column.values.copy_from_slice(values);
        }
        columns
    }

    /// The first usable period, and the predictor whose start determines it.
    fn find_limiting_predictor<'a>(&self, history: &History<'a>) -> Option<(usize, &'a str)> {
        let used = self.predictors.iter().map(|&(index, _)| &history.predictors[index]);
        let starts = used.map(|predictor| (find_first_observed(predictor.values), predictor.name));
        starts.sorted_unstable().nth_back(self.max_missing_count)
    }
}

impl InputColumn {
    /// The first period in which all of `columns` are usable.
    pub(crate) fn find_common_start(columns: &[Self]) -> usize {
        columns.iter().map(|column| column.start).max().unwrap_or(0)
    }
}

/// The members without their validation periods.
fn drop_validation_periods<'a>(training: &Training<'a>) -> Result<Vec<History<'a>>, FitError> {
    let validation_count = training.validation.unwrap_or(0);
    let long_enough =
        training.members.iter().filter(|member| member.values.len() > validation_count);
    let members = long_enough
        .map(|member| member.truncate_to(member.values.len() - validation_count))
        .collect_vec();
    if members.is_empty() { Err(FitError::too_short(validation_count + 1)) } else { Ok(members) }
}

fn build_sparse_predictor_error(predictor: &str) -> FitError {
    FitError::Skipped(format!("predictor `{predictor}` has too few values"))
}

fn find_first_observed(values: &[f64]) -> usize {
    values.iter().take_while(|value| value.is_nan()).count()
}

fn compute_factor_column(factor: &LinearFunction, columns: &[InputColumn]) -> InputColumn {
    let mut values = vec![factor.intercept; columns[0].values.len()];
    for (loading, column) in factor.slopes.iter().zip(columns) {
        values.iter_mut().zip(&column.values).for_each(|(sum, value)| *sum += loading * value);
    }
    InputColumn { start: InputColumn::find_common_start(columns), values }
}
