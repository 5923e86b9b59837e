//! The factor-augmented autoregression of Stock and Watson (2002), which McCracken and Ng (2016)
//! use as FRED-MD's benchmark: a direct regression on own lags and principal components.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::direct::{RegressionSettings, Scaling};
use super::inputs::PredictorReduction;
use super::regressor::{
    FittedRegression, LinearRegression, RegressionSample, Regressor, WindowSummary,
};
use super::selector::FeatureSelector;
use crate::Result;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, NestedRegressions, iter_columns,
};

/// The settings are upper bounds: BIC selects among all specifications with at least one factor.
#[derive(Serialize, Deserialize)]
pub(crate) struct FactorAr {
    lags: usize,
    factors: usize,
    factor_lags: usize,
    /// Selects predictors before the factors are extracted, as in Bai and Ng (2008).
    select: Option<FeatureSelector>,
    #[serde(default, skip_serializing_if = "Scaling::is_pool")]
    scaling: Scaling,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    max_rows: Option<usize>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    robust_factors: bool,
}

impl FactorAr {
    fn apply_factor_lags<'a>(&self, training: &Training<'a>) -> Training<'a> {
        let mut training = training.clone();
        let predictors = training.members.iter_mut().flat_map(|member| &mut member.predictors);
        predictors.for_each(|predictor| predictor.lags = self.factor_lags);
        training
    }

    fn get_regression_settings(&self) -> RegressionSettings {
        RegressionSettings {
            reduction: PredictorReduction {
                select: self.select,
                factors: self.factors,
                keep_predictors: false,
                robust_factors: self.robust_factors,
            },
            scaling: self.scaling,
            max_rows: self.max_rows,
            ..RegressionSettings::from_lags(self.lags)
        }
    }
}

impl Regressor for FactorAr {
    fn get_window_summary(&self) -> WindowSummary {
        WindowSummary::None
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        let products = CrossProducts::from_columns(iter_columns(&sample.x).chain([&sample.y[..]]));
        let (target_lag_count, row_count) = (sample.target_lag_count, sample.y.len());
        let max_factor_count = (sample.x.ncols() - target_lag_count) / self.factor_lags;
        // With under two rows for each column, BIC favours specifications that fit noise.
        let max_columns = row_count / 2;
        let sizes = (1..=max_factor_count).cartesian_product(1..=self.factor_lags);
        let candidates = sizes
            .filter(|(factor_count, lag_count)| factor_count * lag_count <= max_columns)
            .map(|(factor_count, lag_count)| {
                let lagged = (0..factor_count).cartesian_product(0..lag_count);
                let factors =
                    lagged.map(|(factor, lag)| target_lag_count + factor * self.factor_lags + lag);
                let nested = NestedRegressions::new(
                    &products,
                    factors.chain(0..target_lag_count).take(max_columns),
                );
                let (column_count, criterion) =
                    nested.select_column_count(factor_count * lag_count, (row_count as f64).ln());
                let detail = format!(
                    "AR({}), factors {factor_count}, their lags {lag_count}",
                    column_count - factor_count * lag_count
                );
                (criterion, LinearRegression(nested.solve_regression(column_count), detail))
            });
        match candidates.min_by(|a, b| a.0.total_cmp(&b.0)) {
            Some((_, best)) => Ok(Box::new(best)),
            None => Err(FitError::Skipped("needs predictors to take factors from".into())),
        }
    }
}

impl Model for FactorAr {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.get_regression_settings().fit(self, &self.apply_factor_lags(training))
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.get_regression_settings().estimate_memory(self, &self.apply_factor_lags(training))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        self.get_regression_settings().get_capabilities(1e-3)
    }
}

impl Settings for FactorAr {
    const VERSION: u32 = 2;
    const OPTIONAL_KEYS: &[&str] = &["scaling", "max_rows", "robust_factors"];

    fn defaults(context: &Context) -> Self {
        Self {
            lags: context.lags(),
            factors: 8,
            factor_lags: 3,
            select: None,
            scaling: Scaling::Pool,
            max_rows: None,
            robust_factors: true,
        }
    }

    fn pooled_defaults(context: &Context) -> Self {
        let RegressionSettings { scaling, max_rows, .. } =
            RegressionSettings::pooled_defaults(context);
        Self { scaling, max_rows, ..Self::defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("lags", self.lags, 0..=100)?;
        within("factors", self.factors, 1..=30)?;
        within("factor_lags", self.factor_lags, 1..=12)?;
        self.get_regression_settings().prepare()
    }
}
