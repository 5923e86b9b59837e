//! Counts of a study's forecasts, by model and status.

use std::iter::Sum;

use serde::{Deserialize, Serialize};

use super::record::{FitOutcome, ForecastStatus};

/// Bounds the number of distinct reasons, which can contain values specific to each fit.
const MAX_CAUSES: usize = 200;

/// Counts of forecasts.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ForecastCounts {
    /// The number of forecasts in the study.
    pub planned: usize,
    /// The number that were stored before this command.
    pub reused: usize,
    /// The number that this command computed.
    pub computed: usize,
    /// The number of stored forecasts that failed.
    pub failed: usize,
    /// The number of stored forecasts that were skipped.
    pub skipped: usize,
    /// The CPU time of the stored forecasts.
    pub seconds: f64,
    /// The size of the fits, for time estimates.
    #[serde(skip)]
    pub work: WorkCounts,
}

/// The summed sizes of fits, to which their CPU time is roughly proportional.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct WorkCounts {
    /// The size of all fits in the study.
    pub planned: f64,
    /// The size of the stored fits that ran, which took [`ForecastCounts::seconds`].
    pub fitted: f64,
    /// The size of the stored fits that were skipped.
    pub skipped: f64,
}

impl WorkCounts {
    /// Returns the size of the fits that remain to be computed.
    pub fn get_missing(&self) -> f64 {
        (self.planned - self.fitted - self.skipped).max(0.0)
    }

    pub(crate) fn add_stored(&mut self, work: f32, status: ForecastStatus) {
        let total =
            if status == ForecastStatus::Skipped { &mut self.skipped } else { &mut self.fitted };
        *total += f64::from(work);
    }
}

impl ForecastCounts {
    /// Returns the number of reused and computed forecasts.
    pub fn stored(&self) -> usize {
        self.reused + self.computed
    }

    /// Returns the number of forecasts that remain to be computed.
    pub fn count_missing(&self) -> usize {
        self.planned.saturating_sub(self.stored())
    }
}

impl Sum for ForecastCounts {
    fn sum<I: Iterator<Item = Self>>(counts: I) -> Self {
        counts.fold(Self::default(), |a, b| Self {
            planned: a.planned + b.planned,
            reused: a.reused + b.reused,
            computed: a.computed + b.computed,
            failed: a.failed + b.failed,
            skipped: a.skipped + b.skipped,
            seconds: a.seconds + b.seconds,
            work: WorkCounts {
                planned: a.work.planned + b.work.planned,
                fitted: a.work.fitted + b.work.fitted,
                skipped: a.work.skipped + b.work.skipped,
            },
        })
    }
}

/// A reason for which a model produced no prediction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FailureCause {
    /// The index of the model in the study.
    pub model: usize,
    /// `Failed` or `Skipped`.
    pub status: ForecastStatus,
    /// The error message, or the reason for the skip.
    pub reason: String,
    /// The number of affected forecasts.
    pub forecasts: usize,
    /// The index in the study of the first affected series.
    pub series: usize,
}

/// The forecast counts and failure causes of a run.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunSummary {
    /// The counts of each model, in the study's order.
    pub models: Vec<ForecastCounts>,
    /// The reasons for failed and skipped forecasts.
    pub causes: Vec<FailureCause>,
    /// Whether any failure is transient, and so is retried on resume.
    pub retries: bool,
}

impl RunSummary {
    pub(crate) fn new(model_count: usize) -> Self {
        Self { models: vec![ForecastCounts::default(); model_count], ..Self::default() }
    }

    /// Returns the sum of the counts of all models.
    pub fn total(&self) -> ForecastCounts {
        self.models.iter().copied().sum()
    }

    /// Adds the CPU time and status of `outcome`, which covers `forecast_count` forecasts.
    pub(crate) fn add_outcome(
        &mut self,
        model_index: usize,
        series_index: usize,
        forecast_count: usize,
        outcome: &FitOutcome<'_>,
    ) {
        let (counts, status) = (&mut self.models[model_index], outcome.status);
        counts.seconds += outcome.seconds;
        match status {
            ForecastStatus::Failed => counts.failed += forecast_count,
            ForecastStatus::Skipped => counts.skipped += forecast_count,
            ForecastStatus::Ok | ForecastStatus::Missing => return,
        }
        self.retries |= outcome.is_transient;
        let reason = outcome.detail.to_string();
        self.add_cause(FailureCause {
            model: model_index,
            status,
            reason,
            forecasts: forecast_count,
            series: series_index,
        });
    }

    fn add_cause(&mut self, mut cause: FailureCause) {
        let find_cause = |causes: &[FailureCause], new: &FailureCause| {
            let is_same = |known: &FailureCause| {
                (known.model, known.status, &known.reason) == (new.model, new.status, &new.reason)
            };
            causes.iter().position(is_same)
        };
        if self.causes.len() >= MAX_CAUSES && find_cause(&self.causes, &cause).is_none() {
            cause.reason = "other reasons".into();
        }
        match find_cause(&self.causes, &cause).map(|index| &mut self.causes[index]) {
            Some(known) => {
                known.forecasts += cause.forecasts;
                known.series = known.series.min(cause.series);
            }
            None => self.causes.push(cause),
        }
    }

    pub(crate) fn merge(mut self, other: Self) -> Self {
        for (counts, other_counts) in self.models.iter_mut().zip(other.models) {
            *counts = [*counts, other_counts].into_iter().sum();
        }
        other.causes.into_iter().for_each(|cause| self.add_cause(cause));
        self.retries |= other.retries;
        self
    }

    /// Returns the summary with every stored forecast counted as reused.
    pub(super) fn to_reused(&self) -> Self {
        let mark_reused = |counts: &ForecastCounts| ForecastCounts {
            reused: counts.stored(),
            computed: 0,
            ..*counts
        };
        Self { models: self.models.iter().map(mark_reused).collect(), ..self.clone() }
    }
}
