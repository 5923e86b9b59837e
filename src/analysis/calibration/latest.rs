//! The distribution of a forecast from the end of the data: its marginals and joint paths.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::{ChiSquared, StandardNormal};

use super::distribution::{CalibratedDistribution, PredictionInterval};
use crate::backtest::TargetSeries;
use crate::data::{Lead, Period};
use crate::models::{
    Catalogue, Distribution, DistributionRequest, PATH_COUNT, Quantiles, Training,
};
use crate::numerics::random::create_rng;

/// The models whose paths give the dependence between leads. The first that applies is used.
const DEPENDENCE_MODELS: [&str; 2] = ["autoreg", "naive"];
/// The degrees of freedom of the t copula, under which large errors at different leads coincide.
const DEGREES_OF_FREEDOM: f64 = 8.0;
/// Paths stay within the 99% intervals, so that one past outlier cannot dominate a mean of levels.
const MIN_PROBABILITY: f64 = 0.005;

/// A model's forecast of one lead from the latest origin.
#[derive(Clone, Copy, Debug)]
pub(crate) struct LatestForecast {
    pub(crate) lead: Lead,
    /// NaN if there is none.
    pub(crate) prediction: f64,
    /// The model's own quantiles, minus `prediction`.
    pub(crate) quantile_offsets: Option<Quantiles>,
}

/// The calibrated distribution of one model's forecasts of one series from one origin.
pub(crate) struct CalibratedForecast<'a> {
    pub(super) target: &'a TargetSeries<'a>,
    pub(super) origin: Period,
    pub(super) forecasts: &'a [LatestForecast],
    /// One for each of `forecasts`.
    pub(super) distributions: Vec<Option<CalibratedDistribution>>,
}

impl CalibratedForecast<'_> {
    /// Lists the lower and the upper bounds of the forecasts' intervals at `level` percent.
    pub(crate) fn list_bounds(&self, level: u8) -> [Vec<f64>; 2] {
        let intervals =
            self.distributions.iter().map(|it| PredictionInterval::new(it.as_ref(), level));
        [0, 1].map(|side| intervals.clone().map(|interval| interval.get_bounds()[side]).collect())
    }

    /// Draws [`PATH_COUNT`] joint paths, one after another. Each has one value for each forecast,
    /// which is NaN if that has no distribution. The values of one forecast are evenly spaced
    /// quantiles of its marginal.
    pub(crate) fn draw_paths(&self) -> Vec<f64> {
        let mut paths = self.draw_errors();
        let mut path_indices = (0..PATH_COUNT).collect_vec();
        for (index, distribution) in self.distributions.iter().enumerate() {
            path_indices.sort_by(|&a, &b| paths[a][index].total_cmp(&paths[b][index]));
            for (rank, &path_index) in path_indices.iter().enumerate() {
                let probability = (rank as f64 + 0.5) / PATH_COUNT as f64;
                let probability = probability.clamp(MIN_PROBABILITY, 1.0 - MIN_PROBABILITY);
                paths[path_index][index] =
                    distribution.map_or(f64::NAN, |it| it.marginal.get_quantile(probability));
            }
        }
        paths.concat()
    }

    /// Draws errors whose ranks give the copula: those of a model of the history, plus a shock in the
    /// direction in which that model's points differ from the predictions.
    fn draw_errors(&self) -> Vec<Vec<f64>> {
        let seed = self.target.study.seed;
        let Some((points, mut paths)) = self.simulate_history(seed) else {
            return vec![vec![0.0; self.forecasts.len()]; PATH_COUNT];
        };
        let mut rng = create_rng(seed, 0);
        let chi_squared = ChiSquared::new(DEGREES_OF_FREEDOM).expect("the argument is positive");
        for path in &mut paths {
            let shock: f64 = rng.sample(StandardNormal);
            let scale = rng.sample::<f64, _>(chi_squared).sqrt().recip();
            for (value, point, forecast) in itertools::izip!(path, &points, self.forecasts) {
                *value = scale * (*value - point + shock * (point - forecast.prediction));
            }
        }
        paths
    }

    /// Returns the points and paths of the first of [`DEPENDENCE_MODELS`] that has them.
    fn simulate_history(&self, seed: u64) -> Option<(Vec<f64>, Vec<Vec<f64>>)> {
        let window = self.target.get_window(self.origin)?;
        let leads = self.forecasts.iter().map(|forecast| forecast.lead).collect_vec();
        let training = Training::from_history(window.build_history(None), &leads, seed);
        let (catalogue, context) = (Catalogue::default(), self.target.study.build_context());
        DEPENDENCE_MODELS.into_iter().find_map(|name| {
            let model = catalogue.get_kind(name).ok()?.build(&Default::default(), &context).ok()?;
            let (fitted, request) =
                (model.fit(&training).ok()?, DistributionRequest::Paths { seed });
            let forecast = fitted.make_forecast(training.history(), &leads, request).ok()?;
            match forecast.distribution? {
                Distribution::SamplePaths(paths) => Some((forecast.points, paths)),
                _ => None,
            }
        })
    }
}
