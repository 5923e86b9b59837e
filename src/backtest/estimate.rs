//! Estimates of the CPU time that a study's missing forecasts will take.
//!
//! A model's cost is its missing work times its CPU seconds for each unit of work.
//! That rate is measured: on the stored fits or, for a dry run, on a sample of fits.

use cpu_time::ThreadTime;
use itertools::Itertools;
use rayon::prelude::*;

use super::cost::{get_prior_rate, get_work};
use super::fitting::{build_model, catch_model_panic};
use super::inputs::BlockInputs;
use super::keys::{ForecastCase, KeyedInputs};
use super::memory_budget::MemoryReservation;
use super::plan::{BacktestPlan, ModelTask};
use super::pool::IdVariant;
use super::worker::MIN_TIMED_SECONDS;
use crate::Result;
use crate::data::{Dataset, Lead};
use crate::models::{Catalogue, Family, Model, Training};
use crate::store::{ForecastCounts, RunSummary};
use crate::study::{ModelSpec, Study};

/// The engine's CPU time for each record and each forecast: keys, checkpoints and Parquet rows.
const RECORD_SECONDS: f64 = 1.6e-6;
const FORECAST_SECONDS: f64 = 0.3e-6;

/// Sampling of a model ends after this many fits or this much CPU time.
const MAX_SAMPLE_COUNT: usize = 64;
const MAX_SAMPLING_SECONDS: f64 = 1.0;
/// It ends sooner, once it has reached all of these: a number of fits, a CPU time, and a share of
/// the model's estimated time.
const MIN_SAMPLE_COUNT: usize = 4;
const MIN_SAMPLING_SECONDS: f64 = 0.1;
const MIN_SAMPLING_SHARE: f64 = 0.002;
/// A sampled fit that is expected to take longer is trained on part of its data.
const MAX_SAMPLE_SECONDS: f64 = 0.3;
/// Such a history keeps at least this many values, plus twice the longest lead.
const MIN_SAMPLE_LENGTH: usize = 400;
/// The forecasts that are timed for a fit that serves many.
const MAX_TIMED_FORECASTS: usize = 16;
/// Steps of three low-discrepancy sequences, which spread any number of samples evenly.
const SEQUENCE_STEPS: [f64; 3] = [0.618_033_988_749_895, 0.754_877_666_246_693, 0.569_840_290_998];

/// The CPU time of the missing forecasts, at the rates of the fits in `summary`.
pub fn estimate_remaining_seconds(study: &Study, summary: &RunSummary) -> f64 {
    sum_seconds(study, summary, |_| None)
}

/// The engine's own CPU time for `forecast_count` forecasts of `study`.
pub(crate) fn estimate_overhead_seconds(study: &Study, forecast_count: usize) -> f64 {
    forecast_count as f64 * (FORECAST_SECONDS + RECORD_SECONDS / study.horizons.len() as f64)
}

/// The CPU time of the missing forecasts, at the rates of a sample of fits that are made now and
/// discarded. It starts no external program.
///
/// # Errors
/// If a model of `study` cannot be built from `catalogue`.
pub fn estimate_seconds_by_sampling(
    study: &Study,
    dataset: &Dataset,
    catalogue: &Catalogue,
    summary: &RunSummary,
) -> Result<f64> {
    let plan = BacktestPlan::new(study, dataset);
    let measure_model = |(index, spec): (usize, &ModelSpec)| {
        let counts: ForecastCounts =
            study.list_replicate_indices(&spec.name).map(|index| summary.models[index]).sum();
        // Reading the clock would cost as much as such a fit.
        let is_timed =
            spec.get_forecaster().is_some_and(|it| it.capabilities.seconds >= MIN_TIMED_SECONDS);
        if spec.family == Family::External || !is_timed || counts.count_missing() == 0 {
            return Ok(None);
        }
        let model = build_model(catalogue, study, spec)?;
        measure_rate(&plan, index, model.as_ref(), counts.work.get_missing())
    };
    let models = study.iter_all_models().collect_vec().into_par_iter().enumerate().with_max_len(1);
    let rates: Vec<Option<f64>> = models.map(measure_model).collect::<Result<_>>()?;
    let get_rate = |spec: &ModelSpec| {
        *rates.get(study.list_replicate_indices(spec.get_base_name()).next()?)?
    };
    Ok(sum_seconds(study, summary, get_rate))
}

fn sum_seconds(
    study: &Study,
    summary: &RunSummary,
    get_sampled_rate: impl Fn(&ModelSpec) -> Option<f64>,
) -> f64 {
    let get_seconds = |(spec, counts): (&ModelSpec, &ForecastCounts)| {
        let stored_rate = (counts.work.fitted > 0.0).then(|| counts.seconds / counts.work.fitted);
        let rate = get_sampled_rate(spec).or(stored_rate);
        counts.work.get_missing() * rate.unwrap_or_else(|| get_prior_rate(study, spec))
    };
    let fit_seconds: f64 = study.iter_all_models().zip(&summary.models).map(get_seconds).sum();
    fit_seconds + estimate_overhead_seconds(study, summary.total().count_missing())
}

/// The seconds for each unit of work of the model with the study index `model_index`.
fn measure_rate(
    plan: &BacktestPlan<'_>,
    model_index: usize,
    model: &dyn Model,
    missing_work: f64,
) -> Result<Option<f64>> {
    let (study, start_time) = (plan.study, ThreadTime::now());
    let tasks = plan.tasks.iter().filter(|task| task.model_index == model_index).collect_vec();
    // A series is drawn in proportion to its length, as is its share of the work.
    let mut total_length = 0;
    let accumulate_length = |spec| {
        total_length += plan.count_periods(spec);
        total_length
    };
    let cumulative_lengths = study.series.iter().map(accumulate_length).collect_vec();
    let (mut samples, mut rate) = (Vec::new(), None);
    for sample_index in 0..MAX_SAMPLE_COUNT {
        let draw_index = |sequence: usize, count: usize| {
            ((0.5 + sample_index as f64 * SEQUENCE_STEPS[sequence]).fract() * count as f64) as usize
        };
        let series_index =
            cumulative_lengths.partition_point(|&end| end <= draw_index(0, total_length));
        let task = tasks[draw_index(1, tasks.len())];
        let series_range = plan.get_fit_range(task.forecaster.scope, series_index);
        let preceding_length =
            series_range.start.checked_sub(1).map_or(0, |it| cumulative_lengths[it]);
        let length = cumulative_lengths[series_range.end - 1] - preceding_length;
        let block = KeyedInputs::load(plan, series_range, IdVariant::Current)?;
        let cases = block.list_cases(task);
        let fits = cases.chunk_by(|a, b| a.fit == b.fit).collect_vec();
        let Some(fit_cases) = fits.get(draw_index(2, fits.len())) else { continue };
        let work = f64::from(fit_cases[0].work) * fit_cases.len() as f64;
        let expected_seconds = work * rate.unwrap_or_else(|| get_prior_rate(study, task.spec));
        let fraction = (MAX_SAMPLE_SECONDS / expected_seconds).min(1.0);
        if let Some(seconds) = time_fit(&block.inputs, task, model, fit_cases, fraction) {
            // Each sample is weighted by the inverse of its probability.
            let weight = fits.len() as f64 / length as f64;
            samples.push((weight * seconds, weight * work));
            // The first fit also pays for cold caches and the initialisation of libraries.
            let warm_samples = samples[usize::from(samples.len() > MIN_SAMPLE_COUNT)..].iter();
            let (seconds, work) = warm_samples.fold((0.0, 0.0), |a, b| (a.0 + b.0, a.1 + b.1));
            rate = Some(seconds / work);
        }
        let spent_seconds = start_time.elapsed().as_secs_f64();
        let is_enough = samples.len() >= MIN_SAMPLE_COUNT
            && spent_seconds
                > MIN_SAMPLING_SECONDS.max(MIN_SAMPLING_SHARE * missing_work * rate.unwrap_or(0.0));
        if is_enough || spent_seconds > MAX_SAMPLING_SECONDS {
            break;
        }
    }
    Ok(rate)
}

/// The CPU seconds of the fit and forecasts of `fit_cases`, extrapolated from about `fraction` of its
/// training values; none if it has no history.
fn time_fit(
    inputs: &BlockInputs<'_>,
    task: &ModelTask<'_>,
    model: &dyn Model,
    fit_cases: &[ForecastCase],
    fraction: f64,
) -> Option<f64> {
    let fit = &fit_cases[0].fit;
    let leads = inputs.list_leads(task, fit);
    let mut training = inputs.build_training(task, fit, &leads).ok()?;
    let mut reservation = MemoryReservation::default();
    if reservation.grow_to(model.estimate_memory(&training)).is_err() {
        return Some(0.0);
    }
    let get_size = |it: &Training<'_>| get_work(task.spec, it.count_values(), it.members.len());
    let (value_count, full_work) = (training.count_values() as f64, get_size(&training));
    training.members.truncate((fraction * training.members.len() as f64).ceil() as usize);
    let length_fraction = fraction * value_count / training.count_values() as f64;
    let min_length = MIN_SAMPLE_LENGTH + 2 * Lead::reach(&leads) + training.validation.unwrap_or(0);
    for history in &mut training.members {
        let length = ((length_fraction * history.values.len() as f64) as usize).max(min_length);
        if length < history.values.len() {
            *history = history.truncate_to(length);
        }
    }
    let start_time = ThreadTime::now();
    let fitted = catch_model_panic(|| model.fit(&training));
    let mut seconds = start_time.elapsed().as_secs_f64() * full_work / get_size(&training);
    if let Ok(fitted) = fitted {
        let (timed_cases, start_time) =
            (&fit_cases[..fit_cases.len().min(MAX_TIMED_FORECASTS)], ThreadTime::now());
        for case in timed_cases {
            _ = inputs.make_forecast(
                task,
                fit,
                fitted.as_ref(),
                &leads,
                (case.member_index, case.origin),
            );
        }
        seconds +=
            start_time.elapsed().as_secs_f64() * fit_cases.len() as f64 / timed_cases.len() as f64;
    }
    Some(seconds)
}
