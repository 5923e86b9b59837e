//! The MASE scale of a series, and the rebasings that invalidate it.

use itertools::Itertools;

use super::actuals::Actuals;
use super::series::AsOfSeries;
use super::vintage::SeriesVintage;
use super::window::WindowRequest;
use crate::data::Period;
use crate::numerics::statistics::differencing::difference;
use crate::numerics::statistics::moments::compute_mean;

/// A release that shifts the median past value by more than this fraction of the MASE scale is a
/// rebasing (a new base period or definition), not a revision.
const MIN_REBASING_SHIFT: f64 = 0.5;

/// A series whose scale over the scored periods exceeds its training scale by this factor would
/// dominate the mean MASE of several series, so it takes the former.
const MAX_SCALE_RATIO: f64 = 10.0;

/// The study's settings that determine MASE scales.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScaleRule {
    /// The lag of the differences that are averaged.
    pub(crate) lag: usize,
    /// Whether the scored periods may replace the training window; see [`MAX_SCALE_RATIO`].
    pub(crate) allows_rescaling: bool,
    /// If not, there is no mean over series to protect and a shock should give a large MASE, so only
    /// a missing training scale is replaced.
    pub(crate) has_several_series: bool,
    pub(crate) longest_horizon: usize,
}

/// Computes the MASE scale of a series that is forecast from `origins`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScaleEstimator<'a> {
    pub(crate) series: &'a AsOfSeries<'a>,
    pub(crate) origins: &'a [Period],
    pub(crate) rule: ScaleRule,
}

impl<'a> ScaleEstimator<'a> {
    /// Returns the mean absolute difference in the first training window, or over the scored
    /// periods if the series [is rescaled](Self::is_rescaled); `None` for a constant series.
    pub(crate) fn compute_scale(self) -> Option<f64> {
        self.list_scale_differences().as_deref().map(compute_mean)
    }

    /// Returns the root mean square of the differences behind the [scale](Self::compute_scale).
    pub(crate) fn compute_rms_scale(self) -> Option<f64> {
        let differences = self.list_scale_differences()?;
        // Dividing by the mean first prevents the squares from overflowing.
        let mean = compute_mean(&differences);
        let square_sum: f64 = differences.iter().map(|it| (it / mean).powi(2)).sum();
        Some(mean * (square_sum / differences.len() as f64).sqrt())
    }

    /// Whether the first training window varies too little to give the scale.
    pub(crate) fn is_rescaled(self) -> bool {
        self.list_replacement_differences(self.compute_training_scale()).is_some()
    }

    /// Returns a function from origin and horizon to scale. Its result is NaN if the series has no
    /// scale, or if the actual was released after a rebasing and so is in other units.
    pub(crate) fn build_lookup(
        self,
        actuals: Option<Actuals>,
    ) -> impl Fn(Period, usize) -> f64 + use<'a> {
        let (scale, first_rebasing) =
            (self.compute_scale(), self.find_rebasings().first().copied());
        move |origin, horizon| {
            let is_rebased = first_rebasing.is_some_and(|rebasing_index| {
                let release = self.series.find_release(origin, horizon, actuals);
                release.is_some_and(|(vintage_index, _)| vintage_index >= rebasing_index)
            });
            scale.filter(|_| !is_rebased).unwrap_or(f64::NAN)
        }
    }

    /// Returns the release months of the rebasings after the first origin.
    pub(crate) fn list_rebasing_months(self) -> Vec<Period> {
        let indices = self.find_rebasings().into_iter();
        indices.filter_map(|index| self.series.vintages[index].release_month).collect()
    }

    fn list_scale_differences(self) -> Option<Vec<f64>> {
        let training = self.list_training_differences();
        self.list_replacement_differences(training.as_deref().map(compute_mean)).or(training)
    }

    fn compute_training_scale(self) -> Option<f64> {
        self.list_training_differences().as_deref().map(compute_mean)
    }

    /// Returns the absolute differences in the first training window that has a difference.
    fn list_training_differences(self) -> Option<Vec<f64>> {
        let get_window = |&origin| self.series.get_window(WindowRequest::from_origin(origin));
        let windows = self.origins.iter().filter_map(get_window);
        let mut differences = windows.map(|window| self.list_differences(window.raw_values()));
        differences.find(|it| !it.is_empty()).filter(|it| compute_mean(it).is_normal())
    }

    fn list_replacement_differences(self, training_scale: Option<f64>) -> Option<Vec<f64>> {
        let is_permitted = self.rule.allows_rescaling
            && (self.rule.has_several_series || training_scale.is_none());
        let first_origin = self.origins.first().filter(|_| is_permitted)?;
        let first_period = first_origin + 1 - self.rule.lag as Period;
        let last_period = self.origins.last()? + self.rule.longest_horizon as Period;
        // Vintages from a rebasing on are in other units than the scored actuals.
        let vintages = &self.series.vintages;
        let end_index = self.find_rebasings().first().copied().unwrap_or(vintages.len());
        let mut candidates = vintages[..end_index].iter().map(SeriesVintage::get_modelled);
        let modelled = candidates.rfind(|series| !series.is_empty())?;
        let differences =
            self.list_differences(modelled.slice_periods(first_period, last_period).values());
        let scale = compute_mean(&differences);
        let is_needed = scale > MAX_SCALE_RATIO * training_scale.unwrap_or(0.0);
        (is_needed && scale.is_normal()).then_some(differences)
    }

    fn list_differences(self, values: &[f64]) -> Vec<f64> {
        let differences = difference(values, self.rule.lag).into_iter().map(f64::abs);
        differences.filter(|difference| !difference.is_nan()).collect()
    }

    /// Returns the indices of the vintages after the first origin's that shift the whole past of a
    /// level, as a new base year shifts an index.
    fn find_rebasings(self) -> Vec<usize> {
        let AsOfSeries { vintages, request, .. } = self.series;
        let can_shift = vintages.len() > 1 && request.column.transform.is_level_like();
        let scale = can_shift.then(|| self.compute_training_scale()).flatten();
        let Some((scale, &first_origin)) = scale.zip(self.origins.first()) else {
            return Vec::new();
        };
        let versions = vintages.iter().map(SeriesVintage::get_modelled).enumerate();
        let versions = versions.skip(self.series.find_vintage_index(first_origin));
        let pairs = versions.filter(|(_, series)| !series.is_empty()).tuple_windows();
        let rebasings = pairs.filter_map(|((_, old), (vintage_index, new))| {
            let shifts = (old.start()..=old.end())
                .map(|period| (new.get_value(period) - old.get_value(period)).abs());
            let mut shifts = shifts.filter(|shift| !shift.is_nan()).collect_vec();
            let median_index = shifts.len().checked_sub(1)? / 2;
            let median = *shifts.select_nth_unstable_by(median_index, f64::total_cmp).1;
            (median > MIN_REBASING_SHIFT * scale).then_some(vintage_index)
        });
        rebasings.collect()
    }
}
