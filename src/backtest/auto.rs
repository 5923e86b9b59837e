//! Computes the forecasts of `auto` from the stored fits of its members.

use itertools::{Itertools, izip};

use super::target::TargetSeries;
use crate::data::Period;
use crate::models::Quantiles;
use crate::numerics::statistics::intermittency::is_intermittent_count;
use crate::store::{FitOutcome, ForecastStatus, decode_spread};
use crate::study::{AutoEnsemble, FitScope};

/// Combines the members of one `auto` model for one series.
pub(super) struct AutoCombiner<'a> {
    ensemble: &'a AutoEnsemble,
    target: &'a TargetSeries<'a>,
    series_index: usize,
    /// The model index of each member.
    model_indices: Vec<usize>,
}

/// One member's forecast at one origin and horizon.
struct MemberForecast<'a> {
    model_index: usize,
    weight: f64,
    outcome: &'a FitOutcome<'a>,
    /// The index of the horizon in `outcome`.
    lead_index: usize,
    /// The horizon's share of the fit's CPU time.
    seconds: f64,
}

impl<'a> AutoCombiner<'a> {
    pub(super) fn new(
        ensemble: &'a AutoEnsemble,
        target: &'a TargetSeries<'a>,
        series_index: usize,
    ) -> Self {
        let members = ensemble.members.iter();
        let model_indices = members.map(|it| target.study.find_member_index(it)).collect();
        Self { ensemble, target, series_index, model_indices }
    }

    /// Computes one outcome for each origin and horizon. `list_outcomes` maps a model index and an
    /// origin index to the horizon count and outcome of each of the model's tasks.
    pub(super) fn combine_members<'o>(
        &self,
        list_outcomes: impl Fn(usize, usize) -> Vec<(usize, FitOutcome<'o>)>,
    ) -> Vec<FitOutcome<'static>> {
        let mut combined = Vec::new();
        for (origin_index, &origin) in self.target.origins.iter().enumerate() {
            let window = self.target.get_window(origin);
            let is_intermittent = window.is_some_and(|it| is_intermittent_count(it.raw_values()));
            let outcomes = self.model_indices.iter().map(|&it| list_outcomes(it, origin_index));
            let outcomes = outcomes.collect_vec();
            let mut by_horizon = self.target.study.horizons.iter().map(|_| vec![]).collect_vec();
            for (member, &model_index, tasks) in
                izip!(&self.ensemble.members, &self.model_indices, &outcomes)
            {
                if !self.is_eligible(model_index, origin_index) {
                    continue;
                }
                let weight =
                    if is_intermittent { member.intermittent_weight } else { member.weight };
                let forecasts = tasks.iter().flat_map(|(horizon_count, outcome)| {
                    let seconds = outcome.seconds / *horizon_count as f64;
                    (0..*horizon_count).map(move |lead_index| MemberForecast {
                        model_index,
                        weight,
                        outcome,
                        lead_index,
                        seconds,
                    })
                });
                by_horizon.iter_mut().zip(forecasts).for_each(|(list, it)| list.push(it));
            }
            let combine_horizon = |members| self.combine_cell(members, origin, is_intermittent);
            combined.extend(by_horizon.into_iter().map(combine_horizon));
        }
        combined
    }

    /// Whether the member at `model_index` is local, or was fitted to enough series.
    fn is_eligible(&self, model_index: usize, origin_index: usize) -> bool {
        let (study, origins) = (self.target.study, &self.target.origins);
        let forecaster = study.get_model(model_index).get_forecaster();
        forecaster.filter(|it| it.scope == FitScope::Global).is_none_or(|it| {
            let origin = study.find_fit_origin(it.refit, self.series_index, origins, origin_index);
            study.is_pool_populated(self.series_index, origin)
        })
    }

    /// Averages those of `members` that have a forecast from `origin`. `members` must not be empty.
    fn combine_cell(
        &self,
        mut members: Vec<MemberForecast<'_>>,
        origin: Period,
        is_intermittent: bool,
    ) -> FitOutcome<'static> {
        let study = self.target.study;
        if members.iter().any(|it| it.outcome.status == ForecastStatus::Missing) {
            return FitOutcome::without_predictions(ForecastStatus::Missing, String::new());
        }
        // The other members have their own rows, which hold their CPU time.
        let auxiliary = members.iter().filter(|it| it.model_index >= study.models.len());
        let seconds = auxiliary.map(|it| it.seconds).sum();
        let fallback = &members[members.len() - 1];
        let (fallback_index, fallback_outcome) = (fallback.model_index, fallback.outcome);
        members.retain(|it| it.outcome.status == ForecastStatus::Ok);
        if members.iter().any(|it| it.weight > 0.0) {
            members.retain(|it| it.weight > 0.0);
        } else {
            members.retain(|it| it.model_index == fallback_index);
            members.iter_mut().for_each(|it| it.weight = 1.0);
        }
        if members.is_empty() {
            let reason = fallback_outcome.detail.to_string();
            return FitOutcome::without_predictions(fallback_outcome.status, reason);
        }
        let lower_bound = self.target.get_lower_bound(origin);
        let get_prediction =
            |it: &MemberForecast<'_>| it.outcome.predictions[it.lead_index].max(lower_bound);
        let offsets = average_quantile_offsets(&members).into_iter().flatten();
        if self.ensemble.trims_extremes && !is_intermittent && members.len() > 2 {
            members.sort_by(|a, b| get_prediction(a).total_cmp(&get_prediction(b)));
            members.pop();
            members.remove(0);
        }
        let total_weight: f64 = members.iter().map(|it| it.weight).sum();
        // Summing deviations keeps the result exact if all members agree.
        let base = get_prediction(&members[0]);
        let terms = members.iter().map(|it| it.weight / total_weight * (get_prediction(it) - base));
        let prediction = base + terms.sum::<f64>();
        let terms = members.iter().format_with(" + ", |member, write| {
            let spec = study.get_model(member.model_index);
            let is_pooled = spec.get_forecaster().is_some_and(|it| it.scope == FitScope::Global);
            let scope = if is_pooled { "pooled " } else { "" };
            write(&format_args!("{:.2} {scope}{}", member.weight / total_weight, spec.kind))
        });
        let detail = format!("{}{terms}", if is_intermittent { "intermittent: " } else { "" });
        FitOutcome {
            predictions: vec![prediction].into(),
            spreads: offsets.map(|offset| offset as f32).collect(),
            seconds,
            parameter_count: members.iter().map(|it| it.outcome.parameter_count).sum(),
            ..FitOutcome::without_predictions(ForecastStatus::Ok, detail)
        }
    }
}

/// Computes the weighted mean of the offsets of those `members` that have a distribution.
fn average_quantile_offsets(members: &[MemberForecast<'_>]) -> Option<Quantiles> {
    let (mut sums, mut total_weight) = (Quantiles::default(), 0.0);
    for member in members {
        if let Some(offsets) = decode_spread(member.outcome.get_spread(member.lead_index)) {
            sums.iter_mut().zip(offsets).for_each(|(sum, it)| *sum += member.weight * it);
            total_weight += member.weight;
        }
    }
    (total_weight > 0.0).then(|| sums.map(|sum| sum / total_weight))
}
