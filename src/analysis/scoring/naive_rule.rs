//! The naive rule that a forecaster would have chosen for each series before the first origin.
//!
//! On white noise the mean has a 29% smaller error than the last value with no skill at all.
//! Comparing a model with the rule that suits each series removes that advantage.

use itertools::Itertools;
use rayon::prelude::*;

use super::aggregates::ScoreAggregates;
use super::series::ScoredSeries;
use crate::Result;
use crate::analysis::design::AnalysisDesign;
use crate::analysis::metric::ScoredForecast;
use crate::backtest::{TargetSeries, build_model};
use crate::data::{ColumnIndex, Lead, Period};
use crate::models::{Anchor, Catalogue, Family, Model};
use crate::study::Loss;

/// These rules are candidates even if the study does not run them.
const STANDARD_RULES: [&str; 5] =
    [FALLBACK_RULE, "drift", "rolling_mean", "seasonal_naive", "mean"];
/// At an origin where a candidate has no forecast, it is given the loss of this rule.
const FALLBACK_RULE: &str = "naive";
/// The maximum number of origins in the first training window at which the rules are compared.
const MAX_ORIGIN_COUNT: usize = 250;
/// Rules whose losses are within this ratio are tied, and the first of them is chosen.
const TIE_RATIO: f64 = 1.02;

struct CandidateRule<'a> {
    name: &'a str,
    /// The index in `AnalysisDesign::models`, if the study ranks the rule.
    model_index: Option<usize>,
    model: Box<dyn Model>,
}

/// The rule that was chosen for one sampled series.
pub(crate) struct ChosenRule<'a> {
    /// The index in `ScoreAggregates::series`.
    pub(crate) scored_index: usize,
    pub(crate) name: &'a str,
    pub(crate) model_index: Option<usize>,
    /// Its loss at each slot of the series' timeline.
    pub(crate) losses: Vec<f64>,
}

/// Chooses, for each sampled series, the rule with the least loss in its first training window.
pub(crate) fn choose_rules<'a>(
    aggregates: &ScoreAggregates<'a>,
    columns: &ColumnIndex<'_>,
) -> Result<Vec<ChosenRule<'a>>> {
    let (design, candidates) = (&aggregates.design, build_candidates(&aggregates.design)?);
    let choose_rule = |&scored_index: &usize| {
        let series = &aggregates.series[scored_index];
        let target = TargetSeries::new(design.study, aggregates.get_spec(series), columns)?;
        Ok(find_best_candidate(design, &candidates, &target).map(|rule| {
            let losses = match rule.model_index {
                Some(index) => series.list_losses(index),
                None => compute_losses(design, rule.model.as_ref(), &target, series),
            };
            ChosenRule { scored_index, name: rule.name, model_index: rule.model_index, losses }
        }))
    };
    let sampled = aggregates.sampled_indices.par_iter();
    sampled.map(choose_rule).filter_map(Result::transpose).collect()
}

/// The ranked naive model with the least total loss as every series' rule, if that loss is lower
/// than the loss of `rules`.
pub(crate) fn find_better_uniform_rule<'a>(
    aggregates: &ScoreAggregates<'a>,
    rules: &[ChosenRule<'_>],
) -> Option<Vec<ChosenRule<'a>>> {
    let design = &aggregates.design;
    let naive_models = design.iter_ranked().filter(|(_, model)| model.family == Family::Naive);
    let uniform_rules = naive_models.map(|(model_index, model)| {
        let replace_rule = |&ChosenRule { scored_index, .. }| ChosenRule {
            scored_index,
            name: model.name,
            model_index: Some(model_index),
            losses: aggregates.series[scored_index].list_losses(model_index),
        };
        rules.iter().map(replace_rule).collect_vec()
    });
    let sum_losses = |rules: &[ChosenRule<'_>]| rules.iter().flat_map(|it| &it.losses).sum::<f64>();
    let best_uniform = uniform_rules.min_by(|a, b| sum_losses(a).total_cmp(&sum_losses(b)));
    best_uniform.filter(|uniform| sum_losses(uniform) < sum_losses(rules))
}

fn build_candidates<'a>(design: &AnalysisDesign<'a>) -> Result<Vec<CandidateRule<'a>>> {
    let (catalogue, context) = (Catalogue::default(), design.study.build_context());
    let mut candidates = Vec::new();
    for (index, group) in design.iter_ranked() {
        let spec = &design.study.models[group.seed_indices[0]];
        if let Ok(kind) = catalogue.get_kind(&spec.kind)
            && kind.family == Family::Naive
            && spec.get_forecaster().is_some_and(|it| it.anchor == Anchor::None)
        {
            let model = build_model(&catalogue, design.study, spec)?;
            candidates.push(CandidateRule { name: group.name, model_index: Some(index), model });
        }
    }
    for name in STANDARD_RULES {
        if candidates.iter().all(|candidate| candidate.name != name) {
            let kind = catalogue.get_kind(name)?;
            let model = kind.build(&kind.get_defaults(&context)?, &context)?;
            candidates.push(CandidateRule { name, model_index: None, model });
        }
    }
    Ok(candidates)
}

fn find_best_candidate<'c, 'a>(
    design: &AnalysisDesign<'_>,
    candidates: &'c [CandidateRule<'a>],
    target: &TargetSeries<'_>,
) -> Option<&'c CandidateRule<'a>> {
    let (window, leads) = (target.get_window(*target.origins.first()?)?, target.list_leads(0));
    let length = window.values().len();
    // Forecasts for periods after the window have no actual, and add no loss.
    let padded = [window.raw_values(), &vec![f64::NAN; Lead::reach(&leads)]].concat();
    let first_length = length.div_ceil(2).max(length.saturating_sub(MAX_ORIGIN_COUNT));
    // An origin in a gap would be given a value that was filled from later ones.
    let lengths = (first_length.max(1)..length).filter(|length| !padded[length - 1].is_nan());
    let cases = lengths.map(|length| {
        Some((
            window.truncate_to(window.start() + length as Period - 1)?,
            Lead::read_off(&leads, &padded[length..]),
        ))
    });
    let cases = cases.flatten().collect_vec();
    let list_losses = |candidate: &CandidateRule<'_>| {
        let losses = cases.iter().map(|(window, actuals)| {
            let forecasts = target.fit_and_forecast(candidate.model.as_ref(), window).ok()?;
            let errors = forecasts.iter().zip(actuals).map(|(forecast, actual)| actual - forecast);
            let errors = errors.filter(|error| !error.is_nan());
            Some(errors.map(|error| design.loss.compute_loss(error)).sum::<f64>())
        });
        losses.collect_vec()
    };
    let losses = candidates.iter().map(list_losses).collect_vec();
    let fallback_losses = &losses[candidates.iter().position(|it| it.name == FALLBACK_RULE)?];
    let totals = candidates.iter().zip(&losses).filter_map(|(candidate, losses)| {
        let total = losses.iter().zip(fallback_losses).map(|(own, &fallback)| own.or(fallback));
        let has_forecast = losses.iter().any(Option::is_some);
        Some((total.sum::<Option<f64>>().filter(|_| has_forecast)?, candidate))
    });
    // A rule that the study does not rank has no distribution.
    let totals = totals.filter(|(_, it)| design.loss != Loss::Crps || it.model_index.is_some());
    let totals = totals.collect_vec();
    let min_loss = totals.iter().map(|(total, _)| *total).fold(f64::INFINITY, f64::min);
    totals.into_iter().find(|(total, _)| *total <= TIE_RATIO * min_loss).map(|(_, it)| it)
}

/// Computes the loss of a rule that the study does not rank, at each slot of `series`. Where the rule has
/// no forecast, the benchmark's loss is used.
fn compute_losses(
    design: &AnalysisDesign<'_>,
    model: &dyn Model,
    target: &TargetSeries<'_>,
    series: &ScoredSeries,
) -> Vec<f64> {
    let mut losses = series.list_losses(design.benchmark_index);
    let scales =
        [target.compute_scale(), target.compute_rms_scale()].map(|it| it.unwrap_or(f64::NAN));
    let slots = series.list_slots().iter().zip(&mut losses).chunk_by(|(slot, _)| slot.0);
    for (origin, cells) in &slots {
        let Some(window) = target.get_window(origin) else { continue };
        let Ok(forecasts) = target.fit_and_forecast(model, &window) else {
            continue;
        };
        for (&(_, horizon_index), loss) in cells {
            let actual = target.get_actual(origin, design.study.horizons[horizon_index]);
            *loss = design.metric.compute_loss(ScoredForecast::new(
                forecasts[horizon_index],
                actual,
                scales,
            ));
        }
    }
    losses
}
