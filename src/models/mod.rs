//! The forecaster contract and the built-in models.
//!
//! A model is a settings struct that implements [`Model`] and [`Settings`]. [`Model::fit`] takes a
//! [`Training`] and returns a [`Fitted`], which forecasts. [`Catalogue::with`] registers it under
//! the name that study files use. [Wrappers](WrapperSettings) and prediction intervals are applied
//! from outside, so a model needs no code for them.
//!
//! ```
//! use graveyard::data::{Frequency, History, Lead};
//! use graveyard::models::{Catalogue, Context, Training};
//!
//! let context = Context::new(Frequency::Monthly, 3);
//! let model = Catalogue::default().get_kind("drift")?.build(&Default::default(), &context)?;
//! let history = History::from_values(&[1.0, 2.0, 3.0]);
//! let leads = [Lead::from_step(1), Lead::from_step(3)];
//! let fitted = model.fit(&Training::from_history(history.clone(), &leads, 0))?;
//! assert_eq!(fitted.forecast(&history, &leads)?, [4.0, 6.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

// The contract.
mod explanation;
mod fit_error;
mod fitted;
mod forecast;
mod linear_process;
mod model;
pub(crate) mod parallel;
mod settings;
mod training;
mod workspace;

// The implementations.
mod baseline;
mod divergence;
mod external;
#[cfg(test)]
mod macro_tests;
mod multivariate;
mod neural;
mod regression;
mod statics;
mod statistical;
mod trees;
mod wrappers;

// The registry.
mod catalogue;

pub use crate::numerics::statistics::quantiles::{QUANTILE_PROBABILITIES, Quantiles};
pub use catalogue::{Catalogue, Family, ModelKind};
pub(crate) use explanation::EXPLANATION_TABLES;
pub use explanation::{Explain, Explanation, ExplanationRequest, ExplanationVariants, SubPeriod};
pub(crate) use external::process::kill_external_processes;
pub(crate) use external::program::{EXTERNAL_KIND, list_direct_files};
#[doc(hidden)]
pub use external::protocol;
pub use fit_error::FitError;
pub use fitted::{Fit, Fitted};
pub use forecast::{Distribution, DistributionRequest, Forecast, PATH_COUNT};
pub use linear_process::LinearProcess;
pub use model::{Model, ModelCapabilities};
pub(crate) use regression::direct::Strategy;
pub(crate) use settings::MAX_SEASON;
pub use settings::{Context, Settings, within};
pub use training::Training;
pub use workspace::Workspace;
pub use wrappers::{Anchor, TransformedModel, WrapperSettings};
pub(crate) use wrappers::{Candidate, FOLD_COUNT, TunedModel};
