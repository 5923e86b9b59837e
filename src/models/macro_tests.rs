//! Penalised, subset, factor, UCSV and vector regressions against independent implementations, and
//! their invariants.

use itertools::Itertools;
use rand::RngExt;
use rand_distr::StandardNormal;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::Result;
use crate::data::{Frequency, History, Lead, Predictor, ValueStatus};
use crate::models::{
    Catalogue, Context, Distribution, DistributionRequest, FitError, Forecast, Model, Training,
};
use crate::numerics::random::create_rng;
use crate::numerics::statistics::moments::compute_deviation;

const MARGINALS: DistributionRequest = DistributionRequest::Marginals { seed: 1 };
const NAMES: [&str; 7] = ["a", "b", "c", "d", "e", "f", "g"];
const KINDS: [&str; 8] = [
    "ridge",
    "lasso",
    "adaptive_lasso",
    "complete_subset",
    "ucsv",
    "var",
    "bvar",
    "accumulated_naive",
];

fn load_expected<T: DeserializeOwned>(pointer: &str) -> T {
    let fixture: Value =
        serde_json::from_str(include_str!("../../tests/fixtures/macro.json")).unwrap();
    T::deserialize(fixture.pointer(pointer).unwrap()).unwrap()
}

/// The target, followed by six predictors.
fn load_columns() -> Vec<Vec<f64>> {
    let fixture: Value =
        serde_json::from_str(include_str!("../../tests/fixtures/regressions.json")).unwrap();
    let columns = [&fixture["growth"]].into_iter().chain(fixture["predictors"].as_array().unwrap());
    columns.map(|column| serde_json::from_value(column.clone()).unwrap()).collect()
}

fn build_model(kind: &str, settings: &Value) -> Result<Box<dyn Model>> {
    let context = Context::new(Frequency::Monthly, 3);
    Catalogue::default().get_kind(kind)?.build(settings.as_object().unwrap(), &context)
}

/// The history of the first column, with four lags of the others as predictors.
fn build_history(columns: &[Vec<f64>]) -> History<'_> {
    let predictors = columns[1..].iter().zip(NAMES).map(|(it, name)| Predictor::new(name, 4, it));
    History { predictors: predictors.collect(), ..History::from_values(&columns[0]) }
}

/// One member for each column, all at the origin of the first.
fn build_members(columns: &[Vec<f64>]) -> Vec<History<'_>> {
    let origin = History::from_values(&columns[0]).origin;
    let named = columns.iter().zip(NAMES);
    named
        .map(|(values, series)| History { series, origin, ..History::from_values(values) })
        .collect()
}

fn make_forecast(
    kind: &str,
    settings: &Value,
    history: &History<'_>,
    request: DistributionRequest,
) -> Result<Forecast, FitError> {
    let (model, leads) = (build_model(kind, settings).unwrap(), [1, 3].map(Lead::from_step));
    let fit = model.fit(&Training::from_history(history.clone(), &leads, 1))?;
    fit.make_forecast(history, &leads, request)
}

fn forecast_points(kind: &str, settings: &Value, history: &History<'_>) -> Vec<f64> {
    make_forecast(kind, settings, history, DistributionRequest::Points).unwrap().points
}

fn generate_noise(stream: u64, length: usize) -> Vec<f64> {
    let mut rng = create_rng(3, stream);
    (0..length).map(|_| rng.sample(StandardNormal)).collect()
}

fn accumulate_values(values: &[f64]) -> Vec<f64> {
    (1..=values.len()).map(|end| values[..end].iter().sum()).collect()
}

/// Few particles and lags, for tests that fit many times.
fn get_small_settings(kind: &str) -> Value {
    match kind {
        "ucsv" => json!({ "particles": 100 }),
        _ => json!({ "lags": 2, "penalties": 8, "candidates": 5 }),
    }
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64], tolerance: f64, label: &str) {
    let is_close = actual.iter().zip_eq(expected).all(|(a, b)| (a - b).abs() <= tolerance);
    assert!(is_close, "{label}: {actual:?} against {expected:?}");
}

#[test]
fn penalised_regressions_match_scikit_learn_on_tall_and_wide_samples() {
    let columns = load_columns();
    for (kind, tolerance) in [("ridge", 1e-9), ("lasso", 1e-3), ("adaptive_lasso", 1e-3)] {
        for (criterion, length) in [("bic", 180), ("folds", 180), ("bic", 30)] {
            let settings = json!({
                "lags": 4, "criterion": criterion, "penalties": 20, "smallest_penalty": 1e-4,
            });
            let actual =
                forecast_points(kind, &settings, &build_history(&columns).truncate_to(length));
            let pointer = format!("/forecasts/{kind} {criterion} {length}");
            assert_close(&actual, &load_expected::<Vec<f64>>(&pointer), tolerance, &pointer);
        }
    }
}

#[test]
fn complete_subset_regression_matches_statsmodels() {
    let settings = json!({ "lags": 4, "candidates": 6, "subset_size": 3 });
    let actual = forecast_points("complete_subset", &settings, &build_history(&load_columns()));
    assert_close(&actual, &load_expected::<Vec<f64>>("/forecasts/complete_subset"), 1e-10, "");
}

#[test]
fn robust_factors_match_the_em_algorithm_with_a_full_decomposition() {
    let mut columns = load_columns();
    (columns[1][100], columns[3][179]) = (500.0, f64::NAN);
    columns[2][40..=44].fill(f64::NAN);
    let settings = json!({ "lags": 4, "factors": 2 });
    let actual = forecast_points("ols", &settings, &build_history(&columns));
    assert_close(&actual, &load_expected::<Vec<f64>>("/forecasts/robust_factors"), 1e-3, "");
}

#[test]
fn the_size_of_an_outlier_affects_only_unscreened_factors() {
    for is_robust in [true, false] {
        let [small, large] = [50.0, 80.0].map(|outlier| {
            let mut columns = load_columns();
            columns[1][100] = outlier;
            let settings = json!({ "lags": 2, "factors": 2, "robust_factors": is_robust });
            forecast_points("factor_ar", &settings, &build_history(&columns))[0]
        });
        assert_eq!((small - large).abs() < 1e-9, is_robust, "{small} and {large}");
    }
}

#[test]
fn kept_predictors_are_inputs_beside_their_factors() {
    let (columns, leads) = (load_columns(), [Lead::from_step(1)]);
    for (keeps_predictors, series_count) in [(false, 3), (true, 9)] {
        let settings = json!({ "lags": 4, "factors": 2, "keep_predictors": keeps_predictors });
        let model = build_model("ridge", &settings).unwrap();
        let fit = model.fit(&Training::from_history(build_history(&columns), &leads, 0)).unwrap();
        assert_eq!(fit.count_parameters(), 4 * series_count + 1);
    }
}

#[test]
fn ucsv_matches_importance_sampling_across_a_gap() {
    let (mut values, mut statuses) = (load_columns().remove(0), [ValueStatus::Observed; 25]);
    (values[20], statuses[20]) = (1e3, ValueStatus::Interpolated);
    let history = History { statuses: Some(&statuses), ..History::from_values(&values[..25]) };
    let actual = [None, Some(0.25)].map(|deviation| {
        let settings = json!({ "particles": 8_000, "trend_deviation": deviation });
        forecast_points("ucsv", &settings, &history)[0]
    });
    assert_close(&actual, &load_expected::<Vec<f64>>("/forecasts/ucsv"), 0.015, "");
}

#[test]
fn vector_autoregressions_match_statsmodels_and_the_matrix_t_density() {
    let all = load_columns();
    let columns = [all[0].clone(), all[1].clone(), all[3].clone(), accumulate_values(&all[4])];
    let leads = [1, 2, 3].map(Lead::from_step);
    let training =
        Training { members: build_members(&columns), leads: &leads, validation: None, seed: 0 };
    for (kind, settings) in [("var", json!({ "max_lags": 6 })), ("bvar", json!({ "lags": 4 }))] {
        let model = build_model(kind, &settings).unwrap();
        let fit = model.fit(&training).unwrap();
        let detail: String = load_expected(&format!("/systems/{kind}/detail"));
        assert_eq!(fit.get_detail(), format!("{detail}, variables 4"));
        for (index, member) in training.members.iter().enumerate() {
            let [points, deviations] = ["points", "deviations"]
                .map(|name| load_expected::<Vec<f64>>(&format!("/systems/{kind}/{name}/{index}")));
            let forecast = fit.make_forecast(member, &leads, MARGINALS).unwrap();
            assert_close(&forecast.points, &points, 1e-6, kind);
            let Some(Distribution::Normal(actual)) = forecast.distribution else {
                panic!("expected normal marginals; got {forecast:?}");
            };
            assert_close(&actual[..deviations.len()], &deviations, 1e-6, kind);
            let request = DistributionRequest::Paths { seed: 1 };
            let paths = fit.make_forecast(member, &leads, request).unwrap().into_paths(1).unwrap();
            let simulated = compute_deviation(&paths.iter().map(|path| path[2]).collect_vec());
            assert_close(&[simulated / actual[2]], &[1.0], 0.08, kind);
        }
        let local = forecast_points(kind, &settings, &build_history(&columns));
        let pooled = fit.forecast(&training.members[0], &leads).unwrap();
        assert_eq!(local, [pooled[0], pooled[2]]);
    }
}

#[test]
fn a_late_member_is_conditioned_on_the_others_and_a_discontinued_one_is_skipped() {
    let (leader, noise) = (generate_noise(0, 200), generate_noise(1, 199));
    let late = leader.iter().zip(noise).map(|(a, b)| 2.0 * a + 1e-3 * b).collect_vec();
    let (columns, leads) = ([leader, late, generate_noise(2, 150)], [Lead::from_step(1)]);
    let training =
        Training { members: build_members(&columns), leads: &leads, validation: None, seed: 0 };
    let model = build_model("var", &json!({ "lags": 1 })).unwrap();
    let fit = model.fit(&training).unwrap();
    let nowcast = fit.forecast(&training.members[1], &leads).unwrap();
    assert_close(&nowcast, &[2.0 * columns[0][199]], 1e-3, "");
    assert_eq!(fit.get_detail(), "VAR(1), variables 2, omitted 1");
    assert!(matches!(fit.forecast(&training.members[2], &leads), Err(FitError::Skipped(_))));
    let later = History { origin: training.members[0].origin + 1, ..training.members[0].clone() };
    assert!(fit.forecast(&later, &leads).is_err());
}

#[test]
fn the_accumulated_random_walk_repeats_the_latest_mean_or_sum() {
    let mean = Lead { first_step: 1, last_step: 2, is_averaged: true };
    let leads = [Lead::from_step(2), mean, Lead { is_averaged: false, ..mean }];
    let history = History::from_values(&[1.0, 2.0, 4.0, 8.0]);
    let model = build_model("accumulated_naive", &json!({})).unwrap();
    let fit = model.fit(&Training::from_history(history.clone(), &leads, 0)).unwrap();
    let distribution = Some(Distribution::Normal(vec![22.5_f64.sqrt(), 4.5, 9.0]));
    let expected = Forecast { points: vec![8.0, 6.0, 12.0], distribution };
    assert_eq!(fit.make_forecast(&history, &leads, MARGINALS), Ok(expected));
}

#[test]
fn quantiles_follow_a_change_of_units_and_leave_the_points_unchanged() {
    let columns = load_columns()[..3].iter().map(|column| column[..80].to_vec()).collect_vec();
    let convert_value = |value: f64| 1e-6 * (value + 50.0);
    let converted =
        columns.iter().map(|it| it.iter().copied().map(convert_value).collect()).collect_vec();
    for kind in KINDS {
        let settings = get_small_settings(kind);
        let [original, other] = [&columns, &converted]
            .map(|it| make_forecast(kind, &settings, &build_history(it), MARGINALS).unwrap());
        assert_eq!(original.points, forecast_points(kind, &settings, &build_history(&columns)));
        let expected = original.map_values(convert_value).list_quantiles().unwrap().concat();
        assert_close(&other.list_quantiles().unwrap().concat(), &expected, 1e-12, kind);
    }
}

#[test]
fn short_constant_linear_and_duplicated_series_give_finite_forecasts_or_skips() {
    let noise = generate_noise(0, 40);
    let spike = (0..40).map(|index| f64::from(index == 30)).collect_vec();
    let shapes = [noise, spike, vec![3.0; 40], (0..40).map(f64::from).collect()];
    for (kind, (target, predictor)) in
        KINDS.into_iter().cartesian_product(shapes.iter().cartesian_product(&shapes))
    {
        let columns = [target.clone(), predictor.clone()];
        for length in [1, 2, 5, 17, 40] {
            let history = build_history(&columns).truncate_to(length);
            match make_forecast(
                kind,
                &get_small_settings(kind),
                &history,
                DistributionRequest::Points,
            ) {
                Ok(forecast) => assert_eq!(forecast.validate(&[1, 3]), Ok(()), "{kind}"),
                Err(error) => {
                    assert!(
                        matches!(error, FitError::Skipped(_)) && length < 40,
                        "{kind}: {error}"
                    );
                }
            }
        }
    }
}

#[test]
fn invalid_settings_are_rejected_with_their_names() {
    for (kind, settings, expected) in [
        ("lasso", json!({ "criterion": "aic" }), "`criterion`"),
        ("complete_subset", json!({ "candidates": 100 }), "more than 200000 subsets"),
        ("complete_subset", json!({ "candidates": 3 }), "`subset_size` is 4"),
        ("ucsv", json!({ "trend_deviation": 0.0 }), "`trend_deviation` is 0.0"),
        ("bvar", json!({ "lags": 0 }), "`lags` is 0"),
    ] {
        let error = build_model(kind, &settings).err().unwrap().to_string();
        assert!(error.contains(expected), "{error}");
    }
}
