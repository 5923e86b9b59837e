//! The predictive distribution of every forecast, calibrated on the errors published by its origin.
//!
//! [`Calibration`] pools each model's scores over the series, and creates a [`SeriesCalibration`]
//! for one series. `docs/distributions.md` describes the method.

mod distribution;
mod latest;
mod model;
mod nominal;
mod pools;
mod reference;
mod series;

pub(crate) use distribution::CalibratedDistribution;
pub use distribution::PredictionInterval;
pub(crate) use latest::LatestForecast;
pub(crate) use model::ModelCalibration;
pub(crate) use pools::{Calibration, SeriesCalibration};
