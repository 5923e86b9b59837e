//! Resolves the `predictors` of a study and of its models.

use itertools::Itertools;
use serde::Deserialize;
use toml::Value;

use super::document::{LocateError, Position, StudyDocument};
use super::file::StudyFile;
use super::scalar::{Scalar, parse_transform};
use super::series::SeriesResolver;
use super::series_spec::PredictorSpec;
use crate::models::within;
use crate::{Error, Result};

/// The `id` that stands for every other column of the data.
const WILDCARD_ID: &str = "*";
const MAX_PREDICTOR_COUNT: usize = 5_000;
const MAX_LAG_COUNT: usize = 1_000;

/// One `[[predictors]]` table.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PredictorEntry {
    id: String,
    column: Option<String>,
    transform: Option<Scalar>,
    lags: Option<usize>,
    publication_lag: Option<usize>,
    known: Option<KnownHorizons>,
    missing: Option<MissingPredictorValues>,
    #[serde(default)]
    targets: Vec<String>,
}

impl PredictorEntry {
    fn get_column(&self) -> &str {
        self.column.as_ref().unwrap_or(&self.id)
    }
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`known` must be true, false or a list of horizons")]
enum KnownHorizons {
    Always(bool),
    At(Vec<usize>),
}

/// The meaning of a period for which a predictor has no value.
#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "snake_case")]
enum MissingPredictorValues {
    Interpolate,
    Zero,
}

/// Resolves lists of predictors, whose items may refer to the study's `[[predictors]]` by `id`.
pub(super) struct PredictorResolver<'a> {
    series_resolver: &'a SeriesResolver<'a>,
    horizons: &'a [usize],
    study_values: &'a [Value],
    study_position: Position<'a>,
    /// The predictors of a model that has no `predictors` key.
    pub(super) default_predictors: Vec<PredictorSpec>,
}

impl<'a> PredictorResolver<'a> {
    pub(super) fn new(
        document: &'a StudyDocument,
        file: &'a StudyFile,
        series_resolver: &'a SeriesResolver<'a>,
        horizons: &'a [usize],
    ) -> Result<Self> {
        let mut resolver = Self {
            series_resolver,
            horizons,
            study_values: &file.predictors,
            study_position: document.get_position("predictors"),
            default_predictors: Vec::new(),
        };
        resolver.default_predictors =
            resolver.resolve_list(&file.predictors, &resolver.study_position)?;
        Ok(resolver)
    }

    /// Resolves the list of names and tables at `list_position`. The wildcard omits the columns
    /// that other items name.
    pub(super) fn resolve_list(
        &self,
        list: &[Value],
        list_position: &Position<'a>,
    ) -> Result<Vec<PredictorSpec>> {
        let entries = self.parse_entries(list, list_position)?;
        let study_entries = self.parse_entries(self.study_values, &self.study_position)?;
        // Each predictor, with the index of its item in `list`.
        let mut specs = Vec::new();
        for (index, (entry, position)) in entries.iter().enumerate() {
            if entry.id != WILDCARD_ID {
                specs.push((index, self.resolve_predictor(entry, position, entry.get_column())?));
                continue;
            }
            let columns = self.series_resolver.iter_variables().collect_vec();
            within("number of predictors", columns.len(), 0..=MAX_PREDICTOR_COUNT)
                .locate_at_key(position, "id")?;
            for column in columns {
                // The wildcard takes the longest publication lag that any entry gives the column.
                let others = entries.iter().chain(&study_entries).map(|(other, _)| other);
                let others = others.filter(|other| other.get_column() == column);
                let lags = others.filter_map(|other| other.publication_lag);
                let lags = lags.chain(self.series_resolver.get_declared_lag(column));
                let mut spec = self.resolve_predictor(entry, position, column)?;
                let longest_lag = lags.fold(spec.publication_lag, usize::max);
                spec.publication_lag = self.series_resolver.check_publication_lag(longest_lag)?;
                specs.push((index, spec));
            }
        }
        let is_named = |name: &String| {
            name != WILDCARD_ID && entries.iter().any(|(entry, _)| entry.id == *name)
        };
        specs.retain(|(_, spec)| !(spec.from_panel && is_named(&spec.name)));
        if let Some((index, spec)) = specs.iter().duplicates_by(|(_, spec)| &spec.name).next() {
            let error = Error::input(format!("the predictor `{}` is listed twice", spec.name))
                .with_help("to use a column in two ways, give each an `id` and name the `column`");
            return Err(list_position.join_index(*index).join_key("id").locate_error(error));
        }
        Ok(specs.into_iter().map(|(_, spec)| spec).collect())
    }

    /// Parses `list`, replacing each `id` that the study defines with that definition.
    fn parse_entries(
        &self,
        list: &[Value],
        list_position: &Position<'a>,
    ) -> Result<Vec<(PredictorEntry, Position<'a>)>> {
        let parse_entry = |(index, value): (usize, &Value)| {
            let definition =
                self.study_values.iter().find_position(|it| it.get("id") == Some(value));
            let (value, position) = match definition {
                Some((index, value)) => (value, self.study_position.join_index(index)),
                None => (value, list_position.join_index(index)),
            };
            Ok((position.deserialise_entry(value, "id")?, position))
        };
        list.iter().enumerate().map(parse_entry).collect()
    }

    fn resolve_predictor(
        &self,
        entry: &PredictorEntry,
        position: &Position<'_>,
        column: &str,
    ) -> Result<PredictorSpec> {
        let resolver = self.series_resolver;
        let column_key = if entry.column.is_some() { "column" } else { "id" };
        let columns = resolver.get_columns(column).locate_at_key(position, column_key)?;
        let defaults = resolver.build_predictor_defaults(columns[0])?;
        let transform = parse_transform(entry.transform.as_ref(), position)?;
        let lags = entry.lags.unwrap_or(1);
        within("lags", lags, 1..=MAX_LAG_COUNT).locate_at_key(position, "lags")?;
        let publication_lag = resolver
            .check_publication_lag(entry.publication_lag.unwrap_or(defaults.publication_lag))
            .locate_at_key(position, "publication_lag")?;
        let is_known = |horizon: &usize| match &entry.known {
            Some(KnownHorizons::Always(is_known)) => *is_known,
            Some(KnownHorizons::At(horizons)) => horizons.contains(horizon),
            None => false,
        };
        let resolve_target = |(index, id): (usize, &String)| {
            let columns = resolver.get_columns(resolver.get_column_name(id));
            Ok(columns.locate_at(&position.join_key("targets").join_index(index))?[0].name.clone())
        };
        let is_wildcard = entry.id == WILDCARD_ID;
        Ok(PredictorSpec {
            name: if is_wildcard { column } else { &entry.id }.to_owned(),
            column: column.to_owned(),
            aliases: defaults.aliases,
            publication_lag,
            transform: transform.unwrap_or(defaults.transform),
            lags,
            known: self.horizons.iter().copied().filter(is_known).collect(),
            zero_filled: entry.missing == Some(MissingPredictorValues::Zero),
            targets: entry.targets.iter().enumerate().map(resolve_target).collect::<Result<_>>()?,
            from_panel: is_wildcard,
        })
    }
}
