//! Names the collected series after their keys and value columns.

use std::sync::Arc;

use foldhash::HashSet;
use itertools::Itertools;

use super::collector::SeriesCollector;
use crate::data::Column;
use crate::data::io::layout::{KeyRole, is_code_name, normalise_name};
use crate::data::io::source::quote_cell;

/// The parts that the keys have in the names of series. Keys are given by their position among the
/// collector's `key_text_columns`.
pub(super) struct SeriesNaming {
    /// If there are none, the value column names the series.
    pub(super) name_keys: Vec<usize>,
    pub(super) member_keys: Vec<usize>,
    /// The position and name of each column that becomes an attribute.
    attributes: Vec<(usize, Arc<str>)>,
}

impl SeriesNaming {
    /// `variable_count` is the number of distinct names among the value columns that have values.
    pub(super) fn new(collector: &SeriesCollector<'_>, variable_count: usize) -> Self {
        let SeriesCollector { table, layout, key_text_columns, .. } = collector;
        let count_series = |positions: &[usize]| {
            let get_cells = |group_id| {
                let cells = collector.iter_group_cells(group_id).enumerate();
                cells.filter(|it| positions.contains(&it.0)).map(|(_, cell)| cell).collect_vec()
            };
            (0..collector.groups.count_texts() as usize).map(get_cells).unique().count()
        };
        let mut keys = (0..layout.keys.len()).collect_vec();
        let has_role = |role| move |&key: &usize| layout.keys[key].role == role;
        for provisional in (0..keys.len()).rev().filter(has_role(KeyRole::Provisional)) {
            let others = keys.iter().copied().filter(|&key| key != provisional).collect_vec();
            // A table with one value column takes the name of its only series from the key.
            let is_only_name = others.is_empty() && variable_count == 1;
            if !is_only_name && count_series(&others) == count_series(&keys) {
                keys = others;
            }
        }
        let get_name = |key: usize| layout.header.get_cell(key_text_columns[key]);
        let is_plain_text =
            |key: usize| layout.keys[key].is_text && !is_code_name(&normalise_name(get_name(key)));
        let entity = keys.iter().copied().find(has_role(KeyRole::Entity));
        let member_keys = match (&keys[..], entity) {
            _ if variable_count > 1 => keys.clone(),
            ([_], _) if table.options.entity.is_none() => Vec::new(),
            (_, Some(_)) => keys.iter().copied().filter(has_role(KeyRole::Entity)).collect(),
            (&[first, second], None) => {
                match [first, second].map(|key| has_role(KeyRole::Id)(&key)) {
                    [true, false] if layout.keys[second].is_text => vec![second],
                    [false, true] if layout.keys[first].is_text => vec![first],
                    [false, false] if is_plain_text(first) && is_plain_text(second) => {
                        vec![if count_series(&[second]) > count_series(&[first]) {
                            second
                        } else {
                            first
                        }]
                    }
                    _ => Vec::new(),
                }
            }
            _ => Vec::new(),
        };
        let first_attribute = key_text_columns.len() - layout.attribute_columns.len();
        let others = (0..layout.keys.len()).chain(first_attribute..key_text_columns.len());
        let attributes = others.filter(|position| {
            keys.contains(position)
                || (!collector.is_varying[*position] && count_series(&[*position]) > 1)
        });
        Self {
            attributes: attributes.map(|position| (position, get_name(position).into())).collect(),
            name_keys: keys.into_iter().filter(|key| !member_keys.contains(key)).collect(),
            member_keys,
        }
    }

    /// Returns the metadata of the buffer at `index`. Equal attributes share the text in `texts`.
    pub(super) fn build_column(
        &self,
        collector: &SeriesCollector<'_>,
        index: usize,
        texts: &mut HashSet<Arc<str>>,
    ) -> Column {
        let buffer_count = collector.count_buffers_per_group();
        let value_column = &collector.layout.value_columns[index % buffer_count];
        let cells = collector.iter_group_cells(index / buffer_count).collect_vec();
        let join_keys = |keys: &[usize]| {
            (!keys.is_empty()).then(|| keys.iter().map(|&key| cells[key]).join("/"))
        };
        let mut share_text = |text: &str| {
            texts.get(text).cloned().unwrap_or_else(|| {
                let shared = Arc::<str>::from(text);
                texts.insert(shared.clone());
                shared
            })
        };
        let attributes = self.attributes.iter();
        Column {
            name: join_keys(&self.name_keys)
                .filter(|name| !name.is_empty())
                .unwrap_or_else(|| value_column.name.clone()),
            member: join_keys(&self.member_keys),
            transform: value_column.transform.clone(),
            attributes: attributes
                .map(|(key, name)| (name.clone(), share_text(cells[*key])))
                .collect(),
            ..Column::default()
        }
    }
}

/// Formats the name and panel member of `column` for a message.
pub(crate) fn describe_series(column: &Column) -> String {
    let member = column.member.as_ref().map(|member| format!(" of {}", quote_cell(member)));
    quote_cell(&column.name) + &member.unwrap_or_default()
}
