//! Univariate statistical models.
//!
//! Most of their estimates implement [`path::PathModel`], on values with NaN in each missing period, so
//! that [`seasonal`] can adjust the input of any of them.

pub(super) mod arima;
pub(super) mod autoreg;
pub(super) mod ces;
pub(super) mod croston;
mod demand;
pub(super) mod ets;
mod gaps;
pub(super) mod mstl;
mod path;
mod seasonal;
#[cfg(test)]
mod standard_tests;
#[cfg(test)]
pub(super) mod tests;
pub(super) mod theta;
pub(super) mod tsb;
pub(super) mod ucsv;
