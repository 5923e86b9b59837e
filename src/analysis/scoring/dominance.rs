//! Finds series that alone decide whether a model is ahead of the benchmark.

use serde::Serialize;

use super::accuracy::LossSums;
use super::aggregates::ScoreAggregates;

/// With fewer series, one of them always has at least half of the loss.
const MIN_SERIES_COUNT: usize = 3;

/// A series with over half of the loss of some ranked models, each of which is on the other side
/// of the benchmark without it.
#[derive(Clone, Debug, Serialize)]
pub struct DominantSeries {
    /// The series id.
    pub series: String,
    /// Each such model, with its improvement on the benchmark over the other series.
    pub improvements: Vec<(String, f64)>,
}

pub(crate) fn find_dominant_series(aggregates: &ScoreAggregates<'_>) -> Vec<DominantSeries> {
    let mut dominant: Vec<DominantSeries> = Vec::new();
    for (model_index, model) in aggregates.design.iter_ranked() {
        let Some((id, improvement)) = find_for_model(aggregates, model_index) else { continue };
        let entry = (model.name.to_owned(), improvement);
        match dominant.iter_mut().find(|it| it.series == id) {
            Some(known) => known.improvements.push(entry),
            None => dominant.push(DominantSeries { series: id.into(), improvements: vec![entry] }),
        }
    }
    dominant
}

/// Returns the id of the model's dominant series, and the model's improvement without it.
fn find_for_model<'a>(
    aggregates: &ScoreAggregates<'a>,
    model_index: usize,
) -> Option<(&'a str, f64)> {
    if aggregates.series.len() < MIN_SERIES_COUNT {
        return None;
    }
    let (metric, total) = (aggregates.design.metric, aggregates.sum_losses(model_index));
    let half_loss = total.own.get_loss(metric) / 2.0;
    let dominant = aggregates
        .series
        .iter()
        .find(|series| series.sum_over_horizons(model_index).own.get_loss(metric) > half_loss)?;
    let others = aggregates.series.iter().filter(|series| series.index != dominant.index);
    let other_sums: LossSums = others.map(|series| series.sum_over_horizons(model_index)).sum();
    let improvement = other_sums.compute_skill(metric);
    let changes_sign = improvement * total.compute_skill(metric) < 0.0;
    changes_sign.then(|| (&*aggregates.get_spec(dominant).id, improvement))
}
