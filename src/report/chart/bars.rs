//! Horizontal bars, with intervals and a line to compare them with.

use itertools::{Itertools, izip};
use minijinja::value::Kwargs;
use minijinja::{Error, Value};

use super::axis::{Axis, AxisScale, FOOTER_HEIGHT};
use super::canvas::{
    Canvas, LINE_HEIGHT, Stroke, TEXT_COLOUR, TextAnchor, TextStyle, estimate_max_width,
    estimate_text_width,
};
use super::figure::{Chart, create_panel};
use super::input::ChartInput;
use super::palette::Palette;
use crate::report::format;

const ROW_HEIGHT: f64 = 22.0;

#[derive(Debug)]
struct Bar {
    label: String,
    value: f64,
    text: String,
    colour: String,
    interval: [f64; 2],
}

#[derive(Debug)]
struct BarChart {
    bars: Vec<Bar>,
    scale: AxisScale,
    axis_title: String,
    reference: Option<(f64, String)>,
    included_value: f64,
    limit: f64,
}

/// Creates a bar for each row.
///
/// Columns: `label` and `value`; optionally `colour`, and `low` and `high` or a `deviation`.
/// Settings: `format`, `axis` (its title), `title`, `reference` and `reference_label`, `reach`
/// (a value that the axis must include) and `limit` (a size beyond which bars are cut).
pub(super) fn create_bar_chart(rows: Vec<Value>, arguments: Kwargs) -> Result<Value, Error> {
    let input = ChartInput { rows: &rows, arguments: &arguments };
    let format_name = arguments.get::<Option<&str>>("format")?.unwrap_or("number");
    let format = format::get_format(format_name)?;
    let spreads = izip!(
        input.get_numbers("low")?,
        input.get_numbers("high")?,
        input.get_numbers("deviation")?
    );
    let bars = izip!(
        input.get_texts("label")?,
        input.get_numbers("value")?,
        input.get_texts("colour")?,
        spreads
    )
    .map(|(label, value, colour, (low, high, deviation))| {
        let interval = [low.min(value - deviation), high.max(value + deviation)];
        Bar { label, value, text: format(value), colour, interval }
    });
    let reference_label = arguments.get::<Option<String>>("reference_label")?.unwrap_or_default();
    let bars = BarChart {
        bars: bars.collect(),
        scale: if matches!(format_name, "percent" | "signed") {
            AxisScale::Percent
        } else {
            AxisScale::Linear
        },
        axis_title: arguments.get::<Option<String>>("axis")?.unwrap_or_default(),
        reference: arguments.get::<Option<f64>>("reference")?.map(|value| (value, reference_label)),
        included_value: arguments.get::<Option<f64>>("reach")?.unwrap_or(0.0),
        limit: arguments
            .get::<Option<f64>>("limit")?
            .filter(|&limit| limit > 0.0)
            .unwrap_or(f64::MAX),
    };
    create_panel(bars, &arguments)
}

impl BarChart {
    /// Lists the values that the axis must cover.
    fn list_axis_values(&self) -> Vec<f64> {
        let values = self.bars.iter().flat_map(|bar| [bar.value, bar.interval[0], bar.interval[1]]);
        let required_values =
            [0.0, self.included_value, self.reference.as_ref().map_or(0.0, |(value, _)| *value)];
        values
            .map(|value| value.clamp(-self.limit, self.limit))
            .chain(required_values)
            .collect_vec()
    }

    fn draw_bar(
        &self,
        canvas: &mut Canvas,
        bar: &Bar,
        y: f64,
        compute_x: impl Fn(f64) -> f64,
        fill: &str,
    ) {
        let (zero, end) = (compute_x(0.0), compute_x(bar.value));
        if bar.value.is_finite() {
            canvas.draw_rectangle((zero.min(end), y - 7.0), ((end - zero).abs(), 14.0), fill);
        }
        if bar.value.abs() > self.limit {
            let break_x = end - 12.0 * bar.value.signum();
            canvas.draw_line(
                &[(break_x - 3.0, y + 8.0), (break_x + 3.0, y - 8.0)],
                "#fff",
                Stroke::Solid,
            );
        } else if bar.interval.iter().all(|end| end.is_finite()) {
            canvas.draw_line(
                &bar.interval.map(|end| (compute_x(end), y)),
                TEXT_COLOUR,
                Stroke::Hairline,
            );
            for end in bar.interval.into_iter().filter(|end| end.abs() <= self.limit) {
                canvas.draw_line(
                    &[(compute_x(end), y - 3.0), (compute_x(end), y + 3.0)],
                    TEXT_COLOUR,
                    Stroke::Hairline,
                );
            }
        }
    }
}

impl Chart for BarChart {
    fn draw(&self, canvas: &mut Canvas, width: f64, palette: &Palette) -> f64 {
        let label_width =
            estimate_max_width(self.bars.iter().map(|bar| &bar.label)).min(0.44 * width);
        let (left, right) = (
            label_width + 8.0,
            width - estimate_max_width(self.bars.iter().map(|b| &b.text)) - 10.0,
        );
        let axis = Axis::new_horizontal(self.scale, &self.list_axis_values(), 0.0, right - left);
        let compute_x = |value| left + axis.compute_fraction(value) * (right - left);
        let bottom = ROW_HEIGHT * self.bars.len() as f64;
        let mut top = 0.0;
        if let Some((value, label)) = self.reference.as_ref().filter(|(_, label)| !label.is_empty())
        {
            let half_width = estimate_text_width(label).min(width) / 2.0;
            let centre = compute_x(*value).min(width - half_width).max(half_width);
            canvas.draw_truncated_text(
                (centre, 6.0),
                label,
                width,
                TextAnchor::Middle,
                TextStyle::Plain,
            );
            top = LINE_HEIGHT;
        }
        canvas.draw_translated(0.0, top, |canvas| {
            axis.draw_horizontal(canvas, [left, right, width], bottom, &self.axis_title);
            for (row_index, bar) in self.bars.iter().enumerate() {
                let y = ROW_HEIGHT * (row_index as f64 + 0.5);
                canvas.draw_truncated_text(
                    (label_width, y),
                    &bar.label,
                    label_width,
                    TextAnchor::End,
                    TextStyle::Plain,
                );
                self.draw_bar(canvas, bar, y, compute_x, palette.get_colour(&bar.colour));
                canvas.draw_text((width, y), &bar.text, TextAnchor::End, TextStyle::Plain);
            }
            if let Some((value, _)) = self.reference {
                canvas.draw_line(
                    &[(compute_x(value), 0.0), (compute_x(value), bottom)],
                    TEXT_COLOUR,
                    Stroke::Dashed,
                );
            }
        });
        top + bottom + FOOTER_HEIGHT
    }

    fn list_legend_names(&self) -> Vec<&str> {
        self.bars.iter().map(|bar| &*bar.colour).collect()
    }
}
