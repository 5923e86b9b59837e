//! The registry of the model kinds that a study can name.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::baseline;
use super::external::{imported, program};
use super::model::Model;
use super::multivariate::{bvar, var};
use super::neural::{Attention, Lstm, NBeats, NetworkModel, StateSpace};
use super::regression::direct::Strategy;
use super::regression::penalised::{AdaptiveLasso, Lasso, Penalised, Ridge};
use super::regression::{complete_subset, elastic_net, factor_ar, ols};
use super::settings::{Context, Settings};
use super::statistical::{arima, autoreg, ces, croston, ets, mstl, theta, tsb, ucsv};
use super::trees::{gbm, random_forest};
use crate::{Error, Result};

/// The model kinds, by name. The default catalogue has the built-in ones.
#[derive(Clone, Debug)]
pub struct Catalogue(Vec<ModelKind>);

impl Default for Catalogue {
    fn default() -> Self {
        Self(Vec::new())
            .with::<baseline::Naive>("naive", Family::Naive)
            .with::<baseline::Drift>("drift", Family::Naive)
            .with::<baseline::RollingMean>("rolling_mean", Family::Naive)
            .with::<baseline::SeasonalNaive>("seasonal_naive", Family::Naive)
            .with::<baseline::Mean>("mean", Family::Naive)
            .with::<baseline::Zero>("zero", Family::Naive)
            .with::<baseline::accumulated::AccumulatedNaive>("accumulated_naive", Family::Naive)
            .with::<autoreg::Autoreg>("autoreg", Family::Classical)
            .with::<arima::Arima>("arima", Family::Classical)
            .with::<ets::Ets>("ets", Family::Classical)
            .with::<theta::Theta>("theta", Family::Classical)
            .with::<ces::Ces>("ces", Family::Classical)
            .with::<mstl::Mstl>("mstl", Family::Classical)
            .with::<croston::Croston>("croston", Family::Classical)
            .with::<tsb::Tsb>("tsb", Family::Classical)
            .with::<ols::Ols>("ols", Family::Classical)
            .with::<random_forest::RandomForest>("random_forest", Family::Ml)
            .with::<gbm::Gbm>("gbm", Family::Ml)
            .with::<factor_ar::FactorAr>("factor_ar", Family::Classical)
            .with::<elastic_net::ElasticNet>("elastic_net", Family::Ml)
            .with::<Penalised<Ridge>>("ridge", Family::Ml)
            .with::<Penalised<Lasso>>("lasso", Family::Ml)
            .with::<Penalised<AdaptiveLasso>>("adaptive_lasso", Family::Ml)
            .with::<complete_subset::CompleteSubset>("complete_subset", Family::Ml)
            .with::<ucsv::Ucsv>("ucsv", Family::Classical)
            .with::<var::Var>("var", Family::Classical)
            .with::<bvar::Bvar>("bvar", Family::Classical)
            .with::<NetworkModel<Lstm>>("lstm", Family::Deep)
            .with::<NetworkModel<NBeats>>("nbeats", Family::Deep)
            .with::<NetworkModel<Attention>>("attention", Family::Deep)
            .with::<NetworkModel<StateSpace>>("state_space", Family::Deep)
            .with::<program::External>(program::EXTERNAL_KIND, Family::External)
            .with::<imported::Imported>("imported", Family::External)
    }
}

impl Catalogue {
    /// Registers `M` as the kind `name`, replacing any kind of that name. `examples/own_model.rs`
    /// is a complete example.
    #[must_use]
    pub fn with<M: Settings>(mut self, name: &'static str, family: Family) -> Self {
        self.0.retain(|kind| kind.name != name);
        self.0.push(ModelKind {
            name,
            family,
            version: M::VERSION,
            extrapolates: M::EXTRAPOLATES,
            has_strategy: M::HAS_STRATEGY,
            has_calendar: M::HAS_CALENDAR,
            optional_keys: M::OPTIONAL_KEYS,
            serialise_defaults: |context, is_pooled| match is_pooled {
                true => serde_json::to_value(M::pooled_defaults(context)),
                false => serde_json::to_value(M::defaults(context)),
            },
            reserialise: |settings, context| {
                serde_json::to_value(prepare_model::<M>(settings, context)?).map_err(Error::failed)
            },
            build_model: |settings, context| Ok(Box::new(prepare_model::<M>(settings, context)?)),
        });
        self
    }

    /// Returns the kind called `name`.
    ///
    /// # Errors
    /// If there is none. The error's help lists the valid kinds.
    pub fn get_kind(&self, name: &str) -> Result<&ModelKind> {
        self.0
            .iter()
            .find(|kind| kind.name == name)
            .ok_or_else(|| Error::unknown_kind(name, self.list_names()))
    }

    /// The names of all kinds, in order of registration.
    pub fn list_names(&self) -> impl Iterator<Item = &'static str> {
        self.0.iter().map(|kind| kind.name)
    }
}

/// Deserialises and prepares a model. An error names the setting that has the wrong type.
fn prepare_model<M: Settings>(settings: &Value, context: &Context) -> Result<M> {
    let mut model: M = serde_path_to_error::deserialize(settings).map_err(|error| {
        // A flattened struct loses the path, so each setting is tried alone.
        let is_invalid = |(key, value): &(&String, &Value)| {
            let mut defaults = serde_json::json!(M::defaults(context));
            defaults[key] = (*value).clone();
            serde_json::from_value::<M>(defaults).is_err()
        };
        let entries = settings.as_object().filter(|_| error.path().iter().len() == 0);
        let key = entries.and_then(|entries| entries.iter().find(is_invalid));
        let path = key.map_or_else(|| error.path().to_string(), |(key, _)| key.clone());
        Error::input(format!("`{path}`: {}", error.inner()))
    })?;
    model.prepare(context)?;
    Ok(model)
}

/// One entry of a [`Catalogue`].
#[derive(Clone, Debug)]
pub struct ModelKind {
    /// Its name in study files.
    pub name: &'static str,
    /// The family that it is reported under.
    pub family: Family,
    /// See [`Settings::VERSION`].
    pub version: u32,
    /// See [`Settings::EXTRAPOLATES`].
    pub extrapolates: bool,
    /// See [`Settings::HAS_STRATEGY`].
    pub has_strategy: bool,
    /// See [`Settings::HAS_CALENDAR`].
    pub has_calendar: bool,
    /// See [`Settings::OPTIONAL_KEYS`].
    pub optional_keys: &'static [&'static str],
    serialise_defaults: fn(&Context, bool) -> serde_json::Result<Value>,
    reserialise: fn(&Value, &Context) -> Result<Value>,
    build_model: fn(&Value, &Context) -> Result<Box<dyn Model>>,
}

impl ModelKind {
    /// Returns the default value of every setting.
    ///
    /// # Errors
    /// If the settings do not serialise as a struct with named fields.
    pub fn get_defaults(&self, context: &Context) -> Result<Map<String, Value>> {
        self.get_scoped_defaults(context, false)
    }

    /// Returns the default value of every setting of a pooled or an unpooled model.
    pub(crate) fn get_scoped_defaults(
        &self,
        context: &Context,
        is_pooled: bool,
    ) -> Result<Map<String, Value>> {
        let defaults = (self.serialise_defaults)(context, is_pooled);
        let defaults = defaults.and_then(serde_json::from_value);
        defaults.map_err(|_| {
            Error::failed(format!("the settings struct of `{}` must have named fields", self.name))
        })
    }

    /// Replaces the optional keys of the valid `settings` with those that the prepared model
    /// serialises.
    pub(crate) fn normalise_options(&self, settings: &mut Map<String, Value>, context: &Context) {
        if self.optional_keys.is_empty() {
            return;
        }
        let mut complete = settings.clone();
        if self.has_strategy {
            complete.entry(Strategy::KEY).or_insert(serde_json::json!(Strategy::Direct));
        }
        if let Ok(serialised) = (self.reserialise)(&complete.into(), context) {
            for &key in self.optional_keys {
                match serialised.get(key) {
                    Some(value) => settings.insert(key.into(), value.clone()),
                    None => settings.shift_remove(key),
                };
            }
        }
    }

    /// Builds the model from its defaults, overridden by `settings`. If those have every key that
    /// is not optional, as a study's do, an absent optional key takes its serde default.
    ///
    /// # Errors
    /// If a setting has the wrong type, or [`Settings::prepare`] fails.
    pub fn build(
        &self,
        settings: &Map<String, Value>,
        context: &Context,
    ) -> Result<Box<dyn Model>> {
        let mut merged = self.get_defaults(context)?;
        let is_optional = |key: &String| self.optional_keys.contains(&key.as_str());
        // A study omits the direct strategy, which has no serde default.
        let is_strategy = |key: &String| self.has_strategy && key == Strategy::KEY;
        if merged
            .keys()
            .all(|key| is_optional(key) || is_strategy(key) || settings.contains_key(key))
        {
            merged.retain(|key, _| is_strategy(key));
        }
        merged.extend(settings.clone());
        (self.build_model)(&Value::Object(merged), context)
    }
}

/// A group of models that the analysis reports together.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Family {
    /// Baselines with at most one parameter.
    Naive,
    /// Statistical time-series models.
    Classical,
    /// Machine-learning regressors.
    #[serde(rename = "ML")]
    Ml,
    /// Neural networks.
    Deep,
    /// External programs and imported forecasts.
    External,
    /// Averages of other models' forecasts.
    Combination,
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}
