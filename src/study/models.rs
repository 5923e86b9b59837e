//! Resolves a study's `models` into specifications with every setting filled in.

use itertools::Itertools;
use serde_json::Map;

use super::auto::{list_auto_members, trims_extremes};
use super::covariates::{CalendarSetting, resolve_calendar};
use super::default_models::DefaultModels;
use super::document::{LocateError, Position, StudyDocument};
use super::file::StudyFile;
use super::fingerprint::compute_fingerprint;
use super::model_entry::ModelEntry;
use super::model_spec::{
    AutoEnsemble, AutoMember, Combination, FitScope, ForecastSource, ForecasterSpec, IMPORTED_KIND,
    ModelSpec, scales_windows,
};
use super::origins::RefitSchedule;
use super::predictors::PredictorResolver;
use super::resolved::Study;
use super::scalar::Scalar;
use crate::data::Target;
use crate::models::{
    Anchor, Catalogue, Context, EXTERNAL_KIND, Family, Model, ModelKind, Strategy, within,
};
use crate::{Error, Result};

const MAX_SEED_COUNT: u32 = 100;
/// With more horizons than this, the default strategy is recursive: one regression serves them all.
const MAX_DIRECT_HORIZONS: usize = 12;
/// The same for a pooled model, whose few fits can afford more regressions.
const MAX_POOLED_DIRECT_HORIZONS: usize = 48;

/// Resolves the entries of `models`.
pub(super) struct ModelResolver<'a> {
    document: &'a StudyDocument,
    study: &'a Study,
    predictors: &'a PredictorResolver<'a>,
    catalogue: &'a Catalogue,
    context: Context,
    entries: Vec<ModelEntry>,
    default_models: DefaultModels,
    pools_by_default: bool,
    default_refit: RefitSchedule,
    default_pooled_refit: RefitSchedule,
    /// The anchor of the trees and networks that set none.
    default_anchor: Anchor,
    /// The strategy of the lag regressions and trees that set none and have only known predictors.
    default_strategy: Option<Strategy>,
    /// The `calendar` of the models that have the setting and omit it.
    default_calendar: Vec<f64>,
}

impl<'a> ModelResolver<'a> {
    pub(super) fn new(
        document: &'a StudyDocument,
        file: &StudyFile,
        study: &'a Study,
        predictors: &'a PredictorResolver<'a>,
        catalogue: &'a Catalogue,
        default_models: DefaultModels,
    ) -> Result<Self> {
        let parse_item = |(index, value)| ModelEntry::parse_item(document, index, value);
        let entries: Vec<ModelEntry> = match &file.models {
            None => default_models.list_entries(),
            Some(list) => list.iter().enumerate().map(parse_item).flatten_ok().try_collect()?,
        };
        if let Some(duplicate) = entries.iter().duplicates_by(|entry| &entry.name).next() {
            let error = Error::input(format!("the model `{}` is listed twice", duplicate.name))
                .with_help("to run a kind twice, give each a `name` and name the `kind`");
            return Err(duplicate.get_position(document).join_key("name").locate_error(error));
        }
        let default_refit = match &file.origins.refit {
            Some(refit) => {
                refit.parse_refit().locate_at(&document.get_position("origins.refit"))?
            }
            None if file.origins.split.is_some() => RefitSchedule::Once,
            None => RefitSchedule::Every(1),
        };

        let default_anchor = file.anchor.unwrap_or(Anchor::Auto);
        Ok(Self {
            document,
            study,
            predictors,
            catalogue,
            context: study.build_context(),
            entries,
            default_models,
            pools_by_default: study.pools_by_default,
            default_refit,
            default_pooled_refit: match file.origins.refit {
                Some(_) => default_refit,
                None => RefitSchedule::Shared,
            },
            default_anchor,
            default_strategy: file.strategy,
            default_calendar: resolve_calendar(file.calendar.as_ref(), study)
                .locate_at(&document.get_position(CalendarSetting::KEY))?,
        })
    }

    /// Resolves the study's models, or those in `names`. The benchmark is always included.
    /// Returns them and the auxiliary models.
    pub(super) fn select_models(
        &self,
        names: Option<&[String]>,
    ) -> Result<(Vec<ModelSpec>, Vec<ModelSpec>)> {
        let mut names = match names {
            Some(names) => {
                names.iter().flat_map(|it| self.expand_name(it.trim())).unique().collect_vec()
            }
            None => self.entries.iter().map(|entry| entry.name.as_str()).collect(),
        };
        let benchmark = self.study.benchmark.as_str();
        if !names.contains(&benchmark) {
            self.find_entry(benchmark).locate_at(&self.document.get_position("benchmark"))?;
            names.insert(0, benchmark);
        }
        let entries: Vec<_> = names.iter().map(|name| self.find_entry(name)).try_collect()?;
        let (combination_entries, mut fitted): (Vec<_>, Vec<_>) =
            entries.into_iter().partition(|entry| entry.kind == Combination::KIND);
        let is_auto = |entry: &ModelEntry| entry.kind == AutoEnsemble::KIND;
        let fitted_names =
            fitted.iter().filter(|it| !is_auto(it)).map(|it| it.name.clone()).collect_vec();
        let mut combinations = Vec::new();
        for entry in &combination_entries {
            let (spec, members) = self.resolve_combination(entry, &fitted_names)?;
            combinations.push(spec);
            fitted.extend(members);
        }
        let (auto_entries, fitted): (Vec<_>, Vec<_>) =
            fitted.iter().unique_by(|entry| &entry.name).partition(|entry| is_auto(entry));
        let fitted = fitted.into_iter().map(|entry| self.resolve_model(entry));
        let mut models: Vec<ModelSpec> = fitted.flatten_ok().try_collect()?;
        let mut auxiliary_models = Vec::new();
        for entry in auto_entries {
            let spec = self.resolve_auto(entry, &models, &mut auxiliary_models)?;
            models.push(spec);
        }
        models.extend(combinations);
        Ok((models, auxiliary_models))
    }

    /// Resolves an entry of the kind `auto`. A member that equals none of `models` and
    /// `auxiliary_models` is appended to the latter.
    fn resolve_auto(
        &self,
        entry: &ModelEntry,
        models: &[ModelSpec],
        auxiliary_models: &mut Vec<ModelSpec>,
    ) -> Result<ModelSpec> {
        let position = entry.get_position(self.document);
        let predictors = match &entry.predictors {
            Some(list) => &self.predictors.resolve_list(list, &position.join_key("predictors"))?,
            None => &self.predictors.default_predictors,
        };
        let mut members = Vec::new();
        for (member_entry, member) in list_auto_members(self.study, entry, predictors, &position)? {
            let mut spec = self.resolve_model(&member_entry)?.swap_remove(0);
            let mut existing = models.iter().chain(auxiliary_models.iter());
            let equal =
                existing.clone().find(|it| it.kind == spec.kind && it.source == spec.source);
            let model = match equal.map(|it| it.name.clone()) {
                Some(name) => name,
                None if existing.any(|it| it.name == member.model) => {
                    let message = format!(
                        "the name `{}` is reserved for a member of `{}`",
                        member.model, entry.name
                    );
                    return Err(position.locate_error(Error::input(message)));
                }
                None => {
                    spec.name.clone_from(&member.model);
                    auxiliary_models.push(spec);
                    member.model
                }
            };
            members.push(AutoMember { model, ..member });
        }
        Ok(ModelSpec {
            name: entry.name.clone(),
            kind: entry.kind.clone(),
            family: Family::Combination,
            replicate: 1,
            source: ForecastSource::Auto(AutoEnsemble {
                members,
                trims_extremes: trims_extremes(self.study, predictors),
            }),
        })
    }

    /// Validates `pairs`, and keeps those whose two members are both in `models`.
    pub(super) fn resolve_nested_pairs(
        &self,
        pairs: &[(String, String)],
        models: &[ModelSpec],
    ) -> Result<Vec<(String, String)>> {
        let valid_names = self.entries.iter().map(|entry| entry.name.as_str());
        let valid_names = valid_names.chain([self.study.benchmark.as_str()]).collect_vec();
        for (index, (smaller, larger)) in pairs.iter().enumerate() {
            let is_unknown = |name: &&String| !valid_names.contains(&name.as_str());
            if let Some((side, name)) = [smaller, larger].into_iter().find_position(is_unknown) {
                let position =
                    self.document.get_position("nested").join_index(index).join_index(side);
                return Err(position.locate_error(Error::unknown_name(
                    "model of this study",
                    name,
                    valid_names,
                )));
            }
        }
        let is_selected = |name: &String| models.iter().any(|model| model.name == *name);
        Ok(pairs
            .iter()
            .filter(|(a, b)| is_selected(a) && is_selected(b))
            .unique()
            .cloned()
            .collect())
    }

    /// The names of the models of the `grid` called `name`, or else `name`.
    fn expand_name<'b>(&'b self, name: &'b str) -> Vec<&'b str> {
        let variants = self.entries.iter().filter(|it| it.grid_name.as_deref() == Some(name));
        let names = variants.map(|entry| entry.name.as_str()).collect_vec();
        if names.is_empty() { vec![name] } else { names }
    }

    /// The study's entry called `name`, or else the kind `name` with its defaults.
    fn find_entry(&self, name: &str) -> Result<ModelEntry> {
        if let Some(entry) = self.entries.iter().find(|entry| entry.name == name) {
            return Ok(entry.clone());
        }
        if self.list_kinds().contains(&name) {
            return Ok(ModelEntry::from_kind(name));
        }
        let entry_names = self.entries.iter().map(|entry| entry.name.as_str());
        Err(Error::unknown_name("model", name, entry_names.chain(self.list_kinds())))
    }

    fn list_kinds(&self) -> Vec<&str> {
        self.catalogue.list_names().chain([AutoEnsemble::KIND, Combination::KIND]).collect()
    }

    /// Resolves a combination, and finds the entries of its members: those in its `of`, or else
    /// `default_members`.
    fn resolve_combination(
        &self,
        entry: &ModelEntry,
        default_members: &[String],
    ) -> Result<(ModelSpec, Vec<ModelEntry>)> {
        let position = entry.get_position(self.document);
        let fit_keys = [
            ("seeds", entry.seeds.is_some()),
            ("predictors", entry.predictors.is_some()),
            ("pooled", entry.pooled.is_some()),
            ("refit", entry.refit.is_some()),
            ("training_window", entry.training_window.is_some()),
            ("tune", !entry.candidates.is_empty()),
            ("fit_transform", entry.fit_transform.is_some()),
            ("anchor", entry.anchor.is_some_and(|anchor| anchor != Anchor::None)),
        ];
        if let Some((key, _)) = fit_keys.into_iter().find(|&(_, is_set)| is_set) {
            let message = format!("a combination takes only `of` and `weights`; got `{key}`");
            return Err(position.join_key(key).locate_key_error(Error::input(message)));
        }
        let mut combination: Combination = position.deserialise(entry.settings.clone().into())?;
        if !entry.settings.contains_key("of") {
            combination.of = default_members.to_vec();
        }
        combination.of =
            combination.of.iter().flat_map(|it| self.expand_name(it)).map_into().collect();
        let members_position = position.join_key("of");
        if combination.of.len() < 2 || !combination.of.iter().all_unique() {
            let message = format!(
                "a combination needs two models or more, each named once; got {:?}",
                combination.of
            );
            let error = Error::input(message)
                .with_help("list them in `of`, whose default is every fitted model of the study");
            return Err(members_position.locate_error(error));
        }
        let find_member = |(index, name): (usize, &String)| {
            let member =
                self.find_entry(name).and_then(|member| match member.kind == Combination::KIND {
                    true => Err(Error::input("a combination cannot be a member of another")),
                    false => Ok(member),
                });
            member.locate_at(&members_position.join_index(index))
        };
        let members = combination.of.iter().enumerate().map(find_member).try_collect()?;

        let spec = ModelSpec {
            name: entry.name.clone(),
            kind: entry.kind.clone(),
            family: Family::Combination,
            replicate: 1,
            source: ForecastSource::Combination(combination),
        };
        Ok((spec, members))
    }

    /// Resolves `entry` into one specification for each of its seeds.
    fn resolve_model(&self, entry: &ModelEntry) -> Result<Vec<ModelSpec>> {
        let position = entry.get_position(self.document);
        let kind = self.catalogue.get_kind(&entry.kind);
        let kind = kind.map_err(|_| Error::unknown_kind(&entry.kind, self.list_kinds()));
        let kind_key = if entry.has_kind_key { "kind" } else { "name" };
        let kind = kind.locate_at_key(&position, kind_key)?;
        let forecaster = match entry.candidates.is_empty() {
            true => self.resolve_forecaster(entry, kind)?,
            false => self.resolve_tuned_forecaster(entry, kind)?,
        };
        let seed_count = entry.seeds.unwrap_or(1);
        within("seeds", seed_count, 1..=MAX_SEED_COUNT).locate_at_key(&position, "seeds")?;
        let first = ModelSpec {
            name: entry.name.clone(),
            kind: kind.name.to_owned(),
            family: kind.family,
            replicate: 1,
            source: ForecastSource::from_kind(kind.name, forecaster),
        };
        let replicates = (2..=seed_count).map(|replicate| ModelSpec {
            name: format!("{}#{replicate}", entry.name),
            replicate,
            ..first.clone()
        });
        Ok([first.clone()].into_iter().chain(replicates).collect())
    }

    fn resolve_tuned_forecaster(
        &self,
        entry: &ModelEntry,
        kind: &ModelKind,
    ) -> Result<ForecasterSpec> {
        let position = entry.get_position(self.document).join_key("tune");
        let is_fixed = |key: &&String| match kind.name {
            EXTERNAL_KIND => *key == "command",
            name => name == IMPORTED_KIND,
        };
        if let Some(key) = entry.tuned_keys.iter().find(is_fixed) {
            let error =
                Error::input(format!("`tune` cannot vary `{key}` of an `{}` model", kind.name));
            return Err(position.join_key(key).locate_key_error(error.with_help("use `grid`")));
        }
        let resolve_candidate = |(label, candidate): &(String, ModelEntry)| {
            Ok((label.clone(), self.resolve_forecaster(candidate, kind)?))
        };
        let candidates = entry.candidates.iter().map(resolve_candidate).collect::<Result<_>>()?;
        ForecasterSpec::from_candidates(self.study, entry.tuned_keys.clone(), candidates)
            .locate_at(&position)
    }

    fn resolve_forecaster(&self, entry: &ModelEntry, kind: &ModelKind) -> Result<ForecasterSpec> {
        let position = entry.get_position(self.document);
        let (model, settings) = self.build_model(entry, kind)?;
        let capabilities = model.get_capabilities();
        let reject_key = |key: &str, capability: &str| {
            let message = format!("a model of kind `{}` cannot {capability}", kind.name);
            Err(position.join_key(key).locate_key_error(Error::input(message)))
        };
        let predictors = match (&entry.predictors, capabilities.takes_predictors) {
            (Some(list), false) if !list.is_empty() => {
                return reject_key("predictors", "take predictors");
            }
            (Some(list), _) => {
                self.predictors.resolve_list(list, &position.join_key("predictors"))?
            }
            (None, true) if capabilities.is_multivariate && entry.pooled == Some(true) => {
                Vec::new()
            }
            (None, true) => {
                let defaults = self.predictors.default_predictors.iter();
                let inherits_all = !capabilities.inherits_only_known;
                defaults.filter(|it| inherits_all || !it.known.is_empty()).cloned().collect()
            }
            (None, false) => Vec::new(),
        };
        if entry.pooled == Some(true) && !capabilities.pools {
            return reject_key("pooled", "be pooled");
        }
        if entry.fit_transform.is_some() && kind.name == IMPORTED_KIND {
            return reject_key("fit_transform", "be transformed: its forecasts are used as given");
        }
        let pooled = match capabilities.is_multivariate {
            true => entry.pooled.unwrap_or(predictors.is_empty()),
            false => capabilities.pools && self.requests_pooling(entry),
        };
        let is_system = pooled && capabilities.is_multivariate;
        if is_system && !predictors.is_empty() {
            return reject_key("predictors", "both be pooled and take predictors");
        }
        let anchor = self.resolve_anchor(entry, kind, &settings)?;
        let training_window =
            entry.training_window.as_ref().map(Scalar::parse_training_window).transpose();
        let default_refit = match pooled {
            true => self.default_pooled_refit,
            false => {
                self.default_models.limit_refits(capabilities.seconds).unwrap_or(self.default_refit)
            }
        };
        let refit = entry.refit.as_ref().map_or(Ok(default_refit), Scalar::parse_refit);
        // A request that held histories from several origins would let a program look ahead.
        // A system's later forecasts would depend on other series' values that their keys omit.
        let serves_one_origin = is_system || capabilities.batch_size.is_some();
        if is_system
            && entry.refit.is_some()
            && refit.as_ref().is_ok_and(|&it| it != RefitSchedule::Every(1))
        {
            return reject_key("refit", "reuse a pooled fit at later origins");
        }
        let refit = refit.map(|it| if serves_one_origin { RefitSchedule::Every(1) } else { it });
        Ok(ForecasterSpec {
            fingerprint: compute_fingerprint(kind, &settings, model.as_ref())
                .locate_at(&position)?,
            revision: None,
            settings,
            predictors,
            scope: if pooled { FitScope::Global } else { FitScope::Local },
            anchor,
            fit_transform: entry.fit_transform.clone(),
            refit: refit.locate_at_key(&position, "refit")?,
            training_window: training_window.locate_at_key(&position, "training_window")?,
            tuning: None,
            capabilities,
        })
    }

    /// A pooled program gets another form of request, so only its own `pooled` key applies to it.
    fn requests_pooling(&self, entry: &ModelEntry) -> bool {
        entry.pooled.unwrap_or(self.pools_by_default && entry.kind != EXTERNAL_KIND)
    }

    /// The position of `key` in `entry` if it is set there, and otherwise at the top level.
    fn get_inherited_position(&self, entry: &ModelEntry, key: &str, is_set: bool) -> Position<'a> {
        match is_set {
            true => entry.get_position(self.document).join_key(key),
            false => self.document.get_position(key),
        }
    }

    fn resolve_anchor(
        &self,
        entry: &ModelEntry,
        kind: &ModelKind,
        settings: &Map<String, serde_json::Value>,
    ) -> Result<Anchor> {
        // A model that scales each window by its own level follows trends without an anchor.
        let extrapolates = kind.extrapolates || scales_windows(settings);
        let is_fitted_on_changes =
            entry.fit_transform.as_ref().is_some_and(|it| !it.is_level_like());
        let default =
            if extrapolates || is_fitted_on_changes { Anchor::None } else { self.default_anchor };
        let message = match (entry.anchor.unwrap_or(default), self.study.target) {
            (Anchor::Last | Anchor::Auto, _) if kind.name == IMPORTED_KIND => {
                "`anchor` must be \"none\" for an `imported` model, whose forecasts are used as given"
            }
            (anchor, Target::Value) => return Ok(anchor),
            (anchor, _) if entry.fit_transform.is_some() => return Ok(anchor),
            (Anchor::None | Anchor::Auto, _) => return Ok(Anchor::None),
            (Anchor::Last, _) => "`anchor = \"last\"` needs a study whose `target` is the value",
        };
        let position = self.get_inherited_position(entry, "anchor", entry.anchor.is_some());
        Err(position.locate_error(Error::input(message)))
    }

    /// Sets the strategy in `settings`. The direct strategy is stored as an absent key, so that it
    /// is not part of the fingerprint.
    fn resolve_strategy(
        &self,
        entry: &ModelEntry,
        settings: &mut Map<String, serde_json::Value>,
    ) -> Result<()> {
        let entry_position = entry.get_position(self.document);
        let predictors = match &entry.predictors {
            Some(list) => {
                &self.predictors.resolve_list(list, &entry_position.join_key("predictors"))?
            }
            None => &self.predictors.default_predictors,
        };
        let position = entry_position.join_key(Strategy::KEY);
        let value = entry.settings.get(Strategy::KEY).cloned();
        let unknown = predictors.iter().find(|it| !it.is_known_at_all(&self.study.horizons));
        let strategy = match (value.map(|value| position.deserialise(value)).transpose()?, unknown)
        {
            (Some(Strategy::Recursive), Some(predictor)) => {
                let error = Error::input(format!(
                    "`strategy` must be \"direct\" for a model with predictors that are not known at \
                     every horizon, such as `{}`",
                    predictor.name
                ));
                let help = "a recursion needs their future values: set `known = true` if those are \
                            planned, or else `predictors = []`";
                return Err(position.locate_error(error.with_help(help)));
            }
            (Some(strategy), _) => strategy,
            (None, Some(_)) => Strategy::Direct,
            (None, None) => self.default_strategy.unwrap_or_else(|| {
                let limit = if scales_windows(settings) {
                    MAX_POOLED_DIRECT_HORIZONS
                } else {
                    MAX_DIRECT_HORIZONS
                };
                if self.study.horizons.len() > limit {
                    Strategy::Recursive
                } else {
                    Strategy::Direct
                }
            }),
        };
        match strategy {
            Strategy::Direct => settings.retain(|key, _| key != Strategy::KEY),
            Strategy::Recursive => settings[Strategy::KEY] = serde_json::json!(strategy),
        }
        Ok(())
    }

    /// Sets the seasonal periods of the calendar covariates in `settings`. None are stored as an
    /// absent key, so that they are not part of the fingerprint.
    fn resolve_model_calendar(
        &self,
        entry: &ModelEntry,
        settings: &mut Map<String, serde_json::Value>,
    ) -> Result<()> {
        let position = entry.get_position(self.document).join_key(CalendarSetting::KEY);
        let seasons = match entry.settings.get(CalendarSetting::KEY) {
            Some(value) => {
                resolve_calendar(Some(&position.deserialise(value.clone())?), self.study)
                    .locate_at(&position)?
            }
            None => self.default_calendar.clone(),
        };
        settings.retain(|key, _| key != CalendarSetting::KEY);
        if !seasons.is_empty() {
            settings.insert(CalendarSetting::KEY.into(), seasons.into());
        }
        Ok(())
    }

    fn build_model(
        &self,
        entry: &ModelEntry,
        kind: &ModelKind,
    ) -> Result<(Box<dyn Model>, Map<String, serde_json::Value>)> {
        let position = entry.get_position(self.document);
        // One scaler for the pool selects the unpooled defaults, which go with it.
        let is_pooled = self.requests_pooling(entry)
            && entry.settings.get("scaling").is_none_or(|it| it.as_str() != Some("pool"));
        let mut settings = kind.get_scoped_defaults(&self.context, is_pooled)?;
        for (key, value) in &entry.settings {
            if !settings.contains_key(key) && !kind.optional_keys.contains(&key.as_str()) {
                let keys =
                    settings.keys().map(String::as_str).chain(kind.optional_keys.iter().copied());
                let valid_keys =
                    keys.unique().chain(ModelEntry::KEYS.iter().copied()).collect_vec();
                let error =
                    Error::unknown_name(&format!("`{}` setting", kind.name), key, valid_keys);
                return Err(position.join_key(key).locate_key_error(error));
            }
            settings.insert(key.clone(), serde_json::to_value(value).map_err(Error::failed)?);
        }
        if kind.has_strategy {
            self.resolve_strategy(entry, &mut settings)?;
        }
        if kind.has_calendar {
            self.resolve_model_calendar(entry, &mut settings)?;
        }
        let model = kind.build(&settings, &self.context).map_err(|error| {
            let message = error.to_string();
            // A model reports an invalid setting by quoting its key, as in `trees` or `layers[1]`.
            let quoted_names = message.split('`').skip(1).step_by(2);
            let mut keys = quoted_names.filter_map(|name| name.split(['[', '.']).next());
            match keys.find(|key| entry.settings.contains_key(*key)) {
                Some(key) => position.join_key(key).locate_error(error),
                None => position.locate_error(error),
            }
        })?;
        kind.normalise_options(&mut settings, &self.context);
        Ok((model, settings))
    }
}
