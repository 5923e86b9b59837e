//! The prior distribution of scores: a t distribution with 4 degrees of freedom, whose scale is
//! itself uncertain.

use std::sync::LazyLock;

/// The scale of the t distribution if the nominal scale is correct. It equals the mean absolute value.
pub(super) const DEFAULT_SCALE: f64 = 0.8;
/// The probability and standard deviation of each normal component of the log of the scale's factor.
/// The nominal scale is usually about right, but a model with good predictors can be far more
/// accurate than the history suggests.
const LOG_FACTOR_COMPONENTS: [(f64, f64); 2] = [(0.9, 0.25), (0.1, 2.0)];
/// The log factor is integrated over this many evenly spaced points, centred on zero.
const GRID_POINT_COUNT: usize = 61;
const GRID_SPACING: f64 = 0.15;

/// A candidate for the scale.
struct GridPoint {
    log_factor: f64,
    scale: f64,
    log_density: f64,
}

static GRID: LazyLock<[GridPoint; GRID_POINT_COUNT]> = LazyLock::new(|| {
    std::array::from_fn(|index| {
        let log_factor = GRID_SPACING * (index as f64 - (GRID_POINT_COUNT / 2) as f64);
        let densities = LOG_FACTOR_COMPONENTS.map(|(probability, deviation)| {
            probability / deviation * (-0.5 * (log_factor / deviation).powi(2)).exp()
        });
        let log_density = densities.iter().sum::<f64>().ln();
        GridPoint { log_factor, scale: DEFAULT_SCALE * log_factor.exp(), log_density }
    })
});

/// Computes the posterior geometric mean of the scale, from `weight` independent scores whose
/// absolute values total `size_sum`. Their likelihood is Laplace, which allows for heavy tails.
pub(super) fn estimate_scale(size_sum: f64, weight: f64) -> f64 {
    let log_posteriors =
        GRID.each_ref().map(|it| it.log_density - weight * it.log_factor - size_sum / it.scale);
    let maximum = log_posteriors.into_iter().fold(f64::NEG_INFINITY, f64::max);
    let (mut log_factor_sum, mut total_mass) = (0.0, 0.0);
    for (point, log_posterior) in GRID.iter().zip(log_posteriors) {
        let mass = (log_posterior - maximum).exp();
        log_factor_sum += mass * point.log_factor;
        total_mass += mass;
    }
    DEFAULT_SCALE * (log_factor_sum / total_mass).exp()
}

/// Computes the distribution function of a t variable with 4 degrees of freedom at `value`.
pub(super) fn compute_cumulative_probability(value: f64) -> f64 {
    let sine = value / (4.0 + value * value).sqrt();
    0.5 + 0.25 * sine * (3.0 - sine * sine)
}
