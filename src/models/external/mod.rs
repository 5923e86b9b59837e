//! Forecasts that are computed outside this process: by a program, or read from a file.

mod arguments;
mod batch;
pub(super) mod imported;
pub(super) mod process;
pub(super) mod program;
pub mod protocol;
mod request;
