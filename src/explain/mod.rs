//! The explanation stage: writes the tables in which models describe their fits.
//!
//! It refits from the run's stored study and data, and never changes the forecasts.

mod backtest_errors;
mod job;
mod selection;

use itertools::Itertools;
use rayon::prelude::*;
use serde::Serialize;

use backtest_errors::compare_backtest_errors;
use job::ExplanationJob;
pub(crate) use job::{ExplanationIndexRow, ExplanationLabel};
pub(crate) use selection::{ExplanationSelection, OmittedCounts};

use crate::Result;
use crate::backtest::{BacktestPlan, build_model};
use crate::models::{Catalogue, EXPLANATION_TABLES, Family};
use crate::store::derived::{DerivedFiles, Product, ProductState, StagingDirectory};
use crate::store::{Run, table};
use crate::study::ModelSpec;

#[derive(Serialize)]
struct LabelledExplanationRow<'a, R> {
    #[serde(flatten)]
    label: &'a ExplanationLabel,
    #[serde(flatten)]
    row: &'a R,
}

/// Explains the selected models, series and horizons of `run`, and replaces any earlier
/// explanation. `on_job_complete` is called after each one, with their total number.
///
/// # Errors
/// If no selected model has an explainer, `selection` has an unknown name, or the tables cannot be
/// written. A failed fit is not an error: its row gives the reason.
pub(crate) fn explain_run(
    run: &Run,
    catalogue: &Catalogue,
    selection: &ExplanationSelection,
    on_job_complete: impl Fn(usize) + Sync,
) -> Result<(Vec<ExplanationIndexRow>, OmittedCounts)> {
    let staging = StagingDirectory::create(run, Product::Explanation)?;
    let (study, dataset) = (&run.study, run.load_data()?);
    let plan = BacktestPlan::new(study, &dataset);
    // External models have no explainer, and their files may no longer exist.
    let build_internal_model = |spec: &ModelSpec| {
        (spec.family != Family::External).then(|| build_model(catalogue, study, spec)).transpose()
    };
    let models: Vec<_> =
        study.iter_forecasters().map(|(spec, _)| build_internal_model(spec)).try_collect()?;
    let (jobs, omitted_counts) =
        selection.list_jobs(&plan, |index| models.get(index)?.as_ref()?.explainer())?;
    let run_job = |job: &ExplanationJob<'_>| {
        let result = job.compute_rows(&plan, run);
        on_job_complete(jobs.len());
        result
    };
    let results: Vec<_> = jobs.par_iter().with_max_len(1).map(run_job).collect::<Result<_>>()?;
    let comparisons = compare_backtest_errors(run, &jobs)?;
    let get_table_path = |name: &str| staging.path().join(format!("tables/{name}.csv"));
    for name in EXPLANATION_TABLES {
        let rows = jobs.iter().zip(&results).flat_map(|(job, (_, explanation))| {
            let rows = explanation.rows.iter().filter(|(table, _)| table == name);
            rows.map(|(_, row)| LabelledExplanationRow { label: &job.label, row })
        });
        table::write_table(&get_table_path(name), rows)?;
    }
    let rows = jobs.iter().zip(&comparisons).flat_map(|(job, rows)| {
        rows.iter().map(|row| LabelledExplanationRow { label: &job.label, row })
    });
    table::write_table(&get_table_path("explained_backtest"), rows)?;
    let index_rows = results.into_iter().map(|(index_row, _)| index_row).collect_vec();
    table::write_table(&get_table_path("explained"), &index_rows)?;
    staging.commit()?;
    Ok((index_rows, omitted_counts))
}

/// Whether the run's study requests an explanation, and the run has no current one.
pub(crate) fn is_explanation_missing(run: &Run) -> Result<bool> {
    Ok(run.study.explain.is_some()
        && DerivedFiles::read(run)?.check_product(Product::Explanation)? != ProductState::Current)
}
