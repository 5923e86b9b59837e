//! Describes what was read from a table, and what was left out.

use itertools::Itertools;

use super::names::SeriesNaming;
use crate::data::io::layout::TableLayout;
use crate::data::io::source::quote_cell;

const MAX_LISTED_NAMES: usize = 5;

/// Lists the first few of `names`, and counts the others.
pub(crate) fn format_names(names: impl IntoIterator<Item = String>) -> String {
    let mut names = names.into_iter();
    let listed = names.by_ref().take(MAX_LISTED_NAMES).join(", ");
    match names.count() {
        0 => listed,
        count => format!("{listed} and {count} more"),
    }
}

/// Names the layout, its keys and the columns that are not read. `empty_columns` are the value
/// columns in which no value was found.
pub(super) fn describe_layout(
    layout: &TableLayout,
    naming: &SeriesNaming,
    empty_columns: &[usize],
) -> String {
    let SeriesNaming { name_keys, member_keys, .. } = naming;
    let mut description = match layout.database_name {
        _ if layout.dates.is_across() && layout.dates.columns.is_empty() => "dates across",
        _ if layout.dates.header.is_some() => "grid",
        _ if !member_keys.is_empty() => "panel",
        _ if !name_keys.is_empty() => "long",
        name => name.unwrap_or("wide"),
    }
    .to_owned();
    let listed_keys = member_keys.iter().chain(name_keys.iter().filter(|_| name_keys.len() > 1));
    let keys = listed_keys.map(|&key| layout.keys[key].index).collect_vec();
    let has_name = |column: &&usize| !layout.header.get_cell(**column).is_empty();
    let unread = layout.ignored_columns.iter().chain(empty_columns.iter().filter(has_name));
    let format_column = |column: usize| match layout.header.get_cell(column) {
        "" => format!("column {}", column + 1),
        name => quote_cell(name),
    };
    for (preposition, columns) in [("by", keys), ("without", unread.copied().sorted().collect())] {
        if !columns.is_empty() {
            description +=
                &format!(" {preposition} {}", format_names(columns.into_iter().map(format_column)));
        }
    }
    description
}
