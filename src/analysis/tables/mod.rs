//! The row types of the analysis tables, and the functions that build them.
//!
//! The field names of a row type are the released column names of its CSV file. Only `writer`
//! touches the file system.

pub(crate) mod changes;
pub(crate) mod clark_west;
pub(crate) mod confidence_set;
pub(crate) mod cost;
pub(crate) mod counts;
pub(crate) mod cumulative_loss;
pub(crate) mod diebold_mariano;
pub(crate) mod episode;
pub(crate) mod features;
pub(crate) mod intervals;
pub(crate) mod journal;
pub(crate) mod leaderboard;
pub(crate) mod level_errors;
pub(crate) mod meta_model;
pub(crate) mod naive_rule;
pub(crate) mod overview;
pub(crate) mod pooled;
pub(crate) mod regimes;
pub(crate) mod series;
pub(crate) mod transforms;
pub(crate) mod winners;
pub(crate) mod writer;
