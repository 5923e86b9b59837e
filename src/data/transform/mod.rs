//! Transforms and their inverses.
//!
//! Each transform is one-sided: its value for a period uses that period and earlier ones only, so
//! transforming a whole series before truncating it at an origin causes no look-ahead. Given the
//! earlier periods, each is also invertible.

mod chain;
mod operation;
mod seasonal;
mod state;
mod step;
#[cfg(test)]
mod tests;

pub use chain::{FitTransform, Transform};
pub use state::TransformState;
