//! The sets of derived files that the commands write.

use serde::{Deserialize, Serialize};

/// The report, relative to the run directory.
pub(crate) const REPORT_FILE: &str = "report.html";
/// The measurements of `graveyard memory`, relative to the run directory.
pub(crate) const MEMORY_FILE: &str = "memory.csv";
/// The leaderboard that a backtest printed, relative to the run directory.
pub(crate) const LEADERBOARD_FILE: &str = "leaderboard.txt";
/// The result of `graveyard forecast`, relative to the run directory.
pub(crate) const FUTURE_FILE: &str = "future.parquet";

/// A set of files that one command writes together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Product {
    /// The tables, figures and report of `analyse`.
    Analysis,
    /// The tables of `explain`.
    Explanation,
    /// The table of `compare`.
    Comparison,
    /// The table of `memory`.
    Memory,
    /// The text that `backtest` caches.
    Leaderboard,
    /// The future values of `forecast`.
    Forecast,
}

impl Product {
    pub(super) const ALL: [Self; 6] = [
        Self::Analysis,
        Self::Explanation,
        Self::Comparison,
        Self::Memory,
        Self::Leaderboard,
        Self::Forecast,
    ];
    /// The products that the analysis includes when they are current.
    pub(crate) const SUPPLEMENTS: [Self; 4] =
        [Self::Explanation, Self::Comparison, Self::Memory, Self::Forecast];

    /// The subcommand that writes it.
    pub(crate) fn get_command(self) -> &'static str {
        match self {
            Self::Analysis => "analyse",
            Self::Explanation => "explain",
            Self::Comparison => "compare",
            Self::Memory => "memory",
            Self::Leaderboard => "backtest",
            Self::Forecast => "forecast",
        }
    }
}
