//! `counts.csv` and `failures.csv`: the scoring status of every planned forecast.

use serde::Serialize;

use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::status::{ScoringStatus, StatusCounts};

#[derive(Serialize)]
pub(crate) struct CountsRow<'a> {
    model: &'a str,
    #[serde(flatten)]
    pub(crate) counts: StatusCounts,
}

#[derive(Serialize)]
pub(crate) struct FailureRow<'a> {
    pub(crate) model: &'a str,
    pub(crate) status: ScoringStatus,
    pub(crate) detail: Option<String>,
    pub(crate) forecasts: usize,
}

pub(crate) fn build_rows<'a>(aggregates: &ScoreAggregates<'a>) -> Vec<CountsRow<'a>> {
    let models = aggregates.design.study.models.iter().zip(&aggregates.totals.status_counts);
    models.map(|(spec, &counts)| CountsRow { model: &spec.name, counts }).collect()
}

pub(crate) fn build_failure_rows<'a>(aggregates: &ScoreAggregates<'a>) -> Vec<FailureRow<'a>> {
    let failures = aggregates.totals.failure_counts.iter();
    let rows = failures.map(|((seed_index, status, detail), &forecasts)| FailureRow {
        model: &aggregates.design.study.models[*seed_index].name,
        status: *status,
        detail: (!detail.is_empty()).then(|| detail.clone()),
        forecasts,
    });
    rows.collect()
}
