//! Means, deviations and standardisation.

/// The arithmetic mean; NaN for no values.
pub fn compute_mean(values: &[f64]) -> f64 {
    values.iter().sum::<f64>() / values.len() as f64
}

/// The standard deviation, with `n` as the divisor.
pub fn compute_deviation(values: &[f64]) -> f64 {
    let centre = compute_mean(values);
    (values.iter().map(|x| (x - centre).powi(2)).sum::<f64>() / values.len() as f64).sqrt()
}

/// The largest absolute value. Dividing by it prevents squares from overflowing or underflowing.
pub fn compute_magnitude(values: &[f64]) -> f64 {
    values.iter().fold(0.0, |largest, x| x.abs().max(largest))
}

/// Returns the last value, if all `values` equal it up to rounding error.
pub fn find_constant_value(values: &[f64]) -> Option<f64> {
    let last = *values.last()?;
    values.iter().all(|x| (x - last).abs() <= 4.0 * f64::EPSILON * last.abs()).then_some(last)
}

/// Maps values to zero mean and unit deviation, and back.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scaler {
    /// The mean of the fitted values.
    pub mean: f64,
    /// Their standard deviation, or 1 if they are constant.
    pub deviation: f64,
}

impl Scaler {
    /// Fits a scaler to `values`, which must not contain NaN.
    pub fn fit(values: &[f64]) -> Self {
        match find_constant_value(values) {
            Some(value) => Self { mean: value, deviation: 1.0 },
            None => Self { mean: compute_mean(values), deviation: compute_deviation(values) },
        }
    }

    /// Converts `value` from the data's units to standardised units.
    pub fn standardise(self, value: f64) -> f64 {
        (value - self.mean) / self.deviation
    }

    /// Inverts [`Self::standardise`].
    pub fn restore(self, value: f64) -> f64 {
        self.mean + self.deviation * value
    }
}
