//! Charts as SVG.
//!
//! A template creates charts from rows, naming their columns in keyword arguments, and its `figure`
//! macro lays them out. Each figure is rendered at two widths, so that text keeps its size on a phone.

mod axis;
mod bars;
mod canvas;
mod figure;
mod heatmap;
mod input;
mod labels;
mod palette;
mod plot;
mod time_ticks;

use minijinja::value::Kwargs;
use minijinja::{Environment, Value};

pub(super) use self::figure::render_figure;
use crate::data::Frequency;

/// `frequency` is the calendar of every time axis.
pub(super) fn register_functions(environment: &mut Environment<'_>, frequency: Frequency) {
    environment.add_function("bars", bars::create_bar_chart);
    environment.add_function("heatmap", heatmap::create_heatmap);
    environment.add_function("plot", move |layers: Vec<Value>, arguments: Kwargs| {
        plot::create_plot(layers, arguments, frequency)
    });
    environment.add_function("line", plot::create_line_layer);
    environment.add_function("band", plot::create_band_layer);
    environment.add_function("points", plot::create_point_layer);
    environment.add_function("rule", plot::create_rule_layer);
}
