//! Random forests (Breiman, 2001), for regression and classification.

use fearless_simd::{Level, dispatch};
use nalgebra::DMatrix;

use super::criterion::{GiniCriterion, SplitCriterion, SquaredErrorCriterion};
use super::grow::{ForestSettings, ForestTree, TreeBuilder, draw_bootstrap_counts};
use super::ranks::FeatureRanks;
use super::shap;
use crate::numerics::random::create_rng;

/// A fitted forest. It has one *output* for regression, and one for each class for classification.
#[derive(Clone, Debug)]
pub(crate) struct Forest {
    pub(super) trees: Vec<ForestTree>,
    output_count: usize,
    importances: Vec<f64>,
    seed: u64,
}

/// The predictions for each training row from the trees whose bootstrap samples exclude it.
#[derive(Clone, Debug)]
pub(crate) struct OutOfBagFit {
    /// The prediction for each row; NaN if every bootstrap sample includes it.
    #[cfg(test)]
    pub(crate) predictions: Vec<f64>,
    /// The root mean squared error of the first 1, 2, … trees, over the rows that they predict.
    pub(crate) rmse_by_trees: Vec<f64>,
}

impl Forest {
    /// Fits a regression forest. Each tree uses its own stream of `seed`, so the first k trees do
    /// not depend on the tree count.
    ///
    /// # Panics
    /// If `features` and `target` differ in row count.
    pub(crate) fn fit_regression(
        features: &DMatrix<f64>,
        target: &[f64],
        settings: &ForestSettings,
        seed: u64,
    ) -> Self {
        assert_eq!(features.nrows(), target.len());
        Self::fit_trees(features, SquaredErrorCriterion::new(target), settings, seed)
    }

    /// Fits a classification forest.
    ///
    /// # Panics
    /// If `features` and `labels` differ in row count, a label is not below `class_count`, or
    /// `class_count` exceeds [`MAX_CLASSES`](super::criterion::MAX_CLASSES).
    pub(crate) fn fit_classification(
        features: &DMatrix<f64>,
        labels: &[usize],
        class_count: usize,
        settings: &ForestSettings,
        seed: u64,
    ) -> Self {
        assert_eq!(features.nrows(), labels.len());
        Self::fit_trees(features, GiniCriterion::new(labels, class_count), settings, seed)
    }

    fn fit_trees(
        features: &DMatrix<f64>,
        criterion: impl SplitCriterion,
        settings: &ForestSettings,
        seed: u64,
    ) -> Self {
        let ranks: Vec<_> = FeatureRanks::from_columns(features).collect();
        let output_count = criterion.count_outputs();
        let mut builder = TreeBuilder::new(&ranks, features.nrows(), criterion, settings);
        let mut draw_counts = vec![0; features.nrows()];
        let mut importances = vec![0.0; features.ncols()];
        let mut trees = Vec::with_capacity(settings.tree_count);
        for stream in 0..settings.tree_count as u64 {
            let mut rng = create_rng(seed, stream);
            draw_bootstrap_counts(&mut rng, &mut draw_counts);
            dispatch!(Level::new(), simd => builder.build_tree(simd, &draw_counts, &mut rng));
            normalise_shares(&mut builder.gains);
            importances.iter_mut().zip(&builder.gains).for_each(|(sum, share)| *sum += share);
            trees.push(builder.output.clone());
        }
        normalise_shares(&mut importances);
        Self { trees, output_count, importances, seed }
    }

    /// A regression forest's prediction for each row.
    pub(crate) fn predict(&self, features: &DMatrix<f64>) -> Vec<f64> {
        self.predict_probabilities(features).data.into()
    }

    /// A classification forest's probabilities, with one column for each class.
    pub(crate) fn predict_probabilities(&self, features: &DMatrix<f64>) -> DMatrix<f64> {
        let rows: Vec<usize> = (0..features.nrows()).collect();
        let mut sums = DMatrix::zeros(rows.len(), self.output_count);
        for ForestTree { tree, values, .. } in &self.trees {
            tree.visit_leaves(features, &rows, |row, leaf| {
                for output in 0..self.output_count {
                    sums[(row, output)] += values[leaf * self.output_count + output];
                }
            });
        }
        sums / self.trees.len() as f64
    }

    /// Returns, for each tree, a training row from the leaf that the single row of `features` reaches.
    /// Their targets sample the conditional distribution of a quantile regression forest
    /// (Meinshausen, 2006).
    pub(crate) fn sample_training_rows(&self, features: &DMatrix<f64>) -> Vec<usize> {
        let mut rows = Vec::with_capacity(self.trees.len());
        for ForestTree { tree, sampled_rows, .. } in &self.trees {
            tree.visit_leaves(features, &[0], |_, leaf| rows.push(sampled_rows[leaf] as usize));
        }
        rows
    }

    /// Computes the out-of-bag fit of a regression forest, from its training `features` and
    /// `target`.
    pub(crate) fn compute_out_of_bag_fit(
        &self,
        features: &DMatrix<f64>,
        target: &[f64],
    ) -> OutOfBagFit {
        let row_count = target.len();
        let (mut draw_counts, mut out_of_bag_rows) = (vec![0; row_count], Vec::new());
        let (mut sums, mut tree_counts) = (vec![0.0; row_count], vec![0.0; row_count]);
        let (mut predictions, mut squared_errors) =
            (vec![f64::NAN; row_count], vec![0.0; row_count]);
        let (mut predicted_count, mut rmse_by_trees) = (0, Vec::new());
        for (ForestTree { tree, values, .. }, stream) in self.trees.iter().zip(0..) {
            draw_bootstrap_counts(&mut create_rng(self.seed, stream), &mut draw_counts);
            out_of_bag_rows.clear();
            out_of_bag_rows.extend((0..row_count).filter(|&row| draw_counts[row] == 0));
            tree.visit_leaves(features, &out_of_bag_rows, |row, leaf| {
                predicted_count += u32::from(tree_counts[row] == 0.0);
                sums[row] += values[leaf];
                tree_counts[row] += 1.0;
                predictions[row] = sums[row] / tree_counts[row];
                squared_errors[row] = (predictions[row] - target[row]).powi(2);
            });
            rmse_by_trees
                .push((squared_errors.iter().sum::<f64>() / f64::from(predicted_count)).sqrt());
        }
        OutOfBagFit {
            #[cfg(test)]
            predictions,
            rmse_by_trees,
        }
    }

    /// Each feature's share of a tree's impurity reduction, averaged over the trees. The shares sum
    /// to 1, unless no tree has a split.
    pub(crate) fn importances(&self) -> &[f64] {
        &self.importances
    }

    /// For each feature and ascending values in `grids`, returns a regression forest's mean
    /// prediction over `features` with that feature set to each value.
    pub(crate) fn compute_partial_dependence(
        &self,
        features: &DMatrix<f64>,
        grids: &[(usize, Vec<f64>)],
    ) -> Vec<Vec<f64>> {
        super::dependence::compute_partial_dependence(&self.trees, features, grids)
    }

    /// Estimates the memory of a regression forest. `leaf_samples` is the tree count times the row
    /// count, divided by the minimum leaf size. A bootstrap sample has 63% distinct rows, which
    /// gives 1.27 nodes for each row.
    pub(crate) fn estimate_bytes(leaf_samples: usize) -> usize {
        const BYTES_PER_NODE: usize = 32;
        BYTES_PER_NODE * leaf_samples * 13 / 10
    }

    /// The number of splits and leaves in all trees.
    pub(crate) fn count_nodes(&self) -> usize {
        self.trees.iter().map(|forest_tree| forest_tree.tree.nodes.len()).sum()
    }

    /// Computes path-dependent SHAP values: for each output, a matrix with the shape of `features`.
    /// Each row sums to its prediction minus the mean prediction over the bootstrap samples.
    pub(crate) fn compute_shap_values(&self, features: &DMatrix<f64>) -> Vec<DMatrix<f64>> {
        let mut sums = vec![DMatrix::zeros(features.nrows(), features.ncols()); self.output_count];
        self.trees
            .iter()
            .for_each(|forest_tree| shap::add_shap_values(forest_tree, features, &mut sums));
        sums.into_iter().map(|sum| sum / self.trees.len() as f64).collect()
    }
}

fn normalise_shares(shares: &mut [f64]) {
    let total: f64 = shares.iter().sum();
    if total > 0.0 {
        shares.iter_mut().for_each(|share| *share /= total);
    }
}
