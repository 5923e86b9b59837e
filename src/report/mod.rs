//! The report: one self-contained page, and each of its figures as an SVG file.
//!
//! A section is a template in `sections/` and a line in `SECTIONS`. Templates only select and
//! phrase values: totals, shares, thresholds and conclusions belong in `statistics/`. A template
//! may use:
//!
//! - `tables`, `leaderboard` and `failures`: the typed tables of the analysis;
//! - `supplements`, the tables that `explain` and `compare` stored;
//! - `statistics`, the values derived from both;
//! - the filters `where(column=value)` and `joined(rows, column)`;
//! - the formats of `format.rs` as filters;
//! - the charts of `chart/`: `bars`, `heatmap`, and `plot` of `line`, `band`, `points` and `rule`;
//! - the macros and variables at the top of `page/page.html`, such as `section`, `figure` and
//!   `tabulate`.

mod chart;
pub(crate) mod format;
mod redact;
mod rows;
mod statistics;
mod supplements;
mod viewer;

use std::path::Path;
use std::sync::{Arc, Mutex};

use itertools::Itertools;
use minijinja::value::Rest;
use minijinja::{Environment, UndefinedBehavior, Value, context};

use self::rows::convert_to_value;
use self::statistics::ReportStatistics;
use self::supplements::SupplementTables;
use crate::analysis::AnalysisTables;
use crate::error::OnFile;
use crate::store::derived::REPORT_FILE;
use crate::store::{ForecastReader, Run};
use crate::study::Study;
use crate::text::replace_control_characters;
use crate::{Error, Result};

macro_rules! template {
    ($path:literal) => {
        ($path, include_str!($path))
    };
}

/// The sections, in the order of the page.
const SECTIONS: &[(&str, &str)] = &[
    template!("sections/result.html"),
    template!("sections/forests.html"),
    template!("sections/changes.html"),
    template!("sections/networks.html"),
    template!("sections/graveyard.html"),
    template!("sections/explanation.html"),
    template!("sections/cost.html"),
    template!("sections/pooled.html"),
    template!("sections/meta_model.html"),
    template!("sections/survivors.html"),
    template!("sections/intervals.html"),
    template!("sections/stability.html"),
    template!("sections/regimes.html"),
];
/// The layout around the sections.
const PAGE_TEMPLATES: &[(&str, &str)] = &[
    template!("page/page.html"),
    template!("page/headline.html"),
    template!("page/method.html"),
    template!("page/style.css"),
    template!("page/viewer.js"),
    template!("page/forecast_menu.js"),
];

/// The names and SVG text of the figures that the page has rendered.
type RenderedFigures = Arc<Mutex<Vec<(String, String)>>>;

/// Writes the report and its figures into `output_directory`. `tables` is the analysis of `run`.
///
/// # Errors
/// If `forecasts` or a stored table cannot be read, or a file cannot be written.
pub(crate) fn write_report(
    run: &Run,
    forecasts: &ForecastReader,
    tables: &AnalysisTables<'_>,
    output_directory: &Path,
) -> Result<()> {
    let supplements = SupplementTables::read(run)?;
    let sampled_ids = tables.scores.series.iter().map(|row| row.series).collect();
    let viewer = viewer::build_viewer_json(&run.study, forecasts, &sampled_ids)?;
    let figures = RenderedFigures::default();
    let page = render_page(run, tables, &supplements, viewer, figures.clone())
        .map_err(|error| Error::failed(format!("cannot render the report: {error}")))?;
    save_figures(&output_directory.join("figures"), &figures.lock().map_err(Error::failed)?)?;
    let path = output_directory.join(REPORT_FILE);
    std::fs::write(&path, &*replace_control_characters(&page)).on_file("write", &path)
}

fn render_page(
    run: &Run,
    tables: &AnalysisTables<'_>,
    supplements: &SupplementTables,
    viewer: String,
    figures: RenderedFigures,
) -> Result<String, minijinja::Error> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::SemiStrict);
    for (name, source) in PAGE_TEMPLATES.iter().chain(SECTIONS) {
        environment.add_template(name, source)?;
    }
    rows::register_filters(&mut environment);
    format::register_filters(&mut environment);
    chart::register_functions(&mut environment, run.study.frequency);
    environment.add_function(
        "render_figure",
        move |name: String, has_separate_legends: bool, charts: Rest<Value>| {
            let [wide, narrow] = chart::render_figure(&name, &charts, has_separate_legends)?;
            let html =
                format!(r#"<div class="wide">{wide}</div><div class="narrow">{narrow}</div>"#);
            figures.lock().map_err(rows::create_template_error)?.push((name, wide));
            Ok::<_, minijinja::Error>(Value::from_safe_string(html))
        },
    );
    let study = &run.study;

    environment.get_template("page/page.html")?.render(context! {
        study => convert_to_value(redact::make_public_study(study))?,
        tables => convert_to_value(tables)?,
        leaderboard => convert_to_value(&tables.leaderboard.standings)?,

        failures => convert_to_value(redact::redact_failures(study, &tables.failures))?,
        supplements => convert_to_value(supplements)?,
        statistics => convert_to_value(ReportStatistics::new(study, tables, supplements))?,
        publication_lags => list_publication_lags(study),
        excluded_periods => (!study.gaps.excluded.is_empty()).then(|| study.describe_excluded()),
        frequency => study.frequency.to_string(),
        unit => study.frequency.get_unit_name(),
        version => env!("CARGO_PKG_VERSION"),
        run_version => &run.version,
        sections => SECTIONS.iter().map(|(name, _)| *name).collect::<Value>(),
        viewer => Value::from_safe_string(viewer),
    })
}

/// Lists each publication lag with the targets and predictors that have it. A lag of zero is listed
/// only for a column that is also used with a longer lag.
fn list_publication_lags(study: &Study) -> Value {
    let targets =
        study.series.iter().map(|it| (it.publication_lag, it.get_variable_name(), &it.column));
    let predictors = study.models.iter().flat_map(|model| model.predictors());
    let variables = targets.chain(predictors.map(|it| (it.publication_lag, &*it.name, &it.column)));
    let variables = variables.collect_vec();
    let lagged_columns: foldhash::HashSet<_> =
        variables.iter().filter(|(lag, ..)| *lag > 0).map(|&(.., column)| column).collect();
    let lagged = variables.into_iter().filter(|(.., column)| lagged_columns.contains(column));
    let lagged = lagged.map(|(lag, name, _)| (lag, name)).unique();
    let by_lag = lagged.into_group_map().into_iter().sorted().rev();
    by_lag.map(|(lag, names)| context! { lag, names => Value::from_iter(names) }).collect()
}

fn save_figures(directory: &Path, figures: &[(String, String)]) -> Result<()> {
    std::fs::create_dir_all(directory).on_file("create", directory)?;
    figures.iter().try_for_each(|(name, svg)| {
        let path = directory.join(format!("{name}.svg"));
        std::fs::write(&path, svg).on_file("write", &path)
    })
}
