//! A study with every default filled in, as `study.json` stores it.

use std::fmt;
use std::path::PathBuf;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::model_spec::{AutoMember, Combination, FitScope, ForecasterSpec, ModelSpec};
use super::origins::{OriginRule, TrainingWindow};
use super::pools::PoolSchedule;
use super::series_spec::SeriesSpec;
use crate::data::{Actuals, CentralStatistic, Frequency, GapRule, Period, PeriodSpan, Target};
use crate::models::{Context, ExplanationVariants, WrapperSettings};
use crate::{Error, Result};

/// What to forecast, with which models, from which origins.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Study {
    /// The built-in name, or the stem of the study or data file.
    pub name: String,
    /// The question that the study asks, as the report's title.
    pub title: Option<String>,
    /// The source of the data.
    pub data: DataProvenance,
    /// The calendar of every period in the study.
    pub frequency: Frequency,
    /// Whether the data has no dates, so that equal periods of two series need not be simultaneous.
    #[serde(default)]
    pub is_undated: bool,
    /// The shortest seasonal period, rounded; 1 if there is none.
    pub season: usize,
    /// Every seasonal period, shortest first.
    #[serde(default)]
    pub seasons: Vec<f64>,
    /// The forecast horizons, in increasing order.
    pub horizons: Vec<usize>,
    /// The horizons that were dropped because the data is too short to score them.
    #[serde(default)]
    pub dropped_horizons: Vec<usize>,
    /// The id and frequency of each target that was left out because it is coarser than the calendar.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub coarser_series: Vec<(String, String)>,
    /// What is forecast at each horizon.
    pub target: Target,
    /// The periods that models see and are scored on. Transforms also use earlier ones.
    pub sample: PeriodSpan,
    /// The treatment of absent and excluded values.
    #[serde(default = "GapRule::create_interpolating")]
    pub gaps: GapRule,
    /// Which release forecasts are scored against, if the data has vintages.
    pub actuals: Option<Actuals>,
    /// The rule that selects each series' origins.
    pub origins: OriginRule,
    /// The name of the model that the others are compared with.
    pub benchmark: String,
    /// The loss that tests compare.
    pub loss: Loss,
    /// The source of the predictive distributions.
    #[serde(default = "DistributionMode::get_format_1_default")]
    pub distribution: DistributionMode,
    /// Whether the study file leaves `distribution` to its run directory.
    #[serde(skip)]
    pub(crate) inherits_distribution: bool,
    /// The lag of the changes that make the MASE scale: 1, or the season.
    pub scale_lag: usize,
    /// Whether a series that is nearly flat in its first training window takes its MASE scale
    /// from the scored periods.
    #[serde(default)]
    pub rescale: bool,
    /// The ids of the series that are rescaled.
    #[serde(default)]
    pub rescaled_series: Vec<String>,
    /// Whether a level that has not been negative up to an origin gets no negative forecast or bound.
    #[serde(default)]
    pub non_negative: bool,
    /// The seed from which each fit's is derived.
    pub seed: u64,
    /// Spans of target dates to report apart, if the study names any.
    pub regimes: Option<Regimes>,
    /// Target dates, such as a pandemic's, whose weight in the ranking the report measures.
    pub episode: Option<PeriodSpan>,
    /// Pairs of models of which the first is a special case of the second.
    pub nested: Vec<(String, String)>,
    /// What `graveyard explain` varies, if the study asks for an explanation.
    pub explain: Option<ExplanationVariants>,
    /// Whether the study file sets `pooled = true` for all models. It is not stored.
    #[serde(skip)]
    pub pools_by_default: bool,
    /// The directory that the models' relative paths start from.
    pub directory: PathBuf,
    /// The models, with one entry for each replicate. Fitted and imported models come first, then
    /// those of the kind `auto`, then combinations.
    pub models: Vec<ModelSpec>,
    /// The members of `auto` that are not in `models`. They are fitted and checkpointed, but have no
    /// rows in `forecasts.parquet`. Their model indices follow those of `models`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub auxiliary_models: Vec<ModelSpec>,
    /// The series to forecast. The members of a pool are adjacent.
    pub series: Vec<SeriesSpec>,
    /// One schedule for each pool, if a model is pooled. A backtest derives them from the data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub pools: Vec<PoolSchedule>,
}

impl Study {
    /// The series' transforms, most common first, each with its number of series.
    pub fn count_transforms(&self) -> Vec<(String, usize)> {
        let runs = self.series.iter().map(|series| &series.transform).dedup_with_count();
        let counts = runs.map(|(count, it)| (it.to_string(), count)).into_grouping_map().sum();
        counts.into_iter().sorted_by(|a, b| (b.1, &a.0).cmp(&(a.1, &b.0))).collect()
    }

    /// The longest horizon.
    pub fn get_longest_horizon(&self) -> usize {
        self.horizons.last().copied().unwrap_or(1)
    }

    /// Finds the index of the series whose id is `name`.
    ///
    /// # Errors
    /// An input error that suggests a similar id, if there is no such series.
    pub fn find_series_index(&self, name: &str) -> Result<usize> {
        find_name_index("series in this run", name, self.series.iter().map(|series| &*series.id))
    }

    /// Finds the index of the model or replicate called `name`.
    ///
    /// # Errors
    /// An input error that suggests a similar name, if there is no such model.
    pub fn find_model_index(&self, name: &str) -> Result<usize> {
        find_name_index("model in this run", name, self.models.iter().map(|model| &*model.name))
    }

    /// Iterates over `models` and then `auxiliary_models`, in the order of their model indices.
    pub fn iter_all_models(&self) -> impl Iterator<Item = &ModelSpec> + Clone {
        self.models.iter().chain(&self.auxiliary_models)
    }

    /// Counts `models` and `auxiliary_models`.
    pub fn count_all_models(&self) -> usize {
        self.models.len() + self.auxiliary_models.len()
    }

    /// Returns the model or auxiliary model at `model_index`.
    pub(crate) fn get_model(&self, model_index: usize) -> &ModelSpec {
        let get_auxiliary = || &self.auxiliary_models[model_index - self.models.len()];
        self.models.get(model_index).unwrap_or_else(get_auxiliary)
    }

    /// Iterates over the models and auxiliary models that have a forecaster, with their indices.
    pub(crate) fn iter_all_forecasters(
        &self,
    ) -> impl Iterator<Item = (usize, &ModelSpec, &ForecasterSpec)> {
        let models = self.iter_all_models().enumerate();
        models.filter_map(|(index, spec)| Some((index, spec, spec.get_forecaster()?)))
    }

    /// Finds the model index of `member`.
    pub(crate) fn find_member_index(&self, member: &AutoMember) -> usize {
        self.iter_all_models().take_while(|spec| spec.name != member.model).count()
    }

    /// Lists the members of `spec` if it is of the kind `auto`, and otherwise `spec` itself.
    pub(crate) fn expand_auto<'a>(&'a self, spec: &'a ModelSpec) -> Vec<&'a ModelSpec> {
        let Some(ensemble) = spec.get_auto_ensemble() else { return vec![spec] };
        ensemble.members.iter().map(|it| self.get_model(self.find_member_index(it))).collect()
    }

    /// Iterates over the model indices of the replicates of the model called `name`.
    pub fn list_replicate_indices(&self, name: &str) -> impl Iterator<Item = usize> {
        self.iter_all_models().positions(move |model| model.get_base_name() == name)
    }

    /// Iterates over the models that have a forecaster. They precede the others in `models`, so a
    /// position in this sequence is also an index into `models`.
    pub fn iter_forecasters(&self) -> impl Iterator<Item = (&ModelSpec, &ForecasterSpec)> {
        self.models.iter().map_while(|spec| Some((spec, spec.get_forecaster()?)))
    }

    /// Iterates over the combinations, with their indices in `models`.
    pub fn iter_combinations(&self) -> impl Iterator<Item = (usize, &Combination)> {
        let models = self.models.iter().enumerate();
        models.filter_map(|(index, spec)| Some((index, spec.get_combination()?)))
    }

    /// Returns the widest scope of any model's fits.
    pub(crate) fn get_widest_scope(&self) -> FitScope {
        self.iter_all_forecasters()
            .map(|(.., forecaster)| forecaster.scope)
            .max()
            .unwrap_or_default()
    }

    /// Iterates over the model at `model_index` or, if it is a combination, its members.
    pub(crate) fn list_fitted_members(
        &self,
        model_index: usize,
    ) -> impl Iterator<Item = &ModelSpec> {
        let combination = self.models[model_index].get_combination();
        let indices =
            combination.map_or(vec![model_index], |it| it.list_member_indices(self).concat());
        indices.into_iter().map(|index| &self.models[index])
    }

    /// Whether the model at `model_index` receives a predictor's value for the target period.
    pub(crate) fn uses_known_predictors(&self, model_index: usize) -> bool {
        let models = self.list_fitted_members(model_index).flat_map(|it| self.expand_auto(it));
        let predictors = models.flat_map(ModelSpec::predictors);
        let mut known = predictors.filter(|predictor| !predictor.known.is_empty());
        known.any(|predictor| self.series.iter().any(|series| predictor.applies_to(series)))
    }

    /// Keeps the `"past_errors"` of the run directory's `previous` study, and so its stored fits,
    /// unless this study sets `distribution`.
    pub(crate) fn inherit_distribution(&mut self, previous: Option<&Self>) {
        if std::mem::take(&mut self.inherits_distribution)
            && previous.is_some_and(|it| it.distribution == DistributionMode::PastErrors)
        {
            self.distribution = DistributionMode::PastErrors;
        }
    }

    /// Whether the fits of `spec` are asked for their distribution. A program is always asked,
    /// because its reply may have quantiles whatever the request.
    pub(crate) fn requests_distribution(&self, spec: &ModelSpec) -> bool {
        spec.get_forecaster().is_some_and(|it| it.capabilities.has_distribution)
            && (self.distribution.uses_own_distributions() || spec.runs_program())
    }

    /// Whether `forecasts.parquet` holds the distribution of any model.
    pub(crate) fn has_own_distributions(&self) -> bool {
        self.distribution.uses_own_distributions()
            && self.iter_all_models().any(|spec| self.requests_distribution(spec))
    }

    /// Builds the context that the models' defaults depend on.
    pub fn build_context(&self) -> Context {
        let defaults = Context::new(self.frequency, self.get_longest_horizon());
        let (seasons, directory) = (self.seasons.clone(), self.directory.clone());
        let has_nowcast = self.horizons.contains(&0);
        Context {
            season: self.season,
            seasons,
            is_undated: self.is_undated,
            has_nowcast,
            directory,
            ..defaults
        }
    }
}

impl Combination {
    /// Lists, for each member, the indices of its replicates in the models of `study`.
    pub(crate) fn list_member_indices(&self, study: &Study) -> Vec<Vec<usize>> {
        self.of.iter().map(|name| study.list_replicate_indices(name).collect()).collect()
    }
}

impl ForecasterSpec {
    /// Returns the length of its rolling window in `study`; `None` if the window expands.
    pub(crate) fn get_window_length(&self, study: &Study) -> Option<usize> {
        match self.training_window {
            None => study.origins.window,
            Some(TrainingWindow::Expanding) => None,
            Some(TrainingWindow::Rolling(length)) => Some(length),
        }
    }

    /// Returns the settings of its wrappers in `study`.
    pub(crate) fn get_wrappers(&self, study: &Study) -> WrapperSettings {
        WrapperSettings {
            anchor: self.anchor,
            season: study.season,
            fit_transform: self.fit_transform.clone(),
            statistic: study.loss.get_central_statistic(),
        }
    }
}

fn find_name_index<'a>(
    description: &str,
    name: &str,
    names: impl Iterator<Item = &'a str> + Clone,
) -> Result<usize> {
    names
        .clone()
        .position(|other| other == name)
        .ok_or_else(|| Error::unknown_name(description, name, names))
}

/// The source of a study's data.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DataProvenance {
    /// The file's name, without its directory.
    pub file: String,
    /// The layout that it was read as.
    pub layout: String,
    /// The XXH3-128 hash of the names, dates and values as read, in hexadecimal.
    pub hash: String,
    /// The attribution to show with it.
    pub credit: Option<String>,
}

/// The source of a study's predictive distributions.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DistributionMode {
    /// Every model's distribution is calibrated on its past errors.
    #[default]
    Calibrated,
    /// A model's own distribution is used unchanged. Models without one are calibrated.
    Model,
    /// Every distribution comes from past errors, so fits store only points.
    PastErrors,
    /// Forecasts are points only.
    None,
}

impl DistributionMode {
    fn get_format_1_default() -> Self {
        Self::PastErrors
    }

    fn uses_own_distributions(self) -> bool {
        matches!(self, Self::Calibrated | Self::Model)
    }

    /// Checks that forecasts can be scored by `loss`.
    pub(crate) fn check_loss(self, loss: Loss) -> Result<()> {
        if (self, loss) == (Self::None, Loss::Crps) {
            return Err(Error::input(
                "the loss `crps` needs distributions; `distribution` is \"none\"",
            )
            .with_help("remove `distribution` from the study, or choose another loss"));
        }
        Ok(())
    }
}

impl fmt::Display for DistributionMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

/// How an error is scored.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Loss {
    /// The absolute error.
    #[default]
    Absolute,
    /// The squared error.
    Squared,
    /// The squared error, divided by the series' mean squared change.
    Rmsse,
    /// The continuous ranked probability score. That of a point forecast is its absolute error.
    Crps,
}

impl fmt::Display for Loss {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.serialize(f)
    }
}

impl Loss {
    /// Returns the power to which the absolute error is raised.
    pub fn get_exponent(self) -> i32 {
        match self {
            Self::Absolute | Self::Crps => 1,
            Self::Squared | Self::Rmsse => 2,
        }
    }

    /// Returns the statistic of a distribution that minimises the expected loss of a point.
    pub fn get_central_statistic(self) -> CentralStatistic {
        if self.get_exponent() == 2 { CentralStatistic::Mean } else { CentralStatistic::Median }
    }

    /// Computes the loss of `error`.
    pub fn compute_loss(self, error: f64) -> f64 {
        error.abs().powi(self.get_exponent())
    }
}

/// A partition of the periods into two regimes, such as recessions and expansions.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Regimes {
    /// The name of the periods inside the spans.
    pub inside: String,
    /// The name of all others.
    pub outside: String,
    /// The first and last period of each span.
    pub spans: Vec<(Period, Period)>,
}
