//! `regimes.csv`: accuracy inside and outside the study's regime, such as recessions.

use itertools::iproduct;
use serde::Serialize;

use super::writer::Applicable;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::totals::is_inside_regime;
use crate::models::Family;

/// A regime with fewer target dates is a single episode, whatever the number of series.
const MIN_PERIOD_COUNT: usize = 6;

#[derive(Serialize)]
pub(crate) struct RegimeRow<'a> {
    regime: &'a str,
    model: &'a str,
    family: Family,
    periods: usize,
    forecasts: u64,
    status: &'static str,
    pub(crate) score: Option<f64>,
    pub(crate) vs_benchmark: Option<f64>,
    win_rate: Option<f64>,
}

pub(crate) fn build_rows<'a>(aggregates: &ScoreAggregates<'a>) -> Applicable<Vec<RegimeRow<'a>>> {
    let (design, targets) = (&aggregates.design, &aggregates.target_periods);
    let regimes = design.study.regimes.as_ref().ok_or("the study names no regimes")?;
    let inside_count = targets.iter().filter(|&&it| is_inside_regime(design.study, it)).count();
    let period_counts =
        [(&regimes.inside, inside_count), (&regimes.outside, targets.len() - inside_count)];
    let cases = iproduct!(period_counts, &design.models).zip(&aggregates.totals.regime_sums);
    let ranked_cases = cases.filter(|((_, model), _)| model.is_ranked);
    let rows = ranked_cases.map(|(((regime, periods), model), sums)| {
        let estimate = (periods >= MIN_PERIOD_COUNT).then_some(sums);
        RegimeRow {
            regime,
            model: model.name,
            family: model.family,
            periods,
            forecasts: sums.count as u64,
            status: estimate.map_or("not estimable", |_| "estimated"),
            score: estimate.map(|sums| sums.compute_score(design.metric)),
            vs_benchmark: estimate.map(|sums| sums.compute_skill(design.metric)),
            win_rate: estimate.map(|sums| sums.compute_win_rate()),
        }
    });
    Ok(rows.collect())
}
