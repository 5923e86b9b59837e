//! A random forest classifier, cross-validated with whole series held out.

use itertools::Itertools;
use nalgebra::DMatrix;
use rand::RngExt;
use rand::seq::SliceRandom;
use rayon::prelude::*;

use crate::numerics::random::{Rng, create_rng};
use crate::numerics::statistics::moments::compute_mean;
use crate::numerics::trees::{Forest, ForestSettings};

/// The number of label permutations behind the p-value.
pub(crate) const PERMUTATION_COUNT: usize = 99;
const FOLD_COUNT: usize = 5;
const TREE_COUNT: usize = 100;
/// The permutation test grows 500 forests, so they are smaller. The observed and the shuffled
/// labels get the same size, which keeps the test exact.
const TEST_TREE_COUNT: usize = 16;
const MIN_LEAF: usize = 3;
/// The number of times that each feature is shuffled in each fold.
const REPEAT_COUNT: usize = 10;

/// Rows to classify. Those of one series are adjacent.
pub(crate) struct ClassificationProblem {
    pub(crate) inputs: DMatrix<f64>,
    /// The columns of each feature: several if it is one-hot encoded.
    pub(crate) feature_columns: Vec<Vec<usize>>,
    pub(crate) labels: Vec<usize>,
    pub(crate) class_count: usize,
    pub(crate) rows_per_series: usize,
}

pub(crate) struct ValidationResult {
    /// Each row's out-of-fold class.
    pub(crate) predictions: Vec<usize>,
    /// The balanced accuracy of `predictions`.
    pub(crate) accuracy: f64,
    /// The balanced accuracy with forests of `TEST_TREE_COUNT` trees.
    test_accuracy: f64,
    /// The `test_accuracy` after each permutation of the labels.
    pub(crate) permuted_accuracies: Vec<f64>,
    /// By feature, then fold: the balanced accuracy that is lost when the feature is shuffled.
    pub(crate) accuracy_drops: Vec<Vec<f64>>,
    /// By feature: the mean absolute SHAP value over rows and classes, in a forest of all rows.
    pub(crate) shap: Vec<f64>,
}

impl ValidationResult {
    pub(crate) fn compute_p_value(&self) -> f64 {
        let exceedance_count = self
            .permuted_accuracies
            .iter()
            .filter(|&&accuracy| accuracy >= self.test_accuracy)
            .count();
        (1 + exceedance_count) as f64 / (1 + self.permuted_accuracies.len()) as f64
    }
}

/// A forest, with the number of training rows in each class.
struct Classifier(Forest, Vec<usize>);

impl Classifier {
    /// Predicts the class with the highest probability relative to its frequency, which maximises
    /// balanced accuracy.
    fn predict_classes(&self, inputs: &DMatrix<f64>) -> Vec<usize> {
        let Self(forest, counts) = self;
        let probabilities = forest.predict_probabilities(inputs);
        let predict_class = |row: usize| {
            let compute_lift =
                |class: usize| probabilities[(row, class)] / counts[class].max(1) as f64;
            (0..counts.len())
                .min_by(|&a, &b| compute_lift(b).total_cmp(&compute_lift(a)))
                .unwrap_or(0)
        };
        (0..inputs.nrows()).map(predict_class).collect()
    }
}

impl ClassificationProblem {
    pub(crate) fn cross_validate(&self, rng: &mut Rng) -> ValidationResult {
        let seed = rng.random();
        let rows = self.shuffle_rows(rng);
        let series = rows.chunks(self.rows_per_series);
        let list_fold_rows =
            |fold| series.clone().skip(fold).step_by(FOLD_COUNT).flatten().copied().collect_vec();
        let folds = (0..FOLD_COUNT).map(list_fold_rows).collect_vec();

        let shuffled =
            (0..PERMUTATION_COUNT).map(|_| select_labels(&self.labels, &self.shuffle_rows(rng)));
        let compute_accuracy = |labels: &Vec<usize>| {
            let predictions = self.predict_out_of_fold(labels, &folds, TEST_TREE_COUNT, seed);
            compute_balanced_accuracy(labels, &predictions, self.class_count)
        };
        let shuffled = shuffled.collect_vec().par_iter().map(compute_accuracy).collect();
        let test_accuracy = compute_accuracy(&self.labels);
        let predictions = self.predict_out_of_fold(&self.labels, &folds, TREE_COUNT, seed);
        let accuracy = compute_balanced_accuracy(&self.labels, &predictions, self.class_count);
        let (by_fold, shap): (Vec<_>, _) = rayon::join(
            || {
                (0..FOLD_COUNT)
                    .into_par_iter()
                    .map(|fold| self.compute_accuracy_drops(&folds, fold, seed))
                    .collect()
            },
            || self.compute_shap_importance(seed),
        );
        let list_drops = |feature: usize| by_fold.iter().map(|drops| drops[feature]).collect();
        let drops = (0..self.feature_columns.len()).map(list_drops).collect();
        ValidationResult {
            predictions,
            accuracy,
            test_accuracy,
            permuted_accuracies: shuffled,
            accuracy_drops: drops,
            shap,
        }
    }

    /// Lists the row indices with whole series in random order.
    fn shuffle_rows(&self, rng: &mut Rng) -> Vec<usize> {
        let mut starts = (0..self.labels.len()).step_by(self.rows_per_series).collect_vec();
        starts.shuffle(rng);
        starts.into_iter().flat_map(|start| start..start + self.rows_per_series).collect()
    }

    fn fit_classifier(
        &self,
        labels: &[usize],
        held_out: &[usize],
        tree_count: usize,
        seed: u64,
    ) -> Classifier {
        let rows = (0..labels.len()).filter(|row| !held_out.contains(row)).collect_vec();
        let (inputs, labels) = (self.inputs.select_rows(&rows), select_labels(labels, &rows));
        let settings = ForestSettings {
            tree_count,
            features_per_split: inputs.ncols().isqrt(),
            min_leaf: MIN_LEAF,
            min_parent: 2 * MIN_LEAF,
        };
        let counts =
            (0..self.class_count).map(|class| labels.iter().filter(|&&l| l == class).count());
        let forest =
            Forest::fit_classification(&inputs, &labels, self.class_count, &settings, seed);
        Classifier(forest, counts.collect())
    }

    fn predict_out_of_fold(
        &self,
        labels: &[usize],
        folds: &[Vec<usize>],
        tree_count: usize,
        seed: u64,
    ) -> Vec<usize> {
        let mut predictions = vec![0; labels.len()];
        for fold in folds {
            let fold_predictions = self
                .fit_classifier(labels, fold, tree_count, seed)
                .predict_classes(&self.inputs.select_rows(fold));
            fold.iter()
                .zip(fold_predictions)
                .for_each(|(&row, prediction)| predictions[row] = prediction);
        }
        predictions
    }

    fn compute_accuracy_drops(&self, folds: &[Vec<usize>], fold: usize, seed: u64) -> Vec<f64> {
        let (rows, mut rng) = (&folds[fold], create_rng(!seed, fold as u64));
        let classifier = self.fit_classifier(&self.labels, rows, TREE_COUNT, seed);
        let (inputs, labels) = (self.inputs.select_rows(rows), select_labels(&self.labels, rows));
        let compute_accuracy = |inputs: &_| {
            compute_balanced_accuracy(
                &labels,
                &classifier.predict_classes(inputs),
                self.class_count,
            )
        };
        let baseline_accuracy = compute_accuracy(&inputs);
        let mut compute_drop = |columns: &[usize]| {
            let (mut source_rows, mut shuffled) = (rows.clone(), inputs.clone());
            source_rows.shuffle(&mut rng);
            for &column in columns {
                shuffled.set_column(column, &self.inputs.column(column).select_rows(&source_rows));
            }
            baseline_accuracy - compute_accuracy(&shuffled)
        };
        let average_drops = |columns: &Vec<usize>| {
            compute_mean(&[(); REPEAT_COUNT].map(|()| compute_drop(columns)))
        };
        self.feature_columns.iter().map(average_drops).collect()
    }

    fn compute_shap_importance(&self, seed: u64) -> Vec<f64> {
        let by_class = self
            .fit_classifier(&self.labels, &[], TREE_COUNT, seed)
            .0
            .compute_shap_values(&self.inputs);
        let compute_importance = |columns: &Vec<usize>| {
            let sizes =
                by_class.iter().map(|shap| shap.select_columns(columns).column_sum().abs().mean());
            compute_mean(&sizes.collect_vec())
        };
        self.feature_columns.iter().map(compute_importance).collect()
    }
}

fn select_labels(labels: &[usize], rows: &[usize]) -> Vec<usize> {
    rows.iter().map(|&row| labels[row]).collect()
}

/// Computes the mean recall over the classes that occur in `labels`.
fn compute_balanced_accuracy(labels: &[usize], predictions: &[usize], class_count: usize) -> f64 {
    let compute_recall = |class: usize| {
        let predictions = labels.iter().zip(predictions).filter(|(label, _)| **label == class);
        compute_mean(
            &predictions.map(|(_, &prediction)| f64::from(prediction == class)).collect_vec(),
        )
    };
    compute_mean(
        &(0..class_count).map(compute_recall).filter(|recall| !recall.is_nan()).collect_vec(),
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    /// 40 series of three rows, which share four random features and a label made by `rule`.
    fn validate_rule(rule: impl Fn(&[f64; 4], &mut Rng) -> usize) -> ValidationResult {
        let mut rng = create_rng(7, 0);
        let series: Vec<[f64; 4]> = (0..40).map(|_| rng.random()).collect();
        let problem = ClassificationProblem {
            inputs: DMatrix::from_fn(120, 4, |row, column| series[row / 3][column]),
            feature_columns: (0..4).map(|column| vec![column]).collect(),
            labels: series.iter().flat_map(|features| [rule(features, &mut rng); 3]).collect(),
            class_count: 2,
            rows_per_series: 3,
        };
        problem.cross_validate(&mut rng)
    }

    #[test]
    fn label_determined_by_one_feature_is_predicted_and_attributed_to_it() {
        let result = validate_rule(|features, _| usize::from(features[2] > 0.6));
        assert!(result.accuracy > 0.9, "{}", result.accuracy);
        assert_eq!(result.compute_p_value(), 0.01);
        let drops = result.accuracy_drops.iter().map(|drops| compute_mean(drops)).collect_vec();
        for importance in [drops, result.shap] {
            assert_eq!(importance.iter().position_max_by(|a, b| a.total_cmp(b)), Some(2));
        }
        assert!((compute_mean(&result.permuted_accuracies) - 0.5).abs() < 0.05);
    }

    /// A forest that saw any row of a held-out series would compute_accuracy close to 1 here.
    #[test]
    fn labels_that_are_random_by_series_score_chance() {
        let result = validate_rule(|_, rng| rng.random_range(0..2));
        assert!((result.accuracy - 0.5).abs() < 0.2, "{}", result.accuracy);
        assert!(result.compute_p_value() > 0.05);
    }

    #[test]
    fn majority_prediction_scores_reciprocal_of_class_count() {
        assert_eq!(compute_balanced_accuracy(&[0, 0, 0, 2], &[0; 4], 3), 0.5);
    }
}
