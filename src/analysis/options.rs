//! The options of an analysis.

use std::fmt;
use std::str::FromStr;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use crate::Result;
use crate::data::{PeriodSpan, parse_period};
use crate::store::derived::{DerivedFiles, Product, ProductState};
use crate::store::{Run, table};
use crate::study::{Loss, Study};

/// Overrides of the study's scoring settings, none of which needs a new fit.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Options {
    /// The model that the others are compared with.
    pub benchmark: Option<String>,
    /// The loss that models are ranked and tested by.
    pub loss: Option<Loss>,
    /// The first target date to score, such as `2024`, `2024Q3` or `2024-07`.
    pub from: Option<String>,
    /// The last target date to score.
    pub to: Option<String>,
    /// A range of target dates not to score, such as `2020-03..2020-12`.
    pub leave_out: Option<String>,
    /// The coverage levels of the prediction intervals.
    pub levels: Option<CoverageLevels>,
}

impl Options {
    /// Reads the options of the last analysis of `run`; the defaults if there is none.
    ///
    /// If the study or its data has changed since, only the options that overrode the study's
    /// settings are returned, and of those only the ones that are still valid.
    ///
    /// # Errors
    /// If the manifest of derived files or the stored options cannot be read.
    pub fn read_last_used(run: &Run) -> Result<Self> {
        let files = DerivedFiles::read(run)?;
        let name = match files.check_product(Product::Analysis)? {
            ProductState::Current | ProductState::Outdated => "tables/options.csv",
            _ => "tables/overrides.csv",
        };
        let path = files.find_intact_file(Product::Analysis, name)?;
        let rows = path.map(|path| table::read_table::<Self>(&path)).transpose()?;
        Ok(rows.and_then(|mut rows| rows.pop()).unwrap_or_default().retain_valid(&run.study))
    }

    /// Returns the options that differ from the settings of `study`, or `None` if none does.
    pub(crate) fn find_overrides(&self, study: &Study) -> Option<Self> {
        let overrides = Self {
            benchmark: self.benchmark.clone().filter(|name| *name != study.benchmark),
            loss: self.loss.filter(|&loss| loss != study.loss),
            ..self.clone()
        };
        (overrides != Self::default()).then_some(overrides)
    }

    fn retain_valid(self, study: &Study) -> Self {
        let is_model = |name: &String| study.list_replicate_indices(name).next().is_some();
        let is_date = |text: &String| parse_period(text, study.frequency).is_ok();
        let is_span = |text: &String| PeriodSpan::parse(text, study.frequency).is_ok();
        Self {
            benchmark: self.benchmark.filter(is_model),
            from: self.from.filter(is_date),
            to: self.to.filter(is_date),
            leave_out: self.leave_out.filter(is_span),
            ..self
        }
    }
}

/// The nominal coverage of prediction intervals, in percent. It parses from text such as `80,95`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct CoverageLevels(Vec<u8>);

impl CoverageLevels {
    /// The levels, in increasing order.
    pub fn percents(&self) -> &[u8] {
        &self.0
    }
}

impl Default for CoverageLevels {
    fn default() -> Self {
        Self(vec![80, 95])
    }
}

impl FromStr for CoverageLevels {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse_level = |item: &str| {
            item.trim().trim_end_matches('%').parse().ok().filter(|level| (1..100).contains(level))
        };
        let levels: Option<Vec<u8>> = text.split(',').map(parse_level).sorted().dedup().collect();
        levels.map(Self).ok_or("expected whole percentages from 1 to 99, as in 80,95")
    }
}

impl TryFrom<String> for CoverageLevels {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

impl fmt::Display for CoverageLevels {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}", self.0.iter().format(","))
    }
}

impl From<CoverageLevels> for String {
    fn from(levels: CoverageLevels) -> Self {
        levels.to_string()
    }
}
