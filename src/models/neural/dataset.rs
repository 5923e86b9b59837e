//! Splits the windows of a training between fitting and validation, and draws them for an epoch.

use std::ops::Range;

use itertools::Itertools;
use rand::RngExt;
use rand::seq::SliceRandom;

use super::encoder::{EncodedSeries, WindowBatch, WindowEncoder};
use super::settings::NetworkSettings;
use crate::models::{FitError, Training};
use crate::numerics::random::Rng;

/// A padded window needs this many values to have a spread.
const MIN_PADDED_LENGTH: usize = 2;
/// A large pool is sampled from each series' latest windows: this many for each output step, or
/// enough for [`MIN_DISTINCT_EPOCHS`] if that is more.
const RECENT_WINDOWS_PER_STEP: usize = 10;
const MIN_DISTINCT_EPOCHS: usize = 4;
/// The ratio of `epoch_size` to the maximum number of validation windows.
const EPOCH_TO_VALIDATION_RATIO: usize = 2;

/// The window of a member that ends before the index `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct WindowId {
    pub(super) member_index: usize,
    pub(super) end: usize,
}

/// The encoded members of a training.
pub(super) struct WindowDataset<'a> {
    encoder: &'a WindowEncoder,
    pub(super) members: Vec<EncodedSeries<'a>>,
}

/// A set of windows: all the candidates or, if there are too many, a sample of them.
pub(super) struct WindowSampler {
    /// The index and the window ends of each member to sample from; empty if all are listed.
    candidates: Vec<(usize, Range<usize>)>,
    pub(super) candidate_count: usize,
    /// The current draw. Its length is constant.
    pub(super) windows: Vec<WindowId>,
}

impl<'a> WindowDataset<'a> {
    pub(super) fn new(encoder: &'a WindowEncoder, training: &'a Training<'a>) -> Self {
        let members = training.members.iter().map(|member| encoder.encode_series(member));
        Self { encoder, members: members.collect() }
    }

    /// Returns the training and the validation windows, which share no target.
    pub(super) fn split_windows(
        &self,
        settings: &NetworkSettings,
        validation_periods: Option<usize>,
        rng: &mut Rng,
    ) -> Result<[WindowSampler; 2], FitError> {
        let (shape, lead) = (self.encoder.shape, self.encoder.lead);
        // This many windows before the split share a target with the next, and are not used.
        let overlap = lead.last_step - lead.first_step;
        let validation_periods = validation_periods.filter(|&periods| periods > 0);
        if validation_periods.is_some_and(|periods| periods <= overlap) {
            let message = format!("needs at least {} validation periods", overlap + 1);
            return Err(FitError::Skipped(message));
        }
        let count_held_out = |window_count: usize| {
            let share = (settings.validation * window_count as f64).round() as usize;
            let share = if settings.validation > 0.0 { share.max(1) + overlap } else { 0 };
            validation_periods.unwrap_or(share)
        };
        // Without validation, a padded window needs only its first target.
        let is_partial = shape.has_mask && count_held_out(0) == 0 && shape.steps > 1;
        let target_span = if is_partial { 1 } else { lead.last_step };
        let min_length = self.get_min_window_length();
        let recent_count = self.count_recent_windows(settings);
        let (mut training, mut validation) = (Vec::new(), Vec::new());
        for (index, member) in self.members.iter().enumerate() {
            let end = (member.history.values.len() + 1).saturating_sub(target_span);
            let ends = member.usable_start + min_length..end;
            let labelled = ends.clone().filter(|&end| self.encoder.has_target(member, end));
            let split = match (validation_periods, count_held_out(0)) {
                (Some(periods), _) => end.saturating_sub(periods),
                (None, 0) => end,
                (None, _) => {
                    labelled.clone().nth_back(count_held_out(labelled.count()) - 1).unwrap_or(0)
                }
            };
            if split > ends.start {
                training.push((index, split.saturating_sub(recent_count).max(ends.start)..split));
                validation.extend((split + overlap < end).then_some((index, split + overlap..end)));
            }
        }
        let max_count = if settings.epoch_size == 0 { usize::MAX } else { settings.epoch_size };
        let training = self.build_sampler(training, max_count, rng);
        if training.windows.is_empty() {
            let max_insufficient_count =
                (1..).take_while(|&windows| windows <= count_held_out(windows)).count();
            let min_length = min_length + target_span + max_insufficient_count;
            return Err(self.encoder.build_too_short_error(self.members[0].history, min_length));
        }
        let max_count = max_count.div_ceil(EPOCH_TO_VALIDATION_RATIO);
        Ok([training, self.build_sampler(validation, max_count, rng)])
    }

    /// Replaces the contents of `batch` with `windows`.
    pub(super) fn load_batch(&self, windows: &[WindowId], batch: &mut WindowBatch) {
        batch.inputs.clear();
        batch.targets.clear();
        batch.units.clear();
        for window in windows {
            self.encoder.append_window(&self.members[window.member_index], window.end, batch);
        }
    }

    /// The minimum number of values in a training window. A padded one has at least half as many as
    /// the shortest member, because shorter windows resemble none that is forecast from.
    pub(super) fn get_min_window_length(&self) -> usize {
        let shape = self.encoder.shape;
        if !shape.has_mask {
            return shape.window;
        }
        let lengths = self.members.iter().map(|member| member.history.values.len());
        (lengths.fold(shape.window, usize::min) / 2).max(MIN_PADDED_LENGTH)
    }

    fn count_recent_windows(&self, settings: &NetworkSettings) -> usize {
        if settings.epoch_size == 0 || self.members.len() == 1 {
            return usize::MAX;
        }
        let distinct_count = MIN_DISTINCT_EPOCHS * settings.epoch_size / self.members.len();
        distinct_count.max(RECENT_WINDOWS_PER_STEP * self.encoder.lead.last_step)
    }

    fn build_sampler(
        &self,
        candidates: Vec<(usize, Range<usize>)>,
        max_count: usize,
        rng: &mut Rng,
    ) -> WindowSampler {
        let candidate_count = candidates.iter().map(|(_, ends)| ends.len()).sum();
        if candidate_count > max_count {
            let windows = (0..max_count).map(|_| draw_window(&candidates, rng)).collect();
            return WindowSampler { candidates, candidate_count, windows };
        }
        let windows = candidates
            .into_iter()
            .flat_map(|(member_index, ends)| ends.map(move |end| WindowId { member_index, end }))
            .filter(|it| self.encoder.has_target(&self.members[it.member_index], it.end))
            .collect_vec();
        WindowSampler { candidates: Vec::new(), candidate_count: windows.len(), windows }
    }
}

impl WindowSampler {
    /// Shuffles the windows, or draws a new sample.
    pub(super) fn draw_epoch(&mut self, rng: &mut Rng) {
        match self.candidates.is_empty() {
            true => self.windows.shuffle(rng),
            false => self.windows.fill_with(|| draw_window(&self.candidates, rng)),
        }
    }
}

/// Draws a member and then one of its windows, so that every member has the same weight.
fn draw_window(candidates: &[(usize, Range<usize>)], rng: &mut Rng) -> WindowId {
    let (member_index, ends) = &candidates[rng.random_range(0..candidates.len())];
    WindowId { member_index: *member_index, end: rng.random_range(ends.clone()) }
}
