//! Tests of networks that are trained on several series.

use itertools::Itertools;
use serde_json::{Value, json};

use super::super::loss::Loss;
use super::{LEADS, generate_noise, generate_wave};
use crate::data::{Frequency, History, Predictor};
use crate::models::{Catalogue, Context, DistributionRequest, Forecast, Model, Training};

const KINDS: [&str; 4] = ["lstm", "nbeats", "attention", "state_space"];
const REQUEST: DistributionRequest = DistributionRequest::Marginals { seed: 0 };

/// Builds a small pooled model.
fn build_pooled(kind: &str, overrides: Value) -> Box<dyn Model> {
    let (catalogue, context) = (Catalogue::default(), Context::new(Frequency::Monthly, 3));
    let kind = catalogue.get_kind(kind).unwrap();
    let mut settings = kind.get_scoped_defaults(&context, true).unwrap();
    let size =
        json!({"window": 12, "hidden": 8, "head": 8, "epochs": 1, "epoch_size": 64, "ensemble": 2});
    settings.extend([size, overrides].iter().flat_map(|it| it.as_object().unwrap().clone()));
    kind.build(&settings, &context).unwrap()
}

fn forecast_members(model: &dyn Model, members: Vec<History<'_>>) -> Vec<Forecast> {
    let training = Training { members, leads: &LEADS, validation: None, seed: 0 };
    let fitted = model.fit(&training).unwrap();
    fitted.make_forecasts(&training.members, &LEADS, REQUEST).into_iter().try_collect().unwrap()
}

/// Generates positive series of 1 to 79 values, a constant one, and one of zeros.
fn generate_panel() -> Vec<Vec<f64>> {
    let waves = (0..40).map(|index| generate_wave(79 - 2 * index, index as u64));
    waves.chain([vec![7.0; 30], vec![0.0; 30]]).collect()
}

#[test]
fn scaling_one_series_by_a_power_of_two_changes_no_other_forecast() {
    let (panel, noise, factor) = (generate_panel(), generate_noise(79, 99), 2_f64.powi(20));
    let mut scaled_panel = panel.clone();
    scaled_panel[0].iter_mut().for_each(|value| *value *= factor);
    let variants = [
        json!({"quantiles": true}),
        json!({"loss": "scaled", "stacks": "interpretable"}),
        json!({"loss": "squared", "select": {"keep": 1, "trees": 2}}),
        json!({"loss": "pinball", "validation": 0.2}),
    ];
    for (kind, overrides) in KINDS.into_iter().zip(variants) {
        let model = build_pooled(kind, overrides);
        let [mut expected, actual] = [&panel, &scaled_panel].map(|panel| {
            let members = panel.iter().map(|values| History {
                predictors: vec![Predictor::new("x", 2, &noise[..values.len()])],
                ..History::from_values(values)
            });
            forecast_members(&*model, members.collect())
        });
        expected[0] = expected[0].clone().map_values(|value| factor * value);
        assert_eq!(actual, expected, "{kind}");
    }
}

#[test]
fn a_forecast_has_the_same_bits_in_any_batch_and_short_series_are_forecast() {
    let panel = generate_panel();
    let members = panel.iter().map(|values| History::from_values(values)).collect_vec();
    for kind in KINDS {
        let model = build_pooled(
            kind,
            json!({"quantiles": true, "layers": 2, "hidden": 10, "dropout": 0.1}),
        );
        let training =
            Training { members: members.clone(), leads: &LEADS, validation: None, seed: 0 };
        let fitted = model.fit(&training).unwrap();
        let batch = fitted.make_forecasts(&members, &LEADS, REQUEST);
        for (member, forecast) in members.iter().zip(&batch) {
            assert_eq!(&fitted.make_forecast(member, &LEADS, REQUEST), forecast, "{kind}");
        }
        let points = batch.into_iter().map(|forecast| forecast.unwrap().points).collect_vec();
        assert!(points[..39].iter().flatten().all(|point| (20.0..80.0).contains(point)), "{kind}");
        assert_eq!(points[39..], [[panel[39][0]; 2], [7.0; 2], [0.0; 2]], "{kind}");
    }
}

#[test]
fn a_fit_depends_neither_on_the_workers_nor_on_the_global_generator() {
    let panel = generate_panel();
    for kind in KINDS {
        let model = build_pooled(kind, json!({"layers": 2, "dropout": 0.1, "ensemble": 3}));
        let [one, other] = [1, 3].map(|count| {
            tch::manual_seed(count as i64);
            let pool = rayon::ThreadPoolBuilder::new().num_threads(count).build().unwrap();
            pool.install(|| {
                forecast_members(&*model, panel.iter().map(|it| History::from_values(it)).collect())
            })
        });
        assert_eq!(one, other, "{kind}");
    }
}

#[test]
fn every_architecture_learns_a_wave_at_any_level_and_amplitude() {
    let rescale = |index: usize| {
        let wave = generate_wave(63 + index, index as u64).into_iter();
        wave.map(|value| value * 10_f64.powi(index as i32 % 7 - 3)).collect_vec()
    };
    let panel = (0..20).map(rescale).collect_vec();
    for kind in KINDS {
        let settings =
            json!({"epochs": 6, "epoch_size": 512, "ensemble": 1, "rate": 0.02, "head": 16});
        let members = panel.iter().map(|values| History::from_values(&values[..values.len() - 3]));
        let forecasts = forecast_members(&*build_pooled(kind, settings), members.collect());
        for (forecast, values) in forecasts.iter().zip(&panel) {
            let error = forecast.points[1] / values[values.len() - 1] - 1.0;
            assert!(error.abs() < 0.04, "{kind}: relative error {error}");
        }
    }
}

#[test]
fn a_static_attribute_separates_series_with_the_same_window() {
    let statics = ["up", "down"].map(|level| [("direction".to_owned(), level.to_owned())]);
    // The values 10 and 11 lead to 14 in one group, and to 6 in the other.
    let panel = [14.0, 6.0].map(|next| [10.0, 11.0, next]);
    let build_member = |index: usize| History {
        statics: &statics[index % 2],
        ..History::from_values(&panel[index % 2])
    };
    let model =
        build_pooled("nbeats", json!({"window": 2, "epochs": 40, "ensemble": 1, "rate": 0.02}));
    let members = (0..64).map(build_member).collect();
    let fitted =
        model.fit(&Training { members, leads: &LEADS, validation: None, seed: 0 }).unwrap();
    let points = [0, 1]
        .map(|index| fitted.forecast(&build_member(index).truncate_to(2), &LEADS).unwrap()[0]);
    assert!((points[0] - 14.0).abs() < 0.5 && (points[1] - 6.0).abs() < 0.5, "{points:?}");
}

#[test]
fn the_automatic_loss_follows_the_signs_of_the_values() {
    for (values, expected) in [
        ([3.0, 1.0, 2.0, 5.0], Loss::Smape),
        ([3.0, -1.0, 2.0, 5.0], Loss::Absolute),
        ([3.0, 0.0, 0.0, 5.0], Loss::Squared),
    ] {
        assert_eq!(Loss::Auto.resolve(&[History::from_values(&values)], 0), expected);
    }
}
