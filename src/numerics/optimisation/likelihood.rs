//! Gaussian likelihoods written as sums of squares, and their derivatives.
//!
//! The recursions of time-series models cannot be vectorised along time, so the SIMD lanes hold
//! perturbed parameter vectors instead. One pass then computes the residuals and their finite
//! differences in seven directions, at about the cost of the residuals alone.

use std::f64::consts::TAU;

use fearless_simd::{f64x8, prelude::*};
use nalgebra::{DMatrix, DVector};

const LANES: usize = 8;

/// The finite-difference step, for parameters of about unit magnitude.
const DIFFERENCE_STEP: f64 = 1e-6;

/// The variance floor for data of unit magnitude. All exact fits reach it, so selection prefers the
/// one with the fewest parameters and does not depend on rounding error.
pub(crate) const EXACT_FIT_VARIANCE: f64 = 1e-20;

/// Eight values of one quantity, one for each set of parameters.
pub(crate) type Lanes<S> = f64x8<S>;

/// A model whose likelihood, with the variance concentrated out, depends only on the mean square
/// of its scaled residuals.
pub(crate) trait Residuals {
    /// Returns the number of residuals.
    fn count(&self) -> usize;

    /// Writes `residuals` and returns the log of their scale, or `None` if `parameters` are
    /// infeasible. Implementations need `#[inline(always)]` to be compiled for the dispatched SIMD
    /// level.
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>>;
}

/// Broadcasts each of `values` to all lanes.
#[inline(always)]
pub(crate) fn splat_all<S: Simd>(simd: S, values: &[f64]) -> Vec<Lanes<S>> {
    values.iter().map(|&value| Lanes::splat(simd, value)).collect()
}

/// The natural logarithm of each lane.
#[inline(always)]
pub(crate) fn compute_ln<S: Simd>(simd: S, values: Lanes<S>) -> Lanes<S> {
    Lanes::load_array(simd, values.to_array().map(f64::ln))
}

/// Returns twice the negative log-likelihood of `residual_count` residuals with mean square
/// `variance`.
pub(crate) fn compute_deviance(variance: f64, residual_count: usize) -> f64 {
    residual_count as f64 * ((TAU * variance).ln() + 1.0)
}

/// Returns the AICc penalty, or `None` if `observation_count` is at most `parameter_count + 1`.
pub(crate) fn compute_aicc_penalty(
    parameter_count: usize,
    observation_count: usize,
) -> Option<f64> {
    let degrees_of_freedom = observation_count
        .checked_sub(parameter_count + 1)
        .filter(|&degrees_of_freedom| degrees_of_freedom > 0)?;
    Some(2.0 * (parameter_count * observation_count) as f64 / degrees_of_freedom as f64)
}

/// The Gauss–Newton model of the mean square around one point.
pub(super) struct QuadraticApproximation {
    /// The mean square of the scaled residuals r.
    pub(super) variance: f64,
    /// Jᵀr / rᵀr, for their Jacobian J: half the gradient of the log variance.
    pub(super) gradient: DVector<f64>,
    /// JᵀJ / rᵀr.
    pub(super) curvature: DMatrix<f64>,
}

/// Computes a model's [`QuadraticApproximation`] at successive points, reusing its buffers.
pub(super) struct Lineariser<'a, S: Simd, R> {
    simd: S,
    model: &'a R,
    /// The matrix [r, J · `DIFFERENCE_STEP`], as blocks of eight columns.
    blocks: Vec<Vec<Lanes<S>>>,
}

impl<'a, S: Simd, R: Residuals> Lineariser<'a, S, R> {
    pub(super) fn new(simd: S, model: &'a R, parameter_count: usize) -> Self {
        let make_block = |_| vec![Lanes::splat(simd, 0.0); model.count()];
        Self { simd, model, blocks: (0..=parameter_count / LANES).map(make_block).collect() }
    }

    /// Returns the approximation at `point`, if it is feasible and its variance is below
    /// `max_variance`.
    pub(super) fn linearise_at(
        &mut self,
        point: &[f64],
        max_variance: f64,
    ) -> Option<QuadraticApproximation> {
        let products = self.simd.vectorize(
            #[inline(always)]
            || {
                self.fill_blocks(point, max_variance)?;
                Some(self.compute_cross_products())
            },
        )?;
        let (k, sum_of_squares) = (point.len(), products[(0, 0)].max(EXACT_FIT_VARIANCE));
        Some(QuadraticApproximation {
            variance: (sum_of_squares / self.model.count() as f64).max(EXACT_FIT_VARIANCE),
            gradient: products.column(0).rows(1, k) / (sum_of_squares * DIFFERENCE_STEP),
            curvature: products.view((1, 1), (k, k))
                / (sum_of_squares * DIFFERENCE_STEP * DIFFERENCE_STEP),
        })
    }

    #[inline(always)]
    fn fill_blocks(&mut self, point: &[f64], max_variance: f64) -> Option<()> {
        let simd = self.simd;
        for block in 0..self.blocks.len() {
            let mut parameters = splat_all(simd, point);
            for column in (block * LANES).max(1)..((block + 1) * LANES).min(point.len() + 1) {
                parameters[column - 1][column % LANES] += DIFFERENCE_STEP;
            }
            let log_scale = self.model.write(simd, &parameters, &mut self.blocks[block])?;
            let scale = Lanes::load_array(simd, log_scale.to_array().map(f64::exp));
            let (filled, rest) = self.blocks.split_at_mut(block);
            if let Some(first) = filled.first() {
                for (row, base) in rest[0].iter_mut().zip(first) {
                    *row = *row * scale - base[0];
                }
            } else {
                let mut difference_mask = Lanes::splat(simd, 1.0);
                difference_mask[0] = 0.0;
                let mut sum_of_squares = 0.0;
                for row in &mut rest[0] {
                    let base = row[0] * scale[0];
                    sum_of_squares += base * base;
                    *row = *row * scale - difference_mask * base;
                }
                (sum_of_squares < max_variance * self.model.count() as f64).then_some(())?;
            }
        }
        Some(())
    }

    #[inline(always)]
    fn compute_cross_products(&self) -> DMatrix<f64> {
        let size = self.blocks.len() * LANES;
        let mut products = DMatrix::zeros(size, size);
        for (i, left) in self.blocks.iter().enumerate() {
            for (j, right) in self.blocks.iter().enumerate().take(i + 1) {
                let mut sums = [Lanes::splat(self.simd, 0.0); LANES];
                for (left, right) in left.iter().zip(right) {
                    for (sum, &value) in sums.iter_mut().zip(right.as_array()) {
                        *sum = left.mul_add(value, *sum);
                    }
                }
                for (lane, sum) in sums.into_iter().enumerate() {
                    let start = (j * LANES + lane) * size + i * LANES;
                    sum.store_slice(&mut products.as_mut_slice()[start..start + LANES]);
                }
            }
        }
        products.fill_upper_triangle_with_lower_triangle();
        products
    }
}

/// The mean square of the scaled residuals at `point`.
#[cfg(test)]
pub(crate) fn compute_variance_at(model: &impl Residuals, point: &[f64]) -> f64 {
    fearless_simd::dispatch!(fearless_simd::Level::new(), simd => {
        Lineariser::new(simd, model, point.len()).linearise_at(point, f64::INFINITY).unwrap().variance
    })
}
