//! Encodes the static attributes of a pool's series as numeric inputs.

use foldhash::HashMap;
use itertools::Itertools;

use crate::data::History;

/// The maximum number of indicator inputs of one attribute.
const MAX_LEVEL_COUNT: usize = 16;
/// The maximum number of inputs of all attributes.
const MAX_WIDTH: usize = 64;

/// Maps [`History::statics`] to a fixed number of inputs between -1 and 1. It depends only on the
/// attributes of the training's members, and not on their values.
#[derive(Clone, Debug, Default)]
pub(crate) struct StaticEncoder {
    /// The name of each input's attribute, and its encoding.
    inputs: Vec<(String, StaticInput)>,
}

#[derive(Clone, Debug)]
enum StaticInput {
    /// 1 if the attribute has this level, and otherwise 0.
    Indicator(String),
    /// The attribute's rank among these sorted, distinct numbers; 0 if it is absent.
    Rank(Vec<f64>),
}

impl StaticEncoder {
    /// A numeric attribute with more than [`MAX_LEVEL_COUNT`] levels becomes one rank. Any other
    /// has an indicator for each of its most frequent levels that some, but not all, members share.
    pub(crate) fn new(members: &[History<'_>]) -> Self {
        let mut attributes = HashMap::<&str, HashMap<&str, usize>>::default();
        for (name, level) in members.iter().flat_map(|member| member.statics) {
            *attributes.entry(name).or_default().entry(level).or_default() += 1;
        }
        let mut inputs = Vec::new();
        // Attributes with few levels come first, so that `MAX_WIDTH` drops the finest ones.
        for (name, counts) in attributes.iter().sorted_by_key(|(name, it)| (it.len(), **name)) {
            let numbers: Option<Vec<f64>> = counts.keys().map(|it| parse_finite(it)).collect();
            if let Some(mut numbers) = numbers.filter(|it| it.len() > MAX_LEVEL_COUNT) {
                numbers.sort_unstable_by(f64::total_cmp);
                inputs.push((name.to_string(), StaticInput::Rank(numbers)));
                continue;
            }
            let levels = counts.iter().filter(|(_, count)| (2..members.len()).contains(*count));
            let levels = levels.sorted_by(|a, b| (b.1, a.0).cmp(&(a.1, b.0)));
            inputs.extend(
                levels.take(MAX_LEVEL_COUNT).map(|(level, _)| {
                    (name.to_string(), StaticInput::Indicator(level.to_string()))
                }),
            );
        }
        inputs.truncate(MAX_WIDTH);
        Self { inputs }
    }

    /// The number of inputs.
    pub(crate) fn width(&self) -> usize {
        self.inputs.len()
    }

    /// Iterates over the inputs' names, such as `state = TX`.
    pub(crate) fn iter_names(&self) -> impl Iterator<Item = String> {
        self.inputs.iter().map(|(name, input)| match input {
            StaticInput::Indicator(level) => format!("{name} = {level}"),
            StaticInput::Rank(_) => name.clone(),
        })
    }

    /// Appends the inputs of `history` to `row`.
    pub(crate) fn encode(&self, history: &History<'_>, row: &mut Vec<f64>) {
        row.extend(self.inputs.iter().map(|(name, input)| {
            let text = history.statics.iter().find(|it| it.0 == *name).map(|it| &it.1);
            match input {
                StaticInput::Indicator(level) => f64::from(text == Some(level)),
                StaticInput::Rank(numbers) => {
                    text.and_then(|text| parse_finite(text)).map_or(0.0, |number| {
                        let rank = numbers.partition_point(|&other| other < number);
                        2.0 * rank as f64 / numbers.len() as f64 - 1.0
                    })
                }
            }
        }));
    }
}

fn parse_finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shared_levels_become_indicators_and_many_numbers_become_a_rank() {
        let list_statics = |index: usize| {
            let state = if index < 15 { "TX" } else { "CA" };
            [("area", (10 * index).to_string()), ("country", "US".into())]
                .into_iter()
                .chain([("id", format!("s{index}")), ("state", state.into())])
                .map(|(name, level)| (name.to_owned(), level))
                .collect_vec()
        };
        let statics = (0..20).map(list_statics).collect_vec();
        let members =
            statics.iter().map(|it| History { statics: it, ..History::from_values(&[1.0]) });
        let members = members.collect_vec();
        let encoder = StaticEncoder::new(&members);
        assert_eq!(encoder.iter_names().collect_vec(), ["state = TX", "state = CA", "area"]);
        let mut row = Vec::new();
        encoder.encode(&members[15], &mut row);
        encoder.encode(&History::from_values(&[1.0]), &mut row);
        assert_eq!(row, [0.0, 1.0, 0.5, 0.0, 0.0, 0.0]);
    }
}
