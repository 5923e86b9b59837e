//! Formats the leaderboard for a terminal.

use itertools::Itertools;

use super::terminal::{format_count, format_quantity, format_table, sanitise_line};
use crate::Result;
use crate::analysis::{self, DominantSeries, Leaderboard, LeaderboardRow, Options, Verdict};
use crate::backtest::stored_forecasts;
use crate::error::OnFile;
use crate::report::format::{
    format_improvement_range, format_number, format_percent, format_signed_percent,
};
use crate::store::Run;
use crate::store::derived::{DerivedFiles, LEADERBOARD_FILE, Product, StagingDirectory};
use crate::study::Study;

/// Formats the leaderboard of a finished run. The text is cached in the run directory, since
/// scoring a large run takes longer than the rest of a resume.
pub(super) fn format_cached_leaderboard(run: &Run) -> Result<String> {
    let files = DerivedFiles::read(run)?;
    if let Some(cached) = files.read_current_file(Product::Leaderboard, LEADERBOARD_FILE)? {
        return Ok(cached.trim_end().to_owned());
    }
    let staging = StagingDirectory::create(run, Product::Leaderboard)?;
    let board = analysis::summarise_run(run, &stored_forecasts(run)?, &Options::default())?;
    let text = format_leaderboard(&run.study, &board);
    let path = staging.path().join(LEADERBOARD_FILE);
    std::fs::write(&path, format!("{text}\n")).on_file("write", &path)?;
    staging.commit()?;
    Ok(text)
}

pub(super) fn format_leaderboard(study: &Study, board: &Leaderboard) -> String {
    let causes = [
        (board.no_actual_count, "had no actual"),
        (board.no_scale_count, "had no MASE scale, as their series never changed or was rebased"),
    ];
    let causes = causes.iter().filter(|(forecasts, _)| *forecasts > 0);
    let causes = causes
        .map(|(forecasts, reason)| format!("; {} {reason}", format_count(*forecasts)))
        .join("");
    if board.standings.is_empty() {
        return format!(
            "None of the {} could be scored{causes}.",
            format_quantity(board.planned_count, "forecast")
        );
    }
    let (metric, benchmark_header) =
        (board.metric.to_string(), format!("vs. {}", sanitise_line(&board.benchmark)));
    let header = ["", "model", "family", &metric, &benchmark_header, "95% interval", "win rate"];
    let mut lines =
        vec![format_table(&header, 3, board.standings.iter().map(format_row)), String::new()];
    lines.extend(describe_naive_rules(board));
    lines.extend(describe_verdicts(study, board));
    lines.extend(board.dominant_series.iter().map(|it| describe_dominant_series(it, board)));
    lines.push(format!(
        "Scored on {} of {}{causes}. A positive change is a smaller error.",
        format_count(board.scored_count),
        format_quantity(board.planned_count, "forecast")
    ));
    lines.push(format!("{}.", describe_transforms(study)));
    if !study.rescaled_series.is_empty() {
        lines.push(format!(
            "These series change over ten times more in the scored periods than in the first training \
             window, and are scaled by the changes over the scored periods: {}.",
            join_names(&study.rescaled_series)
        ));
    }
    lines.extend(board.standings.iter().flat_map(|standing| format_footnotes(standing, &metric)));
    lines.join("\n")
}

/// `Transform: log_diff`, or each transform with its number of series.
pub(super) fn describe_transforms(study: &Study) -> String {
    match &study.count_transforms()[..] {
        [(transform, _)] => format!("Transform: {transform}"),
        counts => {
            let counts = counts
                .iter()
                .map(|(name, count)| format!("{name} ({} series)", format_count(*count)));
            format!("Transforms: {}", join_names(&counts.collect_vec()))
        }
    }
}

/// Describes the gain over the best naive rule, if that changes the conclusion.
fn describe_naive_rules(board: &Leaderboard) -> Option<String> {
    let rules =
        board.naive_rules.as_ref().filter(|it| it.changes_conclusion && it.rows.len() > 1)?;
    let rule = if rules.most_common_rule_count == rules.series_count {
        format!("The best naive rule, {},", rules.most_common_rule)
    } else if rules.is_most_common_tied {
        "The best naive rule for each series".to_owned()
    } else {
        format!("The best naive rule for each series (most often {})", rules.most_common_rule)
    };
    let rule_gain = describe_improvement(rules.rule_gain, &board.benchmark);
    let Some(best) = &rules.best_model else {
        return Some(format!("{rule} {rule_gain} with no model."));
    };
    let winners = rules.rows.iter().filter(|row| row.verdict == Verdict::Better);
    let interval = format_interval(best.low, best.high)
        .map(|text| format!(" (95% interval of the improvement: {text})"));
    Some(format!(
        "{rule} {rule_gain} with no model.\n{} {}{}.\n{}",
        best.model,
        describe_improvement(best.improvement, "that rule"),
        interval.unwrap_or_default(),
        describe_winners(winners.map(|row| &*row.model).collect(), "the rule"),
    ))
}

fn describe_improvement(improvement: f64, baseline: &str) -> String {
    match improvement < 0.0 {
        true => format!("is {} worse than {baseline}", format_percent(-improvement)),
        false => format!("improves on {baseline} by {}", format_percent(improvement)),
    }
}

fn describe_verdicts(study: &Study, board: &Leaderboard) -> Vec<String> {
    let list_models = |is_listed: fn(&LeaderboardRow) -> bool| {
        board.iter_ranked().filter(|it| is_listed(it)).map(|it| &*it.model).collect_vec()
    };
    let mut lines = Vec::new();
    if !list_models(|it| it.test.p_value.is_some()).is_empty() {
        let winners = list_models(|it| it.test.verdict == Verdict::Better);
        let scope = if study.horizons.len() > 1 { " over all horizons" } else { "" };
        lines.push(describe_winners(winners, &format!("{}{scope}", board.benchmark)));
    }
    for model in board.list_unranked_winners() {
        lines.push(format!(
            "{model} is not ranked, but beats {} on its own cells.",
            board.benchmark
        ));
    }
    let conditional = board.standings.iter().filter(|it| it.uses_known_predictors);
    let conditional = conditional.map(|it| &it.model).collect_vec();
    if !conditional.is_empty() {
        lines.push(format!(
            "The result for {} is conditional on predictors declared `known` for the target period.",
            join_names(&conditional)
        ));
    }
    lines
}

fn describe_dominant_series(dominant: &DominantSeries, board: &Leaderboard) -> String {
    let models = dominant.improvements.iter().map(|(model, _)| model).collect_vec();
    let improvements = dominant
        .improvements
        .iter()
        .map(|(model, improvement)| format!("{} for {model}", format_signed_percent(*improvement)));
    format!(
        "{} makes up over half of the loss of {}. Without it, the improvement on {} is {}.",
        sanitise_line(&dominant.series),
        join_names(&models),
        board.benchmark,
        join_names(&improvements.collect_vec()),
    )
}

fn describe_winners(winners: Vec<&str>, baseline: &str) -> String {
    match winners.len() {
        0 => format!("No model is significantly better than {baseline}."),
        1 => format!("Only {} beats {baseline}.", winners[0]),
        count => format!("{count} models beat {baseline}: {}.", join_names(&winners)),
    }
}

/// The first few of `names`, and the number of the others.
fn join_names(names: &[impl std::fmt::Display]) -> String {
    const MAX_NAME_COUNT: usize = 12;
    let listed = names.iter().take(MAX_NAME_COUNT).join(", ");
    match names.len().saturating_sub(MAX_NAME_COUNT) {
        0 => listed,
        other_count => format!("{listed} and {} more", format_count(other_count)),
    }
}

fn format_interval(low: f64, high: f64) -> Option<String> {
    (low < high).then(|| format_improvement_range([low, high], format_signed_percent))
}

fn format_row(standing: &LeaderboardRow) -> Vec<String> {
    vec![
        standing.rank.map_or("-".into(), |rank| rank.to_string()),
        standing.model.clone(),
        standing.family.to_string(),
        format_number(standing.accuracy.score),
        format_signed_percent(standing.accuracy.vs_benchmark),
        format_interval(standing.vs_benchmark_low, standing.vs_benchmark_high).unwrap_or_default(),
        format_percent(standing.accuracy.win_rate),
    ]
}

fn format_footnotes(
    standing: &LeaderboardRow,
    metric: &str,
) -> impl Iterator<Item = String> + use<> {
    let LeaderboardRow { seeds, best_seed, worst_seed, .. } = *standing;
    let model = sanitise_line(&standing.model);
    let unranked_note = standing.rank.is_none().then(|| {
        let coverage = format_percent(standing.coverage);
        format!(
            "{model} is not ranked: it forecast {coverage} of the cells, and is scored on those."
        )
    });
    let seed_note = (seeds > 1).then(|| {
        let (best, worst) = (format_number(best_seed), format_number(worst_seed));
        format!("{model} has {seeds} seeds, with {metric} from {best} to {worst}.")
    });
    unranked_note.into_iter().chain(seed_note)
}
