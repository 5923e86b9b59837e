//! Tests of the inputs that a model receives, and of how its failures are stored.

use std::path::Path;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

use super::*;
use crate::data::{History, Lead};
use crate::models::{
    self, Context, Family, FitError, Fitted, ModelCapabilities, Settings, Training,
};
use crate::models::{Catalogue, Model};
use crate::store::ForecastStatus;
use crate::store::{Run, RunSummary};
use crate::study::{Overrides, Source};

/// Runs `study` in `directory` on 24 months, in which `y` counts from 1 and `x`
/// from 101.
fn run_study<M: Settings>(directory: &Path, study: &str) -> (Run, RunSummary) {
    let format_row = |index| {
        format!("{}-{:02},{},{}\n", 2000 + index / 12, index % 12 + 1, index + 1, index + 101)
    };
    let data = directory.join("data.csv");
    std::fs::write(&data, format!("date,y,x\n{}", (0..24).map(format_row).collect::<String>()))
        .unwrap();
    let catalogue = Catalogue::default().with::<M>("test", Family::Ml);
    let overrides = Overrides { data: Some(data), ..Overrides::default() };
    let source =
        Source::from_toml("test", &format!("horizons = [1]\nmodels = [\"test\"]\n{study}"));
    let (study, data) = source.load(&overrides, &catalogue).unwrap();
    Backtest { catalogue, worker_count: Some(1), ..Backtest::default() }
        .run(study, &data, directory.join("run"), |_| {})
        .unwrap()
}

struct FixedForecast(Vec<f64>);

impl Fitted for FixedForecast {
    fn forecast(&self, _: &History<'_>, _: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(self.0.clone())
    }
}

#[derive(Serialize, Deserialize)]
struct RecordingModel {}

static RECORDED_INPUTS: Mutex<Vec<(Vec<f64>, Vec<f64>)>> = Mutex::new(Vec::new());

impl Model for RecordingModel {
    fn fit(&self, training: &Training<'_>) -> models::Fit<'_> {
        let history = training.history();
        RECORDED_INPUTS
            .lock()
            .unwrap()
            .push((history.values.to_vec(), history.predictors[0].values.to_vec()));
        Ok(Box::new(FixedForecast(vec![0.0])))
    }

    fn get_capabilities(&self) -> ModelCapabilities {
        ModelCapabilities { takes_predictors: true, ..ModelCapabilities::default() }
    }
}

impl Settings for RecordingModel {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}

#[test]
fn rolling_window_aligns_target_and_predictor_by_publication_lag() {
    let list_values = |from: i32, to: i32| (from..=to).map(f64::from).collect::<Vec<_>>();
    let cases = [
        ("", "", (list_values(2, 21), list_values(102, 121))),
        ("", ", known = true", (list_values(2, 21), list_values(103, 122))),
        ("", ", publication_lag = 1", (list_values(2, 21), list_values(101, 120))),
        (", publication_lag = 2", "", (list_values(2, 19), list_values(104, 121))),
        (
            ", publication_lag = 2",
            ", publication_lag = 1, known = true",
            (list_values(2, 19), list_values(105, 122)),
        ),
    ];
    for (target, predictor, expected) in cases {
        let study = format!(
            "series = [{{ id = \"y\"{target} }}]\npredictors = [{{ id = \"x\"{predictor} }}]\n\
             origins = {{ from = \"2001-08\", window = 20 }}"
        );
        run_study::<RecordingModel>(tempfile::tempdir().unwrap().path(), &study);
        // Fits run in no fixed order.
        let mut inputs = std::mem::take(&mut *RECORDED_INPUTS.lock().unwrap());
        inputs.sort_by(|a, b| a.0[0].total_cmp(&b.0[0]));
        let second_origin = inputs.swap_remove(1);
        assert_eq!(second_origin, expected, "{study}");
    }
}

/// Fails in a different way at each origin.
#[derive(Serialize, Deserialize)]
struct FailingModel {}

static IS_RECOVERED: AtomicBool = AtomicBool::new(false);

impl Model for FailingModel {
    fn fit(&self, training: &Training<'_>) -> models::Fit<'_> {
        match training.history().values.len() {
            17 => Err(FitError::too_short(18)),
            18 => Err(FitError::Failed("singular".into())),
            19 => panic!("out of bounds"),
            20 => Ok(Box::new(FixedForecast(vec![f64::INFINITY]))),
            21 => Ok(Box::new(FixedForecast(vec![1.0, 2.0]))),
            22 if !IS_RECOVERED.load(Ordering::Relaxed) => {
                Err(FitError::Transient("timed out".into()))
            }
            _ => Ok(Box::new(FixedForecast(vec![1.0]))),
        }
    }
}

impl Settings for FailingModel {
    fn defaults(_: &Context) -> Self {
        Self {}
    }
}

#[test]
fn failures_are_stored_as_rows_and_only_transient_ones_are_retried() {
    let (directory, study) = (tempfile::tempdir().unwrap(), "series = [\"y\"]\norigins.last = 7");
    let read_outcomes = |run: &Run| {
        let series = stored_forecasts(run).unwrap().read_block(0).unwrap().remove(0);
        let cells = (0..7).map(|origin| series.get_cell(1, origin, 0));
        cells
            .map(|cell| (cell.status, cell.prediction.is_nan(), cell.detail.to_owned()))
            .collect::<Vec<_>>()
    };
    let make_failure = |reason: &str| (ForecastStatus::Failed, true, reason.to_owned());
    let mut expected = vec![
        (ForecastStatus::Skipped, true, "needs at least 18 values".into()),
        make_failure("singular"),
        make_failure("panicked: out of bounds"),
        make_failure("non-finite prediction inf at horizon 1"),
        make_failure("returned 2 predictions for 1 horizons"),
        make_failure("timed out"),
        (ForecastStatus::Ok, false, String::new()),
    ];
    let (first, summary) = run_study::<FailingModel>(directory.path(), study);
    assert_eq!((read_outcomes(&first), summary.total().failed), (expected.clone(), 5));

    IS_RECOVERED.store(true, Ordering::Relaxed);
    let (second, summary) = run_study::<FailingModel>(directory.path(), study);
    expected[5] = expected[6].clone();
    assert_eq!((read_outcomes(&second), summary.total().computed), (expected, 1));
}
