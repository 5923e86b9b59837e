//! Multi-step regression on lagged inputs: one regression for each lead, or one that is iterated.

use std::borrow::Cow;
use std::rc::Rc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::fits::{DirectFit, LeadFit, RecursiveFit, list_discrete_levels, shift_known_predictors};
use super::inputs::{InputEncoder, InputSeries, PredictorReduction};
use super::pooled::PooledRegression;
use super::regressor::{RegressionBytes, RegressionSample, Regressor};
use super::rows::{MAX_CELLS, MAX_COLUMNS, RowLayout};
use crate::Result;
use crate::data::{CalendarCovariates, Lead};
use crate::models::divergence::DivergenceCheck;
use crate::models::{Context, Fit, FitError, MAX_SEASON, ModelCapabilities, Training, within};
use crate::numerics::statistics::moments::Scaler;

/// The bytes that a lead's regression retains for each column: a name, a scaler and a coefficient.
const BYTES_PER_INPUT: usize = 128;
const MAX_SEASONAL_LAG_COUNT: usize = 100;
/// The default `max_rows` of a linear model of intraday data.
const LINEAR_MAX_ROWS: usize = 50_000;
/// The default `max_rows` of a pooled model. More did not improve its accuracy on validation periods.
const POOLED_MAX_ROWS: usize = 30_000;
/// A pooled model doubles a smaller default number of lags, up to this number.
const POOLED_LAG_COUNT: usize = 8;

/// The values from which a regression's location and scale are estimated.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Scaling {
    /// All values of the fit.
    #[default]
    Pool,
    /// The latest values at each row.
    Window,
}

impl Scaling {
    pub(crate) fn is_pool(&self) -> bool {
        *self == Self::Pool
    }
}

/// The multi-step forecasting strategy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Strategy {
    /// One regression for each lead.
    Direct,
    /// One one-step regression, whose forecasts are fed back as lags.
    Recursive,
}

impl Strategy {
    /// The name of the setting.
    pub(crate) const KEY: &str = "strategy";
}

/// The settings that all lag regressions share. Include them with `#[serde(flatten)]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct RegressionSettings {
    /// The number of consecutive lags of the target.
    pub(crate) lags: usize,
    /// Further lags of the target, which are counted from the period that is forecast. Under
    /// [`Scaling::Window`], they are the seasonal periods that each window is adjusted for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) seasonal_lags: Option<Vec<usize>>,
    /// The seasonal periods of the calendar covariates.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) calendar: Vec<f64>,
    /// The maximum number of rows of a regression.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) max_rows: Option<usize>,
    #[serde(default, skip_serializing_if = "Scaling::is_pool")]
    pub(crate) scaling: Scaling,
    pub(crate) strategy: Strategy,
    #[serde(flatten)]
    pub(crate) reduction: PredictorReduction,
}

impl RegressionSettings {
    /// The value of [`Settings::OPTIONAL_KEYS`](crate::models::Settings::OPTIONAL_KEYS).
    pub(crate) const OPTIONAL_KEYS: &[&str] =
        &["seasonal_lags", "calendar", "max_rows", "scaling", "keep_predictors", "robust_factors"];

    /// The direct strategy with `lags` lags of the target, and no other input or limit.
    pub(crate) fn from_lags(lags: usize) -> Self {
        Self {
            lags,
            seasonal_lags: None,
            calendar: Vec::new(),
            max_rows: None,
            scaling: Scaling::Pool,
            strategy: Strategy::Direct,
            reduction: PredictorReduction { robust_factors: true, ..Default::default() },
        }
    }

    /// The defaults of a linear model.
    pub(crate) fn defaults(context: &Context) -> Self {
        Self::defaults_with_max_rows(context, LINEAR_MAX_ROWS)
    }

    /// The default lags of the frequency, without selection or factors. Intraday data, which is
    /// long and has long seasons, also gets seasonal lags and `max_rows`.
    pub(crate) fn defaults_with_max_rows(context: &Context, max_rows: usize) -> Self {
        let is_intraday = context.frequency.is_intraday();
        let seasons = context.seasons.iter().map(|season| season.round() as usize);
        let seasonal_lags = seasons.chain((context.season > 1).then_some(2 * context.season));
        Self {
            seasonal_lags: is_intraday.then(|| seasonal_lags.sorted().dedup().collect()),
            max_rows: is_intraday.then_some(max_rows),
            ..Self::from_lags(context.lags())
        }
    }

    /// The defaults of a pooled model.
    pub(crate) fn pooled_defaults(context: &Context) -> Self {
        Self {
            seasonal_lags: Some(context.seasons.iter().map(|it| it.round() as usize).collect()),
            max_rows: Some(POOLED_MAX_ROWS),
            scaling: Scaling::Window,
            ..Self::from_lags(context.lags().max(POOLED_LAG_COUNT.min(2 * context.lags())))
        }
    }

    /// Checks the range of each setting, and resets those without effect so that they change no key.
    pub(crate) fn prepare(&mut self) -> Result<()> {
        if self.reduction.factors == 0 {
            (self.reduction.keep_predictors, self.reduction.robust_factors) = (false, false);
        }
        within("lags", self.lags, 0..=1_000)?;
        let seasonal_lags = self.get_seasonal_lags();
        within("number of seasonal_lags", seasonal_lags.len(), 0..=MAX_SEASONAL_LAG_COUNT)?;
        seasonal_lags.iter().try_for_each(|&it| within("seasonal_lags", it, 2..=2 * MAX_SEASON))?;
        self.max_rows.map_or(Ok(()), |count| within("max_rows", count, 100..=MAX_CELLS))?;
        self.reduction.validate()
    }

    /// The capabilities of a model whose regressions take about `seconds`.
    pub(crate) fn get_capabilities(&self, seconds: f64) -> ModelCapabilities {
        let selection_seconds = if self.reduction.select.is_some() { 0.5 } else { 0.0 };
        let factor_seconds = if self.reduction.factors > 0 { 0.005 } else { 0.0 };
        let seconds = seconds + selection_seconds + factor_seconds;
        ModelCapabilities {
            takes_predictors: true,
            pools: true,
            skips_gaps: true,
            reads_known_future: self.strategy == Strategy::Recursive || !self.scaling.is_pool(),
            takes_statics: !self.scaling.is_pool(),
            seconds,
            ..ModelCapabilities::default()
        }
    }

    /// Fits `regressor` once for each lead or, if the strategy is recursive, for one step.
    pub(crate) fn fit(&self, regressor: &dyn Regressor, training: &Training<'_>) -> Fit<'static> {
        if let Some(pooled) = self.build_pooled(regressor) {
            return pooled.fit(training);
        }
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let (aligned, mut fits) = (self.align_training(training)?, Vec::<LeadFit>::new());
        let mut lag_levels = Vec::new();
        for &lead in aligned.leads {
            let encoder = match fits.last() {
                Some(fit) if self.reduction.select.is_none() => Rc::clone(&fit.layout.encoder),
                _ => self.fit_encoder(&aligned, lead)?,
            };
            let (layout, sample) = self.build_sample(regressor, &aligned, encoder, lead)?;
            if self.strategy == Strategy::Recursive && regressor.needs_rounded_lags() {
                lag_levels = list_discrete_levels(&sample.y);
            }
            fits.push(LeadFit { layout, regression: regressor.fit_regression(&sample)? });
        }
        let divergence = DivergenceCheck::new(training);
        Ok(match self.strategy {
            Strategy::Direct => Box::new(DirectFit { fits, divergence }),
            Strategy::Recursive => {
                Box::new(RecursiveFit { fit: fits.remove(0), lag_levels, divergence })
            }
        })
    }

    /// Builds the sample of the first regression of [`fit`](Self::fit), with its inputs and the
    /// scaler of its target.
    pub(crate) fn build_explained_sample(
        &self,
        regressor: &dyn Regressor,
        training: &Training<'_>,
    ) -> Result<(RegressionSample, Vec<InputSeries>, Scaler), FitError> {
        if let Some(pooled) = self.build_pooled(regressor) {
            return pooled.build_first_sample(training);
        }
        let (layout, sample) = self.build_first_sample(regressor, training)?;
        Ok((sample, layout.list_inputs(), layout.encoder.get_lead_scaler(layout.lead)))
    }

    /// Builds the sample of the first regression of [`fit`](Self::fit) under [`Scaling::Pool`].
    pub(super) fn build_first_sample(
        &self,
        regressor: &dyn Regressor,
        training: &Training<'_>,
    ) -> Result<(RowLayout, RegressionSample), FitError> {
        let aligned = self.align_training(training)?;
        let lead = aligned.leads[0];
        self.build_sample(regressor, &aligned, self.fit_encoder(&aligned, lead)?, lead)
    }

    /// The peak bytes of [`fit`](Self::fit), which keeps the regression of every lead.
    pub(crate) fn estimate_memory(
        &self,
        regressor: &dyn Regressor,
        training: &Training<'_>,
    ) -> usize {
        if let Some(pooled) = self.build_pooled(regressor) {
            return pooled.estimate_memory(training);
        }
        let value_count = training.count_values();
        let rows = value_count.min(self.max_rows.unwrap_or(usize::MAX));
        let is_recursive = self.strategy == Strategy::Recursive;
        let lags = self.reduction.list_largest_lags(training.history());
        let predictor_columns: usize = lags.iter().map(|it| it + usize::from(is_recursive)).sum();
        let seasonal_columns = 2
            * (self.get_seasonal_lags().len() + self.select_calendar(regressor, training).count());
        // A wider or larger sample fails before it is allocated.
        let columns = (self.lags + predictor_columns + seasonal_columns).min(MAX_COLUMNS);
        let sample_bytes = size_of::<f64>() * ((rows * columns).min(MAX_CELLS) + 6 * value_count);
        let RegressionBytes { working, retained } = regressor.estimate_bytes(rows, columns);
        let lead_count = if is_recursive { 1 } else { training.leads.len() };
        let retained_bytes = lead_count * (retained + BYTES_PER_INPUT * columns);
        self.reduction.estimate_memory(training) + sample_bytes + working + retained_bytes
    }

    /// Returns the implementation of [`Scaling::Window`], if that is selected.
    fn build_pooled<'a>(&'a self, regressor: &'a dyn Regressor) -> Option<PooledRegression<'a>> {
        (self.scaling == Scaling::Window).then(|| PooledRegression {
            regressor,
            lag_count: self.lags,
            seasons: self.get_seasonal_lags(),
            calendar: &self.calendar,
            reduction: self.reduction,
            max_rows: self.max_rows.unwrap_or(usize::MAX),
            is_recursive: self.strategy == Strategy::Recursive,
        })
    }

    fn get_seasonal_lags(&self) -> &[usize] {
        self.seasonal_lags.as_deref().unwrap_or_default()
    }

    /// Returns `training` with the leads and predictors that the regressions are fitted to.
    fn align_training<'t, 'a>(
        &self,
        training: &'t Training<'a>,
    ) -> Result<Cow<'t, Training<'a>>, FitError> {
        const ONE_STEP: &[Lead] = &[Lead { first_step: 1, last_step: 1, is_averaged: false }];
        if self.strategy == Strategy::Direct {
            return Ok(Cow::Borrowed(training));
        }
        let members = training.members.iter().map(shift_known_predictors).try_collect()?;
        Ok(Cow::Owned(Training { members, leads: ONE_STEP, ..*training }))
    }

    fn fit_encoder(
        &self,
        training: &Training<'_>,
        lead: Lead,
    ) -> Result<Rc<InputEncoder>, FitError> {
        let fit =
            if self.calendar.is_empty() { InputEncoder::fit } else { InputEncoder::fit_optional };
        fit(training, self.lags, self.reduction, lead).map(Rc::new)
    }

    fn select_calendar(
        &self,
        regressor: &dyn Regressor,
        training: &Training<'_>,
    ) -> CalendarCovariates {
        let length = training.members.iter().map(|member| member.values.len()).max().unwrap_or(0);
        let (frequency, encoding) =
            (training.history().frequency, regressor.get_calendar_encoding());
        CalendarCovariates::new(frequency, &self.calendar, length, encoding)
    }

    /// Builds the sample of `lead`. It omits the seasonal lags and calendar covariates if the history
    /// is too short for a regression with them.
    fn build_sample(
        &self,
        regressor: &dyn Regressor,
        training: &Training<'_>,
        encoder: Rc<InputEncoder>,
        lead: Lead,
    ) -> Result<(RowLayout, RegressionSample), FitError> {
        let length = training.members.iter().map(|member| member.values.len()).min().unwrap_or(0);
        let (plain, calendar) =
            (RowLayout::new(encoder, lead), self.select_calendar(regressor, training));
        let seasonal = plain.with_seasons(self.get_seasonal_lags(), calendar, length);
        if seasonal.count_columns() == 0 {
            return Err(FitError::Skipped(
                "needs own lags, a predictor or two seasonal cycles".into(),
            ));
        }
        let has_fallback = (1..seasonal.count_columns()).contains(&plain.count_columns());
        let build_sample = |layout: RowLayout| {
            let sample =
                layout.build_sample(regressor, training, self.max_rows.unwrap_or(usize::MAX))?;
            Ok((layout, sample))
        };
        match build_sample(seasonal) {
            Err(FitError::Skipped(_)) if has_fallback => build_sample(plain),
            result => result,
        }
    }
}
