//! Validates a resolved study against its data.

use itertools::Itertools;
use rayon::prelude::*;

use super::model_spec::ModelSpec;
use super::resolved::Study;
use super::series_spec::SeriesSpec;
use crate::data::{ColumnIndex, Dataset, Period, Target};
use crate::{Error, Result};

/// A series and its forecasts are held in memory together.
const MAX_FORECASTS_PER_SERIES: usize = 10_000_000;

/// The properties of a series that need all of its vintages.
struct SeriesMeasurement {
    origin_count: usize,
    ragged_edge: usize,
    is_rescaled: bool,
}

/// Loads each series once, and records its ragged edge and whether it is rescaled.
///
/// # Errors
/// An input error if a transform cannot be applied, no series has an origin, or a series has too
/// many forecasts.
pub(super) fn check_and_measure_series(study: &mut Study, columns: &ColumnIndex<'_>) -> Result<()> {
    let measure_series = |spec| {
        let (series, origins) = study.load_series(spec, columns)?;
        Ok(SeriesMeasurement {
            origin_count: origins.len(),
            ragged_edge: series.measure_ragged_edge(&origins),
            is_rescaled: study.build_scale_estimator(&series, &origins).is_rescaled(),
        })
    };
    // Collecting before the first error is taken makes that error independent of the threads.
    let results: Vec<Result<_>> = study.series.par_iter().map(measure_series).collect();
    let measurements: Vec<_> = results.into_iter().try_collect()?;
    check_origin_count(study, measurements.iter().map(|it| it.origin_count).max().unwrap_or(0))?;
    check_predictor_transforms(study, columns)?;
    for (spec, measurement) in study.series.iter_mut().zip(measurements) {
        spec.ragged_edge = measurement.ragged_edge;
        study.rescaled_series.extend(measurement.is_rescaled.then(|| spec.id.clone()));
    }
    Ok(())
}

/// Checks that horizon 0, if the study has it, is a value that can be unpublished at its origin.
pub(super) fn check_nowcast(study: &Study) -> Result<()> {
    if study.horizons[0] > 0 {
        return Ok(());
    }
    if study.target != Target::Value {
        return Err(Error::input("horizon 0 needs a study whose `target` is the value").with_help(
            "a change or an average over 0 periods is empty; set a `transform` instead",
        ));
    }
    if study.actuals.is_none() && study.series.iter().all(|spec| spec.publication_lag == 0) {
        return Err(Error::input(
            "horizon 0 is a nowcast of the origin's own period, which every series has published",
        )
        .with_help("set the series' `publication_lag`, or start the horizons at 1"));
    }
    Ok(())
}

fn check_origin_count(study: &Study, max_origin_count: usize) -> Result<()> {
    if max_origin_count == 0 {
        return Err(Error::input("no series has an origin to forecast from").with_help(
            "a series needs values after its transform, and dates that suit `[origins]` and the \
             longest horizon",
        ));
    }
    let forecast_count = max_origin_count * study.horizons.len() * study.models.len();
    if forecast_count > MAX_FORECASTS_PER_SERIES {
        return Err(Error::input(format!(
            "one series would have {forecast_count} forecasts; the limit is {MAX_FORECASTS_PER_SERIES}"
        ))
        .with_help("use fewer origins, horizons or models"));
    }
    Ok(())
}

fn check_predictor_transforms(study: &Study, columns: &ColumnIndex<'_>) -> Result<()> {
    let predictors = study.iter_all_models().flat_map(ModelSpec::predictors);
    let members = study.series.iter().map(|spec| spec.member.as_deref()).unique().collect_vec();
    for predictor in predictors.unique_by(|it| (&it.column, it.transform.to_string())) {
        for &member in &members {
            columns.check_transform(&predictor.to_request(member).column)?;
        }
    }
    Ok(())
}

impl Study {
    /// Finds the series whose level is not comparable across vintages, each with the months of the
    /// releases that shifted it.
    pub(crate) fn find_rebased_series(
        &self,
        dataset: &Dataset,
    ) -> Result<Vec<(&SeriesSpec, Vec<Period>)>> {
        if dataset.vintages.is_empty() {
            return Ok(Vec::new());
        }
        let columns = ColumnIndex::new(dataset);
        let levels = self.series.iter().filter(|spec| spec.transform.is_level_like());
        let rebasings = levels.map(|spec| {
            let (series, origins) = self.load_series(spec, &columns)?;
            Ok((spec, self.build_scale_estimator(&series, &origins).list_rebasing_months()))
        });
        rebasings.filter_ok(|(_, months)| !months.is_empty()).collect()
    }
}
