//! `naive_rule.csv` and `naive_rule_summary.csv`: the models against each series' best naive rule.

use std::cmp::Reverse;

use itertools::Itertools;
use serde::Serialize;

use crate::analysis::inference::gain::GainEstimate;
use crate::analysis::inference::loss_sample::LossPanel;
use crate::analysis::inference::significance::Verdict;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::analysis::scoring::naive_rule::{ChosenRule, find_better_uniform_rule};
use crate::models::Family;

/// The rules change the conclusion if they gain at least `MIN_MATERIAL_GAIN` on the benchmark, and
/// at least `MIN_MATERIAL_SHARE` of the best model's gain.
const MIN_MATERIAL_GAIN: f64 = 0.05;
const MIN_MATERIAL_SHARE: f64 = 1.0 / 3.0;

/// The ranked models against each series' best naive rule.
#[derive(Clone, Debug, Serialize)]
pub struct NaiveRuleComparison {
    /// The rule that was chosen for the most series.
    pub most_common_rule: String,
    /// The number of series that `most_common_rule` was chosen for.
    pub most_common_rule_count: usize,
    /// The number of series compared, which is at most 200.
    pub series_count: usize,
    /// The relative reduction of the benchmark's score by the rules.
    pub rule_gain: f64,
    /// Whether the rules achieve a material share of the best model's gain on the benchmark.
    pub changes_conclusion: bool,
    /// Whether another rule was chosen as often as `most_common_rule`.
    #[serde(skip)]
    pub is_most_common_tied: bool,
    /// The row of the most accurate challenger outside the naive family.
    #[serde(skip)]
    pub best_model: Option<NaiveRuleRow>,
    /// One row for each ranked model, best first.
    #[serde(skip)]
    pub rows: Vec<NaiveRuleRow>,
}

/// One model against each series' best naive rule.
#[derive(Clone, Debug, Serialize)]
pub struct NaiveRuleRow {
    /// The model's name.
    pub model: String,
    /// 1 − the model's score / the rules' score.
    pub improvement: f64,
    /// The lower bound of the 95% interval, corrected for the number of models.
    pub low: f64,
    /// The upper bound of that interval.
    pub high: f64,
    /// The conclusion of the test.
    pub verdict: Verdict,
}

impl NaiveRuleComparison {
    /// Returns `None` if `rules` is empty.
    pub(crate) fn new(aggregates: &ScoreAggregates<'_>, rules: &[ChosenRule<'_>]) -> Option<Self> {
        // Otherwise a naive model could be reported to beat the best naive rule.
        let uniform_rule = find_better_uniform_rule(aggregates, rules);
        let rules = uniform_rule.as_deref().unwrap_or(rules);
        let (design, mut panel) = (&aggregates.design, LossPanel::default());
        for ChosenRule { scored_index, losses, .. } in rules {
            let series = &aggregates.series[*scored_index];
            let cluster_index = aggregates.clusters.cluster_indices[series.index];
            panel.add_series(cluster_index, &series.pair_with_baseline(losses));
        }
        let counts = rules.iter().map(|rule| rule.name).counts();
        let (&name, &count) = counts.iter().min_by_key(|&(name, count)| (Reverse(count), name))?;
        let sample = panel.build_sample(design);
        let rows = design.iter_ranked().map(|(index, model)| {
            let GainEstimate { improvement, interval: [low, high], test } =
                GainEstimate::new(design, &sample, index);
            NaiveRuleRow { model: model.name.into(), improvement, low, high, verdict: test.verdict }
        });
        let rows = rows.sorted_by(|a, b| b.improvement.total_cmp(&a.improvement)).collect_vec();
        let benchmark = rows.iter().find(|row| row.model == design.get_benchmark().name)?;
        let compute_gain =
            |improvement: f64| 1.0 - (1.0 - improvement) / (1.0 - benchmark.improvement);
        let (rule_gain, best_gain) = (compute_gain(0.0), compute_gain(rows[0].improvement));
        let is_eligible = |row: &&NaiveRuleRow| {
            design
                .iter_challengers()
                .any(|(_, it)| it.name == row.model && it.family != Family::Naive)
        };
        Some(Self {
            most_common_rule: name.to_owned(),
            most_common_rule_count: count,
            series_count: rules.len(),
            rule_gain,
            changes_conclusion: rule_gain >= MIN_MATERIAL_GAIN.max(MIN_MATERIAL_SHARE * best_gain),
            is_most_common_tied: counts.values().filter(|&&other| other == count).count() > 1,
            best_model: rows.iter().find(is_eligible).cloned(),
            rows,
        })
    }
}
