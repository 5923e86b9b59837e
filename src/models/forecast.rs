//! The output of a fitted model.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;

use super::fit_error::FitError;
use super::linear_process::LinearProcess;
use crate::data::Lead;
use crate::numerics::random::{Rng, create_rng};
use crate::numerics::statistics::quantiles::{
    NORMAL_SCORES, QUANTILE_COUNT, QUANTILE_PROBABILITIES, Quantiles, compute_normal_score,
    compute_sample_quantiles, interpolate_linearly,
};

/// The number of sample paths of a simulated distribution.
pub const PATH_COUNT: usize = 1000;
/// The random stream of sample paths. It differs from the small indices that a fit uses.
const PATH_STREAM: u64 = u64::MAX;

/// The part of the predictive distribution that the caller of a model needs. It must not affect the
/// points.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DistributionRequest {
    /// No distribution.
    Points,
    /// The marginal distribution of each lead, at
    /// [`QUANTILE_PROBABILITIES`](super::QUANTILE_PROBABILITIES).
    Marginals {
        /// The seed of a simulation.
        seed: u64,
    },
    /// Draws from the joint distribution of the leads. A model that has only marginals returns those.
    Paths {
        /// The seed of the draws.
        seed: u64,
    },
}

impl DistributionRequest {
    /// The seed of the request; `None` if only points are requested.
    pub fn get_seed(self) -> Option<u64> {
        match self {
            Self::Points => None,
            Self::Marginals { seed } | Self::Paths { seed } => Some(seed),
        }
    }

    /// The request of a wrapper that combines several of its inner model's leads.
    #[must_use]
    pub fn require_paths(self) -> Self {
        self.get_seed().map_or(Self::Points, |seed| Self::Paths { seed })
    }
}

/// Point forecasts, and optionally their predictive distribution.
///
/// Wrappers transform both. A backtest stores the points and the marginal quantiles.
#[derive(Clone, Debug, PartialEq)]
pub struct Forecast {
    /// One value for each lead.
    pub points: Vec<f64>,
    /// The predictive distribution, if the model has one.
    pub distribution: Option<Distribution>,
}

/// A predictive distribution. Each inner vector has one value for each lead.
#[derive(Clone, Debug, PartialEq)]
pub enum Distribution {
    /// The standard deviations of normal marginals that are centred on the points.
    Normal(Vec<f64>),
    /// Marginal quantiles, as pairs of a probability and its quantiles. There must be at least two
    /// distinct probabilities, ascending and strictly between 0 and 1.
    Quantiles(Vec<(f64, Vec<f64>)>),
    /// Draws from the joint distribution of the leads.
    SamplePaths(Vec<Vec<f64>>),
}

impl Distribution {
    /// The distribution with the given quantiles for each lead.
    pub fn from_quantiles(lead_quantiles: &[Quantiles]) -> Self {
        let build_row = |(index, probability): (usize, f64)| {
            (probability, lead_quantiles.iter().map(|quantiles| quantiles[index]).collect())
        };
        Self::Quantiles(QUANTILE_PROBABILITIES.into_iter().enumerate().map(build_row).collect())
    }

    /// Checks the probabilities, and that every row has `lead_count` values.
    pub(super) fn validate(&self, lead_count: usize) -> Result<(), FitError> {
        let has_expected_length = match self {
            Self::Normal(deviations) => deviations.len() == lead_count,
            Self::Quantiles(rows) => rows.iter().all(|(_, row)| row.len() == lead_count),
            Self::SamplePaths(rows) => rows.iter().all(|row| row.len() == lead_count),
        };
        if !has_expected_length {
            return Err(FitError::Failed(format!(
                "returned a distribution whose rows do not have {lead_count} values"
            )));
        }
        if let Self::Quantiles(rows) = self {
            let probabilities = rows.iter().map(|&(probability, _)| probability);
            let bounded = [0.0].into_iter().chain(probabilities.clone()).chain([1.0]);
            if rows.len() < 2 || !bounded.is_sorted_by(|a, b| a < b) {
                return Err(FitError::Failed(format!(
                    "quantiles need at least 2 distinct ascending probabilities between 0 and 1; \
                     got {:?}",
                    probabilities.collect_vec()
                )));
            }
        }
        Ok(())
    }
}

impl Forecast {
    /// A forecast without a distribution.
    pub fn from_points(points: Vec<f64>) -> Self {
        Self { points, distribution: None }
    }

    /// A forecast of `leads` whose errors follow the result of `build_process`, which is called
    /// only if `request` needs a distribution. Marginals are exact, and need no simulation.
    pub fn from_linear_process(
        points: Vec<f64>,
        leads: &[Lead],
        request: DistributionRequest,
        build_process: impl FnOnce() -> LinearProcess,
    ) -> Self {
        let distribution = match request {
            DistributionRequest::Points => None,
            DistributionRequest::Marginals { .. } => {
                Some(Distribution::Normal(build_process().compute_deviations(leads)))
            }
            DistributionRequest::Paths { seed } => {
                let process = build_process();
                let mut paths =
                    simulate_paths(leads, seed, |rng, errors| process.draw_errors(rng, errors));
                for path in &mut paths {
                    path.iter_mut().zip(&points).for_each(|(value, point)| *value += point);
                }
                Some(Distribution::SamplePaths(paths))
            }
        };
        Self { points, distribution }
    }

    /// A forecast of `leads` with [`PATH_COUNT`] sample paths, if `request` needs a distribution.
    /// `draw_steps` overwrites its slice with one draw of the values from step 1.
    pub fn from_simulation(
        points: Vec<f64>,
        leads: &[Lead],
        request: DistributionRequest,
        draw_steps: impl FnMut(&mut Rng, &mut [f64]),
    ) -> Self {
        let paths = request.get_seed().map(|seed| simulate_paths(leads, seed, draw_steps));
        Self { points, distribution: paths.map(Distribution::SamplePaths) }
    }

    /// Applies `transform` to every point, quantile and sampled value. It must be increasing, so
    /// that quantiles keep their probabilities.
    #[must_use]
    pub fn map_values(self, transform: impl Fn(f64) -> f64) -> Self {
        self.map_leads(|_, value| transform(value))
    }

    /// Like [`map_values`](Self::map_values), but `transform` also receives the lead's index.
    #[must_use]
    pub fn map_leads(mut self, transform: impl Fn(usize, f64) -> f64) -> Self {
        if let Some(Distribution::Normal(_)) = self.distribution {
            self.distribution = self.list_quantiles().as_deref().map(Distribution::from_quantiles);
        }
        let transform_row = |row: &mut Vec<f64>| {
            row.iter_mut().enumerate().for_each(|(index, value)| *value = transform(index, *value));
        };
        transform_row(&mut self.points);
        match &mut self.distribution {
            Some(Distribution::Quantiles(rows)) => {
                rows.iter_mut().for_each(|(_, row)| transform_row(row));
            }
            Some(Distribution::SamplePaths(rows)) => rows.iter_mut().for_each(transform_row),
            Some(Distribution::Normal(_)) | None => {}
        }
        self
    }

    /// Lists each lead's quantiles at [`QUANTILE_PROBABILITIES`]; `None` without a distribution.
    ///
    /// Crossing quantiles are sorted. Quantiles at other probabilities are interpolated linearly in
    /// their normal scores.
    pub fn list_quantiles(&self) -> Option<Vec<Quantiles>> {
        let lead_indices = 0..self.points.len();
        match self.distribution.as_ref()? {
            Distribution::Normal(deviations) => {
                let compute_quantiles = |(point, deviation): (&f64, &f64)| {
                    NORMAL_SCORES.map(|score| point + score * deviation)
                };
                Some(self.points.iter().zip(deviations).map(compute_quantiles).collect())
            }
            Distribution::Quantiles(rows) => {
                let scores = rows.iter().map(|row| compute_normal_score(row.0)).collect_vec();
                let compute_quantiles = |index: usize| {
                    let mut values = rows.iter().map(|(_, row)| row[index]).collect_vec();
                    values.sort_unstable_by(f64::total_cmp);
                    NORMAL_SCORES.map(|score| interpolate_linearly(&scores, &values, score))
                };
                (rows.len() > 1).then(|| lead_indices.map(compute_quantiles).collect())
            }
            Distribution::SamplePaths(paths) => {
                let compute_quantiles = |index: usize| {
                    compute_sample_quantiles(&mut paths.iter().map(|it| it[index]).collect_vec())
                };
                (!paths.is_empty()).then(|| lead_indices.map(compute_quantiles).collect())
            }
        }
    }

    /// Returns joint draws of the leads, which must be consecutive steps; `None` without a
    /// distribution.
    ///
    /// Marginals are joined by a Gaussian Markov copula in which each step adds as much variance as
    /// the first has. That is exact for white noise, an AR(1) process and a random walk.
    pub fn into_paths(self, seed: u64) -> Option<Vec<Vec<f64>>> {
        if let Some(Distribution::SamplePaths(paths)) = self.distribution {
            return Some(paths);
        }
        let marginals = self.list_quantiles()?;
        let get_width = |quantiles: &Quantiles| quantiles[QUANTILE_COUNT - 1] - quantiles[0];
        let first_width = get_width(marginals.first()?);
        let mut rng = create_rng(seed, PATH_STREAM);
        let draw_path = |_| {
            let mut score = 0.0;
            let draw_value = |quantiles: &Quantiles| {
                // `min` maps the NaN of two zero widths to 1.
                let weight = (first_width / get_width(quantiles)).min(1.0);
                score = score * (1.0 - weight * weight).sqrt()
                    + weight * rng.sample::<f64, _>(StandardNormal);
                interpolate_linearly(&NORMAL_SCORES, quantiles, score)
            };
            marginals.iter().map(draw_value).collect()
        };
        Some((0..PATH_COUNT).map(draw_path).collect())
    }

    /// Converts a forecast of every step from 1 to a forecast of `leads`. A sum or mean of steps
    /// takes its distribution from [joint draws](Self::into_paths).
    #[must_use]
    pub fn read_leads(self, leads: &[Lead], request: DistributionRequest) -> Self {
        let read_row = |row: &Vec<f64>| Lead::read_off(leads, row);
        let points = read_row(&self.points);
        let has_single_steps = leads.iter().all(|lead| lead.first_step == lead.last_step);
        let distribution = match (request.get_seed(), &self.distribution) {
            (None, _) => None,
            (_, Some(Distribution::Normal(deviations))) if has_single_steps => {
                Some(Distribution::Normal(read_row(deviations)))
            }
            (_, Some(Distribution::Quantiles(rows))) if has_single_steps => {
                let rows = rows.iter().map(|(probability, row)| (*probability, read_row(row)));
                Some(Distribution::Quantiles(rows.collect()))
            }
            (Some(seed), _) => {
                let paths = self.into_paths(seed);
                paths.map(|paths| Distribution::SamplePaths(paths.iter().map(read_row).collect()))
            }
        };
        Self { points, distribution }
    }

    /// Checks that there is one finite point for each of `horizons`, and the distribution's shape.
    pub(crate) fn validate(&self, horizons: &[usize]) -> Result<(), FitError> {
        let (actual_count, expected_count) = (self.points.len(), horizons.len());
        if actual_count != expected_count {
            return Err(FitError::Failed(format!(
                "returned {actual_count} predictions for {expected_count} horizons"
            )));
        }
        match self.points.iter().zip(horizons).find(|(point, _)| !point.is_finite()) {
            Some((point, horizon)) => {
                Err(FitError::Failed(format!("non-finite prediction {point} at horizon {horizon}")))
            }
            None => self.distribution.as_ref().map_or(Ok(()), |it| it.validate(expected_count)),
        }
    }
}

/// Draws [`PATH_COUNT`] paths of steps, and returns the values of `leads` on each.
fn simulate_paths(
    leads: &[Lead],
    seed: u64,
    mut draw_steps: impl FnMut(&mut Rng, &mut [f64]),
) -> Vec<Vec<f64>> {
    let (mut rng, mut steps) = (create_rng(seed, PATH_STREAM), vec![0.0; Lead::reach(leads)]);
    let draw_path = |_| {
        draw_steps(&mut rng, &mut steps);
        Lead::read_off(leads, &steps)
    };
    (0..PATH_COUNT).map(draw_path).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::numerics::statistics::moments::compute_deviation;

    #[test]
    fn exact_deviations_of_steps_sums_and_means_equal_those_of_sample_paths() {
        let leads = [(1, 1, false), (4, 4, false), (1, 4, false), (2, 4, true)].map(
            |(first_step, last_step, is_averaged)| Lead { first_step, last_step, is_averaged },
        );
        let factors = vec![vec![1.0, 2.0, 3.0, 4.0]];
        let process = LinearProcess { psi: vec![1.0, -0.5, 2.0], deviation: 2.0, factors };
        let deviations = process.compute_deviations(&leads);
        // The shocks' loadings on the sum of four steps are 2.5, 2.5, 0.5 and 1.
        assert!((deviations[2].powi(2) - (4.0 * 13.75 + 100.0)).abs() < 1e-9);
        let request = DistributionRequest::Paths { seed: 1 };
        let forecast = Forecast::from_linear_process(vec![5.0; 4], &leads, request, || process);
        let Some(Distribution::SamplePaths(paths)) = forecast.distribution else {
            panic!("expected sample paths; got {forecast:?}");
        };
        for (index, expected) in deviations.into_iter().enumerate() {
            let actual = compute_deviation(&paths.iter().map(|path| path[index]).collect_vec());
            assert!((actual / expected - 1.0).abs() < 0.08, "{actual} against {expected}");
        }
    }

    #[test]
    fn two_quantiles_of_a_normal_distribution_give_all_others() {
        let rows = [0.2, 0.99].map(|it| (it, vec![3.0 + 2.0 * compute_normal_score(it)]));
        let distribution = Some(Distribution::Quantiles(rows.into()));
        let quantiles = Forecast { points: vec![3.0], distribution }.list_quantiles().unwrap()[0];
        for (quantile, score) in quantiles.into_iter().zip(NORMAL_SCORES) {
            assert!((quantile - (3.0 + 2.0 * score)).abs() < 1e-9);
        }
    }
}
