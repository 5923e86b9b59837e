//! A cache of the cosine bases that variance estimates are computed in.

use std::sync::{Arc, Mutex, PoisonError};

use crate::data::Period;
use crate::numerics::statistics::inference::CosineBasis;

/// Bounds the memory of the cache when every series has different gaps.
const MAX_CACHED_WEIGHTS: usize = 1 << 22;

/// The inputs of a [`CosineBasis`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) struct BasisKey {
    /// The date and the cell count of each observation.
    pub(crate) observations: Vec<(Period, u64)>,
    pub(crate) span: usize,
    pub(crate) horizon_count: usize,
    /// The number of series, if the observations are clusters of series.
    pub(crate) clustered_series_count: Option<usize>,
}

impl BasisKey {
    /// The key of one series' forecasts at one horizon, which cover `span` periods.
    pub(crate) fn for_series(origins: impl Iterator<Item = Period>, span: usize) -> Self {
        let observations = origins.map(|origin| (origin, 1)).collect();
        Self { observations, span, horizon_count: 1, clustered_series_count: None }
    }

    fn build_basis(&self) -> Option<CosineBasis> {
        let (dates, counts): (Vec<_>, Vec<_>) =
            self.observations.iter().map(|&(date, count)| (date, count as f64)).unzip();
        if let Some(series_count) = self.clustered_series_count {
            return CosineBasis::for_clusters(&counts, series_count as f64);
        }
        let series_count = counts.iter().sum::<f64>() / (dates.len() * self.horizon_count) as f64;
        CosineBasis::for_origins(&dates, &counts, self.span, series_count.max(1.0))
    }
}

/// Bases by key. Most series share a basis, and building one costs more than using it.
#[derive(Debug, Default)]
pub(crate) struct BasisCache(Mutex<foldhash::HashMap<BasisKey, Option<Arc<CosineBasis>>>>);

impl BasisCache {
    /// Returns `None` if `key` has too few observations.
    pub(crate) fn get_or_build(&self, mut key: BasisKey) -> Option<Arc<CosineBasis>> {
        let first_date = key.observations.first()?.0;
        key.observations.iter_mut().for_each(|(date, _)| *date -= first_date);
        let lock_cache = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(basis) = lock_cache().get(&key) {
            return basis.clone();
        }
        let basis = key.build_basis().map(Arc::new);
        let mut bases = lock_cache();
        if bases.len() * basis.as_ref().map_or(1, |it| it.weight_count()) > MAX_CACHED_WEIGHTS {
            bases.clear();
        }
        bases.insert(key, basis.clone());
        basis
    }
}
