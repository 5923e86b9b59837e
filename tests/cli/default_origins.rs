//! The default origins and horizons follow the length and frequency of the data.

use std::ops::Range;

use graveyard::backtest::TargetSeries;
use graveyard::data::{ColumnIndex, Frequency, Period};
use graveyard::models::Catalogue;
use graveyard::study::{Overrides, Source, Study};
use itertools::Itertools;

use crate::harness::{TestDirectory, format_monthly_csv, generate_series};

const FREQUENCIES: [Frequency; 6] = [
    Frequency::Annual,
    Frequency::Quarterly,
    Frequency::Monthly,
    Frequency::Weekly(0),
    Frequency::Daily,
    Frequency::BusinessDaily,
];

/// Resolves `settings` on one series for each of `spans`, and returns each one's origins. Spans and
/// origins count periods from the start of 1980.
fn resolve_origins(
    frequency: Frequency,
    spans: &[Range<Period>],
    settings: &str,
) -> (Study, Vec<Vec<Period>>) {
    let (directory, start) =
        (TestDirectory::new(), frequency.get_period(jiff::civil::date(1980, 1, 1)));
    let rows = spans.iter().enumerate().flat_map(|(id, span)| {
        span.clone().map(move |index| {
            format!("s{id},{},{}\n", frequency.get_start_date(start + index), index % 9)
        })
    });
    directory.write("data.csv", &format!("unique_id,ds,y\n{}", rows.collect::<String>()));
    let overrides = Overrides { data: Some(directory.path("data.csv")), ..Overrides::default() };
    let source = Source::from_toml("study", &format!("models = []\n{settings}"));
    let (study, data) = source.load(&overrides, &Catalogue::default()).unwrap();
    assert_eq!(study.frequency, frequency);
    let columns = ColumnIndex::new(&data);
    let get_origins = |spec| {
        let origins = TargetSeries::new(&study, spec, &columns).unwrap().origins;
        origins.iter().map(|origin| origin - start).collect()
    };
    let origins = study.series.iter().map(get_origins).collect();
    (study, origins)
}

fn resolve_single_series(
    frequency: Frequency,
    length: Period,
    settings: &str,
) -> (Study, Vec<Period>) {
    let (study, mut origins) =
        resolve_origins(frequency, std::slice::from_ref(&(0..length)), settings);
    (study, origins.remove(0))
}

#[test]
fn default_origins_start_after_half_of_the_series_and_span_four_horizons_and_a_year() {
    let lengths = [20, 21, 36, 57, 96, 141, 142, 260, 441, 800, 1500];
    for (frequency, length) in FREQUENCIES.into_iter().cartesian_product(lengths) {
        let (study, origins) = resolve_single_series(frequency, length, "");
        let (horizon, step) = (study.get_longest_horizon() as Period, study.origins.step as Period);
        let (first, last, count) = (origins[0], origins[origins.len() - 1], origins.len());
        let case = format!("{frequency}, {length} values: {origins:?}");
        assert!(2 * (first + 1) >= length && last + horizon < length, "{case}");
        assert!(origins.windows(2).all(|pair| pair[1] - pair[0] == step), "{case}");
        let available = length / 2 - horizon + 1;
        let required = (4 * horizon).max(frequency.get_periods_per_year() as Period);
        assert!(last - first >= required.min(available - 2 * step + 1), "{case}");
        assert!((available.clamp(4, 12) as usize..=49).contains(&count), "{case}");
        assert!(length < 1500 || count == 24, "{case}");
        let phases = origins.iter().map(|origin| origin % study.season as Period);
        assert!(phases.take(study.season).all_unique(), "{case}");
    }
}

#[test]
fn appended_data_only_adds_origins_at_the_end_even_when_the_step_grows() {
    for (frequency, lengths) in [(Frequency::Monthly, 130..160), (Frequency::Daily, 230..260)] {
        let resolved =
            lengths.map(|length| resolve_single_series(frequency, length, "")).collect_vec();
        assert!(resolved[0].0.origins.step < resolved[29].0.origins.step);
        let mut seen = resolved[0].1.clone();
        for (_, origins) in &resolved[1..] {
            let latest = *seen.iter().max().unwrap();
            assert!(origins.iter().filter(|origin| !seen.contains(origin)).count() <= 1);
            assert!(origins.iter().all(|origin| seen.contains(origin) || *origin > latest));
            seen.extend(origins);
        }
    }
}

#[test]
fn appended_months_reuse_the_stored_fits() {
    let directory =
        TestDirectory::with_study("models = ['autoreg']", &[("y", generate_series(1, 300))]);
    assert_eq!(directory.run_backtest("run", "").computed, 2 * 24 * 4);
    directory.write("data.csv", &format_monthly_csv(&[("y", generate_series(1, 305))]));
    assert_eq!(directory.run_backtest("run", "").computed, 2 * 4);
}

#[test]
fn appended_months_recompute_only_the_forecasts_before_the_first_calendar_refit() {
    let directory = TestDirectory::with_study(
        "models = []\norigins.refit = 3",
        &[("y", generate_series(1, 300))],
    );
    assert_eq!(directory.run_backtest("run", "").computed, 24 * 4);
    // Each step drops the first origin and adds one. 0, 1 or 2 origins precede the first refit.
    let origin_counts = [305, 310, 315].map(|length| {
        directory.write("data.csv", &format_monthly_csv(&[("y", generate_series(1, length))]));
        directory.run_backtest("run", "").computed / 4
    });
    assert_eq!(origin_counts.into_iter().sorted().collect_vec(), [1, 2, 3]);
}

#[test]
fn series_share_one_origin_grid_and_a_short_series_drops_no_horizon() {
    let (study, origins) = resolve_origins(Frequency::Monthly, &[0..400, 3..387, 383..400], "");
    assert_eq!((study.horizons, study.origins.step), (vec![1, 3, 6, 12], 5));
    assert!(origins.iter().flatten().map(|origin| origin % 5).all_equal());
    assert_eq!((origins[0].len(), origins[1].len()), (24, 24));
    assert!(origins[2].iter().all(|origin| (391..399).contains(origin)) && !origins[2].is_empty());
}

#[test]
fn partial_origin_settings_keep_the_rest_of_the_default() {
    let resolve = |length, settings| resolve_single_series(Frequency::Monthly, length, settings).1;
    assert_eq!(resolve(400, "origins = { window = 60, refit = 3 }"), resolve(400, ""));
    assert_eq!(resolve(100, "origins.step = 12"), [59, 71, 83]);
    assert_eq!(resolve(101, "origins.step = 12"), [59, 71, 83]);
    let until_2004 = resolve(400, "origins.to = '2004-02'");
    assert_eq!(until_2004, (174..=289).step_by(5).collect_vec());
    assert_eq!(resolve(36, "data.publication_lag = 2"), (19..24).collect_vec());
    assert_eq!(resolve(400, "origins.last = 3"), [385, 386, 387]);
}

#[test]
fn daily_horizons_are_whole_weeks() {
    for (frequency, length, longest) in [
        (Frequency::Daily, 400, 28),
        (Frequency::Daily, 45, 14),
        (Frequency::BusinessDaily, 400, 20),
        (Frequency::BusinessDaily, 30, 10),
    ] {
        assert_eq!(
            resolve_single_series(frequency, length, "").0.horizons,
            (1..=longest).collect_vec()
        );
    }
}

#[test]
fn explicit_horizons_are_dropped_only_if_no_default_origin_can_score_them() {
    let resolve = |settings| resolve_single_series(Frequency::Monthly, 24, settings).0;
    assert_eq!(resolve("").dropped_horizons, [12]);
    assert_eq!(resolve("horizons = [1, 12, 13]").dropped_horizons, [13]);
    assert_eq!(resolve("horizons = [1, 13]\norigins.last = 2").horizons, [1, 13]);
    let directory = TestDirectory::with_study("", &[("y", generate_series(1, 24))]);
    let output = directory.run("backtest data.csv --horizons 13");
    output.assert_error(2, "horizon 13 cannot be scored");
}

#[test]
fn horizons_accept_ranges_in_the_file_and_the_flag() {
    let resolve = |settings| resolve_single_series(Frequency::Monthly, 200, settings).0.horizons;
    assert_eq!(resolve("horizons = '2..4'"), [2, 3, 4]);
    assert_eq!(resolve("horizons = [12, '1..3', 2, '6']"), [1, 2, 3, 6, 12]);
    let directory = TestDirectory::with_study("", &[("y", generate_series(1, 200))]);
    let output = directory.run_successfully("backtest data.csv --horizons 1..7,14 --dry-run");
    assert!(output.stderr.contains("horizons 1..7, 14;"), "{output:?}");
    for (flag, expected) in [
        ("5..2", "ends before it starts"),
        ("0..3", "horizon 0 is a nowcast"),
        ("1..99999999999", "to 10000"),
        ("1..", "a range such as 1..28"),
        ("1.5", "a non-negative integer"),
    ] {
        let output = directory.run(&format!("backtest data.csv --horizons {flag}"));
        output.assert_error(2, expected);
    }
}

#[test]
fn three_years_of_monthly_data_score_seasonal_models_and_give_a_seasonal_forecast() {
    let directory = TestDirectory::new();
    directory.write("data.csv", include_str!("../fixtures/short-series/three-years-monthly.csv"));
    directory.run_successfully("backtest data.csv --out run");
    let forecasts = directory.read_forecasts("run");
    for model in ["seasonal_naive", "arima", "ets"] {
        assert!(
            forecasts.iter().filter(|row| row.model == model).all(|row| row.scaled_error.is_some())
        );
    }
    directory.run_successfully("forecast run --out next.csv");
    let mut reader = csv::Reader::from_path(directory.path("next.csv")).unwrap();
    let index = reader.headers().unwrap().iter().position(|name| name == "prediction").unwrap();
    let mut rows = reader.records().flatten();
    let march = rows.find(|row| row.iter().any(|cell| cell.starts_with("2018-03"))).unwrap();
    assert!((110.0..=140.0).contains(&march[index].parse::<f64>().unwrap()), "{march:?}");
}

#[test]
fn thirteen_months_score_the_short_horizons_and_name_the_dropped_ones() {
    let directory = TestDirectory::new();
    directory.write("data.csv", include_str!("../fixtures/short-series/thirteen-months.csv"));
    let output = directory.run_successfully("backtest data.csv --out run");
    assert!(output.stderr.contains("Dropped horizons: 6, 12."), "{output:?}");
    let forecasts = directory.read_forecasts("run");
    let scored = forecasts.iter().filter(|row| row.model == "naive" && row.scaled_error.is_some());
    assert_eq!(scored.map(|row| row.horizon).collect_vec(), [1, 3].repeat(4));
    assert!(directory.read("run/study.json").contains("dropped_horizons"));
    directory.run_successfully("analyse run");
}
