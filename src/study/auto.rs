//! The rule that selects and weights the members of `auto`.
//!
//! The members depend on no value of the data. The backtest applies the parts of the rule that do,
//! to each origin's training window.

use super::document::Position;
use super::model_entry::ModelEntry;
use super::model_spec::AutoMember;
use super::resolved::Study;
use super::series_spec::PredictorSpec;
use crate::data::Target;
use crate::{Error, Result};

/// Multiplies the weights of the members that take predictors, if one is `known`. The other members
/// cannot forecast its effect.
const KNOWN_PREDICTOR_FACTOR: f64 = 10.0;

/// One row of the rule.
struct MemberRule {
    kind: &'static str,
    is_pooled: bool,
    takes_predictors: bool,
    weight: f64,
    intermittent_weight: f64,
}

impl MemberRule {
    fn from_local_kind(kind: &'static str, weight: f64, intermittent_weight: f64) -> Self {
        let takes_predictors = kind == "arima";
        Self { kind, is_pooled: false, takes_predictors, weight, intermittent_weight }
    }

    fn from_pooled_kind(kind: &'static str, weight: f64, intermittent_weight: f64) -> Self {
        Self { kind, is_pooled: true, takes_predictors: true, weight, intermittent_weight }
    }
}

/// Lists the rows of the rule for `study`. The last is the fallback, which needs only one value.
fn list_rules(study: &Study) -> Vec<MemberRule> {
    let fallback_kind = if study.target == Target::Change { "zero" } else { "naive" };
    let is_intraday = study.frequency.is_intraday();
    let (nbeats_weight, gbm_weight) = if is_intraday { (3.0, 3.0) } else { (8.0, 4.0) };
    // These were much less accurate than `ets` on hourly validation periods.
    let low_frequency_kinds = ["theta", "ces"].into_iter().filter(|_| !is_intraday);
    let local_kinds = ["ets", "arima"].into_iter().chain(low_frequency_kinds);
    let other_rules = [
        MemberRule::from_local_kind("tsb", 0.0, 1.0),
        MemberRule::from_local_kind("rolling_mean", 0.0, 1.0),
        MemberRule::from_pooled_kind("nbeats", nbeats_weight, 4.0),
        MemberRule::from_pooled_kind("gbm", gbm_weight, 0.0),
        MemberRule::from_local_kind(fallback_kind, 0.0, 0.0),
    ];
    local_kinds.map(|kind| MemberRule::from_local_kind(kind, 3.0, 0.0)).chain(other_rules).collect()
}

/// Lists the members of `entry`, which is of the kind `auto` and has `predictors`. Each has the
/// entry that defines its model.
///
/// # Errors
/// An input error at `position` if `entry` has a key that `auto` does not take.
pub(super) fn list_auto_members(
    study: &Study,
    entry: &ModelEntry,
    predictors: &[PredictorSpec],
    position: &Position<'_>,
) -> Result<Vec<(ModelEntry, AutoMember)>> {
    check_keys(entry, position)?;
    let has_pooled_members = entry.pooled != Some(false) && study.has_large_pool();
    let build_member = |rule: MemberRule| {
        let mut member_entry = entry.clone();
        (member_entry.kind, member_entry.pooled) = (rule.kind.into(), Some(rule.is_pooled));
        member_entry.predictors.take_if(|_| !rule.takes_predictors);
        let reads_known = has_known_predictor(predictors) && rule.takes_predictors;
        let factor = if reads_known { KNOWN_PREDICTOR_FACTOR } else { 1.0 };
        let member = AutoMember {
            model: format!("{}/{}", entry.name, rule.kind),
            weight: factor * rule.weight,
            intermittent_weight: factor * rule.intermittent_weight,
        };
        (member_entry, member)
    };
    let rules = list_rules(study).into_iter().filter(|rule| has_pooled_members || !rule.is_pooled);
    Ok(rules.map(build_member).collect())
}

/// Whether `auto` omits the extreme forecasts. With a `known` predictor, those can be the only ones
/// that include its effect.
pub(super) fn trims_extremes(study: &Study, predictors: &[PredictorSpec]) -> bool {
    study.frequency.is_intraday() && !has_known_predictor(predictors)
}

fn has_known_predictor(predictors: &[PredictorSpec]) -> bool {
    predictors.iter().any(|predictor| !predictor.known.is_empty())
}

fn check_keys(entry: &ModelEntry, position: &Position<'_>) -> Result<()> {
    let common_keys = [
        ("seeds", entry.seeds.is_some()),
        ("tune", !entry.candidates.is_empty()),
        ("anchor", entry.anchor.is_some()),
    ];
    let common_keys = common_keys.into_iter().filter_map(|(key, is_set)| is_set.then_some(key));
    let Some(key) = common_keys.chain(entry.settings.keys().map(String::as_str)).next() else {
        return Ok(());
    };
    let message = format!(
        "`auto` takes only `predictors`, `pooled`, `refit`, `training_window` and `fit_transform`; \
         got `{key}`"
    );
    Err(position.join_key(key).locate_key_error(Error::input(message)))
}
