//! Golden tests of fingerprints, keys and seeds. A failure means that users' stored fits would no
//! longer be reused.
//!
//! `tests/fixtures/keys.csv` was extracted from checkpoints. Add lines for a new model kind or
//! data path, and change existing lines only together with a model's `VERSION`.

use std::fmt::Write;
use std::fs;
use std::path::Path;

use itertools::Itertools;

use super::keys::KeyedInputs;
use super::plan::BacktestPlan;
use super::pool::IdVariant;
use crate::data::{Frequency, Period};
use crate::models::Catalogue;
use crate::study::{Overrides, Source};

const PERIOD_COUNT: Period = 72;
const COMMON_SETTINGS: &str = "horizons = [1, 3]\norigins.last = 2\n";
/// The settings under which a history with a gap, and a model with a distribution, have the keys of
/// format 1.
const FORMAT_1_KEYS: &str = "distribution = 'none'\ndata.missing = 'interpolate'\n";

/// The name, data path and settings of each study.
const STUDIES: [(&str, &str, &str); 24] = [
    ("annual", "annual.csv", "series = ['y']\nmodels = ['autoreg']"),
    ("quarterly", "quarterly.csv", "series = ['y']\nmodels = ['autoreg']"),
    ("weekly", "weekly.csv", "series = ['y']\nmodels = ['autoreg']"),
    ("daily", "daily.csv", "series = ['y']\nmodels = ['autoreg']"),
    ("business-daily", "business-daily.csv", "series = ['y']\nmodels = ['autoreg']"),
    ("change", "monthly.csv", "series = ['y']\nmodels = ['zero']\ntarget = 'change'"),
    ("average", "monthly.csv", "series = ['y']\nmodels = ['naive']\ntarget = 'average'"),
    (
        "factors",
        "monthly.csv",
        "series = ['y']\nbenchmark = 'ols'\nmodels = [{ kind = 'ols', factors = 1, keep_predictors = true }, \
         { kind = 'factor_ar', robust_factors = false }]",
    ),
    ("seeds", "monthly.csv", "series = ['y']\nseed = 7\nmodels = [{ kind = 'mean', seeds = 2 }]"),
    (
        "predictors",
        "monthly.csv",
        "series = ['y']\nmodels = ['ols']\n\
         predictors = [{ id = 'x', lags = 2, transform = 'diff' }, { id = 'z', known = [1] }]",
    ),
    (
        "lagged",
        "monthly.csv",
        "series = [{ id = 'y', publication_lag = 2 }]\nmodels = ['ols']\npredictors = [\
         { id = 'x', publication_lag = 1 }, { id = 'z', publication_lag = 1, known = true }]",
    ),
    (
        "rolling",
        "monthly.csv",
        "series = ['y']\nmodels = ['ols']\npredictors = ['x']\norigins.window = 40\n\
         origins.refit = 2",
    ),
    ("recursive", "monthly.csv", "series = ['y']\nmodels = ['autoreg']\nstrategy = 'recursive'"),
    ("anchor-last", "monthly.csv", "series = ['y', 'z']\nmodels = ['gbm']\nanchor = 'last'"),
    ("anchor-auto", "monthly.csv", "series = ['y', 'z']\nmodels = ['gbm']\nanchor = 'auto'"),
    (
        "fit-transform",
        "monthly.csv",
        "series = ['z']\nbenchmark = 'zero'\nmodels = [{ kind = 'zero', fit_transform = 'diff' }]",
    ),
    ("panel", "panel.csv", "series = ['y']\ndata.entity = 'country'\nmodels = ['naive']"),
    (
        "pooled",
        "panel.csv",
        "series = ['y']\ndata.entity = 'country'\nmodels = ['autoreg']\npooled = true\n\
         origins.refit = 'every'",
    ),
    (
        "tuned",
        "monthly.csv",
        "series = ['y']\nmodels = [{ kind = 'rolling_mean', tune = { window = [2, 3] } }]",
    ),
    ("pooled-wide", "monthly.csv", "series = ['y', 'x']\nmodels = ['gbm']\npooled = true"),
    (
        "vintages",
        "vintages",
        "series = ['y']\nmodels = ['ols']\npredictors = ['x']\ndata.actuals = 'first'",
    ),
    (
        "program",
        "monthly.csv",
        "series = ['y']\nmodels = [{ kind = 'external', command = ['sh', 'program.sh'] }]",
    ),
    (
        "imported",
        "monthly.csv",
        "series = ['y']\nmodels = [{ kind = 'imported', path = 'forecasts.csv' }]",
    ),
    ("kinds", "monthly.csv", "series = ['y']\nanchor = 'none'\nmodels = KINDS"),
];

/// Formats the CSV rows of the first `period_count` periods. `y` trends and has a gap, and `z` is
/// stationary. All values are integers, so no key depends on floating-point rounding.
fn format_rows(frequency: Frequency, period_count: Period, prefix: &str, shift: Period) -> String {
    let first_period = frequency.get_period(jiff::civil::date(1950, 1, 7));
    let mut rows = (0..period_count).map(|index| {
        let date = frequency.get_start_date(first_period + index);
        let y = (index != 30).then(|| (3 * index + index * index % 7 + shift).to_string());
        let (x, z) = (index * index % 13 + shift, index * index * index % 17);
        format!("{prefix}{date},{},{x},{z}\n", y.unwrap_or_default())
    });
    rows.join("")
}

fn write_inputs(directory: &Path) {
    use Frequency::*;
    let write_file = |name: &str, text: &str| fs::write(directory.join(name), text).unwrap();
    for frequency in [Annual, Quarterly, Monthly, Weekly(5), Daily, BusinessDaily] {
        let rows = format_rows(frequency, PERIOD_COUNT, "", 0);
        write_file(&format!("{frequency}.csv"), &format!("date,y,x,z\n{rows}"));
    }
    let members = [("B,", 0), ("A,", 5)]
        .map(|(prefix, shift)| format_rows(Monthly, PERIOD_COUNT, prefix, shift));
    write_file("panel.csv", &format!("country,date,y,x,z\n{}", members.concat()));
    fs::create_dir(directory.join("vintages")).unwrap();
    for period_count in PERIOD_COUNT - 6..=PERIOD_COUNT {
        let release = Monthly.format_period(1950 * 12 + period_count + 1);
        let rows = format_rows(Monthly, period_count, "", period_count % 2);
        write_file(&format!("vintages/{release}.csv"), &format!("date,y,x,z\n{rows}"));
    }
    write_file("program.sh", "exit 1\n");
    write_file("forecasts.csv", "series,origin,target,forecast\ny,1955-09,1955-10,200\n");
}

/// Lists one line for each checkpoint record of the study in `path`.
fn list_records(path: &Path, catalogue: &Catalogue) -> Vec<String> {
    let source = Source::find(path.to_str().unwrap()).unwrap();
    let (study, dataset) = source.load(&Overrides::default(), catalogue).unwrap();
    let plan = BacktestPlan::new(&study, &dataset);
    let inputs = KeyedInputs::load(&plan, 0..study.series.len(), IdVariant::Current).unwrap();
    let mut lines = Vec::new();
    for task in &plan.tasks {
        for case in inputs.list_cases(task) {
            let mut line = format!("{},{}", study.name, task.spec.name);
            let (series, origin) =
                (&study.series[case.member_index].id, study.frequency.get_start_date(case.origin));
            let (horizon, fingerprint) = (task.horizons[0], &task.forecaster.fingerprint);
            write!(line, ",{series},{origin},{horizon},{fingerprint}").unwrap();
            write!(line, ",{:032x},{}", case.key, case.fit.seed).unwrap();
            lines.push(line);
        }
    }
    lines
}

#[test]
fn fingerprints_keys_and_seeds_match_stored_checkpoints() {
    let (directory, catalogue) = (tempfile::tempdir().unwrap(), Catalogue::default());
    write_inputs(directory.path());
    // These two have no defaults for their required settings, and have studies of their own.
    let kinds = catalogue.list_names().filter(|kind| !["external", "imported"].contains(kind));
    let kinds = format!("{:?}", kinds.collect_vec());
    let studies = STUDIES.map(|(name, data_path, settings)| {
        let settings = settings.replace("KINDS", &kinds);
        (name, format!("{COMMON_SETTINGS}{FORMAT_1_KEYS}data.path = '{data_path}'\n{settings}"))
    });
    let split_study = "horizons = [1]\ndata.path = 'monthly.csv'\nseries = ['y']\nanchor = 'none'\n\
                       models = ['lstm']\norigins.split = [80, 17, 3]";
    // These keys contain the statuses of the values and, if recursive, the known future.
    let gap_study = "data.path = 'monthly.csv'\nseries = ['y']\npredictors = [{ id = 'z', known = true }]\n\
                     benchmark = 'ols'\nmodels = [{ name = 'recursive', kind = 'ols', strategy = 'recursive' }]";
    let other_studies = [
        ("split", format!("{FORMAT_1_KEYS}{split_study}")),
        ("gap", format!("{COMMON_SETTINGS}{gap_study}")),
    ];
    let mut actual = Vec::new();
    for (name, text) in studies.into_iter().chain(other_studies) {
        let path = directory.path().join(format!("{name}.toml"));
        fs::write(&path, text).unwrap();
        actual.extend(list_records(&path, &catalogue));
    }
    let fixture_path = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/keys.csv");
    let fixture = fs::read_to_string(fixture_path).unwrap();
    let expected = fixture.lines().skip(1).map(String::from).collect_vec();
    let format_difference = |lines: &[String], others: &[String]| {
        lines.iter().filter(|line| !others.contains(line)).join("\n")
    };
    let (missing, unexpected) =
        (format_difference(&expected, &actual), format_difference(&actual, &expected));
    assert!(
        missing.is_empty() && unexpected.is_empty(),
        "lines only in keys.csv:\n{missing}\n\nlines not in keys.csv:\n{unexpected}"
    );
}
