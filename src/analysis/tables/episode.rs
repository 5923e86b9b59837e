//! `episode.csv`: the leaderboard with and without one span of target dates.

use serde::Serialize;

use super::leaderboard::Leaderboard;
use super::writer::Applicable;
use crate::Result;
use crate::analysis::design::AnalysisDesign;
use crate::analysis::options::Options;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::models::Family;
use crate::store::ForecastReader;

#[derive(Serialize)]
pub(crate) struct EpisodeRow {
    episode: String,
    pub(crate) model: String,
    family: Family,
    pub(crate) forecasts_with: u64,
    pub(crate) rank_with: Option<usize>,
    score_with: f64,
    vs_benchmark_with: f64,
    pub(crate) forecasts_without: u64,
    pub(crate) rank_without: Option<usize>,
    score_without: f64,
    vs_benchmark_without: f64,
}

/// `leaderboard` is that of `design`, which includes the episode unless `options.leave_out` is set.
pub(crate) fn build_rows(
    design: &AnalysisDesign<'_>,
    leaderboard: &Leaderboard,
    forecasts: &ForecastReader,
    options: &Options,
) -> Result<Applicable<Vec<EpisodeRow>>> {
    let (excluded_span, study) = (design.excluded_span, design.study);
    let Some(span) = excluded_span.or(study.episode) else {
        return Ok(Err("the study names none, and none was left out".into()));
    };
    let mut other_design = AnalysisDesign::new(study, options)?;
    other_design.excluded_span = excluded_span.xor(Some(span));
    let other = &Leaderboard::new(&ScoreAggregates::compute(other_design, forecasts)?);
    let (with, without) =
        if excluded_span.is_some() { (other, leaderboard) } else { (leaderboard, other) };
    let episode = span.describe(study.frequency);
    if without.scored_count == with.scored_count {
        return Ok(Err(format!("no scored forecast is for {episode}")));
    } else if without.scored_count == 0 {
        return Ok(Err(format!("every scored forecast is for {episode}")));
    }
    let rows = with.pair_by_model(without).map(|(with, without)| EpisodeRow {
        episode: episode.clone(),
        model: with.model.clone(),
        family: with.family,
        forecasts_with: with.accuracy.forecasts,
        rank_with: with.rank,
        score_with: with.accuracy.score,
        vs_benchmark_with: with.accuracy.vs_benchmark,
        forecasts_without: without.accuracy.forecasts,
        rank_without: without.rank,
        score_without: without.accuracy.score,
        vs_benchmark_without: without.accuracy.vs_benchmark,
    });
    Ok(Ok(rows.collect()))
}
