//! Explains the backtest's last network on windows that it was not trained on.

use std::rc::Rc;

use foldhash::HashMap;
use itertools::Itertools;
use rand::seq::{IndexedRandom, SliceRandom};
use serde::Serialize;

use super::architecture::Architecture;
use super::dataset::{WindowDataset, WindowId};
use super::encoder::{InputGroup, WindowBatch, WindowEncoder};
use super::ensemble::NetworkEnsemble;
use super::network::Network;
use super::scaling::Scaling;
use super::settings::NetworkSettings;
use super::training::TrainedNetwork;
use crate::data::{Lead, Period};
use crate::models::{Explanation, ExplanationRequest, FitError, Workspace};
use crate::numerics::random::{Rng, create_rng};
use crate::numerics::statistics::moments::{compute_deviation, compute_mean};

/// With fewer windows than this after the fit's origin, the validation windows are used.
const MIN_TEST_WINDOWS: usize = 30;
/// Limits on the windows, and on their total values, above which a random sample is explained.
const MAX_WINDOWS: usize = 256;
const MAX_VALUES: usize = 1 << 24;
/// The number of points between the mean and a window at which gradients are evaluated.
const INTEGRATION_POINT_COUNT: usize = 128;
/// The number of inputs, by integrated gradient, whose permutation importance is computed.
const MAX_PERMUTED_INPUTS: usize = 50;
const PERMUTATION_COUNT: usize = 10;
/// The number of most important inputs for which partial dependence is computed.
const MAX_EFFECT_INPUTS: usize = 6;
/// Partial dependence is evaluated at the quantiles that split an input into this many groups.
const EFFECT_QUANTILE_COUNT: usize = 20;
/// The number of a pool's members whose forecasts are decomposed.
const MAX_DECOMPOSED_MEMBERS: usize = 4;

#[derive(Serialize)]
struct NetworkFitRow {
    parameters: usize,
    training_windows: usize,
    validation_windows: usize,
    best_epoch: usize,
    validation_loss: Option<f64>,
    validation_loss_of_mean: Option<f64>,
    explained: &'static str,
    explained_windows: usize,
    explained_rmse: f64,
    loss: String,
    scaling: Scaling,
}

#[derive(Serialize)]
struct NetworkCurveRow {
    epoch: usize,
    training_loss: f64,
    validation_loss: Option<f64>,
}

#[derive(Serialize)]
struct NetworkInputRow<'a> {
    input: &'a str,
    rmse_increase: Option<f64>,
    increase_deviation: Option<f64>,
    attribution: f64,
}

#[derive(Serialize)]
struct NetworkGradientRow<'a> {
    input: &'a str,
    lag: usize,
    attribution: f64,
}

#[derive(Serialize)]
struct NetworkLagRow {
    lag: usize,
    attribution: f64,
    share: f64,
}

#[derive(Serialize)]
struct NetworkEffectRow<'a> {
    input: &'a str,
    value: f64,
    prediction: f64,
}

#[derive(Serialize)]
struct NetworkComponentRow<'a> {
    member: &'a str,
    component: &'static str,
    step: usize,
    value: f64,
}

/// Explains the first network of the last fit of `request`.
pub(super) fn explain_network(
    architecture: &dyn Architecture,
    settings: &NetworkSettings,
    request: &ExplanationRequest<'_>,
) -> Result<Explanation, FitError> {
    let last_fit = &request.last_fit;
    if last_fit.fit_constant().is_some() {
        return Err(FitError::Skipped("the history is one value repeated".into()));
    }
    let ensemble =
        NetworkEnsemble::train(architecture, settings, last_fit, 1, &mut Workspace::default())?;
    let trained = &ensemble.networks[0];
    let [dataset, full_dataset] =
        [last_fit, &request.full_sample].map(|it| WindowDataset::new(&trained.encoder, it));
    let test_windows = list_test_windows(&trained.encoder, &full_dataset, request);
    let samples = [
        (
            "test",
            &full_dataset,
            if test_windows.len() < MIN_TEST_WINDOWS { &[] } else { &test_windows[..] },
        ),
        ("validation", &dataset, &trained.validation_windows),
        ("training", &dataset, &trained.training_windows),
    ];
    let (lead, mut rng) = (last_fit.leads[request.lead_index], create_rng(last_fit.seed, 1));
    let build_explainer = |(name, dataset, windows)| {
        Some((
            name,
            NetworkExplainer::new(architecture, trained, lead, dataset, windows, &mut rng)?,
        ))
    };
    let (explained, mut explainer) =
        samples.into_iter().find_map(build_explainer).ok_or_else(|| {
            FitError::Skipped("no window has an observed target at this horizon".into())
        })?;
    let mut tables = Explanation::default();
    let row = NetworkFitRow {
        parameters: trained.parameter_count,
        training_windows: trained.training_window_count,
        validation_windows: trained.validation_windows.len(),
        best_epoch: trained.best_epoch + 1,
        validation_loss: trained.curve[trained.best_epoch].validation,
        validation_loss_of_mean: compute_loss_of_mean(trained, &dataset),
        explained,
        explained_windows: explainer.actuals.len(),
        explained_rmse: explainer.compute_rmse(),
        loss: trained.encoder.head.loss.get_name(),
        scaling: settings.scaling,
    };
    tables.add_row("network_fit", row);
    for (epoch, losses) in (1..).zip(&trained.curve) {
        let (training_loss, validation_loss) = (losses.training, losses.validation);
        tables.add_row("network_curve", NetworkCurveRow { epoch, training_loss, validation_loss });
    }
    let attributions = explainer.compute_attributions();
    add_lag_rows(&attributions, &mut tables);
    explainer.add_input_rows(&attributions, &mut rng, &mut tables);
    explainer.add_component_rows(&dataset, &mut tables);
    Ok(tables)
}

/// Lists the windows of the full sample that end at or after the fit's origin.
fn list_test_windows(
    encoder: &WindowEncoder,
    full_dataset: &WindowDataset<'_>,
    request: &ExplanationRequest<'_>,
) -> Vec<WindowId> {
    let members = request.last_fit.members.iter();
    let origins: HashMap<&str, Period> = members.map(|it| (it.series, it.origin)).collect();
    let (min_length, mut windows) = (full_dataset.get_min_window_length(), Vec::new());
    for (member_index, member) in full_dataset.members.iter().enumerate() {
        let history = member.history;
        let origin_end = origins.get(history.series).map_or(0, |origin| origin + 1 - history.start);
        let first_end = (member.usable_start + min_length).max(origin_end.max(0) as usize);
        let ends = first_end..(history.values.len() + 1).saturating_sub(encoder.lead.last_step);
        windows.extend(ends.map(|end| WindowId { member_index, end }));
    }
    windows
}

/// The validation loss of predicting the mean of the training targets.
fn compute_loss_of_mean(trained: &TrainedNetwork, dataset: &WindowDataset<'_>) -> Option<f64> {
    let (shape, mut batch) = (trained.encoder.shape, WindowBatch::default());
    let (mut target_sum, mut target_count) = (0.0, 0);
    for windows in trained.training_windows.chunks(shape.capacity) {
        dataset.load_batch(windows, &mut batch);
        for &target in batch.targets.iter().filter(|target| !target.is_nan()) {
            (target_sum, target_count) = (target_sum + f64::from(target), target_count + 1);
        }
    }
    let mut row = vec![0.0; shape.outputs];
    row[..shape.steps].fill((target_sum / f64::from(target_count)) as f32);
    let (mut loss_sum, mut loss_count) = (0.0, 0);
    for windows in trained.validation_windows.chunks(shape.capacity) {
        dataset.load_batch(windows, &mut batch);
        let (outputs, head) = (row.repeat(windows.len()), &trained.encoder.head);
        let (sum, count) =
            head.evaluate_batch(&outputs, &batch.targets, &batch.units, &mut Vec::new());
        (loss_sum, loss_count) = (loss_sum + sum, loss_count + count);
    }
    (loss_count > 0).then(|| loss_sum / loss_count as f64)
}

/// Sums the attributions of all inputs at each lag.
fn add_lag_rows(attributions: &[Vec<f64>], tables: &mut Explanation) {
    let total: f64 = attributions.iter().flatten().sum();
    for lag in 0..attributions.iter().map(Vec::len).max().unwrap_or(0) {
        let attribution = attributions.iter().filter_map(|input| input.get(lag)).sum();
        tables.add_row(
            "network_lags",
            NetworkLagRow { lag, attribution, share: attribution / total },
        );
    }
}

/// A trained network, with mutable copies of the windows to explain. Its values are in the data's
/// units or, with window scaling, in those of each window.
struct NetworkExplainer<'a> {
    encoder: &'a WindowEncoder,
    network: Box<dyn Network>,
    lead: Lead,
    groups: Rc<[InputGroup]>,
    /// The rows of the windows.
    inputs: Vec<f32>,
    actuals: Vec<f64>,
}

impl<'a> NetworkExplainer<'a> {
    /// Takes a sample of `windows`; `None` if `lead` is observed in none of the sample.
    fn new(
        architecture: &dyn Architecture,
        TrainedNetwork { encoder, weights, .. }: &'a TrainedNetwork,
        lead: Lead,
        dataset: &WindowDataset<'_>,
        windows: &[WindowId],
        rng: &mut Rng,
    ) -> Option<Self> {
        let max_count = (MAX_VALUES / encoder.shape.count_inputs()).clamp(2, MAX_WINDOWS);
        let (mut batch, mut inputs, mut actuals) = (WindowBatch::default(), Vec::new(), Vec::new());
        for &window in windows.sample(rng, max_count) {
            dataset.load_batch(&[window], &mut batch);
            let actual =
                encoder.decode_points(&batch.targets, encoder.get_common_scaler(), &[lead])[0];
            if !actual.is_nan() {
                inputs.extend(&batch.inputs);
                actuals.push(actual);
            }
        }
        (!actuals.is_empty()).then(|| {
            let network = architecture.load_network(encoder.shape, weights);
            Self {
                encoder,
                network,
                lead,
                groups: encoder.list_input_groups().into(),
                inputs,
                actuals,
            }
        })
    }

    /// The forecast from each window.
    fn predict_windows(&mut self) -> Vec<f64> {
        let (shape, scaler) = (self.encoder.shape, self.encoder.get_common_scaler());
        let batches = self.inputs.chunks(shape.capacity * shape.count_inputs());
        let outputs = batches.flat_map(|batch| self.network.forward(batch, None)).collect_vec();
        let rows = outputs.chunks(shape.outputs);
        rows.map(|row| self.encoder.decode_points(row, scaler, &[self.lead])[0]).collect()
    }

    /// Integrated gradients (Sundararajan et al., 2017): each input's contribution to the
    /// difference between the forecast from window `index` and that with the inputs of all groups at
    /// 0, by the midpoint rule.
    fn compute_integrated_gradients(&mut self, index: usize) -> Vec<f64> {
        let shape = self.encoder.shape;
        let row = &self.inputs[index * shape.count_inputs()..][..shape.count_inputs()];
        let mut changes = vec![0.0; row.len()];
        for &offset in self.groups.iter().flat_map(|group| &group.offsets) {
            changes[offset] = row[offset];
        }
        let output_weights = self.encoder.get_output_weights(self.lead);
        let fractions = (0..INTEGRATION_POINT_COUNT)
            .map(|point| (point as f32 + 0.5) / INTEGRATION_POINT_COUNT as f32)
            .collect_vec();
        let mut sums = vec![0.0; row.len()];
        for fractions in fractions.chunks(shape.capacity) {
            let points = fractions.iter().flat_map(|fraction| {
                row.iter()
                    .zip(&changes)
                    .map(move |(value, change)| value - change + fraction * change)
            });
            self.network.add_input_gradients(&points.collect_vec(), &output_weights, &mut sums);
        }
        let scale = self.encoder.get_common_scaler().deviation / INTEGRATION_POINT_COUNT as f64;
        sums.iter().zip(changes).map(|(sum, change)| scale * sum * f64::from(change)).collect()
    }

    fn compute_rmse(&mut self) -> f64 {
        let errors = self.predict_windows().into_iter().zip(&self.actuals);
        compute_mean(&errors.map(|(forecast, actual)| (forecast - actual).powi(2)).collect_vec())
            .sqrt()
    }

    fn add_input_rows(
        &mut self,
        attributions_by_lag: &[Vec<f64>],
        rng: &mut Rng,
        tables: &mut Explanation,
    ) {
        let series = self.groups.clone();
        let get_total = |feature: usize| attributions_by_lag[feature].iter().sum::<f64>();
        let mut top_features = (0..series.len())
            .sorted_by(|&a, &b| get_total(b).total_cmp(&get_total(a)))
            .collect_vec();
        let other_features = top_features.split_off(MAX_PERMUTED_INPUTS.min(series.len()));
        let permuted = top_features
            .into_iter()
            .map(|feature| (feature, self.compute_permutation_importance(feature, rng)));
        let ranked = permuted
            .sorted_by(|(_, a), (_, b)| b.0.total_cmp(&a.0))
            .map(|(feature, increase)| (feature, Some(increase)));
        for (rank, (feature, increase)) in
            ranked.chain(other_features.into_iter().map(|f| (f, None))).enumerate()
        {
            let (input, (rmse_increase, increase_deviation)) =
                (&*series[feature].name, increase.unzip());
            let row = NetworkInputRow {
                input,
                rmse_increase,
                increase_deviation,
                attribution: get_total(feature),
            };
            tables.add_row("network_inputs", row);
            if rank < MAX_PERMUTED_INPUTS {
                for (lag, &attribution) in attributions_by_lag[feature].iter().enumerate() {
                    tables.add_row(
                        "network_gradients",
                        NetworkGradientRow { input, lag, attribution },
                    );
                }
            }
            if rank < MAX_EFFECT_INPUTS && series[feature].is_lagged {
                self.add_effect_rows(feature, tables);
            }
        }
    }

    /// The mean absolute integrated gradient, by input and then lag. Inputs without lags have lag 0.
    fn compute_attributions(&mut self) -> Vec<Vec<f64>> {
        let (count, mut means) = (self.actuals.len(), vec![0.0; self.encoder.shape.count_inputs()]);
        for index in 0..count {
            for (mean, attribution) in
                means.iter_mut().zip(self.compute_integrated_gradients(index))
            {
                *mean += attribution.abs() / count as f64;
            }
        }
        let collect_group = |group: &InputGroup| {
            let attributions = group.offsets.iter().map(|&offset| means[offset]);
            if group.is_lagged { attributions.collect() } else { vec![attributions.sum()] }
        };
        self.groups.iter().map(collect_group).collect()
    }

    /// The relative increase in RMSE when `feature` is permuted between windows: its mean and
    /// standard deviation over the permutations.
    fn compute_permutation_importance(&mut self, feature: usize, rng: &mut Rng) -> (f64, f64) {
        let row_length = self.encoder.shape.count_inputs();
        let (original_inputs, original_rmse) = (self.inputs.clone(), self.compute_rmse());
        let mut donors = original_inputs.chunks(row_length).collect_vec();
        let increases = [(); PERMUTATION_COUNT].map(|()| {
            donors.shuffle(rng);
            for (row, donor) in self.inputs.chunks_mut(row_length).zip(&donors) {
                self.groups[feature].offsets.iter().for_each(|&offset| row[offset] = donor[offset]);
            }
            self.compute_rmse() / original_rmse - 1.0
        });
        self.inputs = original_inputs;
        (compute_mean(&increases), compute_deviation(&increases))
    }

    /// Adds the partial dependence: the mean forecast with the latest value of `feature` set to
    /// each of its quantiles.
    fn add_effect_rows(&mut self, feature: usize, tables: &mut Explanation) {
        let (groups, original_inputs) = (self.groups.clone(), self.inputs.clone());
        let InputGroup { name, scaler, offsets, .. } = &groups[feature];
        let latest_offsets =
            (offsets[0]..original_inputs.len()).step_by(self.encoder.shape.count_inputs());
        let sorted = latest_offsets
            .clone()
            .map(|offset| original_inputs[offset])
            .sorted_by(f32::total_cmp)
            .collect_vec();
        for value in (1..EFFECT_QUANTILE_COUNT)
            .map(|rank| sorted[rank * sorted.len() / EFFECT_QUANTILE_COUNT])
            .dedup()
        {
            latest_offsets.clone().for_each(|offset| self.inputs[offset] = value);
            let (value, prediction) =
                (scaler.restore(value.into()), compute_mean(&self.predict_windows()));
            tables.add_row("network_effects", NetworkEffectRow { input: name, value, prediction });
        }
        self.inputs = original_inputs;
    }

    /// Adds the components of the first members' forecasts from the fit's origin, in the data's
    /// units. The first component includes the level.
    fn add_component_rows(&mut self, dataset: &WindowDataset<'_>, tables: &mut Explanation) {
        let shape = self.encoder.shape;
        let members = dataset.members.iter().filter(|member| {
            shape.has_mask || member.history.values.len() >= member.usable_start + shape.window
        });
        for series in members.take(MAX_DECOMPOSED_MEMBERS) {
            let (member, mut inputs) = (series.history.series, Vec::new());
            let mut scaler =
                self.encoder.append_inputs(series, series.history.values.len(), &mut inputs);
            for (component, outputs) in self.network.decompose_forecast(&inputs) {
                for (step, &output) in (1..=shape.steps).zip(&outputs) {
                    let value = scaler.restore(output.into());
                    tables.add_row(
                        "network_components",
                        NetworkComponentRow { member, component, step, value },
                    );
                }
                scaler.mean = 0.0;
            }
        }
    }
}

#[cfg(test)]
mod tests;
