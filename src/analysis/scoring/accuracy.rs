//! Sums of losses, and the accuracy measures derived from them.

use std::iter::Sum;
use std::ops::{AddAssign, Mul};

use itertools::Itertools;
use serde::ser::SerializeMap;
use serde::{Serialize, Serializer};

use crate::analysis::metric::{Losses, METRIC_COUNT, MetricId};
use crate::study::Loss;

/// Whether two errors of about the size of `error` that differ by `difference` are equal up to
/// floating-point rounding.
pub(crate) fn is_rounding_error(difference: f64, actual: f64, error: f64) -> bool {
    difference.abs() <= 1e-14 * (actual.abs() + error.abs())
}

/// The metric of `loss` by which the models of one series are compared.
pub(crate) fn get_unscaled_metric(loss: Loss) -> MetricId {
    match loss {
        Loss::Absolute => MetricId::Mae,
        Loss::Squared | Loss::Rmsse => MetricId::Rmse,
        Loss::Crps => MetricId::Crps,
    }
}

/// The summed losses of a model and of the benchmark on the same cells.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct LossSums {
    pub(crate) count: f64,
    pub(crate) own: Losses,
    pub(crate) benchmark: Losses,
    pub(crate) wins: f64,
}

impl LossSums {
    /// The sums of one cell. An error within rounding error of the benchmark's is a tie.
    pub(crate) fn from_cell(own: Losses, benchmark: Losses, actual: f64, loss: Loss) -> Self {
        let benchmark_error = benchmark.get_loss(MetricId::Mae);
        let margin = benchmark_error - own.get_loss(MetricId::Mae);
        let is_tied = is_rounding_error(margin, actual, benchmark_error);
        let own = if is_tied { own.adopt_error_size(benchmark) } else { own };
        let metric = if loss == Loss::Crps { MetricId::Crps } else { MetricId::Mae };
        let [own_loss, benchmark_loss] = [own.get_loss(metric), benchmark.get_loss(metric)];
        let wins =
            if own_loss == benchmark_loss { 0.5 } else { f64::from(own_loss < benchmark_loss) };
        Self { count: 1.0, own, benchmark, wins }
    }

    /// Averages the sums of several seeds for one cell.
    pub(crate) fn average_seeds(seeds: &[Self]) -> Self {
        // Averaging equal values would reintroduce rounding error into a tie.
        if seeds[1..].iter().all(|seed| *seed == seeds[0]) {
            return seeds[0];
        }
        let total: Self = seeds.iter().copied().sum();
        let mean = total * total.count.recip();
        let mut errors = seeds.iter().map(|seed| seed.own.get_loss(MetricId::Mae));
        let own = match errors.all_equal() {
            true => mean.own.adopt_error_size(seeds[0].own),
            false => mean.own,
        };
        Self { count: 1.0, own, benchmark: seeds[0].benchmark, wins: mean.wins }
    }

    pub(crate) fn is_empty(self) -> bool {
        self.count == 0.0
    }

    pub(crate) fn compute_score(self, metric: MetricId) -> f64 {
        self.own.compute_score(metric, self.count)
    }

    /// Computes 1 − score / benchmark score.
    pub(crate) fn compute_skill(self, metric: MetricId) -> f64 {
        let benchmark_score = self.benchmark.compute_score(metric, self.count);
        1.0 - self.compute_ratio(self.compute_score(metric), benchmark_score)
    }

    pub(crate) fn compute_win_rate(self) -> f64 {
        self.wins / self.count
    }

    /// Computes the ratio of the MAE or RMSE to the benchmark's.
    pub(crate) fn compute_relative_error(self, loss: Loss) -> f64 {
        let metric = get_unscaled_metric(loss);
        let ratio = self.compute_ratio(self.own.get_loss(metric), self.benchmark.get_loss(metric));
        metric.convert_to_score(ratio)
    }

    /// Computes the relative reduction of the benchmark's MAE or RMSE.
    pub(crate) fn compute_improvement(self, loss: Loss) -> f64 {
        1.0 - self.compute_relative_error(loss)
    }

    /// The ratio is 1 if both losses are zero, and NaN if only the benchmark's is.
    fn compute_ratio(self, own: f64, benchmark: f64) -> f64 {
        let ratio = if own == benchmark && !self.is_empty() { 1.0 } else { own / benchmark };
        if ratio.is_finite() { ratio } else { f64::NAN }
    }
}

impl AddAssign for LossSums {
    fn add_assign(&mut self, other: Self) {
        self.count += other.count;
        self.own = self.own + other.own;
        self.benchmark = self.benchmark + other.benchmark;
        self.wins += other.wins;
    }
}

impl Mul<f64> for LossSums {
    type Output = Self;

    fn mul(self, weight: f64) -> Self {
        let (count, wins) = (self.count * weight, self.wins * weight);
        Self { count, own: self.own * weight, benchmark: self.benchmark * weight, wins }
    }
}

impl Sum for LossSums {
    fn sum<I: Iterator<Item = Self>>(terms: I) -> Self {
        let mut total = Self::default();
        terms.for_each(|term| total += term);
        total
    }
}

/// The value of every registered metric. It serialises as their columns.
#[derive(Clone, Copy, Debug)]
pub struct MetricScores([f64; METRIC_COUNT]);

impl MetricScores {
    pub(crate) fn new(sums: LossSums) -> Self {
        Self(MetricId::ALL.map(|metric| sums.compute_score(metric)))
    }

    /// The value of `metric`; NaN if no forecast was scored.
    pub fn get_score(&self, metric: MetricId) -> f64 {
        self.0[metric as usize]
    }

    fn iter_columns(&self) -> impl Iterator<Item = (&'static str, f64)> {
        let scores = MetricId::ALL.into_iter().zip(self.0);
        scores.filter_map(|(metric, score)| Some((metric.get_column()?, score)))
    }
}

impl Serialize for MetricScores {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter_columns())
    }
}

/// The accuracy of a model. Undefined values are NaN.
#[derive(Clone, Copy, Debug)]
pub struct Accuracy {
    /// The number of cells scored.
    pub forecasts: u64,
    /// The value of the metric that models are ranked by.
    pub score: f64,
    /// The value of every metric.
    pub metrics: MetricScores,
    /// 1 − `score` / the benchmark's score.
    pub vs_benchmark: f64,
    /// The share of errors smaller than the benchmark's, with ties counting half.
    pub win_rate: f64,
    /// The geometric mean over series of the ratio of the MAE to the benchmark's.
    pub relative_mae: f64,
    /// The geometric mean over series of the ratio of the RMSE to the benchmark's.
    pub relative_rmse: f64,
    /// The same for the CRPS; NaN unless models are ranked by it.
    relative_crps: f64,
}

impl Accuracy {
    /// Returns the geometric mean over series of the ratio of the MAE, RMSE or CRPS to the benchmark's.
    pub fn get_relative_error(&self, loss: Loss) -> f64 {
        match loss {
            Loss::Absolute => self.relative_mae,
            Loss::Squared | Loss::Rmsse => self.relative_rmse,
            Loss::Crps => self.relative_crps,
        }
    }

    /// The accuracy over several series, with `metric` as the score.
    pub(crate) fn from_series_sums(metric: MetricId, series_sums: &[LossSums]) -> Self {
        let total: LossSums = series_sums.iter().copied().sum();
        let average_ratios = |loss| {
            let logs = series_sums.iter().map(|sums| sums.compute_relative_error(loss).ln());
            let logs = logs.filter(|log| log.is_finite());
            let (count, sum) = logs.fold((0, 0.0), |(count, sum), log| (count + 1, sum + log));
            match series_sums.len() > 1 && count > 0 {
                true => (sum / f64::from(count)).exp(),
                false => total.compute_relative_error(loss),
            }
        };
        Self {
            forecasts: total.count as u64,
            score: total.compute_score(metric),
            metrics: MetricScores::new(total),
            vs_benchmark: total.compute_skill(metric),
            win_rate: total.compute_win_rate(),
            relative_mae: average_ratios(Loss::Absolute),
            relative_rmse: average_ratios(Loss::Squared),
            relative_crps: if metric == MetricId::Crps {
                average_ratios(Loss::Crps)
            } else {
                f64::NAN
            },
        }
    }
}

impl Serialize for Accuracy {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("forecasts", &self.forecasts)?;
        // The released column order has two columns between the first metric and the others.
        let columns = itertools::chain!(
            [("score", self.score)],
            self.metrics.iter_columns().take(1),
            [("vs_benchmark", self.vs_benchmark), ("win_rate", self.win_rate)],
            self.metrics.iter_columns().skip(1),
            [("relative_mae", self.relative_mae), ("relative_rmse", self.relative_rmse)],
        );
        for (column, value) in columns {
            map.serialize_entry(column, &value)?;
        }
        map.end()
    }
}
