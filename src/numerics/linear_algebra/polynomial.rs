//! Lag polynomials 1 + a₁B + a₂B² + …: their products and ratios, and tests of their roots.

use std::ops::{Div, Mul, Sub};

/// The product of two polynomials, each given from lag 0.
pub(crate) fn convolve_polynomials(left: &[f64], right: &[f64]) -> Vec<f64> {
    let mut product = vec![0.0; (left.len() + right.len()).saturating_sub(1)];
    for (lag, a) in left.iter().enumerate() {
        product[lag..].iter_mut().zip(right).for_each(|(sum, b)| *sum += a * b);
    }
    product
}

/// The first `length` terms of the ratio of two polynomials, each given from lag 0. The
/// `denominator` must start with 1.
pub(crate) fn divide_polynomials(
    numerator: &[f64],
    denominator: &[f64],
    length: usize,
) -> Vec<f64> {
    let terms = denominator.iter().copied().enumerate().skip(1).filter(|&(_, a)| a != 0.0);
    let terms: Vec<(usize, f64)> = terms.collect();
    let mut ratio = Vec::with_capacity(length);
    for t in 0..length {
        let lagged = terms.iter().take_while(|&&(lag, _)| lag <= t);
        let feedback: f64 = lagged.map(|&(lag, a)| a * ratio[t - lag]).sum();
        ratio.push(numerator.get(t).unwrap_or(&0.0) - feedback);
    }
    ratio
}

/// Whether every root of the polynomial with coefficients a₁, a₂, … lies outside `radius`.
pub(crate) fn has_roots_outside(coefficients: impl IntoIterator<Item = f64>, radius: f64) -> bool {
    let scale = |(a, power): (f64, i32)| a * radius.powi(power);
    let mut scaled: Vec<f64> = coefficients.into_iter().zip(1..).map(scale).collect();
    convert_to_reflections(&mut scaled, 1.0);
    scaled.iter().all(|reflection| reflection.abs() < 1.0)
}

/// Replaces a₁, a₂, … by the reflection coefficients, using the step-down Levinson recursion. All
/// have a magnitude below 1 if and only if the roots lie outside the unit circle.
#[inline(always)]
pub(crate) fn convert_to_reflections<T>(coefficients: &mut [T], one: T)
where
    T: Copy + Sub<Output = T> + Mul<Output = T> + Div<Output = T>,
{
    for order in (1..coefficients.len()).rev() {
        let reflection = coefficients[order];
        let gain = one / (one - reflection * reflection);
        for low in 0..order.div_ceil(2) {
            let (a, b) = (coefficients[low], coefficients[order - 1 - low]);
            coefficients[low] = (a - reflection * b) * gain;
            coefficients[order - 1 - low] = (b - reflection * a) * gain;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_are_outside_only_a_radius_below_the_smallest_modulus() {
        // (1 − B/2)(1 + B²/1.44) has the roots 2 and ±1.2i.
        let coefficients = [-0.5, 1.0 / 1.44, -0.5 / 1.44];
        assert!(has_roots_outside(coefficients, 1.199));
        assert!(!has_roots_outside(coefficients, 1.201));
    }
}
