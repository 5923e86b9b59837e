//! Least squares with an intercept, from cross-products.
//!
//! A large mean causes cancellation in the cross-products, so the inputs should be roughly centred.

use nalgebra::{DMatrix, DVectorView};

/// A column is collinear if the earlier columns leave less than this share of its mean square.
const COLLINEARITY_TOLERANCE: f64 = 1e-12;

/// Returns the dot product of two slices of equal length.
pub(crate) fn compute_dot_product(a: &[f64], b: &[f64]) -> f64 {
    let ((a_blocks, a_rest), (b_blocks, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    // Independent accumulators let the compiler vectorise with a fixed order of operations.
    let mut sums = [0.0; 8];
    for (a, b) in a_blocks.iter().zip(b_blocks) {
        sums = std::array::from_fn(|lane| sums[lane] + a[lane] * b[lane]);
    }
    sums.iter().sum::<f64>() + a_rest.iter().zip(b_rest).map(|(a, b)| a * b).sum::<f64>()
}

/// Iterates over the columns of `x`.
pub(crate) fn iter_columns(x: &DMatrix<f64>) -> impl Iterator<Item = &[f64]> {
    x.as_slice().chunks_exact(x.nrows().max(1))
}

/// A linear function of a row.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct LinearFunction {
    /// The value at zero.
    pub(crate) intercept: f64,
    /// The coefficient of each column.
    pub(crate) slopes: Vec<f64>,
}

impl LinearFunction {
    /// Returns the value at `row`.
    pub(crate) fn evaluate_row(&self, row: &[f64]) -> f64 {
        self.intercept + compute_dot_product(&self.slopes, row)
    }

    /// Returns the number of non-zero slopes.
    pub(crate) fn count_nonzero_slopes(&self) -> usize {
        self.slopes.iter().filter(|slope| **slope != 0.0).count()
    }
}

/// The column sums and cross-products of a matrix. In a regression the last column is the target.
#[derive(Clone, Debug)]
pub(crate) struct CrossProducts {
    row_count: usize,
    sums: Vec<f64>,
    /// Only the upper triangle is valid.
    products: DMatrix<f64>,
}

impl CrossProducts {
    /// Creates the cross-products of `width` columns with no rows.
    pub(crate) fn with_width(width: usize) -> Self {
        Self { row_count: 0, sums: vec![0.0; width], products: DMatrix::zeros(width, width) }
    }

    /// Computes the cross-products of `columns`.
    pub(crate) fn from_columns<'a>(columns: impl IntoIterator<Item = &'a [f64]>) -> Self {
        let columns: Vec<_> = columns.into_iter().collect();
        let mut result = Self::with_width(columns.len());
        result.add_rows(&columns);
        result
    }

    /// Computes the cross-products of lags 1 to `order` of `series`, followed by `series` itself,
    /// over the rows in which all lags exist.
    pub(crate) fn from_lags(series: &[f64], order: usize) -> Self {
        let (length, ones) = (series.len(), vec![1.0; series.len() - order]);
        let get_column_index = |lag: usize| if lag == 0 { order } else { lag - 1 };
        let mut result = Self { row_count: length - order, ..Self::with_width(order + 1) };
        // Each further lag shifts the window back by one, which adds one value and removes another.
        let (get_first_value, get_last_value) =
            (|lag| series[order - lag], |lag| series[length - lag]);
        result.sums[order] = compute_dot_product(&series[order..], &ones);
        for lag in 1..=order {
            result.sums[get_column_index(lag)] =
                result.sums[get_column_index(lag - 1)] + get_first_value(lag) - get_last_value(lag);
        }
        for distance in 0..=order {
            let mut product =
                compute_dot_product(&series[order..], &series[order - distance..length - distance]);
            result.products[(get_column_index(distance), order)] = product;
            for (short_lag, long_lag) in (1..).zip(distance + 1..=order) {
                product += get_first_value(short_lag) * get_first_value(long_lag)
                    - get_last_value(short_lag) * get_last_value(long_lag);
                result.products[(get_column_index(short_lag), get_column_index(long_lag))] =
                    product;
            }
        }
        result
    }

    /// Adds rows, given as one slice for each column.
    pub(crate) fn add_rows(&mut self, columns: &[&[f64]]) {
        self.row_count += columns[0].len();
        for (j, column) in columns.iter().enumerate() {
            self.sums[j] += DVectorView::from(*column).sum();
            for (i, other) in columns[..=j].iter().enumerate() {
                self.products[(i, j)] += compute_dot_product(other, column);
            }
        }
    }

    /// Returns the mean of the column at index `column`.
    pub(crate) fn get_mean(&self, column: usize) -> f64 {
        self.sums[column] / self.row_count as f64
    }

    /// Returns the covariance of columns `i` and `j`, with the row count as the divisor.
    pub(crate) fn get_covariance(&self, i: usize, j: usize) -> f64 {
        (self.products[(i.min(j), i.max(j))] - self.sums[i] * self.get_mean(j))
            / self.row_count as f64
    }

    /// Returns the covariance matrix of the first `width` columns.
    pub(crate) fn get_covariance_matrix(&self, width: usize) -> DMatrix<f64> {
        DMatrix::from_fn(width, width, |i, j| self.get_covariance(i, j))
    }

    /// Returns the index of the last column.
    pub(crate) fn get_target_index(&self) -> usize {
        self.sums.len() - 1
    }

    /// Returns the function with `slopes` that passes through the column means.
    pub(crate) fn fit_intercept(&self, slopes: Vec<f64>) -> LinearFunction {
        let explained =
            compute_dot_product(&slopes, &self.sums[..slopes.len()]) / self.row_count as f64;
        LinearFunction { intercept: self.get_mean(self.get_target_index()) - explained, slopes }
    }

    fn get_mean_square(&self, column: usize) -> f64 {
        self.products[(column, column)] / self.row_count as f64
    }
}

/// The regressions of a target on the first 0, 1, 2, … of a list of columns.
///
/// They share one Cholesky factorisation. A collinear column gets a slope of zero, whereas
/// nalgebra's factorisation would fail.
pub(crate) struct NestedRegressions<'a> {
    products: &'a CrossProducts,
    column_order: Vec<usize>,
    /// The upper factor of the covariance matrix of the columns `column_order` and the target.
    factor: DMatrix<f64>,
}

impl<'a> NestedRegressions<'a> {
    /// Factorises the covariances of the columns of `products` at the indices `column_order`.
    pub(crate) fn new(
        products: &'a CrossProducts,
        column_order: impl IntoIterator<Item = usize>,
    ) -> Self {
        let column_order: Vec<usize> = column_order.into_iter().collect();
        let size = column_order.len() + 1;
        let mut factor = DMatrix::zeros(size, size);
        for (j, &column) in column_order.iter().chain([&products.get_target_index()]).enumerate() {
            let (factorised, current) = factor.as_mut_slice().split_at_mut(j * size);
            for (i, earlier) in factorised.chunks_exact(size).enumerate() {
                if earlier[i] > 0.0 {
                    let projection = compute_dot_product(&earlier[..i], &current[..i]);
                    current[i] = (products.get_covariance(column_order[i], column) - projection)
                        / earlier[i];
                }
            }
            let residual_variance = products.get_covariance(column, column)
                - compute_dot_product(&current[..j], &current[..j]);
            if residual_variance > COLLINEARITY_TOLERANCE * products.get_mean_square(column) {
                current[j] = residual_variance.sqrt();
            }
        }
        Self { products, column_order, factor }
    }

    /// Returns the column count, of at least `min_count`, with the lowest criterion, and that
    /// criterion: `n·ln(variance) + penalty·count`. A `penalty` of 2 gives the AIC, and `ln(n)` the
    /// BIC.
    pub(crate) fn select_column_count(&self, min_count: usize, penalty: f64) -> (usize, f64) {
        let (target, last) = (self.products.get_target_index(), self.column_order.len());
        let variance_floor = self.get_variance_floor();
        let mut variance = self.products.get_covariance(target, target);
        let mut best = (min_count, f64::INFINITY);
        for column_count in 0..=last {
            let deviance = self.products.row_count as f64 * variance.max(variance_floor).ln();
            let criterion = deviance + penalty * column_count as f64;
            if column_count >= min_count && criterion < best.1 {
                best = (column_count, criterion);
            }
            variance -= self.factor[(column_count, last)].powi(2);
        }
        best
    }

    /// Returns the mean squared residual of the regression on the first `column_count` columns.
    pub(crate) fn get_residual_variance(&self, column_count: usize) -> f64 {
        let target = self.products.get_target_index();
        let explained =
            self.factor.column(self.column_order.len()).rows(0, column_count).norm_squared();
        (self.products.get_covariance(target, target) - explained).max(self.get_variance_floor())
    }

    /// All exact fits have this variance, so rounding error does not affect the selection.
    fn get_variance_floor(&self) -> f64 {
        (COLLINEARITY_TOLERANCE * self.products.get_mean_square(self.products.get_target_index()))
            .max(f64::MIN_POSITIVE)
    }

    /// Solves the regression on the first `column_count` columns. All other slopes are zero.
    pub(crate) fn solve_regression(&self, column_count: usize) -> LinearFunction {
        let mut remaining = self.factor.column(self.column_order.len()).clone_owned();
        let mut slopes = vec![0.0; self.products.get_target_index()];
        for j in (0..column_count).rev().filter(|&j| self.factor[(j, j)] > 0.0) {
            let slope = remaining[j] / self.factor[(j, j)];
            remaining.axpy(-slope, &self.factor.column(j), 1.0);
            slopes[self.column_order[j]] = slope;
        }
        self.products.fit_intercept(slopes)
    }
}

/// Solves the regression of the last column on all the others.
pub(crate) fn solve_least_squares(products: &CrossProducts) -> LinearFunction {
    NestedRegressions::new(products, 0..products.get_target_index())
        .solve_regression(products.get_target_index())
}
