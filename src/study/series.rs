//! Resolves the series that a study forecasts, and their transforms.

use foldhash::{HashMap, HashSet};
use itertools::Itertools;

use serde::Deserialize;

use super::document::{LocateError, Position};
use super::file::StudyFile;
use super::registry;
use super::scalar::{Scalar, parse_transform};
use super::series_spec::SeriesSpec;
use super::source::{Overrides, Source};
use crate::data::{Column, Dataset, Transform};
use crate::models::within;
use crate::{Error, Result};

/// One `[[series]]` table, or one row of a registry.
#[derive(Clone, Default, Deserialize)]
#[serde(deny_unknown_fields)]
struct SeriesEntry {
    id: Scalar,
    #[serde(default)]
    aliases: Vec<String>,
    publication_lag: Option<usize>,
    column: Option<String>,
    transform: Option<Scalar>,
    /// Replaces `transform` if the data has the series only under an alias.
    alias_transform: Option<Scalar>,
    category: Option<String>,
    title: Option<String>,
    /// The index in the study's `series` array, if the entry is listed there.
    #[serde(skip)]
    index: Option<usize>,
}

impl SeriesEntry {
    fn from_id(id: &str) -> Self {
        Self { id: Scalar(id.into()), ..Self::default() }
    }

    fn get_position<'a>(&self, source: &'a Source) -> Position<'a> {
        get_entry_position(source, self.index)
    }

    fn get_column_name(&self) -> &str {
        self.column.as_ref().unwrap_or(&self.id.0)
    }
}

/// Matches the study file's series entries with the data's columns.
pub(super) struct SeriesResolver<'a> {
    source: &'a Source,
    data: &'a Dataset,
    entries: Option<Vec<SeriesEntry>>,
    /// Each variable's columns: one, or one for each member of a panel.
    variables: HashMap<&'a str, Vec<&'a Column>>,
    override_transform: Option<Transform>,
    default_transform: Option<Transform>,
    default_publication_lag: usize,
}

impl<'a> SeriesResolver<'a> {
    pub(super) fn new(
        source: &'a Source,
        file: &StudyFile,
        overrides: &Overrides,
        data: &'a Dataset,
    ) -> Result<Self> {
        let entries = read_entries(source, file)?;
        if let Some(duplicate) = entries.iter().flatten().duplicates_by(|entry| &entry.id.0).next()
        {
            let error = Error::input(format!("the series `{}` is listed twice", duplicate.id.0))
                .with_help(
                    "to forecast a column in two ways, give each an `id` and name the `column`",
                );
            return Err(duplicate.get_position(source).join_key("id").locate_error(error));
        }
        let mut variables = HashMap::<_, Vec<_>>::default();
        data.columns
            .iter()
            .for_each(|column| variables.entry(column.name.as_str()).or_default().push(column));
        let override_transform = overrides.transform.as_deref().map(str::parse).transpose()?;
        let default_transform =
            parse_transform(file.data.transform.as_ref(), &source.document.get_position("data"))?;
        Ok(Self {
            source,
            data,
            entries,
            variables,
            override_transform,
            default_transform,
            default_publication_lag: file.data.publication_lag,
        })
    }

    /// The data's variables, in the file's order.
    pub(super) fn iter_variables(&self) -> impl Iterator<Item = &'a str> {
        self.data.columns.iter().map(|column| column.name.as_str()).unique()
    }

    /// Returns the column of the entry `id`, or `id` itself if there is no such entry.
    pub(super) fn get_column_name<'b>(&'b self, id: &'b str) -> &'b str {
        self.entries
            .iter()
            .flatten()
            .find(|entry| entry.id.0 == id)
            .map_or(id, SeriesEntry::get_column_name)
    }

    /// The columns of `variable`.
    pub(super) fn get_columns(&self, variable: &str) -> Result<&[&'a Column]> {
        let make_error = || Error::unknown_name("series", variable, self.iter_variables());
        self.variables.get(variable).map(Vec::as_slice).ok_or_else(make_error)
    }

    /// Builds the default settings of `column` as a predictor. Its publication lag and aliases come
    /// from every entry that reads the column, whatever its `id`.
    pub(super) fn build_predictor_defaults(&self, column: &Column) -> Result<SeriesSpec> {
        let name = column.name.as_str();
        let entries = || self.find_entries(name).filter(|entry| entry.get_column_name() == name);
        let own_entry = entries().find(|entry| entry.id.0 == name).cloned().unwrap_or_default();
        let aliases = entries().flat_map(|entry| &entry.aliases).unique().cloned().collect();
        let entry =
            SeriesEntry { aliases, publication_lag: self.get_declared_lag(name), ..own_entry };
        self.build_spec(&entry, column, column.name.clone())
    }

    /// The longest publication lag that an entry on `column` declares; none if all take the default.
    pub(super) fn get_declared_lag(&self, column: &str) -> Option<usize> {
        let lags = self.find_entries(column).map(|entry| entry.publication_lag).collect_vec();
        let longest = lags.iter().map(|lag| lag.unwrap_or(self.default_publication_lag)).max();
        longest.filter(|_| lags.iter().any(Option::is_some))
    }

    /// The entries that read `column`, by its name or as an alias.
    fn find_entries(&self, column: &str) -> impl Iterator<Item = &SeriesEntry> {
        let reads_column = move |entry: &&SeriesEntry| {
            entry.get_column_name() == column || entry.aliases.iter().any(|alias| alias == column)
        };
        self.entries.iter().flatten().filter(reads_column)
    }

    fn build_spec(&self, entry: &SeriesEntry, column: &Column, id: String) -> Result<SeriesSpec> {
        let position = entry.get_position(self.source);
        let entry_transform = parse_transform(entry.transform.as_ref(), &position)?;
        let alias_transform = entry.alias_transform.as_ref().map(|it| it.0.parse::<Transform>());
        let alias_transform =
            alias_transform.transpose().locate_at_key(&position, "alias_transform")?;
        let alias_transform = alias_transform.filter(|_| column.name != entry.get_column_name());
        let publication_lag = match entry.publication_lag {
            Some(lag) => {
                self.check_publication_lag(lag).locate_at_key(&position, "publication_lag")?
            }
            None => self.check_publication_lag(self.default_publication_lag).map_err(|error| {
                self.source.document.get_position("data.publication_lag").locate_error(error)
            })?,
        };
        let transforms = [
            &self.override_transform,
            &alias_transform,
            &entry_transform,
            &self.default_transform,
            &column.transform,
        ];
        let is_entry_id_omitted = column.member.as_ref() == Some(&id) && entry.id.0 != column.name;
        Ok(SeriesSpec {
            id,
            entry_id: is_entry_id_omitted.then(|| entry.id.0.clone()),
            column: column.name.clone(),
            aliases: entry.aliases.clone(),
            publication_lag,
            ragged_edge: 0,
            pool_offset: 0,
            statics: Vec::new(),
            member: column.member.clone(),
            transform: transforms.into_iter().flatten().next().cloned().unwrap_or_default(),
            category: entry.category.clone(),
            title: entry.title.clone(),
        })
    }

    /// Returns `lag` if it is a valid `publication_lag` for the data.
    pub(super) fn check_publication_lag(&self, lag: usize) -> Result<usize> {
        if lag > 0 && !self.data.vintages.is_empty() {
            let error =
                Error::input(format!("`publication_lag` must be 0 with vintage data; got {lag}"));
            return Err(
                error.with_help("remove `publication_lag`; vintages already record release dates")
            );
        }
        within("publication_lag", lag, 0..=1_000).map(|()| lag)
    }

    /// The study's series, or those in `names`: variables or, in a panel, members or both.
    pub(super) fn select_series(&self, names: Option<&[String]>) -> Result<Vec<SeriesSpec>> {
        let members: HashSet<&str> =
            self.data.columns.iter().filter_map(|column| column.member.as_deref()).collect();
        let parts = names.into_iter().flatten().flat_map(|name| match name.split_once(':') {
            Some((member, variable)) if members.contains(member) => vec![member, variable],
            _ => vec![name.trim()],
        });
        let (requested_members, requested_names): (Vec<&str>, Vec<&str>) =
            parts.unique().partition(|name| members.contains(name));
        let targets = self.select_entries(&requested_names, &members)?;
        let mut specs = Vec::new();
        for entry in &targets {
            let mut names = entry.aliases.iter().map(String::as_str);
            let alias = names.find(|&name| self.variables.contains_key(name));
            let is_absent = !self.variables.contains_key(entry.get_column_name());
            let columns =
                self.get_columns(alias.filter(|_| is_absent).unwrap_or(entry.get_column_name()));
            let column_key = if entry.column.is_some() { "column" } else { "id" };
            for column in columns.locate_at_key(&entry.get_position(self.source), column_key)? {
                let id = match column.member.as_deref() {
                    None => entry.id.0.clone(),
                    Some(member)
                        if !(requested_members.is_empty()
                            || requested_members.contains(&member)) =>
                    {
                        continue;
                    }
                    Some(member) if targets.len() == 1 => member.to_owned(),
                    Some(member) => format!("{member}:{}", entry.id.0),
                };
                specs.push(self.build_spec(entry, column, id)?);
            }
        }
        Ok(specs)
    }

    fn select_entries(
        &self,
        requested_names: &[&str],
        members: &HashSet<&str>,
    ) -> Result<Vec<SeriesEntry>> {
        if requested_names.is_empty() {
            let list_all_entries = || self.iter_variables().map(SeriesEntry::from_id).collect();
            return Ok(self.entries.clone().unwrap_or_else(list_all_entries));
        }
        let entries_by_id: HashMap<&str, &SeriesEntry> =
            self.entries.iter().flatten().map(|entry| (entry.id.0.as_str(), entry)).collect();
        let select_entry = |&name: &&str| match entries_by_id.get(name) {
            Some(&entry) => Ok(entry.clone()),
            None if self.variables.contains_key(name) => Ok(SeriesEntry {
                publication_lag: self.get_declared_lag(name),
                ..SeriesEntry::from_id(name)
            }),
            None => {
                let other_names = entries_by_id.keys().chain(members).copied().sorted();
                Err(Error::unknown_name(
                    "series",
                    name,
                    self.iter_variables().collect_vec().into_iter().chain(other_names),
                ))
            }
        };
        requested_names.iter().map(select_entry).collect()
    }
}

/// The registry's rows and the `[[series]]` tables. A table with a row's `id` amends that row.
fn read_entries(source: &Source, file: &StudyFile) -> Result<Option<Vec<SeriesEntry>>> {
    let rows = file
        .data
        .registry
        .as_ref()
        .map(|path| registry::read_registry(source, path))
        .transpose()?;
    let mut rows = rows.into_iter().flatten().map(|row| (None, row)).collect_vec();
    let mut added = Vec::new();
    for (index, entry) in file.series.iter().flatten().enumerate() {
        let row = rows.iter_mut().find(|(_, row)| row.get("id") == entry.get("id"));
        match (row, entry.as_table()) {
            (Some((row_index, row)), Some(table)) => {
                *row_index = Some(index);
                row.extend(table.clone());
            }
            _ => added.push((Some(index), entry.clone())),
        }
    }
    let parse_entry = |(index, value)| {
        let entry = get_entry_position(source, index).deserialise_entry(&value, "id");
        entry.map(|entry| SeriesEntry { index, ..entry })
    };
    let rows = rows.into_iter().map(|(index, row)| (index, toml::Value::Table(row)));
    let entries = rows.chain(added).map(parse_entry).try_collect()?;
    Ok((file.data.registry.is_some() || file.series.is_some()).then_some(entries))
}

fn get_entry_position(source: &Source, index: Option<usize>) -> Position<'_> {
    match index {
        Some(index) => source.document.get_position("series").join_index(index),
        None => source.document.get_external_position(),
    }
}
