//! Vector autoregressions of a pool's members, or of one series and its predictors.

pub(super) mod bvar;
mod panel;
mod system;
pub(super) mod var;
