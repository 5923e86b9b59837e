use fearless_simd::{Level, dispatch};
use itertools::Itertools;
use serde::Deserialize;

use super::*;
use crate::numerics::trees::Forest;
use crate::numerics::trees::criterion::{GiniCriterion, SplitCriterion, SquaredErrorCriterion};
use crate::numerics::trees::grow::{ForestTree, TreeBuilder, draw_bootstrap_counts};
use crate::numerics::trees::ranks::FeatureRanks;

#[derive(Deserialize)]
struct ScikitLearnTree {
    min_leaf: usize,
    min_parent: usize,
    nodes: usize,
    importances: Vec<f64>,
    predictions: Vec<f64>,
}

/// Grows the fixture's tree with the widest vectors and with the narrowest.
fn assert_matches_scikit_learn<C: SplitCriterion>(key: &str, criterion: impl Fn() -> C) {
    let ScikitLearnTree { min_leaf, min_parent, nodes, importances, predictions } =
        load_fixture(key);
    let ((x, held_out), draws) = (load_fixture_features(), load_fixture::<Vec<u32>>("draws"));
    let ranks = FeatureRanks::from_columns(&x).collect_vec();
    let settings = ForestSettings { min_parent, ..make_settings(1, x.ncols(), min_leaf) };
    for level in [Level::new(), Level::baseline()] {
        let mut builder = TreeBuilder::new(&ranks, x.nrows(), criterion(), &settings);
        dispatch!(level, simd => builder.build_tree(simd, &draws, &mut create_rng(0, 0)));
        let ForestTree { tree, values, .. } = &builder.output;
        assert_eq!(tree.nodes.len(), nodes);

        let (output_count, mut actual) = (criterion().count_outputs(), Vec::new());
        tree.visit_leaves(&held_out, &(0..held_out.nrows()).collect_vec(), |_, leaf| {
            actual.extend(&values[leaf * output_count..][..output_count]);
        });
        assert_close(&actual, &predictions, 1e-8);
        let total: f64 = builder.gains.iter().sum();
        assert_close(
            &builder.gains.iter().map(|gain| gain / total).collect_vec(),
            &importances,
            1e-5,
        );
    }
}

#[test]
fn a_regression_tree_on_given_draws_matches_scikit_learn() {
    let target: Vec<f64> = load_fixture("target");
    assert_matches_scikit_learn("regression", || SquaredErrorCriterion::new(&target));
}

#[test]
fn a_classification_tree_on_given_draws_matches_scikit_learn() {
    let labels: Vec<usize> = load_fixture("labels");
    assert_matches_scikit_learn("classification", || GiniCriterion::new(&labels, 3));
}

fn draw_counts(seed: u64, tree: u64, rows: usize) -> Vec<u32> {
    let mut draws = vec![0; rows];
    draw_bootstrap_counts(&mut create_rng(seed, tree), &mut draws);
    draws
}

/// Lists the threshold and gain of every allowed split of `rows` on `column`.
fn list_splits(
    column: &[f64],
    y: &[f64],
    draws: &[u32],
    rows: &[usize],
    min_leaf: usize,
) -> Vec<[f64; 2]> {
    let rows =
        rows.iter().copied().sorted_by(|&a, &b| column[a].total_cmp(&column[b])).collect_vec();
    let add_row =
        |(w, s), &row: &usize| (w + f64::from(draws[row]), s + f64::from(draws[row]) * y[row]);
    let (weight, sum) = rows.iter().fold((0.0, 0.0), add_row);
    let (mut left, mut splits) = ((0.0, 0.0), Vec::new());
    for (count, &[row, next]) in (1..).zip(rows.array_windows()) {
        left = add_row(left, &row);
        if count >= min_leaf && rows.len() - count >= min_leaf && column[row] < column[next] {
            let (w, s) = left;
            let gain = s * s / w + (sum - s).powi(2) / (weight - w) - sum * sum / weight;
            splits.push([column[row].midpoint(column[next]), gain]);
        }
    }
    splits
}

/// The sizes cover all three searches: pairwise, by scattering and by comparison sort.
#[test]
fn at_any_size_each_split_is_the_best_and_no_leaf_could_be_split() {
    for (row_count, columns, min_leaf) in [(20, 2, 1), (49, 3, 2), (333, 7, 5), (20_000, 3, 12)] {
        let ((x, y), draws) = (generate_data(row_count, columns), draw_counts(7, 0, row_count));
        let forest = Forest::fit_regression(&x, &y, &make_settings(1, columns, min_leaf), 7);
        let tree = &forest.trees[0].tree;
        let mut pending = vec![(0, (0..row_count).filter(|&row| draws[row] > 0).collect_vec())];
        while let Some((index, rows)) = pending.pop() {
            let splits = |column| list_splits(column, &y, &draws, &rows, min_leaf);
            let splits_by_feature = x.as_slice().chunks(row_count).map(splits).collect_vec();
            let best = splits_by_feature.iter().flatten().map(|[_, gain]| *gain).reduce(f64::max);
            assert_eq!(tree.is_leaf(index), best.is_none());
            let (Some(best), node) = (best, tree.nodes[index]) else { continue };
            let mut on_feature = splits_by_feature[node.feature as usize].iter();
            let [_, gain] = on_feature
                .find(|[threshold, _]| (threshold - node.threshold).abs() < 1e-9)
                .unwrap();
            assert!(*gain >= best * (1.0 - 1e-4), "gain {gain} is below the best gain {best}");
            pending.extend(rows.into_iter().into_group_map_by(|&row| node.select_child(&x, row)));
        }
    }
}

#[test]
fn out_of_bag_predictions_average_the_trees_that_left_a_row_out() {
    let (x, y) = generate_data(50, 4);
    let fit_forest =
        |tree_count| Forest::fit_regression(&x, &y, &make_settings(tree_count, 2, 2), 5);
    let (mut tree_predictions, mut previous_sums) = (vec![Vec::new(); 50], vec![0.0; 50]);
    let rmse_curve = fit_forest(6).compute_out_of_bag_fit(&x, &y).rmse_by_trees;
    for tree_count in 1..=6 {
        // The difference is the last tree's prediction only if a smaller forest is a prefix of a
        // larger.
        let sums = fit_forest(tree_count)
            .predict(&x)
            .iter()
            .map(|mean| mean * tree_count as f64)
            .collect_vec();
        for row in
            draw_counts(5, tree_count as u64 - 1, 50).into_iter().positions(|count| count == 0)
        {
            tree_predictions[row].push(sums[row] - previous_sums[row]);
        }
        previous_sums = sums;
        let (mut squares, predictions) =
            (Vec::new(), fit_forest(tree_count).compute_out_of_bag_fit(&x, &y).predictions);
        for row in 0..50 {
            assert_eq!(predictions[row].is_nan(), tree_predictions[row].is_empty());
            if !tree_predictions[row].is_empty() {
                assert_close(&[predictions[row]], &[compute_mean(&tree_predictions[row])], 1e-12);
                squares.push((compute_mean(&tree_predictions[row]) - y[row]).powi(2));
            }
        }
        assert_close(&[rmse_curve[tree_count - 1]], &[compute_mean(&squares).sqrt()], 1e-12);
    }
}

#[test]
fn importances_add_up_to_one_and_rank_the_informative_features_first() {
    let (x, y) = generate_data(500, 9);
    let forest = Forest::fit_regression(&x, &y, &make_settings(50, 3, 5), 1);
    let shares = forest.importances();
    assert_close(&[shares.iter().sum()], &[1.0], 1e-12);
    assert!(shares[0] > shares[1] && shares[2..].iter().all(|noise| *noise < shares[1]));
}

#[test]
fn probabilities_add_up_to_one_and_recover_the_labelling_rule() {
    let ((x, _), (held_out, _)) = (generate_data(400, 4), generate_data(100, 4));
    let get_class =
        |x: &DMatrix<f64>, row| usize::from(x[(row, 0)] > 0.0) + usize::from(x[(row, 1)] > 0.0);
    let labels = (0..400).map(|row| get_class(&x, row)).collect_vec();
    let shares = Forest::fit_classification(&x, &labels, 3, &make_settings(50, 2, 1), 1)
        .predict_probabilities(&held_out);
    assert_close(shares.column_sum().as_slice(), &[1.0; 100], 1e-12);
    assert!((0..100).filter(|&row| shares[(row, get_class(&held_out, row))] > 0.5).count() >= 97);
}

#[test]
fn when_the_drawn_feature_is_constant_another_is_drawn() {
    let x = DMatrix::from_fn(60, 8, |row, column| if column == 5 { (row % 2) as f64 } else { 1.0 });
    let y = x.column(5).as_slice().to_vec();
    assert_close(&Forest::fit_regression(&x, &y, &make_settings(20, 1, 1), 1).predict(&x), &y, 0.0);
}

#[test]
fn with_a_constant_target_each_tree_is_one_leaf() {
    let (x, _) = generate_data(30, 3);
    for x in [x.clone(), x.rows(0, 1).into(), DMatrix::zeros(30, 0)] {
        let y = vec![2.5; x.nrows()];
        let forest = Forest::fit_regression(&x, &y, &make_settings(4, 1, 1), 1);
        assert_eq!((forest.count_nodes(), forest.predict(&x)), (4, y));
        assert!(forest.importances().iter().all(|&share| share == 0.0));
    }
}

#[test]
fn in_other_units_tied_values_give_the_same_forest() {
    let fit_and_predict = |unit| {
        let (x, y) = generate_changes_in_unit(unit);
        Forest::fit_regression(&x, &y, &make_settings(40, 2, 2), 1).predict(&x)
    };
    for unit in [1e-6, 0.3, 7e9] {
        assert_close(&fit_and_predict(unit), &fit_and_predict(1.0), 1e-12);
    }
}
