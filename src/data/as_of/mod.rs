//! The data as of an origin.
//!
//! Only this module applies vintages, publication lags and rolling windows. Other modules ask an
//! [`AsOfSeries`] for windows, actuals, publication times and delays.

mod actuals;
mod column_index;
mod gap_rule;
mod gaps;
mod levels;
mod predictors;
mod request;
mod scale;
mod series;
#[cfg(test)]
mod tests;
mod vintage;
mod window;

pub use actuals::Actuals;
pub use column_index::ColumnIndex;
pub(crate) use column_index::ColumnRequest;
pub use gap_rule::{GapRule, MissingValues};
pub(crate) use predictors::{PredictorRequest, PredictorSelection, PredictorSet};
pub(crate) use request::SeriesRequest;
pub use request::Target;
pub(crate) use scale::{ScaleEstimator, ScaleRule};
pub(crate) use series::AsOfSeries;
pub(crate) use window::{HistoryWindow, WindowRequest};
