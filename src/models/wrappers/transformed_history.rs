//! A history under another transform, and the conversion of its forecasts to the scored units.

use std::borrow::Cow;

use itertools::Itertools;

use super::lead_plan::LeadPlan;
use crate::data::{
    History, Lead, LevelHistory, Period, Series, Transform, TransformState, ValueStatus, fill_gaps,
};
use crate::models::FitError;

/// Returns the levels of `history`, which default to its values.
pub(super) fn get_levels<'a>(history: &History<'a>) -> LevelHistory<'a> {
    static IDENTITY: Transform = Transform::IDENTITY;
    let values = history.values;
    history.levels.unwrap_or(LevelHistory {
        values,
        transform: &IDENTITY,
        is_differenced: false,
        excluded: &[],
    })
}

/// Owns the values that the inner model's [`History`] borrows.
pub(super) struct TransformedHistory<'a> {
    pub(super) original: &'a History<'a>,
    pub(super) transform: Transform,
    /// The levels on which `values` depend.
    levels: Cow<'a, [f64]>,
    /// For the last periods of `original`, with gaps filled.
    values: Vec<f64>,
    statuses: Option<Vec<ValueStatus>>,
}

impl<'a> TransformedHistory<'a> {
    /// Applies `transform` to the levels of `original`. A skip if it is undefined on them.
    pub(super) fn new(original: &'a History<'a>, transform: Transform) -> Result<Self, FitError> {
        let (frequency, last_period) = (original.frequency, original.get_last_period());
        let max_lag = transform.list_lags(frequency).and_then(|lags| lags.last().copied());
        let length = max_lag.map_or(usize::MAX, |lag| original.values.len() + lag);
        let levels = get_levels(original).get_masked_tail(length, last_period);
        let series = Series::new(last_period + 1 - levels.len() as Period, levels.to_vec());
        let create_skip = |period: Period| {
            let date = frequency.format_period(period);
            FitError::Skipped(format!("`fit_transform` `{transform}` is undefined in {date}"))
        };
        let bridged = transform.apply_across_gaps(&series, frequency).map_err(create_skip)?;
        let bridged = bridged.slice_periods(original.start, last_period);
        if bridged.is_empty() || bridged.end() != last_period {
            return Err(create_skip(last_period));
        }
        let list_statuses = |_| {
            let observed = transform.apply(&series, frequency).unwrap_or_default();
            // Without levels, `series` holds the filled values.
            let is_filled = |period: Period| {
                original.levels.is_none()
                    && !original.is_observed((period - original.start) as usize)
            };
            let get_status = |period| match (observed.get_value(period), bridged.get_value(period))
            {
                (_, value) if value.is_nan() => ValueStatus::Interpolated,
                (value, _) if value.is_nan() || is_filled(period) => ValueStatus::Apportioned,
                _ => ValueStatus::Observed,
            };
            (bridged.start()..=last_period).map(get_status).collect()
        };
        let statuses = original.statuses.map(list_statuses);
        let mut values = bridged.values().to_vec();
        fill_gaps(&mut values);
        Ok(Self { original, transform, levels, values, statuses })
    }

    pub(super) fn build_history(&self) -> History<'_> {
        History { statuses: self.statuses.as_deref(), ..self.original.with_values(&self.values) }
    }
}

/// Converts the values of a [`LeadPlan`]'s leads to the values of the scored leads.
pub(super) struct UnitConverter<'a> {
    plan: &'a LeadPlan,
    scored_leads: &'a [Lead],
    fitted_state: TransformState,
    scored_state: TransformState,
    /// A buffer with one value for each step.
    path: Vec<f64>,
}

impl<'a> UnitConverter<'a> {
    pub(super) fn new(
        history: &TransformedHistory<'_>,
        plan: &'a LeadPlan,
        scored_leads: &'a [Lead],
    ) -> Self {
        let (levels, frequency) = (get_levels(history.original), history.original.frequency);
        Self {
            plan,
            scored_leads,
            fitted_state: TransformState::new(&history.transform, frequency, &history.levels),
            scored_state: TransformState::new(
                &levels.get_modelled_transform(),
                frequency,
                levels.values,
            ),
            path: Vec::new(),
        }
    }

    /// Whether the conversion of a mean is the mean of the conversion.
    pub(super) fn is_affine(&self) -> bool {
        self.fitted_state.is_affine() && self.scored_state.is_affine()
    }

    /// Converts one value for each inner lead. A result is not finite if the scored transform is
    /// undefined at its level, and also at 0 if that level is negative.
    pub(super) fn convert_values(&mut self, lead_values: &[f64]) -> Vec<f64> {
        let values = self.convert_with_floor(lead_values, f64::NEG_INFINITY);
        match values.iter().all(|value| value.is_finite()) {
            true => values,
            false => self.convert_with_floor(lead_values, 0.0),
        }
    }

    /// Converts sample paths, and omits those with a result that is not finite.
    pub(super) fn convert_paths(&mut self, paths: &[Vec<f64>]) -> Vec<Vec<f64>> {
        let paths = paths.iter().map(|path| self.convert_values(path));
        paths.filter(|path| path.iter().all(|value| value.is_finite())).collect_vec()
    }

    fn convert_with_floor(&mut self, lead_values: &[f64], min_level: f64) -> Vec<f64> {
        self.plan.expand_path(lead_values, &mut self.path);
        self.fitted_state.invert_path(&mut self.path);
        self.path.iter_mut().for_each(|level| *level = level.clamp(min_level, f64::INFINITY));
        self.scored_state.transform_path(&mut self.path);
        Lead::read_off(self.scored_leads, &self.path)
    }
}
