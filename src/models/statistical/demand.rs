//! What the models of intermittent demand share: a constant rate, and its distribution.

use std::borrow::Cow;

use itertools::Itertools;
use rand::RngExt;

use super::gaps::iter_observed;
use crate::data::{History, Lead};
use crate::models::{
    Distribution, DistributionRequest, Fit, FitError, Fitted, Forecast, QUANTILE_PROBABILITIES,
};
use crate::numerics::statistics::moments::compute_mean;

/// The number of latest demands whose sizes the distribution draws from.
const MAX_SIZE_COUNT: usize = 100;

/// The values other than zero. A negative one is a return.
pub(super) fn iter_sizes(values: &[f64]) -> impl DoubleEndedIterator<Item = f64> {
    values.iter().copied().filter(|&value| value != 0.0)
}

/// Smooths `values` exponentially, starting from the first; `None` if there are none.
pub(super) fn smooth_values(values: impl Iterator<Item = f64>, weight: f64) -> Option<f64> {
    values.reduce(|level, value| weight * value + (1.0 - weight) * level)
}

/// A fit that forecasts `compute_rate` of the observed values at every step.
pub(super) fn build_demand_fit<'a>(
    detail: &'static str,
    compute_rate: impl Fn(&[f64]) -> f64 + 'a,
) -> Fit<'a> {
    Ok(Box::new(DemandFit { detail, compute_rate }))
}

struct DemandFit<F> {
    detail: &'static str,
    compute_rate: F,
}

/// Independent periods, each with no demand or with one of the past sizes.
struct DemandDistribution {
    probability: f64,
    /// Ascending.
    sizes: Vec<f64>,
}

impl DemandDistribution {
    /// The distribution with the mean `rate`. It keeps the sizes, and so whole counts, unless that
    /// would need a probability above 1.
    fn new(values: &[f64], rate: f64) -> Self {
        let latest = iter_sizes(values).rev().take(MAX_SIZE_COUNT);
        let mut sizes = latest.sorted_by(f64::total_cmp).collect_vec();
        if sizes.is_empty() {
            return Self { probability: 0.0, sizes: vec![0.0] };
        }
        let mean = compute_mean(&sizes);
        let mut probability = rate / mean;
        if !(0.0..=1.0).contains(&probability) {
            sizes.iter_mut().for_each(|size| *size += rate - mean);
            probability = 1.0;
        }
        Self { probability, sizes }
    }

    fn compute_quantile(&self, probability: f64) -> f64 {
        let share = self.probability / self.sizes.len() as f64;
        let negative_mass = share * self.sizes.partition_point(|&size| size < 0.0) as f64;
        let mass = match probability - (1.0 - self.probability) {
            _ if probability < negative_mass => probability,
            mass if mass < negative_mass => return 0.0,
            mass => mass,
        };
        self.sizes[((mass / share) as usize).min(self.sizes.len() - 1)]
    }
}

impl<F: Fn(&[f64]) -> f64> Fitted for DemandFit<F> {
    fn forecast(&self, history: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.make_forecast(history, leads, DistributionRequest::Points)?.points)
    }

    fn make_forecast(
        &self,
        history: &History<'_>,
        leads: &[Lead],
        request: DistributionRequest,
    ) -> Result<Forecast, FitError> {
        let values: Cow<'_, [f64]> = match history.has_gaps() {
            true => iter_observed(&history.get_masked_values()).collect(),
            false => history.values.into(),
        };
        let rate = (self.compute_rate)(&values);
        let points = Lead::read_off(leads, &vec![rate; Lead::reach(leads)]);
        if request == DistributionRequest::Points {
            return Ok(Forecast::from_points(points));
        }
        let demand = DemandDistribution::new(&values, rate);
        if matches!(request, DistributionRequest::Marginals { .. })
            && leads.iter().all(|lead| lead.first_step == lead.last_step)
        {
            let quantiles = QUANTILE_PROBABILITIES.map(|it| demand.compute_quantile(it));
            let distribution = Distribution::from_quantiles(&vec![quantiles; leads.len()]);
            return Ok(Forecast { points, distribution: Some(distribution) });
        }
        Ok(Forecast::from_simulation(points, leads, request, |rng, steps| {
            steps.fill_with(|| demand.compute_quantile(rng.random()));
        }))
    }

    fn get_detail(&self) -> String {
        self.detail.into()
    }
}
