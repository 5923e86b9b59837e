//! Lays out charts as the panels of one SVG figure.

use std::fmt::Debug;

use minijinja::value::{Kwargs, Object};
use minijinja::{Error, Value};

use super::canvas::{Canvas, LINE_HEIGHT, TextAnchor, TextStyle, estimate_text_width};
use super::palette::Palette;
use crate::report::rows::create_template_error;

/// The widths in pixels for a desktop or paper, and for a phone.
const WIDTHS: [f64; 2] = [720.0, 350.0];
const MARGIN: f64 = 4.0;
pub(super) const GUTTER: f64 = 24.0;

pub(super) trait Chart: Debug + Send + Sync {
    /// Draws from the canvas's origin, and returns the height used.
    fn draw(&self, canvas: &mut Canvas, width: f64, palette: &Palette) -> f64;

    /// Lists the names that the chart distinguishes by colour.
    fn list_legend_names(&self) -> Vec<&str>;

    /// The palette of the whole figure, if the chart's colours have a fixed meaning.
    fn get_fixed_palette(&self) -> Option<Palette> {
        None
    }
}

/// A chart with its title, as a template holds it.
#[derive(Debug)]
struct ChartPanel {
    title: Option<String>,
    chart: Box<dyn Chart>,
}

impl Object for ChartPanel {}

pub(super) fn create_panel(
    chart: impl Chart + 'static,
    arguments: &Kwargs,
) -> Result<Value, Error> {
    let title = arguments.get("title")?;
    arguments.assert_all_used()?;
    Ok(Value::from_object(ChartPanel { title, chart: Box::new(chart) }))
}

/// Renders the wide and the narrow SVG of `charts`.
pub(crate) fn render_figure(
    name: &str,
    charts: &[Value],
    has_separate_legends: bool,
) -> Result<[String; 2], Error> {
    let panels = charts.iter().map(|chart| chart.downcast_object_ref::<ChartPanel>());
    let panels = panels.collect::<Option<Vec<_>>>().ok_or_else(|| {
        create_template_error("`charts` must hold only results of `bars`, `heatmap` or `plot`")
    })?;
    let names = panels.iter().flat_map(|panel| panel.chart.list_legend_names());
    let fixed_palette = panels.iter().find_map(|panel| panel.chart.get_fixed_palette());
    let shared_palette =
        fixed_palette.or_else(|| (!has_separate_legends).then(|| Palette::new(names)));
    Ok(WIDTHS.map(|width| lay_out_panels(name, &panels, shared_palette.as_ref(), width)))
}

fn lay_out_panels(
    name: &str,
    panels: &[&ChartPanel],
    shared_palette: Option<&Palette>,
    width: f64,
) -> String {
    let mut canvas = Canvas::default();
    let inner_width = width - 2.0 * MARGIN;
    let column_count = if width == WIDTHS[0] { panels.len().clamp(1, 2) } else { 1 };
    let panel_width = (inner_width + GUTTER) / column_count as f64 - GUTTER;
    let mut top = MARGIN;
    if let Some(palette) = shared_palette {
        top += canvas
            .draw_translated(MARGIN, MARGIN, |canvas| draw_legend(canvas, palette, inner_width));
    }
    for row in panels.chunks(column_count) {
        let heights = row.iter().enumerate().map(|(column, panel)| {
            let left = MARGIN + column as f64 * (panel_width + GUTTER);
            let mut header_height = 0.0;
            if let Some(title) = &panel.title {
                canvas.draw_truncated_text(
                    (left, top + 8.0),
                    title,
                    panel_width,
                    TextAnchor::Start,
                    TextStyle::Bold,
                );
                header_height = LINE_HEIGHT + 6.0;
            }
            let own_palette = Palette::new(panel.chart.list_legend_names().into_iter());
            if shared_palette.is_none() {
                header_height += canvas.draw_translated(left, top + header_height, |canvas| {
                    draw_legend(canvas, &own_palette, panel_width)
                });
            }
            let palette = shared_palette.unwrap_or(&own_palette);
            header_height
                + canvas.draw_translated(left, top + header_height, |canvas| {
                    panel.chart.draw(canvas, panel_width, palette)
                })
        });
        top += heights.fold(0.0, f64::max) + 14.0;
    }
    canvas.into_svg(name, width, top - 14.0 + MARGIN)
}

fn draw_legend(canvas: &mut Canvas, palette: &Palette, width: f64) -> f64 {
    let (mut left, mut top) = (0.0, 0.0);
    for (name, colour) in palette.iter_entries() {
        let entry_width = 16.0 + estimate_text_width(name).min(width - 16.0);
        if left + entry_width > width {
            (left, top) = (0.0, top + LINE_HEIGHT + 2.0);
        }
        canvas.draw_rectangle((left, top + 2.0), (11.0, 11.0), colour);
        canvas.draw_truncated_text(
            (left + 16.0, top + 8.0),
            name,
            width - 16.0,
            TextAnchor::Start,
            TextStyle::Plain,
        );
        left += entry_width + 16.0;
    }
    if left > 0.0 { top + LINE_HEIGHT + 12.0 } else { 0.0 }
}
