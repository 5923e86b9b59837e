use rand::RngExt;
use serde_json::{Value, json};

use super::*;
use crate::data::{Frequency, History, Lead, Predictor};
use crate::models::{Catalogue, Context, SubPeriod, Training};

const START: Period = 2000 * 12;

/// Explains 400 values that follow `10 + 3·cause`, where `cause` lies between 100 and 102.
fn explain_forest(variants: &ExplanationVariants) -> Explanation {
    let mut rng = create_rng(3, 0);
    let mut draw = |low, high| (0..400).map(|_| rng.random_range(low..high)).collect_vec();
    let (cause, idle, noise) = (draw(100.0, 102.0), draw(0.0, 1.0), draw(-0.3, 0.3));
    let values = (0..400).map(|t| 10.0 + 3.0 * cause[(t + 399) % 400] + noise[t]).collect_vec();
    let predictors = vec![Predictor::new("idle", 2, &idle[..]), Predictor::new("cause", 1, &cause)];
    let leads = [Lead::from_step(1)];
    let full_sample =
        Training::from_history(History { predictors, ..History::from_values(&values) }, &leads, 1);
    let settings = json!({ "lags": 0, "trees": 30, "features_per_split": 3 });
    let (catalogue, context) = (Catalogue::default(), Context::new(Frequency::Monthly, 1));
    let kind = catalogue.get_kind("random_forest").unwrap();
    let model = kind.build(settings.as_object().unwrap(), &context).unwrap();
    let request =
        ExplanationRequest { last_fit: full_sample.clone(), lead_index: 0, full_sample, variants };
    model.explainer().unwrap().explain(&request).unwrap()
}

fn list_rows<'a>(explanation: &'a Explanation, name: &str) -> Vec<&'a Value> {
    explanation.rows.iter().filter(|(table, _)| *table == name).map(|(_, row)| row).collect()
}

fn get_number(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap()
}

#[test]
fn the_causal_input_ranks_first_and_its_effect_is_in_data_units() {
    let explanation = explain_forest(&ExplanationVariants::default());
    let importances = list_rows(&explanation, "forest_importance");
    assert!(importances[0]["input"] == "cause" && get_number(importances[0], "importance") > 0.95);
    let total: f64 = importances.iter().map(|row| get_number(row, "importance")).sum();
    assert!((total - 1.0).abs() < 1e-12);
    for row in &list_rows(&explanation, "forest_effects")[..19] {
        assert!(
            (get_number(row, "prediction") - 10.0 - 3.0 * get_number(row, "value")).abs() < 0.2,
            "{row}"
        );
    }
    let slope = list_rows(&explanation, "ols_coefficients")[3];
    assert!(slope["input"] == "cause" && (get_number(slope, "coefficient") - 3.0).abs() < 0.05);
}

#[test]
fn errors_rise_from_in_sample_to_out_of_bag_to_an_autoregression() {
    let explanation = explain_forest(&ExplanationVariants::default());
    let fit = list_rows(&explanation, "forest_fit")[0];
    assert!(["in_sample_rmse", "oob_rmse", "ar1_rmse"].map(|key| get_number(fit, key)).is_sorted());
    assert!((get_number(fit, "ols_rmse") - 0.3 / 3f64.sqrt()).abs() < 0.01);
    assert_eq!(
        list_rows(&explanation, "forest_trees").last().unwrap()["oob_rmse"],
        fit["oob_rmse"]
    );
}

#[test]
fn variants_are_sorted_by_size_and_sub_periods_select_by_target_date() {
    let build_period = |name: &str, from, to| SubPeriod { name: name.into(), from, to };
    let periods = vec![build_period("early", START, START + 99), build_period("none", 0, 9)];
    let explanation =
        explain_forest(&ExplanationVariants { trees: vec![40], min_parent: vec![20, 2], periods });
    let describe =
        |row: &&Value| ["rows", "trees", "min_parent"].map(|key| get_number(row, key) as u32);
    let expected = [[398, 40, 2], [398, 40, 20], [398, 30, 2], [398, 30, 20], [98, 40, 2]];
    assert_eq!(list_rows(&explanation, "forest_fit").iter().map(describe).collect_vec(), expected);
}
