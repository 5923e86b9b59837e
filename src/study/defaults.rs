//! The defaults that depend on the length of the series: the horizons and the origins' spacing.

use itertools::Itertools;
use rayon::prelude::*;

use super::resolved::Study;
use crate::data::ColumnIndex;
use crate::{Error, Result};

/// The number of automatic origins of a long series.
pub(super) const DEFAULT_ORIGIN_COUNT: usize = 24;
/// Up to this many origins are preferred to a larger step.
const TOLERATED_ORIGIN_COUNT: usize = 30;
/// The step is reduced rather than leave fewer origins than this.
const TARGET_MIN_ORIGIN_COUNT: usize = 12;
/// A default horizon is dropped if it would leave fewer automatic origins than this.
const MIN_ORIGIN_COUNT: usize = 4;
/// At a reduced step, a year of intraday data would hold thousands of origins.
const MAX_INTRADAY_ORIGIN_COUNT: usize = 60;
/// The origins span this many of the longest horizon.
const HORIZONS_PER_SPAN: usize = 4;

/// Which settings the study file or a flag gives.
#[derive(Clone, Copy)]
pub(super) struct ExplicitSettings {
    pub(super) horizons: bool,
    pub(super) step: bool,
}

/// Drops the horizons that the data cannot score, and sets the step and count of automatic origins.
///
/// The median series decides, so that a minority of short series does not affect the others.
pub(super) fn adapt_to_data(
    study: &mut Study,
    columns: &ColumnIndex<'_>,
    explicit: ExplicitSettings,
) -> Result<()> {
    let automatic = study.origins.automatic;
    // With `to` or vintages, the origins do not depend on the horizons having actuals.
    let may_drop_horizons = study.origins.span.to.is_none()
        && study.actuals.is_none()
        && (automatic || !explicit.horizons);
    if !automatic && !may_drop_horizons {
        return Ok(());
    }
    let limits = get_horizon_limits(study, columns)?;
    let Some(&max_limit) = limits.last() else { return Ok(()) };
    let median_limit = limits[limits.len() / 2];
    if may_drop_horizons {
        let shortest = study.horizons[0];
        if automatic && shortest > max_limit {
            return Err(Error::input(format!(
                "horizon {shortest} cannot be scored: after the first half of the longest series, \
                 which is reserved for training, its period count is {max_limit}"
            ))
            .with_help(
                "use shorter horizons or more data, or set the origins with `--origins N`",
            ));
        }
        let limit = match (explicit.horizons, automatic) {
            (true, _) => max_limit,
            (false, true) => median_limit.saturating_sub(MIN_ORIGIN_COUNT - 1),
            (false, false) => median_limit,
        };
        drop_horizons_above(study, limit, explicit);
    }
    if automatic && !explicit.step {
        let candidate_count = (median_limit + 1).saturating_sub(study.get_longest_horizon());
        let span = study
            .frequency
            .get_periods_per_year()
            .max(HORIZONS_PER_SPAN * study.get_longest_horizon());
        let step = choose_step(span, study.season, candidate_count);
        study.origins.step = step;
        let count = DEFAULT_ORIGIN_COUNT.max(span.div_ceil(step) + 1);
        let max_count =
            if study.frequency.is_intraday() { MAX_INTRADAY_ORIGIN_COUNT } else { usize::MAX };
        study.origins.last = Some(count.min(max_count));
    }
    Ok(())
}

/// The longest scorable horizon of each non-empty series, in increasing order.
fn get_horizon_limits(study: &Study, columns: &ColumnIndex<'_>) -> Result<Vec<usize>> {
    let get_limit = |spec| {
        let series = study.build_series_request(spec).load_latest_modelled(columns)?;
        let lag = spec.publication_lag;
        Ok((!series.is_empty())
            .then(|| study.origins.get_horizon_limit(&series, study.get_longest_horizon(), lag)))
    };
    // Collecting before the first error is taken makes that error independent of the threads.
    let limits: Vec<Result<_>> = study.series.par_iter().map(get_limit).collect();
    limits.into_iter().flatten_ok().process_results(|limits| limits.sorted_unstable().collect())
}

/// Moves the horizons above `limit` to `dropped_horizons`. The shortest always remains.
fn drop_horizons_above(study: &mut Study, limit: usize, explicit: ExplicitSettings) {
    let mut count = study.horizons.partition_point(|&horizon| horizon <= limit).max(1);
    let is_consecutive = study.get_longest_horizon() == study.horizons.len();
    if !explicit.horizons && is_consecutive && (study.season..study.horizons.len()).contains(&count)
    {
        // Whole seasons keep the weights of the phases equal.
        count -= count % study.season;
    }
    study.dropped_horizons = study.horizons.split_off(count);
}

/// The step at which about 24 origins cover `span` periods, or a smaller one if `candidate_count`
/// consecutive periods would hold too few origins.
///
/// It is a power of the smallest prime that does not divide `season`. The origins therefore cycle
/// through every phase of the season, and when appended data raises the step, the new grid is a
/// subset of the old one, whose fits are stored.
fn choose_step(span: usize, season: usize, candidate_count: usize) -> usize {
    // No permitted season is a multiple of all the primes up to 19.
    let base = [2, 3, 5, 7, 11, 13, 17].into_iter().find(|&prime| !season.is_multiple_of(prime));
    let base = base.unwrap_or(19);
    let mut step = 1;
    while step * (TOLERATED_ORIGIN_COUNT - 1) < span
        && candidate_count / (step * base) >= TARGET_MIN_ORIGIN_COUNT
    {
        step *= base;
    }
    step
}
