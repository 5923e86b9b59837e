//! The settings that all architectures share.

use std::f64::consts::PI;

use serde::{Deserialize, Serialize};

use super::loss::Loss;
use super::scaling::Scaling;
use crate::Result;
use crate::models::{Context, MAX_SEASON, within};

const MAX_WINDOW: usize = 2_000;
/// The default `epoch_size` of a per-series fit at daily and finer frequencies.
const FINE_EPOCH_SIZE: usize = 2_048;
/// A pooled window covers each season of at most this many times the shortest.
const MAX_SEASON_RATIO: f64 = 8.0;
/// The share of updates over which a cosine schedule raises the learning rate from 0.
const WARM_UP_SHARE: f64 = 0.05;

/// Lists the [optional keys](crate::models::Settings::OPTIONAL_KEYS) of [`NetworkSettings`],
/// followed by those of an architecture.
macro_rules! list_optional_keys {
    ($($key:literal),*) => {
        &["scaling", "season", "calendar", "loss", "quantiles", "ensemble", "schedule", "epoch_size", $($key),*]
    };
}
pub(super) use list_optional_keys;

/// Whether an optional setting is left out of the keys of stored fits.
pub(super) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct NetworkSettings {
    pub(super) window: usize,
    pub(super) steps: usize,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) scaling: Scaling,
    /// The seasonal period. It is set to the study's only if another setting uses it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) season: Option<usize>,
    /// The periods of the calendar covariates' cycles.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) calendar: Vec<f64>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) loss: Loss,
    /// Whether the network has a quantile head, which the pinball loss implies.
    #[serde(default, skip_serializing_if = "is_default")]
    quantiles: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) ensemble: EnsembleSize,
    /// Adam's learning rate.
    pub(super) rate: f64,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) schedule: RateSchedule,
    pub(super) weight_decay: f64,
    /// The maximum norm of a gradient.
    pub(super) clip: f64,
    pub(super) batch_size: usize,
    /// The maximum number of epochs.
    pub(super) epochs: usize,
    /// The maximum number of windows in an epoch; 0 for no limit.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(super) epoch_size: usize,
    /// Training stops after this many consecutive epochs without a lower validation loss.
    pub(super) patience: usize,
    /// The share of windows held out for validation, unless the study sets validation periods.
    pub(super) validation: f64,
}

impl NetworkSettings {
    /// The defaults of a per-series network.
    pub(super) fn for_series(context: &Context) -> Self {
        Self {
            window: context.get_default_window(),
            steps: context.longest_horizon.max(1),
            scaling: Scaling::Pool,
            season: None,
            calendar: Vec::new(),
            loss: Loss::Squared,
            quantiles: false,
            ensemble: EnsembleSize(1),
            rate: 1e-3,
            schedule: RateSchedule::Constant,
            weight_decay: 0.0,
            clip: 1.0,
            batch_size: 32,
            epochs: 100,
            epoch_size: if context.frequency.is_daily_or_finer() { FINE_EPOCH_SIZE } else { 0 },
            patience: 10,
            validation: 0.15,
        }
    }

    /// The defaults of a pooled network.
    pub(super) fn for_pool(context: &Context) -> Self {
        let max_season = MAX_SEASON_RATIO * context.season as f64;
        let season = context.seasons.iter().rfind(|&&season| season <= max_season);
        let min_window = context.get_default_window().max(2 * context.longest_horizon);
        Self {
            window: (2 * min_window.max(season.map_or(0, |it| it.round() as usize)))
                .min(MAX_WINDOW),
            scaling: Scaling::Window,
            loss: Loss::Auto,
            ensemble: EnsembleSize(6),
            rate: 5e-3,
            schedule: RateSchedule::Cosine,
            batch_size: 256,
            epochs: 8,
            epoch_size: 40_960,
            validation: 0.0,
            ..Self::for_series(context)
        }
    }

    pub(super) fn has_quantiles(&self) -> bool {
        self.quantiles || self.loss == Loss::Pinball
    }

    pub(super) fn validate(&self) -> Result<()> {
        within("window", self.window, 1..=MAX_WINDOW)?;
        within("steps", self.steps, 1..=100_000)?;
        within("season", self.season.unwrap_or(1), 1..=MAX_SEASON)?;
        within("ensemble", self.ensemble.0, 1..=100)?;
        within("rate", self.rate, 1e-8..=1.0)?;
        within("weight_decay", self.weight_decay, 0.0..=1.0)?;
        within("clip", self.clip, 1e-6..=1e9)?;
        within("batch_size", self.batch_size, 1..=4_096)?;
        within("epochs", self.epochs, 1..=10_000)?;
        within("epoch_size", self.epoch_size, 0..=10_000_000)?;
        within("patience", self.patience, 1..=10_000)?;
        within("validation", self.validation, 0.0..=0.5)
    }
}

/// The number of networks whose median is the forecast.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct EnsembleSize(pub(super) usize);

impl Default for EnsembleSize {
    fn default() -> Self {
        Self(1)
    }
}

/// How the learning rate changes during training.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum RateSchedule {
    #[default]
    Constant,
    /// A linear warm-up, times half a cosine that reaches 0 after the last epoch.
    Cosine,
}

impl RateSchedule {
    /// The factor of the learning rate after the share `progress` of all updates.
    pub(super) fn compute_factor(self, progress: f64) -> f64 {
        match self {
            Self::Constant => 1.0,
            Self::Cosine => {
                (progress / WARM_UP_SHARE).min(1.0) * (1.0 + (PI * progress).cos()) / 2.0
            }
        }
    }
}
