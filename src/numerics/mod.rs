//! Numerical methods over slices and matrices, independent of dates, studies and files.
//!
//! The random number generator and the moments are public, for use in custom models.

pub(crate) mod linear_algebra;
pub(crate) mod optimisation;
pub mod random;
pub mod statistics;
pub(crate) mod trees;
