//! A parallel pass over the stored forecasts, whose results do not depend on the thread count.

use itertools::Itertools;
use rayon::prelude::*;

use crate::Result;
use crate::store::{ForecastReader, SeriesForecasts};

/// The stored columns that a pass reads.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Projection {
    Points,
    /// The points and the models' own quantiles.
    Distributions,
}

/// Passes the result of `map_series` for each series to `consume_result`.
///
/// Blocks are mapped in parallel in batches, which bounds memory. Results are consumed in order,
/// so that floating-point sums do not depend on the thread count.
pub(crate) fn map_each_series<T: Send>(
    forecasts: &ForecastReader,
    projection: Projection,
    map_series: impl Fn(&SeriesForecasts) -> Result<T> + Sync,
    mut consume_result: impl FnMut(T),
) -> Result<()> {
    let map_block = |&index: &usize| {
        let block = match projection {
            Projection::Points => forecasts.read_point_block(index)?,
            Projection::Distributions => forecasts.read_block(index)?,
        };
        block.par_iter().map(&map_series).collect()
    };
    let block_indices = (0..forecasts.count_blocks()).collect_vec();
    for batch in block_indices.chunks(4 * rayon::current_num_threads()) {
        let results: Vec<Vec<T>> = batch.par_iter().map(map_block).collect::<Result<_>>()?;
        results.into_iter().flatten().for_each(&mut consume_result);
    }
    Ok(())
}
