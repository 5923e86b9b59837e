//! Helpers that the test files share.

mod analysis;
mod data;
mod directory;
mod process;

pub(crate) use analysis::*;
pub(crate) use data::*;
pub(crate) use directory::*;
pub(crate) use process::*;
