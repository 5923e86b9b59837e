use serde::Deserialize;

use super::*;
use crate::numerics::trees::bins::{BinnedFeature, MAX_BINS};
use crate::numerics::trees::ranks::FeatureRanks;
use crate::numerics::trees::{BoostedTrees, BoostingSettings, MAX_LEAVES};

const DEFAULTS: BoostingSettings =
    BoostingSettings { round_count: 300, learning_rate: 0.05, max_leaves: 15, min_leaf: 20 };

#[derive(Deserialize)]
struct LightGbmCase {
    rows: usize,
    rounds: usize,
    leaves: usize,
    bins: Vec<usize>,
    predictions: Vec<f64>,
}

#[test]
fn bins_and_predictions_match_lightgbm() {
    let ((x, held_out), y) = (load_fixture_features(), load_fixture::<Vec<f64>>("target"));
    for LightGbmCase { rows, rounds, leaves, bins, predictions } in
        load_fixture::<Vec<LightGbmCase>>("boosting")
    {
        let x = x.rows(0, rows).into();
        let bin_counts = FeatureRanks::from_columns(&x)
            .map(|ranks| BinnedFeature::new(&ranks).upper_bounds.len() + 1);
        assert_eq!(bin_counts.collect::<Vec<_>>(), bins);
        let fit = BoostedTrees::fit(
            &x,
            &y[..rows],
            &BoostingSettings { round_count: rounds, max_leaves: leaves, ..DEFAULTS },
        );
        // LightGBM holds residuals, which are in the hundreds, in single precision.
        assert_close(&fit.predict(&held_out), &predictions, 1e-5);
    }
}

#[test]
fn bins_are_sorted_and_within_the_limit_for_any_distribution() {
    let mut rng = create_rng(1, 0);
    for _ in 0..200 {
        let (rows, spread) = (rng.random_range(1..3_000), 10_f64.powf(rng.random_range(0.0..4.0)));
        let (shift, skew) = (rng.random_range(-0.1..1.1), rng.random_range(1..8));
        let draw_value = |_, _| ((rng.random::<f64>().powi(skew) - shift) * spread).round();
        let x = DMatrix::from_fn(rows, 1, draw_value);
        let BinnedFeature { upper_bounds: bounds, .. } =
            BinnedFeature::new(&FeatureRanks::from_columns(&x).next().unwrap());
        assert!(bounds.len() < MAX_BINS && bounds.is_sorted());
    }
}

#[test]
fn prepended_constant_features_do_not_change_predictions() {
    let ((x, y), settings) =
        (generate_data(300, 5), BoostingSettings { round_count: 30, ..DEFAULTS });
    let fit_and_predict = |x: &DMatrix<f64>| BoostedTrees::fit(x, &y, &settings).predict(x);
    for constant_count in [3, 7, 15, 33] {
        assert_eq!(
            fit_and_predict(&x.clone().insert_columns(0, constant_count, 1.0)),
            fit_and_predict(&x)
        );
    }
}

#[test]
fn a_tree_with_max_leaves_predicts_each_leafs_mean() {
    let (x, y) = generate_data(2_000, 3);
    let settings = BoostingSettings {
        round_count: 1,
        learning_rate: 1.0,
        max_leaves: MAX_LEAVES,
        min_leaf: 3,
    };
    let fitted = BoostedTrees::fit(&x, &y, &settings).predict(&x);
    let leaves = itertools::Itertools::into_group_map(fitted.iter().map(|f| f.to_bits()).zip(y));
    assert_eq!(leaves.len(), MAX_LEAVES);
    for (draw_value, targets) in leaves {
        assert!(targets.len() >= 3);
        assert_close(&[f64::from_bits(draw_value)], &[compute_mean(&targets)], 1e-12);
    }
}

#[test]
fn with_too_few_rows_or_no_features_or_a_constant_target_the_prediction_is_the_mean() {
    let (short, varied) = generate_data(39, 3);
    let cases = [
        (short, varied.clone()),
        (DMatrix::zeros(39, 0), varied),
        (generate_data(99, 3).0, vec![2.0; 99]),
    ];
    for (x, y) in cases {
        let fit = BoostedTrees::fit(&x, &y, &DEFAULTS);
        assert_eq!((fit.count_nodes(), fit.predict(&x)), (0, vec![compute_mean(&y); y.len()]));
    }
}

#[test]
fn in_other_units_tied_values_give_the_same_trees() {
    let fit_and_predict = |unit| {
        let (x, y) = generate_changes_in_unit(unit);
        BoostedTrees::fit(&x, &y, &DEFAULTS).predict(&x)
    };
    for unit in [1e-6, 0.3, 7e9] {
        assert_close(&fit_and_predict(unit), &fit_and_predict(1.0), 1e-12);
    }
}
