//! A smooth seasonal pattern as a Fourier series, whose order is selected by BIC.

use std::f64::consts::TAU;

use itertools::Itertools;
use nalgebra::Complex;

use crate::numerics::linear_algebra::least_squares::{
    CrossProducts, NestedRegressions, solve_least_squares,
};
use crate::numerics::statistics::moments::Scaler;

const MAX_HARMONIC_COUNT: usize = 12;
/// A longer cycle is averaged into about this many blocks, which suffice for every harmonic.
const MAX_BLOCKS_PER_CYCLE: f64 = 60.0;
/// The number of latest cycles from which the pattern is estimated.
const MAX_CYCLE_COUNT: f64 = 20.0;
/// The order of the autoregression of the errors, without which a random walk would seem seasonal.
const AR_ORDER: usize = 3;

pub(super) struct FourierSeries {
    period: f64,
    /// The coefficients of the cosine and sine of each harmonic.
    coefficients: Vec<[f64; 2]>,
}

impl FourierSeries {
    /// Returns `None` if BIC selects no harmonic.
    pub(super) fn estimate(values: &[f64], period: f64) -> Option<Self> {
        let width = (period / MAX_BLOCKS_PER_CYCLE).ceil() as usize;
        let block_count = values.len().min((MAX_CYCLE_COUNT * period) as usize) / width;
        let start = values.len() - block_count * width;
        let means = values[start..].chunks(width).map(compute_block_mean).collect_vec();
        let rows = (AR_ORDER..block_count)
            .filter(|&row| means[row - AR_ORDER..=row].iter().all(|mean| !mean.is_nan()))
            .collect_vec();
        let max_order = (((period / width as f64).ceil() as usize - 1) / 2)
            .min(MAX_HARMONIC_COUNT)
            .min(rows.len() / 8);
        (max_order > 0).then_some(())?;

        let scaler = Scaler::fit(&rows.iter().map(|&row| means[row]).collect_vec());
        let series = means.iter().map(|&mean| scaler.standardise(mean)).collect_vec();
        let mut terms = vec![Vec::with_capacity(block_count); 2 * max_order];
        for block in 0..block_count {
            let time = (start + block * width) as f64 + (width - 1) as f64 / 2.0;
            for (pair, harmonic) in terms.chunks_mut(2).zip(iter_harmonics(time, period)) {
                pair[0].push(harmonic.re);
                pair[1].push(harmonic.im);
            }
        }
        let trend = rows.iter().map(|&row| row as f64 / block_count as f64).collect_vec();
        let select_rows =
            |column: &[f64], lag: usize| rows.iter().map(|row| column[row - lag]).collect_vec();

        let columns = (1..=AR_ORDER).map(|lag| select_rows(&series, lag)).chain([trend.clone()]);
        let columns = columns.chain(terms.iter().chain([&series]).map(|it| select_rows(it, 0)));
        let products = CrossProducts::from_columns(columns.collect_vec().iter().map(Vec::as_slice));
        let nested = NestedRegressions::new(&products, 0..products.get_target_index());
        let count_columns = |order: usize| AR_ORDER + 1 + 2 * order;
        let row_count = rows.len() as f64;
        let compute_bic = |&order: &usize| {
            row_count * nested.get_residual_variance(count_columns(order)).ln()
                + row_count.ln() * 2.0 * order as f64
        };
        let order = (0..=max_order).min_by(|a, b| compute_bic(a).total_cmp(&compute_bic(b)))?;
        (order > 0).then_some(())?;

        // Generalised least squares: the same regression, with its lags applied to every column.
        let ar = nested.solve_regression(count_columns(order)).slopes;
        // Without noise, the lags alone reproduce a harmonic, and would filter it out.
        let is_exact = nested.get_residual_variance(count_columns(order)) < 1e-9;
        let filter_column = |column: &Vec<f64>| {
            let lags = 1..=if is_exact { 0 } else { AR_ORDER };
            let predict =
                |row: usize| lags.clone().map(|l| ar[l - 1] * column[row - l]).sum::<f64>();
            rows.iter().map(|&row| column[row] - predict(row)).collect_vec()
        };
        let columns = terms[..2 * order].iter().chain([&series]).map(filter_column).collect_vec();
        let columns = [&trend].into_iter().chain(&columns).map(Vec::as_slice);
        let slopes = solve_least_squares(&CrossProducts::from_columns(columns)).slopes;
        let pairs = slopes[1..].as_chunks::<2>().0.iter();
        let coefficients = pairs.map(|pair| pair.map(|slope| slope * scaler.deviation)).collect();
        Some(Self { period, coefficients })
    }

    pub(super) fn count_harmonics(&self) -> usize {
        self.coefficients.len()
    }

    /// The pattern at the first `length` periods.
    pub(super) fn compute_component(&self, length: usize) -> Vec<f64> {
        // The first whole number of periods after which the pattern repeats, if that is soon.
        let mut repeats = [1.0, 4.0, 28.0].map(|count| count * self.period).into_iter();
        let repeat =
            repeats.find(|it| (it - it.round()).abs() < 1e-9).map(|it| it.round() as usize);
        let evaluate_at = |time: usize| {
            let terms = self.coefficients.iter().zip(iter_harmonics(time as f64, self.period));
            terms.map(|([cosine, sine], harmonic)| cosine * harmonic.re + sine * harmonic.im).sum()
        };
        let cycle: Vec<f64> = (0..repeat.unwrap_or(length).min(length)).map(evaluate_at).collect();
        cycle.into_iter().cycle().take(length).collect()
    }
}

/// The mean of the observed values of a block; NaN if they are under half of it.
fn compute_block_mean(block: &[f64]) -> f64 {
    let observed = block.iter().filter(|value| !value.is_nan());
    let (sum, count) = observed.fold((0.0, 0), |(sum, count), value| (sum + value, count + 1));
    if 2 * count < block.len() { f64::NAN } else { sum / count as f64 }
}

/// The cosine and sine of each harmonic at `time`, as complex numbers.
fn iter_harmonics(time: f64, period: f64) -> impl Iterator<Item = Complex<f64>> {
    let (sine, cosine) = (TAU * (time / period).fract()).sin_cos();
    let fundamental = Complex::new(cosine, sine);
    std::iter::successors(Some(fundamental), move |harmonic| Some(harmonic * fundamental))
}
