//! Computes typed tables from stored forecasts. It refits no model of the study.
//!
//! Each directory uses only those listed before it:
//!
//! - `calibration`: the predictive distribution of each forecast;
//! - `inference`: loss samples, significance tests and confidence intervals;
//! - `scoring`: the pass over the forecasts, which produces bounded-size aggregates;
//! - `tables`: one file for each group of tables, with its row types.
//!
//! The last three use the metric registry in `metric.rs` and the analysis design in `design.rs`.

mod basis_cache;
mod calibration;
mod charted;
mod comparison;
mod design;
mod inference;
mod metric;
mod options;
mod pipeline;
mod random;
mod scoring;
mod series_pass;
mod status;
pub(crate) mod tables;
mod track_record;
mod verify;

pub use calibration::PredictionInterval;
pub(crate) use calibration::{Calibration, LatestForecast, ModelCalibration, SeriesCalibration};
pub(crate) use charted::ChartedForecasts;
pub(crate) use comparison::{ComparisonRow, compare_runs};
pub(crate) use design::{MIN_COVERAGE, SIGNIFICANCE_LEVEL};
pub use inference::significance::{CorrectedTest, Verdict};
pub use metric::MetricId;
pub use options::{CoverageLevels, Options};
pub use pipeline::{AnalysisTables, analyse_run, leaderboard, summarise_run};
pub(crate) use pipeline::{ScoreTables, compare_by_horizon};
pub use scoring::accuracy::{Accuracy, MetricScores};
pub use scoring::coverage::DistributionScores;
pub use scoring::dominance::DominantSeries;
pub(crate) use status::StatusCounts;
pub use tables::leaderboard::{Leaderboard, LeaderboardRow};
pub use tables::naive_rule::{NaiveRuleComparison, NaiveRuleRow};
pub use track_record::TrackRecord;
pub(crate) use track_record::TrackRecorder;
pub(crate) use verify::verify_tables;
