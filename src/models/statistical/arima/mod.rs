//! Seasonal ARIMA, with its order chosen automatically or fixed by the study, and any predictors.

mod conditional;
mod differencing;
mod estimate;
mod exact;
mod missing;
mod order;
mod regression;
mod search;
mod selection;
#[cfg(test)]
mod tests;

use serde::{Deserialize, Serialize};

use self::conditional::MAX_DEGREE;
use self::estimate::{ArimaEstimate, ArimaSample};
use self::order::{ArimaOrder, DifferenceOrder};
use self::regression::Regression;
use self::search::SearchSpace;
use super::gaps::{count_observed, has_gaps, impute_gaps, iter_observed, require_observed};
use super::path::{PathEstimate, build_capabilities, build_fit, is_divergent};
use super::seasonal::{MAX_DIRECT_SEASON, SeasonPlan, SeasonSetting, is_short};
use crate::data::{History, Lead};
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training};
use crate::numerics::statistics::moments::{compute_magnitude, find_constant_value};
use crate::{Error, Result};

const MIN_LENGTH: usize = 5;

/// Longer histories, and longer seasons, are searched by conditional sum of squares.
const MAX_EXACT_LENGTH: usize = 150;
const MAX_EXACT_SEASON: usize = 12;

/// The highest (p, d, q) and (P, D, Q) that a study may ask for.
const ORDER_LIMITS: [[usize; 3]; 2] = [[MAX_DEGREE, 2, MAX_DEGREE], [4, 1, 4]];

/// The settings of `arima`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Arima {
    season: SeasonSetting,
    max_order: [usize; 3],
    max_seasonal_order: [usize; 3],
    /// Setting this or `seasonal_order` disables the search; the other defaults to zeros.
    order: Option<[usize; 3]>,
    seasonal_order: Option<[usize; 3]>,
    /// Whether to estimate a mean or drift. Selected by AICc if unset.
    constant: Option<bool>,
}

/// The settings, with the season that one fit's seasonal terms have.
#[derive(Clone, Copy)]
struct ArimaSpecification<'a> {
    settings: &'a Arima,
    season: usize,
}

impl ArimaSpecification<'_> {
    fn build_order(&self, [p, d, q]: [usize; 3], seasonal: [usize; 3]) -> ArimaOrder {
        let [seasonal_p, seasonal, seasonal_q] = if self.season > 1 { seasonal } else { [0; 3] };
        ArimaOrder {
            degrees: [p, q, seasonal_p, seasonal_q],
            differences: DifferenceOrder { ordinary: d, seasonal },
            season: self.season,
            constant: self.settings.constant == Some(true),
        }
    }

    fn get_fixed_order(&self) -> Option<ArimaOrder> {
        let Arima { order, seasonal_order, .. } = *self.settings;
        order.or(seasonal_order)?;
        Some(self.build_order(order.unwrap_or_default(), seasonal_order.unwrap_or_default()))
    }

    /// After two differences a constant would be a quadratic trend, which is never allowed.
    fn list_constant_options(&self, differences: DifferenceOrder) -> &'static [bool] {
        match (differences.count_total(), self.settings.constant) {
            (2.., _) | (_, Some(false)) => &[false],
            (_, Some(true)) => &[true],
            (_, None) => &[true, false],
        }
    }

    fn estimate_best(&self, values: &[f64], leads: &[Lead]) -> Result<ArimaEstimate, FitError> {
        require_observed(values, self.get_min_length())?;
        let estimate = match self.get_fixed_order() {
            Some(order) => self.estimate_order(values, order),
            None => self.search_stable(values, leads),
        };
        estimate.ok_or_else(|| match has_gaps(values) {
            true => FitError::Skipped("too few values are observed after differencing".into()),
            false => FitError::Failed("no order has a finite likelihood".into()),
        })
    }

    fn estimate_order(&self, values: &[f64], order: ArimaOrder) -> Option<ArimaEstimate> {
        let sample =
            ArimaSample::new(&impute_gaps(values, self.season), order.differences, self.season);
        let estimate_with = |&constant: &bool| {
            let order = ArimaOrder { constant, ..order };
            let estimate = sample.estimate_exact(order, sample.estimate_conditional(order))?;
            if has_gaps(values) { estimate.estimate_again(values) } else { Some(estimate) }
        };
        let estimates =
            self.list_constant_options(order.differences).iter().filter_map(estimate_with);
        estimates.min_by(|a, b| a.aicc.total_cmp(&b.aicc))
    }

    /// Searches again with one difference fewer while the forecast diverges, as it does when two
    /// differences turn an outlier at the origin into a trend.
    fn search_stable(&self, values: &[f64], leads: &[Lead]) -> Option<ArimaEstimate> {
        let mut best = self.search_orders(values, self.settings.max_order[1])?;
        while let Some(max_differences) = best.order.differences.ordinary.checked_sub(1)
            && is_divergent(&best, values, leads)
        {
            best = self.search_orders(values, max_differences)?;
        }
        Some(best)
    }

    fn search_orders(&self, values: &[f64], max_differences: usize) -> Option<ArimaEstimate> {
        let [max_ar, _, max_ma] = self.settings.max_order;
        let mut max_order =
            self.build_order([max_ar, max_differences, max_ma], self.settings.max_seasonal_order);
        let (imputed, observed_count) = (impute_gaps(values, self.season), count_observed(values));
        if observed_count <= 2 * self.season {
            max_order.differences.seasonal = 0;
        }
        let magnitude = compute_magnitude(values);
        let scaled: Vec<f64> = imputed.iter().map(|value| value / magnitude).collect();
        max_order.differences =
            differencing::select_differences(&scaled, self.season, max_order.differences);
        for polynomial_index in 0..2 {
            // No lag may exceed a third of the history, and ordinary lags stay below the season.
            let max_lag = observed_count / 3;
            let seasonal = max_order.degrees[polynomial_index + 2].min(max_lag / self.season);
            let max_degree = if seasonal > 0 { max_lag.min(self.season - 1) } else { max_lag };
            max_order.degrees[polynomial_index] =
                max_order.degrees[polynomial_index].min(max_degree);
            max_order.degrees[polynomial_index + 2] = seasonal;
        }
        let space = SearchSpace {
            max_order,
            constants: self.list_constant_options(max_order.differences),
            is_approximate: values.len() > MAX_EXACT_LENGTH || self.season > MAX_EXACT_SEASON,
        };
        let sample = ArimaSample::new(&imputed, max_order.differences, self.season);
        search::search_stepwise(&space, &sample, values)
    }

    fn get_min_length(&self) -> usize {
        self.get_fixed_order().map_or(MIN_LENGTH, |order| {
            let differenced_count: usize = order.differences.list_lags(self.season).sum();
            let max_lag = order.get_max_ar_lag().max(order.get_max_ma_lag());
            differenced_count + max_lag.max(order.count_parameters()) + MIN_LENGTH
        })
    }
}

impl Arima {
    fn build_specification(&self, season: usize) -> ArimaSpecification<'_> {
        ArimaSpecification { settings: self, season }
    }

    fn has_fixed_seasonal_terms(&self) -> bool {
        self.seasonal_order.is_some_and(|order| order != [0; 3])
    }

    fn build_plan(&self, values: &[f64]) -> SeasonPlan {
        let mut plan = self.season.build_plan(values);
        if self.has_fixed_seasonal_terms() {
            // The order decides how many values the shortest season needs.
            plan.direct_season = self.season.get_shortest();
            plan.uncovered.retain(|period| period.round() as usize != plan.direct_season);
        } else if self.order.is_none() && plan.periods.first().is_some_and(|&it| is_short(it)) {
            // Seasonal differences follow an evolving pattern better than the decomposition does.
            plan.direct_season = plan.get_shortest();
        }
        plan
    }

    fn estimate_univariate(&self, values: &[f64], leads: &[Lead]) -> PathEstimate {
        let plan = self.build_plan(values);
        let specification = self.build_specification(plan.direct_season);
        plan.estimate_model(values, None, Lead::reach(leads), |values, _| {
            Ok(Box::new(specification.estimate_best(values, leads)?))
        })
    }

    fn fit_regression(&self, history: &History<'_>, leads: &[Lead]) -> Fit<'static> {
        let values = history.get_masked_values();
        let plan = self.build_plan(&values);
        let specification = self.build_specification(plan.direct_season);
        let min_length = specification.get_min_length();
        require_observed(&values, min_length)?;
        let regressors = selection::select_regressors(&values, &history.predictors, &plan);
        let mut regression = Regression::new(regressors, history, min_length);
        let errors = regression.compute_errors(history);
        let (start, regressor_count) = (plan.find_start(&errors), regression.count_regressors());
        let is_constant =
            find_constant_value(&iter_observed(&errors[start..]).collect::<Vec<_>>()).is_some();
        let model = if regressor_count == 0 || plan.needs_decomposition() || is_constant {
            self.estimate_univariate(&errors, leads)?
        } else {
            let estimate = specification.estimate_best(&errors[start..], leads)?;
            let estimate = regression.refine_coefficients(history, start, estimate);
            plan.add_notes(Box::new(ArimaEstimate { regressor_count, ..estimate }), 0)
        };
        Ok(Box::new(regression.into_fit(model, history, leads)))
    }
}

impl Model for Arima {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let history = training.history();
        match history.predictors.is_empty() {
            true => {
                build_fit(self.estimate_univariate(&history.get_masked_values(), training.leads)?)
            }
            false => self.fit_regression(history, training.leads),
        }
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        let seconds = if self.order.or(self.seasonal_order).is_some() { 5e-4 } else { 4e-3 };
        ModelCapabilities {
            takes_predictors: true,
            reads_known_future: true,
            ..build_capabilities(seconds)
        }
    }
}

impl Settings for Arima {
    const VERSION: u32 = 2;

    fn defaults(context: &Context) -> Self {
        Self {
            season: SeasonSetting::from_context(context),
            max_order: [5, 2, 5],
            max_seasonal_order: [2, 1, 2],
            order: None,
            seasonal_order: None,
            constant: None,
        }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.season.validate()?;
        for (setting, value, limit) in [
            ("max_order", Some(self.max_order), ORDER_LIMITS[0]),
            ("max_seasonal_order", Some(self.max_seasonal_order), ORDER_LIMITS[1]),
            ("order", self.order, ORDER_LIMITS[0]),
            ("seasonal_order", self.seasonal_order, ORDER_LIMITS[1]),
        ] {
            if let Some(value) = value.filter(|value| value.iter().zip(&limit).any(|(a, b)| a > b))
            {
                let message = format!("`{setting}` must be at most {limit:?}; got {value:?}");
                return Err(Error::input(message));
            }
        }
        let season = self.season.get_shortest();
        if self.has_fixed_seasonal_terms() && !(2..=MAX_DIRECT_SEASON).contains(&season) {
            return Err(Error::input(format!(
                "`seasonal_order` requires a `season` of at least 2 and at most \
                 {MAX_DIRECT_SEASON}; got {season}"
            )));
        }
        match self.build_specification(season).get_fixed_order() {
            Some(order) if order.constant && order.differences.count_total() > 1 => {
                Err(Error::input(format!(
                    "`constant` requires at most 1 difference; got {}",
                    order.differences.count_total()
                )))
            }
            _ => Ok(()),
        }
    }
}
