//! The specification of an ARIMA model, and the layout of its parameters.

use std::fmt;

use crate::numerics::linear_algebra::polynomial::{convolve_polynomials, has_roots_outside};

/// The numbers of ordinary and seasonal differences, d and D.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct DifferenceOrder {
    pub(super) ordinary: usize,
    pub(super) seasonal: usize,
}

/// ARIMA(p,d,q)(P,D,Q)\[season\].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct ArimaOrder {
    /// The degrees p, q, P and Q of the four lag polynomials.
    pub(super) degrees: [usize; 4],
    pub(super) differences: DifferenceOrder,
    pub(super) season: usize,
    /// Whether the differenced series has a mean.
    pub(super) constant: bool,
}

/// A parameter vector split by polynomial. Each polynomial is 1 + a₁B + a₂B² + …, so the
/// autoregressive coefficients have the opposite of their usual sign.
pub(super) struct ArmaCoefficients<'a, T> {
    pub(super) ar: &'a [T],
    pub(super) ma: &'a [T],
    pub(super) seasonal_ar: &'a [T],
    pub(super) seasonal_ma: &'a [T],
    pub(super) mean: Option<T>,
}

impl DifferenceOrder {
    pub(super) fn count_total(self) -> usize {
        self.ordinary + self.seasonal
    }

    /// The lag of each difference.
    pub(super) fn list_lags(self, season: usize) -> impl Iterator<Item = usize> {
        std::iter::repeat_n(season, self.seasonal).chain(std::iter::repeat_n(1, self.ordinary))
    }
}

impl ArimaOrder {
    /// The number of coefficients, with the mean.
    pub(super) fn count_parameters(self) -> usize {
        self.degrees.iter().sum::<usize>() + usize::from(self.constant)
    }

    /// The degree of the full autoregressive polynomial, p + P·season.
    pub(super) fn get_max_ar_lag(self) -> usize {
        self.degrees[0] + self.degrees[2] * self.season
    }

    /// The degree of the full moving-average polynomial, q + Q·season.
    pub(super) fn get_max_ma_lag(self) -> usize {
        self.degrees[1] + self.degrees[3] * self.season
    }

    #[inline(always)]
    pub(super) fn split_parameters<T: Copy>(self, parameters: &[T]) -> ArmaCoefficients<'_, T> {
        let (ar, rest) = parameters.split_at(self.degrees[0]);
        let (ma, rest) = rest.split_at(self.degrees[1]);
        let (seasonal_ar, rest) = rest.split_at(self.degrees[2]);
        let (seasonal_ma, rest) = rest.split_at(self.degrees[3]);
        ArmaCoefficients { ar, ma, seasonal_ar, seasonal_ma, mean: rest.first().copied() }
    }

    /// The polynomial of all the differences, from lag 0.
    pub(super) fn build_differencing_polynomial(self) -> Vec<f64> {
        let factors = self.differences.list_lags(self.season).map(|lag| spread_lags(&[-1.0], lag));
        factors.fold(vec![1.0], |product, factor| convolve_polynomials(&product, &factor))
    }

    /// The autoregressive polynomial with the differences, and the moving-average polynomial, from
    /// lag 0.
    pub(super) fn expand_polynomials(self, parameters: &[f64]) -> (Vec<f64>, Vec<f64>) {
        let ArmaCoefficients { ar, ma, seasonal_ar, seasonal_ma, .. } =
            self.split_parameters(parameters);
        let expand = |ordinary, seasonal| {
            convolve_polynomials(&spread_lags(ordinary, 1), &spread_lags(seasonal, self.season))
        };
        let differencing = self.build_differencing_polynomial();
        (convolve_polynomials(&expand(ar, seasonal_ar), &differencing), expand(ma, seasonal_ma))
    }

    /// Whether every autoregressive and moving-average root lies outside `radius`.
    pub(super) fn has_roots_outside(self, parameters: &[f64], radius: f64) -> bool {
        let ArmaCoefficients { ar, ma, seasonal_ar, seasonal_ma, .. } =
            self.split_parameters(parameters);
        let seasonal_radius = radius.powi(self.season as i32);
        [(ar, radius), (ma, radius), (seasonal_ar, seasonal_radius), (seasonal_ma, seasonal_radius)]
            .into_iter()
            .all(|(factor, radius)| has_roots_outside(factor.iter().copied(), radius))
    }
}

/// The polynomial from lag 0 that has `coefficients` at the multiples of `lag`.
fn spread_lags(coefficients: &[f64], lag: usize) -> Vec<f64> {
    let mut polynomial = vec![0.0; coefficients.len() * lag + 1];
    let values = [1.0].iter().chain(coefficients);
    polynomial.iter_mut().step_by(lag).zip(values).for_each(|(term, value)| *term = *value);
    polynomial
}

impl fmt::Display for ArimaOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [p, q, seasonal_p, seasonal_q] = self.degrees;
        let DifferenceOrder { ordinary, seasonal } = self.differences;
        write!(f, "ARIMA({p},{ordinary},{q})")?;
        if seasonal_p + seasonal + seasonal_q > 0 {
            write!(f, "({seasonal_p},{seasonal},{seasonal_q})[{}]", self.season)?;
        }
        match (self.constant, self.differences.count_total()) {
            (false, _) => Ok(()),
            (true, 0) => f.write_str(" with mean"),
            (true, _) => f.write_str(" with drift"),
        }
    }
}
