//! Fits one regression for each lead, or one that is iterated, to the sampled windows of a pool.

use std::borrow::Cow;

use itertools::{Itertools, izip};

use super::covariates::CovariateEncoder;
use super::sample::{MAX_CELLS, MAX_WINDOW_VALUES, RowEncoder, WindowSample, count_windows};
use super::window::{ScaledWindow, WindowShape};
use crate::data::{CalendarCovariates, History, Lead};
use crate::models::divergence::DivergenceCheck;
use crate::models::parallel::map_in_parallel;
use crate::models::regression::inputs::{InputEncoder, InputSeries, PredictorReduction};
use crate::models::regression::regressor::{
    FittedRegression, RegressionBytes, RegressionSample, Regressor, WindowSummary,
};
use crate::models::regression::rows::check_size;
use crate::models::{DistributionRequest, Fit, FitError, Fitted, Forecast, Training};
use crate::numerics::statistics::moments::Scaler;

/// The summary statistics of a window are inputs if there are this many rows for each input.
const MIN_ROWS_PER_INPUT: usize = 10;
/// The number of histories that one parallel task forecasts.
const HISTORIES_PER_TASK: usize = 32;
/// An upper bound on the number of inputs that are not lags.
const MAX_OTHER_INPUTS: usize = 128;

/// A regression method with settings whose `scaling` is `"window"`.
pub(crate) struct PooledRegression<'a> {
    pub(crate) regressor: &'a dyn Regressor,
    pub(crate) lag_count: usize,
    /// The seasonal periods that each window is adjusted for.
    pub(crate) seasons: &'a [usize],
    /// The seasonal periods of the calendar covariates.
    pub(crate) calendar: &'a [f64],
    pub(crate) reduction: PredictorReduction,
    pub(crate) max_rows: usize,
    pub(crate) is_recursive: bool,
}

impl PooledRegression<'_> {
    /// Fits the regressions of the leads in parallel.
    pub(crate) fn fit(&self, training: &Training<'_>) -> Fit<'static> {
        let (encoder, leads) = (self.build_encoder(training)?, self.list_fitted_leads(training));
        let sample = WindowSample::draw(&encoder, training, leads[0].last_step, self.max_rows);
        // If all members are constant, the baseline is exact.
        let is_constant =
            sample.is_empty() && training.members.iter().any(|it| it.values.len() > 2);
        let fit_lead = |index: usize| {
            let (lead, rows) = (leads[index], sample.build_rows(&encoder, leads[index]));
            self.check_row_count(&rows)?;
            let bounds = rows.y.iter().copied().minmax().into_option().unwrap_or_default();
            Ok(LeadRegression { lead, bounds, regression: self.regressor.fit_regression(&rows)? })
        };
        let lead_count = if is_constant { 0 } else { leads.len() };
        let regressions =
            map_in_parallel(lead_count, fit_lead).into_iter().collect::<Result<_, FitError>>()?;
        Ok(Box::new(PooledFit {
            encoder,
            regressions,
            is_recursive: self.is_recursive,
            is_non_negative: training.members.iter().all(is_non_negative),
        }))
    }

    /// Builds the sample of the first regression of [`fit`](Self::fit), with its inputs and the scaler
    /// of its target. All are in the units of their windows.
    pub(crate) fn build_first_sample(
        &self,
        training: &Training<'_>,
    ) -> Result<(RegressionSample, Vec<InputSeries>, Scaler), FitError> {
        // Periods relative to origin 0 are those of the calendar.
        let members = training.members.iter().map(|member| History { origin: 0, ..member.clone() });
        let training = Training { members: members.collect(), ..*training };
        let (encoder, lead) =
            (self.build_encoder(&training)?, self.list_fitted_leads(&training)[0]);
        let rows = WindowSample::draw(&encoder, &training, lead.last_step, self.max_rows)
            .build_rows(&encoder, lead);
        self.check_row_count(&rows)?;
        let lags = (InputEncoder::TARGET_NAME.to_owned(), self.lag_count);
        let summaries = encoder.shape.iter_summary_names().map(|name| (name.to_owned(), 1));
        let inputs = [lags].into_iter().chain(summaries).chain(encoder.covariates.list_inputs());
        let scaler = Scaler { mean: 0.0, deviation: 1.0 };
        let inputs = inputs.filter(|&(_, lags)| lags > 0).map(|(name, lags)| InputSeries {
            name,
            lags,
            scaler,
        });
        Ok((rows, inputs.collect(), scaler))
    }

    /// The peak bytes of [`fit`](Self::fit), with a regression in progress on every worker.
    pub(crate) fn estimate_memory(&self, training: &Training<'_>) -> usize {
        let (shape, predictors) = (self.build_shape(training), &training.history().predictors);
        let lags = self.reduction.list_largest_lags(training.history());
        let column_count = self.lag_count + lags.iter().sum::<usize>() + MAX_OTHER_INPUTS;
        let value_count = training.count_values();
        let row_count = self.max_rows.min(value_count).min(MAX_WINDOW_VALUES / shape.length);
        let sample_cells = (row_count * column_count).min(MAX_CELLS);
        let RegressionBytes { working, retained } = self.regressor.estimate_bytes(
            row_count.min(MAX_CELLS / (column_count - MAX_OTHER_INPUTS + 1)),
            column_count,
        );
        let lead_count = self.list_fitted_leads(training).len();
        let shared_cells =
            row_count * (shape.length + MAX_OTHER_INPUTS) + 2 * value_count * predictors.len();
        let task_bytes = working + size_of::<f64>() * sample_cells;
        size_of::<f64>() * shared_cells
            + lead_count.min(rayon::current_num_threads()) * task_bytes
            + lead_count * retained
    }

    fn list_fitted_leads(&self, training: &Training<'_>) -> Vec<Lead> {
        match self.is_recursive {
            false => training.leads.to_vec(),
            true => vec![Lead::from_step(1)],
        }
    }

    fn build_shape(&self, training: &Training<'_>) -> WindowShape {
        WindowShape::new(self.lag_count, self.seasons, find_max_length(training))
    }

    fn build_encoder(&self, training: &Training<'_>) -> Result<RowEncoder, FitError> {
        let calendar = CalendarCovariates::new(
            training.history().frequency,
            self.calendar,
            find_max_length(training),
            self.regressor.get_calendar_encoding(),
        );
        let covariates = CovariateEncoder::fit(training, calendar, self.reduction)?;
        let mut encoder = RowEncoder { shape: self.build_shape(training), covariates };
        check_size(0, encoder.count_columns())?;
        let reach = Lead::reach(&self.list_fitted_leads(training));
        let row_count: usize = training.members.iter().map(|it| count_windows(it, reach)).sum();
        let min_row_count = MIN_ROWS_PER_INPUT * encoder.shape.count_inputs();
        encoder.shape.summary = match row_count.min(self.max_rows) >= min_row_count {
            true => self.regressor.get_window_summary(),
            false => WindowSummary::None,
        };
        if encoder.count_columns() == 0 {
            return Err(FitError::Skipped("needs own lags or a predictor".into()));
        }
        Ok(encoder)
    }

    fn check_row_count(&self, rows: &RegressionSample) -> Result<(), FitError> {
        let min_row_count = self.regressor.get_min_rows(rows.x.ncols());
        match rows.y.len() < min_row_count {
            true => Err(FitError::Skipped(format!(
                "needs at least {min_row_count} windows in the pool with an outcome at step {}",
                rows.last_step
            ))),
            false => Ok(()),
        }
    }
}

fn find_max_length(training: &Training<'_>) -> usize {
    training.members.iter().map(|member| member.values.len()).max().unwrap_or(0)
}

fn is_non_negative(history: &History<'_>) -> bool {
    history.values.iter().all(|&value| value >= 0.0)
}

struct LeadRegression {
    lead: Lead,
    /// The range of its training targets, to which predictions are clamped.
    bounds: (f64, f64),
    regression: Box<dyn FittedRegression>,
}

struct PooledFit {
    encoder: RowEncoder,
    /// One for each lead, or one for a recursion. It is empty if all members are constant.
    regressions: Vec<LeadRegression>,
    is_recursive: bool,
    /// Whether no member has a negative value. A series that has none gets no negative forecast.
    is_non_negative: bool,
}

impl PooledFit {
    /// Forecasts `leads` for each of `histories`. A result does not depend on the other histories.
    fn forecast_batch(
        &self,
        histories: &[History<'_>],
        leads: &[Lead],
    ) -> Vec<Result<Vec<f64>, FitError>> {
        let covariates =
            histories.iter().map(|it| self.encoder.covariates.encode(it)).collect_vec();
        let floors = histories.iter().map(|it| match self.is_non_negative && is_non_negative(it) {
            true => 0.0,
            false => f64::NEG_INFINITY,
        });
        let (floors, shape) = (floors.collect_vec(), &self.encoder.shape);
        let predict_lead = |windows: &[ScaledWindow], lead: Lead, elapsed_steps: usize| {
            let fit = self.regressions.iter().find(|fit| fit.lead == lead);
            let targets = fit.map_or(vec![0.0; windows.len()], |fit| {
                let rows =
                    izip!(windows, &covariates, histories).map(|(window, covariates, history)| {
                        (window, covariates, history.values.len() - 1 + elapsed_steps)
                    });
                let targets = fit.regression.predict_rows(&self.encoder.build_matrix(lead, rows));
                targets.into_iter().map(|it| it.clamp(fit.bounds.0, fit.bounds.1)).collect()
            });
            let forecasts = izip!(windows, targets, &floors).map(|(window, target, &floor)| {
                window.restore_target(lead, target).clamp(floor, f64::INFINITY)
            });
            forecasts.collect_vec()
        };
        if !self.is_recursive {
            let windows =
                histories.iter().map(|it| ScaledWindow::new(shape, it.values)).collect_vec();
            let by_lead = leads.iter().map(|&lead| predict_lead(&windows, lead, 0)).collect_vec();
            let get_points =
                |index: usize| Ok(by_lead.iter().map(|points| points[index]).collect());
            return (0..histories.len()).map(get_points).collect();
        }
        let tails =
            histories.iter().map(|it| &it.values[it.values.len().saturating_sub(shape.length)..]);
        let (mut paths, reach) = (tails.map(Cow::Borrowed).collect_vec(), Lead::reach(leads));
        for elapsed_steps in 0..reach {
            let windows = paths.iter().map(|path| ScaledWindow::new(shape, path)).collect_vec();
            let values = predict_lead(&windows, Lead::from_step(1), elapsed_steps);
            paths.iter_mut().zip(values).for_each(|(path, value)| path.to_mut().push(value));
        }
        let read_points = |(history, path): (&History<'_>, Cow<'_, [f64]>)| {
            let points = Lead::read_off(leads, &path[path.len() - reach..]);
            DivergenceCheck::default()
                .reject_divergent(history.values, leads, &points)
                .map(|()| points)
        };
        histories.iter().zip(paths).map(read_points).collect()
    }
}

impl Fitted for PooledFit {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        self.forecast_batch(std::slice::from_ref(history), leads).remove(0)
    }

    fn make_forecasts(
        &self,
        histories: &[History<'_>],
        leads: &[Lead],
        _: DistributionRequest,
    ) -> Vec<Result<Forecast, FitError>> {
        let batches = histories.chunks(HISTORIES_PER_TASK).collect_vec();
        let results =
            map_in_parallel(batches.len(), |index| self.forecast_batch(batches[index], leads));
        results.into_iter().flatten().map_ok(Forecast::from_points).collect()
    }

    fn get_detail(&self) -> String {
        if self.regressions.is_empty() {
            return "constant".into();
        }
        let details =
            self.regressions.iter().map(|it| (it.lead.last_step, it.regression.get_detail()));
        let details = details.filter(|(_, detail)| !detail.is_empty());
        let details = details.map(|(last_step, detail)| format!("h{last_step}: {detail}"));
        self.is_recursive.then(|| "recursive".to_owned()).into_iter().chain(details).join("; ")
    }

    fn count_parameters(&self) -> usize {
        self.regressions.iter().map(|it| it.regression.count_parameters()).sum()
    }
}
