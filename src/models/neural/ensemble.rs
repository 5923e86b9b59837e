//! Trains the networks of one fit, and forecasts with their median.

use std::cell::RefCell;

use itertools::Itertools;

use super::architecture::Architecture;
use super::encoder::WindowEncoder;
use super::network::{Network, NetworkShape};
use super::scaling::WindowScale;
use super::settings::NetworkSettings;
use super::training::{TrainedNetwork, train_network};
use crate::data::{History, Lead};
use crate::models::parallel::map_in_parallel;
use crate::models::{
    Distribution, DistributionRequest, FitError, Fitted, Forecast, Training, Workspace,
};
use crate::numerics::random::create_rng;
use crate::numerics::statistics::quantiles::compute_sample_quantile;

/// With window scaling, successive networks cycle through these numbers of quarters of the window
/// and these scales. Their errors are then less correlated than those of different seeds alone.
const WINDOW_QUARTERS: [usize; 3] = [4, 2, 3];
const WINDOW_SCALES: [WindowScale; 2] = [WindowScale::Spread, WindowScale::Level];

pub(super) struct NetworkEnsemble {
    pub(super) networks: Vec<TrainedNetwork>,
    /// Each of `networks`, loaded once for all forecasts.
    loaded_networks: Vec<RefCell<Box<dyn Network>>>,
}

impl NetworkEnsemble {
    /// Trains the first `network_count` networks, on any idle workers if there are several.
    pub(super) fn train(
        architecture: &dyn Architecture,
        settings: &NetworkSettings,
        training: &Training<'_>,
        network_count: usize,
        workspace: &mut Workspace,
    ) -> Result<Self, FitError> {
        let encoder = WindowEncoder::fit(settings, architecture.get_input_spec(), training)?;
        let train_member = |index: usize, workspace: &mut Workspace| {
            let quarters = if encoder.shape.has_mask { WINDOW_QUARTERS[index % 3] } else { 4 };
            let window = (settings.window * quarters).div_ceil(4);
            let encoder = encoder.with_window(window, WINDOW_SCALES[index % 2]);
            // Odd streams are left to explanations.
            let mut rng = create_rng(training.seed, 2 * index as u64);
            train_network(architecture, settings, encoder, training, &mut rng, workspace)
        };
        let networks = match network_count {
            1 => vec![train_member(0, workspace)],
            count => map_in_parallel(count, |index| train_member(index, &mut Workspace::default())),
        };
        let networks: Vec<_> = networks.into_iter().try_collect()?;
        let load_network = |TrainedNetwork { encoder, weights, .. }: &TrainedNetwork| {
            architecture.load_network(NetworkShape { capacity: 1, ..encoder.shape }, weights).into()
        };
        Ok(Self { loaded_networks: networks.iter().map(load_network).collect(), networks })
    }

    /// Returns the forecasts of the network at `index`, in a single batch.
    fn forecast_batch(
        &self,
        index: usize,
        histories: &[History<'_>],
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Vec<Result<Forecast, FitError>> {
        let encoder = &self.networks[index].encoder;
        let (shape, mut inputs) = (encoder.shape, Vec::new());
        let append_history = |history: &History<'_>| {
            let (series, length) = (encoder.encode_series(history), history.values.len());
            if !shape.has_mask && length < series.usable_start + shape.window {
                return Err(encoder.build_too_short_error(history, shape.window));
            }
            Ok(encoder.append_inputs(&series, length, &mut inputs))
        };
        let scalers = histories.iter().map(append_history).collect_vec();
        let outputs = self.loaded_networks[index].borrow_mut().predict(&inputs);
        let mut rows = outputs.chunks_exact(shape.outputs);
        let has_quantiles = request != DistributionRequest::Points;
        let decode_row = |scaler| {
            let row = rows.next().expect("each scaler has a row of outputs");
            encoder.decode_forecast(row, scaler, leads, has_quantiles)
        };
        scalers.into_iter().map_ok(decode_row).collect()
    }
}

impl Fitted for NetworkEnsemble {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        self.make_forecasts(std::slice::from_ref(history), leads, request).remove(0)
    }

    fn make_forecasts(
        &self,
        histories: &[History<'_>],
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Vec<Result<Forecast, FitError>> {
        let forecast_all =
            |index| self.forecast_batch(index, histories, leads, request).into_iter();
        let mut batches = (0..self.networks.len()).map(forecast_all).collect_vec();
        let combine_next = |_| {
            let forecasts = batches.iter_mut().filter_map(Iterator::next).collect_vec();
            forecasts.into_iter().try_collect().map(combine_forecasts)
        };
        histories.iter().map(combine_next).collect()
    }

    fn get_detail(&self) -> String {
        let TrainedNetwork { encoder, curve, best_epoch, .. } = &self.networks[0];
        let epochs = format!("epoch {} of {}", best_epoch + 1, curve.len());
        let count = (self.networks.len() > 1).then(|| format!("median of {}", self.networks.len()));
        let loss = encoder.shape.has_mask.then(|| format!("{} loss", encoder.head.loss.get_name()));
        [count, loss, Some(epochs)].into_iter().flatten().join("; ")
    }

    fn count_parameters(&self) -> usize {
        self.networks.iter().map(|network| network.parameter_count).sum()
    }
}

/// The median of each point and of each quantile of `forecasts`.
fn combine_forecasts(mut forecasts: Vec<Forecast>) -> Forecast {
    if forecasts.len() == 1 {
        return forecasts.remove(0);
    }
    let lead_indices = 0..forecasts[0].points.len();
    let compute_point = |lead| compute_median(forecasts.iter().map(|it| it.points[lead]));
    let points = lead_indices.clone().map(compute_point).collect();
    let quantiles: Option<Vec<_>> = forecasts.iter().map(Forecast::list_quantiles).collect();
    let distribution = quantiles.map(|quantiles| {
        let compute_quantiles = |lead: usize| {
            std::array::from_fn(|index| compute_median(quantiles.iter().map(|it| it[lead][index])))
        };
        Distribution::from_quantiles(&lead_indices.map(compute_quantiles).collect_vec())
    });
    Forecast { points, distribution }
}

fn compute_median(values: impl Iterator<Item = f64>) -> f64 {
    compute_sample_quantile(values.sorted_by(f64::total_cmp).as_slice(), 0.5)
}
