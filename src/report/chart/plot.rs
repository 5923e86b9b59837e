//! Lines, bands and points on two axes.

use itertools::{Itertools, izip};
use minijinja::value::{Kwargs, Object};
use minijinja::{Error, Value};

use super::axis::{Axis, AxisScale, FOOTER_HEIGHT};
use super::canvas::{
    Canvas, GRID_COLOUR, LINE_HEIGHT, Point, Stroke, TEXT_COLOUR, TextAnchor, TextStyle,
    estimate_max_width,
};
use super::figure::{Chart, create_panel};
use super::input::ChartInput;
use super::labels::{self, LabelledPoint, Rectangle};
use super::palette::Palette;
use crate::data::{Frequency, parse_period};
use crate::report::rows::{self, create_template_error};

/// The radius of a point, and of the largest when size shows a value.
const RADII: [f64; 2] = [3.5, 20.0];

#[derive(Clone, Debug)]
struct PlotMark {
    position: Point,
    /// The date that replaces the x coordinate, once the calendar is known.
    date: Option<String>,
    /// The lower edge of a band, whose upper edge is at `position`.
    low: f64,
    colour: String,
    size: f64,
    label: String,
    tooltip: String,
}

#[derive(Clone, Copy, Debug)]
enum LayerShape {
    Line(Stroke),
    Band,
    Points,
    /// A line across the plot, at the one coordinate of its mark that is not NaN.
    Rule,
}

#[derive(Clone, Debug)]
struct PlotLayer {
    shape: LayerShape,
    marks: Vec<PlotMark>,
}

impl Object for PlotLayer {}

#[derive(Debug)]
struct Plot {
    layers: Vec<PlotLayer>,
    scales: [AxisScale; 2],
    titles: [String; 2],
    height: Option<f64>,
}

/// Creates a line through the rows, or one for each `colour`. It breaks where a value is missing.
///
/// Columns: `x` (numbers or dates) and `y`; optionally `colour`. Settings: `name`, the legend's
/// entry when there is no `colour`, and `dashed`.
pub(super) fn create_line_layer(rows: Vec<Value>, arguments: Kwargs) -> Result<Value, Error> {
    let dashed = arguments.get::<Option<bool>>("dashed")?.unwrap_or(false);
    create_layer(
        LayerShape::Line(if dashed { Stroke::Dashed } else { Stroke::Solid }),
        &rows,
        &arguments,
    )
}

/// Creates a shaded band from the column `low` up to `y`. A plot with bands is a fan chart: they are
/// shades of one colour, lightest first, and its lines are the actuals and then the forecast.
pub(super) fn create_band_layer(rows: Vec<Value>, arguments: Kwargs) -> Result<Value, Error> {
    create_layer(LayerShape::Band, &rows, &arguments)
}

/// Creates a point for each row. As `line`, with the further columns `size` (its area), `label` and `tip`.
pub(super) fn create_point_layer(rows: Vec<Value>, arguments: Kwargs) -> Result<Value, Error> {
    create_layer(LayerShape::Points, &rows, &arguments)
}

/// Creates a dashed line across the plot, at the value `x` or `y`.
pub(super) fn create_rule_layer(arguments: Kwargs) -> Result<Value, Error> {
    let get_coordinate = |key| {
        Ok::<_, Error>(
            arguments
                .get::<Option<Value>>(key)?
                .map_or(f64::NAN, |it| rows::convert_to_number(&it)),
        )
    };
    let (colour, label, tooltip) = Default::default();
    let mark = PlotMark {
        position: (get_coordinate("x")?, get_coordinate("y")?),
        date: None,
        low: f64::NAN,
        colour,
        size: f64::NAN,
        label,
        tooltip,
    };
    arguments.assert_all_used()?;
    Ok(Value::from_object(PlotLayer { shape: LayerShape::Rule, marks: vec![mark] }))
}

/// Creates a plot of `layers` on shared axes.
///
/// Settings: `x` and `y` (the axes' titles), `x_scale` and `y_scale` (`log`, `seconds`, `percent`
/// or, for period numbers, `time`), `title` and `height`.
pub(super) fn create_plot(
    layers: Vec<Value>,
    arguments: Kwargs,
    frequency: Frequency,
) -> Result<Value, Error> {
    let layers = layers.iter().map(|layer| layer.downcast_object_ref::<PlotLayer>().cloned());
    let mut layers = layers.collect::<Option<Vec<_>>>().ok_or_else(|| {
        create_template_error(
            "`layers` must hold only results of `line`, `band`, `points` or `rule`",
        )
    })?;
    let get_scale = |key, default_scale| match arguments.get::<Option<&str>>(key)? {
        None => Ok(default_scale),
        Some("log") => Ok(AxisScale::Log),
        Some("seconds") => Ok(AxisScale::Seconds),
        Some("percent") => Ok(AxisScale::Percent),
        Some("time") => Ok(AxisScale::Time(frequency)),
        Some(other) => Err(create_template_error(format!(
            "unknown `{key}` `{other}`; expected log, seconds, percent or time"
        ))),
    };
    let mut x_scale = AxisScale::Linear;
    for mark in layers.iter_mut().flat_map(|layer| &mut layer.marks) {
        if let Some(date) = &mark.date {
            mark.position.0 = parse_period(date, frequency).map_or(f64::NAN, |(it, _)| it.into());
            x_scale = AxisScale::Time(frequency);
        }
    }
    let get_title = |key| arguments.get::<Option<String>>(key).map(Option::unwrap_or_default);
    let plot = Plot {
        scales: [get_scale("x_scale", x_scale)?, get_scale("y_scale", AxisScale::Linear)?],
        titles: [get_title("x")?, get_title("y")?],
        height: arguments.get("height")?,
        layers,
    };
    create_panel(plot, &arguments)
}

fn create_layer(shape: LayerShape, rows: &[Value], arguments: &Kwargs) -> Result<Value, Error> {
    let input = ChartInput { rows, arguments };
    let (xs, name) = (input.get_cells("x")?, arguments.get::<Option<String>>("name")?);
    let positions = xs.iter().map(rows::convert_to_number).zip(input.get_numbers("y")?);
    let marks = izip!(
        positions,
        &xs,
        input.get_numbers("low")?,
        input.get_texts("colour")?,
        input.get_numbers("size")?,
        input.get_texts("label")?,
        input.build_tooltips()?
    )
    .map(|(position, x, low, colour, size, label, tooltip)| PlotMark {
        position,
        date: x.as_str().map(String::from),
        low,
        colour: name.clone().unwrap_or(colour),
        size,
        label,
        tooltip,
    });
    let layer = PlotLayer { shape, marks: marks.collect() };
    arguments.assert_all_used()?;
    Ok(Value::from_object(layer))
}

impl Plot {
    fn iter_marks(&self) -> impl Iterator<Item = &PlotMark> {
        self.layers.iter().flat_map(|layer| &layer.marks)
    }

    /// Draws the layers in `area`, using `convert_to_pixels` for each position.
    fn draw_layers(
        &self,
        canvas: &mut Canvas,
        area: Rectangle,
        convert_to_pixels: impl Fn(Point) -> Point,
        palette: &Palette,
    ) {
        let max_size = self.iter_marks().map(|mark| mark.size).fold(f64::NAN, f64::max);
        let Rectangle((x, y), (half_width, half_height)) = area;
        let (mut points, mut rules) = (Vec::new(), Vec::new());
        for PlotLayer { shape, marks, .. } in &self.layers {
            match *shape {
                LayerShape::Line(stroke) => {
                    draw_lines(canvas, marks, stroke, &convert_to_pixels, palette)
                }
                LayerShape::Band => draw_band(canvas, marks, &convert_to_pixels, palette),
                LayerShape::Points => {
                    for mark in marks
                        .iter()
                        .filter(|mark| is_finite_point(&convert_to_pixels(mark.position)))
                    {
                        let centre = convert_to_pixels(mark.position);
                        let radius = (RADII[1] * (mark.size / max_size).sqrt()).max(RADII[0]);
                        let colour = palette.get_colour(&mark.colour);
                        canvas.draw_group(&[], &mark.tooltip, |canvas| {
                            canvas.draw_circle(centre, radius, colour)
                        });
                        points.push(LabelledPoint { centre, radius, label: &mark.label });
                    }
                }
                LayerShape::Rule => {
                    let (rule_x, rule_y) = convert_to_pixels(marks[0].position);
                    let candidates = [
                        Rectangle((x, rule_y), (half_width, 0.0)),
                        Rectangle((rule_x, y), (0.0, half_height)),
                    ];
                    for rule @ Rectangle((x, y), (w, h)) in
                        candidates.into_iter().filter(|rule| is_finite_point(&rule.0))
                    {
                        canvas.draw_line(
                            &[(x - w, y - h), (x + w, y + h)],
                            TEXT_COLOUR,
                            Stroke::Dashed,
                        );
                        rules.push(rule);
                    }
                }
            }
        }
        labels::draw_labels(canvas, &points, rules, area);
    }
}

fn is_finite_point((x, y): &Point) -> bool {
    x.is_finite() && y.is_finite()
}

fn draw_lines(
    canvas: &mut Canvas,
    marks: &[PlotMark],
    stroke: Stroke,
    convert_to_pixels: impl Fn(Point) -> Point,
    palette: &Palette,
) {
    for colour in marks.iter().map(|mark| &mark.colour).unique() {
        let path = marks
            .iter()
            .filter(|mark| mark.colour == *colour)
            .map(|mark| convert_to_pixels(mark.position));
        for segment in path.collect_vec().split(|point| !is_finite_point(point)) {
            canvas.draw_line(segment, palette.get_colour(colour), stroke);
        }
    }
}

fn draw_band(
    canvas: &mut Canvas,
    marks: &[PlotMark],
    convert_to_pixels: impl Fn(Point) -> Point,
    palette: &Palette,
) {
    let segments = marks.split(|mark| !is_finite_point(&(mark.low, mark.position.1)));
    for segment in segments.filter(|segment| segment.len() > 1) {
        let upper_edge = segment.iter().map(|mark| mark.position);
        let lower_edge = segment.iter().rev().map(|mark| (mark.position.0, mark.low));
        let outline = upper_edge.chain(lower_edge).map(&convert_to_pixels).collect_vec();
        canvas.draw_polygon(&outline, palette.get_colour(&segment[0].colour));
    }
}

impl Chart for Plot {
    fn draw(&self, canvas: &mut Canvas, width: f64, palette: &Palette) -> f64 {
        let (xs, mut ys): (Vec<_>, Vec<_>) = self.iter_marks().map(|mark| mark.position).unzip();
        ys.extend(self.iter_marks().map(|mark| mark.low));
        let height = self.height.unwrap_or((0.42 * width).max(200.0));
        let padding = if self.iter_marks().any(|mark| mark.size > 0.0) { 0.1 } else { 0.04 };
        let y_axis = Axis::new(self.scales[1], &ys, padding, height / 36.0);
        let left = estimate_max_width(y_axis.ticks.iter().map(|(_, text)| text)) + 6.0;
        let x_axis = Axis::new_horizontal(self.scales[0], &xs, padding, width - left);
        let convert_to_pixels = |(x, y)| {
            (
                left + x_axis.compute_fraction(x) * (width - left),
                (1.0 - y_axis.compute_fraction(y)) * height,
            )
        };
        let top = if self.titles[1].is_empty() { 8.0 } else { LINE_HEIGHT + 8.0 };
        canvas.draw_truncated_text(
            (0.0, 6.0),
            &self.titles[1],
            width,
            TextAnchor::Start,
            TextStyle::Muted,
        );
        canvas.draw_translated(0.0, top, |canvas| {
            x_axis.draw_horizontal(canvas, [left, width, width], height, &self.titles[0]);
            for (value, text) in &y_axis.ticks {
                let (_, y) = convert_to_pixels((0.0, *value));
                canvas.draw_line(&[(left, y), (width, y)], GRID_COLOUR, Stroke::Hairline);
                canvas.draw_text(
                    (left - 6.0, y.min(height - 3.0)),
                    text,
                    TextAnchor::End,
                    TextStyle::Muted,
                );
            }
            let half = ((width - left) / 2.0, height / 2.0);
            self.draw_layers(
                canvas,
                Rectangle((left + half.0, half.1), half),
                convert_to_pixels,
                palette,
            );
        });
        top + height + FOOTER_HEIGHT - if self.titles[0].is_empty() { LINE_HEIGHT } else { 0.0 }
    }

    fn list_legend_names(&self) -> Vec<&str> {
        self.iter_marks().map(|mark| &*mark.colour).collect()
    }

    fn get_fixed_palette(&self) -> Option<Palette> {
        let list_names = |is_band: bool| {
            let layers =
                self.layers.iter().filter(|it| matches!(it.shape, LayerShape::Band) == is_band);
            layers.filter_map(|layer| Some(&*layer.marks.first()?.colour)).collect_vec()
        };
        let band_names = list_names(true);
        (!band_names.is_empty()).then(|| Palette::for_fan(&list_names(false), &band_names))
    }
}
