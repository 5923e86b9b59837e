//! Scores stored forecasts on the common sample, and aggregates their losses.

pub(crate) mod accuracy;
pub(crate) mod aggregates;
mod cell_scorer;
pub(crate) mod cost;
pub(crate) mod coverage;
pub(crate) mod crps;
pub(crate) mod dominance;
pub(crate) mod naive_rule;
pub(crate) mod series;
pub(crate) mod totals;
