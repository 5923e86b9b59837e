//! Flag groups that map to the library's option types, which do not depend on clap.

use std::path::PathBuf;

use crate::analysis::{CoverageLevels, Options};
use crate::study::{Horizons, Loss, Overrides};

/// The flags of [`Overrides`].
#[derive(Clone, clap::Args)]
pub(super) struct OverrideArgs {
    /// Read this data file or directory instead of the study's
    #[arg(long, value_name = "FILE")]
    data: Option<PathBuf>,
    /// Run only these models, and the benchmark
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    models: Option<Vec<String>>,
    /// Forecast only these series
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    series: Option<Vec<String>>,
    /// Forecast this many periods ahead: numbers and ranges, as in 1,3,6 or 1..28
    #[arg(long, value_name = "1,3,6")]
    horizons: Option<Horizons>,
    /// Forecast from the last N consecutive origins
    #[arg(long, value_name = "N")]
    origins: Option<usize>,
    /// Apply this transform to every series
    #[arg(long, value_name = "NAME")]
    transform: Option<String>,
    /// Derive every fit's seed from this one
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
}

impl OverrideArgs {
    pub(super) fn to_overrides(&self) -> Overrides {
        let Self { data, models, series, horizons, origins, transform, seed } = self.clone();
        Overrides { data, models, series, horizons, origins, transform, seed }
    }
}

/// The flags of the analysis [`Options`].
#[derive(Clone, clap::Args)]
pub(super) struct ScoringArgs {
    /// Compare the models with this one
    #[arg(long, value_name = "MODEL")]
    benchmark: Option<String>,
    /// Rank and test the models by this loss
    #[arg(long)]
    loss: Option<LossArg>,
    /// Score only forecasts for this date or later, such as 2024, 2024Q3 or 2024-07
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// Score only forecasts for this date or earlier
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
    /// Do not score forecasts for these dates, such as 2020-03..2020-12
    #[arg(long, value_name = "FIRST..LAST")]
    leave_out: Option<String>,
    /// Give intervals this coverage, in percent
    #[arg(long, value_name = "80,95")]
    levels: Option<CoverageLevels>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LossArg {
    /// The absolute error
    Absolute,
    /// The squared error
    Squared,
    /// The squared error over the series' mean squared change
    Rmsse,
    /// The continuous ranked probability score of the distributions
    Crps,
}

impl ScoringArgs {
    pub(super) fn to_options(&self) -> Options {
        let Self { benchmark, loss, from, to, leave_out, levels } = self.clone();
        let loss = loss.map(|loss| match loss {
            LossArg::Absolute => Loss::Absolute,
            LossArg::Squared => Loss::Squared,
            LossArg::Rmsse => Loss::Rmsse,
            LossArg::Crps => Loss::Crps,
        });
        Options { benchmark, loss, from, to, leave_out, levels }
    }
}
