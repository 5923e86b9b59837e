//! Complex exponential smoothing (Svetunkov, Kourentzes and Ord, 2022), with its form chosen by AICc.
//!
//! A component is a level and a potential, which a complex parameter updates together. Its
//! imaginary part decides whether forecasts grow, stay level or decay.

use fearless_simd::{Level, dispatch, prelude::*};
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::gaps::{count_observed, impute_gaps, require_observed};
use super::path::{
    PathErrors, PathEstimate, PathForecast, PathModel, PathRequest, build_capabilities, build_fit,
    is_divergent, select_stable,
};
use super::seasonal::{SeasonSetting, estimate_indices};
use crate::data::Lead;
use crate::models::{
    Context, Fit, FitError, LinearProcess, Model, ModelCapabilities, Settings, Training,
};
use crate::numerics::linear_algebra::polynomial::has_roots_outside;
use crate::numerics::optimisation::levenberg_marquardt::minimise_variance;
use crate::numerics::optimisation::likelihood::{
    Lanes, Residuals, compute_aicc_penalty, compute_deviance, splat_all,
};
use crate::numerics::statistics::moments::{compute_magnitude, compute_mean};
use crate::{Error, Result};

const MIN_LENGTH: usize = 5;
/// The number of first values whose mean starts the level, if a season is not longer.
const INITIAL_LEVEL_LENGTH: usize = 10;
/// The real and imaginary parts that the optimiser starts from: about simple smoothing with α = 0.3.
const INITIAL_PARAMETER: [f64; 2] = [1.3, 1.0];

/// The settings of `ces`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Ces {
    season: SeasonSetting,
    /// Selected by AICc if unset.
    seasonality: Option<CesForm>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum CesForm {
    /// One complex component.
    None,
    /// One complex component for each phase, and no other.
    Simple,
    /// One complex component, and an additive state for each phase.
    Partial,
    /// One complex component, and another for each phase.
    Full,
}

/// An estimate. Its parameters are those of the common component and then of the seasonal ones.
pub(super) struct CesEstimate {
    pub(super) form: CesForm,
    pub(super) season: usize,
    pub(super) parameters: Vec<f64>,
    pub(super) magnitude: f64,
    pub(super) aicc: f64,
}

/// One form applied to a series of unit magnitude.
struct CesFilter<'a> {
    form: CesForm,
    values: &'a [f64],
    observed_count: usize,
    /// The levels that backcasting starts from.
    initial_level: f64,
    initial_seasonal: Vec<f64>,
}

/// The state equations of one type of component.
#[derive(Clone, Copy)]
struct Transition<S: Simd> {
    /// The weights of the potential in the next level and potential.
    potential_weights: [Lanes<S>; 2],
    /// The weights of the error in them.
    gains: [Lanes<S>; 2],
}

/// A level and its potential.
type Component<S> = [Lanes<S>; 2];

impl<S: Simd> Transition<S> {
    /// `parameters` are a real and an imaginary part, one additive gain, or none.
    #[inline(always)]
    fn new(simd: S, parameters: &[Lanes<S>]) -> Self {
        let zero = Lanes::splat(simd, 0.0);
        match *parameters {
            [real, imaginary] => Self {
                potential_weights: [imaginary - 1.0, -real + 1.0],
                gains: [real - imaginary, real + imaginary],
            },
            [gain] => Self { potential_weights: [zero; 2], gains: [gain, zero] },
            _ => Self { potential_weights: [zero; 2], gains: [zero; 2] },
        }
    }

    #[inline(always)]
    fn update(&self, component: &mut Component<S>, error: Lanes<S>) {
        let [level, potential] = *component;
        *component = [
            self.gains[0].mul_add(error, self.potential_weights[0].mul_add(potential, level)),
            self.gains[1].mul_add(error, self.potential_weights[1].mul_add(potential, level)),
        ];
    }

    /// Whether the weights of past values decay, by the eigenvalues of the discount matrix.
    fn is_stable(&self) -> bool {
        let [a, c] = self.gains.map(|gain| 1.0 - gain[0]);
        let [b, d] = self.potential_weights.map(|weight| weight[0]);
        has_roots_outside([-a - d, a * d - b * c], 1.0 - 1e-8)
    }
}

struct CesState<S: Simd> {
    transitions: [Transition<S>; 2],
    common: Component<S>,
    /// One component for each phase, from that of the first value.
    seasonal: Vec<Component<S>>,
}

impl<S: Simd> CesState<S> {
    /// Updates the states with the value at `phase`, unless it is NaN, and returns its prediction.
    #[inline(always)]
    fn advance(&mut self, simd: S, phase: usize, value: f64) -> Lanes<S> {
        let seasonal = &mut self.seasonal[phase];
        let prediction = self.common[0] + seasonal[0];
        let error = match value.is_nan() {
            true => Lanes::splat(simd, 0.0),
            false => (Lanes::splat(simd, value) - seasonal[0]) - self.common[0],
        };
        self.transitions[0].update(&mut self.common, error);
        self.transitions[1].update(seasonal, error);
        prediction
    }

    /// Updates the states with `values`, and writes the errors of the observed ones.
    #[inline(always)]
    fn run_forward(&mut self, simd: S, values: &[f64], residuals: &mut [Lanes<S>]) {
        let mut residuals = residuals.iter_mut();
        for cycle in values.chunks(self.seasonal.len()) {
            for (phase, &value) in cycle.iter().enumerate() {
                let prediction = self.advance(simd, phase, value);
                if !value.is_nan()
                    && let Some(residual) = residuals.next()
                {
                    *residual = prediction - value;
                }
            }
        }
    }
}

impl CesForm {
    const ALL: [Self; 4] = [Self::None, Self::Simple, Self::Partial, Self::Full];

    /// The numbers of parameters of the common component and of the seasonal ones.
    fn count_parameters(self) -> [usize; 2] {
        match self {
            Self::None => [2, 0],
            Self::Simple => [0, 2],
            Self::Partial => [2, 1],
            Self::Full => [2, 2],
        }
    }

    /// If `is_level`, the first imaginary part is fixed at 1, at which forecasts have no trend.
    fn estimate(
        self,
        values: &[f64],
        season: usize,
        magnitude: f64,
        is_level: bool,
    ) -> Option<CesEstimate> {
        let filter = CesFilter::new(self, values, season);
        let imaginary_bounds = if is_level { 1.0..=1.0 } else { 0.01..=1.9 };
        let (mut start, mut bounds) =
            (INITIAL_PARAMETER.to_vec(), vec![0.01..=1.8, imaginary_bounds]);
        let seasonal_start: &[f64] = match self {
            Self::Partial => &[0.1],
            Self::Full => &INITIAL_PARAMETER,
            _ => &[],
        };
        start.extend(seasonal_start);
        bounds.resize(start.len(), 0.01..=1.5);
        let penalty = compute_aicc_penalty(start.len() + 1, filter.observed_count)?;
        let minimum = minimise_variance(&filter, start, &bounds)?;
        let aicc = compute_deviance(minimum.variance, filter.observed_count) + penalty;
        Some(CesEstimate { form: self, season, parameters: minimum.point, magnitude, aicc })
    }
}

impl<'a> CesFilter<'a> {
    /// A seasonal `form` needs two cycles of `values`.
    fn new(form: CesForm, values: &'a [f64], season: usize) -> Self {
        let imputed = impute_gaps(values, season);
        let level = compute_mean(&imputed[..season.max(INITIAL_LEVEL_LENGTH).min(values.len())]);
        let (initial_level, initial_seasonal) = match form {
            CesForm::None => (level, vec![0.0]),
            CesForm::Simple => (0.0, imputed[..season].to_vec()),
            _ => (level, estimate_indices(&imputed, season, false)),
        };
        Self {
            form,
            values,
            observed_count: count_observed(values),
            initial_level,
            initial_seasonal,
        }
    }

    #[inline(always)]
    fn build_state<S: Simd>(&self, simd: S, parameters: &[Lanes<S>]) -> CesState<S> {
        let (common, seasonal) = parameters.split_at(self.form.count_parameters()[0]);
        // The potential of a constant series at the initial parameter is about its level over 1.1.
        let build_component =
            |level: f64| [Lanes::splat(simd, level), Lanes::splat(simd, level / 1.1)];
        CesState {
            transitions: [Transition::new(simd, common), Transition::new(simd, seasonal)],
            common: build_component(self.initial_level),
            seasonal: self.initial_seasonal.iter().copied().map(build_component).collect(),
        }
    }

    /// Backcasts the initial states by a pass in each direction, and then filters the series.
    #[inline(always)]
    fn run<S: Simd>(&self, simd: S, state: &mut CesState<S>, residuals: &mut [Lanes<S>]) {
        state.run_forward(simd, self.values, residuals);
        for cycle in self.values.chunks(state.seasonal.len()).rev() {
            for (phase, &value) in cycle.iter().enumerate().rev() {
                state.advance(simd, phase, value);
            }
        }
        state.run_forward(simd, self.values, residuals);
    }
}

impl Residuals for CesFilter<'_> {
    fn count(&self) -> usize {
        self.observed_count
    }

    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>> {
        let mut state = self.build_state(simd, parameters);
        state.transitions.iter().all(Transition::is_stable).then_some(())?;
        self.run(simd, &mut state, residuals);
        Some(Lanes::splat(simd, 0.0))
    }
}

impl PathModel for CesEstimate {
    fn forecast_path(
        &self,
        values: &[f64],
        request: PathRequest,
    ) -> Result<PathForecast, FitError> {
        let values = values.iter().map(|value| value / self.magnitude).collect_vec();
        let filter = CesFilter::new(self.form, &values, self.season);
        let (points, psi, sum_of_squares) = dispatch!(Level::new(), simd => {
            let zero = Lanes::splat(simd, 0.0);
            let mut state = filter.build_state(simd, &splat_all(simd, &self.parameters));
            let (mut residuals, season) = (vec![zero; filter.observed_count], state.seasonal.len());
            filter.run(simd, &mut state, &mut residuals);
            let predict_from = |state: &mut CesState<_>, first: usize| {
                let phases = (first..first + request.step_count).map(|t| t % season);
                phases.map(|phase| state.advance(simd, phase, f64::NAN)[0]).collect_vec()
            };
            let points = predict_from(&mut state, values.len());
            // The response of zero states to one error.
            (state.common, state.seasonal) = ([zero; 2], vec![[zero; 2]; season]);
            state.advance(simd, 0, 1.0);
            let psi = [vec![1.0], predict_from(&mut state, 1)].concat();
            (points, psi, residuals.iter().map(|error| error[0] * error[0]).sum::<f64>())
        });
        let points = points.into_iter().map(|point| point * self.magnitude).collect();
        Ok(request.build_forecast(points, || {
            let variance = sum_of_squares / (filter.observed_count - self.parameters.len()) as f64;
            PathErrors::Linear(LinearProcess::new(psi, variance.sqrt() * self.magnitude))
        }))
    }

    fn get_detail(&self) -> String {
        format!("CES({})", ["N", "S", "P", "F"][self.form as usize])
    }

    fn count_parameters(&self) -> usize {
        self.parameters.len() + 1
    }
}

impl Ces {
    fn estimate_best(&self, values: &[f64], season: usize, leads: &[Lead]) -> PathEstimate {
        require_observed(values, MIN_LENGTH)?;
        let magnitude = compute_magnitude(values);
        let scaled = values.iter().map(|value| value / magnitude).collect_vec();
        let forms = match self.seasonality {
            _ if season == 1 => &[CesForm::None][..],
            Some(_) => self.seasonality.as_slice(),
            None => &CesForm::ALL,
        };
        let select_form = |is_level| {
            let estimates =
                forms.iter().filter_map(|it| it.estimate(&scaled, season, magnitude, is_level));
            let ranking = estimates.sorted_by(|a, b| a.aicc.total_cmp(&b.aicc));
            select_stable(ranking.collect(), values, leads)
        };
        // Every form can grow exponentially after a level shift in a short history.
        let best = select_form(false).filter(|it| !is_divergent(it.as_ref(), values, leads));
        best.or_else(|| select_form(true)).ok_or_else(|| {
            FitError::Skipped("the form has too many parameters for the history".into())
        })
    }
}

impl Model for Ces {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        if let Some(constant) = training.fit_constant() {
            return Ok(constant);
        }
        let (values, leads) = (training.history().get_masked_values(), training.leads);
        let plan = match self.seasonality {
            Some(CesForm::None) => SeasonSetting::Whole(1).build_plan(&values),
            _ => self.season.build_plan(&values),
        };
        let season = if plan.periods.is_empty() { 1 } else { plan.direct_season };
        let estimate = |values: &[f64], _| self.estimate_best(values, season, leads);
        build_fit(plan.estimate_model(&values, None, Lead::reach(leads), estimate)?)
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        build_capabilities(1e-3)
    }
}

impl Settings for Ces {
    fn defaults(context: &Context) -> Self {
        Self { season: SeasonSetting::from_context(context), seasonality: None }
    }

    fn prepare(&mut self, _: &Context) -> Result<()> {
        self.season.validate()?;
        match self.season.get_shortest() == 1
            && self.seasonality.is_some_and(|it| it != CesForm::None)
        {
            true => Err(Error::input("`seasonality` requires a `season` of at least 2; got 1")),
            false => Ok(()),
        }
    }
}
