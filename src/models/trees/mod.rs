//! Tree ensembles on lags and predictors.

mod forest_explanation;
pub(super) mod gbm;
pub(super) mod random_forest;
