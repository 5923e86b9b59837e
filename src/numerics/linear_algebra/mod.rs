//! Least squares, principal components, imputation and lag polynomials.

pub(crate) mod imputation;
pub(crate) mod least_squares;
pub(crate) mod polynomial;
pub(crate) mod principal_components;
