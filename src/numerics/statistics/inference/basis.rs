//! The variance of a sum of dependent losses, from its lowest-frequency cosine components
//! (Lazarus, Lewis, Stock and Watson, 2018).
//!
//! Plain cosine variances are biased when the sample holds few non-overlapping errors. The scale
//! and the degrees of freedom are therefore computed for a working model in which two losses
//! are correlated by the share of periods that their forecasts both span. Loss differentials of
//! forecasts with independent shocks are no more persistent than that.

use std::f64::consts::PI;

use itertools::{Itertools, izip};

use super::standard_error::StandardError;
use crate::numerics::statistics::moments::compute_magnitude;

/// Fewer origins or clusters leave too few components to estimate a variance from.
const MIN_OBSERVATION_COUNT: usize = 4;
const MIN_TERM_COUNT: usize = 3;
/// More terms would narrow a 95% interval by under 2%.
const MAX_TERM_COUNT: usize = 64;

/// Weights that turn losses at given origins, or in given clusters, into a [`Projection`].
#[derive(Clone, Debug)]
pub(crate) struct CosineBasis {
    /// By observation, then term.
    weights: Vec<f64>,
    term_count: usize,
    degrees_of_freedom: f64,
    trial_count: f64,
}

/// A sum of losses, with the components from which its standard error follows.
#[derive(Clone, Debug)]
pub(crate) struct Projection {
    /// The sum of the values.
    pub(crate) total: f64,
    /// The cosine components, scaled so that their squares add up to the variance of `total`.
    pub(crate) terms: Vec<f64>,
    /// The degrees of freedom of that variance.
    pub(crate) degrees_of_freedom: f64,
    /// The most independent trials that the values can amount to.
    pub(crate) trial_count: f64,
}

impl CosineBasis {
    /// The basis for losses at increasing `origins`, each a sum over `cell_counts` forecasts that
    /// reach `span` periods ahead, of `series_count` series. Returns `None` for too few origins.
    pub(crate) fn for_origins(
        origins: &[i32],
        cell_counts: &[f64],
        span: usize,
        series_count: f64,
    ) -> Option<Self> {
        if origins.len() < MIN_OBSERVATION_COUNT {
            return None;
        }
        let model = WorkingModel { origins, cell_counts, span };
        let squared_count = cell_counts.iter().sum::<f64>().powi(2);
        let origin_count = squared_count / cell_counts.iter().map(|n| n * n).sum::<f64>();
        let independent_count = squared_count / model.compute_total_variance();
        // The bounds keep the terms at low frequencies, where persistence beyond `span` matters
        // least, and still leave the power that 24 origins need.
        let term_count = independent_count.min(origin_count / 2.0).min(2.0 * origin_count.sqrt());
        Some(model.build_basis(term_count.round() as usize, independent_count * series_count))
    }

    /// The basis for losses in independent clusters of `cell_counts` forecasts. With equal counts
    /// it gives Student's t-test. Returns `None` for too few clusters.
    pub(crate) fn for_clusters(cell_counts: &[f64], series_count: f64) -> Option<Self> {
        let origins = (0..cell_counts.len() as i32).collect_vec();
        let model = WorkingModel { origins: &origins, cell_counts, span: 1 };
        (origins.len() >= MIN_OBSERVATION_COUNT)
            .then(|| model.build_basis(origins.len() - 1, series_count))
    }

    /// The degrees of freedom of its variance estimates.
    pub(crate) fn degrees_of_freedom(&self) -> f64 {
        self.degrees_of_freedom
    }

    /// The number of stored weights.
    pub(crate) fn weight_count(&self) -> usize {
        self.weights.len()
    }

    /// Projects one value for each observation.
    pub(crate) fn project(&self, values: impl IntoIterator<Item = f64>) -> Projection {
        self.project_indexed(values.into_iter().enumerate())
    }

    /// Projects values by the index of their observation. Absent observations count as zero.
    pub(crate) fn project_indexed(
        &self,
        values: impl IntoIterator<Item = (usize, f64)>,
    ) -> Projection {
        let (mut total, mut terms) = (0.0, vec![0.0; self.term_count]);
        for (index, value) in values {
            total += value;
            let weights = &self.weights[index * self.term_count..][..self.term_count];
            terms.iter_mut().zip(weights).for_each(|(term, weight)| *term += weight * value);
        }
        let Self { degrees_of_freedom, trial_count, .. } = *self;
        Projection { total, terms, degrees_of_freedom, trial_count }
    }
}

impl Projection {
    /// The standard error of `total`.
    pub(crate) fn compute_standard_error(&self) -> StandardError {
        self.compute_difference_error(self, 0.0)
    }

    /// The standard error of `total` less `factor` times that of `other`, on the same basis.
    pub(crate) fn compute_difference_error(&self, other: &Self, factor: f64) -> StandardError {
        // Scaling prevents the squares from overflowing or underflowing.
        let unit = compute_magnitude(&self.terms).max(compute_magnitude(&other.terms) * factor);
        let inverse = unit.max(f64::MIN_POSITIVE).recip();
        let differences = izip!(&self.terms, &other.terms).map(|(a, b)| (a - factor * b) * inverse);
        let value = unit * differences.map(|difference| difference.powi(2)).sum::<f64>().sqrt();
        StandardError { value, degrees_of_freedom: self.degrees_of_freedom }
    }
}

/// Each loss is its cell count times the sum of the unit shocks in the periods that it spans.
struct WorkingModel<'a> {
    origins: &'a [i32],
    cell_counts: &'a [f64],
    span: usize,
}

impl WorkingModel<'_> {
    fn build_basis(&self, term_count: usize, trial_count: f64) -> CosineBasis {
        let term_count =
            term_count.clamp(MIN_TERM_COUNT, MAX_TERM_COUNT).min(self.origins.len() - 1);
        let mut weights = self.compute_cosines(term_count);
        let covariance = self.compute_covariance(&weights, term_count);
        let trace: f64 = covariance.iter().step_by(term_count + 1).sum();
        let scale = (self.compute_total_variance() / trace).sqrt();
        weights.iter_mut().for_each(|weight| *weight *= scale);
        // Satterthwaite's approximation, which errs towards heavier tails.
        let degrees_of_freedom = trace * trace / covariance.iter().map(|c| c * c).sum::<f64>();
        CosineBasis { weights, term_count, degrees_of_freedom, trial_count }
    }

    /// Cosines of the cumulative cell count, so that an origin with few series occupies little of
    /// the sample. They are centred, so that a constant loss per cell projects to zero.
    fn compute_cosines(&self, term_count: usize) -> Vec<f64> {
        let total_count: f64 = self.cell_counts.iter().sum();
        let mut cosines = Vec::with_capacity(self.origins.len() * term_count);
        let (mut means, mut cumulative_count) = (vec![0.0; term_count], 0.0);
        for count in self.cell_counts {
            let position = (cumulative_count + count / 2.0) / total_count;
            for (frequency, mean) in (1..).zip(&mut means) {
                let cosine = (PI * f64::from(frequency) * position).cos();
                *mean += cosine * count / total_count;
                cosines.push(cosine);
            }
            cumulative_count += count;
        }
        cosines.iter_mut().zip(means.iter().cycle()).for_each(|(cosine, mean)| *cosine -= mean);
        cosines
    }

    fn compute_total_variance(&self) -> f64 {
        self.compute_covariance(&vec![1.0; self.origins.len()], 1)[0]
    }

    /// The covariance matrix of `term_count` weighted sums of the losses. The time is linear in
    /// the origins for any `span`, because the loadings change only where a forecast starts or ends.
    fn compute_covariance(&self, weights: &[f64], term_count: usize) -> Vec<f64> {
        let list_events = |offset: usize, sign: f64| {
            let origins = self.origins.iter().enumerate();
            origins.map(move |(index, &origin)| (i64::from(origin) + offset as i64, index, sign))
        };
        let events = list_events(0, 1.0).merge_by(list_events(self.span, -1.0), |a, b| a.0 <= b.0);
        let mut loadings = vec![0.0; term_count];
        let mut covariance = vec![0.0; term_count * term_count];
        for ((period, index, sign), (next_period, ..)) in events.tuple_windows() {
            for (loading, weight) in loadings.iter_mut().zip(&weights[index * term_count..]) {
                *loading += sign * weight * self.cell_counts[index];
            }
            let share = (next_period - period) as f64 / self.span as f64;
            for (row, a) in covariance.chunks_mut(term_count).zip(&loadings).filter(|_| share > 0.0)
            {
                row.iter_mut().zip(&loadings).for_each(|(entry, b)| *entry += share * a * b);
            }
        }
        covariance
    }
}
