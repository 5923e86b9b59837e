//! ETS in anofox-forecast and the random forest in smartcore, with graveyard's settings.
//!
//! Reads lines of `series,origin,value,value,…` and prints the forecasts as CSV.

use std::error::Error;

use anofox_forecast::core::TimeSeries;
use anofox_forecast::models::Forecaster;
use anofox_forecast::models::exponential::AutoETS;
use chrono::{DateTime, Months};
use cpu_time::ProcessTime;
use smartcore::ensemble::random_forest_regressor::{
    RandomForestRegressor, RandomForestRegressorParameters,
};
use smartcore::linalg::basic::matrix::DenseMatrix;

const HORIZONS: [usize; 4] = [1, 3, 6, 12];
const LAGS: usize = 12;

type Forecasts = Result<Vec<f64>, Box<dyn Error>>;

fn forecast_ets(y: &[f64]) -> Forecasts {
    let months = (0..y.len() as u32).map(|month| DateTime::UNIX_EPOCH + Months::new(month));
    let mut model = AutoETS::with_period(12);
    model.fit(&TimeSeries::univariate(months.collect(), y.to_vec())?)?;
    let path = model.predict(12)?;
    Ok(HORIZONS.map(|h| path.primary()[h - 1]).into())
}

fn forecast_random_forest(y: &[f64]) -> Forecasts {
    let mean = y.iter().sum::<f64>() / y.len() as f64;
    let deviation = (y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / y.len() as f64).sqrt();
    let z: Vec<f64> = y.iter().map(|y| (y - mean) / deviation).collect();
    let rows: Vec<&[f64]> = z.windows(LAGS).collect();
    let latest = DenseMatrix::from_2d_array(&rows[rows.len() - 1..])?;
    let forecast = |h: usize| {
        let settings = RandomForestRegressorParameters::default();
        let settings = settings.with_n_trees(300).with_m(4).with_min_samples_leaf(5);
        let x = DenseMatrix::from_2d_array(&rows[..rows.len() - h])?;
        let forest = RandomForestRegressor::fit(&x, &z[LAGS - 1 + h..].to_vec(), settings)?;
        Ok(mean + deviation * forest.predict(&latest)?[0])
    };
    HORIZONS.into_iter().map(forecast).collect()
}

fn main() -> Result<(), Box<dyn Error>> {
    println!("series,model,origin,horizon,prediction,cpu_seconds");
    for line in std::io::stdin().lines() {
        let line = line?;
        let cells: Vec<&str> = line.split(',').collect();
        let y: Vec<f64> = cells[2..].iter().map(|cell| cell.parse()).collect::<Result<_, _>>()?;
        for (name, model) in
            [("ets", forecast_ets as fn(&[f64]) -> _), ("random_forest", forecast_random_forest)]
        {
            let start = ProcessTime::now();
            let forecasts = model(&y)?;
            let seconds = start.elapsed().as_secs_f64() / HORIZONS.len() as f64;
            for (horizon, forecast) in HORIZONS.iter().zip(forecasts) {
                println!("{},{name},{},{horizon},{forecast},{seconds}", cells[0], cells[1]);
            }
        }
    }
    Ok(())
}
