//! Detects the header of a table and the role of each column.

mod column_names;
mod date_column;
mod date_header;
mod date_layout;
mod header;
mod header_rows;
mod key_columns;
mod merged_cells;
mod releases;
mod sample;
mod split_dates;
mod table_layout;
mod value_columns;

pub(super) use column_names::{find_column, is_code_name, normalise_name};
pub(super) use date_layout::{
    CELL_SEPARATOR, DateConventions, TimeConvention, YearConvention, join_cells, parse_any_order,
};
pub(super) use key_columns::KeyRole;
pub(super) use releases::parse_release_date;
pub(super) use table_layout::{SkippedRow, TableLayout};
