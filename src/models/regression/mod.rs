//! Regressions on lags and predictors. Trees and networks share their input encoding.

pub(super) mod complete_subset;
pub(super) mod direct;
pub(super) mod elastic_net;
pub(super) mod factor_ar;
mod fits;
pub(super) mod inputs;
pub(super) mod observed;
pub(super) mod ols;
pub(super) mod penalised;
mod pooled;
pub(super) mod regressor;
pub(super) mod rows;
mod selector;
#[cfg(test)]
mod tests;
