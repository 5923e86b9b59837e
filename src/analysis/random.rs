//! The random number streams of an analysis.

use crate::numerics::random::{Rng, create_rng, derive_seed};
use crate::study::Study;

/// An independent stream derived from the study's seed. The discriminant is part of the seed, so
/// reordering the variants would change the tables.
#[derive(Clone, Copy)]
pub(crate) enum RandomStream {
    SeriesSample = 1,
    TestSize,
    MetaModel,
    ConfidenceSet,
}

impl RandomStream {
    pub(crate) fn create_generator(self, study: &Study, substream: usize) -> Rng {
        create_rng(derive_seed(study.seed, self as u64), substream as u64)
    }
}
