//! The Box–Cox transform, and Guerrero's (1993) choice of its parameter.

use itertools::Itertools;

use super::moments::{compute_deviation, compute_magnitude, compute_mean};

/// The number of intervals into which the candidates divide [0, 1].
const GRID_SIZE: u32 = 100;
/// The minimum number of groups from which the dependence of spread on level is estimated.
const MIN_GROUP_COUNT: usize = 3;

/// Whether the transform is defined at `value`. With `lambda` = 1 it is a shift, defined everywhere.
pub(crate) fn is_in_domain(value: f64, lambda: f64) -> bool {
    value > 0.0 || (value == 0.0 && lambda > 0.0) || lambda == 1.0
}

/// Computes (`value`^`lambda` − 1) / `lambda`, or its limit, the log, if `lambda` is 0.
pub(crate) fn transform_value(value: f64, lambda: f64) -> f64 {
    match lambda {
        0.0 => value.ln(),
        1.0 => value - 1.0,
        _ => (lambda * value.ln()).exp_m1() / lambda,
    }
}

/// Inverts [`transform_value`]. Outside its range, the result is 0 for a positive `lambda` and
/// infinity for a negative one.
pub(crate) fn invert_value(value: f64, lambda: f64) -> f64 {
    match lambda {
        0.0 => value.exp(),
        1.0 => value + 1.0,
        _ => ((lambda * value).clamp(-1.0, f64::INFINITY).ln_1p() / lambda).exp(),
    }
}

/// Selects the multiple of 0.01 in [0, 1] that makes the spread of groups of `group_length` values
/// least dependent on their mean. It is invariant to the scale of `values`.
///
/// The result is 1 if a value is negative or there are too few groups, and positive if a value is 0.
/// A group with a NaN is ignored.
pub(crate) fn select_lambda(values: &[f64], group_length: usize) -> f64 {
    let min_value = values.iter().copied().fold(f64::INFINITY, f64::min);
    let groups = measure_groups(values, group_length.max(2));
    if min_value < 0.0 || groups.len() < MIN_GROUP_COUNT {
        return 1.0;
    }
    let compute_variation = |lambda: f64| {
        let ratios = groups.iter().map(|(mean, deviation)| deviation * mean.powf(lambda - 1.0));
        let ratios = ratios.collect_vec();
        (lambda, compute_deviation(&ratios) / compute_mean(&ratios))
    };
    let lambdas = (0..=GRID_SIZE).rev().map(|index| f64::from(index) / f64::from(GRID_SIZE));
    let scores = lambdas.filter(|&it| is_in_domain(min_value, it)).map(compute_variation);
    scores.min_by(|a, b| a.1.total_cmp(&b.1)).map_or(1.0, |(lambda, _)| lambda)
}

/// Returns the mean and deviation of each non-constant group, counting groups from the end.
fn measure_groups(values: &[f64], group_length: usize) -> Vec<(f64, f64)> {
    let magnitude = compute_magnitude(values);
    let scaled = values.iter().map(|value| value / magnitude).collect_vec();
    let groups = scaled.rchunks_exact(group_length);
    let moments = groups.map(|group| (compute_mean(group), compute_deviation(group)));
    moments.filter(|&(mean, deviation)| deviation > f64::EPSILON * mean).collect()
}

#[cfg(test)]
mod tests {
    use serde::Deserialize;

    use super::*;

    #[derive(Deserialize)]
    struct GuerreroCase {
        values: Vec<f64>,
        season: usize,
        lambda: f64,
    }

    #[test]
    fn the_selected_lambda_matches_r_at_any_scale() {
        let fixture = include_str!("../../../tests/fixtures/box_cox.json");
        let cases: Vec<GuerreroCase> = serde_json::from_str(fixture).unwrap();
        assert_eq!(cases.len(), 4);
        for GuerreroCase { values, season, lambda: expected } in cases {
            let actual = select_lambda(&values, season);
            assert!((actual - expected).abs() <= 0.006, "got {actual}, expected {expected}");
            let scaled = values.iter().map(|value| value * 1e200).collect_vec();
            assert_eq!(select_lambda(&scaled, season), actual);
        }
    }

    #[test]
    fn the_selected_lambda_is_defined_at_every_value() {
        let mut values = (0..48).map(|t| 1.2_f64.powi(t)).collect_vec();
        assert_eq!(select_lambda(&values, 4), 0.0);
        values.insert(0, 0.0);
        assert_eq!(select_lambda(&values, 4), 0.01);
        values[0] = -1.0;
        assert_eq!(select_lambda(&values, 4), 1.0);
        assert_eq!(select_lambda(&[5.0; 24], 4), 1.0);
    }

    #[test]
    fn values_outside_the_range_invert_to_its_limits_and_nan_is_kept() {
        assert_eq!([invert_value(-3.0, 0.5), invert_value(3.0, -0.5)], [0.0, f64::INFINITY]);
        assert!(invert_value(f64::NAN, 0.5).is_nan());
    }
}
