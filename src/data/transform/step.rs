//! The named steps of a transform, and their syntax.

use std::fmt;

use super::operation::{Operation, PointwiseMap};
use crate::data::Frequency;
use crate::{Error, Result};

/// The transforms of FRED-MD's codes 1 to 7.
const FRED_MD_CODES: [&str; 7] =
    ["level", "diff", "diff2", "log", "log_diff", "log_diff2", "growth_diff"];
/// The default number of years that a seasonal factor averages.
const ADJUSTMENT_YEARS: usize = 5;
/// The largest magnitude of a Box–Cox parameter.
const MAX_LAMBDA: f64 = 5.0;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum TransformStep {
    Log,
    Log1p,
    /// The parameter; `None` until it is selected from a training window.
    BoxCox(Option<f64>),
    Diff,
    Diff2,
    LogDiff,
    LogDiff2,
    GrowthDiff,
    MomPct,
    YoyPct,
    AnnualisedLogChange,
    /// The number of seasonal cycles to average; by default, [`ADJUSTMENT_YEARS`] of them.
    SeasonalAdjust(Option<usize>),
    /// The smoothing parameter; by default, the standard one for the frequency.
    HpGap(Option<f64>),
}

const STEP_NAMES: [(&str, TransformStep); 13] = [
    ("log", TransformStep::Log),
    ("log1p", TransformStep::Log1p),
    ("box_cox", TransformStep::BoxCox(None)),
    ("diff", TransformStep::Diff),
    ("diff2", TransformStep::Diff2),
    ("log_diff", TransformStep::LogDiff),
    ("log_diff2", TransformStep::LogDiff2),
    ("growth_diff", TransformStep::GrowthDiff),
    ("mom_pct", TransformStep::MomPct),
    ("yoy_pct", TransformStep::YoyPct),
    ("annualised_log_change", TransformStep::AnnualisedLogChange),
    ("seasonal_adjust", TransformStep::SeasonalAdjust(None)),
    ("hp_gap", TransformStep::HpGap(None)),
];

impl TransformStep {
    /// Parses a lower-case `token`. The identity, `level`, is `None`.
    pub(super) fn parse(token: &str) -> Result<Option<Self>> {
        let code = token.parse::<usize>().ok();
        let code = code.and_then(|code| FRED_MD_CODES.get(code.wrapping_sub(1)));
        let token = code.copied().unwrap_or(token);
        let get_argument =
            |name| Some(token.strip_prefix(name)?.strip_prefix('(')?.strip_suffix(')')?.trim());
        let parse_number = |name| get_argument(name)?.parse::<f64>().ok();
        let cycles = get_argument("seasonal_adjust").and_then(|text| text.parse().ok());
        if let Some(lambda) = parse_number("hp_gap").filter(|it| it.is_normal() && *it > 0.0) {
            Ok(Some(Self::HpGap(Some(lambda))))
        } else if let Some(lambda) = parse_number("box_cox") {
            match lambda.abs() <= MAX_LAMBDA && !lambda.is_subnormal() {
                true => Ok(Some(Self::BoxCox(Some(lambda)))),
                false => Err(Error::input(format!(
                    "the transform `{token}` needs a parameter from -{MAX_LAMBDA} to {MAX_LAMBDA}"
                ))),
            }
        } else if let Some(cycles @ 1..) = cycles {
            Ok(Some(Self::SeasonalAdjust(Some(cycles))))
        } else if let Some((_, step)) = STEP_NAMES.iter().find(|(name, _)| *name == token) {
            Ok(Some(*step))
        } else if token == "level" {
            Ok(None)
        } else {
            let valid_names = ["level"].into_iter().chain(STEP_NAMES.map(|(name, _)| name));
            Err(Error::unknown_name("transform", token, valid_names))
        }
    }

    /// Lists its operations, in order of application.
    pub(super) fn list_operations(self, frequency: Frequency) -> Vec<Operation> {
        use Operation::{Difference, Growth, Map};
        let periods_per_year = frequency.get_periods_per_year();
        let log = |scale| Map(PointwiseMap::Log { scale });
        match self {
            Self::Log => vec![log(1.0)],
            Self::Log1p => vec![Map(PointwiseMap::Log1p)],
            Self::BoxCox(lambda) => {
                vec![Map(PointwiseMap::BoxCox { lambda: lambda.unwrap_or(1.0) })]
            }
            Self::Diff => vec![Difference],
            Self::Diff2 => vec![Difference, Difference],
            Self::LogDiff => vec![log(1.0), Difference],
            Self::LogDiff2 => vec![log(1.0), Difference, Difference],
            Self::GrowthDiff => vec![Growth { lag: 1, scale: 1.0 }, Difference],
            Self::MomPct => vec![Growth { lag: 1, scale: 100.0 }],
            Self::YoyPct => vec![Growth { lag: periods_per_year, scale: 100.0 }],
            Self::AnnualisedLogChange => vec![log(100.0 * periods_per_year as f64), Difference],
            Self::SeasonalAdjust(cycles) => {
                let season = frequency.get_season_length();
                let max_cycles = cycles.unwrap_or(ADJUSTMENT_YEARS * periods_per_year / season);
                vec![Operation::SeasonalAdjustment { season, max_cycles }]
            }
            Self::HpGap(lambda) => {
                // Ravn and Uhlig's rule: 1,600 for quarters and 129,600 for months.
                let default_lambda = 1600.0 * (periods_per_year as f64 / 4.0).powi(4);
                vec![log(100.0), Operation::HpCycle { lambda: lambda.unwrap_or(default_lambda) }]
            }
        }
    }
}

impl fmt::Display for TransformStep {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::HpGap(Some(lambda)) => write!(f, "hp_gap({lambda})"),
            Self::BoxCox(Some(lambda)) => write!(f, "box_cox({lambda})"),
            Self::SeasonalAdjust(Some(cycles)) => write!(f, "seasonal_adjust({cycles})"),
            _ => (STEP_NAMES.iter().filter(|(_, step)| step == self))
                .try_for_each(|(name, _)| f.write_str(name)),
        }
    }
}
