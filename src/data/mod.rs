//! Time series on a calendar: readers, transforms, and the data as of an origin.

mod as_of;
mod calendar;
mod covariates;
mod dataset;
mod hashing;
mod history;
mod io;
mod levels;
mod series;
mod span;
mod transform;

#[doc(hidden)]
pub use as_of::ColumnIndex;
pub use as_of::{Actuals, GapRule, MissingValues, Target};
pub(crate) use as_of::{
    AsOfSeries, ColumnRequest, HistoryWindow, PredictorRequest, PredictorSelection, PredictorSet,
    ScaleEstimator, ScaleRule, SeriesRequest, WindowRequest,
};
pub use calendar::{
    Clock, ClockSpec, DaysOfMonth, Frequency, Period, Stride, TimeType, Weekdays, get_epoch_day,
};
pub use covariates::{CalendarCovariates, CalendarEncoding};
pub use dataset::{Column, Dataset, Vintage};
pub(crate) use hashing::KeyHasher;
pub use history::{History, Lead, Predictor, ValueStatus};
pub use io::{
    ColumnNames, DecimalMark, FrequencySetting, MissingMarker, ReadOptions, TimeZoneSetting,
    parse_period, read_dataset, read_dataset_from_bytes, read_record_batches,
};
pub(crate) use io::{
    ForecastFile, ImportedForecasts, ListCell, find_coarser_frequency, is_data_file_name,
    read_list, walk_data_directory,
};
pub(crate) use levels::LevelConverter;
pub use levels::{CentralStatistic, LevelHistory};
pub use series::Series;
pub(crate) use series::fill_gaps;
pub use span::PeriodSpan;
pub use transform::{FitTransform, Transform, TransformState};
