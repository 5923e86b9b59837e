//! Describes the differences between two studies.

use foldhash::HashMap;
use itertools::Itertools;

use super::horizons::format_horizons;
use super::resolved::Study;

impl Study {
    /// One line for each difference from `previous`.
    pub(crate) fn describe_changes_since(&self, previous: &Self) -> Vec<String> {
        let mut changes = Vec::new();
        let mut compare_setting = |setting: &str, describe: fn(&Self) -> String| {
            let (old_value, new_value) = (describe(previous), describe(self));
            if old_value != new_value {
                changes.push(format!("{setting}: {new_value} (was {old_value})"));
            }
        };
        compare_setting("data", |study| format!("{} [{:.8}]", study.data.file, study.data.hash));
        compare_setting("horizons", |study| format_horizons(&study.horizons));
        compare_setting("origins", |study| study.origins.describe(study.frequency));
        compare_setting("sample", |study| study.sample.describe(study.frequency));
        compare_setting("missing values", |study| study.gaps.missing.to_string());
        compare_setting("excluded periods", Self::describe_excluded);
        compare_setting("target", |study| format!("{:?}", study.target).to_lowercase());
        compare_setting("actuals", |study| {
            study.actuals.map_or("as given".into(), |a| a.to_string())
        });
        compare_setting("season", |study| match study.seasons.is_empty() {
            true => "1".into(),
            false => study.seasons.iter().map(|season| (season * 100.0).round() / 100.0).join(", "),
        });
        compare_setting("seed", |study| study.seed.to_string());
        compare_setting("benchmark", |study| study.benchmark.clone());
        compare_setting("loss", |study| study.loss.to_string());
        compare_setting("distribution", |study| study.distribution.to_string());
        compare_setting("lag of the MASE scale", |study| study.scale_lag.to_string());
        compare_setting("rescale", |study| study.rescale.to_string());
        compare_setting("non_negative", |study| study.non_negative.to_string());
        compare_setting("regimes", |study| match &study.regimes {
            Some(regimes) => format!("{} in {} spans", regimes.inside, regimes.spans.len()),
            None => "none".into(),
        });
        compare_setting("episode", |s| {
            s.episode.map_or("none".into(), |span| span.describe(s.frequency))
        });
        compare_setting("nested pairs", |study| format!("{:?}", study.nested));
        changes.extend(describe_list_changes("models", &previous.models, &self.models, |model| {
            &model.name
        }));
        changes.extend(describe_list_changes("series", &previous.series, &self.series, |series| {
            &series.id
        }));
        changes
    }
}

fn describe_list_changes<T: PartialEq>(
    setting: &str,
    old_items: &[T],
    new_items: &[T],
    name: fn(&T) -> &String,
) -> Vec<String> {
    let mut old: HashMap<&String, &T> = old_items.iter().map(|item| (name(item), item)).collect();
    let (mut added, mut changed) = (Vec::new(), Vec::new());
    for item in new_items {
        match old.remove(name(item)) {
            None => added.push(name(item)),
            Some(previous) if previous != item => changed.push(name(item)),
            Some(_) => {}
        }
    }
    let removed = old_items.iter().map(name).filter(|name| old.contains_key(name)).collect_vec();
    let describe = |(change, names): (&str, Vec<&String>)| match names.len() {
        0 => None,
        1..=8 => Some(format!("{setting} {change}: {}", names.iter().join(", "))),
        count => Some(format!(
            "{setting} {change}: {} and {} more",
            names[..6].iter().join(", "),
            count - 6
        )),
    };
    [("added", added), ("changed", changed), ("left out", removed)]
        .into_iter()
        .filter_map(describe)
        .collect()
}
