//! The tables for a document: the leaderboard, and a journal's table of models by horizon.

use itertools::{Itertools, chain};

use super::markup::{Alignment, MarkedText, TextTable};
use crate::analysis::tables::confidence_set::SET_ALPHA;
use crate::analysis::tables::journal::{JournalCell, JournalTable};
use crate::analysis::{Leaderboard, LeaderboardRow};
use crate::report::format::{format_count, format_improvement_range, format_number};

/// A cell has a star for each of these that its q-value does not exceed.
const STAR_LEVELS: [f64; 3] = [0.1, 0.05, 0.01];

pub(crate) fn build_leaderboard_table(leaderboard: &Leaderboard) -> TextTable {
    let (metric, skill_heading) =
        (leaderboard.metric.to_string(), format!("vs. {}", leaderboard.benchmark));
    let columns = [
        ("Rank", Alignment::Right),
        ("Model", Alignment::Left),
        ("Family", Alignment::Left),
        (&metric, Alignment::Right),
        (&skill_heading, Alignment::Right),
        ("95% interval", Alignment::Right),
        ("Win rate", Alignment::Right),
        ("Coverage", Alignment::Right),
    ];
    let build_row = |row| format_leaderboard_row(row).map(MarkedText::from).into();
    TextTable {
        columns: columns.map(|(heading, alignment)| (heading.into(), alignment)).into(),
        rows: leaderboard.standings.iter().map(build_row).collect(),
        note: None,
    }
}

fn keep_if_finite(value: f64, text: String) -> String {
    if value.is_finite() { text } else { String::new() }
}

fn format_leaderboard_row(row: &LeaderboardRow) -> [String; 8] {
    let format_percent =
        |share: f64| keep_if_finite(share, format!("{:.1}%", 100.0 * share).replace('-', "−"));
    let LeaderboardRow { accuracy, vs_benchmark_low: low, vs_benchmark_high: high, .. } = row;
    [
        row.rank.map(|rank| rank.to_string()).unwrap_or_default(),
        row.model.clone(),
        row.family.to_string(),
        keep_if_finite(accuracy.score, format!("{:.3}", accuracy.score)),
        format_percent(accuracy.vs_benchmark),
        keep_if_finite(low + high, format_improvement_range([*low, *high], format_percent)),
        format_percent(accuracy.win_rate),
        format_percent(row.coverage),
    ]
}

/// Builds the table of relative errors. Its first row is the benchmark's.
pub(crate) fn build_journal_table(journal: &JournalTable<'_>) -> TextTable {
    // Left alignment keeps the decimal points in line, whatever the number of marks.
    let headings = journal.horizons.iter().map(|horizon| format!("h = {horizon}"));
    let columns = chain(["Model".into()], headings).map(|heading| (heading, Alignment::Left));
    let mut rows = Vec::new();
    if let Some(errors) = &journal.benchmark_errors {
        let label = format!("{} of {}", journal.metric, journal.benchmark);
        rows.push(chain([label], errors.iter().copied().map(format_number)).map_into().collect());
    }
    rows.extend(journal.rows.iter().map(|(model, cells)| {
        chain([model.to_string().into()], cells.iter().map(format_journal_cell)).collect()
    }));
    let counts = journal.forecast_counts.iter().map(|&count| format_count(count as f64));
    rows.push(chain(["Forecasts".into()], counts).map(MarkedText::from).collect());
    TextTable { columns: columns.collect(), rows, note: Some(describe_journal_table(journal)) }
}

fn format_journal_cell(cell: &JournalCell) -> MarkedText {
    let is_significant = |level: &&f64| cell.q_value.is_some_and(|q_value| q_value <= **level);
    let stars = "*".repeat(STAR_LEVELS.iter().filter(is_significant).count());
    MarkedText {
        text: keep_if_finite(cell.relative_error, format!("{:.3}", cell.relative_error)),
        marks: stars + if cell.is_in_confidence_set { "†" } else { "" },
    }
}

fn describe_journal_table(journal: &JournalTable<'_>) -> String {
    let JournalTable { metric, benchmark, series_count, .. } = journal;
    let mut note = format!("{metric} relative to that of {benchmark}");
    if *series_count > 1 {
        note +=
            &format!(", as a geometric mean over {} series", format_count(*series_count as f64));
    }
    let [weak, medium, strong] = STAR_LEVELS.map(|level| 100.0 * level);
    note += &format!(
        ". *, ** and *** mark a difference from {benchmark} at the {weak:.0}%, {medium:.0}% and \
         {strong:.0}% level in a two-sided Diebold–Mariano test, corrected for the numbers of \
         models and horizons. † marks the {:.0}% model confidence set of each horizon.",
        100.0 * (1.0 - SET_ALPHA)
    );
    for (models, remark) in [
        (&journal.conditional_models, "Given predictors' values for the target period"),
        (&journal.unranked_models, "Omitted for making too few forecasts"),
    ] {
        if !models.is_empty() {
            note += &format!(" {remark}: {}.", models.iter().format(", "));
        }
    }
    note
}
