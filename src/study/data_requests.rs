//! Translates a study's settings into requests to the `data` module.

use super::resolved::Study;
use super::series_spec::SeriesSpec;
use crate::Result;
use crate::data::{
    AsOfSeries, ColumnIndex, Period, ScaleEstimator, ScaleRule, Series, SeriesRequest,
};

impl Study {
    pub(super) fn build_series_request<'a>(&'a self, spec: &'a SeriesSpec) -> SeriesRequest<'a> {
        SeriesRequest {
            id: &spec.id,
            column: spec.to_column_request(),
            sample: self.sample,
            gaps: &self.gaps,
            target: self.target,
            window_length: self.origins.window,
            uses_latest_vintage: self.origins.latest,
        }
    }

    /// Loads the data of `spec`, and lists its origins, oldest first.
    pub(crate) fn load_series<'a>(
        &'a self,
        spec: &'a SeriesSpec,
        columns: &ColumnIndex<'_>,
    ) -> Result<(AsOfSeries<'a>, Vec<Period>)> {
        let series = AsOfSeries::load(self.build_series_request(spec), columns)?;
        let mut origins = Vec::new();
        if self.origins.latest && !series.get_modelled().is_empty() {
            origins.push(series.get_latest_origin());
        } else if !series.get_modelled().is_empty() {
            origins = self.list_origins(spec, series.get_modelled());
            origins.retain(|&origin| series.has_snapshot_at(origin));
        }
        Ok((series, origins))
    }

    /// Applies the origin rule to `series`, which holds the values of `spec`.
    pub(crate) fn list_origins(&self, spec: &SeriesSpec, series: &Series) -> Vec<Period> {
        self.origins.list_origins(series, &self.horizons, spec.publication_lag)
    }

    pub(crate) fn build_scale_estimator<'a>(
        &self,
        series: &'a AsOfSeries<'a>,
        origins: &'a [Period],
    ) -> ScaleEstimator<'a> {
        let rule = ScaleRule {
            lag: self.scale_lag,
            allows_rescaling: self.rescale,
            has_several_series: self.series.len() > 1,
            longest_horizon: self.get_longest_horizon(),
        };
        ScaleEstimator { series, origins, rule }
    }
}
