//! The part of the stored result of `graveyard forecast` that the report shows.

use crate::Result;
use crate::store::{FutureForecast, FutureForecastReader, Run};

/// It bounds the size of the page and the number of SVG files.
const MAX_CHART_COUNT: usize = 100;

/// The default is that of a run without a current result.
#[derive(Default)]
pub(crate) struct ChartedForecasts {
    pub(crate) forecasts: Vec<FutureForecast>,
    pub(crate) coverage_levels: Vec<u8>,
    /// The number of stored forecasts, including those that are not shown.
    pub(crate) total_count: usize,
}

impl ChartedForecasts {
    pub(super) fn read(run: &Run) -> Result<Self> {
        let Some(reader) = FutureForecastReader::open(run)? else { return Ok(Self::default()) };
        Ok(Self {
            forecasts: reader.iter_forecasts().take(MAX_CHART_COUNT).collect::<Result<_>>()?,
            coverage_levels: reader.coverage_levels().to_vec(),
            total_count: reader.count_forecasts(),
        })
    }
}
