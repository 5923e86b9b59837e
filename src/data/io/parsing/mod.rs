//! Parsers for the text of a single cell.

pub(super) mod date_parts;
mod date_tokens;
pub(super) mod dates;
pub(super) mod numbers;
pub(super) mod periods;
pub(super) mod times;
