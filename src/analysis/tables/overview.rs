//! `overview.csv` and `rebased.csv`: the scope of the analysis, and its unit of inference.

use itertools::{Itertools, iproduct};
use serde::Serialize;

use crate::Result;
use crate::analysis::inference::clusters::MIN_CLUSTER_COUNT;
use crate::analysis::metric::MetricId;
use crate::analysis::scoring::aggregates::ScoreAggregates;
use crate::data::{Dataset, Frequency};
use crate::study::Study;

#[derive(Serialize)]
pub(crate) struct OverviewRow {
    metric: MetricId,
    series_planned: usize,
    series_scored: usize,
    series_sampled: usize,
    pub(crate) origins: usize,
    first_target: Option<String>,
    last_target: Option<String>,
    resampled_by: Option<&'static str>,
    resampled_groups: Option<usize>,
    resampled_block: Option<usize>,
    degrees_of_freedom: Option<f64>,
}

pub(crate) fn build_row(aggregates: &ScoreAggregates<'_>) -> OverviewRow {
    let ScoreAggregates { design, series, panel, overall_sample, .. } = aggregates;
    let format_period = |period: &_| design.study.frequency.format_period(*period);
    let origin_counts = iproduct!(series, 0..design.study.horizons.len())
        .map(|(series, index)| series.get_sums(design.benchmark_index, index).count as usize);
    let cluster_unit = if aggregates.clusters.is_by_category { "category" } else { "series" };
    let cluster_count = Some(panel.clusters.len()).filter(|&count| count >= MIN_CLUSTER_COUNT);
    let overlap = design.count_overlapping_origins(overall_sample.get_span());
    OverviewRow {
        metric: design.metric,
        series_planned: design.study.series.len(),
        series_scored: series.len(),
        series_sampled: aggregates.sampled_indices.len(),
        origins: origin_counts.max().unwrap_or(0),
        first_target: aggregates.target_periods.iter().min().map(format_period),
        last_target: aggregates.target_periods.iter().max().map(format_period),
        resampled_by: cluster_count.map(|_| cluster_unit),
        resampled_groups: cluster_count,
        resampled_block: aggregates.get_date_basis().map(|_| overlap),
        degrees_of_freedom: overall_sample.basis.as_ref().map(|basis| basis.degrees_of_freedom()),
    }
}

#[derive(Serialize)]
pub(crate) struct RebasedRow<'a> {
    series: &'a str,
    releases: String,
}

/// Lists the series whose level is not comparable across releases of the data.
pub(crate) fn build_rebased_rows<'a>(
    study: &'a Study,
    data: &Dataset,
) -> Result<Vec<RebasedRow<'a>>> {
    let rows = study.find_rebased_series(data)?.into_iter().map(|(spec, months)| RebasedRow {
        series: &spec.id,
        releases: months.into_iter().map(|it| Frequency::Monthly.format_period(it)).join(", "),
    });
    Ok(rows.collect())
}
