//! A model from outside the crate gets wrappers and intervals without any code for them.

use graveyard::backtest::{Backtest, stored_forecasts};
use graveyard::data::{History, Lead};
use graveyard::forecast::{ForecastRequest, make_forecasts, select_models};
use graveyard::models::{
    Catalogue, Context, Family, Fit, FitError, Fitted, Model, Settings, Training,
};
use graveyard::numerics::random::create_rng;
use graveyard::study::{Overrides, Source};
use itertools::Itertools;
use rand::RngExt;
use serde::{Deserialize, Serialize};

use crate::harness::TestDirectory;

/// Forecasts the mean of its training values, so it cannot follow a trend by itself.
#[derive(Serialize, Deserialize)]
struct TrainingMean {}

struct FittedMean(f64);

impl Settings for TrainingMean {
    const EXTRAPOLATES: bool = false;

    fn defaults(_: &Context) -> Self {
        Self {}
    }
}

impl Model for TrainingMean {
    fn fit(&self, training: &Training<'_>) -> Fit<'_> {
        let values = training.values(1)?;
        Ok(Box::new(FittedMean(values.iter().sum::<f64>() / values.len() as f64)))
    }
}

impl Fitted for FittedMean {
    fn forecast(&self, _: &History<'_>, leads: &[Lead]) -> Result<Vec<f64>, FitError> {
        Ok(Lead::read_off(leads, &vec![self.0; Lead::reach(leads)]))
    }
}

#[test]
fn a_custom_model_is_anchored_and_gets_intervals() {
    let mut rng = create_rng(1, 0);
    let values = (0..120).map(|step| f64::from(step) + rng.random_range(-1.0..1.0)).collect_vec();
    let directory = TestDirectory::with_study("", &[("y", values)]);
    let study = r#"
        horizons = [3]
        origins = { last = 60, refit = 2 }
        models = [
            { kind = "drift" }, { name = "auto", kind = "custom" },
            { name = "last", kind = "custom", anchor = "last" },
            { name = "none", kind = "custom", anchor = "none" },
        ]
    "#;
    let catalogue = Catalogue::default().with::<TrainingMean>("custom", Family::Classical);
    let overrides = Overrides { data: Some(directory.path("data.csv")), ..Overrides::default() };
    let (study, data) = Source::from_toml("custom", study).load(&overrides, &catalogue).unwrap();
    let backtest = Backtest { catalogue, ..Backtest::default() };
    let (run, _) = backtest.run(study, &data, directory.path("run"), |_| {}).unwrap();

    // The mean of the differences, added to the last value, is the drift forecast.
    let rows =
        directory.read_forecasts("run").into_iter().into_group_map_by(|row| row.model.clone());
    for (model, detail, has_drift) in
        [("auto", "differenced", true), ("last", "", true), ("none", "", false)]
    {
        for (row, drift_row) in rows[model].iter().zip_eq(&rows["drift"]) {
            let error = row.prediction.unwrap() - drift_row.prediction.unwrap();
            assert_eq!((error.abs() < 1e-9, &*row.detail), (has_drift, detail), "{row:?}");
        }
    }

    let stored = stored_forecasts(&run).unwrap();
    let request = ForecastRequest { models: vec!["auto".into()], ..ForecastRequest::default() };
    let selection = select_models(&run, &stored, &request).unwrap();
    let forecasts =
        make_forecasts(&run, &stored, &request, &selection, &backtest).unwrap().forecasts;
    let [forecast] = &forecasts[..] else { panic!("expected one forecast; got {forecasts:?}") };
    let path = &forecast.future.scored;
    let last_index = path.points.len() - 1;
    assert!((path.points[last_index] - 122.0).abs() < 1.5, "{forecast:?}");
    assert_eq!(path.bounds.len(), 2);
    for [low, high] in &path.bounds {
        let bounds = [118.0, low[last_index], path.points[last_index], high[last_index], 126.0];
        assert!(bounds.is_sorted_by(|a, b| a < b), "{forecast:?}");
    }
}
