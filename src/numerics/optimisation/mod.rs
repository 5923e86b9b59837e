//! Iterative solvers for penalised regression and maximum likelihood.

pub(crate) mod elastic_net;
pub(crate) mod levenberg_marquardt;
pub(crate) mod likelihood;
pub(crate) mod penalty_path;
