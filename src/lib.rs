//! A resumable backtesting engine: does any model really beat the naive forecast?
//!
//! ```
//! use graveyard::analysis::{Options, leaderboard};
//! use graveyard::backtest::{Backtest, stored_forecasts};
//! use graveyard::study::{Overrides, Source};
//!
//! let text = r#"
//!     models = ["naive", "autoreg"]
//!     series = ["UNRATE"]
//!     data = { path = "bundled:fred-md" }
//! "#;
//! let (backtest, directory) = (Backtest::default(), tempfile::tempdir()?);
//! let source = Source::from_toml("unemployment", text);
//! let (study, data) = source.load(&Overrides::default(), &backtest.catalogue)?;
//! let (run, tally) = backtest.run(study, &data, directory.path(), |_event| {})?;
//! assert_eq!(tally.total().computed, 2 * 24 * 4);
//!
//! let board = leaderboard(&run.study, &stored_forecasts(&run)?, &Options::default())?;
//! println!("{} leads", board.standings[0].model);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Entry points
//!
//! | Task | Start with |
//! |---|---|
//! | Load a study file, a built-in study or a data file | [`study::Source::find`], then [`study::Source::load`] |
//! | Build a study in code, from JSON settings and Arrow data | [`study::Source::with_record_batches`] |
//! | Run or resume it | [`backtest::Backtest::run`] |
//! | Open a stored run and read its forecasts | [`store::Run::open`], [`backtest::stored_forecasts`] |
//! | Rank the models, or compute every table | [`analysis::leaderboard`], [`analysis::analyse_run`] |
//! | Forecast from the latest data | [`forecast::make_forecasts`] |
//! | Add a model | [`models`], and `examples/own_model.rs` |
//! | Give that model every command, including the report | [`cli::run_command_line`], and `examples/custom_command_line.rs` |
//!
//! # Errors
//!
//! Fallible functions return [`Error`]. Invalid settings or data are [`Error::Input`], which
//! implements `miette::Diagnostic` with a remedy and a position in the study file. A fit that fails
//! is not an error: it is stored as a row with the status `failed`.
//!
//! ```
//! use graveyard::Error;
//! use graveyard::models::Catalogue;
//! use graveyard::study::{Overrides, Source};
//!
//! let source = Source::from_toml("typo", "models = ['arimaa']\ndata.path = 'bundled:fred-md'");
//! let result = source.load(&Overrides::default(), &Catalogue::default());
//! let Err(Error::Input(error)) = result else { panic!("expected an input error") };
//! assert_eq!(error.message, "unknown model kind `arimaa`");
//! assert!(error.help.unwrap().starts_with("did you mean `arima`?"));
//! ```

// `docs/architecture.md` gives the order in which modules may use each other.
// Items marked `doc(hidden)` are public for this crate's tests, and are not part of its API.
pub mod analysis;
pub mod backtest;
pub mod cli;
pub mod data;
mod error;
mod explain;
mod export;
mod fetch;
pub mod forecast;
pub mod models;
#[doc(hidden)]
pub mod numerics;
mod report;
pub mod store;
pub mod study;
mod text;

/// The version of Arrow whose record batches [`study::Source::with_record_batches`] takes.
pub use arrow_array;
pub use error::{Error, InputError, Result};
