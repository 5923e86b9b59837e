//! The study: what to forecast, with which models, from which origins.
//!
//! A [`Source`] holds settings in TOML or JSON. [`Source::load`] reads the data, applies
//! [`Overrides`] and the defaults, and validates the result into a [`Study`], in which every setting
//! is explicit.

mod auto;
mod builtin;
mod changes;
mod coarser_series;
mod covariates;
mod data_checks;
mod data_requests;
mod default_models;
mod defaults;
mod document;
mod explain;
mod file;
pub(crate) mod fingerprint;
mod gaps;
mod horizons;
mod input_paths;
mod key_path;
mod load;
mod model_entry;
mod model_spec;
mod models;
mod origins;
mod origins_table;
mod pools;
mod predictors;

mod regimes;
mod registry;
mod resolved;
mod scalar;
mod seasons;
mod series;
mod series_spec;
mod source;
mod tuned_forecaster;
mod tuning;
mod variants;

pub(crate) use builtin::DEFAULT_STUDY;
pub use builtin::list_builtin_studies;

pub use horizons::Horizons;
pub(crate) use horizons::{format_horizons, get_default_horizons, get_horizons_of_frequency};
pub use origins::{OriginRule, RefitSchedule, TrainingWindow};

pub(crate) use model_spec::scales_windows;
pub use model_spec::{
    AutoEnsemble, AutoMember, Combination, CombinationWeights, FitScope, ForecastSource,
    ForecasterSpec, ModelSpec,
};
pub use pools::PoolSchedule;
pub use resolved::{DataProvenance, DistributionMode, Loss, Regimes, Study};
pub use series_spec::{PredictorSpec, SeriesSpec};
pub use source::{Overrides, Source};
pub use tuning::{Tuning, TuningCandidate};
