//! A grid of coloured cells. A tall grid is split into side-by-side strips.

use foldhash::HashMap;
use itertools::{Itertools, izip};
use minijinja::value::Kwargs;
use minijinja::{Error, Value};

use super::canvas::{Canvas, LINE_HEIGHT, TextAnchor, TextStyle, estimate_max_width};
use super::figure::{Chart, GUTTER, create_panel};
use super::input::ChartInput;
use super::palette::{Palette, interpolate_diverging_colour};
use crate::report::format::{format_fixed, format_signed_percent};

/// Colours saturate at this gain or loss, so that one outlier does not compress the scale.
const SATURATION: f64 = 0.5;
/// A grid of at most this many lines stays in one strip, with taller rows.
const MAX_SINGLE_STRIP_LINES: usize = 26;
/// The number of lines that a strip may gain or lose to avoid splitting a group.
const STRIP_LINE_TOLERANCE: usize = 5;
const MIN_CELL_WIDTH: f64 = 16.0;
const MAX_CELL_WIDTH: f64 = 84.0;
/// A cell this wide has room for its value.
const MIN_LABELLED_CELL_WIDTH: f64 = 54.0;

#[derive(Debug)]
struct HeatmapCell {
    value: f64,
    colour: String,
    tooltip: String,
}

#[derive(Debug)]
enum HeatmapLine {
    Heading(String),
    Row(String),
}

#[derive(Debug)]
struct Heatmap {
    lines: Vec<HeatmapLine>,
    columns: Vec<String>,
    cells: HashMap<(String, String), HeatmapCell>,
    /// The tables' names for the rows and the columns, which identify a cell to the page's script.
    keys: [String; 2],
    /// The title of the colour bar, if colours show values.
    axis: Option<String>,
}

/// Creates a cell for each row, in order of first appearance.
///
/// Columns: `row` and `column`; a share as `value`, or a name as `colour`; optionally `group`,
/// which heads runs of rows, and `tip`.
/// Settings: `columns` (their order), `axis` (the colour bar's title) and `title`.
pub(super) fn create_heatmap(rows: Vec<Value>, arguments: Kwargs) -> Result<Value, Error> {
    let input = ChartInput { rows: &rows, arguments: &arguments };
    let (names, columns, groups) =
        (input.get_texts("row")?, input.get_texts("column")?, input.get_texts("group")?);
    let mut lines = Vec::new();
    for (group, members) in &names.iter().zip(&groups).unique().chunk_by(|(_, group)| *group) {
        if groups.iter().any(|group| !group.is_empty()) {
            lines.push(HeatmapLine::Heading(if group.is_empty() {
                "other".into()
            } else {
                group.clone()
            }));
        }
        lines.extend(members.map(|(name, _)| HeatmapLine::Row(name.clone())));
    }
    let cells =
        izip!(input.get_numbers("value")?, input.get_texts("colour")?, input.build_tooltips()?)
            .map(|(value, colour, tooltip)| HeatmapCell { value, colour, tooltip });
    let order = arguments
        .get::<Option<Vec<Value>>>("columns")?
        .into_iter()
        .flatten()
        .map(|name| name.to_string());
    let heatmap = Heatmap {
        lines,
        columns: order
            .chain(columns.clone())
            .filter(|name| columns.contains(name))
            .unique()
            .collect(),
        cells: names.into_iter().zip(columns).zip(cells).collect(),
        keys: [arguments.get("row")?, arguments.get("column")?],
        axis: arguments.get("axis")?,
    };
    create_panel(heatmap, &arguments)
}

/// The sizes within one strip.
#[derive(Clone, Copy)]
struct StripLayout {
    label_width: f64,
    cell: f64,
    row: f64,
}

impl Heatmap {
    fn compute_label_width(&self) -> f64 {
        let names = self.lines.iter().filter_map(|line| match line {
            HeatmapLine::Row(name) => Some(name),
            HeatmapLine::Heading(_) => None,
        });
        estimate_max_width(names).min(134.0) + 6.0
    }

    fn draw_header(&self, canvas: &mut Canvas, layout: StripLayout) -> f64 {
        let header_width = estimate_max_width(&self.columns).min(110.0);
        let is_horizontal = header_width + 2.0 <= layout.cell;
        let height = if is_horizontal { LINE_HEIGHT } else { header_width + 4.0 };
        // Where cells are narrower than a line of text, only some columns can be named.
        let label_step = (13.0 / layout.cell).ceil() as usize;
        for (index, name) in self.columns.iter().enumerate().step_by(label_step) {
            let x = layout.label_width + layout.cell * (index as f64 + 0.5);
            match is_horizontal {
                true => canvas.draw_truncated_text(
                    (x, 6.0),
                    name,
                    layout.cell,
                    TextAnchor::Middle,
                    TextStyle::Plain,
                ),
                false => canvas.draw_truncated_text(
                    (x, header_width),
                    name,
                    header_width,
                    TextAnchor::Upward,
                    TextStyle::Plain,
                ),
            }
        }
        height
    }

    fn draw_row(
        &self,
        canvas: &mut Canvas,
        name: &str,
        y: f64,
        layout: StripLayout,
        palette: &Palette,
    ) {
        let StripLayout { label_width, cell: width, row: height } = layout;
        let (row_key, middle) = ((&*self.keys[0], name), y + height / 2.0 - 0.5);
        canvas.draw_group(&[row_key], "", |canvas| {
            canvas.draw_truncated_text(
                (label_width - 6.0, middle),
                name,
                label_width - 5.9,
                TextAnchor::End,
                TextStyle::Plain,
            );
        });
        for (index, column) in self.columns.iter().enumerate() {
            let Some(cell) = self.cells.get(&(name.to_owned(), column.clone())) else { continue };
            let x = label_width + width * index as f64;
            let centre = (x + width / 2.0 - 0.5, middle);
            canvas.draw_group(&[row_key, (&self.keys[1], column)], &cell.tooltip, |canvas| {
                let fill = match cell.value.is_finite() {
                    true => interpolate_diverging_colour(cell.value / SATURATION),
                    false if cell.colour.is_empty() => "#fff".into(),
                    false => palette.get_colour(&cell.colour).into(),
                };
                canvas.draw_rectangle((x, y), (width - 1.0, height - 1.0), &fill);
                let is_dark = cell.value.abs() > 0.75 * SATURATION;
                if width >= MIN_LABELLED_CELL_WIDTH && cell.colour.is_empty() {
                    let text_style = if is_dark { TextStyle::White } else { TextStyle::Plain };
                    canvas.draw_truncated_text(
                        centre,
                        &format_signed_percent(cell.value),
                        width + 4.0,
                        TextAnchor::Middle,
                        text_style,
                    );
                } else if cell.value.is_nan() && cell.colour.is_empty() {
                    canvas.draw_text(centre, "–", TextAnchor::Middle, TextStyle::Muted);
                }
            });
        }
    }

    fn draw_strip(
        &self,
        canvas: &mut Canvas,
        lines: &[HeatmapLine],
        layout: StripLayout,
        palette: &Palette,
    ) -> f64 {
        let mut y = self.draw_header(canvas, layout);
        let width = layout.label_width + layout.cell * self.columns.len() as f64;
        for line in lines {
            match line {
                HeatmapLine::Heading(name) => {
                    y += 5.0;
                    canvas.draw_truncated_text(
                        (0.0, y + 6.0),
                        name,
                        width,
                        TextAnchor::Start,
                        TextStyle::Bold,
                    );
                }
                HeatmapLine::Row(name) => self.draw_row(canvas, name, y, layout, palette),
            }
            y += layout.row;
        }
        y
    }

    /// Splits the lines into `count` strips, before a nearby heading where possible.
    fn split_into_strips(&self, count: usize) -> Vec<&[HeatmapLine]> {
        let find_boundary = |strip: usize| {
            let index = (strip * self.lines.len()).div_ceil(count);
            let is_heading =
                |&index: &usize| matches!(self.lines.get(index), Some(HeatmapLine::Heading(_)));
            let nearby = (index.saturating_sub(STRIP_LINE_TOLERANCE)
                ..=index + STRIP_LINE_TOLERANCE)
                .filter(is_heading);
            nearby
                .filter(|_| strip < count)
                .min_by_key(|nearby| nearby.abs_diff(index))
                .unwrap_or(index)
        };
        (0..count)
            .map(|strip| &self.lines[find_boundary(strip)..find_boundary(strip + 1)])
            .collect()
    }
}

impl Chart for Heatmap {
    fn draw(&self, canvas: &mut Canvas, width: f64, palette: &Palette) -> f64 {
        let (label_width, columns) = (self.compute_label_width(), self.columns.len().max(1) as f64);
        let max_strip_count = (width + GUTTER) / (label_width + MIN_CELL_WIDTH * columns + GUTTER);
        let strip_count =
            self.lines.len().div_ceil(MAX_SINGLE_STRIP_LINES).min(max_strip_count as usize).max(1);
        let strip_width = (width + GUTTER) / strip_count as f64;
        let layout = StripLayout {
            label_width,
            cell: ((strip_width - GUTTER - label_width) / columns).min(MAX_CELL_WIDTH),
            row: if self.lines.len() <= MAX_SINGLE_STRIP_LINES { 21.0 } else { LINE_HEIGHT },
        };
        let top = self.axis.as_ref().map_or(0.0, |title| draw_colour_bar(canvas, title, width));
        let heights =
            self.split_into_strips(strip_count).into_iter().enumerate().map(|(index, lines)| {
                canvas.draw_translated(strip_width * index as f64, top, |canvas| {
                    self.draw_strip(canvas, lines, layout, palette)
                })
            });
        top + heights.fold(0.0, f64::max)
    }

    fn list_legend_names(&self) -> Vec<&str> {
        self.cells.values().map(|cell| &*cell.colour).sorted().collect()
    }
}

fn draw_colour_bar(canvas: &mut Canvas, title: &str, width: f64) -> f64 {
    const STEPS: i32 = 10;
    const STEP: f64 = 12.0;
    canvas.draw_truncated_text((0.0, 6.0), title, width, TextAnchor::Start, TextStyle::Muted);
    for step in -STEPS..=STEPS {
        let colour = interpolate_diverging_colour(f64::from(step) / f64::from(STEPS));
        canvas.draw_rectangle(
            (STEP * f64::from(step + STEPS), LINE_HEIGHT + 2.0),
            (STEP + 0.3, 9.0),
            &colour,
        );
    }
    let (length, y) = (STEP * f64::from(2 * STEPS + 1), LINE_HEIGHT + 21.0);
    let end = format_fixed(100.0 * SATURATION, 0);
    canvas.draw_text((0.0, y), &format!("{end}% worse"), TextAnchor::Start, TextStyle::Muted);
    canvas.draw_text((length / 2.0, y), "same", TextAnchor::Middle, TextStyle::Muted);
    canvas.draw_text((length, y), &format!("{end}% better"), TextAnchor::End, TextStyle::Muted);
    y + 20.0
}
