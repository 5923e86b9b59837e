//! The actuals that are published at each origin. Code that learns from past errors gets them only
//! from here, which rules out look-ahead.

use itertools::iproduct;

use super::target::TargetSeries;
use crate::data::Period;

/// The first release of the outcome of one forecast.
#[derive(Clone, Copy, Debug)]
pub(crate) struct PublishedActual {
    /// The first origin at which it is known, which is after that of the forecast.
    pub(crate) publication: Period,
    pub(crate) origin_index: usize,
    pub(crate) horizon_index: usize,
    pub(crate) value: f64,
}

/// Lists the actuals of the forecasts of `target` from `origins` at `horizons`, in order of
/// publication.
pub(crate) fn list_published_actuals(
    target: &TargetSeries<'_>,
    origins: &[Period],
    horizons: &[usize],
) -> Vec<PublishedActual> {
    let cells = iproduct!(origins.iter().enumerate(), horizons.iter().enumerate());
    let actuals = cells.filter_map(|((origin_index, &origin), (horizon_index, &horizon))| {
        let (publication, value) = target.series.find_first_publication(origin, horizon)?;
        Some(PublishedActual { publication, origin_index, horizon_index, value })
    });
    let mut actuals: Vec<_> = actuals.collect();
    actuals.sort_by_key(|actual| actual.publication);
    actuals
}

/// The actuals of one series and horizon, grouped by the origin at which they are first published.
#[derive(Clone, Debug)]
pub(crate) struct RealisedActuals(Vec<Vec<(usize, f64)>>);

impl RealisedActuals {
    pub(crate) fn new(target: &TargetSeries<'_>, horizon: usize) -> Self {
        let mut actuals_by_origin = vec![Vec::new(); target.origins.len()];
        for actual in list_published_actuals(target, &target.origins, &[horizon]) {
            let index = target.origins.partition_point(|&origin| origin < actual.publication);
            if let Some(actuals) = actuals_by_origin.get_mut(index) {
                actuals.push((actual.origin_index, actual.value));
            }
        }
        // Sums of losses are in the order of the forecasts.
        actuals_by_origin.iter_mut().for_each(|actuals| actuals.sort_by_key(|actual| actual.0));
        Self(actuals_by_origin)
    }

    /// Yields, for each origin, the earlier forecasts whose actual is first published there: the
    /// index of their origin, and the actual's first release.
    pub(crate) fn iter_by_origin(&self) -> impl Iterator<Item = &[(usize, f64)]> {
        self.0.iter().map(Vec::as_slice)
    }
}
