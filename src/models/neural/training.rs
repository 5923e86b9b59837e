//! The training loop of all architectures: Adam on shuffled or sampled batches, with early stopping.

use super::adam::Adam;
use super::architecture::Architecture;
use super::dataset::{WindowDataset, WindowId};
use super::encoder::{WindowBatch, WindowEncoder};
use super::network::{Network, NetworkShape};
use super::settings::NetworkSettings;
use crate::models::{FitError, Training, Workspace};
use crate::numerics::random::Rng;

/// With window scaling, batches shrink to at least [`MIN_BATCH_SIZE`] windows so that an epoch has
/// this many updates. A small pool would otherwise be left untrained.
const MIN_EPOCH_UPDATE_COUNT: usize = 32;
const MIN_BATCH_SIZE: usize = 16;

/// A network's best weights, with the record of its training.
pub(super) struct TrainedNetwork {
    pub(super) encoder: WindowEncoder,
    pub(super) weights: Vec<f32>,
    pub(super) parameter_count: usize,
    pub(super) curve: Vec<EpochLosses>,
    /// The index in `curve` of the epoch that `weights` are from.
    pub(super) best_epoch: usize,
    /// The number of windows that the epochs were drawn from.
    pub(super) training_window_count: usize,
    /// The windows of the last epoch.
    pub(super) training_windows: Vec<WindowId>,
    pub(super) validation_windows: Vec<WindowId>,
}

/// The mean losses of one epoch.
#[derive(Clone, Copy)]
pub(super) struct EpochLosses {
    pub(super) training: f64,
    pub(super) validation: Option<f64>,
}

/// Trains until early stopping, and returns the weights with the lowest validation loss or, without
/// validation windows, the last. Reusable memory is taken from `workspace` and returned to it.
pub(super) fn train_network(
    architecture: &dyn Architecture,
    settings: &NetworkSettings,
    encoder: WindowEncoder,
    training: &Training<'_>,
    rng: &mut Rng,
    workspace: &mut Workspace,
) -> Result<TrainedNetwork, FitError> {
    let NetworkSettings { rate, weight_decay, clip, epochs, patience, .. } = *settings;
    let dataset = WindowDataset::new(&encoder, training);
    let [mut sampler, validation] = dataset.split_windows(settings, training.validation, rng)?;
    let batch_size = match encoder.shape.has_mask {
        true => (sampler.windows.len() / MIN_EPOCH_UPDATE_COUNT).max(MIN_BATCH_SIZE),
        false => usize::MAX,
    }
    .min(settings.batch_size);
    let shape = NetworkShape { capacity: batch_size, ..encoder.shape };
    architecture.check_size(shape).map_err(FitError::Failed)?;
    let mut network = architecture.build_network(shape, rng, workspace);
    let mut adam = Adam { rate, weight_decay, clip, step_count: 0 };
    let update_count = epochs * sampler.windows.len().div_ceil(batch_size);
    let (mut batch, mut deltas) = (WindowBatch::default(), Vec::new());
    // Returns the mean loss of `windows`, and trains on them if `rng` is given.
    let mut run_epoch = |network: &mut dyn Network,
                         windows: &[WindowId],
                         mut rng: Option<&mut Rng>| {
        let (mut loss_sum, mut target_count) = (0.0, 0);
        for windows in windows.chunks(batch_size) {
            dataset.load_batch(windows, &mut batch);
            let outputs = network.forward(&batch.inputs, rng.as_deref_mut());
            let (batch_loss, batch_count) =
                encoder.head.evaluate_batch(&outputs, &batch.targets, &batch.units, &mut deltas);
            (loss_sum, target_count) = (loss_sum + batch_loss, target_count + batch_count);
            if rng.is_some() {
                network.backward(&deltas);
                let progress = (f64::from(adam.step_count) + 0.5) / update_count as f64;
                adam.rate = rate * settings.schedule.compute_factor(progress);
                adam.step(network.get_state());
            }
        }
        (target_count > 0).then(|| loss_sum / target_count as f64)
    };
    let mut weights = network.get_weights().to_vec();
    let (mut curve, mut best_epoch, mut best_loss) = (Vec::new(), None, f64::INFINITY);
    for epoch in 0..epochs {
        sampler.draw_epoch(rng);
        let losses = EpochLosses {
            training: run_epoch(&mut *network, &sampler.windows, Some(rng)).unwrap_or(0.0),
            validation: run_epoch(&mut *network, &validation.windows, None),
        };
        curve.push(losses);
        if losses.validation.is_none_or(|loss| loss < best_loss) {
            (best_epoch, best_loss) = (Some(epoch), losses.validation.unwrap_or(best_loss));
            weights.copy_from_slice(network.get_weights());
        }
        if epoch - best_epoch.unwrap_or(0) >= patience {
            break;
        }
    }
    let parameter_count = network.count_parameters();
    network.release_buffer(workspace);
    let best_epoch = best_epoch
        .ok_or_else(|| FitError::Failed("non-finite validation loss in every epoch".into()))?;
    Ok(TrainedNetwork {
        encoder,
        weights,
        parameter_count,
        curve,
        best_epoch,
        training_window_count: sampler.candidate_count,
        training_windows: sampler.windows,
        validation_windows: validation.windows,
    })
}
