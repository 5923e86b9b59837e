//! The series that share a global fit, and the cached hashes of their training data.
//!
//! A global fit's key covers every member of its pool. That hash is computed once for each pool, so
//! that blocks stay bounded however large the pool is.

use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use foldhash::HashMap;

use crate::Result;
use crate::data::Period;

/// Which of a panel series' two ids its keys contain.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum IdVariant {
    /// [`SeriesSpec::id`](crate::study::SeriesSpec::id).
    Current,
    /// [`SeriesSpec::get_alternate_id`](crate::study::SeriesSpec::get_alternate_id).
    Alternate,
}

/// The part of a key that all cases of one fit share.
#[derive(Clone, Copy)]
pub(super) struct TrainingDigest {
    pub(super) hash: u128,
    /// The last period that the fit is trained on.
    pub(super) end: Period,
    /// The fit's work, divided by its number of cases.
    pub(super) case_work: f32,
}

/// The digests of one pool's fits, by task index, origin and shortfall.
pub(super) type PoolDigests = HashMap<(usize, Period, usize), TrainingDigest>;

/// The members of a panel that share a target.
pub(super) struct SeriesPool {
    /// Their indices in the study.
    pub(super) series_range: Range<usize>,
    /// Indexed by [`IdVariant`].
    cached_digests: [Mutex<Option<Arc<PoolDigests>>>; 2],
}

impl SeriesPool {
    pub(super) fn new(series_range: Range<usize>) -> Self {
        Self { series_range, cached_digests: Default::default() }
    }

    /// Returns the cached digests, and calls `compute_digests` if there are none.
    pub(super) fn get_or_compute_digests(
        &self,
        id_variant: IdVariant,
        compute_digests: impl FnOnce() -> Result<PoolDigests>,
    ) -> Result<Arc<PoolDigests>> {
        let mut cache =
            self.cached_digests[id_variant as usize].lock().unwrap_or_else(PoisonError::into_inner);
        match &*cache {
            Some(digests) => Ok(digests.clone()),
            None => Ok(cache.insert(Arc::new(compute_digests()?)).clone()),
        }
    }
}
