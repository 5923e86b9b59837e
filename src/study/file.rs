//! The schema of a study's top level and of its `[data]` table.

use itertools::Itertools;
use serde::Deserialize;
use toml::{Table, Value};

use super::covariates::CalendarSetting;
use super::document::Position;
use super::explain::ExplainTable;
use super::horizons::Horizons;
use super::origins_table::OriginsTable;
use super::resolved::{DistributionMode, Loss};
use super::scalar::Scalar;
use super::seasons::SeasonSetting;
use crate::data::{Actuals, Dataset, MissingValues, ReadOptions, Target};
use crate::models::{Anchor, Strategy};
use crate::{Error, Result};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct StudyFile {
    pub(super) title: Option<String>,
    pub(super) horizons: Option<Horizons>,
    pub(super) season: Option<SeasonSetting>,
    pub(super) target: Target,
    pub(super) benchmark: Option<String>,
    pub(super) loss: Option<Loss>,
    pub(super) distribution: Option<DistributionMode>,
    pub(super) scale: MaseScale,
    pub(super) rescale: Option<bool>,
    pub(super) non_negative: Option<bool>,
    pub(super) seed: u64,
    pub(super) pooled: Option<bool>,
    pub(super) anchor: Option<Anchor>,
    pub(super) strategy: Option<Strategy>,
    pub(super) calendar: Option<CalendarSetting>,
    pub(super) regimes: Option<Value>,
    pub(super) episode: Option<Scalar>,
    pub(super) nested: Vec<(String, String)>,
    pub(super) models: Option<Vec<Value>>,
    pub(super) data: DataTable,
    pub(super) origins: OriginsTable,
    pub(super) series: Option<Vec<Value>>,
    pub(super) predictors: Vec<Value>,
    pub(super) explain: Option<ExplainTable>,
}

impl StudyFile {
    /// Returns `distribution`, after checking that it provides what `loss` needs.
    pub(super) fn resolve_distribution(&self) -> Result<DistributionMode> {
        let distribution = self.distribution.unwrap_or_default();
        distribution.check_loss(self.loss.unwrap_or_default()).map(|()| distribution)
    }
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum MaseScale {
    #[default]
    OneStep,
    Seasonal,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct DataTable {
    pub(super) path: Option<String>,
    pub(super) transform: Option<Scalar>,
    pub(super) registry: Option<String>,
    pub(super) from: Option<Scalar>,
    pub(super) to: Option<Scalar>,
    actuals: Option<Scalar>,
    pub(super) publication_lag: usize,
    pub(super) missing: MissingValues,
    /// One span, or a list of them.
    pub(super) exclude: Option<Value>,
    pub(super) credit: Option<String>,
    /// The help to print if the data is absent or has no vintages.
    needs: Option<String>,
    /// All other keys, which are parsed as [`ReadOptions`].
    #[serde(flatten)]
    reader_options: Table,
}

impl DataTable {
    const KEYS: [&'static str; 11] = [
        "actuals",
        "publication_lag",
        "path",
        "transform",
        "registry",
        "from",
        "to",
        "missing",
        "exclude",
        "credit",
        "needs",
    ];

    /// Parses the reader's keys of the table at `position`.
    pub(super) fn parse_read_options(&self, position: &Position<'_>) -> Result<ReadOptions> {
        let defaults = serde_json::to_value(ReadOptions::default()).map_err(Error::failed)?;
        let reader_keys = defaults.as_object().into_iter().flat_map(|options| options.keys());
        let valid_keys = reader_keys.map(String::as_str).chain(Self::KEYS).collect_vec();
        if let Some(key) =
            self.reader_options.keys().find(|key| !valid_keys.contains(&key.as_str()))
        {
            let error = Error::unknown_name("key", key, valid_keys);
            return Err(position.join_key(key).locate_key_error(error));
        }
        let options: ReadOptions = position.deserialise(self.reader_options.clone().into())?;
        Ok(ReadOptions { keeps_vintages: self.actuals.is_some(), ..options })
    }

    /// The release that forecasts are scored against; none if `data` has no vintages.
    pub(super) fn resolve_actuals(&self, data: &Dataset) -> Result<Option<Actuals>> {
        let Some(actuals) = &self.actuals else {
            return Ok((!data.vintages.is_empty()).then_some(Actuals::Release(1)));
        };
        if data.vintages.is_empty() {
            let help = "give a directory of files named by release month, as in 2015-01.csv, \
                        or a file that records several releases";
            return Err(Error::input("`actuals` chooses among vintages, and the data has none")
                .with_help(self.get_data_help(help)));
        }
        Ok(Some(match actuals.as_str() {
            "first" => Actuals::Release(1),
            "latest" => Actuals::Latest,
            _ => Actuals::Release(
                actuals.parse_count("actuals", "\"first\", \"latest\" or a release number")?,
            ),
        }))
    }

    /// The study's own description of the data that it needs, or else `default_help`.
    pub(super) fn get_data_help<'a>(&'a self, default_help: &'a str) -> &'a str {
        self.needs.as_deref().unwrap_or(default_help).trim()
    }
}
