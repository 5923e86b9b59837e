//! Model lists and generated data for test studies.

use graveyard::data::Frequency;
use graveyard::numerics::random::create_rng;
use rand::RngExt;

/// The twelve models of the default study, with settings small enough to fit many times in a test.
pub(crate) const TWELVE_MODELS: &str = r#"models = [
    "naive", "drift", "rolling_mean", "seasonal_naive", "autoreg", "arima", "ets", "elastic_net",
    { kind = "random_forest", trees = 20 }, { kind = "gbm", rounds = 20 },
    { kind = "lstm", epochs = 3 }, { kind = "nbeats", epochs = 3 },
]
"#;

/// Three baselines, and one combination for each value of `weights`.
pub(crate) const COMBINATION_MODELS: &str = r#"models = [
    { name = "equal", kind = "combination" }, "naive", "drift", "mean",
    { name = "middle", kind = "combination", weights = "median" },
    { name = "weighted", kind = "combination", of = ["naive", "mean"], weights = "inverse_error" },
]
"#;

/// Formats the month at `index` as `YYYY-MM`. Index 0 is January 2000.
pub(crate) fn format_month(index: usize) -> String {
    Frequency::Monthly.format_period(2000 * 12 + index as i32)
}

/// Formats `columns` as a wide CSV table that starts in January 2000. NaN becomes an empty cell.
pub(crate) fn format_monthly_csv(columns: &[(impl AsRef<str>, Vec<f64>)]) -> String {
    let names: Vec<_> = columns.iter().map(|(name, _)| name.as_ref()).collect();
    let mut text = format!("date,{}\n", names.join(","));
    for row in 0..columns.iter().map(|(_, values)| values.len()).max().unwrap() {
        text += &format_month(row);
        for (_, values) in columns {
            let value = values.get(row).filter(|value| !value.is_nan());
            text += &format!(",{}", value.map(f64::to_string).unwrap_or_default());
        }
        text += "\n";
    }
    text
}

/// Generates a positive AR(1) series with a season of 12. A larger `length` extends the same series.
pub(crate) fn generate_series(seed: u64, length: usize) -> Vec<f64> {
    let (mut rng, mut state) = (create_rng(seed, 0), 0.0);
    let draw_value = |index: usize| {
        state = 0.8 * state + rng.random_range(-1.0..1.0);
        ((50.0 + state + (index % 12) as f64 / 6.0) * 1e4).round() / 1e4
    };
    (0..length).map(draw_value).collect()
}
