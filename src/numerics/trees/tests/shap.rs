use super::*;
use crate::numerics::trees::Forest;
use crate::numerics::trees::grow::ForestTree;

/// Returns a tree's expected output, given only the features in the bit set `known`.
fn compute_expected_output(
    forest_tree: &ForestTree,
    node: usize,
    x: &DMatrix<f64>,
    known: u64,
    output: usize,
) -> f64 {
    let split = forest_tree.tree.nodes[node];
    let evaluate_child = |child| compute_expected_output(forest_tree, child, x, known, output);
    if forest_tree.tree.is_leaf(node) {
        forest_tree.values[node * (forest_tree.values.len() / forest_tree.covers.len()) + output]
    } else if known >> split.feature & 1 == 1 {
        evaluate_child(split.select_child(x, 0))
    } else {
        let weigh_child =
            |child: usize| evaluate_child(child) * f64::from(forest_tree.covers[child]);
        let left = split.left as usize;
        (weigh_child(left) + weigh_child(left + 1)) / f64::from(forest_tree.covers[node])
    }
}

/// The Shapley values of the first row, from their definition.
fn compute_shapley_values(forest: &Forest, x: &DMatrix<f64>, output: usize) -> Vec<f64> {
    let feature_count = x.ncols() as u32;
    let evaluate_coalition = |known| {
        let trees = forest
            .trees
            .iter()
            .map(|forest_tree| compute_expected_output(forest_tree, 0, x, known, output));
        compute_mean(&trees.collect::<Vec<_>>())
    };
    let coalition_values: Vec<f64> = (0..1 << feature_count).map(evaluate_coalition).collect();
    let factorial = |n: u32| (1..=n).map(f64::from).product::<f64>();
    let compute_value = |feature: u32| {
        let compute_marginal_value = |coalition: usize| {
            let permutation_count = factorial(coalition.count_ones())
                * factorial(feature_count - 1 - coalition.count_ones());
            permutation_count / factorial(feature_count)
                * (coalition_values[coalition | 1 << feature] - coalition_values[coalition])
        };
        (0..coalition_values.len())
            .filter(|coalition| coalition >> feature & 1 == 0)
            .map(compute_marginal_value)
            .sum()
    };
    (0..feature_count).map(compute_value).collect()
}

#[test]
fn tree_shap_equals_brute_force_shapley_values() {
    let ((x, y), (held_out, _)) = (generate_data(200, 7), generate_data(5, 7));
    let regression = Forest::fit_regression(&x, &y, &make_settings(3, 1, 1), 1);
    let classification =
        Forest::fit_classification(&x, &make_labels(&y), 3, &make_settings(3, 2, 1), 1);
    for (forest, output_count) in [(regression, 1), (classification, 3)] {
        let shap = forest.compute_shap_values(&held_out);
        for (output, row) in itertools::iproduct!(0..output_count, 0..held_out.nrows()) {
            let expected = compute_shapley_values(&forest, &held_out.rows(row, 1).into(), output);
            assert_close(shap[output].row(row).transpose().as_slice(), &expected, 1e-12);
        }
    }
}

#[test]
fn on_long_paths_shap_values_add_up_to_the_prediction() {
    let ((x, y), (held_out, _)) = (generate_data(2_000, 60), generate_data(4, 60));
    let forest = Forest::fit_regression(&x, &y, &make_settings(1, 1, 1), 1);
    let base = compute_expected_output(&forest.trees[0], 0, &held_out, 0, 0);
    let sums = forest.compute_shap_values(&held_out)[0].column_sum().add_scalar(base);
    assert_close(sums.as_slice(), &forest.predict(&held_out), 1e-10);
}
