//! Standard errors with their degrees of freedom.

use statrs::distribution::{ContinuousCDF, StudentsT};
use statrs::function::beta::beta_reg;

use crate::numerics::statistics::moments::compute_deviation;

/// An estimated standard error.
#[derive(Clone, Copy, Debug)]
pub(crate) struct StandardError {
    /// Its value.
    pub(crate) value: f64,
    /// The degrees of freedom of the t distribution that goes with it.
    pub(crate) degrees_of_freedom: f64,
}

impl StandardError {
    /// The jackknife standard error, from the `estimates` that each leave out one cluster.
    pub(crate) fn from_jackknife(estimates: &[f64]) -> Self {
        let degrees_of_freedom = estimates.len() as f64 - 1.0;
        Self { value: compute_deviation(estimates) * degrees_of_freedom.sqrt(), degrees_of_freedom }
    }

    /// The standard error of the sum of two independent errors (Satterthwaite, 1946).
    pub(crate) fn combine(self, other: Self) -> Self {
        let value = self.value.hypot(other.value);
        let compute_weight = |part: Self| (part.value / value).powi(4) / part.degrees_of_freedom;
        Self { value, degrees_of_freedom: (compute_weight(self) + compute_weight(other)).recip() }
    }

    /// The number of standard errors that an estimate's error exceeds with probability `alpha`.
    pub(crate) fn compute_critical_value(self, alpha: f64) -> f64 {
        StudentsT::new(0.0, 1.0, self.degrees_of_freedom)
            .map_or(f64::NAN, |distribution| -distribution.inverse_cdf(alpha / 2.0))
    }

    /// Half the width of the interval with confidence 1 − `alpha`.
    pub(crate) fn compute_margin(self, alpha: f64) -> f64 {
        self.compute_critical_value(alpha) * self.value
    }

    /// The two-sided p-value of `estimate` if its mean is zero.
    pub(crate) fn compute_p_value(self, estimate: f64) -> f64 {
        let (statistic, degrees_of_freedom) = (estimate / self.value, self.degrees_of_freedom);
        beta_reg(
            degrees_of_freedom / 2.0,
            0.5,
            degrees_of_freedom / (degrees_of_freedom + statistic * statistic),
        )
    }
}
