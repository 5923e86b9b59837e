//! The conditional sum of squares: errors before the first usable period are taken as zero.

use fearless_simd::prelude::*;

use super::order::ArimaOrder;
use crate::numerics::optimisation::likelihood::{Lanes, Residuals};

/// The highest p or q.
pub(super) const MAX_DEGREE: usize = 12;

/// An ARMA model of a differenced series, given its first [`ArimaOrder::get_max_ar_lag`] values.
pub(super) struct ConditionalArma<'a> {
    pub(super) order: ArimaOrder,
    pub(super) values: &'a [f64],
}

impl Residuals for ConditionalArma<'_> {
    fn count(&self) -> usize {
        self.values.len().saturating_sub(self.order.get_max_ar_lag())
    }

    #[inline(always)]
    fn write<S: Simd>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) -> Option<Lanes<S>> {
        match self.order.degrees[0].max(self.order.degrees[1]) {
            0..=2 => self.apply_filters::<S, 2>(simd, parameters, residuals),
            3..=5 => self.apply_filters::<S, 5>(simd, parameters, residuals),
            _ => self.apply_filters::<S, MAX_DEGREE>(simd, parameters, residuals),
        }
        Some(Lanes::splat(simd, 0.0))
    }
}

impl ConditionalArma<'_> {
    /// Applies the four polynomials in turn, which takes fewer terms than their products have.
    #[inline(always)]
    fn apply_filters<S: Simd, const N: usize>(
        &self,
        simd: S,
        parameters: &[Lanes<S>],
        residuals: &mut [Lanes<S>],
    ) {
        let (season, first) = (self.order.season, self.order.get_max_ar_lag());
        let coefficients = self.order.split_parameters(parameters);
        let mut ar = LagFilter::<S, N>::new(simd, coefficients.ar);
        let mut ma = LagFilter::<S, N>::new(simd, coefficients.ma);
        let mean = coefficients.mean.unwrap_or(Lanes::splat(simd, 0.0));
        let mut intercept = mean;
        for &coefficient in coefficients.seasonal_ar {
            intercept += coefficient * mean;
        }
        for t in first - coefficients.ar.len()..self.values.len() {
            let mut adjusted = Lanes::splat(simd, self.values[t]) - intercept;
            for (i, coefficient) in coefficients.seasonal_ar.iter().enumerate() {
                adjusted = coefficient.mul_add(self.values[t - (i + 1) * season], adjusted);
            }
            let filtered = ar.add_to(adjusted);
            ar.push(adjusted);
            let Some(row) = t.checked_sub(first) else { continue };
            let mut error = ma.add_to(filtered);
            ma.push(-error);
            for (i, coefficient) in coefficients.seasonal_ma.iter().enumerate() {
                if let Some(earlier) = row.checked_sub((i + 1) * season) {
                    error = (-*coefficient).mul_add(residuals[earlier], error);
                }
            }
            residuals[row] = error;
        }
    }
}

/// A lag polynomial and its latest inputs, padded to a fixed length so that they stay in registers.
struct LagFilter<S: Simd, const N: usize> {
    coefficients: [Lanes<S>; N],
    latest: [Lanes<S>; N],
}

impl<S: Simd, const N: usize> LagFilter<S, N> {
    #[inline(always)]
    fn new(simd: S, values: &[Lanes<S>]) -> Self {
        let zeros = [Lanes::splat(simd, 0.0); N];
        let mut coefficients = zeros;
        coefficients[..values.len()].copy_from_slice(values);
        Self { coefficients, latest: zeros }
    }

    /// Adds the newest input last, because it is at the end of the dependency chain.
    #[inline(always)]
    fn add_to(&self, mut sum: Lanes<S>) -> Lanes<S> {
        for i in (0..N).rev() {
            sum = self.coefficients[i].mul_add(self.latest[i], sum);
        }
        sum
    }

    #[inline(always)]
    fn push(&mut self, input: Lanes<S>) {
        for i in (1..N).rev() {
            self.latest[i] = self.latest[i - 1];
        }
        self.latest[0] = input;
    }
}
