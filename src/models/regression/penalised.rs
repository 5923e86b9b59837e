//! Ridge regression, the lasso and the adaptive lasso on lags and predictors.

use std::marker::PhantomData;

use serde::{Deserialize, Serialize};

use super::direct::{RegressionSettings, Strategy};
use super::elastic_net::build_expanding_folds;
use super::regressor::{
    FittedRegression, GaussianRegression, LinearRegression, RegressionBytes, RegressionSample,
    Regressor,
};
use crate::Result;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training, within};
use crate::numerics::optimisation::penalty_path::{Penalty, PenaltyPath};

/// The penalty of one kind of [`Penalised`] model.
pub(crate) trait PenaltyKind: Send + Sync + 'static {
    const PENALTY: Penalty;
}

pub(crate) struct Ridge;
pub(crate) struct Lasso;
pub(crate) struct AdaptiveLasso;

impl PenaltyKind for Ridge {
    const PENALTY: Penalty = Penalty::Ridge;
}

impl PenaltyKind for Lasso {
    const PENALTY: Penalty = Penalty::Lasso;
}

impl PenaltyKind for AdaptiveLasso {
    const PENALTY: Penalty = Penalty::AdaptiveLasso;
}

/// The rule that selects the penalty.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Criterion {
    Bic,
    Folds,
}

#[derive(Serialize, Deserialize)]
#[serde(bound = "")]
pub(crate) struct Penalised<K> {
    #[serde(flatten)]
    regression: RegressionSettings,
    criterion: Criterion,
    /// The number of penalties in the grid.
    penalties: usize,
    /// The ratio of the smallest penalty to the largest.
    smallest_penalty: f64,
    /// The number of cross-validation folds under [`Criterion::Folds`].
    folds: usize,
    #[serde(skip)]
    kind: PhantomData<K>,
}

impl<K: PenaltyKind> Regressor for Penalised<K> {
    fn estimate_bytes(&self, row_count: usize, column_count: usize) -> RegressionBytes {
        let cells = 4 * column_count * (column_count + row_count)
            + (row_count + 2 * column_count) * self.penalties;
        RegressionBytes { working: size_of::<f64>() * cells, retained: 0 }
    }

    fn fit_regression(
        &self,
        sample: &RegressionSample,
    ) -> Result<Box<dyn FittedRegression>, FitError> {
        let path = PenaltyPath {
            penalty: K::PENALTY,
            penalty_count: self.penalties,
            min_penalty_ratio: self.smallest_penalty,
        };
        let fit = match self.criterion {
            Criterion::Bic => path.select_by_bic(&sample.x, &sample.y),
            Criterion::Folds => {
                let folds =
                    build_expanding_folds(&sample.periods, self.folds, sample.last_step - 1);
                if folds.is_empty() {
                    return Err(FitError::Skipped("too few periods to choose the penalty".into()));
                }
                path.select_by_folds(&sample.x, &sample.y, &folds)
            }
        };
        let detail = match K::PENALTY {
            Penalty::Ridge => {
                format!(
                    "penalty {:.2e}, {:.1} effective inputs",
                    fit.penalty, fit.degrees_of_freedom
                )
            }
            _ => format!("penalty {:.2e}, {} inputs", fit.penalty, fit.degrees_of_freedom),
        };
        Ok(Box::new(GaussianRegression::new(
            LinearRegression(fit.linear, detail),
            fit.variance,
            fit.degrees_of_freedom,
            sample.y.len(),
        )))
    }
}

impl<K: PenaltyKind> Model for Penalised<K> {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        self.regression.fit(self, training)
    }

    fn estimate_memory(&self, training: &Training<'_>) -> usize {
        self.regression.estimate_memory(self, training)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        ModelCapabilities {
            has_distribution: self.regression.strategy == Strategy::Direct,
            ..self.regression.get_capabilities(1e-3)
        }
    }
}

impl<K: PenaltyKind> Settings for Penalised<K> {
    const HAS_STRATEGY: bool = true;
    const HAS_CALENDAR: bool = true;
    const OPTIONAL_KEYS: &[&str] = RegressionSettings::OPTIONAL_KEYS;

    fn defaults(context: &Context) -> Self {
        // BIC is consistent for a sparse model, and shrinks a dense one too far.
        let (criterion, smallest_penalty) = match K::PENALTY {
            Penalty::Ridge => (Criterion::Folds, 1e-8),
            _ => (Criterion::Bic, 1e-4),
        };
        let regression = RegressionSettings::defaults(context);
        Self { regression, criterion, penalties: 50, smallest_penalty, folds: 3, kind: PhantomData }
    }

    fn pooled_defaults(context: &Context) -> Self {
        Self { regression: RegressionSettings::pooled_defaults(context), ..Self::defaults(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        within("penalties", self.penalties, 2..=1_000)?;
        within("smallest_penalty", self.smallest_penalty, 1e-8..1.0)?;
        within("folds", self.folds, 1..=100)?;
        self.regression.prepare()
    }
}
