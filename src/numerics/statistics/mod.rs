//! Descriptive statistics, filters, hypothesis tests and intervals.

pub(crate) mod box_cox;
pub(crate) mod coefficients;
pub(crate) mod conformal;
pub(crate) mod decomposition;
pub(crate) mod differencing;
pub(crate) mod hodrick_prescott;
pub(crate) mod inference;
pub(crate) mod intermittency;
pub(crate) mod kpss;
pub mod moments;
pub(crate) mod predictive;
pub mod quantiles;
pub(crate) mod shape;
pub(crate) mod unit_root;
