//! The conventional names of columns, and their comparison. Predicates take a normalised name.

use crate::data::io::source::SourceRow;
use crate::{Error, Result};

/// Names that identify the date column even if it contains only years, in descending priority.
const DATE_NAMES: [&str; 21] = [
    "ds",
    "date",
    "observation_date",
    "sasdate",
    "time_period",
    "timeperiod",
    "ref_date",
    "timestamp",
    "datetime",
    "date_time",
    "datum",
    "fecha",
    "yyyymm",
    "yyyymmdd",
    "year",
    "yr",
    "jahr",
    "année",
    "annee",
    "año",
    "zeit",
];
/// Names that a part of a date or a variable can have too, in descending priority.
const AMBIGUOUS_DATE_NAMES: [&str; 14] = [
    "period",
    "time",
    "quarter",
    "month",
    "week",
    "day",
    "période",
    "periode",
    "t",
    "step",
    "time_idx",
    "time_index",
    "time_step",
    "timestep",
];
pub(super) const ID_NAMES: [&str; 12] = [
    "unique_id",
    "series_id",
    "item_id",
    "id",
    "series",
    "variable",
    "indicator",
    "ticker",
    "symbol",
    "item",
    "sku",
    "store",
];
pub(super) const ENTITY_NAMES: [&str; 7] =
    ["entity", "country", "country_name", "ref_area", "geo", "region", "state"];
const CODE_SUFFIXES: [&str; 5] = ["_id", "_code", "_nbr", "_key", "fips"];
const FLAG_WORDS: [&str; 12] = [
    "flag",
    "flags",
    "status",
    "footnote",
    "footnotes",
    "note",
    "notes",
    "comment",
    "comments",
    "attributes",
    "remarks",
    "obs",
];

/// The priority of a name as that of the date column. The lowest is preferred.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum DateNameRank {
    Certain(usize),
    Ambiguous(usize),
}

/// Converts a column name to snake case, for comparison.
pub(crate) fn normalise_name(name: &str) -> String {
    name.trim_end_matches(':').to_lowercase().replace([' ', '-'], "_")
}

/// Returns the index of the column `name`. An exact match has priority over a normalised one.
pub(crate) fn find_column(header: &SourceRow, name: &str) -> Result<usize> {
    let is_equivalent = |cell| normalise_name(cell) == normalise_name(name);
    let exact_match = header.iter_cells().position(|cell| cell == name);
    let column = exact_match.or_else(|| header.iter_cells().position(is_equivalent));
    column.ok_or_else(|| Error::unknown_name("column", name, header.iter_cells()))
}

pub(super) fn rank_date_name(name: &str) -> Option<DateNameRank> {
    let find_in = |names: &[&str]| names.iter().position(|known| *known == name);
    let is_year = name.ends_with("_year") || name.ends_with("years");
    let ambiguous_rank = find_in(&AMBIGUOUS_DATE_NAMES).or(is_year.then_some(usize::MAX));
    find_in(&DATE_NAMES).map(DateNameRank::Certain).or(ambiguous_rank.map(DateNameRank::Ambiguous))
}

pub(super) fn is_key_name(name: &str) -> bool {
    ID_NAMES.contains(&name) || ENTITY_NAMES.contains(&name) || is_code_name(name)
}

/// Whether the column holds identifiers even if they are numbers.
pub(crate) fn is_code_name(name: &str) -> bool {
    name == "id" || CODE_SUFFIXES.iter().any(|suffix| name.ends_with(suffix))
}

/// Whether the column annotates single values, unless its content shows otherwise.
pub(super) fn is_flag_name(name: &str) -> bool {
    name.split(['_', '.']).any(|word| FLAG_WORDS.contains(&word))
}

/// Whether the column's dates are those of publication, not of observation.
pub(super) fn is_publication_name(name: &str) -> bool {
    ["realtime", "vintage", "release", "update"].iter().any(|word| name.contains(word))
}

/// Whether `row` contains FRED-MD's transformation codes.
pub(super) fn is_transform_row(row: &SourceRow, date_column: usize) -> bool {
    ["transform", "tcode"].contains(&&*normalise_name(row.get_cell(date_column)))
}

/// Whether `row` is one of the rows that FRED-MD and FRED-QD insert below the header.
pub(super) fn is_annotation_row(row: &SourceRow, date_column: usize) -> bool {
    is_transform_row(row, date_column) || normalise_name(row.get_cell(date_column)) == "factors"
}

/// Whether `label` is empty or mostly digits, so that it is a mistyped date rather than a word.
pub(super) fn resembles_date(label: &str) -> bool {
    let digit_count = label.chars().filter(char::is_ascii_digit).count();
    label.starts_with(|c: char| c.is_ascii_digit())
        || 2 * digit_count >= label.chars().filter(|c| c.is_alphanumeric()).count()
}
