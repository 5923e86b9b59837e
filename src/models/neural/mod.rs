//! The neural networks, on libtorch.
//!
//! An architecture is a module in `architectures`, which libtorch's autograd differentiates. One
//! training loop serves them all, and owns the batches, masks, losses, schedules, early stopping and
//! ensembles. `fused` is a faster implementation of the per-series LSTM and N-BEATS under that loop.

mod adam;
mod architecture;
mod architectures;
mod autograd;
mod dataset;
mod encoder;
mod ensemble;
mod explain;
mod fused;
mod lanes;
mod layers;
mod loss;
mod model;
mod network;
mod scaling;
mod settings;
#[cfg(test)]
mod tests;
mod training;

pub(super) use architectures::{Attention, Lstm, NBeats, StateSpace};
pub(super) use model::NetworkModel;
