//! The study whose only origin is the end of the data.

use itertools::Itertools;
use rayon::prelude::*;

use crate::Result;
use crate::backtest::TargetSeries;
use crate::data::{ColumnIndex, PeriodSpan};
use crate::study::{FitScope, ModelSpec, OriginRule, RefitSchedule, Study};

/// Builds a study that fits each of `models` once, at the latest origin.
///
/// Its horizons count steps from each series' last observation. They reach `longest_horizon` past
/// the origin of the series whose publication is latest.
pub(super) fn build_latest_study(
    study: &Study,
    columns: &ColumnIndex<'_>,
    models: &[&ModelSpec],
    series_indices: &[usize],
    longest_horizon: usize,
) -> Result<Study> {
    let members = models.iter().flat_map(|model| study.expand_auto(model));
    let auxiliary_models = members.filter(|member| models.iter().all(|it| it.name != member.name));
    // `Study::models` must list the fitted models first.
    let models = models.iter().sorted_by_key(|model| model.get_auto_ensemble().is_some());
    let mut latest = Study {
        auxiliary_models: auxiliary_models.unique_by(|model| &model.name).cloned().collect(),
        models: models.copied().cloned().collect(),
        origins: OriginRule {
            span: PeriodSpan::default(),
            last: Some(1),
            split: None,
            latest: true,
            ..study.origins
        },
        sample: PeriodSpan { to: None, ..study.sample },
        ..study.clone()
    };
    let measure_shortfall = |spec| {
        let target = TargetSeries::new(&latest, spec, columns)?;
        Ok(target.get_latest_window().map(|window| window.get_shortfall()))
    };
    // All series are measured, so that `series_indices` does not change any model's leads.
    let shortfalls: Vec<_> =
        study.series.par_iter().map(measure_shortfall).collect::<Result<_>>()?;
    let (min_shortfall, max_shortfall) =
        shortfalls.into_iter().flatten().minmax().into_option().unwrap_or_default();
    let steps = (1..=(max_shortfall + longest_horizon).max(1)).collect_vec();
    let models = latest.models.iter_mut().chain(&mut latest.auxiliary_models);
    for forecaster in models.filter_map(ModelSpec::get_forecaster_mut) {
        if forecaster.refit != RefitSchedule::Shared {
            forecaster.refit = RefitSchedule::Every(1);
        }
        for predictor in &mut forecaster.predictors {
            let is_known = |step: &usize| {
                let index = find_horizon_index(study, step.saturating_sub(min_shortfall));
                predictor.known.contains(&study.horizons[index])
            };
            predictor.known = steps.iter().copied().filter(is_known).collect();
        }
    }
    if latest.get_widest_scope() == FitScope::Local {
        latest.series = series_indices.iter().map(|&index| study.series[index].clone()).collect();
    }
    Ok(Study { horizons: steps, ..latest })
}

/// Returns the index of the backtested horizon that represents `horizon`: the next one at or above
/// it, or else the longest.
pub(super) fn find_horizon_index(study: &Study, horizon: usize) -> usize {
    study.horizons.partition_point(|&other| other < horizon).min(study.horizons.len() - 1)
}
