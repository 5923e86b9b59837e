//! What one series contributes to calibration: its state at each origin, and its published actuals.

use itertools::Itertools;

use super::distribution::Support;
use super::nominal::{NominalScale, VolatilityFactors, compute_estimation_factor};
use super::reference::{ReferenceForecast, ReferenceHistory};
use crate::backtest::{PublishedActual, TargetSeries, list_published_actuals};
use crate::data::{Lead, Period, Target};
use crate::models::Quantiles;
use crate::numerics::statistics::conformal::{GridPosition, ScaleTracker};
use crate::numerics::statistics::intermittency::is_intermittent_count;
use crate::store::SeriesForecasts;
use crate::study::Study;

/// The properties of a history that the distributions of all models at its origin depend on.
pub(super) struct OriginState {
    pub(super) support: Support,
    /// Whether two consecutive values are observed. Otherwise the nominal scale describes only the
    /// filled gaps, and its scores would distort the intervals of other series.
    has_observed_change: bool,
    volatility: VolatilityFactors,
    /// The reference forecast and the [estimation factor](compute_estimation_factor) of each lead.
    lead_states: Vec<(ReferenceForecast, f64)>,
}

impl OriginState {
    /// Returns `None` if `target` has no history at `origin`. `list_leads` maps the history's
    /// shortfall to the leads.
    pub(super) fn new(
        target: &TargetSeries<'_>,
        origin: Period,
        list_leads: impl FnOnce(usize) -> Vec<Lead>,
    ) -> Option<Self> {
        let window = target.get_window(origin)?;
        let history = ReferenceHistory::new(window.values(), target.study.season);
        let leads = list_leads(window.get_shortfall()).into_iter();
        let build_lead_state = |lead: Lead| {
            (history.forecast_lead(lead), compute_estimation_factor(lead, window.values().len()))
        };
        let is_count =
            target.study.target != Target::Average && is_intermittent_count(window.raw_values());
        let mut value_pairs = window.raw_values().array_windows();
        Some(Self {
            support: Support { lower_bound: target.get_lower_bound(origin), is_count },
            has_observed_change: value_pairs.any(|[first, second]| !(second - first).is_nan()),
            volatility: VolatilityFactors::new(history.relative_volatility),
            lead_states: leads.map(build_lead_state).collect(),
        })
    }

    pub(super) fn build_scale(
        &self,
        lead_index: usize,
        prediction: f64,
        quantile_offsets: Option<Quantiles>,
    ) -> NominalScale {
        let (reference, estimation_factor) = self.lead_states[lead_index];
        NominalScale::new(
            prediction,
            quantile_offsets,
            reference,
            self.volatility,
            estimation_factor,
        )
    }
}

/// The backtest of one series.
pub(super) struct SeriesRecord<'a> {
    pub(super) forecasts: &'a SeriesForecasts,
    /// Added to the series' periods, it gives the time axis that all series share.
    pub(super) time_offset: Period,
    /// By origin index.
    pub(super) states: Vec<Option<OriginState>>,
    /// In order of publication.
    actuals: Vec<PublishedActual>,
}

/// The errors of one model on one series, in the order in which they were published.
pub(super) struct TrackedErrors {
    /// Each forecast's nominal scale and its [ratio](ScaleTracker::get_ratio), by origin index and
    /// then horizon index; `None` if there is no forecast.
    pub(super) scales: Vec<Option<(NominalScale, f64)>>,
    /// The tracker after the last error.
    pub(super) tracker: ScaleTracker,
}

/// The score of one forecast.
pub(super) struct PublishedScore {
    /// The publication of the actual, on the time axis that all series share.
    pub(super) time: Period,
    pub(super) horizon_index: usize,
    pub(super) score: f64,
    /// The series' factor on the nominal scale, by which the error was divided.
    pub(super) ratio: f64,
}

impl<'a> SeriesRecord<'a> {
    pub(super) fn new(
        study: &Study,
        target: &TargetSeries<'_>,
        forecasts: &'a SeriesForecasts,
        time_offset: Period,
    ) -> Self {
        let list_leads = |shortfall| study.target.list_leads(&study.horizons, shortfall);
        let origins = &forecasts.origins;
        let states = origins.iter().map(|&it| OriginState::new(target, it, list_leads)).collect();
        let actuals = list_published_actuals(target, origins, &study.horizons);
        Self { forecasts, time_offset, states, actuals }
    }

    /// Replays the forecasts of the model at `model_index`, and passes each poolable score that is
    /// published by `end` to `visit_score`. `positions` has one element for each horizon.
    pub(super) fn track_errors(
        &self,
        model_index: usize,
        positions: &[GridPosition],
        mut tracker: ScaleTracker,
        end: Period,
        mut visit_score: impl FnMut(PublishedScore),
    ) -> TrackedErrors {
        let (forecasts, horizon_count) = (self.forecasts, positions.len());
        let mut scales = Vec::<Option<(NominalScale, f64)>>::new();
        scales.reserve_exact(self.states.len() * horizon_count);
        let mut actuals = self.actuals.iter().peekable();
        let origins = forecasts.origins.iter().copied().take_while(|&origin| origin <= end);
        for (origin_index, origin) in origins.chain([end]).enumerate() {
            for actual in actuals.peeking_take_while(|actual| actual.publication <= origin) {
                let PublishedActual { horizon_index, .. } = *actual;
                let cell_index = actual.origin_index * horizon_count + horizon_index;
                let Some((scale, ratio)) = scales[cell_index] else { continue };
                let score = scale.standardise(actual.value) / ratio;
                if score.is_finite() {
                    tracker.add_score(horizon_index, score, ratio);
                    let time = actual.publication + self.time_offset;
                    let state = self.states[actual.origin_index].as_ref();
                    if state.is_some_and(|state| state.has_observed_change) {
                        visit_score(PublishedScore { time, horizon_index, score, ratio });
                    }
                }
            }
            tracker.set_time(origin.saturating_add(self.time_offset));
            let Some(state) = self.states.get(origin_index) else { break };
            scales.extend(positions.iter().enumerate().map(|(horizon_index, &position)| {
                let prediction = forecasts.get_prediction(model_index, origin_index, horizon_index);
                let state = state.as_ref().filter(|_| prediction.is_finite())?;
                let offsets =
                    forecasts.get_quantile_offsets(model_index, origin_index, horizon_index);
                let scale = state.build_scale(horizon_index, prediction, offsets);
                Some((scale, tracker.get_ratio(position)))
            }));
        }
        TrackedErrors { scales, tracker }
    }
}
