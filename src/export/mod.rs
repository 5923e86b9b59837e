//! Exports a run's forecasts and results in formats that other tools read.

mod forecasts;
mod markup;
mod tables;

pub(crate) use forecasts::{write_csv, write_nixtla};
pub(crate) use markup::Markup;
pub(crate) use tables::{build_journal_table, build_leaderboard_table};
