//! Complete subset regression (Elliott, Gargano and Timmermann, 2013): the mean of the regressions
//! on the target's own lags and each subset of a fixed size of the other inputs.

use itertools::Itertools;
use nalgebra::{DVector, DVectorView};
use serde::{Deserialize, Serialize};

use super::direct::{RegressionSettings, Strategy};
use super::regressor::{
    FittedRegression, GaussianRegression, LinearRegression, RegressionSample, Regressor,
};
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};
use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, NestedRegressions, iter_columns,
};
use crate::{Error, Result};

const MAX_SUBSET_COUNT: f64 = 200_000.0;

#[derive(Serialize, Deserialize)]
pub(crate) struct CompleteSubset {
    #[serde(flatten)]
    regression: RegressionSettings,
    /// The number of inputs from which the subsets are drawn.
    candidates: usize,
    /// The number of candidates in each regression.
    subset_size: usize,
}

impl CompleteSubset {
    fn count_subsets(&self) -> f64 {
        let compute_ratio = |index| (self.candidates - index) as f64 / (index + 1) as f64;
        (0..self.subset_size).map(compute_ratio).product::<f64>().round()
    }
}

impl Regressor for CompleteSubset {
    fn get_min_rows(&self, column_count: usize) -> usize {
        2 * (column_count.min(self.regression.lags + self.subset_size) + 1)
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        let products = CrossProducts::from_columns(iter_columns(&sample.x).chain([&sample.y[..]]));
        let (lag_count, width) = (sample.target_lag_count, sample.x.ncols());
        let factorise_subset = |subset: &[usize]| {
            NestedRegressions::new(&products, (0..lag_count).chain(subset.iter().copied()))
        };
        // The order of the residual variances is that of the absolute t statistics.
        let ranked = (lag_count..width)
            .map(|column| {
                (factorise_subset(&[column]).get_residual_variance(lag_count + 1), column)
            })
            .sorted_by(|a, b| a.0.total_cmp(&b.0));
        let candidates = ranked.take(self.candidates).map(|(_, column)| column).collect_vec();
        let subset_size = self.subset_size.min(candidates.len());
        let (mut slopes, mut subset_count) = (DVector::<f64>::zeros(width), 0_u32);
        for subset in candidates.into_iter().combinations(subset_size) {
            let linear = factorise_subset(&subset).solve_regression(lag_count + subset_size);
            slopes += DVector::from_vec(linear.slopes);
            subset_count += 1;
        }
        slopes /= f64::from(subset_count);
        let variance = (&sample.x * &slopes - DVectorView::from(&sample.y[..])).variance();
        let detail = format!("subsets {subset_count}, of size {subset_size}");
        Ok(Box::new(GaussianRegression::new(
            LinearRegression(products.fit_intercept(slopes.data.into()), detail),
            variance,
            (lag_count + subset_size) as f64,
            sample.y.len(),
        )))
    }
}

impl Model for CompleteSubset {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.regression.fit(self, training)
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.regression.estimate_memory(self, training)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        ModelCapabilities {
            has_distribution: self.regression.strategy == Strategy::Direct,
            ..self.regression.get_capabilities(2e-6 * self.count_subsets())
        }
    }
}

impl Settings for CompleteSubset {
    const HAS_STRATEGY: bool = true;
    const HAS_CALENDAR: bool = true;
    const OPTIONAL_KEYS: &[&str] = RegressionSettings::OPTIONAL_KEYS;

    fn defaults(context: &Context) -> Self {
        Self { regression: RegressionSettings::defaults(context), candidates: 20, subset_size: 4 }
    }

    fn pooled_defaults(context: &Context) -> Self {
        Self { regression: RegressionSettings::pooled_defaults(context), ..Self::defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("candidates", self.candidates, 1..=4_000)?;
        within("subset_size", self.subset_size, 1..=self.candidates)?;
        if self.count_subsets() > MAX_SUBSET_COUNT {
            return Err(Error::input(format!(
                "`subset_size` = {} of `candidates` = {} gives more than {MAX_SUBSET_COUNT} subsets",
                self.subset_size, self.candidates
            )));
        }
        self.regression.prepare()
    }
}
