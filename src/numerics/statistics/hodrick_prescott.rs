//! The one-sided Hodrick–Prescott filter.

/// Returns, for each `t`, `y[t]` minus the end point of the HP trend fitted to `y[..=t]`. NaN is a
/// missing value.
pub(crate) fn compute_one_sided_cycle(y: &[f64], lambda: f64) -> Vec<f64> {
    let mut filter = OneSidedFilter::new(lambda);
    y.iter().map(|&value| filter.push(value)).collect()
}

/// The state of the filter after some values.
///
/// The end point of the trend is the filtered level of an integrated random walk observed with noise
/// of variance `lambda`, so one pass of an information filter computes all of them. The information
/// form represents a diffuse prior exactly, unlike the covariance form.
#[derive(Clone, Copy, Debug)]
pub(crate) struct OneSidedFilter {
    lambda: f64,
    /// The first observed value. Subtracting it avoids cancellation when `lambda` is large.
    base: f64,
    /// The precision matrix `[[a, b], [b, c]]` and the information vector `(u, v)` of the current
    /// and previous trend, as `[a, b, c, u, v]`.
    information: [f64; 5],
    observed_count: usize,
}

impl OneSidedFilter {
    pub(crate) fn new(lambda: f64) -> Self {
        Self { lambda, base: 0.0, information: [0.0; 5], observed_count: 0 }
    }

    /// Appends `value`, and returns its cycle.
    pub(crate) fn push(&mut self, value: f64) -> f64 {
        let (lambda, [a, b, c, u, v]) = (self.lambda, self.information);
        // Adds lambda·(next − 2·current + previous)² and eliminates the previous trend.
        let (pivot, cross) = (c + lambda, b - 2.0 * lambda);
        self.information = [
            lambda * c / pivot,
            -lambda * (b + 2.0 * c) / pivot,
            a + (4.0 * lambda * (b + c) - b * b) / pivot,
            -lambda * v / pivot,
            u - cross * v / pivot,
        ];
        if value.is_nan() {
            return value;
        }
        if self.observed_count == 0 {
            self.base = value;
        }
        let (value, [a, b, c, u, v]) = (value - self.base, self.information);
        let (a, u) = (a + 1.0, u + value);
        (self.information, self.observed_count) = ([a, b, c, u, v], self.observed_count + 1);
        if self.observed_count <= 2 { 0.0 } else { value - (c * u - b * v) / (a * c - b * b) }
    }

    /// Returns the next value whose cycle would be `cycle`. The cycle is affine in that value.
    pub(crate) fn solve_next_value(&self, cycle: f64) -> f64 {
        let [intercept, at_one] = [0.0, 1.0].map(|offset| { *self }.push(self.base + offset));
        self.base + (cycle - intercept) / (at_one - intercept)
    }
}

#[cfg(test)]
mod tests {
    use nalgebra::{DMatrix, DVector};

    use super::*;

    /// Returns the last cycle value of the two-sided filter, with zero weight on missing values.
    fn solve_two_sided_filter(y: &[f64], lambda: f64) -> f64 {
        let n = y.len();
        let stencil = |row, t: usize| *[1.0, -2.0, 1.0].get(t.wrapping_sub(row)).unwrap_or(&0.0);
        let curvature = DMatrix::from_fn(n - 2, n, stencil);
        let weights = DVector::from_fn(n, |t, _| if y[t].is_nan() { 0.0 } else { 1.0 });
        let observed = DVector::from_fn(n, |t, _| if y[t].is_nan() { 0.0 } else { y[t] });
        let system = DMatrix::from_diagonal(&weights) + curvature.tr_mul(&curvature) * lambda;
        y[n - 1] - system.cholesky().unwrap().solve(&observed)[n - 1]
    }

    #[test]
    fn with_gaps_each_value_is_the_end_of_the_two_sided_filter() {
        let mut y: Vec<f64> =
            (0..40).map(|t| 400.0 + f64::from(t * t).sin() + f64::from(t)).collect();
        [1, 17, 18, 30].into_iter().for_each(|t| y[t] = f64::NAN);
        for lambda in [6.25, 1600.0, 129_600.0] {
            for (t, cycle) in compute_one_sided_cycle(&y, lambda).into_iter().enumerate().skip(3) {
                let expected = solve_two_sided_filter(&y[..=t], lambda);
                assert!((cycle - expected).abs() < 1e-6 || cycle.is_nan() && y[t].is_nan(), "{t}");
            }
        }
    }

    #[test]
    fn a_straight_line_has_no_cycle_even_at_the_smoothing_of_daily_data() {
        let line: Vec<f64> = (0..5_000).map(|t| 900.0 + 0.01 * f64::from(t)).collect();
        assert!(compute_one_sided_cycle(&line, 1.1e11).iter().all(|cycle| cycle.abs() < 1e-6));
    }
}
