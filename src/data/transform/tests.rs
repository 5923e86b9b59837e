use std::collections::BTreeMap;

use itertools::Itertools;

use super::*;
use crate::data::{Frequency, Period, Series};

/// The output of pandas and statsmodels for 40 quarters, by transform.
fn load_fixture() -> BTreeMap<String, Vec<f64>> {
    serde_json::from_str(include_str!("../../../tests/fixtures/transforms.json")).unwrap()
}

fn transform_quarterly(transform: &str, values: &[f64]) -> Result<Series, Period> {
    let series = Series::new(0, values.to_vec());
    transform.parse::<Transform>().unwrap().apply(&series, Frequency::Quarterly)
}

#[test]
fn every_transform_matches_pandas_and_statsmodels() {
    let fixture = load_fixture();
    for (name, expected) in &fixture {
        let actual = transform_quarterly(name, &fixture["level"]).unwrap();
        assert_eq!((actual.values().len(), actual.end()), (expected.len(), 39), "{name}");
        for (actual, expected) in actual.values().iter().zip(expected) {
            assert!((actual - expected).abs() < 1e-6, "{name}: got {actual}, expected {expected}");
        }
    }
}

#[test]
fn later_values_do_not_change_any_transformed_value() {
    let fixture = load_fixture();
    for (name, length) in fixture.keys().cartesian_product([9, 22, 39]) {
        let whole = transform_quarterly(name, &fixture["level"]).unwrap();
        let prefix = transform_quarterly(name, &fixture["level"][..length]).unwrap();
        assert_eq!(prefix, whole.slice_periods(0, length as Period - 1), "{name}");
    }
}

#[test]
fn growth_next_to_a_gap_is_nan() {
    let actual =
        transform_quarterly("mom_pct", &[320.0, 324.245, f64::NAN, 325.063, 326.0]).unwrap();
    assert_eq!([1, 2, 3, 4].map(|t| actual.get_value(t).is_nan()), [false, true, true, false]);
}

#[test]
fn zero_gives_nan_growth_and_a_log_error_with_its_period() {
    let values = [1.0, 2.0, 0.0, 3.0, 4.0];
    assert!(transform_quarterly("mom_pct", &values).unwrap().get_value(3).is_nan());
    assert_eq!(transform_quarterly("log_diff", &values), Err(2));
}

#[test]
fn a_fixed_seasonal_pattern_is_removed_from_the_second_year() {
    let adjusted = transform_quarterly("seasonal_adjust", &[5.0, 1.0, 0.0, 2.0].repeat(8)).unwrap();
    assert_eq!(adjusted, Series::new(4, vec![2.0; 28]));
}

#[test]
fn seasonal_factors_average_five_years_at_every_frequency() {
    use Frequency::*;
    for frequency in [Quarterly, Monthly, Weekly(0), Daily, BusinessDaily] {
        let (season, window) =
            (frequency.get_season_length(), 5 * frequency.get_periods_per_year());
        // One spike and one gap in zeros: the spike shifts its phase until it leaves the window.
        let mut values = vec![0.0; window + 3 * season];
        (values[season], values[season + 1]) = (1.0, f64::NAN);
        let series = Series::new(0, values);
        let adjust = |name: &str, index: usize| {
            let transform: Transform = name.parse().unwrap();
            transform.apply(&series, frequency).unwrap().get_value(index as Period)
        };
        let expected = 1.0 / (window - 1) as f64 - season as f64 / window as f64;
        let last_affected = adjust("seasonal_adjust", season + window);
        assert!((last_affected - expected).abs() < 1e-12, "{frequency}: {last_affected}");
        assert_eq!(adjust("seasonal_adjust", 2 * season + window), 0.0, "{frequency}");
        assert!(adjust("seasonal_adjust(2)", 3 * season) < 0.0, "{frequency}");
        assert_eq!(adjust("seasonal_adjust(2)", 4 * season), 0.0, "{frequency}");
    }
}

#[test]
fn valid_transforms_round_trip_and_invalid_ones_are_named_in_the_error() {
    for name in load_fixture().keys() {
        let transform: Transform = name.parse().unwrap();
        assert_eq!(transform.to_string().parse::<Transform>().unwrap(), transform);
    }
    for text in ["", "0", "8", "logg", "log +", "hp_gap(-1)", "hp_gap(inf)", "seasonal_adjust(0)"] {
        let message = text.parse::<Transform>().unwrap_err().to_string();
        let invalid_step = text.strip_prefix("log +").unwrap_or(text);
        assert!(
            message.contains("transform") && message.contains(&format!("`{invalid_step}`")),
            "{message}"
        );
    }
}

fn create_state(transform: &str, history: &[f64]) -> TransformState {
    TransformState::new(&transform.parse().unwrap(), Frequency::Quarterly, history)
}

fn assert_close(actual: &[f64], expected: &[f64], label: &str) {
    for (actual, expected) in actual.iter().zip_eq(expected) {
        let is_close = (actual - expected).abs() < 1e-7 * (1.0 + expected.abs());
        assert!(is_close, "{label}: got {actual}, expected {expected}");
    }
}

#[test]
fn every_transform_is_continued_and_inverted_exactly_with_and_without_gaps() {
    let fixture = load_fixture();
    let chains = ["yoy_pct + diff", "log + seasonal_adjust(7) + diff", "diff + seasonal_adjust(2)"];
    let names = fixture.keys().map(String::as_str).chain(chains);
    for (name, gap_indices) in names.cartesian_product([&[][..], &[3, 9, 10]]) {
        let mut levels = fixture["level"].clone();
        gap_indices.iter().for_each(|&index| levels[index] = f64::NAN);
        let transformed = transform_quarterly(name, &levels).unwrap();
        for length in [18, 29] {
            let state = create_state(name, &levels[..length]);
            let mut path = levels[length..].to_vec();
            state.transform_path(&mut path);
            assert_close(&path, transformed.slice_periods(length as Period, 39).values(), name);
            state.invert_path(&mut path);
            assert_close(&path, &levels[length..], name);
        }
    }
}

#[test]
fn an_inverse_interpolates_a_gap_that_it_refers_to() {
    let history = [100.0, f64::NAN, 104.0, 106.0];
    let mut path = [10.0, 10.0];
    create_state("yoy_pct", &history).invert_path(&mut path);
    assert_close(&path, &[110.0, 112.2], "yoy_pct");
    let mut path = [0.0];
    create_state("log_diff2", &[1.0, f64::NAN, 4.0]).invert_path(&mut path);
    assert_close(&path, &[8.0], "log_diff2");
}

#[test]
fn a_missing_step_affects_only_the_steps_that_depend_on_it() {
    let history = &load_fixture()["level"];
    let list_missing_steps = |name| {
        let mut path = [0.1, f64::NAN, 0.1, 0.1, 0.1, 0.1];
        create_state(name, history).invert_path(&mut path);
        path.iter().positions(|value| value.is_nan()).collect_vec()
    };
    assert_eq!(list_missing_steps("log"), [1]);
    assert_eq!(list_missing_steps("yoy_pct"), [1, 5]);
    for name in ["diff", "seasonal_adjust", "hp_gap"] {
        assert_eq!(list_missing_steps(name), [1, 2, 3, 4, 5], "{name}");
    }
}

#[test]
fn interpolated_changes_sum_to_the_change_across_a_gap() {
    let series = Series::new(0, vec![1.0, f64::NAN, 4.0]);
    let transform: Transform = "log_diff".parse().unwrap();
    let changes = transform.apply_across_gaps(&series, Frequency::Monthly).unwrap();
    assert_close(changes.values(), &[2.0_f64.ln(); 2], "log_diff");
}

#[test]
fn log1p_and_box_cox_report_the_first_period_outside_their_domain() {
    let values = [1.0, 0.0, -0.5, -1.0];
    let expected = [("box_cox(0)", 1), ("box_cox(-1)", 1), ("box_cox(0.5)", 2), ("log1p", 3)];
    for (name, period) in expected {
        assert_eq!(transform_quarterly(name, &values), Err(period), "{name}");
    }
}

#[test]
fn box_cox_without_a_parameter_is_valid_only_at_the_start_of_a_fit_transform() {
    let transform: FitTransform = "box_cox + diff".parse().unwrap();
    assert_eq!(transform.resolve_lambda(|| 0.25).to_string(), "box_cox(0.25) + diff");
    assert!("box_cox".parse::<Transform>().unwrap_err().to_string().contains("box_cox(0.5)"));
    assert!("diff + box_cox".parse::<FitTransform>().is_err());
    assert!("box_cox(nan)".parse::<FitTransform>().is_err());
}
