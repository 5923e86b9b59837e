//! The rows of a pooled regression: a bounded sample of all members' windows.

use itertools::Itertools;
use nalgebra::DMatrix;

use super::covariates::{CovariateEncoder, SeriesCovariates};
use super::window::{MAX_INPUT, ScaledWindow, WindowShape};
use crate::data::{History, Lead, Period};
use crate::models::Training;
use crate::models::parallel::map_in_parallel;
use crate::models::regression::observed::is_lead_observed;
use crate::models::regression::regressor::RegressionSample;
use crate::numerics::random::{create_rng, derive_seed};

/// The limit on rows times window length, which bounds the time and memory for long seasons.
pub(super) const MAX_WINDOW_VALUES: usize = 1 << 27;
/// The limit on rows times columns: 160 MB.
pub(super) const MAX_CELLS: usize = 20_000_000;
/// The number of windows that one parallel task summarises.
const WINDOWS_PER_TASK: usize = 1024;
/// One target in this many is winsorised at each end.
const ROWS_PER_WINSORISED: usize = 50;
/// The random stream of the sample. It differs from that of every lead.
const SAMPLE_STREAM: u64 = 0;

/// Maps a window and its covariates to a row.
pub(super) struct RowEncoder {
    pub(super) shape: WindowShape,
    pub(super) covariates: CovariateEncoder,
}

impl RowEncoder {
    pub(super) fn count_columns(&self) -> usize {
        self.shape.count_inputs() + self.covariates.count_inputs()
    }

    /// Builds a row for `lead` from each window, its series' covariates, and the index of its last
    /// value.
    pub(super) fn build_matrix<'a>(
        &self,
        lead: Lead,
        rows: impl ExactSizeIterator<Item = (&'a ScaledWindow, &'a SeriesCovariates, usize)>,
    ) -> DMatrix<f64> {
        let (mut matrix, mut row) = (DMatrix::zeros(rows.len(), self.count_columns()), Vec::new());
        for (row_index, (window, covariates, index)) in rows.enumerate() {
            row.clear();
            window.extend_row(lead, &mut row);
            self.covariates.extend_row(covariates, index, lead, &mut row);
            matrix.row_mut(row_index).copy_from_slice(&row);
        }
        matrix
    }
}

struct SampledWindow {
    /// An index into [`WindowSample::members`].
    member_index: usize,
    /// The index of the window's last value in the member's history.
    index: usize,
    /// That value's period minus the fit's origin, which is comparable across members.
    relative_period: Period,
    window: ScaledWindow,
}

/// The windows that the regressions of all leads share, oldest first.
pub(super) struct WindowSample<'a> {
    members: Vec<(&'a History<'a>, SeriesCovariates)>,
    windows: Vec<SampledWindow>,
    seed: u64,
}

/// Counts the windows of `history` that have two values or more, and an outcome at `step`.
pub(super) fn count_windows(history: &History<'_>, step: usize) -> usize {
    history.values.len().saturating_sub(step + 1)
}

impl<'a> WindowSample<'a> {
    /// Draws up to `max_rows` of the windows that have an outcome at `step`, without replacement.
    /// The draw depends only on the seed and the members' lengths.
    pub(super) fn draw(
        encoder: &RowEncoder,
        training: &'a Training<'a>,
        step: usize,
        max_rows: usize,
    ) -> Self {
        let total_count = training.members.iter().map(|it| count_windows(it, step)).sum();
        let row_count = max_rows
            .min(total_count)
            .min(MAX_WINDOW_VALUES / encoder.shape.length)
            .min(MAX_CELLS / encoder.count_columns());
        let mut rng = create_rng(training.seed, SAMPLE_STREAM);
        let draws = rand::seq::index::sample(&mut rng, total_count, row_count);
        let mut draws = draws.into_iter().sorted_unstable().peekable();
        let (mut members, mut locations, mut offset) = (Vec::new(), Vec::new(), 0);
        for member in &training.members {
            let (end, location_count) = (offset + count_windows(member, step), locations.len());
            let indices =
                draws.peeking_take_while(|&draw| draw < end).map(|draw| draw - offset + 1);
            // A filled value depends on later ones, so no window ends at it.
            let indices = indices.filter(|&index| member.is_observed(index));
            locations.extend(indices.map(|index| (members.len(), index)));
            if locations.len() > location_count {
                members.push((member, encoder.covariates.encode(member)));
            }
            offset = end;
        }
        let summarise_window = |&(member_index, index): &(usize, usize)| {
            let member: &History<'_> = members[member_index].0;
            let window = ScaledWindow::new(&encoder.shape, &member.values[..=index]);
            let relative_period = member.start + index as Period - member.origin;
            (!window.is_constant()).then_some(SampledWindow {
                member_index,
                index,
                relative_period,
                window,
            })
        };
        let chunks = locations.chunks(WINDOWS_PER_TASK).collect_vec();
        let windows = map_in_parallel(chunks.len(), |chunk_index| {
            chunks[chunk_index].iter().filter_map(summarise_window).collect_vec()
        });
        let windows =
            windows.into_iter().flatten().sorted_by_key(|it| it.relative_period).collect();
        Self { members, windows, seed: training.seed }
    }

    /// Whether no window varies.
    pub(super) fn is_empty(&self) -> bool {
        self.windows.is_empty()
    }

    /// Builds the rows of the windows whose outcome for `lead` is observed. The targets are
    /// winsorised, because a calm window before a break would dominate the squared error.
    pub(super) fn build_rows(&self, encoder: &RowEncoder, lead: Lead) -> RegressionSample {
        let has_outcome = |it: &&SampledWindow| {
            let member = self.members[it.member_index].0;
            it.index + lead.last_step < member.values.len()
                && is_lead_observed(member, it.index, lead)
        };
        let windows = self.windows.iter().filter(has_outcome).collect_vec();
        let limit = MAX_INPUT * lead.last_step as f64;
        let compute_target = |it: &&SampledWindow| {
            let outcome =
                lead.compute_value(&self.members[it.member_index].0.values[it.index + 1..]);
            it.window.scale_target(lead, outcome).clamp(-limit, limit)
        };
        let mut y = windows.iter().map(compute_target).collect_vec();
        let sorted = y.iter().copied().sorted_unstable_by(f64::total_cmp).collect_vec();
        let tail_count = y.len() / ROWS_PER_WINSORISED;
        for target in &mut y {
            *target = target.max(sorted[tail_count]).min(sorted[sorted.len() - 1 - tail_count]);
        }
        let rows =
            windows.iter().map(|it| (&it.window, &self.members[it.member_index].1, it.index));
        let x = encoder.build_matrix(lead, rows);
        RegressionSample {
            target_lag_count: encoder.count_columns() - encoder.covariates.count_lagged_inputs(),
            last_values: windows.iter().map(|it| it.window.last_value).collect(),
            x,
            y,
            periods: windows.iter().map(|it| it.relative_period).collect(),
            last_step: lead.last_step,
            seed: derive_seed(self.seed, lead.last_step as u64),
        }
    }
}
