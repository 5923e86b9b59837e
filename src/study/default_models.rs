//! The models of a study that names none, and the defaults that bound their CPU time.

use rayon::prelude::*;

use super::file::StudyFile;
use super::model_entry::ModelEntry;
use super::origins::RefitSchedule;
use super::resolved::Study;
use super::source::Overrides;
use crate::data::{ColumnIndex, WindowRequest};
use crate::numerics::statistics::intermittency::is_intermittent_count;

const LOCAL_KINDS: [&str; 8] =
    ["naive", "drift", "rolling_mean", "seasonal_naive", "autoreg", "arima", "ets", "theta"];
const INTERMITTENT_KINDS: [&str; 2] = ["croston", "tsb"];
/// These are pooled if the study has a large pool.
const POOLABLE_KINDS: [&str; 5] = ["elastic_net", "random_forest", "gbm", "lstm", "nbeats"];
/// The history length to which `ModelCapabilities::seconds` refers.
const REFERENCE_LENGTH: f64 = 800.0;
/// The estimated CPU time above which an unpooled model is not refitted at every origin.
const MAX_MODEL_SECONDS: f64 = 120.0;
/// A larger study is measured on this many series, evenly spaced in its list.
const MAX_MEASURED_SERIES: usize = 5000;

/// The properties of a study's data that its default models depend on.
pub(super) struct DefaultModels {
    /// Whether most series are intermittent in their first training window.
    pub(super) is_intermittent: bool,
    is_pooled: bool,
    /// The estimated total length of the training windows; 0 if refits are not limited.
    value_count: usize,
}

impl DefaultModels {
    /// Measures the series of `study`. Models that `file` or `overrides` names are neither pooled
    /// nor refitted less often.
    pub(super) fn new(
        study: &Study,
        columns: &ColumnIndex<'_>,
        file: &StudyFile,
        overrides: &Overrides,
    ) -> Self {
        let measure_series = |spec| {
            // `check_and_measure_series` reports a series that cannot be loaded.
            let (series, origins) = study.load_series(spec, columns).ok()?;
            let get_window = |&origin| series.get_window(WindowRequest::from_origin(origin));
            let values = origins.iter().find_map(get_window)?.raw_values();
            Some((is_intermittent_count(values), values.len() * origins.len()))
        };
        let stride = study.series.len().div_ceil(MAX_MEASURED_SERIES).max(1);
        let sample = study.series.par_iter().step_by(stride);
        let measurements: Vec<(bool, usize)> = sample.filter_map(measure_series).collect();
        let value_count = stride * measurements.iter().map(|it| it.1).sum::<usize>();
        let intermittent_count = measurements.iter().filter(|it| it.0).count();
        let is_default = file.models.is_none() && overrides.models.is_none();
        let limits_refits =
            is_default && file.origins.refit.is_none() && file.origins.split.is_none();
        Self {
            is_intermittent: 2 * intermittent_count > measurements.len(),
            is_pooled: is_default && file.pooled.is_none() && study.has_large_pool(),
            value_count: if limits_refits { value_count } else { 0 },
        }
    }

    pub(super) fn list_entries(&self) -> Vec<ModelEntry> {
        let intermittent = INTERMITTENT_KINDS.into_iter().filter(|_| self.is_intermittent);
        let local = LOCAL_KINDS.into_iter().chain(intermittent).map(ModelEntry::from_kind);
        let poolable = POOLABLE_KINDS.map(|kind| {
            let mut entry = ModelEntry::from_kind(kind);
            entry.pooled = self.is_pooled.then_some(true);
            entry
        });
        local.chain(poolable).chain([ModelEntry::from_kind("auto")]).collect()
    }

    /// Returns the schedule of an unpooled model whose reference fit takes `fit_seconds`, if a fit
    /// at every origin would take too long. The interval is a power of two, so that appended data
    /// rarely changes it.
    pub(super) fn limit_refits(&self, fit_seconds: f64) -> Option<RefitSchedule> {
        let seconds = fit_seconds * self.value_count as f64 / REFERENCE_LENGTH;
        let interval = ((seconds / MAX_MODEL_SECONDS).ceil() as usize).next_power_of_two();
        (interval > 1).then_some(RefitSchedule::Every(interval))
    }
}
