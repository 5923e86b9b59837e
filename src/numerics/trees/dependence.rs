//! Computes Friedman's (2001) partial dependence exactly, without predicting each row at each
//! value.
//!
//! A bit mask of rows traverses each tree. At a split on the varied feature, all rows go to both
//! children and the grid values are partitioned instead.

use std::ops::Range;

use itertools::Itertools;
use nalgebra::DMatrix;

use super::grow::ForestTree;

type RowMask = u128;

/// For each feature and ascending values in `grids`, returns the mean prediction of `trees` over
/// the rows of `features`, with that feature set to each value.
pub(super) fn compute_partial_dependence(
    trees: &[ForestTree],
    features: &DMatrix<f64>,
    grids: &[(usize, Vec<f64>)],
) -> Vec<Vec<f64>> {
    let mut sums = grids.iter().map(|(_, grid)| vec![0.0; grid.len()]).collect_vec();
    let (row_count, weight) = (features.nrows(), 1.0 / (trees.len() * features.nrows()) as f64);
    for first_row in (0..row_count).step_by(RowMask::BITS as usize) {
        let block =
            features.rows_range(first_row..row_count.min(first_row + RowMask::BITS as usize));
        let columns =
            block.column_iter().map(|column| ThresholdMasks::new(column.iter())).collect_vec();
        let all_rows = RowMask::MAX >> (RowMask::BITS as usize - block.nrows());
        for forest_tree in trees {
            let nodes = forest_tree.tree.nodes.iter().enumerate();
            let left_masks =
                nodes.map(|(node_index, node)| match forest_tree.tree.is_leaf(node_index) {
                    true => 0,
                    false => columns[node.feature as usize].get_rows_at_most(node.threshold),
                });
            let left_masks = left_masks.collect_vec();
            for (grid, sums) in grids.iter().zip(&mut sums) {
                visit_leaves(forest_tree, &left_masks, all_rows, grid, |values, total| {
                    sums[values].iter_mut().for_each(|sum| *sum += weight * total);
                });
            }
        }
    }
    sums
}

/// Calls `visit` for each leaf, with the range of grid indices that reach it and the sum of its
/// rows' predictions. `left_masks` contains the rows that each node sends to its left child.
fn visit_leaves(
    ForestTree { tree, values, .. }: &ForestTree,
    left_masks: &[RowMask],
    all_rows: RowMask,
    (feature, grid): &(usize, Vec<f64>),
    mut visit: impl FnMut(Range<usize>, f64),
) {
    let mut pending = vec![(0, all_rows, 0..grid.len())];
    while let Some((node_index, rows, grid_range)) = pending.pop() {
        let (node, child) = (tree.nodes[node_index], tree.nodes[node_index].left as usize);
        if rows == 0 || grid_range.is_empty() {
            continue;
        } else if tree.is_leaf(node_index) {
            visit(grid_range, values[node_index] * f64::from(rows.count_ones()));
        } else if node.feature as usize == *feature {
            let split_index = grid_range.start
                + grid[grid_range.clone()].partition_point(|&value| value <= node.threshold);
            pending.extend([
                (child, rows, grid_range.start..split_index),
                (child + 1, rows, split_index..grid_range.end),
            ]);
        } else {
            pending.extend([
                (child, rows & left_masks[node_index], grid_range.clone()),
                (child + 1, rows & !left_masks[node_index], grid_range),
            ]);
        }
    }
}

/// A column's values in ascending order, each with the mask of the rows up to and including it.
struct ThresholdMasks(Vec<(f64, RowMask)>);

impl ThresholdMasks {
    fn new<'a>(values: impl Iterator<Item = &'a f64>) -> Self {
        let sorted = values.enumerate().sorted_by(|a, b| a.1.total_cmp(b.1));
        let add_row = |rows: &mut RowMask, (row, &value): (usize, &f64)| {
            *rows |= 1 << row;
            Some((value, *rows))
        };
        Self(sorted.scan(0, add_row).collect())
    }

    fn get_rows_at_most(&self, threshold: f64) -> RowMask {
        let count = self.0.partition_point(|&(value, _)| value <= threshold);
        self.0[..count].last().map_or(0, |&(_, rows)| rows)
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Forest, ForestSettings};
    use super::*;
    use crate::numerics::statistics::moments;

    #[test]
    fn partial_dependence_is_the_mean_of_predictions_with_the_column_replaced() {
        let x =
            DMatrix::from_fn(300, 3, |i, j| (((i * i * (j + 2) + i) as f64).sin() * 9.0).round());
        let y = x.row_iter().map(|row| row[0] * row[1] + row[2]).collect_vec();
        let settings =
            ForestSettings { tree_count: 7, features_per_split: 2, min_leaf: 2, min_parent: 2 };
        let forest = Forest::fit_regression(&x, &y, &settings, 1);
        let grids = [0, 2].map(|feature| (feature, vec![-20.0, -3.5, 0.0, 0.5, 4.0, 20.0]));
        for ((feature, grid), actual) in
            grids.iter().zip_eq(forest.compute_partial_dependence(&x, &grids))
        {
            for (&value, actual) in grid.iter().zip_eq(actual) {
                let mut replaced = x.clone();
                replaced.column_mut(*feature).fill(value);
                assert!((actual - moments::compute_mean(&forest.predict(&replaced))).abs() < 1e-10);
            }
        }
    }
}
