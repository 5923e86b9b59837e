//! Pooled regressions in which each row is scaled by its own window, so that series of any size and
//! length share one model.

mod covariates;
mod fit;
mod sample;
mod window;

pub(super) use fit::PooledRegression;
