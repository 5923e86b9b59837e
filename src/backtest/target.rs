//! A series of the study, as it is forecast and scored.

use super::fitting::fit_and_forecast;
use crate::Result;
use crate::data::{
    AsOfSeries, ColumnIndex, History, HistoryWindow, Lead, Period, ScaleEstimator, Series, Target,
    WindowRequest,
};
use crate::models::{FitError, Model, Training};
use crate::study::{SeriesSpec, Study};

/// One series of a study, with its data and origins.
#[derive(Clone, Debug)]
pub struct TargetSeries<'a> {
    /// The study.
    pub study: &'a Study,
    /// The study's definition of the series.
    pub spec: &'a SeriesSpec,
    /// The forecast origins, oldest first.
    pub origins: Vec<Period>,
    pub(super) series: AsOfSeries<'a>,
}

impl<'a> TargetSeries<'a> {
    /// Loads `spec`, one of the series of `study`.
    ///
    /// # Errors
    /// An input error if its transform takes the log of a value that is not positive.
    pub fn new(study: &'a Study, spec: &'a SeriesSpec, columns: &ColumnIndex<'_>) -> Result<Self> {
        let (series, origins) = study.load_series(spec, columns)?;
        Ok(Self { study, spec, origins, series })
    }

    /// Returns the transformed series, as last published.
    pub(crate) fn get_transformed(&self) -> &Series {
        self.series.get_transformed()
    }

    /// Returns the series from which histories are taken, as last published.
    pub(crate) fn get_modelled(&self) -> &Series {
        self.series.get_modelled()
    }

    /// Returns the window of a fit at `origin`, or `None` if it has no observation.
    pub(crate) fn get_window(&self, origin: Period) -> Option<HistoryWindow<'_>> {
        self.series.get_window(WindowRequest::from_origin(origin))
    }

    /// Returns the window at the last origin, or `None` if it has no observation.
    pub(crate) fn get_latest_window(&self) -> Option<HistoryWindow<'_>> {
        self.get_window(*self.origins.last()?)
    }

    /// Returns the lowest value of a forecast or a bound from `origin`; −∞ if there is none.
    pub(crate) fn get_lower_bound(&self, origin: Period) -> f64 {
        match self.study.non_negative {
            true => self.series.get_lower_bound(origin),
            false => f64::NEG_INFINITY,
        }
    }

    /// Converts `predictions` from `origin`, one for each of the study's horizons, to the values of
    /// their target periods in the data's own units. A level that depends on a step without a
    /// prediction is NaN.
    pub fn convert_to_levels(&self, origin: Period, predictions: &[f64]) -> Vec<f64> {
        let window = self.get_window(origin);
        // A change or an average that starts after unpublished periods does not determine a level.
        let window =
            window.filter(|it| self.study.target == Target::Value || it.get_shortfall() == 0);
        let Some(window) = window else { return vec![f64::NAN; predictions.len()] };
        let steps = self.study.horizons.iter().map(|horizon| window.get_shortfall() + horizon);
        let mut path =
            vec![f64::NAN; 1 + window.get_shortfall() + self.study.get_longest_horizon()];
        steps.clone().zip(predictions).for_each(|(step, &prediction)| path[step] = prediction);
        window.build_level_converter(self.study.non_negative).convert_path(&mut path[1..]);
        steps.map(|step| path[step]).collect()
    }

    /// Returns the value, in the data's own units, of the period that is forecast from `origin` at
    /// `horizon`; NaN if the forecast has no actual.
    pub fn get_level_actual(&self, origin: Period, horizon: usize) -> f64 {
        self.series.get_level_actual(origin, horizon, self.study.actuals)
    }

    /// Returns the window at the first origin, with NaN in its gaps.
    pub(crate) fn get_first_window(&self) -> Series {
        let window = self.origins.first().and_then(|&origin| self.get_window(origin));
        window.map(|window| window.to_series()).unwrap_or_default()
    }

    /// Lists the lead of each of the study's horizons, for a history that ends `shortfall` periods
    /// before its origin.
    pub(crate) fn list_leads(&self, shortfall: usize) -> Vec<Lead> {
        self.study.target.list_leads(&self.study.horizons, shortfall)
    }

    /// Fits `model` to `window`, without predictors and with seed 0, and returns its prediction at
    /// each of the study's horizons.
    pub(crate) fn fit_and_forecast(
        &self,
        model: &dyn Model,
        window: &HistoryWindow<'_>,
    ) -> Result<Vec<f64>, FitError> {
        let leads = self.list_leads(window.get_shortfall());
        let history = History { levels: Some(window.get_levels()), ..window.build_history(None) };
        let training = Training::from_history(history, &leads, 0);
        let history = training.history();
        let points = fit_and_forecast(model, &training, history, &self.study.horizons)?.points;
        let lower_bound = self.get_lower_bound(history.origin);
        Ok(points.into_iter().map(|point| point.max(lower_bound)).collect())
    }

    /// Returns the outcome that the forecast from `origin` at `horizon` is scored against; NaN if a
    /// value that it needs is missing.
    pub(crate) fn get_actual(&self, origin: Period, horizon: usize) -> f64 {
        self.series.get_actual(origin, horizon, self.study.actuals)
    }

    /// See [`ScaleEstimator::compute_scale`].
    pub(crate) fn compute_scale(&self) -> Option<f64> {
        self.build_scale_estimator().compute_scale()
    }

    /// See [`ScaleEstimator::compute_rms_scale`].
    pub(crate) fn compute_rms_scale(&self) -> Option<f64> {
        self.build_scale_estimator().compute_rms_scale()
    }

    /// See [`ScaleEstimator::build_lookup`].
    pub(crate) fn build_scale_lookup(&self) -> impl Fn(Period, usize) -> f64 {
        self.build_scale_estimator().build_lookup(self.study.actuals)
    }

    fn build_scale_estimator(&self) -> ScaleEstimator<'_> {
        self.study.build_scale_estimator(&self.series, &self.origins)
    }
}
