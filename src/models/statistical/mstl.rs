//! MSTL (Bandara, Hyndman and Bergmeir, 2021): repeated STL for the seasons, and ETS for the rest.

use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::ets::estimate_non_seasonal;
use super::gaps::impute_gaps;
use super::path::{build_capabilities, build_fit};
use super::seasonal::{Decomposition, SeasonSetting};
use crate::Result;
use crate::data::Lead;
use crate::models::{Context, Fit, FitError, Model, ModelCapabilities, Settings, Training};

/// The settings of `mstl`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Mstl {
    season: SeasonSetting,
}

pub(super) struct LoessDecomposition {
    /// Shortest first.
    pub(super) periods: Vec<usize>,
}

impl Decomposition for LoessDecomposition {
    /// Each season's component continues by repeating its last cycle.
    fn compute_component(&self, values: &[f64], step_count: usize) -> Result<Vec<f64>, FitError> {
        let imputed = impute_gaps(values, self.periods[self.periods.len() - 1]);
        let result = stlrs::Mstl::params().fit(&imputed, &self.periods);
        let result = result.map_err(|error| FitError::Failed(format!("STL failed: {error}")))?;
        let mut total = vec![0.0; values.len() + step_count];
        for (component, period) in result.seasonal().iter().zip(&self.periods) {
            let extended =
                component.iter().chain(component[values.len() - period..].iter().cycle());
            total.iter_mut().zip(extended).for_each(|(sum, seasonal)| *sum += seasonal);
        }
        Ok(total)
    }

    fn is_multiplicative(&self) -> bool {
        false
    }

    fn get_detail(&self) -> String {
        self.periods.iter().map(|period| format!("season {period} by STL")).join("; ")
    }

    fn count_parameters(&self) -> usize {
        self.periods.iter().map(|period| period - 1).sum()
    }
}

impl Model for Mstl {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let (values, leads) = (training.history().get_masked_values(), training.leads);
        let plan = self.season.build_plan(&values);
        let max_period = (values.len() - plan.find_start(&values)) / 2;
        let periods = plan.periods.iter().map(|period| (period.round() as usize).min(max_period));
        let decomposition = LoessDecomposition { periods: periods.dedup().collect() };
        let estimate = |values: &[f64], _| estimate_non_seasonal(values, leads);
        build_fit(plan.estimate_with(&values, decomposition, Lead::reach(leads), estimate)?)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(1e-3)
    }
}

impl Settings for Mstl {
    fn defaults(context: &Context) -> Self {
        Self { season: SeasonSetting::from_context(context) }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.season.validate()
    }
}
