//! Exponential smoothing in state-space form (Hyndman et al., 2008), chosen by AICc.

mod estimate;
mod form;
mod parameters;
mod prediction;
mod smoothing;
#[cfg(test)]
mod tests;
mod transient;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use self::estimate::{EtsSample, build_non_positive_error};
use self::form::{ErrorComponent, EtsForm, SeasonalComponent, TrendComponent};
use self::transient::TransientEstimate;
use super::gaps::{count_observed, is_positive, require_observed};
use super::path::{PathEstimate, build_capabilities, build_fit, select_stable};
use super::seasonal::{SeasonPlan, SeasonSetting};
use crate::data::Lead;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training};
use crate::{Error, Result};

/// The settings of `ets`. AICc selects each component that is unset.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ets {
    season: SeasonSetting,
    error: Option<ErrorComponent>,
    trend: Option<TrendComponent>,
    seasonality: Option<SeasonalComponent>,
}

impl Ets {
    /// The forms that the settings allow, simplest first. With a `season` of 1 any seasons have
    /// been removed, so `seasonality` does not apply.
    fn list_forms(&self, season: usize) -> impl Iterator<Item = EtsForm> {
        EtsForm::list_all(season).filter(move |form| {
            self.error.is_none_or(|error| error == form.error)
                && self.trend.is_none_or(|trend| trend == form.trend)
                && (season == 1 || self.seasonality.is_none_or(|it| it == form.seasonality))
        })
    }

    /// The permitted form with the lowest AICc whose forecasts do not diverge.
    fn estimate_best(&self, values: &[f64], season: usize, leads: &[Lead]) -> PathEstimate {
        let min_length = self.list_forms(season).map(EtsForm::get_min_length).min();
        require_observed(values, min_length.unwrap_or(0))?;
        let samples = [ErrorComponent::Additive, ErrorComponent::Multiplicative]
            .map(|error| EtsSample::new(values, error, season));
        let observed_count = count_observed(values);
        let estimates = self
            .list_forms(season)
            .filter(|form| form.get_min_length() <= observed_count)
            .filter_map(|form| samples[form.error as usize].as_ref()?.estimate_form(form))
            .sorted_by(|a, b| a.aicc.total_cmp(&b.aicc));
        select_stable(estimates.collect(), values, leads).ok_or_else(|| match is_positive(values) {
            true => FitError::Skipped("the form predicts values below zero".into()),
            false => build_non_positive_error(),
        })
    }

    /// The best model of `values`, from which seasons of `season` periods and more were removed.
    fn estimate_adjusted(&self, values: &[f64], season: usize, leads: &[Lead]) -> PathEstimate {
        if self.error == Some(ErrorComponent::Multiplicative)
            || count_observed(values) < transient::MIN_LENGTH
        {
            return self.estimate_best(values, 1, leads);
        }
        let trends = self.list_forms(1).map(|form| form.trend).dedup();
        let estimates = trends
            .filter_map(|trend| TransientEstimate::new(values, trend, season))
            .sorted_by(|a, b| a.criterion.total_cmp(&b.criterion));
        select_stable(estimates.collect(), values, leads)
            .ok_or_else(|| FitError::Failed("no form has finite errors".into()))
    }

    /// Returns a skip if `seasonality` requires a season that `plan` cannot provide for `values`.
    fn check_seasonality(&self, plan: &SeasonPlan, values: &[f64]) -> Result<(), FitError> {
        match self.seasonality {
            None | Some(SeasonalComponent::None) => Ok(()),
            _ if plan.direct_season > 1 => Ok(()),
            Some(SeasonalComponent::Multiplicative) if !is_positive(values) => {
                Err(build_non_positive_error())
            }
            _ if plan.periods.is_empty() => {
                Err(FitError::too_short(2 * plan.uncovered[0] as usize))
            }
            _ => Ok(()),
        }
    }
}

/// The best form without a season, for other models that remove the seasons themselves.
pub(super) fn estimate_non_seasonal(values: &[f64], leads: &[Lead]) -> PathEstimate {
    let ets = Ets { season: SeasonSetting::Whole(1), error: None, trend: None, seasonality: None };
    ets.estimate_best(values, 1, leads)
}

impl Model for Ets {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let (values, leads) = (training.history().get_masked_values(), training.leads);
        let plan = match self.seasonality {
            Some(SeasonalComponent::None) => SeasonSetting::Whole(1).build_plan(&values),
            _ => self.season.build_plan(&values),
        };
        self.check_seasonality(&plan, &values)?;
        let is_multiplicative = self.seasonality.map(|it| it == SeasonalComponent::Multiplicative);
        let estimate = |values: &[f64], is_adjusted| match is_adjusted {
            true => self.estimate_adjusted(values, plan.get_shortest(), leads),
            false => self.estimate_best(values, plan.direct_season, leads),
        };
        build_fit(plan.estimate_model(&values, is_multiplicative, Lead::reach(leads), estimate)?)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(1e-4 * self.list_forms(self.season.get_shortest()).count() as f64)
    }
}

impl Settings for Ets {
    const VERSION: u32 = 2;

    fn defaults(context: &Context) -> Self {
        let season = SeasonSetting::from_context(context);
        Self { season, error: None, trend: None, seasonality: None }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.season.validate()?;
        let season = self.season.get_shortest();
        if season == 1 && self.seasonality.is_some_and(|it| it != SeasonalComponent::None) {
            return Err(Error::input("`seasonality` requires a `season` of at least 2; got 1"));
        }
        match self.list_forms(season).next() {
            Some(_) => Ok(()),
            None => Err(Error::input(
                "a multiplicative `seasonality` requires a multiplicative `error`",
            )),
        }
    }
}
