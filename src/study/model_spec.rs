//! The resolved models of a study, and their representation in `study.json`.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::origins::{RefitSchedule, TrainingWindow};
use super::series_spec::PredictorSpec;
use super::tuning::Tuning;
use crate::data::FitTransform;
use crate::models::{Anchor, EXTERNAL_KIND, Family, ModelCapabilities, Strategy};

/// The kind whose forecasts are [`ForecastSource::Imported`].
pub(super) const IMPORTED_KIND: &str = "imported";

/// One model of a study.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "StoredModel", into = "StoredModel")]
pub struct ModelSpec {
    /// Its name in the forecasts; `lstm#2` for the second replicate of `lstm`.
    pub name: String,
    /// Its kind in the study file.
    pub kind: String,
    /// The family that it is reported under.
    pub family: Family,
    /// Which of the model's `seeds` this is, from 1.
    pub replicate: u32,
    /// How its forecasts are produced.
    pub source: ForecastSource,
}

/// How a model's forecasts are produced.
#[derive(Clone, Debug, PartialEq)]
pub enum ForecastSource {
    /// By fitting a model of the catalogue.
    Fitted(ForecasterSpec),
    /// By lookup in a file. They are checkpointed like fitted ones, but none can be made for a new
    /// origin.
    Imported(ForecasterSpec),
    /// From the stored forecasts of other models.
    Combination(Combination),
    /// From the fits of the members that the rule of `auto` selects.
    Auto(AutoEnsemble),
}

impl ForecastSource {
    /// The source of a model whose `kind` is in the catalogue.
    pub(super) fn from_kind(kind: &str, forecaster: ForecasterSpec) -> Self {
        if kind == IMPORTED_KIND { Self::Imported(forecaster) } else { Self::Fitted(forecaster) }
    }
}

/// Everything that the engine needs to run a model of the catalogue.
#[derive(Clone, Debug, PartialEq)]
pub struct ForecasterSpec {
    /// Every setting of its kind.
    pub settings: Map<String, Value>,
    /// Its inputs besides the target.
    pub predictors: Vec<PredictorSpec>,
    /// The series that one fit spans.
    pub scope: FitScope,
    /// When it is fitted to first differences.
    pub anchor: Anchor,
    /// The transform of the data's own values that it is fitted on, if it is not the series'.
    pub fit_transform: Option<FitTransform>,
    /// The origins at which it is fitted.
    pub refit: RefitSchedule,
    /// Its own training window, if it does not take the study's.
    pub training_window: Option<TrainingWindow>,
    /// The candidates among which each fit chooses. `settings` is then that of the first.
    pub tuning: Option<Tuning>,
    /// A copy of the model's capabilities, so that a run can be planned without building it.
    pub capabilities: ModelCapabilities,
    /// The hash of its kind, algorithm version, settings and files, in hexadecimal.
    pub fingerprint: String,
    /// Replaces `fingerprint` in the keys of an external program whose replies have changed while
    /// its files have not.
    pub revision: Option<String>,
}

impl ForecasterSpec {
    /// Whether its histories include their [levels](crate::data::History::levels).
    pub(crate) fn reads_levels(&self) -> bool {
        let mut candidates = self.tuning.iter().flat_map(|tuning| &tuning.candidates);
        self.fit_transform.is_some() || candidates.any(|it| it.wrappers.fit_transform.is_some())
    }

    /// Whether its fits receive the series' static attributes.
    pub(crate) fn takes_statics(&self) -> bool {
        self.scope != FitScope::Local && self.capabilities.takes_statics
    }

    /// Returns the hash that identifies it in keys: its revision, or else its fingerprint.
    pub(crate) fn get_version_hash(&self) -> &str {
        self.revision.as_ref().unwrap_or(&self.fingerprint)
    }
}

/// Whether a model with `settings` scales each window by itself, and trains on a bounded sample.
pub(crate) fn scales_windows(settings: &Map<String, Value>) -> bool {
    settings.get("scaling").is_some_and(|scaling| scaling != "pool")
}

/// The series that one fit spans, from narrowest to widest.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum FitScope {
    /// One series.
    #[default]
    Local,
    /// All series or, in a panel, all members that share a target: `pooled = true` in a study file.
    Global,
}

/// The settings of a model of the kind `combination`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Combination {
    /// The names of its members.
    pub of: Vec<String>,
    /// How their forecasts are weighted.
    pub weights: CombinationWeights,
}

impl Combination {
    /// Its kind in study files.
    pub(super) const KIND: &'static str = "combination";
}

/// How a combination weights its members.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CombinationWeights {
    /// The arithmetic mean.
    #[default]
    Mean,
    /// The median.
    Median,
    /// By the inverse of each member's realised loss on the same series and horizon.
    InverseError,
}

/// The resolved rule of a model of the kind `auto`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AutoEnsemble {
    /// The models that it can combine. The last is used only if no weighted one has a forecast.
    pub members: Vec<AutoMember>,
    /// Whether the lowest and highest of three or more forecasts are omitted from the mean.
    pub trims_extremes: bool,
}

impl AutoEnsemble {
    /// Its kind in study files.
    pub(super) const KIND: &'static str = "auto";
}

/// One member of an [`AutoEnsemble`]. Weights are relative.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct AutoMember {
    /// The name of one of the study's models or auxiliary models.
    pub model: String,
    /// Its weight, unless the training window is intermittent.
    pub weight: f64,
    /// Its weight if the training window is intermittent.
    pub intermittent_weight: f64,
}

impl ModelSpec {
    /// Returns its forecaster, unless it is a combination or `auto`.
    pub fn get_forecaster(&self) -> Option<&ForecasterSpec> {
        match &self.source {
            ForecastSource::Fitted(it) | ForecastSource::Imported(it) => Some(it),
            ForecastSource::Combination(_) | ForecastSource::Auto(_) => None,
        }
    }

    /// The mutable form of [`get_forecaster`](Self::get_forecaster).
    pub fn get_forecaster_mut(&mut self) -> Option<&mut ForecasterSpec> {
        match &mut self.source {
            ForecastSource::Fitted(it) | ForecastSource::Imported(it) => Some(it),
            ForecastSource::Combination(_) | ForecastSource::Auto(_) => None,
        }
    }

    /// Returns its settings, if it is a combination.
    pub fn get_combination(&self) -> Option<&Combination> {
        match &self.source {
            ForecastSource::Combination(combination) => Some(combination),
            _ => None,
        }
    }

    /// Returns its members and their weights, if it is of the kind `auto`.
    pub fn get_auto_ensemble(&self) -> Option<&AutoEnsemble> {
        match &self.source {
            ForecastSource::Auto(ensemble) => Some(ensemble),
            _ => None,
        }
    }

    /// Its predictors; a combination and `auto` have none of their own.
    pub fn predictors(&self) -> &[PredictorSpec] {
        self.get_forecaster().map_or(&[], |forecaster| &forecaster.predictors)
    }

    /// Returns its forecaster, if that starts an external program.
    pub(crate) fn get_program(&self) -> Option<&ForecasterSpec> {
        self.get_forecaster().filter(|_| self.runs_program())
    }

    /// Whether its fits start an external program.
    pub fn runs_program(&self) -> bool {
        self.kind == EXTERNAL_KIND
    }

    /// Whether it iterates a one-step regression to reach every horizon.
    pub fn is_recursive(&self) -> bool {
        let strategy = self.get_forecaster().and_then(|it| it.settings.get(Strategy::KEY));
        strategy.is_some_and(|strategy| strategy == "recursive")
    }

    /// Returns the name that all of the model's replicates share.
    pub fn get_base_name(&self) -> &str {
        self.name.split_once('#').map_or(&self.name, |(base_name, _)| base_name)
    }
}

/// A model in `study.json` and in templates. Every model has every field there, so a combination's
/// are placeholders.
#[derive(Serialize, Deserialize)]
struct StoredModel {
    name: String,
    kind: String,
    family: Family,
    replicate: u32,
    settings: Map<String, Value>,
    predictors: Vec<PredictorSpec>,
    pooled: bool,
    anchored: bool,
    #[serde(default)]
    auto_anchored: bool,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    fit_transform: Option<FitTransform>,
    refit: RefitSchedule,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    training_window: Option<TrainingWindow>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tuning: Option<Tuning>,
    traits: ModelCapabilities,
    fingerprint: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    revision: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    auto_ensemble: Option<AutoEnsemble>,
}

impl TryFrom<StoredModel> for ModelSpec {
    type Error = serde_json::Error;

    fn try_from(stored: StoredModel) -> Result<Self, Self::Error> {
        let source = if stored.kind == Combination::KIND {
            ForecastSource::Combination(serde_json::from_value(stored.settings.into())?)
        } else if let Some(ensemble) = stored.auto_ensemble {
            ForecastSource::Auto(ensemble)
        } else {
            let forecaster = ForecasterSpec {
                settings: stored.settings,
                predictors: stored.predictors,
                scope: if stored.pooled { FitScope::Global } else { FitScope::Local },
                anchor: match (stored.anchored, stored.auto_anchored) {
                    (true, _) => Anchor::Last,
                    (false, true) => Anchor::Auto,
                    (false, false) => Anchor::None,
                },
                fit_transform: stored.fit_transform,
                refit: stored.refit,
                training_window: stored.training_window,
                tuning: stored.tuning,
                capabilities: stored.traits,
                fingerprint: stored.fingerprint,
                revision: stored.revision,
            };
            ForecastSource::from_kind(&stored.kind, forecaster)
        };
        let StoredModel { name, kind, family, replicate, .. } = stored;
        Ok(Self { name, kind, family, replicate, source })
    }
}

impl From<ModelSpec> for StoredModel {
    fn from(ModelSpec { name, kind, family, replicate, source }: ModelSpec) -> Self {
        let build_placeholder = |settings: Value| ForecasterSpec {
            settings: settings.as_object().cloned().unwrap_or_default(),
            predictors: Vec::new(),
            scope: FitScope::Local,
            anchor: Anchor::None,
            fit_transform: None,
            refit: RefitSchedule::Every(1),
            training_window: None,
            tuning: None,
            capabilities: ModelCapabilities { seconds: 0.0, ..ModelCapabilities::default() },
            fingerprint: String::new(),
            revision: None,
        };
        let (forecaster, auto_ensemble) = match source {
            ForecastSource::Fitted(it) | ForecastSource::Imported(it) => (it, None),
            ForecastSource::Combination(it) => (build_placeholder(serde_json::json!(it)), None),
            ForecastSource::Auto(ensemble) => {
                // The report lists the members from `of`, as it does for a combination.
                let names: Vec<_> = ensemble.members.iter().map(|it| &it.model).collect();
                (build_placeholder(serde_json::json!({ "of": names })), Some(ensemble))
            }
        };
        Self {
            name,
            kind,
            family,
            replicate,
            settings: forecaster.settings,
            predictors: forecaster.predictors,
            pooled: forecaster.scope == FitScope::Global,
            anchored: forecaster.anchor == Anchor::Last,
            auto_anchored: forecaster.anchor == Anchor::Auto,
            fit_transform: forecaster.fit_transform,
            refit: forecaster.refit,
            training_window: forecaster.training_window,
            tuning: forecaster.tuning,
            traits: forecaster.capabilities,
            fingerprint: forecaster.fingerprint,
            revision: forecaster.revision,
            auto_ensemble,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// A model as format 1 stored it, with `overrides` applied.
    fn build_stored_model(overrides: Value) -> Value {
        let mut model = json!({
            "name": "m", "kind": "gbm", "family": "ML", "replicate": 1, "settings": {},
            "predictors": [], "pooled": false, "anchored": false, "refit": { "every": 1 },
            "traits": {
                "takes_predictors": false, "pools": false, "validates": false,
                "fit_per_horizon": false, "batch": 1, "seconds": 0.0,
            },
            "fingerprint": "",
        });
        model.as_object_mut().unwrap().extend(overrides.as_object().unwrap().clone());
        model
    }

    #[test]
    fn stored_models_of_every_source_round_trip() {
        let parse_model = |overrides| {
            let mut stored = build_stored_model(overrides);
            let spec: ModelSpec = serde_json::from_value(stored.clone()).unwrap();
            stored.as_object_mut().unwrap().entry("auto_anchored").or_insert(false.into());
            assert_eq!(json!(spec), stored);
            spec.source
        };
        assert!(matches!(
            parse_model(json!({ "pooled": true, "anchored": true })),
            ForecastSource::Fitted(ForecasterSpec {
                scope: FitScope::Global,
                anchor: Anchor::Last,
                ..
            })
        ));
        assert!(matches!(
            parse_model(json!({ "auto_anchored": true, "revision": "1" })),
            ForecastSource::Fitted(ForecasterSpec {
                scope: FitScope::Local,
                anchor: Anchor::Auto,
                ..
            })
        ));
        assert!(matches!(parse_model(json!({ "kind": "imported" })), ForecastSource::Imported(_)));
        let settings = json!({ "of": ["a", "b"], "weights": "median" });
        let expected =
            Combination { of: vec!["a".into(), "b".into()], weights: CombinationWeights::Median };
        assert_eq!(
            parse_model(json!({ "kind": "combination", "settings": settings })),
            ForecastSource::Combination(expected)
        );
    }
}
