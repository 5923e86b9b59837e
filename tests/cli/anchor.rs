//! `anchor = "auto"` differences a fit only where its training window needs it.

use graveyard::models::{Anchor, Catalogue};
use graveyard::numerics::random::create_rng;
use graveyard::study::{Overrides, Source};
use itertools::Itertools;
use rand::RngExt;

use crate::harness::{TWELVE_MODELS, TestDirectory, format_month, format_monthly_csv};

fn generate_trending_series(seed: u64, length: usize, slope: f64) -> Vec<f64> {
    let mut rng = create_rng(seed, 0);
    (0..length).map(|index| 50.0 + slope * index as f64 + rng.random_range(-1.0..1.0)).collect()
}

#[test]
fn the_default_equals_last_on_a_trend_and_none_on_noise() {
    let columns = [
        ("trend", generate_trending_series(1, 90, 1.0)),
        ("noise", generate_trending_series(2, 90, 0.0)),
    ];
    let directory = TestDirectory::with_study("", &columns);
    let run_with = |name: &str, anchor: &str| {
        directory.write(
            "study.toml",
            &format!("{anchor}\n{TWELVE_MODELS}origins = {{ last = 3, refit = 2 }}"),
        );
        (directory.run_backtest(name, "").computed, directory.read_forecasts(name))
    };
    let (_, last) = run_with("last", "anchor = 'last'");
    let (_, none) = run_with("run", "anchor = 'none'");
    let (computed, auto) = run_with("run", "");
    assert_eq!(computed, 4 * 3 * 4, "only the differenced fits should have new keys");
    for (auto, last, none) in itertools::izip!(auto, last, none) {
        let is_differenced = auto.series == "trend"
            && ["random_forest", "gbm", "lstm", "nbeats"].contains(&auto.model.as_str());
        assert_eq!(auto.detail.starts_with("differenced"), is_differenced, "{auto:?}");
        assert_eq!(auto.prediction, if is_differenced { last } else { none }.prediction);
    }
    let stderr = directory.run_successfully("explain run --horizons 1..1").stderr;
    assert!(stderr.contains("lstm on trend was fitted to changes") && !stderr.contains("on noise"));
}

#[test]
fn a_trend_after_the_origin_does_not_difference_the_fit() {
    let mut values = generate_trending_series(2, 200, 0.0);
    values.iter_mut().skip(100).zip(0..).for_each(|(value, step)| *value += f64::from(step));
    let study = "horizons = [1]\nmodels = ['gbm']\norigins = { from = '2008-04', step = 90 }";
    let directory = TestDirectory::with_study(study, &[("y", values)]);
    directory.run_backtest("run", "");
    let forecasts = directory.read_forecasts("run").into_iter().filter(|row| row.model == "gbm");
    assert_eq!(forecasts.map(|row| row.detail).collect_vec(), ["", "differenced"]);
}

#[test]
fn a_pooled_fit_follows_the_majority_of_its_members() {
    let study = "horizons = [1]\nmodels = [{ kind = 'gbm', anchor = 'auto', min_leaf = 5 }]\npooled = true\ndata.entity = 'country'\norigins.last = 2";
    for (slopes, expected) in [([0.0, 1.0, 1.0], "differenced"), ([1.0, 0.0, 0.0], "")] {
        let rows = (1..).zip(slopes).flat_map(|(member, slope)| {
            let values = generate_trending_series(member, 80, slope).into_iter().enumerate();
            values.map(move |(index, value)| format!("C{member},{},{value}\n", format_month(index)))
        });
        let directory = TestDirectory::new();
        directory.write("study.toml", study);
        directory.write("data.csv", &format!("country,date,y\n{}", rows.collect::<String>()));
        directory.run_backtest("run", "");
        let forecasts =
            directory.read_forecasts("run").into_iter().filter(|row| row.model == "gbm");
        assert_eq!(forecasts.map(|row| row.detail).collect_vec(), [expected; 6]);
    }
}

#[test]
fn targets_other_than_the_value_are_never_anchored() {
    for target in ["change", "average"] {
        let study = format!("target = '{target}'\nmodels = ['gbm']\norigins.last = 1\n");
        let directory =
            TestDirectory::with_study(&study, &[("y", generate_trending_series(1, 90, 1.0))]);
        directory.run_backtest("run", "");
        directory.write("study.toml", &format!("anchor = 'none'\n{study}"));
        assert_eq!(directory.run_backtest("run", "").computed, 0);
    }
}

#[test]
fn an_anchor_on_an_imported_model_is_rejected() {
    let directory = TestDirectory::new();
    directory
        .write("data.csv", &format_monthly_csv(&[("y", generate_trending_series(1, 40, 1.0))]));
    directory.write("own.csv", "series,origin,target,prediction\ny,2003-03,2003-04,7\n");
    let write_study = |study_anchor: &str, model_anchor: &str| {
        let model = format!("{{ kind = 'imported', path = 'own.csv'{model_anchor} }}");
        directory.write(
            "study.toml",
            &format!("{study_anchor}horizons = [1]\norigins.last = 1\nmodels = [{model}]"),
        );
    };
    write_study("anchor = 'last'\n", "");
    directory.run_backtest("run", "");
    assert_eq!(directory.read_forecasts("run")[1].prediction, Some(7.0));
    for anchor in [", anchor = 'last'", ", anchor = 'auto'"] {
        write_study("", anchor);
        let output = directory.run("backtest study.toml --data data.csv");
        output.assert_error(2, "`anchor` must be");
    }
}

#[test]
fn replication_studies_pin_their_settings_for_models_that_a_flag_adds() {
    let overrides = Overrides {
        models: Some(vec!["gbm".into()]),
        horizons: Some("1..24".parse().unwrap()),
        ..Overrides::default()
    };
    // `graveyard-realtime` and `inflation-drivers` have no bundled data.
    for name in [
        "graveyard",
        "graveyard-long",
        "graveyard-anchored",
        "cpi-lstm",
        "cpi-lstm-rolling",
        "inflation-drivers-us",
    ] {
        let (study, _) =
            Source::find(name).unwrap().load(&overrides, &Catalogue::default()).unwrap();
        assert!(!study.origins.automatic, "{name}");
        assert!(
            study
                .iter_forecasters()
                .all(|(model, it)| it.anchor != Anchor::Auto && !model.is_recursive()),
            "{name}"
        );
    }
}
