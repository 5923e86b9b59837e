//! The terminal tables of `graveyard forecast`.

use itertools::{Itertools, chain};

use super::terminal::{format_count, format_table, sanitise_line};
use crate::data::Target;
use crate::forecast::{AssessedForecast, ForecastRequest, ForecastSet};
use crate::report::format::{create_aligned_format, format_percent, format_signed_percent};
use crate::store::ForecastPath;
use crate::study::{Loss, Study};

/// The approximate number of lines of all tables, unless the series are named.
const MAX_LINE_COUNT: usize = 96;
/// The lines of a table besides its rows.
const TABLE_OVERHEAD: usize = 3;
/// Of more steps than this, a table shows the first half as many and a sample of the rest, unless
/// the horizons are named.
const MAX_STEP_COUNT: usize = 36;
/// The number of characters of a forecast's detail in its heading.
const MAX_DETAIL_LENGTH: usize = 120;

/// Formats the forecasts of one call.
pub(super) struct ForecastTables<'a> {
    pub(super) study: &'a Study,
    pub(super) request: &'a ForecastRequest,
    pub(super) set: &'a ForecastSet,
    pub(super) benchmark: &'a str,
    pub(super) loss: Loss,
}

impl ForecastTables<'_> {
    /// Formats the tables of the first series, and their footnotes.
    pub(super) fn format_all(&self) -> String {
        let (mut lines, mut line_count, mut shown_count) = (Vec::new(), 0, 0);
        let mut has_omitted_steps = false;
        let by_series =
            self.set.forecasts.chunk_by(|a, b| a.future.series_index == b.future.series_index);
        for forecasts in by_series.clone() {
            let step_indices = self.list_shown_steps(&forecasts[0]);
            line_count += forecasts.len() * (step_indices.len() + TABLE_OVERHEAD);
            if line_count > MAX_LINE_COUNT && shown_count > 0 && self.request.series.is_empty() {
                break;
            }
            lines.extend(forecasts.iter().map(|it| self.format_forecast(it, &step_indices) + "\n"));
            has_omitted_steps |= step_indices.len() < forecasts[0].future.horizons.len();
            shown_count += 1;
        }
        let series_count = by_series.count();
        if shown_count < series_count {
            lines.push(format!(
                "These are the first {shown_count} of {} series: `--series` selects others, and \
                 `--out FILE` writes all.",
                format_count(series_count)
            ));
        }
        if has_omitted_steps {
            lines.push(
                "Some steps are omitted: `--horizons` selects them, and `--out FILE` writes all."
                    .into(),
            );
        }
        lines.extend(self.list_footnotes());
        lines.join("\n")
    }

    fn list_shown_steps(&self, forecast: &AssessedForecast) -> Vec<usize> {
        let step_count = forecast.future.horizons.len();
        if step_count <= MAX_STEP_COUNT || self.request.horizons.is_some() {
            return (0..step_count).collect();
        }
        let leading_count = MAX_STEP_COUNT / 2;
        let stride = (step_count - leading_count).div_ceil(leading_count);
        chain(0..leading_count, (leading_count..step_count).rev().step_by(stride))
            .sorted()
            .collect()
    }

    /// Formats one model's forecast of one series.
    fn format_forecast(&self, forecast: &AssessedForecast, step_indices: &[usize]) -> String {
        let (study, future, levels) = (self.study, &forecast.future, &self.set.coverage_levels);
        let targets = step_indices.iter().map(|&index| future.origin + future.horizons[index]);
        let mut columns =
            vec![("target".into(), targets.map(|it| study.frequency.format_period(it)).collect())];
        columns.extend(format_path_columns("forecast", &future.scored, levels, step_indices));
        if let Some(level) = &future.level {
            columns.extend(format_path_columns("level", level, &levels[..1], step_indices));
        }
        let record_header = [
            "errors".into(),
            format!("vs. {}", sanitise_line(self.benchmark)),
            format!("in {}%", levels[0]),
        ];
        let header = chain(columns.iter().map(|(name, _)| name), &record_header);
        let format_row = |(row_index, &step_index): (usize, &usize)| {
            let record_cells = forecast.get_track_record(study, step_index).map(|record| {
                [
                    record.accuracy.forecasts.to_string(),
                    format_signed_percent(record.improvement),
                    format_percent(record.coverage[0]),
                ]
            });
            let cells =
                columns.iter().map(|(_, cells): &(String, Vec<String>)| cells[row_index].clone());
            cells.chain(record_cells.unwrap_or_default()).collect()
        };
        let rows = step_indices.iter().enumerate().map(format_row);
        let table = format_table(&header.map(String::as_str).collect_vec(), 1, rows);
        format!("{}\n{table}", sanitise_line(&self.format_heading(forecast)))
    }

    fn format_heading(&self, AssessedForecast { future, .. }: &AssessedForecast) -> String {
        let (study, spec) = (self.study, &self.study.series[future.series_index]);
        let target_suffix = match study.target {
            Target::Value => "",
            Target::Change => ", change since the origin",
            Target::Average => ", average up to the target",
        };
        let is_complete = future.scored.points.iter().all(|point| point.is_finite());
        let detail = match future.detail.as_str() {
            "" => String::new(),
            detail if is_complete => {
                format!(": {}", console::truncate_str(detail, MAX_DETAIL_LENGTH, "…"))
            }
            // It holds the reason that a prediction is missing.
            detail => format!(": {detail}"),
        };
        format!(
            "{} ({}{target_suffix}) from {} by {}{detail}",
            spec.id,
            spec.transform,
            study.frequency.format_period(future.origin),
            study.models[future.model_index].name,
        )
    }

    fn list_footnotes(&self) -> Vec<String> {
        let metric = if self.loss.get_exponent() == 2 { "RMSE" } else { "MAE" };
        let mut lines = vec![format!(
            "The last three columns are the backtest's: how many errors it scored, the share of the \
             benchmark's\n{metric} that the model saved, and how often its interval held the actual."
        )];
        let converted = self.set.forecasts.iter().filter(|it| it.future.level.is_some());
        let statistics = converted.map(|it| it.future.level_statistic.get_name());
        let statistics = statistics.unique().sorted().join(" or, without an interval, the ");
        if !statistics.is_empty() {
            lines.push(format!(
                "`level` is the target period's value in the data's own units; it is the {statistics}."
            ));
        }
        lines
    }
}

/// Formats the points of `path` and its intervals at the first `coverage_levels`, as named columns.
fn format_path_columns(
    name: &str,
    path: &ForecastPath,
    coverage_levels: &[u8],
    step_indices: &[usize],
) -> Vec<(String, Vec<String>)> {
    let half_widths = path
        .bounds
        .iter()
        .flat_map(|[low, high]| low.iter().zip(high).map(|(low, high)| (high - low) / 2.0));
    let format_value = create_aligned_format(chain(path.points.iter().copied(), half_widths));
    let points = step_indices.iter().map(|&index| format_value(path.points[index]));
    let intervals = coverage_levels.iter().zip(&path.bounds).map(|(level, [low, high])| {
        let format_interval = |&index: &usize| match high[index].is_nan() {
            true => format_value(f64::NAN),
            false => format!("{} to {}", format_value(low[index]), format_value(high[index])),
        };
        (format!("{level}% interval"), step_indices.iter().map(format_interval).collect())
    });
    chain([(name.to_owned(), points.collect())], intervals).collect()
}
