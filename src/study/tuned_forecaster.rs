//! Builds the forecaster that stands for all candidates of a tuned model.

use itertools::Itertools;

use super::model_spec::ForecasterSpec;
use super::origins::TrainingWindow;
use super::resolved::Study;
use super::tuning::{Tuning, TuningCandidate};
use crate::models::{Anchor, FOLD_COUNT, ModelCapabilities};
use crate::{Error, Result};

impl ForecasterSpec {
    /// Builds the forecaster that chooses among the labelled `candidates`, which differ in `keys`.
    ///
    /// # Errors
    /// If the candidates need different inputs.
    pub(super) fn from_candidates(
        study: &Study,
        keys: Vec<String>,
        candidates: Vec<(String, Self)>,
    ) -> Result<Self> {
        let iter_forecasters = || candidates.iter().map(|(_, forecaster)| forecaster);
        let capabilities = merge_capabilities(iter_forecasters().map(|it| it.capabilities))?;
        let get_length = |it: &Self| it.get_window_length(study);
        let lengths: Option<Vec<usize>> = iter_forecasters().map(get_length).collect();
        let window_length = lengths.and_then(|lengths| lengths.into_iter().max());
        let build_candidate = |(label, forecaster): &(String, Self)| TuningCandidate {
            label: label.clone(),
            settings: forecaster.settings.clone(),
            wrappers: forecaster.get_wrappers(study),
            window_length: get_length(forecaster).filter(|&it| Some(it) != window_length),
            fingerprint: forecaster.fingerprint.clone(),
        };
        let tuning = Tuning {
            keys,
            loss_exponent: study.loss.get_exponent(),
            candidates: candidates.iter().map(build_candidate).collect(),
        };
        Ok(Self {
            anchor: Anchor::None,
            fit_transform: None,
            training_window: (window_length != study.origins.window)
                .then(|| window_length.map_or(TrainingWindow::Expanding, TrainingWindow::Rolling)),
            capabilities,
            fingerprint: tuning.compute_fingerprint(),
            tuning: Some(tuning),
            ..candidates[0].1.clone()
        })
    }
}

/// Returns the capabilities that `candidates` share, with the cost of validating all of them.
fn merge_capabilities(
    candidates: impl Iterator<Item = ModelCapabilities> + Clone,
) -> Result<ModelCapabilities> {
    let seconds = candidates.clone().map(|it| it.seconds);
    let seconds = FOLD_COUNT as f64 * seconds.clone().sum::<f64>() + seconds.fold(0.0, f64::max);
    let has_distribution = candidates.clone().all(|it| it.has_distribution);
    let mut shared = candidates.map(|it| ModelCapabilities {
        seconds,
        has_distribution,
        min_fits_per_job: 1,
        ..it
    });
    shared.all_equal_value().map_err(|_| {
        Error::input("the values in `tune` need different inputs, so one fit cannot compare them")
            .with_help("run them as separate models, with `grid`")
    })
}
