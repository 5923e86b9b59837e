//! Path-dependent TreeSHAP (Lundberg et al., 2020).
//!
//! Given a set of known features, a row reaches a leaf with a probability that has one factor for
//! each feature on the path. For a known feature the factor is `met`, which is 1 if the row meets
//! its conditions and otherwise 0. For an unknown one it is `share`, the share of the training rows
//! that meet them. The Shapley weights are beta integrals, so the leaf's contribution to feature i
//! is its value times
//!
//! (metᵢ − shareᵢ) ∫₀¹ ∏ (t·metⱼ + (1 − t)·shareⱼ) dt, over the other features j.
//!
//! The integrand is a polynomial, which Gauss–Legendre quadrature integrates exactly.

use nalgebra::DMatrix;

use super::grow::ForestTree;

/// The combined conditions on one feature along the path to a node.
#[derive(Clone, Copy)]
struct PathCondition {
    feature: usize,
    /// The value must be greater than this, and at most `upper`.
    lower: f64,
    upper: f64,
    share: f64,
}

/// Adds one tree's SHAP values to `sums`, which has a matrix for each output.
pub(super) fn add_shap_values(
    forest_tree: &ForestTree,
    features: &DMatrix<f64>,
    sums: &mut [DMatrix<f64>],
) {
    let mut quadrature_rules = Vec::new();
    let mut pending = vec![(0, Vec::new())];
    while let Some((node, path)) = pending.pop() {
        if forest_tree.tree.is_leaf(node) {
            let point_count = path.len().div_ceil(2);
            quadrature_rules
                .extend((quadrature_rules.len()..=point_count).map(compute_gauss_legendre_rule));
            let values = &forest_tree.values[node * sums.len()..][..sums.len()];
            add_leaf_contributions(&path, &quadrature_rules[point_count], values, features, sums);
        } else {
            let left = forest_tree.tree.nodes[node].left as usize;
            pending.extend(
                [left, left + 1].map(|child| (child, extend_path(&path, forest_tree, node, child))),
            );
        }
    }
}

/// Returns the conditions of `child`, given the conditions `path` of `parent`.
fn extend_path(
    path: &[PathCondition],
    forest_tree: &ForestTree,
    parent: usize,
    child: usize,
) -> Vec<PathCondition> {
    let split = forest_tree.tree.nodes[parent];
    let feature = split.feature as usize;
    let mut path = path.to_vec();
    let index =
        path.iter().position(|condition| condition.feature == feature).unwrap_or_else(|| {
            path.push(PathCondition {
                feature,
                lower: -f64::INFINITY,
                upper: f64::INFINITY,
                share: 1.0,
            });
            path.len() - 1
        });
    let condition = &mut path[index];
    condition.share *= f64::from(forest_tree.covers[child]) / f64::from(forest_tree.covers[parent]);
    if child == split.left as usize {
        condition.upper = split.threshold;
    } else {
        condition.lower = split.threshold;
    }
    path
}

/// Adds one leaf's contributions for the features of its `path` to `sums`, for every row.
fn add_leaf_contributions(
    path: &[PathCondition],
    quadrature_rule: &[(f64, f64)],
    values: &[f64],
    features: &DMatrix<f64>,
    sums: &mut [DMatrix<f64>],
) {
    let row_count = features.nrows();
    let met = DMatrix::from_fn(row_count, path.len(), |row, index| {
        let PathCondition { feature, lower, upper, .. } = path[index];
        f64::from((lower < features[(row, feature)]) & (features[(row, feature)] <= upper))
    });
    let iter_indicators = || met.as_slice().chunks(row_count.max(1)).zip(path);
    let (mut products, mut contributions) =
        (vec![0.0; row_count], vec![0.0; row_count * path.len()]);
    for &(t, weight) in quadrature_rule {
        products.fill(weight);
        for (met, condition) in iter_indicators() {
            let unmet = (1.0 - t) * condition.share;
            products.iter_mut().zip(met).for_each(|(product, met)| *product *= t * met + unmet);
        }
        for ((met, &PathCondition { share, .. }), contributions) in
            iter_indicators().zip(contributions.chunks_mut(row_count.max(1)))
        {
            // The division removes the feature's own factor from the product.
            let (if_met, if_unmet) = ((1.0 - share) / (t + (1.0 - t) * share), -1.0 / (1.0 - t));
            for ((contribution, met), product) in contributions.iter_mut().zip(met).zip(&products) {
                *contribution += product * (if_unmet + met * (if_met - if_unmet));
            }
        }
    }
    for (sum, &value) in sums.iter_mut().zip(values).filter(|(_, value)| **value != 0.0) {
        for (condition, contributions) in path.iter().zip(contributions.chunks(row_count.max(1))) {
            let column = &mut sum.as_mut_slice()[condition.feature * row_count..][..row_count];
            column
                .iter_mut()
                .zip(contributions)
                .for_each(|(sum, contribution)| *sum += value * contribution);
        }
    }
}

/// Returns the `n` nodes and weights on [0, 1] that are exact below degree 2n, by Newton's method
/// on the Legendre polynomial.
fn compute_gauss_legendre_rule(n: usize) -> Vec<(f64, f64)> {
    let degree = n as f64;
    let compute_point = |index: usize| {
        let mut x = (std::f64::consts::PI * (index as f64 + 0.75) / (degree + 0.5)).cos();
        let mut slope = 0.0;
        for _ in 0..6 {
            let (previous, value) = (1..n)
                .map(|k| k as f64)
                .fold((1.0, x), |(p, q), k| (q, ((2.0 * k + 1.0) * x * q - k * p) / (k + 1.0)));
            slope = degree * (x * value - previous) / (x * x - 1.0);
            x -= value / slope;
        }
        ((1.0 + x) / 2.0, 1.0 / ((1.0 - x * x) * slope * slope))
    };
    (0..n).map(compute_point).collect()
}
