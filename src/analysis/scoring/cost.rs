//! The CPU time and parameter counts of a model's fits.

use std::ops::AddAssign;

use crate::store::{ForecastStatus, SeriesForecasts};
use crate::study::Study;

/// Sums over a model's fits. A fit is one series at one origin, with all of its horizons.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FitCost {
    pub(crate) fit_count: u64,
    pub(crate) seconds: f64,
    forecast_count: u64,
    parameter_sum: f64,
}

impl FitCost {
    pub(crate) fn from_forecasts(
        study: &Study,
        forecasts: &SeriesForecasts,
        seed_index: usize,
    ) -> Self {
        let (mut cost, mut previous_fit_origin) = (Self::default(), None);
        let refit = study.models[seed_index].get_forecaster().map(|it| it.refit);
        for origin_index in 0..forecasts.origins.len() {
            let mut was_attempted = false;
            for horizon_index in 0..study.horizons.len() {
                let cell = forecasts.get_cell(seed_index, origin_index, horizon_index);
                if matches!(cell.status, ForecastStatus::Ok | ForecastStatus::Failed) {
                    was_attempted = true;
                    cost.seconds += cell.seconds;
                }
                if cell.status == ForecastStatus::Ok {
                    cost.forecast_count += 1;
                    cost.parameter_sum += cell.parameters as f64;
                }
            }
            let origins = &forecasts.origins;
            let fit_origin = refit.map_or(origins[origin_index], |refit| {
                study.find_fit_origin(refit, forecasts.series_index, origins, origin_index)
            });
            let is_new_fit = previous_fit_origin.replace(fit_origin) != Some(fit_origin);
            cost.fit_count += u64::from(was_attempted && is_new_fit);
        }
        cost
    }

    pub(crate) fn compute_seconds_per_fit(self) -> f64 {
        self.seconds / self.fit_count as f64
    }

    pub(crate) fn compute_mean_parameter_count(self) -> f64 {
        self.parameter_sum / self.forecast_count as f64
    }
}

impl AddAssign for FitCost {
    fn add_assign(&mut self, other: Self) {
        self.fit_count += other.fit_count;
        self.seconds += other.seconds;
        self.forecast_count += other.forecast_count;
        self.parameter_sum += other.parameter_sum;
    }
}
