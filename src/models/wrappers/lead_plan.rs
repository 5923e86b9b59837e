//! Selects the leads of a model that is fitted on one transform and scored on another.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::data::{Frequency, Lead, LevelHistory, Transform};

/// The leads that the inner model forecasts, and how they form a path of consecutive steps.
///
/// A direct model pays for each lead, so it is asked only for the steps on which the scored leads
/// depend.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct LeadPlan {
    /// Ascending. Each is one step, or the sum of all steps up to its last.
    pub(super) leads: Vec<Lead>,
    is_cumulative: bool,
    /// Whether each scored lead is an increasing function of the inner lead with the same index.
    pub(super) is_marginal: bool,
}

impl LeadPlan {
    /// Plans a fit on `fit_transform` that forecasts `scored_leads` of `levels`. Without
    /// `allows_sums`, every lead is a single step.
    pub(super) fn new(
        fit_transform: &Transform,
        levels: LevelHistory<'_>,
        scored_leads: &[Lead],
        frequency: Frequency,
        allows_sums: bool,
    ) -> Self {
        let all_steps = Self::from_all_steps(scored_leads);
        let Some(lags) = levels.transform.list_lags(frequency) else { return all_steps };
        // The difference of two separately fitted sums is noisier than a fit to one step.
        let is_cumulative =
            allows_sums && fit_transform.is_first_difference(frequency) && !lags.contains(&1);
        if !is_cumulative && !fit_transform.is_pointwise() {
            return all_steps;
        }
        let list_level_steps = |lead: &Lead| {
            let scored_steps = match levels.is_differenced {
                true => vec![lead.first_step - 1, lead.last_step],
                false => (lead.first_step..=lead.last_step).collect(),
            };
            let pairs = scored_steps.into_iter().cartesian_product(&lags);
            pairs
                .map(|(step, &lag)| step.saturating_sub(lag))
                .filter(|&step| step > 0)
                .collect_vec()
        };
        let (mut steps, mut is_marginal) = (BTreeSet::new(), true);
        for level_steps in scored_leads.iter().map(list_level_steps) {
            is_marginal &= level_steps.len() == 1;
            steps.extend(level_steps);
        }
        let build_lead = |last_step| match is_cumulative {
            true => Lead { first_step: 1, last_step, is_averaged: false },
            false => Lead::from_step(last_step),
        };
        is_marginal &= steps.len() == scored_leads.len();
        Self { leads: steps.into_iter().map(build_lead).collect(), is_cumulative, is_marginal }
    }

    /// The plan that suits every pair of transforms.
    pub(super) fn from_all_steps(scored_leads: &[Lead]) -> Self {
        let leads = (1..=Lead::reach(scored_leads)).map(Lead::from_step).collect();
        Self { leads, is_cumulative: false, is_marginal: false }
    }

    /// Overwrites `path` with a value for every step, which reproduces `lead_values`. The steps
    /// between two leads get finite values, on which no scored lead depends.
    pub(super) fn expand_path(&self, lead_values: &[f64], path: &mut Vec<f64>) {
        path.clear();
        let mut previous_sum = 0.0;
        for (lead, &value) in self.leads.iter().zip(lead_values) {
            let step_count = (lead.last_step - path.len()) as f64;
            let step_value =
                if self.is_cumulative { (value - previous_sum) / step_count } else { value };
            path.resize(lead.last_step, step_value);
            previous_sum = value;
        }
    }
}
