//! The architectures, each a `tch::nn` module with its settings.
//!
//! To add one, write a settings struct that implements `Architecture` and `ArchitectureSettings`,
//! build its layers with the `LayerBuilder`, and register `NetworkModel` of it in the catalogue. It
//! can then be pooled, explained and given any loss, predictors and a quantile head.

mod attention;
mod lstm;
mod nbeats;
mod sequence;
mod state_space;

pub(in crate::models) use attention::Attention;
pub(in crate::models) use lstm::Lstm;
pub(in crate::models) use nbeats::NBeats;
pub(in crate::models) use state_space::StateSpace;
