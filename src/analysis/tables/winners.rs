//! `winners.csv` and `family_shares.csv`: the model with the least loss on each series and horizon.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::models::Family;

/// The `kind` of the rows that count every series.
pub(crate) const ALL_SERIES_KIND: &str = "all";

#[derive(Clone, Serialize)]
pub(crate) struct WinnerRow<'a> {
    pub(crate) series: &'a str,
    horizon: usize,
    model: &'a str,
    family: Family,
    improvement: f64,
    #[serde(skip)]
    is_level_like: bool,
}

#[derive(Serialize)]
pub(crate) struct FamilyShareRow {
    pub(crate) kind: &'static str,
    family: Family,
    models: usize,
    pub(crate) wins: usize,
    share: f64,
}

pub(crate) fn build_rows<'a>(
    aggregates: &ScoreAggregates<'a>,
) -> (Vec<WinnerRow<'a>>, Vec<FamilyShareRow>) {
    let design = &aggregates.design;
    let cases = iproduct!(&aggregates.series, design.study.horizons.iter().enumerate());
    let rows = cases.filter_map(|(series, (horizon_index, &horizon))| {
        let model_index = series.find_winner(design, horizon_index)?;
        let (spec, sums) =
            (aggregates.get_spec(series), series.get_sums(model_index, horizon_index));
        Some(WinnerRow {
            series: &spec.id,
            horizon,
            model: design.models[model_index].name,
            family: design.models[model_index].family,
            improvement: sums.compute_improvement(design.loss),
            is_level_like: spec.transform.is_level_like(),
        })
    });
    let rows = rows.collect_vec();

    let families = design.iter_ranked().map(|(_, model)| model.family).sorted().dedup_with_count();
    let kinds = [(ALL_SERIES_KIND, None), ("level-like", Some(true)), ("growth-rate", Some(false))];
    let cases = iproduct!(kinds, families.collect_vec());
    let share_rows = cases.filter_map(|((kind, is_level_like), (models, family))| {
        let winners =
            rows.iter().filter(|row| is_level_like.is_none_or(|it| it == row.is_level_like));
        let wins = winners.clone().filter(|winner| winner.family == family).count();
        let share = wins as f64 / winners.count() as f64;
        share.is_finite().then_some(FamilyShareRow { kind, family, models, wins, share })
    });
    let share_rows = share_rows.collect();
    (rows, share_rows)
}
