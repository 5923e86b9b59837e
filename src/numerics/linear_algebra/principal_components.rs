//! Principal components.

use itertools::Itertools;
use nalgebra::{DMatrix, DVector};

use super::least_squares::LinearFunction;

/// A component with less than this share of the first one's variance is rounding error.
const MIN_VARIANCE_RATIO: f64 = 1e-10;

/// Returns the first `component_count` components of the rows of `x`, limited by its rank. Each has
/// zero mean and unit variance over `x`, and its largest loading is positive.
pub(crate) fn compute_principal_components(
    mut x: DMatrix<f64>,
    component_count: usize,
) -> Vec<LinearFunction> {
    if x.is_empty() {
        return Vec::new();
    }
    let means = x.row_mean_tr();
    x.column_iter_mut().zip(&means).for_each(|(mut column, mean)| column.add_scalar_mut(-mean));
    // XXᵀ and XᵀX have the same non-zero eigenvalues, so the smaller one is decomposed.
    let (transposed, is_wide) = (x.transpose(), x.ncols() > x.nrows());
    let eigen = if is_wide { &x * &transposed } else { &transposed * &x }.symmetric_eigen();
    let (eigenvalues, min_eigenvalue) =
        (&eigen.eigenvalues, MIN_VARIANCE_RATIO * eigen.eigenvalues.max());
    let build_component = |index: usize| {
        let vector = eigen.eigenvectors.column(index);
        let axis: DVector<f64> = if is_wide { &transposed * vector } else { vector.into() };
        let deviation = (eigenvalues[index] / x.nrows() as f64).sqrt();
        let loadings = axis.normalize() * (axis[axis.iamax()].signum() / deviation);
        LinearFunction { intercept: -loadings.dot(&means), slopes: loadings.data.into() }
    };
    let significant = (0..eigenvalues.len()).filter(|&index| eigenvalues[index] > min_eigenvalue);
    significant
        .sorted_by(|&a, &b| eigenvalues[b].total_cmp(&eigenvalues[a]))
        .take(component_count)
        .map(build_component)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn components_of_tall_and_wide_data_are_its_standardised_singular_vectors() {
        for (row_count, width) in [(30, 6), (6, 30)] {
            let x = DMatrix::from_fn(row_count, width, |i, j| {
                3.0 + ((i * i + 7 * i * j + j) as f64).sin()
            });
            let centred = DMatrix::from_fn(row_count, width, |i, j| x[(i, j)] - x.column(j).mean());
            let vectors = centred.svd(true, false).u.unwrap() * (row_count as f64).sqrt();
            let components = compute_principal_components(x.clone(), 10);
            assert_eq!(components.len(), width.min(row_count - 1));
            for (component, expected) in components.iter().zip(vectors.column_iter()) {
                let scores = DVector::from_fn(row_count, |i, _| {
                    component.evaluate_row(x.row(i).transpose().as_slice())
                });
                assert!((&scores - expected).amax().min((&scores + expected).amax()) < 1e-9);
            }
        }
    }
}
