//! Decision trees: random forests, gradient boosting and TreeSHAP.
//!
//! `features` is a matrix with one row for each sample. It must have at least one row, and all
//! features and targets must be finite.

mod bins;
mod boosting;
mod criterion;
mod dependence;
mod forest;
mod grow;
mod histogram;
mod lanes;
mod order;
mod ranks;
mod shap;
mod split;
#[cfg(test)]
mod tests;
mod tree;

pub(crate) use boosting::{BoostedTrees, BoostingSettings, MAX_LEAVES};

pub(crate) use forest::Forest;
pub(crate) use grow::ForestSettings;
