//! `cumulative_loss.csv`: each model's loss and its gain on the benchmark, by target date.

use serde::Serialize;

use super::writer::Applicable;
use crate::analysis::inference::loss_sample::MIN_ORIGIN_COUNT;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::totals::add_elementwise;
use crate::data::Period;
use crate::models::Family;

#[derive(Serialize)]
pub(crate) struct CumulativeLossRow<'a> {
    target: String,
    model: &'a str,
    family: Family,
    loss: f64,
    cumulative_loss: f64,
    cumulative_gain: f64,
}

pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
) -> Applicable<Vec<CumulativeLossRow<'a>>> {
    let (design, study) = (&aggregates.design, aggregates.design.study);
    if aggregates.panel.max_origin_count < MIN_ORIGIN_COUNT {
        return Err("there are too few origins".into());
    }
    let timeline = aggregates.panel.by_origin.map_values(|_, point| point.own);
    let by_target = timeline
        .sum_by_date(|(origin, horizon_index)| origin + study.horizons[horizon_index] as Period);
    let benchmark_loss: f64 =
        by_target.iter_rows().map(|(_, losses)| losses[design.benchmark_index]).sum();
    let (mut totals, mut rows) = (Vec::new(), Vec::new());
    for (target, losses) in by_target.iter_rows() {
        add_elementwise(&mut totals, losses);
        rows.extend(design.iter_ranked().map(|(index, model)| CumulativeLossRow {
            target: study.frequency.format_start(target),
            model: model.name,
            family: model.family,
            loss: losses[index],
            cumulative_loss: totals[index],
            cumulative_gain: (totals[design.benchmark_index] - totals[index]) / benchmark_loss,
        }));
    }
    Ok(rows)
}
