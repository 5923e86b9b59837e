mod boosting;
mod forest;
mod shap;

use nalgebra::DMatrix;
use rand::RngExt;
use serde::de::DeserializeOwned;

use super::ForestSettings;
use crate::numerics::random::create_rng;
use crate::numerics::statistics::moments::{Scaler, compute_mean};

/// Loads the entry `key` of the file that `scripts/fixtures/trees.py` writes.
fn load_fixture<T: DeserializeOwned>(key: &str) -> T {
    let text = include_str!("../../../../tests/fixtures/trees.json");
    T::deserialize(&serde_json::from_str::<serde_json::Value>(text).unwrap()[key]).unwrap()
}

/// The fixture's training rows and its held-out rows.
fn load_fixture_features() -> (DMatrix<f64>, DMatrix<f64>) {
    let columns: Vec<Vec<f64>> = load_fixture("columns");
    let features = DMatrix::from_vec(columns[0].len(), columns.len(), columns.concat());
    let training_count = load_fixture::<Vec<f64>>("target").len();
    (features.rows(0, training_count).into(), features.rows_range(training_count..).into())
}

/// Generates uniform features, alternately rounded to tenths, and a noisy function of the first
/// two.
fn generate_data(row_count: usize, column_count: usize) -> (DMatrix<f64>, Vec<f64>) {
    let mut rng = create_rng(row_count as u64, column_count as u64);
    let x = DMatrix::from_fn(row_count, column_count, |_, column| {
        let value = rng.random_range(-1.0..1.0_f64);
        if column % 2 == 1 { (value * 10.0).round() / 10.0 } else { value }
    });
    let y = x.row_iter().map(|row| 2.0 * row[0] + row[1].abs() + rng.random::<f64>()).collect();
    (x, y)
}

fn make_labels(target: &[f64]) -> Vec<usize> {
    target.iter().map(|y| (*y as usize).min(2)).collect()
}

/// Generates the standardised, lagged differences of a series of tenths, multiplied by `unit`.
/// Mathematically equal differences have rounding errors that depend on `unit`.
fn generate_changes_in_unit(unit: f64) -> (DMatrix<f64>, Vec<f64>) {
    let mut rng = create_rng(3, 0);
    let levels: Vec<f64> = (0..305).map(|_| f64::from(rng.random_range(30..50)) / 10.0).collect();
    let changes: Vec<f64> = levels.windows(2).map(|pair| pair[1] * unit - pair[0] * unit).collect();
    let scaler = Scaler::fit(&changes);
    let z: Vec<f64> = changes.iter().map(|&change| scaler.standardise(change)).collect();
    (DMatrix::from_fn(300, 4, |row, lag| z[row + lag]), z[4..].to_vec())
}

fn make_settings(tree_count: usize, features_per_split: usize, min_leaf: usize) -> ForestSettings {
    ForestSettings { tree_count, features_per_split, min_leaf, min_parent: 2 }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64) {
    assert_eq!(actual.len(), expected.len());
    for (index, (actual, expected)) in actual.iter().zip(expected).enumerate() {
        assert!(
            (actual - expected).abs() <= tolerance,
            "entry {index} is {actual}, not {expected}"
        );
    }
}
