//! A seeded property test: in a random study, replacing every value that is unpublished at an
//! origin changes no forecast from that origin.

use std::collections::BTreeSet;
use std::fmt::Write;

use graveyard::backtest::Backtest;
use graveyard::numerics::random::{Rng, create_rng};
use graveyard::study::{Overrides, Source};
use itertools::{Itertools, iproduct};
use rand::RngExt;
use rand::seq::{IndexedRandom, SliceRandom};

use crate::harness::{PredictionBits, TestDirectory, format_month, generate_series};

const STUDY_COUNT: u64 = 120;
const LENGTH: usize = 84;
const COLUMNS: [&str; 3] = ["a", "b", "c"];
/// The origin that is checked. Every step below divides its distance from the first origin.
const ORIGIN: usize = 72;
const FIRST_ORIGIN: usize = ORIGIN - 6;
const TRANSFORMS: [&str; 7] =
    ["level", "level", "diff", "log_diff", "yoy_pct", "log + seasonal_adjust", "hp_gap"];

/// A random study and the shape of its data.
struct Scenario {
    seed: u64,
    study: String,
    /// One empty name if the data is not a panel.
    members: Vec<&'static str>,
    has_vintages: bool,
    /// The true publication lag of each column.
    lags: [usize; 3],
    /// The member index, column index and period of each missing value.
    gaps: BTreeSet<(usize, usize, usize)>,
    /// The ids of the series that must not see their column before `lags` says.
    checked_ids: Vec<String>,
}

fn draw_choice<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    *choices.choose(rng).unwrap()
}

impl Scenario {
    fn draw(seed: u64) -> Self {
        let rng = &mut create_rng(seed, 0);
        let has_vintages = rng.random_bool(0.15);
        let is_panel = rng.random_bool(0.5);
        let members = if is_panel { vec!["US", "DE", "JP"] } else { vec![""] };
        let default_lag = if has_vintages { 0 } else { draw_choice(rng, &[0, 0, 1]) };
        let lags = COLUMNS.map(|_| draw_choice(rng, &[default_lag, 1, 2, 3]));
        let declare_lag = |column: usize| match lags[column] {
            lag if has_vintages || lag == default_lag => String::new(),
            lag => format!(", publication_lag = {lag}"),
        };
        let draw_transform =
            |rng: &mut Rng| format!(", transform = '{}'", draw_choice(rng, &TRANSFORMS));

        // The lags of `a` and `b` are declared by series, and that of `c` by a predictor.
        let (mut entries, mut ids, mut checked_ids) = (Vec::new(), Vec::new(), Vec::new());
        for (index, column) in COLUMNS[..2].iter().enumerate() {
            let id = draw_choice(rng, &[*column, &format!("{column}_renamed")]).to_owned();
            let source = format!("column = '{column}'{}", draw_transform(rng));
            // An adjacent entry on the same column with no publication lag must not share a pool.
            if rng.random_bool(0.3) {
                let early = if has_vintages { "" } else { ", publication_lag = 0" };
                entries.push(format!("{{ id = '{column}_early', {source}{early} }}"));
            }
            entries.push(format!("{{ id = '{id}', {source}{} }}", declare_lag(index)));
            ids.push(id);
        }
        for (member, id) in iproduct!(&members, &ids) {
            checked_ids.push(if is_panel { format!("{member}:{id}") } else { id.clone() });
        }
        let mut predictors = vec![format!(
            "{{ id = '{}', column = 'c', lags = {}{}{} }}",
            draw_choice(rng, &["c", "driver"]),
            draw_choice(rng, &[1, 2]),
            declare_lag(2),
            draw_transform(rng),
        )];
        let others = [
            "'*'".to_owned(),
            "'a'".to_owned(),
            format!("{{ id = 'copy', column = 'a'{} }}", draw_transform(rng)),
            format!("{{ id = 'other', column = 'b', targets = ['{}'] }}", ids[0]),
        ];
        predictors.extend(others.into_iter().filter(|_| rng.random_bool(0.5)));
        predictors.shuffle(rng);

        let target = draw_choice(rng, &["value", "value", "change", "average"]);
        let study = format!(
            "horizons = {}\ntarget = '{target}'\npooled = {}\nseries = [{}]\npredictors = [{}]\n\
             models = [{}]\ndata.publication_lag = {default_lag}\n\
             [origins]\nfrom = '{}'\nto = '{}'\nstep = {}\nwindow = {}\nrefit = {}\n",
            draw_choice(rng, &["[1]", "[1, 3]", "[2, 5]"]),
            is_panel && rng.random_bool(0.7),
            entries.join(", "),
            predictors.join(", "),
            draw_models(rng, target).join(", "),
            format_month(FIRST_ORIGIN),
            format_month(ORIGIN + 3),
            draw_choice(rng, &[1, 1, 2, 3]),
            draw_choice(rng, &["'expanding'", "'expanding'", "40"]),
            draw_choice(rng, &["'every'", "'every'", "'once'", "4"]),
        );
        let gap_share = draw_choice(rng, &[0.0, 0.02, 0.1]);
        let cells = iproduct!(0..members.len(), 0..COLUMNS.len(), 0..LENGTH);
        let is_near_origin = |period: usize| period.abs_diff(ORIGIN) <= 4;
        let gaps = cells
            .filter(|cell| {
                rng.random_bool(gap_share * if is_near_origin(cell.2) { 3.0 } else { 0.3 })
            })
            .collect();
        Self { seed, study, members, has_vintages, lags, gaps, checked_ids }
    }

    /// The table of the first `length` periods. `replace` maps a column index, period and value.
    fn make_table(&self, length: usize, replace: impl Fn(usize, usize, f64) -> f64) -> String {
        let mut table =
            format!("{}date,a,b,c\n", if self.members[0].is_empty() { "" } else { "country," });
        for (index, member) in self.members.iter().enumerate() {
            let columns =
                [0, 1, 2].map(|it| generate_series(self.seed * 9 + 3 * index as u64 + it, LENGTH));
            let prefix = if member.is_empty() { String::new() } else { format!("{member},") };
            for period in 0..length {
                let cells = columns.iter().enumerate().map(|(column, values)| {
                    // The trend makes an automatic anchor choose differences for `a`.
                    let trend = if column == 0 { 0.3 * period as f64 } else { 0.0 };
                    let is_gap = self.gaps.contains(&(index, column, period));
                    let value = if is_gap { f64::NAN } else { values[period] + trend };
                    let value = replace(column, period, value);
                    if value.is_nan() { String::new() } else { value.to_string() }
                });
                writeln!(table, "{prefix}{},{}", format_month(period), cells.format(",")).unwrap();
            }
        }
        table
    }

    /// Runs the study in `directory`, with or without its unpublished values replaced.
    fn run_backtest(&self, directory: &TestDirectory, is_replaced: bool) -> PredictionBits {
        let name = if is_replaced { "replaced" } else { "original" };
        // Replacement also fills gaps, since whether a value will exist is unknown at the origin.
        let get_replacement = |period: usize| 500.0 + (period * period % 17) as f64;
        let data = format!("{name}-data{}", if self.has_vintages { "" } else { ".csv" });
        if self.has_vintages {
            for release in FIRST_ORIGIN + 1..=LENGTH {
                let table = self.make_table(release, |column, period, value| match () {
                    () if is_replaced && release > ORIGIN + 1 => get_replacement(period),
                    () if period + self.lags[column] >= release => f64::NAN,
                    () => value + 0.01 * (release % 3) as f64,
                });
                directory.write(&format!("{data}/{}.csv", format_month(release)), &table);
            }
        } else {
            let table = self.make_table(LENGTH, |column, period, value| {
                let is_unpublished = period + self.lags[column] > ORIGIN;
                if is_replaced && is_unpublished { get_replacement(period) } else { value }
            });
            directory.write(&data, &table);
        }
        // In-process, since starting the binary would take longer than the backtest.
        let backtest = Backtest { worker_count: Some(1), ..Backtest::default() };
        let flags = Overrides { data: Some(directory.path(&data)), ..Overrides::default() };
        let source = Source::find(directory.path("study.toml").to_str().unwrap()).unwrap();
        let (study, data) = source.load(&flags, &backtest.catalogue).expect(&self.study);
        backtest.run(study, &data, directory.path(name), |_| {}).expect(&self.study);
        directory.read_prediction_bits(name)
    }

    /// Forecasts of each checked series for the model of kind `imported`.
    fn make_imported_forecasts(&self) -> String {
        let cells = iproduct!(&self.checked_ids, FIRST_ORIGIN..=ORIGIN + 3, 1..=5);
        let rows = cells
            .map(|(id, origin, h)| format!("{id},{},{h},{}", format_month(origin), origin + h));
        format!("series,origin,horizon,forecast\n{}\n", rows.format("\n"))
    }
}

fn draw_models(rng: &mut Rng, target: &str) -> Vec<String> {
    let kinds = [
        "kind = 'drift'",
        "kind = 'seasonal_naive'",
        "kind = 'autoreg'",
        "kind = 'ols', lags = 1, predictors = ['*']",
        "kind = 'ols', lags = 2, predictors = [], strategy = 'recursive'",
        "kind = 'elastic_net', lags = 2, penalties = 3, factors = 1",
        "kind = 'factor_ar', lags = 1, factors = 1",
        "kind = 'random_forest', lags = 2, trees = 3",
        "kind = 'random_forest', lags = 2, trees = 3, predictors = [], strategy = 'recursive'",
        "kind = 'gbm', lags = 2, rounds = 3, min_leaf = 5",
        "kind = 'lstm', window = 4, hidden = 4, epochs = 1",
    ];
    let anchors = if target == "value" { &["none", "auto", "last"][..] } else { &["none", "auto"] };
    let sampled_kinds = kinds.sample(rng, 3).copied().collect_vec();
    let kinds = ["kind = 'ols', lags = 2"].into_iter().chain(sampled_kinds).enumerate();
    let mut models = kinds
        .map(|(index, kind)| {
            format!("{{ name = 'm{index}', {kind}, anchor = '{}' }}", draw_choice(rng, anchors))
        })
        .collect_vec();
    models.push("{ name = 'staff', kind = 'imported', path = 'staff.csv' }".into());
    models.push(format!(
        "{{ name = 'mix', kind = 'combination', of = ['m0', '{}'], weights = '{}' }}",
        draw_choice(rng, &["m1", "staff"]),
        draw_choice(rng, &["mean", "median", "inverse_error", "inverse_error"]),
    ));
    models
}

#[test]
fn replacing_unpublished_values_changes_no_forecast_of_a_random_study() {
    let (mut compared_count, mut predicted_count) = (0, 0);
    for seed in 0..STUDY_COUNT {
        let (scenario, directory) = (Scenario::draw(seed), TestDirectory::new());
        directory.write("study.toml", &scenario.study);
        directory.write("staff.csv", &scenario.make_imported_forecasts());
        let [original, replaced] = [false, true].map(|it| scenario.run_backtest(&directory, it));
        assert_ne!(original, replaced, "later origins must see the replacement (seed {seed})");
        for (cell @ (series, model, origin, horizon), prediction) in &original {
            if *origin > format_month(ORIGIN) || !scenario.checked_ids.contains(series) {
                continue;
            }
            assert_eq!(prediction, &replaced[cell], "{cell:?}, seed {seed}:\n{}", scenario.study);
            if let ("staff", Some(bits)) = (model.as_str(), prediction.0) {
                let origin = (0..).find(|&index| format_month(index) == *origin).unwrap();
                assert_eq!(f64::from_bits(bits), origin as f64 + f64::from(*horizon), "{cell:?}");
            }
            compared_count += 1;
            predicted_count += usize::from(prediction.0.is_some());
        }
    }
    assert!(10 * predicted_count > 8 * compared_count, "{predicted_count} of {compared_count}");
}
