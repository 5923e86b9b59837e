//! Forecasts future values: fits a run's models to the latest data, and adds intervals, values in
//! the data's own units, and track records.

mod known;
mod latest_study;
mod levels;
mod pipeline;
mod selection;
mod series;
mod table;

pub use pipeline::{ForecastSet, make_forecasts};
pub use selection::{ForecastRequest, ModelSelection, select_models};
pub use series::AssessedForecast;
