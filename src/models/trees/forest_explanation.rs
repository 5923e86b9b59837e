//! Explains a forest fitted to the full sample, and compares it with least squares on the same
//! rows.
//!
//! These are not forecast errors: out-of-bag predictions use trees that were trained on later
//! dates.

use itertools::{Itertools, izip};
use nalgebra::DMatrix;
use rand::seq::index;
use serde::Serialize;

use super::random_forest::RandomForest;
use crate::data::Period;
use crate::models::regression::inputs::InputSeries;
use crate::models::regression::regressor::{RegressionSample, Regressor};
use crate::models::{Explain, Explanation, ExplanationRequest, ExplanationVariants, FitError};
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, iter_columns, solve_least_squares,
};
use crate::numerics::random::create_rng;
use crate::numerics::statistics::coefficients::estimate_coefficients;
use crate::numerics::statistics::moments::{Scaler, compute_deviation, compute_mean};
use crate::numerics::trees::Forest;

/// The name of the period that is the whole sample.
const FULL_SAMPLE_NAME: &str = "all";
/// The number of most important inputs for which partial dependence is computed.
const MAX_EFFECT_INPUTS: usize = 12;
/// Partial dependence is averaged over a random sample of at most this many rows.
const MAX_EFFECT_ROWS: usize = 256;
/// Partial dependence is evaluated at the quantiles that split an input into this many groups.
const EFFECT_QUANTILE_COUNT: usize = 20;
/// The table of coefficients is omitted for samples with more columns than this.
const MAX_COEFFICIENTS: usize = 200;

#[derive(Serialize)]
struct ForestFitRow<'a> {
    period: &'a str,
    rows: usize,
    trees: usize,
    min_parent: usize,
    in_sample_rmse: f64,
    oob_rmse: f64,
    ar1_rmse: f64,
    ols_rmse: f64,
    in_sample_to_ar1: f64,
    in_sample_to_ols: f64,
    oob_to_ar1: f64,
    oob_to_ols: f64,
    ols_r_squared: f64,
}

#[derive(Serialize)]
struct ForestTreesRow {
    trees: usize,
    oob_rmse: f64,
}

#[derive(Serialize)]
struct ForestImportanceRow<'a> {
    period: &'a str,
    input: &'a str,
    importance: f64,
}

#[derive(Serialize)]
struct ForestEffectRow<'a> {
    period: &'a str,
    input: &'a str,
    value: f64,
    prediction: f64,
}

#[derive(Serialize)]
struct CoefficientRow<'a> {
    period: &'a str,
    input: &'a str,
    lag: Option<usize>,
    coefficient: f64,
    t_white: f64,
    t_driscoll_kraay: f64,
}

impl Explain for RandomForest {
    fn explain(&self, request: &ExplanationRequest<'_>) -> Result<Explanation, FitError> {
        let (sample, inputs, target_scaler) =
            self.regression.build_explained_sample(self, &request.full_sample)?;
        let (last_step, inputs, mut tables) =
            (sample.last_step, &inputs[..], Explanation::default());
        let full_sample = PeriodSample { period: FULL_SAMPLE_NAME, sample, inputs, target_scaler };
        let forests = self.list_variants(request.variants);
        for (trees, rmse) in subsample_curve(&full_sample.add_rows(&forests, &mut tables)?) {
            tables.add_row(
                "forest_trees",
                ForestTreesRow { trees, oob_rmse: rmse * target_scaler.deviation },
            );
        }
        for period in &request.variants.periods {
            let is_in_period =
                |row: &Period| (period.from..=period.to).contains(&(row + last_step as Period));
            let rows = full_sample.sample.periods.iter().positions(is_in_period).collect_vec();
            if rows.len() >= self.get_min_rows(full_sample.sample.x.ncols()) {
                let sub_period = PeriodSample {
                    period: &period.name,
                    sample: full_sample.sample.select_rows(&rows),
                    ..full_sample
                };
                sub_period.add_rows(&forests[..1], &mut tables)?;
            }
        }
        Ok(tables)
    }
}

impl RandomForest {
    /// The forests to fit. The first, whose importances are reported, has the most trees and this
    /// model's `min_parent`.
    fn list_variants(&self, variants: &ExplanationVariants) -> Vec<Self> {
        let trees = variants.trees.iter().chain([&self.trees]).sorted().rev().dedup();
        let parents = [&self.min_parent].into_iter().chain(&variants.min_parent).unique();
        let forests = trees.cartesian_product(parents.collect_vec());
        forests
            .map(|(&trees, &min_parent)| Self {
                trees,
                min_parent,
                regression: self.regression.clone(),
                ..*self
            })
            .collect()
    }
}

/// The whole sample, or a sub-period of it.
struct PeriodSample<'a> {
    period: &'a str,
    sample: RegressionSample,
    inputs: &'a [InputSeries],
    target_scaler: Scaler,
}

/// An input, and the column of its latest value.
struct RankedInput {
    name: String,
    scaler: Scaler,
    column: usize,
    importance: f64,
}

impl PeriodSample<'_> {
    /// Adds this period's rows, and returns the first forest's out-of-bag RMSE by number of trees.
    fn add_rows(
        &self,
        forests: &[RandomForest],
        tables: &mut Explanation,
    ) -> Result<Vec<f64>, FitError> {
        let RegressionSample { x, y, last_values, .. } = &self.sample;
        let ar1_rmse =
            compute_least_squares_rmse(&DMatrix::from_column_slice(y.len(), 1, last_values), y);
        let ols_rmse = compute_least_squares_rmse(x, y);
        let mut curve = None;
        for variant in forests {
            let forest = variant.grow_forest(&self.sample)?;
            let rmse_by_trees = forest.compute_out_of_bag_fit(x, y).rmse_by_trees;
            let (in_sample_rmse, oob_rmse) =
                (compute_rmse(&forest.predict(x), y), rmse_by_trees[variant.trees - 1]);
            let row = ForestFitRow {
                period: self.period,
                rows: y.len(),
                trees: variant.trees,
                min_parent: variant.min_parent,
                in_sample_rmse: in_sample_rmse * self.target_scaler.deviation,
                oob_rmse: oob_rmse * self.target_scaler.deviation,
                ar1_rmse: ar1_rmse * self.target_scaler.deviation,
                ols_rmse: ols_rmse * self.target_scaler.deviation,
                in_sample_to_ar1: in_sample_rmse / ar1_rmse,
                in_sample_to_ols: in_sample_rmse / ols_rmse,
                oob_to_ar1: oob_rmse / ar1_rmse,
                oob_to_ols: oob_rmse / ols_rmse,
                ols_r_squared: 1.0 - (ols_rmse / compute_deviation(y)).powi(2),
            };
            tables.add_row("forest_fit", row);
            if curve.is_none() {
                self.add_importance_rows(&forest, tables);
                curve = Some(rmse_by_trees);
            }
        }
        if x.ncols() <= MAX_COEFFICIENTS && ols_rmse.is_finite() {
            self.add_coefficient_rows(tables);
        }
        Ok(curve.unwrap_or_default())
    }

    /// The input and lag of each column.
    fn list_terms(&self) -> impl Iterator<Item = (&InputSeries, usize)> {
        self.inputs.iter().flat_map(|input| (0..input.lags).map(move |lag| (input, lag)))
    }

    /// Each input with the summed importance of its lags, in descending order. If there is only one
    /// input, each of its lags is ranked separately.
    fn rank_inputs(&self, forest: &Forest) -> Vec<RankedInput> {
        let ranks_each_lag = self.inputs.len() == 1 && self.sample.x.ncols() > 1;
        let first_columns =
            self.list_terms().enumerate().filter(|(_, (_, lag))| ranks_each_lag || *lag == 0);
        let inputs = first_columns.map(|(column, (input, lag))| {
            let (name, lags) = match ranks_each_lag {
                true => (format!("{}, lag {lag}", input.name), 1),
                false => (input.name.clone(), input.lags),
            };
            let importance = forest.importances()[column..][..lags].iter().sum();
            RankedInput { name, scaler: input.scaler, column, importance }
        });
        inputs.sorted_by(|a, b| b.importance.total_cmp(&a.importance)).collect()
    }

    /// Adds every input's importance, and the partial dependence on the most important ones.
    fn add_importance_rows(&self, forest: &Forest, tables: &mut Explanation) {
        let ranked = self.rank_inputs(forest);
        for &RankedInput { ref name, importance, .. } in &ranked {
            tables.add_row(
                "forest_importance",
                ForestImportanceRow { period: self.period, input: name, importance },
            );
        }
        self.add_effect_rows(forest, &ranked[..ranked.len().min(MAX_EFFECT_INPUTS)], tables);
    }

    /// Adds the mean prediction with each input's column set to each of its quantiles.
    fn add_effect_rows(&self, forest: &Forest, inputs: &[RankedInput], tables: &mut Explanation) {
        let (x, rows) = (&self.sample.x, self.sample.y.len());
        let sampled_rows = index::sample(
            &mut create_rng(self.sample.seed, u64::MAX),
            rows,
            rows.min(MAX_EFFECT_ROWS),
        );
        let compute_quantiles = |column: usize| {
            let sorted = x.column(column).iter().copied().sorted_by(f64::total_cmp).collect_vec();
            (1..EFFECT_QUANTILE_COUNT)
                .map(|rank| sorted[rank * rows / EFFECT_QUANTILE_COUNT])
                .dedup()
                .collect()
        };
        let grids = inputs
            .iter()
            .map(|input| (input.column, compute_quantiles(input.column)))
            .collect_vec();
        let curves =
            forest.compute_partial_dependence(&x.select_rows(&sampled_rows.into_vec()), &grids);
        for (input, (_, grid), curve) in izip!(inputs, grids, curves) {
            for (value, prediction) in grid.into_iter().zip(curve) {
                let (value, prediction) =
                    (input.scaler.restore(value), self.target_scaler.restore(prediction));
                let row =
                    ForestEffectRow { period: self.period, input: &input.name, value, prediction };
                tables.add_row("forest_effects", row);
            }
        }
    }

    fn add_coefficient_rows(&self, tables: &mut Explanation) {
        let RegressionSample { x, y, periods, last_step, .. } = &self.sample;
        let terms = self.list_terms().collect_vec();
        let x = x.map_with_location(|_, column, value| terms[column].0.scaler.restore(value));
        let y = y.iter().map(|&value| self.target_scaler.restore(value)).collect_vec();
        // Newey and West's rule of thumb, or the overlap of the targets if that is longer.
        let default_bandwidth =
            4.0 * (periods.iter().dedup().count() as f64 / 100.0).powf(2.0 / 9.0);
        for coefficient in
            estimate_coefficients(x, &y, periods, (default_bandwidth as usize).max(last_step - 1))
        {
            let term = coefficient.column.map(|column| terms[column]);
            let row = CoefficientRow {
                period: self.period,
                input: term.map_or("intercept", |(input, _)| &input.name),
                lag: term.map(|(_, lag)| lag),
                coefficient: coefficient.estimate,
                t_white: coefficient.white_statistic,
                t_driscoll_kraay: coefficient.driscoll_kraay_statistic,
            };
            tables.add_row("ols_coefficients", row);
        }
    }
}

fn compute_rmse(predicted: &[f64], y: &[f64]) -> f64 {
    compute_mean(&predicted.iter().zip(y).map(|(p, y)| (p - y).powi(2)).collect_vec()).sqrt()
}

/// The in-sample RMSE of a regression on `x`; NaN if it has no residual degrees of freedom.
fn compute_least_squares_rmse(x: &DMatrix<f64>, y: &[f64]) -> f64 {
    if y.len() < x.ncols() + 2 {
        return f64::NAN;
    }
    let linear = solve_least_squares(&CrossProducts::from_columns(iter_columns(x).chain([y])));
    compute_rmse(&iter_columns(&x.transpose()).map(|row| linear.evaluate_row(row)).collect_vec(), y)
}

/// Subsamples a curve over 1, 2, … trees in steps of about 10%, always including the last point.
fn subsample_curve(curve: &[f64]) -> impl Iterator<Item = (usize, f64)> {
    let get_next_count = |&trees: &usize| {
        (trees < curve.len()).then(|| (trees + trees.div_ceil(10)).min(curve.len()))
    };
    std::iter::successors(Some(1), get_next_count).map(|trees| (trees, curve[trees - 1]))
}

#[cfg(test)]
mod tests;
