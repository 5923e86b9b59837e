//! Infers the properties that a single cell leaves ambiguous: the decimal mark, the notation of
//! the dates, and the calendar.

mod cycles;
mod date_correction;
mod date_interner;
mod date_mapping;
mod decimal_mark;
mod frequency;
mod intervals;
mod intraday;
mod notation;
mod opening_hours;
mod problem;
mod zones;

pub(super) use date_interner::{DateId, DateInterner};
pub(super) use date_mapping::{DateMapping, DuplicateValue};
pub(super) use decimal_mark::infer_decimal_mark;
pub(super) use frequency::get_nearest_period;
